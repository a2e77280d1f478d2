"""Which registers hold a value that may still be read."""

from bisect import bisect_right
from collections.abc import Sequence

from fragprobe.ptx.flow import Flow
from fragprobe.ptx.step import Step


class Liveness:
    """Compilers take a new register for each value, so a table of steps and registers would be quadratic.

    Instead, each register has a list of the steps before which it turns live and dead, alternately.
    """

    def __init__(self, steps: Sequence[Step], flow: Flow, register_count: int) -> None:
        self._steps = steps
        self._turns: list[list[int]] = [[] for _ in range(register_count)]
        self._all_live: dict[int, list[int]] = {}
        live: set[int] = set()

        def turn(registers: set[int], index: int) -> None:
            live.symmetric_difference_update(registers)
            for register in registers:
                self._turns[register].append(index)

        at_starts = _live_at_starts(steps, flow)
        for start, block in reversed(flow.blocks.items()):
            turn(live ^ _live_at_end(flow, start, at_starts), block.stop)
            for index in reversed(block):
                turn(live.intersection(_overwritten(steps[index])), index + 1)
                turn(set(steps[index].reads) - live, index + 1)
        turn(live.copy(), 0)
        for turns in self._turns:
            turns.reverse()

    def is_live(self, register: int, index: int) -> bool:
        """Before a step."""
        return bisect_right(self._turns[register], index) % 2 == 1

    def all_live(self, index: int) -> list[int]:
        """This looks at every register, so ask it about few steps."""
        if index not in self._all_live:
            self._all_live[index] = [each for each in range(len(self._turns)) if self.is_live(each, index)]
        return self._all_live[index]

    def dead_after(self, index: int) -> list[int]:
        """The registers that a step which does not jump is the last to use."""
        step = self._steps[index]
        return [each for each in {*step.reads, *step.writes} if not self.is_live(each, index + 1)]


def _live_at_starts(steps: Sequence[Step], flow: Flow) -> dict[int, set[int]]:
    """For each basic block. Blocks that change nothing share a set."""
    found: dict[int, set[int]] = {start: set() for start in flow.blocks}
    effects = {start: _effect([steps[index] for index in flow.blocks[start]]) for start in flow.order}
    changed = True
    while changed:
        changed = False
        for start in reversed(flow.order):
            reads, overwritten = effects[start]
            live = _live_at_end(flow, start, found)
            if not (reads <= live and live & overwritten <= reads):
                live = live - overwritten | reads
            if len(live) != len(found[start]):  # the sets only grow
                found[start], changed = live, True
    return found


def _live_at_end(flow: Flow, start: int, at_starts: dict[int, set[int]]) -> set[int]:
    live: set[int] = set()
    for successor in flow.successors[start]:
        live = at_starts[successor] if live <= at_starts[successor] else live | at_starts[successor]
    return live


def _effect(block: Sequence[Step]) -> tuple[set[int], set[int]]:
    """The registers whose old values a block reads, and those that it overwrites."""
    reads: set[int] = set()
    overwritten: set[int] = set()
    for step in block:
        reads |= set(step.reads) - overwritten
        overwritten.update(_overwritten(step))
    return reads, overwritten


def _overwritten(step: Step) -> Sequence[int]:
    """A guarded step may leave a register as it was, so its write does not end the old value's life."""
    return () if step.guard else step.writes
