"""The shadow that finds races, and the patterns of accesses that it shares with the count of banks."""

from __future__ import annotations

from enum import IntEnum
from typing import Annotated

from fragprobe.ir.codes import WARP
from fragprobe.machine.c import Longs, Record, Words, u32, u64


class Access(IntEnum):
    """The kinds that the race shadow tells apart."""

    READ = 0
    STRONG_READ = 1
    STRONG_WRITE = 2
    EQUAL_WRITE = 3
    """Two writes of the same value are no race, and a read needs to follow only one of them."""
    WRITE = 4


ACCESS_COUNT = len(Access)


class Page(Record):
    """Of 128 bytes. Its *cells* have 16 bytes, or fewer once an access needs that."""

    tracks: u64
    """Bit n says that a track whose number is n modulo 64 has an access here."""
    recent: u64
    """The same, without the accesses that the block's barriers have put in the past."""
    barriers: int
    """As many of those as it has taken into account."""
    halvings: int


class Track(Record):
    """When one agent last made one kind of access to each page, and unless that is WRITE, to each cell."""

    latest: Longs
    stamps: Longs
    agent: int
    access: int


class Replaced(Record):
    """The write whose value a flag lost last."""

    offset: int
    stamp: int
    agent: int


KEPT_FLAGS = 61


class Races(Record):
    """The last accesses to one memory."""

    size: int
    space: int
    rank: int
    barriers: int
    """How many the whole block has passed."""
    pages: Page
    written: Longs
    writers: Words
    """For each cell, the stamp and the agent of the last plain write."""
    cleared: Longs
    """For each cell: other accesses before this stamp no longer count."""
    replaced: Annotated[Replaced, KEPT_FLAGS]
    """By the offset's remainder."""
    track_count: int
    track_room: int
    tracks: Track
    track_numbers: Words
    """Plus one, by the kind of access and the agent."""
    bits: Annotated[Longs, ACCESS_COUNT]
    """Those of `Page.tracks` that each kind of access uses."""
    foreign: u64
    """Those of agents that the block's barriers do not order."""
    recent: u64
    """Those with an access to any page since the last barrier."""


class Actor(Record):
    """Who is making the accesses that are checked for races."""

    races: Races
    access: int
    agent: int
    known: Longs
    bit: u64
    track: Track
    conflicting: u64
    """The tracks that this kind of access must follow."""
    follows_barriers: bool
    fenced_agents: int
    """It follows the first so many agents only as far as a proxy fence covers their accesses."""
    use: BankUse
    """Its lanes' addresses, if they have several."""
    offset: int
    """Of the cell that is being checked."""


class BankUse(Record):
    """How one site accesses shared memory."""

    following: BankUse
    site: int
    phases: Annotated[Longs, WARP + 1]
    """How many had 0, 1, 2 and up to 32 ways."""
    first_orders: Annotated[Longs, WARP + 1]
    first_phases: Annotated[Longs, WARP + 1]
    addresses: Annotated[Words, WARP + 1]
    """For each number of ways: the first cluster to have it, how often that did, and its first address."""
    lanes: u32
    pattern: Annotated[Words, WARP]
    way_count: int
    ways: Annotated[Words, 8]
    """Of each phase of that pattern, which is the latest."""
    first: int
    """Of its lanes."""
    start: int
    span: int
    """From its lowest byte, from which the pattern counts, to past its highest."""
    unmoved_bits: u32
    """A pattern that moves by any of these is another, for its alignment or its banks."""
    has_repeats: bool
    """Whether lanes have the same address. Only for a store is that more than a guess."""
    run_count: int
    run_starts: Annotated[Words, WARP]
    run_sizes: Annotated[Words, WARP]
    """The bytes that it covers."""
    borders: int
    """The OR of both."""
    cells: u64
    """A bit for each word that it covers, if 64 are enough. Else 0."""
