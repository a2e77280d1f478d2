"""The operations of tcgen05 that read and write tensor memory. Each takes effect as soon as it is issued.

An address has the lane in its upper half, and the column in its lower half.
"""

from typing import Annotated

from fragprobe.ir.codes import ALL, PIECE, RANK_SHIFT, TENSOR_COLUMNS, TENSOR_LANES, WARP, Code, Engine, Space
from fragprobe.ir.rules import Basic, Tensor, Touch
from fragprobe.machine.c import NULL, ON_STACK, Bytes, Words, u32
from fragprobe.machine.core.allocation import (
    QUARTERS,
    RACE_LANES,
    free_columns,
    may_still_be_allocated,
    meet_peer,
    tensor_memory_of,
    units_of,
)
from fragprobe.machine.core.clocks import agent_of, tick
from fragprobe.machine.core.lanes import advance, source, split
from fragprobe.machine.core.memory import bad_access
from fragprobe.machine.core.multiply import find_plan, multiply
from fragprobe.machine.core.native import first_lane, memcmp, memcpy
from fragprobe.machine.core.pages import begin_accesses
from fragprobe.machine.core.races import check_bytes, check_pieces
from fragprobe.machine.core.reports import breach, fault
from fragprobe.machine.core.staging import (
    add_holder,
    clear_bench,
    hand_out,
    hand_out_picked,
    pick,
    stage_pieces,
    stage_registers,
)
from fragprobe.machine.core.undefined import require_defined
from fragprobe.machine.core.views import clock_of
from fragprobe.machine.records.checks import Access
from fragprobe.machine.records.matrix import ROLE_COUNT, Bench, Plan, Role, Transfer
from fragprobe.machine.records.state import Block, Outcome, Stage, Worker

_COLUMN_BITS = 16
_COLUMN = (1 << _COLUMN_BITS) - 1
_HALF = (1 << RACE_LANES) - 1


def transfer(w: Worker) -> None:
    """Between a warp's registers and its own quarter."""
    op, block = w.op, w.warp.block
    shape = Transfer(op.detail)
    is_load = op.code == Code.TENSOR_LOAD
    require_defined(w, 0, 1, Basic.UNDEFINED_ADDRESS)
    lane, start = int(source(w, 0)[0] >> _COLUMN_BITS), int(source(w, 0)[0] & _COLUMN)
    quarter = w.warp.number % w.launch.warps_in_block % QUARTERS
    if lane // WARP == QUARTERS + quarter and block.rank & 1:
        breach(w, Tensor.LANE_OF_PAIR, ALL, lane, 0)
        lane -= TENSOR_LANES
    elif lane < WARP and quarter:
        breach(w, Tensor.LANE_WITHOUT_QUARTER, ALL, lane, WARP * quarter)
        lane += WARP * quarter
    if lane // WARP != quarter or lane % WARP + shape.lanes > WARP:
        fault(w, Tensor.OTHER_QUARTER, ALL, shape.lanes, lane)
    if lane % shape.lanes:
        fault(w, Tensor.LANE_MISALIGNED, ALL, shape.lanes, lane)
    lane %= WARP
    lanes, count = u32(ALL >> WARP - shape.lanes) << lane, shape.parts * shape.columns
    columns: Annotated[Words, TENSOR_COLUMNS] = ON_STACK
    for part in range(shape.parts):
        first = start + part * shape.second_part
        _require_columns(w, block, first, shape.columns, Touch.LOAD if is_load else Touch.STORE, 0)
        for column in range(shape.columns):
            columns[part * shape.columns + column] = first + column
    bench, memory = clear_bench(w), tensor_memory_of(w, block)
    staged = bench.staged
    if is_load:
        add_holder(bench, memory.cells, quarter * TENSOR_COLUMNS, lanes)
        stage_registers(w, bench, staged, columns, count, lanes)
        staged.bits += 4 * lane
        staged.undefined += 4 * lane if staged.undefined != NULL else 0
    else:
        add_holder(bench, w.warp, w.group.base, ALL)
        stage_registers(w, bench, staged, op.sources + 1, op.source_count - 1, ALL)
    bench.holder_count = 0
    is_same = False
    if is_load:
        add_holder(bench, w.warp, w.group.base, ALL)
        hand_out_picked(bench, shape.table, op.results, op.result_count)
    else:
        add_holder(bench, memory.cells, quarter * TENSOR_COLUMNS, lanes)
        is_same = _store(bench, shape, columns, lane)
    if w.launch.is_checked:
        _begin_issue(w, bench, Engine.TCGEN05_LOAD if op.engine == Engine.TCGEN05_STORE else 0)
        _begin_tensor_accesses(w, bench, block, Access.READ if is_load else Access.WRITE)
        for part in range(shape.parts):
            _check_columns(w, quarter, lanes, start + part * shape.second_part, shape.columns, is_same)


def _store(bench: Bench, shape: Transfer, columns: Words, lane: int) -> bool:
    """Returns whether the values were there already."""
    count, holder = shape.parts * shape.columns, bench.holders
    values = pick(bench, shape.table, bench.staged.bits)
    is_same = True
    for place in range(count):
        old = holder.warp.registers + WARP * (holder.base + columns[place]) + lane
        is_same = is_same and memcmp(old, values + 4 * WARP * place, 4 * shape.lanes) == 0
    undefined: Bytes = NULL
    if bench.staged.undefined != NULL:
        undefined = pick(bench, shape.table, bench.staged.undefined) - 4 * lane
    hand_out(bench, columns, count, values - 4 * lane, undefined)
    return is_same


def deallocate(w: Worker) -> int:
    """For races it counts as a store to the columns, since another block may get them at once.

    Like a store it follows the loads, for which CuTe's own examples do not wait.
    """
    if w.group.stage == Stage.NEW:
        free_columns(w)
        if w.launch.is_checked:
            bench = clear_bench(w)
            _begin_issue(w, bench, Engine.TCGEN05_LOAD)
            _begin_tensor_accesses(w, bench, w.warp.block, Access.WRITE)
            for quarter in range(QUARTERS):
                _check_columns(w, quarter, ALL, source(w, 1)[0], source(w, 0)[0], False)
    return meet_peer(w)


def issue_to_tensor_memory(w: Worker) -> int:
    """A multiply or a copy, for a block or a pair. Each lane issues one of its own."""
    lanes = w.lanes
    w.lanes = lanes & -lanes
    _issue(w)
    w.changes += 1
    if w.lanes == lanes:
        return Outcome.NEXT
    advance(split(w.warp, w.group, w.lanes))
    return Outcome.REGROUPED


def _issue(w: Worker) -> None:
    op, plan = w.op, find_plan(w)
    bench = clear_bench(w)
    _choose_blocks(w, bench, plan)
    is_copy = op.code == Code.TENSOR_FILL
    accumulates = False
    if not is_copy:
        require_defined(w, op.size + 1, 1, Basic.UNDEFINED_BRANCH)
        accumulates = _own(w, op.size + 1) != 0
    result = _column(
        w, bench, op.size, 0, plan.result_count, Touch.LOAD if accumulates else Touch.STORE, Role.C
    )
    starts: Annotated[Words, ROLE_COUNT] = ON_STACK
    for role in range(ROLE_COUNT):
        operand, staged = plan.operands[role], bench.staged + role
        if operand != NULL and operand.space == Space.SHARED:
            stage_pieces(w, bench, staged, operand)
        elif operand != NULL and role != Role.C:
            starts[role] = _column(
                w, bench, operand.source, operand.column, operand.count, Touch.LOAD, operand.role
            )
            stage_registers(w, bench, staged, bench.counting + starts[role], operand.count, plan.lanes)
    for number in range(op.type):
        (bench.holders + number).lanes &= ~_own(w, op.source_count - op.type + number)
    if w.launch.is_checked:
        _check_issue(w, bench, plan, starts, result)
    results = bench.counting + result
    if is_copy:
        hand_out_picked(bench, plan.result, results, plan.result_count)
    else:
        multiply(w, bench, plan, results if accumulates else Words(NULL), results)


def _own(w: Worker, place: int) -> u32:
    return source(w, place)[first_lane(w.lanes)]


def _choose_blocks(w: Worker, bench: Bench, plan: Plan) -> None:
    bench.blocks = w.cluster.blocks + (w.warp.block.rank & ~w.op.mode)
    bench.block_count = 1 + w.op.mode
    for number in range(bench.block_count):
        block = bench.blocks + number
        if block.living_warps == 0:
            address = block.rank << RANK_SHIFT | w.launch.shared_start
            bad_access(w, Basic.BLOCK_HAS_EXITED, w.lanes, Space.CLUSTER, Touch.LOAD, PIECE, address, 0)
        for quarter in range(QUARTERS):
            add_holder(bench, tensor_memory_of(w, block).cells, quarter * TENSOR_COLUMNS, plan.lanes)


def _column(w: Worker, bench: Bench, place: int, offset: int, count: int, touch: int, role: int) -> int:
    """Where an operand starts, whose address is among the sources. Python has checked its lane."""
    require_defined(w, place, 1, Basic.UNDEFINED_ADDRESS)
    column = int(_own(w, place) & _COLUMN) + offset
    for number in range(bench.block_count):
        _require_columns(w, bench.blocks + number, column, count, touch, role)
    return column


def _require_columns(w: Worker, block: Block, column: int, count: int, touch: int, role: int) -> None:
    """A free that only happened to come first is left to the check for races."""
    memory = tensor_memory_of(w, block)
    allocated = memory.allocated
    stray = units_of(column, count) & ~allocated
    if stray and not may_still_be_allocated(w, memory, stray):
        values = w.fault.values
        values[2], values[3], values[4], values[5] = touch, role, block.number, allocated
        fault(w, Tensor.STRAY_COLUMNS, w.lanes, column, column + count - 1)


def _check_issue(w: Worker, bench: Bench, plan: Plan, starts: Words, result: int) -> None:
    # The ISA promises an order only for some pairs of mma, cp and shift. CUTLASS also counts on it where a
    # cp or an mma overwrites an operand of the mma before it, so the three count as one pipeline.
    _begin_issue(w, bench, Engine.TCGEN05)
    for number in range(bench.block_count):
        block = bench.blocks + number
        for role in range(ROLE_COUNT):
            operand = plan.operands[role]
            if operand != NULL and operand.space == Space.SHARED:
                begin_accesses(w, block.races, Access.READ, agent_of(w, w.warp, w.op.engine), bench.clock)
                check_pieces(w, 0, (bench.staged + role).pieces, operand.count)
            elif operand != NULL and role != Role.C:
                _begin_tensor_accesses(w, bench, block, Access.READ)
                for quarter in range(QUARTERS):
                    _check_columns(w, quarter, plan.lanes, starts[role], operand.count, False)
        _begin_tensor_accesses(w, bench, block, Access.WRITE)
        for quarter in range(QUARTERS):
            lanes = (bench.holders + QUARTERS * number + quarter).lanes
            _check_columns(w, quarter, lanes, result, plan.result_count, False)


def _begin_issue(w: Worker, bench: Bench, followed: int) -> None:
    """The operation never overtakes those of an engine that were issued before it, if one is given.

    A store follows loads, since CUTLASS stores a rescaled accumulator over the loaded one with no wait.
    """
    tick(w)
    known = bench.clock
    memcpy(known, clock_of(w, w.lanes), 8 * w.cluster.agent_count)
    first = w.launch.first_agents[followed]
    for warp in range(w.launch.warps_in_cluster):
        known[first + warp] = max(known[first + warp], known[warp])


def _begin_tensor_accesses(w: Worker, bench: Bench, block: Block, access: int) -> None:
    begin_accesses(w, tensor_memory_of(w, block).races, access, agent_of(w, w.warp, w.op.engine), bench.clock)


def _check_columns(w: Worker, quarter: int, lanes: u32, column: int, count: int, is_same: bool) -> None:
    """`is_same` says that a write changes nothing."""
    values = Bytes(Bench(w.bench).counting) if is_same else Bytes(NULL)
    for half in range(WARP // RACE_LANES):
        if lanes >> RACE_LANES * half & _HALF:
            group = quarter * WARP // RACE_LANES + half
            check_bytes(w, 4 * (group * TENSOR_COLUMNS + column), 4 * count, values, values)
