"""Turn a texture's or a surface's settings into the words that kernels compute with."""

import math
import struct
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from fragprobe.ir.codes import ALL
from fragprobe.ir.textures import (
    DESCRIPTOR_WORDS,
    FACES,
    FRACTION_BITS,
    POSITION_BITS,
    TEXEL_SHAPES,
    Axis,
    Field,
    Usage,
)
from fragprobe.kernel.runtime.textures.formats import Format, Kind
from fragprobe.machine.launch import Dim3

_CUBEMAPS = Usage.CUBEMAP | Usage.LAYERED_CUBEMAP
_FLAT = Usage.ONE_D | Usage.TWO_D
_SIGN_EXTENSIONS, _UNCHANGED = {1: 0x8880, 2: 0x9910}, 0x3210
_FAR = 1 << 20
"""In texels: outside every texture, and small enough for fixed point."""
_EVEN = 2.0**25
"""From here on every float is even, and so starts a period."""


class AddressMode(IntEnum):
    """As cudaTextureAddressMode."""

    WRAP = 0
    CLAMP = 1
    MIRROR = 2
    BORDER = 3


class Resource(NamedTuple):
    start: int
    pitch: int
    sizes: Dim3
    format: Format
    shape: Usage


class Sampler(NamedTuple):
    modes: tuple[int, ...]
    is_filtered: bool
    is_normalised: bool
    """Its coordinates."""
    is_scaled: bool
    """Its integers, to floats between -1 and 1."""
    border: bytes


def surface_descriptor(resource: Resource) -> bytes:
    """The faces of a cubemap are layers to a surface."""
    usages = resource.shape | (Usage.LAYERED_2D if resource.shape in _CUBEMAPS else 0) | Usage.SURFACE
    return _packed(_layout(resource, usages))


def texture_descriptor(resource: Resource, sampler: Sampler) -> bytes:
    texel, shape = resource.format, resource.shape
    is_half = texel.kind == Kind.FLOAT and texel.channel_bytes == 2
    # The filter widens integers to 16 bits.
    divisor = _greatest(texel._replace(channel_bytes=2) if sampler.is_filtered else texel)
    widening = _SIGN_EXTENSIONS.get(texel.channel_bytes) if texel.kind == Kind.SIGNED else None
    half_a_texel, half_a_step = 1 << POSITION_BITS - 1, 1 << POSITION_BITS - FRACTION_BITS - 1
    words = _layout(resource, (_FLAT if shape in _FLAT else shape) | Usage.TEXTURE) | {
        Field.SHAPE: 1 + TEXEL_SHAPES.index((texel.channel_bytes, texel.channels)),
        Field.CHANNELS: texel.channels,
        Field.WIDENING: widening or _UNCHANGED,
        Field.IS_HALF: ALL * is_half,
        Field.IS_SCALED: ALL * sampler.is_scaled,
        Field.IS_COMPUTED: ALL * (is_half or sampler.is_scaled or sampler.is_filtered),
        Field.GAIN: divisor / _greatest(texel),
        Field.DIVISOR: float(divisor),
        Field.ROUNDING: (half_a_step - half_a_texel) * sampler.is_filtered,
        Field.FRACTION_MASK: ((1 << FRACTION_BITS) - 1) * sampler.is_filtered,
    }
    for channel in range(texel.channels):
        colour = sampler.border[4 * channel : 4 * channel + 4]
        words[Field.BORDER + channel] = _border(texel, sampler.is_scaled, colour)
    is_normalised = sampler.is_normalised or shape in _CUBEMAPS
    for axis, (size, mode) in enumerate(zip(resource.sizes, sampler.modes, strict=True)):
        if not is_normalised and mode != AddressMode.BORDER:
            mode = AddressMode.CLAMP
        for place, word in _axis(size, mode, is_normalised, _coordinate_bits(resource)).items():
            words[Field.AXES + axis * len(Axis) + place] = word
    return _packed(words)


def _layout(resource: Resource, usages: Usage) -> dict[int, float]:
    return {
        Field.START_LOW: resource.start,
        Field.START_HIGH: resource.start >> 32,
        Field.PITCH: resource.pitch,
        Field.TEXEL_BYTES: resource.format.size,
        Field.USAGES: usages,
        **dict(enumerate(resource.sizes, Field.WIDTH)),
        **dict(enumerate(_reported_sizes(resource, Usage.SURFACE in usages), Field.REPORTED_SIZES)),
    }


def _reported_sizes(resource: Resource, is_surface: bool) -> Dim3:
    (width, height, depth), shape = resource.sizes, resource.shape
    if shape == Usage.LAYERED_1D:
        return width, depth, 0
    if shape in Usage.LINEAR | _FLAT:
        return width, 0 if is_surface and shape == Usage.ONE_D else height, 0
    if shape in _CUBEMAPS and not is_surface:
        return width, height, 0 if shape == Usage.CUBEMAP else depth // FACES
    return resource.sizes


def _axis(size: int, mode: int, is_normalised: bool, normalised_bits: int) -> dict[Axis, float]:
    bits, unit, limit = (normalised_bits, size, 2.0) if is_normalised else (FRACTION_BITS + 1, 1, float(_FAR))
    repeats = {AddressMode.WRAP: 1, AddressMode.MIRROR: 2}.get(AddressMode(mode), 0)
    return {
        Axis.LIMIT: _EVEN if repeats else limit,
        Axis.FOLD: -2.0 if repeats else 0.0,
        Axis.SCALE: 2.0**bits,
        Axis.MASK: (repeats << bits) - 1,
        Axis.MULTIPLIER: unit << POSITION_BITS - bits,
        Axis.PERIOD: repeats * size,
        Axis.REFLECTION: 2 * size - 1 if repeats else 4 * _FAR,
        Axis.HAS_NO_BORDER: ALL * (mode != AddressMode.BORDER),
        Axis.IS_CLAMPED: ALL * (mode == AddressMode.CLAMP),
    }


def _coordinate_bits(resource: Resource) -> int:
    """How many an H100 keeps of a normalised coordinate's fraction. The longest side decides for all."""
    width, height, depth = resource.sizes
    longest = max(width, height, 2 * depth if resource.shape == Usage.THREE_D else 0)
    return 21 + (longest > 1 << 13) + (longest > 1 << 16)


def _greatest(texel: Format) -> int:
    return (1 << 8 * texel.channel_bytes - (texel.kind == Kind.SIGNED)) - 1


def _border(texel: Format, is_scaled: bool, colour: bytes) -> int:
    """A channel. If it is read as an integer, that has the low bits of the float that was given."""
    (value,) = struct.unpack("f", colour)
    bits = int.from_bytes(colour, "little")
    if is_scaled:
        bits = 0 if math.isnan(value) else _scaled_to_integer(texel, value)
    elif texel.kind == Kind.FLOAT and texel.channel_bytes == 2:
        with np.errstate(over="ignore"):
            half = np.float16(value)
        bits = int(half.view(np.uint16)) - (abs(float(half)) > abs(value))  # towards zero
    return bits & (1 << 8 * texel.channel_bytes) - 1


def _scaled_to_integer(texel: Format, value: float) -> int:
    """An H100 cuts the value off four bits beyond the channel's own, and then rounds ties towards zero."""
    value, greatest = min(max(value, -1.0 if texel.kind == Kind.SIGNED else 0.0), 1.0), _greatest(texel)
    steps = 16 * (greatest + 1)
    magnitude = math.ceil(int(abs(value) * steps) / steps * greatest - 0.5)
    return -magnitude if value < 0 else magnitude


def _packed(words: dict[int, float]) -> bytes:
    values = (words.get(place, 0) for place in range(DESCRIPTOR_WORDS))
    return b"".join(
        struct.pack("I", each & ALL) if isinstance(each, int) else struct.pack("f", each) for each in values
    )
