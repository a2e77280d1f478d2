"""The *trail*: a worker's latest loads and jumps. It shows what became of a value whose load had a race."""

from __future__ import annotations

from typing import Annotated

from fragprobe.machine.c import Record, u16, u32
from fragprobe.machine.records.reports import Report

KEPT_STEPS, MOST_SUSPECTS = 1 << 13, 1 << 12
NO_TARGET = 0xFFFF_FFFF


class Step(Record):
    """Some lanes of a warp made a load, took a jump or left their function. Skipping a store is a jump."""

    stamp: int
    """0 unless it is a load."""
    cluster: u32
    """The lower word of the trail's count when that started."""
    warp: u16
    depth: u16
    place: u32
    lanes: u32
    first: u32
    last: u32
    """The offsets of the first and the last byte of a load. A jump has its target first."""


class Suspect(Record):
    """One execution of a load that had a race."""

    report: Report
    stamp: int
    since: int
    """The warp's loads after this stamp would have had the race too, if they read the same bytes."""


class Trail(Record):
    count: int
    """Of all the steps that there have been."""
    is_followed: bool
    """Whether Python must see each step before it is overwritten."""
    suspect_count: int
    suspects: Annotated[Suspect, MOST_SUSPECTS]
    steps: Annotated[Step, KEPT_STEPS]
