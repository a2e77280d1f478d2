"""The floating-point operations that are correctly rounded, and those that never round."""

from collections.abc import Sequence
from functools import reduce

from fragprobe.ir.arithmetic import Alu, Mode
from fragprobe.ir.builder import Builder
from fragprobe.ir.lower.arithmetic.numbers import (
    CLAMPS,
    F32,
    F64,
    ROUNDINGS,
    Format,
    as_double,
    is_nan,
    read_number,
    take_flush,
)
from fragprobe.ir.lower.arithmetic.operands import FLOAT_TYPES, Bits, choose, elementwise, on_each_part
from fragprobe.ir.opcodes import opcode

_OPERAND_COUNTS = {"add": 2, "sub": 2, "mul": 2, "fma": 3, "div": 2, "rcp": 1, "sqrt": 1}
_NEAREST = {"add": Alu.FLOAT_ADD, "sub": Alu.FLOAT_SUBTRACT, "mul": Alu.FLOAT_MULTIPLY, "fma": Alu.FLOAT_FMA}
_IN_MODE = {"div": Alu.FLOAT_DIVIDE, "sqrt": Alu.FLOAT_ROOT}
_DOUBLE = {
    "add": Alu.DOUBLE_ADD,
    "sub": Alu.DOUBLE_SUBTRACT,
    "mul": Alu.DOUBLE_MULTIPLY,
    "fma": Alu.DOUBLE_FMA,
    "div": Alu.DOUBLE_DIVIDE,
    "sqrt": Alu.DOUBLE_ROOT,
}


@opcode("add", "sub", "mul", "fma", "mad", types=(*FLOAT_TYPES, "f32x2"))
@opcode(*(f"{name}.{rounding}" for name in ("div", "rcp", "sqrt") for rounding in ROUNDINGS))
def compute(op: Builder) -> None:
    name, _, rounding = op.name.replace("mad", "fma").partition(".")
    mode = ROUNDINGS[rounding or op.choice(ROUNDINGS, "rn")] | take_flush(op)
    kind, clamp = op.take_type((*FLOAT_TYPES, "f32x2")), op.choice(CLAMPS)
    format = F32 if kind == "f32x2" else Format(kind)
    # As in fma.rn.f32.f16, every operand but the last may be narrower than the result.
    narrow = op.choice(("f16", "bf16"), kind) if kind == "f32" else kind

    def formula(*operands: Bits) -> Bits:
        if narrow != kind:
            operands = (
                *(read_number(each, narrow, mode & Mode.FLUSH) for each in operands[:-1]),
                operands[-1],
            )
        return format.clamped(rounded(name, operands, format, mode), clamp)

    kinds = [narrow] * (_OPERAND_COUNTS[name] - 1) + [kind]
    elementwise(op, on_each_part(formula, kind) if kind == "f32x2" else formula, kind, *kinds)


@opcode("neg", "abs", types=FLOAT_TYPES)
def change_float_sign(op: Builder) -> None:
    kind, flush = op.take_type(FLOAT_TYPES), take_flush(op)
    format = Format(kind)

    def formula(a: Bits) -> Bits:
        a = format.flushed(a) if flush else a
        if op.name == "neg":
            return format.times(a, format.sign | format.one)
        return format.times(_magnitude(a, format), format.one)

    elementwise(op, formula, kind, kind)


@opcode("copysign")
def copy_sign(op: Builder) -> None:
    kind = op.take_type(("f32", "f64"))
    sign = Format(kind).sign
    elementwise(op, lambda a, b: a & sign | b & ~sign, kind, kind, kind)


@opcode("min", "max", types=FLOAT_TYPES)
def float_extreme(op: Builder) -> None:
    kind, flush = op.take_type(FLOAT_TYPES), take_flush(op)
    format, combines_signs, drops_signs = Format(kind), op.flag("xorsign"), op.flag("abs")
    mode = Mode(Mode.GREATER * (op.name == "max") | Mode.KEEPS_NAN * op.flag("NaN"))

    def formula(*operands: Bits) -> Bits:
        values = [format.flushed(each) if flush else each for each in operands]
        values = [_magnitude(each, format) if drops_signs else each for each in values]
        result = reduce(lambda a, b: format.extreme(a, b, mode), values)
        if combines_signs:
            return format.times(result, (operands[0] ^ operands[1]) & format.sign | format.one)
        return result

    elementwise(op, formula, kind, *[kind] * (3 if kind == "f32" and op.operand_count == 4 else 2))


def rounded(name: str, operands: Sequence[Bits], format: Format, mode: Mode) -> Bits:
    """The result of an instruction such as "add"."""
    if name == "rcp":
        name, operands = "div", (operands[0].like(format.one), *operands)
    first, *others = operands
    if format.name == "f32" and name in _IN_MODE:
        return first.apply(_IN_MODE[name], *others, mode=mode)
    if format.name == "f32":
        if mode:
            return _as_fma(Alu.FLOAT_FMA_IN_MODE, name, operands, format, mode)
        return first.apply(_NEAREST[name], *others)
    if format.is_half and name in _NEAREST and not mode:
        return _as_fma(Alu.HALVES_FMA, name, operands, format, format.mode)

    def in_doubles(*parts: Bits) -> Bits:
        """A double holds every bit of a sum of f16 products that could decide a tie."""
        x, *rest = (as_double(read_number(each, format.name, mode & Mode.FLUSH)) for each in parts)
        result = format.encode(x.apply(_DOUBLE[name], *rest, mode=mode & Mode.ROUNDING), mode)
        return F64.flushed(result) if result.is_wide and mode & Mode.FLUSH else result

    return on_each_part(in_doubles, format.kind)(*operands)


def _as_fma(code: Alu, name: str, operands: Sequence[Bits], format: Format, mode: Mode) -> Bits:
    a, b, *c = operands
    if name == "add":
        return a.apply(code, format.one, b, mode=mode)
    if name == "sub":
        return b.apply(code, format.sign | format.one, a, mode=mode)
    zero = 0 if mode & Mode.DOWN else format.sign  # the one that leaves the sign of any other zero alone
    return a.apply(code, b, c[0] if c else zero, mode=mode)


def _magnitude(value: Bits, format: Format) -> Bits:
    """A NaN in f64 keeps its sign."""
    return choose(is_nan(value), value, value & ~format.sign) if value.is_wide else value & ~format.sign
