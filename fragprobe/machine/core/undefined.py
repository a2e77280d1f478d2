"""The undefined bits of registers: where they spread, and which uses of them are faults.

As in Memcheck, each bit has a shadow. A register also says which lanes have any, which is seldom one.
"""

from typing import Annotated

from fragprobe.ir.codes import ALL, WARP
from fragprobe.machine.c import ON_STACK, Words, u32
from fragprobe.machine.core.lanes import copy_lanes, fill_lanes, lanes_equal_to
from fragprobe.machine.core.native import count_bits, inlined, lane_flag
from fragprobe.machine.core.reports import note
from fragprobe.machine.records.program import (
    COMPUTED,
    FROM_REGISTER,
    KIND_SHIFT,
    ORIGIN_FLAGS,
    PROGRAM_SHIFT,
    SITE_MASK,
)
from fragprobe.machine.records.state import Warp, Worker

TERM_STEP = 32
"""Between new terms, which leaves their low bits to `terms`."""
NO_RANGE = ALL
_UNNAMED = FROM_REGISTER << KIND_SHIFT | SITE_MASK
_SITE_AND_KIND = COMPUTED - 1


def new_origin(w: Worker, kind: int) -> int:
    return w.launch.program_number << PROGRAM_SHIFT | kind << KIND_SHIFT | w.site


@inlined
def is_unset(origin: int) -> bool:
    return origin & _SITE_AND_KIND == _UNNAMED


def named_origin(w: Worker, origin: int) -> int:
    """A register that was never set is known by the first operation that computes with it."""
    return new_origin(w, FROM_REGISTER) | origin & ORIGIN_FLAGS if is_unset(origin) else origin


def get_undefined(warp: Warp, register: int, lanes: u32, bits: Words) -> int:
    """Fill `bits` for all 32 lanes, with zeros outside `lanes`. Returns the origin, or 0 for none."""
    lanes &= warp.undefined_lanes[register]
    if lanes:
        _spell_out(warp, register)
    own = warp.undefined_bits + WARP * register
    for lane in range(WARP):
        bits[lane] = own[lane] & lane_flag(lanes, lane) if lanes else 0
    return warp.origins[register] if lanes else 0


def set_undefined(warp: Warp, register: int, lanes: u32, bits: Words, origin: int) -> None:
    """Both functions count registers from the warp's first, and not from a group's base."""
    spoiled = lanes & ~lanes_equal_to(bits, 0)
    if spoiled:
        _spell_out(warp, register)
        copy_lanes(warp.undefined_bits + WARP * register, bits, spoiled)
        _give_new_term(warp, register, spoiled)
        warp.origins[register] = origin
    warp.undefined_lanes[register] = warp.undefined_lanes[register] & ~lanes | spoiled


def spoil(warp: Warp, register: int, lanes: u32, origin: int) -> None:
    """All its bits, in some lanes."""
    bits: Annotated[Words, WARP] = ON_STACK
    for lane in range(WARP):
        bits[lane] = ALL
    set_undefined(warp, register, lanes, bits, origin)


def spoil_as_unset(warp: Warp, register: int, lanes: u32) -> None:
    if warp.undefined_lanes[register] & ~lanes:
        spoil(warp, register, lanes, _UNNAMED)
    else:
        warp.undefined_lanes[register] = lanes
        warp.origins[register] = 0


def origin_of(warp: Warp, register: int) -> int:
    _spell_out(warp, register)
    return warp.origins[register]


def _spell_out(warp: Warp, register: int) -> None:
    """Starting a warp only marks its registers' lanes, which is much quicker."""
    if warp.origins[register] == 0:
        warp.origins[register] = _UNNAMED
        fill_lanes(warp.undefined_bits + WARP * register, ALL, ALL)
        _give_new_term(warp, register, ALL)


def _give_new_term(warp: Warp, register: int, lanes: u32) -> None:
    cluster = warp.block.cluster
    terms: Annotated[Words, WARP] = ON_STACK
    cluster.latest_term += WARP * TERM_STEP
    for lane in range(WARP):
        terms[lane] = cluster.latest_term + u32(lane) * TERM_STEP
    copy_lanes(warp.terms + WARP * register, terms, lanes)
    fill_lanes(warp.ranges + WARP * register, NO_RANGE, lanes)


def note_use(w: Worker, rule: int, lanes: u32, origin: int) -> None:
    if w.launch.is_checked:
        report = note(w, rule, origin & ~int(ORIGIN_FLAGS), lanes)
        report.values[0] = origin
        report.count += count_bits(lanes)


@inlined
def require_defined(w: Worker, first: int, count: int, rule: int) -> None:
    """Some sources of the current operation. They count as defined from then on, so one fault is one note."""
    for place in range(first, first + count):
        if w.undefined_lanes[w.op.sources[place]] & w.lanes:
            _note_sources(w, first, count, rule)


def _note_sources(w: Worker, first: int, count: int, rule: int) -> None:
    lanes: u32 = 0
    origin: int = 0
    for place in range(first, first + count):
        register = w.op.sources[place]
        if w.undefined_lanes[register] & w.lanes:
            lanes |= w.undefined_lanes[register] & w.lanes
            origin = origin_of(w.warp, w.group.base + register)
            w.undefined_lanes[register] &= ~w.lanes
    note_use(w, rule, lanes, origin)
