"""Run the threads of a batch.

Work goes in *rounds*. In a round, the group that is earliest in the program runs until it exits, must
wait, or is only polling, and groups that meet are merged. When none is left, the waiting groups are asked
again, and the polling ones get another turn.
"""

from collections.abc import Callable, Iterable
from time import monotonic

import numpy as np

from fragprobe.ptx import stalls
from fragprobe.ptx.batch import Batch
from fragprobe.ptx.errors import LimitReached
from fragprobe.ptx.registers import SelectedRegisters
from fragprobe.ptx.skips import Skips
from fragprobe.ptx.step import Step
from fragprobe.ptx.threads import Frame, Group, ThreadSet
from fragprobe.ptx.types import Mask

_LONGEST_TURN = 512
"""After this many iterations a loop lets the others run, even if it seems to be working."""

Groups = dict[tuple[int, ...], Group]
"""By position."""


class Scheduler:
    def __init__(self, batch: Batch, on_loop: Callable[[], None]) -> None:
        self.batch = batch
        self._on_loop = on_loop
        self.idleness = stalls.Idleness(batch)
        self._skips = Skips(batch)
        self._iterations = 0
        self._seen = (0, 0)
        """The batch's changes and polls at the end of the last iteration of any loop."""

        frame = Frame(batch.device.code(batch.launch.kernel.function), batch.size)
        batch.local.reserve(frame.local_end)
        everyone = Group(ThreadSet(batch, np.flatnonzero(batch.alive)), frame, 0)
        self._ready: Groups = {everyone.position: everyone}
        self._waiting: Groups = {}
        self._polling: Groups = {}
        everyone.enter_function()

    def run(self) -> bool:
        """True once all threads have exited. False if they only poll memory, for other blocks to change."""
        while True:
            while self._ready:
                self._advance(self._ready.pop(min(self._ready)))
            if not self._waiting and not self._polling:
                return True
            if not self._start_round():
                return False

    def endless_polling(self, unstarted: int) -> LimitReached:
        """The error for a batch that has stepped aside, and that no other will help."""
        return stalls.endless_polling(list(self._ready.values()), list(self._waiting.values()), unstarted)

    def _start_round(self) -> bool:
        idleness = self.idleness
        idleness.end_round([*self._waiting.values(), *self._polling.values()])
        self._ready, self._polling = self._polling, {}
        waiting, self._waiting = list(self._waiting.values()), {}
        passed = [self._attempt(group) for group in waiting]
        if not any(passed):
            impatient = [group for group in self._waiting.values() if stalls.may_give_up(group)]
            if not (self._ready or impatient) or (impatient and idleness.is_deadlock):
                raise stalls.deadlock(list(self._waiting.values()))
            if idleness.rounds or not self._ready:
                for group in impatient:
                    self._execute(self._waiting.pop(group.position))
        return not idleness.waits_for_memory

    def _advance(self, group: Group) -> None:
        """Run a group up to the next place at which it might part, wait or meet another."""
        steps, registers = group.frame.code.steps, group.registers
        step = steps[group.index]
        while step.is_plain:
            self._run(group, step)
            for register in step.dead:
                registers.pop(register, None)
            group.index += 1
            step = steps[group.index]

        if step.guard:
            for watcher in self.batch.watchers:
                watcher.before_guard(group)
        chosen = step.guard(group) if step.guard else True
        if (chosen := _simplified(chosen)) is False:
            self._step_over(group)
        elif chosen is True:
            self._reach(group)
        elif step.wait or step.successors is not None:
            taking, skipping = group.split(chosen)
            self._step_over(skipping)
            self._reach(taking)
        else:
            self._execute_for_some(group, chosen)

    def _reach(self, group: Group) -> None:
        """A group does not overtake others that wait for an mbarrier. It could complete two phases before
        they were asked again, and they would miss both, since they know a phase only by its parity.
        """
        self._skips.notice(group, self._waiting.values())
        if stalls.may_give_up(group) and any(map(stalls.may_give_up, self._waiting.values())):
            _add(self._waiting, group)
        else:
            self._attempt(group)

    def _attempt(self, group: Group) -> bool:
        """Execute a step for the threads that need not wait. Returns whether there were any."""
        wait = group.step.wait
        ready = _simplified(wait.ready(group)) if wait else True
        if ready is False:
            _add(self._waiting, group)
            return False
        if ready is not True:
            group, others = group.split(ready)
            _add(self._waiting, others)
        self._execute(group)
        return True

    def _execute(self, group: Group) -> None:
        step = group.step
        if step.successors is None:
            self._run(group, step)
            self._step_over(group)
            return
        self._begin(group)
        origin, frame = group.position, group.frame
        following = step.run(group) or ()
        if not following:
            self._skips.check_exit(group, self._waiting.values())
        for each in following:
            if each.frame is not frame:
                self._check_limits(following)
            if each.frame is frame and each.position <= origin and self._must_yield(following):
                _add(self._polling, each)
            else:
                _add(self._ready, each)

    def _execute_for_some(self, group: Group, chosen: Mask) -> None:
        """A guarded instruction that neither jumps nor waits does not part the group."""
        some, step = group.select(chosen), group.step
        assert isinstance(some.registers, SelectedRegisters)
        self._run(some, step)
        for register in step.writes:
            merged = np.array(group.spread(group.registers[register]))
            merged[some.registers.places] = some.registers[register]
            group.registers[register] = merged
        self._step_over(group)

    def _run(self, group: Group, step: Step) -> None:
        self._begin(group)
        step.run(group)
        for watcher in self.batch.watchers:
            watcher.after_step(group)

    def _begin(self, group: Group) -> None:
        batch = self.batch
        batch.running = group
        batch.steps_begun += 1
        for watcher in batch.watchers:
            watcher.before_step(group)

    def _step_over(self, group: Group) -> None:
        for register in group.step.dead:
            group.registers.pop(register, None)
        group.index += 1
        # A loop's last block can stand just before its first, and then an iteration ends with no jump.
        rank = group.frame.code.flow.rank
        ends_iteration = rank[group.index] <= rank[group.index - 1]
        _add(self._polling if ends_iteration and self._must_yield([group]) else self._ready, group)

    def _must_yield(self, running: Iterable[Group]) -> bool:
        """At the end of an iteration: whether it only polled, or the loop has had its share of time."""
        self._check_limits(running)
        batch, (changes, polls) = self.batch, self._seen
        self._seen = (batch.changes, batch.memory_polls + batch.clock_polls)
        self._iterations += 1
        return (self._seen[0] == changes and self._seen[1] != polls) or self._iterations % _LONGEST_TURN == 0

    def _check_limits(self, running: Iterable[Group]) -> None:
        self._on_loop()
        launch = self.batch.launch
        if self.batch.steps_begun > launch.max_steps:
            limit = f"after {launch.max_steps:,} instructions"
        elif monotonic() > launch.deadline:
            limit = "at the time limit"
        else:
            return
        groups = [*running, *self._ready.values(), *self._polling.values()]
        account, sites = stalls.whereabouts(groups, list(self._waiting.values()))
        raise LimitReached(f"The kernel was still running {limit}. {account}", sites)


def _add(groups: Groups, group: Group) -> None:
    position = group.position
    groups[position] = groups[position].merge(group) if position in groups else group


def _simplified(chosen: Mask | bool) -> Mask | bool:
    """True for all threads and False for none."""
    if isinstance(chosen, bool):
        return chosen
    count = np.count_nonzero(chosen)
    return chosen if 0 < count < len(chosen) else bool(count)
