"""Streams and events. Work runs at once, in the order of the calls, which every stream's order allows."""

import struct
from dataclasses import dataclass
from itertools import count
from time import monotonic
from typing import NamedTuple

from fragprobe.kernel.runtime.calls import answers
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.status import Refusal, Status, require
from fragprobe.ptx.errors import Finding

_LEAST_PRIORITY, _GREATEST_PRIORITY = 0, -5
_NON_BLOCKING = 1
_DISABLE_TIMING, _INTERPROCESS, _EVENT_FLAGS = 2, 4, 0b111
_TIMES_MEAN_NOTHING = (
    "The program reads event timers. Their times are the CPU's, and say nothing about a GPU."
)


class _Stream(NamedTuple):
    flags: int = 0
    priority: int = 0


@dataclass
class _Event:
    flags: int
    time: float | None = None


class _Handles:
    def __init__(self) -> None:
        # The null stream, cudaStreamLegacy and cudaStreamPerThread.
        self.streams = dict.fromkeys((0, 1, 2), _Stream())
        self.events: dict[int, _Event] = {}
        self.unused = count(0x1000, 0x10)


def check_stream(context: Context, handle: int) -> _Stream:
    streams = context.state(_Handles).streams
    if handle not in streams:
        raise Refusal(Status.INVALID_HANDLE, "its stream does not exist")
    return streams[handle]


def _event(context: Context, handle: int) -> _Event:
    events = context.state(_Handles).events
    require(handle in events, Status.INVALID_HANDLE)
    return events[handle]


@answers("cudaStreamCreateWithPriority")
def create_stream(context: Context, out: int, flags: int, priority: int) -> None:
    require(flags <= _NON_BLOCKING)
    handles = context.state(_Handles)
    context.host.write_size(out, handle := next(handles.unused))
    handles.streams[handle] = _Stream(flags, min(_LEAST_PRIORITY, max(_GREATEST_PRIORITY, priority)))


@answers("cudaStreamDestroy")
def destroy_stream(context: Context, stream: int) -> None:
    require(stream > 2 and context.state(_Handles).streams.pop(stream, None), Status.INVALID_HANDLE)


@answers("cudaStreamSynchronize", "cudaStreamQuery")
def wait_for_stream(context: Context, stream: int) -> None:
    check_stream(context, stream)
    context.synchronize()


@answers("cudaStreamGetFlags")
def stream_flags(context: Context, stream: int, out: int) -> None:
    context.host.write_int(out, check_stream(context, stream).flags)


@answers("cudaStreamGetPriority")
def stream_priority(context: Context, stream: int, out: int) -> None:
    context.host.write_int(out, check_stream(context, stream).priority)


@answers("cudaStreamGetId")
def stream_id(context: Context, stream: int, out: int) -> None:
    check_stream(context, stream)
    context.host.write_size(out, stream or 1)


@answers("cudaStreamGetDevice", "cudaStreamIsCapturing")
def zero_for_every_stream(context: Context, stream: int, out: int) -> None:
    """There is one device, and no capture can begin."""
    check_stream(context, stream)
    context.host.write_int(out, 0)


@answers("cudaStreamWaitEvent")
def stream_waits(context: Context, stream: int, event: int) -> None:
    check_stream(context, stream)
    _event(context, event)


@answers("cudaDeviceGetStreamPriorityRange")
def priority_range(context: Context, least_out: int, greatest_out: int) -> None:
    for out, priority in ((least_out, _LEAST_PRIORITY), (greatest_out, _GREATEST_PRIORITY)):
        if out:
            context.host.write_int(out, priority)


@answers("cudaEventCreateWithFlags")
def create_event(context: Context, out: int, flags: int) -> None:
    require(flags <= _EVENT_FLAGS and (flags & _DISABLE_TIMING or not flags & _INTERPROCESS))
    handles = context.state(_Handles)
    context.host.write_size(out, handle := next(handles.unused))
    handles.events[handle] = _Event(flags)


@answers("cudaEventDestroy")
def destroy_event(context: Context, event: int) -> None:
    require(context.state(_Handles).events.pop(event, None), Status.INVALID_HANDLE)


@answers("cudaEventRecord")
def record_event(context: Context, event: int, stream: int) -> None:
    check_stream(context, stream)
    _event(context, event).time = monotonic()


@answers("cudaEventSynchronize", "cudaEventQuery")
def wait_for_event(context: Context, event: int) -> None:
    _event(context, event)
    context.synchronize()


@answers("cudaEventElapsedTime")
def elapsed_time(context: Context, out: int, start: int, end: int) -> None:
    require(out)
    times = []
    for event in (_event(context, start), _event(context, end)):
        require(event.time is not None and not event.flags & _DISABLE_TIMING, Status.INVALID_HANDLE)
        times.append(event.time or 0)
    context.host.write(out, struct.pack("f", 1000 * (times[1] - times[0])))
    context.result.add_warning(Finding("event-time", _TIMES_MEAN_NOTHING, ()))
