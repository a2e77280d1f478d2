"""The details of the tensor cores' operations: where each element of each operand is.

A *holder* is a warp with its registers, or a quarter of tensor memory with its columns. The words of an
operand are counted holder by holder, then register by register, then lane by lane. In shared memory its
pieces are counted block by block. A *place* is the bit at which an element starts in that order.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from fragprobe.catalog.fragment import Fragment
from fragprobe.ir.arithmetic import Mode
from fragprobe.ir.codes import ALL, WARP, Space
from fragprobe.ir.rules import Rule
from fragprobe.ir.shared_operand import SharedOperand
from fragprobe.ptx.types import Array

REGISTER_BITS = 32 * WARP
"""From one register's place to the next one's."""

Kept = TypeVar("Kept")


@dataclass(frozen=True, eq=False)
class Rearrangement:
    places: Array
    """By result, lane and field of the word: the place among the sources that it comes from."""
    width: int
    """The bits that each field gets. Its others are zeros."""
    shift: int = 0
    """Where they go in it."""


@dataclass(frozen=True, eq=False)
class Transfer:
    """Between registers and a rectangle of tensor memory, whose first lane counts as lane 0."""

    rearrangement: Rearrangement
    lanes: int
    columns: int
    parts: int
    second_part: int
    """How many columns after the first it starts."""


class Operand(NamedTuple):
    dtype: str
    places: Array
    """By part, row and column. An operand that all parts share may have only one."""
    width: int
    """The bits of an element. The upper word of an f64 is in the next register."""
    source: int
    """Where its registers, its descriptor or its address start among the operation's sources."""
    words: int = 0
    """Its registers or its columns, in each holder."""
    space: Space | None = None
    """None for registers."""
    column: int = 0
    """What is added to its address in tensor memory."""
    shared: SharedOperand | None = None
    fragment: Fragment | None = None
    """Of an operand in registers."""


class Multiplication(NamedTuple):
    """What an instruction says about its arithmetic, apart from the types."""

    family: str
    """wmma, mma, wgmma or tcgen05. They do not all round alike."""
    saturates: bool = False
    """Whether an integer result is clamped, where it would otherwise wrap."""
    counts_differences: bool = False
    """.xor.popc. For single bits, .and.popc is the ordinary product."""
    rounding: Mode = Mode.NEAREST
    """Of f64."""
    negates: bool = False
    """Whether A x B is subtracted from C."""
    c_exponent: int = 0
    """C is divided by two to this power."""


@dataclass(frozen=True, eq=False)
class Product:
    """D = A x B + C, for each part. A is M by K, B is K by N, and C and D are M by N.

    A sparse A stores half of each group of K. Its metadata is M by groups, with two 2-bit fields in each
    element, the first in the low bits, that name the quarters of the group which are stored. The scales are
    M by blocks and blocks by N, where the blocks divide K evenly.
    """

    how: Multiplication
    a: Operand
    b: Operand
    c: Operand
    d: Operand
    """Its places count the operation's results, or columns from the same address as C."""
    metadata: Operand | None = None
    a_scales: Operand | None = None
    b_scales: Operand | None = None
    holders: int = 1
    lanes: int = ALL
    """Those of each holder that take part."""


@dataclass(frozen=True, eq=False)
class Copy:
    """From shared memory to the same columns of each quarter."""

    source: Operand
    rearrangement: Rearrangement
    holders: int
    lanes: int


class Multiply(NamedTuple):
    """What one form of an instruction does. All operations of that form share it."""

    number: int
    select: Callable[[Sequence[int]], Product | Copy]
    """By the values of the selecting sources. May raise `Illegal` or `CannotRun`."""


class Illegal(Exception):
    """Some values of the selecting sources break a rule."""

    def __init__(self, rule: Rule, *values: object) -> None:
        self.rule, self.values = rule, values


@dataclass
class KnownMatrices:
    """What a device's tensor cores have worked out."""

    rounding_rules: dict[str, str] = field(default_factory=dict)
    """For each kind of multiply that `bit_exact` has rounded, how its rule is known."""
    _kept: dict[Hashable, Any] = field(default_factory=dict)
    _multiplies: dict[Hashable, Multiply] = field(default_factory=dict)

    def once(self, key: Hashable, make: Callable[[], Kept]) -> Kept:
        kept: Kept = self._kept[key] if key in self._kept else self._kept.setdefault(key, make())
        return kept

    def multiply(self, form: Hashable, select: Callable[[Sequence[int]], Product | Copy]) -> Multiply:
        return self._multiplies.setdefault(form, Multiply(len(self._multiplies), select))
