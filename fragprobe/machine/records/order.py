"""What threads know of each other beyond their clocks, and the exact history of accesses."""

from __future__ import annotations

from enum import IntEnum, IntFlag
from typing import Annotated

from fragprobe.ir.codes import WARP
from fragprobe.machine.c import Bytes, Longs, Pointer, Record, Words, u8, u16, u32, u64

FAN_BITS = 4
FAN = 1 << FAN_BITS
KEPT_MERGES = 256
MOST_HEIGHTS = 64 // FAN_BITS
SCOPE_COUNT = 3
"""The system's scope is the device's, since the host is no party to a launch."""

# A clock has some words before its first agent.
TREE = -1
"""What it knows of other clusters and of single lanes. Its children are the `Part`s."""
SYNCED = -2
"""Up to this stamp, its owner follows the accesses of all lanes of its own warp."""
NEXT_CLOCK = -3
CLOCK_HEADER = 8


class Part(IntEnum):
    """Each is *knowledge*: a tree whose children are the `Plane`s. The last two have one for each scope."""

    KNOWN = 0
    PUBLISHED = 1
    """By a fence, for any strong write that follows."""
    OBSERVED = 1 + SCOPE_COUNT
    """By a relaxed read, for any fence that follows."""


class Plane(IntEnum):
    """Each maps an agent of a cluster, or one of its lanes, to a stamp."""

    ORDERED = 0
    ASYNC = 1
    TENSOR_MAP = 2
    """These two say how far a proxy fence has covered accesses to global memory."""
    SHARED = 3
    """The same for single lanes in shared memory. Whole warps are in the clock's array."""
    PASSED = 4
    """What relaxed flags show to have been executed. That orders nothing, but its loads have their values."""


class Node(Record):
    """Of a tree. It never changes, so trees share their nodes."""

    items: Annotated[Longs, FAN]
    """Stamps at height 0, and else its children."""
    height: int
    first_key: int
    is_marked: bool
    next_made: Node


class Merge(Record):
    one: Node
    other: Node
    result: Node


class Trees(Record):
    made: Node
    free: Node
    count: int
    """Of the nodes in use, or not yet known to be garbage."""
    survivors: int
    """Of the last collection."""
    steps: int
    """Of merging, beyond what is allowed."""
    widened_keys: int
    has_reported: bool
    full: Annotated[Pointer[Node], MOST_HEIGHTS]
    merges: Annotated[Merge, KEPT_MERGES]


class Flag(Record):
    """What the strong writes to one place have published to the threads in one scope."""

    key: int
    """0 in an empty slot."""
    audience: int
    tenant: int
    """Which of those that take turns at the slot it is of."""
    writer: int
    knowledge: Node


class Signals(Record):
    """The stamps of a cluster's latest, for explaining a race."""

    write: int
    """A strong one."""
    release: int
    """Before that."""


KEPT_SIGNALS = 1 << 14


class Kind(IntFlag):
    """Of a `PastAccess`. With none of the first two, it is a plain read."""

    WRITES = 1
    STRONG = 2
    OBSERVES = 4
    """It is strong, and its thread gets the value."""
    ASYNC = 8
    OVERWRITTEN = 16
    READ_BACK = 32
    """It follows a write of the value that it got, so that further writes of that value cannot change it."""
    CROWDED = 64
    """Others like it have been forgotten."""
    WAS_READ = 128
    """It replaces a value that a cache may hold."""


SAME_BYTES = 0xFF


class PastAccess(Record):
    """An *entry*: an access to one line, by lanes whose addresses follow each other or are all the same."""

    following: PastAccess
    """The latest comes first."""
    stamp: int
    cells: u64
    """A bit for each of the line's 64 for which it still counts. 0 if the entry is free."""
    order: u32
    lanes: u32
    agent: u16
    other_agent: u16
    """Following either will do."""
    kind: u8
    variant: u8
    """The scope of a strong access, or the mixture of a plain write."""
    first_cell: u8
    lane_shift: u8
    """Each lane has 2 to this power of cells, unless it is `SAME_BYTES`."""


LINE_SHIFT = 6
LINE_PARTS = 8


class Line(Record):
    first: PastAccess
    parts: Pointer[PastAccess]
    """If it has many entries, they are in several lists instead."""
    epoch: u32
    """The launch that it is of."""
    lock: u8
    read_parts: u8
    """A bit for each part in which further plain reads are needless."""
    own: Annotated[PastAccess, 1]
    """Room for one entry, which is all that most lines need."""


class Judging(Record):
    """Where the current access goes, and what it is."""

    lines: Line
    origin: int
    """The offset of the first line."""
    cell_shift: int
    memory: Bytes
    space: int
    base: int
    """What is added to an offset for a report."""
    plane: int
    """That of the proxy fence which the access needs, or 0."""
    access: Annotated[PastAccess, 1]
    known: Longs
    data: int
    has_data: bool
    """Plus an offset, the address of what a plain write puts there."""
    is_quiet: bool
    line: Line
    line_offset: int
    cell: int
    """Where the latest conflict is."""
    added_kind: int
    raced_equally: u64
    observed: u64
    overwritten: int
    alike: int
    latest_alike: PastAccess
    middle_alike: PastAccess
    is_needless: bool
    """These seven are what the entries of one list have shown so far."""


class Entries(Record):
    """Where a worker's come from."""

    first_chunk: PastAccess
    chunk: PastAccess
    used: int
    free: PastAccess


class LaneAccess(Record):
    """One of a warp's latest to shared memory. Its start is a `logged_offset`."""

    stamp: int
    start: int
    end: int
    lanes: u32
    size: u32
    kind: u32
    engine: u32
    has_repeats: bool
    offsets: Annotated[Words, WARP]
    """From its start."""


KEPT_ACCESSES = 128


class LaneLog(Record):
    count: int
    accesses: LaneAccess
    """A ring."""
    latest: int
    latest_write: int
    spilled: int
    """The stamp of the latest that is in `lines`."""
    lines: Line


class Conflict(Record):
    """What explains a race beyond the values of its report."""

    order_plus_one: int
    """Of the earlier access's cluster, or 0 if that goes without saying."""
    lane: int
    earlier_lane: int
    """If lanes of one warp race."""
    is_observed: bool
    """Whether an acquire fence before the later access would have ordered the two."""
    is_partly_known: bool
    """Whether the later access follows some lanes of the earlier one's warp, or some of its own lanes do."""
    poll: int
    """The stamp of the later block's latest strong read."""
    signals: Annotated[Signals, 1]
    """Of the earlier cluster."""
