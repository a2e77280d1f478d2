"""Where each field lies in the 128 bytes of a tensor map.

The bytes are opaque to a kernel, but programs do build maps out of zeros, or pack them by hand. So we keep
each field where the hardware does, which the machine code of tensormap.replace shows.
"""

from typing import NamedTuple

SIZE = 128
MAX_RANK = 5


class MapField(NamedTuple):
    """A value is stored as `(value - least) / unit`. Each piece is a first bit and a width, lowest first."""

    pieces: tuple[tuple[int, int], ...]
    least: int = 0
    unit: int = 1

    @property
    def most(self) -> int:
        return self.least + self.unit * ((1 << sum(width for _, width in self.pieces)) - 1)

    def get(self, bits: int) -> int:
        stored = 0
        for first, width in reversed(self.pieces):
            stored = stored << width | bits >> first & (1 << width) - 1
        return self.least + stored * self.unit

    def put(self, bits: int, value: int) -> int:
        """What does not fit is cut off."""
        stored = (value - self.least) // self.unit
        for first, width in self.pieces:
            mask = (1 << width) - 1
            bits = bits & ~(mask << first) | (stored & mask) << first
            stored >>= width
        return bits


def _field(first: int, width: int, least: int = 0) -> MapField:
    return MapField(((first, width),), least)


FIELDS: dict[str, MapField] = {
    "global_address": _field(0, 64),
    "rank": _field(68, 3, least=1),
    "elemtype": MapField(((71, 4), (80, 1))),
    "interleave_layout": _field(75, 2),
    "swizzle_mode": MapField(((77, 2), (86, 1))),
    "fill_mode": _field(79, 1),
    "l2_promotion": _field(81, 2),
    "swizzle_atomicity": _field(83, 2),
    **{
        f"global_stride[{axis}]": MapField(((96 + 32 * axis, 32), (224 + 4 * axis, 4)), unit=16)
        for axis in range(MAX_RANK - 1)
    },
    **{f"global_dim[{axis}]": _field(256 + 32 * axis, 32, least=1) for axis in range(MAX_RANK)},
    **{f"element_stride[{axis}]": _field(416 + 3 * axis, 3, least=1) for axis in range(MAX_RANK)},
    **{f"box_dim[{axis}]": _field(440 + 8 * axis, 8, least=1) for axis in range(MAX_RANK)},
}
"""By the names that tensormap.replace gives them."""

REFUSED_BIT = 64
"""A tiled copy is an illegal instruction if this is set. An H200 ignores every other spare bit."""

# The hardware cuts off a value that does not fit, and later copies the wrong elements. We remember that it
# happened in the last 16 bytes, with a flag for each field. A program may leave anything in those bytes, so
# the flags count only beside a signature.
FLAGS_START = SIZE - 16
FLAG_OF = {name: 1 << number for number, name in enumerate(FIELDS)}
SIGNATURE = int.from_bytes(b"out of range", "little")


def has_overflowed(bits: int, name: str) -> bool:
    signature, flags = divmod(bits >> 8 * FLAGS_START, 2**32)
    return signature == SIGNATURE and bool(flags & FLAG_OF[name])
