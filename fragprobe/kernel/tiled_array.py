"""An array that reaches a kernel as a tensor map."""

from collections.abc import Sequence
from operator import index

import numpy as np

from fragprobe.errors import BadInput
from fragprobe.kernel.torch_tensors import as_array
from fragprobe.ptx.tensor_map import IllegalTensorMap, encode_tiled
from fragprobe.ptx.tensor_map_modes import ELEMENTS

_SWIZZLES = (0, 32, 64, 128)
_NAMED_TYPES = {"int32": "s32", "int64": "s64", "bfloat16": "bf16"} | {
    f"float{bits}": f"f{bits}" for bits in (16, 32, 64)
}
"""All others are copied as unsigned integers of their size."""
_DATA_TYPES = {element.name: number for number, element in enumerate(ELEMENTS)}


class TiledArray:
    """Made by `fragprobe.tensor_map`. Its attributes are internal."""

    def __init__(self, given: object, box: Sequence[int], swizzle: int, nan_fill: bool) -> None:
        try:
            array = as_array(given)
        except ValueError as error:
            raise BadInput(f"tensor_map was given {error}.") from None
        if array is None:
            raise BadInput(f"A tensor map needs a numpy array or a tensor, not a {type(given).__name__}.")
        try:
            self._box = tuple(map(index, box))
        except TypeError:
            raise BadInput(f"box must be a tuple of whole numbers, not {box!r:.60}.") from None
        if len(self._box) != array.ndim:
            raise BadInput(f"box is {self._box}, and needs a size for each axis of the shape {array.shape}.")
        if not isinstance(swizzle, int | np.integer) or swizzle not in _SWIZZLES:
            raise BadInput(f"swizzle must be 0, 32, 64 or 128 bytes, not {swizzle!r:.60}.")
        if array.ndim and array.shape[-1] > 1 and array.strides[-1] != array.itemsize:
            raise BadInput(f"A tensor map needs a contiguous last axis, and the strides are {array.strides}.")
        name = _NAMED_TYPES.get(array.dtype.name, f"u{8 * array.itemsize}")
        if name not in _DATA_TYPES:
            raise BadInput(f"A tensor map cannot hold elements of {array.dtype}.")
        self.array, self._data_type = array, _DATA_TYPES[name]
        self._swizzle, self._nan_fill = _SWIZZLES.index(swizzle), int(bool(nan_fill))
        self.encode(0, "The array")

    def __repr__(self) -> str:
        return f"<tensor map of {self.array.dtype}{list(self.array.shape)}, in boxes of {self._box}>"

    def encode(self, address: int, name: str) -> bytes:
        array = self.array
        shape = array.shape[::-1], array.strides[-2::-1], self._box[::-1], (1,) * array.ndim
        try:
            return encode_tiled(
                self._data_type, array.ndim, address, *shape, 0, self._swizzle, 0, self._nan_fill
            )
        except IllegalTensorMap as error:
            raise BadInput(f"{name} makes no legal tensor map: {error} Axis 0 is numpy's last.") from None
