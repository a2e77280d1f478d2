"""The operations on tensor memory. Its cells are counted by block, then by lane, then by column."""

import numpy as np

from fragprobe.ir import matrices
from fragprobe.ir.codes import TENSOR_COLUMNS, TENSOR_LANES, WARP, Code, Opcode, Space
from fragprobe.ir.operation import Operation
from fragprobe.kernel.origins.follow.matrices import (
    alike,
    by_rows,
    from_shared,
    product_of,
    selected,
    side_by_side,
    source_cells,
)
from fragprobe.kernel.origins.follow.recording import Access
from fragprobe.kernel.origins.follow.step import Rule, Step
from fragprobe.kernel.origins.graph import AddressWords
from fragprobe.kernel.origins.shadows import WORD_CELLS
from fragprobe.kernel.origins.tensors import CELL_BITS
from fragprobe.ptx.types import Array

_LANE_CELLS = TENSOR_COLUMNS * WORD_CELLS
_BLOCK_CELLS = TENSOR_LANES * _LANE_CELLS
_COLUMN_BITS = 16
_COLUMN = (1 << _COLUMN_BITS) - 1


def _load(step: Step, op: Operation) -> None:
    assert isinstance(op.detail, matrices.Transfer)
    access = _transfer(step, op, "load", source_cells(op.detail.rearrangement))
    step.write(op.results, step.recording.load(access))


def _store(step: Step, op: Operation) -> None:
    assert isinstance(op.detail, matrices.Transfer)
    sources = source_cells(op.detail.rearrangement)[: op.detail.lanes]
    lanes, columns, cells = np.indices(sources.shape)
    targets = (columns * WARP + lanes) * WORD_CELLS + cells
    # Each thread's row has what comes from its own registers.
    order = np.lexsort((targets.ravel(), sources.ravel(), sources.ravel() // WORD_CELLS % WARP))
    held = side_by_side(step, op.sources[1:]).take(sources.ravel()[order], axis=1)
    step.recording.store(_transfer(step, op, "store", targets.ravel()[order]), held.reshape(step.count, -1))


def _transfer(step: Step, op: Operation, role: str, cells: Array) -> Access:
    """`cells` has those of one warp, counted as the places of its rectangle are."""
    assert isinstance(op.detail, matrices.Transfer)
    columns, lanes, cells = np.unravel_index(cells.ravel(), (TENSOR_COLUMNS, WARP, WORD_CELLS))
    parts, columns = np.divmod(columns, op.detail.columns)
    within = lanes * _LANE_CELLS + (parts * op.detail.second_part + columns) * WORD_CELLS + cells
    addresses, blocks = step.numbers(op.sources[0])[::WARP], _blocks(step, op, np.arange(0, step.count, WARP))
    starts = _start(blocks[:, 0], addresses) + (addresses >> _COLUMN_BITS) * _LANE_CELLS
    found = (starts[:, None] + within).reshape(step.count, -1)
    return Access(role, step.execution, "tensor", found, AddressWords(op.sources[:1], 0))


def _blocks(step: Step, op: Operation, rows: Array) -> Array:
    """For each thread its own, or both of its pair."""
    own: Array = step.execution.threads[rows, None] // step.execution.batch.block_stride
    return (own & ~1) + np.arange(2) if op.mode else own


def _start(blocks: Array, addresses: Array) -> Array:
    """The cell of an address's column in lane 0."""
    starts: Array = blocks * _BLOCK_CELLS + (addresses & _COLUMN) * WORD_CELLS
    return starts


def _access(step: Step, op: Operation, role: str, operand: matrices.Operand, rows: Array) -> Access:
    """Of the first cell of each element."""
    holders, columns, lanes, bits = np.unravel_index(
        operand.places.ravel(), (2 * TENSOR_LANES // WARP, operand.words, WARP, 32)
    )
    within = (
        (holders * WARP + lanes) * _LANE_CELLS + (operand.column + columns) * WORD_CELLS + bits // CELL_BITS
    )
    word = op.sources[operand.source]
    starts = _start(_blocks(step, op, rows)[:, 0], step.numbers(word)[rows])
    return Access(
        role, by_rows(step, rows), "tensor", starts[:, None] + within, AddressWords((word,), operand.source)
    )


def _multiply(step: Step, op: Operation) -> None:
    """With disabled lanes, it is not followed."""
    disabling = op.sources[len(op.sources) - op.type :]
    for key, rows in alike(step, (*op.sources[: op.size], op.sources[op.size + 1], *disabling), 1):
        work = selected(step, op, key[: op.size])
        assert isinstance(work, matrices.Product)
        result = _access(step, op, "multiply", work.d, rows)
        whole = result._replace(
            cells=(result.cells[..., None] + np.arange(WORD_CELLS)).reshape(len(rows), -1)
        )
        if any(key[op.size + 1 :]):
            step.recording.forget(whole)
            continue
        a, b = (_factor(step, op, each, rows) for each in (work.a, work.b))
        c = step.recording.load(result).reshape(-1, *work.d.places.shape[1:]) if key[op.size] else None
        values = step.recording.graph.add(product_of(result.execution, a, b, c))
        step.recording.store(whole, values.repeat(WORD_CELLS).reshape(len(rows), -1))


def _factor(step: Step, op: Operation, operand: matrices.Operand, rows: Array) -> Array:
    if operand.space == Space.SHARED:
        return from_shared(step, op, operand, rows, _blocks(step, op, rows))
    return step.recording.load(_access(step, op, "load", operand, rows)).reshape(
        -1, *operand.places.shape[1:]
    )


def _fill(step: Step, op: Operation) -> None:
    """It usually brings scales or metadata, which are not followed."""
    for key, rows in alike(step, op.sources[: op.size], 1):
        work = selected(step, op, key)
        assert isinstance(work, matrices.Copy)
        lanes = np.flatnonzero(work.lanes >> np.arange(WARP) & 1) + WARP * np.arange(work.holders)[:, None]
        cells = np.arange(len(work.rearrangement.places) // work.holders * WORD_CELLS)
        starts = _start(_blocks(step, op, rows)[:, :1], step.numbers(op.sources[0])[rows, None])
        found = starts + (lanes[..., None] * _LANE_CELLS + cells).ravel()
        step.recording.forget(
            Access("copy", by_rows(step, rows), "tensor", found, AddressWords(op.sources[:1], 0))
        )


RULES: dict[Opcode, Rule] = {
    Code.TENSOR_LOAD: Rule(_load, slice(0), lambda op: op.sources[:1], makes_values=True),
    Code.TENSOR_STORE: Rule(_store, slice(1, None), lambda op: op.sources[:1], makes_values=True),
    Code.TENSOR_MULTIPLY: Rule(_multiply, slice(0), lambda op: op.sources, makes_values=True),
    Code.TENSOR_FILL: Rule(_fill, slice(0), lambda op: op.sources[:1], makes_values=True),
}
