"""Cut a multiply into the parts that the quarters of tensor memory work on.

A quarter computes the elements of D that lie in its 32 lanes. Whatever else it takes from tensor memory comes
from those lanes too, so a kernel that fills only one copy of an operand goes wrong in the other quarters.
"""

import numpy as np

from fragprobe.catalog.fragment import Fragment
from fragprobe.ir.codes import TENSOR_LANES, WARP, Space
from fragprobe.ir.lower.matrix.fragments import payload_of, slots_of
from fragprobe.ir.matrices import Operand
from fragprobe.ir.shared_operand import SharedOperand
from fragprobe.ir.symbols import Target
from fragprobe.layout.element_types import TYPE_BITS


class Quarters:
    """Four of one block, or eight of a pair."""

    def __init__(self, target: Target, accumulator: Fragment, first_lane: int) -> None:
        """`first_lane` is that of D's address, where each quarter uses only half of its lanes."""
        self._target, self._accumulator, self._first_lane = target, accumulator, first_lane
        elements = slots_of(target, accumulator).elements
        self.count = len(elements) // WARP
        self._lanes = np.flatnonzero(elements[:, 0] >= 0).reshape(self.count, -1)
        self.lane_mask = sum(1 << first_lane + lane for lane in self._lanes[0].tolist())
        rows, cols = np.divmod(elements, accumulator.shape.n)
        self._rows, self._cols = rows[self._lanes, 0], cols[self._lanes[:, 0]]
        """For each quarter, the row of D in each of its lanes, and the column of D in each of its columns."""

    def accumulator(self, source: int) -> Operand:
        fragment, slots = self._accumulator, slots_of(self._target, self._accumulator)
        places = slots.slot_places(slots.words)[self._lanes] + 32 * self._first_lane
        return Operand(fragment.dtype, places, payload_of(fragment)[1], source, slots.words, Space.TENSOR)

    def in_tensor(self, fragment: Fragment, source: int, byte: int = 0) -> Operand:
        """A, its metadata or some scale factors. `byte` is added to the place of each value in its column."""
        slots, (low, width) = slots_of(self._target, fragment), payload_of(fragment)
        elements = np.arange(slots.rows * slots.cols).reshape(slots.rows, slots.cols)
        held, slot_places = (
            each.reshape(self.count, -1) for each in (slots.elements, slots.slot_places(slots.words))
        )
        parts = []
        for own, own_places, rows, cols in zip(held, slot_places, self._rows, self._cols, strict=True):
            by_element = np.zeros(elements.size, np.intp)
            by_element[own[own >= 0]] = own_places[own >= 0]
            parts.append(by_element[elements[:, cols] if fragment.operand == "sfb" else elements[rows]])
        places = np.stack(parts) + 32 * self._first_lane + 8 * byte + low
        return Operand(fragment.dtype, places, width, source, slots.words, Space.TENSOR)

    def in_shared(self, operand: SharedOperand, source: int) -> Operand:
        """Of a pair, each block has such an operand."""
        whole = operand.places(self.count * WARP // TENSOR_LANES)
        places = whole[self._rows] if operand.name == "A" else whole[self._cols].swapaxes(1, 2)
        return Operand(
            operand.dtype, places, TYPE_BITS[operand.dtype], source, space=Space.SHARED, shared=operand
        )
