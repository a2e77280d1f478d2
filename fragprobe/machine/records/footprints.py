"""What launches, copies and the host have done to each byte of global memory.

A piece of *work* is a launch, a copy, a fill or one access by the host. Each stream numbers its own from 1,
and that number is the work's *time*. A *mark* says that some work touched some whole lines of a page. A line
is *split* once only a part of it is touched, and then has marks of its own for its bytes.
"""

from __future__ import annotations

from enum import IntEnum
from typing import Annotated

from fragprobe.machine.c import Bytes, Longs, Pointer, Record, Words, u8, u32, u64

LINE_BITS, PAGE_BITS = 6, 12
LINES_IN_PAGE = 1 << PAGE_BITS - LINE_BITS
MOST_CLASHES = 256
WORDS_IN_LISTED_MARK = 4
"""Its start, the shift for its parts, those parts, and its site with how it touches them."""
UNWRITTEN_WORD = 0x7FD3_FFA5
"""What new managed memory holds, until the host writes it. It is a NaN as f32, f16 and bf16."""


class Reach(IntEnum):
    """With whom an access is atomic."""

    NOBODY = 0
    LAUNCHES = 1
    HOST = 2


class Followed(IntEnum):
    """Which accesses to memory that the host cannot touch leave marks."""

    NONE = 0
    WRITES = 1
    ALL = 2


class Mark(Record):
    following: u32
    """The place of the list's next mark, or 0. It comes first, so a mark's address is that of this link."""
    stream: u32
    parts: u64
    """A bit for each line of the page, or each byte of a split line."""
    time: int
    author: u32
    """Python's number for the call that issued the work."""
    site: u32
    is_write: u8
    is_plain_write: u8
    """Two of those are harmless if the second changes nothing."""
    reach: u8
    releases: u8


class MarkedPage(Record):
    lock: bool
    serial: int
    """Of the latest work that touched it, twice, plus 1 if that wrote."""
    split_lines: u64
    marks: Mark
    """The first is unused."""
    first: Annotated[Words, 1]
    """The place of the first mark of whole lines."""
    count: u32
    room: u32
    spare: u32
    overwrites: Overwrites
    firsts: Annotated[Words, LINES_IN_PAGE]
    """The same for each split line."""


class ReadPage(Record):
    """The whole lines of a page that a worker has marked as read at one site of one launch."""

    page: int
    epoch: int
    lines: u64
    site: u32


class History(Record):
    """Of one allocation."""

    start: int
    first_page: int
    page_count: int
    pages: Pointer[MarkedPage]
    is_shared: bool
    """Whether the host can touch it."""
    has_unwritten_words: bool
    following: History
    serial: int
    lowest: int
    highest: int
    is_written: bool
    """These four are about the latest work that touched it. The bounds are pages."""


class Clash(Record):
    """Two accesses that conflict, and that nothing orders."""

    earlier: Annotated[Mark, 1]
    site: int
    is_write: bool
    start: int
    """The lowest address."""


class Overwrite(Record):
    """A clash of two plain writes within a page, which counts only if the bytes change."""

    following: Overwrite
    clash: Annotated[Clash, 1]
    bytes: Annotated[Longs, LINES_IN_PAGE]


class Overwrites(Record):
    """Those of one page."""

    following: Overwrites
    page: MarkedPage
    start: int
    data: Bytes
    before: Annotated[Bytes, 1 << PAGE_BITS]
    first: Overwrite


class Work(Record):
    lock: bool
    serial: int
    own: Annotated[Mark, 1]
    """All that its marks have in common."""
    followed: int
    leaves_marks: bool
    needed_reach: int
    """By both of two accesses, if they are not to conflict."""
    clock: Longs
    """For each stream, the time up to which its work precedes this."""
    finished: Longs
    """The same for the host, so that all work to come follows that."""
    starts_early: bool
    early_clock: Longs
    """What such a launch follows until `griddepcontrol.wait`."""
    overtakes_reads: bool
    """Or only writes."""
    acquires: bool
    has_waited: bool
    waits_before_trigger: bool
    """Whether some block has, so that the next launch cannot start before the previous one has ended."""
    is_out_of_memory: bool
    touched: History
    overwrites: Overwrites
    clash_count: int
    clashes: Annotated[Clash, MOST_CLASHES]
