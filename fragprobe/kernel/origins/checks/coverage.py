"""A row's maximum or sum takes in all of that row, and each element once."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from fragprobe.kernel.origins import wording
from fragprobe.kernel.origins.checks.rows import OperandPairs
from fragprobe.kernel.origins.graph import CONSTANT, Carry, Combination, Node
from fragprobe.kernel.origins.inquiry import Cause, Inquiry
from fragprobe.kernel.origins.keys import POOLED, SUMMED, index_of, kind_of, oriented_label
from fragprobe.ptx.errors import Site
from fragprobe.ptx.types import Array, Mask

_NAMES = {SUMMED: "sum", POOLED: "maximum"}
_MOST_LEAVES = 1 << 16


class _Reduction:
    """What goes into one sum or maximum along an axis."""

    def __init__(self, inquiry: Inquiry, value: int, axis: int, adjusted: Array) -> None:
        """`adjusted` are the indices in the row to which one instruction applies it."""
        self._labels, self._graph = inquiry.labels, inquiry.graph
        self.value, self.axis, self.label = value, axis, inquiry.labels.of[[value]]
        self.blend = int(index_of(self.label[0], axis))
        self.parts: set[int] = set()
        self.steps: list[Site] = []
        self.shuffles: list[Site] = []
        self.within_lanes: list[Site] = []
        self.holders: set[int] = set()
        """The threads that take in elements."""
        self.missing = self.repeated = np.zeros(0, np.int64)
        if leaves := self._find_leaves():
            counts = np.bincount(leaves)
            gaps = np.flatnonzero(counts[min(leaves) :] == 0) + min(leaves)
            self.missing = gaps if len(gaps) else np.setdiff1d(adjusted, leaves)
            self.repeated = np.flatnonzero((counts > counts[counts > 0].min()) & (self.blend == SUMMED))

    @property
    def is_flawed(self) -> bool:
        return bool(len(self.missing) or len(self.repeated))

    def _find_leaves(self) -> list[int]:
        """The indices of its elements. Empty if it is no plain sum or maximum."""
        leaves: list[int] = []
        waiting = [self.value]
        while waiting:
            if (value := waiting.pop()) in self.parts and self.blend == POOLED:
                continue
            self.parts.add(value)
            index = self._index(value)
            if index is not None and index >= 0:
                leaves.append(index)
            elif index == self.blend:
                operands = self._operands(value)
                if operands is None or len(leaves) > _MOST_LEAVES:
                    return []
                waiting += operands
        return leaves

    def _operands(self, value: int) -> list[int] | None:
        """None if elements meet in some other way, as in the differences of Welford's method."""
        node = self._graph.node_of(value)
        if not isinstance(node, Combination):
            self.shuffles += [node.site] if node.role == "shuffle" else []
            return [int(self._labels.parents[value])]
        operands = [int(operand[value - node.start]) for operand in node.operands]
        self.steps.append(node.site)
        if any((index := self._index(each)) is not None and index >= 0 for each in operands):
            self.within_lanes.append(node.site)
            self.holders.add(int(node.threads_of(np.array([value]))[0]))
        if self.blend == POOLED:
            is_plain = node.operation == "max" or len(set(map(self._index, operands)) - {None}) == 1
            return operands if is_plain else None
        if node.operation != "fma":
            return operands
        # The two factors are one term: a square, the parts of an exponential, or a sum and its rescaling.
        factors = operands[:2]
        sums = [each for each in factors if self._index(each) == SUMMED]
        elements = {
            index: each for each in factors if (index := self._index(each)) is not None and index >= 0
        }
        return [*(sums or elements.values()), operands[2]] if len(elements) < 2 else None

    def _index(self, value: int) -> int | None:
        """None for a value of another kind."""
        label = self._labels.of[value]
        is_own = value > CONSTANT and kind_of(label) == kind_of(self.label[0])
        return int(index_of(label, self.axis)) if is_own else None


def check_coverage(inquiry: Inquiry, pairs: OperandPairs) -> Iterator[Cause]:
    """Of the first maximum and the first sum that adjust an element on its way to a wrong output."""
    labels = inquiry.labels.of
    feeds_wrong = inquiry.feeds_wrong(pairs.results)
    gives_element = feeds_wrong & _is_element(labels[pairs.results])
    for reduced, element in (pairs.operands, pairs.operands[::-1]):
        adjusts = gives_element & _is_element(labels[element])
        for axis, blend in product((0, 1), (POOLED, SUMMED)):
            is_applied = adjusts & (index_of(labels[reduced], axis) == blend)
            if not is_applied.any():
                continue
            value = int(reduced[is_applied][0])
            node = inquiry.graph.node_of(int(pairs.results[is_applied][0]))
            is_of_row = feeds_wrong & (labels[reduced] == labels[value])
            is_beside = is_applied & is_of_row & (pairs.results < node.span.stop)
            is_beside &= kind_of(labels[element]) == kind_of(labels[value])
            adjusted = index_of(labels[element[is_beside]], axis)
            first = _Reduction(inquiry, value, axis, adjusted)
            if first.is_flawed:
                # A lane may work with its own running maximum, and merge it with the others' at the end.
                last = _Reduction(inquiry, int(reduced[is_of_row].max()), axis, adjusted)
                if last.is_flawed or value not in last.parts:
                    yield _explain(inquiry, first)


def _is_element(labels: Array) -> Mask:
    return np.asarray(np.minimum(index_of(labels, 0), index_of(labels, 1)) >= 0)


def _explain(inquiry: Inquiry, reduction: _Reduction) -> Cause:
    label, axis, missing = reduction.label, reduction.axis, reduction.missing
    problem = (
        f"leaves out {wording.spans(missing)}"
        if len(missing)
        else f"counts {wording.spans(reduction.repeated)} twice"
    )
    lines = [
        f"the {_NAMES[reduction.blend]} of a row is incomplete",
        f"That of {inquiry.spell(label)} {problem}.",
    ]
    sites = reduction.shuffles or reduction.steps[-1:]
    element = oriented_label(int(kind_of(label)[0]), axis, missing[:1], index_of(label, 1 - axis))
    if len(missing) and (masks := _masks_of(inquiry, element)):
        lines.append(f"The selection at {inquiry.line(masks[0])} replaces those with a constant.")
        sites = [node.site for node in masks]
    elif len(missing) and reduction.within_lanes and _holder_of(inquiry, element) in reduction.holders:
        lines.append("The lanes that take part hold those too, so no shuffle is missing.")
        sites = reduction.within_lanes
    return inquiry.cause(lines, sites)


def _holder_of(inquiry: Inquiry, element: Array) -> int | None:
    """The last thread that computes with an element, if any does."""
    for node in reversed(inquiry.graph.of_type(Combination)):
        if len(found := node.values[inquiry.labels.of[node.span] == element]):
            return int(node.threads_of(found)[0])
    return None


def _masks_of(inquiry: Inquiry, element: Array) -> list[Node]:
    """The selections that let other elements of its matrix through, if none lets this one."""
    found: list[Node] = []
    for node in inquiry.graph.of_type(Carry):
        labels = inquiry.labels.of[node.span]
        if (
            node.role == "select"
            and (node.parents == CONSTANT).any()
            and (kind_of(labels) == kind_of(element)).any()
        ):
            found.append(node)
        if node.role == "select" and element in labels:
            return []
    is_computed = any(element in inquiry.labels.of[each.results] for each in inquiry.multiplies)
    return found if is_computed else []
