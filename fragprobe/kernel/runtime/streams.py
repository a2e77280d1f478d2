"""Streams and events. Work runs at once, in the order of the calls, which every stream's order allows."""

import struct
from dataclasses import dataclass, field
from itertools import count
from time import monotonic
from typing import NamedTuple

from fragprobe.kernel.runtime.calls import answers
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.order.clocks import Moment, Stream
from fragprobe.kernel.runtime.status import Refusal, Status, require
from fragprobe.ptx.errors import Finding

_LEAST_PRIORITY, _GREATEST_PRIORITY = 0, -5
_NON_BLOCKING = 1
LEGACY, PER_THREAD = 1, 2
"""The handles cudaStreamLegacy and cudaStreamPerThread. The null stream is the first."""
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
    moment: Moment = field(default_factory=Moment)


class _Handles:
    def __init__(self) -> None:
        self.streams = dict.fromkeys((0, LEGACY, PER_THREAD), _Stream())
        self.created: dict[int, Stream] = {}
        self.created_count = 0
        self.per_thread: dict[int, Stream] = {}
        self.events: dict[int, _Event] = {}
        self.unused = count(0x1000, 0x10)


def check_stream(context: Context, handle: int) -> _Stream:
    streams = context.state(_Handles).streams
    if handle not in streams:
        raise Refusal(Status.INVALID_HANDLE, "its stream does not exist")
    return streams[handle]


def stream_of(context: Context, handle: int) -> Stream:
    if handle in (0, LEGACY):
        return context.order.clocks.legacy
    check_stream(context, handle)
    handles = context.state(_Handles)
    if handle != PER_THREAD:
        return handles.created[handle]
    if context.thread not in handles.per_thread:
        name = f"the default stream of host thread {len(handles.per_thread) + 1}"
        handles.per_thread[context.thread] = context.order.clocks.create(name, is_blocking=True)
    return handles.per_thread[context.thread]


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
    handles.created_count += 1
    handles.created[handle] = context.order.clocks.create(f"stream {handles.created_count}", not flags)


@answers("cudaStreamDestroy")
def destroy_stream(context: Context, stream: int) -> None:
    handles = context.state(_Handles)
    require(stream in handles.created, Status.INVALID_HANDLE)
    del handles.streams[stream]
    context.order.clocks.destroy(handles.created.pop(stream))


@answers("cudaStreamSynchronize", "cudaStreamQuery")
def wait_for_stream(context: Context, stream: int) -> None:
    context.synchronize(stream_of(context, stream))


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
    context.order.clocks.follow(stream_of(context, stream), _event(context, event).moment)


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
    moment, recorded = context.order.clocks.now(stream_of(context, stream)), _event(context, event)
    recorded.time, recorded.moment = monotonic(), moment


@answers("recordEarlyEvent")
def record_early_event(context: Context, event: int, stream: int, is_programmatic: int) -> None:
    """One that a launch triggers while it runs, or as soon as all of its blocks have started."""
    record_event(context, event, stream)
    recorded = _event(context, event)
    after_wait = recorded.moment.clock if is_programmatic else ()
    recorded.moment = Moment(stream_of(context, stream).early_clock, after_wait)


@answers("cudaEventSynchronize", "cudaEventQuery")
def wait_for_event(context: Context, event: int) -> None:
    context.order.wait(_event(context, event).moment)
    context.hear_from_kernels()


@answers("cudaEventElapsedTime")
def elapsed_time(context: Context, out: int, start: int, end: int) -> None:
    require(out)
    times = []
    for event in (_event(context, start), _event(context, end)):
        require(event.time is not None and not event.flags & _DISABLE_TIMING, Status.INVALID_HANDLE)
        times.append(event.time or 0)
        context.order.wait(event.moment)  # or else the call would have failed
    context.host.write(out, struct.pack("f", 1000 * (times[1] - times[0])))
    context.result.add_warning(Finding("event-time", _TIMES_MEAN_NOTHING, ()))
