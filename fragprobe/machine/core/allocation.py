"""Allocate and free columns of tensor memory. Each block numbers them as if it were alone.

A pair has the same columns in both blocks, from when the first asks until both have freed them. The
ISA lets the first block wait for the second at both, and so it always does.
"""

from fragprobe.ir.codes import ALL, TENSOR_COLUMNS, TENSOR_LANES, WARP, Setting, Space
from fragprobe.ir.rules import Tensor
from fragprobe.machine.c import NULL, Bytes, u32
from fragprobe.machine.core.calls import make_register_room
from fragprobe.machine.core.clocks import tick
from fragprobe.machine.core.lanes import fill_result, source
from fragprobe.machine.core.native import count_bits, first_lane, memset, size_of
from fragprobe.machine.core.pages import create_races, reset_races
from fragprobe.machine.core.reports import allocate, breach, fault
from fragprobe.machine.core.residency import blocks_that_share, release_columns, reserve_columns
from fragprobe.machine.core.staging import FRESH_COLUMN, REGISTER_BYTES
from fragprobe.machine.records.matrix import ALLOCATION_UNIT, TensorMemory
from fragprobe.machine.records.state import Block, Outcome, Stage, Worker

QUARTERS = TENSOR_LANES // WARP
RACE_LANES = 16
"""Every operation takes whole groups of so many lanes, or nearly, so races are followed only for those."""
_UNITS = TENSOR_COLUMNS // ALLOCATION_UNIT


def tensor_memory_of(w: Worker, block: Block) -> TensorMemory:
    memory = TensorMemory(block.tensor_memory)
    if memory == NULL:
        memory = TensorMemory(allocate(w, size_of(TensorMemory)))
        memory.cells.block = block
        make_register_room(w, memory.cells, QUARTERS * TENSOR_COLUMNS)
        size = 4 * TENSOR_COLUMNS * TENSOR_LANES // RACE_LANES
        create_races(w, memory.races, size, Space.TENSOR, block.rank)
        block.tensor_memory = Bytes(memory)
    if memory.started != w.cluster.started:
        memory.started = w.cluster.started
        memory.allocated = memory.freed = 0
        memory.offered_count = memory.taken_count = memory.pair_operations = 0
        memory.latest_count = TENSOR_COLUMNS
        memory.has_relinquished = False
        reset_races(w, memory.races)
    return memory


def _peer(w: Worker) -> TensorMemory:
    """The block's own, unless the operation is that of a pair."""
    return tensor_memory_of(w, w.cluster.blocks + (w.warp.block.rank ^ w.op.mode))


def units_of(column: int, count: int) -> u32:
    """Those that some columns lie in. Past the last one, it has bits that are never allocated."""
    if column + count > TENSOR_COLUMNS:
        return ALL
    return (2 << (column + count - 1) // ALLOCATION_UNIT) - (1 << column // ALLOCATION_UNIT)


def _column_count(w: Worker) -> int:
    count = int(source(w, 0)[0])
    if count < ALLOCATION_UNIT or count > TENSOR_COLUMNS or count_bits(count) != 1:
        fault(w, Tensor.COLUMN_COUNT, 1, count, 0)
    return count


def allocate_columns(w: Worker) -> int:
    if w.group.stage == Stage.ARRIVED:
        return meet_peer(w)
    memory, peer, count = tensor_memory_of(w, w.warp.block), _peer(w), _column_count(w)
    if memory.has_relinquished:
        fault(w, Tensor.RELINQUISHED, 1, 0, 0)
    held = _held_by_warp(w, memory)
    rivals = min(blocks_that_share(w, w.launch.cluster_count), TENSOR_COLUMNS // held) if held else 1
    units = _find_units(w, memory, peer, count)
    if units == 0:
        return Outcome.BLOCKED
    if count > memory.latest_count:
        breach(w, Tensor.GROWING_ALLOCATION, 1, count, memory.latest_count)
    if rivals > 1 and rivals * held + count > TENSOR_COLUMNS:
        w.fault.values[2] = rivals
        breach(w, Tensor.HOLDS_AND_WAITS, 1, count, held)
    memory.latest_count = count
    for unit in range(first_lane(units), first_lane(units) + count_bits(units)):
        memory.owners[unit] = w.warp.number
        _follow_free(w, memory, unit)
        _follow_free(w, peer, unit)
    fill_result(w, 0, first_lane(units) * ALLOCATION_UNIT)
    w.changes += 1
    return meet_peer(w)


def _held_by_warp(w: Worker, memory: TensorMemory) -> int:
    """The columns that the warp itself has allocated, and so is unlikely to lose while it waits."""
    held: int = 0
    for unit in range(_UNITS):
        if (memory.allocated & ~memory.freed) >> unit & 1 and memory.owners[unit] == w.warp.number:
            held += ALLOCATION_UNIT
    return held


def _find_units(w: Worker, memory: TensorMemory, peer: TensorMemory, count: int) -> u32:
    """0 if the warp must wait."""
    if memory.taken_count < memory.offered_count:
        units = memory.offered[memory.taken_count % _UNITS]
        if count_bits(units) * ALLOCATION_UNIT != count:
            fault(w, Tensor.PAIR_DISAGREES, 1, count, count_bits(units) * ALLOCATION_UNIT)
        memory.taken_count += 1
        return units
    units = units_of(0, count)
    while units & (memory.allocated | peer.allocated):
        units <<= 1
    if units >> _UNITS:
        return 0
    w.cluster.waits_for_columns = not _reserve(w, memory, peer, count)
    if w.cluster.waits_for_columns:  # like a polling loop, it must let the other clusters run
        w.cluster.has_polled = w.cluster.has_moved = True
        return 0
    _take(w, memory, units)
    if peer != memory:
        _take(w, peer, units)
        peer.offered[peer.offered_count % _UNITS] = units
        peer.offered_count += 1
    return units


def _reserve(w: Worker, memory: TensorMemory, peer: TensorMemory, count: int) -> bool:
    if not reserve_columns(w, memory, count):
        return False
    if peer == memory or reserve_columns(w, peer, count):
        return True
    release_columns(w, memory, count)
    return False


def _follow_free(w: Worker, memory: TensorMemory, unit: int) -> None:
    """Columns are given out again only after they have been freed."""
    freer = memory.freers[unit]
    w.warp.clock[freer] = max(w.warp.clock[freer], memory.free_stamps[unit])


def may_still_be_allocated(w: Worker, memory: TensorMemory, units: u32) -> bool:
    """Whether each has been freed, but nothing makes the warp come after that."""
    for unit in range(_UNITS):
        stamp = memory.free_stamps[unit]
        if units >> unit & 1 and stamp <= max(w.warp.clock[memory.freers[unit]], w.cluster.started):
            return False
    return units >> _UNITS == 0


def meet_peer(w: Worker) -> int:
    """After the block's own part of an allocation or a free. This orders no accesses."""
    memory, rank = tensor_memory_of(w, w.warp.block), w.warp.block.rank ^ w.op.mode
    if w.group.stage == Stage.NEW:
        memory.pair_operations += w.op.mode
        w.cluster.has_moved = True
    is_first = _peer(w).pair_operations < memory.pair_operations
    if is_first and (w.cluster.blocks + rank).living_warps:  # one that has exited is reported for its leak
        w.group.stage = Stage.ARRIVED
        return Outcome.BLOCKED
    w.group.stage = Stage.NEW
    return Outcome.NEXT


def _take(w: Worker, memory: TensorMemory, units: u32) -> None:
    """Fresh columns hold NaN, as f32 and as f16, so that a kernel which counts on zeros goes wrong."""
    cells, count = memory.cells, count_bits(units) * ALLOCATION_UNIT
    memory.allocated |= units
    for unit in range(first_lane(units), first_lane(units) + count_bits(units)):
        memory.sites[unit] = w.site
        memory.owners[unit] = w.warp.number
    for quarter in range(QUARTERS):
        first = quarter * TENSOR_COLUMNS + first_lane(units) * ALLOCATION_UNIT
        memset(cells.registers + WARP * first, 0xFF, REGISTER_BYTES * count)
        memset(cells.undefined_bits + WARP * first, 0xFF, REGISTER_BYTES * count)
        for column in range(first, first + count):
            cells.undefined_lanes[column] = ALL
            cells.origins[column] = FRESH_COLUMN


def free_columns(w: Worker) -> None:
    memory, peer, count = tensor_memory_of(w, w.warp.block), _peer(w), _column_count(w)
    address = int(source(w, 1)[0])
    units = units_of(address, count)
    if address % ALLOCATION_UNIT or units & ~memory.allocated:
        w.fault.values[2] = memory.allocated
        fault(w, Tensor.NOT_ALLOCATED, 1, count, address)
    if units & memory.freed:
        fault(w, Tensor.FREED_TWICE, 1, count, address)
    memory.freed |= units
    tick(w)
    for unit in range(first_lane(units), first_lane(units) + count_bits(units)):
        memory.freers[unit], memory.free_stamps[unit] = w.warp.number, w.stamp
    release_columns(w, memory, count)
    if units & ~peer.freed == 0:
        memory.allocated &= ~units
        memory.freed &= ~units
        peer.allocated &= ~units
        peer.freed &= ~units
    w.changes += 1


def relinquish_columns(w: Worker) -> None:
    tensor_memory_of(w, w.warp.block).has_relinquished = True


def require_all_freed(w: Worker) -> None:
    """When a cluster has ended."""
    for rank in range(w.launch.settings[Setting.BLOCKS_IN_CLUSTER]):
        block = w.cluster.blocks + rank
        memory = TensorMemory(block.tensor_memory)
        if memory != NULL and memory.started == w.cluster.started and memory.allocated & ~memory.freed:
            w.warp = block.warps
            w.site = memory.sites[first_lane(memory.allocated & ~memory.freed)]
            fault(w, Tensor.LEAK, 1, memory.allocated, 0)
