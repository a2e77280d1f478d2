"""Each kernel runs as it should be, and then with one fault at a time."""

import numpy as np
import pytest
from ptx.handwritten import module_text

import fragprobe

BLOCK_BARRIER = "A block barrier, such as __syncthreads(), is missing"
NEW_MBARRIER = "ends at once: on a new mbarrier, parity 1 waits for nothing"

# For each kernel, what the one finding says about fault 1, 2 and so on. " ... " stands for any text.
FAULTS = {
    "exchange": [
        f"Warp 0 reads ... in no fixed order. ... {BLOCK_BARRIER}",
        "Warp 0 writes tile, and warp 3 reads it at [get] ... "
        "It belongs after the load at [get] and before this store. The barrier at ... comes before both.",
        BLOCK_BARRIER,
    ],
    "neighbouring_bytes": ["Warp 0 reads bytes, and warp 1 writes it at [byte]"],
    "same_value": ["Warp 1 writes value, and warp 0 writes it at [same]"] * 2,
    "same_value_in_turn": ["Warp 1 writes value, and warp 0"],
    "histogram": ["Warp 1 updates bins, and warp 0 writes it at [clear]", "warp 1 updates it at [count]"],
    "flag": ["reads message, and warp 3 writes it at [after flag]"],
    "last_one_adds_up": [
        "An acquire is missing after the read of the flag ... Put __threadfence_block() there"
    ],
    "lock": [],
    "named": ["Warp 0 writes tile, and warp 1 reads it at [after sync]", "warp 2"],
    "early_exit": [],
    "pipeline": [
        "Warp 0 reads stages before the cp.async at [copy] has finished.\n"
        "Only in the last iteration: wait_group 1 at [wait 1] leaves that group pending.",
        "has finished.\nwait_group 2 at [wait 2] leaves that group pending.",
        "passes the barrier at [publish] with no cp.async.wait_group before",
        "wait_group 1 at [wait 1] does not cover it: no commit_group comes before that",
        f"{BLOCK_BARRIER} between warp 3's cp.async.wait_group and this access",
    ],
    "own_copy": ["before the cp.async at [own copy] has finished.\nNo cp.async.wait_group comes between"],
    "copy_then_arrive": [
        "releases it at [plain arrive] with no cp.async.wait_group before",
        f"warp 0 may not yet have initialised at [init]. ... {BLOCK_BARRIER}",
    ],
    "next_phase": ["The last wait, at [phase wait], saw phase 0", f"[phase wait] ... {NEW_MBARRIER}"],
    "neighbours": ["warp 0 of rank 1 writes it at [own tile] ... A cluster barrier is missing"] * 2,
    "specialised": [
        "The TMA load of warp 4 writes stages before the wgmma at [multiply] has finished reading it.\n"
        "Warp 0 releases it at [early release] with no wgmma.wait_group before.",
        "wait_group 1 at [one pending] leaves that group pending",
        f"The wait at [full] ... {NEW_MBARRIER}",
        "releases it at [early release]",  # even though each load brings the same data
    ],
    "two_loads": [
        "reads second before the TMA load at [second load] ... The wait at [both] ... does not cover",
        "A wait is missing: the mbarrier at byte 0 of full counts it",
    ],
    "store_twice": [
        "before the TMA store at [store] has finished reading it. ... cp.async.bulk.wait_group",
        "wrote at [fill], with no fence.proxy.async in between. It may get the old data.",
        "before the TMA store at [store] has finished. ... has .read, so it ends before the data is written",
    ],
    "multicast": [
        "of rank 1 reads it at [use] ... A cluster barrier is missing",
        "of rank 1 may not yet have initialised at [init in cluster]. ... A cluster barrier is missing",
    ],
    "operands": [
        "The wgmma of warp 1 reads b, and warp 0 writes it at [write b]",
        "The wgmma of warp 0 reads a, and warp 3 writes it at [write a]",
    ],
    "a_in_registers": ["writes a register of A or D before the wgmma"],
    "tensor_memory": [
        "tensor memory before the tcgen05 operation at [second mma] ... A wait is missing",
        "before the tcgen05.st at [st] has finished.\nNo tcgen05.wait::st",
        "before the tcgen05.ld at [ld] has finished reading it.\nNo tcgen05.wait::ld",
        "at [second mma] has finished.\nNo tcgen05.commit follows it",
    ],
}


@pytest.fixture
def launch(compiled):
    """Gives the report, and the messages of its findings and warnings."""

    def run(kernel, fault, **options):
        is_blackwell = kernel == "tensor_memory"
        files = ("sm_100a", "blackwell.cu") if is_blackwell else ("sm_90a", "barriers.cu", "hopper.cu")
        kernels = compiled(*files)
        report = kernels.launch(kernel, fault, block=160 if kernel == "specialised" else 128, **options)
        return report, [kernels.named(each["message"]) for each in report.findings + report.warnings]

    return run


@pytest.mark.parametrize("kernel", FAULTS)
def test_a_right_kernel_gets_no_finding_and_no_warning(launch, kernel):
    assert launch(kernel, 0)[1] == []


@pytest.mark.parametrize(
    ("kernel", "fault"), [(kernel, 1 + each) for kernel in FAULTS for each in range(len(FAULTS[kernel]))]
)
def test_a_fault_is_reported_once_with_what_is_missing(launch, kernel, fault):
    report, messages = launch(kernel, fault)
    kinds = [finding["kind"] for finding in report.findings]
    assert kinds in (["race"], ["race", "uninitialized"]), report  # a read that comes too early gets garbage
    assert len(report.findings[0]["sites"]) >= 2
    for part in FAULTS[kernel][fault - 1].split(" ... "):
        assert part in messages[0]


def test_the_count_is_of_the_warps_that_raced_in_all_blocks(launch):
    def count(fault, blocks):
        return launch("exchange", fault, grid=blocks)[0].findings[0]["count"]

    in_a_block = 4 * 3 * 2  # warps, iterations and arrays
    assert [count(1, 1), count(1, 200), count(3, 200)] == [in_a_block, 200 * in_a_block, in_a_block]


def test_a_race_comes_before_the_fault_that_stops_the_kernel():
    body = """mov.u32 %r1, tile; st.shared.u32 [%r1], %t; bar.sync 0; ld.shared.u32 %r2, [%r1];
        mad.wide.u32 %d1, %r2, 4096, %data; st.u32 [%d1], %r2;"""
    ptx = module_text(body, ".shared .align 4 .b8 tile[4];")
    report = fragprobe.launch(ptx, [np.zeros(4, np.uint32)], block=64)
    assert [finding["kind"] for finding in report.findings] == ["race", "out-of-bounds"]


def test_a_load_that_strays_through_a_stage_and_off_the_end_is_first_of_all_out_of_bounds():
    body = """mov.u32 %r1, tile; cp.async.ca.shared.global [tile+4], [%data], 4;
        again: ld.shared.u32 %r2, [%r1]; st.shared.u32 [tile], %r2;
        add.u32 %r1, %r1, 4; bra again;"""
    ptx = module_text(body, ".shared .align 4 .b8 tile[8];")
    report = fragprobe.launch(ptx, [np.zeros(4, np.uint32)], block=1)
    assert [finding["kind"] for finding in report.findings] == ["out-of-bounds", "race"]


def test_a_producer_that_runs_ahead_is_told_which_of_its_waits_fell_short():
    copy = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%data+{}], 16, [full];"
    body = f"""mbarrier.init.shared.b64 [full], 1; mbarrier.init.shared.b64 [empty], 1; {copy.format(0)}
        mbarrier.try_wait.parity.shared.b64 %p1, [empty], 1;
        {copy.format(16)} mbarrier.arrive.expect_tx.shared.b64 _, [full], 32;
        again: mbarrier.try_wait.parity.shared.b64 %p1, [full], 0; @!%p1 bra again;
        ld.shared.u32 %r1, [tile]; st.u32 [%data+32], %r1;"""
    ptx = module_text(body, ".shared .align 16 .b8 tile[16]; .shared .align 8 .b64 full, empty;")
    (finding,) = fragprobe.launch(ptx, [np.arange(9, dtype=np.uint32)], block=1).findings
    assert "with no wait for its readers" in finding["message"] and NEW_MBARRIER in finding["message"]
    assert finding["sites"][-1]["role"] == "wait"


@pytest.mark.parametrize(("strides", "count"), [((256, 256), 0), ((256, 512), 4), ((512, 512), 8)])
def test_blocks_whose_operands_start_alike_are_checked_by_their_own_strides(strides, count):
    """A fifth warp writes at byte 512, which only the longer stride reaches."""
    body = """.reg .f32 %a<8>; mov.u32 %r1, tile; mad.lo.u32 %r2, %t, 8, %r1; st.shared.b64 [%r2], 0;
        fence.proxy.async; bar.sync 0;
        setp.ge.u32 %p1, %t, 128; @%p1 st.shared.b32 [tile+512], 1; bar.warp.sync -1; @%p1 ret;
        mov.u32 %r3, %ctaid.x; mad.wide.u32 %d1, %r3, 8, %data; ld.u64 %d2, [%d1];
        wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16
            {%a0, %a1, %a2, %a3, %a4, %a5, %a6, %a7}, {%t, %t, %t, %t}, %d2, 0, 1, 1, 0;"""
    ptx = module_text(body, ".shared .align 1024 .b8 tile[1280];", "sm_90a")
    descriptors = np.array([1024 // 16 | 128 // 16 << 16 | each // 16 << 32 for each in strides], np.uint64)
    report = fragprobe.launch(ptx, [descriptors], grid=2, block=160)
    assert race_count(report) == count


def random_program(random):
    """Loads and stores of any size at addresses from a table, with barriers that only some blocks execute."""
    lines, steps = (
        [
            ".local .b64 kept;",
            "mov.u32 %r1, %ctaid.x; mad.lo.u32 %r2, %r1, 96, %t; mad.wide.u32 %d1, %r2, 64, %data;",
        ],
        [],
    )
    table = np.zeros((6, 96, 16), np.int32)
    for step in range(16):
        kind, size = random.choice(["ld", "st", "bar"]), int(random.choice([1, 2, 4, 8]))
        variants = np.where(
            random.random((2, 96)) < 0.015, random.integers(0, 64 // size, (2, 96)) * size, -1
        )
        if kind == "bar":
            variants[:] = [[0], [-1]]
        table[..., step] = variants[(random.random(6) < 0.15).astype(int)]
        access = "[%r3], %d2" if kind == "st" else "%d3, [%r3]"
        action = "bar.sync 0" if kind == "bar" else f"{kind}.shared.u{8 * size} {access}"
        action += "; st.local.u64 [kept], %d3" * (kind == "ld")  # a load's race counts only if it is used
        # No two stores have a byte in common, unless they are of the same warp and step.
        lines.append(f"""ld.u32 %r3, [%d1+{4 * step}]; setp.ge.s32 %p1, %r3, 0; mov.u32 %r4, tile;
            add.u32 %r3, %r3, %r4; shr.u32 %r4, %t, 5; add.u32 %r4, %r4, {1 + 3 * step}; cvt.u64.u32 %d2, %r4;
            mul.lo.u64 %d2, %d2, 0x0101010101010101; @%p1 {action};""")
        steps.append((kind, size))
    return module_text("\n".join(lines), ".shared .align 16 .b8 tile[64];"), table, steps


def has_race(table, steps):
    """By the definition: two warps touch a byte between two barriers, and one of them writes."""
    for block in table:
        touched = []
        for (kind, size), addresses in zip(steps, block.T, strict=True):
            if kind == "bar":
                touched = [] if addresses[0] == 0 else touched
                continue
            for thread in np.flatnonzero(addresses >= 0):
                own = set(range(addresses[thread], addresses[thread] + size))
                if any(w != thread // 32 and "st" in (kind, k) and own & other for w, k, other in touched):
                    return True
                touched.append((thread // 32, kind, own))
    return False


def test_random_programs_race_exactly_when_the_definition_says_so():
    """Also when every block is launched for itself."""
    verdicts = []
    for seed in range(60):
        ptx, table, steps = random_program(np.random.default_rng(seed))
        report = fragprobe.launch(ptx, [table], grid=6, block=96)
        one_by_one = [fragprobe.launch(ptx, [each], block=96) for each in table]
        verdicts.append(has_race(table, steps))
        assert report.ok == all(each.ok for each in one_by_one) == (not verdicts[-1]), seed
        assert race_count(report) >= max(map(race_count, one_by_one)), seed
    assert 5 < sum(verdicts) < 55


def race_count(report):
    return sum(each["count"] for each in report.findings if each["kind"] == "race")
