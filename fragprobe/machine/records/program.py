"""What Python hands to the core for a launch."""

from __future__ import annotations

from typing import Annotated

from fragprobe.ir.codes import ENGINE_COUNT, WARP, Setting
from fragprobe.machine.c import Bytes, Longs, Pointer, Record, Words, i32, u8, u32
from fragprobe.machine.records.footprints import History, Work
from fragprobe.machine.records.order import Line

SITE_BITS = 24
"""A *site* is an operation as it was reached through some calls. Outside calls, that is its place."""
SITE_MASK = (1 << SITE_BITS) - 1

# An *origin* says where undefined bits come from. From its lowest bits: a site, a kind, four flags, the
# program's number and the allocation's. It is 0 in memory and in registers that nothing has set.
KIND_SHIFT, PROGRAM_SHIFT, REGION_SHIFT = 24, 32, 44
FROM_REGISTER, FROM_ABSENT_LANE = 8, 9
"""Lower kinds are the space of a load. A register's site is that of its first use, or `SITE_MASK`."""
COMPUTED = 1 << 28
"""It is more than a copy."""
MERGED = 1 << 29
"""Bits that are defined have been put beside it."""
TIMES_ZERO = 1 << 30
"""All of it has been multiplied by zero, as a float."""
CHOSEN = 1 << 31
"""The garbage has only chosen among defined values, as in a search. So the result cannot be just anything."""
ORIGIN_FLAGS = COMPUTED | MERGED | TIMES_ZERO | CHOSEN


class Op(Record):
    """An `Operation`."""

    code: u32
    guard: u32
    negation: u32
    """All ones, or 0."""
    d: u32
    a: u32
    b: u32
    c: u32
    """The first result and the first three sources again, where arithmetic finds them at once."""
    mode: u32
    number: int
    """For a jump, its target."""
    results: Words
    sources: Words
    detail: Bytes
    result_count: u32
    source_count: u32
    size: u32
    least: i32
    end: i32
    bounded_space: u8
    """These three are its `Bounds`. The space is 0 if it has none."""
    width: u8
    type: u8
    spread: u8
    waits: u8
    space: u8
    order: u8
    scope: u8
    proxy: u8
    engine: u8
    banks: u8
    watch: u8


class Routine(Record):
    start: int
    register_count: int
    first_lasting: int
    end_of_lasting: int
    local_size: int
    local_alignment: int
    preset_count: int
    presets: Words
    """Three words for each: its register, its kind and its value."""


class Callee(Record):
    routine: Routine
    sites: int
    """What is added to a place in it to give a site."""


class Trial(Record):
    length: int
    places: Words
    input_count: int
    inputs: Words
    output_count: int
    outputs: Words
    changed_count: int
    changed: Words


class LocalStore(Record):
    place: int
    address_trial: Trial
    following: LocalStore


class Detour(Record):
    join: int
    register_count: int
    registers: Words
    steps: Words
    byte_count: int
    bytes: Words
    values: Trial
    """Null if there is none."""
    stores: LocalStore
    """The first of a list, or null."""


class Region(Record):
    """An allocation in global memory. Each of its planes starts at `start`."""

    start: int
    end: int
    number: int
    is_defined: bool
    """Whether all of it is. Its plane of defined bits is then not kept up."""
    has_leftovers: bool
    """Whether Python clears the origin of each word of garbage that the host overwrites."""
    lock: bool
    data: Bytes
    defined: Bytes
    origins: Longs
    """One for each aligned word."""
    lines: Line
    uses: Annotated[Longs, 1]
    """The epoch of a launch, above the bits of each `Use` that the launch may make of it."""
    writable: Bytes
    """For each byte, whether a kernel may write it. Null if it may write all."""
    history: History
    version: int
    """Python's. See `repeats.py`."""
    touched_in: Annotated[Longs, 3]
    """For each `Touch`, the epoch of the latest launch that made one."""
    next_touched: Region


class Regions(Record):
    lock: bool
    count: int
    sorted: Pointer[Region]
    first_touched: Region
    """Of those that the present launch has touched."""


class Launch(Record):
    ops: Op
    kernel: Routine
    program_number: int
    regions: Regions
    work: Work
    """Null unless its accesses are compared with those of other launches."""
    parameters: Bytes
    parameter_size: int
    settings: Annotated[Words, Setting.ENVIRONMENT + WARP]
    shared_start: int
    shared_end: int
    """Addresses between these two are valid."""
    first_variable: int
    """The shared memory before it is CUDA's own, and counts as defined."""
    warps_in_block: int
    warps_in_cluster: int
    first_agents: Annotated[Longs, ENGINE_COUNT]
    """Each engine that the kernel uses has an agent for each warp."""
    generic_agents: int
    """The warps and their cp.async come first. They use the generic proxy."""
    first_fenced: int
    fenced_agents: int
    """For so many of those, a clock holds from here on how far a proxy fence covers shared memory."""
    first_passed: int
    """From here on: each warp's latest arrival that is sure to have happened, even a relaxed one."""
    fixed_agents: int
    most_agents: int
    """Those in between stand for the copies that an mbarrier counts."""
    cluster_keys: int
    plane_height: int
    """Of a tree: the keys that each cluster has in a `Plane`, and the height that all of those need."""
    epoch: int
    """No other launch has the same."""
    reach_count: int
    reaches: Longs
    """Three words for each `Reach`."""
    cell_shift: int
    flag_size: int
    scopes: int
    signals: bool
    observes: bool
    has_volatile_polls: bool
    """These six are the program's `Ordering`."""
    is_parallel: bool
    """Whether several workers run it."""
    is_checked: bool
    polls: bool
    communicates: bool
    logs: int
    """A `Detail`."""
    cluster_count: int
    chosen_clusters: Longs
    """Their numbers, if not all run."""
    next_cluster: Annotated[Longs, 1]
    clusters_at_once: int
    """How many a worker takes. A cluster can cancel only those that were taken with it."""
    entry_registers: int
    """Of each thread, or 0 if setmaxnreg does nothing."""
