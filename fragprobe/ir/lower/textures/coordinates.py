"""From a float coordinate to the two texels around it."""

from typing import NamedTuple

from fragprobe.ir.arithmetic import Alu, Mode, Relation
from fragprobe.ir.builder import Builder, Source
from fragprobe.ir.lower.textures.objects import Descriptor, clamped, float_bits
from fragprobe.ir.operation import Value
from fragprobe.ir.textures import FRACTION_BITS, POSITION_BITS, Axis, Field

_SIGN = 1 << 31


class Index(NamedTuple):
    value: Value
    is_inside: Value
    """If not, the texel is the border."""


class Span(NamedTuple):
    ends: tuple[Index, Index]
    fraction: Value
    """The share of the second, in 256ths. It is 0 without filtering."""


def locate(op: Builder, descriptor: Descriptor, axis: int, coordinate: Value) -> Span:
    """The hardware goes over to fixed point before it multiplies by the size, and a NaN then counts as 0."""

    def word(name: Axis) -> Value:
        return descriptor.of_axis(axis, name)

    limit = word(Axis.LIMIT)
    x = op.emit(Alu.FLOAT_EXTREME, coordinate, limit, mode=Mode.KEEPS_NAN)
    x = op.emit(Alu.FLOAT_EXTREME, x, op.emit(Alu.XOR, limit, _SIGN), mode=Mode.KEEPS_NAN | Mode.GREATER)
    pairs = op.emit(
        Alu.FLOAT_TO_WHOLE, op.emit(Alu.FLOAT_MULTIPLY, x, float_bits(0.5)), mode=Mode.TOWARDS_ZERO
    )
    x = op.emit(Alu.FLOAT_FMA_IN_MODE, pairs, word(Axis.FOLD), x, mode=Mode.FLUSH)
    x = op.emit(Alu.FLOAT_MULTIPLY, x, word(Axis.SCALE))
    x = op.emit(Alu.AND, op.emit(Alu.FLOAT_TO_INTEGER, x, mode=Mode.SIGNED | Mode.DOWN), word(Axis.MASK))
    rounding = op.emit(Alu.EXTEND_SIGN, descriptor[Field.ROUNDING])
    position = op.emit(Alu.MULTIPLY_ADD_WIDE_SIGNED, x, word(Axis.MULTIPLIER), rounding)
    position = op.emit(Alu.FUNNEL, position, POSITION_BITS - FRACTION_BITS)
    first = op.emit(Alu.SHIFT_RIGHT_SIGNED, position, FRACTION_BITS)
    ends = _addressed(op, descriptor, axis, first), _addressed(op, descriptor, axis, op.plus(first, 1))
    fraction = op.emit(Alu.AND, position, descriptor[Field.FRACTION_MASK])
    # Clamping moves the point itself, which changes how the weights along the other axes are rounded.
    is_moved = op.emit(Alu.AND, op.emit(Alu.EQUAL, ends[0].value, ends[1].value), word(Axis.IS_CLAMPED))
    return Span(ends, op.emit(Alu.SELECT, 0, fraction, is_moved))


def _addressed(op: Builder, descriptor: Descriptor, axis: int, index: Value) -> Index:
    """By the address mode. Where the texture repeats, the index is at most one period away."""
    period, reflection = (descriptor.of_axis(axis, each) for each in (Axis.PERIOD, Axis.REFLECTION))
    index = op.emit(Alu.MIN, index, op.emit(Alu.ADD, index, period))  # unsigned, so a negative one loses
    index = op.emit(Alu.MIN, index, op.emit(Alu.SUBTRACT, index, period))
    index = op.emit(Alu.MIN_SIGNED, index, op.emit(Alu.SUBTRACT, reflection, index))
    nearest = clamped(op, index, op.plus(descriptor[Field.WIDTH + axis], -1))
    has_no_border = descriptor.of_axis(axis, Axis.HAS_NO_BORDER)
    return Index(nearest, op.emit(Alu.OR, op.emit(Alu.EQUAL, nearest, index), has_no_border))


def project_on_cube(op: Builder, x: Value, y: Value, z: Value) -> tuple[list[Value], Value]:
    """The normalised coordinates at which a direction meets a face, and that face.

    A later axis wins a tie.
    """
    size_x, size_y, size_z = (op.emit(Alu.AND, each, _SIGN - 1) for each in (x, y, z))
    y_beats_x = op.emit(Alu.FLOAT_COMPARE, size_y, size_x, mode=Relation.GREATER | Relation.EQUAL)
    rival = op.emit(Alu.SELECT, size_y, size_x, y_beats_x)
    z_wins = op.emit(Alu.FLOAT_COMPARE, size_z, rival, mode=Relation.GREATER | Relation.EQUAL)

    def by_axis(for_x: Source, for_y: Source, for_z: Source) -> Value:
        return op.emit(Alu.SELECT, for_z, op.emit(Alu.SELECT, for_y, for_x, y_beats_x), z_wins)

    sign = op.emit(Alu.AND, by_axis(x, y, z), _SIGN)
    signed_z, minus_y = op.emit(Alu.XOR, z, sign), op.emit(Alu.XOR, y, _SIGN)
    across = by_axis(op.emit(Alu.XOR, signed_z, _SIGN), x, op.emit(Alu.XOR, x, sign))
    down = by_axis(minus_y, signed_z, minus_y)
    distance, half = by_axis(size_x, size_y, size_z), float_bits(0.5)
    distance = op.emit(Alu.SELECT, float_bits(1), distance, op.emit(Alu.EQUAL, distance, 0))
    ratios = (op.emit(Alu.FLOAT_DIVIDE, each, distance) for each in (across, down))
    face = op.emit(Alu.ADD, by_axis(0, 2, 4), op.emit(Alu.SHIFT_RIGHT, sign, 31))
    return [op.emit(Alu.FLOAT_FMA, each, half, half) for each in ratios], face
