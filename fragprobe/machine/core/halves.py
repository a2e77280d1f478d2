"""Single f16 and bf16 numbers. Every NaN becomes the one that a GPU gives."""

from fragprobe.machine.c import f32, u32
from fragprobe.machine.core.native import bits_of, float_of, inlined

HALF_NAN = 0x7FFF
_INFINITY = 0x7F80_0000


@inlined
def from_f16(bits: u32) -> f32:
    magnitude = (bits & 0x7FFF) << 13
    # Multiplying by 2**112 corrects the exponent's bias, of subnormal numbers too.
    widened = bits_of(float_of(magnitude) * float_of(0x7780_0000)) | (
        _INFINITY & -u32(magnitude >= 0x0F80_0000)
    )
    return float_of(widened | (bits & 0x8000) << 16)


@inlined
def to_f16(value: f32) -> u32:
    """To the nearest."""
    sign, magnitude = bits_of(value) >> 16 & 0x8000, bits_of(value) & 0x7FFF_FFFF
    if magnitude >= 0x4780_0000:
        return HALF_NAN if magnitude > _INFINITY else sign | 0x7C00
    if magnitude < 0x3880_0000:  # adding a half leaves just the bits of a subnormal number
        return sign | bits_of(float_of(magnitude) + float_of(0x3F00_0000)) - 0x3F00_0000
    return sign | magnitude - 0x3800_0000 + 0xFFF + (magnitude >> 13 & 1) >> 13


@inlined
def from_bf16(bits: u32) -> f32:
    return float_of(bits << 16)


@inlined
def to_bf16(value: f32) -> u32:
    bits = bits_of(value)
    return HALF_NAN if bits & 0x7FFF_FFFF > _INFINITY else u32(bits + 0x7FFF + (bits >> 16 & 1)) >> 16
