"""Arithmetic on f32, and on pairs of f16 or bf16. The processor does the rounding."""

from fragprobe.ir.arithmetic import Alu, Mode, Relation
from fragprobe.machine.c import Words, f32, i32, u32
from fragprobe.machine.core.halves import FLOAT_INFINITY, MAGNITUDE, from_bf16, from_f16, to_bf16, to_f16
from fragprobe.machine.core.integers import choose_bits, has_mode
from fragprobe.machine.core.native import (
    bits_of,
    bits_of_double,
    copysign,
    double_of,
    each_lane,
    float_of,
    fmaf,
    inlined,
    sqrtf,
)
from fragprobe.machine.records.program import Op

_NAN = MAGNITUDE
_LEAST_NORMAL = 1 << 23
_F16_INFINITY_ON_TOP = 0x7C00 << 16
_UPPER_HALF = 0xFFFF << 16
_ROUNDER = 1.5 * 2**52
"""Adding it to a double leaves the nearest integer in the low bits."""
_LN_2 = 0.6931471805599453
_EXP_TERMS = 13
"""Those of Taylor's series that a double can tell from zero, up to ln(2) / 2."""


@inlined
def compute_plain_floats(code: u32, a: Words, b: Words, c: Words, out: Words) -> None:
    if code == Alu.FLOAT_FMA:
        for i in each_lane():
            out[i] = float_result(fmaf(float_of(a[i]), float_of(b[i]), float_of(c[i])))
    elif code == Alu.FLOAT_ADD:
        for i in each_lane():
            out[i] = float_result(float_of(a[i]) + float_of(b[i]))
    elif code == Alu.FLOAT_MULTIPLY:
        for i in each_lane():
            out[i] = float_result(float_of(a[i]) * float_of(b[i]))
    else:
        for i in each_lane():
            out[i] = float_result(float_of(a[i]) - float_of(b[i]))


def compute_floats(op: Op, a: Words, b: Words, c: Words, out: Words) -> None:
    code, mode = op.code, op.mode
    flushes = has_mode(mode, Mode.FLUSH)
    if code == Alu.FLOAT_FMA_IN_MODE:
        for i in each_lane():
            x, y, z = _flushed(a[i], flushes), _flushed(b[i], flushes), _flushed(c[i], flushes)
            out[i] = _flushed_result(fmaf(x, y, z), fmaf(x + x, y, z + z), flushes)
    elif code == Alu.FLOAT_DIVIDE:
        for i in each_lane():
            x, y = _flushed(a[i], flushes), _flushed(b[i], flushes)
            out[i] = _flushed_result(x / y, (x + x) / y, flushes)
    elif code == Alu.FLOAT_ROOT:
        for i in each_lane():
            out[i] = float_result(sqrtf(_flushed(a[i], flushes)))
    elif code == Alu.FLOAT_EXP2:
        for i in each_lane():
            out[i] = _function_result(a[i], _power_of_two(float_of(a[i]), 0), flushes)
    elif code == Alu.FLOAT_TANH:
        for i in each_lane():
            growth = _power_of_two(float_of(a[i]) * (2 / _LN_2), 1)
            out[i] = _function_result(a[i], copysign(growth / (growth + 2), float_of(a[i])), flushes)
    elif code == Alu.FLOAT_COMPARE:
        for i in each_lane():
            x, y = float_of(a[i]), float_of(b[i])
            out[i] = is_related(mode, x < y, x == y, x > y)
    elif code == Alu.FLOAT_EXTREME:
        for i in each_lane():
            out[i] = _extreme(a[i], b[i], FLOAT_INFINITY, mode)
    elif code == Alu.HALVES_EXTREME:
        infinity: i32 = FLOAT_INFINITY if mode & Mode.BF16 else _F16_INFINITY_ON_TOP
        for i in each_lane():
            upper: u32 = _extreme(a[i] & _UPPER_HALF, b[i] & _UPPER_HALF, infinity, mode) & _UPPER_HALF
            out[i] = upper | _extreme(a[i] << 16, b[i] << 16, infinity, mode) >> 16
    elif mode & Mode.BF16:
        for i in each_lane():
            out[i] = _fma_of_bf16(a[i], b[i], c[i]) | _fma_of_bf16(a[i] >> 16, b[i] >> 16, c[i] >> 16) << 16
    else:
        for i in each_lane():
            out[i] = _fma_of_f16(a[i], b[i], c[i]) | _fma_of_f16(a[i] >> 16, b[i] >> 16, c[i] >> 16) << 16


@inlined
def float_result(value: f32) -> u32:
    return _NAN if value != value else bits_of(value)


@inlined
def is_related(relations: u32, is_less: bool, is_equal: bool, is_greater: bool) -> u32:
    holds = has_mode(relations, Relation.UNORDERED)
    holds = choose_bits(-u32(is_less), has_mode(relations, Relation.LESS), holds)
    holds = choose_bits(-u32(is_equal), has_mode(relations, Relation.EQUAL), holds)
    return choose_bits(-u32(is_greater), has_mode(relations, Relation.GREATER), holds)


@inlined
def _flushed(bits: u32, flushes: u32) -> f32:
    return float_of(bits & ~(-u32(bits & FLOAT_INFINITY == 0) & flushes & MAGNITUDE))


@inlined
def _flushed_result(value: f32, doubled: f32, flushes: u32) -> u32:
    """Twice the result has the one more exponent that shows whether it rounds up to a normal number."""
    is_tiny: u32 = -u32(i32(bits_of(doubled) & MAGNITUDE) < 2 * _LEAST_NORMAL)
    is_tiny &= -u32(i32(bits_of(value) & MAGNITUDE) <= _LEAST_NORMAL)  # doubling a source may overflow
    return float_result(value) & ~(is_tiny & flushes & MAGNITUDE)


@inlined
def _extreme(a: u32, b: u32, infinity: i32, mode: u32) -> u32:
    """Of numbers of any format, with their signs in the top bit."""
    a_is_nan: u32 = -u32(i32(a & MAGNITUDE) > infinity)
    b_is_nan: u32 = -u32(i32(b & MAGNITUDE) > infinity)
    takes_a: u32 = -u32(_rank(a) < _rank(b)) ^ has_mode(mode, Mode.GREATER)
    is_nan: u32 = a_is_nan & b_is_nan | (a_is_nan | b_is_nan) & has_mode(mode, Mode.KEEPS_NAN)
    return choose_bits(is_nan, _NAN, choose_bits((takes_a | b_is_nan) & ~a_is_nan, a, b))


@inlined
def _rank(bits: u32) -> i32:
    return bits ^ u32(i32(bits) >> 31) >> 1


@inlined
def _fma_of_f16(a: u32, b: u32, c: u32) -> u32:
    """An f32 holds the product exactly, and Knuth's sum gives the error of the addition."""
    product: f32 = from_f16(a) * from_f16(b)
    addend = from_f16(c)
    total: f32 = product + addend
    from_addend: f32 = total - product
    error: f32 = (product - (total - from_addend)) + (addend - from_addend)
    return to_f16(_rounded_to_odd(total, error < 0, error > 0))


@inlined
def _fma_of_bf16(a: u32, b: u32, c: u32) -> u32:
    """Likewise, but only a double has the exponents for the product."""
    product, addend = float(from_bf16(a)) * from_bf16(b), float(from_bf16(c))
    total = product + addend
    from_addend = total - product
    error = (total - f32(total)) + ((product - (total - from_addend)) + (addend - from_addend))
    return to_bf16(_rounded_to_odd(f32(total), error < 0, error > 0))


@inlined
def _rounded_to_odd(nearest: f32, is_too_high: bool, is_too_low: bool) -> f32:
    """Of the two f32 around a number, the odd one. Rounding that again never meets a false tie."""
    bits = bits_of(nearest)
    is_too_large = choose_bits(i32(bits) >> 31, is_too_low, is_too_high)
    return float_of(bits - is_too_large | u32(is_too_high) | u32(is_too_low))


@inlined
def _power_of_two(x: float, less: float) -> float:
    """Less some number. It is nearly as exact as the C library's, and can be vectorised."""
    x = min(max(x, -200.0), 200.0)
    whole_power = double_of(bits_of_double(x + _ROUNDER) + 1023 << 52)
    rest = (x - (x + _ROUNDER - _ROUNDER)) * _LN_2
    # Horner's rule for exp(rest) - 1, times a factorial so that all coefficients are whole numbers.
    total = rest
    factorial: float = 1
    for term in range(_EXP_TERMS - 1):
        factorial *= _EXP_TERMS - term
        total = (total + factorial) * rest
    return total * (1 / factorial) * whole_power + (whole_power - less)


@inlined
def _function_result(source: u32, value: float, flushes: u32) -> u32:
    is_nan: u32 = -u32(i32(source & MAGNITUDE) > FLOAT_INFINITY)
    return choose_bits(is_nan, _NAN, bits_of(_flushed(bits_of(f32(value)), flushes)))
