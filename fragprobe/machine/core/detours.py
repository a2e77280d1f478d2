"""A branch on garbage around code that only computes is like a select: what it sets is undefined."""

from typing import Annotated

from fragprobe.ir.codes import WARP, Code, Fixed
from fragprobe.ir.rules import Basic
from fragprobe.machine.c import NULL, ON_STACK, Words, i32, u32
from fragprobe.machine.core.lanes import copy_lanes
from fragprobe.machine.core.native import memmove, size_of, true_lanes
from fragprobe.machine.core.ranges import get_ranges, widened
from fragprobe.machine.core.reports import ask
from fragprobe.machine.core.trials import find_output, unchanged_lanes
from fragprobe.machine.core.undefined import is_unset, named_origin, note_use, origin_of, spoil
from fragprobe.machine.records.program import CHOSEN, COMPUTED, Detour
from fragprobe.machine.records.reports import Topic
from fragprobe.machine.records.state import MOST_DETOURS, Group, OpenDetour, Warp, Worker


def follow_undefined_guard(w: Worker) -> None:
    warp, op = w.warp, w.op
    lanes = w.group.lanes & w.undefined_lanes[op.guard]
    origin = origin_of(warp, w.group.base + op.guard)
    key: Annotated[Words, 1] = ON_STACK
    key[0] = w.site
    detour = Detour(ask(w, Topic.DETOUR, key, 1))
    if detour == NULL:
        note_use(w, Basic.UNDEFINED_BRANCH, lanes, origin)
        return
    taking: u32 = lanes & (
        true_lanes(w.registers + WARP * op.guard) ^ op.negation ^ -u32(op.code == Code.JUMP)
    )
    if detour.values != NULL:
        lanes &= ~unchanged_lanes(w, detour.values, lanes)
    for entry in range(warp.detour_count):
        opened = warp.detours + entry
        if opened.detour == detour and opened.base == w.group.base:
            opened.lanes |= lanes
            opened.taking = opened.taking & ~lanes | taking
            return
    sets_something = detour.register_count + detour.byte_count != 0 or detour.stores != NULL
    # An inner one lies within an outer one.
    if lanes and sets_something and warp.detour_count < MOST_DETOURS:
        added = warp.detours + warp.detour_count
        warp.detour_count += 1
        added.detour = detour
        added.ops = w.launch.ops
        added.base = w.group.base
        added.lanes = lanes
        added.taking = taking
        added.origin = named_origin(w, origin) & ~int(CHOSEN) | COMPUTED


def end_detours(warp: Warp, group: Group) -> None:
    """Those that lead to the group's place."""
    entry = 0
    while entry < warp.detour_count:
        opened = warp.detours + entry
        lanes = opened.lanes & group.lanes
        if lanes and opened.detour.join == group.place and opened.base == group.base:
            for place in range(opened.detour.register_count):
                _spoil_register(warp, opened, place, lanes)
            _spoil_frame(warp, opened, lanes)
            _spoil_stored(warp, opened, lanes)
            opened.lanes &= ~lanes
        if opened.lanes & warp.alive:
            entry += 1
        else:
            warp.detour_count -= 1
            memmove(opened, warp.detours + warp.detour_count, size_of(OpenDetour))


def _spoil_register(warp: Warp, opened: OpenDetour, place: int, lanes: u32) -> None:
    register, step = opened.base + opened.detour.registers[place], int(i32(opened.detour.steps[place]))
    chosen: int = CHOSEN  # a register that nothing has set was only not on the path that ran
    ranges: Annotated[Words, WARP] = ON_STACK
    if warp.undefined_lanes[register] & lanes and not is_unset(origin_of(warp, register)):
        chosen &= warp.origins[register]
    get_ranges(warp, register, ranges)
    spoil(warp, register, lanes, opened.origin | chosen)
    if step:
        for lane in range(WARP):
            other = -step if opened.taking >> lane & 1 else step
            ranges[lane] = widened(ranges[lane], max(0, -other), max(0, other))
        copy_lanes(warp.ranges + WARP * register, ranges, lanes)


def _spoil_frame(warp: Warp, opened: OpenDetour, lanes: u32) -> None:
    frames = warp.registers + WARP * (opened.base + Fixed.FRAME)
    for lane in range(WARP):
        for place in range(opened.detour.byte_count if lanes >> lane & 1 else 0):
            _spoil_byte(warp, lane, frames[lane] + opened.detour.bytes[place], opened.origin)


def _spoil_stored(warp: Warp, opened: OpenDetour, lanes: u32) -> None:
    """After the registers. An address that depends on one that the detour sets is then left alone."""
    ends = warp.registers + WARP * (opened.base + Fixed.STACK)
    addresses: Annotated[Words, WARP] = ON_STACK
    stored = opened.detour.stores
    while stored != NULL:
        op = opened.ops + stored.place
        known = find_output(warp, opened.base, opened.ops, stored.address_trial, lanes, addresses)
        for lane in range(WARP):
            start = int(u32(addresses[lane] + op.number))
            for byte in range(op.size if known >> lane & 1 and start + op.size <= ends[lane] else 0):
                _spoil_byte(warp, lane, start + byte, opened.origin)
        stored = stored.following


def _spoil_byte(warp: Warp, lane: int, address: int, origin: int) -> None:
    offset = lane * warp.local_stride + address
    warp.local.defined[offset] = 0
    warp.local.origins[offset >> 2] = origin
    warp.local.has_origins = True
