"""A branch on garbage around code that only writes registers is as harmless as a select. `logf` has some.

Such code is a *detour*. Where its paths meet again, whatever they could have written is garbage.
"""

from typing import NamedTuple

import numpy as np

from fragprobe.kernel.checks.unwritten.registers import RegisterShadow
from fragprobe.kernel.checks.unwritten.values import CLEAN, computed_garbage
from fragprobe.ptx.step import Step
from fragprobe.ptx.threads import Frame, Group
from fragprobe.ptx.types import Array


class Detour(NamedTuple):
    join: int
    """The step at which its paths meet."""
    registers: frozenset[int]
    """Those that it writes, and that are read later."""


def harmless_detour(group: Group) -> Detour | None:
    """What the guard of the group's step runs or skips. None if that does more than compute."""
    flow, liveness, step = group.frame.code.flow, group.frame.code.liveness, group.step
    found = flow.detour(group.index) if step.statement.opcode.startswith("bra") else (group.index + 1, [step])
    if found is None or any(map(_has_effect, found[1])):
        return None
    join, steps = found
    written = (register for each in steps for register in each.writes)
    return Detour(join, frozenset(register for register in written if liveness.is_live(register, join)))


class Detours:
    """Those that the threads of a batch are on."""

    def __init__(self) -> None:
        self._by_join: dict[tuple[Frame, int], dict[Detour, Array]] = {}
        """Each has a mark for each thread id: that of the garbage which chose its path."""

    @property
    def are_open(self) -> bool:
        return bool(self._by_join)

    def begin(self, group: Group, detour: Detour, marks: Array) -> None:
        detours, ids = self._by_join.setdefault((group.frame, detour.join), {}), group.threads.ids
        by_id = detours.setdefault(detour, np.full(group.batch.size, CLEAN, np.uint8))
        by_id[ids] = np.minimum(by_id[ids], marks)

    def end(self, group: Group, registers: RegisterShadow) -> None:
        """End those that lead to the group's step."""
        detours = self._by_join.get((group.frame, group.index))
        if detours is None:
            return
        for detour, by_id in detours.items():
            marks = by_id[group.threads.ids]
            by_id[group.threads.ids] = CLEAN
            if (chosen := marks != CLEAN).any():
                some = group.select(chosen)
                for register in detour.registers:
                    others = computed_garbage(some.registers[register])
                    registers.put(some, register, marks[chosen], others)
        if all(by_id.min() == CLEAN for by_id in detours.values()):
            del self._by_join[group.frame, group.index]


def _has_effect(step: Step) -> bool:
    statement = step.statement
    if statement.opcode.startswith("call"):  # those of the math library only compute
        return not getattr(statement.operands[1], "text", "").startswith("__internal_")
    return step.is_visible or step.wait is not None or step.successors == ()
