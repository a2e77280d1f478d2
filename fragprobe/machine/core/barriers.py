"""The barriers of a block and of a cluster.

As on the hardware, a thread first waits for the living lanes of its warp, and then the warp arrives.
"""

from typing import Annotated

from fragprobe.ir.codes import ALL, RANK_SHIFT, WARP, Barrier, Code, Order, Scope
from fragprobe.ir.rules import Basic
from fragprobe.machine.c import ON_STACK, Words, u32
from fragprobe.machine.core.clocks import clear_clock, copy_clock, join, tick_at_sync
from fragprobe.machine.core.flags import arrive_relaxed
from fragprobe.machine.core.lanes import (
    advance,
    fill_lanes,
    fill_result,
    guarded_lanes,
    lanes_equal_to,
    source,
    source_of,
    split,
)
from fragprobe.machine.core.log import log_sync
from fragprobe.machine.core.native import (
    count_bits,
    first_lane,
    inlined,
    is_rare,
    lane_flag,
    memcpy,
    memset,
    size_of,
    true_lanes,
)
from fragprobe.machine.core.ranges import widened
from fragprobe.machine.core.reports import ask, fault
from fragprobe.machine.core.undefined import named_origin, origin_of, require_defined, spoil
from fragprobe.machine.core.views import join_lanes, learn, meet
from fragprobe.machine.core.visits import require_visits_over
from fragprobe.machine.records.log import CLUSTER_BARRIER, FIRST_BLOCK_BARRIER, Event
from fragprobe.machine.records.program import COMPUTED
from fragprobe.machine.records.reports import Topic
from fragprobe.machine.records.state import (
    BARRIER_COUNT,
    Block,
    BlockBarrier,
    Group,
    Outcome,
    Stage,
    Votes,
    Warp,
    Worker,
)

FIRST_IS_BEHIND, SECOND_IS_BEHIND = 1, 2
"""Answers about two barriers: whether every path from one leads to the other."""


def barrier(w: Worker) -> int:
    warp, group = w.warp, w.group
    if group.stage == Stage.RELEASED:
        group.stage = Stage.NEW
        fill_result(w, 0, warp.votes.yes)
        fill_result(w, 1, warp.votes.voters)
        if is_rare(warp.votes.origin != 0) and w.op.result_count:
            _spoil_votes(w, warp.votes)
        return Outcome.NEXT
    if group.stage == Stage.NEW:
        _check_operands(w)
        if _is_for_whole_block(w, warp, group):
            _notice_skips(w)
        if _has_gathered(w):
            _arrive(w)
            if w.cluster.steps_left > 0:
                w.cluster.steps_left -= 1
                w.cluster.has_stepped = w.steps_aside = True
            elif w.op.mode & Barrier.WAITS:
                _rest(warp)
            return Outcome.REGROUPED
    if warp.block.has_lost_skipper and _is_for_whole_block(w, warp, group):
        _refuse_skip(w)
    return Outcome.BLOCKED


def _count_votes(w: Worker, group: Group, votes: Votes) -> None:
    op = w.launch.ops + group.place
    yes = group.lanes & true_lanes(source_of(w.warp, group, op, 2))
    undefined = group.lanes & w.warp.undefined_lanes[group.base + op.c]
    votes.yes += count_bits(yes)
    if is_rare(undefined != 0):
        votes.undefined_yes += count_bits(undefined & yes)
        votes.undefined_no += count_bits(undefined & ~yes)
        votes.origin = named_origin(w, origin_of(w.warp, group.base + op.c)) | COMPUTED


def _spoil_votes(w: Worker, votes: Votes) -> None:
    """The count gets a range, by which one defined vote can decide an `and` or an `or`."""
    register = w.group.base + w.op.d
    spoil(w.warp, register, w.lanes, votes.origin)
    fill_lanes(w.warp.ranges + WARP * register, widened(0, votes.undefined_yes, votes.undefined_no), w.lanes)


def _rest(warp: Warp) -> None:
    """The last warp to arrive does not run ahead, so that reports name the lowest warp that is at fault."""
    for place in range(warp.group_count):
        (warp.groups + place).is_resting = True


def _check_operands(w: Worker) -> None:
    require_defined(w, 0, 2, Basic.UNDEFINED_SYNC)
    numbers, counts = source(w, 0), source(w, 1)
    wrong: u32 = 0
    for lane in range(WARP):
        wrong |= (numbers[lane] // BARRIER_COUNT | counts[lane] % WARP) & lane_flag(w.lanes, lane)
    for lane in range(WARP if wrong else 0):
        if w.lanes >> lane & 1 and numbers[lane] >= BARRIER_COUNT:
            fault(w, Basic.BARRIER_NUMBER, u32(1) << lane, numbers[lane], 0)
        if w.lanes >> lane & 1 and counts[lane] % WARP:
            fault(w, Basic.BARRIER_COUNT, u32(1) << lane, counts[lane], 0)


def _is_at_barrier(w: Worker, warp: Warp, group: Group) -> bool:
    op = w.launch.ops + group.place
    is_here = op.code == Code.BARRIER and group.lanes != 0 and group.stage != Stage.RELEASED
    return is_here and guarded_lanes(warp, group, op) == group.lanes


def _is_for_whole_block(w: Worker, warp: Warp, group: Group) -> bool:
    return source_of(warp, group, w.launch.ops + group.place, 1)[first_lane(group.lanes)] == 0


def _has_gathered(w: Worker) -> bool:
    """Whether all living lanes of the warp are at a barrier of the same number."""
    warp = w.warp
    number = source(w, 0)[first_lane(w.lanes)]
    present: u32 = 0
    for place in range(warp.group_count):
        group = warp.groups + place
        if _is_at_barrier(w, warp, group):
            if w.op.mode & Barrier.ALIGNED and u32(group.place + group.sites) != w.site:
                if not group.is_resting:  # the fault is that of the lanes that come last
                    return False
                fault(w, Basic.TORN_BARRIER, w.lanes, 0, 0)
            present |= group.lanes & lanes_equal_to(
                source_of(warp, group, w.launch.ops + group.place, 0), number
            )
    return present == warp.alive


def _arrive(w: Worker) -> None:
    warp, block = w.warp, w.warp.block
    number = source(w, 0)[first_lane(w.lanes)]
    state = block.barriers + number
    if block.has_lost_skipper and _is_for_whole_block(w, warp, w.group):
        _refuse_skip(w)
    if state.arrivals == 0:
        state.count = source(w, 1)[first_lane(w.lanes)]
        state.site = w.site
        state.is_mixed = False
        clear_clock(w, state.clock)
    state.is_mixed = state.is_mixed or state.site != w.site or warp.group_count > 1
    state.arrivals += 1
    tick_at_sync(w, number, 0)
    meet(w, warp.alive, True)
    log_sync(w, warp, Event.SIGNAL, _name_in_log(block, state), 0)
    join(w, state.clock, warp.clock)
    waits = w.op.mode & Barrier.WAITS
    for place in range(warp.group_count):
        group = warp.groups + place
        if waits:
            group.stage = Stage.ARRIVED
            _count_votes(w, group, state.votes)
        else:
            advance(group)
    if waits:
        state.votes.voters += count_bits(warp.alive)
        state.warps |= u32(1) << warp.number % w.launch.warps_in_block
        warp.is_at_barrier = True
    w.cluster.has_moved = True
    _release_if_complete(w, block, state)


def _release_if_complete(w: Worker, block: Block, state: BlockBarrier) -> None:
    if state.arrivals == 0 or state.arrivals < (
        int(state.count // WARP) if state.count else block.living_warps
    ):
        return
    for number in range(
        w.launch.warps_in_block if state.count == 0 and block.living_warps < w.launch.warps_in_block else 0
    ):
        if (block.warps + number).alive == 0:  # it has waited for these to exit
            join(w, state.clock, (block.warps + number).clock)
            log_sync(w, block.warps + number, Event.SIGNAL, _name_in_log(block, state), 0)
    if count_bits(state.warps) == (w.launch.warps_in_block if state.count else block.living_warps):
        block.races.barriers += 1
        block.races.recent = 0
    while state.warps:
        warp = block.warps + first_lane(state.warps)
        state.warps &= state.warps - 1
        warp.is_at_barrier = False
        memcpy(warp.votes, state.votes, size_of(Votes))
        join(w, warp.clock, state.clock)
        log_sync(w, warp, Event.WAIT, _name_in_log(block, state), 0)
        for place in range(warp.group_count):
            (warp.groups + place).stage = Stage.RELEASED
            (warp.groups + place).is_resting = False
    state.arrivals = 0
    memset(state.votes, 0, size_of(Votes))


@inlined
def _name_in_log(block: Block, state: BlockBarrier) -> u32:
    number = (int(state) - int(block.barriers)) // size_of(BlockBarrier)
    return block.rank << RANK_SHIFT | FIRST_BLOCK_BARRIER + number


def _notice_skips(w: Worker) -> None:
    """Threads that go round a barrier release the others from a later one, and are then out of step.

    Some kernels stagger their warps like this on purpose, and make up for it at the end. So it is a fault
    only if those threads exit while the others still have a barrier to pass.
    """
    block = w.warp.block
    state = block.barriers + source(w, 0)[first_lane(w.lanes)]
    if w.warp.group_count == 1 and (state.arrivals == 0 or (state.site == w.site and not state.is_mixed)):
        return
    key: Annotated[Words, 2] = ON_STACK
    for number in range(w.launch.warps_in_block):
        warp = block.warps + number
        for place in range(warp.group_count if warp.is_at_barrier or warp == w.warp else 0):
            group = warp.groups + place
            key[0], key[1] = group.place + group.sites, w.site
            if key[0] != key[1] and _is_at_barrier(w, warp, group) and _is_for_whole_block(w, warp, group):
                order = int(ask(w, Topic.BARRIER_ORDER, key, 2))
                if order == FIRST_IS_BEHIND:
                    _mark_skippers(w.warp, w.lanes, key[0], key[1])
                elif order == SECOND_IS_BEHIND:
                    _mark_skippers(warp, group.lanes, key[1], key[0])


def _mark_skippers(warp: Warp, lanes: u32, skipped: u32, later: u32) -> None:
    if warp.skipping == 0:
        warp.skipped_sites[0] = skipped
        warp.skipped_sites[1] = later
    warp.skipping |= lanes


def _refuse_skip(w: Worker) -> None:
    block = w.warp.block
    for number in range(w.launch.warps_in_block):
        warp = block.warps + number
        if warp.skipping & ~warp.alive:
            w.warp = warp
            fault(
                w,
                Basic.BARRIERS_OUT_OF_STEP,
                warp.skipping & ~warp.alive,
                warp.skipped_sites[0],
                warp.skipped_sites[1],
            )


def arrive_in_cluster(w: Worker) -> None:
    warp = w.warp
    twice = w.lanes & (warp.cluster_arrived | warp.cluster_released)
    if twice:
        fault(w, Basic.SECOND_CLUSTER_ARRIVAL, twice, 0, 0)
    warp.cluster_arrived |= w.lanes
    tick_at_sync(w, 0, 0)
    if w.op.order == Order.RELAXED:
        arrive_relaxed(w, w.cluster.arrivals_clock, Scope.CLUSTER)
    else:
        join_lanes(w, w.cluster.arrivals_clock, w.lanes)
    log_sync(w, warp, Event.SIGNAL, CLUSTER_BARRIER, 0)
    w.cluster.has_arrivals = True
    w.changes += 1
    _release_cluster_if_complete(w)
    warp.has_ended_phase = warp.has_ended_phase or not w.cluster.has_arrivals


def wait_in_cluster(w: Worker) -> int:
    warp = w.warp
    released = w.lanes & warp.cluster_released
    if released == 0 or warp.has_ended_phase:  # the last to arrive does not run ahead
        w.cluster.has_moved |= released != 0
        return Outcome.BLOCKED
    warp.cluster_released &= ~released
    tick_at_sync(w, 0, 0)
    learn(w, released, w.cluster.barrier_clock)
    advance(split(warp, w.group, released))
    return Outcome.REGROUPED


def _release_cluster_if_complete(w: Worker) -> None:
    cluster = w.cluster
    for number in range(w.launch.warps_in_cluster):
        if (cluster.warps + number).alive & ~(cluster.warps + number).cluster_arrived:
            return
    for number in range(w.launch.warps_in_cluster):
        warp = cluster.warps + number
        if warp.cluster_arrived == 0:  # a thread that has exited counts as arrived
            join(w, cluster.arrivals_clock, warp.clock)
        log_sync(w, warp, Event.WAIT, CLUSTER_BARRIER, 0)
        warp.cluster_released |= warp.cluster_arrived
        warp.cluster_arrived = 0
    copy_clock(w, cluster.barrier_clock, cluster.arrivals_clock)
    cluster.has_arrivals = False


def exit_lanes(w: Worker) -> None:
    """The barriers no longer wait for them."""
    warp, block = w.warp, w.warp.block
    warp.alive &= ~w.lanes
    w.group.lanes &= ~w.lanes
    w.changes += 1
    if warp.skipping & w.lanes:
        block.has_lost_skipper = True
        for number in range(BARRIER_COUNT):
            if (block.barriers + number).warps and (block.barriers + number).count == 0:
                _refuse_skip(w)
    if warp.alive == 0:
        meet(w, ALL, True)
        block.living_warps -= 1
        w.cluster.living_warps -= 1
        if block.living_warps == 0:
            require_visits_over(w, block)
        for number in range(BARRIER_COUNT if block.living_warps else 0):
            _release_if_complete(w, block, block.barriers + number)
    if w.cluster.has_arrivals:
        _release_cluster_if_complete(w)
