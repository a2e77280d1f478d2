"""The steps that floating-point instructions share: to widen, to narrow, to flush and to clamp."""

from fragprobe.ir.arithmetic import Alu, Mode, Relation
from fragprobe.ir.builder import Builder
from fragprobe.ir.lower.arithmetic.operands import Bits, choose, on_each_part
from fragprobe.layout.element_types import ELEMENT_TYPES

ROUNDINGS = {"rn": Mode.NEAREST, "rz": Mode.TOWARDS_ZERO, "rm": Mode.DOWN, "rp": Mode.UP}
CLAMPS = ("sat", "relu")
_TF32_PADDING = 13


class Format:
    """Of a type such as f32. For f16x2 and bf16x2, the constants and the arithmetic cover both halves."""

    def __init__(self, kind: str) -> None:
        self.kind, self.name = kind, kind.removesuffix("x2")
        self.element = element = ELEMENT_TYPES[self.name]
        self.is_half = self.name in ("f16", "bf16")
        self.mode = Mode.BF16 if self.name == "bf16" else Mode.NEAREST
        copies = 0x1_0001 if self.is_half and kind != self.name else 1
        sign = 1 << element.exponent + element.fraction
        self.sign, self.one = sign * copies, (element.bias << element.fraction) * copies
        self.past_finite = sign - (1 << element.fraction if element.has_infinity else element.has_nan)
        """The code after the greatest number: infinity, NaN or nothing."""

    def times(self, value: Bits, factor: Bits | int) -> Bits:
        """By 1 or -1, which gives a NaN the bits that any arithmetic would."""
        if self.is_half:
            return value.apply(Alu.HALVES_FMA, factor, self.sign, mode=self.mode)
        return value.apply(Alu.DOUBLE_MULTIPLY if value.is_wide else Alu.FLOAT_MULTIPLY, factor)

    def flushed(self, value: Bits) -> Bits:
        """Subnormal numbers become zeros of the same sign. So does a NaN in f32 lose its own bits."""
        if self.name == "f32":
            return value.apply(Alu.FLOAT_FMA_IN_MODE, self.one, self.sign, mode=Mode.FLUSH)
        sign = Format(self.name).sign
        flush = on_each_part(lambda x: choose((x & self.past_finite).equals(0), x & sign, x), self.kind)
        return flush(value)

    def extreme(self, a: Bits, b: Bits | int, mode: Mode) -> Bits:
        code = Alu.HALVES_EXTREME if self.is_half else Alu.DOUBLE_EXTREME if a.is_wide else Alu.FLOAT_EXTREME
        return a.apply(code, b, mode=mode | self.mode)

    def clamped(self, value: Bits, clamp: str) -> Bits:
        """By .sat, by .relu or not at all."""
        if clamp == "sat":
            return self.extreme(self.extreme(value, 0, Mode.GREATER), self.one, Mode.NEAREST)
        return self.extreme(value, 0, Mode.GREATER | Mode.KEEPS_NAN) if clamp else value

    def decode(self, value: Bits) -> Bits:
        """One part as a *number*, which is an f64 if it has two words and else an f32. This is exact."""
        if self.name in ("f64", "f32", "tf32"):
            return value
        if self.name == "ue8m0":  # it has no sign and no zero
            return choose(value.equals(0xFF), -1, (value << 23).max(1 << 22))
        if self.name == "bf16":
            return value << 16
        return value.apply(Alu.F16_TO_FLOAT) if self.name == "f16" else self._decode_fields(value)

    def to_double(self, value: Bits) -> Bits:
        """A NaN keeps its sign and its fraction."""
        return as_double(self._decode_fields(value) if self.name == "f16" else self.decode(value))

    def encode(self, number: Bits, mode: Mode = Mode.NEAREST) -> Bits:
        """Round a number to one part."""
        if self.name == "f64":
            return as_double(number)
        if self.name == "ue8m0":
            return _power_of_two(F32.encode(number, mode) if number.is_wide else number, mode)
        if self.name == "f32" and not number.is_wide and not mode & Mode.FINITE:
            return self.flushed(number) if mode & Mode.FLUSH else self.times(number, self.one)
        if self.name == "f32" and mode == Mode.KEEPS_NAN:
            return number.apply(Alu.DOUBLE_TO_FLOAT)
        if self.is_half and not number.is_wide and not mode:
            return number.apply(Alu.FLOATS_TO_HALVES, mode=self.mode)
        fields = {"type": self.element.exponent, "width": self.element.fraction, "number": self.past_finite}
        code = as_double(number).apply(Alu.DOUBLE_TO_FORMAT, mode=mode, **fields)
        if self.name == "tf32":
            return code << _TF32_PADDING
        return code if self.name == "f32" else code & (1 << self.element.bits) - 1  # the rest is defined

    def _decode_fields(self, value: Bits) -> Bits:
        element, sign = self.element, Format(self.name).sign
        magnitude = value & sign - 1
        fields = magnitude << 23 - element.fraction
        least = (F32.element.bias + 1 - element.bias - element.fraction) << 23
        subnormal = magnitude.apply(Alu.INTEGER_TO_FLOAT).apply(Alu.FLOAT_MULTIPLY, least)
        normal = fields + (F32.element.bias - element.bias << 23)
        number = choose(magnitude < 1 << element.fraction, subnormal, normal)
        number = choose(magnitude < self.past_finite, number, fields | F32.past_finite)
        return number | (value & sign) << 32 - element.bits


F32, F64 = Format("f32"), Format("f64")


def format_of_number(number: Bits) -> Format:
    return F64 if number.is_wide else F32


def as_double(number: Bits) -> Bits:
    return number if number.is_wide else number.apply(Alu.FLOAT_TO_DOUBLE)


def related(x: Bits, y: Bits | int, relations: Relation) -> Bits:
    """Whether two numbers are in one of some relations."""
    return x.apply(Alu.DOUBLE_COMPARE if x.is_wide else Alu.FLOAT_COMPARE, y, mode=relations)


def is_nan(number: Bits) -> Bits:
    return related(number, number, Relation.UNORDERED)


def take_flush(op: Builder) -> Mode:
    return Mode.FLUSH if op.flag("ftz") else Mode.NEAREST


def read_number(value: Bits, kind: str, flush: Mode) -> Bits:
    """One part of an operand, after any .ftz."""
    format = Format(kind.removesuffix("x2"))
    return format.decode(format.flushed(value) if flush else value)


def tf32_away_from_zero(number: Bits, is_finite: bool) -> Bits:
    """A card treats a NaN as it does infinity, and only cuts off its low bits."""
    unit = 1 << _TF32_PADDING
    result = choose(is_nan(number), number, number + unit // 2) & -unit
    if is_finite:
        return choose((result & F32.past_finite).equals(F32.past_finite), result - unit, result)
    return result


def _power_of_two(number: Bits, mode: Mode) -> Bits:
    """As a ue8m0, whose least value is a subnormal f32."""
    magnitude = number & ~F32.sign
    if mode & Mode.UP:
        magnitude = choose(magnitude > 1 << 22, magnitude + (1 << 23) - 1, 0)
    code = (magnitude >> 23).min(0xFE if mode & Mode.FINITE else 0xFF)
    return (code | is_nan(number)) & 0xFF
