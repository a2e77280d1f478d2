"""The record of how every value came about.

A *value* is a number that stands for some adjacent cells of a register or of memory. Each execution of an
instruction that handles tensor data adds a *node*, whose values are numbered after all earlier ones.
"""

from bisect import bisect_right
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np

from fragprobe.catalog.fragment import Fragment
from fragprobe.ir.operation import Value
from fragprobe.kernel.origins.batch import Batch
from fragprobe.kernel.origins.dataflow import Dataflow
from fragprobe.kernel.origins.index_map import IndexMap
from fragprobe.ptx.errors import Site, Stack
from fragprobe.ptx.parse.body import Statement
from fragprobe.ptx.types import Array

UNWRITTEN, CONSTANT = 0, 1
"""The two values that no node makes. Whatever does not come from a tensor counts as constant."""
VALUE = np.int32
MOST_VALUES = 20_000_000
"""Their analysis takes about 1 GB."""


class TooManyValues(Exception):
    pass


class Execution(NamedTuple):
    """Some threads at an instruction."""

    batch: Batch
    threads: Array
    dataflow: Dataflow
    statement: Statement
    stack: Stack


class AddressWords(NamedTuple):
    """The registers that give an address, a descriptor or coordinates."""

    words: Value
    operand: int
    """It tells apart those of one instruction."""


@dataclass(eq=False)
class Node:
    role: str
    """What the instruction does to the values, such as load or shuffle."""
    execution: Execution
    size: int
    """Each thread has an equal share of the values, in order."""
    start: int = field(default=0, init=False)

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.size)

    @property
    def values(self) -> Array:
        return np.arange(self.start, self.start + self.size, dtype=VALUE)

    @property
    def site(self) -> Site:
        return Site(self.role, self.execution.stack)

    def threads_of(self, values: Array) -> Array:
        threads = self.execution.threads
        found: Array = threads[(values.astype(np.int64) - self.start) * len(threads) // self.size]
        return found


@dataclass(eq=False)
class Carry(Node):
    """Each value is another one, moved or converted."""

    parents: Array


@dataclass(eq=False)
class Transfer(Carry):
    """A load or a store."""

    space: str
    is_store: bool
    cells: Array
    """Where each value starts in the space."""
    width: int
    """The cells of each value."""
    address: AddressWords
    inputs: Array | None = None
    """For a load of a tensor's first contents: each value's label, or 0."""


@dataclass(eq=False)
class Combination(Node):
    """Elementwise arithmetic on several values."""

    operation: str
    """add, max, fma, or mul for all others."""
    operands: list[Array]


class HeldFragment(NamedTuple):
    """The registers of a WMMA fragment, as the values in each team's slots."""

    fragment: Fragment
    index_map: IndexMap
    slots: Array


@dataclass(eq=False)
class Product(Node):
    """A batch of matrix multiplies. Its values are (batch, M, N)."""

    factors: tuple[Array, Array]
    """A as (batch, M, K), and B as (batch, N, K)."""
    addend: Array | None
    is_sparse: bool = False
    """Each element of a sparse A is then repeated, so that both factors have the same K."""
    wmma: dict[str, HeldFragment] = field(default_factory=dict)
    """By operand: a, b and c, which stands for the result."""

    @property
    def shape(self) -> tuple[int, int, int]:
        left, right = self.factors
        return len(left), left.shape[1], right.shape[1]


AnyNode = TypeVar("AnyNode", bound=Node)


class ValueGraph:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        """In the order in which they ran."""
        self.size = CONSTANT + 1
        self._starts: list[int] = []

    def add(self, node: Node) -> Array:
        """Returns its values."""
        if self.size + node.size > MOST_VALUES:
            raise TooManyValues
        node.start = self.size
        self.size += node.size
        self.nodes.append(node)
        self._starts.append(node.start)
        return node.values

    def carry(self, node: Carry) -> Array:
        """As `add`, but constants stay what they are, so that index arithmetic never enters the graph."""
        is_constant = node.parents == CONSTANT
        if is_constant.all() and not (isinstance(node, Transfer) and node.is_store):
            return node.parents
        return np.where(is_constant, node.parents, self.add(node))

    def node_of(self, value: int) -> Node:
        return self.nodes[bisect_right(self._starts, value) - 1]

    def of_type(self, kind: type[AnyNode]) -> list[AnyNode]:
        return [node for node in self.nodes if isinstance(node, kind)]


def merge_cells(cells: Array) -> tuple[Array, int]:
    """From a row of cells to a row of values, and the cells of each. That is at most those of 32 bits."""
    width = 1
    while width < 8 and cells.shape[-1] % 2 == 0 and np.array_equal(cells[..., ::2], cells[..., 1::2]):
        cells, width = cells[..., ::2], 2 * width
    return cells, width


def whole_elements(cells: Array, width: int) -> Array:
    """One value for each `width` cells. Tensor data wins over the constant bits around it."""
    elements = cells[..., ::width]
    for cell in range(1, width):
        elements = np.maximum(elements, cells[..., cell::width])
    return elements
