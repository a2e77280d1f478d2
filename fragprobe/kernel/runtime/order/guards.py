"""Protect the program's pages that unfinished work uses. The other end is cuda/runtime/guards.cpp."""

import mmap
from bisect import bisect_left, insort
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from fragprobe.kernel.runtime.channel import Channel
from fragprobe.kernel.runtime.order.clocks import time_in
from fragprobe.machine.footprints import Clock, Touched
from fragprobe.machine.memory import GlobalMemory
from fragprobe.machine.shadows import Allocation
from fragprobe.ptx.types import round_up

NO_ACCESS, READ_ONLY, OPEN = 0, mmap.PROT_READ, mmap.PROT_READ | mmap.PROT_WRITE
_MOST_USES = 32
"""Of one allocation. Beyond that, those of each stream are merged."""


class _Use(NamedTuple):
    """Pages that a stream's work touches."""

    protection: int
    stream: int
    start: int
    end: int


@dataclass
class Guard:
    allocation: Allocation
    start: int
    end: int
    """No page outside these bounds is protected."""
    uses: dict[_Use, int] = field(default_factory=dict)
    """With the time of the latest such work."""
    in_force: set[_Use] = field(default_factory=set)
    """Those of whose pages none has been opened since."""


class Guards:
    def __init__(self, host: Channel, memory: GlobalMemory) -> None:
        self._host, self._memory = host, memory
        self._guards: dict[int, Guard] = {}
        self._foreign: dict[int, Guard] = {}
        """Those of the program's own memory again."""
        self._spared: dict[int, list[int]] = {}
        """Pages that stay open, in order. All three are by the allocation's address."""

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
        if not (guard := self.of(allocation)):
            guard = self._guards[allocation.start] = Guard(allocation, start, end)
            self._host.before_access = self._open_for_runtime
            if is_foreign:
                self._foreign[allocation.start] = guard
        use = _Use(NO_ACCESS if is_written else READ_ONLY, stream, start, end)
        guard.uses[use] = time
        if use not in guard.in_force:
            guard.in_force.add(use)
            guard.start, guard.end = min(start, guard.start), max(end, guard.end)
            self._protect(guard, start, end, use.protection)
            if len(guard.uses) > _MOST_USES:
                _merge_uses(guard)

    def set(self, guard: Guard, start: int, end: int, protection: int) -> None:
        """Of some of its pages."""
        guard.in_force.clear()
        start, end = max(start & -mmap.PAGESIZE, guard.start), min(end, guard.end)
        for first, last in self._without_spared(guard, start, end):
            if not self._host.try_to_protect(first, last - first, protection):
                self._host.protect(guard.start, guard.end - guard.start, OPEN)  # it has too many mappings

    def restore(self, guard: Guard, start: int, end: int) -> None:
        """Give some pages the protection that unfinished work needs."""
        self._protect(guard, start, end, OPEN)

    def spare(self, guard: Guard, page: int) -> None:
        """For as long as the allocation lasts."""
        self.set(guard, page, page + mmap.PAGESIZE, OPEN)
        insort(self._spared.setdefault(guard.allocation.start, []), page)

    def forget(self, address: int) -> None:
        self._spared.pop(address, None)
        self._lift(address)

    def lift_finished(self, host: Clock) -> None:
        for address, guard in list(self._guards.items()):
            finished = [use for use, time in guard.uses.items() if time <= time_in(host, use.stream)]
            if len(finished) == len(guard.uses):
                self._lift(address)
                continue
            for use in finished:
                del guard.uses[use]
                guard.in_force.discard(use)
            for use in finished:
                self.restore(guard, use.start, use.end)

    def _lift(self, address: int) -> None:
        self._foreign.pop(address, None)
        if guard := self._guards.pop(address, None):
            self._host.protect(guard.start, guard.end - guard.start, OPEN)
        if not self._guards:
            self._host.before_access = None

    def _protect(self, guard: Guard, start: int, end: int, protection: int) -> None:
        """And more strictly where other work needs that."""
        stricter = sorted((use for use in guard.uses if use.protection < protection), reverse=True)
        for use in (_Use(protection, 0, start, end), *stricter):
            for first, last in self._without_spared(guard, max(start, use.start), min(end, use.end)):
                self._host.protect(first, last - first, use.protection)

    def _without_spared(self, guard: Guard, start: int, end: int) -> Iterator[tuple[int, int]]:
        spared = self._spared.get(guard.allocation.start, [])
        for page in (*spared[bisect_left(spared, start) : bisect_left(spared, end)], end):
            if start < page:
                yield start, page
            start = page + mmap.PAGESIZE

    def _open_for_runtime(self, address: int, size: int) -> None:
        """A call's results and arguments travel through a socket, which fails on a protected page."""
        allocation = self._memory.find(address)
        for guard in [self.of(allocation)] if allocation else self._foreign.values():
            if guard and address < guard.end and guard.start < address + size:
                self.set(guard, address, address + size, OPEN)


def _merge_uses(guard: Guard) -> None:
    merged: dict[tuple[int, int], tuple[int, int, int]] = {}
    for use, time in guard.uses.items():
        start, end, latest = merged.get(use[:2], (use.start, use.end, time))
        merged[use[:2]] = min(start, use.start), max(end, use.end), max(latest, time)
    guard.uses = {_Use(*key, start, end): time for key, (start, end, time) in merged.items()}
    guard.in_force.clear()
