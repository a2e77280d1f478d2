"""The arrays that a library's call reads and writes."""

import ml_dtypes
import numpy as np

from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.operands import Operand, Type
from fragprobe.kernel.runtime.status import Blas, require
from fragprobe.ptx.types import Array

F16: Type = np.dtype(np.float16)
BF16: Type = np.dtype(ml_dtypes.bfloat16)
F32: Type = np.dtype(np.float32)
F64: Type = np.dtype(np.float64)
E4M3: Type = np.dtype(ml_dtypes.float8_e4m3fn)
E5M2: Type = np.dtype(ml_dtypes.float8_e5m2)
E8M0: Type = np.dtype(ml_dtypes.float8_e8m0fnu)
E2M1_PAIR: Type = np.dtype(np.uint8)
C32: Type = np.dtype(np.complex64)
C64: Type = np.dtype(np.complex128)
I8: Type = np.dtype(np.int8)
I32: Type = np.dtype(np.int32)
POINTER: Type = np.dtype(np.uint64)
BY_LETTER = {"H": F16, "S": F32, "D": F64, "C": C32, "Z": C64}
"""As in the names of BLAS."""
_BY_NUMBER = {0: F32, 1: F64, 2: F16, 3: I8, 4: C32, 5: C64, 10: I32, 14: BF16, 28: E4M3, 29: E5M2}
_BY_NUMBER[33] = E2M1_PAIR
_LIMITS: dict[Type, tuple[int, int]] = {I8: (-128, 127), E4M3: (-448, 448), E5M2: (-57344, 57344)}
_LAST_TYPE = 34  # of cudaDataType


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
