"""Comparisons, and choices between two values."""

import operator

from fragprobe.ir.builder import Builder
from fragprobe.ir.lower.arithmetic.logic import BOOLEAN
from fragprobe.ir.lower.arithmetic.operands import (
    BIT_TYPES,
    INTEGER_TYPES,
    Bits,
    Formula,
    choose,
    elementwise,
    read,
    write,
)
from fragprobe.ir.opcodes import opcode
from fragprobe.ptx.parse.operands import Name

COMPARISONS: dict[str, Formula] = {
    "eq": Bits.equals,
    "ne": Bits.differs,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}
_INTEGER = COMPARISONS | {"lo": operator.lt, "ls": operator.le, "hi": operator.gt, "hs": operator.ge}
_SELECTABLE = (*BIT_TYPES, *INTEGER_TYPES, "f32", "f64")


@opcode("setp")
def set_predicate(op: Builder) -> None:
    kind = op.take_type(BIT_TYPES + INTEGER_TYPES)
    compare, boolean = _INTEGER[op.require(_INTEGER)], op.choice(BOOLEAN)
    target, a, b, *other = op.operands(4 if boolean else 3)
    holds = compare(read(op, a, kind), read(op, b, kind))
    for place, each in enumerate(op.pair(target)):
        if each != Name("_"):
            result = ~holds if place else holds
            write(op, each, "pred", BOOLEAN[boolean](result, read(op, other[0], "pred")) if other else result)


@opcode("selp")
def select(op: Builder) -> None:
    kind = op.take_type(_SELECTABLE)
    elementwise(op, lambda a, b, c: choose(c, a, b), kind, kind, kind, "pred")
