"""Some threads at one instruction. The rules of its operations work on rows of cells, one for each thread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fragprobe.ir.operation import Operation, Value
from fragprobe.kernel.origins.dataflow import Dataflow
from fragprobe.kernel.origins.follow.entries import Runs
from fragprobe.kernel.origins.follow.recording import Recording
from fragprobe.kernel.origins.graph import CONSTANT, Execution
from fragprobe.kernel.origins.shadows import WORD_CELLS, RegisterShadows, constants
from fragprobe.ptx.types import Array

_TF32_PADDING = 3
"""In cells."""


@dataclass(eq=False)
class Instruction:
    """What the replay needs to know of one."""

    dataflow: Dataflow
    places: range
    """Of all its operations."""
    guard: int
    operations: Sequence[Operation]
    """Those that may handle tensor data."""
    logged: Sequence[int]
    """The words whose numbers the log has."""

    @cached_property
    def reads(self) -> set[int]:
        """The words of the PTX's registers from which those operations start."""
        return {word for each in self.operations for word in each.sources if word in self.dataflow.registers}

    @cached_property
    def writes(self) -> list[int]:
        results = (word for place in self.places for word in self.dataflow.operations[place].results)
        return [word for word in results if word in self.dataflow.registers]

    def numbers(self, logged: Array, word: int) -> Array:
        """What a word really holds in each thread. `logged` has a row for each logged word."""
        if word in self.dataflow.constants:
            return np.full(logged.shape[1], self.dataflow.constants[word])
        numbers: Array = logged[self.logged.index(word)].astype(np.int64)
        return numbers


class Step:
    """Operations that only move or convert values make no node. `finish` makes one for all of them."""

    def __init__(
        self,
        recording: Recording,
        instruction: Instruction,
        execution: Execution,
        registers: RegisterShadows,
        logged: Array,
        runs: Runs | None,
    ) -> None:
        self.recording, self.instruction, self.execution = recording, instruction, execution
        self.runs = runs
        """Of a bulk copy."""
        self.count = len(execution.threads)
        self.roles: set[str] = set()
        """What the rules have done to the values."""
        self.registers, self._logged, self._first_value = registers, logged, recording.graph.size
        self._cells = {
            word: registers.read(execution.threads, word) for word in instruction.reads if word in registers
        }
        """Only the words that hold tensor data."""
        self.register_count = len({instruction.dataflow.registers[word] for word in self._cells})
        """Of those that bring tensor data."""
        self._results: set[int] = set()

    def has_data(self, words: Sequence[int]) -> bool:
        return not self._cells.keys().isdisjoint(words)

    def cells(self, words: Sequence[int]) -> Array:
        """Those of some words, side by side."""
        rows = [
            self._cells[word] if word in self._cells else constants(self.count, WORD_CELLS) for word in words
        ]
        return rows[0] if len(rows) == 1 else np.concatenate(rows, axis=1)

    def numbers(self, word: int) -> Array:
        return self.instruction.numbers(self._logged, word)

    def write(self, words: Value, cells: Array) -> None:
        for place, word in enumerate(words):
            self._cells[word] = cells[:, place * WORD_CELLS : (place + 1) * WORD_CELLS]
        self._results.update(words)

    def finish(self) -> None:
        """Write the registers."""
        threads = self.execution.threads
        written = [word for word in self.instruction.writes if word in self._results]
        self.registers.clear(threads, [word for word in self.instruction.writes if word not in self._results])
        if not written:
            return
        cells = self.cells(written)
        if len(written) == 1 and self.roles and _is_tf32(cells):
            cells, self.roles = cells[:, -1:].repeat(WORD_CELLS, axis=1), {"convert"}
        if cells.max() < self._first_value and (role := self._role(written)):
            cells = self.recording.carry(role, self.execution, cells)
        for place, word in enumerate(written):
            self.registers.write(threads, word, cells[:, place * WORD_CELLS : (place + 1) * WORD_CELLS])

    def _role(self, written: Sequence[int]) -> str:
        """Empty if it merely renames registers, or takes one apart."""
        registers, roles = self.instruction.dataflow.registers, self.roles
        if "shuffle" in roles:
            return "shuffle"
        if roles == {"select"}:
            return "select"
        if self.register_count > 1:
            return "pack"
        if "arithmetic" in roles or "convert" in roles:
            return "arithmetic" if "arithmetic" in roles else "convert"
        if not roles or len({registers[word] for word in written}) > 1:
            return ""
        return "pack" if "pack" in roles else "arithmetic"


def _is_tf32(cells: Array) -> bool:
    """Its lowest bits are zeros, but it is still one element."""
    padding, rest = cells[:, :_TF32_PADDING], cells[:, _TF32_PADDING:]
    return bool(padding.max() == CONSTANT < rest.max() and (rest == cells[:, -1:]).all())


class Rule(NamedTuple):
    follow: Callable[[Step, Operation], None]
    data: slice
    """The sources whose values it passes on."""
    steering: Callable[[Operation], Value] = lambda op: ()
    """Those whose numbers it needs."""
    makes_values: bool = False
    """As a load, a store or a multiply does. Any other is skipped while its sources hold no tensor data."""
