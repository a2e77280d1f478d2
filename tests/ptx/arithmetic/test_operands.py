"""A result depends on the values of the operands, and not on how they are given or on the calling process."""

import ctypes
import ctypes.util
import platform
import re

import numpy as np
import pytest
from ptx.arithmetic.forms import SM_90_FORMS, SM_100_FORMS
from ptx.arithmetic.kernels import FormKernels, operand_kinds, operands_of
from ptx.handwritten import run_body

COUNT = 640
FORMS = [form for form in SM_90_FORMS + SM_100_FORMS if ";" not in form]


class Rewritten(FormKernels):
    """`rewrite` gets a form's loads, its instruction and its stores."""

    def __init__(self, forms, rewrite):
        self._rewrite = rewrite
        super().__init__(forms, COUNT)

    def _statements(self, form, row):
        parts = re.fullmatch(
            rf"(.*; )({re.escape(form.split()[0])} .*?;)(.*)", super()._statements(form, row)
        )
        return self._rewrite(*parts.groups())


@pytest.fixture(scope="module")
def expected():
    return FormKernels(FORMS, COUNT).on_interpreter()


def in_two_steps(instruction):
    return f"setp.lt.u32 %pred_7, %laneid, 11; @%pred_7 {instruction} @!%pred_7 {instruction}"


@pytest.mark.parametrize(("operand", "is_guarded"), [(0, False), (-1, False), (0, True)])
def test_a_result_may_replace_an_operand(expected, operand, is_guarded):
    def rewrite(loads, instruction, stores):
        result = re.search(r"(%\w+)_\d", instruction)
        alike = re.findall(rf"{result[1]}_\d", loads) or [result[0]]
        text = loads + (in_two_steps(instruction) if is_guarded else instruction) + stores
        return text.replace(result[0], alike[operand])

    results = Rewritten(FORMS, rewrite).on_interpreter()
    assert [form for form in FORMS if (results[form] != expected[form]).any()] == []


@pytest.mark.parametrize("thread", [0, 27, 130, 200, 590, 601, 617, 639])
def test_a_count_of_bits_may_be_a_literal(expected, thread):
    def with_literals(form):
        """The operands keep their numbers, and so their values, because counts come last."""
        values = iter(operands_of(form, COUNT))

        def operand(found):
            value = next(values)[thread]
            return str(value) if found[1] in ("count", "byte") else found[0]

        return re.sub(r"\$(\w+)", operand, form)

    forms = [
        form for form in FORMS if form.endswith(("$count", "$byte")) and len(set(operand_kinds(form))) > 1
    ]
    results = FormKernels([with_literals(form) for form in forms], COUNT).on_interpreter()
    assert [form for form in forms if results[with_literals(form)][thread] != expected[form][thread]] == []


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the modes have other numbers there")
def test_the_callers_rounding_neither_counts_nor_changes():
    libm, upwards = ctypes.CDLL(ctypes.util.find_library("m")), 0x800
    body = """add.f32 %r1, 0f3F800000, 0f00000001; add.rm.f32 %r2, 0f3F800000, 0f80000001;
        add.f32 %r3, 0f3F800000, 0f80000001; st.v4.b32 [%data], {%r1, %r2, %r3, %r3};"""
    libm.fesetround(upwards)
    try:
        data = run_body(body, block=1)
        assert libm.fegetround() == upwards
    finally:
        libm.fesetround(0)
    assert data[:3].tolist() == [0x3F80_0000, 0x3F7F_FFFF, 0x3F80_0000]


def test_every_half_widens_to_its_value_and_back():
    body = """mov.u32 %r1, %ctaid.x; mad.lo.u32 %r1, %r1, 256, %t; mad.wide.u32 %d1, %r1, 8, %data;
        cvt.u16.u32 %h1, %r1; cvt.f32.f16 %r2, %h1; cvt.rn.f16.f32 %h2, %r2; cvt.u32.u16 %r3, %h2;
        st.v2.b32 [%d1], {%r2, %r3};"""
    codes = np.arange(1 << 16, dtype=np.uint16)
    wide, narrow = run_body(body, np.zeros((len(codes), 2), np.uint32), grid=256, block=256).T
    halves = codes.view(np.float16)
    assert (wide == np.where(np.isnan(halves), 0x7FFF_FFFF, halves.astype(np.float32).view(np.uint32))).all()
    assert (narrow == np.where(np.isnan(halves), 0x7FFF, codes)).all()
