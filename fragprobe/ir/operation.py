"""An operation, and the functions and the kernel that operations make up."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fragprobe.ir.codes import (
    ALL,
    Banks,
    Code,
    Effect,
    Engine,
    Fixed,
    Opcode,
    Order,
    Preset,
    Proxy,
    Scope,
    Space,
)
from fragprobe.ptx.errors import Stack
from fragprobe.ptx.parse.body import Statement
from fragprobe.ptx.parse.module import Function

Value = tuple[int, ...]
"""The registers that hold something, from its lowest word."""


class Bounds(NamedTuple):
    """A shared or local variable. A local one counts from the start of its function's frame."""

    space: Space
    start: int
    size: int
    """0 for dynamic shared memory."""
    spare: int = 0
    """How far the access may reach beyond it."""


@dataclass(eq=False, slots=True)
class Operation:
    code: Opcode
    results: Value
    sources: Value
    statement: Statement
    """The instruction that it comes from, for reports."""
    guard: int = 0
    """A predicate, or 0 for none."""
    is_negated: bool = False
    mode: int = 0
    number: int = 0
    type: int = 0
    """The code says what these three mean."""
    targets: Sequence[int] = ()
    """Of a jump: places among the function's operations."""
    detail: object = None
    """Anything more, such as a table."""

    space: Space = Space.GENERIC
    order: Order = Order.WEAK
    scope: Scope = Scope.DEVICE
    proxy: Proxy = Proxy.GENERIC
    engine: Engine = Engine.THREAD
    banks: Banks = Banks.UNCOUNTED
    watch: int = 0
    """A `Watch`."""
    size: int = 0
    """The bytes that each lane accesses, to which its address must be aligned."""
    width: int = 4
    """The bytes of each element."""
    bounds: Bounds | None = None
    """Of the variable that its first address was computed from, if that is known."""

    @property
    def stack(self) -> Stack:
        return self.statement.stack

    @property
    def is_atomic(self) -> bool:
        """A bulk reduction is too, where it writes."""
        return self.code == Code.ATOMIC or (self.engine != Engine.THREAD and self.order == Order.RELAXED)

    @property
    def effect(self) -> Effect:
        """A thread's stack is its own."""
        return Effect.NONE if self.space == Space.LOCAL else self.code.effect


class Register(NamedTuple):
    """One that the PTX declares."""

    name: str
    type: str
    words: Value


@dataclass(eq=False)
class LoweredFunction:
    source: Function
    operations: list[Operation] = field(default_factory=list)
    register_count: int = 0
    registers: list[Register] = field(default_factory=list)
    """All others hold presets, or what an instruction needs on its way."""
    presets: dict[tuple[Preset, int], int] = field(default_factory=dict)
    local_size: int = 0
    local_alignment: int = 1

    def new_words(self, count: int) -> Value:
        self.register_count += count
        return tuple(range(self.register_count - count, self.register_count))

    def preset(self, kind: Preset, value: int = 0) -> int:
        key = (kind, value & ALL)
        if key == (Preset.CONSTANT, 0):
            return Fixed.ZERO
        if key not in self.presets:
            self.presets[key] = self.new_words(1)[0]
        return self.presets[key]

    def replace_operations(self, pieces: Iterable[Sequence[Operation]]) -> None:
        """With some for each. A jump then goes to the first of those."""
        operations: list[Operation] = []
        starts = []
        for piece in pieces:
            starts.append(len(operations))
            operations += piece
        for operation in operations:
            if operation.targets:
                operation.targets = [starts[each] for each in operation.targets]
        self.operations = operations


class Refusal(NamedTuple):
    """The `detail` of a host operation: an instruction that fragprobe lacks."""

    message: str


class LibraryCall(NamedTuple):
    """The same, for a function that the driver gives to device code. Each argument is two words."""

    name: str


class IsConstant:
    """The same, for whether an address lies in a constant variable."""
