"""A layout as users' code sees it: by slot or by register, and as given or transposed."""

from typing import NamedTuple

from fragprobe.catalog.fragment import Fragment
from fragprobe.errors import BadInput
from fragprobe.layout import Element, Layout

UNITS = ("slot", "register")


class View(NamedTuple):
    layout: Layout
    """Its slots are registers, if those are the unit."""
    unit: str = "slot"
    transposed: bool = False
    packed: str | None = None
    """row or col, if that coordinate counts registers too, as in a tile of half2."""


def per_register(fragment: Fragment) -> int:
    """How many slots share a register."""
    return max(1, 32 // fragment.bits)


def views(fragment: Fragment, layout: Layout, unit: str = "slot", transposed: bool = False) -> list[View]:
    """The ways to read a claim. Code that counts registers may count its tile in them, or in elements."""
    if unit not in UNITS:
        raise BadInput(f"There is no unit {unit!r}. Choose from {', '.join(UNITS)}.")
    if transposed:
        layout = layout.transposed()
    size = per_register(fragment)
    if unit == "slot" or size == 1:
        return [View(layout, unit, transposed)]
    registers = [[lane[s : s + size] for s in range(0, layout.slots, size)] for lane in layout.elements]
    firsts = tuple(tuple(next(filter(None, held), None) for held in lane) for lane in registers)
    found = [View(Layout(layout.rows, layout.cols, firsts, layout.parts), unit, transposed)]
    for axis, height, width in (("row", size, 1), ("col", 1, size)):
        words = tuple(
            tuple(e and Element(e.row // height, e.col // width, e.part) for e in lane) for lane in firsts
        )
        if all(
            e is None or (e.row // height, e.col // width, e.part) == words[lane][slot // size]
            for lane, elements in enumerate(layout.elements)
            for slot, e in enumerate(elements)
        ) and not (layout.rows % height or layout.cols % width):
            tile = Layout(layout.rows // height, layout.cols // width, words, layout.parts)
            found.insert(0, View(tile, unit, transposed, axis))
    return found
