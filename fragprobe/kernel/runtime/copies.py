"""Copies and fills. Each is of a box of bytes: layers of rows."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from fragprobe.kernel.runtime.calls import answers
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.memory import Allocations, MemoryType, memory_type
from fragprobe.kernel.runtime.status import Status, require
from fragprobe.kernel.runtime.streams import check_stream
from fragprobe.ptx.launch import Dim3
from fragprobe.ptx.memory.allocator import BASE

_BLOCKING = 2**64 - 1
"""The stream of a call that has none, and that waits for the device."""
_PART = 1 << 24


class _Direction(IntEnum):
    """As cudaMemcpyKind."""

    HOST_TO_HOST = 0
    HOST_TO_DEVICE = 1
    DEVICE_TO_HOST = 2
    DEVICE_TO_DEVICE = 3
    DEFAULT = 4


class _Box(NamedTuple):
    start: int
    pitch: int
    layer_pitch: int
    width: int
    height: int
    depth: int

    @property
    def span(self) -> int:
        return (self.depth - 1) * self.layer_pitch + (self.height - 1) * self.pitch + self.width

    def parts(self) -> Iterator[tuple[int, int]]:
        """The address and size of each row, with long ones cut up."""
        for layer in range(self.depth):
            for row in range(self.height):
                start = self.start + layer * self.layer_pitch + row * self.pitch
                for offset in range(0, self.width, _PART):
                    yield start + offset, min(_PART, self.width - offset)


class _Array(NamedTuple):
    """As cudaPitchedPtr."""

    start: int
    pitch: int
    rows: int
    """In each layer."""

    def can_hold(self, extent: Dim3) -> bool:
        """Whether the box's rows keep clear of each other, and its layers too."""
        width, height, depth = extent
        return (width <= self.pitch or height == depth == 1) and (height <= self.rows or depth == 1)

    def box_at(self, corner: Dim3, extent: Dim3) -> _Box:
        """The box of a copy. The real runtime takes a size that was left at 0 to be just enough."""
        (x, y, z), (width, height, _) = corner, extent
        pitch, rows = self.pitch or x + width, self.rows or y + height
        require(self.start and x + width <= pitch and y + height <= rows)
        return _Box(self.start + x + (y + z * rows) * pitch, pitch, rows * pitch, *extent)


@answers("copy")
def copy(
    context: Context,
    to: Dim3,
    origin: Dim3,
    extent: Dim3,
    direction: int,
    stream: int,
    to_corner: Dim3 = (0, 0, 0),
    from_corner: Dim3 = (0, 0, 0),
) -> None:
    if stream != _BLOCKING:
        check_stream(context, stream)
    if 0 in extent:
        return
    require(direction in list(_Direction), Status.INVALID_DIRECTION)
    to_array, from_array = _Array(*to), _Array(*origin)
    require(to_array.can_hold(extent) and from_array.can_hold(extent), Status.INVALID_PITCH)
    target, source = to_array.box_at(to_corner, extent), from_array.box_at(from_corner, extent)
    to_device = _check(context, target, direction in (_Direction.HOST_TO_DEVICE, _Direction.DEVICE_TO_DEVICE))
    from_device = _check(
        context, source, direction in (_Direction.DEVICE_TO_HOST, _Direction.DEVICE_TO_DEVICE)
    )
    # Even an asynchronous copy waits if it is to pageable memory.
    if stream == _BLOCKING or not to_device:
        context.synchronize()
    if context.fault:
        return
    keeps_garbage = from_device and memory_type(context, target.start) == MemoryType.DEVICE
    for (to_address, size), (from_address, _) in zip(target.parts(), source.parts(), strict=True):
        context.host.check_deadline()
        if from_device:
            data = context.memory.view(from_address, size).tobytes()
        else:
            data = context.host.read(from_address, size)
        if to_device:
            context.memory.write(to_address, data)
        else:
            context.host.write(to_address, data)
        if keeps_garbage:
            context.shadow.host_copied(to_address, from_address, size)
        elif to_device:
            context.shadow.host_wrote(to_address, size)


@answers("cudaMemcpyToSymbolAsync")
def to_symbol(
    context: Context, symbol: int, origin: int, size: int, offset: int, direction: int, stream: int
) -> None:
    allowed = (_Direction.HOST_TO_DEVICE, _Direction.DEVICE_TO_DEVICE, _Direction.DEFAULT)
    to = _within_symbol(context, symbol, offset, size)
    require(direction in allowed, Status.INVALID_DIRECTION)
    copy(context, (to, size, 0), (origin, size, 0), (size, 1, 1), direction, stream)


@answers("cudaMemcpyFromSymbolAsync")
def from_symbol(
    context: Context, to: int, symbol: int, size: int, offset: int, direction: int, stream: int
) -> None:
    allowed = (_Direction.DEVICE_TO_HOST, _Direction.DEVICE_TO_DEVICE, _Direction.DEFAULT)
    origin = _within_symbol(context, symbol, offset, size)
    require(direction in allowed, Status.INVALID_DIRECTION)
    copy(context, (to, size, 0), (origin, size, 0), (size, 1, 1), direction, stream)


@answers("fill")
def fill(context: Context, to: Dim3, value: int, extent: Dim3, stream: int) -> None:
    array = _Array(*to)
    require(0 in extent or extent[1] <= array.rows)
    box = _Box(array.start, array.pitch, array.pitch * array.rows, *extent)
    _fill(context, box, bytes([value % 256]), stream)


@answers("cuMemset")
def fill_with_words(context: Context, to: int, value: int, width: int, count: int, stream: int) -> None:
    require(to % width == 0)
    size = width * count
    _fill(context, _Box(to, size, 0, size, 1, 1), (value % 256**width).to_bytes(width, "little"), stream)


def _fill(context: Context, target: _Box, pattern: bytes, stream: int) -> None:
    check_stream(context, stream)
    if 0 in (target.width, target.height, target.depth):
        return
    require(target.pitch >= target.width or target.height == target.depth == 1)
    is_on_device = context.memory.find(target.start, target.span)
    require(is_on_device or context.state(Allocations).is_registered(target.start, target.span))
    for address, size in target.parts():
        context.host.check_deadline()
        data = pattern * (size // len(pattern))
        if is_on_device:
            context.memory.write(address, data)
            context.shadow.host_wrote(address, size)
        else:
            context.host.write(address, data)


def _within_symbol(context: Context, symbol: int, offset: int, size: int) -> int:
    address, symbol_size = context.modules.symbol(symbol)
    require(offset + size <= symbol_size)
    return address + offset


def _check(context: Context, box: _Box, must_be_on_device: bool) -> bool:
    """Whether the box is in the memory that we share with the program, and not in the program's own."""
    if 0 <= box.start - BASE < len(context.memory.buffer):
        require(context.memory.find(box.start, box.span))
        return True
    require(not must_be_on_device or memory_type(context, box.start) == MemoryType.PINNED)
    return False
