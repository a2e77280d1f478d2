"""Turn Python values into the parameters of a kernel."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import isfinite

import numpy as np

from fragprobe.errors import BadInput
from fragprobe.kernel.device_arrays import DeviceArrays
from fragprobe.kernel.tiled_array import TiledArray
from fragprobe.machine.memory import GlobalMemory
from fragprobe.ptx.kernel import Kernel
from fragprobe.ptx.parse.variables import Variable
from fragprobe.ptx.tensor_map_bits import SIZE as MAP_SIZE
from fragprobe.ptx.types import Array

_POINTER_TYPES = ("u64", "s64", "b64")
_FLOAT_BITS = ("b16", "b32", "b64")
"""The untyped parameters that a float can fill."""
_MOST_PARAMETER_BYTES = 32764


@contextmanager
def passed(kernel: Kernel, args: Sequence[object], memory: GlobalMemory) -> Iterator[bytes]:
    """The parameters' bytes. Arrays are updated at the end."""
    _check_count(kernel, args)
    names = [f"argument {number}" for number in range(len(args))]
    arrays, values = {}, []
    for name, parameter, value in zip(names, kernel.function.parameters, args, strict=True):
        try:
            if isinstance(value, np.ndarray | TiledArray):
                arrays[name] = _array_for(parameter, value)
                values.append(b"")  # until it has an address
            else:
                values.append(_bytes_for(parameter, value))
        except ValueError as error:
            raise BadInput(f"{name.capitalize()} ({_declaration(parameter)}) {error}.") from None

    tensors, maps = DeviceArrays(memory), DeviceArrays(memory)
    try:
        tensors.upload(arrays)
        packed = bytearray(kernel.parameter_size)
        for name, parameter, value, data in zip(names, kernel.function.parameters, args, values, strict=True):
            if isinstance(value, TiledArray):
                data = value.encode(tensors.addresses[name], name.capitalize())
                if not parameter.is_array:
                    maps.upload({f"the tensor map of {name}": np.frombuffer(data, np.uint8).copy()})
                    data = maps.addresses[f"the tensor map of {name}"].to_bytes(8, "little")
            elif name in arrays:
                data = tensors.addresses[name].to_bytes(8, "little")
            offset = kernel.parameter_offsets[parameter]
            packed[offset : offset + parameter.size] = data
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


def _array_for(parameter: Variable, value: Array | TiledArray) -> Array:
    is_pointer = parameter.type in _POINTER_TYPES and not parameter.is_array
    if isinstance(value, TiledArray):
        if not is_pointer and parameter.size != MAP_SIZE:
            raise ValueError("is neither a tensor map nor a pointer, and was given a tensor map")
        value = value.array
    elif not is_pointer:
        hint = ". Pass a struct as bytes, and a tensor map from fragprobe.tensor_map"
        raise ValueError(f"is no pointer, and was given an array{hint if parameter.is_array else ''}")
    if value.dtype.hasobject or not value.dtype.isnative:
        raise ValueError(f"was given an array of {value.dtype}, which a GPU cannot read")
    return np.asarray(value)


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
            f"is a struct. Pass bytes or a numpy scalar of its size, not a {type(value).__name__}"
        )
    if not isinstance(value, int | float):
        given = "None. A null pointer is 0" if value is None else f"a {type(value).__name__}"
        raise ValueError(f"takes a number or a numpy array, and was given {given}")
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
