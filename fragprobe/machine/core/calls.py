"""Functions and their stacks. Lanes keep to their own words, so all calls of one depth share registers."""

from typing import Annotated

from fragprobe.ir.codes import MAX_CALL_DEPTH, MAX_STACK_BYTES, RANK_SHIFT, WARP, Fixed, Preset
from fragprobe.ir.rules import Basic
from fragprobe.machine.c import ON_STACK, Bytes, Longs, Words, u32
from fragprobe.machine.core.lanes import advance, copy_lanes, fill_lanes, lanes_equal_to, source, split
from fragprobe.machine.core.memory import create_planes
from fragprobe.machine.core.native import first_lane, inlined, memcpy, memset, size_of
from fragprobe.machine.core.reports import ask, fault, grown
from fragprobe.machine.core.undefined import require_defined, spoil_as_unset
from fragprobe.machine.records.marks import Mark
from fragprobe.machine.records.program import Callee, Routine
from fragprobe.machine.records.reports import Topic
from fragprobe.machine.records.state import Outcome, Planes, Warp, Worker

_STACK_ALIGNMENT = 32


def make_register_room(w: Worker, warp: Warp, count: int) -> None:
    old = warp.register_room
    if count > old:
        count = max(count, 2 * old)
        warp.registers = Words(grown(w, Bytes(warp.registers), 4 * WARP * old, 4 * WARP * count))
        warp.undefined_bits = Words(grown(w, Bytes(warp.undefined_bits), 4 * WARP * old, 4 * WARP * count))
        warp.terms = Words(grown(w, Bytes(warp.terms), 4 * WARP * old, 4 * WARP * count))
        warp.ranges = Words(grown(w, Bytes(warp.ranges), 4 * WARP * old, 4 * WARP * count))
        warp.undefined_lanes = Words(grown(w, Bytes(warp.undefined_lanes), 4 * old, 4 * count))
        warp.origins = Longs(grown(w, Bytes(warp.origins), 8 * old, 8 * count))
        warp.register_room = count


def make_stack_room(w: Worker, warp: Warp, size: int) -> None:
    """For each lane."""
    old_stride = warp.local_stride
    if size > old_stride:
        old: Annotated[Planes, 1] = ON_STACK
        memcpy(old, warp.local, size_of(Planes))
        stride = max(size + _STACK_ALIGNMENT - 1 & -_STACK_ALIGNMENT, 2 * old_stride)
        create_planes(w, warp.local, WARP * stride)
        warp.local_stride = stride
        for lane in range(WARP if old_stride else 0):
            memcpy(warp.local.data + lane * stride, old.data + lane * old_stride, old_stride)
            memcpy(warp.local.defined + lane * stride, old.defined + lane * old_stride, old_stride)
            memcpy(
                warp.local.origins + lane * stride // 4, old.origins + lane * old_stride // 4, 2 * old_stride
            )


@inlined
def set_presets(w: Worker, warp: Warp, routine: Routine, registers: Words, lanes: u32) -> None:
    launch, block = w.launch, warp.block
    values: Annotated[Words, WARP] = ON_STACK
    for number in range(routine.preset_count):
        kind, value = routine.presets[3 * number + 1], routine.presets[3 * number + 2]
        if kind == Preset.PARAMETER:
            value = Words(launch.parameters + value)[0]
        elif kind == Preset.LAUNCH:
            value = launch.settings[value]
        elif kind == Preset.SHARED:
            value += block.rank << RANK_SHIFT
        elif kind == Preset.BLOCK:
            value = block.index[value]
        elif kind == Preset.RANK:
            value = block.rank
        elif kind == Preset.BLOCK_NUMBER:
            value = block.number
        elif kind == Preset.WARP:
            value = warp.number % launch.warps_in_block
        for lane in range(WARP):
            values[lane] = u32(lane) if kind == Preset.LANE else value
        if kind == Preset.THREAD:
            memcpy(values, warp.thread_indices + WARP * value, 4 * WARP)
        copy_lanes(registers + WARP * routine.presets[3 * number], values, lanes)


def call(w: Worker) -> int:
    """For the lanes that call the same function as the first."""
    warp, op, first = w.warp, w.op, first_lane(w.lanes)
    require_defined(w, 0, 2, Basic.UNDEFINED_BRANCH)
    key: Annotated[Words, 3] = ON_STACK
    key[0], key[1], key[2] = w.site, source(w, 0)[first], source(w, 1)[first]
    lanes = w.lanes = w.lanes & lanes_equal_to(source(w, 0), key[1]) & lanes_equal_to(source(w, 1), key[2])
    callee = Callee(ask(w, Topic.CALLEE, key, 3))
    routine = callee.routine
    starts: Annotated[Words, WARP] = ON_STACK
    ends: Annotated[Words, WARP] = ON_STACK
    deepest: int = 0
    for lane in range(WARP):
        start = (
            int(w.registers[WARP * Fixed.STACK + lane]) + routine.local_alignment - 1
            & -routine.local_alignment
        )
        starts[lane], ends[lane] = start, start + routine.local_size
        deepest = max(deepest, start + routine.local_size if lanes >> lane & 1 else 0)
    base = w.group.base + op.size
    if 4 * base > MAX_STACK_BYTES:  # a GPU keeps the callers' registers on the stack
        deepest += 4 * base
    if w.group.depth >= MAX_CALL_DEPTH or deepest > MAX_STACK_BYTES:
        fault(w, Basic.DEEP_RECURSION, lanes, w.group.depth + 1, deepest)
    _grow_stacks(w, ends, lanes)
    make_register_room(w, warp, base + routine.register_count)
    own, theirs = warp.registers + WARP * w.group.base, warp.registers + WARP * base
    for register in range(routine.register_count):
        if routine.first_lasting <= register < routine.end_of_lasting:
            spoil_as_unset(warp, base + register, lanes)
        else:
            warp.undefined_lanes[base + register] &= ~lanes
        if register < routine.end_of_lasting:
            fill_lanes(theirs + WARP * register, 0, lanes)
    for place in range(op.source_count - 2):
        copy_lanes(theirs + WARP * (Fixed.ARGUMENTS + place), own + WARP * op.sources[2 + place], lanes)
    fill_lanes(theirs + WARP * Fixed.RETURN_TO, w.group.place, lanes)
    fill_lanes(theirs + WARP * Fixed.CALLER_SITES, w.group.sites, lanes)
    copy_lanes(theirs + WARP * Fixed.FRAME, starts, lanes)
    copy_lanes(theirs + WARP * Fixed.STACK, ends, lanes)
    set_presets(w, warp, routine, theirs, lanes)
    entered = split(warp, w.group, lanes)
    entered.base, entered.place, entered.sites = base, routine.start, callee.sites
    entered.depth += 1
    w.marks[routine.start] |= Mark.ENTERED
    return Outcome.REGROUPED


def return_to_caller(w: Worker) -> int:
    """For the lanes that came from the same call as the first."""
    places, sites = w.registers + WARP * Fixed.RETURN_TO, w.registers + WARP * Fixed.CALLER_SITES
    first = first_lane(w.lanes)
    lanes = w.lanes & lanes_equal_to(places, places[first]) & lanes_equal_to(sites, sites[first])
    returned = split(w.warp, w.group, lanes)
    returned.place, returned.sites = places[first], sites[first]
    returned.base -= (w.launch.ops + returned.place).size
    returned.depth -= 1
    advance(returned)
    return Outcome.REGROUPED


def grow_stack(w: Worker) -> None:
    require_defined(w, 0, 1, Basic.UNDEFINED_ADDRESS)
    _grow_stacks(w, source(w, 0), w.lanes)
    copy_lanes(w.registers + WARP * Fixed.STACK, source(w, 0), w.lanes)


def _grow_stacks(w: Worker, ends: Words, lanes: u32) -> None:
    """What an earlier call left on the stack does not count as written."""
    warp, starts = w.warp, w.registers + WARP * Fixed.STACK
    for lane in range(WARP):
        if lanes >> lane & 1 and ends[lane] > starts[lane]:
            make_stack_room(w, warp, ends[lane])
            start, size = lane * warp.local_stride + starts[lane], ends[lane] - starts[lane]
            memset(warp.local.defined + start, 0, size)
            if warp.local.has_origins:
                memset(warp.local.origins + (start + 3) // 4, 0, size // 4 * 8)
