"""What the core tells Python when it returns, and what it asks."""

from __future__ import annotations

from enum import IntEnum
from typing import Annotated

from fragprobe.machine.c import Bytes, Longs, Record, Words, u32
from fragprobe.machine.records.order import Conflict

LONGEST_KEY = 40


class Status(IntEnum):
    """Why the core has returned to Python. After any but the last four, it can go on."""

    RUNNING = 0
    PAUSED = 1
    NOTES = 2
    """There are new ones."""
    QUESTION = 3
    HOST = 4
    CLUSTER_ENDED = 5
    """Only one that made new notes."""
    LOG_FULL = 7
    FINISHED = 8
    FAULT = 9
    DEADLOCK = 10
    ENDLESS_POLLING = 11
    OUT_OF_MEMORY = 12


class Topic(IntEnum):
    """What the core asks Python, once for each key."""

    CALLEE = 0
    DETOUR = 1
    BARRIER_ORDER = 2
    TENSOR_MAP = 3
    DESCRIPTOR = 4
    MULTIPLY = 5
    SERIAL_WGMMA = 13
    OCCUPANCY = 14
    LIVE_REGISTERS = 15


class Report(Record):
    """A broken rule. One that does not stop the kernel is a *note*, and its repeats are counted."""

    following: Report
    in_bucket: Report
    rule: int
    site: int
    other: int
    """With the rule and the site, this tells notes apart."""
    order: int
    cluster_number: int
    warp: int
    lanes: u32
    count: int
    is_breach: bool
    """Whether it is a note that is read and worded like a fault."""
    matters: bool
    """Of a race: whether it is known to be more than that of a load whose value nothing uses."""
    stamp: int
    values: Annotated[Longs, 6]
    least: int
    end: int
    """Of a race between two copies: the offsets that they both write."""
    conflict: Annotated[Conflict, 1]


class Answer(Record):
    in_bucket: Answer
    topic: int
    length: int
    key: Annotated[Words, LONGEST_KEY]
    value: Bytes
