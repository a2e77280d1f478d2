"""The many forms of the calls that copy and fill."""

import struct
from collections.abc import Callable
from functools import partial

from fragprobe.kernel.runtime.boxes import PitchedArray
from fragprobe.kernel.runtime.calls import Decorated, Int, Unsigned, answers
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.properties import check_device
from fragprobe.kernel.runtime.status import Status, require
from fragprobe.kernel.runtime.textures.copies import Side, at_pointer, copy_box, copy_run, in_array
from fragprobe.kernel.runtime.transfers import BLOCKING, FROM_DEVICE, TO_DEVICE, Direction, copy, fill
from fragprobe.machine.launch import Dim3

_RUNTIME_SIDE = struct.Struct("Q3Q2Q8xQ")
_RUNTIME_3D = struct.Struct(f"{_RUNTIME_SIDE.size}s{_RUNTIME_SIDE.size}s3Qi4x")
"""cudaMemcpy3DParms. A side has its array, its corner and its pitched pointer."""
_DRIVER_SIDE_2D, _DRIVER_SIDE_3D = struct.Struct("2Qi4x3QQ"), struct.Struct("3Q8xi4x3Q8x2Q")
"""Of CUDA_MEMCPY2D and CUDA_MEMCPY3D: the corner, the kind of memory, two pointers, an array, and pitches."""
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


@_with_and_without_stream("cuMemcpyPeer{}")
def copy_between_contexts(
    context: Context, to: int, to_context: int, origin: int, from_context: int, size: int, stream: int
) -> None:
    require({to_context, from_context} <= context.contexts.flags.keys(), Status.INVALID_CONTEXT)
    copy_bytes(context, to, origin, size, Direction.DEVICE_TO_DEVICE, stream)


@_with_and_without_stream("cudaMemcpyPeer{}")
def copy_between_devices(
    context: Context, to: int, to_device: Int, origin: int, from_device: Int, size: int, stream: int
) -> None:
    check_device(to_device)
    check_device(from_device)
    copy_bytes(context, to, origin, size, Direction.DEVICE_TO_DEVICE, stream)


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
    origin, to = (_runtime_side(context, each) for each in sides)
    texel_sizes = {each.array.format.size for each in (origin, to) if each.array}
    require(len(texel_sizes) <= 1, reason="the texels of its arrays differ in size")
    # With an array, x counts texels. The real runtime takes it so on the side of a pointer too.
    unit = max(texel_sizes, default=1)
    origin, to = (each._replace(corner=(unit * each.corner[0], *each.corner[1:])) for each in (origin, to))
    copy_box(context, to, origin, (unit * width, height, depth), direction, stream)


def _runtime_side(context: Context, data: bytes) -> Side:
    handle, x, y, z, start, pitch, rows = _RUNTIME_SIDE.unpack(data)
    require(not (handle and start), reason="one of its sides has both an array and a pointer")
    return in_array(context, handle, x, y, z) if handle else Side(PitchedArray(start, pitch, rows), (x, y, z))


@_with_and_without_stream("cuMemcpy2D{}_v2", "cuMemcpy3D{}_v2")
def copy_as_described(context: Context, parameters: int, stream: int) -> None:
    is_3d = "3D" in context.call_name
    side = _DRIVER_SIDE_3D if is_3d else _DRIVER_SIDE_2D
    data = context.host.read(parameters, 2 * side.size + (24 if is_3d else 16))
    width, height, depth, *_ = *struct.unpack_from("3Q" if is_3d else "2Q", data, 2 * side.size), 1
    sides, kinds = [], []
    for fields in side.iter_unpack(data[: 2 * side.size]):
        x, y, z, kind, on_host, on_device, array, pitch, rows = (
            fields if is_3d else (*fields[:2], 0, *fields[2:], 0)
        )
        require(_HOST_MEMORY <= kind <= _UNIFIED_MEMORY)
        memory = PitchedArray(on_host if kind == _HOST_MEMORY else on_device, pitch, rows)
        sides.append(in_array(context, array, x, y, z) if kind == _ARRAY else Side(memory, (x, y, z)))
        kinds.append(kind)
    from_device, to_device = (kind != _HOST_MEMORY for kind in kinds)
    direction = Direction.DEFAULT if _UNIFIED_MEMORY in kinds else 2 * from_device + to_device
    copy_box(context, sides[1], sides[0], (width, height, depth), direction, stream)


answers("cuMemcpy2DUnaligned_v2")(partial(copy_as_described, stream=BLOCKING))


@_with_and_without_stream("cudaMemcpy2DToArray{}")
def copy_rows_to_array(
    context: Context,
    array: int,
    x: int,
    y: int,
    origin: int,
    pitch: int,
    width: int,
    height: int,
    direction: Int,
    stream: int,
) -> None:
    to = in_array(context, array, x, y)
    copy_box(context, to, at_pointer(origin, pitch), (width, height, 1), direction, stream)


@_with_and_without_stream("cudaMemcpy2DFromArray{}")
def copy_rows_from_array(
    context: Context,
    to: int,
    pitch: int,
    array: int,
    x: int,
    y: int,
    width: int,
    height: int,
    direction: Int,
    stream: int,
) -> None:
    origin = in_array(context, array, x, y)
    copy_box(context, at_pointer(to, pitch), origin, (width, height, 1), direction, stream)


@answers("cudaMemcpy2DArrayToArray")
def copy_rows_between_arrays(
    context: Context,
    to: int,
    to_x: int,
    to_y: int,
    origin: int,
    x: int,
    y: int,
    width: int,
    height: int,
    direction: Int,
) -> None:
    sides = in_array(context, to, to_x, to_y), in_array(context, origin, x, y)
    copy_box(context, *sides, (width, height, 1), direction, BLOCKING)


@_with_and_without_stream("cudaMemcpyToArray{}")
def copy_to_array(
    context: Context, array: int, x: int, y: int, origin: int, size: int, direction: Int, stream: int
) -> None:
    copy_run(context, in_array(context, array, x, y), at_pointer(origin), size, direction, stream)


@_with_and_without_stream("cudaMemcpyFromArray{}")
def copy_from_array(
    context: Context, to: int, array: int, x: int, y: int, size: int, direction: Int, stream: int
) -> None:
    copy_run(context, at_pointer(to), in_array(context, array, x, y), size, direction, stream)


@answers("cudaMemcpyArrayToArray")
def copy_between_arrays(
    context: Context, to: int, to_x: int, to_y: int, origin: int, x: int, y: int, size: int, direction: Int
) -> None:
    sides = in_array(context, to, to_x, to_y), in_array(context, origin, x, y)
    copy_run(context, *sides, size, direction, BLOCKING)


@_with_and_without_stream("cuMemcpyHtoA{}_v2")
def copy_to_first_row(context: Context, array: int, x: int, origin: int, size: int, stream: int) -> None:
    copy_rows_to_array(context, array, x, 0, origin, size, size, 1, Direction.DEFAULT, stream)


@_with_and_without_stream("cuMemcpyAtoH{}_v2")
def copy_from_first_row(context: Context, to: int, array: int, x: int, size: int, stream: int) -> None:
    copy_rows_from_array(context, to, size, array, x, 0, size, 1, Direction.DEFAULT, stream)


answers("cuMemcpyDtoA_v2")(partial(copy_to_first_row, stream=BLOCKING))
answers("cuMemcpyAtoD_v2")(partial(copy_from_first_row, stream=BLOCKING))


@answers("cuMemcpyAtoA_v2")
def copy_between_first_rows(context: Context, to: int, to_x: int, origin: int, x: int, size: int) -> None:
    copy_rows_between_arrays(context, to, to_x, 0, origin, x, 0, size, 1, Direction.DEFAULT)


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
