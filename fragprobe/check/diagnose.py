"""Name the mistake in a wrong claim. A name is given only if it accounts for every wrong slot."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from fragprobe.catalog.fragment import Subject
from fragprobe.check import lookalikes
from fragprobe.check.views import UNITS, View, per_register, views
from fragprobe.layout import Element, Layout, Owner

_MOST = 3
"""An explanation with more clauses than this is no simple one."""


class _Bit(NamedTuple):
    """A bit of the lane or of the slot, as the owner in which it alone is set."""

    lane: int
    slot: int

    def of(self, owner: Owner) -> bool:
        return bool(owner.lane & self.lane or owner.slot & self.slot)

    @property
    def number(self) -> int:
        return (self.lane | self.slot).bit_length() - 1

    def source(self, unit: str) -> str:
        return "lane" if self.lane else unit


def diagnose(subject: Subject, layout: Layout, view: View, claimed: Layout) -> str | None:
    """`layout` is the evidence, and `view` the same in the terms of the claim."""
    right = view.layout
    if (claimed.lanes, claimed.slots) != (right.lanes, right.slots):
        return f"there are {right.lanes} lanes of {right.slots} slots, not {claimed.lanes} of {claimed.slots}"
    if found := lookalikes.architectures(subject, view, claimed):
        return f"this is the layout of {found}"
    if found := _convention(subject, layout, view, claimed):
        return found
    size = per_register(subject.fragment) if view.unit == "slot" else 1
    swap = _swapped_slots(right, claimed, size) or _swapped_bits(right, claimed, view.unit)
    if other := lookalikes.fragment(subject, view, claimed):
        return f"{swap}; this is the layout of {other}" if swap else f"this is the layout of {other}"
    return swap or _steps(right, claimed, view.unit) or _region(right, claimed, view.unit)


def _convention(subject: Subject, layout: Layout, view: View, claimed: Layout) -> str | None:
    """The claim is right, but in another unit or the other way round."""
    for unit in sorted(UNITS, key=lambda unit: unit != view.unit):
        for transposed in (view.transposed, not view.transposed):
            others = views(subject.fragment, layout, unit, transposed)
            if not any(lookalikes.agree(other.layout, claimed) for other in others):
                continue
            found = []
            if transposed != view.transposed:
                found.append(f"row and col are exchanged ({'see' if transposed else 'drop'} --transposed)")
            if unit == "register" != view.unit:
                found.append("it counts 32-bit registers, not slots (see --unit register)")
            elif unit != view.unit:
                found.append("it counts slots, not 32-bit registers (drop --unit register)")
            if found:
                return ", and ".join(found)
    return None


def _swapped_slots(right: Layout, claimed: Layout, per_register: int) -> str | None:
    """Every lane has the right elements, and a few registers or slots have changed places."""
    for noun, size in (("registers", per_register), ("slots", 1)):
        ours, theirs = _columns(right, size), _columns(claimed, size)
        astray = [index for index in range(len(ours)) if ours[index] != theirs[index]]
        pairs: list[str] = []
        while astray and len(pairs) < 2:
            a = astray.pop(0)
            b = next((b for b in astray if (ours[a], ours[b]) == (theirs[b], theirs[a])), None)
            if b is None:
                break
            astray.remove(b)
            pairs.append(f"{a} and {b}")
            if not astray:
                return f"{noun} {' are swapped, and so are '.join(pairs)}" + " are swapped" * (len(pairs) < 2)
    return None


def _columns(layout: Layout, size: int) -> list[list[Sequence[Element | None]]]:
    return [[lane[s : s + size] for lane in layout.elements] for s in range(0, layout.slots, size)]


def _swapped_bits(right: Layout, claimed: Layout, unit: str) -> str | None:
    held = [(owner, claimed.elements[owner.lane][owner.slot]) for owner, _ in right.held()]
    for a, b in combinations(_bits(right), 2):
        lanes, slots = a.lane | b.lane, a.slot | b.slot
        moved = ((Owner(o.lane ^ lanes, o.slot ^ slots) if a.of(o) != b.of(o) else o, e) for o, e in held)
        if all(
            slot < right.slots and lookalikes.same(right.elements[lane][slot], element)
            for (lane, slot), element in moved
        ):
            if a.source(unit) == b.source(unit):
                return f"bits {a.number} and {b.number} of the {a.source(unit)} are swapped"
            return f"bit {a.number} of the lane and bit {b.number} of the {unit} are swapped"
    return None


def _steps(right: Layout, claimed: Layout, unit: str) -> str | None:
    """The claim is a sum over bits, as the layout is, and a few of its terms have the wrong factor."""
    ours, theirs = dict(right.held()), dict(claimed.held())
    origin = Owner(0, 0)
    if ours.keys() != theirs.keys() or ours.get(origin) != (0, 0, 0) or theirs[origin] != (0, 0, 0):
        return None
    bits = {bit: Owner(*bit) for bit in _bits(right) if ours.get(Owner(*bit)) != theirs.get(Owner(*bit))}
    if not 0 < len(bits) <= _MOST:
        return None
    for owner, element in ours.items():
        for axis in (0, 1):
            excess = sum(theirs[o][axis] - ours[o][axis] for bit, o in bits.items() if bit.of(owner))
            if element[axis] + excess != theirs[owner][axis]:
                return None
    return "; ".join(
        f"bit {bit.number} of the {bit.source(unit)} should add {_move(ours[o])}, and adds {_move(theirs[o])}"
        for bit, o in bits.items()
    )


def _move(step: Element) -> str:
    return (
        " and ".join(f"{n} to {axis}" for n, axis in zip(step, Element._fields, strict=True) if n)
        or "nothing"
    )


def _region(right: Layout, claimed: Layout, unit: str) -> str | None:
    """Which coordinate is wrong, by how much, and in which lanes and slots."""
    ours, theirs = dict(right.held()), dict(claimed.held())
    if ours.keys() != theirs.keys():
        return None
    found = []
    for axis, name in enumerate(Element._fields):
        excess = {o: theirs[o][axis] - e[axis] for o, e in ours.items() if theirs[o][axis] != e[axis]}
        if not excess:
            continue
        amount, *others = set(excess.values())
        how = "wrong" if others else f"{abs(amount):,} too {'large' if amount > 0 else 'small'}"
        lanes, slots = {o.lane for o in excess}, {o.slot for o in excess}
        places = [
            _runs(noun, sorted(some))
            for noun, some, every in ((unit, slots, right.slots), ("lane", lanes, right.lanes))
            if len(some) < every
        ]
        if all(places) and excess.keys() == {o for o in ours if o.lane in lanes and o.slot in slots}:
            found.append(f"{name} is {how} " + ("in " + " of ".join(places) if places else "everywhere"))
        else:
            found.append(f"{name} is {how} in places")
    if len(found) == 1:
        return "only " + found[0].removesuffix(" in places") if "wrong" in found[0] else found[0]
    return None if any("wrong in places" in clause for clause in found) else "; ".join(found)


def _runs(noun: str, numbers: list[int]) -> str:
    """Such as "slots 2-3, 6-7". Empty if that would be long."""
    starts = [n for n in numbers if n - 1 not in numbers]
    ends = [n for n in numbers if n + 1 not in numbers]
    runs = [f"{a}-{b}" if a < b else str(a) for a, b in zip(starts, ends, strict=True)]
    return f"{noun}{'s' * (len(numbers) > 1)} {', '.join(runs)}" if len(runs) <= _MOST + 1 else ""


def _bits(layout: Layout) -> Iterator[_Bit]:
    yield from (_Bit(1 << n, 0) for n in range((layout.lanes - 1).bit_length()))
    yield from (_Bit(0, 1 << n) for n in range((layout.slots - 1).bit_length()))
