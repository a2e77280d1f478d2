"""Warp 0 loads two columns with no tcgen05.wait::ld. After a barrier, warp 1 overwrites them."""

import numpy as np
import pytest
from ptx.handwritten import module_text

import fragprobe

FIRST = "tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r1}, [%r0];"
SECOND = "tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r2}, [%r0+1];"
SUM, STORE = "add.u32 %r3, %r1, %r2;", "st.global.u32 [%d1], %r3;"
SHARED = ".shared .align 1024 .b8 tile[2048]; .shared .align 8 .b64 done; .shared .align 4 .b32 slot;"
TWICE = "mov.u32 %r4, 0; again: {} add.u32 %r4, %r4, 1; setp.lt.u32 %more, %r4, 2; @%more bra again;"


def messages(before, after=""):
    body = f""".reg .pred %is_reader, %is_writer, %more, %never;
        setp.lt.u32 %is_reader, %t, 32; setp.eq.u32 %is_writer, %t, 32; setp.gt.u32 %never, %t, 200;
        mad.wide.u32 %d1, %t, 4, %data; mov.u32 %r3, 0;
        @%is_reader tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [slot], 32;
        @%is_writer mbarrier.init.shared.b64 [done], 1;
        bar.sync 0; ld.shared.u32 %r0, [slot];
        @!%is_reader bra other;
        tcgen05.st.sync.aligned.32x32b.x2.b32 [%r0], {{%t, %t}}; tcgen05.wait::st.sync.aligned;
        {before} bar.sync 0; {after}
        wait: mbarrier.try_wait.parity.shared.b64 %more, [done], 0; @!%more bra wait;
        tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r0, 32; ret;
        other: bar.sync 0;
        mov.u64 %d2, tile; shr.u64 %d2, %d2, 4; or.b64 %d2, %d2, {1 << 46 | 8 << 32};
        @%is_writer tcgen05.cp.cta_group::1.128x128b [%r0], %d2;
        @%is_writer tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [done];"""
    ptx = module_text(body, SHARED, target="sm_100a")
    report = fragprobe.launch(ptx, [np.zeros(64, np.uint32)], block=64)
    return [each["message"] for each in report.findings + report.warnings]


@pytest.mark.parametrize(
    "before",
    [
        FIRST + SECOND + SUM + STORE,
        TWICE.format(FIRST + SECOND + SUM + STORE),
        f"{FIRST} {SECOND} {SUM} @%never bra same; add.u32 %r3, %r3, 1; same: {STORE}",
    ],
    ids=["straight", "in each round", "on both paths"],
)
def test_a_store_of_what_was_loaded_stands_for_the_wait(before):
    assert messages(before) == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (FIRST + SECOND + SUM, STORE),
        (f"{FIRST} {SECOND} mov.u32 %r3, %r2; {STORE}", ""),
        (f"{FIRST} {SECOND} {SUM} mov.u32 %r3, 0; {STORE}", ""),
        (f"{FIRST} {SECOND} {SUM} @%never {STORE}", ""),
        (f"{FIRST} {SECOND} @!%never bra skip; {SUM} skip: {STORE}", ""),
        (TWICE.format(FIRST + SECOND) + SUM + STORE, ""),
    ],
    ids=["too late", "of one load", "overwritten", "guarded", "on one path", "of the last round"],
)
def test_any_other_use_does_not(before, after):
    (message,) = messages(before, after)
    assert "Warp 0 passes the barrier" in message and message.endswith("with no tcgen05.wait::ld before.")
