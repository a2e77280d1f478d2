"""Tell whether code indexes a WMMA fragment as it would be laid out on another architecture."""

from collections.abc import Callable, Iterator

import numpy as np

from fragprobe.arch import parse_arch
from fragprobe.catalog.fragment import Subject
from fragprobe.ir.lower.matrix.fragments import Slots
from fragprobe.kernel.origins import wording
from fragprobe.kernel.origins.blame.misplaced import Misplaced
from fragprobe.kernel.origins.graph import CONSTANT, HeldFragment, Product
from fragprobe.kernel.origins.index_map import IndexMap
from fragprobe.kernel.origins.inquiry import Inquiry
from fragprobe.kernel.origins.keys import index_of
from fragprobe.probe import atlas
from fragprobe.ptx.types import Array


def wmma_advice(inquiry: Inquiry, misplaced: Misplaced) -> str:
    """Empty unless another architecture's layout would have put the wanted elements in these places."""
    labels = inquiry.labels
    user, origin = inquiry.graph.node_of(int(misplaced.users[0])), None
    for origin, _ in labels.path(int(misplaced.values[0])):  # noqa: B007
        pass
    if isinstance(origin, Product) and origin.wmma:
        roots = labels.ancestors_in(origin, misplaced.values)
        is_own = roots > CONSTANT
        wanted = labels.of[origin.span].copy()
        wanted[roots[is_own] - origin.start] = misplaced.wanted[is_own]
        held = origin.wmma["c"]

        def explains(other: IndexMap) -> bool:
            assumed = other.scatter(labels.of[origin.span]).ravel()
            is_wrong = np.isin(held.slots.ravel(), roots[is_own])
            return bool((assumed == wanted[held.slots.ravel() - origin.start])[is_wrong].all())

        if advice := _advice(origin, held, explains):
            return advice
    if isinstance(user, Product):
        for name in user.wmma.keys() & {"a", "b"}:
            slots = labels.of[user.wmma[name].slots]
            if misplaced.values[0] in user.wmma[name].slots:
                return _advice(user, user.wmma[name], lambda other: _is_tile(other.gather(slots)))  # noqa: B023
    return ""


def mixed_rows_advice(inquiry: Inquiry, first: int, second: int) -> str:
    """For two results of a WMMA multiply that were combined as if they shared a row."""
    (*_, (origin, one)), (*_, (other_origin, two)) = map(inquiry.labels.path, (first, second))
    if not (isinstance(origin, Product) and origin.wmma and other_origin is origin):
        return ""
    held = origin.wmma["c"]
    slots = [int((held.slots == value).argmax()) % held.slots.shape[1] for value in (one, two)]
    return _advice(origin, held, lambda other: len(set(other.element_of_slot[slots] // other.cols)) == 1)


def _advice(node: Product, held: HeldFragment, explains: Callable[[IndexMap], bool]) -> str:
    fitting = [f"sm_{number}" for number, other in _other_layouts(held) if explains(other)]
    if not fitting:
        return ""
    own = node.execution.batch.target.arch
    others = wording.listed(fitting)
    return f"The code indexes {held.fragment.name} as it is laid out on {others}, but this is {own}."


def _other_layouts(held: HeldFragment) -> Iterator[tuple[int, IndexMap]]:
    own = held.index_map.element_of_slot
    for number in atlas.numbers():
        arch = held.fragment.targets.fit(parse_arch(f"sm_{number}"))
        if arch and (answer := atlas.answer(Subject(held.fragment, arch))):
            other = IndexMap(Slots.of(answer.layout, held.fragment.bits))
            if len(other.element_of_slot) == len(own) and not np.array_equal(other.element_of_slot, own):
                yield number, other


def _is_tile(labels: Array) -> bool:
    """Whether (batch, rows, cols) labels have one index for each row, and the other for each column."""
    first, second = index_of(labels, 0), index_of(labels, 1)
    return any(
        bool((rows == rows[:, :, :1]).all() and (cols == cols[:, :1]).all())
        for rows, cols in ((first, second), (second, first))
    )
