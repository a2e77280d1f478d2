"""Lanes, global memory, orders, scopes and proxies. Each kernel runs as it should be, then with a fault."""

import numpy as np
import pytest
from ptx.handwritten import module_text

import fragprobe

SYNCWARP = "A __syncwarp() is missing"
NO_RELEASE = "A release is missing"
TWO_BLOCKS = "Nothing orders two blocks of one launch"

# For each kernel, what the first finding says about fault 1, 2 and so on. " ... " stands for any text.
FAULTS = {
    "last_block": [
        f"of block 3 reads byte 0 of parts, and warp 2 of block 0 writes it at [part] ... {NO_RELEASE}",
        "A wider scope is missing: the release at [narrow fence] holds only for its block",
        "An acquire is missing after the read of the flag ... Put __threadfence() there",
        "a __syncthreads() belongs before the release",
    ],
    "every_thread_counts": [NO_RELEASE],
    "in_turn": ["An acquire is missing"],
    "block_lock": ["An acquire is missing"],
    "lock_for_each_lane": ["A release is missing"],
    "scopes": ["A wider scope is missing: the access at ... needs .gpu", "update them with atomics alone"],
    "through_a_table": ["writes byte 4 of argument 0"],
    "single_bytes": [f"Warp 0 of block 3 writes byte 0 of argument 0 ... {TWO_BLOCKS}"],
    "found_flag": ["nothing orders two blocks"],
    "maximum_by_swaps": ["if they need no order, make both atomic"],
    "lanes_in_halves": [f"Lane 0 of warp 0 reads tile, and lane 16 writes it at [own] ... {SYNCWARP}"],
    "lanes_in_global": [f"and lane 0 writes it at [clear] ... {SYNCWARP}"],
    "long_transposition": [f"and lane 3 writes it at [first of many] ... {SYNCWARP}"],
    "histogram_in_a_warp": ["so one update is lost. Use an atomic."],
    "arms_of_a_branch": [f"Lane 0 of warp 0 writes tile, and lane 16 reads it ... {SYNCWARP}"],
    "two_grid_barriers": ["of block 3"],
    "remote_lanes": ["one update is lost"],
    "swap_in_a_call": [],
    "plain_unlock": ["use atomicExch() or st.release"],
    "read_only_cache": ["through the read-only cache ... may hold the old value"],
    "byte_flags": ["The reader must wait for that flag's value."],
    "syncs_in_pairs": [f"Lane 1 of warp 0 reads tile, and lane 3 writes it ... {SYNCWARP}"],
    "each_lane_fences": ["with no fence.proxy.async.global in between"],
    "one_lane_waits": ["tile", f"orders only some lanes of the two warps. {SYNCWARP}"],
    "groups_of_a_lane": ["the wait at [own wait] ... Each thread waits only for its own copies"],
    "global_then_bulk": ["with no fence.proxy.async.global in between. It may get the old data."],
    "copy_orders_only_itself": ["The cp.async.mbarrier.arrive at ... orders only what it copies"],
    "relaxed_arrival": ["fence.mbarrier_init is missing", "is relaxed, and releases nothing"],
}
WARNINGS = {
    "converged": "lane-order",
    "converged_copies": "lane-order",
    "first_read_through_the_cache": "read-only-load",
    "same_store_in_each_warp": "lane-order",
    "compaction_in_place": "relaxed-flag",
    "partial_sums": "relaxed-flag",
    "read_then_refilled": "proxy-fence",
    "prefetch": "unused-race",
}


@pytest.fixture
def kernels(compiled):
    return compiled("sm_90a", "memory_model.cu")


@pytest.mark.parametrize("kernel", [*FAULTS, *WARNINGS])
def test_a_right_kernel_gets_no_finding_and_no_warning(kernels, kernel):
    report = kernels.launch(kernel, 0)
    assert not report.findings and not report.warnings, report


@pytest.mark.parametrize(
    ("kernel", "fault"), [(kernel, 1 + each) for kernel in FAULTS for each in range(len(FAULTS[kernel]))]
)
def test_a_race_says_what_is_missing(kernels, kernel, fault):
    report = kernels.launch(kernel, fault)
    races = [kernels.named(each["message"]) for each in report.findings if each["kind"] == "race"]
    assert races, report
    for part in FAULTS[kernel][fault - 1].split(" ... "):
        assert part in races[0], report


@pytest.mark.parametrize("kernel", WARNINGS)
def test_what_works_on_a_card_against_the_letter_is_a_warning(kernels, kernel):
    report = kernels.launch(kernel, 1)
    assert report.ok and {each["kind"] for each in report.warnings} == {WARNINGS[kernel]}, report


def test_two_copies_into_one_place_race_once_it_is_read(kernels):
    assert [each["kind"] for each in kernels.launch("prefetch", 2).findings] == ["race"]


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("writer", [0, 1500, 2999])
def test_a_write_races_with_the_reads_of_many_blocks_on_any_number_of_cores(jobs, writer):
    body = f"""mov.u32 %r1, %ctaid.x; mad.lo.u32 %r2, %r1, 32, %t; mad.wide.u32 %d1, %r2, 4, %data;
        mad.wide.u32 %d2, %t, 4, %data; ld.u32 %r3, [%d2]; st.u32 [%d1+128], %r3;
        setp.eq.u32 %p1, %r1, {writer}; @%p1 st.u32 [%d2], 1;"""
    report = fragprobe.launch(
        module_text(body), [np.zeros(32 * 3001, np.uint32)], grid=3000, block=32, jobs=jobs
    )
    assert [each["kind"] for each in report.findings] == ["race"]


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("fault", [0, 1])
def test_equal_writes_of_many_blocks_excuse_only_a_reader_that_made_one(kernels, jobs, fault):
    report = kernels.launch("crowd_of_equal_writes", fault, grid=2000, jobs=jobs)
    assert [each["kind"] for each in report.findings] == ["race"] * fault


def test_order_reaches_through_a_chain_of_many_blocks():
    """Long enough for the trees of the first blocks to be collected."""
    body = """mov.u32 %r1, %ctaid.x; mad.wide.u32 %d1, %r1, 4, %data; shr.u32 %r4, %r1, 1;
        mad.wide.u32 %d2, %r4, 4, %data;
        wait: ld.acquire.gpu.u32 %r2, [%data]; setp.ne.u32 %p1, %r2, %r1; @%p1 bra wait;
        ld.u32 %r3, [%d2+4]; add.u32 %r3, %r3, 1; st.u32 [%d1+4], %r3;
        setp.eq.u32 %p2, %r1, {lazy}; add.u32 %r1, %r1, 1;
        @%p2 st.relaxed.gpu.u32 [%data], %r1; @!%p2 st.release.gpu.u32 [%data], %r1;"""
    for lazy, is_right in ((-1, True), (4000, False)):
        ptx = module_text(body.format(lazy=lazy))
        assert fragprobe.launch(ptx, [np.zeros(5001, np.uint32)], grid=5000, block=1).ok == is_right


@pytest.mark.parametrize(("blocks", "warnings"), [(64, []), (6000, ["partly-checked"])])
def test_a_launch_says_when_it_has_too_many_locks_to_follow(blocks, warnings):
    body = """mov.u32 %r1, %ctaid.x; mad.lo.u32 %r1, %r1, 32, %t; mul.lo.u32 %r1, %r1, 2654435761;
        mul.lo.u32 %r1, %r1, %r1; shr.u32 %r1, %r1, 20; mad.wide.u32 %d1, %r1, 8, %data;
        take: atom.acquire.gpu.cas.b32 %r2, [%d1], 0, 1; setp.ne.u32 %p1, %r2, 0; @%p1 bra take;
        ld.u32 %r3, [%d1+4]; add.u32 %r3, %r3, 1; st.u32 [%d1+4], %r3; st.release.gpu.u32 [%d1], 0;"""
    table = np.zeros(2 * 4096, np.uint32)
    report = fragprobe.launch(module_text(body), [table], grid=blocks, block=32)
    assert report.ok and [each["kind"] for each in report.warnings] == warnings, report
    assert table.sum() == 32 * blocks


@pytest.mark.parametrize(("silent", "is_right"), [(0, False), (7, False), (198, False), (-1, True)])
def test_a_write_must_follow_the_first_and_the_last_of_a_crowd_of_reads(silent, is_right):
    body = f"""mov.u32 %r1, %ctaid.x; mad.wide.u32 %d1, %r1, 4, %data; ld.u32 %r2, [%data+4];
        st.u32 [%d1+8], %r2; setp.eq.u32 %p1, %r1, {silent};
        @%p1 red.relaxed.gpu.add.u32 [%data], 1; @!%p1 red.release.gpu.add.u32 [%data], 1;
        setp.ne.u32 %p2, %r1, 199; @%p2 ret;
        wait: ld.acquire.gpu.u32 %r3, [%data]; setp.ne.u32 %p1, %r3, 200; @%p1 bra wait;
        st.u32 [%data+4], 1;"""
    assert fragprobe.launch(module_text(body), [np.zeros(202, np.uint32)], grid=200, block=1).ok == is_right
