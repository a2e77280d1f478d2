"""Find the launches, copies and host accesses that conflict, and that nothing orders.

Work runs at once, in the order of the calls. This judges whether the program was entitled to rely on that.
"""

import mmap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from fragprobe.findings.unordered import Party, word_conflict
from fragprobe.ir.codes import Code, Order, Scope
from fragprobe.kernel.runner import Runner
from fragprobe.kernel.runtime.channel import Channel
from fragprobe.kernel.runtime.order.clocks import Clocks, Moment, Stream, time_in
from fragprobe.kernel.runtime.order.guards import OPEN, READ_ONLY, Guard, Guards
from fragprobe.machine.encoding import EncodedProgram
from fragprobe.machine.footprints import Access, Conflict, Footprints, Turn
from fragprobe.machine.launch import Launch
from fragprobe.machine.records.footprints import Followed, Reach
from fragprobe.machine.rows import Rows
from fragprobe.machine.shadows import Allocation
from fragprobe.ptx.errors import CannotRun, Finding, Stack

Addresses = tuple[int, ...]
NameCall = Callable[[Addresses, str], tuple[str, Stack]]
"""From a call's return addresses, and its kernel's name if it has one: its own name and its lines."""

_MOST_STEPS, _STEPS_FOR_EACH_WORK = 1 << 13, 16
"""The host's accesses to the free bytes of a page in use take a signal each, so only so many are followed."""
_OPENED_AT_ONCE = 1 << 20


class Verdict(IntEnum):
    """On an access by the host that faulted. See guards.cpp."""

    CRASH = 0
    REPEAT = 1
    STEP = 2


class HostAccess(NamedTuple):
    """One that faulted on a protected page. What takes time to find out is a function."""

    thread: int
    address: int
    is_write: bool
    is_on_lock: bool
    """Whether it may be to a mutex or the like, which the system must be able to read."""
    size: Callable[[], int]
    stack: Callable[[], Addresses]


class _Author(NamedTuple):
    addresses: Addresses
    program: EncodedProgram | None = None
    is_host: bool = False
    name: str = ""
    """Of work that has no call of CUDA's."""


class Checker:
    def __init__(self, runner: Runner, host: Channel, name_call: NameCall) -> None:
        self.clocks = Clocks()
        self._runner, self._host, self._name_call = runner, host, cache(name_call)
        self._footprints, self._guards = (
            Footprints(runner.device.memory, self.clocks.streams),
            Guards(host, runner.device.memory),
        )
        self._followed = Followed.NONE
        self._numbers: dict[_Author, int] = {}
        self._authors: list[_Author] = []
        self._traits = cache(_traits)
        self._steps_left = _MOST_STEPS
        self._stepping: dict[int, list[tuple[Guard, int]]] = {}
        """By thread: the addresses whose pages are open for one instruction."""

    def expect(self, other_streams: bool, programmatic_launches: bool) -> None:
        """What later work may overtake must leave marks, before it is known whether any does."""
        if other_streams:
            self._followed = Followed.ALL
        elif programmatic_launches and not self._followed:
            self._followed = Followed.WRITES

    @property
    def follows_all_work(self) -> bool:
        return self._followed == Followed.ALL

    def share(self, allocation: Allocation, is_unwritten: bool = False) -> None:
        """The host can touch this memory."""
        self._footprints.share(allocation, is_unwritten)

    def forget(self, address: int) -> None:
        """Before an allocation is freed."""
        self._guards.forget(address)
        self._footprints.forget(address)

    def wait(self, moment: Moment) -> None:
        """The host has."""
        self.clocks.wait(moment)
        self._guards.lift_finished(self.clocks.host)

    def wait_for(self, stream: Stream | None) -> None:
        """Or for the whole device."""
        if self._is_needed:
            self.wait(self.clocks.now(stream) if stream else self.clocks.everything())

    def launch(self, stream: Stream, launch: Launch, is_programmatic: bool) -> Finding | None:
        """As `Runner.run`."""
        self.expect(stream is not self.clocks.legacy, is_programmatic)
        if not self._is_needed:
            return self._runner.run(launch)
        launch = self._runner.adjust(launch)
        program = self._runner.device.program_of(launch)
        triggers, is_fenced = self._traits(program)
        followed = Followed.ALL if triggers and self._followed else self._followed
        self._runner.device.memory.shadows.drop_overwritten_leftovers()
        self._footprints.notice_what_is_written()
        turn = self.clocks.begin(stream, True, is_programmatic)
        author = self._number(_Author(self._host.stack(is_needed_again=True), program))
        self._footprints.begin(turn, self.clocks.host, author, followed, is_fenced=is_fenced)
        # Such a launch would learn from flags or wait for the one before, which a list of its marks does not
        # show.
        is_beside_others = is_fenced and any(
            each.time > time_in(turn.clock, each.number) + (each is stream) for each in self.clocks.streams
        )
        launch.may_be_answered = not (triggers or is_beside_others) and turn.early_clock is None
        launch.work, is_first = self._footprints.work, not self._runner.result.findings
        try:
            fault = self._runner.run_adjusted(launch)
        except CannotRun:  # a later test must not inherit its writes
            self._footprints.end()
            raise
        if is_fenced:
            turn = turn._replace(clock=self.clocks.after_flags(turn.clock, self._footprints.clock))
        self.clocks.end_kernel(stream, turn, triggers, launch.work.waits_before_trigger)
        self._end(turn, is_first)
        return fault

    @contextmanager
    def transfer(
        self,
        stream: Stream,
        read: Iterable[Rows],
        written: Iterable[Rows],
        is_awaited: bool,
        name: str = "",
        is_plain: bool = True,
    ) -> Iterator[None]:
        """Round a copy or a fill. `is_awaited` says whether its call returns only once it has ended."""
        turn = self._begin(stream, read, written, leaves_marks=not is_awaited, is_plain=is_plain, name=name)
        try:
            yield
        except Exception:  # as in `launch`
            if turn:
                self._footprints.end()
            raise
        if turn:
            self._end(None if is_awaited else turn)
        if is_awaited:
            self.wait_for(stream)

    def allocate(self, stream: Stream, address: int) -> None:
        """In the order of a stream. It counts as a write, since earlier work may still use the memory."""
        self._claim(stream, address, leaves_marks=True)

    def free(self, stream: Stream, address: int) -> None:
        """The same, since later work may be given the memory."""
        self._claim(stream, address, leaves_marks=False)

    def host_touched(self, access: HostAccess) -> Verdict:
        thread, address, is_write, is_on_lock, size, stack = access
        allocation = self._footprints.allocation_at(address & -mmap.PAGESIZE)
        if not allocation or not self._footprints.is_shared(allocation):
            return Verdict.CRASH
        guard, page = self._guards.of(allocation), address & -mmap.PAGESIZE
        if not guard or not guard.start <= address < guard.end:
            return Verdict.CRASH
        if is_on_lock:
            self._guards.spare(guard, page)
            return Verdict.REPEAT
        end = self._end_of_free_pages(guard, page, is_write)
        # An access that faults at the start of a page may have begun on the one before.
        is_whole = end == page and (address > page or address == allocation.start)
        if conflicts := self._look(guard, address, size() if is_whole else 1, is_write, Reach.HOST):
            later = Access(self._number(_Author(stack(), is_host=True)), 0, 0, is_write)
            is_accepted = self._report([each._replace(later=later) for each in conflicts])
            if is_accepted and self._steps_left:  # another line may race for the same memory
                return self._step(thread, guard, page)
            self._guards.set(guard, guard.start, guard.end, OPEN)
        elif end > page:
            self._guards.set(guard, page, end, OPEN if is_write else READ_ONLY)
        elif self._steps_left:
            return self._step(thread, guard, page)
        else:
            self._guards.set(guard, page, page + mmap.PAGESIZE, OPEN)
            self._look(guard, page, mmap.PAGESIZE, False, Reach.HOST)  # it may now read any flag unseen
        return Verdict.REPEAT

    def _step(self, thread: int, guard: Guard, page: int) -> Verdict:
        """Open a page for one instruction."""
        self._guards.set(guard, page, page + mmap.PAGESIZE, OPEN)
        self._steps_left -= 1
        self._stepping.setdefault(thread, []).append((guard, page))
        return Verdict.STEP

    def host_stepped(self, thread: int) -> None:
        for guard, page in self._stepping.pop(thread, ()):
            if self._guards.of(guard.allocation) is guard:
                self._guards.restore(guard, page, page + mmap.PAGESIZE)

    @property
    def _is_needed(self) -> bool:
        return bool(self._followed) or self._footprints.has_shared_memory

    def _number(self, author: _Author) -> int:
        if author not in self._numbers:
            self._numbers[author] = len(self._authors)
            self._authors.append(author)
        return self._numbers[author]

    def _claim(self, stream: Stream, address: int, leaves_marks: bool) -> None:
        allocation = self._footprints.allocation_at(address)
        assert allocation
        if self._begin(stream, (), [Rows(address, allocation.size)], leaves_marks, is_plain=False):
            self._end(None)

    def _begin(
        self,
        stream: Stream,
        read: Iterable[Rows],
        written: Iterable[Rows],
        leaves_marks: bool,
        is_plain: bool,
        name: str = "",
    ) -> Turn | None:
        self.expect(stream is not self.clocks.legacy, False)
        if not self._is_needed:
            return None
        self._runner.device.memory.shadows.drop_overwritten_leftovers()
        footprints, turn = self._footprints, self.clocks.begin(stream)
        author = self._number(_Author(self._host.stack(is_needed_again=True), name=name))
        footprints.begin(turn, self.clocks.host, author, self._followed if leaves_marks else None)
        for side, is_write in ((read, False), (written, True)):
            for rows in side:
                self._host.check_deadline()
                allocation = footprints.allocation_at(rows.lowest)
                if allocation and (self._followed == Followed.ALL or footprints.is_shared(allocation)):
                    footprints.touch(allocation, rows, is_write, is_plain)
        self.clocks.end(stream, turn)
        return turn

    def _end(self, unfinished: Turn | None, is_cause: bool = False) -> None:
        """Report the work's races, and guard its pages unless the host has waited for it."""
        self._steps_left = min(_MOST_STEPS, self._steps_left + _STEPS_FOR_EACH_WORK)
        for touched in self._footprints.end():
            if unfinished:
                self._guards.add(touched, unfinished.stream, unfinished.time)
        if self._footprints.work.clash_count:
            self._report(self._footprints.conflicts(), is_cause)

    def _look(self, guard: Guard, start: int, size: int, is_write: bool, reach: Reach) -> list[Conflict]:
        """What an access by the host would conflict with. One with `Reach.HOST` also learns from flags."""
        footprints, host = self._footprints, self.clocks.host
        footprints.begin(Turn(0, 0, host), host, reach=reach, is_fenced=reach == Reach.HOST and not is_write)
        footprints.touch(guard.allocation, Rows(start, min(size, guard.allocation.end - start)), is_write)
        self.clocks.wait(Moment(self.clocks.after_flags(host, footprints.clock)))
        return footprints.conflicts()

    def _end_of_free_pages(self, guard: Guard, page: int, is_write: bool) -> int:
        for size in (mmap.PAGESIZE, _OPENED_AT_ONCE):
            if conflicts := self._look(guard, page, size, is_write, Reach.NOBODY):
                return conflicts[0].address & -mmap.PAGESIZE
        return page + _OPENED_AT_ONCE

    def _report(self, conflicts: Sequence[Conflict], is_cause: bool = False) -> bool:
        """One for each pair of calls and allocation, as those need one wait. Returns if all are accepted."""
        result, seen = self._runner.result, set[object]()
        for conflict in conflicts:
            allocation = self._footprints.allocation_at(conflict.address)
            assert allocation
            if (key := (conflict.earlier.author, allocation)) not in seen:
                later, earlier = self._party(conflict.later), self._party(conflict.earlier)
                finding, result.kernel = word_conflict(conflict, later, earlier, allocation), later.kernel
                result.add_finding(finding, is_cause)
                result.kernel = None
                if not result.acceptances_of(finding):
                    seen.add(key)
        return not seen

    def _party(self, access: Access) -> Party:
        addresses, program, is_host, name = self._authors[access.author]
        kernel = program.program.kernel.function.name if program else None
        call, lines = self._name_call(addresses, kernel or "")
        stream = None if is_host else self.clocks.streams[access.stream].name
        return Party(name or call, lines, stream, kernel, program.place(access.site) if program else None)


def _traits(program: EncodedProgram) -> tuple[bool, bool]:
    """Whether a kernel can let the next start early, and whether it can order its accesses round a flag."""
    operations = program.program.operations
    triggers = any(each.code == Code.GRID_DEPENDENCY and not each.mode for each in operations)
    accesses = (each for each in operations if each.code in (Code.FENCE, Code.LOAD, Code.STORE, Code.ATOMIC))
    return triggers, any(each.order > Order.RELAXED and each.scope >= Scope.DEVICE for each in accesses)
