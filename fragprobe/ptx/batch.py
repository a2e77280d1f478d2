"""The blocks of a launch that run together, with their shared and local memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np

from fragprobe.ptx.memory.spaces import LocalMemory, SharedMemory
from fragprobe.ptx.threads import Group, ThreadSet
from fragprobe.ptx.types import WARP, Array, round_up

if TYPE_CHECKING:
    from fragprobe.ptx.backlog import Backlog
    from fragprobe.ptx.device import Device
    from fragprobe.ptx.launch import Launch
    from fragprobe.ptx.observer import Observer

State = TypeVar("State")


class Batch:
    def __init__(self, device: Device, launch: Launch, blocks: range, backlog: Backlog) -> None:
        """`blocks` counts through the grid cluster by cluster, and holds only whole clusters."""
        self.device, self.launch, self.blocks, self.backlog = device, launch, blocks, backlog
        self.observers = launch.observers
        self.watchers = [each for each in launch.observers if each.watches_steps()]
        self.steps_begun = 0
        self.running: Group | None = None
        """All threads of the step that began last. An access may be announced for only some of them."""
        self.is_rehearsing = False
        """Whether an observer is running a copy or a multiply again, to see what other data would give."""
        self.block_count = len(blocks)
        self.block_stride = round_up(launch.block_size, WARP)
        """Each block starts a new warp, so its last warp may have ids that are no thread."""
        self.size = self.block_count * self.block_stride
        self.alive = np.arange(self.size) % self.block_stride < launch.block_size
        """By id, whether the thread exists and has not exited."""
        self.alive_per_block = np.full(self.block_count, launch.block_size)

        self.shared = SharedMemory(launch.kernel, launch.dynamic_shared, self.block_count)
        self.local = LocalMemory(self.size)
        self.parameters = np.zeros(round_up(len(launch.parameters) + 1, 32), np.uint8)
        self.parameters[: len(launch.parameters)] = np.frombuffer(launch.parameters, np.uint8)

        # From these three counts the scheduler tells a loop that waits from one that works.
        self.changes = 0
        """Of anything that another thread could be waiting for."""
        self.memory_polls = 0
        """Reads that expect memory to change under them: volatile and atomic ones."""
        self.clock_polls = 0

        self.final_checks: list[Callable[[], None]] = []
        """Called once all threads have exited. One may raise `KernelFault`."""
        self._states: dict[object, Any] = {}
        self._thread_sets: WeakValueDictionary[tuple[int, int, int], ThreadSet] = WeakValueDictionary()

    def state(self, create: Callable[[Batch], State]) -> State:
        """What a kind of instruction or an observer keeps for this batch. It is created on first use."""
        if create not in self._states:
            self._states[create] = create(self)
        state: State = self._states[create]
        return state

    def release(self) -> None:
        """Drop what refers back to the batch, so that its arrays are freed now.

        Python's collector of cycles counts objects and not bytes, so it would let gigabytes pile up.
        """
        self._states.clear()
        self.final_checks.clear()
        self.running = None

    def set_watching(self, observer: Observer, is_watching: bool) -> None:
        """Turn `before_step` and its kin on or off. Turned on within a step, it gets that `after_step`."""
        others = [each for each in self.watchers if each is not observer]
        self.watchers = [*others, observer] if is_watching else others

    def remember(self, threads: ThreadSet) -> None:
        self._thread_sets[_summary(threads.ids)] = threads

    def thread_set(self, ids: Array) -> ThreadSet:
        """Threads that meet again get their old set back, under which their registers were saved."""
        known = self._thread_sets.get(_summary(ids))
        return known if known and np.array_equal(known.ids, ids) else ThreadSet(self, ids)

    def retire(self, threads: ThreadSet) -> None:
        self.alive[threads.ids] = False
        self.alive_per_block -= threads.per_block
        self.changes += 1

    @cached_property
    def cluster_ranks(self) -> Array:
        """Each block's number within its cluster."""
        return np.arange(self.block_count) % self.launch.cluster_size

    @cached_property
    def block_indices(self) -> list[Array]:
        """x, y and z of each block's blockIdx."""
        return block_indices(self.launch, np.arange(self.blocks.start, self.blocks.stop))

    def describe(self, thread: int) -> str:
        """Such as "Thread 5 of block (1, 2)"."""
        block, number = divmod(thread, self.block_stride)
        index = _spell(coordinates(number, self.launch.block), self.launch.block)
        return f"Thread {index} of {self.describe_block(block)}"

    def describe_block(self, block: int) -> str:
        return "block " + _spell([axis[block] for axis in self.block_indices], self.launch.grid)


def block_indices(launch: Launch, numbers: Array) -> list[Array]:
    """x, y and z of blockIdx, for blocks that are counted through the grid cluster by cluster."""
    cluster = launch.cluster or (1, 1, 1)
    clusters = [size // part for size, part in zip(launch.grid, cluster, strict=True)]
    outer = coordinates(numbers // launch.cluster_size, clusters)
    inner = coordinates(numbers % launch.cluster_size, cluster)
    return [outer[axis] * cluster[axis] + inner[axis] for axis in range(3)]


def coordinates(number: Any, sizes: Sequence[int]) -> list[Any]:
    """x, y and z of a number, or of an array of them, where x changes fastest."""
    return [number % sizes[0], number // sizes[0] % sizes[1], number // (sizes[0] * sizes[1])]


def _spell(index: Sequence[Any], sizes: Sequence[int]) -> str:
    """Without the last axes, where they have only one value."""
    used = max(axis for axis in range(3) if axis == 0 or sizes[axis] > 1) + 1
    return str(index[0]) if used == 1 else f"({', '.join(str(each) for each in index[:used])})"


def _summary(ids: Array) -> tuple[int, int, int]:
    return len(ids), int(ids[0]), int(ids[-1])
