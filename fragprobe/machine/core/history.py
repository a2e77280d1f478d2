"""Judge an access by the entries of its line, and enter it there.

Two accesses conflict if one writes, unless both are strong with scopes that include each other. An entry is
forgotten once a later one stands for it, as in FastTrack. Writes of the same value are no race.
"""

from fragprobe.ir.codes import ALL, WARP, Scope, Space, Watch
from fragprobe.ir.rules import EARLIER_WRITES, LATER_WRITES, Basic
from fragprobe.machine.c import NULL, Bytes, Pointer, Shorts, Words, u32, u64
from fragprobe.machine.core.clocks import lanes_in, part_in, stamp_in
from fragprobe.machine.core.native import (
    count_bits,
    first_lane,
    inlined,
    is_rare,
    leading_zeros,
    lowest_bit,
    memcpy,
    size_of,
)
from fragprobe.machine.core.races import count_race
from fragprobe.machine.core.reports import allocate
from fragprobe.machine.core.trail import may_be_unused, suspect_load, suspect_loads_before
from fragprobe.machine.core.views import IN_STEP, ORDERED, RACING, clock_of, followed_lanes, order_of_lanes
from fragprobe.machine.records.order import SAME_BYTES, SYNCED, TREE, Kind, Part, PastAccess, Plane
from fragprobe.machine.records.reports import Report
from fragprobe.machine.records.state import Worker

_ENTRIES_AT_ONCE = 1024
_MOST_ALIKE = 32
"""Of accesses of one kind to the same cells that are in no order, only so many are kept.

Those are the latest if they may excuse a race. Of others, half are the first.
"""
_CLASS = Kind.WRITES | Kind.STRONG | Kind.OBSERVES | Kind.ASYNC | Kind.OVERWRITTEN
_PLAIN_WRITE_BITS = Kind.WRITES | Kind.STRONG


def forget_entries(w: Worker) -> None:
    """For a new launch, in which all lines count as empty."""
    w.entries.free = w.entries.chunk = NULL


def new_entry(w: Worker, like: PastAccess, count: int) -> PastAccess:
    """Or room for several. The first entry of a chunk only points to the next chunk."""
    store = w.entries
    entry = store.free
    if entry != NULL and count == 1:
        store.free = entry.following
    else:
        if is_rare(store.chunk == NULL or store.used + count > _ENTRIES_AT_ONCE):
            link = Pointer[PastAccess](store.chunk) if store.chunk != NULL else Pointer[PastAccess](store)
            if link[0] == NULL:
                link[0] = PastAccess(allocate(w, _ENTRIES_AT_ONCE * size_of(PastAccess)))
            store.chunk, store.used = link[0], 1
        entry = store.chunk + store.used
        store.used += count
    if like != NULL:
        memcpy(entry, like, size_of(PastAccess))
    return entry


@inlined
def judge_entries(w: Worker, head: Pointer[PastAccess]) -> int:
    """Returns the number of those that had nothing to do with the access."""
    history, access = w.history, w.history.access
    history.added_kind = history.raced_equally = history.observed = history.overwritten = history.alike = 0
    history.is_needless = history.space == Space.SHARED and access.kind & Kind.ASYNC != 0  # `races` keeps it
    bystanders: int = 0
    link = head
    while link[0] != NULL:
        entry = link[0]
        if entry.cells & access.cells:
            _judge(w, head, entry, entry.cells & access.cells)
        else:
            bystanders += 1
        if entry.cells != 0:
            link = Pointer[PastAccess](entry)
        else:
            link[0] = entry.following
            if entry != history.line.own:
                entry.following = w.entries.free
                w.entries.free = entry
    if not history.is_needless:
        entry = PastAccess(history.line.own) if history.line.own.cells == 0 else new_entry(w, NULL, 1)
        memcpy(entry, access, size_of(PastAccess))
        entry.kind |= history.added_kind
        entry.following = head[0]
        head[0] = entry
    return bystanders


def _judge(w: Worker, head: Pointer[PastAccess], entry: PastAccess, cells: u64) -> None:
    access = w.history.access
    if w.history.space == Space.SHARED and entry.stamp <= w.warp.clock[SYNCED]:
        entry.cells = 0
    elif access.kind & _PLAIN_WRITE_BITS == Kind.WRITES:
        _overwrite(w, head, entry, cells)
    elif entry.kind & Kind.OVERWRITTEN:
        return
    elif (entry.kind | access.kind) & Kind.WRITES and not _are_morally_strong(w, entry):
        _check(w, head, entry, cells)
    elif entry.kind & Kind.WRITES and access.kind & Kind.WRITES and access.kind & Kind.OBSERVES:
        if access.variant <= entry.variant:  # an atomic follows the writes whose result it gets
            entry.cells &= ~cells
    elif entry.kind & _CLASS == access.kind and entry.variant == access.variant:
        if _is_followed(w, entry, False):
            entry.cells &= ~cells
            w.history.added_kind |= entry.kind & Kind.CROWDED
        else:
            _limit_crowd(w, entry)


@inlined
def _are_morally_strong(w: Worker, entry: PastAccess) -> bool:
    access, launch = w.history.access, w.launch
    scope = min(entry.variant, access.variant)
    if not entry.kind & access.kind & Kind.STRONG:
        return False
    if scope >= Scope.DEVICE or entry.order != access.order:
        return scope >= Scope.DEVICE
    rank = entry.agent % launch.warps_in_cluster // launch.warps_in_block
    return scope == Scope.CLUSTER or rank == w.warp.block.rank


def _limit_crowd(w: Worker, entry: PastAccess) -> None:
    """If clusters cannot order each other, two accesses from different ones stand for any number."""
    history, access = w.history, w.history.access
    if entry.cells != access.cells:
        return
    history.alike += 1
    history.added_kind |= entry.kind & Kind.CROWDED
    is_far = entry.order != access.order and not w.launch.signals
    excuses = entry.kind & Kind.OBSERVES != 0 or entry.kind & _PLAIN_WRITE_BITS == Kind.WRITES
    if history.alike == 1:
        history.latest_alike = entry
    elif history.alike == _MOST_ALIKE // 2:
        history.middle_alike = entry
    if history.alike > _MOST_ALIKE and (not excuses or _may_stand_for(w, access, entry.order)):
        if not excuses:
            following = history.middle_alike.following
            memcpy(history.middle_alike, entry, size_of(PastAccess))
            history.middle_alike.following = following
        entry.cells = 0
        history.added_kind |= Kind.CROWDED
    elif is_far and history.alike > 1 and not excuses:
        if history.is_needless:
            entry.cells = 0
        history.is_needless = history.is_needless or entry.order != history.latest_alike.order


@inlined
def _may_stand_for(w: Worker, kept: PastAccess, order: int) -> bool:
    """For a forgotten access that a cluster may follow. Without signals, that can only be its own.

    Standing for no later cluster keeps a crowd from excusing those that start after it.
    """
    return w.launch.signals or kept.order >= order


def _check(w: Worker, head: Pointer[PastAccess], entry: PastAccess, cells: u64) -> None:
    """An access other than a plain write, against one that it conflicts with."""
    history = w.history
    is_plain_write = entry.kind & _PLAIN_WRITE_BITS == Kind.WRITES
    needs_all = history.access.kind & Kind.WRITES != 0 or not is_plain_write
    order = _order(w, entry, cells, needs_all)
    if order == ORDERED:
        _require_proxy_fence(w, entry, cells)
        if is_rare(w.op.watch & Watch.READ_ONLY != 0):
            history.cell = lowest_bit(cells)
            report_entry(w, Basic.STALE_LOAD if entry.kind & Kind.WAS_READ else Basic.READ_ONLY_LOAD, entry)
        if is_plain_write and cells == history.access.cells and not needs_all:
            history.added_kind |= Kind.READ_BACK
        return
    cells &= ~_excused_cells(w, head, entry)
    order = _order(w, entry, cells, needs_all)
    if order == RACING and _lacks_only_acquire(w, entry):
        report_entry(w, Basic.RELAXED_FLAG, entry)
    else:
        _report(w, entry, order)


def _lacks_only_acquire(w: Worker, write: PastAccess) -> bool:
    """Whether an atomic saw the release, a barrier followed, and no cache can hold an older value."""
    block, known = w.warp.block, w.history.known
    if w.history.access.kind != 0 or write.kind & Kind.WAS_READ or not block.polls_by_atomic:
        return False
    observed = part_in(known, Part.OBSERVED + Scope.DEVICE)
    is_released = write.stamp <= stamp_in(w, observed, Plane.ORDERED, write.order, write.agent)
    return is_released and known[SYNCED] > block.latest_poll


def _excused_cells(w: Worker, head: Pointer[PastAccess], write: PastAccess) -> u64:
    """Where the access follows a write of the same value, or a strong read that got the write's value."""
    access, other = w.history.access, head[0]
    is_strong = write.kind & Kind.STRONG != 0
    excused: u64 = 0
    if not write.kind & Kind.WRITES or (access.kind & Kind.WRITES and not is_strong):
        return 0
    while other != NULL:
        cells: u64 = other.cells & write.cells & access.cells
        if is_strong:
            serves = other.kind & Kind.OBSERVES != 0 and not access.kind & Kind.STRONG
        else:
            serves = other.kind & (_PLAIN_WRITE_BITS | Kind.OVERWRITTEN) == Kind.WRITES
        is_crowd = other.kind & Kind.CROWDED != 0 and _may_stand_for(w, other, access.order)
        if cells and serves and (is_crowd or _order(w, other, cells, False) == ORDERED):
            excused |= cells
            if not is_strong and cells == access.cells:
                w.history.added_kind |= Kind.READ_BACK
        other = PastAccess(NULL) if is_strong and other == write else other.following
    return excused


def _overwrite(w: Worker, head: Pointer[PastAccess], entry: PastAccess, cells: u64) -> None:
    """For a plain write.

    If one thread clears a flag and sets it, another's setting repeats the value but may precede the
    clearing. So the write that a cell lost last is kept too.
    """
    history = w.history
    is_plain_write = entry.kind & _PLAIN_WRITE_BITS == Kind.WRITES
    history.added_kind |= entry.kind & Kind.WAS_READ if entry.kind & Kind.WRITES else Kind.WAS_READ
    if entry.kind & Kind.OVERWRITTEN:
        _report(w, entry, _order(w, entry, cells & history.raced_equally, True))
        entry.cells &= ~_changed_cells(w, cells) if entry.stamp != history.overwritten else ~u64(0)
        return
    order = _order(w, entry, cells, True)
    if order == ORDERED:
        _require_proxy_fence(w, entry, cells)
        history.observed |= cells if entry.kind & Kind.OBSERVES else 0
        changed: u64 = _changed_cells(w, cells) if is_plain_write else 0
        history.added_kind |= entry.kind & Kind.CROWDED if is_plain_write and changed == 0 else 0
        history.overwritten = entry.stamp if changed else history.overwritten
        if changed == entry.cells:
            entry.kind |= Kind.OVERWRITTEN
            return
        if changed:
            lost = new_entry(w, entry, 1)
            lost.cells, lost.kind = changed, entry.kind | Kind.OVERWRITTEN
            entry.following = lost
        entry.cells &= ~cells
        return
    racing: u64 = cells
    if (is_plain_write and entry.variant == history.access.variant) or entry.kind & Kind.READ_BACK:
        racing = _changed_cells(w, cells)
        history.raced_equally |= cells & ~racing if is_plain_write else 0
    elif entry.kind & Kind.STRONG:
        racing &= ~(_excused_cells(w, head, entry) | (history.observed if entry.kind & Kind.WRITES else 0))
    order = _order(w, entry, racing, True)
    if order == IN_STEP and not entry.kind & Kind.WRITES and _loses_update(w, entry):
        report_entry(w, Basic.LOST_UPDATE, entry)
    elif order == RACING and not entry.kind & Kind.WRITES and _has_passed(w, entry):
        report_entry(w, Basic.RELAXED_FLAG, entry)
    else:
        _report(w, entry, order)
    if is_plain_write and racing == 0:
        _limit_crowd(w, entry)
    elif order == RACING or is_plain_write:
        entry.cells &= ~racing


@inlined
def _loses_update(w: Worker, read: PastAccess) -> bool:
    """Lanes that read a cell together and write it together have each missed the others' writes."""
    cell = w.history.cell
    return count_bits(_lanes_at(read, cell) & _lanes_at(w.history.access, cell)) > 1


@inlined
def _has_passed(w: Worker, read: PastAccess) -> bool:
    knowledge = part_in(w.history.known, Part.KNOWN)
    return read.stamp <= stamp_in(w, knowledge, Plane.PASSED, read.order, read.agent)


def _changed_cells(w: Worker, cells: u64) -> u64:
    history = w.history
    new, old = history.data + history.line_offset, int(history.memory) + history.line_offset
    left: u64 = cells if history.has_data else 0
    while left:
        cell = lowest_bit(left)
        left &= left - 1
        if history.cell_shift == 2:
            is_same = Words(new)[cell] == Words(old)[cell]
        elif history.cell_shift == 1:
            is_same = Shorts(new)[cell] == Shorts(old)[cell]
        else:
            is_same = Bytes(new)[cell] == Bytes(old)[cell]
        cells ^= u64(is_same) << cell
    return cells


@inlined
def _lanes_at(entry: PastAccess, cell: int) -> u32:
    if entry.lane_shift == SAME_BYTES:
        return entry.lanes
    return u32(1) << first_lane(entry.lanes) + (cell - entry.first_cell >> entry.lane_shift)


@inlined
def _is_followed(w: Worker, entry: PastAccess, asks_tree: bool) -> bool:
    """By all lanes of the access, as is plain without a look at each. Else it may still be."""
    access, known = w.history.access, w.history.known
    if entry.order != access.order:
        return asks_tree and entry.stamp <= stamp_in(
            w, part_in(known, Part.KNOWN), Plane.ORDERED, entry.order, entry.agent
        )
    if entry.agent != w.warp.number:
        return entry.stamp <= max(known[entry.agent], known[entry.other_agent])
    if entry.stamp <= known[SYNCED]:
        return True
    cell = lowest_bit(entry.cells & access.cells)
    lanes = _lanes_at(entry, cell)
    is_alike = entry.lane_shift == access.lane_shift and lanes == _lanes_at(access, cell)
    return is_alike and (lanes & lanes - 1 == 0 or not asks_tree)


def _order(w: Worker, entry: PastAccess, cells: u64, needs_all: bool) -> int:
    """The worst over some cells, which goes to the history's `cell`."""
    history, access = w.history, w.history.access
    if cells == 0 or _is_followed(w, entry, True):
        return ORDERED
    is_own = entry.order == access.order and entry.agent == w.warp.number
    history.cell = lowest_bit(cells)
    if not is_own and w.warp.view_count == 0 and w.warp.clock[TREE] == 0:
        return RACING
    worst = ORDERED
    judged: u64 = 0
    while cells and worst != RACING:
        cell = lowest_bit(cells)
        cells &= cells - 1
        earlier, later = _lanes_at(entry, cell), _lanes_at(access, cell)
        if judged == u64(earlier) << 32 | later or (is_own and earlier == later and later & later - 1 == 0):
            continue
        judged = u64(earlier) << 32 | later
        order = order_of_lanes(w, later, earlier, entry.order, entry.agent, entry.stamp, needs_all)
        if order != ORDERED and entry.other_agent != entry.agent:
            order = order_of_lanes(w, later, earlier, entry.order, entry.other_agent, entry.stamp, needs_all)
        if order != ORDERED:
            worst, history.cell = order, cell
    return worst


@inlined
def _require_proxy_fence(w: Worker, entry: PastAccess, cells: u64) -> None:
    history = w.history
    if history.plane == Plane.ORDERED or entry.kind & Kind.ASYNC:
        return
    knowledge = part_in(clock_of(w, history.access.lanes), Part.KNOWN)
    if entry.stamp > stamp_in(w, knowledge, history.plane, entry.order, entry.agent) and not lanes_in(
        w, knowledge, history.plane, entry.order, entry.agent, entry.stamp
    ):
        history.cell = lowest_bit(cells)
        is_stale = history.plane == Plane.ASYNC and not history.access.kind & Kind.WRITES
        report_entry(w, Basic.NO_PROXY_FENCE if is_stale else Basic.CROSSED_PROXIES, entry)


@inlined
def _report(w: Worker, entry: PastAccess, order: int) -> None:
    if is_rare(order != ORDERED):
        report_entry(w, Basic.RACE if order == RACING else Basic.LANES_IN_STEP, entry)


def report_entry(w: Worker, rule: int, entry: PastAccess) -> None:
    """At the history's `cell`."""
    history = w.history
    writes: int = LATER_WRITES * (history.access.kind & Kind.WRITES) | EARLIER_WRITES * (
        entry.kind & Kind.WRITES
    )
    address = history.base + history.line_offset + (history.cell << history.cell_shift)
    if not history.is_quiet:
        w.conflict.order_plus_one = entry.order + 1
        rank = w.warp.block.rank
        report = count_race(w, rule, entry.stamp, entry.agent, history.space, rank, address, writes)
        if may_be_unused(report, writes):
            _suspect_lanes(w, report, entry)


def _suspect_lanes(w: Worker, report: Report, entry: PastAccess) -> None:
    """Those that have loaded the cells of a race, and are in no order with their write."""
    history, access = w.history, w.history.access
    cells: u64 = entry.cells & access.cells
    first, last = lowest_bit(cells), 63 - leading_zeros(cells)
    later = _lanes_between(access, first, last)
    if not access.kind & Kind.WRITES:
        suspect_load(w, report, w.stamp, w.stamp, _lanes_missing(w, later, entry, first, last))
    elif entry.agent >= w.launch.warps_in_cluster:  # a copy stores what it loads
        report.matters = True
    else:
        own_lanes: u32 = ALL if later & later - 1 else ~later
        line = history.line_offset + (history.base if history.space == Space.GLOBAL else 0)
        start, end = line + (first << history.cell_shift), line + (last + 1 << history.cell_shift)
        suspect_loads_before(w, report, entry.stamp, start, end, own_lanes * (entry.agent == w.warp.number))


def _lanes_between(entry: PastAccess, first: int, last: int) -> u32:
    """At the cells from one to another."""
    if entry.lane_shift == SAME_BYTES:
        return entry.lanes
    return u32(2 * u64(_lanes_at(entry, last)) - _lanes_at(entry, first))


def _lanes_missing(w: Worker, lanes: u32, write: PastAccess, first: int, last: int) -> u32:
    """Those of some lanes that do not follow the whole write of some cells."""
    writers = _lanes_between(write, first, last)
    for lane in range(WARP):
        if lanes >> lane & 1 and not writers & ~followed_lanes(
            w, lane, write.order, write.agent, write.stamp
        ):
            lanes &= ~(u32(1) << lane)
    return lanes
