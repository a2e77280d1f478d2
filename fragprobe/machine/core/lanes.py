"""The registers of a warp's lanes, and the groups in which the lanes run."""

from fragprobe.ir.codes import ALL, WARP
from fragprobe.machine.c import NULL, Words, u32, u64
from fragprobe.machine.core.native import inlined, lane_flag, lanes_differing, memcpy, size_of, true_lanes
from fragprobe.machine.records.program import Op
from fragprobe.machine.records.state import Group, Stage, Warp, Worker


@inlined
def source(w: Worker, place: int) -> Words:
    """Of the current operation."""
    return w.registers + WARP * w.op.sources[place]


@inlined
def source_of(warp: Warp, group: Group, op: Op, place: int) -> Words:
    return warp.registers + WARP * (group.base + op.sources[place])


@inlined
def wide_source(w: Worker, place: int, lane: int) -> u64:
    return u64(source(w, place + 1)[lane]) << 32 | source(w, place)[lane]


@inlined
def copy_lanes(target: Words, values: Words, lanes: u32) -> None:
    if lanes == ALL:
        memcpy(target, values, 4 * WARP)
        return
    for lane in range(WARP):
        target[lane] ^= (target[lane] ^ values[lane]) & lane_flag(lanes, lane)


@inlined
def fill_lanes(target: Words, value: u32, lanes: u32) -> None:
    for lane in range(WARP):
        target[lane] ^= (target[lane] ^ value) & lane_flag(lanes, lane)


@inlined
def lanes_equal_to(values: Words, value: u32) -> u32:
    return ~lanes_differing(values, NULL, value)


def set_result(w: Worker, place: int, values: Words) -> None:
    """Of the current operation, as defined values."""
    if place < w.op.result_count:
        register = w.op.results[place]
        copy_lanes(w.registers + WARP * register, values, w.lanes)
        w.undefined_lanes[register] &= ~w.lanes


def fill_result(w: Worker, place: int, value: u32) -> None:
    if place < w.op.result_count:
        register = w.op.results[place]
        fill_lanes(w.registers + WARP * register, value, w.lanes)
        w.undefined_lanes[register] &= ~w.lanes


def split(warp: Warp, group: Group, lanes: u32) -> Group:
    """A group of just these lanes, at the same place. It is `group` itself if that has no others."""
    if lanes == group.lanes:
        return group
    part = warp.groups + warp.group_count
    warp.group_count += 1
    group.since = warp.latest_access
    memcpy(part, group, size_of(Group))
    part.lanes = lanes
    group.lanes &= ~lanes
    return part


@inlined
def advance(group: Group) -> None:
    group.place += 1
    group.stage = Stage.NEW
    group.is_resting = False


@inlined
def focus(w: Worker, warp: Warp, group: Group) -> None:
    """Make a group's operation the current one, for all its lanes."""
    w.warp = warp
    w.group = group
    w.op = w.launch.ops + group.place
    w.site = u32(group.place + group.sites)
    w.lanes = group.lanes
    w.registers = warp.registers + WARP * group.base
    w.undefined_lanes = warp.undefined_lanes + group.base


def guarded_lanes(warp: Warp, group: Group, op: Op) -> u32:
    """Those of a group that execute its operation."""
    if op.guard == 0:
        return group.lanes
    return group.lanes & (true_lanes(warp.registers + WARP * (group.base + op.guard)) ^ op.negation)
