"""Garbage that is added and subtracted again, as when an exclusive scan is the inclusive one less the input.

Each undefined word in a register, on a stack or in shared memory has a *term*: a number that stands for its
garbage. Copying the word, or adding something defined, keeps the term. So the difference of two words with
the same term is defined. The low bits of a term say what else has happened to the garbage.

A narrow integer keeps its term while it is cut off or extended, but then only its low bytes cancel.
"""

from typing import Annotated

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.codes import ALL, WARP
from fragprobe.machine.c import NULL, ON_STACK, Bytes, Longs, Words, u32, u64
from fragprobe.machine.core.addresses import element_at
from fragprobe.machine.core.lanes import copy_lanes, lanes_equal_to
from fragprobe.machine.core.native import inlined, lane_flag, memset
from fragprobe.machine.core.reports import allocate, grown
from fragprobe.machine.core.undefined import TERM_STEP
from fragprobe.machine.records.state import Worker

_LOST = 3
"""The bits of a term that count the upper bytes which no longer follow the garbage."""
_SHIFT_STEP, _SHIFTED = 4, 12
"""Those that count the bytes by which the word lies to the left, halfway through extending its sign."""
_NEGATED = 16
_KIND, _UPPER = 15, _SHIFT_STEP
"""No word is shifted by one byte. That code marks a sum's upper word, whose term stands for both words."""


def get_terms(w: Worker, place: int, terms: Words) -> None:
    """Of a source, after `get_undefined`. A defined word has the term 0."""
    register = w.group.base + w.op.sources[place]
    lanes = w.warp.undefined_lanes[register] & w.lanes
    for lane in range(WARP):
        terms[lane] = w.warp.terms[WARP * register + lane] & lane_flag(lanes, lane)


def keep_terms(w: Worker, place: int, terms: Words) -> None:
    """For a result, after `set_undefined`. Where one is 0, the result keeps its new term."""
    copy_lanes(w.warp.terms + WARP * (w.group.base + w.op.results[place]), terms, ~lanes_equal_to(terms, 0))


def follow_terms(w: Worker, shadows: Words, bits: Words, terms: Words) -> None:
    """Fill in the terms that arithmetic results keep, and clear their undefined bits where they cancel."""
    code = w.op.code
    others: Annotated[Words, 2 * WARP] = ON_STACK
    memset(terms, 0, 8 * WARP)
    if code == Alu.MOVE:
        get_terms(w, 0, terms)
    elif code in (Alu.ADD, Alu.SUBTRACT, Alu.ADD_64, Alu.SUBTRACT_64):
        words = w.op.result_count
        memset(others, 0, 8 * WARP)
        for place in range(w.op.source_count):
            get_terms(w, place, (terms if place < words else others) + WARP * (place % words))
        for lane in range(WARP):
            _add_terms(
                terms + lane, others + lane, bits + lane, words, code in (Alu.SUBTRACT, Alu.SUBTRACT_64)
            )
    elif w.op.source_count > 1:
        _follow_in_word(w, shadows, terms, others)


@inlined
def _follow_in_word(w: Worker, shadows: Words, terms: Words, others: Words) -> None:
    code = w.op.code
    resizes = code in (Alu.AND, Alu.SHIFT_LEFT, Alu.SHIFT_RIGHT, Alu.SHIFT_RIGHT_SIGNED)
    if not (resizes or code == Alu.SELECT):
        return
    get_terms(w, 0, terms)
    get_terms(w, 1, others)
    b, c = w.registers + WARP * w.op.b, w.registers + WARP * w.op.c
    for lane in range(WARP):
        first, second = terms[lane], others[lane]
        if code == Alu.SELECT:
            terms[lane] = 0 if shadows[2 * WARP + lane] else first if c[lane] else second
        else:
            terms[lane] = _resized(code, first, b[lane]) if first and second == 0 else 0


@inlined
def _add_terms(terms: Words, others: Words, bits: Words, words: int, subtracts: bool) -> None:
    """For one lane. The upper words lie a warp further on."""
    first, second = terms[0], others[0]
    first_upper, second_upper = _upper(first, terms[WARP]), _upper(second, others[WARP])
    terms[0] = terms[WARP] = 0
    if (first | second) & _SHIFTED:
        return
    second ^= _NEGATED * u32(subtracts and second != 0)
    second_upper ^= _NEGATED * u32(subtracts and second_upper != 0)
    if first == 0 or second == 0:
        terms[0] = first | second
    if words == 2 and (first_upper == 0 or second_upper == 0):
        terms[WARP] = first_upper | second_upper
    cancels = (first ^ second) & ~u32(_LOST) == _NEGATED
    lost: u32 = max(first & _LOST, second & _LOST)
    if cancels:
        bits[0] &= ~(u32(ALL) >> 8 * lost)
    if (cancels or first | second == 0) and lost == 0 and first_upper ^ second_upper == _NEGATED:
        bits[WARP] = 0


@inlined
def _upper(lower: u32, upper: u32) -> u32:
    """The term of an integer of two words."""
    if upper & _KIND == _UPPER or lower | upper == 0:
        return upper
    return u32(_mixed(u64(upper) << 32 | lower)) & -TERM_STEP | _UPPER


@inlined
def _mixed(bits: u64) -> u64:
    mixed: u64 = bits * 0x9E3779B97F4A7C15
    return (mixed ^ mixed >> 29) * 0x9E3779B97F4A7C15 >> 32


@inlined
def _resized(code: int, term: u32, operand: u32) -> u32:
    """After a mask or a shift by something defined."""
    if term & _KIND == _UPPER:
        return 0
    if code in (Alu.SHIFT_RIGHT, Alu.SHIFT_RIGHT_SIGNED):
        return term & ~u32(_SHIFTED) if operand == 8 * ((term & _SHIFTED) // _SHIFT_STEP) else 0
    lost: u32 = 0
    if code == Alu.AND:
        lost = 2 if operand == 0xFFFF else 3 if operand == 0xFF else 0
    elif operand in (16, 24):
        lost = operand >> 3
    if lost == 0 or term & _SHIFTED:
        return 0
    return _cut(term, lost) | (0 if code == Alu.AND else _SHIFT_STEP * lost)


@inlined
def _cut(term: u32, lost: u32) -> u32:
    return term & ~u32(_LOST) | max(term & _LOST, lost)


def store_terms(w: Worker, offsets: Words, lanes: u32) -> None:
    """For a store of garbage to local or shared memory, once its shadow is there."""
    terms: Annotated[Words, WARP] = ON_STACK
    width = int(w.op.width)
    for place in range(w.op.source_count - 2):
        get_terms(w, 2 + place, terms)
        for lane in range(WARP):
            if lanes >> lane & 1 and terms[lane]:
                _leave_term(w, offsets[lane] + place * width, lane, terms[lane])


def load_terms(w: Worker, offsets: Words, lanes: u32, place: int) -> None:
    """For one result of a load from there, after `set_undefined`. Fresh garbage keeps its new term."""
    register, width = w.group.base + w.op.results[place], int(w.op.width)
    terms = w.warp.terms + WARP * register
    lanes &= w.warp.undefined_lanes[register]
    for lane in range(WARP):
        if lanes >> lane & 1:
            offset = int(offsets[lane]) + place * width
            kept = _kept_term(w, offset, lane)[0]
            is_valid = u64(kept) >> 32 == _seal(w, offset)
            for byte in range(1, width):
                is_valid = is_valid and _kept_term(w, offset + byte, lane)[0] == kept
            if not is_valid:
                _leave_term(w, offset, lane, terms[lane])
            terms[lane] = u32(_kept_term(w, offset, lane)[0])


def _leave_term(w: Worker, offset: int, lane: int, term: u32) -> None:
    if w.op.width < 4:
        term = 0 if term & _SHIFTED else _cut(term, 4 - w.op.width)
    for byte in range(w.op.width):
        _kept_term(w, offset + byte, lane)[0] = _seal(w, offset) << 32 | term if term else 0


@inlined
def _seal(w: Worker, offset: int) -> u64:
    """Of an element as it is now. So a store of defined bits need not clear any term, nor a new block."""
    planes, width = w.window.planes, int(w.op.width)
    bits = u64(element_at(planes.defined + offset, width)) << 32 | element_at(planes.data + offset, width)
    return _mixed(bits ^ _mixed(u64(w.cluster.started) * 8 + width) << 16) | 1


def _kept_term(w: Worker, offset: int, lane: int) -> Longs:
    """Of a byte, with a seal. Lanes lie side by side, so that no term moves when the stacks grow."""
    block, warp = w.window.block, w.warp
    if block != NULL:
        if block.shared_terms == NULL:
            block.shared_terms = Longs(allocate(w, 8 * w.launch.shared_end))
        return block.shared_terms + offset
    if warp.local_term_room < warp.local_stride:
        room = 8 * WARP * warp.local_term_room
        warp.local_terms = Longs(grown(w, Bytes(warp.local_terms), room, 8 * WARP * warp.local_stride))
        warp.local_term_room = warp.local_stride
    return warp.local_terms + WARP * (offset % warp.local_stride) + lane
