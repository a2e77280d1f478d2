"""A record of the calls that failed, and of the program's reads of its last error."""

from dataclasses import dataclass, field
from typing import NamedTuple

from fragprobe.kernel.runtime.status import AnyStatus, Status

Addresses = tuple[int, ...]
"""The return addresses of a call, innermost first."""


class FailedCall(NamedTuple):
    status: AnyStatus
    stack: Addresses
    thread: int
    kernel: str | None = None
    """Set for a launch. It is empty if the function was no kernel."""
    has_chevrons: bool = False
    """A launch with <<< >>> returns nothing to the program."""


class LastErrorRead(NamedTuple):
    status: Status
    stack: Addresses


@dataclass
class Failure:
    """One failed call, with its repeats."""

    reason: str
    precedes_findings: bool
    count: int = 0
    later_reads: set[LastErrorRead] = field(default_factory=set)
    """Since it first failed, so a program that has noticed it once is not told of the repeats."""


class Failures:
    def __init__(self) -> None:
        self.calls: dict[FailedCall, Failure] = {}
        self._uncleared: dict[int, set[FailedCall]] = {}
        """By thread: what has failed since the last error was cleared."""

    def add(self, call: FailedCall, reason: str, precedes_findings: bool, sets_last_error: bool) -> None:
        self.calls.setdefault(call, Failure(reason, precedes_findings)).count += 1
        if sets_last_error:
            self._uncleared.setdefault(call.thread, set()).add(call)

    def add_read(self, thread: int, read: LastErrorRead) -> None:
        for call in self._uncleared.get(thread, ()):
            self.calls[call].later_reads.add(read)

    def clear_last_error(self, thread: int) -> None:
        self._uncleared.pop(thread, None)
