"""Which bits of an arithmetic result are undefined, by the rule that the operation's `Spread` names.

The *shadows* are the undefined bits of all sources, one after the other.
"""

from typing import Annotated

from fragprobe.ir.arithmetic import FIRST_WIDE, Alu, Mode
from fragprobe.ir.codes import ALL, WARP, Spread
from fragprobe.machine.c import ON_STACK, Longs, Words, i32, u32, u64
from fragprobe.machine.core.integers import compute_integers, look_up_bits
from fragprobe.machine.core.lanes import copy_lanes
from fragprobe.machine.core.longs import set_wide, shift_longs, word_of
from fragprobe.machine.core.native import inlined, memset
from fragprobe.machine.core.ranges import follow_ranges
from fragprobe.machine.core.terms import follow_terms, keep_terms
from fragprobe.machine.core.undefined import get_undefined, named_origin, set_undefined
from fragprobe.machine.records.program import CHOSEN, COMPUTED, MERGED, TIMES_ZERO
from fragprobe.machine.records.state import Worker

_MOST_SOURCES = 6


def spread_undefined(w: Worker) -> None:
    """For the current operation, before its results replace its sources."""
    op = w.op
    shadows: Annotated[Words, _MOST_SOURCES * WARP] = ON_STACK
    bits: Annotated[Words, 2 * WARP] = ON_STACK
    terms: Annotated[Words, 2 * WARP] = ON_STACK
    ranges: Annotated[Words, WARP] = ON_STACK
    origins: Annotated[Longs, _MOST_SOURCES] = ON_STACK
    memset(shadows, 0, 4 * _MOST_SOURCES * WARP)
    for place in range(op.source_count):
        origins[place] = get_undefined(
            w.warp, w.group.base + op.sources[place], w.lanes, shadows + WARP * place
        )
    if op.spread in (Spread.UPWARDS, Spread.PRODUCT, Spread.ORDER):
        for i in range(WARP):
            set_wide(bits, bits + WARP, i, _integer_bits(w, shadows, i))
    elif op.spread == Spread.WHOLE:
        _spoil_all(shadows, bits)
        if op.code == Alu.FLOAT_MULTIPLY:
            _define_plus_signs(w, shadows, bits)
    elif op.code >= FIRST_WIDE:
        _move_wide(w, shadows, bits)
    else:
        _spread_in_word(w, shadows, bits)
    follow_terms(w, shadows, bits, terms)
    follow_ranges(w, shadows, bits, ranges)
    origin = _origin_of_result(w, shadows, origins)
    for place in range(op.result_count):
        set_undefined(w.warp, w.group.base + op.results[place], w.lanes, bits + WARP * place, origin)
        keep_terms(w, place, terms + WARP * place)
    copy_lanes(w.warp.ranges + WARP * (w.group.base + op.d), ranges, w.lanes)


def _origin_of_result(w: Worker, shadows: Words, origins: Longs) -> int:
    """Only the first source's is named. Two flags hold if any source has them, and two if all do."""
    op = w.op
    origin: int = 0
    of_all: int = TIMES_ZERO | CHOSEN
    for place in range(op.source_count):
        found = origins[place]
        if found:
            origin = origin | found & (COMPUTED | MERGED) if origin else found
            is_condition = op.code == Alu.SELECT and place == 2
            of_all &= found | CHOSEN * is_condition | TIMES_ZERO * _meets_only_zeros(w, shadows, place)
    if op.spread in (Spread.EQUALITY, Spread.ORDER) or op.code in (Alu.FLOAT_COMPARE, Alu.DOUBLE_COMPARE):
        of_all |= CHOSEN
    origin = origin & ~int(TIMES_ZERO | CHOSEN) | of_all
    if op.code == Alu.MOVE:
        return origin
    if op.spread < Spread.AND or (op.spread == Spread.SELECT and origins[2]):
        return named_origin(w, origin) | COMPUTED
    return named_origin(w, origin) | MERGED * (op.spread != Spread.SELECT)


def _meets_only_zeros(w: Worker, shadows: Words, place: int) -> bool:
    """Whether a source is a factor of a product of floats, and the other is zero wherever it is undefined."""
    code = w.op.code
    is_double = code in (Alu.DOUBLE_MULTIPLY, Alu.DOUBLE_FMA)
    is_narrower = code in (Alu.FLOAT_MULTIPLY, Alu.FLOAT_FMA, Alu.FLOAT_FMA_IN_MODE, Alu.HALVES_FMA)
    if not (place < 4 if is_double else is_narrower and place < 2):
        return False
    other = (place ^ 2) | 1 if is_double else place ^ 1
    factors, own = word_of(w.op, w.registers, other), shadows + WARP * place
    for lane in range(WARP):
        magnitude: u32 = 0x7FFF_FFFF if own[lane] else 0
        if code == Alu.HALVES_FMA:
            magnitude = (0x7FFF if own[lane] & 0xFFFF else 0) | (0x7FFF_0000 if own[lane] >> 16 else 0)
        if (factors[lane] | shadows[WARP * other + lane]) & magnitude:
            return False
    return True


@inlined
def _define_plus_signs(w: Worker, shadows: Words, bits: Words) -> None:
    """A product of equal signs has none, even as a NaN. An absolute value ends with such a product."""
    a, b = w.registers + WARP * w.op.a, w.registers + WARP * w.op.b
    for i in range(WARP):
        bits[i] &= a[i] ^ b[i] | shadows[i] | shadows[WARP + i] | 0x7FFF_FFFF


@inlined
def _spoil_all(shadows: Words, bits: Words) -> None:
    for i in range(WARP):
        some: u32 = 0
        for place in range(_MOST_SOURCES):
            some |= shadows[WARP * place + i]
        bits[i] = bits[WARP + i] = -u32(some != 0)


def _move_wide(w: Worker, shadows: Words, bits: Words) -> None:
    shift_longs(w.op.code, shadows, shadows + WARP, word_of(w.op, w.registers, 2), bits, bits + WARP)
    for i in range(WARP):
        if shadows[2 * WARP + i]:
            bits[i] = bits[WARP + i] = ALL


@inlined
def _spread_in_word(w: Worker, shadows: Words, bits: Words) -> None:
    op, rule = w.op, w.op.spread
    a, b, c = w.registers + WARP * op.a, w.registers + WARP * op.b, w.registers + WARP * op.c
    of_a, of_b, of_c = shadows, shadows + WARP, shadows + 2 * WARP
    if rule in (Spread.MOVES_ONE, Spread.MOVES_TWO, Spread.SELECT):
        compute_integers(op, of_a, b if rule == Spread.MOVES_ONE else of_b, c, bits)
    for i in range(WARP):
        some: u32 = of_a[i] | of_b[i] | of_c[i]
        if rule == Spread.MOVES_ONE:
            bits[i] |= -u32((of_b[i] | of_c[i]) != 0)
        elif rule == Spread.MOVES_TWO:
            bits[i] |= -u32(of_c[i] != 0)
        elif rule == Spread.SELECT:
            bits[i] |= (of_a[i] | of_b[i] | a[i] ^ b[i]) & -u32(of_c[i] != 0)
        elif rule == Spread.AND:
            bits[i] = some & (a[i] | of_a[i]) & (b[i] | of_b[i])
        elif rule == Spread.OR:
            bits[i] = some & (~a[i] | of_a[i]) & (~b[i] | of_b[i])
        elif rule == Spread.XOR:
            bits[i] = some
        elif rule == Spread.TRUTH_TABLE:
            bits[i] = _table_bits(op.mode, a[i], b[i], c[i], of_a[i], of_b[i], of_c[i])
        elif rule == Spread.PACKS:
            bits[i] = (0xFFFF if of_a[i] else 0) | (0xFFFF0000 if of_b[i] else 0)
        elif rule == Spread.HALVES:
            bits[i] = (0xFFFF if some & 0xFFFF else 0) | (0xFFFF0000 if some >> 16 else 0)
        elif rule == Spread.EXTREME:
            bits[i] = _extreme_bits(op.code, a[i], of_a[i], b[i], of_b[i])
        elif rule == Spread.LEADING:
            bits[i] = -u32(of_a[i] > a[i] & ~of_a[i])
        else:
            bits[i] = -u32(some != 0 and (a[i] ^ b[i]) & ~some == 0)


@inlined
def _extreme_bits(code: int, a: u32, of_a: u32, b: u32, of_b: u32) -> u32:
    """A maximum is a minimum with all bits flipped, and flipping the sign makes the order unsigned."""
    flip: u32 = -u32(code in (Alu.MAX, Alu.MAX_SIGNED)) ^ u32(code in (Alu.MIN_SIGNED, Alu.MAX_SIGNED)) << 31
    if a ^ flip | of_a <= (b ^ flip) & ~of_b:
        return of_a
    return of_b if b ^ flip | of_b <= (a ^ flip) & ~of_a else ALL


def _table_bits(table: u32, a: u32, b: u32, c: u32, of_a: u32, of_b: u32, of_c: u32) -> u32:
    """Those that some other value of the undefined bits would change."""
    bits: u32 = 0
    for flips in range(8):
        other_a, other_b = a ^ of_a & -u32(flips & 1), b ^ of_b & -u32(flips >> 1 & 1)
        other = look_up_bits(table, other_a, other_b, c ^ of_c & -u32(flips >> 2))
        bits |= other ^ look_up_bits(table, a, b, c)
    return bits


def _integer_bits(w: Worker, shadows: Words, lane: int) -> u64:
    """Of a sum, a product or a comparison, of any width."""
    op, code = w.op, w.op.code
    is_signed = code in (Alu.LESS_SIGNED, Alu.LESS_OR_EQUAL_SIGNED, Alu.MULTIPLY_ADD_WIDE_SIGNED)
    is_signed |= op.mode & Mode.SIGNED != 0
    size = 1 if code < FIRST_WIDE or code in (Alu.MULTIPLY_ADD_WIDE, Alu.MULTIPLY_ADD_WIDE_SIGNED) else 2
    words: Annotated[Words, _MOST_SOURCES] = ON_STACK
    of_words: Annotated[Words, _MOST_SOURCES] = ON_STACK
    for place in range(_MOST_SOURCES):
        words[place], of_words[place] = word_of(op, w.registers, place)[lane], shadows[WARP * place + lane]
    a, of_a = _integer(words, size, is_signed), _integer(of_words, size, is_signed)
    b, of_b = _integer(words + size, size, is_signed), _integer(of_words + size, size, is_signed)
    if op.spread == Spread.PRODUCT:
        c, of_c = _integer(words + 2 * size, 2, False), _integer(of_words + 2 * size, 2, False)
        return _sum_bits(a * b, _product_bits(a, of_a, b, of_b), c, of_c)
    if op.spread == Spread.ORDER:
        flip = u64(is_signed) << 63
        if code in (Alu.LESS, Alu.LESS_SIGNED, Alu.LESS_64):
            return _order_bits(a ^ flip, of_a, b ^ flip, of_b)
        return _order_bits(b ^ flip, of_b, a ^ flip, of_a)
    return _sum_bits(
        ~a if code in (Alu.SUBTRACT, Alu.SUBTRACT_64) else a, of_a, b, of_b
    )  # a - b is ~(~a + b)


@inlined
def _integer(words: Words, size: int, is_signed: bool) -> u64:
    if size == 2:
        return u64(words[1]) << 32 | words[0]
    return u64(int(i32(words[0]))) if is_signed else u64(words[0])


@inlined
def _sum_bits(a: u64, of_a: u64, b: u64, of_b: u64) -> u64:
    """As in Memcheck, the least and the greatest sum show how far a carry may go."""
    return (a & ~of_a) + (b & ~of_b) ^ (a | of_a) + (b | of_b) | of_a | of_b


@inlined
def _product_bits(a: u64, of_a: u64, b: u64, of_b: u64) -> u64:
    """A factor of zero or a power of two only shifts. Any other spoils all above the lowest such bit."""
    if of_b == 0 and b & b - 1 == 0:
        return of_a * b
    if of_a == 0 and a & a - 1 == 0:
        return of_b * a
    some = of_a * (b | of_b) | of_b * (a | of_a)
    return some | -some


@inlined
def _order_bits(a: u64, of_a: u64, b: u64, of_b: u64) -> u64:
    """Of a < b: all, if it may hold and may not."""
    return -u64(a & ~of_a < b | of_b and a | of_a >= b & ~of_b)
