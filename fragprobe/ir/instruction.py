"""Take an instruction apart. If a modifier is left over, the instruction is refused by name."""

from collections.abc import Collection, Sequence

from fragprobe.ir.codes import Order, Scope, Space
from fragprobe.ptx.errors import MalformedPtx, NotImplementedPtx
from fragprobe.ptx.parse.body import Statement
from fragprobe.ptx.parse.operands import Literal, Name, Operand, Pair, Vector
from fragprobe.ptx.types import DTYPES

SPACES = {
    "global": Space.GLOBAL,
    "const": Space.CONSTANT,
    "local": Space.LOCAL,
    "param": Space.PARAMETER,
    "param::entry": Space.PARAMETER,
    "param::func": Space.PARAMETER,
    "shared": Space.SHARED,
    "shared::cta": Space.SHARED,
    "shared::cluster": Space.CLUSTER,
}
SCOPES = {"cta": Scope.BLOCK, "cluster": Scope.CLUSTER, "gpu": Scope.DEVICE, "sys": Scope.SYSTEM}
ORDERS = {
    "weak": Order.WEAK,
    "volatile": Order.VOLATILE,
    "relaxed": Order.RELAXED,
    "acquire": Order.ACQUIRE,
    "release": Order.RELEASE,
    "acq_rel": Order.ACQUIRE_RELEASE,
    "sc": Order.SEQUENTIAL,
}


class Instruction:
    def __init__(self, statement: Statement, modifiers: Sequence[str]) -> None:
        self.statement = statement
        self.name = statement.opcode.rsplit(".", len(modifiers))[0]
        """The one under which the lowering was registered."""
        self.modifiers = list(modifiers)
        """Those that no one has taken yet, in order and without their dots."""
        self.operand_count = len(statement.operands)
        self.has_taken_operands = False

    def flag(self, name: str) -> bool:
        """Take a modifier, if it is there."""
        return bool(self.choice((name,)))

    def choice(self, names: Collection[str], default: str = "") -> str:
        """Take the first modifier that is one of these."""
        for modifier in self.modifiers:
            if modifier in names:
                self.modifiers.remove(modifier)
                return modifier
        return default

    def require(self, names: Collection[str]) -> str:
        """As `choice`, where we implement no form without one."""
        if chosen := self.choice(names):
            return chosen
        raise self.unsupported()

    def take_type(self, allowed: Collection[str] = DTYPES) -> str:
        """Take the first type."""
        kind = self.require(DTYPES)
        if kind not in allowed:
            raise self.unsupported(f"the type .{kind}")
        return kind

    def take_space(self) -> Space:
        return SPACES.get(self.choice(SPACES), Space.GENERIC)

    def take_order(self, allowed: Collection[str], default: str) -> Order:
        return ORDERS[self.choice(allowed, default)]

    def take_scope(self, default: str = "gpu") -> Scope:
        return SCOPES[self.choice(SCOPES, default)]

    def operands(self, count: int) -> tuple[Operand, ...]:
        if count != self.operand_count:
            # A modifier that we lack may bring operands. Types and spaces are often taken later.
            if left := [each for each in self.modifiers if each not in DTYPES and each not in SPACES]:
                raise self.unsupported(f"the modifier .{left[0]}")
            raise self.malformed(f"takes {count} operands, and has {self.operand_count}")
        self.has_taken_operands = True
        return self.statement.operands

    def items(self, operand: Operand, count: int | None = None) -> tuple[Operand, ...]:
        """What is in braces. A lone operand counts as one item."""
        items = operand.items if isinstance(operand, Vector) else (operand,)
        if not items or count not in (None, len(items)):
            raise self.malformed(f"has {len(items)} operands in braces, where it takes {count or 'some'}")
        return items

    def pair(self, operand: Operand) -> tuple[Operand, Operand]:
        """The two sides of `d|p`. A missing second one is thrown away."""
        return (operand.first, operand.second) if isinstance(operand, Pair) else (operand, Name("_"))

    def immediate(self, operand: Operand) -> int:
        if not isinstance(operand, Literal) or not isinstance(operand.value, int):
            raise self.malformed("needs an integer constant")
        return operand.value

    def unsupported(self, part: str = "") -> NotImplementedPtx:
        what = f"{part} of {self.statement.opcode}" if part else self.statement.opcode
        return NotImplementedPtx(f"fragprobe does not implement {what}.")

    def malformed(self, problem: str) -> MalformedPtx:
        return MalformedPtx(self.statement.line, f"{self.statement.opcode:.100} {problem}.")
