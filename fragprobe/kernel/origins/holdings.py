"""Which element each lane's registers hold after a line."""

import os
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fragprobe.errors import BadInput
from fragprobe.kernel.origins.follow.follower import registers_of
from fragprobe.kernel.origins.follow.recorder import ValueRecorder
from fragprobe.kernel.origins.graph import CONSTANT, TooManyValues, whole_elements
from fragprobe.kernel.origins.keys import FIRST_KIND, index_of, kind_of
from fragprobe.kernel.origins.labels import Labels
from fragprobe.kernel.origins.tensors import TracedCall
from fragprobe.machine.launch import Launch
from fragprobe.ptx.errors import SourceLine
from fragprobe.ptx.threads import Group
from fragprobe.ptx.types import WARP, Array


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
    labels = Labels(watcher.recording.graph, call.tensors)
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
        if watcher.found:
            return replace(launch, observers=[watcher], only_clusters=())
        number += 1
        watcher.is_looking = number >= whole_launches
        is_whole = not watcher.is_looking or _polls(launch)
        return replace(launch, observers=[watcher], only_clusters=None if is_whole else [0])

    call.rerun(adjust)
    return watcher, number


def _polls(launch: Launch) -> bool:
    """Whether a block may wait for others."""
    return any(
        word in each.text for each in launch.kernel.reachable for word in ("ld.acquire", "ld.volatile.global")
    )


class _LineWatcher(ValueRecorder):
    def __init__(self, call: TracedCall, line: SourceLine, warp: int | None) -> None:
        super().__init__(call.tensors)
        self.warp, self.block = warp, ""
        self.found: dict[str, Array] = {}
        self._line, self._file = line.line, os.path.realpath(line.file)
        self.is_looking, self._is_done = True, False

    def before_step(self, group: Group) -> None:
        if self._is_done:
            self._current = None
        else:
            super().before_step(group)

    def after_step(self, group: Group) -> None:
        known, step = registers_of(group).of(group), group.step
        written = [each for each in step.writes if each in known]
        warps = group.threads.ids[group.threads.blocks == 0] // WARP
        if (
            self._is_done
            or not self.is_looking
            or not written
            or not len(warps)
            or (self.warp is not None and self.warp not in warps)
        ):
            return
        stack = group.frame.stack(group.index)
        if not any(each.line == self._line and os.path.realpath(each.file) == self._file for each in stack):
            self._is_done = bool(self.found)
            return
        self.warp = int(warps[0]) if self.warp is None else self.warp
        self.block, names = group.batch.describe_block(0), group.frame.code.register_names
        if any(
            names[each] in self.found and each not in step.reads for each in written
        ):  # a loop has come round
            self._is_done = True
            return
        for register in step.dead:  # only an intermediate result
            self.found.pop(names[register], None)
        for register in written:
            self.found[names[register]] = known[register][WARP * self.warp :][:WARP]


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
