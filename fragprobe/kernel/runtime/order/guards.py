"""Protect the program's pages that unfinished work uses. The other end is cuda/runtime/guards.cpp."""

import mmap
from dataclasses import dataclass, field

from fragprobe.kernel.runtime.channel import Channel
from fragprobe.kernel.runtime.order.clocks import time_in
from fragprobe.machine.footprints import Clock, Touched
from fragprobe.machine.memory import GlobalMemory
from fragprobe.machine.shadows import Allocation
from fragprobe.ptx.types import round_up

NO_ACCESS, READ_ONLY, OPEN = 0, mmap.PROT_READ, mmap.PROT_READ | mmap.PROT_WRITE


@dataclass
class Guard:
    allocation: Allocation
    start: int
    end: int
    protection: int = READ_ONLY
    is_whole: bool = False
    """Whether all of its pages still have that protection."""
    awaited: dict[int, int] = field(default_factory=dict)
    """For each stream, the time of the latest work that uses it."""


class Guards:
    def __init__(self, host: Channel, memory: GlobalMemory) -> None:
        self._host, self._memory = host, memory
        self._guards: dict[int, Guard] = {}
        self._foreign: dict[int, Guard] = {}
        """Those of the program's own memory again. Both are by the allocation's address."""

    def of(self, allocation: Allocation) -> Guard | None:
        return self._guards.get(allocation.start)

    def add(self, touched: Touched, stream: int, time: int) -> None:
        allocation, start, end, is_written = touched
        is_foreign = self._memory.find(allocation.start) is None
        if is_foreign:  # its outer pages may hold anything else, such as the heap's own records
            start = max(start, round_up(allocation.start, mmap.PAGESIZE))
            end = min(end, allocation.end & -mmap.PAGESIZE)
        if start >= end:
            return
        guard = self._guards.setdefault(allocation.start, Guard(allocation, start, end))
        if is_foreign:
            self._foreign[allocation.start] = guard
        guard.awaited[stream] = time
        wanted = min(start, guard.start), max(end, guard.end), NO_ACCESS if is_written else guard.protection
        if wanted != (guard.start, guard.end, guard.protection) or not guard.is_whole:
            guard.start, guard.end, guard.protection = wanted
            guard.is_whole = True
            self._host.protect(guard.start, guard.end - guard.start, guard.protection)
            self._host.before_access = self._open_for_runtime

    def set(self, guard: Guard, start: int, end: int, protection: int) -> None:
        """Of some of its pages."""
        guard.is_whole = False
        start, end = max(start & -mmap.PAGESIZE, guard.start), min(end, guard.end)
        if start < end and not self._host.try_to_protect(start, end - start, protection):
            self._host.protect(guard.start, guard.end - guard.start, OPEN)  # it has too many mappings

    def lift(self, address: int) -> None:
        self._foreign.pop(address, None)
        if guard := self._guards.pop(address, None):
            self._host.protect(guard.start, guard.end - guard.start, OPEN)
        if not self._guards:
            self._host.before_access = None

    def lift_finished(self, host: Clock) -> None:
        for address, guard in list(self._guards.items()):
            if all(time <= time_in(host, stream) for stream, time in guard.awaited.items()):
                self.lift(address)

    def _open_for_runtime(self, address: int, size: int) -> None:
        """A call's results and arguments travel through a socket, which fails on a protected page."""
        allocation = self._memory.find(address)
        for guard in [self.of(allocation)] if allocation else self._foreign.values():
            if guard and address < guard.end and guard.start < address + size:
                self.set(guard, address, address + size, OPEN)
