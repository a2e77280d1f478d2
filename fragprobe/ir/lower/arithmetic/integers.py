"""Integer sums, products and quotients."""

import operator

from fragprobe.ir.arithmetic import Alu, Mode
from fragprobe.ir.builder import Builder
from fragprobe.ir.lower.arithmetic.operands import (
    INTEGER_TYPES,
    SIGNED,
    Bits,
    Formula,
    choose,
    elementwise,
    on_each_part,
    read,
    width_of,
    write,
)
from fragprobe.ir.opcodes import opcode
from fragprobe.ir.rules import Basic
from fragprobe.ir.symbols import CARRY
from fragprobe.ptx.parse.operands import Name

_PACKED = ("u16x2", "s16x2")
_WORDS = ("u32", "s32")


@opcode("add", types=INTEGER_TYPES + _PACKED)
@opcode("sub", types=INTEGER_TYPES)
def add(op: Builder) -> None:
    kind = op.take_type(INTEGER_TYPES + _PACKED)
    formula: Formula = operator.add if op.name == "add" else operator.sub
    if kind == "s32" and op.flag("sat"):
        formula = _saturating(formula)
    elementwise(op, on_each_part(formula, kind), kind, kind, kind)


@opcode("mul", "mad", types=INTEGER_TYPES)
def multiply(op: Builder) -> None:
    part, kind = op.require(("lo", "hi", "wide")), op.take_type(INTEGER_TYPES)
    if part == "wide" and width_of(kind) == 64:
        raise op.unsupported()
    result = f"{kind[0]}{2 * width_of(kind)}" if part == "wide" else kind
    fused: Formula = _wide_multiply_add if width_of(result) > width_of(kind) == 32 else Bits.multiply_add
    if part == "hi":
        _product_and_sum(op, lambda a, b: _high_product(a, b, kind), result, kind)
    elif op.name == "mul" or "sat" in op.modifiers:
        _product_and_sum(op, lambda a, b: fused(a, b, 0), result, kind)
    else:
        elementwise(op, fused, result, kind, kind, result)


@opcode("mul24", "mad24")
def multiply_24_bits(op: Builder) -> None:
    shift, kind = 16 if op.require(("lo", "hi")) == "hi" else 0, op.take_type(_WORDS)

    def product(a: Bits, b: Bits) -> Bits:
        return (_wide_multiply_add(a.field(0, 24), b.field(0, 24), 0) >> shift).low

    _product_and_sum(op, product, kind, kind)


@opcode("div", "rem", types=INTEGER_TYPES)
def divide(op: Builder) -> None:
    """The quotient is rounded towards zero. Dividing by zero gives all ones."""
    kind = op.take_type(INTEGER_TYPES)

    def formula(a: Bits, b: Bits) -> Bits:
        if op.target.stops_at_division_by_zero:
            op.check(b.differs(0).words, Basic.DIVISION_BY_ZERO)
        if a.is_wide:
            return _long_division(a, b, gives_remainder=op.name == "rem")
        return a.apply(Alu.DIVIDE if op.name == "div" else Alu.REMAINDER, b, mode=Mode.SIGNED * a.is_signed)

    elementwise(op, formula, kind, kind, kind)


@opcode("min", "max", types=INTEGER_TYPES + _PACKED)
def extreme(op: Builder) -> None:
    kind = op.take_type(INTEGER_TYPES + _PACKED)
    pick: Formula = Bits.min if op.name == "min" else Bits.max
    formula = (lambda a, b: pick(a, b).max(0)) if op.flag("relu") else pick
    elementwise(op, on_each_part(formula, kind), kind, kind, kind)


@opcode("neg", "abs", types=SIGNED)
def change_sign(op: Builder) -> None:
    kind = op.take_type(SIGNED)
    elementwise(op, Bits.__neg__ if op.name == "neg" else Bits.__abs__, kind, kind)


@opcode("sad")
def add_absolute_difference(op: Builder) -> None:
    kind = op.take_type(INTEGER_TYPES)
    elementwise(op, lambda a, b, c: a.max(b) - a.min(b) + c, kind, kind, kind, kind)


@opcode("dp4a", "dp2a")
def dot_product(op: Builder) -> None:
    count = 4 if op.name == "dp4a" else 2
    first_byte = 2 if count == 2 and op.require(("lo", "hi")) == "hi" else 0
    a_kind, b_kind, bits = op.take_type(_WORDS), op.take_type(_WORDS), 32 // count

    def formula(a: Bits, b: Bits, total: Bits) -> Bits:
        for index in range(count):
            total = a.field(bits * index, bits).multiply_add(b.field(8 * (first_byte + index), 8), total)
        return total

    elementwise(op, formula, "u32", a_kind, b_kind, "u32")


@opcode("add.cc", "addc", "sub.cc", "subc", "mad.lo.cc", "mad.hi.cc", "madc")
def add_with_carry(op: Builder) -> None:
    """A difference is a + ~b + 1, so after one the flag is set if nothing was borrowed."""
    name, *rest = op.name.split(".")
    op.modifiers += rest
    kind = op.take_type((*_WORDS, "u64", "s64"))
    part = op.require(("lo", "hi")) if name.startswith("mad") else ""
    target, *operands = op.operands(4 if part else 3)
    a, *others = (read(op, operand, kind) for operand in operands)
    if part:
        a = a * others[0] if part == "lo" else _high_product(a, others[0], kind)
    a, b = a.unsigned(), ~others[-1] if name.startswith("sub") else others[-1]
    total = partial = a + b
    if name.endswith("c"):
        total = partial + choose(read(op, Name(CARRY), "pred"), a.like(1), 0)
    elif name == "sub":
        total = partial + 1
    write(op, target, kind, total)
    if op.flag("cc"):
        write(op, Name(CARRY), "pred", (partial < a) | (total < partial))


def _product_and_sum(op: Builder, product: Formula, result: str, kind: str) -> None:
    if op.name.startswith("mul"):
        elementwise(op, product, result, kind, kind)
        return
    total = _saturating(operator.add) if result == "s32" and op.flag("sat") else operator.add
    elementwise(op, lambda a, b, c: total(product(a, b), c), result, kind, kind, result)


def _wide_multiply_add(a: Bits, b: Bits, addend: Bits | int) -> Bits:
    code = Alu.MULTIPLY_ADD_WIDE_SIGNED if a.is_signed else Alu.MULTIPLY_ADD_WIDE
    return a.apply(code, b, addend if isinstance(addend, Bits) else Bits(a.op, a.op.constant(addend, 2)))


def _high_product(a: Bits, b: Bits, kind: str) -> Bits:
    """The upper half of a product that is twice as wide as its factors."""
    if width_of(kind) == 16:
        return a * b >> 16
    if not a.is_wide:
        return a.apply(Alu.MULTIPLY_HIGH_SIGNED if a.is_signed else Alu.MULTIPLY_HIGH, b)
    # Long multiplication with 32-bit digits. The upper digits keep the sign.
    a_high, b_high = a >> 32, b >> 32
    a_low, b_low = (each.low.unsigned().widened() for each in (a, b))
    middle = a_high.multiply_add(b_low, a_low * b_low >> 32)
    other_middle = b_high.multiply_add(a_low, middle.low.unsigned().widened())
    return a_high.multiply_add(b_high, (middle >> 32) + (other_middle >> 32))


def _saturating(formula: Formula) -> Formula:
    return lambda a, b: formula(a.widened(), b.widened()).clamped(-(2**31), 2**31 - 1).low


def _long_division(a: Bits, b: Bits, gives_remainder: bool) -> Bits:
    if a.is_signed:
        magnitude = _long_division(abs(a).unsigned(), abs(b), gives_remainder)
        is_negative = (a if gives_remainder else a ^ b).high < 0
        return choose(is_negative & b.differs(0), -magnitude, magnitude)
    quotient = a.apply(Alu.DIVIDE_64, b)
    return choose(b.equals(0), -1, a - quotient * b) if gives_remainder else quotient
