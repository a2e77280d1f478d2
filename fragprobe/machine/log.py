"""Log a launch. LOG operations are put into its program, so a launch without a log pays nothing."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fragprobe.ir.program import Instrument
from fragprobe.machine.c import NUMBERS, Bytes, layout
from fragprobe.machine.encoding import EncodedProgram
from fragprobe.machine.memory import GlobalMemory
from fragprobe.machine.records.log import Detail, Entry
from fragprobe.ptx.types import Array

if TYPE_CHECKING:
    from fragprobe.machine.scene import Scene

_ENTRY = np.dtype([(each.name, NUMBERS[each.kind]) for each in layout(Entry)[0].values()])


class LogPart(NamedTuple):
    """What one worker has written since its last part."""

    encoded: EncodedProgram
    memory: GlobalMemory
    entries: Array
    """With the fields of `Entry`."""
    words: Array


class Log(NamedTuple):
    instrument: Instrument
    """It adds the LOG operations. A device keeps a program for each such function."""
    detail: Detail
    take: Callable[[LogPart], None]
    """Each worker calls it on its own thread."""


def hand_over_log(scene: Scene) -> None:
    """The core then starts a new part."""
    if scene.launch.log and (written := scene.w.log).entry_count:
        entries = Bytes(written.entries).array(written.entry_count * _ENTRY.itemsize).copy().view(_ENTRY)
        words = written.words.array(written.word_count).copy()
        written.entry_count = written.word_count = 0
        scene.launch.log.take(LogPart(scene.encoded, scene.memory, entries, words))
