"""Check and carry out a copy or a fill, in its three-dimensional form."""

from enum import IntEnum

import numpy as np

from fragprobe.kernel.runtime.boxes import LONGEST_ROW, Box, PitchedArray
from fragprobe.kernel.runtime.captures import capture_of, require_uncaptured, submit
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.memory import Allocations, MemoryType, memory_type
from fragprobe.kernel.runtime.order.clocks import Stream
from fragprobe.kernel.runtime.status import Refusal, Status, require
from fragprobe.kernel.runtime.streams import stream_of
from fragprobe.machine.launch import Dim3
from fragprobe.machine.memory import BASE
from fragprobe.machine.rows import Rows

BLOCKING = -1
"""What stands for the stream in a call without Async in its name."""


class Direction(IntEnum):
    """As cudaMemcpyKind."""

    HOST_TO_HOST = 0
    HOST_TO_DEVICE = 1
    DEVICE_TO_HOST = 2
    DEVICE_TO_DEVICE = 3
    DEFAULT = 4


TO_DEVICE = (Direction.HOST_TO_DEVICE, Direction.DEVICE_TO_DEVICE)
FROM_DEVICE = (Direction.DEVICE_TO_HOST, Direction.DEVICE_TO_DEVICE)
_OF_HOST = (MemoryType.UNREGISTERED, MemoryType.PINNED)


def copy(
    context: Context,
    to: PitchedArray,
    origin: PitchedArray,
    extent: Dim3,
    direction: int,
    handle: int,
    to_corner: Dim3 = (0, 0, 0),
    from_corner: Dim3 = (0, 0, 0),
) -> None:
    def run(stream: Stream) -> None:
        to_device = _check(context, to, target, direction in TO_DEVICE)
        from_device = _check(context, origin, source, direction in FROM_DEVICE)
        if not is_captured and (is_blocking or not to_device):
            context.hear_from_kernels()
        if context.fault:
            return
        to_type, from_type = memory_type(context, target.start), memory_type(context, source.start)
        if is_blocking and from_type == MemoryType.UNREGISTERED:
            context.order.wait_for(stream)
        is_awaited = not is_captured and _ends_before_it_returns(to_type, from_type, is_blocking)
        with context.order.transfer(stream, source.parts(), target.parts(), is_awaited):
            _move(
                context, target, source, to_device, from_device, from_device and to_type == MemoryType.DEVICE
            )

    stream, is_blocking = stream_of(context, max(handle, 0)), handle == BLOCKING
    if 0 in extent:
        return
    require(Direction.HOST_TO_HOST <= direction <= Direction.DEFAULT, Status.INVALID_DIRECTION)
    require(to.can_hold(extent) and origin.can_hold(extent), Status.INVALID_PITCH)
    target, source = to.box_to_copy(to_corner, extent), origin.box_to_copy(from_corner, extent)
    if is_blocking:
        require_uncaptured(context, stream)
    is_captured = bool(capture_of(context, stream))
    submit(context, stream, "copy", run)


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


def fill(context: Context, array: PitchedArray, extent: Dim3, pattern: bytes, handle: int) -> None:
    def run(stream: Stream) -> None:
        is_on_device = _check(context, array, target, must_be_on_device=True)
        if is_on_device:
            _mark_long_row(context, target)
        is_awaited = handle == BLOCKING and memory_type(context, target.start) != MemoryType.DEVICE
        with context.order.transfer(stream, (), target.parts(), is_awaited):
            for rows in target.parts():
                if is_on_device:
                    context.host.check_deadline()
                    words = rows.view(context.memory.buffer, BASE).view(f"u{len(pattern)}")
                    words[:] = int.from_bytes(pattern, "little")
                    context.memory.shadows.host_wrote(rows)
                else:
                    _write(context, rows, pattern * (rows.width * rows.height // len(pattern)), False)

    stream = stream_of(context, max(handle, 0))
    if 0 in extent:
        return
    target = array.box_to_fill(extent)
    if handle == BLOCKING:
        require_uncaptured(context, stream)
    submit(context, stream, "fill", run)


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
