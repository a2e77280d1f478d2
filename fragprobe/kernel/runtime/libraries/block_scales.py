"""The factors of cuBLASLt's products that have a scale for each block along k."""

from typing import NamedTuple

import ml_dtypes
import numpy as np

from fragprobe.kernel.runtime.libraries.operands import E2M1_PAIR, E4M3, E5M2, E8M0
from fragprobe.kernel.runtime.operands import Operand, Type
from fragprobe.ptx.types import Array

_E2M1 = np.arange(16, dtype=np.uint8).view(ml_dtypes.float4_e2m1fn).astype(np.float32)
_ROWS_IN_TILE, _BLOCKS_IN_TILE = 128, 4


class BlockScales(NamedTuple):
    type: Type
    block: int
    """The elements that share one."""
    factors: tuple[Type, ...]
    """The types that they go with."""

    def operand(self, name: str, address: int, factor: Operand) -> Operand:
        """For a factor whose last axis is k. They lie in tiles, each with its rows in four bands of 32."""
        count, rows, depth = factor.shape
        depth *= 2 if factor.type == E2M1_PAIR else 1
        down, across = -(-rows // _ROWS_IN_TILE), -(-depth // (self.block * _BLOCKS_IN_TILE))
        tile = _ROWS_IN_TILE * _BLOCKS_IN_TILE
        shape = (count, down, 4, 32, across, _BLOCKS_IN_TILE)
        return Operand(name, address, self.type, shape, (down * across * tile, across * tile, 4, 16, tile, 1))

    def apply(self, values: Array, scales: Array) -> Array:
        """To such a factor. A NaN that marks an undefined pair stays one."""
        if E2M1_PAIR in self.factors:
            pairs = np.nan_to_num(values).astype(np.uint8)
            both = _E2M1[np.stack([pairs & 15, pairs >> 4], -1)] + 0 * values[..., None].astype(np.float32)
            values = both.reshape(*values.shape[:2], -1)
        count, rows, depth = values.shape
        by_row = scales.reshape(count, -1, scales.shape[-2] * _BLOCKS_IN_TILE)[:, :rows]
        return np.asarray(values * by_row.repeat(self.block, 2)[..., :depth])


BY_MODE = {1: BlockScales(E4M3, 16, (E2M1_PAIR,)), 2: BlockScales(E8M0, 32, (E4M3, E5M2))}
"""By cublasLtMatmulMatrixScale_t."""
