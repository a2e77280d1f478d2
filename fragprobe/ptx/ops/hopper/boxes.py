"""Where the 16-byte pieces of a tensor's box lie, in global and in shared memory.

Pieces are counted along axis 0 first. A piece holds 16 bytes of elements, or sixteen padded ones.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fragprobe.ptx.memory.access import require_alignment
from fragprobe.ptx.memory.tiles import Patterns, locate_tiles
from fragprobe.ptx.observer import Access
from fragprobe.ptx.tensor_map import PIECE, TensorMap
from fragprobe.ptx.threads import Group
from fragprobe.ptx.types import Array, Mask
from fragprobe.smem.swizzle import PATTERN_ROW

SHARED_ALIGNMENT = PATTERN_ROW
_LINES = 8
"""Every swizzle repeats after this many lines of 128 bytes."""


class Box(NamedTuple):
    positions: list[Array]
    """For each axis, how many elements from the box's corner each row or piece starts."""
    piece_bytes: int
    """In global memory."""
    global_offsets: Array
    """Of each piece, from the box's corner."""
    shared_patterns: Patterns
    """A swizzle goes by the address, so there is a pattern for each line on which a box can start."""

    def locate_shared(self, group: Group, space: str, starts: Array, kind: str) -> Access:
        """One box for each thread."""
        require_alignment(group, space, starts, SHARED_ALIGNMENT, kind)
        lines = starts // SHARED_ALIGNMENT % _LINES
        return locate_tiles(group, space, starts[:, None], self.shared_patterns, lines, PIECE, kind)


class Placement(NamedTuple):
    """The boxes of several threads in global memory. Each array has a row for each thread."""

    addresses: Array
    lengths: Array | None
    """How many bytes of each piece lie in the tensor. None if all of them do."""


def box_of(tensor: TensorMap) -> Box:
    return _box(tensor._replace(address=0, dims=()))


@lru_cache(maxsize=256)
def _box(tensor: TensorMap) -> Box:
    element, swizzle = tensor.element, tensor.swizzle
    steps = (8 * PIECE // element.shared_bits, *tensor.element_strides[1:])
    positions = [np.arange(0, size, step) for size, step in zip(tensor.box, steps, strict=True)]
    global_offsets = positions[0] * element.bits // 8
    for along, stride in zip(positions[1:], tensor.strides, strict=True):
        global_offsets = (along[:, None] * stride + global_offsets).ravel()

    # A row that is narrower than the swizzle's span still takes all of it.
    per_row = len(positions[0])
    rows, columns = np.divmod(np.arange(len(global_offsets)), per_row)
    starts = SHARED_ALIGNMENT * np.arange(_LINES)[:, None]
    addresses = starts + rows * (swizzle.span or per_row * PIECE) + columns * PIECE
    if swizzle.span:
        addresses = swizzle.xor.apply(addresses)
    return Box(positions, steps[0] * element.bits // 8, global_offsets, Patterns.of(addresses - starts))


def place(tensor: TensorMap, box: Box, corners: Array) -> Placement:
    """`corners` has a row of coordinates for each thread."""
    starts = tensor.address + corners[:, 0] * tensor.element.bits // 8
    starts += corners[:, 1:] @ np.array(tensor.strides, np.int64)
    addresses = starts[:, None] + box.global_offsets
    reach = [along[-1] for along in box.positions]
    reach[0] = tensor.box[0] - 1
    if (corners >= 0).all() and (corners + reach < tensor.dims).all():
        return Placement(addresses, None)

    columns = corners[:, :1] + box.positions[0]
    left = np.clip((tensor.dims[0] - columns) * tensor.element.bits // 8, 0, box.piece_bytes)
    lengths = np.where(columns >= 0, left, 0).astype(np.int8)
    for axis in range(1, tensor.rank):
        indices = corners[:, axis, None] + box.positions[axis]
        is_inside: Mask = (indices >= 0) & (indices < tensor.dims[axis])
        lengths = (is_inside[:, :, None] * lengths[:, None, :]).reshape(len(corners), -1)
    return Placement(addresses, lengths)


def place_rows(tensor: TensorMap, coordinates: Array) -> Placement:
    """For a box whose rows lie apart. A thread's coordinates are the column, and then each row's index."""
    one_row = tensor._replace(box=(tensor.box[0], 1))
    corners = np.stack(np.broadcast_arrays(coordinates[:, :1], coordinates[:, 1:]), axis=-1)
    addresses, lengths = place(one_row, box_of(one_row), corners.reshape(-1, 2))
    shape = (len(coordinates), -1)
    return Placement(addresses.reshape(shape), None if lengths is None else lengths.reshape(shape))
