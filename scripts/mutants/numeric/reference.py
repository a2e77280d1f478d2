"""The inputs of the card's test, and the outputs that f64 gives for them."""

from typing import Any
from zlib import crc32

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from mutants.numeric.entries import Entry, Tensor

Array = NDArray[Any]

SCALES = (0.1, 1, 10, 30, 100)
"""At 30, exponentials overflow in f32 and not yet in a formula's f64."""
DRAWS = 3
"""At each scale. They are pooled, which steadies the error of a small output."""
DTYPES: dict[str, Any] = {
    "f64": np.float64,
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "s8": np.int8,
    "u8": np.uint8,
    "s32": np.int32,
    "u32": np.uint32,
}
_INDEX_LIMITS = {
    ("cross_entropy", "Label"): 100,
    ("scatter_add_f32", "Index"): 10,
    ("scatter_add_f16", "Index"): 10,
}
_SQUARES = {("adam_step", "V")}


def is_integer(tensor: Tensor) -> bool:
    return tensor.type[0] in "su"


def fits(tensor: Tensor, values: Array) -> bool:
    """A formula that scales to the type's largest number may overshoot it in the last bit."""
    low, high = _limits(tensor)
    return bool(np.all((values >= low * (1 + 1e-9)) & (values <= high * (1 + 1e-9)) & np.isfinite(values)))


def inputs(entry: Entry, scale: float, draw: int) -> dict[str, Array]:
    """An output gets random contents too, so that an element which is never written comes out wrong."""
    random = np.random.default_rng(crc32(f"{entry.name} {scale} {draw}".encode()))
    return {
        each.name: _values(entry, each, scale, random).astype(DTYPES[each.type]) for each in entry.tensors
    }


def expected(entry: Entry, tensors: dict[str, Array]) -> dict[str, Array]:
    scope: dict[str, Any] = {"np": np, "softmax": _softmax}
    for each in entry.tensors:
        scope[each.name] = tensors[each.name].astype(np.int64 if is_integer(each) else np.float64)
    with np.errstate(all="ignore"):
        for name, formula in entry.formulas.items():
            scope[name] = eval(formula, scope)
    return {each.name: np.broadcast_to(scope[each.name], each.shape) for each in entry.outputs}


def _values(entry: Entry, tensor: Tensor, scale: float, random: np.random.Generator) -> Array:
    if tensor.fill is not None:
        return np.full(tensor.shape, tensor.fill)
    if limit := _INDEX_LIMITS.get((entry.name, tensor.name)):
        return random.integers(0, limit, tensor.shape)
    low, high = _limits(tensor)
    if is_integer(tensor):
        return random.integers(int(low), int(high) + 1, tensor.shape)
    values = random.normal(0, scale, tensor.shape)
    if (entry.name, tensor.name) in _SQUARES:
        values **= 2
    return np.clip(values, low, high)


def _limits(tensor: Tensor) -> tuple[float, float]:
    describe: Any = np.iinfo if is_integer(tensor) else ml_dtypes.finfo
    limits = describe(DTYPES[tensor.type])
    return float(limits.min), float(limits.max)


def _softmax(values: Array) -> Array:
    powers: Array = np.exp(values - values.max(-1, keepdims=True))
    powers /= powers.sum(-1, keepdims=True)
    return powers
