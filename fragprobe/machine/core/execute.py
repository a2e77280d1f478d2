"""Run the lanes of one warp. The group that is earliest in the program goes first, so that all meet again."""

from fragprobe.ir.codes import (
    ALL,
    FIRST_ARITHMETIC,
    FIRST_BULK,
    FIRST_MATRIX,
    WARP,
    Code,
    Engine,
    Order,
    Space,
    Update,
)
from fragprobe.ir.rules import Basic
from fragprobe.machine.c import NULL, Words, u32
from fragprobe.machine.core.arithmetic import compute
from fragprobe.machine.core.atomics import atomic
from fragprobe.machine.core.barriers import arrive_in_cluster, barrier, exit_lanes, wait_in_cluster
from fragprobe.machine.core.bounds import run_bounds_check
from fragprobe.machine.core.bulk import run_bulk_operation
from fragprobe.machine.core.calls import call, grow_stack, return_to_caller
from fragprobe.machine.core.collectives import collective, come_together
from fragprobe.machine.core.commits import await_groups, commit
from fragprobe.machine.core.detours import end_detours, follow_undefined_guard
from fragprobe.machine.core.flags import fence, fence_proxy
from fragprobe.machine.core.footprints import control_dependency
from fragprobe.machine.core.lanes import (
    advance,
    fill_result,
    focus,
    lanes_equal_to,
    source,
    split,
    wide_source,
)
from fragprobe.machine.core.loads import load
from fragprobe.machine.core.log import log_sources
from fragprobe.machine.core.look_ups import look_up
from fragprobe.machine.core.matrix import run_matrix_operation
from fragprobe.machine.core.mbarriers import initialise_mbarrier, test_mbarriers, update_mbarriers
from fragprobe.machine.core.native import first_lane, inlined, is_rare, memcpy, size_of, true_lanes
from fragprobe.machine.core.reports import breach, fault, leave
from fragprobe.machine.core.spreading import spread_undefined
from fragprobe.machine.core.stores import store
from fragprobe.machine.core.trail import add_jump_step, end_load_step
from fragprobe.machine.core.undefined import require_defined
from fragprobe.machine.records.marks import Mark
from fragprobe.machine.records.program import Op
from fragprobe.machine.records.reports import Status
from fragprobe.machine.records.state import Group, Outcome, Stage, Warp, Worker
from fragprobe.machine.records.trail import NO_TARGET

_NOWHERE = 0xFFFF_FFFF
_LONGEST_TURN = 1 << 16
"""After this many operations a loop lets the others run, even if it seems to be working."""
_CALL_LENGTH = 32
"""The operations that a call counts as."""


def run_warp(w: Worker, warp: Warp) -> None:
    """Until each group has ended, waits or has had its turn, or the worker has a status.

    A status only interrupts the turn. Which worker makes a note or asks a question depends on the checks
    and on the cores, and the order of the warps must not.
    """
    while w.status == Status.RUNNING and not warp.is_at_barrier and not w.steps_aside:
        if warp.group_count > 1 or warp.detour_count:
            _merge_groups(warp)
        group = _earliest(warp)
        if group == NULL:
            return
        _run_group(w, warp, group, _next_meeting(warp, group))


def _merge_groups(warp: Warp) -> None:
    kept = 0
    for number in range(warp.group_count):
        group = warp.groups + number
        if warp.detour_count:
            end_detours(warp, group)
        twin = 0
        while twin < kept and not _can_merge(warp.groups + twin, group):
            twin += 1
        if twin < kept:
            if group.lanes:
                (warp.groups + twin).since = warp.latest_access
            (warp.groups + twin).lanes |= group.lanes
            (warp.groups + twin).is_resting = (warp.groups + twin).is_resting and (
                group.is_resting or group.lanes == 0
            )
        elif group.lanes:
            if kept != number:
                memcpy(warp.groups + kept, group, size_of(Group))
            kept += 1
    warp.group_count = kept


@inlined
def _can_merge(one: Group, other: Group) -> bool:
    return (
        one.place == other.place
        and one.sites == other.sites
        and one.base == other.base
        and one.stage == other.stage
        and one.depth == other.depth
    )


@inlined
def _earliest(warp: Warp) -> Group:
    best: Group = NULL
    for number in range(warp.group_count):
        group = warp.groups + number
        if (
            group.lanes
            and not group.is_resting
            and (
                best == NULL
                or group.depth > best.depth
                or (group.depth == best.depth and group.place < best.place)
            )
        ):
            best = group
    return best


@inlined
def _next_meeting(warp: Warp, own: Group) -> u32:
    """The first place ahead at which another group is, or a detour ends."""
    nearest: u32 = _NOWHERE
    for number in range(warp.group_count):
        group = warp.groups + number
        if group.base == own.base and own.place < group.place < nearest:
            nearest = group.place
    for number in range(warp.detour_count):
        if own.place < (warp.detours + number).detour.join < nearest:
            nearest = (warp.detours + number).detour.join
    return nearest


def _run_group(w: Worker, warp: Warp, group: Group, meeting: u32) -> None:
    """Up to a meeting, or until the groups may have changed."""
    focus(w, warp, group)
    ops, place, everyone = w.launch.ops, group.place, group.lanes
    registers, undefined = w.registers, w.undefined_lanes
    start = place
    while place != meeting:
        op, lanes = ops + place, everyone
        if op.guard:
            lanes &= true_lanes(registers + WARP * op.guard) ^ op.negation
            w.marks[place] |= Mark.GUARD_TRUE * (lanes != 0) | Mark.GUARD_FALSE * (lanes != everyone)
            if is_rare(undefined[op.guard] & everyone != 0):
                _enter(w, group, place, everyone)
                follow_undefined_guard(w)
                meeting = _next_meeting(warp, group)
            if lanes != everyone and op.code in (Code.STORE, Code.ATOMIC):
                add_jump_step(w, place, everyone & ~lanes, place + 1)
            if lanes == 0:
                place += 1
                continue
        if op.code >= FIRST_ARITHMETIC:
            done = compute(op, 1 if op.guard else meeting - place, registers, lanes, undefined, lanes)
            if is_rare(done == 0):
                _enter(w, group, place, lanes)
                spread_undefined(w)
                done = compute(op, 1, registers, lanes, undefined, 0)
            place += done
            continue
        if op.code == Code.JUMP:
            add_jump_step(w, place, lanes, op.number)
            w.budget -= place + 1 - start
            w.cluster.has_moved = True
            if is_rare(op.number <= place and warp.outer_jump <= place) and group.depth == 0:
                _count_round(w, warp, place, lanes)
            rests = op.number <= place and _ends_turn(w, place + 1 - op.number)
            if (
                lanes == everyone
                and op.number < meeting
                and not rests
                and warp.detour_count == 0
                and (op.number > place or warp.group_count == 1)
            ):
                place = start = op.number
                if w.status == Status.RUNNING:
                    continue
                group.place = place
                return
            group.place = place + 1
            jumping = split(warp, group, lanes)
            jumping.place, jumping.is_resting = op.number, rests
            return
        _enter(w, group, place, lanes)
        if op.waits and lanes != everyone:
            advance(split(warp, group, everyone & ~lanes))
            break
        if is_rare(w.flag_stamp != 0) and _waits_with_flag(w):
            break
        if is_rare(op.order != Order.WEAK) and _signals_again(w):
            group.is_resting = True
            break
        if is_rare(w.cluster.steps_left > 0) and _lets_another_go_first(w):
            break
        outcome = _run_operation(w)
        if outcome != Outcome.NEXT:
            w.budget -= place + 1 - start
            w.cluster.has_moved |= outcome == Outcome.REGROUPED or place != start
            group.is_resting |= outcome == Outcome.BLOCKED
            return
        place += 1
        if is_rare((w.cluster.steps_left > 0 and _steps_aside(w)) or w.status != Status.RUNNING):
            break
    group.place = place
    w.budget -= place - start
    w.cluster.has_moved = True


def _count_round(w: Worker, warp: Warp, place: u32, lanes: u32) -> None:
    """An outer loop's jump back lies after those of its inner loops, and of the loops before it."""
    if warp.outer_jump != place:
        warp.outer_jump, warp.looping_lanes = place, 0
    if warp.looping_lanes & lanes:
        w.marks[place] |= Mark.TAKEN_TWICE
        warp.outer_jump = place + 1  # there is no more to learn of it
        lanes = warp.looping_lanes = 0
    warp.looping_lanes |= lanes


def _lets_another_go_first(w: Worker) -> bool:
    """Before an operation: whether a warp that can run is earlier in the program, or as far and lower."""
    for number in range(w.launch.warps_in_cluster if _may_use_shared(w.op) else 0):
        warp = w.cluster.warps + number
        other = _earliest(warp) if warp.alive and not warp.is_at_barrier and warp != w.warp else Group(NULL)
        if (
            other != NULL
            and other.sites == w.group.sites
            and other.place < w.group.place + (number < w.warp.number)
        ):
            return _steps_aside(w)
    return False


def _waits_with_flag(w: Worker) -> bool:
    """Before an operation: whether it may use a flag, and the warp has made other accesses since the last.

    If the warp ran on, the next warp's first flag would order all of those, and so hide their races.
    """
    is_flag = w.op.order != Order.WEAK and w.op.code in (Code.LOAD, Code.STORE, Code.ATOMIC)
    w.steps_aside = is_flag and _may_use_shared(w.op) and w.warp.clock[w.warp.number] != w.flag_stamp
    return w.steps_aside


def _signals_again(w: Worker) -> bool:
    """Before an operation: whether one thread counts or stores on the flag that its cluster used last.

    Those who wait for the earlier signal must see it first. Or they would get both at once, and so seem to
    follow what came in between, as when a loop lacks one of its two barriers across the grid.
    """
    op, cluster = w.op, w.cluster
    is_signal = op.code == Code.STORE or (
        op.code == Code.ATOMIC and op.mode in (Update.ADD, Update.INCREMENT)
    )
    if not (is_signal and w.launch.signals) or op.space > Space.GLOBAL or w.lanes & w.lanes - 1:
        return False
    address = wide_source(w, 0, first_lane(w.lanes)) + op.number
    # Only once, since another warp of the cluster may poll the flag with an atomic in every round.
    w.warp.has_given_way = address == cluster.latest_signal and not w.warp.has_given_way
    cluster.gives_way |= w.warp.has_given_way
    cluster.latest_signal = address
    return w.warp.has_given_way


def _steps_aside(w: Worker) -> bool:
    if _may_use_shared(w.op):
        w.cluster.steps_left -= 1
        w.cluster.has_stepped = w.steps_aside = True
    return w.steps_aside


@inlined
def _may_use_shared(op: Op) -> bool:
    is_access = op.code in (Code.LOAD, Code.STORE, Code.ATOMIC, Code.MBARRIER_UPDATE)
    return op.engine != Engine.THREAD or (
        is_access and op.space in (Space.SHARED, Space.CLUSTER, Space.GENERIC)
    )


@inlined
def _enter(w: Worker, group: Group, place: u32, lanes: u32) -> None:
    group.place = place
    w.op = w.launch.ops + place
    w.site = u32(place + group.sites)
    w.lanes = lanes


@inlined
def _ends_turn(w: Worker, loop_length: int) -> bool:
    """At the end of an iteration: whether it only polled, or the loop has had its share of time."""
    only_polled = w.is_polling and w.changes == w.changes_at_loop
    w.is_polling = False
    w.changes_at_loop = w.changes
    w.turn_length += loop_length
    if is_rare(w.budget < -_LONGEST_TURN) and w.status == Status.RUNNING:  # its operations are slow ones
        w.status = Status.PAUSED
    return only_polled or w.turn_length > _LONGEST_TURN


@inlined
def _run_operation(w: Worker) -> int:
    op = w.op
    code = op.code
    if code == Code.LOAD:
        if is_rare(w.undefined_lanes[op.a] & w.lanes != 0):
            look_up(w)
        else:
            load(w)
        end_load_step(w)
    elif code == Code.STORE:
        store(w)
    elif code == Code.ATOMIC:
        atomic(w)
    elif code == Code.COLLECTIVE:
        return collective(w)
    elif code == Code.BARRIER:
        return barrier(w)
    elif code == Code.TOGETHER:
        return come_together(w)
    elif code == Code.MBARRIER_TEST:
        return test_mbarriers(w)
    elif code == Code.MBARRIER_UPDATE:
        update_mbarriers(w)
    elif code == Code.MBARRIER_INIT:
        initialise_mbarrier(w)
    elif code == Code.COMMIT:
        commit(w, op.engine)
    elif code == Code.AWAIT:
        await_groups(w, op.engine, op.number)
    elif code == Code.CLUSTER_ARRIVE:
        arrive_in_cluster(w)
    elif code == Code.CLUSTER_WAIT:
        return wait_in_cluster(w)
    elif code == Code.ACTIVE_LANES:
        fill_result(w, 0, w.lanes)
    elif code == Code.REQUIRE:
        _require(w)
    elif code == Code.CHECK_BOUNDS:
        run_bounds_check(w)
    elif code == Code.CLOCK:
        _read_clock(w)
    elif code == Code.LOG:
        log_sources(w)
    elif code == Code.GROW_STACK:
        grow_stack(w)
    elif code == Code.FENCE:
        fence(w)
    elif code == Code.PROXY_FENCE:
        fence_proxy(w)
    elif code == Code.GRID_DEPENDENCY:
        control_dependency(w)
    elif code == Code.HOST:
        if w.group.stage != Stage.RELEASED:
            leave(w, Status.HOST)
        w.group.stage = Stage.NEW
    elif code in (Code.JUMP_TABLE, Code.CALL, Code.RETURN, Code.EXIT):
        return _jump(w)
    elif code >= FIRST_MATRIX:
        return run_matrix_operation(w)
    elif code >= FIRST_BULK:
        return run_bulk_operation(w)
    return Outcome.NEXT


def _jump(w: Worker) -> int:
    if w.lanes != w.group.lanes:
        advance(split(w.warp, w.group, w.group.lanes & ~w.lanes))
    elif w.op.code == Code.EXIT:
        add_jump_step(w, w.group.place, w.lanes, NO_TARGET)
        exit_lanes(w)
    elif w.op.code == Code.RETURN:
        add_jump_step(w, w.group.place, w.lanes, NO_TARGET)
        return_to_caller(w)
    elif w.op.code == Code.CALL:
        call(w)  # a recursion is a loop too, but a call is no sign of polling
        w.group.is_resting = _ends_turn(w, _CALL_LENGTH) and w.turn_length > _LONGEST_TURN
    else:
        require_defined(w, 0, 1, Basic.UNDEFINED_BRANCH)
        entry = source(w, 0)[first_lane(w.lanes)]
        lanes = w.lanes & lanes_equal_to(source(w, 0), entry)
        if entry >= w.op.size:
            fault(w, Basic.BAD_JUMP, lanes, entry, w.op.size)
        target = Words(w.op.detail)[entry]
        w.marks[target] |= Mark.ENTERED
        rests = target <= w.group.place and _ends_turn(w, w.group.place + 1 - target)
        jumping = split(w.warp, w.group, lanes)
        jumping.place, jumping.is_resting = target, rests
    return Outcome.REGROUPED


def _require(w: Worker) -> None:
    broken = w.lanes & (true_lanes(source(w, 0)) ^ ALL)
    if broken:
        values = w.fault.values
        for place in range(1, w.op.source_count):
            values[place - 1] = source(w, place)[first_lane(broken)]
        if w.op.mode:
            breach(w, w.op.number, broken, values[0], values[1])
        else:
            fault(w, w.op.number, broken, values[0], values[1])


def _read_clock(w: Worker) -> None:
    """It only ever rises, and measures nothing."""
    w.is_polling = w.cluster.reads_clock = True
    longest: u32 = 0
    for lane in range(WARP):
        if w.lanes >> lane & 1:
            longest = max(longest, source(w, 0)[lane])
    now = pass_time(w, longest)
    fill_result(w, 0, now)
    fill_result(w, 1, now >> 32 & 0x7FFF_FFFF)


def pass_time(w: Worker, ticks: int) -> int:
    """Returns the clock. Naps steer the order of warps, so on several cores each cluster has its own."""
    if w.launch.communicates:
        w.clock += ticks
        return w.clock
    w.cluster.ticks += ticks
    w.clock = max(w.clock, w.cluster.ticks)
    return w.cluster.ticks
