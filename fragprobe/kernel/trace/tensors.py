"""The tensors of --tensor: 'A:f16[128,64]', with =0, =a.npy or =normal(0,1) to choose the contents."""

import re
from collections.abc import Sequence
from keyword import iskeyword
from math import prod
from typing import Any, NamedTuple

import numpy as np

from fragprobe.catalog.names import spelling
from fragprobe.errors import BadInput
from fragprobe.kernel.trace import floats
from fragprobe.ptx.types import Array, Mask

MAX_ELEMENTS = 1 << 26
"""Of all tensors together."""
MAX_AXES = 8


class TensorType(NamedTuple):
    name: str
    numpy_name: str
    cpp_name: str
    header: str = "stdint.h"

    @property
    def dtype(self) -> np.dtype[Any]:
        if hasattr(np, self.numpy_name):
            return np.dtype(self.numpy_name)
        import ml_dtypes

        dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, self.numpy_name))
        return dtype

    @property
    def is_integer(self) -> bool:
        return "int" in self.numpy_name

    @property
    def limits(self) -> tuple[Any, Any]:
        """The least and the greatest finite value."""
        if self.is_integer:
            return int(np.iinfo(self.dtype).min), int(np.iinfo(self.dtype).max)
        return -floats.greatest(self.name), floats.greatest(self.name)

    def rounded(self, values: Array) -> Array:
        """To the nearest values of the type."""
        if self.name == "tf32":
            values = floats.rounded(values, "tf32")
        with np.errstate(all="ignore"):
            return values.astype(self.dtype)


_TYPES = (
    TensorType("f64", "float64", "double"),
    TensorType("f32", "float32", "float"),
    TensorType("tf32", "float32", "float"),
    TensorType("f16", "float16", "__half", "cuda_fp16.h"),
    TensorType("bf16", "bfloat16", "__nv_bfloat16", "cuda_bf16.h"),
    TensorType("e4m3", "float8_e4m3fn", "__nv_fp8_e4m3", "cuda_fp8.h"),
    TensorType("e5m2", "float8_e5m2", "__nv_fp8_e5m2", "cuda_fp8.h"),
    *(TensorType(f"s{bits}", f"int{bits}", f"int{bits}_t") for bits in (8, 16, 32, 64)),
    *(TensorType(f"u{bits}", f"uint{bits}", f"uint{bits}_t") for bits in (8, 16, 32, 64)),
)
TENSOR_TYPES = {each.name: each for each in _TYPES}


class TensorOption(NamedTuple):
    name: str
    type: TensorType
    shape: tuple[int, ...]
    contents: str | None
    """As typed after the =."""

    @property
    def size(self) -> int:
        """In bytes."""
        return prod(self.shape) * self.type.dtype.itemsize

    def __str__(self) -> str:
        return f"{self.name}:{self.type.name}[{','.join(map(str, self.shape))}]"


def read_tensors(texts: Sequence[str]) -> list[TensorOption]:
    tensors = [_read_tensor(text) for text in texts]
    names = [tensor.name for tensor in tensors]
    for name in names:
        if names.count(name) > 1:
            raise BadInput(f"--tensor {name} is given twice.")
    total = sum(prod(tensor.shape) for tensor in tensors)
    if total > MAX_ELEMENTS:
        largest = max(tensors, key=lambda tensor: prod(tensor.shape))
        raise BadInput(
            f"--tensor '{largest}' is too large: the tensors have {total:,} elements in all, "
            f"and the limit is {MAX_ELEMENTS:,}. A few blocks are enough to find a wrong index."
        )
    return tensors


def fits(values: Array, kind: TensorType) -> Mask:
    """For each value, whether it rounds to a finite one of the type."""
    least, greatest = kind.limits
    if kind.is_integer:
        whole = np.rint(values) if values.dtype.kind == "f" else values
        return np.asarray((whole >= (-(2**63) if kind.name == "u64" else least)) & (whole <= greatest))
    return np.asarray(np.abs(values) <= min(greatest * (1 + floats.unit("f32")), floats.greatest("f64")))


def _read_tensor(text: str) -> TensorOption:
    def wrong(problem: str) -> BadInput:
        return BadInput(f"--tensor {text!r:.100} {problem}")

    parts = re.fullmatch(
        r"\s*([A-Za-z_]\w*)\s*:\s*(\w+)\s*\[([^\]]*)\]\s*(?:=\s*(\S.*?)\s*)?", text, re.ASCII
    )
    if not parts:
        raise wrong(
            "is not NAME:TYPE[SIZES], as in 'A:f16[128,64]'. "
            "Add =0, =a.npy or =normal(0,1) to give it contents."
        )
    name, type_name, sizes, contents = parts.groups()
    if iskeyword(name) or name in ("np", "softmax"):
        raise wrong(f"cannot be called {name}, which means something else in --expect.")
    kind = _find_type(type_name)
    if kind is None:
        raise wrong(
            f"cannot have the type {type_name}. The types are {', '.join(TENSOR_TYPES)}. "
            "For packed types that are narrower than a byte, use u8 or u32."
        )
    lengths = re.split(r"\s*[,xX]\s*", sizes.strip().removesuffix(","))
    if len(lengths) > MAX_AXES or not all(re.fullmatch(r"0*[1-9][0-9]{0,17}", each) for each in lengths):
        raise wrong(f"needs 1 to {MAX_AXES} sizes in its brackets, each a positive whole number.")
    return TensorOption(name, kind, tuple(map(int, lengths)), contents)


def _find_type(word: str) -> TensorType | None:
    word = word.lower()
    if integer := re.fullmatch(r"(?:(u)(?:int)?|i|s|int)(8|16|32|64)(?:_t)?", word):
        word = f"{integer[1] or 's'}{integer[2]}"
    return TENSOR_TYPES.get(spelling.TYPES.get(word, (word,))[0])
