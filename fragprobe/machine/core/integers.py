"""Arithmetic on integers of one word. No loop has a branch, so that the C compiler can vectorise it."""

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.codes import WARP
from fragprobe.machine.c import Words, i32, u32, u64
from fragprobe.machine.core.native import count_bits, inlined, leading_zeros
from fragprobe.machine.records.program import Op


@inlined
def compute_integers(op: Op, a: Words, b: Words, c: Words, out: Words) -> None:
    """In all 32 lanes, whatever they hold."""
    code = op.code
    if code == Alu.MOVE:
        for i in range(WARP):
            out[i] = a[i]
    elif code == Alu.ADD:
        for i in range(WARP):
            out[i] = a[i] + b[i]
    elif code == Alu.SUBTRACT:
        for i in range(WARP):
            out[i] = a[i] - b[i]
    elif code == Alu.MULTIPLY_ADD:
        for i in range(WARP):
            out[i] = a[i] * b[i] + c[i]
    elif code == Alu.DIVIDE:
        for i in range(WARP):
            out[i] = _quotient(a[i], b[i]) | -u32(b[i] == 0)
    elif code == Alu.REMAINDER:
        for i in range(WARP):
            out[i] = a[i] - _quotient(a[i], b[i]) * b[i] | -u32(b[i] == 0)
    elif code == Alu.AND:
        for i in range(WARP):
            out[i] = a[i] & b[i]
    elif code == Alu.OR:
        for i in range(WARP):
            out[i] = a[i] | b[i]
    elif code == Alu.XOR:
        for i in range(WARP):
            out[i] = a[i] ^ b[i]
    elif code == Alu.SHIFT_LEFT:
        for i in range(WARP):
            out[i] = shifted_left(a[i], b[i])
    elif code == Alu.SHIFT_RIGHT:
        for i in range(WARP):
            out[i] = shifted_right(a[i], b[i])
    elif code == Alu.SHIFT_RIGHT_SIGNED:
        for i in range(WARP):
            out[i] = i32(a[i]) >> (b[i] if b[i] < 31 else u32(31))
    elif code == Alu.SELECT:
        for i in range(WARP):
            out[i] = choose_bits(c[i], a[i], b[i])
    elif code == Alu.EQUAL:
        for i in range(WARP):
            out[i] = -u32(a[i] == b[i])
    elif code == Alu.NOT_EQUAL:
        for i in range(WARP):
            out[i] = -u32(a[i] != b[i])
    elif code == Alu.LESS:
        for i in range(WARP):
            out[i] = -u32(a[i] < b[i])
    elif code == Alu.LESS_OR_EQUAL:
        for i in range(WARP):
            out[i] = -u32(a[i] <= b[i])
    elif code == Alu.LESS_SIGNED:
        for i in range(WARP):
            out[i] = -u32(i32(a[i]) < i32(b[i]))
    elif code == Alu.LESS_OR_EQUAL_SIGNED:
        for i in range(WARP):
            out[i] = -u32(i32(a[i]) <= i32(b[i]))
    elif code == Alu.MIN:
        for i in range(WARP):
            out[i] = a[i] if a[i] < b[i] else b[i]
    elif code == Alu.MAX:
        for i in range(WARP):
            out[i] = a[i] if a[i] > b[i] else b[i]
    elif code == Alu.MIN_SIGNED:
        for i in range(WARP):
            out[i] = a[i] if i32(a[i]) < i32(b[i]) else b[i]
    elif code == Alu.MAX_SIGNED:
        for i in range(WARP):
            out[i] = a[i] if i32(a[i]) > i32(b[i]) else b[i]
    elif code == Alu.MULTIPLY_HIGH:
        for i in range(WARP):
            out[i] = high_product(a[i], b[i])
    elif code == Alu.MULTIPLY_HIGH_SIGNED:
        for i in range(WARP):
            out[i] = int(i32(a[i])) * i32(b[i]) >> 32
    elif code == Alu.FUNNEL:
        for i in range(WARP):
            out[i] = shifted_right(a[i], c[i]) | shifted_left(b[i], 32 - c[i])
    elif code == Alu.PERMUTE:
        for i in range(WARP):
            low: u32 = _byte(a[i], b[i], c[i]) | _byte(a[i], b[i], c[i] >> 4) << 8
            out[i] = low | _byte(a[i], b[i], c[i] >> 8) << 16 | _byte(a[i], b[i], c[i] >> 12) << 24
    elif code == Alu.TRUTH_TABLE:
        for i in range(WARP):
            out[i] = look_up_bits(op.mode, a[i], b[i], c[i])
    elif code == Alu.COUNT_ONES:
        for i in range(WARP):
            out[i] = count_bits(a[i])
    elif code == Alu.LEADING_ZEROS:
        for i in range(WARP):
            out[i] = leading_zeros(u64(a[i]) << 32 | u32(1) << 31)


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
def _quotient(a: u32, b: u32) -> u32:
    """Doubles are exact enough, and only they can be divided several at a time."""
    return u32(float(a) / float(b | u32(b == 0)))
