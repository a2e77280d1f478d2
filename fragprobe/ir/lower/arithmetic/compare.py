"""Comparisons, and choices between two values."""

import operator
from collections.abc import Iterator
from itertools import islice

from fragprobe.ir.arithmetic import Relation
from fragprobe.ir.builder import Builder
from fragprobe.ir.lower.arithmetic.logic import BOOLEAN
from fragprobe.ir.lower.arithmetic.numbers import Format, read_number, related, take_flush
from fragprobe.ir.lower.arithmetic.operands import (
    BIT_TYPES,
    FLOAT_TYPES,
    INTEGER_TYPES,
    Bits,
    Formula,
    choose,
    elementwise,
    from_parts,
    parts_of,
    read,
    width_of,
    write,
)
from fragprobe.ir.opcodes import opcode
from fragprobe.ir.symbols import words_in
from fragprobe.ptx.parse.operands import Name, Operand

COMPARISONS: dict[str, Formula] = {
    "eq": Bits.equals,
    "ne": Bits.differs,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}
_INTEGER = COMPARISONS | {"lo": operator.lt, "ls": operator.le, "hi": operator.gt, "hs": operator.ge}
_ORDERED = {
    "eq": Relation.EQUAL,
    "ne": Relation.LESS | Relation.GREATER,
    "lt": Relation.LESS,
    "le": Relation.LESS | Relation.EQUAL,
    "gt": Relation.GREATER,
    "ge": Relation.GREATER | Relation.EQUAL,
}
_FLOAT = _ORDERED | {f"{name}u": each | Relation.UNORDERED for name, each in _ORDERED.items()}
_FLOAT |= {"num": ~Relation.UNORDERED, "nan": Relation.UNORDERED}
# From the bits of a magnitude, of the least normal number and of infinity.
_CLASSES: dict[str, Formula] = {
    "finite": lambda x, _, infinity: x < infinity,
    "infinite": lambda x, _, infinity: x.equals(infinity),
    "number": lambda x, _, infinity: x <= infinity,
    "notanumber": lambda x, _, infinity: x > infinity,
    "normal": lambda x, least, infinity: (x >= least) & (x < infinity) | x.equals(0),
    "subnormal": lambda x, least, _: (x < least) & x.differs(0),
}
_COMPARABLE = BIT_TYPES + INTEGER_TYPES + FLOAT_TYPES
_SELECTABLE = (*BIT_TYPES, *INTEGER_TYPES, "f32", "f64")


@opcode("setp")
def set_predicate(op: Builder) -> None:
    target, results = _compare(op, op.take_type(_COMPARABLE))
    first, second = op.pair(target)
    write(op, first, "pred", next(results))
    if second != Name("_"):
        write(op, second, "pred", next(results))


@opcode("set")
def set_value(op: Builder) -> None:
    """True is 1.0 in a floating-point result, and all ones in an integer."""
    result, kind = op.take_type(INTEGER_TYPES + FLOAT_TYPES), op.take_type(_COMPARABLE)
    target, results = _compare(op, kind)
    is_packed = kind.endswith("x2")
    fits = width_of(result) == 32 and result != "f32" if is_packed else not result.endswith("x2")
    if not fits:
        raise op.malformed(f"cannot give a .{result} for a .{kind}")
    number = Format(result.removesuffix("x2")).one if result in FLOAT_TYPES else -1
    true = Bits(op, op.constant(number, words_in(result)))
    parts = [choose(each, true, 0) for each in islice(results, 1 + is_packed)]
    write(op, target, result, from_parts(parts, kind))


@opcode("testp")
def classify(op: Builder) -> None:
    is_in_class, format = _CLASSES[op.require(_CLASSES)], Format(op.take_type(("f32", "f64")))
    limits = 1 << format.element.fraction, format.past_finite
    elementwise(op, lambda a: is_in_class(a & ~format.sign, *limits), "pred", format.kind)


@opcode("selp")
def select(op: Builder) -> None:
    kind = op.take_type(_SELECTABLE)
    elementwise(op, lambda a, b, c: choose(c, a, b), kind, kind, kind, "pred")


@opcode("slct")
def select_by_sign(op: Builder) -> None:
    kind, condition = op.take_type(_SELECTABLE), op.take_type(("s32", "f32"))
    flush = take_flush(op) if condition == "f32" else None

    def formula(a: Bits, b: Bits, c: Bits) -> Bits:
        return choose(
            c >= 0 if flush is None else related(read_number(c, "f32", flush), 0, _FLOAT["ge"]), a, b
        )

    elementwise(op, formula, kind, kind, kind, condition)


def _compare(op: Builder, kind: str) -> tuple[Operand, Iterator[Bits]]:
    """The target and two results: one for each half of a packed type, or the comparison and its opposite.

    A result is emitted only once it is taken.
    """
    flush, name = take_flush(op), op.require(_FLOAT if kind in FLOAT_TYPES else _INTEGER)
    boolean = op.choice(BOOLEAN)
    target, a, b, *other = op.operands(4 if boolean else 3)

    def comparisons() -> Iterator[Bits]:
        for x, y in zip(parts_of(read(op, a, kind), kind), parts_of(read(op, b, kind), kind), strict=True):
            if kind in FLOAT_TYPES:
                holds = related(read_number(x, kind, flush), read_number(y, kind, flush), _FLOAT[name])
            else:
                holds = _INTEGER[name](x, y)
            yield holds
        yield ~holds

    if not boolean:
        return target, comparisons()
    return target, (BOOLEAN[boolean](each, read(op, other[0], "pred")) for each in comparisons())
