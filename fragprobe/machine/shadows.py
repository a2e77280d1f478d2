"""Which bits of global memory have been written, and the allocations as the core sees them."""

import mmap
from array import array
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, product
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_128

from fragprobe.machine.c import Bytes, Pointer, Words, layout, record
from fragprobe.machine.records.order import Line
from fragprobe.machine.records.program import REGION_SHIFT, Region, Regions
from fragprobe.machine.rows import Rows
from fragprobe.ptx.types import Array, Mask

HEAP_NAME = "a block from the kernel's malloc"
_DEFINED = 0xFF
_FOR_HUGE_PAGES = range(1 << 23, 1 << 27)
_MARGIN = 64
"""A bulk store may write its last piece past the end."""
_LINE_SIZE = layout(Line)[1]
_SPARE_LINES = 4 * _LINE_SIZE
"""A line is no larger than the bytes that it stands for. An allocation may start and end within one."""
_NUMBERS = (1 << 63 - REGION_SHIFT) - 1
"""As many as an origin has room for. It keeps 0 for what comes from no allocation."""
_SEARCHED_AT_ONCE = 1 << 18
_FREED_REMEMBERED = 1 << 12
_SMALL = 1 << 16
_NO_RESERVE = 0x4000
"""MAP_NORESERVE, without which Linux refuses shadows that are larger than its memory."""


class Allocation(NamedTuple):
    start: int
    size: int
    name: str
    """For messages: a variable's name, or where it came from."""
    space: str | None = None
    """global or const for a module's variable, which cannot be freed."""

    @property
    def end(self) -> int:
        return self.start + self.size

    def __str__(self) -> str:
        return f"{self.name} ({self.size:,} bytes)"


class Contents(NamedTuple):
    data: Array
    defined: Array | None
    """None if all of it is."""


class _Shadow(NamedTuple):
    allocation: Allocation
    region: Region
    defined: Array
    origins: Array

    def data(self) -> Array:
        return Bytes(self.region.data.address).array(self.allocation.size)

    def words(self) -> Array:
        return Words(self.region.data.address, "u32").array((self.allocation.size + 3) // 4)

    def word_of(self, addresses: Array) -> Array:
        return (addresses >> 2) - (self.allocation.start >> 2)


class GlobalShadows:
    """An allocation counts as written, until `forget_contents` says otherwise."""

    def __init__(self) -> None:
        self.regions = record(Regions)
        self._starts: list[int] = []
        self._shadows: list[_Shadow] = []
        self._addresses = array("q")
        self._number, self._versions = 0, count(1)
        self._by_number: dict[int, Allocation] = {}
        self._freed_numbers = deque[int]()
        self._freed_in_launch: list[_Shadow] = []
        """A kernel may free an allocation that is in the list of those that it has touched."""
        self._restrictions: dict[int, str] = {}
        self._leftovers: dict[int, tuple[Array, Array]] = {}
        """Of each managed allocation: the words in which kernels have left garbage, and their values."""

    def add(self, allocation: Allocation, data: Array) -> None:
        """The shadows take memory only where they are touched."""
        self._number = self._number % _NUMBERS + 1
        self._by_number[self._number] = allocation
        size = allocation.size + _MARGIN & -8
        planes = _zeros(3 * size, dense=size)
        planes[allocation.size :][: -allocation.end % 4] = _DEFINED  # for Watch.PART_OF_WORD
        region = record(Region, start=allocation.start, end=allocation.end, is_defined=True)
        region.number, region.data = self._number, Pointer(data)
        self.note_change(region)
        region.defined = Pointer(planes)
        region.origins = Pointer(region.defined.address + size)
        lines = _zeros(size + _SPARE_LINES, dense=size // 4)
        region.lines = Line(lines.ctypes.data + -lines.ctypes.data % _LINE_SIZE)
        region.kept[1] = lines
        place = bisect_left(self._starts, allocation.start)
        self._starts.insert(place, allocation.start)
        self._shadows.insert(place, _Shadow(allocation, region, planes[:size], planes[size:].view(np.int64)))
        self._addresses.insert(place, region.address)
        self._publish()

    def move(self, address: int, data: Array) -> None:
        """An allocation's bytes are now at another host address."""
        self._at(address).region.data = Bytes(data)

    def remove(self, address: int) -> None:
        place = bisect_left(self._starts, address)
        self._freed_numbers.append(self._shadows[place].region.number)
        if len(self._freed_numbers) > _FREED_REMEMBERED:
            self._by_number.pop(self._freed_numbers.popleft(), None)
        if self.regions.first_touched:
            self._freed_in_launch.append(self._shadows[place])
        del self._starts[place], self._shadows[place], self._addresses[place]
        self._publish()
        self._restrictions.pop(address, None)
        self._leftovers.pop(address, None)

    def region(self, address: int) -> Region:
        return self._at(address).region

    def is_live(self, address: int) -> bool:
        """Whether an allocation starts there."""
        return bool(self._shadows) and self._at(address).allocation.start == address

    def note_change(self, region: Region) -> None:
        region.version = next(self._versions)

    def take_touched(self, epoch: int) -> tuple[list[Region], list[Region]]:
        """The allocations that a launch has read, and those that it has written."""
        read, written, region = [], [], self.regions.first_touched
        while region:
            loaded, stored, updated = region.touched_in.array(3).tolist()
            if epoch in (loaded, updated):
                read.append(region)
            if epoch in (stored, updated):
                written.append(region)
            region = region.next_touched
        self.forget_touched()
        return read, written

    def forget_touched(self) -> None:
        self.regions.first_touched = Region(None)
        self._freed_in_launch.clear()

    def digest(self, region: Region) -> bytes:
        shadow = self._at(region.start)
        digest = xxh3_128(shadow.data().data)
        if not region.is_defined:
            digest.update(shadow.defined.data)
        return digest.digest()

    def contents(self, region: Region) -> Contents:
        shadow = self._at(region.start)
        return Contents(shadow.data().copy(), None if region.is_defined else shadow.defined.copy())

    def restore(self, region: Region, contents: Contents, version: int) -> None:
        shadow = self._at(region.start)
        shadow.data()[:], region.version, region.is_defined = contents.data, version, contents.defined is None
        if contents.defined is not None:
            shadow.defined[:] = contents.defined

    def allocation_numbered(self, number: int) -> Allocation | None:
        return self._by_number.get(number)

    def forget_contents(self, address: int) -> None:
        """Of a new allocation."""
        self._at(address).region.is_defined = False

    def count_as_written(self, address: int) -> None:
        """All of an allocation."""
        self._at(address).region.is_defined = True

    def allow_writes(self, address: int, is_writable: Mask, restriction: str) -> None:
        """Only to these bytes of an allocation. `restriction` says where any other write would go."""
        self._restrictions[address] = restriction
        self._at(address).region.writable = Bytes(np.append(is_writable, np.ones(_MARGIN, np.bool_)))

    def write_restriction(self, address: int) -> str:
        return self._restrictions[self._at(address).allocation.start]

    def host_wrote(self, rows: Rows) -> None:
        shadow = self._holding(rows)
        if shadow:
            self.note_change(shadow.region)
        if shadow and not shadow.region.is_defined:
            if rows.width == shadow.allocation.size:
                shadow.region.is_defined = True
            else:
                rows.view(shadow.defined, shadow.allocation.start)[:] = _DEFINED

    def host_copied(self, target: Rows, source: Rows) -> None:
        """From device memory to device memory. What was never written stays so."""
        original, copy = self._holding(source), self._holding(target)
        if not original or original.region.is_defined:
            self.host_wrote(target)
        elif copy:
            self._prepare_for_garbage(copy)
            target.view(copy.defined, copy.allocation.start)[:] = source.view(
                original.defined, original.allocation.start
            )

    def is_written(self, rows: Rows) -> bool:
        shadow = self._at(rows.lowest)
        return shadow.region.is_defined or bool(
            rows.view(shadow.defined, shadow.allocation.start).min() == _DEFINED
        )

    def defined_bits(self, address: int, size: int) -> Array | None:
        """Of a range within one allocation. None if all of that is written."""
        shadow = self._at(address)
        return (
            None if shadow.region.is_defined else shadow.defined[address - shadow.allocation.start :][:size]
        )

    def set_defined_bits(self, address: int, bits: Array) -> None:
        """Of a whole allocation."""
        shadow = self._at(address)
        self._prepare_for_garbage(shadow)
        shadow.defined[: len(bits)] = bits

    def are_written(self, starts: Array, size: int) -> Mask:
        """For elements of so many bytes, which lie within allocations."""
        found = np.ones(len(starts), np.bool_)
        for allocation, _ in self.by_allocation(starts):
            shadow, is_inside = (
                self._at(allocation.start),
                (allocation.start <= starts) & (starts < allocation.end),
            )
            for byte in range(0 if shadow.region.is_defined else size):
                found[is_inside] &= shadow.defined[starts[is_inside] - allocation.start + byte] == _DEFINED
        return found

    def by_allocation(self, addresses: Array) -> Iterator[tuple[Allocation, Array]]:
        while addresses.size:
            allocation = self._at(int(addresses.min())).allocation
            yield allocation, addresses[addresses < allocation.end]
            addresses = addresses[addresses >= allocation.end]

    def origin_at(self, address: int) -> int:
        shadow = self._at(address)
        return int(shadow.origins[shadow.word_of(np.array(address))])

    def leave_garbage(self, starts: Array, size: int, origin: int) -> None:
        """In elements of so many bytes, within one allocation."""
        shadow = self._at(int(starts[0]))
        self._prepare_for_garbage(shadow)
        for byte in range(size):
            shadow.defined[starts - shadow.allocation.start + byte] = 0
            shadow.origins[shadow.word_of(starts + byte)] = origin

    def copy_origins(self, target: Rows, source: Rows) -> None:
        """After `host_copied`."""
        original, copy = self._holding(source), self._holding(target)
        if original and copy and not copy.region.is_defined:
            rows, columns = np.nonzero(target.view(copy.defined, copy.allocation.start) != _DEFINED)
            to, origin = (each.start + rows * each.pitch + columns for each in (target, source))
            copy.origins[copy.word_of(to)] = original.origins[original.word_of(origin)]

    def garbage_in(self, rows: Rows) -> Iterator[tuple[Array, Array]]:
        """Part by part, the addresses of the bytes in which a kernel has left garbage, and its origins."""
        shadow = self._holding(rows)
        if shadow is None or shadow.region.is_defined:
            return
        defined = rows.view(shadow.defined, shadow.allocation.start)
        height = max(1, _SEARCHED_AT_ONCE // rows.width)
        for top, left in product(range(0, rows.height, height), range(0, rows.width, _SEARCHED_AT_ONCE)):
            down, across = np.nonzero(
                defined[top : top + height, left : left + _SEARCHED_AT_ONCE] != _DEFINED
            )
            addresses = rows.start + (top + down) * rows.pitch + left + across
            origins = shadow.origins[shadow.word_of(addresses)]
            yield addresses[origins != 0], origins[origins != 0]

    def note_leftovers(self, rows: Rows) -> None:
        """After a kernel has stored garbage where host code can overwrite it unseen."""
        shadow = self._at(rows.lowest)
        if found := [shadow.word_of(addresses) for addresses, _ in self.garbage_in(rows)]:
            earlier = self._leftovers.get(shadow.allocation.start, ())[:1]
            places = np.unique(np.concatenate([*earlier, *found]))
            self._leftovers[shadow.allocation.start] = places, shadow.words()[places]
            shadow.region.has_leftovers = True

    def drop_overwritten_leftovers(self) -> None:
        """Those words lose their origins. So do small integers, which the host may have written again."""
        for start, (places, values) in list(self._leftovers.items()):
            shadow = self._at(start)
            is_kept = (shadow.words()[places] == values) & (values + _SMALL >= 2 * _SMALL)
            shadow.origins[places[~is_kept]] = 0
            self._leftovers[start] = places[is_kept], values[is_kept]
            if not is_kept.any():
                del self._leftovers[start]
                shadow.region.has_leftovers = False

    def has_leftovers(self, address: int) -> bool:
        return address in self._leftovers

    def defined_at(self, addresses: Array) -> Array:
        """The defined bits of bytes in the allocation of the greatest. Those outside it have none."""
        shadow = self._at(int(addresses.max()))
        offsets = addresses - shadow.allocation.start
        is_inside = (offsets >= 0) & (offsets < shadow.allocation.size)
        return np.where(is_inside, shadow.defined[offsets * is_inside], 0)

    def never_written(self, address: int, size: int) -> Mask:
        """For each byte of a range within one allocation, whether neither host nor kernel has written it."""
        shadow = self._at(address)
        if shadow.region.is_defined:
            return np.zeros(size, np.bool_)
        is_fresh: Mask = shadow.defined[address - shadow.allocation.start :][:size] == 0
        if is_fresh.any():  # a kernel may have written garbage there
            origins = shadow.origins[(address >> 2) - (shadow.allocation.start >> 2) :][: (size + 6) // 4]
            is_fresh &= (origins == 0).repeat(4)[address % 4 :][:size]
        return is_fresh

    def _prepare_for_garbage(self, shadow: _Shadow) -> None:
        self.note_change(shadow.region)
        if shadow.region.is_defined:
            shadow.defined[:], shadow.region.is_defined = _DEFINED, False

    def _at(self, address: int) -> _Shadow:
        return self._shadows[bisect_right(self._starts, address) - 1]

    def _holding(self, rows: Rows) -> _Shadow | None:
        shadow = self._at(rows.lowest) if self._shadows else None
        return (
            shadow
            if shadow and shadow.allocation.start <= rows.lowest <= shadow.allocation.end - rows.span
            else None
        )

    def _publish(self) -> None:
        first, self.regions.count = self._addresses.buffer_info()
        self.regions.sorted = Pointer(first)


def _zeros(size: int, dense: int) -> Array:
    """Huge pages save faults, but one touched byte takes a whole one. So only the `dense` start gets any."""
    if size < 1 << 17:
        return np.zeros(size, np.uint8)
    try:
        mapping = mmap.mmap(-1, size, mmap.MAP_PRIVATE | _NO_RESERVE)
    except OSError:
        raise MemoryError from None
    if dense in _FOR_HUGE_PAGES and hasattr(mmap, "MADV_HUGEPAGE"):
        with suppress(OSError):  # the system may have none
            mapping.madvise(mmap.MADV_HUGEPAGE, 0, dense)
    return np.frombuffer(mapping, np.uint8)
