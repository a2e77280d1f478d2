"""Allocate and free columns of tensor memory. Each block has all 512 to itself, as if alone on its SM.

A pair has the same columns in both blocks, from when the first asks until both have freed them.
"""

from fragprobe.ir.codes import ALL, TENSOR_COLUMNS, TENSOR_LANES, WARP, Setting, Space
from fragprobe.ir.rules import Tensor
from fragprobe.machine.c import NULL, Bytes, u32
from fragprobe.machine.core.calls import make_register_room
from fragprobe.machine.core.lanes import fill_result, source
from fragprobe.machine.core.native import count_bits, first_lane, memset, size_of
from fragprobe.machine.core.pages import create_races, reset_races
from fragprobe.machine.core.reports import allocate, fault
from fragprobe.machine.core.staging import FRESH_COLUMN, REGISTER_BYTES
from fragprobe.machine.records.matrix import ALLOCATION_UNIT, TensorMemory
from fragprobe.machine.records.state import Block, Outcome, Worker

QUARTERS = TENSOR_LANES // WARP
RACE_LANES = 16
"""Every operation takes whole groups of so many lanes, or nearly, so races are followed only for those."""
_UNITS = TENSOR_COLUMNS // ALLOCATION_UNIT


def tensor_memory_of(w: Worker, block: Block) -> TensorMemory:
    memory = TensorMemory(block.tensor_memory)
    if memory == NULL:
        memory = TensorMemory(allocate(w, size_of(TensorMemory)))
        make_register_room(w, memory.cells, QUARTERS * TENSOR_COLUMNS)
        size = 4 * TENSOR_COLUMNS * TENSOR_LANES // RACE_LANES
        create_races(w, memory.races, size, Space.TENSOR, block.rank)
        block.tensor_memory = Bytes(memory)
    if memory.started != w.cluster.started:
        memory.started = w.cluster.started
        memory.allocated = memory.freed = 0
        memory.offered_count = memory.taken_count = 0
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
    memory, peer, count = tensor_memory_of(w, w.warp.block), _peer(w), _column_count(w)
    if memory.has_relinquished:
        fault(w, Tensor.RELINQUISHED, 1, 0, 0)
    if memory.taken_count < memory.offered_count:
        units = memory.offered[memory.taken_count % _UNITS]
        if count_bits(units) * ALLOCATION_UNIT != count:
            fault(w, Tensor.PAIR_DISAGREES, 1, count, count_bits(units) * ALLOCATION_UNIT)
        memory.taken_count += 1
    else:
        units = units_of(0, count)
        while units & (memory.allocated | peer.allocated):
            units <<= 1
        if units >> _UNITS:
            return Outcome.BLOCKED
        _take(w, memory, units)
        if peer != memory:
            _take(w, peer, units)
            peer.offered[peer.offered_count % _UNITS] = units
            peer.offered_count += 1
    fill_result(w, 0, first_lane(units) * ALLOCATION_UNIT)
    w.changes += 1
    return Outcome.NEXT


def _take(w: Worker, memory: TensorMemory, units: u32) -> None:
    """Fresh columns hold NaN, as f32 and as f16, so that a kernel which counts on zeros goes wrong."""
    cells, count = memory.cells, count_bits(units) * ALLOCATION_UNIT
    memory.allocated |= units
    for unit in range(first_lane(units), first_lane(units) + count_bits(units)):
        memory.sites[unit] = w.site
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
