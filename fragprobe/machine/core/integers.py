"""Arithmetic on integers of one word. No loop has a branch, so that the C compiler can vectorise it."""

from fragprobe.ir.arithmetic import Alu, Mode
from fragprobe.machine.c import Words, i32, u32, u64
from fragprobe.machine.core.native import count_bits, each_lane, inlined, leading_zeros
from fragprobe.machine.records.program import Op


@inlined
def compute_integers(op: Op, a: Words, b: Words, c: Words, out: Words) -> None:
    """In all 32 lanes, whatever they hold."""
    code, mode = op.code, op.mode
    if code == Alu.MOVE:
        for i in each_lane():
            out[i] = a[i]
    elif code == Alu.ADD:
        for i in each_lane():
            out[i] = a[i] + b[i]
    elif code == Alu.SUBTRACT:
        for i in each_lane():
            out[i] = a[i] - b[i]
    elif code == Alu.MULTIPLY_ADD:
        for i in each_lane():
            out[i] = a[i] * b[i] + c[i]
    elif code == Alu.DIVIDE:
        for i in each_lane():
            out[i] = _quotient(a[i], b[i], mode) | -u32(b[i] == 0)
    elif code == Alu.REMAINDER:
        for i in each_lane():
            out[i] = a[i] - _quotient(a[i], b[i], mode) * b[i] | -u32(b[i] == 0)
    elif code == Alu.AND:
        for i in each_lane():
            out[i] = a[i] & b[i]
    elif code == Alu.OR:
        for i in each_lane():
            out[i] = a[i] | b[i]
    elif code == Alu.XOR:
        for i in each_lane():
            out[i] = a[i] ^ b[i]
    elif code == Alu.SHIFT_LEFT:
        for i in each_lane():
            out[i] = shifted_left(a[i], b[i])
    elif code == Alu.SHIFT_RIGHT:
        for i in each_lane():
            out[i] = shifted_right(a[i], b[i])
    elif code == Alu.SHIFT_RIGHT_SIGNED:
        for i in each_lane():
            out[i] = i32(a[i]) >> (b[i] if b[i] < 31 else u32(31))
    elif code == Alu.SELECT:
        for i in each_lane():
            out[i] = choose_bits(c[i], a[i], b[i])
    elif code == Alu.EQUAL:
        for i in each_lane():
            out[i] = -u32(a[i] == b[i])
    elif code == Alu.NOT_EQUAL:
        for i in each_lane():
            out[i] = -u32(a[i] != b[i])
    elif code == Alu.LESS:
        for i in each_lane():
            out[i] = -u32(a[i] < b[i])
    elif code == Alu.LESS_OR_EQUAL:
        for i in each_lane():
            out[i] = -u32(a[i] <= b[i])
    elif code == Alu.LESS_SIGNED:
        for i in each_lane():
            out[i] = -u32(i32(a[i]) < i32(b[i]))
    elif code == Alu.LESS_OR_EQUAL_SIGNED:
        for i in each_lane():
            out[i] = -u32(i32(a[i]) <= i32(b[i]))
    elif code == Alu.MIN:
        for i in each_lane():
            out[i] = a[i] if a[i] < b[i] else b[i]
    elif code == Alu.MAX:
        for i in each_lane():
            out[i] = a[i] if a[i] > b[i] else b[i]
    elif code == Alu.MIN_SIGNED:
        for i in each_lane():
            out[i] = a[i] if i32(a[i]) < i32(b[i]) else b[i]
    elif code == Alu.MAX_SIGNED:
        for i in each_lane():
            out[i] = a[i] if i32(a[i]) > i32(b[i]) else b[i]
    elif code == Alu.MULTIPLY_HIGH:
        for i in each_lane():
            out[i] = high_product(a[i], b[i])
    elif code == Alu.MULTIPLY_HIGH_SIGNED:
        for i in each_lane():
            out[i] = int(i32(a[i])) * i32(b[i]) >> 32
    elif code == Alu.FUNNEL:
        for i in each_lane():
            out[i] = shifted_right(a[i], c[i]) | shifted_left(b[i], 32 - c[i])
    elif code == Alu.PERMUTE:
        for i in each_lane():
            low: u32 = _byte(a[i], b[i], c[i]) | _byte(a[i], b[i], c[i] >> 4) << 8
            out[i] = low | _byte(a[i], b[i], c[i] >> 8) << 16 | _byte(a[i], b[i], c[i] >> 12) << 24
    elif code == Alu.TRUTH_TABLE:
        for i in each_lane():
            out[i] = look_up_bits(mode, a[i], b[i], c[i])
    elif code == Alu.COUNT_ONES:
        for i in each_lane():
            out[i] = count_bits(a[i])
    elif code == Alu.LEADING_ZEROS:
        for i in each_lane():
            out[i] = leading_zeros(u64(a[i]) << 32 | u32(1) << 31)


@inlined
def has_mode(mode: u32, flags: u32) -> u32:
    """As a predicate."""
    return -u32(mode & flags != 0)


@inlined
def shifted_left(word: u32, amount: u32) -> u32:
    return word << (amount & u32(31)) & -u32(amount < 32)


@inlined
def shifted_right(word: u32, amount: u32) -> u32:
    return word >> (amount & u32(31)) & -u32(amount < 32)


@inlined
def high_product(a: u32, b: u32) -> u32:
    return u64(a) * b >> 32


@inlined
def choose_bits(mask: u32, ones: u32, zeros: u32) -> u32:
    """From one word where the mask has ones, and else from the other."""
    return zeros ^ (ones ^ zeros) & mask


@inlined
def look_up_bits(table: u32, a: u32, b: u32, c: u32) -> u32:
    upper = choose_bits(b, _two_rows(table >> 6, c), _two_rows(table >> 4, c))
    return choose_bits(a, upper, choose_bits(b, _two_rows(table >> 2, c), _two_rows(table, c)))


@inlined
def _two_rows(table: u32, c: u32) -> u32:
    return choose_bits(c, -(table >> 1 & 1), -(table & 1))


@inlined
def _byte(low: u32, high: u32, digit: u32) -> u32:
    on_top: u32 = choose_bits(-(digit >> 2 & 1), high, low) << u32((~digit & 3) << 3)
    return choose_bits(-(digit >> 3 & 1), i32(on_top) >> 31, on_top) >> 24


@inlined
def _quotient(a: u32, b: u32, mode: u32) -> u32:
    """Doubles are exact enough, and only they can be divided several at a time."""
    a_sign: u32 = i32(a) >> 31 & has_mode(mode, Mode.SIGNED)
    b_sign: u32 = i32(b) >> 31 & has_mode(mode, Mode.SIGNED)
    magnitude = u32(float(_negated(a, a_sign)) / float(_negated(b, b_sign) | u32(b == 0)))
    return _negated(magnitude, a_sign ^ b_sign)


@inlined
def _negated(word: u32, predicate: u32) -> u32:
    return (word ^ predicate) - predicate
