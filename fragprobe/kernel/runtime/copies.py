"""The many forms of the calls that copy and fill."""

import struct
from collections.abc import Callable
from functools import partial

from fragprobe.kernel.runtime.boxes import PitchedArray
from fragprobe.kernel.runtime.calls import Decorated, Int, Unsigned, answers
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.status import Status, require
from fragprobe.kernel.runtime.transfers import BLOCKING, FROM_DEVICE, TO_DEVICE, Direction, copy, fill
from fragprobe.machine.launch import Dim3

_RUNTIME_SIDE = struct.Struct("Q3Q2Q8xQ")
_RUNTIME_3D = struct.Struct(f"{_RUNTIME_SIDE.size}s{_RUNTIME_SIDE.size}s3Qi4x")
"""cudaMemcpy3DParms. A side has its array, its corner and its pitched pointer."""
_DRIVER_SIDE_2D, _DRIVER_SIDE_3D = struct.Struct("2Qi4x2Q8xQ"), struct.Struct("3Q8xi4x2Q16x2Q")
"""Of CUDA_MEMCPY2D and CUDA_MEMCPY3D: the corner, the kind of memory, its two pointers, and its pitches."""
_HOST_MEMORY, _ARRAY, _UNIFIED_MEMORY = 1, 3, 4  # of CUmemorytype


def _with_and_without_stream(*names: str) -> Callable[[Decorated], Decorated]:
    """Each name has {} for its Async. The function's last parameter is the stream."""

    def register(function: Decorated) -> Decorated:
        answers(*(name.format("") for name in names))(partial(function, stream=BLOCKING))
        return answers(*(name.format("Async") for name in names))(function)

    return register


@_with_and_without_stream("cudaMemcpy2D{}")
def copy_rows(
    context: Context,
    to: int,
    to_pitch: int,
    origin: int,
    from_pitch: int,
    width: int,
    height: int,
    direction: Int,
    stream: int,
) -> None:
    arrays = PitchedArray(to, to_pitch, height), PitchedArray(origin, from_pitch, height)
    copy(context, *arrays, (width, height, 1), direction, stream)


@_with_and_without_stream("cudaMemcpy{}")
def copy_bytes(context: Context, to: int, origin: int, size: int, direction: Int, stream: int) -> None:
    copy_rows(context, to, size, origin, size, size, 1, direction, stream)


@_with_and_without_stream("cuMemcpy{}")
def copy_any(context: Context, to: int, origin: int, size: int, stream: int) -> None:
    copy_bytes(context, to, origin, size, Direction.DEFAULT, stream)


@_with_and_without_stream("cuMemcpyHtoD{}_v2")
def copy_to_device(context: Context, to: int, origin: int, size: int, stream: int) -> None:
    copy_bytes(context, to, origin, size, Direction.HOST_TO_DEVICE, stream)


@_with_and_without_stream("cuMemcpyDtoH{}_v2")
def copy_to_host(context: Context, to: int, origin: int, size: int, stream: int) -> None:
    copy_bytes(context, to, origin, size, Direction.DEVICE_TO_HOST, stream)


@_with_and_without_stream("cuMemcpyDtoD{}_v2")
def copy_within_device(context: Context, to: int, origin: int, size: int, stream: int) -> None:
    copy_bytes(context, to, origin, size, Direction.DEVICE_TO_DEVICE, stream)


@_with_and_without_stream("cudaMemcpy3D{}")
def copy_layers(context: Context, parameters: int, stream: int) -> None:
    *sides, width, height, depth, direction = _RUNTIME_3D.unpack(
        context.host.read(parameters, _RUNTIME_3D.size)
    )
    (origin, from_corner), (to, to_corner) = map(_runtime_side, sides)
    copy(context, to, origin, (width, height, depth), direction, stream, to_corner, from_corner)


def _runtime_side(data: bytes) -> tuple[PitchedArray, Dim3]:
    array, x, y, z, *pitched = _RUNTIME_SIDE.unpack(data)
    require(not array)  # none can exist, so the struct was not zeroed
    return PitchedArray(*pitched), (x, y, z)


@_with_and_without_stream("cuMemcpy2D{}_v2", "cuMemcpy3D{}_v2")
def copy_as_described(context: Context, parameters: int, stream: int) -> None:
    is_3d = "3D" in context.call_name
    side = _DRIVER_SIDE_3D if is_3d else _DRIVER_SIDE_2D
    data = context.host.read(parameters, 2 * side.size + (24 if is_3d else 16))
    width, height, depth, *_ = *struct.unpack_from("3Q" if is_3d else "2Q", data, 2 * side.size), 1
    arrays, corners, kinds = [], [], []
    for fields in side.iter_unpack(data[: 2 * side.size]):
        x, y, z, kind, on_host, on_device, pitch, rows = fields if is_3d else (*fields[:2], 0, *fields[2:], 0)
        require(_HOST_MEMORY <= kind <= _UNIFIED_MEMORY and kind != _ARRAY)
        arrays.append(PitchedArray(on_host if kind == _HOST_MEMORY else on_device, pitch, rows))
        corners.append((x, y, z))
        kinds.append(kind)
    from_device, to_device = (kind != _HOST_MEMORY for kind in kinds)
    direction = Direction.DEFAULT if _UNIFIED_MEMORY in kinds else 2 * from_device + to_device
    copy(context, arrays[1], arrays[0], (width, height, depth), direction, stream, corners[1], corners[0])


answers("cuMemcpy2DUnaligned_v2")(partial(copy_as_described, stream=BLOCKING))


@_with_and_without_stream("cudaMemcpyToSymbol{}")
def copy_to_symbol(
    context: Context, symbol: int, origin: int, size: int, offset: int, direction: Int, stream: int
) -> None:
    to = _within_symbol(context, symbol, offset, size)
    require(direction in (*TO_DEVICE, Direction.DEFAULT), Status.INVALID_DIRECTION)
    copy_bytes(context, to, origin, size, direction, stream)


@_with_and_without_stream("cudaMemcpyFromSymbol{}")
def copy_from_symbol(
    context: Context, to: int, symbol: int, size: int, offset: int, direction: Int, stream: int
) -> None:
    origin = _within_symbol(context, symbol, offset, size)
    require(direction in (*FROM_DEVICE, Direction.DEFAULT), Status.INVALID_DIRECTION)
    copy_bytes(context, to, origin, size, direction, stream)


def _within_symbol(context: Context, symbol: int, offset: int, size: int) -> int:
    address, symbol_size = context.modules.symbol(symbol)
    require(offset + size <= symbol_size)
    return address + offset


@answers("cudaMemset3D", "cudaMemset3DAsync")
def fill_layers(context: Context, to: Dim3, value: int, extent: Dim3, stream: int) -> None:
    fill(context, PitchedArray(*to), extent, bytes([value % 256]), stream)


@_with_and_without_stream("cudaMemset2D{}")
def fill_rows(
    context: Context, to: int, pitch: int, value: Int, width: int, height: int, stream: int
) -> None:
    fill_layers(context, (to, pitch, height), value, (width, height, 1), stream)


@_with_and_without_stream("cudaMemset{}")
def fill_bytes(context: Context, to: int, value: Int, size: int, stream: int) -> None:
    fill_rows(context, to, size, value, size, 1, stream)


def _fill_rows_of_words(
    size: int, context: Context, to: int, pitch: int, value: Unsigned, count: int, height: int, stream: int
) -> None:
    require(to % size == 0 and (pitch % size == 0 or height == 1))
    pattern = (value % 256**size).to_bytes(size, "little")
    fill(context, PitchedArray(to, pitch, height), (size * count, height, 1), pattern, stream)


def _fill_words(size: int, context: Context, to: int, value: Unsigned, count: int, stream: int) -> None:
    _fill_rows_of_words(size, context, to, size * count, value, count, 1, stream)


for _size in (1, 2, 4):
    for _name, _function in (("cuMemsetD", _fill_words), ("cuMemsetD2D", _fill_rows_of_words)):
        answers(f"{_name}{8 * _size}_v2")(partial(_function, _size, stream=BLOCKING))
        answers(f"{_name}{8 * _size}Async")(partial(_function, _size))
