"""How far an undefined integer can lie from the value that it has in this run.

Bits cannot say that a count is not zero, or that an index which garbage has advanced is still past the end.
So a word in a register may have a *range*: how much less it can be, and in the upper half how much more.
"""

from typing import Annotated

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.codes import ALL, WARP
from fragprobe.machine.c import ON_STACK, Words, i32, u32
from fragprobe.machine.core.native import count_bits, inlined
from fragprobe.machine.core.undefined import NO_RANGE
from fragprobe.machine.records.state import Warp, Worker

_WIDEST = 0xFFFE


def get_ranges(warp: Warp, register: int, ranges: Words) -> None:
    """After `get_undefined` or `origin_of`. A defined word has the range 0."""
    for lane in range(WARP):
        ranges[lane] = (
            warp.ranges[WARP * register + lane] if warp.undefined_lanes[register] >> lane & 1 else 0
        )


@inlined
def widened(old: u32, less: int, more: int) -> u32:
    less, more = less + (old & 0xFFFF), more + (old >> 16)
    return u32(more << 16 | less) if max(less, more) <= _WIDEST else u32(NO_RANGE)


def follow_ranges(w: Worker, shadows: Words, bits: Words, ranges: Words) -> None:
    """Fill in those of an arithmetic result. A comparison that they decide is defined."""
    op, code = w.op, w.op.code
    for lane in range(WARP):
        ranges[lane] = NO_RANGE
    is_comparison = Alu.EQUAL <= code <= Alu.LESS_OR_EQUAL_SIGNED
    if not (is_comparison or Alu.MOVE <= code <= Alu.MULTIPLY_ADD or code in (Alu.SELECT, Alu.COUNT_ONES)):
        return
    of_a: Annotated[Words, WARP] = ON_STACK
    of_b: Annotated[Words, WARP] = ON_STACK
    get_ranges(w.warp, w.group.base + op.a, of_a)
    get_ranges(w.warp, w.group.base + op.b, of_b)
    a, b, c = w.registers + WARP * op.a, w.registers + WARP * op.b, w.registers + WARP * op.c
    for lane in range(WARP):
        first = range_of(of_a[lane], a[lane], shadows[lane])
        second = range_of(of_b[lane], b[lane], shadows[WARP + lane])
        if code == Alu.COUNT_ONES:
            ranges[lane] = widened(
                0, count_bits(a[lane] & shadows[lane]), count_bits(~a[lane] & shadows[lane])
            )
        elif code == Alu.SELECT and shadows[2 * WARP + lane] == 0:
            ranges[lane] = first if c[lane] else second
        elif first == NO_RANGE or second == NO_RANGE:
            continue
        elif code == Alu.SELECT:
            step = int(i32(b[lane] - a[lane]))
            ranges[lane] = _joined(first, second, step) if c[lane] else _joined(second, first, -step)
        elif is_comparison:
            bits[lane] &= -u32(_may_go_both_ways(code, a[lane], first, b[lane], second))
        elif code == Alu.MULTIPLY_ADD:
            if shadows[WARP + lane] | shadows[2 * WARP + lane] == 0:
                ranges[lane] = widened(0, int(b[lane]) * (first & 0xFFFF), int(b[lane]) * (first >> 16))
        elif code == Alu.SUBTRACT:
            ranges[lane] = widened(first, second >> 16, second & 0xFFFF)
        else:
            ranges[lane] = widened(first, second & 0xFFFF, second >> 16)


@inlined
def range_of(known: u32, value: u32, shadow: u32) -> u32:
    """Without a range of its own, a word has that of its undefined bits."""
    return known if known != NO_RANGE else widened(0, value & shadow, ~value & shadow)


@inlined
def _joined(own: u32, other: u32, step: int) -> u32:
    """Of a value that might have been another, which lies `step` above it."""
    return widened(
        0, max(int(own & 0xFFFF), (other & 0xFFFF) - step), max(int(own >> 16), (other >> 16) + step)
    )


def _may_go_both_ways(code: int, a: u32, of_a: u32, b: u32, of_b: u32) -> bool:
    flip = u32(code in (Alu.LESS_SIGNED, Alu.LESS_OR_EQUAL_SIGNED)) << 31
    least_a, greatest_a = int(a ^ flip) - (of_a & 0xFFFF), int(a ^ flip) + (of_a >> 16)
    least_b, greatest_b = int(b ^ flip) - (of_b & 0xFFFF), int(b ^ flip) + (of_b >> 16)
    if min(least_a, least_b) < 0 or max(greatest_a, greatest_b) > int(ALL):  # it may wrap round
        return True
    if code in (Alu.EQUAL, Alu.NOT_EQUAL):
        return least_a <= greatest_b and least_b <= greatest_a
    if code in (Alu.LESS, Alu.LESS_SIGNED):
        return least_a < greatest_b and greatest_a >= least_b
    return least_a <= greatest_b and greatest_a > least_b
