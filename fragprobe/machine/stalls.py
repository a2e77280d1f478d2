"""Read from the core's state where the threads of a cluster are, and what they wait for."""

from collections.abc import Callable, Iterator

from fragprobe.ir.codes import RANK_SHIFT, WARP, Code, Opcode, Order, Setting, Space, Team
from fragprobe.ir.operation import Operation
from fragprobe.machine.observations import BarrierWait, Crowding, MaskWait, MbarrierState, TeamWait, Waiter
from fragprobe.machine.records.state import Group, Mbarrier, Stage, Warp
from fragprobe.machine.scene import Scene, first_lane, register_of

WaitReader = Callable[[Scene, Warp, Group, Operation], object]
WAIT_READERS: dict[Opcode, WaitReader] = {}
"""By the code of an operation that waits."""


def reads_wait(code: Code) -> Callable[[WaitReader], WaitReader]:
    return lambda function: WAIT_READERS.setdefault(code, function)


def groups_of(warp: Warp) -> Iterator[Group]:
    return (each for each in warp.groups.each(warp.group_count) if each.lanes)


def waiters(scene: Scene) -> list[Waiter]:
    """One for each place, in the order of the program."""
    cluster, found = scene.w.cluster, dict[int, Waiter]()
    for warp in cluster.warps.each(scene.w.launch.warps_in_cluster):
        for group in groups_of(warp):
            site, count = (group.place + group.sites) % 2**32, group.lanes.bit_count()
            if site in found:
                found[site] = found[site]._replace(threads=found[site].threads + count)
                continue
            place = scene.encoded.place(site)
            operation = place.operation
            read = WAIT_READERS.get(operation.code)
            is_waiting = group.is_resting or group.stage == Stage.ARRIVED
            wait = read(scene, warp, group, operation) if read and is_waiting else None
            found[site] = Waiter(
                place, scene.thread(cluster.number, warp.number, first_lane(group.lanes)), count, wait
            )
    return [found[site] for site in sorted(found, key=scene.encoded.path)]


def crowding(scene: Scene, unstarted: int) -> Crowding | None:
    """When all resident clusters poll. None if no other block could write what they read."""
    w, size, starved = scene.w, scene.launch.cluster_size, 0
    cluster = w.cluster
    for _ in range(w.resident_count):
        starved, cluster = starved + bool(cluster.waits_for_columns), cluster.following
    can_signal = any(map(_may_signal_blocks, scene.encoded.program.operations))
    if not (starved or (unstarted and can_signal and w.cluster.waits_for_memory)):
        return None
    return Crowding(w.launch.settings[Setting.MULTIPROCESSORS], w.resident_count * size, starved * size)


def _may_signal_blocks(operation: Operation) -> bool:
    is_write = operation.code in (Code.STORE, Code.ATOMIC) and operation.order != Order.WEAK
    return is_write and operation.space in (Space.GLOBAL, Space.GENERIC)


def mbarrier_state(scene: Scene, mbarrier: Mbarrier) -> MbarrierState:
    places = [scene.encoded.place(mbarrier.byte_sites[each]) for each in range(mbarrier.byte_site_count)]
    counts = mbarrier.expected, mbarrier.pending, mbarrier.bytes_expected, mbarrier.bytes_arrived
    return MbarrierState(mbarrier.offset, mbarrier.phase, *counts, places)


def _first_value(warp: Warp, group: Group, register: int) -> int:
    return int(register_of(warp, group, register)[first_lane(group.lanes)])


@reads_wait(Code.BARRIER)
def _at_barrier(scene: Scene, warp: Warp, group: Group, operation: Operation) -> object:
    number, count = (_first_value(warp, group, each) for each in operation.sources[:2])
    if count:
        return BarrierWait(number, count, WARP * (warp.block.barriers + number % 16).arrivals)
    operations, warps = (
        scene.encoded.program.operations,
        list(warp.block.warps.each(scene.launch.warps_in_block)),
    )
    arrived = sum(
        each.lanes.bit_count()
        for other in warps
        for each in groups_of(other)
        if operations[each.place].code == Code.BARRIER
        and _first_value(other, each, operations[each.place].sources[0]) == number
    )
    return BarrierWait(number, sum(each.alive.bit_count() for each in warps), arrived)


@reads_wait(Code.CLUSTER_WAIT)
def _at_cluster_barrier(scene: Scene, warp: Warp, group: Group, operation: Operation) -> object:
    warps = list(scene.w.cluster.warps.each(scene.w.launch.warps_in_cluster))
    arrived = sum((each.alive & each.cluster_arrived).bit_count() for each in warps)
    return BarrierWait(None, sum(each.alive.bit_count() for each in warps), arrived)


@reads_wait(Code.MBARRIER_TEST)
def _at_mbarrier(scene: Scene, warp: Warp, group: Group, operation: Operation) -> object:
    rank, offset = divmod(
        (_first_value(warp, group, operation.sources[0]) + operation.number) % 2**32, 1 << RANK_SHIFT
    )
    if rank >= scene.launch.cluster_size or offset not in scene.launch.shared_range:
        return None
    block = warp.block if operation.space == Space.SHARED else scene.w.cluster.blocks + rank
    return mbarrier_state(scene, mbarrier) if (mbarrier := block.mbarriers[offset // 8]) else None


@reads_wait(Code.COLLECTIVE)
def _at_collective(scene: Scene, warp: Warp, group: Group, operation: Operation) -> object:
    mask, came = _first_value(warp, group, operation.sources[0]), 0
    for other in groups_of(warp):
        theirs = scene.encoded.program.operations[other.place]
        if (theirs.code, theirs.mode) == (operation.code, operation.mode):
            masks = register_of(warp, other, theirs.sources[0])
            came |= other.lanes & sum(1 << lane for lane in range(WARP) if masks[lane] == mask)
    return MaskWait(mask, mask & warp.alive & ~came)


@reads_wait(Code.TOGETHER)
def _at_aligned(scene: Scene, warp: Warp, group: Group, operation: Operation) -> object:
    existing, alive, present = (each.bit_count() for each in (warp.existing, warp.alive, group.lanes))
    return TeamWait(WARP, existing, alive, present, operation.mode == Team.WARP)
