"""The published rules, for cards that have not run our tests. test_against_card.py covers sm_90."""

import numpy as np
import pytest
from ptx.handwritten import module_text
from ptx.matrix.test_rules import scaled

from fragprobe.kernel.arrays import InterpretedModule
from fragprobe.machine.rounding_rules import CHECKED, PUBLISHED
from fragprobe.probe.instructions.assembly import vector
from fragprobe.ptx.errors import CannotRun

A, B, D = (vector(name, range(8)) for name in ("%a", "%b", "%r"))
# With a stride of 0, every row of A is the first 16 numbers, and every column of B the next 16.
WMMA = f"""
    .reg .b32 %a<8>, %b<8>;
    wmma.load.a.sync.aligned.row.m16n16k16.f16 {A}, [%data], 0;
    wmma.load.b.sync.aligned.col.m16n16k16.f16 {B}, [%data + 32], 0;
    mov.b32 %r9, 0;
    wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32 {D}, {A}, {B}, {vector("%r", [9] * 8)};
    st.global.b32 [%data], %r0;"""
FP8 = """
    and.b32 %r1, %t, 3; mad.wide.u32 %d1, %r1, 4, %data; mov.b32 %r9, 0;
    ld.global.b32 %r1, [%d1]; ld.global.b32 %r2, [%d1 + 32];
    mma.sync.aligned.m16n8k16.row.col.f32.e5m2.e5m2.f32
        {%r3, %r4, %r5, %r6}, {%r1, %r1}, {%r2}, {%r9, %r9, %r9, %r9};
    st.global.b32 [%data], %r3;"""
SPARSE = """mma.sp.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16
    {%r1, %r2}, {%r1, %r2}, {%r1, %r2}, {%r1, %r2}, %r3, 0;"""


def run_bit_exact(body, target, data):
    module = InterpretedModule(module_text(body, target=target), bit_exact=True)
    module.launch("k", [data])
    return module.device.rounding_rules


def dot(target, powers, body=WMMA):
    """The sum of +-2**p for each k that `powers` gives as (sign, p)."""
    factors = np.zeros((2, 16), np.float16)
    for k, (sign, power) in powers.items():
        factors[:, k] = sign * 2.0 ** (power // 2), 2.0 ** (power - power // 2)
    data = factors.view(np.uint8).copy()
    if body == FP8:  # an e5m2 is the high byte of an f16
        data[:, :16] = factors.view(np.uint8)[:, 1::2]
    run_bit_exact(body, target, data)
    return data.view(np.float32)[0, 0]


@pytest.mark.parametrize(
    ("target", "body", "kept"),
    [
        *((target, WMMA, 24) for target in ("sm_75", "sm_80", "sm_89")),
        *((target, WMMA, 25) for target in ("sm_90", "sm_100", "sm_120")),
        ("sm_70", WMMA, 23),
        ("sm_89", FP8, 13),
        ("sm_120", FP8, 25),
    ],
    ids=lambda value: str(value)[:6].strip(),
)
def test_a_term_is_cut_off_some_bits_below_the_largest(target, body, kept):
    assert dot(target, {0: (1, 0), 1: (-1, 0), 2: (1, -kept)}, body) == 2.0**-kept
    assert dot(target, {0: (1, 0), 1: (-1, 0), 2: (1, -kept - 1)}, body) == 0


@pytest.mark.parametrize(("target", "size"), [("sm_70", 4), ("sm_75", 8), ("sm_86", 8), ("sm_120", 16)])
def test_a_tiny_term_survives_only_in_a_later_group_than_the_large_ones(target, size):
    survivors = [k for k in range(2, 16) if dot(target, {0: (1, 0), 1: (-1, 0), k: (1, -27)})]
    assert survivors == list(range(size, 16))


@pytest.mark.parametrize(("target", "known"), [("sm_80", PUBLISHED), ("sm_90", CHECKED)])
def test_the_device_notes_how_each_rule_is_known(target, known):
    assert run_bit_exact(WMMA, target, np.zeros(64, np.uint8)) == {"wmma of f16 into f32": known}


@pytest.mark.parametrize(
    ("target", "body", "kind"),
    [
        ("sm_80", SPARSE, "sparse mma of f16 into f16"),
        ("sm_120a", scaled("mov.u32 %r9, 0"), "block-scaled mma of e4m3 into f32"),
        ("sm_107", WMMA, "wmma of f16 into f32"),
    ],
    ids=["sparse", "scaled", "newer"],
)
def test_a_multiply_with_no_known_rule_cannot_run(target, body, kind):
    with pytest.raises(CannotRun, match=f"not known how {target} rounds this {kind}"):
        run_bit_exact(body, target, np.zeros(128, np.uint8))
