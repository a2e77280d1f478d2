"""Copies of which at least one side may be a CUDA array."""

from typing import NamedTuple

from fragprobe.kernel.runtime.boxes import PitchedArray
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.status import Status, require
from fragprobe.kernel.runtime.textures.arrays import Array, array_of
from fragprobe.kernel.runtime.transfers import FROM_DEVICE, TO_DEVICE, Direction, copy
from fragprobe.machine.launch import Dim3


class Side(NamedTuple):
    memory: PitchedArray
    corner: Dim3 = (0, 0, 0)
    """Its x is in bytes."""
    array: Array | None = None


def in_array(context: Context, handle: int, x: int, y: int = 0, z: int = 0) -> Side:
    array = array_of(context, handle)
    return Side(array.memory, (x, y, z), array)


def at_pointer(address: int, pitch: int = 0) -> Side:
    return Side(PitchedArray(address, pitch, 0))


def copy_box(context: Context, to: Side, origin: Side, extent: Dim3, direction: int, stream: int) -> None:
    for side, directions in ((to, TO_DEVICE), (origin, FROM_DEVICE)):
        if side.array and 0 not in extent:
            require(direction in (*directions, Direction.DEFAULT), Status.INVALID_DIRECTION)
            sizes = (side.array.row_bytes, *side.array.sizes[1:])
            require(
                all(at + length <= size for at, length, size in zip(side.corner, extent, sizes, strict=True)),
                reason="it leaves its array of {:,} bytes x {:,} x {:,}".format(*sizes),
            )
    copy(context, to.memory, origin.memory, extent, direction, stream, to.corner, origin.corner)


def copy_run(context: Context, to: Side, origin: Side, count: int, direction: int, stream: int) -> None:
    """So many bytes, which go on from the end of an array's row to the start of the next."""
    for side in (to, origin):
        if side.array:
            (x, y, _), row = side.corner, side.array.row_bytes
            is_inside = x < row and y * row + x + count <= row * side.array.sizes[1]
            require(is_inside or not count, reason="it runs past the end of its array")
    while count:
        rows = [(side.array.row_bytes, side.corner[0]) for side in (to, origin) if side.array]
        width = min(count, *(row - x for row, x in rows))
        height = count // width if all(row == width for row, _ in rows) else 1
        to, origin = (each if each.array else at_pointer(each.memory.start, width) for each in (to, origin))
        copy_box(context, to, origin, (width, height, 1), direction, stream)
        to, origin = (_advanced(each, width * height) for each in (to, origin))
        count -= width * height


def _advanced(side: Side, count: int) -> Side:
    if not side.array:
        return at_pointer(side.memory.start + count)
    x, y, _ = side.corner
    rows, x = divmod(x + count, side.array.row_bytes)
    return side._replace(corner=(x, y + rows, 0))
