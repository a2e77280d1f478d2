"""Which element each lane's registers hold after a line."""

import os
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from fragprobe.errors import BadInput
from fragprobe.kernel.origins.follow.recorder import Recorder
from fragprobe.kernel.origins.follow.step import Step
from fragprobe.kernel.origins.graph import CONSTANT, TooManyValues, whole_elements
from fragprobe.kernel.origins.keys import FIRST_KIND, index_of, kind_of
from fragprobe.kernel.origins.labels import Labels
from fragprobe.kernel.origins.tensors import CELLS_PER_BYTE, TracedCall
from fragprobe.machine.launch import Launch
from fragprobe.ptx.errors import SourceLine
from fragprobe.ptx.types import DTYPES, WARP, Array


class HeldElement(NamedTuple):
    matrix: str
    """The name of a tensor, or of a product such as "(A @ B)"."""
    row: int | None
    """A tensor's rows are counted through all its axes but the last."""
    col: int | None
    """Either is None in a sum or a maximum along that axis."""


class HeldRegister(NamedTuple):
    name: str
    """In the PTX."""
    lanes: list[list[HeldElement | None]]
    """For each of the 32 lanes, its elements from the low bits up. None is no tensor data."""


class Holdings(NamedTuple):
    block: str
    """Such as "block (0, 0)"."""
    warp: int
    registers: list[HeldRegister]
    """In the order in which the line writes them."""


def holdings_after(call: TracedCall, line: SourceLine, warp: int | None = None) -> Holdings:
    """For the first time that a warp of the first block, or any warp, leaves tensor data in registers there.

    The line may also be one that calls the function which does so. Raises `BadInput` if none does.
    """
    try:
        watcher, launch = _watch(call, line, warp, whole_launches=0)
    except TooManyValues:
        raise BadInput(f"There are too many values to follow up to {line}. Try smaller tensors.") from None
    if launch > 0:  # any block of the earlier launches may have written what the line reads
        with suppress(TooManyValues):
            watcher, _ = _watch(call, line, warp, whole_launches=launch)
    if not watcher.found:
        who = "any warp" if warp is None else f"warp {warp}"
        raise BadInput(f"{line} leaves no element of a tensor in the registers of {who} of the first block.")
    labels = Labels(watcher.recorder.recording.graph, call.tensors)
    registers = [HeldRegister(name, _elements(labels, cells)) for name, cells in watcher.found.items()]
    return Holdings(watcher.block, watcher.warp or 0, registers)


def _watch(
    call: TracedCall, line: SourceLine, warp: int | None, whole_launches: int
) -> tuple["_LineWatcher", int]:
    """Run some launches whole, and then look for the line in the first block of each of the others.

    Also returns the number of the last launch that was looked at.
    """
    watcher, number = _LineWatcher(call, line, warp), -1

    def adjust(launch: Launch) -> Launch:
        nonlocal number
        watcher.replay(is_looking=number >= whole_launches)
        if watcher.found:
            return watcher.recorder.logged(launch, ())
        number += 1
        return watcher.recorder.logged(launch, None if number < whole_launches or _polls(launch) else [0])

    call.rerun(adjust)
    watcher.replay(is_looking=number >= whole_launches)
    return watcher, number


def _polls(launch: Launch) -> bool:
    """Whether a block may wait for others."""
    return any(
        word in each.text for each in launch.kernel.reachable for word in ("ld.acquire", "ld.volatile.global")
    )


class _LineWatcher:
    def __init__(self, call: TracedCall, line: SourceLine, warp: int | None) -> None:
        self.recorder = Recorder(call.tensors)
        self.warp, self.block = warp, ""
        self.found: dict[str, Array] = {}
        self._line, self._file = line.line, os.path.realpath(line.file)

    def replay(self, is_looking: bool) -> None:
        for step in self.recorder.steps():
            if is_looking and self._is_past_line(step):
                return

    def _is_past_line(self, step: Step) -> bool:
        """If the step is at the line, note what it has left in the warp's registers."""
        instruction, (batch, threads, dataflow, _, stack) = step.instruction, step.execution
        written = dict.fromkeys(
            dataflow.registers[word] for word in instruction.writes if word in step.registers
        )
        warps = threads[threads < batch.block_stride] // WARP
        if not written or not len(warps) or (self.warp is not None and self.warp not in warps):
            return False
        if not any(each.line == self._line and os.path.realpath(each.file) == self._file for each in stack):
            return bool(self.found)
        self.warp, self.block = int(warps[0]) if self.warp is None else self.warp, batch.describe_block(0)
        read = {dataflow.registers[word] for word in instruction.reads}
        if any(each.name in self.found and each not in read for each in written):  # a loop has come round
            return True
        for register in read:
            if not any(dataflow.is_read_from(word, instruction.places.stop) for word in register.words):
                self.found.pop(register.name, None)  # only an intermediate result
        lanes = WARP * self.warp + np.arange(WARP)
        for register in written:
            cells = np.hstack([step.registers.read(lanes, word) for word in register.words])
            self.found[register.name] = cells[:, : DTYPES[register.type].itemsize * CELLS_PER_BYTE]
        return False


def _elements(labels: Labels, cells: Array) -> list[list[HeldElement | None]]:
    width = cells.shape[1]
    while (
        width > 1
        and not ((cells == whole_elements(cells, width).repeat(width, 1)) | (cells == CONSTANT)).all()
    ):
        width //= 2

    def element(label: Array) -> HeldElement | None:
        if kind_of(label) < FIRST_KIND:
            return None
        row, col = (int(index) if (index := index_of(label, axis)) >= 0 else None for axis in (0, 1))
        return HeldElement(labels.kinds[int(kind_of(label))].name, row, col)

    return [
        [element(np.asarray(label)) for label in lane] for lane in labels.of[whole_elements(cells, width)]
    ]
