"""Carry out arithmetic operations: compute in all 32 lanes, and keep the results of those that run.

A result may replace a source, so each lane reads all its sources before it writes.
"""

from typing import Annotated

from fragprobe.ir.arithmetic import FIRST_CONVERSION, FIRST_DOUBLE, FIRST_WIDE, Alu, Mode
from fragprobe.ir.codes import ALL, FIRST_ARITHMETIC, WARP
from fragprobe.machine.c import ON_STACK, Words, u32
from fragprobe.machine.core.conversions import convert
from fragprobe.machine.core.doubles import compute_doubles
from fragprobe.machine.core.floats import compute_floats, compute_plain_floats
from fragprobe.machine.core.integers import compute_integers
from fragprobe.machine.core.lanes import copy_lanes
from fragprobe.machine.core.longs import compute_longs
from fragprobe.machine.core.native import inlined, is_rare, set_rounding
from fragprobe.machine.records.program import Op


def compute(op: Op, most: u32, registers: Words, lanes: u32, undefined: Words, watched: u32) -> u32:
    """An operation, and the arithmetic without guards that follows it. This is the machine's innermost loop.

    It stops before a source that is undefined in one of the `watched` lanes. Returns how many it has done.
    """
    spare: Annotated[Words, 2 * WARP] = ON_STACK
    done: u32 = 0
    while not is_rare((undefined[op.a] | undefined[op.b] | undefined[op.c]) & watched != 0):
        target = registers + WARP * op.d
        out = target if lanes == ALL else Words(spare)
        if op.code < FIRST_WIDE:
            _compute_narrow(op, registers, out)
        elif is_rare(_undefined_beyond_third(op, undefined) & watched != 0):
            break
        else:
            last = op.results[op.result_count - 1]
            upper = registers + WARP * last if lanes == ALL else spare + WARP
            _compute_wide(op, registers, out, upper)
            undefined[last] &= ~watched
            if lanes != ALL:
                copy_lanes(registers + WARP * last, spare + WARP * (op.result_count - 1), lanes)
        undefined[op.d] &= ~watched
        if lanes != ALL:
            copy_lanes(target, spare, lanes)
        op += 1
        done += 1
        if done == most or op.code < FIRST_ARITHMETIC or op.guard:
            break
    return done


@inlined
def _undefined_beyond_third(op: Op, undefined: Words) -> u32:
    lanes: u32 = undefined[op.sources[op.source_count - 1]]
    if op.source_count > 4:
        lanes |= undefined[op.sources[3]] | undefined[op.sources[4]]
    return lanes


@inlined
def _compute_narrow(op: Op, registers: Words, out: Words) -> None:
    a, b, c = registers + WARP * op.a, registers + WARP * op.b, registers + WARP * op.c
    if op.code < Alu.FLOAT_ADD:
        compute_integers(op, a, b, c, out)
    elif op.code <= Alu.FLOAT_FMA:
        compute_plain_floats(op.code, a, b, c, out)
    elif op.code >= FIRST_CONVERSION:
        convert(op, a, b, out)
    elif is_rare(op.mode & Mode.ROUNDING != 0 and op.code <= Alu.FLOAT_ROOT):
        _round_as(op.mode)
        compute_floats(op, a, b, c, out)
        _round_as(Mode.NEAREST)
    else:
        compute_floats(op, a, b, c, out)


@inlined
def _compute_wide(op: Op, registers: Words, out: Words, upper: Words) -> None:
    if op.code < FIRST_DOUBLE:
        compute_longs(op, registers, out, upper)
    elif is_rare(op.mode & Mode.ROUNDING != 0 and op.code <= Alu.DOUBLE_ROOT):
        _round_as(op.mode)
        compute_doubles(op, registers, out, upper)
        _round_as(Mode.NEAREST)
    else:
        compute_doubles(op, registers, out, upper)


def _round_as(mode: u32) -> None:
    set_rounding(mode & Mode.TOWARDS_ZERO, mode & Mode.DOWN, mode & Mode.UP)
