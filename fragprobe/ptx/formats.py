"""The numbers that the codes of a narrow floating-point type stand for."""

import numpy as np

from fragprobe.layout.element_types import ElementType
from fragprobe.ptx.types import Array


def numbers_by_byte(element: ElementType) -> Array:
    """For a type of at most eight bits. Bits above its sign are ignored."""
    codes, sign_bit = np.arange(256), 1 << element.exponent + element.fraction
    magnitude = codes % sign_bit
    if element.fraction:
        binade = np.maximum((magnitude >> element.fraction) - 1, 0)
        digits = magnitude - (binade << element.fraction)
        numbers = digits * 2.0 ** (binade + 1 - element.bias - element.fraction)
    else:
        numbers = 2.0 ** (magnitude - element.bias)
    # Codes without a sign count upwards. After the largest number comes infinity, NaN or nothing.
    past_finite = sign_bit - (1 << element.fraction if element.has_infinity else int(element.has_nan))
    numbers[magnitude >= past_finite] = np.nan
    if element.has_infinity:
        numbers[magnitude == past_finite] = np.inf
    return np.asarray(np.where(codes & sign_bit, -numbers, numbers), np.float32)
