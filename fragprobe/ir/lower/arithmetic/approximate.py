"""The functions that a GPU only approximates.

They are computed in double precision and rounded, so their last bits can differ from a card's.
"""

from fragprobe.ir.arithmetic import Alu, Function, Mode, Relation
from fragprobe.ir.builder import Builder
from fragprobe.ir.lower.arithmetic.floats import rounded
from fragprobe.ir.lower.arithmetic.numbers import (
    F32,
    F64,
    Format,
    as_double,
    is_nan,
    read_number,
    related,
    take_flush,
)
from fragprobe.ir.lower.arithmetic.operands import FLOAT_TYPES, Bits, choose, elementwise, on_each_part
from fragprobe.ir.opcodes import opcode

_FUNCTIONS = {
    "ex2": Function.EXP2,
    "lg2": Function.LOG2,
    "sin": Function.SINE,
    "cos": Function.COSINE,
    "tanh": Function.TANH,
}
_IN_ONE_STEP = {"ex2": Alu.FLOAT_EXP2, "tanh": Alu.FLOAT_TANH}
_UPPER_WORD = 0xFFFFFFFF << 32
_UPPER_NAN = 0x7FFFFFFF << 32
_TWO_TO_THE_126 = (127 + 126) << 23


@opcode(*(f"{name}.approx" for name in ("rcp", "sqrt", "rsqrt", *_FUNCTIONS)))
def approximate(op: Builder) -> None:
    name, kind, flush = op.name.removesuffix(".approx"), op.take_type(FLOAT_TYPES), take_flush(op)
    format = Format(kind.removesuffix("x2"))

    def formula(a: Bits) -> Bits:
        if name in ("rcp", "sqrt"):
            return rounded(name, [a], format, flush)
        if name in _IN_ONE_STEP and kind == "f32":
            return a.apply(_IN_ONE_STEP[name], mode=flush)
        x = as_double(read_number(a, kind, flush))
        if name == "rsqrt":
            return format.encode(rounded("rcp", [x.apply(Alu.DOUBLE_ROOT)], F64, Mode.NEAREST), flush)
        return format.encode(x.apply(Alu.DOUBLE_FUNCTION, number=_FUNCTIONS[name]), flush)

    def on_upper_word(a: Bits) -> Bits:
        result = formula(a & _UPPER_WORD)
        return choose(is_nan(result), _UPPER_NAN, result & _UPPER_WORD)

    elementwise(op, on_upper_word if kind == "f64" and flush else on_each_part(formula, kind), kind, kind)


@opcode("div.approx", "div.full")
def divide_approximately(op: Builder) -> None:
    kind, flush = op.take_type(("f32",)), take_flush(op)

    def formula(a: Bits, b: Bits) -> Bits:
        if op.name == "div.approx":  # It multiplies by a reciprocal, which is zero if it would be subnormal.
            is_huge = related(b & ~F32.sign, _TWO_TO_THE_126, Relation.GREATER)
            b = choose(is_huge, b & F32.sign | F32.past_finite, b)
        return a.apply(Alu.FLOAT_DIVIDE, b, mode=flush)

    elementwise(op, formula, kind, kind, kind)
