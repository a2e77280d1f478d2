"""Garbage that is added and subtracted again, as when an exclusive scan is the inclusive one less the input.

Each undefined word in a register or on a stack has a *term*: a number that stands for its garbage. Copying
the word, or adding something defined, keeps the term. So the difference of two words with the same term is
defined. An integer of two words goes by the term of the lower one.

A narrow integer keeps its term while it is cut off or extended, but then only its low bytes cancel.
"""

from typing import Annotated

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.codes import ALL, WARP
from fragprobe.machine.c import ON_STACK, Words, u32
from fragprobe.machine.core.lanes import copy_lanes, lanes_equal_to
from fragprobe.machine.core.native import inlined, lane_flag, memset
from fragprobe.machine.core.undefined import TERM_STEP
from fragprobe.machine.records.state import Worker

_LOST = 3
"""The bits of a term that count the upper bytes which no longer follow the garbage."""
_SHIFT_STEP = 4
_SHIFTED = TERM_STEP - _SHIFT_STEP
"""Those that count the bytes by which the word lies to the left, halfway through extending its sign."""


def get_terms(w: Worker, place: int, terms: Words) -> None:
    """Of a source, after `get_undefined`. A defined word has the term 0."""
    register = w.group.base + w.op.sources[place]
    lanes = w.warp.undefined_lanes[register] & w.lanes
    for lane in range(WARP):
        terms[lane] = w.warp.terms[WARP * register + lane] & lane_flag(lanes, lane)


def keep_terms(w: Worker, terms: Words) -> None:
    """For the first result, after `set_undefined`. Where one is 0, the result keeps its new term."""
    copy_lanes(w.warp.terms + WARP * (w.group.base + w.op.results[0]), terms, ~lanes_equal_to(terms, 0))


def follow_terms(w: Worker, shadows: Words, bits: Words, terms: Words) -> None:
    """Fill in the terms that an arithmetic result keeps, and clear its undefined bits where they cancel."""
    code = w.op.code
    adds, subtracts = code in (Alu.ADD, Alu.ADD_64), code in (Alu.SUBTRACT, Alu.SUBTRACT_64)
    resizes = code in (Alu.AND, Alu.SHIFT_LEFT, Alu.SHIFT_RIGHT, Alu.SHIFT_RIGHT_SIGNED)
    if not (adds or subtracts or resizes or code in (Alu.MOVE, Alu.SELECT)):
        memset(terms, 0, 4 * WARP)
        return
    others: Annotated[Words, WARP] = ON_STACK
    get_terms(w, 0, terms)
    if w.op.source_count <= w.op.result_count:
        return
    get_terms(w, w.op.result_count, others)
    operands, conditions = w.registers + WARP * w.op.b, w.registers + WARP * w.op.c
    for lane in range(WARP):
        first, second = terms[lane], others[lane]
        if code == Alu.SELECT:
            terms[lane] = 0 if shadows[2 * WARP + lane] else first if conditions[lane] else second
        elif resizes:
            terms[lane] = _resized(code, first, operands[lane]) if first and second == 0 else 0
        elif (first | second) & _SHIFTED:
            terms[lane] = 0
        elif second:
            terms[lane] = second if adds and first == 0 else 0
            if subtracts and first | _LOST == second | _LOST and first:
                lost: u32 = max(first & _LOST, second & _LOST)
                bits[lane] &= ~(u32(ALL) >> 8 * lost)
                bits[WARP + lane] &= -u32(lost != 0)


@inlined
def _resized(code: int, term: u32, operand: u32) -> u32:
    """After a mask or a shift by something defined."""
    if code in (Alu.SHIFT_RIGHT, Alu.SHIFT_RIGHT_SIGNED):
        return term & ~u32(_SHIFTED) if operand == 8 * ((term & _SHIFTED) // _SHIFT_STEP) else 0
    lost: u32 = 0
    if code == Alu.AND:
        lost = 2 if operand == 0xFFFF else 3 if operand == 0xFF else 0
    elif operand in (16, 24):
        lost = operand >> 3
    if lost == 0 or term & _SHIFTED:
        return 0
    return term & ~u32(_LOST) | max(term & _LOST, lost) | (0 if code == Alu.AND else _SHIFT_STEP * lost)


def store_terms(w: Worker, offsets: Words, lanes: u32) -> None:
    """For a store to local memory, after `get_undefined`. A part of a word has no term."""
    terms: Annotated[Words, WARP] = ON_STACK
    for place in range(w.op.source_count - 2):
        get_terms(w, 2 + place, terms)
        for lane in range(WARP):
            if lanes >> lane & 1:
                _on_stack(w, offsets[lane] + place * w.op.width, lane)[0] = terms[lane] * (w.op.width == 4)


def load_terms(w: Worker, offsets: Words, lanes: u32, place: int) -> None:
    """For one result of a load from there, after `set_undefined`. Garbage with no origin was never stored."""
    terms = w.warp.terms + WARP * (w.group.base + w.op.results[place])
    for lane in range(WARP if w.op.width == 4 else 0):
        offset = offsets[lane] + 4 * place
        if lanes >> lane & 1 and w.warp.local.origins[offset >> 2] and _on_stack(w, offset, lane)[0]:
            terms[lane] = _on_stack(w, offset, lane)[0]


@inlined
def _on_stack(w: Worker, offset: int, lane: int) -> Words:
    """The lanes lie side by side, so that no term moves when the stacks grow."""
    return w.warp.local_terms + WARP * (offset % w.warp.local_stride >> 2) + lane
