"""cvt, between any two types."""

from fragprobe.ir.arithmetic import Alu, Mode
from fragprobe.ir.builder import Builder
from fragprobe.ir.lower.arithmetic.numbers import (
    CLAMPS,
    F32,
    ROUNDINGS,
    Format,
    as_double,
    format_of_number,
    is_nan,
    read_number,
    take_flush,
    tf32_away_from_zero,
)
from fragprobe.ir.lower.arithmetic.operands import (
    INTEGER_TYPES,
    Bits,
    Formula,
    choose,
    elementwise,
    from_parts,
    parts_of,
    width_of,
)
from fragprobe.ir.opcodes import opcode
from fragprobe.layout.element_types import ELEMENT_TYPES, ElementType
from fragprobe.ptx.types import DTYPES

_INTEGERS = ("u8", "s8", *INTEGER_TYPES)
_FLOATS = [name for name, each in ELEMENT_TYPES.items() if each.is_float]
_TYPES = (*_INTEGERS, *(kind for kind in DTYPES if kind.removesuffix("x2") in _FLOATS and kind != "f32x2"))
_TO_WHOLE_NUMBER = {f"{name}i": mode for name, mode in ROUNDINGS.items()}
_TWO_TO_THE_32 = (1023 + 32) << 52


@opcode("cvt")
def convert(op: Builder) -> None:
    if op.flag("rs"):
        raise op.unsupported("stochastic rounding, the modifier .rs")
    target, source = op.take_type(_TYPES), op.take_type(_TYPES)
    if source.endswith("x2") and not target.endswith("x2"):
        raise op.unsupported()
    if source == "f32" and target in ("f16x2", "bf16x2") and op.modifiers == ["rn"]:  # in one operation
        op.flag("rn")
        mode = Format(target).mode
        elementwise(
            op, lambda high, low: low.apply(Alu.FLOATS_TO_HALVES, high, mode=mode), target, source, source
        )
        return
    if target in _INTEGERS:
        formula = (_between_integers if source in _INTEGERS else _float_to_integer)(op, target, source)
    else:
        formula = (_integer_to_float if source in _INTEGERS else _between_floats)(op, target, source)

    def from_two(low: Bits, high: Bits) -> Bits:
        return from_parts([formula(low), formula(high)], target)

    if not target.endswith("x2"):
        elementwise(op, formula, target, source)
    elif source.endswith("x2"):
        elementwise(op, lambda pair: from_two(*parts_of(pair, source)), target, source)
    else:
        elementwise(op, lambda high, low: from_two(low, high), target, source, source)


@opcode("cvt.pack.sat")
def pack_integers(op: Builder) -> None:
    """Two narrow integers go into the low bits. A third operand fills the rest."""
    name = op.require([f"{sign}{bits}" for sign in "us" for bits in (2, 4, 8, 16)])
    bits, source = int(name[1:]), op.take_type(("s32",))

    def formula(*operands: Bits) -> Bits:
        high, low = (each.clamped(*ElementType(name, bits).limits) & (1 << bits) - 1 for each in operands[:2])
        return high << bits | low if bits == 16 else operands[2] << 2 * bits | high << bits | low

    filling = [] if bits == 16 else [op.take_type(("b32",))]
    elementwise(op, formula, "u32", source, source, *filling)


def _between_integers(op: Builder, target: str, source: str) -> Formula:
    saturates = op.flag("sat")

    def formula(a: Bits) -> Bits:
        a = _saturated(a, target) if saturates else a
        return a.widened() if width_of(target) == 64 else a

    return formula


def _float_to_integer(op: Builder, target: str, source: str) -> Formula:
    op.flag("sat")  # it always saturates
    flush, is_signed = take_flush(op), target.startswith("s")
    mode = _TO_WHOLE_NUMBER[op.require(_TO_WHOLE_NUMBER)] | Mode.SIGNED * is_signed

    def formula(a: Bits) -> Bits:
        number = read_number(a, source, flush)
        if width_of(target) == 64:
            return as_double(number).apply(Alu.DOUBLE_TO_INTEGER, mode=mode)
        code = Alu.DOUBLE_TO_INTEGER if number.is_wide else Alu.FLOAT_TO_INTEGER
        result = _saturated(number.apply(code, mode=mode).signed(is_signed), target).low
        return choose(is_nan(number), 1 << width_of(target) - 1, result) if number.is_wide else result

    return formula


def _integer_to_float(op: Builder, target: str, source: str) -> Formula:
    op.flag("ftz")  # no integer is subnormal
    format, mode, clamp = Format(target), ROUNDINGS[op.choice(ROUNDINGS, "rn")], op.choice(CLAMPS)

    def formula(a: Bits) -> Bits:
        if target == "f32" and not a.is_wide and not mode:
            return F32.clamped(a.apply(Alu.INTEGER_TO_FLOAT, mode=Mode.SIGNED * a.is_signed), clamp)
        if not a.is_wide and (target == "f16" or (width_of(source) <= 16 and target != "f64")):
            number = a.apply(Alu.INTEGER_TO_FLOAT, mode=Mode.SIGNED * a.is_signed)  # exact, or too large
        else:
            number = _integer_as_double(a if target == "f64" else _rounded_to_odd(a), mode)
        return format.encode(format_of_number(number).clamped(number, clamp), mode)

    return formula


def _between_floats(op: Builder, target: str, source: str) -> Formula:
    if not op.modifiers and source == target and source in ("f32", "f64"):
        return lambda a: a
    format, source_format = Format(target), Format(source)
    if not op.modifiers and target == "f32" and source in ("f16", "bf16"):
        return source_format.decode
    flush, is_finite, clamp = take_flush(op), op.flag("satfinite"), op.choice(CLAMPS)
    if (target, source) == ("tf32", "f32") and op.flag("rna"):
        return lambda a: tf32_away_from_zero(F32.clamped(F32.flushed(a) if flush else a, clamp), is_finite)
    mode = (
        ROUNDINGS[op.choice(ROUNDINGS, "rn")] | Mode.FINITE * is_finite | Mode.KEEPS_NAN * (source == "f64")
    )
    whole = _TO_WHOLE_NUMBER.get(op.choice(_TO_WHOLE_NUMBER))

    def formula(a: Bits) -> Bits:
        if flush and source == "f32" and target != "f16":  # on a card, though not in the ISA
            a = F32.flushed(a)
        number = source_format.to_double(a) if target == "f64" else source_format.decode(a)
        if whole is not None:
            number = number.apply(Alu.DOUBLE_TO_WHOLE if number.is_wide else Alu.FLOAT_TO_WHOLE, mode=whole)
        # Every format has 0 and 1, so it is the same to clamp before rounding.
        number = format_of_number(number).clamped(number, clamp)
        return format.encode(number, mode | flush if target == "f32" else mode)

    return formula


def _saturated(value: Bits, kind: str) -> Bits:
    return value.clamped(*ElementType(kind, width_of(kind)).limits)


def _rounded_to_odd(value: Bits) -> Bits:
    """To bits that a double holds. Rounding that again never meets a false tie."""
    if not value.is_wide:
        return value
    is_long = (abs(value) if value.is_signed else value).unsigned() > 2**53
    return choose(is_long, (value | (value & 0x7FF) + 0x7FF) & ~0x7FF, value)


def _integer_as_double(value: Bits, rounding: Mode) -> Bits:
    upper = value.high.apply(Alu.INTEGER_TO_DOUBLE, mode=Mode.SIGNED * value.is_signed)
    if not value.is_wide:
        return upper
    return upper.apply(Alu.DOUBLE_FMA, _TWO_TO_THE_32, value.low.apply(Alu.INTEGER_TO_DOUBLE), mode=rounding)
