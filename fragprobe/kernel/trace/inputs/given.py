"""The contents that the user gives a tensor: a number, a distribution or a file."""

import os
import re
from ast import literal_eval
from zlib import crc32

import numpy as np

from fragprobe.errors import BadInput
from fragprobe.kernel.trace import floats
from fragprobe.kernel.trace.tensors import TENSOR_TYPES, TensorOption
from fragprobe.ptx.types import Array

_DISTRIBUTIONS = {"uniform": "uniform(0,1)", "normal": "normal(0,0.1)", "randint": "randint(0,100)"}
"""With an example of each."""
_UNNAMED_TYPES = {"|V2": "bf16", "|V1": "e4m3"}
"""numpy.save keeps only the size of these types from ml_dtypes."""
_LONGEST_HEADER = 10_000


def generator_for(tensor: TensorOption, seed: int = 0) -> np.random.RandomState:
    """What it draws depends only on the tensor's name and the seed, in every version of numpy."""
    return np.random.RandomState(crc32(tensor.name.encode(), seed))


def given_contents(tensor: TensorOption, folder: str) -> Array:
    """What the user chose after the =."""
    assert tensor.contents is not None
    values = _number(tensor.contents)
    if values is None:
        values = _drawn(tensor, tensor.contents)
    if values is None:
        values = _load(tensor, os.path.join(folder, os.path.expanduser(tensor.contents)))
    with np.errstate(all="ignore"):
        stored = values.astype(tensor.type.dtype)
        lost = stored != values if tensor.type.is_integer else np.isfinite(values) & ~np.isfinite(stored)
    if lost.any():
        raise BadInput(f"--tensor '{tensor}' cannot hold the value {values[lost].flat[0]}.")
    return np.ascontiguousarray(np.broadcast_to(stored, tensor.shape))


def _number(text: str) -> Array | None:
    try:
        if re.fullmatch(r"[-+]?(?:0x[\da-f]{1,16}|[1-9]\d{0,17})", text, re.IGNORECASE):
            return np.array(int(text, 0))
        return np.array(float(text))
    except ValueError:
        return None


def _drawn(tensor: TensorOption, text: str) -> Array | None:
    """None if the text names no distribution."""
    call = re.fullmatch(r"([a-z_.]+)\s*\((.*)\)", text, re.IGNORECASE)
    if not call:
        return None

    def wrong(problem: str) -> BadInput:
        return BadInput(f"--tensor '{tensor}' cannot draw {text:.100}: {problem}.")

    name, numbers = call[1].lower(), [_number(each.strip()) for each in call[2].split(",")]
    if name not in _DISTRIBUTIONS:
        raise wrong(f"the distributions are {', '.join(_DISTRIBUTIONS.values())}")
    finite = [each.item() for each in numbers if each is not None and np.isfinite(each)]
    if len(numbers) != 2 or len(finite) != 2:
        raise wrong(f"it takes two numbers, as in {_DISTRIBUTIONS[name]}")
    first, second = finite
    if name == "normal" and second < 0:
        raise wrong("the standard deviation is negative")
    if name != "normal" and first >= second:
        raise wrong("the range is empty, since it ends before its second number")
    generator, (least, greatest) = generator_for(tensor), tensor.type.limits
    if name == "randint":
        if first % 1 or second % 1:
            raise wrong("it takes whole numbers")
        if not max(least, -(2**63)) <= first < second <= min(greatest, 2**63 - 1) + 1:
            raise wrong(f"the range does not fit {tensor.type.name}")
        return generator.randint(int(first), int(second), tensor.shape, np.int64)
    if tensor.type.is_integer:
        raise wrong(f"{tensor.type.name} holds no fractions, so use {_DISTRIBUTIONS['randint']}")
    if max(abs(first), abs(second)) > min(greatest, 1e300):
        raise wrong(f"the range does not fit {tensor.type.name}")
    values = (generator.normal if name == "normal" else generator.uniform)(first, second, tensor.shape)
    return floats.rounded(values.clip(least, greatest), tensor.type.name)


def _load(tensor: TensorOption, path: str) -> Array:
    try:
        values = _mapped(path)
    except OSError as error:
        raise BadInput(f"--tensor '{tensor}' cannot read {path}: {error.strerror}.") from None
    except (ValueError, TypeError, LookupError, SyntaxError, OverflowError, RecursionError):
        raise BadInput(f"--tensor '{tensor}': {path} is not an array of numbers from numpy.save.") from None
    if values.shape != tensor.shape:
        raise BadInput(f"--tensor '{tensor}' does not fit {path}, which has the shape {list(values.shape)}.")
    if values.dtype.kind in "biuf":
        return values
    likely = _UNNAMED_TYPES.get(values.dtype.str)
    if likely is None:
        raise BadInput(f"--tensor '{tensor}' does not fit {path}, which holds {values.dtype}.")
    if tensor.type.name not in (likely, f"u{8 * values.itemsize}"):
        raise BadInput(
            f"--tensor '{tensor}': {path} does not say what its {values.itemsize}-byte elements are. "
            f"numpy.save writes {likely} that way. Declare the tensor as {likely}, or save it as float32."
        )
    return values.view(tensor.type.dtype)


def _mapped(path: str) -> Array:
    """So that a huge file of the wrong shape is not read. numpy cannot load the e5m2 that it saves."""
    with open(path, "rb") as file:
        version = np.lib.format.read_magic(file)
        length = int.from_bytes(file.read(2 if version == (1, 0) else 4), "little")
        header = literal_eval(file.read(min(length, _LONGEST_HEADER)).decode())
        is_e5m2 = header["descr"] == "<f1"
        dtype = TENSOR_TYPES["e5m2"].dtype if is_e5m2 else np.lib.format.descr_to_dtype(header["descr"])
        if dtype.hasobject:
            raise ValueError
        return np.memmap(
            file, dtype, "r", file.tell(), header["shape"], "F" if header["fortran_order"] else "C"
        )
