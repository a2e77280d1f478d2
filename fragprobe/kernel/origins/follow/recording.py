"""The graph of values and the memory that holds them. Both take and give a row of cells for each thread."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fragprobe.kernel.origins.graph import (
    CONSTANT,
    UNWRITTEN,
    AddressWords,
    Carry,
    Combination,
    Execution,
    Transfer,
    ValueGraph,
    merge_cells,
)
from fragprobe.kernel.origins.shadows import MemoryShadows, constants
from fragprobe.kernel.origins.tensors import NamedTensor
from fragprobe.ptx.types import Array, Mask


class Access(NamedTuple):
    role: str
    execution: Execution
    space: str
    """global, shared, local or tensor."""
    cells: Array
    address: AddressWords


class Recording:
    def __init__(self, tensors: Sequence[NamedTensor]) -> None:
        self.graph, self.memory = ValueGraph(), MemoryShadows(tensors)

    def carry(self, role: str, execution: Execution, cells: Array) -> Array:
        parents, width = merge_cells(cells)
        values = self.graph.carry(Carry(role, execution, parents.size, parents.ravel()))
        return values.repeat(width).reshape(cells.shape)

    def load(self, access: Access, inside: Mask | None = None) -> Array:
        """The cells that are not `inside` get fill."""
        held, labels = self.memory.read(access.space, access.execution.threads, access.cells), None
        if access.space == "global" and (is_untouched := held == UNWRITTEN).any():
            first_values, labels = self.memory.first_contents(access.cells)
            held, labels = np.where(is_untouched, first_values, held), labels * is_untouched
        if inside is not None:
            held = np.where(inside, held, CONSTANT)
            labels = None if labels is None else labels * (held != CONSTANT)
        _, width = merge_cells(held if labels is None else held + labels)
        node = _transfer(access, False, held, width)
        node.inputs = None if labels is None else labels[:, ::width].ravel()
        return self.graph.carry(node).repeat(width).reshape(held.shape)

    def store(self, access: Access, held: Array) -> None:
        width = _stored_width(access, held)
        values = self.graph.carry(_transfer(access, True, held, width)).repeat(width)
        self.memory.write(access.space, access.execution.threads, access.cells, values.reshape(held.shape))

    def forget(self, access: Access) -> None:
        """For a write that is not followed."""
        self.memory.write(
            access.space, access.execution.threads, access.cells, constants(*access.cells.shape)
        )

    def accumulate(self, access: Access, held: Array) -> None:
        """Threads that update one place take turns."""
        node = _transfer(access, True, held, _stored_width(access, held))
        values = self.graph.carry(node)
        waiting = np.flatnonzero(values != CONSTANT)
        while len(waiting):
            cells, first = np.unique(node.cells[waiting], return_index=True)
            now, waiting = waiting[first], np.delete(waiting, first)
            threads, cells = node.threads_of(values[now]), cells[:, None]
            operands = [values[now], self.memory.read(access.space, threads, cells).ravel()]
            execution = node.execution._replace(threads=threads)
            sums = self.graph.add(Combination(node.role, execution, len(now), "add", operands))
            self.memory.write(
                access.space, threads, cells + np.arange(node.width), sums[:, None].repeat(node.width, axis=1)
            )


def _stored_width(access: Access, held: Array) -> int:
    """A value lies in adjacent cells."""
    _, width = merge_cells(held)
    while width > 1 and (access.cells[:, width - 1 :: width] - access.cells[:, ::width] != width - 1).any():
        width //= 2
    return width


def _transfer(access: Access, is_store: bool, held: Array, width: int) -> Transfer:
    parents, starts = held[:, ::width].ravel(), access.cells[:, ::width].ravel()
    return Transfer(
        access.role,
        access.execution,
        parents.size,
        parents,
        access.space,
        is_store,
        starts,
        width,
        access.address,
    )
