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
from fragprobe.machine.records.checks import Actor, BankUse, Races
from fragprobe.machine.records.footprints import ReadPage
from fragprobe.machine.records.log import WorkerLog
from fragprobe.machine.records.order import Conflict, Entries, Flag, Judging, LaneLog, Line, Signals, Trees
from fragprobe.machine.records.program import Detour, Launch, Op, Region
from fragprobe.machine.records.reports import (
    Answer,
    Report,
)
from fragprobe.machine.records.trail import Trail

BARRIER_COUNT = 16
KEPT_PHASES = 4
"""Of an mbarrier: the one that is under way, and the last three."""
KEPT_COMMITS = 64
KEPT_SYNCS = 256
KEPT_PLACES = 1024
KEPT_BYTE_SITES = 8
KEPT_CROSSINGS = 251
MOST_DETOURS = 8
BUCKETS = 1024
COUNTED_SITES = 2048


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
    since: int
    """Its lanes have stayed together since the access with this stamp."""


class OpenDetour(Record):
    detour: Detour
    ops: Op
    base: u32
    lanes: u32
    taking: u32
    """Those that run it, if it has only one path."""
    origin: int


class Sync(Record):
    """One that a warp took part in, for explaining a race."""

    stamp: int
    mbarrier: int
    """Its address, with its block's rank."""
    phase: int
    """For a wait for commit groups, whether no lane that has issued anything takes part."""


class Commits(Record):
    count: int
    finished: int
    """The stamp of the latest that the warp has waited for."""
    stamps: Annotated[Longs, KEPT_COMMITS]
    lanes: Annotated[Words, KEPT_COMMITS]
    issuers: u32
    """The lanes that have issued an operation."""
    regulars: u32
    """Those that have made every commit."""


class Planes(Record):
    """Some memory, and the shadow of its values."""

    data: Bytes
    defined: Bytes
    """A set bit for each bit that has been written."""
    origins: Longs
    """One for each aligned word."""
    has_origins: bool


class Votes(Record):
    """At a barrier of a block."""

    voters: u32
    yes: u32
    undefined_yes: u32
    undefined_no: u32
    origin: int
    """Of the undefined ones, or 0."""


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
    ranges: Words
    local_terms: Longs
    local_term_room: int
    origins: Longs
    register_room: int
    local: Annotated[Planes, 1]
    local_stride: int
    thread_indices: Annotated[Words, 3 * WARP]
    group_count: int
    groups: Annotated[Group, WARP + 1]
    detour_count: int
    detours: Annotated[OpenDetour, MOST_DETOURS]
    outer_jump: u32
    looping_lanes: u32
    """The furthest jump back that it has taken, and the lanes that took it."""
    has_ended_phase: bool
    is_at_barrier: bool
    votes: Annotated[Votes, 1]
    """Of the barrier that has released it."""
    skipping: u32
    """The lanes that went round a barrier of the whole block."""
    skipped_sites: Annotated[Words, 2]
    cluster_arrived: u32
    cluster_released: u32
    clock: Longs
    latest_access: int
    met: int
    """When all its living lanes last met. See `core/views.py`."""
    witnesses: u32
    """The lanes that have been in the group of every access since then."""
    viewed: u32
    view_count: int
    lane_log: Annotated[LaneLog, 1]
    view_lanes: Annotated[Words, WARP]
    views: Annotated[Pointer[Longs], WARP]
    first_missed: Annotated[Longs, WARP]
    """By each lane that is no witness."""
    pairs: Longs
    """Once only some lanes have met: when each two last synced, and then when they last met."""
    latest_paired: Annotated[Words, 2]
    """The lanes that were last entered in each of those tables."""
    inits_fenced: int
    """Up to this stamp, a fence has covered its initialisations of mbarriers."""
    commits: Annotated[Commits, ENGINE_COUNT]
    latest_wgmma: int
    """Its stamp, at which all four warps had come to it."""
    early_sync_count: int
    """At its cluster's first `griddepcontrol.wait`. -1 once the warp is sure to follow one."""
    busy: Longs
    busy_room: int
    register_fences: int
    """How many wgmma.fence it has executed, also for earlier clusters."""
    has_fenced_registers: bool
    has_unfenced_registers: bool
    has_given_way: bool
    """See `_signals_again` in `core/execute.py`."""
    extra_registers: int
    """What setmaxnreg has added for each thread. It may be negative."""
    register_changes: int
    register_site: int
    """Of the latest."""
    sync_count: int
    syncs: Annotated[Sync, KEPT_SYNCS]


class BlockBarrier(Record):
    warps: u32
    """A bit for each that waits here."""
    arrivals: u32
    count: u32
    """Of the threads that it expects, or 0 for all."""
    votes: Annotated[Votes, 1]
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


class LatestCopy(Record):
    stamp: int
    warp: int
    lane: int


class Block(Record):
    cluster: Cluster
    rank: int
    number: int
    index: Annotated[Words, 3]
    warps: Warp
    living_warps: int
    shared: Annotated[Planes, 1]
    shared_terms: Longs
    races: Annotated[Races, 1]
    barriers: Annotated[BlockBarrier, BARRIER_COUNT]
    mbarriers: Pointer[Mbarrier]
    """By address, in steps of 8 bytes."""
    has_lost_skipper: bool
    latest_poll: int
    """The stamp of its latest strong read."""
    polls_by_atomic: bool
    visits: Longs
    visiting_lanes: Words
    """For each warp of another block, the stamp and the lanes of its latest access to this one's memory."""
    tensor_memory: Bytes
    latest_copies: LatestCopy
    """That use its shared memory. Each agent has one that this block issued, and one that another did."""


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
    latest_term: u32
    """See `core/terms.py`."""
    started: int
    """Earlier stamps are those of another cluster that had this memory."""
    latest_global_poll: int
    """The time of the latest read of a flag in global memory."""
    latest_signal: u64
    gives_way: bool
    """Both: see `_signals_again` in `core/execute.py`."""
    latest_release: int
    has_history: bool
    """Whether any of its accesses to global memory has been kept."""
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
    waits_for_columns: bool
    """Of tensor memory, which other clusters hold."""
    has_notes: bool
    reads_clock: bool
    has_waited_for_grid: bool
    has_triggered: bool
    """By the two forms of `griddepcontrol`."""
    seen_changes: int
    idle_rounds: int
    polling_rounds: int
    fingerprint: u64
    first_step: int
    """The count of the worker's trail when it started."""
    ticks: int
    """Its own clock, if blocks do not communicate."""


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
    turn_length: int
    """The operations of the loops that the current warp has gone round in this turn."""
    steps: int
    is_polling: bool
    steps_aside: bool
    flag_stamp: int
    """Of the warp's latest atomic or volatile access to shared memory in this turn, or 0."""
    changes: int
    """Of anything that another thread could be waiting for."""
    changes_at_loop: int
    clock: int
    resident_count: int
    held_columns: Longs
    """Of each multiprocessor's tensor memory."""
    spare_clusters: Cluster
    finished_clusters: int
    next_order: int
    """Of the clusters that it has taken but not started. If it has none, a multiple of `clusters_at_once`."""
    window: Annotated[Window, 1]
    other_window: Annotated[Window, 1]
    actor: Annotated[Actor, 1]
    history: Annotated[Judging, 1]
    entries: Annotated[Entries, 1]
    conflict: Annotated[Conflict, 1]
    epoch: int
    """Of the launch that its entries and flags are from."""
    clocks: Longs
    """The first of all."""
    spare_clock: Longs
    learners: Annotated[Pointer[Longs], WARP + 1]
    flags: Flag
    flag_count: int
    flag_room: int
    signals: Signals
    trees: Annotated[Trees, 1]
    crossing_sites: Annotated[Longs, KEPT_CROSSINGS]
    """By the site's remainder: the stamp of the latest access that crossed proxies with no fence."""
    locked: Region
    locked_line: Line
    recent_regions: Annotated[Pointer[Region], 64]
    recent_places: Annotated[Longs, KEPT_PLACES]
    read_pages: ReadPage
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
    stored_lanes: Annotated[Longs, COUNTED_SITES]
    """By the site's remainder: how many lanes, or pieces of a bulk copy, have gone to global memory."""
    marks: Bytes
    """For each operation, its `Mark`s."""
    bench: Bytes
    log: Annotated[WorkerLog, 1]
    allocations: Pointer[Bytes]
    allocated_bytes: int
    escape: Annotated[Longs, 64]
    trail: Annotated[Trail, 1]
