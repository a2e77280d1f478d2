"""The matrix moves and the multiplies. Values go through the same tables as the core's numbers do."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from fragprobe.ir import matrices
from fragprobe.ir.codes import PIECE, WARP, Code, Engine, Opcode, Space
from fragprobe.ir.operation import Operation, Value
from fragprobe.kernel.origins.follow.recording import Access
from fragprobe.kernel.origins.follow.step import Rule, Step
from fragprobe.kernel.origins.graph import (
    VALUE,
    AddressWords,
    Execution,
    HeldFragment,
    Product,
    whole_elements,
)
from fragprobe.kernel.origins.index_map import IndexMap
from fragprobe.kernel.origins.shadows import WORD_CELLS
from fragprobe.kernel.origins.tensors import CELL_BITS, CELLS_PER_BYTE
from fragprobe.ptx.types import Array
from fragprobe.smem import tcgen05_descriptor
from fragprobe.smem.descriptor import Descriptor


@cache
def source_cells(moved: matrices.Rearrangement) -> Array:
    """By lane, result and cell: the cell that it comes from, counted as a place is.

    An element that is narrower than its field fills all of it.
    """
    field = WORD_CELLS // moved.places.shape[2]
    within = np.arange(field) * (moved.width == field * CELL_BITS)
    cells: Array = moved.places[..., None] // CELL_BITS + within
    return cells.reshape(len(cells), WARP, WORD_CELLS).swapaxes(0, 1)


def side_by_side(step: Step, words: Value) -> Array:
    """A row for each warp, in the order in which places count."""
    return (
        step.cells(words)
        .reshape(-1, WARP, len(words), WORD_CELLS)
        .swapaxes(1, 2)
        .reshape(step.count // WARP, -1)
    )


def _rearrange(step: Step, op: Operation) -> None:
    assert isinstance(op.detail, matrices.Rearrangement)
    step.roles.add("shuffle")
    step.write(
        op.results,
        side_by_side(step, op.sources).take(source_cells(op.detail), axis=1).reshape(step.count, -1),
    )


def alike(step: Step, words: Value, team: int) -> Iterator[tuple[list[int], Array]]:
    """The different numbers that the teams' first threads have in some words, each with those rows."""
    firsts = np.arange(0, step.count, team)
    keys = (
        np.array([step.numbers(word)[firsts] for word in words]).reshape(len(words), len(firsts)).T.tolist()
    )
    for key in dict.fromkeys(map(tuple, keys)):
        yield list(key), firsts[[tuple(each) == key for each in keys]]


def selected(step: Step, op: Operation, key: list[int]) -> matrices.Product | matrices.Copy:
    detail = op.detail
    assert isinstance(detail, matrices.Multiply)
    return step.execution.batch.target.matrices.once((detail.number, *key), lambda: detail.select(key))


def from_shared(step: Step, op: Operation, operand: matrices.Operand, firsts: Array, blocks: Array) -> Array:
    """As (teams x parts, rows, cols). `blocks` has a row for each team, of those that hold its pieces."""
    assert operand.shared
    words, batch = op.sources[operand.source : operand.source + 2], step.execution.batch
    decode = Descriptor.decode if op.engine == Engine.WGMMA else tcgen05_descriptor.decode
    lower, upper = (step.numbers(word)[firsts].tolist() for word in words)
    starts = np.array(
        [operand.shared.addresses(decode(high << 32 | low)) for low, high in zip(lower, upper, strict=True)]
    )
    starts = (starts[:, None] + blocks[..., None] * batch.shared_stride).reshape(len(firsts), -1)
    pieces, cells = np.divmod(operand.places.ravel() // CELL_BITS, PIECE * CELLS_PER_BYTE)
    access = Access(
        "descriptor",
        by_rows(step, firsts),
        "shared",
        starts[:, pieces] * CELLS_PER_BYTE + cells,
        AddressWords(words, operand.source),
    )
    return step.recording.load(access).reshape(-1, *operand.places.shape[1:])


def by_rows(step: Step, rows: Array) -> Execution:
    return step.execution._replace(threads=step.execution.threads[rows])


def product_of(execution: Execution, a: Array, b: Array, c: Array | None) -> Product:
    """From (batch, rows, cols) values."""
    repeats = b.shape[1] // a.shape[2]
    factors = a.repeat(repeats, axis=2), b.swapaxes(1, 2)
    return Product("multiply", execution, len(a) * a.shape[1] * b.shape[2], factors, c, repeats > 1)


def _multiply(step: Step, op: Operation) -> None:
    """Into the registers of warps or warpgroups. Metadata and scales are not followed."""
    work = selected(step, op, [int(step.numbers(word)[0]) for word in op.sources[: op.size]])
    assert isinstance(work, matrices.Product)
    if work.a.width < CELL_BITS:
        return
    team, results = WARP * work.holders, np.empty((step.count, WORD_CELLS * len(op.results)), VALUE)
    for adds_c, firsts in alike(step, op.sources[-1:] if op.code == Code.WARPGROUP_MULTIPLY else (), team):
        rows = (firsts[:, None] + np.arange(team)).ravel()
        results[rows] = _multiply_teams(step, op, work, rows, all(adds_c))
    step.write(op.results, results)


def _multiply_teams(step: Step, op: Operation, work: matrices.Product, rows: Array, adds_c: bool) -> Array:
    target, firsts = step.execution.batch.target, rows[:: WARP * work.holders]
    held: dict[str, HeldFragment] = {}

    def elements(name: str, operand: matrices.Operand) -> Array:
        if operand.space == Space.SHARED:
            blocks = step.execution.threads[firsts, None] // step.execution.batch.block_stride
            return from_shared(step, op, operand, firsts, blocks)
        assert operand.fragment
        cells = step.cells(op.sources[operand.source : operand.source + operand.words])[rows]
        index_map, slots = (
            IndexMap.on(target, operand.fragment),
            whole_elements(cells, operand.fragment.bits // CELL_BITS),
        )
        held[name] = HeldFragment(operand.fragment, index_map, slots)
        return index_map.gather(slots)

    a, b = elements("a", work.a), elements("b", work.b)
    node = product_of(by_rows(step, rows), a, b, elements("c", work.c) if adds_c else None)
    assert work.d.fragment
    index_map = IndexMap.on(target, work.d.fragment)
    slots = index_map.scatter(step.recording.graph.add(node))
    if work.how.family == "wmma":
        node.wmma = held | {"c": HeldFragment(work.d.fragment, index_map, slots)}
    return slots.repeat(work.d.fragment.bits // CELL_BITS).reshape(len(rows), -1)


RULES: dict[Opcode, Rule] = {
    Code.REARRANGE: Rule(_rearrange, slice(None)),
    Code.MULTIPLY: Rule(_multiply, slice(None), lambda op: op.sources[: op.size], makes_values=True),
    Code.WARPGROUP_MULTIPLY: Rule(
        _multiply, slice(-1), lambda op: op.sources[len(op.results) :], makes_values=True
    ),
}
