"""What the names in one function stand for: its registers, its variables and the constants that it uses."""

from collections.abc import Callable
from typing import NamedTuple

from fragprobe.arch import Arch
from fragprobe.catalog.fragment import Fragment
from fragprobe.ir.codes import Fixed
from fragprobe.ir.matrices import KnownMatrices
from fragprobe.ir.operation import LoweredFunction, Register
from fragprobe.layout import Layout
from fragprobe.ptx.errors import NotImplementedPtx
from fragprobe.ptx.kernel import Kernel, lay_out
from fragprobe.ptx.linker import Linker
from fragprobe.ptx.parse.body import Scope, Statement
from fragprobe.ptx.parse.module import Function
from fragprobe.ptx.parse.variables import Variable
from fragprobe.ptx.types import DTYPES

CARRY = "%carry.flag"
"""The name under which a lowering reaches the carry flag, as a predicate. No PTX can declare it."""


class Target(NamedTuple):
    """What a kernel is lowered for."""

    arch: Arch
    linker: Linker
    layout_of: Callable[[Fragment], Layout]
    matrices: KnownMatrices
    bit_exact: bool = False
    """Whether multiplies round as the tensor cores do. Otherwise they add in f32, which is faster."""
    stops_at_division_by_zero: bool = False
    """A GPU gives some number and goes on."""


def words_in(kind: str) -> int:
    """Of a PTX type."""
    return max(1, DTYPES[kind].itemsize // 4)


def fixed_registers(function: Function) -> int:
    """After the `Fixed` ones come an address for each result and parameter, and then their passed bounds."""
    return Fixed.ARGUMENTS + (0 if function.is_kernel else 3 * len(function.results + function.parameters))


class Symbols:
    def __init__(self, target: Target, kernel: Kernel, function: Function) -> None:
        self.target, self.kernel, self.function = target, kernel, function
        passed = [] if function.is_kernel else function.results + function.parameters
        self.arguments = {variable: Fixed.ARGUMENTS + place for place, variable in enumerate(passed)}
        """A callee's parameters are the caller's own variables. These registers hold their addresses."""
        on_stack = [each for each in function.body.variables if each.space in ("local", "param")]
        self.local_offsets, size = lay_out(on_stack)
        self.lowered = LoweredFunction(function, register_count=fixed_registers(function), local_size=size)
        self.lowered.local_alignment = max((each.alignment for each in on_stack), default=1)
        self.new_words, self.preset = self.lowered.new_words, self.lowered.preset
        self._registers: dict[tuple[Scope | None, str], Register] = {}

    def register(self, statement: Statement, name: str) -> Register | None:
        """The one that a statement means by a name."""
        scope: Scope | None = statement.scope
        while scope:
            if found := self._registers.get((scope, name)):
                return found
            if kind := scope.register_type(name):
                return self._declare(scope, name, kind)
            scope = scope.parent
        if name == CARRY:
            return self._registers.get((None, name)) or self._declare(None, name, "pred")
        return None

    def variable(self, statement: Statement, name: str) -> Variable | None:
        for scope in statement.scope.outwards():
            if name in scope.variables:
                return scope.variables[name]
        return self.target.linker.variable(self.function.module, name)

    def space_of(self, variable: Variable) -> str:
        """Only a kernel's parameters have a space of their own. Those of a call are on the thread's stack."""
        is_of_kernel = self.function.is_kernel and variable in self.function.parameters
        return "local" if variable.space == "param" and not is_of_kernel else variable.space

    def _declare(self, scope: Scope | None, name: str, kind: str) -> Register:
        if kind not in DTYPES:
            raise NotImplementedPtx(f"fragprobe does not implement .{kind} registers such as {name}.")
        register = self._registers[scope, name] = Register(name, kind, self.new_words(words_in(kind)))
        self.lowered.registers.append(register)
        return register
