"""Which bits of an arithmetic result are undefined, by the rule that the operation's `Spread` names."""

from typing import Annotated

from fragprobe.ir.arithmetic import FIRST_WIDE, Alu
from fragprobe.ir.codes import ALL, WARP, Spread
from fragprobe.machine.c import ON_STACK, Words, u32, u64
from fragprobe.machine.core.integers import compute_integers, look_up_bits
from fragprobe.machine.core.lanes import source
from fragprobe.machine.core.longs import joined, set_wide, shift_longs
from fragprobe.machine.core.undefined import get_undefined, named_origin, set_undefined
from fragprobe.machine.records.program import COMPUTED, MERGED
from fragprobe.machine.records.state import Worker

_MOST_SOURCES = 6


def spread_undefined(w: Worker) -> None:
    """For the current operation, before its results replace its sources."""
    op = w.op
    bits: Annotated[Words, 2 * WARP] = ON_STACK
    origin = _spread_narrow(w, bits) if op.code < FIRST_WIDE else _spread_wide(w, bits)
    if op.code != Alu.MOVE:
        origin = named_origin(w, origin)
    if op.spread < Spread.AND:
        origin |= COMPUTED
    elif op.code != Alu.MOVE and op.spread != Spread.SELECT:
        origin |= MERGED
    for place in range(op.result_count):
        set_undefined(w.warp, w.group.base + op.results[place], w.lanes, bits + WARP * place, origin)


def _spread_narrow(w: Worker, bits: Words) -> int:
    op = w.op
    a, b, c = w.registers + WARP * op.a, w.registers + WARP * op.b, w.registers + WARP * op.c
    of_a: Annotated[Words, WARP] = ON_STACK
    of_b: Annotated[Words, WARP] = ON_STACK
    of_c: Annotated[Words, WARP] = ON_STACK
    first = get_undefined(w.warp, w.group.base + op.a, w.lanes, of_a)
    second = get_undefined(w.warp, w.group.base + op.b, w.lanes, of_b)
    third = get_undefined(w.warp, w.group.base + op.c, w.lanes, of_c)
    rule = op.spread
    if rule in (Spread.MOVES_ONE, Spread.MOVES_TWO, Spread.SELECT):
        compute_integers(op, of_a, b if rule == Spread.MOVES_ONE else of_b, c, bits)
    for i in range(WARP):
        some: u32 = of_a[i] | of_b[i] | of_c[i]
        if rule == Spread.MOVES_ONE:
            bits[i] |= -u32((of_b[i] | of_c[i]) != 0)
        elif rule in (Spread.MOVES_TWO, Spread.SELECT):
            bits[i] |= -u32(of_c[i] != 0)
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
        elif rule == Spread.EQUALITY:
            bits[i] = -u32(some != 0 and (a[i] ^ b[i]) & ~some == 0)
        elif rule == Spread.HALVES:
            bits[i] = (0xFFFF if some & 0xFFFF else 0) | (0xFFFF0000 if some >> 16 else 0)
        elif rule == Spread.WHOLE:
            bits[i] = -u32(some != 0)
        else:
            if rule == Spread.PRODUCT and (a[i] | of_a[i] == 0 or b[i] | of_b[i] == 0):
                some = of_c[i]
            bits[i] = some | -some
    return _either(_either(first, second), third)


def _table_bits(table: u32, a: u32, b: u32, c: u32, of_a: u32, of_b: u32, of_c: u32) -> u32:
    """Those that some other value of the undefined bits would change."""
    bits: u32 = 0
    for flips in range(8):
        other_a, other_b = a ^ of_a & -u32(flips & 1), b ^ of_b & -u32(flips >> 1 & 1)
        other = look_up_bits(table, other_a, other_b, c ^ of_c & -u32(flips >> 2))
        bits |= other ^ look_up_bits(table, a, b, c)
    return bits


def _spread_wide(w: Worker, bits: Words) -> int:
    op = w.op
    shadows: Annotated[Words, _MOST_SOURCES * WARP] = ON_STACK
    origin: int = 0
    for place in range(op.source_count):
        found = get_undefined(w.warp, w.group.base + op.sources[place], w.lanes, shadows + WARP * place)
        origin = _either(origin, found)
    if op.spread == Spread.MOVES_TWO:
        _move_wide(w, shadows, bits)
        return origin
    for i in range(WARP):
        some: u64 = 0
        if op.spread == Spread.UPWARDS:
            some = joined(shadows, shadows + WARP, i) | joined(shadows + 2 * WARP, shadows + 3 * WARP, i)
        elif op.spread == Spread.PRODUCT:
            some = _product_bits(w, shadows, i)
        else:
            for place in range(op.source_count):
                some |= u64(shadows[WARP * place + i] != 0)
        set_wide(bits, bits + WARP, i, some | -some)
    return origin


def _move_wide(w: Worker, shadows: Words, bits: Words) -> None:
    if w.op.code == Alu.EXTEND_SIGN:
        shift_longs(w.op.code, shadows, shadows, shadows, bits, bits + WARP)
        return
    shift_longs(w.op.code, shadows, shadows + WARP, source(w, 2), bits, bits + WARP)
    for i in range(WARP):
        if shadows[2 * WARP + i]:
            bits[i] = bits[WARP + i] = ALL


def _product_bits(w: Worker, shadows: Words, lane: int) -> u64:
    """Two factors of one word or two, and then the addend."""
    size = w.op.source_count // 2 - 1
    some: u64 = 0
    has_zero = False
    for factor in range(2):
        possible: u32 = 0
        for word in range(size):
            place = factor * size + word
            some |= u64(shadows[WARP * place + lane]) << 32 * word
            possible |= shadows[WARP * place + lane] | source(w, place)[lane]
        has_zero |= possible == 0
    addend = shadows + 2 * size * WARP
    return joined(addend, addend + WARP, lane) | (u64(0) if has_zero else some)


def _either(first: int, second: int) -> int:
    """Where undefined bits from two places meet, only one is named."""
    return first | second & (COMPUTED | MERGED) if first else second
