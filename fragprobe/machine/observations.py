"""What came of a launch, as plain records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fragprobe.ir.codes import Engine, Space
from fragprobe.ir.operation import Operation
from fragprobe.ir.rules import Rule, Touch
from fragprobe.machine.shadows import Allocation
from fragprobe.ptx.errors import CannotRun, Stack
from fragprobe.ptx.parse.module import Function


class Place(NamedTuple):
    """An operation, and then each call that led to it."""

    operations: tuple[Operation, ...]
    functions: tuple[Function, ...]
    path: tuple[int, ...]
    """Places that compare as lower come earlier in the program."""

    @property
    def operation(self) -> Operation:
        return self.operations[0]

    @property
    def stack(self) -> Stack:
        return tuple(line for each in self.operations for line in each.stack)


class Thread(NamedTuple):
    block: int
    """Counted through the grid cluster by cluster."""
    number: int


class Fault(NamedTuple):
    """A broken rule. Either it stopped the kernel, or it is a *breach*, after which the kernel went on."""

    rule: Rule
    place: Place
    thread: Thread
    """The first that broke it."""
    threads: int
    values: Sequence[Any]
    """As the rule's comment says."""


class Broken(Exception):
    """Python raises it for the operation that the core is at."""

    def __init__(self, rule: Rule, *values: Any, lanes: int = 0) -> None:
        """By default, all lanes of the operation break it."""
        self.rule, self.values, self.lanes = rule, values, lanes


class MbarrierState(NamedTuple):
    address: int
    phase: int
    expected: int
    pending: int
    bytes_expected: int
    bytes_arrived: int
    byte_places: Sequence[Place]


class BarrierWait(NamedTuple):
    number: int | None
    """None for the cluster's."""
    expected: int
    arrived: int


class MaskWait(NamedTuple):
    mask: int
    absent: int


class TeamWait(NamedTuple):
    """For the rest of a warp or a warpgroup."""

    size: int
    existing: int
    alive: int
    present: int
    needs_all: bool = True
    """Or only the living ones."""


class RoomWait(NamedTuple):
    """For free columns of tensor memory."""

    columns: int
    allocated: int
    """A bit for each unit."""


class PeerWait(NamedTuple):
    """For the other block of a pair to allocate or free as well."""


class RegisterWait(NamedTuple):
    """In setmaxnreg.inc. All counts are for one thread."""

    wanted: int
    entry: int
    shares: Sequence[int]
    """What the warps of its pool would have then, of which each warpgroup has one."""


class Waiter(NamedTuple):
    """The threads of a cluster that are at one place."""

    place: Place
    thread: Thread
    threads: int
    wait: object
    """One of the records above, or another family's. None if they are running."""


class Crowding(NamedTuple):
    """The device is too small for the blocks that could end a wait."""

    multiprocessors: int
    resident: int
    without_columns: int
    """Of those blocks: the ones that wait for tensor memory which others hold."""


class Stall(NamedTuple):
    cause: str
    """deadlock, polling, looping, time or steps."""
    waiters: Sequence[Waiter]
    unstarted: int
    """Blocks."""
    crowding: Crowding | None = None


class Event(NamedTuple):
    stamp: int
    place: Place
    address: int = 0
    """Of an mbarrier, with its block's rank."""
    phase: int = 0


class Agent(NamedTuple):
    engine: Engine
    warp: int | None
    """In the cluster. None for the copies that an mbarrier counts."""
    mbarrier: int = 0


@dataclass
class Race:
    """The first between two places, with what is needed to explain it. Warps are counted in their cluster."""

    rule: Rule
    space: Space | None
    """None for registers."""
    rank: int
    offset: int
    warp: int
    later: Event
    earlier: Event
    touches: tuple[Touch, Touch]
    """Of the later access, and of the earlier."""
    agent: Agent
    """That of the earlier access."""
    known: Mapping[int, Event | None]
    """For the earlier warp and the others of its warpgroup: their last event that the later warp follows."""
    syncs: Mapping[int, Sequence[Event]]
    """Of the same warps and the later one, the latest first."""
    cluster: int
    earlier_cluster: int
    lanes: tuple[int, int]
    """The later and the earlier, if both are of one warp."""
    is_observed: bool
    is_partly_known: bool
    poll: Event | None
    signal: Event | None
    release: Event | None
    """These five are as in the core's `Conflict`."""
    later_syncs: Mapping[int, Sequence[Event]] = field(default_factory=dict)
    """The same, when the cluster had ended. Empty if it never did."""
    count: int = 0
    is_unused: bool = False
    """Whether one access is a load, and nothing used its value at any time that it had this race."""

    @property
    def is_of_lanes(self) -> bool:
        return self.cluster == self.earlier_cluster and self.agent[:2] == (Engine.THREAD, self.warp)

    @property
    def key(self) -> tuple[Place, Place, Rule, bool]:
        """Workers count apart, and their races with equal keys are one."""
        return self.later.place, self.earlier.place, self.rule, self.is_of_lanes


class Source(NamedTuple):
    """Where undefined bits come from."""

    kind: int
    """A `Space`, or one of the other kinds of origin."""
    place: Place | None
    allocation: Allocation | None
    is_times_zero: bool


class Stored(NamedTuple):
    """The undefined bits that one store has left in one allocation."""

    origin: int
    allocation: Allocation | None
    span: range
    piece: int
    """If they were padding, every aligned piece of so many bytes would hold a field. 0 if they cannot be."""


class UndefinedUse(NamedTuple):
    rule: Rule
    place: Place
    thread: Thread
    threads: int
    source: Source
    stored: Stored | None


class BankCount(NamedTuple):
    """Of all the operations that have the source stack of this first one."""

    place: Place
    ways: int
    phases: int
    """How many had that number of ways."""
    address: int
    """One that a warp had then."""


@dataclass
class Observations:
    """Banks are in the order of the program. Other lists are in that of the clusters, and then of time."""

    stop: Fault | Stall | CannotRun | None = None
    races: list[Race] = field(default_factory=list)
    undefined: list[UndefinedUse] = field(default_factory=list)
    breaches: list[Fault] = field(default_factory=list)
    banks: list[BankCount] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return not (self.stop or self.races or self.undefined or self.breaches or self.banks)
