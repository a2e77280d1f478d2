"""Garbage spoils the bits of a result that depend on it, and no others."""

import numpy as np
import pytest
from ptx.handwritten import module_text

from fragprobe.kernel.arrays import InterpretedModule

# %r1, %h1 and %d1 are garbage. So is the lower half of %r2, the upper half of %r3, and the lower word of %d2.
GARBAGE = """ld.shared.u32 %r1, [s]; ld.shared.u16 %h1, [s]; ld.shared.u64 %d1, [s];
    mov.b16 %h2, 0x3c00; mov.b32 %r2, {%h1, %h2}; mov.b32 %r3, {%h2, %h1}; mov.b64 %d2, {%r1, %t};"""
FROM_PREDICATE = "selp.u32 %r4, 1, 0, %p1"
PACK_HALVES = "mov.b32 %r4, {%h3, %h2}"


def is_spoiled(body, mask):
    """Whether a store of some bits of %r4 is a finding."""
    store = f"and.b32 %r4, %r4, {mask}; popc.b32 %r4, %r4; mad.wide.u32 %d8, %t, 4, %data; st.u32 [%d8], %r4;"
    module = InterpretedModule(module_text(f"{GARBAGE} {body}; {store}", ".shared .b64 s;", "sm_100a"))
    return bool(module.launch("k", [np.zeros(32, np.uint32)]).findings)


@pytest.mark.parametrize(
    ("body", "spoiled"),
    [
        ("bfi.b32 %r4, %t, %r1, 4, 8", 0xFFFF_F00F),
        ("bfe.u32 %r4, %r2, 12, 8", 0xF),
        ("bfe.s32 %r4, %r3, 12, 8", 0xFFFF_FFF0),
        ("brev.b32 %r4, %r2", 0xFFFF_0000),
        ("prmt.b32 %r4, %r1, %t, 0x5140", 0x00FF_00FF),
        ("shf.r.wrap.b32 %r4, %t, %r1, 4", 0xF000_0000),
        ("lop3.b32 %r4, 0xff0, %r1, %t, 0xca", 0xFF0),
        ("copysign.f32 %r4, %r1, %t", 0x8000_0000),
        ("shr.u64 %d3, %d2, 24; cvt.u32.u64 %r4, %d3", 0xFF),
        ("cvt.s64.s32 %d3, %r3; mov.b64 {%r5, %r4}, %d3", 0xFFFF_FFFF),
        ("add.u32 %r4, %r2, 0x10000", 0xFFFF),
        ("add.u32 %r4, %r2, 1", 0x1_FFFF),
        ("sub.u32 %r4, %r3, %t", 0xFFFF_0000),
        ("mad.lo.u32 %r4, %r2, 256, %t", 0xFF_FF00),
        ("mul.lo.u32 %r4, %r3, 6", 0xFFFE_0000),
        ("mul.lo.u32 %r4, %r1, 0", 0),
        ("mul.wide.u32 %d3, %r1, 4; mov.b64 {%r5, %r4}, %d3", 0b11),
        ("mul.wide.s32 %d3, %r1, 4; mov.b64 {%r5, %r4}, %d3", 0xFFFF_FFFF),
        ("add.u16x2 %r4, %r2, -1", 0xFFFF),
        ("mul.f32 %r4, %r1, 0f00000000", 0xFFFF_FFFF),
        ("fma.rn.f16x2 %r4, %r2, %t, %t", 0xFFFF),
        ("mul.ftz.f16x2 %r4, %r3, %t", 0xFFFF_0000),
        ("max.bf16x2 %r4, %r3, %t", 0xFFFF_0000),
        ("cvt.rn.f16x2.f32 %r4, %t, %r1", 0xFFFF),
        ("cvt.rz.relu.bf16x2.f32 %r4, %r1, %t", 0xFFFF_0000),
        (f"cvt.rn.f16.f32 %h3, %r1; {PACK_HALVES}", 0xFFFF),
        (f"neg.ftz.f16 %h3, %h1; {PACK_HALVES}", 0xFFFF),
        (f"cvt.rn.satfinite.e4m3x2.f32 %h3, %t, %r1; {PACK_HALVES}", 0xFF),
        (f"cvt.rp.ue8m0x2.f32 %h3, %t, %r1; {PACK_HALVES}", 0xFF),
        (f"set.lt.f16.f32 %h3, %r1, %t; {PACK_HALVES}", 0x3C00),
        ("setp.lt.u32 %p1, %t, 99; selp.b32 %r4, %t, %r1, %p1", 0),
        ("setp.lt.u32 %p1, %r1, 99; selp.b32 %r4, 6, 3, %p1", 0b101),
        (f"setp.eq.u32 %p1, %r2, 0; {FROM_PREDICATE}", 0),
        (f"setp.lt.s32 %p1, %r2, 0; {FROM_PREDICATE}", 0),
        (f"setp.lt.s32 %p1, %r3, 0; {FROM_PREDICATE}", 1),
        (f"setp.le.u32 %p1, %r2, 0x3c00ffff; {FROM_PREDICATE}", 0),
        (f"setp.lt.u32 %p1, %r2, 0x3c00ffff; {FROM_PREDICATE}", 1),
        (f"setp.gt.s64 %p1, %d2, -1; {FROM_PREDICATE}", 0),
        (f"setp.gt.s64 %p1, %d2, 9; {FROM_PREDICATE}", 1),
    ],
)
def test_garbage_spoils_just_these_bits(body, spoiled):
    assert not is_spoiled(body, ~spoiled)
    if spoiled:
        assert is_spoiled(body, spoiled & -spoiled)
        assert is_spoiled(body, 1 << spoiled.bit_length() - 1)
