"""Carry out an arithmetic operation: compute in all 32 lanes, and keep the results of those that run.

Results go through an array on the stack, so that the C compiler knows that they overlap no source.
"""

from typing import Annotated

from fragprobe.ir.arithmetic import FIRST_WIDE
from fragprobe.ir.codes import WARP
from fragprobe.machine.c import ON_STACK, Words, u32
from fragprobe.machine.core.integers import compute_integers
from fragprobe.machine.core.lanes import copy_lanes
from fragprobe.machine.core.longs import compute_longs
from fragprobe.machine.core.native import inlined
from fragprobe.machine.records.program import Op


@inlined
def undefined_sources(op: Op, undefined: Words) -> u32:
    """The lanes in which any has undefined bits."""
    lanes: u32 = undefined[op.a] | undefined[op.b] | undefined[op.c]
    if op.code >= FIRST_WIDE:
        for place in range(3, op.source_count):
            lanes |= undefined[op.sources[place]]
    return lanes


@inlined
def define_results(op: Op, undefined: Words, lanes: u32) -> None:
    undefined[op.d] &= ~lanes
    if op.code >= FIRST_WIDE:
        undefined[op.results[op.result_count - 1]] &= ~lanes


@inlined
def compute(op: Op, registers: Words, lanes: u32) -> None:
    out: Annotated[Words, WARP] = ON_STACK
    a, b, c = registers + WARP * op.a, registers + WARP * op.b, registers + WARP * op.c
    if op.code < FIRST_WIDE:
        compute_integers(op, a, b, c, out)
        copy_lanes(registers + WARP * op.d, out, lanes)
    else:
        _compute_longs(op, registers, lanes)


def _compute_longs(op: Op, registers: Words, lanes: u32) -> None:
    out: Annotated[Words, 2 * WARP] = ON_STACK
    compute_longs(op, registers, out)
    _keep_wide(op, registers, out, lanes)


@inlined
def _keep_wide(op: Op, registers: Words, out: Words, lanes: u32) -> None:
    copy_lanes(registers + WARP * op.d, out, lanes)
    if op.result_count == 2:
        copy_lanes(registers + WARP * op.results[1], out + WARP, lanes)
