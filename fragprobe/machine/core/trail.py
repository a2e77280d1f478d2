"""Keep the trail, and list the loads that had a race. `machine/unused.py` follows their values."""

from fragprobe.ir.codes import ALL, WARP
from fragprobe.ir.rules import EARLIER_WRITES, LATER_WRITES, Basic
from fragprobe.machine.c import Words, u32
from fragprobe.machine.core.native import inlined, is_rare, lane_flag, memcpy
from fragprobe.machine.records.order import SYNCED
from fragprobe.machine.records.program import SITE_MASK
from fragprobe.machine.records.reports import Report, Status
from fragprobe.machine.records.state import Worker
from fragprobe.machine.records.trail import KEPT_STEPS, MOST_KNOWN_STAMPS, MOST_SUSPECTS, RacingWrite, Step

_STEPS_BETWEEN_LOOKS = KEPT_STEPS // 4


@inlined
def begin_load_step(w: Worker, lanes: u32, start: int, span: int) -> None:
    """With the bytes that some lanes of a load cover. If it has others too, those may be anywhere."""
    step = _next_step(w)
    step.first, step.last = start, start + (span if lanes == w.lanes else ALL) - 1


def begin_scattered_load_step(w: Worker, lanes: u32, offsets: Words) -> None:
    first: u32 = ALL
    last: u32 = 0
    for lane in range(WARP):
        first = min(first, offsets[lane] | ~lane_flag(lanes, lane))
        last = max(last, offsets[lane] & lane_flag(lanes, lane))
    begin_load_step(w, lanes, first, last - first + w.op.size)


def keep_loaded_bytes(w: Worker, lanes: u32, base: int, offsets: Words, size: int) -> None:
    """For the step of the current load."""
    loaded = w.trail.loaded + (w.trail.count & KEPT_STEPS - 1)
    loaded.stamp, loaded.base, loaded.size = w.stamp, base, size if lanes == w.lanes else 0
    memcpy(loaded.offsets, offsets, 4 * WARP)


@inlined
def end_load_step(w: Worker) -> None:
    """A load that took no stamp cannot have a race."""
    if w.stamp & SITE_MASK == w.site:
        _add_step(w, w.stamp, w.group.place, w.lanes)


@inlined
def add_jump_step(w: Worker, place: u32, lanes: u32, target: u32) -> None:
    _next_step(w).first = target
    _add_step(w, 0, place, lanes)


def may_be_unused(report: Report, writes: int) -> bool:
    """Only the race of a load with a write can be."""
    if writes not in (LATER_WRITES, EARLIER_WRITES) or report.rule != Basic.RACE:
        report.matters = True
    return not report.matters


def suspect_load(w: Worker, report: Report, stamp: int, since: int, lanes: u32) -> None:
    trail, cluster = w.trail, u32(w.cluster.first_step)
    for number in range(max(0, trail.suspect_count - WARP), trail.suspect_count):
        suspect = trail.suspects + number
        if suspect.report == report and suspect.stamp == stamp and suspect.cluster == cluster:
            suspect.since = min(suspect.since, since)
            suspect.lanes |= lanes
            return
    if _has_room(w, report, trail.suspect_count, 1, MOST_SUSPECTS):
        suspect = trail.suspects + trail.suspect_count
        suspect.report, suspect.stamp, suspect.since, suspect.lanes = report, stamp, since, lanes
        suspect.cluster = cluster
        trail.suspect_count += 1


def suspect_loads_before(w: Worker, report: Report, stamp: int, start: int, end: int, own_lanes: u32) -> None:
    """Of the bytes that the history's access writes. The load with the stamp is one of them."""
    trail, cluster = w.trail, u32(w.cluster.first_step)
    for number in range(max(0, trail.write_count - WARP), trail.write_count):
        write = trail.writes + number
        is_same = write.stamp == w.stamp and write.cluster == cluster and write.report == report
        if is_same and write.start == start and write.end == end and write.own_lanes == own_lanes:
            return
    if not _has_room(w, report, trail.write_count, 1, MOST_SUSPECTS):
        return
    write = trail.writes + trail.write_count
    write.report, write.load_stamp, write.stamp, write.step_count = report, stamp, w.stamp, trail.count
    write.start, write.end, write.own_lanes = start, end, own_lanes
    write.cluster, write.warp = cluster, w.warp.number
    previous = trail.writes + max(0, trail.write_count - 1)
    if previous != write and previous.stamp == write.stamp and previous.cluster == cluster:
        write.known, write.since = previous.known, previous.since
    elif _has_room(w, report, trail.known_count, w.launch.warps_in_cluster, MOST_KNOWN_STAMPS):
        _keep_knowledge(w, write)
    else:
        return
    trail.write_count += 1


def _keep_knowledge(w: Worker, write: RacingWrite) -> None:
    write.known, write.since = w.trail.known_stamps + w.trail.known_count, w.stamp
    w.trail.known_count += w.launch.warps_in_cluster
    for warp in range(w.launch.warps_in_cluster):
        known = max(w.cluster.started, w.history.known[SYNCED if warp == w.warp.number else warp])
        write.known[warp] = known
        if (w.cluster.warps + warp).latest_access > known:
            write.since = min(write.since, known)


def _has_room(w: Worker, report: Report, count: int, more: int, most: int) -> bool:
    """In one of the lists that Python empties. A race that does not fit counts as used."""
    if count + more > most:
        report.matters = True
        return False
    w.trail.is_followed = True
    if count + more >= most // 4:
        _let_python_look(w)
    return True


@inlined
def _next_step(w: Worker) -> Step:
    return w.trail.steps + (w.trail.count & KEPT_STEPS - 1)


@inlined
def _add_step(w: Worker, stamp: int, place: u32, lanes: u32) -> None:
    step = _next_step(w)
    step.stamp, step.cluster, step.warp = stamp, w.cluster.first_step, w.warp.number
    step.depth, step.place, step.lanes = w.group.depth, place, lanes
    w.trail.count += 1
    if is_rare(w.trail.is_followed) and w.trail.count % _STEPS_BETWEEN_LOOKS == 0:
        _let_python_look(w)


def _let_python_look(w: Worker) -> None:
    if w.status == Status.RUNNING:
        w.status = Status.NOTES
