"""A row's maximum or sum takes in that row alone, and is applied to that row alone."""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np

from fragprobe.kernel.origins import wording
from fragprobe.kernel.origins.axes import TensorAxis
from fragprobe.kernel.origins.blame.architectures import mixed_rows_advice
from fragprobe.kernel.origins.graph import Combination, Node
from fragprobe.kernel.origins.inquiry import Cause, Inquiry
from fragprobe.kernel.origins.keys import FIRST_KIND, index_of, kind_of
from fragprobe.ptx.types import Array, Mask


class OperandPairs:
    """Every two values that one elementwise instruction combines, in order."""

    def __init__(self, inquiry: Inquiry) -> None:
        found = [(np.zeros(0, np.int32),) * 3]
        for node in inquiry.graph.of_type(Combination):
            found += _pairs(inquiry, node)
        results, first, second = map(np.concatenate, zip(*found, strict=True))
        kinds = kind_of(inquiry.labels.of[first]), kind_of(inquiry.labels.of[second])
        matters = (np.minimum(*kinds) >= FIRST_KIND) & (inquiry.element_fed(results) >= 0)
        self.results, self.operands = results[matters], (first[matters], second[matters])
        self._kinds = kinds[0][matters] << 16 | kinds[1][matters]

    def by_kinds(self) -> Iterator[tuple[tuple[int, int], Array, Array, Array]]:
        """The two kinds, the results, and the two operands."""
        for both in np.unique(self._kinds).tolist():
            chosen = self._kinds == both
            yield (
                divmod(both, 1 << 16),
                self.results[chosen],
                self.operands[0][chosen],
                self.operands[1][chosen],
            )


def _pairs(inquiry: Inquiry, node: Combination) -> Iterator[tuple[Array, Array, Array]]:
    """The lighter factor of an fma only adjusts the other one, and does not meet the addend."""
    if node.operation != "fma":
        yield from ((node.values, *pair) for pair in combinations(node.operands, 2))
        return
    *factors, addend = node.operands
    yield node.values, factors[0], factors[1]
    weights = [inquiry.labels.weights[kind_of(inquiry.labels.of[each])] for each in factors]
    for factor, weight in zip(factors, weights, strict=True):
        meets = weight == np.maximum(*weights)
        yield node.values[meets], factor[meets], addend[meets]


def check_mixing(inquiry: Inquiry, pairs: OperandPairs) -> Iterator[tuple[int, Cause]]:
    """Each cause comes with the first value that it spoils."""
    kinds = inquiry.labels.kinds
    for numbers, results, *operands in pairs.by_kinds():
        first, second = (inquiry.labels.of[each] for each in operands)
        for one, other in product((0, 1), repeat=2):
            if kinds[numbers[0]].axes[one] != kinds[numbers[1]].axes[other]:
                continue
            if numbers[0] == numbers[1] and one != other:
                continue
            rows, across = (
                (index_of(first, one), index_of(second, other)),
                (index_of(first, 1 - one), index_of(second, 1 - other)),
            )
            is_reduced = np.minimum(*across) < 0
            if numbers[0] == numbers[1]:  # two elements with neither index in common
                is_reduced |= (across[0] != across[1]) & (kinds[numbers[0]].depth > 0) & (one == 0)
            is_broken: Mask = (rows[0] != rows[1]) & (np.minimum(*rows) >= 0) & is_reduced
            if (is_broken := inquiry.to_blame(results, is_broken)).any():
                place = int(is_broken.argmax())
                values = [int(each[place]) for each in operands]
                result, axis = int(results[place]), kinds[numbers[0]].axes[one]
                if not all(_needs(inquiry, result, axis, int(each[place])) for each in rows):
                    yield result, _explain_mixing(inquiry, result, values)


def _needs(inquiry: Inquiry, result: int, axis: TensorAxis, index: int) -> bool:
    """Whether the output that a value feeds is known to depend on a row, as attention does on each key."""
    elements = np.arange(axis.tensor.size).reshape(-1, axis.tensor.width)
    changes = inquiry.output.changes(axis.tensor, elements.take([index], int(axis.is_columns)))
    return changes is not None and bool(changes[inquiry.element_fed(np.array(result))])


def _explain_mixing(inquiry: Inquiry, result: int, values: list[int]) -> Cause:
    node = inquiry.graph.node_of(result)
    first, second = (inquiry.spell(inquiry.labels.of[[value]]) for value in values)
    example = f"{wording.who(node, result)}: combines {first} with {second}."
    advice = mixed_rows_advice(inquiry, *values)
    moves = [each for value in values for each in _last_moves(inquiry, value)]
    if moves and moves[0].role == "shuffle" and _follows_at_once(inquiry, moves[0], node):
        return inquiry.cause(
            ["the shuffle mixes different rows", example, advice], [moves[0].site, node.site]
        )
    headline = "values of different rows are combined"
    return inquiry.cause([headline, example, advice], [node.site, *(each.site for each in moves)])


def _last_moves(inquiry: Inquiry, value: int) -> list[Node]:
    """Those that have carried a value since it was last combined with another."""
    moves = []
    for node, _ in inquiry.labels.path(value):
        if isinstance(node, Combination) or node.role == "multiply":
            break
        moves += [node] if node.role in ("shuffle", "load", "store") else []
    return moves


def _follows_at_once(inquiry: Inquiry, shuffle: Node, node: Node) -> bool:
    return isinstance(node, Combination) and any(
        shuffle.start <= each.max() < shuffle.span.stop for each in node.operands
    )
