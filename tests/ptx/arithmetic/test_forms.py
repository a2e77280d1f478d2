"""Every arithmetic form gives what a card gives."""

import pytest
from ptx.arithmetic import record
from ptx.arithmetic.agreement import disagreements
from ptx.arithmetic.forms import SM_90_FORMS, SM_100_FORMS
from ptx.arithmetic.kernels import FormKernels
from ptx.handwritten import run_body

from fragprobe.ir.opcodes import find_lowering, lowerings
from fragprobe.ptx.errors import MalformedPtx, NotImplementedPtx


@pytest.fixture(scope="module")
def recorded():
    return record.recorded()


def test_each_form_gives_what_the_card_gave(recorded):
    assert list(recorded) == SM_90_FORMS, "the table has changed: run record.py on a GPU"
    assert disagreements(FormKernels(SM_90_FORMS, record.COUNT).on_interpreter(), recorded) == []


@pytest.mark.gpu
@pytest.mark.parametrize("seed", [2, 4])
def test_each_form_gives_what_this_gpu_gives(gpu, toolchain, seed):
    if gpu.arch.number < 90:
        pytest.skip("the table needs sm_90")
    kernels = FormKernels(SM_90_FORMS, 16384)
    assert disagreements(kernels.on_interpreter(seed), kernels.on_gpu(gpu, toolchain, seed), seed) == []


@pytest.mark.parametrize("shared", [0, 1, 2])
def test_an_operand_that_all_threads_share_gives_the_same_results(shared):
    """A load from one address takes another path than one from equal addresses."""
    forms = [form for form in SM_90_FORMS + SM_100_FORMS if form.count("$") > shared][shared::3]
    single, spread = (
        FormKernels(forms, 128, shared=(shared, way)).on_interpreter() for way in ("%one", "%each")
    )
    assert [form for form in forms if (single[form] != spread[form]).any()] == []


@pytest.mark.parametrize(
    ("form", "change"),
    [
        ("fma.rn.f64 =f64, $f64, $f64, $f64", 1),
        ("ex2.approx.f32 =f32, $f32", 8),
        ("sin.approx.f32 =f32, $f32", 64),
    ],
)
def test_the_comparison_notices_a_small_error(recorded, form, change):
    wrong = recorded[form].copy()
    wrong[6 * 24] += change  # the first operand is 1.0 here
    assert disagreements({form: wrong}, recorded)


def test_the_table_has_a_form_for_every_arithmetic_lowering():
    registered = {
        (name, lowering)
        for name, entries in lowerings().items()
        for _, lowering in entries
        if ".arithmetic." in lowering.__module__
    }
    reached = set()
    for opcode in {part.split()[0] for form in SM_90_FORMS + SM_100_FORMS for part in form.split(";")}:
        lowering, modifiers = find_lowering(opcode)
        reached.add((opcode.rsplit(".", len(modifiers))[0], lowering))
    assert reached == registered


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("cvt.rs.f16x2.f32 %r1, %r2, %r3, %r4;", "stochastic rounding"),
        ("fma.rn.oob.f16 %h1, %h1, %h2, %h3;", "the modifier .oob"),
        ("vadd.u32.u32.u32.sat %r1, %r2, %r3;", "saturation to .u32"),
        ("vadd.s32.s32.s32.min %r1, %r2, %r3, %r4;", "the second operation .min"),
        ("vsub.s32.s32.s32 %r1.h1, %r2, %r3, %r4;", "a merge into .h1"),
        ("vmad.u32.u32.u32.shr7 %r1, %r2, %r3, %r4;", "a whole .u32 operand"),
    ],
)
def test_a_form_that_is_left_out_is_refused_by_name(body, named):
    with pytest.raises(NotImplementedPtx, match=named):
        run_body(body)


@pytest.mark.parametrize(
    "body",
    [
        "vadd.u32.u32.u32 %r1, %r2.b4, %r3;",
        "vadd.u32.u32.u32 %r1, %r2.x, %r3;",
        "vadd2.u32.u32.u32 %r1, %r2.h40, %r3, %r4;",
        "vadd4.u32.u32.u32 %r1, %r2.b10, %r3, %r4;",
    ],
)
def test_a_part_that_no_register_has_is_malformed(body):
    with pytest.raises(MalformedPtx, match="select"):
        run_body(body)


def test_a_huge_sum_that_rounds_towards_zero_is_not_flushed():
    """As on an H200."""
    body = "fma.rz.ftz.f32 %r1, 0fBF000000, 0fFF7FFFFF, 0fFF7FFFFF; st.u32 [%data], %r1;"
    assert run_body(body)[0] == 0xFEFFFFFF
