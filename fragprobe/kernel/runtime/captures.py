"""Streams that are being captured, and the graphs that their work goes into."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from fragprobe.kernel.runtime.calls import Steps
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.order.clocks import Stream
from fragprobe.kernel.runtime.status import Refusal, Status, require

Work = Callable[[Stream], Steps | None]
"""A launch, a copy or the like, whose call has been checked. It runs on the stream that it is given."""


class Mode(IntEnum):
    """As cudaStreamCaptureMode."""

    GLOBAL = 0
    THREAD_LOCAL = 1
    RELAXED = 2


class Node(NamedTuple):
    kind: str
    work: Work
    branch: int
    """The number of the stream on which it was captured. The one that began the capture is 0."""
    follows: frozenset[int]
    """The places of earlier nodes in the graph."""
    allocated: int = 0
    """The address of what it allocates."""


@dataclass(eq=False)
class Capture:
    graph: int
    """Its handle."""
    mode: int
    thread: int
    latest: dict[Stream, frozenset[int]]
    """For each stream that takes part, the nodes that its next one follows."""
    nodes: list[Node] = field(default_factory=list)
    is_invalid: bool = False
    has_ended: bool = False

    def add(self, stream: Stream, kind: str, work: Work, allocated: int = 0) -> None:
        self.require_valid()
        self.nodes.append(Node(kind, work, list(self.latest).index(stream), self.latest[stream], allocated))
        self.latest[stream] = frozenset([len(self.nodes) - 1])

    def end(self, by_stream: dict[Stream, "Capture"]) -> None:
        for member in self.latest:
            by_stream.pop(member, None)
        self.has_ended = True

    def require_valid(self) -> None:
        require(not self.is_invalid, Status.CAPTURE_INVALIDATED, "an earlier call has spoilt the capture")

    def spoil(self, status: Status, reason: str) -> Refusal:
        self.is_invalid = True
        return Refusal(status, reason)

    def is_joined(self, stream: Stream) -> bool:
        """Whether that stream follows every node."""
        return len(self.latest[stream].union(*(each.follows for each in self.nodes))) == len(self.nodes)


class Captures:
    def __init__(self) -> None:
        self.by_stream: dict[Stream, Capture] = {}
        self.modes: dict[int, int] = {}
        """By thread: how far captures restrict its calls."""


def capture_of(context: Context, stream: Stream) -> Capture | None:
    """The default stream cannot be used while a blocking stream is captured, since it would wait for that."""
    captures = context.state(Captures).by_stream
    if captures and stream is context.order.clocks.legacy:
        for other, capture in captures.items():
            if other.is_blocking:
                reason = f"it uses the default stream while {other.name} is being captured"
                raise capture.spoil(Status.CAPTURE_IMPLICIT, reason)
    return captures.get(stream)


def submit(context: Context, stream: Stream, kind: str, work: Work) -> Steps | None:
    """Run it now, or else whenever the graph that captures it is launched."""
    if capture := capture_of(context, stream):
        capture.add(stream, kind, work)
        return None
    return work(stream)


def end_all_captures(context: Context) -> None:
    by_stream = context.state(Captures).by_stream
    for capture in set(by_stream.values()):
        capture.end(by_stream)


def require_uncaptured(context: Context, stream: Stream | None) -> None:
    """For a call that waits for a stream, or for all."""
    captures = context.state(Captures).by_stream
    if capture := capture_of(context, stream) if stream else next(iter(captures.values()), None):
        raise capture.spoil(Status.CAPTURE_UNSUPPORTED, "it waits for a stream that is being captured")


def require_no_strict_capture(context: Context) -> None:
    """For a call such as cudaMalloc, which a graph would not repeat."""
    captures = context.state(Captures)
    own_mode = captures.modes.get(context.thread, Mode.GLOBAL)
    for capture in captures.by_stream.values():
        is_own = capture.thread == context.thread
        if max(own_mode, capture.mode) <= (Mode.THREAD_LOCAL if is_own else Mode.GLOBAL):
            raise capture.spoil(
                Status.CAPTURE_UNSUPPORTED, "it is not allowed while a stream is being captured"
            )
