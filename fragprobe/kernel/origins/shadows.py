"""Which value each cell of the registers and of memory holds at present."""

from collections.abc import Iterator, Sequence

import numpy as np

from fragprobe.kernel.origins.graph import CONSTANT, UNWRITTEN, VALUE
from fragprobe.kernel.origins.keys import FIRST_KIND, label_of
from fragprobe.kernel.origins.tensors import CELLS_PER_BYTE, NamedTensor
from fragprobe.machine.memory import BASE, Allocation
from fragprobe.ptx.batch import Batch
from fragprobe.ptx.observer import Access
from fragprobe.ptx.threads import Frame, Group
from fragprobe.ptx.types import Array, Mask


def constants(count: int, width: int) -> Array:
    return np.full((count, width), CONSTANT, VALUE)


def resized(cells: Array, width: int) -> Array:
    """The low cells of each row, or all of them followed by constants."""
    if cells.shape[1] >= width:
        return cells[:, :width]
    return np.concatenate((cells, constants(len(cells), width - cells.shape[1])), axis=1)


class RegisterShadows:
    """Only registers that hold tensor data have an entry. Its array is never changed, only replaced."""

    def __init__(self, batch: Batch) -> None:
        self._size = batch.size
        self._frames: dict[Frame, dict[int, Array]] = {}

    def of(self, group: Group) -> dict[int, Array]:
        """By the register's number, a row of cells for each thread of the batch."""
        return self._frames.setdefault(group.frame, {})

    def read(self, group: Group, register: int | None, width: int) -> Array:
        cells = None if register is None else self.of(group).get(register)
        if cells is None:
            return constants(group.threads.count, width)
        return resized(cells if group.threads.count == self._size else cells[group.threads.ids], width)

    def read_all(self, group: Group, registers: Sequence[int | None], width: int) -> Array:
        return np.concatenate([self.read(group, each, width) for each in registers], axis=1)

    def write(self, group: Group, register: int | None, cells: Array) -> None:
        if register is None:
            return
        known = self.of(group)
        cells = resized(cells, group.frame.code.register_dtypes[register].itemsize * CELLS_PER_BYTE)
        if group.threads.count < self._size:
            old = known[register].copy() if register in known else constants(self._size, cells.shape[1])
            old[group.threads.ids] = cells
            cells = old
        known[register] = cells

    def write_all(self, group: Group, registers: Sequence[int | None], cells: Array) -> None:
        width = cells.shape[1] // len(registers)
        for place, register in enumerate(registers):
            self.write(group, register, cells[:, place * width : (place + 1) * width])

    def clear(self, group: Group, registers: Sequence[int]) -> None:
        known = self.of(group)
        for register in registers:
            if register in known:
                self.write(group, register, constants(group.threads.count, 1))
                if (known[register] == CONSTANT).all():
                    del known[register]


class MemoryShadows:
    """Cells are counted from the start of an access's buffer."""

    def __init__(self, tensors: Sequence[NamedTensor]) -> None:
        self._tensors = tensors
        self._allocations: dict[Allocation, Array] = {}

    def read(self, access: Access, cells: Array) -> Array:
        if access.space != "global":
            return self._of_batch(access).take(cells)
        values = np.zeros(cells.shape, VALUE)
        for allocation, inside, start in self._split(access, cells):
            if allocation in self._allocations:
                values[inside] = self._allocations[allocation][cells[inside] - start]
        return values

    def write(self, access: Access, cells: Array, values: Array) -> None:
        if access.space != "global":
            self._of_batch(access)[cells] = values
            return
        for allocation, inside, start in self._split(access, cells):
            if allocation not in self._allocations:
                # A bulk store may write its last piece past the end.
                self._allocations[allocation] = np.zeros((allocation.size + 16) * CELLS_PER_BYTE, VALUE)
            self._allocations[allocation][cells[inside] - start] = values[inside]

    def first_contents(self, cells: Array) -> tuple[Array, Array]:
        """What cells of global memory hold until a kernel writes them: a value, and a label or 0."""
        values, labels = np.full(cells.shape, CONSTANT, VALUE), np.zeros(cells.shape, np.int64)
        lowest, highest = cells.min(), cells.max()
        for kind, tensor in enumerate(self._tensors, FIRST_KIND):
            if lowest < tensor.cells.stop and highest >= tensor.cells.start:
                inside = tensor.holds(cells)
                values[inside] = UNWRITTEN
                if tensor.contents is not None:
                    labels[inside] = label_of(
                        kind, *np.divmod(tensor.element_at(cells[inside]), tensor.width)
                    )
        return values, labels

    def last_value(self, tensor: NamedTensor, element: int) -> int:
        for allocation, values in self._allocations.items():
            if allocation.start <= tensor.address < allocation.end:
                start = (tensor.address - allocation.start) * CELLS_PER_BYTE + element * tensor.element_cells
                return int(values[start : start + tensor.element_cells].max())
        return UNWRITTEN

    def _of_batch(self, access: Access) -> Array:
        spaces, size = access.group.batch.state(_no_spaces), len(access.buffer) * CELLS_PER_BYTE
        old = spaces.get(access.space, np.zeros(0, VALUE))
        if len(old) < size:  # local memory grows with calls
            spaces[access.space] = np.zeros(size, VALUE)
            spaces[access.space][: len(old)] = old
        return spaces[access.space]

    def _split(self, access: Access, cells: Array) -> Iterator[tuple[Allocation, Mask, int]]:
        """Each allocation, which of the cells lie in it, and its first cell."""
        left = np.ones(cells.shape, np.bool_)
        while left.any():
            allocation = access.group.batch.device.memory.find(
                BASE + int(cells[left].min()) // CELLS_PER_BYTE
            )
            assert allocation, "the access has been checked"
            inside = left & (cells < (allocation.end - BASE + 16) * CELLS_PER_BYTE)
            yield allocation, inside, (allocation.start - BASE) * CELLS_PER_BYTE
            left = left & ~inside


def _no_spaces(batch: Batch) -> dict[str, Array]:
    return {}
