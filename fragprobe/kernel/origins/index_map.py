"""Move values between the slots of a layout and the elements of a matrix."""

import numpy as np

from fragprobe.catalog.fragment import Fragment
from fragprobe.ir.lower.matrix.fragments import Slots, slots_of
from fragprobe.ir.symbols import Target
from fragprobe.ptx.types import Array


class IndexMap:
    """Slots are counted lane by lane, and elements row by row, one part after the other."""

    def __init__(self, slots: Slots) -> None:
        self.rows, self.cols = slots.rows, slots.cols
        self.element_of_slot = slots.elements.ravel()
        """-1 marks a slot that holds nothing."""
        elements, first_slots = np.unique(self.element_of_slot, return_index=True)
        self.slot_of_element: Array = first_slots[elements >= 0]
        """Of several copies, the first."""

    @classmethod
    def on(cls, target: Target, fragment: Fragment) -> "IndexMap":
        return target.matrices.once(("index map", fragment.name), lambda: cls(slots_of(target, fragment)))

    def gather(self, slots: Array) -> Array:
        """From the slots of each team in turn to (batch, rows, cols). A team's parts follow each other."""
        by_team = slots.reshape(-1, len(self.element_of_slot))
        return by_team.take(self.slot_of_element, axis=1).reshape(-1, self.rows, self.cols)

    def scatter(self, matrices: Array) -> Array:
        """The reverse, to (teams, slots). Every copy is filled."""
        return matrices.reshape(-1, len(self.slot_of_element)).take(self.element_of_slot, axis=1)
