import numpy as np
import pytest
from ptx.handwritten import run_body
from ptx.tcgen05.images import NUMPY_TYPES

from fragprobe.layout.element_types import ELEMENT_TYPES
from fragprobe.ptx.formats import numbers_by_byte


def assert_same_numbers(ours, theirs):
    assert np.array_equal(ours, theirs, equal_nan=True)
    assert np.array_equal(np.signbit(ours[ours == ours]), np.signbit(theirs[ours == ours]))


@pytest.mark.parametrize("name", ["e4m3", "e5m2", "e2m3", "e3m2", "e2m1", "ue8m0"])
def test_every_code_of_a_narrow_type_stands_for_what_ml_dtypes_says(name):
    element = ELEMENT_TYPES[name]
    codes = np.arange(256).astype(np.uint8) & (1 << element.bits) - 1
    assert_same_numbers(numbers_by_byte(element), codes.view(NUMPY_TYPES[name]).astype(np.float32))


def test_every_half_widens_to_its_value():
    codes = np.arange(1 << 16, dtype=np.uint32)
    body = """mov.u32 %r1, %ctaid.x; mad.lo.u32 %r1, %r1, 256, %t; mad.wide.u32 %data, %r1, 4, %data;
        ld.global.b16 %h1, [%data]; cvt.f32.f16 %r2, %h1; st.global.b32 [%data], %r2;"""
    numbers = run_body(body, codes.copy(), grid=256, block=256).view(np.float32)
    assert_same_numbers(numbers, codes.astype(np.uint16).view(np.float16))
