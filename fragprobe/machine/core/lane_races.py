"""Find races between the lanes of one warp in shared memory.

A warp logs its accesses since its lanes last synced. Nearly always, a new one is clear of the other lanes'.
If it is not, or the log runs over, all go to an exact history until the next sync.
"""

from typing import Annotated

from fragprobe.ir.codes import WARP, Code, Engine, Scope, Setting, Space, Watch
from fragprobe.machine.c import NULL, ON_STACK, Bytes, Words, u32
from fragprobe.machine.core.lines import add_lanes_to_history, add_range_to_history
from fragprobe.machine.core.native import (
    first_lane,
    inlined,
    is_rare,
    lanes_differing,
    memcpy,
    size_of,
    true_lanes,
)
from fragprobe.machine.core.races import logged_offset
from fragprobe.machine.core.reports import allocate
from fragprobe.machine.core.trail import keep_loaded_bytes
from fragprobe.machine.core.views import clock_of
from fragprobe.machine.records.checks import BankUse
from fragprobe.machine.records.order import KEPT_ACCESSES, LINE_SHIFT, SYNCED, Kind, LaneAccess, Line, Plane
from fragprobe.machine.records.program import SITE_MASK
from fragprobe.machine.records.state import Worker


@inlined
def check_lanes(w: Worker, use: BankUse, kind: int, data: Bytes) -> None:
    """After a `tick`, and before the access takes effect. A plain write gives each lane's data."""
    warp, log = w.warp, w.warp.lane_log
    is_copy = w.op.engine == Engine.CP_ASYNC
    is_apart = w.group.lanes != warp.existing  # what the other lanes do meanwhile cannot be foreseen
    is_logged = w.op.watch & Watch.LANES != 0 or is_copy or is_apart
    if is_logged or (log.latest if kind & Kind.WRITES else log.latest_write) > warp.clock[SYNCED]:
        _check(w, use, kind | Kind.ASYNC * is_copy, data, is_logged)


def _check(w: Worker, use: BankUse, kind: int, data: Bytes, is_logged: bool) -> None:
    log = w.warp.lane_log
    access, start = _next_access(w), logged_offset(w, w.window.block.rank, use.start)
    access.stamp, access.start, access.end = w.stamp, start, start + use.span
    access.lanes, access.size, access.kind, access.has_repeats = use.lanes, w.op.size, kind, use.has_repeats
    memcpy(access.offsets, use.pattern, 4 * WARP)
    if w.op.code == Code.LOAD:
        keep_loaded_bytes(w, use.lanes, start, use.pattern, w.op.size)
    if log.spilled > w.warp.clock[SYNCED] or _may_clash(w, access):
        _spill(w)
        _add(w, access, data, False)
    if is_logged:
        previous = log.accesses + (log.count + KEPT_ACCESSES - 1) % KEPT_ACCESSES
        if kind & Kind.OBSERVES and log.count and _is_repeat(previous, access):
            previous.stamp = access.stamp  # or a loop that polls would flood the log
        else:
            log.count += 1
        if not kind & Kind.ASYNC:
            log.latest = w.stamp
            log.latest_write = w.stamp if kind & Kind.WRITES else log.latest_write


@inlined
def _is_repeat(old: LaneAccess, new: LaneAccess) -> bool:
    is_alike = (old.stamp ^ new.stamp) & SITE_MASK == 0 and old.start == new.start and old.lanes == new.lanes
    return is_alike and lanes_differing(old.offsets, new.offsets, 0) == 0


def check_copy_of_lane(w: Worker, lane: int, rank: int, offset: int, size: int, kind: int) -> None:
    """A bulk copy must follow the accesses of the warp's other lanes too."""
    log = w.warp.lane_log
    access = _next_access(w)
    offset = logged_offset(w, rank, offset)
    access.stamp, access.start, access.end = w.stamp, offset, offset + size
    access.lanes, access.size, access.kind = u32(1) << lane, size, kind | Kind.ASYNC
    access.offsets[lane] = 0
    if log.spilled > w.warp.clock[SYNCED] or _may_clash(w, access):
        _spill(w)
        _begin(w, access, False)
        add_range_to_history(w, offset, size, lane, NULL)
    log.count += 1


def land_copies(w: Worker, after: int, until: int) -> None:
    """Those of cp.async between two stamps have finished, and now count as writes of their own lanes."""
    log = w.warp.lane_log
    copy: Annotated[LaneAccess, 1] = ON_STACK
    end = log.count
    for number in range(max(0, end - KEPT_ACCESSES + 1), end):
        old = log.accesses + number % KEPT_ACCESSES
        if old.engine == Engine.CP_ASYNC and max(after, w.cluster.started) < old.stamp <= until:
            memcpy(copy, old, size_of(LaneAccess))
            access = _next_access(w)
            memcpy(access, copy, size_of(LaneAccess))
            access.stamp, access.kind = w.cluster.time | copy.stamp & SITE_MASK, Kind.WRITES
            access.engine = Engine.THREAD
            log.count += 1
            log.latest = log.latest_write = w.cluster.time | SITE_MASK
            if log.spilled > w.warp.clock[SYNCED]:
                _add(w, access, NULL, True)
                log.spilled = log.latest


@inlined
def _next_access(w: Worker) -> LaneAccess:
    """Its place in the log. It stays there only if it is counted."""
    log = w.warp.lane_log
    if is_rare(log.accesses == NULL):
        log.accesses = LaneAccess(allocate(w, KEPT_ACCESSES * size_of(LaneAccess)))
    access = log.accesses + log.count % KEPT_ACCESSES
    oldest = log.accesses + (log.count + 1) % KEPT_ACCESSES
    if is_rare(oldest.stamp > max(log.spilled, w.warp.clock[SYNCED])) and log.latest >= oldest.stamp:
        _spill(w)
    access.engine = w.op.engine
    return access


def _may_clash(w: Worker, access: LaneAccess) -> bool:
    log, synced = w.warp.lane_log, w.warp.clock[SYNCED]
    if (log.latest if access.kind & Kind.WRITES else log.latest_write) <= synced:
        return False
    for number in range(log.count - 1, max(-1, log.count - KEPT_ACCESSES), -1):
        old = log.accesses + number % KEPT_ACCESSES
        if old.stamp <= synced:
            break
        if old.start < access.end and access.start < old.end and not old.kind & Kind.ASYNC:
            conflicts = (
                old.kind | access.kind
            ) & Kind.WRITES != 0 and not old.kind & access.kind & Kind.STRONG
            if conflicts and _lanes_overlap(old, access):
                return True
    return False


def _lanes_overlap(old: LaneAccess, new: LaneAccess) -> bool:
    """Whether a lane of one has a byte of another lane of the other."""
    if old.start == new.start and old.size == new.size and new.lanes & ~old.lanes == 0:
        is_alike = lanes_differing(old.offsets, new.offsets, 0) & new.lanes == 0
        if is_alike and (not new.kind & Kind.WRITES or not old.has_repeats):
            return False
    flags: Annotated[Words, WARP] = ON_STACK
    lanes, reach = new.lanes, u32(old.size + new.size - 1)
    while lanes:
        lane = first_lane(lanes)
        lanes &= lanes - 1
        least = u32(new.start + new.offsets[lane] - old.start - old.size + 1)
        for other in range(WARP):
            flags[other] = -u32(u32(old.offsets[other] - least) < reach)
        if true_lanes(flags) & old.lanes & ~(u32(1) << lane):
            return True
    return False


def _spill(w: Worker) -> None:
    """The logged accesses have no clash among them."""
    log = w.warp.lane_log
    since = max(log.spilled, w.warp.clock[SYNCED])
    first = log.count
    while (
        first > max(0, log.count - KEPT_ACCESSES + 1)
        and (log.accesses + (first - 1) % KEPT_ACCESSES).stamp > since
    ):
        first -= 1
    for number in range(first, log.count):
        access = log.accesses + number % KEPT_ACCESSES
        if not access.kind & Kind.ASYNC:
            _add(w, access, NULL, True)
    log.spilled = log.latest = log.latest_write = w.cluster.time | SITE_MASK


def _add(w: Worker, access: LaneAccess, data: Bytes, is_quiet: bool) -> None:
    offsets: Annotated[Words, WARP] = ON_STACK
    for lane in range(WARP):
        offsets[lane] = u32(access.start) + access.offsets[lane]
    _begin(w, access, is_quiet)
    add_lanes_to_history(w, offsets, access.lanes, access.size, data)


def _begin(w: Worker, logged: LaneAccess, is_quiet: bool) -> None:
    history, access, log = w.history, w.history.access, w.warp.lane_log
    if log.lines == NULL:
        size = logged_offset(w, w.launch.settings[Setting.BLOCKS_IN_CLUSTER], 0)
        log.lines = Line(allocate(w, (size >> LINE_SHIFT) * size_of(Line)))
    rank = logged.start // logged_offset(w, 1, 0)
    history.lines = log.lines
    history.cell_shift = history.origin = 0
    history.base = -logged_offset(w, rank, 0)
    history.memory = Bytes(int((w.cluster.blocks + rank).shared.data) + history.base)
    history.space = Space.SHARED
    history.is_quiet = is_quiet
    history.known = clock_of(w, w.lanes)
    history.plane = Plane.ORDERED
    access.stamp = logged.stamp
    access.order = w.cluster.order
    access.agent = access.other_agent = w.warp.number
    access.kind = logged.kind
    access.variant = Scope.DEVICE if logged.kind & Kind.STRONG else 0
