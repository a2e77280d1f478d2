"""The arrays that a library's call reads and writes."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.status import Blas, require
from fragprobe.machine.memory import BASE
from fragprobe.machine.rows import Rows
from fragprobe.ptx.types import Array

Type = np.dtype[Any]
F16: Type = np.dtype(np.float16)
BF16: Type = np.dtype(ml_dtypes.bfloat16)
F32: Type = np.dtype(np.float32)
F64: Type = np.dtype(np.float64)
E4M3: Type = np.dtype(ml_dtypes.float8_e4m3fn)
E5M2: Type = np.dtype(ml_dtypes.float8_e5m2)
C32: Type = np.dtype(np.complex64)
C64: Type = np.dtype(np.complex128)
I8: Type = np.dtype(np.int8)
I32: Type = np.dtype(np.int32)
POINTER: Type = np.dtype(np.uint64)
BY_LETTER = {"H": F16, "S": F32, "D": F64, "C": C32, "Z": C64}
"""As in the names of BLAS."""
_BY_NUMBER = {0: F32, 1: F64, 2: F16, 3: I8, 4: C32, 5: C64, 10: I32, 14: BF16, 28: E4M3, 29: E5M2}
_LIMITS: dict[Type, tuple[int, int]] = {I8: (-128, 127), E4M3: (-448, 448), E5M2: (-57344, 57344)}
_LAST_TYPE = 34  # of cudaDataType


class Operand(NamedTuple):
    name: str
    address: int
    """Of its first element."""
    type: Type
    shape: tuple[int, ...] = ()
    steps: tuple[int, ...] = ()
    """For each axis, in elements. They may be zero or negative."""

    @property
    def end(self) -> int:
        """Of its highest element."""
        highest = sum((size - 1) * max(step, 0) for size, step in zip(self.shape, self.steps, strict=True))
        return self.address + (highest + 1) * self.type.itemsize

    def transposed(self) -> "Operand":
        return self._replace(shape=_swapped(self.shape), steps=_swapped(self.steps))

    def view(self, buffer: Array) -> Array:
        strides = [
            step * self.type.itemsize * (size > 1) for size, step in zip(self.shape, self.steps, strict=True)
        ]
        return np.ndarray(self.shape, self.type, buffer, self.address - BASE, strides)

    def starts(self) -> Array:
        """The address of each element."""
        axes = np.ix_(*(np.arange(size) * step for size, step in zip(self.shape, self.steps, strict=True)))
        return np.asarray(self.address + self.type.itemsize * sum(axes))

    def rows(self) -> Iterator[Rows]:
        """Its bytes, in as few pieces as its steps allow."""
        if 0 in self.shape:
            return
        width, axes = self.type.itemsize, list[tuple[int, int]]()
        given = zip(self.steps, self.shape, strict=True)
        for pitch, size in sorted((step * width, size) for step, size in given if step and size > 1):
            if pitch == width and not axes:
                width *= size
            elif axes and pitch == axes[-1][0] * axes[-1][1]:
                axes[-1] = axes[-1][0], axes[-1][1] * size
            else:
                axes.append((pitch, size))
        (pitch, height), *outer = axes or [(0, 1)]
        for offsets in product(*(range(0, step * size, step) for step, size in outer)):
            yield Rows(self.address + sum(offsets), width, height, pitch)


def matrices(
    name: str,
    address: int,
    type: Type,
    rows: int,
    columns: int,
    leading: int,
    count: int = 1,
    stride: int = 0,
) -> Operand:
    """A batch of them, each stored column by column."""
    return Operand(name, address, type, (count, rows, columns), (stride, 1, leading))


def vector(name: str, address: int, type: Type, size: int, step: int = 1) -> Operand:
    """As in BLAS, a negative step starts at the far end."""
    return Operand(name, address - min(step, 0) * (size - 1) * type.itemsize, type, (size,), (step,))


def type_numbered(context: Context, number: int) -> Type:
    require(0 <= number <= _LAST_TYPE, Blas.NOT_SUPPORTED, f"{number} is no cudaDataType")
    if number not in _BY_NUMBER:
        raise context.cannot_run(f"fragprobe does not implement cuBLAS for the cudaDataType {number}.")
    return _BY_NUMBER[number]


def widened(values: Array) -> Array:
    """To a type that BLAS has, and in which integers add up exactly."""
    if values.dtype in (F32, F64, C32, C64):
        return values
    return values.astype(F64 if values.dtype.kind in "iu" else F32)


def precise(values: Array) -> Array:
    return values.astype(np.result_type(values, F64), copy=False)


def narrowed(values: Array, type: Type) -> Array:
    """As cuBLAS does, it holds bytes within their range, and lets larger integers wrap round."""
    if type.kind in "iu" and values.dtype.kind == "f":
        values = np.rint(values).astype(np.int64)
    if type.itemsize == 1:
        values = np.clip(values, *_LIMITS[type])
    return values.astype(type, copy=False)


def _swapped(numbers: tuple[int, ...]) -> tuple[int, ...]:
    return (*numbers[:-2], numbers[-1], numbers[-2])
