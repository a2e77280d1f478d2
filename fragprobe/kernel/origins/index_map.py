"""Move values between the slots of a layout and the elements of a matrix."""

from itertools import chain

import numpy as np

from fragprobe.layout import Layout
from fragprobe.ptx.types import Array

_NOTHING = (-1, 0, 0)


class IndexMap:
    """Slots are counted lane by lane, and elements row by row, one part after the other."""

    def __init__(self, element_of_slot: Array, rows: int, cols: int) -> None:
        """-1 marks a slot that holds nothing."""
        self.rows, self.cols = rows, cols
        self.element_of_slot = element_of_slot
        elements, first_slots = np.unique(element_of_slot, return_index=True)
        self.slot_of_element: Array = first_slots[elements >= 0]
        """Of several copies, the first."""

    @classmethod
    def of(cls, layout: Layout) -> "IndexMap":
        numbers = chain.from_iterable(each or _NOTHING for lane in layout.elements for each in lane)
        row, col, part = np.fromiter(numbers, np.intp).reshape(-1, 3).T
        elements = np.where(row < 0, -1, (part * layout.rows + row) * layout.cols + col)
        return cls(elements, layout.rows, layout.cols)

    def gather(self, slots: Array) -> Array:
        """From the slots of each team in turn to (batch, rows, cols). A team's parts follow each other."""
        by_team = slots.reshape(-1, len(self.element_of_slot))
        return by_team.take(self.slot_of_element, axis=1).reshape(-1, self.rows, self.cols)

    def scatter(self, matrices: Array) -> Array:
        """The reverse, to (teams, slots). Every copy is filled."""
        return matrices.reshape(-1, len(self.slot_of_element)).take(self.element_of_slot, axis=1)
