"""Freeing tensor memory, and sharing it with a peer or with the other blocks of a multiprocessor."""

import numpy as np
import pytest
from ptx.handwritten import kinds_in, report_of

OPTIONS = {
    "target": "sm_100a",
    "before": ".shared .b32 slot; .shared .b64 done; .shared .align 1024 .b8 tile[8192];",
}
PAIR = {"grid": 2, "cluster": 2}
START = """setp.lt.u32 %p1, %t, 32; setp.eq.u32 %p2, %t, 0; setp.ge.u32 %p4, %t, 96;
    mov.u32 %r5, %ctaid.x; setp.eq.u32 %p3, %r5, 0; shr.u32 %r5, %t, 5; shl.b32 %r5, %r5, 21;"""
SYNC, CLUSTER_SYNC = "bar.sync 0;", "barrier.cluster.arrive; barrier.cluster.wait;"
STORE = "add.u32 %r6, %r0, %r5; tcgen05.st.sync.aligned.32x32b.x1.b32 [%r6], {7};"
WAIT = "tcgen05.wait::st.sync.aligned;"
LOAD = "tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r7}, [%r6];"
MULTIPLY = f"""@%p2 mbarrier.init.shared.b64 [done], 1;
    mov.b64 %d1, {2048 // 16 | 8 << 16 | 16 << 32 | 1 << 46};
    mov.u32 %r8, tile; setp.ne.u32 %p5, %t, %t;
    @%p2 tcgen05.mma.cta_group::1.kind::f16 [%r0], %d1, %d1, {1 << 4 | 4 << 17 | 8 << 24}, %p5;"""
COMMIT = f"@%p2 tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [done]; {SYNC}"
AWAIT = "again: mbarrier.try_wait.parity.shared.b64 %p5, [done], 0; @!%p5 bra again;"


def allocate(columns, into="%r0", blocks=1, guard="%p1"):
    return f"""@{guard} tcgen05.alloc.cta_group::{blocks}.sync.aligned.shared::cta.b32 [slot], {columns};
        {SYNC} ld.shared.b32 {into}, [slot]; {SYNC}"""


def free(columns, address="%r0", blocks=1, guard="%p1"):
    return f"@{guard} tcgen05.dealloc.cta_group::{blocks}.sync.aligned.b32 {address}, {columns};"


def run(body, data=None, **options):
    return report_of(START + body, data, **OPTIONS, **options)


@pytest.mark.parametrize("freer", ["%p1", "%p4"], ids=["first warp", "last warp"])
@pytest.mark.parametrize(
    ("use", "races"),
    [
        (STORE + WAIT + SYNC, False),
        (STORE + WAIT, True),
        (STORE + SYNC, True),
        (STORE + WAIT + SYNC + LOAD + SYNC, False),
        (STORE + WAIT + SYNC + LOAD, True),
        (MULTIPLY + COMMIT + AWAIT, False),
        (MULTIPLY + COMMIT, True),
        (MULTIPLY + SYNC, True),
    ],
)
def test_a_free_must_follow_every_access(use, races, freer):
    report = run(allocate(32) + use + free(32, guard=freer), block=128)
    assert set(kinds_in(report)[0]) == ({"race"} if races else set())
    assert all(" frees " in each["message"] for each in report.findings)


@pytest.mark.parametrize(("between", "kind"), [("", "race"), (SYNC, "out-of-bounds")])
def test_an_access_after_a_free_is_a_race_unless_it_is_sure_to_come_later(between, kind):
    body = allocate(32) + free(32) + between + "@%p1 exit;" + STORE + WAIT
    assert kinds_in(run(body, block=128))[0] == [kind]


def test_columns_that_another_warp_has_freed_can_be_used_again():
    use = STORE + WAIT + SYNC
    body = allocate(512) + use + free(512) + allocate(512, guard="%p4").replace(SYNC, "@%p1 exit;" + SYNC, 1)
    assert run(body + use + free(512, guard="%p4"), block=128).ok


@pytest.mark.parametrize("first", ["%p3", "!%p3"])
def test_a_block_of_a_pair_may_wait_for_the_other_to_allocate_or_free(first):
    second = f"!{first}".replace("!!", "")
    late_free = allocate(32, blocks=2) + CLUSTER_SYNC.join(
        free(32, blocks=2, guard=each) for each in (first, second)
    )
    late_allocation = CLUSTER_SYNC.join(allocate(32, blocks=2, guard=each) for each in (first, second))
    for body in (late_free, late_allocation):
        (finding,) = (each for each in run(body, **PAIR).findings if each["kind"] != "uninitialized")
        assert finding["kind"] == "deadlock" and "the other block of its pair" in finding["message"]
    assert kinds_in(run(allocate(512, blocks=2) + free(512, blocks=2), grid=400, cluster=2)) == ([], [])


@pytest.mark.parametrize(
    ("first", "second", "options", "words"),
    [
        (64, 32, {}, None),
        (32, 64, {}, "should not grow"),
        (256, 128, {"grid": 2, "multiprocessors": 1}, "2 such blocks fit"),
        (256, 128, {"grid": 2, "multiprocessors": 2}, None),
        (256, 128, {"grid": 2, "multiprocessors": 1, "shared": 150 << 10}, None),
        (128, 128, {"grid": 3, "multiprocessors": 1}, None),
        (128, 128, {"grid": 9, "multiprocessors": 1}, "4 such blocks fit"),
    ],
)
def test_a_second_allocation_that_may_not_find_room_is_a_warning(first, second, options, words):
    report = run(allocate(first) + allocate(second, "%r1") + free(first) + free(second, "%r1"), **options)
    assert kinds_in(report) == ([], ["allocation"] if words else [])
    assert all(words in each["message"] for each in report.warnings)


@pytest.mark.parametrize(("columns", "blocks"), [(512, 1), (256, 1), (128, 1), (256, 2)])
def test_blocks_that_wait_for_each_other_need_room_for_all_their_columns(columns, blocks):
    barrier = """@%p2 red.release.gpu.add.u32 [%data], 1; mov.u32 %r2, %nctaid.x;
        again: ld.acquire.gpu.u32 %r1, [%data]; setp.lt.u32 %p5, %r1, %r2; @%p5 bra again;"""
    take, give = allocate(columns, blocks=blocks), free(columns, blocks=blocks)
    room, options = 2 * 512 // columns, {"multiprocessors": 2, "cluster": blocks}
    assert run(take + barrier + give, grid=room, **options).ok
    assert run(take + give + barrier, grid=room + blocks, **options).ok
    (finding,) = run(take + barrier + give, grid=room + blocks, **options).findings
    assert finding["kind"] == "deadlock" and f"{blocks} of the {room + blocks} " in finding["message"]


@pytest.mark.parametrize(
    ("lane", "guard", "kinds"),
    [
        (128, "!%p3", ([], ["out-of-bounds"])),
        (128, "%p3", (["out-of-bounds"], [])),
        (256, "!%p3", (["out-of-bounds"], [])),
    ],
)
def test_only_the_second_block_of_a_pair_may_count_its_lanes_from_128(lane, guard, kinds):
    body = f"""{allocate(32, blocks=2)} {STORE} {WAIT} @{guard} add.u32 %r6, %r6, {lane << 16}; {LOAD}
        @%p2 red.add.u32 [%data], %r7; {free(32, blocks=2)}"""
    data = np.zeros(1, np.uint32)
    assert kinds_in(run(body, data, **PAIR)) == kinds
    assert kinds[0] or data[0] == 14


def test_a_commit_takes_a_shared_offset_as_a_generic_address_with_a_warning():
    body = f"""@%p2 mbarrier.init.shared.b64 [done], 1; mov.u64 %d1, done;
        @%p2 tcgen05.commit.cta_group::1.mbarrier::arrive::one.b64 [%d1];
        {SYNC} {AWAIT} @%p2 st.u32 [%data], 1;"""
    data = np.zeros(1, np.uint32)
    assert kinds_in(run(body, data)) == ([], ["out-of-bounds"])
    assert data[0] == 1
    assert kinds_in(run(body.replace("mov.u64", "cvta.shared.u64"))) == ([], [])
