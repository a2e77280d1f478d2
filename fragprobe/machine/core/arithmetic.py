"""Compute in each lane, and work out which bits of the results are undefined."""

from typing import Annotated

from fragprobe.ir.arithmetic import FIRST_WIDE, Alu
from fragprobe.ir.codes import ALL, WARP, Spread
from fragprobe.machine.c import ON_STACK, Words, i32, u32
from fragprobe.machine.core.lanes import copy_lanes, source
from fragprobe.machine.core.native import inlined
from fragprobe.machine.core.undefined import get_undefined, named_origin, set_undefined
from fragprobe.machine.records.program import COMPUTED, MERGED, Op
from fragprobe.machine.records.state import Worker

_MOST_WORDS = 4
"""Of a result."""


@inlined
def compute(op: Op, a: Words, b: Words, c: Words, out: Words) -> None:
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
            out[i] = a[i] // b[i] if b[i] else ALL
    elif code == Alu.REMAINDER:
        for i in range(WARP):
            out[i] = a[i] % b[i] if b[i] else ALL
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
            out[i] = a[i] << (b[i] & 31) & -u32(b[i] < 32)
    elif code == Alu.SHIFT_RIGHT:
        for i in range(WARP):
            out[i] = a[i] >> (b[i] & 31) & -u32(b[i] < 32)
    elif code == Alu.SHIFT_RIGHT_SIGNED:
        for i in range(WARP):
            out[i] = i32(a[i]) >> (b[i] if b[i] < 31 else u32(31))
    elif code == Alu.SELECT:
        for i in range(WARP):
            out[i] = a[i] & c[i] | b[i] & ~c[i]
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


@inlined
def _compute_wide(w: Worker, out: Words) -> None:
    if w.op.code == Alu.ADD_64:
        a, a_high, b, b_high = source(w, 0), source(w, 1), source(w, 2), source(w, 3)
        for i in range(WARP):
            out[i] = a[i] + b[i]
            out[WARP + i] = a_high[i] + b_high[i] + u32(u32(a[i] + b[i]) < a[i])


def compute_slowly(w: Worker) -> None:
    """The current operation, if it is wide or has undefined sources."""
    op = w.op
    out: Annotated[Words, _MOST_WORDS * WARP] = ON_STACK
    if op.code < FIRST_WIDE:
        _compute_narrow(
            op, w.registers + WARP * op.a, w.registers + WARP * op.b, w.registers + WARP * op.c, out
        )
    else:
        _compute_wide(w, out)
    undefined: u32 = 0
    for place in range(op.source_count):
        undefined |= w.undefined_lanes[op.sources[place]]
    if undefined & w.lanes:
        _spread(w)
    else:
        for place in range(op.result_count):
            w.undefined_lanes[op.results[place]] &= ~w.lanes
    for place in range(op.result_count):
        copy_lanes(w.registers + WARP * op.results[place], out + WARP * place, w.lanes)


def _compute_narrow(op: Op, a: Words, b: Words, c: Words, out: Words) -> None:
    compute(op, a, b, c, out)


def _spread(w: Worker) -> None:
    op = w.op
    bits: Annotated[Words, _MOST_WORDS * WARP] = ON_STACK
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
        _compute_narrow(op, of_a, b if rule == Spread.MOVES_ONE else of_b, c, bits)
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


def _spread_wide(w: Worker, bits: Words) -> int:
    of_source: Annotated[Words, WARP] = ON_STACK
    origin: int = 0
    for i in range(WARP):
        bits[i] = 0
    for place in range(w.op.source_count):
        origin = _either(
            origin, get_undefined(w.warp, w.group.base + w.op.sources[place], w.lanes, of_source)
        )
        for i in range(WARP):
            bits[i] |= -u32(of_source[i] != 0)
    for i in range(WARP, WARP * w.op.result_count):
        bits[i] = bits[i - WARP]
    return origin


def _either(first: int, second: int) -> int:
    """Where undefined bits from two places meet, only one is named."""
    return first | second & (COMPUTED | MERGED) if first else second
