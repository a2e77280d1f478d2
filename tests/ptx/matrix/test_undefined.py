"""Which elements of D are undefined, when some of an operand was never written."""

import numpy as np
import pytest
from ptx.handwritten import module_text

from fragprobe.kernel.arrays import InterpretedModule

# %r1 is garbage in one lane. Everything else is zero.
START = """mov.b32 %r1, 0; mov.b32 %r2, 0; mad.wide.u32 %d1, %t, 4, %data;
    setp.eq.u32 %p1, %t, {lane}; @%p1 ld.shared.b32 %r1, [never];"""
DENSE = "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {{%r3, %r4, %r5, %r6}}, {}, {}, {};"
SPARSE = """mma.sp.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {{%r3, %r4, %r5, %r6}}, {{%r2, %r2}},
    {{%r1, %r2}}, {{%r2, %r2, %r2, %r2}}, {}, 0;"""
ZEROS = "{%r2, %r2, %r2, %r2}"


def lanes_with_garbage(multiply, lane, register, bit_exact=False):
    body = f"{START.format(lane=lane)} {multiply} st.global.b32 [%d1], {register};"
    module = InterpretedModule(module_text(body, ".shared .align 4 .b32 never;"), bit_exact=bit_exact)
    findings = module.launch("k", [np.zeros(32, np.uint32)]).findings
    assert all("shared memory that was never written" in each.message for each in findings)
    return sum(each.count for each in findings)


@pytest.mark.parametrize("bit_exact", (False, True))
@pytest.mark.parametrize(
    ("operands", "counts"),
    [
        (("{%r1, %r2}", "{%r2}", ZEROS), [4, 4, 0, 0]),
        (("{%r2, %r2}", "{%r1}", ZEROS), [0, 8, 0, 8]),
        (("{%r2, %r2}", "{%r2}", "{%r2, %r2, %r1, %r2}"), [0, 0, 1, 0]),
    ],
    ids=["a row", "a column", "one element"],
)
def test_garbage_spoils_just_the_sums_that_it_goes_into_even_times_zero(operands, counts, bit_exact):
    multiply = DENSE.format(*operands)
    assert [lanes_with_garbage(multiply, 5, f"%r{each}", bit_exact) for each in range(3, 7)] == counts


@pytest.mark.parametrize(("metadata", "count"), [(0x4444_4444, 8), (0xEEEE_EEEE, 0)])
def test_a_sparse_multiply_ignores_the_rows_of_b_that_it_does_not_meet(metadata, count):
    assert lanes_with_garbage(SPARSE.format(metadata), 0, "%r3") == count


def test_garbage_in_the_metadata_spoils_its_rows():
    assert lanes_with_garbage(SPARSE.replace("{%r1", "{%r2").format("%r1"), 4, "%r3") == 4


@pytest.mark.parametrize(("other", "is_explained"), [(0, True), (0x3C00, False)])
def test_a_finding_says_why_zeros_in_the_other_factor_do_not_help(other, is_explained):
    body = f"{START.format(lane=5)} mov.b32 %r7, {other}; {DENSE.format('{%r7, %r7}', '{%r1}', ZEROS)}"
    module = InterpretedModule(
        module_text(body + "st.global.b32 [%d1], %r4;", ".shared .align 4 .b32 never;")
    )
    (finding,) = module.launch("k", [np.zeros(32, np.uint32)]).findings
    assert ("0 * NaN" in finding.message) == is_explained


@pytest.mark.parametrize(
    ("operands", "counts"), [("{%r1, %r2}, {%r7}", [0, 4]), ("{%r7, %r7}, {%r1}", [0, 8])], ids=["A", "B"]
)
def test_zeros_do_remove_garbage_from_a_product_of_integers(operands, counts):
    multiply = f"mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {{%r3, %r4, %r5, %r6}}, {operands}, {ZEROS};"
    assert [lanes_with_garbage(f"mov.b32 %r7, {each}; {multiply}", 5, "%r4") for each in (0, 1)] == counts
