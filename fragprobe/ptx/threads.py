"""Threads that are at the same instruction, and so run it together."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import numpy as np

from fragprobe.ptx.errors import Finding, KernelFault, Site, Stack
from fragprobe.ptx.registers import RegisterFile, Registers, SavedRegisters, SelectedRegisters
from fragprobe.ptx.types import WARP, Array, Mask, round_up

if TYPE_CHECKING:
    from fragprobe.ptx.batch import Batch
    from fragprobe.ptx.code import Code
    from fragprobe.ptx.parse.variables import Variable
    from fragprobe.ptx.step import Step


class ThreadSet:
    """Some threads of a batch. Thread t of its block b has the id `b * batch.block_stride + t`."""

    def __init__(self, batch: Batch, ids: Array) -> None:
        self.batch = batch
        self.ids = ids
        """In rising order."""
        self.count = len(ids)

    @cached_property
    def blocks(self) -> Array:
        """Each thread's block, counted within the batch."""
        return self.ids // self.batch.block_stride

    @cached_property
    def lanes(self) -> Array:
        return self.ids % WARP

    @cached_property
    def warp_starts(self) -> Array:
        """The place of each warp's first thread among these."""
        warps = self.ids // WARP
        return np.flatnonzero(np.concatenate(([True], warps[1:] != warps[:-1])))

    @cached_property
    def warps(self) -> Array:
        """Those that have a thread here, counted within the batch."""
        warps: Array = self.ids[self.warp_starts] // WARP
        return warps

    @cached_property
    def per_block(self) -> Array:
        """How many of the threads each block of the batch has."""
        return np.bincount(self.blocks, minlength=self.batch.block_count)

    @cached_property
    def is_whole_warps(self) -> bool:
        """If so, `values.reshape(-1, 32)` has a row for each warp."""
        if self.count % WARP:
            return False
        first, last = self.ids[::WARP], self.ids[WARP - 1 :: WARP]
        return bool(((first % WARP == 0) & (last - first == WARP - 1)).all())

    @cached_property
    def mask(self) -> Mask:
        """For each id of the batch, whether it is one of these."""
        mask = np.zeros(self.batch.size, np.bool_)
        mask[self.ids] = True
        return mask


class Frame:
    """One call of a function, shared by all threads that came to it through the same call sites."""

    def __init__(self, code: Code, size: int, caller: Frame | None = None, call_index: int = 0) -> None:
        self.code = code
        self.caller, self.call_index = caller, call_index
        self.registers = RegisterFile(code.register_dtypes, size)
        self.arguments: dict[Variable, int] = {}
        """The local address of each parameter and result: that of the caller's own variable."""
        self.callees: WeakValueDictionary[tuple[int, Code, int], Frame] = WeakValueDictionary()
        """By the call's step, the function, and where its variables start."""
        self.local_start: int = round_up(caller.local_end, code.local_alignment) if caller else 0
        self.local_end: int = self.local_start + code.local_size
        """It grows when a thread allocates on its stack."""
        self.fixed_end = self.local_end
        self.stack_pointers: Array | None = None
        """By id, where each thread's stack ends. None until an instruction needs them."""
        self.depth: int = caller.depth + 1 if caller else 0
        self.position: tuple[int, ...] = ()
        if caller:
            self.position = (
                *caller.position,
                caller.code.flow.rank[call_index],
                code.address,
                self.local_start,
            )

    def local_address(self, variable: Variable) -> int:
        if variable in self.arguments:
            return self.arguments[variable]
        return self.local_start + self.code.local_offsets[variable]

    def calls(self, index: int) -> Iterator[tuple[Frame, int]]:
        """This frame at a step, then each caller at its call."""
        frame: Frame | None = self
        while frame:
            yield frame, index
            index = frame.call_index
            frame = frame.caller

    def stack(self, index: int) -> Stack:
        return tuple(line for frame, at in self.calls(index) for line in frame.code.steps[at].statement.stack)


class Group:
    """Threads at one step of one frame. Their registers' arrays are never changed, only replaced."""

    __slots__ = ("batch", "frame", "index", "registers", "threads")

    def __init__(
        self, threads: ThreadSet, frame: Frame, index: int, registers: Registers | None = None
    ) -> None:
        self.batch = threads.batch
        self.threads = threads
        self.frame = frame
        self.index = index
        """Of the step that the threads are executing, or will execute next."""
        self.registers = SavedRegisters(frame.registers, threads) if registers is None else registers

    @property
    def step(self) -> Step:
        return self.frame.code.steps[self.index]

    @property
    def position(self) -> tuple[int, ...]:
        """Groups at equal positions can merge, and the lowest position runs first."""
        return (*self.frame.position, self.frame.code.flow.rank[self.index])

    def spread(self, values: Array) -> Array:
        """One value for each thread, even if they share it."""
        count = self.threads.count
        return values if len(values) == count else np.repeat(values, count, axis=0)

    def select(self, chosen: Mask) -> Group:
        """Some of the threads, for the length of one instruction. What they write stays with them."""
        places = np.flatnonzero(chosen)
        threads = ThreadSet(self.batch, self.threads.ids[places])
        return Group(threads, self.frame, self.index, SelectedRegisters(self.registers, places))

    def enter_function(self) -> None:
        """A register that a path leaves unset holds zero, and not what other threads or calls put there.

        The check for unwritten values compares that with garbage, which is never zero.
        """
        code = self.frame.code
        for register in code.liveness.all_live(0):
            self.registers[register] = np.zeros(1, code.register_dtypes[register])
        for observer in self.batch.observers:
            observer.function_entered(self)

    def save(self) -> None:
        """Hand the live registers to the frame, so that the threads can go on in other groups."""
        assert isinstance(self.registers, SavedRegisters), "a selection lasts for one instruction"
        self.registers.save(self.frame.code.liveness, self.index)
        self.batch.remember(self.threads)

    def split(self, chosen: Mask) -> tuple[Group, Group]:
        """The chosen threads and the others. Neither may be empty."""
        self.save()
        ids = self.threads.ids
        first, second = ThreadSet(self.batch, ids[chosen]), ThreadSet(self.batch, ids[~chosen])
        return Group(first, self.frame, self.index), Group(second, self.frame, self.index)

    def split_by(self, values: Array) -> Iterator[tuple[int, Group]]:
        """A group for each different value."""
        different = np.unique(values).tolist()
        if len(different) == 1:
            yield different[0], self
            return
        self.save()
        for value in different:
            threads = ThreadSet(self.batch, self.threads.ids[values == value])
            yield value, Group(threads, self.frame, self.index)

    def merge(self, other: Group) -> Group:
        self.save()
        other.save()
        ids = np.sort(np.concatenate((self.threads.ids, other.threads.ids)), kind="stable")
        return Group(self.batch.thread_set(ids), self.frame, self.index)

    def site(self, role: str) -> Site:
        return Site(role, self.frame.stack(self.index))

    def who(self, place: int = 0) -> str:
        """One of the threads, in words that can start a sentence."""
        return self.batch.describe(int(self.threads.ids[place]))

    def fault(self, kind: str, role: str, message: str, count: int = 1) -> KernelFault:
        return KernelFault(Finding(kind, message, (self.site(role),), count))
