"""Choose the warp and the cluster that run next, and notice when none can.

Work goes in *rounds*, in which each warp of a cluster has a turn. A worker runs one cluster to its end,
unless that only polls memory. Then it steps aside for others, while a GPU would have room for those.
"""

from typing import Annotated

from fragprobe.ir.codes import WARP
from fragprobe.machine.c import NULL, ON_STACK, Words, u64
from fragprobe.machine.core.allocation import require_all_freed
from fragprobe.machine.core.clusters import create_cluster, start_cluster, take_order
from fragprobe.machine.core.execute import pass_time, run_warp
from fragprobe.machine.core.exits import require_copies_done
from fragprobe.machine.core.native import lane_flag
from fragprobe.machine.core.races import judge_clashing_copies
from fragprobe.machine.core.register_pool import require_whole_warpgroups
from fragprobe.machine.core.reports import ask
from fragprobe.machine.core.residency import has_room_for_cluster
from fragprobe.machine.records.reports import Status, Topic
from fragprobe.machine.records.state import Cluster, Warp, Worker

_PATIENCE = 8
"""Rounds in which nothing changes are common, so only a longer run of them is looked into."""
_TIMER_ROUNDS = 48
"""The clock doubles its stride in each idle round, so after this many any timer has run out."""
_MOST_POLLING_ROUNDS = 64


def run_clusters(w: Worker) -> None:
    """Until the worker has a status."""
    while w.status == Status.RUNNING:
        if w.cluster != NULL and w.cluster.living_warps == 0 and not w.cluster.is_stopping:
            _retire(w)
        if w.cluster == NULL and not _admit(w):
            w.status = Status.FINISHED
        elif w.budget <= 0:
            w.status = Status.PAUSED
        elif _run_round(w, w.cluster):
            cluster = w.cluster
            _end_round(w, cluster)
            cluster.turn = -1


def _admit(w: Worker) -> bool:
    """Start another cluster, if there is one, and make it the current one."""
    order = take_order(w)
    if order < 0:
        return False
    cluster = w.spare_clusters if w.spare_clusters != NULL else create_cluster(w)
    w.spare_clusters = cluster.following
    start_cluster(w, cluster, order)
    cluster.following = w.cluster.following if w.cluster != NULL else cluster
    if w.cluster != NULL:
        w.cluster.following = cluster
    w.cluster = cluster
    w.resident_count += 1
    w.budget -= w.launch.warps_in_cluster + w.launch.shared_end // 256
    return True


def _retire(w: Worker) -> None:
    cluster = previous = w.cluster
    while previous.following != cluster:
        previous = previous.following
    previous.following = cluster.following
    w.resident_count -= 1
    w.finished_clusters += 1
    w.cluster = cluster.following if w.resident_count else NULL
    cluster.following = w.spare_clusters
    w.spare_clusters = cluster


def _run_round(w: Worker, cluster: Cluster) -> bool:
    """False if it was interrupted."""
    if cluster.turn < 0:
        _begin_round(w, cluster)
    while cluster.turn < w.launch.warps_in_cluster:
        warp = cluster.warps + cluster.turn
        if warp.alive and not warp.is_at_barrier:
            if w.budget <= 0:
                return False
            run_warp(w, warp)
            if w.status != Status.RUNNING:
                return False
        w.is_polling = w.steps_aside = False
        w.flag_stamp = 0
        w.turn_length = 0
        cluster.turn += 1
    if cluster.has_stepped:
        cluster.turn, cluster.has_stepped = 0, False
        return False
    return True


def _end_round(w: Worker, cluster: Cluster) -> None:
    if cluster.is_stopping:
        w.status = Status.DEADLOCK
        return
    if cluster.living_warps == 0:
        require_all_freed(w)
        require_copies_done(w)
        judge_clashing_copies(w)
        require_whole_warpgroups(w)
        w.status = Status.CLUSTER_ENDED if cluster.has_notes else Status.RUNNING
        return
    # These come first, since a question starts this again.
    has_room = (cluster.has_polled or cluster.idle_rounds > 0) and has_room_for_cluster(w)
    fingerprint: u64 = 0
    is_idle = cluster.seen_changes == w.changes and cluster.idle_rounds >= _PATIENCE + _TIMER_ROUNDS
    for number in range(w.launch.warps_in_cluster if is_idle else 0):
        fingerprint = _mixed_with(w, cluster.warps + number, fingerprint)
    has_moved, has_polled, is_impatient = cluster.has_moved, cluster.has_polled, cluster.is_impatient
    cluster.has_moved = cluster.has_polled = cluster.is_impatient = False
    if not (has_moved or is_impatient):
        w.status = Status.DEADLOCK
        return
    _watch_idleness(w, cluster, has_polled, fingerprint)
    cluster.gives_up = cluster.idle_rounds > 0
    cluster.polling_rounds += has_polled
    if cluster.is_stuck and is_impatient and not cluster.waits_for_memory:
        cluster.gives_up = False  # so that the threads come to rest at their tests, for the report
        cluster.polling_rounds += 1
        if not has_moved or cluster.polling_rounds > _MOST_POLLING_ROUNDS:
            w.status = Status.DEADLOCK
    elif cluster.is_stuck or (w.launch.communicates and _keeps_polling(cluster, has_polled)):
        cluster.polling_rounds = 0
        if not (has_room and _admit(w)):
            w.cluster = cluster.following
            if _are_all_stuck(w):
                w.cluster = _first_resident(w)
                w.status = Status.ENDLESS_POLLING
    elif cluster.gives_way:
        w.cluster = cluster.following
    if cluster.gives_way:
        cluster.gives_way, cluster.latest_signal = False, 0


def _begin_round(w: Worker, cluster: Cluster) -> None:
    cluster.turn = 0
    for number in range(w.launch.warps_in_cluster):
        warp = cluster.warps + number
        warp.has_ended_phase = False
        for place in range(warp.group_count):
            (warp.groups + place).is_resting = False


def _keeps_polling(cluster: Cluster, has_polled: bool) -> bool:
    return (has_polled and cluster.idle_rounds > 1) or cluster.polling_rounds > _MOST_POLLING_ROUNDS


def _first_resident(w: Worker) -> Cluster:
    first = cluster = w.cluster
    for _ in range(w.resident_count):
        first = cluster if cluster.order < first.order else first
        cluster = cluster.following
    return first


def _watch_idleness(w: Worker, cluster: Cluster, has_polled: bool, fingerprint: u64) -> None:
    """Threads are stuck if they return to the same state while nothing changes that another could see."""
    if cluster.seen_changes != w.changes:
        cluster.seen_changes = w.changes
        cluster.idle_rounds = 0
        cluster.is_stuck = cluster.waits_for_memory = False
        return
    cluster.idle_rounds += 1
    rounds = cluster.idle_rounds - _PATIENCE
    if rounds <= 0:
        return
    cluster.waits_for_memory = cluster.waits_for_memory or has_polled
    if rounds <= _TIMER_ROUNDS:
        pass_time(w, int(cluster.reads_clock) << rounds)
        return
    cluster.is_stuck = cluster.is_stuck or (fingerprint == cluster.fingerprint and rounds > _TIMER_ROUNDS + 1)
    if rounds == _TIMER_ROUNDS + 1 or rounds & rounds - 1 == 0:  # Brent's way to find a cycle of any length
        cluster.fingerprint = fingerprint


def _mixed_with(w: Worker, warp: Warp, fingerprint: u64) -> u64:
    """Only registers that may still be read count, since a wait may leave the time in the others."""
    key: Annotated[Words, 2] = ON_STACK
    for number in range(warp.group_count):
        group = warp.groups + number
        key[0], key[1] = group.place + group.sites, group.base
        live = Words(ask(w, Topic.LIVE_REGISTERS, key, 2)) if group.lanes else Words(NULL)
        fingerprint = fingerprint * 1000003 + group.place * 33 + group.lanes
        for place in range(live[0] if group.lanes else 0):
            values = warp.registers + WARP * live[1 + place]
            for lane in range(WARP):
                fingerprint = fingerprint * 1000003 + (values[lane] & lane_flag(group.lanes, lane))
    for place in range(WARP * warp.local_stride if warp.alive else 0):
        fingerprint = fingerprint * 1000003 + warp.local.data[place]
    return fingerprint


def _are_all_stuck(w: Worker) -> bool:
    cluster = w.cluster
    for _ in range(w.resident_count):
        if not cluster.is_stuck or cluster.seen_changes != w.changes:
            return False
        cluster = cluster.following
    return True
