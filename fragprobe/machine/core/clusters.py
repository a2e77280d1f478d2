"""Set up the state of a cluster. A worker keeps it from one cluster to the next."""

from fragprobe.ir.codes import ALL, WARP, Fixed, Setting, Space
from fragprobe.machine.c import Pointer, Words, u32
from fragprobe.machine.core.calls import make_register_room, make_stack_room, set_presets
from fragprobe.machine.core.clocks import new_clock
from fragprobe.machine.core.commits import start_commits
from fragprobe.machine.core.flags import forget_flags, signals_of
from fragprobe.machine.core.history import forget_entries
from fragprobe.machine.core.lanes import fill_lanes
from fragprobe.machine.core.memory import create_planes, reset_planes
from fragprobe.machine.core.native import fetch_and_add, memset, size_of
from fragprobe.machine.core.pages import create_races, reset_races
from fragprobe.machine.core.reports import allocate
from fragprobe.machine.core.trees import limit_merging
from fragprobe.machine.core.views import start_lanes
from fragprobe.machine.records.order import TREE, Signals
from fragprobe.machine.records.program import SITE_BITS
from fragprobe.machine.records.state import (
    BARRIER_COUNT,
    Block,
    Cluster,
    Group,
    Mbarrier,
    Votes,
    Warp,
    Worker,
)

_STEPS, _CLUSTERS_IN_STEP = 4096, 16
"""The warps of the first clusters start side by side, so that a race first shows in the program's order."""


def create_cluster(w: Worker) -> Cluster:
    launch = w.launch
    cluster = Cluster(allocate(w, size_of(Cluster)))
    cluster.blocks = Block(allocate(w, launch.settings[Setting.BLOCKS_IN_CLUSTER] * size_of(Block)))
    cluster.warps = Warp(allocate(w, launch.warps_in_cluster * size_of(Warp)))
    cluster.agent_mbarriers = Pointer[Mbarrier](allocate(w, 8 * launch.most_agents))
    cluster.arrivals_clock = new_clock(w)
    cluster.barrier_clock = new_clock(w)
    for rank in range(launch.settings[Setting.BLOCKS_IN_CLUSTER]):
        block = cluster.blocks + rank
        block.cluster = cluster
        block.rank = rank
        block.warps = cluster.warps + rank * launch.warps_in_block
        block.mbarriers = Pointer[Mbarrier](allocate(w, launch.shared_end + 8))
        block.visits = new_clock(w)
        block.visiting_lanes = Words(allocate(w, 4 * launch.warps_in_cluster))
        create_planes(w, block.shared, launch.shared_end)
        create_races(w, block.races, launch.shared_end, Space.SHARED, rank)
        for number in range(BARRIER_COUNT):
            (block.barriers + number).clock = new_clock(w)
        for number in range(launch.warps_in_block):
            _create_warp(w, block, number)
    return cluster


def _create_warp(w: Worker, block: Block, number: int) -> None:
    warp, sizes = block.warps + number, w.launch.settings + Setting.BLOCK_SIZE
    warp.block = block
    warp.number = block.rank * w.launch.warps_in_block + number
    warp.clock = new_clock(w)
    make_register_room(w, warp, w.launch.kernel.register_count)
    make_stack_room(w, warp, w.launch.kernel.local_size)
    for lane in range(WARP):
        thread = WARP * number + lane
        warp.existing |= u32(thread < sizes[0] * sizes[1] * sizes[2]) << lane
        for axis in range(3):
            warp.thread_indices[WARP * axis + lane] = thread % sizes[axis]
            thread //= sizes[axis]


def take_order(w: Worker) -> int:
    """That of a cluster that has not started, or -1 if none is left."""
    launch, order = w.launch, w.next_order
    if order % launch.clusters_at_once == 0:
        order = fetch_and_add(launch.next_cluster, launch.clusters_at_once)
    w.next_order = order + 1 if order + 1 < launch.cluster_count else 0
    return order if order < launch.cluster_count else -1


def cancel_cluster(w: Worker, index: Words) -> bool:
    """Fill `index` with that of its first block. Which one it is does not depend on the other workers."""
    at_once = w.launch.clusters_at_once
    if w.next_order % at_once == 0 or w.next_order // at_once != w.cluster.order // at_once:
        return False
    find_block_index(w, _number_of(w, take_order(w)), 0, index)
    w.finished_clusters += 1
    return True


def _number_of(w: Worker, order: int) -> int:
    return w.launch.chosen_clusters[order] if w.launch.chosen_clusters else order


def start_cluster(w: Worker, cluster: Cluster, order: int) -> None:
    launch = w.launch
    cluster.order = order
    cluster.first_step = w.trail.count
    cluster.ticks = 0
    cluster.number = _number_of(w, order)
    cluster.time += 2 << SITE_BITS
    cluster.started = cluster.time
    cluster.agent_count = launch.fixed_agents
    cluster.arrivals_clock[TREE] = cluster.barrier_clock[TREE] = 0
    cluster.has_history = cluster.gives_way = False
    cluster.latest_signal = cluster.latest_release = 0
    limit_merging(w, w.epoch != launch.epoch, order)
    if w.epoch != launch.epoch:
        w.epoch = launch.epoch
        forget_entries(w)
        forget_flags(w)
    if launch.observes:
        memset(signals_of(w, order), 0, size_of(Signals))
    cluster.living_warps = launch.warps_in_cluster
    cluster.turn = cluster.idle_rounds = cluster.polling_rounds = 0
    cluster.has_arrivals = cluster.has_notes = cluster.gives_up = False
    cluster.is_stuck = cluster.waits_for_memory = cluster.reads_clock = False
    cluster.has_moved = cluster.has_polled = cluster.is_impatient = False
    cluster.has_waited_for_grid = cluster.has_triggered = False
    cluster.seen_changes = -1
    cluster.steps_left = _STEPS if cluster.number < _CLUSTERS_IN_STEP else 0
    cluster.has_stepped = False
    for rank in range(launch.settings[Setting.BLOCKS_IN_CLUSTER]):
        _start_block(w, cluster.blocks + rank)
    for number in range(launch.warps_in_cluster):
        _start_warp(w, cluster.warps + number)


def find_block_index(w: Worker, cluster_number: int, rank: int, index: Words) -> None:
    """Blocks are counted through the grid cluster by cluster."""
    for axis in range(3):
        size = w.launch.settings[Setting.CLUSTER_SIZE + axis]
        clusters = w.launch.settings[Setting.GRID_SIZE + axis] // size
        index[axis] = cluster_number % clusters * size + rank % size
        cluster_number //= clusters
        rank //= size


def _start_block(w: Worker, block: Block) -> None:
    launch = w.launch
    block.number = block.cluster.number * launch.settings[Setting.BLOCKS_IN_CLUSTER] + block.rank
    find_block_index(w, block.cluster.number, block.rank, block.index)
    block.living_warps = launch.warps_in_block
    block.has_lost_skipper = False
    for number in range(BARRIER_COUNT):
        state = block.barriers + number
        state.warps = state.arrivals = 0
        memset(state.votes, 0, size_of(Votes))
    if launch.shared_end > launch.shared_start:
        reset_planes(block.shared, launch.shared_end)
        memset(block.shared.defined, 0xFF, launch.first_variable)
        reset_races(w, block.races)


def _start_warp(w: Worker, warp: Warp) -> None:
    kernel = w.launch.kernel
    warp.alive = warp.existing
    warp.group_count = 1
    warp.outer_jump = warp.looping_lanes = 0
    memset(warp.groups, 0, size_of(Group))
    warp.groups.lanes = warp.existing
    warp.detour_count = warp.sync_count = warp.latest_wgmma = 0
    warp.extra_registers = warp.register_changes = 0
    warp.has_fenced_registers = warp.has_given_way = False
    warp.skipping = warp.cluster_arrived = warp.cluster_released = 0
    warp.is_at_barrier = warp.has_ended_phase = False
    start_commits(warp)
    start_lanes(warp, warp.block.cluster.started)
    # Registers that nothing has set hold zeros, so that no result depends on which warp had them before.
    lasting = kernel.end_of_lasting - kernel.first_lasting
    memset(warp.registers + WARP * kernel.first_lasting, 0, 4 * WARP * lasting)
    memset(warp.undefined_lanes, 0, 4 * kernel.register_count)
    memset(warp.undefined_lanes + kernel.first_lasting, 0xFF, 4 * lasting)
    memset(warp.origins + kernel.first_lasting, 0, 8 * lasting)
    fill_lanes(warp.registers + WARP * Fixed.STACK, kernel.local_size, ALL)
    set_presets(w, warp, kernel, warp.registers, ALL)
    if warp.local_stride:
        reset_planes(warp.local, WARP * warp.local_stride)
