"""Carry out an arithmetic operation: compute in all 32 lanes, and keep the results of those that run.

Results go through an array on the stack, so that the C compiler knows that they overlap no source.
"""

from typing import Annotated

from fragprobe.ir.arithmetic import FIRST_CONVERSION, FIRST_DOUBLE, FIRST_WIDE, Alu, Mode
from fragprobe.ir.codes import WARP
from fragprobe.machine.c import ON_STACK, Words, u32
from fragprobe.machine.core.conversions import convert
from fragprobe.machine.core.doubles import compute_doubles
from fragprobe.machine.core.floats import compute_floats, compute_plain_floats
from fragprobe.machine.core.integers import compute_integers
from fragprobe.machine.core.lanes import copy_lanes
from fragprobe.machine.core.longs import compute_longs
from fragprobe.machine.core.native import inlined, is_rare, set_rounding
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
    if op.code < Alu.FLOAT_ADD:
        compute_integers(op, a, b, c, out)
        copy_lanes(registers + WARP * op.d, out, lanes)
    elif op.code <= Alu.FLOAT_FMA:
        compute_plain_floats(op.code, a, b, c, out)
        copy_lanes(registers + WARP * op.d, out, lanes)
    elif FIRST_WIDE <= op.code < FIRST_DOUBLE:
        _compute_longs(op, registers, lanes)
    else:
        _compute_in_mode(op, registers, lanes)


def _compute_in_mode(op: Op, registers: Words, lanes: u32) -> None:
    out: Annotated[Words, 2 * WARP] = ON_STACK
    a, b, c = registers + WARP * op.a, registers + WARP * op.b, registers + WARP * op.c
    is_directed = op.mode & Mode.ROUNDING != 0 and (
        Alu.FLOAT_FMA_IN_MODE <= op.code <= Alu.FLOAT_ROOT or Alu.DOUBLE_ADD <= op.code <= Alu.DOUBLE_ROOT
    )
    if is_rare(is_directed):
        set_rounding(op.mode & Mode.TOWARDS_ZERO, op.mode & Mode.DOWN, op.mode & Mode.UP)
    if op.code < FIRST_CONVERSION:
        compute_floats(op, a, b, c, out)
    elif op.code < FIRST_WIDE:
        convert(op, a, b, out)
    else:
        compute_doubles(op, registers, out)
    _keep(op, registers, out, lanes)  # the compiler cannot put this off until after the next call
    if is_rare(is_directed):
        set_rounding(0, 0, 0)


def _compute_longs(op: Op, registers: Words, lanes: u32) -> None:
    out: Annotated[Words, 2 * WARP] = ON_STACK
    compute_longs(op, registers, out)
    _keep(op, registers, out, lanes)


@inlined
def _keep(op: Op, registers: Words, out: Words, lanes: u32) -> None:
    copy_lanes(registers + WARP * op.d, out, lanes)
    if op.result_count == 2:
        copy_lanes(registers + WARP * op.results[1], out + WARP, lanes)
