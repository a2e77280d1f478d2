"""cvt, between any two types."""

from fragprobe.ir.builder import Builder
from fragprobe.ir.lower.arithmetic.operands import INTEGER_TYPES, Bits, elementwise, width_of
from fragprobe.ir.opcodes import opcode
from fragprobe.layout.element_types import ElementType

_INTEGERS = ("u8", "s8", *INTEGER_TYPES)


@opcode("cvt")
def convert(op: Builder) -> None:
    target, source = op.take_type(_INTEGERS), op.take_type(_INTEGERS)
    elementwise(op, lambda a: _resized(a, target, op.flag("sat")), target, source)


def _resized(value: Bits, target: str, saturates: bool) -> Bits:
    if saturates:
        value = value.clamped(*ElementType(target, width_of(target)).limits)
    return value.widened() if width_of(target) == 64 else value
