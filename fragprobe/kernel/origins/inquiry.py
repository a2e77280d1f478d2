"""What is known about one wrong output, for the checks to share."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fragprobe.kernel.origins import wording
from fragprobe.kernel.origins.address_lines import AddressLines
from fragprobe.kernel.origins.axes import AxisPair, MatrixKind, TensorAxis
from fragprobe.kernel.origins.contractions import follows_transpose, is_transposed
from fragprobe.kernel.origins.follow.recording import Recording
from fragprobe.kernel.origins.graph import CONSTANT, VALUE, Node, Transfer
from fragprobe.kernel.origins.keys import FIRST_KIND, NEVER_WRITTEN, commonest_kind, index_of, kind_of
from fragprobe.kernel.origins.labels import Labels
from fragprobe.kernel.origins.multiplies import Multiplies, gather_multiplies
from fragprobe.kernel.origins.reach import spread_back
from fragprobe.kernel.origins.tensors import TracedCall, WrongOutput
from fragprobe.kernel.origins.writers import Writers
from fragprobe.ptx.errors import Finding, Site, SourceLine
from fragprobe.ptx.types import Array, Mask

_WRONG = 1 << 30
"""In a mark. Below it is the number of an output element, counted from 1."""


class Cause(NamedTuple):
    finding: Finding
    is_wrong_index: bool
    """Whether an address or a register leads to the wrong element, whatever the timing.

    If so, it goes before any race or unwritten value, which follow from it. If not, the data was stale or
    missing at the right address, or the labels explain nothing, and it goes after those.
    """


class OutputStores(NamedTuple):
    values: Array
    elements: Array


class Inquiry:
    def __init__(self, call: TracedCall, output: WrongOutput, writers: Writers, recording: Recording) -> None:
        self.call, self.output, self.writers = call, output, writers
        self.graph, self.memory = recording.graph, recording.memory
        self.labels = Labels(self.graph, call.tensors, output.expected)
        self.transfers = self.graph.of_type(Transfer)
        self.address_lines = AddressLines(call, self.transfers, self.labels.of)
        self.stores = self._find_stores()
        self._marks = np.zeros(self.graph.size, VALUE)
        is_wrong = output.is_wrong.ravel()[self.stores.elements]
        self._marks[self.stores.values] = self.stores.elements + 1 + _WRONG * is_wrong
        spread_back(self.graph, self._marks)

    def feeds_wrong(self, values: Array) -> Mask:
        return np.asarray(self._marks[values] >= _WRONG)

    def to_blame(self, values: Array, is_broken: Mask) -> Mask:
        """The broken ones that feed a wrong output. None, if the rule that they break seems not to apply."""
        marks = self._marks[values]
        feeds_wrong = is_broken & (marks >= _WRONG)
        return np.asarray(feeds_wrong & (2 * feeds_wrong.sum() >= (is_broken & (marks > 0)).sum()))

    @cached_property
    def multiplies(self) -> list[Multiplies]:
        return gather_multiplies(self.labels)

    @cached_property
    def stored_kind(self) -> int:
        """What the output is meant to be."""
        labels = self.labels.of[self.stores.values]
        depths = {
            kind: self.labels.kinds[kind].depth for kind in np.unique(kind_of(labels)) if kind >= FIRST_KIND
        }
        deepest = [kind for kind, depth in depths.items() if depth == max(depths.values())]
        return commonest_kind(labels[np.isin(kind_of(labels), deepest)])

    @cached_property
    def output_axes(self) -> dict[TensorAxis, AxisPair]:
        """For each axis of the stored kind, its pair with an axis of the output. Empty if they do not fit."""
        kind = self.labels.kinds.get(self.stored_kind)
        if kind is None or kind.axes[0] == kind.axes[1]:
            return {}
        straight = MatrixKind.of(self.output.tensor).axes
        choices = [
            [AxisPair.of(own, other) for own, other in zip(kind.axes, axes, strict=True)]
            for axes in (straight, straight[::-1])
        ]
        known = None
        if kind.contraction:
            known = is_transposed(self.labels.kinds, kind.contraction, self.output.expected)
        elif kind.tensor and kind.tensor.contents is not None:
            known = follows_transpose(kind.tensor.contents, self.output.expected)
        if known is not None:
            choices = [choices[known]]
        elif not kind.contraction:  # any rearrangement of a tensor may be meant
            return {}
        choices = [pairs for pairs in choices if all(pair.fits for pair in pairs)]
        return {pair.axes[0]: pair for pair in max(choices, key=self._agreement, default=[])}

    def wanted_index(self, axis: TensorAxis, elements: Array, like: Array) -> Array:
        """The index along an axis that output elements call for. Negative where nothing is known."""
        pair = self.output_axes.get(axis)
        if pair is None:
            return np.full_like(like, -1)
        indices = np.divmod(elements, self.output.tensor.width)[pair.axes[1].is_columns]
        return pair.own(0, pair.common(1, np.where(elements < 0, -1, indices)), like)

    def loads_of(self, kind: int) -> list[Transfer]:
        """Those that read a tensor's first contents."""
        return [
            node
            for node in self.transfers
            if node.inputs is not None and (kind_of(node.inputs) == kind).any()
        ]

    def overwritten_reads(self, label: Array) -> Array:
        """The values that were loaded from an input element's place after a store had replaced it."""
        tensor, found = self.labels.kinds[int(kind_of(label))].tensor, [np.zeros(0, VALUE)]
        for node in self.transfers:
            if tensor and node.space == "global" and not node.is_store:
                element = index_of(label, 0) * tensor.width + index_of(label, 1)
                found.append(
                    node.values[(tensor.element_at(node.cells) == element) & (node.parents > CONSTANT)]
                )
        return np.concatenate(found)

    def element_fed(self, values: Array) -> Array:
        """One of the output elements that each value feeds, or -1."""
        return np.asarray(self._marks[values] % _WRONG - 1, np.int64)

    def line(self, node: Node) -> str:
        """A helper that serves several tensors says less than the line that calls it."""
        stack = node.execution.stack
        while len(stack) > 1 and len(self._kinds_at.get(stack[0], ())) > 1:
            stack = stack[1:]
        return wording.line(self.call.paths, stack)

    def spell(self, labels: Array) -> str:
        """The first of some elements, with those next to it."""
        kind = int(kind_of(labels)[0])
        if kind < FIRST_KIND:
            return "memory that was never written" if kind == NEVER_WRITTEN else "a constant"
        labels = labels[kind_of(labels) == kind]
        return wording.region(self.labels.kinds[kind], index_of(labels, 0), index_of(labels, 1), False)

    def cause(self, lines: Iterable[str], sites: Iterable[Site], is_wrong_index: bool = True) -> Cause:
        message, count = "\n".join(filter(None, lines)), int(self.output.is_wrong.sum())
        return Cause(Finding("wrong-result", message, tuple(dict.fromkeys(sites)), count), is_wrong_index)

    @cached_property
    def _kinds_at(self) -> dict[SourceLine, set[int]]:
        """The kinds of matrix that each line loads or stores."""
        kinds: dict[SourceLine, set[int]] = {}
        for stack, node in {each.execution.stack: each for each in reversed(self.transfers)}.items():
            for line in stack:
                kinds.setdefault(line, set()).add(commonest_kind(self.labels.of[node.span]))
        return kinds

    def _agreement(self, pairs: list[AxisPair]) -> int:
        places = np.divmod(self.stores.elements, self.output.tensor.width)
        indices = [self.labels.indices(self.stores.values, self.stored_kind, axis) for axis in (0, 1)]
        return sum(
            int(pair.agree(own, places[pair.axes[1].is_columns]).sum())
            for pair, own in zip(pairs, indices, strict=True)
        )

    def _find_stores(self) -> OutputStores:
        tensor = self.output.tensor
        values, elements = [np.zeros(0, VALUE)], [np.zeros(0, np.int64)]
        for node in self.transfers:
            if node.is_store and node.space == "global":
                inside = tensor.holds(node.cells) & (node.parents != CONSTANT)
                values.append(node.values[inside])
                elements.append(tensor.element_at(node.cells[inside]))
        return OutputStores(np.concatenate(values), np.concatenate(elements))
