"""Vector clocks, after Mattern and Fidge: what each warp knows to have happened."""

from fragprobe.ir.codes import Engine
from fragprobe.machine.c import Longs
from fragprobe.machine.core.native import inlined
from fragprobe.machine.core.reports import allocate
from fragprobe.machine.records.program import SITE_BITS
from fragprobe.machine.records.state import KEPT_COMMITS, KEPT_SYNCS, Warp, Worker

WARPS_IN_WARPGROUP = 4


def new_clock(w: Worker) -> Longs:
    return Longs(allocate(w, 8 * w.launch.most_agents))


@inlined
def tick(w: Worker) -> None:
    """Time moves on. A warp's own accesses up to now are always in order."""
    w.cluster.time += 1 << SITE_BITS
    w.stamp = w.cluster.time | w.site
    w.warp.clock[w.warp.number] = w.stamp


def tick_at_sync(w: Worker, address: int, phase: int) -> None:
    tick(w)
    sync = w.warp.syncs + w.warp.sync_count % KEPT_SYNCS
    w.warp.sync_count += 1
    sync.stamp = w.stamp
    sync.mbarrier = address
    sync.phase = phase


def join(w: Worker, clock: Longs, other: Longs) -> None:
    """A clock need never be cleared: whatever an earlier cluster left in it is in the past."""
    for agent in range(w.cluster.agent_count):
        clock[agent] = other[agent] if other[agent] > clock[agent] else clock[agent]


@inlined
def agent_of(w: Worker, warp: Warp, engine: int) -> int:
    return w.launch.first_agents[engine] + warp.number


def commit(w: Worker, engine: int) -> None:
    tick_at_sync(w, 0, 0)
    commits = w.warp.commits + engine
    commits.count += 1
    commits.stamps[commits.count % KEPT_COMMITS] = w.warp.latest_wgmma if engine == Engine.WGMMA else w.stamp


def await_groups(w: Worker, engine: int, pending: int) -> None:
    """All but the latest `pending` of the warp's."""
    tick_at_sync(w, 0, 0)
    warp = w.warp
    commits = warp.commits + engine
    latest = commits.count - min(pending, KEPT_COMMITS - 1)
    if latest > 0:
        commits.finished = max(commits.finished, commits.stamps[latest % KEPT_COMMITS])
    if engine != Engine.WGMMA:
        _learn(warp, agent_of(w, warp, engine), commits.finished)
        return
    # A wgmma finishes for its whole warpgroup, and so only after all four warps have come to it.
    # CUTLASS counts on both when it lets one thread release a stage.
    first = warp.number - warp.number % w.launch.warps_in_block % WARPS_IN_WARPGROUP
    _learn(warp, w.launch.first_agents[engine] + first, commits.finished)
    for other in range(first, min(first + WARPS_IN_WARPGROUP, w.launch.warps_in_cluster)):
        _learn(warp, other, commits.finished)


def _learn(warp: Warp, agent: int, stamp: int) -> None:
    warp.clock[agent] = max(warp.clock[agent], stamp)


def fence_async_proxy(w: Worker) -> None:
    """The fence covers every write that precedes it, whichever warp made that."""
    tick(w)
    if w.launch.first_fenced:
        for other in range(w.launch.warps_in_cluster):
            w.warp.clock[w.launch.first_fenced + other] = w.warp.clock[other]
