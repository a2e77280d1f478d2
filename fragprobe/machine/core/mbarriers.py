"""mbarriers: barriers in shared memory that count arrivals, and bytes that are on their way.

Each phase collects the clocks of those that contribute to it, for those that wait for it.
"""

from typing import Annotated

from fragprobe.ir.codes import ALL, RANK_SHIFT, WARP, Engine, Order, Scope, Space
from fragprobe.ir.rules import Basic, Touch
from fragprobe.machine.c import NULL, ON_STACK, Longs, Words, u32, u64
from fragprobe.machine.core.clocks import clear_clock, join_agents, new_clock, tick, tick_at_sync
from fragprobe.machine.core.commits import release_issued
from fragprobe.machine.core.flags import arrive_relaxed, wait_relaxed
from fragprobe.machine.core.lanes import (
    advance,
    fill_lanes,
    lanes_equal_to,
    set_result,
    source,
    split,
    wide_source,
)
from fragprobe.machine.core.log import log_sync
from fragprobe.machine.core.memory import locate_shared, open_window
from fragprobe.machine.core.native import first_lane, inlined, is_rare, memset, size_of
from fragprobe.machine.core.races import note_race
from fragprobe.machine.core.reports import allocate, breach, fault
from fragprobe.machine.core.undefined import require_defined
from fragprobe.machine.core.views import ORDERED, clock_of, learn, order_of_lanes, release_to
from fragprobe.machine.core.visits import record_visit
from fragprobe.machine.records.log import Event
from fragprobe.machine.records.state import KEPT_BYTE_SITES, KEPT_PHASES, Mbarrier, Outcome, Worker

_SIZE = 8


def find_mbarrier(w: Worker, space: int, address: u64, lane: int) -> Mbarrier:
    """One that has been initialised. It uses the worker's other window."""
    offset = locate_shared(w, w.other_window, space, address, _SIZE, _SIZE, Touch.ATOMIC, lane)
    block = w.other_window.block
    mbarrier = block.mbarriers[offset // _SIZE]
    if mbarrier == NULL or mbarrier.init < w.cluster.started:
        fault(w, Basic.MBARRIER_NOT_INITIALISED, u32(1) << lane, block.rank, offset)
    return mbarrier


def _address(w: Worker, lane: int) -> u64:
    return wide_source(w, 0, lane) + w.op.number


def _lanes_like(w: Worker, lanes: u32, lane: int) -> u32:
    """Those whose sources are all the same as one lane's."""
    for place in range(w.op.source_count):
        lanes &= lanes_equal_to(source(w, place), source(w, place)[lane])
    return lanes


def initialise_mbarrier(w: Worker) -> None:
    require_defined(w, 0, 2, Basic.UNDEFINED_ADDRESS)
    require_defined(w, 2, 1, Basic.UNDEFINED_SYNC)
    tick(w)
    w.changes += 1
    for lane in range(WARP):
        if w.lanes >> lane & 1:
            offset = locate_shared(
                w, w.other_window, w.op.space, _address(w, lane), _SIZE, _SIZE, Touch.ATOMIC, lane
            )
            block = w.other_window.block
            mbarrier = block.mbarriers[offset // _SIZE]
            if mbarrier == NULL:
                mbarrier = Mbarrier(allocate(w, size_of(Mbarrier)))
                for phase in range(KEPT_PHASES):
                    mbarrier.clocks[phase] = new_clock(w)
                mbarrier.block = block
                mbarrier.offset = offset
                block.mbarriers[offset // _SIZE] = mbarrier
            for phase in range(KEPT_PHASES):
                clear_clock(w, mbarrier.clocks[phase])
            mbarrier.expected = source(w, 2)[lane]
            mbarrier.init = w.stamp if mbarrier.expected else 0
            mbarrier.initialiser = w.warp.number
            _begin_phase(mbarrier, 0)


def _begin_phase(mbarrier: Mbarrier, phase: int) -> None:
    mbarrier.phase = phase
    mbarrier.pending = mbarrier.expected
    mbarrier.bytes_expected = mbarrier.bytes_arrived = mbarrier.byte_site_count = 0


def copies_agent(w: Worker, mbarrier: Mbarrier) -> int:
    """It stands for the copies that the mbarrier counts."""
    cluster = w.cluster
    if mbarrier.agent_since != cluster.started:
        if cluster.agent_count == w.launch.most_agents:
            fault(w, Basic.TOO_MANY_MBARRIERS, w.lanes, w.launch.most_agents - w.launch.fixed_agents, 0)
        mbarrier.agent = cluster.agent_count
        mbarrier.agent_since = cluster.started
        cluster.agent_mbarriers[mbarrier.agent] = mbarrier
        cluster.agent_count += 1
    return mbarrier.agent


def update_mbarriers(w: Worker) -> None:
    require_defined(w, 0, 2, Basic.UNDEFINED_ADDRESS)
    require_defined(w, 2, 3, Basic.UNDEFINED_SYNC)
    phases: Annotated[Words, WARP] = ON_STACK
    counts: Annotated[Words, WARP] = ON_STACK
    waiting = w.lanes
    while waiting:
        first = first_lane(waiting)
        lanes = _lanes_like(w, waiting, first)
        waiting &= ~lanes
        if _has_owner_exited(w, _address(w, first)):  # nobody waits there, so the kernel can go on
            breach(w, Basic.BLOCK_MAY_HAVE_EXITED, lanes, w.other_window.block.rank, 0)
            fill_lanes(phases, 0, lanes)
            fill_lanes(counts, 0, lanes)
            continue
        mbarrier = find_mbarrier(w, w.op.space, _address(w, first), first)
        arrivals, expected, arrived = int(source(w, 2)[first]), source(w, 3)[first], source(w, 4)[first]
        contributed = -1
        while lanes:
            lane = first_lane(lanes)
            lanes &= lanes - 1
            phases[lane], counts[lane] = mbarrier.phase, mbarrier.pending
            if mbarrier.phase != contributed:
                contributed = mbarrier.phase
                contribute(w, mbarrier)
            mbarrier.expected -= arrivals if w.op.mode and arrivals <= mbarrier.pending else 0
            count_on_mbarrier(w, mbarrier, arrivals, expected, arrived, lane)
    set_result(w, 0, phases)
    set_result(w, 1, counts)


def _has_owner_exited(w: Worker, address: u64) -> bool:
    open_window(w, w.other_window, w.op.space, address)
    return w.other_window.block != NULL and w.other_window.block.living_warps == 0


def contribute(w: Worker, mbarrier: Mbarrier) -> None:
    """Those that wait for its current phase will follow what the lanes, or the operation's engine, have done.

    An arrival by cp.async or tcgen05 stands for all that the lanes have issued, and any other for one copy.
    The copies order nothing else.
    """
    warp, engine = w.warp, w.op.engine
    tick_at_sync(w, mbarrier.block.rank << RANK_SHIFT | mbarrier.offset, mbarrier.phase)
    log_sync(w, warp, Event.SIGNAL, mbarrier.block.rank << RANK_SHIFT | mbarrier.offset, mbarrier.phase)
    _require_init(w, mbarrier)
    record_visit(w, mbarrier.block.rank)
    clock, passed = mbarrier.clocks[mbarrier.phase % KEPT_PHASES], w.launch.first_passed
    if engine == Engine.THREAD and w.op.order == Order.RELAXED:
        arrive_relaxed(w, clock, Scope.BLOCK)
    elif engine in (Engine.THREAD, Engine.TCGEN05):
        release_to(w, clock)
    else:
        join_agents(clock, clock_of(w, w.lanes), passed, passed + w.launch.warps_in_cluster)
        clock[passed + warp.number] = w.stamp
    if engine in (Engine.CP_ASYNC, Engine.TCGEN05):
        release_issued(w, clock)
    elif engine != Engine.THREAD:
        clock[copies_agent(w, mbarrier)] = w.stamp


def count_on_mbarrier(
    w: Worker, mbarrier: Mbarrier, arrivals: int, expected: int, arrived: int, lane: int
) -> None:
    """After `contribute`."""
    if arrivals > mbarrier.pending:
        fault(w, Basic.TOO_MANY_ARRIVALS, u32(1) << lane, mbarrier.block.rank, mbarrier.offset)
    mbarrier.pending -= arrivals
    mbarrier.bytes_expected += expected
    mbarrier.bytes_arrived += arrived
    if expected or arrived:
        known = 0
        while known < mbarrier.byte_site_count and mbarrier.byte_sites[known] != w.site:
            known += 1
        if known == mbarrier.byte_site_count and known < KEPT_BYTE_SITES:
            mbarrier.byte_sites[known] = w.site
            mbarrier.byte_site_count += 1
    if mbarrier.pending == 0 and mbarrier.bytes_arrived == mbarrier.bytes_expected:
        _begin_phase(mbarrier, mbarrier.phase + 1)
        w.warp.has_ended_phase = True
    w.changes += 1


def test_mbarriers(w: Worker) -> int:
    """A test that would fail is put off while other threads can run, which saves going round the loop.

    A warp that has ended a phase first gives the others a turn. It could end two before they were asked
    again, and they would miss both, since they know a phase only by its parity.
    """
    warp, cluster = w.warp, w.cluster
    require_defined(w, 0, 2, Basic.UNDEFINED_ADDRESS)
    require_defined(w, 2, 1, Basic.UNDEFINED_SYNC)
    if warp.has_ended_phase:
        cluster.has_moved = True
        return Outcome.BLOCKED
    passed: u32 = 0
    waiting = w.lanes
    while waiting:
        first = first_lane(waiting)
        lanes = _lanes_like(w, waiting, first)
        waiting &= ~lanes
        mbarrier = find_mbarrier(w, w.op.space, _address(w, first), first)
        if (mbarrier.phase ^ source(w, 2)[first]) & 1:
            passed |= lanes
            _follow(w, mbarrier, lanes)
    if passed != w.lanes:
        cluster.is_impatient = True
        w.is_polling = True
    if not cluster.gives_up:
        w.lanes = passed
    if w.lanes == 0:
        return Outcome.BLOCKED
    results: Annotated[Words, WARP] = ON_STACK
    memset(results, 0, 4 * WARP)
    fill_lanes(results, ALL, passed)
    set_result(w, 0, results)
    if w.lanes == w.group.lanes:
        return Outcome.NEXT
    advance(split(warp, w.group, w.lanes))
    return Outcome.REGROUPED


def _follow(w: Worker, mbarrier: Mbarrier, lanes: u32) -> None:
    """A wait by parity also ends while the phase before its own is still under way. So unless the warp is
    sure that this earlier phase is over, it may have seen only the one before that.
    """
    phase = mbarrier.phase - 1
    is_relaxed = w.op.order == Order.RELAXED
    tick_at_sync(w, mbarrier.block.rank << RANK_SHIFT | mbarrier.offset, phase)
    log_sync(w, w.warp, Event.WAIT, mbarrier.block.rank << RANK_SHIFT | mbarrier.offset, phase)
    _require_init(w, mbarrier)
    clock, before = clock_of(w, lanes & -lanes), mbarrier.clocks[(phase + KEPT_PHASES - 1) % KEPT_PHASES]
    is_sure = not w.op.mode or _knows(w, clock, before, w.launch.generic_agents * is_relaxed)
    for age in range(0 if is_sure else 2, KEPT_PHASES - 1):
        seen = mbarrier.clocks[(phase + KEPT_PHASES - age) % KEPT_PHASES]
        if is_relaxed:
            wait_relaxed(w, lanes, seen)
        else:
            learn(w, lanes, seen)


def _knows(w: Worker, clock: Longs, other: Longs, first: int) -> bool:
    for agent in range(first, w.cluster.agent_count):
        if other[agent] > clock[agent] and other[agent] > w.cluster.started:
            return False
    return True


@inlined
def _require_init(w: Worker, mbarrier: Mbarrier) -> None:
    if is_rare(mbarrier.init > w.warp.clock[mbarrier.initialiser]) and not _follows_init(w, mbarrier):
        rank = mbarrier.block.rank
        note_race(w, Basic.RACE, mbarrier.init, mbarrier.initialiser, Space.SHARED, rank, mbarrier.offset, 0)


def _follows_init(w: Worker, mbarrier: Mbarrier) -> bool:
    """After fence.mbarrier_init, a relaxed arrival is enough."""
    init, initialiser = mbarrier.init, mbarrier.initialiser
    passed = clock_of(w, w.lanes)[w.launch.first_passed + initialiser]
    if not w.launch.is_checked or init <= min(passed, (w.cluster.warps + initialiser).inits_fenced):
        return True
    return order_of_lanes(w, w.lanes, ALL, w.cluster.order, initialiser, init, False) == ORDERED
