"""Garbage that decides how threads wait for each other is a finding, though none of it is stored."""

import pytest
from ptx.handwritten import report_of

# %r1 is the word at `word`, and %p1 whether it is 123. An mbarrier has ended its first phase.
START = """.shared .align 16 .b32 word[4]; .shared .align 8 .b64 barrier; setp.eq.u32 %p2, %t, 0;
    @%p2 mbarrier.init.shared.b64 [barrier], 1; @%p2 mbarrier.arrive.shared.b64 _, [barrier]; {} bar.sync 0;
    ld.shared.u32 %r1, [word]; setp.eq.u32 %p1, %r1, 123; bar.sync 0; mad.wide.u32 %d1, %t, 4, %data;"""
GUARDED = [
    "trap;",
    "exit;",
    "fence.acq_rel.gpu;",
    "fence.proxy.async;",
    "cp.async.commit_group;",
    "cp.async.wait_group 0;",
    "griddepcontrol.wait;",
    "ld.acquire.gpu.u32 %r2, [%d1];",
    "activemask.b32 %r2;",
]


def roles(body, is_written=False, block=32):
    start = START.format("@%p2 st.shared.u32 [word], 0;" * is_written)
    return [each["sites"][0]["role"] for each in report_of(start + body, block=block).findings]


@pytest.mark.parametrize(
    "body",
    [
        *(f"@%p1 {each}" for each in GUARDED),
        *(f"@!%p1 bra past; {each} past:" for each in GUARDED),
        "@!%p1 bra past; forever: bra forever; past:",
        "again: ld.volatile.shared.u32 %r2, [word]; setp.eq.u32 %p3, %r2, 123; @%p3 bra again;",
        "@!%p2 exit; again: atom.shared.cas.b32 %r2, [word], 0, 1; setp.ne.u32 %p3, %r2, 0; @%p3 bra again;",
    ],
)
def test_so_is_a_guard_of_anything_with_an_effect(body):
    assert (roles(body), roles(body, is_written=True)) == (["branch"], [])


@pytest.mark.parametrize(
    "body",
    [
        "bar.sync %r1;",
        "add.u32 %r2, %r1, 32; bar.sync 1, %r2;",
        "not.b32 %r2, %r1; shfl.sync.idx.b32 %r3, %t, 0, 31, %r2;",
        "add.u32 %r2, %r1, 1; @%p2 mbarrier.init.shared.b64 [word+8], %r2;",
        "@%p2 mbarrier.arrive.expect_tx.shared.b64 _, [barrier], %r1;",
        "mbarrier.try_wait.parity.shared.b64 %p3, [barrier], %r1;",
    ],
)
def test_so_is_an_operand_of_a_barrier(body):
    assert (roles(body), roles(body, is_written=True)) == (["sync"], [])


def test_so_is_the_size_of_a_copy():
    body = "@%p2 cp.async.ca.shared.global [word+4], [%data], 4, %r1; cp.async.wait_all;"
    assert (roles(body), roles(body, is_written=True)) == (["address"], [])


@pytest.mark.parametrize(
    ("vote", "deciding"),
    [
        ("vote.sync.all.pred %p4, %p3, -1;", 0),
        ("vote.sync.any.pred %p4, %p3, -1;", 1),
        ("bar.red.and.pred %p4, 0, %p3;", 0),
        ("bar.red.or.pred %p4, 0, %p3;", 1),
    ],
)
@pytest.mark.parametrize("others", [0, 1])
def test_a_vote_is_garbage_unless_a_defined_one_decides_it(vote, deciding, others):
    body = f"""setp.eq.u32 %p3, %t, 40; selp.u32 %r2, %r1, {others}, %p3; setp.ne.u32 %p3, %r2, 0;
        {vote} selp.u32 %r2, 1, 0, %p4; add.u32 %r2, %r2, 1; st.u32 [%d1], %r2;"""
    assert roles(body, block=64) == ["store"] * (others != deciding)


def test_a_swap_leaves_an_unwritten_word_garbage():
    body = "@!%p2 exit; atom.shared.cas.b32 %r2, [word], 0, 1; ld.shared.u32 %r2, [word]; st.u32 [%d1], %r2;"
    assert (roles(body), roles(body, is_written=True)) == (["store"], [])


@pytest.mark.parametrize("guard", ["@%p1", "@!%p1"])
@pytest.mark.parametrize("store", ["{} st.local.u32 [%r4], 1;", "{} bra past; st.local.u32 [%r4], 1; past:"])
@pytest.mark.parametrize(("read", "expected"), [("%r4", ["store"]), ("%r5", [])])
def test_a_local_element_is_garbage_whether_or_not_the_store_ran(guard, store, read, expected):
    body = """.local .align 8 .b32 pair[2]; st.local.v2.u32 [pair], {0, 0}; mov.u32 %r2, pair;
        and.b32 %r3, %t, 4; add.u32 %r4, %r2, %r3; xor.b32 %r5, %r4, 4;"""
    assert roles(body + store.format(guard) + f"ld.local.u32 %r2, [{read}]; st.u32 [%d1], %r2;") == expected
