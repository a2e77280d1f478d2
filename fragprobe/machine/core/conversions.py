"""Conversions that give one word."""

from fragprobe.ir.arithmetic import Alu, Mode
from fragprobe.machine.c import Words, f32, i32, u32, u64
from fragprobe.machine.core.floats import float_result
from fragprobe.machine.core.halves import from_f16, to_bf16, to_f16
from fragprobe.machine.core.integers import choose_bits, has_mode
from fragprobe.machine.core.longs import joined
from fragprobe.machine.core.native import bits_of, copysign, double_of, each_lane, fabs, float_of, inlined
from fragprobe.machine.records.program import Op

_ALL_WHOLE = 2.0**52
"""From here on, a double has no fraction."""
_DOUBLE_BIAS = 1023


def convert(op: Op, a: Words, b: Words, out: Words) -> None:
    code, mode = op.code, op.mode
    if code == Alu.FLOATS_TO_HALVES and mode & Mode.BF16:
        for i in each_lane():
            out[i] = to_bf16(float_of(a[i])) | to_bf16(float_of(b[i])) << 16
    elif code == Alu.FLOATS_TO_HALVES:
        for i in each_lane():
            out[i] = to_f16(float_of(a[i])) | to_f16(float_of(b[i])) << 16
    elif code == Alu.F16_TO_FLOAT:
        for i in each_lane():
            out[i] = float_result(from_f16(a[i]))
    elif code == Alu.INTEGER_TO_FLOAT:
        for i in each_lane():
            out[i] = choose_bits(has_mode(mode, Mode.SIGNED), bits_of(f32(i32(a[i]))), bits_of(f32(a[i])))
    elif code == Alu.FLOAT_TO_INTEGER:
        offset: u32 = ~has_mode(mode, Mode.SIGNED) << 31  # vectors convert only to signed integers
        for i in each_lane():
            x = float_of(a[i])
            whole = to_whole(x if x == x else f32(0), mode) - offset
            out[i] = u32(i32(min(max(whole, -2147483648.0), 2147483647.0))) + offset
    elif code == Alu.FLOAT_TO_WHOLE:
        for i in each_lane():
            out[i] = float_result(to_whole(float_of(a[i]), mode))
    elif code == Alu.DOUBLE_TO_FLOAT:
        for i in each_lane():
            out[i] = bits_of(f32(double_of(joined(a, b, i))))
    else:
        exponent_bits, fraction, past_finite = op.type, op.width, op.number
        for i in each_lane():
            out[i] = _encoded(a[i], b[i], exponent_bits, fraction, past_finite, mode)


@inlined
def to_whole(x: float, mode: u32) -> float:
    """The processor must be rounding to the nearest."""
    magnitude = fabs(x)
    nearest = magnitude + _ALL_WHOLE - _ALL_WHOLE if magnitude < _ALL_WHOLE else magnitude
    down = float(mode & Mode.DOWN != 0)
    up = float(mode & Mode.UP != 0)
    inwards = float(mode & Mode.TOWARDS_ZERO != 0) + (up if x < 0 else down)
    outwards = down if x < 0 else up
    nearest += (outwards if nearest < magnitude else 0.0) - (inwards if nearest > magnitude else 0.0)
    return copysign(nearest, x)


@inlined
def _encoded(low: u32, high: u32, exponent_bits: u32, fraction: u32, past_finite: u32, mode: u32) -> u32:
    """A double in a narrower format. Codes without their sign count upwards, through all exponents."""
    x = double_of(u64(high) << 32 | low)
    sign_bit: u32 = u32(1) << exponent_bits + fraction
    is_negative: u32 = i32(high) >> 31
    bias: u32 = (1 << exponent_bits - 1) - 1
    least: u32 = _DOUBLE_BIAS + 1 - bias
    own: u32 = high >> 20 & 0x7FF
    # The power of two at or below the number sets the distance between its neighbours.
    exponent: u32 = min(max(own, least), u32(_DOUBLE_BIAS + 1 + bias))
    scaled = x * double_of(u64(2 * _DOUBLE_BIAS + fraction - exponent) << 52)
    code: u32 = (exponent - least << fraction) + _digits(scaled, fraction, mode)
    is_tiny: u32 = -u32(own < least) & -u32(_digits(scaled + scaled, fraction, mode) < u32(2) << fraction)
    inwards = has_mode(mode, Mode.TOWARDS_ZERO | choose_bits(is_negative, Mode.UP, Mode.DOWN))
    stays_finite: u32 = has_mode(mode, Mode.FINITE) | inwards & -u32(own != 0x7FF)
    code = min(code, u32(past_finite + stays_finite)) & ~(is_tiny & has_mode(mode, Mode.FLUSH))
    payload: u32 = (high << 12 | low >> 20 | u32(1) << 31) >> u32(32 - fraction)
    nan = choose_bits(
        has_mode(mode, Mode.KEEPS_NAN), is_negative & sign_bit | past_finite | payload, sign_bit - 1
    )
    return choose_bits(-u32(x != x), nan, is_negative & sign_bit | code)


@inlined
def _digits(scaled: float, fraction: u32, mode: u32) -> u32:
    """Its rounded magnitude. A NaN, or what is far too large, gives the first one of the next exponent."""
    magnitude, most = fabs(to_whole(scaled, mode)), float(i32(2) << fraction)
    return i32(magnitude if magnitude < most else most)
