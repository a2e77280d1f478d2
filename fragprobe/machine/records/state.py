"""The state of running clusters.

*Time* counts a cluster's events, and a *stamp* is a time with the event's site in its low bits. An *agent*
is something whose accesses finish in order: a warp, a warp's operations of one engine, or the copies that
one mbarrier counts. A *clock* gives, for each agent, the stamp up to which that agent's accesses are sure
to precede whatever its owner does next.
"""

from __future__ import annotations

from enum import IntEnum
from typing import Annotated

from fragprobe.ir.codes import ENGINE_COUNT, WARP
from fragprobe.machine.c import Bytes, Longs, Pointer, Record, Words, u32, u64
from fragprobe.machine.records.log import WorkerLog
from fragprobe.machine.records.program import Detour, Launch, Op, Region

BARRIER_COUNT = 16
KEPT_PHASES = 4
"""Of an mbarrier: the one that is under way, and the last three."""
KEPT_COMMITS = 64
KEPT_SYNCS = 256
KEPT_PLACES = 1024
KEPT_BYTE_SITES = 8
MOST_DETOURS = 8
MOST_COPIES = 1 << 14
LONGEST_KEY = 40
BUCKETS = 1024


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
    COPIES_FULL = 6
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
    LIVE_REGISTERS = 15


class Stage(IntEnum):
    """How far a group has got with its operation."""

    NEW = 0
    ARRIVED = 1
    RELEASED = 2


class Outcome(IntEnum):
    NEXT = 0
    BLOCKED = 1
    REGROUPED = 2
    """The operation has moved the warp's groups itself."""


class Access(IntEnum):
    """The kinds that the race shadow tells apart."""

    READ = 0
    STRONG_READ = 1
    STRONG_WRITE = 2
    EQUAL_WRITE = 3
    """Two writes of the same value are no race, and a read needs to follow only one of them."""
    WRITE = 4


ACCESS_COUNT = len(Access)


class Group(Record):
    """The lanes of a warp that are at one operation."""

    lanes: u32
    place: u32
    base: u32
    """Of its function's registers among the warp's."""
    sites: u32
    depth: u32
    stage: u32
    is_resting: bool
    """Whether it has had its turn."""


class OpenDetour(Record):
    detour: Detour
    base: u32
    lanes: u32
    origin: int


class Sync(Record):
    """One that a warp took part in, for explaining a race."""

    stamp: int
    mbarrier: int
    """Its address, with its block's rank."""
    phase: int


class Commits(Record):
    count: int
    finished: int
    """The stamp of the latest that the warp has waited for."""
    stamps: Annotated[Longs, KEPT_COMMITS]


class Planes(Record):
    """Some memory, and the shadow of its values."""

    data: Bytes
    defined: Bytes
    """A set bit for each bit that has been written."""
    origins: Longs
    """One for each aligned word."""
    has_origins: bool


class Warp(Record):
    block: Block
    number: int
    """In its cluster."""
    existing: u32
    alive: u32
    registers: Words
    """32 words for each."""
    undefined_lanes: Words
    undefined_bits: Words
    """They count only in those lanes, and only once the register has an origin."""
    terms: Words
    latest_term: u32
    """See `core/terms.py`."""
    origins: Longs
    register_room: int
    local: Annotated[Planes, 1]
    local_stride: int
    thread_indices: Annotated[Words, 3 * WARP]
    group_count: int
    groups: Annotated[Group, WARP + 1]
    detour_count: int
    detours: Annotated[OpenDetour, MOST_DETOURS]
    has_ended_phase: bool
    is_at_barrier: bool
    barrier: u32
    yes_votes: u32
    voters: u32
    skipping: u32
    """The lanes that went round a barrier of the whole block."""
    skipped_sites: Annotated[Words, 2]
    cluster_arrived: u32
    cluster_released: u32
    clock: Longs
    flag_clock: Longs
    """As it was at the warp's latest strong write."""
    commits: Annotated[Commits, ENGINE_COUNT]
    latest_wgmma: int
    """Its stamp, at which all four warps had come to it."""
    busy: Longs
    busy_room: int
    sync_count: int
    syncs: Annotated[Sync, KEPT_SYNCS]


class BlockBarrier(Record):
    warps: u32
    """A bit for each that waits here."""
    arrivals: u32
    count: u32
    """Of the threads that it expects, or 0 for all."""
    yes_votes: u32
    voters: u32
    site: u32
    """Of the first arrival."""
    is_mixed: bool
    """Whether others came from elsewhere."""
    clock: Longs


class Mbarrier(Record):
    """A phase is over when the last expected arrival has come, and no expected byte is outstanding."""

    block: Block
    offset: int
    init: int
    """The stamp of its initialisation."""
    initialiser: int
    phase: int
    expected: int
    pending: int
    bytes_expected: int
    bytes_arrived: int
    byte_site_count: int
    byte_sites: Annotated[Words, KEPT_BYTE_SITES]
    """Where this phase's bytes were announced or sent."""
    agent: int
    agent_since: int
    clocks: Annotated[Pointer[Longs], KEPT_PHASES]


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


class Block(Record):
    cluster: Cluster
    rank: int
    number: int
    index: Annotated[Words, 3]
    warps: Warp
    living_warps: int
    shared: Annotated[Planes, 1]
    races: Annotated[Races, 1]
    barriers: Annotated[BlockBarrier, BARRIER_COUNT]
    mbarriers: Pointer[Mbarrier]
    """By address, in steps of 8 bytes."""
    has_lost_skipper: bool
    visits: Longs
    visiting_lanes: Words
    """For each warp of another block, the stamp and the lanes of its latest access to this one's memory."""
    tensor_memory: Bytes


class Cluster(Record):
    following: Cluster
    """In the ring of those that are resident, or the list of spare ones."""
    order: int
    """Its place in the launch."""
    number: int
    blocks: Block
    warps: Warp
    living_warps: int
    time: int
    started: int
    """Earlier stamps are those of another cluster that had this memory."""
    latest_global_poll: int
    """The time of the latest read of a flag in global memory."""
    agent_count: int
    agent_mbarriers: Pointer[Mbarrier]
    has_arrivals: bool
    arrivals_clock: Longs
    barrier_clock: Longs
    turn: int
    """The warp's whose it is, or -1 between two rounds."""
    steps_left: int
    """Until these are used up, warps step aside for each other at each access to shared memory."""
    has_stepped: bool
    """Whether one has, so that the round needs another pass."""
    has_moved: bool
    has_polled: bool
    is_impatient: bool
    """Whether a test of an mbarrier has been put off."""
    gives_up: bool
    is_stuck: bool
    is_stopping: bool
    """After a fault. The end of the round then counts as a deadlock."""
    waits_for_memory: bool
    has_notes: bool
    reads_clock: bool
    seen_changes: int
    idle_rounds: int
    polling_rounds: int
    fingerprint: u64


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
    stamp: int
    values: Annotated[Longs, 6]


class Answer(Record):
    in_bucket: Answer
    topic: int
    length: int
    key: Annotated[Words, LONGEST_KEY]
    value: Bytes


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
    run_count: int
    run_starts: Annotated[Words, WARP]
    run_sizes: Annotated[Words, WARP]
    """The bytes that it covers."""
    borders: int
    """The OR of both."""
    cells: u64
    """A bit for each word that it covers, if 64 are enough. Else 0."""


class CopiedGarbage(Record):
    """Undefined bits that a store only copied to global memory. They may be padding, or be filled later."""

    start: int
    size: int
    spacing: int
    """Of the lanes' addresses."""
    origin: int
    site: int
    order: int
    cluster_number: int
    warp: int
    lane: int
    is_filling: bool
    is_lone: bool


class Window(Record):
    """The memory that an address lies in. The planes take the lower word of an address as their offset."""

    planes: Annotated[Planes, 1]
    least: int
    end: int
    """Offsets between these two are valid."""
    space: int
    upper: u32
    bias: u32
    """What is taken from an address's lower word to give its offset."""
    block: Block
    region: Region


class Addresses(Record):
    """Those of a warp's lanes."""

    lower: Annotated[Words, WARP]
    upper: Annotated[Words, WARP]
    offsets: Annotated[Words, WARP]
    """In the window."""


class Meeting(Record):
    """The lanes that are at one kind of collective."""

    present: u32
    inputs: Annotated[Words, 4 * WARP]
    """The masks come first."""
    undefined: Annotated[Words, 4 * WARP]
    origin: int
    sources: Annotated[Words, WARP]
    values: Annotated[Words, WARP]
    predicates: Annotated[Words, WARP]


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
    fenced: int


class Worker(Record):
    """What one thread of the host runs. The core passes it everywhere, as `w`."""

    launch: Launch
    status: int
    cluster: Cluster
    warp: Warp
    group: Group
    op: Op
    lanes: u32
    """Those that execute the operation."""
    site: int
    stamp: int
    registers: Words
    undefined_lanes: Words
    """Both from the group's base."""
    budget: int
    """The operations until it pauses."""
    turn_ends: int
    """At this budget."""
    steps: int
    is_polling: bool
    steps_aside: bool
    changes: int
    """Of anything that another thread could be waiting for."""
    changes_at_loop: int
    clock: int
    resident_count: int
    spare_clusters: Cluster
    finished_clusters: int
    next_order: int
    """Of the clusters that it has taken but not started. If it has none, a multiple of `clusters_at_once`."""
    window: Annotated[Window, 1]
    other_window: Annotated[Window, 1]
    actor: Annotated[Actor, 1]
    locked: Region
    recent_regions: Annotated[Pointer[Region], 64]
    recent_places: Annotated[Longs, KEPT_PLACES]
    spare_clock: Longs
    fault: Annotated[Report, 1]
    notes: Report
    """The latest first."""
    note_buckets: Annotated[Pointer[Report], BUCKETS]
    question: Annotated[Answer, 1]
    answer_count: int
    answers: Answer
    answer_buckets: Annotated[Pointer[Answer], BUCKETS]
    bank_room: int
    banks_by_site: Pointer[BankUse]
    banks: BankUse
    copy_count: int
    copy_room: int
    copies: CopiedGarbage
    bench: Bytes
    log: Annotated[WorkerLog, 1]
    allocations: Pointer[Bytes]
    allocated_bytes: int
    escape: Annotated[Longs, 64]
