"""Global memory: one buffer, and the allocations in it."""

import gc
import mmap
from bisect import bisect_left, bisect_right, insort
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from heapq import merge

import numpy as np

from fragprobe.machine.shadows import Allocation, GlobalShadows
from fragprobe.ptx.errors import CannotRun
from fragprobe.ptx.types import Array, round_up

BASE = 0x2000_0000_0000
"""The device address of the buffer's first byte. It is also a host address that is normally free."""

# A stray access is caught only if it lands between allocations, so each is followed by a gap as large as
# itself, within these bounds. Gaps are never touched, and so cost no memory.
_LEAST_GAP, _MOST_GAP = 1 << 12, 1 << 24
_FREED_REMEMBERED = 1024
_LOWEST_HOST_ADDRESS = 1 << 22
"""A program is linked at this fixed address, and its variables and its heap come just after it."""


class NoAddresses(CannotRun):
    def __init__(self, size: int, error: OSError) -> None:
        super().__init__(
            f"Cannot reserve {size:,} bytes of addresses for device memory: {error.strerror}. See ulimit -a."
        )


def reserve(size: int, file: int = -1) -> mmap.mmap:
    """It takes no memory until it is written."""
    with suppress(OSError):
        return mmap.mmap(file, size)
    gc.collect()  # a cycle of garbage may still hold the addresses of an earlier run
    try:
        return mmap.mmap(file, size)
    except OSError as error:
        raise NoAddresses(size, error) from None


class GlobalMemory:
    def __init__(self, limit: int, buffer: mmap.mmap | None = None) -> None:
        """At most `limit` bytes can be allocated at once. A `buffer` may be shared with another process."""
        self.limit, self.used = limit, 0
        self._mapping = buffer or reserve(self.buffer_size(limit))
        self.buffer: Array = np.frombuffer(self._mapping, np.uint8)
        self._allocations: list[Allocation] = []
        self._reserved: list[Allocation] = []
        self._freed: deque[Allocation] = deque(maxlen=_FREED_REMEMBERED)
        self._cursor = BASE + _LEAST_GAP
        self.shadows = GlobalShadows()

    @staticmethod
    def buffer_size(limit: int) -> int:
        """Room for the gaps too."""
        return round_up(2 * limit + 16 * _MOST_GAP, mmap.PAGESIZE)

    def allocate(
        self, size: int, name: str, alignment: int = 1, space: str | None = None, offset: int = 0
    ) -> int | None:
        """The address of zeroed memory on pages of its own, `offset` bytes in. None if it does not fit."""
        if self.used + size > self.limit:
            return None
        alignment = max(alignment, mmap.PAGESIZE)
        # Addresses are reused as late as possible, so that a use after free is caught.
        room = offset + size
        start = self._find_room(self._cursor, room, alignment) or self._find_room(BASE + 1, room, alignment)
        if start is None:
            return None
        start += offset
        self._cursor = start + size + _gap(size)
        self.place(Allocation(start, size, name, space))
        return start

    def reserve(self, allocation: Allocation) -> Callable[[], None]:
        """Give no other allocation its addresses, even once it is freed, until the result is called."""
        insort(self._reserved, allocation)
        return partial(self._reserved.remove, allocation)

    def place(self, allocation: Allocation) -> None:
        """At addresses that are known to be free."""
        insort(self._allocations, allocation)
        self.shadows.add(allocation, self.view(allocation.start, allocation.size))
        self.used += allocation.size

    def free(self, address: int, may_be_variable: bool = False) -> bool:
        """Whether an allocation started there."""
        allocation = self._at_or_below(address)
        if allocation is None or allocation.start != address or (allocation.space and not may_be_variable):
            return False
        del self._allocations[bisect_left(self._allocations, allocation)]
        self._freed.append(allocation)
        self.shadows.remove(address)
        self.used -= allocation.size
        if allocation.size:  # give the pages back, which also zeroes them
            first = address - address % mmap.PAGESIZE
            self._mapping.madvise(
                mmap.MADV_REMOVE, first - BASE, round_up(allocation.end - first, mmap.PAGESIZE)
            )
        return True

    def keep_only_variables(self) -> None:
        """New allocations then get the addresses that the first ones got."""
        for allocation in list(self._allocations):
            if not self.free(allocation.start):
                self.shadows.count_as_written(allocation.start)
        self._freed.clear()
        self._cursor = BASE + _LEAST_GAP

    def find(self, address: int, size: int = 1) -> Allocation | None:
        """The allocation that holds all of these bytes."""
        allocation = self._at_or_below(address)
        return allocation if allocation and address + size <= allocation.end else None

    def describe_stray(self, address: int) -> str:
        """Where an address is, in relation to the allocations."""
        if abs(address) < _LOWEST_HOST_ADDRESS:
            return "a null pointer" if address == 0 else "close to a null pointer"
        if inside := self.find(address):
            return f"which starts {address - inside.start:,} bytes into {inside} and runs past its end"
        for freed in reversed(self._freed):
            if freed.start <= address < freed.end:
                return f"in {freed}, which has been freed"
        if not self._allocations or not -(1 << 36) < address - BASE < len(self.buffer) + (1 << 36):
            return "which is not device memory. Is it a host pointer?"
        nearest = min(self._allocations, key=lambda each: max(each.start - address, address - each.end))
        if address < nearest.start:
            return f"{nearest.start - address:,} bytes before {nearest}"
        distance = f"{address - nearest.end:,} bytes" if address > nearest.end else "just"
        return f"{distance} past the end of {nearest}"

    def view(self, address: int, size: int) -> Array:
        """Bytes that the caller knows to be allocated."""
        return self.buffer[address - BASE : address - BASE + size]

    def write(self, address: int, data: bytes) -> None:
        self.view(address, len(data))[:] = np.frombuffer(data, np.uint8)

    def _at_or_below(self, address: int) -> Allocation | None:
        index = bisect_right(self._allocations, (address + 1,))
        return self._allocations[index - 1] if index else None

    def _find_room(self, start: int, size: int, alignment: int) -> int | None:
        start = round_up(start, alignment)
        first = max(0, bisect_right(self._allocations, (start,)) - 1)
        later = self._allocations[first:]
        for other in merge(later, list(self._reserved)) if self._reserved else later:
            if start + size + _gap(size) <= other.start:
                break
            start = max(start, round_up(other.end + _gap(other.size), alignment))
        return start if start + size <= BASE + len(self.buffer) else None


def _gap(size: int) -> int:
    return min(max(size, _LEAST_GAP), _MOST_GAP)
