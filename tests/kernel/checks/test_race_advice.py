"""A race's advice names what is missing, and doing what it says ends the race."""

import numpy as np
import pytest

import fragprobe
from tests.ptx.handwritten import module_text

BLOCK_BARRIER = "A block barrier, such as __syncthreads(), is missing"
MEMORY = ".shared .align 256 .b8 tile[256]; .shared .align 8 .b64 full;"
START = "mov.u32 %r1, tile; mad.lo.u32 %r2, %t, 4, %r1; xor.b32 %r3, %r2, 128; mov.u32 %r4, 0;"
COPY = "cp.async.ca.shared.global [%r2], [%data], 4; cp.async.commit_group;"
READ = "ld.shared.b32 %r5, [%r3]; setp.eq.u32 %p2, %r5, 99; @%p2 trap;"
REPEAT = "add.u32 %r4, %r4, 1; setp.lt.u32 %p1, %r4, 2; @%p1 bra again;"
MANY_SYNCS = "more: bar.sync 0; add.u32 %r4, %r4, 1; setp.lt.u32 %p1, %r4, 300; @%p1 bra more;"
FIRST_WARP_LAGS = """
    setp.lt.u32 %p3, %t, 32; @!%p3 bra awake; mov.u32 %r6, 0;
    nap: nanosleep.u32 9; add.u32 %r6, %r6, 1; setp.lt.u32 %p6, %r6, 9; @%p6 bra nap; awake:
"""
STORE = """
    st.shared.b32 [%r2], %r4; fence.proxy.async; bar.sync 0; setp.eq.u32 %p3, %t, {issuer};
    @%p3 cp.async.bulk.global.shared::cta.bulk_group [%data], [tile], 256; @%p3 cp.async.bulk.commit_group;
    @%p3 cp.async.bulk.wait_group 7; bar.sync 0; @%p3 cp.async.bulk.wait_group 0;
"""
WAIT_FOR_MBARRIER = """
    setp.eq.u32 %p3, %t, 0; @%p3 mbarrier.init.shared.b64 [full], 1; bar.sync 0;
    @%p3 mbarrier.arrive.shared.b64 _, [full];
    poll: mbarrier.try_wait.parity.shared.b64 %p4, [full], 0; @!%p4 bra poll;
"""

# Each has a gap at `?`, with the advice and what fills the gap.
CASES = {
    "a short wait, and then a full one": (
        f"{COPY} cp.async.wait_group 1; bar.sync 0; cp.async.wait_group 0; ? {READ}",
        f"{BLOCK_BARRIER} after that wait",
        "bar.sync 0;",
    ),
    "a wait after the barrier": (
        f"{COPY} bar.sync 0; cp.async.wait_group 0; ? {READ}",
        f"{BLOCK_BARRIER} after that wait",
        "bar.sync 0;",
    ),
    **{
        f"thread {issuer} waits for its store at the end of a loop": (
            f"again: {STORE.format(issuer=issuer)} ? {REPEAT}",
            f"{BLOCK_BARRIER} after that wait",
            "bar.sync 0;",
        )
        for issuer in (0, 32)
    },
    "the full wait follows the read": (
        f"{COPY} cp.async.wait_group 1; ? bar.sync 0; {READ} cp.async.wait_group 0;",
        "leaves that group pending",
        "cp.async.wait_group 0;",
    ),
    "the only wait follows the read": (
        f"{COPY} ? bar.sync 0; {READ} cp.async.wait_group 0;",
        "comes too late",
        "cp.async.wait_group 0;",
    ),
    "the wait after the barrier is short": (
        f"{COPY} ? bar.sync 0; cp.async.wait_group 1; {READ}",
        "with no cp.async.wait_group before",
        "cp.async.wait_group 0;",
    ),
    "neither wait nor barrier": (
        f"{COPY} ? {READ}",
        f"ever covers it. {BLOCK_BARRIER} too",
        "cp.async.wait_group 0; bar.sync 0;",
    ),
    "the wait lies more syncs back than are kept": (
        f"{COPY} {FIRST_WARP_LAGS} cp.async.wait_group 0; ? @%p3 bra more; {READ} {MANY_SYNCS}",
        f"{BLOCK_BARRIER} between",
        "bar.sync 0;",
    ),
    "both warps have waited for something else": (
        f"{WAIT_FOR_MBARRIER} st.shared.b32 [%r2], %t; ? {READ}",
        f"{BLOCK_BARRIER} between them",
        "bar.sync 0;",
    ),
}


def findings_of(body):
    ptx = module_text(f"{START} {body}", MEMORY)
    return fragprobe.launch(ptx, [np.zeros(64, np.uint32)], block=64).findings


@pytest.mark.parametrize("name", CASES)
def test_the_advice_names_what_ends_the_race(name):
    body, advice, cure = CASES[name]
    race = findings_of(body.replace("?", ""))[0]
    assert race["kind"] == "race" and advice in race["message"]
    assert findings_of(body.replace("?", cure)) == []


def test_a_barrier_belongs_after_a_load_that_another_warp_has_run_past():
    body = """
        bar.sync 0; ld.global.b32 %r1, [%data]; setp.eq.u32 %p1, %r1, 99; @%p1 trap;
        setp.eq.u32 %p2, %t, 0; @%p2 st.global.b32 [%data], 1;
    """
    (race,) = fragprobe.launch(module_text(body), [np.zeros(1, np.uint32)], block=64).findings
    assert "It belongs between this load and the store at" in race["message"]
