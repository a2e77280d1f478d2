"""Copies and fills."""

from enum import IntEnum

import numpy as np

from fragprobe.kernel.runtime.boxes import LONGEST_ROW, Box, PitchedArray
from fragprobe.kernel.runtime.calls import answers
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.memory import Allocations, MemoryType, memory_type
from fragprobe.kernel.runtime.status import Refusal, Status, require
from fragprobe.kernel.runtime.streams import LEGACY, PER_THREAD, stream_of
from fragprobe.machine.launch import Dim3
from fragprobe.machine.memory import BASE
from fragprobe.machine.rows import Rows

_BLOCKING = {2**64 - 1: LEGACY, 2**64 - 2: PER_THREAD}
"""What stands for the stream in a call without Async in its name, and the stream that it then uses."""
_ArrayFields = tuple[int, int, int]
"""Those of a `PitchedArray`."""


class _Direction(IntEnum):
    """As cudaMemcpyKind."""

    HOST_TO_HOST = 0
    HOST_TO_DEVICE = 1
    DEVICE_TO_HOST = 2
    DEVICE_TO_DEVICE = 3
    DEFAULT = 4


_TO_DEVICE = (_Direction.HOST_TO_DEVICE, _Direction.DEVICE_TO_DEVICE)
_FROM_DEVICE = (_Direction.DEVICE_TO_HOST, _Direction.DEVICE_TO_DEVICE)
_OF_HOST = (MemoryType.UNREGISTERED, MemoryType.PINNED)


@answers("copy")
def copy(
    context: Context,
    to: _ArrayFields,
    origin: _ArrayFields,
    extent: Dim3,
    direction: int,
    stream: int,
    to_corner: Dim3 = (0, 0, 0),
    from_corner: Dim3 = (0, 0, 0),
) -> None:
    queue = stream_of(context, _BLOCKING.get(stream, stream))
    if 0 in extent:
        return
    require(_Direction.HOST_TO_HOST <= direction <= _Direction.DEFAULT, Status.INVALID_DIRECTION)
    to_array, from_array = PitchedArray(*to), PitchedArray(*origin)
    require(to_array.can_hold(extent) and from_array.can_hold(extent), Status.INVALID_PITCH)
    target, source = to_array.box_to_copy(to_corner, extent), from_array.box_to_copy(from_corner, extent)
    to_device = _check(context, to_array, target, direction in _TO_DEVICE)
    from_device = _check(context, from_array, source, direction in _FROM_DEVICE)
    if stream in _BLOCKING or not to_device:
        context.hear_from_kernels()
    if context.fault:
        return
    to_type, from_type = memory_type(context, target.start), memory_type(context, source.start)
    if stream in _BLOCKING and from_type == MemoryType.UNREGISTERED:
        context.order.wait_for(queue)
    is_awaited = _ends_before_it_returns(to_type, from_type, stream in _BLOCKING)
    with context.order.transfer(queue, source.parts(), target.parts(), is_awaited):
        _move(context, target, source, to_device, from_device, from_device and to_type == MemoryType.DEVICE)


def _ends_before_it_returns(to: MemoryType, origin: MemoryType, is_blocking: bool) -> bool:
    """After "API synchronization behavior" in CUDA's manual.

    Even cudaMemcpy may return early if it is to device memory, from there or from pageable memory.
    """
    if to == MemoryType.UNREGISTERED or (to == MemoryType.PINNED and origin in _OF_HOST):
        return True
    return is_blocking and (to != MemoryType.DEVICE or origin in (MemoryType.PINNED, MemoryType.MANAGED))


def _move(
    context: Context, target: Box, source: Box, to_device: bool, from_device: bool, keeps_garbage: bool
) -> None:
    if to_device and not keeps_garbage:
        _mark_long_row(context, target)
    for to_rows, from_rows in zip(target.parts(), source.parts(), strict=True):
        _write(context, to_rows, _read(context, from_rows, from_device), to_device)
        if keeps_garbage:
            context.memory.shadows.host_copied(to_rows, from_rows)
            context.runner.undefined.follow_copy(to_rows, from_rows)
            continue
        if from_device:
            context.runner.host_reads(from_rows)
        if to_device:
            context.memory.shadows.host_wrote(to_rows)


@answers("cudaMemcpyToSymbolAsync")
def to_symbol(
    context: Context, symbol: int, origin: int, size: int, offset: int, direction: int, stream: int
) -> None:
    to = _within_symbol(context, symbol, offset, size)
    require(direction in (*_TO_DEVICE, _Direction.DEFAULT), Status.INVALID_DIRECTION)
    copy(context, (to, size, 0), (origin, size, 0), (size, 1, 1), direction, stream)


@answers("cudaMemcpyFromSymbolAsync")
def from_symbol(
    context: Context, to: int, symbol: int, size: int, offset: int, direction: int, stream: int
) -> None:
    origin = _within_symbol(context, symbol, offset, size)
    require(direction in (*_FROM_DEVICE, _Direction.DEFAULT), Status.INVALID_DIRECTION)
    copy(context, (to, size, 0), (origin, size, 0), (size, 1, 1), direction, stream)


@answers("fill")
def fill(context: Context, to: _ArrayFields, value: int, extent: Dim3, stream: int) -> None:
    _fill(context, PitchedArray(*to), extent, bytes([value % 256]), stream)


@answers("cuMemset")
def fill_with_words(context: Context, to: int, value: int, width: int, count: int, stream: int) -> None:
    require(to % width == 0)
    size, pattern = width * count, (value % 256**width).to_bytes(width, "little")
    _fill(context, PitchedArray(to, size, 1), (size, 1, 1), pattern, stream)


def _fill(context: Context, array: PitchedArray, extent: Dim3, pattern: bytes, stream: int) -> None:
    queue = stream_of(context, _BLOCKING.get(stream, stream))
    if 0 in extent:
        return
    target = array.box_to_fill(extent)
    is_on_device = _check(context, array, target, must_be_on_device=True)
    if is_on_device:
        _mark_long_row(context, target)
    is_awaited = stream in _BLOCKING and memory_type(context, target.start) != MemoryType.DEVICE
    with context.order.transfer(queue, (), target.parts(), is_awaited):
        for rows in target.parts():
            _write(context, rows, pattern * (rows.width * rows.height // len(pattern)), is_on_device)
            if is_on_device:
                context.memory.shadows.host_wrote(rows)


def _mark_long_row(context: Context, target: Box) -> None:
    """One that is written in parts. If it is a whole allocation, that then needs no shadow."""
    if target.width > LONGEST_ROW:
        context.memory.shadows.host_wrote(Rows(target.start, target.width))


def _read(context: Context, rows: Rows, is_on_device: bool) -> bytes:
    return rows.view(context.memory.buffer, BASE).tobytes() if is_on_device else context.host.read_rows(rows)


def _write(context: Context, rows: Rows, data: bytes, is_on_device: bool) -> None:
    context.host.check_deadline()
    if is_on_device:
        rows.view(context.memory.buffer, BASE)[:] = np.frombuffer(data, np.uint8).reshape(rows.height, -1)
    else:
        context.host.write_rows(rows, data)


def _within_symbol(context: Context, symbol: int, offset: int, size: int) -> int:
    address, symbol_size = context.modules.symbol(symbol)
    require(offset + size <= symbol_size)
    return address + offset


def _check(context: Context, array: PitchedArray, box: Box, must_be_on_device: bool) -> bool:
    """Whether the box is in the memory that we share with the program, and not in the program's own.

    As on a card, the array's pointer says which allocation is meant, and the box must lie in that one.
    """
    lowest, size = box.bounds
    start, end = min(array.start, lowest), max(array.start + 1, lowest + size)
    if 0 <= array.start - BASE < len(context.memory.buffer):
        if not context.memory.find(start, end - start):
            raise Refusal(Status.INVALID_VALUE, _why_outside(context, array.start, end))
        return True
    allocations = context.state(Allocations)
    if must_be_on_device or allocations.is_registered(array.start):
        require(
            allocations.is_registered(start, end - start),
            reason=f"its pointer {array.start:#x} is to host memory",
        )
    return False


def _why_outside(context: Context, pointer: int, end: int) -> str:
    allocation = context.memory.find(pointer)
    if allocation is None:
        return f"its pointer is {pointer:#x}, {context.memory.describe_stray(pointer)}"
    excess = end - allocation.start - allocation.size
    return (
        f"it runs {excess:,} bytes past the end of {allocation}" if excess > 0 else f"it leaves {allocation}"
    )
