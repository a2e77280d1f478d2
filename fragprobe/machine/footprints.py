"""Compare the bytes that a piece of work touches with those of earlier work. See `records/footprints.py`."""

from collections.abc import Iterator, Sequence, Sized
from itertools import chain
from typing import NamedTuple
from weakref import finalize

import numpy as np

from fragprobe.machine.c import Longs, record
from fragprobe.machine.loader import core
from fragprobe.machine.memory import GlobalMemory
from fragprobe.machine.records.footprints import PAGE_BITS, UNWRITTEN_WORD, Followed, History, Reach, Work
from fragprobe.machine.records.program import Region
from fragprobe.machine.rows import Rows
from fragprobe.machine.shadows import Allocation
from fragprobe.ptx.types import Array

Clock = Sequence[int]
"""For each stream, the time up to which its work is sure to have ended. Missing ones are 0."""

_WORDS_AT_ONCE = 1 << 14


class Turn(NamedTuple):
    """The place of a piece of work in the order."""

    stream: int
    time: int
    clock: Clock
    early_clock: Clock | None = None
    """Of a launch that may start early: what it follows until `griddepcontrol.wait`."""
    overtakes_reads: bool = False
    """Whether what it does not yet follow may still be reading, and not only have writes on their way."""


class Access(NamedTuple):
    author: int
    stream: int
    site: int
    is_write: bool


class Conflict(NamedTuple):
    earlier: Access
    later: Access
    address: int
    is_early: bool
    """Whether only a `griddepcontrol.wait` is missing."""


class Touched(NamedTuple):
    """Memory that the host can reach, from the first page that some work touched to the last."""

    allocation: Allocation
    start: int
    end: int
    is_written: bool


class Footprints:
    def __init__(self, memory: GlobalMemory, streams: Sized) -> None:
        """There may be more `streams` later."""
        self._memory, self._streams = memory, streams
        self.work = record(Work)
        self._own = self.work.own
        self._clocks = np.zeros((3, 0), np.int64)
        self._histories: dict[int, History] = {}
        self._shared: dict[int, tuple[Allocation, Region]] = {}
        self._foreign: dict[int, Allocation] = {}
        """The host's own memory that it has pinned. All three are by the allocation's address."""
        self._unwritten: dict[int, tuple[Array, int]] = {}
        """The words of each large allocation that may have unwritten ones, and the place of one."""
        finalize(self, _destroy, self._histories)

    @property
    def has_shared_memory(self) -> bool:
        return bool(self._shared)

    def share(self, allocation: Allocation, is_unwritten: bool) -> None:
        """The host can touch it. It may be the host's own, which only copies reach."""
        start, size = allocation.start, allocation.size
        if self._memory.find(start):
            region = self._memory.shadows.region(start)
        else:
            region, self._foreign[start] = record(Region, start=start, end=start + size), allocation
        if not (history := History(core().create_history(self.work.address, region.address))):
            raise MemoryError
        history.is_shared, history.has_unwritten_words = True, is_unwritten
        self._histories[start], self._shared[start] = history, (allocation, region)
        if is_unwritten:
            self._memory.shadows.forget_contents(start)
            words = self._memory.view(start, size + -size % 4).view(np.uint32)
            words[:] = UNWRITTEN_WORD
            if len(words) >= _WORDS_AT_ONCE:
                self._unwritten[start] = words, 0

    def notice_what_is_written(self) -> None:
        """Before a launch. An allocation that is all written needs no shadow, which makes loads cheaper."""
        for start, (words, place) in list(self._unwritten.items()):
            if words[place] == UNWRITTEN_WORD or self._memory.shadows.has_leftovers(start):
                continue
            for first in chain(range(place, len(words), _WORDS_AT_ONCE), range(0, place, _WORDS_AT_ONCE)):
                if (found := words[first : first + _WORDS_AT_ONCE] == UNWRITTEN_WORD).any():
                    self._unwritten[start] = words, first + int(found.argmax())
                    break
            else:
                del self._unwritten[start]
                self._memory.shadows.count_as_written(start)

    def forget(self, address: int) -> None:
        """An allocation that is being freed."""
        self._shared.pop(address, None)
        self._unwritten.pop(address, None)
        self._foreign.pop(address, None)
        if history := self._histories.pop(address, None):
            core().destroy_history(history.address)

    def allocation_at(self, address: int) -> Allocation | None:
        foreign = (each for each in self._foreign.values() if each.start <= address < each.end)
        return self._memory.find(address) or next(foreign, None)

    def is_shared(self, allocation: Allocation) -> bool:
        return allocation.start in self._shared

    def begin(
        self,
        turn: Turn,
        finished: Clock,
        author: int = 0,
        followed: Followed | None = None,
        reach: Reach = Reach.NOBODY,
        is_fenced: bool = False,
    ) -> None:
        """`finished` is the host's clock. Work that is `followed` leaves marks, and other work only looks.

        `reach` is for work that is no launch. Fenced work can be ordered by a flag, if the other side is too.
        """
        work, early = self.work, turn.early_clock
        if len(self._streams) > self._clocks.shape[1]:
            self._clocks = np.zeros((3, 2 * len(self._streams)), np.int64)
            work.clock, work.early_clock, work.finished = map(Longs, self._clocks)
        self._clocks.fill(0)
        times = self._clocks.data
        for row, clock in enumerate((turn.clock, early or (), finished)):
            for stream, time in enumerate(clock):
                times[row, stream] = time
        marking = followed or Followed.NONE, followed is not None, reach, is_fenced
        core().begin_work(work.address, *turn[:2], author, *marking, early is not None, turn.overtakes_reads)

    def touch(self, allocation: Allocation, rows: Rows, is_write: bool, is_plain: bool = False) -> None:
        """For work that is no launch. A plain write is one that is made between this and `end`."""
        shared = self._shared.get(allocation.start)
        region = shared[1] if shared else self._memory.shadows.region(allocation.start)
        self._own.is_write = is_write
        self._own.is_plain_write = is_write and is_plain and allocation.start not in self._foreign
        core().mark_rows(self.work.address, region.address, *rows)
        if region.history:
            self._histories[allocation.start] = region.history

    def end(self) -> list[Touched]:
        if self.work.overwrites:
            core().end_work(self.work.address)
        if self.work.is_out_of_memory:
            raise MemoryError
        touched, history = [], self.work.touched
        while history:
            self._histories[history.start] = history
            if shared := self._shared.get(history.start):
                start, end = history.lowest << PAGE_BITS, history.highest + 1 << PAGE_BITS
                touched.append(Touched(shared[0], start, end, bool(history.is_written)))
            history = history.following
        return touched

    @property
    def clock(self) -> Clock:
        """That of the latest work, with what it has learnt from flags."""
        times: list[int] = self._clocks[0].tolist()
        return times

    def conflicts(self) -> list[Conflict]:
        """Of the latest work, by address."""
        return sorted(self._conflicts(), key=lambda each: (each.address, each))

    def _conflicts(self) -> Iterator[Conflict]:
        for clash in self.work.clashes.each(self.work.clash_count):
            mark = clash.earlier
            yield Conflict(
                Access(mark.author, mark.stream, mark.site, bool(mark.is_write)),
                Access(self._own.author, self._own.stream, clash.site, bool(clash.is_write)),
                clash.start,
                bool(mark.time <= self._clocks[0, mark.stream]),
            )


def _destroy(histories: dict[int, History]) -> None:
    for history in histories.values():
        core().destroy_history(history.address)
