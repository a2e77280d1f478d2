"""A layout as a table.

    layout.elements[6][3] == Element(row=9, col=5)     # lane 6, slot 3 holds (9, 5)
    layout.owners(9, 5) == (Owner(lane=6, slot=3),)

The table runs from hardware to matrix because that direction is a function: an element may have
several owners, but a slot holds at most one element.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from fragprobe.errors import BadInput


class Element(NamedTuple):
    row: int
    col: int
    part: int = 0
    """Which tile, where a fragment holds several: Volta's four products, or real and imaginary."""


class Owner(NamedTuple):
    lane: int
    slot: int


class _Table(NamedTuple):  # not a dataclass, which would add a tenth to the time of a look-up
    rows: int
    cols: int
    elements: tuple[tuple[Element | None, ...], ...]
    """Indexed by lane, then slot. None where a slot holds nothing."""
    parts: int = 1


class Layout(_Table):
    def __repr__(self) -> str:
        return f"<Layout of {self.rows} x {self.cols} in {self.lanes} lanes of {self.slots} slots>"

    @property
    def lanes(self) -> int:
        return len(self.elements)

    @property
    def slots(self) -> int:
        return len(self.elements[0])

    @property
    def axes(self) -> int:
        """How many of an element's numbers mean anything: row and col, and perhaps the part."""
        return 3 if self.parts > 1 else 2

    @property
    def copies(self) -> int:
        """The most owners that any element has."""
        return max(map(len, self._owners.values()), default=0)

    def element(self, lane: int, slot: int) -> Element | None:
        """What one slot holds."""
        self.require(lane=lane, slot=slot)
        return self.elements[lane][slot]

    def owners(self, row: int, col: int, part: int = 0) -> tuple[Owner, ...]:
        """Every slot that holds an element, by lane and then slot."""
        found = self._owners.get((row, col, part), ())
        if not found:
            self.require(row=row, col=col, part=part)
        return tuple(found)

    def require(self, **numbers: int | None) -> None:
        """Refuse a `lane`, `slot`, `row`, `col` or `part` that is out of range."""
        for name, number in numbers.items():
            count = getattr(self, f"{name}s")
            if number is not None and not 0 <= number < count:
                raise BadInput(
                    f"{name.title()} {number} is out of range: this layout has {name}s 0 to {count - 1}."
                )

    def held(self) -> Iterator[tuple[Owner, Element]]:
        """Each slot that holds something, with what it holds."""
        for lane, elements in enumerate(self.elements):
            for slot, element in enumerate(elements):
                if element is not None:
                    yield Owner(lane, slot), element

    def differences(self, other: "Layout") -> list[Owner]:
        """The slots in which two layouts disagree, counting those that only one of them has."""
        if self.elements == other.elements:
            return []
        ours, theirs = dict(self.held()), dict(other.held())
        return sorted(owner for owner in ours.keys() | theirs.keys() if ours.get(owner) != theirs.get(owner))

    def transposed(self) -> "Layout":
        """The same slots, with row and col exchanged."""
        elements = tuple(tuple(e and Element(e.col, e.row, e.part) for e in lane) for lane in self.elements)
        return Layout(self.cols, self.rows, elements, self.parts)

    @cached_property
    def _owners(self) -> dict[tuple[int, int, int], list[Owner]]:
        owners: dict[tuple[int, int, int], list[Owner]] = {}
        for owner, element in self.held():
            owners.setdefault(element, []).append(owner)
        return owners
