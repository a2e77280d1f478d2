"""Streams, events and host functions.

Work runs at once, in the order of the calls, which every stream's order allows.
"""

import struct
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic
from typing import NamedTuple

from fragprobe.kernel.runtime.calls import Int, Steps, Unsigned, answers
from fragprobe.kernel.runtime.captures import (
    Capture,
    Captures,
    capture_of,
    require_no_strict_capture,
    require_uncaptured,
    submit,
)
from fragprobe.kernel.runtime.channel import HostCall
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.order.clocks import Moment, Stream
from fragprobe.kernel.runtime.status import Refusal, Status, require
from fragprobe.ptx.errors import Finding

_LEAST_PRIORITY, _GREATEST_PRIORITY = 0, -5
_NON_BLOCKING = 1
LEGACY, PER_THREAD = 1, 2
"""The handles cudaStreamLegacy and cudaStreamPerThread. The null stream is one of them."""
_EXTERNAL = 1
"""The flag with which a capture takes an event as a node of its graph, and not as an edge."""
_HINTS = {1, 3, 8, 9, 10}
"""The cudaStreamAttrIDs, none of which can change a result."""
_DISABLE_TIMING, _INTERPROCESS, _EVENT_FLAGS = 2, 4, 0b111
_TIMES_MEAN_NOTHING = (
    "The program reads event timers. Their times are the CPU's, and say nothing about a GPU."
)


class _Stream(NamedTuple):
    flags: int = 0
    priority: int = 0
    owner: int = 0
    """Its context. A default stream is that of whichever is current."""


@dataclass
class _Event:
    flags: int
    time: float | None = None
    moment: Moment = field(default_factory=Moment)
    captured: tuple[Capture, frozenset[int]] | None = None
    """If it was last recorded in a capture, the nodes that it stands for."""


class _Handles:
    def __init__(self) -> None:
        self.streams = dict.fromkeys((0, LEGACY, PER_THREAD), _Stream())
        self.created: dict[int, Stream] = {}
        self.created_count = 0
        self.per_thread: dict[int, Stream] = {}
        self.events: dict[int, _Event] = {}


def check_stream(context: Context, handle: int) -> _Stream:
    streams = context.state(_Handles).streams
    if handle not in streams:
        raise Refusal(Status.INVALID_HANDLE, "its stream does not exist")
    return streams[handle]


def owner_of(context: Context, handle: int) -> int:
    return check_stream(context, handle).owner or context.contexts.current(context.thread)


def stream_of(context: Context, handle: int) -> Stream:
    if not handle and context.is_per_thread:
        handle = PER_THREAD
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


@answers("cudaStreamCreate")
def create_plain_stream(context: Context, out: int) -> None:
    create_stream(context, out, 0, 0)


@answers("cudaStreamCreateWithFlags", "cuStreamCreate")
def create_stream_with_flags(context: Context, out: int, flags: Unsigned) -> None:
    create_stream(context, out, flags, 0)


@answers("cudaStreamCreateWithPriority", "cuStreamCreateWithPriority")
def create_stream(context: Context, out: int, flags: Unsigned, priority: Int) -> None:
    require(flags <= _NON_BLOCKING)
    handles = context.state(_Handles)
    context.host.write_size(out, handle := context.new_handle())
    priority = min(_LEAST_PRIORITY, max(_GREATEST_PRIORITY, priority))
    handles.streams[handle] = _Stream(flags, priority, context.contexts.current(context.thread))
    handles.created_count += 1
    handles.created[handle] = context.order.clocks.create(f"stream {handles.created_count}", not flags)


@answers("cudaStreamDestroy", "cuStreamDestroy", "cuStreamDestroy_v2")
def destroy_stream(context: Context, stream: int) -> None:
    handles = context.state(_Handles)
    require(stream in handles.created, Status.INVALID_HANDLE)
    captures, destroyed = context.state(Captures).by_stream, handles.created[stream]
    if (capture := captures.pop(destroyed, None)) and destroyed is next(iter(capture.latest)):
        capture.end(captures)
    del handles.streams[stream]
    context.order.clocks.destroy(handles.created.pop(stream))


@answers("cudaStreamSynchronize", "cudaStreamQuery", "cuStreamSynchronize", "cuStreamQuery")
def wait_for_stream(context: Context, handle: int) -> None:
    require_uncaptured(context, stream := stream_of(context, handle))
    require_no_strict_capture(context)
    context.synchronize(stream)


@answers("cudaStreamGetFlags", "cuStreamGetFlags")
def stream_flags(context: Context, stream: int, out: int) -> None:
    context.host.write_int(out, check_stream(context, stream).flags)


@answers("cudaStreamGetPriority", "cuStreamGetPriority")
def stream_priority(context: Context, stream: int, out: int) -> None:
    context.host.write_int(out, check_stream(context, stream).priority)


@answers("cudaStreamGetId", "cuStreamGetId")
def stream_id(context: Context, stream: int, out: int) -> None:
    check_stream(context, stream)
    context.host.write_size(out, stream or 1)


@answers("cudaStreamGetDevice", "cuStreamGetDevice")
def stream_device(context: Context, stream: int, out: int) -> None:
    check_stream(context, stream)
    context.host.write_int(out, 0)


@answers("cudaStreamSetAttribute", "cuStreamSetAttribute")
def set_stream_attribute(context: Context, stream: int, attribute: Int) -> None:
    check_stream(context, stream)
    require(attribute in _HINTS)


@answers("cudaLaunchHostFunc", "cudaLaunchHostFunc_v2", "cuLaunchHostFunc")
def launch_host_function(context: Context, handle: int, function: int, data: int) -> Steps | None:
    def call(stream: Stream) -> Steps:
        """All earlier work has run by now, so its turn has come."""
        context.synchronize(stream)
        yield HostCall(function, data)

    require(function)
    return submit(context, stream_of(context, handle), "host function", call)


@answers("cudaStreamAddCallback", "cuStreamAddCallback")
def add_callback(context: Context, handle: int, function: int, data: int) -> Steps:
    require(function)
    require_uncaptured(context, stream := stream_of(context, handle))
    with suppress(Refusal):  # the callback gets the error
        context.synchronize(stream)
    yield HostCall(function, handle, context.fault or Status.SUCCESS, data)


@answers("cudaStreamWaitEvent", "cuStreamWaitEvent")
def stream_waits(context: Context, handle: int, event_handle: int, flags: Unsigned) -> None:
    stream, event = stream_of(context, handle), _event(context, event_handle)
    capture = capture_of(context, stream)
    if event.captured and not event.captured[0].has_ended:
        _join_capture(context, stream, capture, *event.captured)
    elif not capture or flags & _EXTERNAL:
        require(not event.captured, reason="its event was last recorded in a capture that has ended")
        submit(context, stream, "wait", lambda stream: context.order.clocks.follow(stream, event.moment))
    elif event.time is not None or event.captured:
        raise capture.spoil(Status.CAPTURE_ISOLATION, "its event was recorded outside the capture")


def _join_capture(
    context: Context, stream: Stream, present: Capture | None, capture: Capture, nodes: frozenset[int]
) -> None:
    capture.require_valid()
    if stream is context.order.clocks.legacy:
        raise capture.spoil(Status.CAPTURE_IMPLICIT, "the default stream cannot be captured")
    if present not in (None, capture):
        raise capture.spoil(Status.CAPTURE_MERGE, "its stream and its event belong to different captures")
    context.state(Captures).by_stream[stream] = capture
    capture.latest[stream] = capture.latest.get(stream, frozenset()) | nodes


@answers("cudaDeviceGetStreamPriorityRange", "cuCtxGetStreamPriorityRange")
def priority_range(context: Context, least_out: int, greatest_out: int) -> None:
    for out, priority in ((least_out, _LEAST_PRIORITY), (greatest_out, _GREATEST_PRIORITY)):
        if out:
            context.host.write_int(out, priority)


@answers("cudaEventCreate")
def create_plain_event(context: Context, out: int) -> None:
    create_event(context, out, 0)


@answers("cudaEventCreateWithFlags", "cuEventCreate")
def create_event(context: Context, out: int, flags: Unsigned) -> None:
    require(flags <= _EVENT_FLAGS and (flags & _DISABLE_TIMING or not flags & _INTERPROCESS))
    handles = context.state(_Handles)
    context.host.write_size(out, handle := context.new_handle())
    handles.events[handle] = _Event(flags)


@answers("cudaEventDestroy", "cuEventDestroy", "cuEventDestroy_v2")
def destroy_event(context: Context, event: int) -> None:
    require(context.state(_Handles).events.pop(event, None), Status.INVALID_HANDLE)


@answers("cudaEventRecord", "cuEventRecord")
def record_plain_event(context: Context, event: int, stream: int) -> None:
    record_event(context, event, stream, 0)


@answers("cudaEventRecordWithFlags", "cuEventRecordWithFlags")
def record_event(context: Context, event_handle: int, handle: int, flags: Unsigned) -> None:
    def record(stream: Stream) -> None:
        event.time, event.moment, event.captured = monotonic(), context.order.clocks.now(stream), None

    stream, event = stream_of(context, handle), _event(context, event_handle)
    capture = capture_of(context, stream)
    if capture and not flags & _EXTERNAL:
        capture.require_valid()
        event.captured = capture, capture.latest[stream]
    else:
        submit(context, stream, "record", record)


def record_early_event(context: Context, event: int, handle: int, is_programmatic: bool) -> None:
    """One that a launch triggers while it runs, or as soon as all of its blocks have started."""
    if capture_of(context, stream := stream_of(context, handle)):
        raise context.cannot_run(
            "fragprobe does not implement the capture of a launch that triggers an event."
        )
    record_plain_event(context, event, handle)
    recorded = _event(context, event)
    recorded.moment = Moment(stream.early_clock, recorded.moment.clock if is_programmatic else ())


def _uncaptured_event(context: Context, handle: int) -> _Event:
    event = _event(context, handle)
    if event.captured:
        capture, reason = event.captured[0], "its event was last recorded in a capture"
        raise (
            Refusal(Status.INVALID_VALUE, reason)
            if capture.has_ended
            else capture.spoil(Status.CAPTURED_EVENT, reason)
        )
    return event


@answers("cudaEventSynchronize", "cudaEventQuery", "cuEventSynchronize", "cuEventQuery")
def wait_for_event(context: Context, event: int) -> None:
    moment = _uncaptured_event(context, event).moment
    require_no_strict_capture(context)
    context.order.wait(moment)
    context.hear_from_kernels()


@answers("cudaEventElapsedTime", "cudaEventElapsedTime_v2", "cuEventElapsedTime", "cuEventElapsedTime_v2")
def elapsed_time(context: Context, out: int, start: int, end: int) -> None:
    require(out)
    times = []
    for event in (_uncaptured_event(context, start), _uncaptured_event(context, end)):
        require(event.time is not None and not event.flags & _DISABLE_TIMING, Status.INVALID_HANDLE)
        times.append(event.time or 0)
        context.order.wait(event.moment)  # or else the call would have failed
    context.host.write(out, struct.pack("f", 1000 * (times[1] - times[0])))
    context.result.add_warning(Finding("event-time", _TIMES_MEAN_NOTHING, ()))
