"""Arithmetic on integers of two words. The words of a result go to `out` and to `upper`."""

from fragprobe.ir.arithmetic import Alu, Mode
from fragprobe.ir.codes import WARP
from fragprobe.machine.c import Words, i32, u32, u64
from fragprobe.machine.core.integers import high_product, shifted_left, shifted_right
from fragprobe.machine.core.native import each_lane, inlined
from fragprobe.machine.records.program import Op


@inlined
def word_of(op: Op, registers: Words, place: int) -> Words:
    """A source, or zeros if the operation has fewer."""
    return registers + WARP * op.sources[place] if place < op.source_count else registers


@inlined
def joined(low: Words, high: Words, lane: int) -> u64:
    return u64(high[lane]) << 32 | low[lane]


@inlined
def set_wide(out: Words, upper: Words, lane: int, value: u64) -> None:
    _set(out, upper, lane, value, value >> 32)


@inlined
def compute_longs(op: Op, registers: Words, out: Words, upper: Words) -> None:
    code = op.code
    a, b, c = registers + WARP * op.a, registers + WARP * op.b, registers + WARP * op.c
    d = word_of(op, registers, 3)
    if code == Alu.ADD_64:
        for i in each_lane():
            _set_sum(out, upper, i, a[i], b[i], c[i], d[i])
    elif code == Alu.SUBTRACT_64:
        for i in each_lane():
            _set(out, upper, i, a[i] - c[i], b[i] - d[i] - u32(a[i] < c[i]))
    elif code in (Alu.MULTIPLY_ADD_WIDE, Alu.MULTIPLY_ADD_WIDE_SIGNED):
        signed: u32 = -u32(code == Alu.MULTIPLY_ADD_WIDE_SIGNED)
        for i in each_lane():
            excess: u32 = (_sign(a[i]) & b[i]) + (_sign(b[i]) & a[i]) & signed
            _set_sum(out, upper, i, a[i] * b[i], high_product(a[i], b[i]) - excess, c[i], d[i])
    elif code == Alu.MULTIPLY_ADD_64:
        e, f = word_of(op, registers, 4), word_of(op, registers, 5)
        for i in each_lane():
            _set_sum(
                out, upper, i, a[i] * c[i], high_product(a[i], c[i]) + a[i] * d[i] + b[i] * c[i], e[i], f[i]
            )
    elif code == Alu.DIVIDE_64:
        for i in each_lane():
            set_wide(out, upper, i, joined(a, b, i) // joined(c, d, i) if c[i] | d[i] else ~u64(0))
    elif code in (Alu.LESS_64, Alu.LESS_OR_EQUAL_64):
        flip: u32 = u32(op.mode & Mode.SIGNED != 0) << 31
        or_equal: u32 = code == Alu.LESS_OR_EQUAL_64
        for i in each_lane():
            by_lower: u32 = u32(a[i] < c[i]) | u32(a[i] == c[i]) & or_equal
            out[i] = -(u32(b[i] ^ flip < d[i] ^ flip) | u32(b[i] == d[i]) & by_lower)
    else:
        shift_longs(code, a, b, c, out, upper)


@inlined
def shift_longs(code: u32, low: Words, high: Words, amounts: Words, out: Words, upper: Words) -> None:
    """Word by word, which keeps each lane in its place in a vector."""
    if code == Alu.EXTEND_SIGN:
        for i in each_lane():
            _set(out, upper, i, low[i], _sign(low[i]))
    elif code == Alu.SHIFT_LEFT_64:
        for i in each_lane():
            by: u32 = amounts[i]
            carried: u32 = shifted_right(low[i], 32 - by) | shifted_left(low[i], by - 32)
            _set(out, upper, i, shifted_left(low[i], by), shifted_left(high[i], by) | carried)
    else:
        signed: u32 = -u32(code == Alu.SHIFT_RIGHT_SIGNED_64)
        for i in each_lane():
            by = amounts[i]
            fill: u32 = _sign(high[i]) & signed
            carried = shifted_left(high[i] ^ fill, 32 - by) | shifted_right(high[i] ^ fill, by - 32)
            lower: u32 = shifted_right(low[i] ^ fill, by) | carried
            _set(out, upper, i, lower ^ fill, shifted_right(high[i] ^ fill, by) ^ fill)


@inlined
def _set(out: Words, upper: Words, lane: int, low: u32, high: u32) -> None:
    out[lane] = low
    upper[lane] = high


@inlined
def _set_sum(
    out: Words, upper: Words, lane: int, low: u32, high: u32, other_low: u32, other_high: u32
) -> None:
    _set(out, upper, lane, low + other_low, high + other_high + u32(u32(low + other_low) < low))


@inlined
def _sign(word: u32) -> u32:
    return i32(word) >> 31
