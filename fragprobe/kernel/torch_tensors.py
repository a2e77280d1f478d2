"""See a torch tensor as a numpy array over the same memory, without importing torch."""

import ctypes
import sys
from typing import Any

import ml_dtypes
import numpy as np

from fragprobe.ptx.types import Array

_FOR_TENSOR_MAPS: dict[str, Any] = {"bfloat16": ml_dtypes.bfloat16} | {
    name: name for name in ("float16", "float32", "float64", "int32", "int64")
}
"""Of any other type, only the size matters."""


def as_array(value: object) -> Array | None:
    """None if it is neither an array nor a tensor. Raises ValueError, with words that follow "was given"."""
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject or not value.dtype.isnative:
            raise ValueError(f"an array of {value.dtype}, which a GPU cannot read")
        return np.asarray(value)
    return _view(value) if isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ())) else None


def _view(tensor: Any) -> Array:
    """`Tensor.numpy` refuses most narrow floats."""
    if tensor.device.type != "cpu":
        raise ValueError(
            f"a tensor on {tensor.device}. launch takes CPU tensors, and fragprobe exec gives torch a GPU"
        )
    if str(tensor.layout) != "torch.strided" or tensor.is_nested or tensor.is_quantized:
        raise ValueError("a sparse, nested or quantized tensor. Pass the plain tensors that it consists of")
    if tensor.is_conj() or tensor.is_neg():
        raise ValueError("a tensor whose memory lacks its signs. Pass tensor.resolve_conj().resolve_neg()")
    name, size = str(tensor.dtype).removeprefix("torch."), tensor.element_size()
    dtype = np.dtype(_FOR_TENSOR_MAPS.get(name, f"u{size}" if size <= 8 else f"V{size}"))
    if tensor.numel() == 0:
        return np.empty(tuple(tensor.shape), dtype)
    try:
        storage = tensor.untyped_storage()
        memory: Any = (ctypes.c_char * storage.nbytes()).from_address(storage.data_ptr())
        memory.storage = storage  # which must live as long as the array
        whole, strides = np.frombuffer(memory, np.uint8), [size * each for each in tensor.stride()]
        if storage.data_ptr():
            return np.ndarray(tuple(tensor.shape), dtype, whole, size * tensor.storage_offset(), strides)
    except (RuntimeError, TypeError, ValueError):
        pass
    raise ValueError(f"a {type(tensor).__name__} that has no memory for its elements")
