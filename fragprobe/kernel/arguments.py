"""Turn Python values into the parameters of a kernel."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from math import isfinite
from typing import NamedTuple

import numpy as np

from fragprobe.errors import BadInput
from fragprobe.kernel.device_arrays import DeviceArrays
from fragprobe.kernel.tiled_array import TiledArray
from fragprobe.kernel.torch_tensors import as_array
from fragprobe.machine.memory import GlobalMemory
from fragprobe.ptx.kernel import Kernel
from fragprobe.ptx.parse.variables import Variable
from fragprobe.ptx.tensor_map_bits import SIZE as MAP_SIZE
from fragprobe.ptx.types import Array

_POINTER_TYPES = ("u64", "s64", "b64")
_FLOAT_BITS = ("b16", "b32", "b64")
"""The untyped parameters that a float can fill."""
_MOST_PARAMETER_BYTES = 32764


class _Field(NamedTuple):
    """A whole argument, or a part of a struct."""

    name: str
    offset: int
    value: bytes | Array | TiledArray
    is_pointer: bool


@contextmanager
def passed(kernel: Kernel, args: Sequence[object], memory: GlobalMemory) -> Iterator[bytes]:
    """The parameters' bytes. Arrays are updated at the end."""
    _check_count(kernel, args)
    fields = []
    for number, (parameter, value) in enumerate(zip(kernel.function.parameters, args, strict=True)):
        try:
            fields += _moved(
                _fields(f"argument {number}", parameter, value), kernel.parameter_offsets[parameter]
            )
        except ValueError as error:
            raise BadInput(f"Argument {number} ({_declaration(parameter)}) {error}.") from None

    tensors, maps = DeviceArrays(memory), DeviceArrays(memory)
    try:
        tensors.upload(
            {
                name: value.array if isinstance(value, TiledArray) else value
                for name, _, value, _ in fields
                if not isinstance(value, bytes)
            }
        )
        packed = bytearray(kernel.parameter_size)
        for name, offset, value, is_pointer in fields:
            if isinstance(value, TiledArray):
                data = value.encode(tensors.addresses[name], name[0].upper() + name[1:])
                if is_pointer:
                    maps.upload({f"the tensor map of {name}": np.frombuffer(data, np.uint8).copy()})
                    data = maps.addresses[f"the tensor map of {name}"].to_bytes(8, "little")
            else:
                data = value if isinstance(value, bytes) else tensors.addresses[name].to_bytes(8, "little")
            packed[offset : offset + len(data)] = data
        yield bytes(packed)
    finally:
        tensors.release()
        maps.release()


def _check_count(kernel: Kernel, args: Sequence[object]) -> None:
    parameters = kernel.function.parameters
    if not isinstance(args, list | tuple):
        raise BadInput(f"args must be a list of the kernel's arguments, not a {type(args).__name__}.")
    if kernel.parameter_size > _MOST_PARAMETER_BYTES:
        size = f"{kernel.parameter_size:,} bytes, and the limit is {_MOST_PARAMETER_BYTES:,}"
        raise BadInput(f"Line {parameters[0].line} of the PTX: the parameters of {kernel.name} take {size}.")
    if len(args) != len(parameters):
        message = f"{kernel.name} takes {len(parameters)} argument{'' if len(parameters) == 1 else 's'}"
        message += f", and was given {len(args)}."
        if missing := parameters[len(args) :]:
            message += f" There is none for {', '.join(map(_declaration, missing))}."
        raise BadInput(message)


def _declaration(parameter: Variable) -> str:
    if parameter.is_array:
        return f"{parameter.name}, {parameter.size} bytes"
    return f".{parameter.type} {parameter.name}"


def _moved(fields: list[_Field], offset: int) -> list[_Field]:
    return [each._replace(offset=each.offset + offset) for each in fields]


def _fields(name: str, parameter: Variable, value: object) -> list[_Field]:
    """Raises ValueError, with words that follow the parameter's name."""
    is_pointer = parameter.type in _POINTER_TYPES and not parameter.is_array
    if isinstance(value, tuple) and parameter.is_array:
        # A CUtensorMap is aligned to 64 bytes in CUDA 12 and to 128 in CUDA 13. Its struct shows which.
        fields, size, _ = _lay_out(name, value, 128 if parameter.alignment >= 128 else 64)
        if (size := size + -size % parameter.alignment) != parameter.size:
            offsets = ", ".join(str(each.offset) for each in fields)
            raise ValueError(
                f"was given a struct of {size} bytes, with fields at the offsets [{offsets:.200}]"
            )
        return fields
    if isinstance(value, TiledArray):
        if not is_pointer and parameter.size != MAP_SIZE:
            raise ValueError("is neither a tensor map nor a pointer, and was given a tensor map")
        return [_Field(name, 0, value, is_pointer)]
    if (array := _array(value, "was given")) is None:
        return [_Field(name, 0, _bytes_for(parameter, value), False)]
    if not is_pointer:
        hint = ". Pass a struct as a tuple, and a tensor map from fragprobe.tensor_map"
        raise ValueError(f"is no pointer, and was given an array{hint if parameter.is_array else ''}")
    return [_Field(name, 0, array, True)]


def _lay_out(name: str, value: object, map_alignment: int) -> tuple[list[_Field], int, int]:
    """As C does. Returns the fields, the size and the alignment."""
    if isinstance(value, tuple):
        fields, end, strictest = [], 0, 1
        labels = [f".{each}" for each in getattr(value, "_fields", ())] or map("[{}]".format, count())
        for label, member in zip(labels, value, strict=False):
            inner, size, alignment = _lay_out(name + label, member, map_alignment)
            end += -end % alignment
            fields += _moved(inner, end)
            end, strictest = end + size, max(strictest, alignment)
        return fields, max(1, end + -end % strictest), strictest  # an empty struct takes a byte
    if isinstance(value, TiledArray):
        return [_Field(name, 0, value, False)], MAP_SIZE, map_alignment
    if isinstance(value, bytes | bytearray):
        return [_Field(name, 0, bytes(value), False)], len(value), 1
    if isinstance(value, bool | np.generic):
        scalar = np.asarray(value)
        return [_Field(name, 0, scalar.tobytes(), False)], scalar.nbytes, scalar.dtype.alignment
    if (array := _array(value, f"has in {name}")) is not None:
        return [_Field(name, 0, array, True)], 8, 8
    raise ValueError(
        f"has in {name} a {type(value).__name__}, whose size in C is not known. "
        "Give a number its type, as in np.int32(1). A null pointer is np.uint64(0)"
    )


def _array(value: object, verb: str) -> Array | None:
    try:
        return as_array(value)
    except ValueError as error:
        raise ValueError(f"{verb} {error}") from None


def _bytes_for(parameter: Variable, value: object) -> bytes:
    """Raises ValueError, with words that follow the parameter's name."""
    if isinstance(value, np.generic):
        # A struct, and the bits of a narrow float, go as they are.
        is_untyped = parameter.is_array or parameter.type.startswith("b")
        is_raw = (
            isinstance(value, np.void)
            or parameter.is_array
            or (is_untyped and value.nbytes == parameter.size)
        )
        value = value.tobytes() if is_raw else value.item()
    if isinstance(value, bytes | bytearray):
        if len(value) != parameter.size:
            raise ValueError(f"takes {parameter.size} bytes, and was given {len(value)}")
        return bytes(value)
    if parameter.is_array:
        raise ValueError(
            f"is a struct. Pass a tuple of its fields, bytes or a numpy scalar, not a {type(value).__name__}"
        )
    if not isinstance(value, int | float):
        given = "None. A null pointer is 0" if value is None else f"a {type(value).__name__}"
        raise ValueError(f"takes a number, an array or a tensor, and was given {given}")
    if parameter.type in ("f16", "f32", "f64") or (
        isinstance(value, float) and parameter.type in _FLOAT_BITS
    ):
        return _float_bytes(value, parameter.size)
    if isinstance(value, float):
        raise ValueError(f"takes a whole number, and was given {value}")
    # Compilers declare signed and unsigned parameters alike, so either range is right.
    bits = 8 * parameter.size
    if not -(1 << bits - 1) <= value < 1 << bits:
        raise ValueError(f"has {bits} bits, which cannot hold {_spell(value)}")
    return (value % (1 << bits)).to_bytes(parameter.size, "little")


def _float_bytes(value: float, size: int) -> bytes:
    dtype = np.dtype(f"f{size}")
    if abs(value) > float(np.finfo(dtype).max) and (isinstance(value, int) or isfinite(value)):
        raise ValueError(f"is a {dtype}, which cannot hold {_spell(value)}")
    return np.array(float(value), dtype).tobytes()


def _spell(number: float) -> str:
    is_endless = isinstance(number, int) and number.bit_length() > 256
    return "so large a number" if is_endless else f"{number:,}"
