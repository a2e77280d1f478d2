"""The families of types that arithmetic takes, and integers whose operators emit operations."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fragprobe.ir.arithmetic import Alu, Mode
from fragprobe.ir.builder import ZERO, Builder
from fragprobe.ir.operation import Value
from fragprobe.ptx.parse.operands import Literal, Operand
from fragprobe.ptx.types import DTYPES

SIGNED = ("s16", "s32", "s64")
INTEGER_TYPES = ("u16", "u32", "u64", *SIGNED)
BIT_TYPES = ("b16", "b32", "b64")
FLOAT_TYPES = ("f64", "f32", "f16", "f16x2", "bf16", "bf16x2")


@dataclass(eq=False, slots=True)
class Bits:
    """One word or two in each lane. The left operand says how wide and whether signed an operation is.

    A comparison gives a predicate, which `choose` takes.
    """

    op: Builder
    words: Value
    is_signed: bool = False

    @property
    def width(self) -> int:
        return 32 * len(self.words)

    @property
    def is_wide(self) -> bool:
        return len(self.words) == 2

    @property
    def low(self) -> Bits:
        return Bits(self.op, self.words[:1], self.is_signed)

    @property
    def high(self) -> Bits:
        return Bits(self.op, self.words[-1:], self.is_signed)

    def signed(self, is_signed: bool = True) -> Bits:
        return Bits(self.op, self.words, is_signed)

    def unsigned(self) -> Bits:
        return self.signed(False)

    def widened(self) -> Bits:
        """To two words."""
        if self.is_wide:
            return self
        return self.apply(Alu.EXTEND_SIGN) if self.is_signed else Bits(self.op, self.words + ZERO)

    def like(self, other: Bits | int) -> Bits:
        """A number becomes a constant of this width and signedness."""
        if isinstance(other, Bits):
            return other
        return Bits(self.op, self.op.constant(other, len(self.words)), self.is_signed)

    def apply(self, code: Alu, *others: Bits | int, **attributes: Any) -> Bits:
        """An operation whose first source this is."""
        words = self.op.emit(code, self.words, *(self.like(each).words for each in others), **attributes)
        return Bits(self.op, words, self.is_signed)

    def __add__(self, other: Bits | int) -> Bits:
        return self.apply(Alu.ADD_64 if self.is_wide else Alu.ADD, other)

    def __sub__(self, other: Bits | int) -> Bits:
        return self.apply(Alu.SUBTRACT_64 if self.is_wide else Alu.SUBTRACT, other)

    def __rsub__(self, other: int) -> Bits:
        return self.like(other) - self

    def __neg__(self) -> Bits:
        return 0 - self

    def __abs__(self) -> Bits:
        return self.max(-self)

    def __mul__(self, other: Bits | int) -> Bits:
        return self.multiply_add(other, 0)

    def multiply_add(self, factor: Bits | int, addend: Bits | int) -> Bits:
        return self.apply(Alu.MULTIPLY_ADD_64 if self.is_wide else Alu.MULTIPLY_ADD, factor, addend)

    def __and__(self, other: Bits | int) -> Bits:
        return self._word_by_word(Alu.AND, other)

    def __or__(self, other: Bits | int) -> Bits:
        return self._word_by_word(Alu.OR, other)

    def __xor__(self, other: Bits | int) -> Bits:
        return self._word_by_word(Alu.XOR, other)

    def __invert__(self) -> Bits:
        return self ^ -1

    def __lshift__(self, amount: Bits | int) -> Bits:
        return self._shifted(Alu.SHIFT_LEFT_64 if self.is_wide else Alu.SHIFT_LEFT, amount)

    def __rshift__(self, amount: Bits | int) -> Bits:
        if self.is_signed:
            return self._shifted(
                Alu.SHIFT_RIGHT_SIGNED_64 if self.is_wide else Alu.SHIFT_RIGHT_SIGNED, amount
            )
        return self._shifted(Alu.SHIFT_RIGHT_64 if self.is_wide else Alu.SHIFT_RIGHT, amount)

    def equals(self, other: Bits | int) -> Bits:
        each = self._word_by_word(Alu.EQUAL, other)
        return each.low & each.high if self.is_wide else each

    def differs(self, other: Bits | int) -> Bits:
        each = self._word_by_word(Alu.NOT_EQUAL, other)
        return each.low | each.high if self.is_wide else each

    def __lt__(self, other: Bits | int) -> Bits:
        return self._ordered(other, Alu.LESS, Alu.LESS_SIGNED, Alu.LESS_64)

    def __le__(self, other: Bits | int) -> Bits:
        return self._ordered(other, Alu.LESS_OR_EQUAL, Alu.LESS_OR_EQUAL_SIGNED, Alu.LESS_OR_EQUAL_64)

    def __gt__(self, other: Bits | int) -> Bits:
        return self.like(other).signed(self.is_signed) < self

    def __ge__(self, other: Bits | int) -> Bits:
        return self.like(other).signed(self.is_signed) <= self

    def min(self, other: Bits | int) -> Bits:
        if self.is_wide:
            return choose(self < other, self, other)
        return self.apply(Alu.MIN_SIGNED if self.is_signed else Alu.MIN, other)

    def max(self, other: Bits | int) -> Bits:
        if self.is_wide:
            return choose(self > other, self, other)
        return self.apply(Alu.MAX_SIGNED if self.is_signed else Alu.MAX, other)

    def clamped(self, least: int, greatest: int) -> Bits:
        top = 1 << self.width - self.is_signed
        result = self.max(least) if self.is_signed and least > -top else self
        return result.min(greatest) if greatest < top - 1 else result

    def field(self, start: int, length: int) -> Bits:
        """Some of its bits, extended with zeros or their sign."""
        if self.is_signed or start + length == self.width:
            return self << self.width - start - length >> self.width - length
        return self >> start & (1 << length) - 1

    def _word_by_word(self, code: Alu, other: Bits | int, *more: Value) -> Bits:
        pairs = zip(self.words, self.like(other).words, strict=True)
        words = tuple(self.op.emit(code, (a,), (b,), *more)[0] for a, b in pairs)
        return Bits(self.op, words, self.is_signed)

    def _shifted(self, code: Alu, amount: Bits | int) -> Bits:
        return self if amount == 0 else self.apply(code, self.low.like(amount).low)

    def _ordered(self, other: Bits | int, unsigned: Alu, signed: Alu, wide: Alu) -> Bits:
        if self.is_wide:
            return self.apply(wide, other, mode=Mode.SIGNED * self.is_signed)
        return self.apply(signed if self.is_signed else unsigned, other)


Formula = Callable[..., Bits]


def choose(predicate: Bits, where_true: Bits | int, where_false: Bits | int) -> Bits:
    """Two numbers give one word."""
    model = next((each for each in (where_true, where_false) if isinstance(each, Bits)), predicate)
    return model.like(where_true)._word_by_word(Alu.SELECT, where_false, predicate.words)


def join(low: Bits, high: Bits) -> Bits:
    return Bits(low.op, low.words + high.words, high.is_signed)


def width_of(kind: str) -> int:
    return 8 * DTYPES[kind].itemsize


def read(op: Builder, operand: Operand, kind: str) -> Bits:
    """A narrow integer is extended to a word."""
    return Bits(op, op.extended(op.read(operand, kind), kind), kind.startswith("s"))


def read_amount(op: Builder, operand: Operand) -> Bits | int:
    """A count of bits. A literal stays a number, so that what follows from it costs the kernel nothing."""
    if isinstance(operand, Literal) and isinstance(operand.value, int):
        return operand.value % 2**32
    return read(op, operand, "u32")


def at_most(amount: Bits | int, limit: int) -> Bits | int:
    return amount.min(limit) if isinstance(amount, Bits) else min(amount, limit)


def write(op: Builder, operand: Operand, kind: str, value: Bits) -> None:
    """An integer loses the bits for which its type has no room."""
    words = value.words if width_of(kind) == 64 else value.words[:1]
    op.write(operand, kind, op.truncated(words, kind) if kind[0] in "bsu" and kind[1].isdigit() else words)


def elementwise(op: Builder, formula: Formula, result: str, *arguments: str) -> None:
    """For `op d, a, b, ...` with these types."""
    target, *operands = op.operands(1 + len(arguments))
    values = [read(op, operand, kind) for operand, kind in zip(operands, arguments, strict=True)]
    write(op, target, result, formula(*values))


def parts_of(value: Bits, kind: str) -> list[Bits]:
    """The lower and the upper one of a type such as f16x2. Any other type has one part."""
    if not kind.endswith("x2"):
        return [value]
    if value.is_wide:
        return [value.low, value.high]
    size = width_of(kind) // 2
    return [value.field(0, size), value.field(size, size)]


def from_parts(parts: list[Bits], kind: str) -> Bits:
    if len(parts) == 1:
        return parts[0]
    low, high = parts
    size = width_of(kind) // 2
    if size == 32:
        return join(low, high)
    return low.apply(Alu.PERMUTE, high, 0x5410) if size == 16 else low | high << size


def on_each_part(formula: Formula, kind: str) -> Formula:
    def apply(*operands: Bits) -> Bits:
        parts = zip(*(parts_of(each, kind) for each in operands), strict=True)
        return from_parts([formula(*each) for each in parts], kind)

    return apply
