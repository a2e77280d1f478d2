"""Keep the trail, and list the loads that had a race. `machine/unused.py` follows their values."""

from fragprobe.ir.codes import ALL, WARP
from fragprobe.ir.rules import EARLIER_WRITES, LATER_WRITES, Basic
from fragprobe.machine.c import Words, u32
from fragprobe.machine.core.native import inlined, is_rare, lane_flag
from fragprobe.machine.records.program import SITE_MASK
from fragprobe.machine.records.reports import Report, Status
from fragprobe.machine.records.state import Worker
from fragprobe.machine.records.trail import KEPT_STEPS, MOST_SUSPECTS, Step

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


@inlined
def end_load_step(w: Worker) -> None:
    """A load that took no stamp cannot have a race."""
    if w.stamp & SITE_MASK == w.site:
        _add_step(w, w.stamp, w.group.place, w.lanes)


@inlined
def add_jump_step(w: Worker, place: u32, lanes: u32, target: u32) -> None:
    _next_step(w).first = target
    _add_step(w, 0, place, lanes)


def suspect_load(w: Worker, report: Report, stamp: int, agent: int, writes: int) -> None:
    """For each race, with the stamp and the agent of the earlier access."""
    trail = w.trail
    if writes not in (LATER_WRITES, EARLIER_WRITES) or report.rule != Basic.RACE:
        report.matters = True
    if report.matters:
        return
    since = w.stamp
    if writes == LATER_WRITES:
        known = w.actor.known[agent] if agent < w.cluster.agent_count else 0
        since = known if known < stamp else 0
    else:
        stamp = w.stamp
    for number in range(max(0, trail.suspect_count - WARP), trail.suspect_count):
        suspect = trail.suspects + number
        if suspect.report == report and suspect.stamp == stamp:
            suspect.since = min(suspect.since, since)
            return
    if trail.suspect_count == MOST_SUSPECTS:
        report.matters = True
        return
    suspect = trail.suspects + trail.suspect_count
    suspect.report, suspect.stamp, suspect.since = report, stamp, since
    trail.suspect_count += 1
    trail.is_followed = True
    if trail.suspect_count == MOST_SUSPECTS // 4:
        _let_python_look(w)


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
