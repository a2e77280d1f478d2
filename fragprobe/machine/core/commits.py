"""Commit groups, by which a thread waits for its asynchronous operations. Each lane has its own."""

from typing import Annotated

from fragprobe.ir.codes import ALL, ENGINE_COUNT, WARP, Engine, Watch
from fragprobe.machine.c import ON_STACK, Longs, u32
from fragprobe.machine.core.clocks import WARPS_IN_WARPGROUP, add_lanes, agent_of, tick_at_sync
from fragprobe.machine.core.lane_races import land_copies
from fragprobe.machine.core.views import choose_learners
from fragprobe.machine.records.state import KEPT_COMMITS, Commits, Warp, Worker


def start_commits(warp: Warp) -> None:
    for engine in range(ENGINE_COUNT):
        commits = warp.commits + engine
        commits.count = commits.finished = commits.issuers = 0
        commits.regulars = ALL


def commit(w: Worker, engine: int) -> None:
    tick_at_sync(w, 0, 0)
    commits = w.warp.commits + engine
    commits.count += 1
    commits.stamps[commits.count % KEPT_COMMITS] = w.warp.latest_wgmma if engine == Engine.WGMMA else w.stamp
    commits.lanes[commits.count % KEPT_COMMITS] = w.lanes
    commits.regulars &= w.lanes


def await_groups(w: Worker, engine: int, pending: int) -> None:
    """All but the latest `pending` of each lane's."""
    warp = w.warp
    commits = warp.commits + engine
    stamps: Annotated[Longs, WARP] = ON_STACK
    is_uniform = commits.issuers & ~(commits.regulars & w.lanes) == 0
    tick_at_sync(w, 0, commits.issuers & commits.regulars & w.lanes == 0 and not is_uniform)
    whole = (
        _finished(commits, commits.issuers, pending) if is_uniform else _by_lane(w, commits, pending, stamps)
    )
    if engine == Engine.CP_ASYNC and w.op.watch & Watch.LANES:
        land_copies(w, commits.finished, whole)
    commits.finished = max(commits.finished, whole)
    for number in range(choose_learners(w, w.group.lanes)):
        clock = w.learners[number]
        if engine == Engine.WGMMA:
            _finish_wgmma(w, clock, commits.finished)
            continue
        has_written = engine == Engine.TMA and not w.op.mode and w.launch.first_agents[Engine.TMA_WRITE] != 0
        for each in range(1 + has_written):
            agent = agent_of(w, warp, Engine.TMA_WRITE if each else engine)
            clock[agent] = max(clock[agent], whole)
            if not is_uniform:
                add_lanes(w, clock, agent, stamps)


def _finished(commits: Commits, lanes: u32, pending: int) -> int:
    """The stamp of the latest group of some lanes that is not pending, or 0."""
    oldest = max(1, commits.count - KEPT_COMMITS + 1)
    for number in range(commits.count, oldest - 1, -1):
        pending -= lanes & ~commits.lanes[number % KEPT_COMMITS] == 0
        if pending < 0 or number == oldest > 1:
            return commits.stamps[number % KEPT_COMMITS]
    return 0


def _by_lane(w: Worker, commits: Commits, pending: int, stamps: Longs) -> int:
    """Fill `stamps`, and return what holds for all lanes that have issued anything."""
    whole = w.stamp
    for lane in range(WARP):
        own = commits.issuers & u32(1) << lane
        stamps[lane] = _finished(commits, own, pending) if own & w.lanes else 0
        whole = min(whole, stamps[lane]) if own else whole
    return whole


def _finish_wgmma(w: Worker, clock: Longs, stamp: int) -> None:
    """A wgmma finishes for its whole warpgroup, and so only after all four warps have come to it.

    CUTLASS counts on both when it lets one thread release a stage.
    """
    first = w.warp.number - w.warp.number % w.launch.warps_in_block % WARPS_IN_WARPGROUP
    agent = w.launch.first_agents[Engine.WGMMA] + first
    clock[agent] = max(clock[agent], stamp)
    for other in range(first, min(first + WARPS_IN_WARPGROUP, w.launch.warps_in_cluster)):
        clock[other] = max(clock[other], stamp)


def release_issued(w: Worker, target: Longs) -> None:
    """An arrival by an engine stands for all that its lanes have issued to that engine."""
    agent, issuers = agent_of(w, w.warp, w.op.engine), (w.warp.commits + w.op.engine).issuers
    if issuers & ~w.lanes == 0:
        target[agent] = w.stamp
        return
    stamps: Annotated[Longs, WARP] = ON_STACK
    for lane in range(WARP):
        stamps[lane] = w.stamp if (issuers & w.lanes) >> lane & 1 else 0
    add_lanes(w, target, agent, stamps)
