"""A or B in shared memory, which the tensor cores read through a descriptor, piece by piece."""

from typing import NamedTuple

import numpy as np

from fragprobe.ir.codes import PIECE
from fragprobe.layout.element_types import TYPE_BITS
from fragprobe.ptx.types import Array
from fragprobe.smem.descriptor import Descriptor, WgmmaOperand


class SharedOperand(NamedTuple):
    """What an instruction says about an operand, and its descriptor does not.

    Its pieces are counted along its major axis first, as they lie in memory.
    """

    name: str
    dtype: str
    rows: int
    """M for A, and N for B."""
    k: int
    major: str
    """k, or mn if the rows of one k are contiguous."""
    is_padded: bool = False
    """Whether a piece holds 16 values of a type that is narrower than a byte, and then padding."""

    @property
    def in_piece(self) -> int:
        """The elements."""
        return PIECE if self.is_padded else 8 * PIECE // TYPE_BITS[self.dtype]

    @property
    def piece_count(self) -> int:
        return self.rows * self.k // self.in_piece

    @property
    def in_bytes(self) -> WgmmaOperand:
        """Types that are narrower than a byte are counted in bytes."""
        return WgmmaOperand(max(1, PIECE // self.in_piece), self.major)

    def places(self, blocks: int = 1) -> Array:
        """By row and k. The rows of a second block follow those of the first."""
        rows, ks = np.ogrid[: blocks * self.rows, : self.k]
        if self.major == "k":
            piece, within = np.divmod(rows * self.k + ks, self.in_piece)
        else:
            block, row = np.divmod(rows, self.rows)
            piece, within = np.divmod((block * self.k + ks) * self.rows + row, self.in_piece)
        return np.asarray(8 * PIECE * piece + TYPE_BITS[self.dtype] * within)

    def addresses(self, descriptor: Descriptor) -> Array:
        """Of its pieces."""
        operand = self.in_bytes
        step, rows = PIECE // operand.size, np.arange(self.rows)[:, None]
        if self.major == "k":
            return np.ravel(descriptor.address(operand, rows, step * np.arange(self.k // self.in_piece)))
        return np.ravel(descriptor.address(operand, rows[::step], np.arange(self.k)).T)
