"""A block must outlive the accesses of the others to its shared memory, whichever happens to run first."""

import numpy as np
import pytest
from ptx.handwritten import kinds_in, report_of, run_body

SYNC = "barrier.cluster.arrive; barrier.cluster.wait;"
# %p1 holds in the block that visits, and %r1 and %r2 are the other block's word and mbarrier.
START = """.shared .align 4 .b32 word; .shared .align 8 .b64 full; st.shared.u32 [word], 0;
    mbarrier.init.shared.b64 [full], 1; mov.u32 %r9, %cluster_ctarank; setp.eq.u32 %p1, %r9, {visitor};
    xor.b32 %r9, %r9, 1; mapa.shared::cluster.u32 %r1, word, %r9; mapa.shared::cluster.u32 %r2, full, %r9;"""
LOAD = "@%p1 ld.shared::cluster.u32 %r3, [%r1];"
ARRIVE = "@%p1 mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%r2];"
WAIT = "@%p1 exit; again: mbarrier.try_wait.parity.shared.b64 %p2, [full], 0; @!%p2 bra again;"
PAIR = {"grid": 2, "block": 1, "cluster": (2, 1, 1)}


def flag(store, load):
    return f"@%p1 {store}; @%p1 exit; again: {load}; setp.eq.u32 %p2, %r4, 0; @%p2 bra again;"


@pytest.mark.parametrize("visitor", [0, 1])
@pytest.mark.parametrize(
    "body",
    [LOAD, ARRIVE, LOAD + "barrier.cluster.arrive;", ARRIVE + LOAD + WAIT],
    ids=["load", "arrival", "no wait at the barrier", "signalled too early"],
)
def test_a_visit_that_the_block_does_not_wait_for_is_a_finding(body, visitor):
    (finding,) = report_of(START.format(visitor=visitor) + SYNC + body, **PAIR).findings
    assert finding["kind"] == "out-of-bounds"
    assert f"block {1 - visitor}, which" in finding["message"]
    assert f"of block {visitor} " in finding["message"]
    assert "exited" in finding["message"]


@pytest.mark.parametrize("visitor", [0, 1])
def test_a_kernel_goes_on_after_an_arrival_that_nobody_waits_for(visitor):
    data = np.zeros(64, np.uint32)
    report = report_of(
        START.format(visitor=visitor) + SYNC + ARRIVE + "@%p1 st.u32 [%data], 7;", data, **PAIR
    )
    assert (kinds_in(report), data[0]) == ((["out-of-bounds"], []), 7)


def test_such_an_arrival_returns_the_same_state_in_every_run():
    arrive = """cvt.u64.u32 %d1, %r2; cvta.shared::cluster.u64 %d1, %d1;
        @%p1 mbarrier.arrive.b64 %d2, [%d1]; @%p1 st.global.b64 [%data], %d2;"""
    data = np.ones(2, np.uint32)
    report = report_of(START.format(visitor=1) + SYNC + arrive, data, **PAIR)
    assert (kinds_in(report), data.tolist()) == ((["out-of-bounds"], []), [0, 0])


@pytest.mark.parametrize("visitor", [0, 1])
@pytest.mark.parametrize(
    "ending",
    [
        SYNC,
        "barrier.cluster.arrive; @!%p1 barrier.cluster.wait;",
        "@%p1 exit;" + SYNC,
        ARRIVE + WAIT,
        flag("red.release.cluster.shared::cluster.add.u32 [%r1], 1", "ld.acquire.cluster.u32 %r4, [word]"),
        flag("st.release.gpu.u32 [%data+4], 1", "ld.acquire.gpu.u32 %r4, [%data+4]"),
        flag("st.release.gpu.u32 [%data+4], 1", "atom.acquire.gpu.add.u32 %r4, [%data+4], 0"),
    ],
    ids=["barrier", "only the owner waits", "exit", "mbarrier", "shared flag", "global flag", "atomic"],
)
def test_a_block_may_wait_for_a_visit_in_any_way(ending, visitor):
    body = START.format(visitor=visitor) + SYNC + LOAD + "@%p1 add.u32 %r3, %r3, 7; @%p1 st.u32 [%data], %r3;"
    assert run_body(body + ending, **PAIR)[0] == 7


TILE = """.shared .align 16 .b32 tile[4]; .shared .align 8 .b64 full; st.shared.v4.u32 [tile], {1, 2, 3, 4};
    mbarrier.init.shared.b64 [full], 1; mbarrier.arrive.expect_tx.shared.b64 _, [full], 16; fence.proxy.async;
    mov.u32 %r1, tile; mov.u32 %r2, full;"""
BULK_LOAD = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%r1], [%data], 16, [%r2];"
WAIT_FOR_BYTES = "again: mbarrier.try_wait.parity.acquire.cluster.shared.b64 %p2, [full], 0; @!%p2 bra again;"


@pytest.mark.parametrize(
    ("copy", "wait"),
    [
        ("cp.async.cg.shared.global [tile], [%data], 16;", "cp.async.wait_all;"),
        (BULK_LOAD, WAIT_FOR_BYTES),
        (
            "cp.async.bulk.global.shared::cta.bulk_group [%data], [tile], 16; cp.async.bulk.commit_group;",
            "cp.async.bulk.wait_group.read 0;",
        ),
    ],
    ids=["cp.async", "bulk load", "bulk store"],
)
def test_an_exit_before_the_blocks_own_copy_is_done_is_a_warning(copy, wait):
    one_thread = "setp.ne.u32 %p1, %t, 0; @%p1 exit;"
    assert kinds_in(report_of(one_thread + TILE + copy, block=64)) == ([], ["early-exit"])
    assert kinds_in(report_of(one_thread + TILE + copy + wait, block=64)) == ([], [])


@pytest.mark.parametrize("sender", [0, 1])
@pytest.mark.parametrize(
    "copy",
    [
        BULK_LOAD,
        "st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%r1], {%t, %t, %t, %t}, [%r2];",
    ],
    ids=["bulk load", "st.async"],
)
def test_a_cluster_barrier_does_not_wait_for_another_blocks_copy(copy, sender):
    body = f"""{TILE} {SYNC} setp.eq.u32 %p1, %cluster_ctarank, {sender};
        mapa.shared::cluster.u32 %r1, %r1, {1 - sender}; mapa.shared::cluster.u32 %r2, %r2, {1 - sender};
        @%p1 {copy} {SYNC} @%p1 exit;"""
    (finding,) = report_of(body, **PAIR).findings
    assert f"shared memory of block {1 - sender}, which can exit" in finding["message"]
    assert kinds_in(report_of(body + WAIT_FOR_BYTES, **PAIR)) == ([], [])
