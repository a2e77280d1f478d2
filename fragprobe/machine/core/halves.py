"""Single f16 and bf16 numbers. Every NaN becomes the one that a GPU gives.

Nothing here branches, so a loop that calls it can be vectorised.
"""

from fragprobe.machine.c import f32, i32, u32
from fragprobe.machine.core.integers import choose_bits
from fragprobe.machine.core.native import bits_of, float_of, inlined

HALF_NAN = 0x7FFF
MAGNITUDE = 0x7FFF_FFFF
FLOAT_INFINITY = 0x7F80_0000
_REBIAS = (127 - 15) << 23
_LEAST_NORMAL = _REBIAS + (1 << 23)
"""Of f16, as an f32."""
_ONE_HALF = 0x3F00_0000


@inlined
def from_f16(bits: u32) -> f32:
    normal: u32 = ((bits & 0x7FFF) << 13) + _REBIAS
    subnormal = bits_of(float_of(normal + (1 << 23)) - float_of(_LEAST_NORMAL))
    magnitude = choose_bits(-u32(bits & 0x7C00 == 0), subnormal, normal)
    return float_of(magnitude | FLOAT_INFINITY & -u32(bits & 0x7C00 == 0x7C00) | (bits & 0x8000) << 16)


@inlined
def to_f16(value: f32) -> u32:
    """To the nearest."""
    sign: u32 = bits_of(value) >> 16 & 0x8000
    magnitude: i32 = bits_of(value) & MAGNITUDE
    normal: i32 = i32(magnitude - _REBIAS + 0xFFF + (magnitude >> 13 & 1)) >> 13
    # Adding a half leaves just the bits of a subnormal number.
    subnormal: u32 = bits_of(float_of(magnitude) + float_of(_ONE_HALF)) - _ONE_HALF
    bits = choose_bits(-u32(magnitude < _LEAST_NORMAL), subnormal, min(normal, i32(0x7C00)))
    return choose_bits(-u32(magnitude > FLOAT_INFINITY), HALF_NAN, sign | bits)


@inlined
def from_bf16(bits: u32) -> f32:
    return float_of(bits << 16)


@inlined
def to_bf16(value: f32) -> u32:
    bits = bits_of(value)
    return choose_bits(-u32(value != value), HALF_NAN, u32(bits + 0x7FFF + (bits >> 16 & 1)) >> 16)
