"""The undefined bits of registers: where they spread, and which uses of them are faults.

As in Memcheck, each bit has a shadow. A register also says which lanes have any, which is seldom one.
"""

from typing import Annotated

from fragprobe.ir.codes import ALL, WARP
from fragprobe.ir.rules import Basic
from fragprobe.machine.c import NULL, ON_STACK, Words, u32
from fragprobe.machine.core.lanes import copy_lanes, fill_lanes, lanes_equal_to
from fragprobe.machine.core.native import count_bits, inlined, lane_flag, memmove, size_of
from fragprobe.machine.core.reports import ask, note
from fragprobe.machine.records.program import (
    COMPUTED,
    FROM_REGISTER,
    KIND_SHIFT,
    MERGED,
    PROGRAM_SHIFT,
    SITE_MASK,
    Detour,
)
from fragprobe.machine.records.reports import Topic
from fragprobe.machine.records.state import MOST_DETOURS, Group, OpenDetour, Warp, Worker

TERM_STEP = 16
"""Between new terms, which leaves their low bits to `terms`."""
_UNNAMED = FROM_REGISTER << KIND_SHIFT | SITE_MASK
_FLAGS = COMPUTED | MERGED
_SITE_AND_KIND = COMPUTED - 1


def new_origin(w: Worker, kind: int) -> int:
    return w.launch.program_number << PROGRAM_SHIFT | kind << KIND_SHIFT | w.site


def named_origin(w: Worker, origin: int) -> int:
    """A register that was never set is known by the first operation that computes with it."""
    return new_origin(w, FROM_REGISTER) | origin & _FLAGS if origin & _SITE_AND_KIND == _UNNAMED else origin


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
    warp.latest_term += TERM_STEP
    fill_lanes(warp.terms + WARP * register, warp.latest_term, lanes)


def note_use(w: Worker, rule: int, lanes: u32, origin: int) -> None:
    if w.launch.is_checked:
        report = note(w, rule, origin & ~_FLAGS, lanes)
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


def follow_undefined_guard(w: Worker) -> None:
    """A branch around code that only computes is as harmless as a select. What it sets is undefined."""
    warp = w.warp
    lanes = w.group.lanes & w.undefined_lanes[w.op.guard]
    origin = origin_of(warp, w.group.base + w.op.guard)
    key: Annotated[Words, 1] = ON_STACK
    key[0] = w.site
    detour = Detour(ask(w, Topic.DETOUR, key, 1))
    if detour == NULL:
        note_use(w, Basic.UNDEFINED_BRANCH, lanes, origin)
        return
    for entry in range(warp.detour_count):
        if (warp.detours + entry).detour == detour and (warp.detours + entry).base == w.group.base:
            (warp.detours + entry).lanes |= lanes
            return
    if detour.register_count and warp.detour_count < MOST_DETOURS:  # an inner one lies within an outer one
        added = warp.detours + warp.detour_count
        warp.detour_count += 1
        added.detour = detour
        added.base = w.group.base
        added.lanes = lanes
        added.origin = named_origin(w, origin) | COMPUTED


def end_detours(warp: Warp, group: Group) -> None:
    """Those that lead to the group's place."""
    entry = 0
    while entry < warp.detour_count:
        opened = warp.detours + entry
        lanes = opened.lanes & group.lanes
        if lanes and opened.detour.join == group.place and opened.base == group.base:
            for place in range(opened.detour.register_count):
                spoil(warp, group.base + opened.detour.registers[place], lanes, opened.origin)
            opened.lanes &= ~lanes
        if opened.lanes & warp.alive:
            entry += 1
        else:
            warp.detour_count -= 1
            memmove(opened, warp.detours + warp.detour_count, size_of(OpenDetour))
