"""Give every value of a graph its label."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from fragprobe.kernel.origins.axes import Contraction, MatrixKind, typical
from fragprobe.kernel.origins.contractions import FactorPlace, infer_contraction, usual_factors
from fragprobe.kernel.origins.graph import (
    CONSTANT,
    UNWRITTEN,
    VALUE,
    Carry,
    Combination,
    Node,
    Product,
    Transfer,
    ValueGraph,
)
from fragprobe.kernel.origins.keys import (
    FIRST_KIND,
    NEVER_WRITTEN,
    NO_LABEL,
    POOLED,
    SUMMED,
    commonest_kind,
    index_of,
    kind_of,
    label_of,
)
from fragprobe.kernel.origins.tensors import NamedTensor
from fragprobe.ptx.types import Array

_SHORTEST_DOT_PRODUCT = 4


class Labels:
    def __init__(
        self, graph: ValueGraph, tensors: Sequence[NamedTensor], expected: Array | None = None
    ) -> None:
        """`expected` holds the right numbers of an output. Chains of fma in the graph become products."""
        self.graph, self._tensors, self._expected = graph, tensors, expected
        self.of = np.zeros(graph.size, np.int64)
        self.of[UNWRITTEN] = label_of(NEVER_WRITTEN, POOLED, POOLED)
        self.parents = np.full(graph.size, CONSTANT, VALUE)
        """For each value, the one whose label it took."""
        self._usual_factors: dict[FactorPlace, int] = {}
        self._label_all()
        # If the very first multiply read the wrong tensor, it has misnamed all that follows.
        self._usual_factors = usual_factors(self._factors_seen, FIRST_KIND + len(tensors))
        if self._usual_factors:
            self._label_all()

    def path(self, value: int) -> Iterator[tuple[Node, int]]:
        """Back from a value to the load or the multiply that its label comes from."""
        while value > CONSTANT:
            yield self.graph.node_of(value), value
            value = int(self.parents[value])

    def ancestors_in(self, node: Node, values: Array) -> Array:
        """For each value, the one of a node on its path, or CONSTANT if that does not go through the node."""
        while (is_later := values >= node.span.stop).any():
            values = np.where(is_later, self.parents[values], values)
        return np.where(values >= node.start, values, CONSTANT)

    def indices(self, values: Array, kind: int, axis: int) -> Array:
        """Negative where a value has none, or is of another kind."""
        labels = self.of[values]
        return np.where(kind_of(labels) == kind, index_of(labels, axis), -1)

    def _label_all(self) -> None:
        self.kinds = {kind: MatrixKind.of(tensor) for kind, tensor in enumerate(self._tensors, FIRST_KIND)}
        self.product_kinds: dict[Product, int] = {}
        self._kinds_by_factors: dict[tuple[int, int], int] = {}
        self._factors_seen: defaultdict[FactorPlace, Counter[int]] = defaultdict(Counter)
        self.weights = np.array([0, 1, *(each.weight + 2 for each in self.kinds.values())])
        """By kind."""
        graph = self.graph
        dot_products = _dot_products(graph)
        for number, node in enumerate(graph.nodes):
            if isinstance(node, Combination) and node in dot_products:
                node = graph.nodes[number] = self._as_product(node) or node
            if isinstance(node, Carry):
                self._carry(node)
            elif isinstance(node, Combination):
                self._combine(node)
            elif isinstance(node, Product):
                self._multiply(node)

    def _carry(self, node: Carry) -> None:
        labels = self.of.take(node.parents)
        if isinstance(node, Transfer) and node.inputs is not None:
            labels = np.where(node.inputs != NO_LABEL, node.inputs, labels)
        self.of[node.span], self.parents[node.span] = labels, node.parents

    def _combine(self, node: Combination) -> None:
        values, *others = node.operands
        labels = self.of.take(values)
        operations = ("mul", "add") if node.operation == "fma" else (node.operation,) * len(others)
        for other, operation in zip(others, operations, strict=True):
            labels, takes_other = self._merge(labels, self.of.take(other), operation)
            values = np.where(takes_other, other, values)
        self.of[node.span], self.parents[node.span] = labels, values

    def _merge(self, first: Array, second: Array, operation: str) -> tuple[Array, Array]:
        """The result's labels, and where they follow the second operand."""
        kinds = kind_of(first), kind_of(second)
        takes_second = self.weights[kinds[1]] > self.weights[kinds[0]]
        labels = np.where(takes_second, second, first)
        differ = (kinds[0] == kinds[1]) & (first != second)
        if not differ.any():
            return labels, takes_second
        blend, merged = SUMMED if operation == "add" else POOLED, []
        for axis in (0, 1):
            one, other = index_of(first, axis), index_of(second, axis)
            low, high = np.minimum(one, other), np.maximum(one, other)
            # A sum absorbs a further term, and a maximum a further candidate. Otherwise they are broadcast.
            absorbs = (low >= 0) | ((low == blend) & (operation != "mul"))
            merged.append(np.where((one != other) & absorbs, blend, high))
            takes_second |= differ & (one < 0) & (merged[-1] >= 0)
        labels = np.where(differ, label_of(kinds[0], *merged), labels)
        return labels if operation == "mul" else _reduced_alike(labels, labels[differ], blend), takes_second

    def _as_product(self, node: Combination) -> Product | None:
        left, right, addend = (each.reshape(-1, 1, 1) for each in node.operands)
        labels = self.of[left], self.of[right]
        has_indices = all((index_of(each, axis) >= 0).any() for each in labels for axis in (0, 1))
        if not has_indices or np.array_equal(*labels):
            return None
        product = Product("multiply", node.execution, node.size, (left, right), addend)
        product.start = node.start
        return product

    def _multiply(self, node: Product) -> None:
        kind = self.product_kinds[node] = self._kind_of_product(node)
        old = NO_LABEL if node.addend is None else self.of.take(node.addend)
        if kind == NO_LABEL:
            self.of[node.span] = np.ravel(old)
            return
        contraction = self.kinds[kind].contraction
        assert contraction
        rows, cols = (
            typical(self.indices(values, own, 1 - k_axis), 2)
            for values, own, k_axis in zip(node.factors, contraction.kinds, contraction.k_axes, strict=True)
        )
        labels = label_of(kind, rows[:, :, None], cols[:, None, :])
        if rows.min() < 0 or cols.min() < 0:  # a row of padding adds nothing
            labels = np.where((rows[:, :, None] < 0) | (cols[:, None, :] < 0), old, labels)
        self.of[node.span] = labels.ravel()

    def _kind_of_product(self, node: Product) -> int:
        labels = [self.of[each] for each in node.factors]
        places = [(node.execution.stack, side) for side in (0, 1)]
        left, right = (
            self._usual_factors.get(place) or commonest_kind(each)
            for place, each in zip(places, labels, strict=True)
        )
        self._factors_seen[places[0]][left] += 1
        self._factors_seen[places[1]][right] += 1
        if node.addend is not None:
            # A factor that strays as a whole must not pass for a new kind of product.
            old = commonest_kind(self.of[node.addend[:, 0]])
            contraction = self.kinds[old].contraction if old else None
            if contraction and (left == contraction.kinds[0] or right == contraction.kinds[1]):
                return old
        if NO_LABEL in (left, right):
            return NO_LABEL
        if (left, right) not in self._kinds_by_factors:
            if (left, right) != tuple(
                map(commonest_kind, labels)
            ):  # wait for a multiply that shows their axes
                return NO_LABEL
            found = infer_contraction(self.kinds, (left, right), labels, node.is_sparse, self._expected)
            self._kinds_by_factors[left, right] = self._add_kind(found) if found else NO_LABEL
        return self._kinds_by_factors[left, right]

    def _add_kind(self, contraction: Contraction) -> int:
        left, right = (self.kinds[each] for each in contraction.kinds)
        left_k, right_k = contraction.k_axes
        name = f"({left.name}{'' if left_k else '.T'} @ {right.name}{'.T' if right_k else ''})"
        axes = left.axes[1 - left_k], right.axes[1 - right_k]
        kind = MatrixKind(name, axes, max(left.depth, right.depth) + 1, contraction)
        self.kinds[len(self.weights)] = kind
        self.weights = np.append(self.weights, kind.weight + 2)
        return len(self.weights) - 1


def _reduced_alike(labels: Array, merged: Array, blend: int) -> Array:
    """An instruction that reduces along an axis does so in every lane, whatever a mask leaves there."""
    kind, indices = kind_of(merged[0]), [index_of(labels, axis) for axis in (0, 1)]
    for axis in (0, 1):
        if (index_of(merged, axis) == blend).all():
            indices[axis] = np.full_like(labels, blend)
    return np.where(kind_of(labels) == kind, label_of(kind, *indices), labels)


def _dot_products(graph: ValueGraph) -> set[Node]:
    """Each fma that is a link of a long chain. Beside tensor cores, such a chain only scales and adds."""
    if graph.of_type(Product):
        return set()
    chains: dict[Node, list[Node]] = {}
    for node in graph.of_type(Combination):
        if node.operation == "fma":
            addend = int(node.operands[2].max())
            chain = chains[node] = chains.get(graph.node_of(addend), []) if addend > CONSTANT else []
            chain.append(node)
    return {node for node, chain in chains.items() if len(chain) >= _SHORTEST_DOT_PRODUCT}
