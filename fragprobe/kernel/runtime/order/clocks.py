"""Vector clocks for streams, events and the host.

The host's threads have one clock between them, since we do not see how they wait for each other.
"""

from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from fragprobe.machine.footprints import Clock, Turn

_MOST_OVERLAPPED = 64
"""Programmatic launches that never wait are taken to overlap only so many, or their marks would pile up."""


def joined(first: Clock, second: Clock) -> Clock:
    if not second or first == second:
        return first
    return tuple(map(max, zip_longest(first, second, fillvalue=0)))


def time_in(clock: Clock, stream: int) -> int:
    return clock[stream] if stream < len(clock) else 0


def _at_least(clock: Clock, stream: int, time: int) -> Clock:
    return joined(clock, (0,) * stream + (time,))


class Moment(NamedTuple):
    """What an event stands for."""

    clock: Clock = ()
    after_wait: Clock = ()
    """Of a programmatic event: what a kernel follows only from `griddepcontrol.wait` on."""


@dataclass(eq=False)
class Stream:
    number: int
    """Its place in a clock."""
    name: str
    is_blocking: bool
    """Whether it and the legacy default stream wait for each other."""
    time: int = 0
    clock: Clock = ()
    after_wait: Clock = ()
    early_clock: Clock = ()
    """What a programmatic launch would follow from its start."""
    has_triggered: bool = False
    """Whether its latest kernel may let the next start while it is still running."""

    @property
    def whole_clock(self) -> Clock:
        return joined(self.clock, self.after_wait) if self.after_wait else self.clock


class Clocks:
    def __init__(self) -> None:
        self.host: Clock = ()
        self.legacy = Stream(0, "the default stream", is_blocking=False)
        self.streams = [self.legacy]
        self._blocking: Clock = ()
        """All the work of blocking streams."""
        self._destroyed: list[Stream] = []

    def create(self, name: str, is_blocking: bool) -> Stream:
        """It takes the place of one whose work is over, so that clocks stay short."""
        old = next((each for each in self._destroyed if each.time <= time_in(self.host, each.number)), None)
        if old:
            self._destroyed.remove(old)
            self.streams[old.number] = Stream(old.number, name, is_blocking, old.time)
            return self.streams[old.number]
        self.streams.append(Stream(len(self.streams), name, is_blocking))
        return self.streams[-1]

    def destroy(self, stream: Stream) -> None:
        self._destroyed.append(stream)

    def begin(self, stream: Stream, is_kernel: bool = False, is_programmatic: bool = False) -> Turn:
        """Of the stream's next piece of work, which `end` must follow."""
        self._catch_up(stream)
        whole = stream.whole_clock
        start = stream.early_clock if is_programmatic else stream.clock if is_kernel else whole
        if is_programmatic:
            start = _at_least(start, stream.number, stream.time - _MOST_OVERLAPPED)
        early = None if start is whole else start
        stream.time += 1
        return Turn(stream.number, stream.time, whole, early, is_programmatic and stream.has_triggered)

    def end(self, stream: Stream, turn: Turn) -> None:
        stream.clock = stream.early_clock = _at_least(turn.clock, turn.stream, turn.time)
        stream.after_wait = ()
        self._publish(stream)

    def end_kernel(self, stream: Stream, turn: Turn, triggers: bool, waits_first: bool) -> None:
        """`waits_first` says whether it waited for its predecessor before it let the next kernel start."""
        self.end(stream, turn)
        stream.early_clock = turn.clock if turn.early_clock is None or waits_first else turn.early_clock
        stream.has_triggered = triggers

    def now(self, stream: Stream) -> Moment:
        self._catch_up(stream)
        self._publish(stream)
        return Moment(stream.whole_clock)

    def follow(self, stream: Stream, moment: Moment) -> None:
        self._catch_up(stream)
        self._learn(stream, moment.clock)
        stream.after_wait = joined(stream.after_wait, moment.after_wait)
        self._publish(stream)

    def wait(self, moment: Moment) -> None:
        self.host = joined(joined(self.host, moment.clock), moment.after_wait)

    def after_flags(self, clock: Clock, learnt: Clock) -> Clock:
        """`learnt` is ahead of `clock` for the streams whose flags were seen. What they follow counts too."""
        for stream, time in zip(self.streams, learnt, strict=False):
            if time > time_in(clock, stream.number):
                clock = joined(
                    clock, [*stream.clock[: stream.number], time, *stream.clock[stream.number + 1 :]]
                )
        return clock

    def everything(self) -> Moment:
        return Moment([each.time for each in self.streams])

    def _catch_up(self, stream: Stream) -> None:
        self._learn(stream, self.host)
        if stream.is_blocking or stream is self.legacy:
            self._learn(stream, self.legacy.whole_clock if stream.is_blocking else self._blocking)

    def _learn(self, stream: Stream, clock: Clock) -> None:
        stream.clock, stream.early_clock = joined(stream.clock, clock), joined(stream.early_clock, clock)

    def _publish(self, stream: Stream) -> None:
        if stream.is_blocking:
            self._blocking = joined(self._blocking, stream.whole_clock)
