"""Which registers of which threads hold garbage."""

from typing import NamedTuple

import numpy as np

from fragprobe.kernel.checks.unwritten.values import CLEAN
from fragprobe.ptx.threads import Group
from fragprobe.ptx.types import Array

_REGISTERS_PER_SWEEP = 32
"""On average. A look at all of them at each branch would take quadratic time."""


class Garbage(NamedTuple):
    """In one register. Both arrays have an entry for each thread."""

    marks: Array
    others: Array
    """The other value, wherever the mark is not clean."""


class RegisterShadow:
    """Of one call of a function."""

    def __init__(self) -> None:
        self.tainted: dict[int, Garbage] = {}
        """By register, and then by thread id. Only those with garbage in some thread are here."""
        self._credit = 0

    def marks(self, group: Group, register: int) -> Array | None:
        """For each thread of the group. None if all are clean."""
        if register not in self.tainted:
            return None
        marks = self.tainted[register].marks.take(group.threads.ids)
        return None if marks.min() == CLEAN else marks

    def get(self, group: Group, register: int) -> Garbage | None:
        """For each thread of the group. A clean thread's other value is its real one."""
        marks = self.marks(group, register)
        if marks is None:
            return None
        others = self.tainted[register].others.take(group.threads.ids)
        return Garbage(marks, np.where(marks == CLEAN, group.registers[register], others))

    def put(self, group: Group, register: int, marks: Array | int, others: Array) -> None:
        """The register holds garbage wherever `others` differs from its real value."""
        differs = others != group.registers[register]
        if not differs.any():
            self.clean(group, register)
            return
        if register not in self.tainted:
            size = group.batch.size
            self.tainted[register] = Garbage(np.full(size, CLEAN, np.uint8), np.zeros(size, others.dtype))
        garbage, ids = self.tainted[register], group.threads.ids
        garbage.marks[ids], garbage.others[ids] = np.where(differs, marks, CLEAN), others

    def clean(self, group: Group, register: int) -> None:
        if register in self.tainted:
            marks = self.tainted[register].marks
            if group.threads.count < len(marks):
                marks[group.threads.ids] = CLEAN
            if group.threads.count == len(marks) or marks.min() == CLEAN:
                del self.tainted[register]

    def forget_dead(self, group: Group) -> None:
        """Drop the garbage that these threads will never read. That only saves time, so it may wait."""
        self._credit += _REGISTERS_PER_SWEEP
        if self._credit < len(self.tainted):
            return
        self._credit = 0
        liveness = group.frame.code.liveness
        for register in [each for each in self.tainted if not liveness.is_live(each, group.index)]:
            self.clean(group, register)
