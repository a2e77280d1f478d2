"""Floating-point formats: from their bits to numbers, and from numbers to correctly rounded bits."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from fragprobe.layout.element_types import ELEMENT_TYPES, ElementType
from fragprobe.ptx.types import DTYPES, Array, Mask

ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "rn": np.rint,
    "rna": lambda x: np.trunc(x + np.copysign(0.5, x)),
    "rz": np.trunc,
    "rm": np.floor,
    "rp": np.ceil,
}
"""To the nearest with ties to even, to the nearest with ties away from zero, towards zero, down and up."""

_MANY = 1 << 14
"""From this many f16 values on, moving their bits is faster than looking them up."""


class FloatFormat:
    """Values in a format are arrays of `dtype`: numpy's own float if it has one, and otherwise the bits."""

    def __init__(self, element: ElementType) -> None:
        self.element = element
        self.dtype: np.dtype[Any] = DTYPES.get(element.name, np.dtype(np.uint8))
        self._bits = np.dtype(f"u{self.dtype.itemsize}")
        self._sign_bit = 1 << (element.exponent + element.fraction)
        self._padding = 13 if element.name == "tf32" else 0
        self._least_exponent = 1 - element.bias
        self.least_normal: float = 2.0**self._least_exponent

        # Codes without a sign count upwards. After the largest number comes infinity, NaN or nothing.
        self._past_finite = self._sign_bit - int(element.has_nan)
        if element.has_infinity:
            self._past_finite = self._sign_bit - (1 << element.fraction)
        self._nan = np.array([(self._sign_bit - 1) << self._padding], self._bits).view(self.dtype)

    def decode(self, values: Array) -> Array:
        """The exact numbers: float64 for f64, and float32 for every other format."""
        if self.dtype.itemsize == 8:
            return values.view(np.float64)
        if self.dtype.itemsize == 4:
            return values.view(np.float32)
        bits = values.view(self._bits)
        if self.element.name == "f16" and bits.size >= _MANY and _are_finite_halves(bits):
            return _widen_finite_halves(bits)
        return np.asarray(self._numbers.take(bits, mode="wrap"))  # the fastest mode

    def encode(
        self, x: Array, rounding: str = "rn", *, rest: Array | None = None, finite: bool = False
    ) -> Array:
        """Round numbers to the format. Except in f64, a NaN has every bit set but its sign.

        If x is only the float64 nearest to a number, `rest` has the sign of what it leaves out.
        With `finite`, whatever is too large becomes the largest number.
        """
        if self.dtype.itemsize == 8:
            return _round_double(x.astype(np.float64, copy=False), rounding, rest)
        if rest is not None:
            x = round_to_odd(x, rest)
        is_plain = rounding == "rn" and not finite
        if is_plain and self.dtype.kind == "f":
            values = x.astype(self.dtype, copy=False)
        elif self.dtype.kind == "f" and rounding in ("rz", "rm", "rp") and not finite:
            values = self._round_one_way(x, rounding)
        elif is_plain and self.element.name == "bf16" and x.dtype == np.float32:
            bits = x.view(np.uint32)
            values = ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)
        elif self.element.name == "ue8m0":
            values = self._round_to_power_of_two(x, rounding, finite)
        else:
            values = self._round(x.astype(np.float64, copy=False), rounding, finite)
        is_nan = np.isnan(x)
        return np.where(is_nan, self._nan, values) if is_nan.any() else values

    def flush(self, x: Array) -> Array:
        """Numbers that are subnormal in this format become zeros of the same sign."""
        return np.asarray(x * ~(np.abs(x) < self.least_normal))

    def flush_result(self, x: Array, rounding: str, rest: Array | None = None) -> Array:
        """Doubles become zeros if they would round below the least normal number, given more exponents."""
        doubled = self.decode(self.encode(2 * x, rounding, rest=rest))
        return np.asarray(x * ~(np.abs(doubled) < 2 * self.least_normal))

    def nans_from(self, values: Array, source: "FloatFormat") -> Array:
        """Quiet NaNs with the sign and the leading fraction bits of values in another format."""
        bits, fraction = values.view(source._bits).astype(np.uint64), self.element.fraction
        payload = bits << (64 - source.element.fraction) >> (64 - fraction)
        sign = (bits >> source.element.bits - 1) * self._sign_bit
        nans: Array = sign | self._past_finite | 1 << fraction - 1 | payload
        return nans.astype(self._bits).view(self.dtype)

    def _round(self, x: Array, rounding: str, finite: bool) -> Array:
        fraction, is_negative = self.element.fraction, np.signbit(x)
        # The power of two at or below each number, which sets the distance between its neighbours.
        power = np.maximum(np.abs(x), self.least_normal).view(np.int64) & 0x7FF << 52
        digits = np.abs(ROUNDINGS[rounding](x / power.view(np.float64) * 2.0**fraction))
        code = ((power >> 52) - (1023 + self._least_exponent) << fraction) + digits
        stays_finite = finite or _rounds_inwards(rounding, is_negative) & np.isfinite(x)
        bits = np.fmin(code, self._past_finite - stays_finite).astype(self._bits)
        bits |= is_negative * self._bits.type(self._sign_bit)
        return np.asarray(bits << self._padding).view(self.dtype)

    def _round_one_way(self, x: Array, rounding: str) -> Array:
        """Let numpy round to the nearest, and take the neighbour wherever that went the wrong way."""
        nearest, inwards = x.astype(self.dtype), _rounds_inwards(rounding, np.signbit(x))
        rounded, exact = np.abs(nearest).astype(x.dtype), np.abs(x)
        too_large, too_small = (rounded > exact) & inwards, (rounded < exact) & np.logical_not(inwards)
        return np.asarray(nearest.view(self._bits) - too_large + too_small).view(self.dtype)

    def _round_to_power_of_two(self, x: Array, rounding: str, finite: bool) -> Array:
        """ue8m0 has no sign and no zero."""
        bias = self.element.bias
        digits, exponent = np.frexp(np.clip(np.abs(x.astype(np.float64)), 2.0**-bias, 2.0 ** (bias + 1)))
        code = exponent - 1 + bias + ((digits > 0.5) & (rounding == "rp"))
        return np.asarray(np.minimum(code, self._past_finite - finite), np.uint8)

    @cached_property
    def _numbers(self) -> Array:
        """By code. Bits above the sign are ignored."""
        element, codes = self.element, np.arange(1 << 8 * self.dtype.itemsize)
        magnitude = codes % self._sign_bit
        if element.fraction:
            binade = np.maximum((magnitude >> element.fraction) - 1, 0)
            digits = magnitude - (binade << element.fraction)
            x = digits * 2.0 ** (binade + self._least_exponent - element.fraction)
        else:
            x = 2.0 ** (magnitude - element.bias)
        x[magnitude >= self._past_finite] = np.nan
        if element.has_infinity:
            x[magnitude == self._past_finite] = np.inf
        return np.asarray(np.where(codes & self._sign_bit, -x, x).astype(np.float32))


FORMATS = {name: FloatFormat(each) for name, each in ELEMENT_TYPES.items() if each.is_float}


def format_of(kind: str) -> FloatFormat:
    """Of a type such as f16, or of each part of one such as f16x2."""
    return FORMATS[kind.removesuffix("x2")]


def round_to_odd(nearest: Array, rest: Array) -> Array:
    """Of the two doubles around a number, the odd one. Rounding that again never meets a false tie."""
    bits = nearest.view(np.int64)
    is_inexact = np.abs(rest) > 0
    truncated = bits - (is_inexact & (np.signbit(rest) != np.signbit(nearest)))
    return np.asarray(truncated | is_inexact).view(np.float64)


def _are_finite_halves(bits: Array) -> bool:
    return bool(bits.view(np.int16).max() < 0x7C00 and bits.max() < 0xFC00)  # the two infinities


def _widen_finite_halves(bits: Array) -> Array:
    """Put the three fields in their places in an f32, and then make up for the exponent's other bias."""
    wide = bits.view(np.int16).astype(np.int32).view(np.uint32)
    wide <<= 13
    wide &= 0x8FFF_FFFF  # the sign had spread into the top of the exponent
    numbers = wide.view(np.float32)
    numbers *= 2.0 ** (127 - 15)
    return numbers


def _round_double(nearest: Array, rounding: str, rest: Array | None) -> Array:
    if rest is None or rounding == "rn":
        return nearest
    is_negative = np.signbit(nearest)
    lies_inwards = np.signbit(rest) != is_negative
    moves = (np.abs(rest) > 0) & (lies_inwards == _rounds_inwards(rounding, is_negative))
    return np.where(moves, np.nextafter(nearest, np.copysign(np.inf, rest)), nearest)


def _rounds_inwards(rounding: str, is_negative: Mask) -> Mask | bool:
    """Whether the magnitude is rounded down."""
    if rounding in ("rm", "rp"):
        return is_negative if rounding == "rp" else ~is_negative
    return rounding == "rz"
