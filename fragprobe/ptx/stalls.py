"""Notice that threads will never go on, and say who waits for what."""

from collections import Counter
from collections.abc import Sequence

from fragprobe.ptx.batch import Batch
from fragprobe.ptx.errors import Finding, KernelFault, LimitReached, Site
from fragprobe.ptx.threads import Group

_PATIENCE = 8
"""Rounds in which nothing changes are common, so only a longer run of them is looked into."""
_REPEATS = 48
"""The clock doubles its stride in each idle round, so after this many any timer has run out."""
_MOST_STATES = 4096
_MOST_PLACES = 8


class Idleness:
    """Watches the rounds in which no thread changes anything that another could see."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self.rounds = 0
        self._changes, self._polls = -1, 0
        self._states: Counter[int] = Counter()
        self.is_stuck = False
        """Whether the threads keep returning to the same state."""

    def end_round(self, groups: Sequence[Group]) -> None:
        batch = self._batch
        if batch.changes != self._changes:
            self.rounds, self._changes, self.is_stuck = 0, batch.changes, False
            self._states.clear()
            return
        self.rounds += 1
        if self.rounds <= _PATIENCE:
            self._polls = batch.memory_polls
            return
        if self.rounds <= _PATIENCE + _REPEATS and batch.clock_polls:
            batch.device.clock += 1 << (self.rounds - _PATIENCE)
        if len(self._states) > _MOST_STATES:
            self._states.clear()
        state = self._fingerprint(groups)
        self._states[state] += 1
        self.is_stuck = self.is_stuck or self._states[state] >= _REPEATS

    @property
    def is_deadlock(self) -> bool:
        """The threads are stuck, and look at nothing that the outside could change."""
        return self.is_stuck and self._batch.memory_polls == self._polls

    @property
    def waits_for_memory(self) -> bool:
        """A loop that counts its tries never repeats a state, so some idle rounds are enough here."""
        return self.rounds > _PATIENCE and self._batch.memory_polls != self._polls

    def forget_states(self) -> None:
        """Other blocks have changed something, so a state that came before may now lead somewhere else."""
        self._states.clear()
        self.is_stuck = False

    def _fingerprint(self, groups: Sequence[Group]) -> int:
        parts: list[object] = [self._batch.local.buffer.tobytes()]
        for group in sorted(groups, key=lambda each: each.position):
            group.save()
            parts += [group.position, group.threads.ids.tobytes()]
            for frame, index in group.frame.calls(group.index):
                for register in frame.code.liveness.all_live(index):
                    parts.append(group.spread(frame.registers.fetch(register, group.threads)).tobytes())
        return hash(tuple(parts))


def may_give_up(group: Group) -> bool:
    return bool(group.step.wait and group.step.wait.may_give_up)


def deadlock(waiting: Sequence[Group]) -> KernelFault:
    """The finding for groups of which none can go on. A divergent one is the cause of the others."""

    def kind(group: Group) -> str:
        return group.step.wait.kind if group.step.wait else "deadlock"

    def suspects(group: Group) -> tuple[Site, ...]:
        return group.step.wait.suspects(group) if group.step.wait else ()

    # A block-wide barrier is seldom the cause: it waits for threads that are stuck somewhere else.
    groups = sorted(
        waiting,
        key=lambda each: (
            kind(each) != "divergent",
            not suspects(each),
            not may_give_up(each),
            each.position,
        ),
    )
    account, sites = whereabouts([], groups)
    first = groups[0]
    sites = (sites[0], *suspects(first), *sites[1:])
    if kind(first) == "divergent":
        opening = f"Only some of the threads that must execute {first.step.statement.opcode} reach it."
    else:
        opening = "No thread can go on."
    count = sum(group.threads.count for group in groups if kind(group) == kind(first))
    return KernelFault(Finding(kind(first), f"{opening} {account}", sites, count))


def endless_polling(polling: Sequence[Group], waiting: Sequence[Group], unstarted: int) -> LimitReached:
    """This is no finding, because on a GPU the write could come from outside the launch."""
    account, sites = whereabouts(polling, waiting)
    if unstarted:
        account += f" The device is full, and {unstarted:,} of the launch's blocks cannot start."
    return LimitReached(
        f"The kernel keeps reading memory that none of its running threads will change. {account} "
        "A GPU would hang, unless the host or another kernel wrote there. Neither runs during a launch here.",
        sites,
    )


def whereabouts(running: Sequence[Group], waiting: Sequence[Group]) -> tuple[str, tuple[Site, ...]]:
    """A sentence and a site for each group."""
    sentences, sites = [], []
    for group in [*running, *waiting][:_MOST_PLACES]:
        others = group.threads.count - 1
        who = group.who() + (f" (with {others:,} more)" if others else "")
        wait = group.step.wait if group in waiting else None
        sentences.append(f"{who} waits for {wait.explain(group)}." if wait else f"{who} is running.")
        sites.append(group.site("wait" if wait else "running"))
    return " ".join(sentences), tuple(sites)
