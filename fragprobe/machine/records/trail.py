"""The *trail*: a worker's latest loads and jumps. It shows what became of a value whose load had a race."""

from __future__ import annotations

from typing import Annotated

from fragprobe.ir.codes import WARP
from fragprobe.machine.c import Longs, Record, Words, u16, u32
from fragprobe.machine.records.reports import Report

KEPT_STEPS, MOST_SUSPECTS, MOST_KNOWN_STAMPS = 1 << 13, 1 << 12, 1 << 14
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


class LoadedBytes(Record):
    """What each lane of a load read, if the load is in a lane-by-lane history."""

    stamp: int
    base: int
    """An address in global memory, or a `logged_offset` in shared memory."""
    size: int
    """0 if the lanes may have read anything."""
    offsets: Annotated[Words, WARP]


class Suspect(Record):
    """One execution of a load that had a race."""

    report: Report
    cluster: u32
    """As in its step. Clusters that take turns on a worker have the same stamps."""
    stamp: int
    since: int
    """The warp's loads after this stamp would have had the race too, if they read the same bytes."""
    lanes: u32
    """Those that may have had it."""


class RacingWrite(Record):
    """Some bytes of a write that came after a load in a lane-by-lane history, and raced with it.

    That load may stand for earlier ones, even of other warps, so the trail is searched for them all.
    """

    report: Report
    load_stamp: int
    stamp: int
    step_count: int
    start: int
    end: int
    cluster: u32
    warp: u32
    own_lanes: u32
    """Those of its own warp whose loads may race with it."""
    known: Longs
    """For each warp of the cluster, the stamp up to which its loads do not."""
    since: int
    """The least of those, over the warps that have made a later access."""


class Trail(Record):
    count: int
    """Of all the steps that there have been."""
    is_followed: bool
    """Whether Python must see each step before it is overwritten."""
    suspect_count: int
    suspects: Annotated[Suspect, MOST_SUSPECTS]
    write_count: int
    writes: Annotated[RacingWrite, MOST_SUSPECTS]
    known_count: int
    known_stamps: Annotated[Longs, MOST_KNOWN_STAMPS]
    steps: Annotated[Step, KEPT_STEPS]
    loaded: Annotated[LoadedBytes, KEPT_STEPS]
    """It belongs to the step of the same index if it has that step's stamp."""
