"""Read A or B from shared memory, through a matrix descriptor."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fragprobe.layout.element_types import TYPE_BITS
from fragprobe.probe.packing import unpack
from fragprobe.ptx.errors import KernelFault
from fragprobe.ptx.memory import access
from fragprobe.ptx.memory.spaces import RANK_SHIFT
from fragprobe.ptx.memory.tiles import Patterns, locate_tiles
from fragprobe.ptx.ops.matrix.matrices import Matrices
from fragprobe.ptx.threads import Group
from fragprobe.ptx.types import Array
from fragprobe.smem.descriptor import Descriptor, WgmmaOperand

PIECE = 16
"""The bytes that stay together under every swizzle."""


class SharedOperand(NamedTuple):
    """What an instruction says about an operand, and its descriptor does not."""

    name: str
    """A or B."""
    dtype: str
    rows: int
    """M for A, and N for B."""
    k: int
    major: str
    """k, or mn if the rows of one k are contiguous."""
    is_padded: bool = False
    """Whether a piece holds 16 values of a type that is narrower than a byte, and then padding."""

    @property
    def bits(self) -> int:
        """What an element takes, with its share of any padding."""
        return 8 if self.is_padded else TYPE_BITS[self.dtype]

    @property
    def in_bytes(self) -> WgmmaOperand:
        """Types that are narrower than a byte are counted in bytes."""
        return WgmmaOperand(max(1, self.bits // 8), self.major)

    def read(
        self, issuers: Group, descriptors: list[Descriptor], engine: str, ranks: Array | None = None
    ) -> Matrices:
        """For each thread of `issuers`, the (rows, k) matrix that its descriptor describes.

        With a row of `ranks` for each, it reads a matrix from each of those blocks of its cluster.
        """
        numbers = {each: number for number, each in enumerate(dict.fromkeys(descriptors))}
        choices = np.array([numbers[each] for each in descriptors])
        lowest, patterns = _tiles(self, tuple(numbers))
        shared = issuers.batch.shared
        if lowest.min() < shared.start or (lowest + patterns.last_offsets).max() + PIECE > shared.end:
            raise self._out_of_bounds(issuers, descriptors)
        space, starts = "shared", lowest[choices, None]
        if ranks is not None:
            space, starts = "shared::cluster", ranks << RANK_SHIFT | starts
        found = locate_tiles(issuers, space, starts, patterns, choices, PIECE, "load")
        access.announce(
            found._replace(engine=engine, rows_of_a=_first_rows(self) if self.name == "A" else None)
        )
        pieces, bits = access.read(found), TYPE_BITS[self.dtype]
        codes = unpack(pieces[..., : PIECE * bits // self.bits], bits)
        shape = (-1, self.rows, self.k) if self.major == "k" else (-1, self.k, self.rows)

        def places() -> Array:
            piece, within = np.divmod(np.arange(codes.size), codes.shape[-1])
            return np.reshape(8 * PIECE * piece + bits * within, shape)

        matrices = Matrices(codes.reshape(shape), self.dtype, places)
        return matrices if self.major == "k" else matrices.transposed()

    def _out_of_bounds(self, issuers: Group, descriptors: list[Descriptor]) -> KernelFault:
        shared = issuers.batch.shared
        addresses = np.stack([piece_addresses(self, each) for each in descriptors])
        is_stray = ((addresses < shared.start) | (addresses + PIECE > shared.end)).any(axis=1)
        place = int(np.argmax(is_stray))
        descriptor = descriptors[place]

        def end_with(**fields: int) -> int:
            return int(piece_addresses(self, descriptor._replace(**fields)).max()) + PIECE

        start = f"start address is {descriptor.start:,}"
        if addresses[place].min() < shared.start or end_with(leading=0, stride=0) > shared.end:
            cause = f"whose {start}"
        else:  # blame the offset that reaches further
            field = "leading" if end_with(leading=0) < end_with(stride=0) else "stride"
            cause = f"whose {field} byte offset is {getattr(descriptor, field):,} and whose {start}"
        message = (
            f"{issuers.who(place)} reads {self.name} through a descriptor {cause}. That spans addresses "
            f"{addresses[place].min():,} to {end_with() - 1:,}, and the block's shared memory is "
            f"{shared.describe()}. The descriptor's fields count in units of {PIECE} bytes."
        )
        return issuers.fault("out-of-bounds", "load", message, int(is_stray.sum()))


@lru_cache(maxsize=256)
def _tiles(operand: SharedOperand, descriptors: tuple[Descriptor, ...]) -> tuple[Array, Patterns]:
    """For each descriptor, its lowest address and its pattern."""
    addresses = np.stack([piece_addresses(operand, each) for each in descriptors])
    lowest = addresses.min(axis=1)
    return lowest, Patterns.of(addresses - lowest[:, None])


@lru_cache(maxsize=1024)
def piece_addresses(operand: SharedOperand, descriptor: Descriptor) -> Array:
    """Where each piece is: row by row for a K-major operand, and else k by k."""
    return np.ravel(descriptor.address(operand.in_bytes, *_piece_starts(operand)))


@lru_cache(maxsize=64)
def _first_rows(operand: SharedOperand) -> Array:
    return np.broadcast_arrays(*_piece_starts(operand))[0].ravel()


def _piece_starts(operand: SharedOperand) -> tuple[Array, Array]:
    """The row and the k of each piece's first element. The two broadcast."""
    size = operand.in_bytes.size
    rows, ks = np.arange(operand.rows), np.arange(operand.k * operand.bits // (8 * size))
    if operand.major == "k":
        return rows[:, None], ks[:: PIECE // size]
    return rows[:: PIECE // size], ks[:, None]
