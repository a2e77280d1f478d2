"""wgmma, the registers that it keeps busy, and the operands on which a team of threads must agree.

A wgmma takes effect once all four warps have come to it. The check for races learns when the kernel waits.
"""

from typing import Annotated

from fragprobe.ir.codes import ALL, WARP, Engine, Space
from fragprobe.ir.rules import LATER_WRITES, Basic, Tensor, Touch, Uniform
from fragprobe.machine.c import NULL, ON_STACK, Bytes, Longs, Pointer, Words, u64
from fragprobe.machine.core.clocks import WARPS_IN_WARPGROUP, agent_of, tick
from fragprobe.machine.core.commits import await_groups, commit
from fragprobe.machine.core.lanes import advance, focus, lanes_equal_to, source, source_of, wide_source
from fragprobe.machine.core.multiply import find_plan, multiply
from fragprobe.machine.core.native import count_bits, first_lane, inlined, memcpy
from fragprobe.machine.core.pages import begin_accesses, record_pieces
from fragprobe.machine.core.races import check_pieces, note_race
from fragprobe.machine.core.reports import ask, breach, fault, grown
from fragprobe.machine.core.staging import add_holder, clear_bench, stage_pieces, stage_registers
from fragprobe.machine.core.undefined import require_defined
from fragprobe.machine.core.views import meet
from fragprobe.machine.records.checks import Access
from fragprobe.machine.records.matrix import ROLE_COUNT, Bench, Plan, Role
from fragprobe.machine.records.program import SITE_MASK
from fragprobe.machine.records.reports import Topic
from fragprobe.machine.records.state import Group, Outcome, Stage, Warp, Worker

_READING, _WRITING, _UNFENCED, _MARKS = 0, 1, 2, 3
"""Each register has three marks in `Warp.busy`: the stamps of the last wgmma that forbids reading it and of
the last that forbids writing it, and the number of the wgmma.fence that its value needs."""


def require_uniform(w: Worker) -> None:
    groups: Annotated[Pointer[Group], 1] = ON_STACK
    groups[0] = w.group
    _require_agreement(w, w.warp, groups, 1, 0, w.op.source_count, w.op.number)


def _require_agreement(
    w: Worker, first: Warp, groups: Pointer[Group], count: int, place: int, words: int, name: int
) -> None:
    """On some sources of the current operation, among warps that follow each other."""
    differing: Annotated[Words, WARPS_IN_WARPGROUP] = ON_STACK
    threads = 0
    for number in range(count):
        differing[number] = 0
        for word in range(place, place + words):
            wanted = source_of(first, groups[0], w.op, word)[0]
            differing[number] |= ~lanes_equal_to(
                source_of(first + number, groups[number], w.op, word), wanted
            )
        threads += count_bits(differing[number])
    for number in range(count if threads else 0):
        if differing[number]:
            focus(w, first, groups[0])
            w.fault.values[2] = _value(w, place, words, 0)
            w.fault.values[3] = WARP * count
            w.fault.values[4] = threads
            focus(w, first + number, groups[number])
            own = _value(w, place, words, first_lane(differing[number]))
            fault(w, Tensor.NOT_UNIFORM, differing[number], name, own)


def _value(w: Worker, place: int, words: int, lane: int) -> u64:
    return wide_source(w, place, lane) if words == 2 else u64(source(w, place)[lane])


def multiply_in_warpgroup(w: Worker) -> int:
    own, warpgroup = w.warp, w.warp.number % w.launch.warps_in_block // WARPS_IN_WARPGROUP
    if w.lanes != ALL or (warpgroup + 1) * WARPS_IN_WARPGROUP > w.launch.warps_in_block:
        return Outcome.BLOCKED
    first, own_group = own.block.warps + warpgroup * WARPS_IN_WARPGROUP, w.group
    own_group.stage = Stage.ARRIVED
    meet(w, ALL, False)
    groups: Annotated[Pointer[Group], WARPS_IN_WARPGROUP] = ON_STACK
    for number in range(WARPS_IN_WARPGROUP):
        groups[number] = _arrived_group(first + number, own_group)
        if groups[number] == NULL:
            return Outcome.BLOCKED
    _multiply(w, first, groups)
    for number in range(WARPS_IN_WARPGROUP):
        if groups[number] != own_group:
            advance(groups[number])
    own_group.stage = Stage.NEW
    focus(w, own, own_group)
    w.changes += 1
    return Outcome.NEXT


@inlined
def _arrived_group(warp: Warp, like: Group) -> Group:
    for number in range(warp.group_count):
        group = warp.groups + number
        is_there = group.place == like.place and group.sites == like.sites
        if is_there and group.lanes == ALL and group.stage == Stage.ARRIVED:
            return group
    return Group(NULL)


def _multiply(w: Worker, first: Warp, groups: Pointer[Group]) -> None:
    focus(w, first, groups[0])
    plan, op = find_plan(w), w.op
    bench = clear_bench(w)
    bench.blocks, bench.block_count = first.block, 1
    for number in range(WARPS_IN_WARPGROUP):
        add_holder(bench, first + number, groups[number].base, ALL)
    for role in range(ROLE_COUNT):
        operand = plan.operands[role]
        if operand != NULL and operand.space == Space.SHARED:
            name: int = Uniform.A_DESCRIPTOR if role == Role.A else Uniform.B_DESCRIPTOR
            _require_agreement(w, first, groups, WARPS_IN_WARPGROUP, operand.source, 2, name)
            stage_pieces(w, bench, bench.staged + role, operand)
        elif operand != NULL and role != Role.C:
            stage_registers(w, bench, bench.staged + role, op.sources + operand.source, operand.count, ALL)
    last = op.source_count - 1
    require_defined(w, last, 1, Basic.UNDEFINED_BRANCH)
    _require_agreement(w, first, groups, WARPS_IN_WARPGROUP, last, 1, Uniform.SCALE_D)
    addends = op.sources + plan.operands[Role.C].source if source(w, last)[0] else Words(NULL)
    if w.launch.is_checked:
        _check_reads(w, bench, plan, first, groups)
        for number in range(WARPS_IN_WARPGROUP):
            focus(w, first + number, groups[number])
            _require_fence(w, addends)
            _keep_busy(w, plan, first + number, groups[number].base)
        focus(w, first, groups[0])
    multiply(w, bench, plan, addends, op.results)


def _check_reads(w: Worker, bench: Bench, plan: Plan, first: Warp, groups: Pointer[Group]) -> None:
    """Each warp needs its own rows of A, and all of B. Usually each of them may read all of both."""
    agent, races, common = agent_of(w, first, Engine.WGMMA), first.block.races, bench.clock
    a, b = bench.staged.pieces, (bench.staged + Role.B).pieces
    a_count, b_count = plan.operands[Role.A].count if a != NULL else 0, plan.operands[Role.B].count
    tick(w)
    memcpy(common, first.clock, 8 * w.cluster.agent_count)
    for number in range(WARPS_IN_WARPGROUP):
        clock = (first + number).clock
        clock[first.number + number] = w.stamp
        for other in range(w.cluster.agent_count):
            common[other] = min(common[other], clock[other])
    begin_accesses(w, races, Access.READ, agent, common)
    if record_pieces(w, 0, a, a_count) and record_pieces(w, 0, b, b_count):
        return
    share = a_count // WARPS_IN_WARPGROUP
    for number in range(WARPS_IN_WARPGROUP):
        focus(w, first + number, groups[number])
        tick(w)
        begin_accesses(w, races, Access.READ, agent, w.warp.clock)
        check_pieces(w, 0, a + number * share, share)
        check_pieces(w, 0, b, b_count)


def fence_registers(w: Worker) -> None:
    w.warp.register_fences += 1
    w.warp.has_fenced_registers, w.warp.has_unfenced_registers = True, False


def _require_fence(w: Worker, addends: Words) -> None:
    """Where ptxas would add one. It does not for the registers of A, which Triton fills after the fence."""
    warp = w.warp
    is_missing = not warp.has_fenced_registers
    if warp.has_unfenced_registers and addends != NULL:
        busy = _busy(w, warp, w.group.base)
        for place in range(w.op.result_count):
            is_missing = is_missing or busy[_MARKS * addends[place] + _UNFENCED] > warp.register_fences
    if is_missing:
        breach(w, Tensor.NO_WGMMA_FENCE, ALL, warp.has_fenced_registers, 0)
        fence_registers(w)


def _keep_busy(w: Worker, plan: Plan, warp: Warp, base: int) -> None:
    """Until the warp has waited, nothing may touch D, or write A."""
    busy, a, op, stamp = _busy(w, warp, base), plan.operands[Role.A], w.op, w.stamp
    warp.latest_wgmma = stamp
    for place in range(op.result_count):
        marks = busy + _MARKS * op.results[place]
        marks[_READING] = marks[_WRITING] = stamp
        marks[_UNFENCED] = 0
    for place in range(0 if a.space == Space.SHARED else a.count):
        busy[_MARKS * op.sources[a.source + place] + _WRITING] = stamp


@inlined
def _busy(w: Worker, warp: Warp, base: int) -> Longs:
    if warp.busy_room < warp.register_room:
        size = 8 * _MARKS
        warp.busy = Longs(grown(w, Bytes(warp.busy), size * warp.busy_room, size * warp.register_room))
        warp.busy_room = warp.register_room
    return warp.busy + _MARKS * base


def watch_registers(w: Worker) -> None:
    warp, op = w.warp, w.op
    busy = _busy(w, warp, w.group.base)
    read: int = 0
    written: int = 0
    overwritten: int = 0
    fence: int = 0 if op.mode else warp.register_fences + 1
    for place in range(op.number):
        marks = busy + _MARKS * op.sources[place]
        read, fence = max(read, marks[_READING]), max(fence, marks[_UNFENCED])
    for place in range(op.number, op.source_count):
        marks = busy + _MARKS * op.sources[place]
        written = max(written, marks[_WRITING])
        overwritten = max(overwritten, min(marks[_READING], marks[_WRITING]))  # an accumulator has both
        marks[_READING], marks[_UNFENCED] = read if op.mode else 0, fence
        warp.has_unfenced_registers = True
    finished = max((warp.commits + Engine.WGMMA).finished, w.cluster.started)
    if op.mode or max(read, written) <= finished:
        return
    # ptxas guards an accumulator with a wait of its own. It guards A only if it serialises every wgmma.
    if max(read, overwritten) > finished or ask(w, Topic.SERIAL_WGMMA, op.sources, 0) != NULL:
        touch: int = Touch.LOAD if read > finished else Touch.STORE
        breach(w, Tensor.NO_WGMMA_WAIT, w.lanes, max(read, written) & SITE_MASK, touch)
        commit(w, Engine.WGMMA)
        await_groups(w, Engine.WGMMA, 0)
    else:
        tick(w)
        note_race(w, Basic.RACE, written, agent_of(w, warp, Engine.WGMMA), 0, 0, 0, LATER_WRITES)
