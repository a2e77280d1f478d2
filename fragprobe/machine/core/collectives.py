"""How the lanes of a warp come together, and share values.

The members of a collective need not be at the same instruction: those with the same kind of operation and
the same mask meet wherever they are.
"""

from typing import Annotated

from fragprobe.ir.codes import ALL, WARP, Code, Collective, Team, Update
from fragprobe.ir.rules import Basic
from fragprobe.machine.c import ON_STACK, Words, i32, u32
from fragprobe.machine.core.atomics import updated
from fragprobe.machine.core.lanes import (
    advance,
    copy_lanes,
    fill_lanes,
    focus,
    guarded_lanes,
    lanes_equal_to,
    set_result,
    source,
    split,
)
from fragprobe.machine.core.native import (
    each_lane,
    first_lane,
    inlined,
    lane_flag,
    memset,
    permute,
    size_of,
    true_lanes,
)
from fragprobe.machine.core.reports import fault
from fragprobe.machine.core.terms import get_terms, keep_terms
from fragprobe.machine.core.undefined import (
    get_undefined,
    named_origin,
    new_origin,
    require_defined,
    set_undefined,
)
from fragprobe.machine.core.views import meet
from fragprobe.machine.records.program import COMPUTED, FROM_ABSENT_LANE, Op
from fragprobe.machine.records.state import Group, Meeting, Outcome, Worker


@inlined
def come_together(w: Worker) -> int:
    team = ALL if w.op.mode == Team.WARP else w.warp.alive
    if w.lanes != team:
        return Outcome.BLOCKED
    meet(w, team, False)
    return Outcome.NEXT


def collective(w: Worker) -> int:
    op, masks = w.op, source(w, 0)
    if w.lanes != ALL or lanes_equal_to(masks, ALL) != ALL or _has_undefined_inputs(w):
        return _meet(w)
    meet(w, ALL, op.mode == Collective.SYNC)
    meeting: Annotated[Meeting, 1] = ON_STACK
    _compute(
        w,
        meeting,
        ALL,
        masks,
        w.registers + WARP * op.b,
        w.registers + WARP * op.c,
        source(w, op.source_count - 1),
    )
    for place in range(op.result_count):
        copy_lanes(
            w.registers + WARP * op.results[place],
            Words(meeting.predicates) if place else Words(meeting.values),
            ALL,
        )
        w.undefined_lanes[op.results[place]] = 0
    return Outcome.NEXT


def _meet(w: Worker) -> int:
    warp, own = w.warp, w.group
    meeting: Annotated[Meeting, 1] = ON_STACK
    masks = source(w, 0)
    require_defined(w, 0, 1, Basic.UNDEFINED_SYNC)
    _require_membership(w, masks)
    memset(meeting, 0, size_of(Meeting))
    op, count = w.op, warp.group_count
    for number in range(count):
        if _is_at_same_kind(w, warp.groups + number, op):
            focus(w, warp, warp.groups + number)
            _contribute(w, meeting)
    focus(w, warp, own)
    complete = _complete_lanes(meeting, warp.alive)
    if complete == 0:
        return Outcome.BLOCKED
    inputs, left = meeting.inputs, complete
    while left:
        members = complete & inputs[first_lane(left)]
        meet(w, members, op.mode == Collective.SYNC)
        left &= ~members
    _compute(w, meeting, complete, inputs, inputs + WARP, inputs + 2 * WARP, inputs + 3 * WARP)
    _spread(w, meeting, complete)
    for number in range(count):
        group = warp.groups + number
        if _is_at_same_kind(w, group, op) and group.lanes & complete:
            focus(w, warp, split(warp, group, group.lanes & complete))
            _deliver(w, meeting)
            advance(w.group)
    return Outcome.REGROUPED


@inlined
def _has_undefined_inputs(w: Worker) -> bool:
    return (
        w.undefined_lanes[w.op.a]
        | w.undefined_lanes[w.op.b]
        | w.undefined_lanes[w.op.c]
        | w.undefined_lanes[w.op.sources[w.op.source_count - 1]]
        != 0
    )


def _is_at_same_kind(w: Worker, group: Group, op: Op) -> bool:
    other = w.launch.ops + group.place
    is_alike = (
        other.code == Code.COLLECTIVE
        and other.mode == op.mode
        and other.number == op.number
        and other.type == op.type
    )
    return is_alike and group.lanes != 0 and guarded_lanes(w.warp, group, other) == group.lanes


def _require_membership(w: Worker, masks: Words) -> None:
    outside: u32 = 0
    for lane in range(WARP):
        outside |= w.lanes & ~masks[lane] & u32(1) << lane
    if outside:
        fault(w, Basic.NOT_A_MEMBER, outside, masks[first_lane(outside)], 0)


def _contribute(w: Worker, meeting: Meeting) -> None:
    bits: Annotated[Words, WARP] = ON_STACK
    meeting.present |= w.lanes
    for place in range(w.op.source_count):
        copy_lanes(meeting.inputs + WARP * place, source(w, place), w.lanes)
        origin = get_undefined(w.warp, w.group.base + w.op.sources[place], w.lanes, bits) if place else 0
        if origin:
            meeting.origin = origin
            copy_lanes(meeting.undefined + WARP * place, bits, w.lanes)


def _complete_lanes(meeting: Meeting, alive: u32) -> u32:
    """Those whose living partners are all present too, with the same mask."""
    complete: u32 = 0
    left = meeting.present
    while left:  # a warp seldom has more than a few different masks
        mask = meeting.inputs[first_lane(left)]
        agreeing = left & lanes_equal_to(meeting.inputs, mask)
        if mask & alive & ~agreeing == 0:
            complete |= agreeing & mask
        left &= ~agreeing
    return complete


@inlined
def _compute(
    w: Worker, meeting: Meeting, present: u32, masks: Words, first: Words, second: Words, third: Words
) -> None:
    mode, values, predicates = w.op.mode, meeting.values, meeting.predicates
    if Collective.SHUFFLE_UP <= mode <= Collective.SHUFFLE_INDEX:
        _find_sources(mode, second, third, meeting.sources, predicates)
        permute(values, first, meeting.sources)
    elif mode == Collective.BALLOT:
        votes = true_lanes(first)
        for lane in range(WARP):
            values[lane] = votes & present & masks[lane]
            predicates[lane] = -u32(values[lane] == present & masks[lane])
    elif mode == Collective.MATCH:
        for lane in range(WARP):
            values[lane] = (
                lanes_equal_to(first, first[lane])
                & lanes_equal_to(second, second[lane])
                & present
                & masks[lane]
            )
            predicates[lane] = -u32(values[lane] == present & masks[lane])
    elif mode == Collective.ELECT:
        for lane in range(WARP):
            values[lane] = first_lane(present & masks[lane] | 0x8000_0000)
            predicates[lane] = -u32(values[lane] == lane)
    else:
        memset(values, 0, 4 * WARP)
        memset(predicates, 0, 4 * WARP)
        left: u32 = present if mode == Collective.REDUCE else 0
        while left:
            partners = present & masks[first_lane(left)]
            fill_lanes(values, _reduced(w, first, partners), partners)
            left &= ~partners


def _reduced(w: Worker, values: Words, lanes: u32) -> u32:
    total = values[first_lane(lanes)]
    for lane in range(first_lane(lanes) + 1, WARP):
        if lanes >> lane & 1:
            total = updated(total, values[lane], 4, w.op.number, w.op.type)
    return total


@inlined
def _find_sources(mode: int, operands: Words, limits: Words, sources: Words, in_range: Words) -> None:
    """The lane that each lane reads. If that is out of range, it reads itself."""
    is_up, is_down = -i32(mode == Collective.SHUFFLE_UP), -i32(mode == Collective.SHUFFLE_DOWN)
    is_butterfly, is_index = (
        -i32(mode == Collective.SHUFFLE_BUTTERFLY),
        -i32(mode == Collective.SHUFFLE_INDEX),
    )
    for lane in each_lane():  # without branches, so that it becomes vector code
        own, operand, segment = i32(lane), i32(operands[lane] & 31), i32(limits[lane] >> 8 & 31)
        bound: i32 = own & segment | limits[lane] & 31 & ~segment
        other: i32 = own - operand & is_up | own + operand & is_down | (own ^ operand) & is_butterfly
        other |= (own & segment | operand & ~segment) & is_index
        flag: i32 = -i32(other ^ is_up <= bound ^ is_up)
        in_range[lane] = flag
        sources[lane] = other & flag | own & ~flag


def _spread(w: Worker, meeting: Meeting, present: u32) -> None:
    """The undefined bits of the results replace those of the masks, which have none."""
    bits, masks, first = meeting.undefined, meeting.inputs, meeting.undefined + WARP
    steering = ~lanes_equal_to(first + WARP, 0) | ~lanes_equal_to(first + 2 * WARP, 0)
    spoiled = ~lanes_equal_to(first, 0)
    is_shuffle = Collective.SHUFFLE_UP <= w.op.mode <= Collective.SHUFFLE_INDEX
    has_absent = False
    for lane in range(WARP):
        partners = present & masks[lane]
        if is_shuffle:
            is_absent = present >> lane & ~partners >> meeting.sources[lane] & 1 != 0
            has_absent = has_absent or is_absent
            bits[lane] = ALL if is_absent else first[meeting.sources[lane]] | lane_flag(steering, lane)
        elif w.op.mode == Collective.BALLOT:
            bits[lane] = spoiled & partners
        elif w.op.mode == Collective.MATCH:  # each bit compares the lane's value with one other
            bits[lane] = partners & (spoiled | steering | lane_flag(spoiled | steering, lane))
        elif w.op.mode == Collective.REDUCE and w.op.number in (Update.AND, Update.OR, Update.XOR):
            bits[lane] = _logic_bits(w.op.number, meeting.inputs + WARP, first, partners)
        else:
            bits[lane] = -u32((spoiled | steering) & partners != 0)
    if meeting.origin == 0 and has_absent:
        meeting.origin = new_origin(w, FROM_ABSENT_LANE) | COMPUTED
    elif not is_shuffle:
        meeting.origin = named_origin(w, meeting.origin) | COMPUTED


def _logic_bits(update: int, values: Words, shadows: Words, lanes: u32) -> u32:
    """One defined zero decides a bit of an `and`, and one defined one a bit of an `or`."""
    some: u32 = 0
    decided: u32 = 0
    for lane in range(WARP):
        if lanes >> lane & 1:
            some |= shadows[lane]
            decided |= (values[lane] ^ -u32(update == Update.AND)) & ~shadows[lane]
    return some if update == Update.XOR else some & ~decided


def _deliver(w: Worker, meeting: Meeting) -> None:
    terms: Annotated[Words, WARP] = ON_STACK
    moved: Annotated[Words, WARP] = ON_STACK
    is_shuffle = Collective.SHUFFLE_UP <= w.op.mode <= Collective.SHUFFLE_INDEX
    if is_shuffle:
        get_terms(w, 1, terms)
        for lane in range(WARP):
            other = meeting.sources[lane]
            is_steered = meeting.undefined[2 * WARP + lane] | meeting.undefined[3 * WARP + lane] != 0
            moved[lane] = terms[other] if meeting.inputs[lane] >> other & 1 and not is_steered else 0
    set_result(w, 0, meeting.values)
    set_result(w, 1, meeting.predicates)
    set_undefined(w.warp, w.group.base + w.op.results[0], w.lanes, meeting.undefined, meeting.origin)
    if is_shuffle:
        keep_terms(w, 0, moved)
    if w.op.mode >= Collective.BALLOT:
        bits: Annotated[Words, WARP] = ON_STACK
        for lane in range(WARP):
            dissenters = meeting.present & meeting.inputs[lane] & ~meeting.values[lane]
            is_decided = w.op.mode != Collective.REDUCE and dissenters & ~meeting.undefined[lane] != 0
            bits[lane] = -u32(meeting.undefined[lane] != 0 and not is_decided)
        set_undefined(w.warp, w.group.base + w.op.results[1], w.lanes, bits, meeting.origin)
