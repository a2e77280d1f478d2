"""The descriptor that the handle of a texture or a surface points to, and the rules for using one.

The runtime writes it, and the lowerings read it with ordinary loads. It holds numbers to compute with rather
than modes, so that one sequence of operations serves every texture. Its layout is our own.
"""

from enum import IntEnum, IntFlag

from fragprobe.ir.rules import Rule
from fragprobe.ptx.types import round_up

FRACTION_BITS = 8
"""Of a position between two texels, and of each texel's weight."""
POSITION_BITS = 24
"""Of the fraction, before it is rounded to those."""
FACES = 6
TEXEL_SHAPES = tuple((size, channels) for size in (1, 2, 4) for channels in (1, 2, 4))
"""The bytes of a channel, and the number of channels."""


class Usage(IntFlag):
    """What an instruction takes its object for."""

    LINEAR = 1
    ONE_D = 2
    TWO_D = 4
    THREE_D = 8
    LAYERED_1D = 16
    LAYERED_2D = 32
    CUBEMAP = 64
    LAYERED_CUBEMAP = 128
    SURFACE = 256
    TEXTURE = 512


class Field(IntEnum):
    """The place of a word. Those that say whether are predicates."""

    START_LOW = 0
    START_HIGH = 1
    PITCH = 2
    TEXEL_BYTES = 3
    WIDTH = 4
    HEIGHT = 5
    DEPTH = 6
    """In texels, and at least 1. Layers and faces count as depth."""
    USAGES = 7

    SHAPE = 8
    """Counts from 1 in `TEXEL_SHAPES`."""
    CHANNELS = 9
    WIDENING = 10
    """The selector with which `Alu.PERMUTE` gives a channel its sign."""
    IS_HALF = 11
    IS_SCALED = 12
    """Whether integers are read as floats between -1 and 1."""
    IS_COMPUTED = 13
    """Whether the result is anything but the bits of one texel."""
    GAIN = 14
    DIVISOR = 15
    """Floats. Scaled integers are multiplied by the first, rounded, and divided by the second."""
    BORDER = 16
    """Four channels, in the texels' own format."""
    ROUNDING = 20
    """Is added to a position. It moves that by half a texel too, if the texture is filtered."""
    FRACTION_MASK = 21
    REPORTED_SIZES = 24
    """The three that txq or suq gives."""
    AXES = 28


class Axis(IntEnum):
    """The words of each of three axes, from `Field.AXES` on."""

    LIMIT = 0
    """A float, beyond which a coordinate gives nothing new."""
    FOLD = 1
    """-2.0 if the texture repeats, and else 0."""
    SCALE = 2
    """A float power of two. A coordinate keeps only the whole part of its product with this."""
    MASK = 3
    """Leaves one period of that."""
    MULTIPLIER = 4
    """From there to a position."""
    PERIOD = 5
    """In texels, or 0."""
    REFLECTION = 6
    """The sum of an index and its mirror image."""
    HAS_NO_BORDER = 7
    IS_CLAMPED = 8


DESCRIPTOR_WORDS = round_up(Field.AXES + 3 * len(Axis), 4)
"""They are loaded four at a time."""


class Texture(Rule):
    NULL_OBJECT = 140
    WRONG_USAGE = 141
    """The instruction's `Usage`, and those of the object."""
    OUTSIDE_SURFACE = 142
    """The three coordinates, and the three sizes. The first of each is in bytes."""
    MISALIGNED_IN_SURFACE = 143
    """The first coordinate, and the bytes accessed."""
