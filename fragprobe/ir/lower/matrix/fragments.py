"""From a fragment's layout to the places of its elements."""

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

import numpy as np

from fragprobe.catalog.fragment import Fragment
from fragprobe.ir.builder import Builder
from fragprobe.ir.codes import ALL, WARP, Code
from fragprobe.ir.matrices import REGISTER_BITS, Operand, Rearrangement
from fragprobe.ir.operation import Value
from fragprobe.ir.symbols import Target
from fragprobe.layout import Layout
from fragprobe.ptx.errors import NotImplementedPtx
from fragprobe.ptx.parse import operands as ptx
from fragprobe.ptx.types import Array

_NOTHING = (-1, 0, 0)


class Slots(NamedTuple):
    """How some lanes hold matrices in their words."""

    elements: Array
    """By lane and slot. They are counted row by row, one part after the other, and -1 stands for none."""
    rows: int
    cols: int
    bits: int
    """Of a slot."""

    @classmethod
    def of(cls, layout: Layout, bits: int) -> "Slots":
        numbers = chain.from_iterable(each or _NOTHING for lane in layout.elements for each in lane)
        row, col, part = np.fromiter(numbers, np.intp).reshape(-1, 3).T
        elements = np.where(row < 0, -1, (part * layout.rows + row) * layout.cols + col)
        return cls(elements.reshape(layout.lanes, -1), layout.rows, layout.cols, bits)

    @property
    def words(self) -> int:
        return -(-len(self.elements[0]) * self.bits // 32)

    def slot_places(self, words: int) -> Array:
        """By lane and slot, if each holder has so many words."""
        lanes, slots = np.ogrid[: self.elements.shape[0], : self.elements.shape[1]]
        word, bit = np.divmod(slots * self.bits, 32)
        return np.asarray((lanes // WARP * words + word) * REGISTER_BITS + lanes % WARP * 32 + bit)

    def places(self) -> Array:
        """By part, row and column. Of several copies, the first counts."""
        elements, first_slots = np.unique(self.elements, return_index=True)
        places: Array = self.slot_places(self.words).ravel()[first_slots[elements >= 0]]
        return places.reshape(-1, self.rows, self.cols)

    def filled_from(self, places: Array, width: int = 0) -> Rearrangement:
        """For one warp, given each element's place. By default an element fills its slot."""
        by_slot, bits = places.ravel()[self.elements], self.bits
        if bits == 64:
            by_slot, bits = np.stack([by_slot, by_slot + REGISTER_BITS], axis=-1).reshape(WARP, -1), 32
        while bits < 8:
            if (by_slot[:, 1::2] != by_slot[:, ::2] + bits).any():
                raise NotImplementedPtx("fragprobe does not implement a layout that takes bytes apart.")
            by_slot, bits = by_slot[:, ::2], 2 * bits
        return Rearrangement(by_slot.reshape(WARP, -1, 32 // bits).swapaxes(0, 1), width or bits)


def slots_of(target: Target, fragment: Fragment) -> Slots:
    """On the target's architecture."""
    return target.matrices.once(fragment.name, lambda: Slots.of(target.layout_of(fragment), fragment.bits))


def payload_of(fragment: Fragment) -> tuple[int, int]:
    """The lowest bit of a value in its slot, and its width."""
    low, high = fragment.payload or (0, fragment.bits - 1)
    return low, high + 1 - low


def in_registers(target: Target, fragment: Fragment, source: int) -> Operand:
    slots, (low, width) = slots_of(target, fragment), payload_of(fragment)
    return Operand(fragment.dtype, slots.places() + low, width, source, slots.words, fragment=fragment)


def read_fragment(op: Builder, operand: ptx.Operand, fragment: Fragment) -> Value:
    words = slots_of(op.target, fragment).words
    return op.read_all(operand, _register_type(fragment), words // 2 if fragment.bits == 64 else words)


def write_fragment(op: Builder, operand: ptx.Operand, fragment: Fragment, value: Value) -> None:
    op.write_all(operand, _register_type(fragment), value)


def rearranged(op: Builder, value: Value, make: Callable[[], Rearrangement], lanes: int = ALL) -> Value:
    """`make` is called once for each opcode. It may take its elements only from `lanes`."""
    detail = op.target.matrices.once(op.statement.opcode, make)
    return op.emit(Code.REARRANGE, value, words=len(detail.places), number=lanes, detail=detail)


def _register_type(fragment: Fragment) -> str:
    return f"b{max(32, fragment.bits)}"
