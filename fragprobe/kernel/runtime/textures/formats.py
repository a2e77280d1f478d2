"""The formats of texels."""

import struct
from enum import IntEnum
from typing import NamedTuple

from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.status import Status, require

CHANNEL_DESC = struct.Struct("5i")
"""cudaChannelFormatDesc: the bits of four channels, and their kind."""
_NO_KIND = 3


class Kind(IntEnum):
    """As cudaChannelFormatKind."""

    SIGNED = 0
    UNSIGNED = 1
    FLOAT = 2


_DRIVER_FORMATS = {  # by CUarray_format
    0x01: (Kind.UNSIGNED, 1),
    0x02: (Kind.UNSIGNED, 2),
    0x03: (Kind.UNSIGNED, 4),
    0x08: (Kind.SIGNED, 1),
    0x09: (Kind.SIGNED, 2),
    0x0A: (Kind.SIGNED, 4),
    0x10: (Kind.FLOAT, 2),
    0x20: (Kind.FLOAT, 4),
}
_NUMBERS = {value: number for number, value in _DRIVER_FORMATS.items()}
_LACKING = "It has plain integers and floats, and no compressed, packed, normalised or video formats."


class Format(NamedTuple):
    kind: Kind
    channel_bytes: int
    channels: int

    @property
    def size(self) -> int:
        return self.channel_bytes * self.channels

    @property
    def can_be_scaled(self) -> bool:
        """Whether it can be read as normalised floats."""
        return self.kind != Kind.FLOAT and self.channel_bytes < 4

    @property
    def driver_number(self) -> int:
        return _NUMBERS[self.kind, self.channel_bytes]

    @property
    def channel_desc(self) -> bytes:
        bits = (8 * self.channel_bytes * (channel < self.channels) for channel in range(4))
        return CHANNEL_DESC.pack(*bits, self.kind)


def runtime_format(context: Context, channel_desc: bytes) -> Format:
    *bits, kind = CHANNEL_DESC.unpack_from(channel_desc)
    if kind > _NO_KIND:
        raise context.cannot_run(f"fragprobe does not implement the cudaChannelFormatKind {kind}. {_LACKING}")
    channels = 4 - bits.count(0)
    is_regular = channels in (1, 2, 4) and bits[:channels] == [bits[0]] * channels
    reason = "a texel has 1, 2 or 4 equal channels of 8, 16 or 32 bits"
    require(is_regular and (kind, bits[0] / 8) in _NUMBERS, Status.INVALID_CHANNEL_DESCRIPTOR, reason)
    return Format(Kind(kind), bits[0] // 8, channels)


def driver_format(context: Context, number: int, channels: int) -> Format:
    require(number)
    if number not in _DRIVER_FORMATS:
        raise context.cannot_run(f"fragprobe does not implement the CUarray_format {number:#x}. {_LACKING}")
    require(channels in (1, 2, 4), reason="a texel has 1, 2 or 4 channels")
    return Format(*_DRIVER_FORMATS[number], channels)
