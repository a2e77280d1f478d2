"""The events that the interpreter announces. It knows nothing of the checks that listen to them."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from fragprobe.ptx.types import Array, Mask

if TYPE_CHECKING:
    from fragprobe.ptx.batch import Batch
    from fragprobe.ptx.ops.matrix.matrices import Matrices
    from fragprobe.ptx.threads import Group, ThreadSet


class Tiles(NamedTuple):
    """The outline of an access in which each thread covers whole tiles. It spares a look at every offset."""

    starts: Array
    lasts: Array
    """A row for each thread, and a column for each of its tiles. The tile's offsets lie between these two."""
    patterns: Array
    """A number for each thread. Tiles with equal numbers have equal offsets, counted from their starts."""


class Access(NamedTuple):
    """One instruction's reads or writes of one state space. It is announced before memory changes."""

    group: Group
    """The threads, at the instruction."""
    space: str
    """global, shared, local, param or tensor. Constants are global."""
    kind: str
    """load, store or atomic."""
    buffer: Array
    """All bytes of the space, for the whole batch."""
    offsets: Array
    """Into the buffer. The first axis is the group's threads, or has length 1 if they all agree."""
    size: int
    """The bytes at each offset."""
    data: Array | None = None
    """What a store writes: the shape of `offsets`, and then `size` bytes."""
    engine: str = ""
    """What carries it out, if that is not the thread itself: cp.async, for one."""
    mbarriers: Array | None = None
    """For each thread, the shared offset of the mbarrier that completes the engine's work. An
    `mbarrier_arrived` of the same engine follows, with the phases. With None, the work belongs to the next
    group that the thread commits.
    """
    inside: Mask | None = None
    """For a tensor's box that sticks out, which of the offsets lie in the tensor. Each other one repeats
    one of those, so a check of addresses can ignore this. A load gets fill in their place.
    """
    rows_of_a: Array | None = None
    """For the A operand of a multiply, the first row that each of a thread's offsets holds."""
    tiles: Tiles | None = None
    """An outline of `offsets`. Whoever replaces those must drop it."""


class Observer:
    """Override the events that matter.

    Asynchronous operations take effect as soon as they are issued. The events say when the kernel is
    allowed to rely on them.
    """

    def batch_started(self, batch: Batch) -> None:
        """Several batches can be under way at once. Keep what belongs to one in `batch.state`."""

    def batch_finished(self, batch: Batch) -> None:
        pass

    def launch_ended(self) -> None:
        """Also if a fault or a limit stopped it, and so some batches never finished."""

    def watches_steps(self) -> bool:
        """Whether to call the next three, which slows every instruction. See also `Batch.set_watching`."""
        return False

    def before_guard(self, group: Group) -> None:
        """The guard of `group.step` is about to choose among these threads."""

    def before_step(self, group: Group) -> None:
        """`group.step` is about to run for exactly these threads."""

    def after_step(self, group: Group) -> None:
        """It has run. This is not called for an instruction that jumps."""

    def function_entered(self, group: Group) -> None:
        """The threads are at the start of the kernel, or of a function that they have called."""

    def accessed(self, access: Access) -> None:
        pass

    def multiplied(self, group: Group, a: Matrices, b: Matrices, has_addend: bool) -> None:
        """A tensor-core multiply has read its operands. They have `places` if they are not in registers."""

    def divided_by_zero(self, group: Group, threads_mask: Mask) -> None:
        """An integer div or rem had a divisor of zero in these threads of the group. They go on."""

    def shuffled_from_absent_lanes(self, group: Group, threads_mask: Mask) -> None:
        """These threads of the group read a lane that takes no part, and so got an undefined value."""

    def barrier_arrived(self, group: Group, numbers: Array) -> None:
        """Each thread came to one of its block's barriers. After bar.arrive, it goes on at once."""

    def barrier_completed(self, arrived: ThreadSet, waits: Mask, number: int, is_whole_block: bool) -> None:
        """In each block, what the threads did before they arrived precedes what those that wait do next.

        A barrier of the whole block has also waited for the other threads to exit.
        """

    def cluster_arrived(self, group: Group, phases: Array, is_relaxed: bool) -> None:
        """Each thread arrived at a phase of its cluster's barrier. A relaxed arrival orders no access."""

    def cluster_passed(self, group: Group, phases: Array) -> None:
        """Each thread saw that all of its cluster had arrived at a phase, or had exited."""

    def proxy_fenced(self, group: Group, proxy: str, space: str) -> None:
        """Each thread ordered its accesses with those of a proxy: async, tensormap, alias or fabric.

        The space is global or shared, or "" for all.
        """

    def mbarrier_initialised(self, group: Group, offsets: Array) -> None:
        """Each thread started phase 0 of the mbarrier at a shared offset."""

    def mbarrier_arrived(self, group: Group, offsets: Array, phases: Array, engine: str) -> None:
        """Each thread, or the `engine` for it, contributed to a phase of the mbarrier at a shared offset."""

    def mbarrier_passed(self, group: Group, offsets: Array, phases: Array) -> None:
        """Each thread saw that a phase of the mbarrier is complete. Phases count from 0; -1 is none."""

    def registers_fenced(self, group: Group, engine: str) -> None:
        """What each thread has done with its registers precedes the engine's later use of them."""

    def async_committed(self, group: Group, engine: str) -> None:
        """Each thread closed a group of the engine's operations."""

    def async_waited(self, group: Group, engine: str, pending: int) -> None:
        """Each thread waited for all of its groups but the latest `pending`."""
