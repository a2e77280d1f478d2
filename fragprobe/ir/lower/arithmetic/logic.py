"""Boolean functions of bits and predicates, and shifts."""

import operator

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.builder import Builder
from fragprobe.ir.lower.arithmetic.operands import (
    BIT_TYPES,
    INTEGER_TYPES,
    Formula,
    at_most,
    elementwise,
    read,
    read_amount,
    write,
)
from fragprobe.ir.opcodes import opcode

BOOLEAN: dict[str, Formula] = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


@opcode(*BOOLEAN)
def combine(op: Builder) -> None:
    kind = op.take_type(("pred", *BIT_TYPES))
    elementwise(op, BOOLEAN[op.name], kind, kind, kind)


@opcode("not")
def invert(op: Builder) -> None:
    kind = op.take_type(("pred", *BIT_TYPES))
    elementwise(op, operator.invert, kind, kind)


@opcode("cnot")
def is_zero(op: Builder) -> None:
    kind = op.take_type(BIT_TYPES)
    elementwise(op, lambda a: (a.equals(0) & 1).widened(), kind, kind)


@opcode("lop3")
def look_up_truth_table(op: Builder) -> None:
    kind, boolean = op.take_type(("b32",)), op.choice(("and", "or"))
    target, *operands = op.operands(6 if boolean else 5)
    a, b, c = (read(op, each, kind) for each in operands[:3])
    result = a.apply(Alu.TRUTH_TABLE, b, c, mode=op.immediate(operands[3]) & 0xFF)
    if boolean:
        target, flag = op.pair(target)
        write(op, flag, "pred", BOOLEAN[boolean](result.differs(0), read(op, operands[4], "pred")))
    write(op, target, kind, result)


@opcode("shl", "shr")
def shift(op: Builder) -> None:
    kind = op.take_type(BIT_TYPES + INTEGER_TYPES)
    elementwise(op, operator.lshift if op.name == "shl" else operator.rshift, kind, kind, "u32")


@opcode("shf")
def funnel_shift(op: Builder) -> None:
    is_left, wraps = op.require(("l", "r")) == "l", op.require(("wrap", "clamp")) == "wrap"
    kind = op.take_type(("b32",))
    target, low, high, count = op.operands(4)
    amount = read_amount(op, count) & 31 if wraps else at_most(read_amount(op, count), 32)
    result = read(op, low, kind).apply(Alu.FUNNEL, read(op, high, kind), 32 - amount if is_left else amount)
    write(op, target, kind, result)
