"""tex: read the texels around a point, and blend them."""

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fragprobe.ir.arithmetic import Alu, Mode
from fragprobe.ir.builder import ZERO, Builder, Source
from fragprobe.ir.codes import ALL, Code, Space, Watch
from fragprobe.ir.lower.textures.coordinates import Index, Span, locate, project_on_cube
from fragprobe.ir.lower.textures.objects import (
    GEOMETRIES,
    LAYERED,
    Descriptor,
    copies,
    float_bits,
    read_coordinates,
    update,
)
from fragprobe.ir.opcodes import opcode
from fragprobe.ir.operation import Value
from fragprobe.ir.textures import FACES, FRACTION_BITS, TEXEL_SHAPES, Field, Usage
from fragprobe.ptx.parse.operands import Pair

_CHANNELS = range(4)
_WHOLE = 1 << FRACTION_BITS
_AWAY_FROM_ZERO = 1 + 2**-40
"""A factor that decides only ties."""
_F16 = {"type": 5, "width": 10, "number": 0x7C00}


class _Corner(NamedTuple):
    indices: tuple[Index, Index, Index]
    weight: Value
    """In 256ths."""


@opcode("tex")
def sample(op: Builder) -> None:
    if level := op.choice(("level", "grad")):
        raise op.unsupported(f"mipmaps, and so the modifier .{level}")
    op.flag("base")
    geometry = op.require(GEOMETRIES)
    kind, coordinate_kind = op.take_type(("f32", "s32", "u32")), op.take_type(("f32", "s32"))
    op.require(("v4",))
    if op.operand_count > 2:
        raise op.unsupported("the offset or the depth comparison")
    target, source = op.operands(2)
    if isinstance(target, Pair):
        raise op.unsupported("the predicate for sparse arrays")
    coordinates, layer = read_coordinates(op, source, geometry, coordinate_kind)
    usage, _ = GEOMETRIES[geometry]
    if coordinate_kind == "s32":
        if usage in Usage.CUBEMAP | Usage.LAYERED_CUBEMAP:
            raise op.malformed("needs float coordinates")
        descriptor = Descriptor(op, source, Usage.TEXTURE | (Usage.LINEAR if usage == Usage.ONE_D else usage))
        corners, border = [_exact_corner(op, descriptor, usage, coordinates, layer)], ZERO * 4
    else:
        descriptor = Descriptor(op, source, Usage.TEXTURE | usage)
        corners = list(_corners_around(op, descriptor, usage, coordinates, layer))
        border = tuple(descriptor[Field.BORDER + channel][0] for channel in _CHANNELS)
    op.write_all(target, kind, _blend(op, descriptor, corners, border))


def _exact_corner(
    op: Builder, descriptor: Descriptor, usage: Usage, coordinates: Sequence[Value], layer: Value
) -> _Corner:
    """Integer coordinates ignore the address modes and the filter."""
    indices = [Index(ZERO, op.constant(ALL))] * 3
    for axis, each in enumerate(coordinates):
        indices[axis] = Index(each, op.emit(Alu.LESS, each, descriptor[Field.WIDTH + axis]))
    if usage in LAYERED:
        indices[2] = Index(layer, op.emit(Alu.LESS, layer, descriptor[Field.DEPTH]))
    return _Corner((indices[0], indices[1], indices[2]), op.constant(_WHOLE))


def _corners_around(
    op: Builder, descriptor: Descriptor, usage: Usage, coordinates: Sequence[Value], layer: Value
) -> Iterator[_Corner]:
    if usage in Usage.CUBEMAP | Usage.LAYERED_CUBEMAP:
        coordinates, face = project_on_cube(op, *coordinates)
        last = op.plus(op.emit(Alu.DIVIDE, descriptor[Field.DEPTH], FACES), -1) if usage in LAYERED else ZERO
        layer = op.emit(Alu.MULTIPLY_ADD, op.emit(Alu.MIN, layer, last), FACES, face)
    elif usage in LAYERED:
        layer = op.emit(Alu.MIN, layer, op.plus(descriptor[Field.DEPTH], -1))
    elif usage == Usage.ONE_D:  # the card reads at y = 0, where half of a filtered value may be the border
        coordinates = [*coordinates, ZERO]
    spans = [locate(op, descriptor, axis, each) for axis, each in enumerate(coordinates)]
    always = op.constant(ALL)
    slabs = [(Index(layer, always), op.constant(_WHOLE))]
    if len(spans) == 3:
        slabs = _split(op, op.constant(_WHOLE), spans[2])
    for z, slab_weight in slabs:
        for column, (x, weight) in enumerate(_split(op, slab_weight, spans[0])):
            rows = [(Index(ZERO, always), weight)]
            if len(spans) > 1:
                rows = _split(op, weight, spans[1], ties_go_to=column)
            yield from (_Corner((x, y, z), share) for y, share in rows)


def _split(op: Builder, weight: Value, span: Span, ties_go_to: int = 1) -> list[tuple[Index, Value]]:
    """Share a weight between two texels. Each step is rounded, so the order of the axes counts."""
    product = op.emit(Alu.MULTIPLY_ADD, weight, span.fraction, _WHOLE // 2 - 1 + ties_go_to)
    second = op.emit(Alu.SHIFT_RIGHT, product, FRACTION_BITS)
    return [(span.ends[0], op.emit(Alu.SUBTRACT, weight, second)), (span.ends[1], second)]


def _blend(op: Builder, descriptor: Descriptor, corners: Sequence[_Corner], border: Value) -> Value:
    """A texel with no weight is not read, so it can neither race nor spoil the result."""
    is_computed = descriptor[Field.IS_COMPUTED]
    is_summed = [
        op.emit(Alu.AND, is_computed, op.emit(Alu.LESS, channel, descriptor[Field.CHANNELS]))
        for channel in _CHANNELS
    ]
    sums = [copies(op, _double(op, -0.0)) for _ in _CHANNELS]
    result: Value = ()
    for corner in corners:
        is_used = op.emit(Alu.NOT_EQUAL, corner.weight, 0)
        texel = _read_texel(op, descriptor, corner, is_used, border)
        result = result or copies(op, texel)  # without filtering, the first has all the weight
        weight = op.emit_if(is_computed, Alu.INTEGER_TO_DOUBLE, corner.weight)
        for word, total, is_wanted in zip(texel, sums, is_summed, strict=True):
            counts = op.emit(Alu.AND, is_wanted, is_used)
            value = _as_double(op, descriptor, (word,), counts)
            update(op, total, counts, Alu.DOUBLE_FMA, value, weight, total)
    for word, total, is_wanted in zip(result, sums, is_summed, strict=True):
        _round_into(op, descriptor, (word,), total, is_wanted)
    return copies(op, result)


def _read_texel(op: Builder, descriptor: Descriptor, corner: _Corner, is_used: Value, border: Value) -> Value:
    """Four channels. Only the descriptor knows its size, so there is a load for each that it might have."""
    x, y, z = corner.indices
    address = descriptor.address(x.value, descriptor[Field.TEXEL_BYTES], y.value, z.value)
    shape = op.emit(Alu.AND, descriptor[Field.SHAPE], is_used)
    for index in corner.indices:
        shape = op.emit(Alu.AND, shape, index.is_inside)
    texel = copies(op, border)
    for number, (width, channels) in enumerate(TEXEL_SHAPES, 1):
        access = {"space": Space.GLOBAL, "size": width * channels, "width": width, "watch": Watch.READ_ONLY}
        update(op, texel[:channels], op.emit(Alu.EQUAL, shape, number), Code.LOAD, address, **access)
    return tuple(op.emit(Alu.PERMUTE, (word,), 0, descriptor[Field.WIDENING])[0] for word in texel)


def _as_double(op: Builder, descriptor: Descriptor, word: Value, counts: Value) -> Value:
    """The filter takes a subnormal float for zero."""
    value = op.emit_if(counts, Alu.FLOAT_FMA_IN_MODE, word, float_bits(1), float_bits(-0.0), mode=Mode.FLUSH)
    update(op, value, descriptor[Field.IS_HALF], Alu.F16_TO_FLOAT, word)
    update(op, value, descriptor[Field.IS_SCALED], Alu.INTEGER_TO_FLOAT, word, mode=Mode.SIGNED)
    return op.emit_if(counts, Alu.FLOAT_TO_DOUBLE, value)


def _round_into(op: Builder, descriptor: Descriptor, target: Value, total: Value, is_wanted: Value) -> None:
    """The result has only the precision of a float, a half or a 16-bit integer, as the texels do."""
    is_half, is_scaled = (
        op.emit(Alu.AND, is_wanted, descriptor[each]) for each in (Field.IS_HALF, Field.IS_SCALED)
    )
    mean = op.emit_if(is_wanted, Alu.DOUBLE_MULTIPLY, total, _double(op, _AWAY_FROM_ZERO / _WHOLE))
    update(op, target, is_wanted, Alu.DOUBLE_TO_FLOAT, mean)
    half = op.emit_if(is_half, Alu.DOUBLE_TO_FORMAT, mean, **_F16)
    update(op, target, is_half, Alu.F16_TO_FLOAT, half)

    def if_scaled(code: Alu, *sources: Source, mode: int = 0) -> None:
        update(op, target, is_scaled, code, target, *sources, mode=mode)

    if_scaled(Alu.FLOAT_FMA_IN_MODE, descriptor[Field.GAIN], float_bits(0.5), mode=Mode.DOWN)
    if_scaled(Alu.FLOAT_TO_WHOLE, mode=Mode.DOWN)
    if_scaled(Alu.FLOAT_DIVIDE, descriptor[Field.DIVISOR])
    if_scaled(Alu.FLOAT_EXTREME, float_bits(-1), mode=Mode.GREATER)


def _double(op: Builder, number: float) -> Value:
    return op.constant(int.from_bytes(struct.pack("<d", number), "little"), 2)
