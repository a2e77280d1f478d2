"""The lanes of a warp as threads of their own.

A warp's clock holds what all its lanes know. Lanes that learn more on their own get a *view*, which is a
clock for just them, until the warp meets again. A *sync* orders the lanes that take part, as the ISA
promises. Any other *meeting*, such as a shuffle, only keeps them in step, which is enough on a card.
"""

from typing import Annotated

from fragprobe.ir.codes import ALL, WARP, Engine, Watch
from fragprobe.machine.c import NULL, ON_STACK, Longs, u32
from fragprobe.machine.core.clocks import (
    add_lanes,
    clear_clock,
    copy_clock,
    join,
    join_agents,
    lanes_in,
    new_clock,
    part_in,
    stamp_in,
    tick,
)
from fragprobe.machine.core.native import first_lane, inlined, is_rare, memcpy, memset
from fragprobe.machine.core.reports import allocate
from fragprobe.machine.records.order import SYNCED, TREE, Part, Plane
from fragprobe.machine.records.program import SITE_MASK
from fragprobe.machine.records.state import Warp, Worker

ORDERED, IN_STEP, RACING = 0, 1, 2
"""How a later access stands to an earlier one."""
_MET = WARP * WARP
"""Where the second table of `Warp.pairs` starts."""


def start_lanes(warp: Warp, started: int) -> None:
    warp.view_count = warp.viewed = 0
    warp.clock[TREE] = 0
    warp.clock[SYNCED] = warp.met = warp.latest_access = started
    warp.witnesses = warp.existing


@inlined
def tick_at_access(w: Worker) -> None:
    tick(w)
    warp = w.warp
    warp.latest_access = w.stamp
    if w.op.watch & Watch.TOGETHER:
        warp.met = w.stamp
    if is_rare(warp.witnesses & ~w.group.lanes != 0) and w.op.engine == Engine.THREAD:
        for lane in range(WARP):
            if (warp.witnesses & ~w.group.lanes) >> lane & 1:
                warp.first_missed[lane] = w.stamp
        warp.witnesses &= w.group.lanes


@inlined
def clock_of(w: Worker, lanes: u32) -> Longs:
    """What all of some lanes know, or less if they have several views."""
    warp = w.warp
    for number in range(warp.view_count if is_rare(warp.viewed & lanes != 0) else 0):
        if lanes & ~warp.view_lanes[number] == 0:
            warp.views[number][warp.number] = warp.clock[warp.number]
            return warp.views[number]
    return warp.clock


def choose_learners(w: Worker, lanes: u32) -> int:
    """Fill the worker's `learners` with the clocks that only these lanes have, and count them."""
    warp = w.warp
    is_whole = warp.alive & ~lanes == 0
    w.learners[0] = warp.clock
    count: int = is_whole
    if not is_whole and lanes & ~warp.viewed:
        _add_view(w, lanes & ~warp.viewed, warp.clock)
    for number in range(warp.view_count):
        own = warp.view_lanes[number]
        if own & lanes:
            if own & ~lanes:
                warp.view_lanes[number] &= lanes
                _add_view(w, own & ~lanes, warp.views[number])
            w.learners[count] = warp.views[number]
            count += 1
    return count


def _add_view(w: Worker, lanes: u32, like: Longs) -> None:
    warp = w.warp
    if warp.views[warp.view_count] == NULL:
        warp.views[warp.view_count] = new_clock(w)
    view = warp.views[warp.view_count]
    copy_clock(w, view, like)
    warp.view_lanes[warp.view_count] = lanes
    warp.view_count += 1
    warp.viewed |= lanes


def learn(w: Worker, lanes: u32, other: Longs) -> None:
    for number in range(choose_learners(w, lanes)):
        clock = w.learners[number]
        join(w, clock, other)
        clock[SYNCED] = max(clock[SYNCED], other[w.warp.number])


def join_lanes(w: Worker, target: Longs, lanes: u32) -> int:
    """Add what any of some lanes knows. Returns how far that includes their whole warp."""
    warp = w.warp
    join(w, target, warp.clock)
    synced = warp.clock[SYNCED]
    for number in range(warp.view_count):
        if warp.view_lanes[number] & lanes:
            join(w, target, warp.views[number])
            synced = max(synced, warp.views[number][SYNCED])
    return synced


def release_to(w: Worker, target: Longs) -> None:
    """For the current group, after a `tick`.

    A lane releases the accesses of the whole warp for as long as it has been in step with them. So one
    lane may arrive for all, as in CUTLASS's pipelines.
    """
    warp, lanes = w.warp, w.group.lanes
    whole = target[warp.number]
    whole = max(whole, join_lanes(w, target, lanes))
    if lanes & warp.witnesses:
        return
    stamps: Annotated[Longs, WARP] = ON_STACK
    memset(stamps, 0, 8 * WARP)
    for lane in range(WARP):
        if lanes >> lane & 1:
            whole = max(whole, warp.first_missed[lane] - 1)
            if warp.pairs != NULL:
                join_agents(stamps, warp.pairs + _MET + WARP * lane, 0, WARP)
            stamps[lane] = w.stamp
    target[warp.number] = whole
    add_lanes(w, target, warp.number, stamps)


def blank_clock(w: Worker) -> Longs:
    """The worker's one for passing use."""
    if w.spare_clock == NULL:
        w.spare_clock = new_clock(w)
    clear_clock(w, w.spare_clock)
    return w.spare_clock


@inlined
def meet(w: Worker, lanes: u32, is_sync: bool) -> None:
    warp = w.warp
    if is_rare(warp.alive & ~lanes != 0):
        _meet_in_part(w, lanes, is_sync)
        return
    if is_rare(warp.view_count != 0):
        warp.clock[SYNCED] = join_lanes(w, warp.clock, ALL)
        warp.view_count = warp.viewed = 0
    warp.met = w.cluster.time | SITE_MASK
    warp.witnesses = warp.alive
    if is_sync:
        warp.clock[SYNCED] = warp.met


def _meet_in_part(w: Worker, lanes: u32, is_sync: bool) -> None:
    warp = w.warp
    if warp.viewed & lanes and clock_of(w, lanes) == warp.clock:
        shared = blank_clock(w)
        shared[warp.number] = join_lanes(w, shared, lanes)
        learn(w, lanes, shared)
    if warp.witnesses & lanes:
        warp.witnesses |= lanes
    if warp.latest_access > warp.met:
        _pair_up(w, lanes, _MET)
    if is_sync and warp.latest_access > warp.clock[SYNCED]:
        _pair_up(w, lanes, 0)


def _pair_up(w: Worker, lanes: u32, table: int) -> None:
    warp = w.warp
    if warp.pairs == NULL:
        warp.pairs = Longs(allocate(w, 2 * 8 * _MET))
    rows = warp.pairs + table
    first = rows + WARP * first_lane(lanes)
    now = w.cluster.time | SITE_MASK
    if first[first_lane(lanes)] == now and warp.latest_paired[table == _MET] == lanes:
        return
    warp.latest_paired[table == _MET] = lanes
    for lane in range(WARP):
        if lanes >> lane & 1:
            join_agents(first, rows + WARP * lane, 0, WARP)
            first[lane] = now
    for lane in range(first_lane(lanes) + 1, WARP):
        if lanes >> lane & 1:
            memcpy(rows + WARP * lane, first, 8 * WARP)


@inlined
def _lanes_since(stamps: Longs, stamp: int) -> u32:
    lanes: u32 = 0
    for lane in range(WARP):
        lanes |= u32(stamps[lane] >= stamp) << lane
    return lanes


def followed_lanes(w: Worker, lane: int, order: int, agent: int, stamp: int) -> u32:
    """The lanes of an agent whose accesses up to a stamp a lane of the current warp is sure to follow."""
    warp, clock = w.warp, clock_of(w, u32(1) << lane)
    knowledge = part_in(clock, Part.KNOWN)
    is_near = order == w.cluster.order
    is_own = is_near and agent == warp.number
    whole = (
        clock[SYNCED if is_own else agent] if is_near else stamp_in(w, knowledge, Plane.ORDERED, order, agent)
    )
    if stamp <= whole:
        return ALL
    fenced = agent - w.launch.first_fenced
    if 0 <= fenced < w.launch.fenced_agents:
        return lanes_in(w, knowledge, Plane.SHARED, order, fenced, stamp)
    lanes = lanes_in(w, knowledge, Plane.ORDERED, order, agent, stamp)
    if is_own and warp.pairs != NULL:
        lanes |= _lanes_since(warp.pairs + WARP * lane, stamp)
    return lanes | u32(is_own) << lane


def order_of_lanes(
    w: Worker, later: u32, earlier: u32, order: int, agent: int, stamp: int, needs_all: bool
) -> int:
    """Whether each later lane follows all the earlier ones, or one. The worst pair goes to the conflict."""
    warp, worst = w.warp, ORDERED
    is_own = order == w.cluster.order and agent == warp.number
    while later and worst != RACING:
        lane = first_lane(later)
        later &= later - 1
        w.budget -= 1  # a racy loop can spend most of its time here
        missed: u32 = earlier & ~followed_lanes(w, lane, order, agent, stamp)
        if missed == 0 or (missed != earlier and not needs_all):
            continue
        apart: u32 = missed & ~_lanes_in_step(w, lane, stamp) if is_own else missed
        worst = IN_STEP if apart == 0 or (apart != missed and not needs_all) else RACING
        w.conflict.lane = lane
        w.conflict.earlier_lane = first_lane(apart if worst == RACING else missed)
    return worst


@inlined
def _lanes_in_step(w: Worker, lane: int, stamp: int) -> u32:
    """Those that cannot have fallen behind a lane since an access of theirs."""
    warp = w.warp
    lanes: u32 = ALL if stamp <= warp.met else w.group.lanes if stamp > w.group.since else 0
    return lanes | _lanes_since(warp.pairs + _MET + WARP * lane, stamp) if warp.pairs != NULL else lanes
