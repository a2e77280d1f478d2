"""What a worker writes down about a launch that has a log."""

from __future__ import annotations

from enum import IntEnum

from fragprobe.ir.codes import RANK_SHIFT
from fragprobe.machine.c import Record, Words, u32

CLUSTER_BARRIER, FIRST_BLOCK_BARRIER = 1 << RANK_SHIFT - 1, (1 << RANK_SHIFT - 1) + 1
"""The log names an mbarrier by its shared address, and the other barriers by addresses past all memory."""


class Detail(IntEnum):
    NONE = 0
    OPERATIONS = 1
    """Of a bulk copy to shared memory, only the first run."""
    ORDER = 2
    """Also the events at barriers. The launch then runs on one core, so that its log has one order."""


class Event(IntEnum):
    OPERATION = 0
    """A LOG, with 32 words for each of its sources."""
    SIGNAL = 1
    WAIT = 2
    """Both have a barrier and its phase. What follows a wait comes after the phase's signals so far."""
    RUN = 3
    """Some bytes that one lane's bulk copy writes. Its `RUN_WORDS` are the generic addresses of the target
    and of the source, the bytes written, and the bytes read. A source in registers counts from lane 0's.
    """


RUN_WORDS = 6


class Entry(Record):
    event: u32
    site: u32
    lanes: u32
    depth: u32
    """Of the calls that led to it."""
    warp: int
    """Counted through the clusters that run."""
    first_word: int


class WorkerLog(Record):
    entry_count: int
    entry_room: int
    entries: Entry
    word_count: int
    word_room: int
    words: Words
