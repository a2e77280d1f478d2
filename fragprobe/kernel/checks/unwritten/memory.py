"""Which bytes of memory were never written, and which hold garbage that a kernel has put there."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from fragprobe.kernel.checks.unwritten.values import CLEAN, NEVER_WRITTEN, garbage_at
from fragprobe.ptx.memory import access as memory_access
from fragprobe.ptx.memory.allocator import BASE, GlobalMemory
from fragprobe.ptx.memory.rows import Rows
from fragprobe.ptx.observer import Access, Tiles
from fragprobe.ptx.types import Array, Mask, round_up

_WIDEST_ACCESS = 32
_BYTES_SCANNED_PER_BYTE_ACCESSED = 4
_PAGE = 1024


class ByteMarks:
    """For each byte of a buffer, its mark and its other value. Nothing is written at first.

    Now and then it notes which pages are clean throughout. Accesses to those need not look at the marks.
    """

    def __init__(self, size: int) -> None:
        padded = np.zeros(round_up(size, _PAGE), np.uint8)
        padded[size:] = CLEAN
        self.marks, self._pages = padded[:size], padded.reshape(-1, _PAGE)
        self._is_clean_page = np.zeros(len(self._pages), np.bool_)
        self.is_clean = False
        """Whether every page is."""
        self._scan_credit = 0

    @cached_property
    def others(self) -> Array:
        return np.zeros(len(self.marks), np.uint8)

    def marks_at(self, access: Access) -> Array | None:
        """None if all are clean."""
        if self._is_in_clean_pages(access):
            return None
        marks = read_bytes(access, self.marks)
        self._notice_clean_pages(marks.size)
        return None if marks.min() == CLEAN else marks

    def others_at(self, access: Access) -> Array:
        return read_bytes(access, self.others)

    def clean(self, access: Access) -> None:
        if not self._is_in_clean_pages(access):
            write_bytes(access, np.full(access.size, CLEAN, np.uint8), self.marks)
            self._notice_clean_pages(access.offsets.size * access.size)

    def put(self, access: Access, marks: Array, others: Array) -> None:
        write_bytes(access, marks, self.marks)
        write_bytes(access, others, self.others)
        self.forget_clean_pages()

    def forget_clean_pages(self) -> None:
        """For whoever changes a mark to anything but clean."""
        self._is_clean_page.fill(False)
        self.is_clean = False

    def grown(self, size: int) -> "ByteMarks":
        larger = ByteMarks(size)
        larger.marks[: len(self.marks)], larger.others[: len(self.marks)] = self.marks, self.others
        return larger

    def _is_in_clean_pages(self, access: Access) -> bool:
        if self.is_clean or access.space == "tensor":  # where an access can cross from one page to the next
            return self.is_clean
        if access.tiles and self._spans_only_clean_pages(access.tiles):
            return True
        return bool(self._is_clean_page.take(access.offsets // _PAGE).all())

    def _spans_only_clean_pages(self, tiles: Tiles) -> bool:
        """That is so if as many unclean pages come before each tile as up to its end."""
        unclean = np.flatnonzero(~self._is_clean_page)
        before = unclean.searchsorted(tiles.starts // _PAGE)
        up_to_the_end = unclean.searchsorted(tiles.lasts // _PAGE, "right")
        return bool((before == up_to_the_end).all())

    def _notice_clean_pages(self, accessed_bytes: int) -> None:
        self._scan_credit += _BYTES_SCANNED_PER_BYTE_ACCESSED * accessed_bytes
        if self._scan_credit >= len(self.marks):
            self._scan_credit = 0
            candidates = np.flatnonzero((self._pages[:, 0] == CLEAN) & ~self._is_clean_page)
            self._is_clean_page[candidates] = self._pages[candidates].min(axis=1) == CLEAN
            self.is_clean = bool(self._is_clean_page.all())


class GlobalShadow:
    """The shadows of global memory. An allocation counts as written unless `allocated` is told of it."""

    def __init__(self, memory: GlobalMemory) -> None:
        self._memory = memory
        self._starts: list[int] = []
        self._shadows: dict[int, ByteMarks] = {}
        """Both by offset into the buffer of global memory."""

    def allocated(self, address: int, size: int) -> ByteMarks:
        """A new allocation, of which nothing is written."""
        shadow = self._shadows[address - BASE] = ByteMarks(round_up(size, _WIDEST_ACCESS))
        shadow.marks[size:] = CLEAN
        insort(self._starts, address - BASE)
        return shadow

    def freed(self, address: int) -> None:
        if self._shadows.pop(address - BASE, None):
            self._starts.remove(address - BASE)

    def host_wrote(self, rows: Rows) -> None:
        if found := self._find(rows):
            shadow, start = found
            if rows.start == start and rows.width == len(shadow.marks):
                self.freed(start)
            else:
                rows.view(shadow.marks, start).fill(CLEAN)

    def host_copied(self, target: Rows, source: Rows) -> None:
        """From device memory to device memory. What was never written stays so."""
        found = self._find(source)
        if found is None or source.view(found[0].marks, found[1]).min() == CLEAN:
            self.host_wrote(target)
            return
        original, original_start = found
        start, _ = self._track(target.start)
        copy = self._shadows[start - BASE]
        target.view(copy.marks, start)[:] = source.view(original.marks, original_start)
        target.view(copy.others, start)[:] = source.view(original.others, original_start)

    def never_written(self, address: int, size: int) -> Mask:
        """For each byte of a range within one allocation, whether neither host nor kernel has written it."""
        row = Rows(address, size)
        if found := self._find(row):
            shadow, start = found
            return np.asarray(row.view(shadow.marks, start)[0] == NEVER_WRITTEN)
        return np.zeros(size, np.bool_)

    def marks_at(self, access: Access) -> Array | None:
        marks = None
        for shadow, chosen, part in self._parts(access):
            if (own := shadow.marks_at(part)) is not None:
                if marks is None:
                    marks = np.full((*access.offsets.shape, access.size), CLEAN, np.uint8)
                marks[chosen] = own
        return marks

    def others_at(self, access: Access) -> Array:
        others = np.zeros((*access.offsets.shape, access.size), np.uint8)
        for shadow, chosen, part in self._parts(access):
            others[chosen] = shadow.others_at(part)
        return others

    def clean(self, access: Access) -> None:
        for shadow, _, part in self._parts(access):
            shadow.clean(part)

    def put(self, access: Access, marks: Array, others: Array) -> None:
        offsets = access.offsets[marks.min(axis=-1) != CLEAN]
        while len(offsets):
            start, end = self._track(BASE + int(offsets[0]))
            offsets = offsets[(offsets < start - BASE) | (offsets >= end - BASE)]
        for shadow, chosen, part in self._parts(access):
            shadow.put(part, marks[chosen], others[chosen])

    def _track(self, address: int) -> tuple[int, int]:
        """Make ready for garbage in the allocation at an address. Returns its start and end."""
        allocation = self._memory.find(address)
        if allocation is None:  # the last piece of a tensor's row may stick out
            return address, address + 1
        if allocation.start - BASE not in self._shadows:
            self.allocated(allocation.start, allocation.size).marks.fill(CLEAN)
        self._shadows[allocation.start - BASE].forget_clean_pages()
        return allocation.start, allocation.end

    def _find(self, rows: Rows) -> tuple[ByteMarks, int] | None:
        """The shadow of the allocation that holds the rows, and its address."""
        allocation = self._memory.find(rows.lowest, rows.span)
        if allocation is None or allocation.start - BASE not in self._shadows:
            return None
        return self._shadows[allocation.start - BASE], allocation.start

    def _parts(self, access: Access) -> Iterator[tuple[ByteMarks, Mask | slice, Access]]:
        """Each shadow that an access touches and that is not clean, with which offsets do, and those."""
        if not self._starts:
            return
        lowest, highest = int(access.offsets.min()), int(access.offsets.max())
        first = max(0, bisect_right(self._starts, lowest) - 1)
        for start in self._starts[first : bisect_left(self._starts, highest + 1)]:
            shadow = self._shadows[start]
            end = start + len(shadow.marks)
            if shadow.is_clean or end <= lowest:
                continue
            if start <= lowest and highest < end:
                yield shadow, slice(None), access._replace(offsets=access.offsets - start)
            elif (chosen := (access.offsets >= start) & (access.offsets < end)).any():
                yield shadow, chosen, access._replace(offsets=access.offsets[chosen] - start)


def other_bytes(shadow: ByteMarks | GlobalShadow, access: Access, marks: Array) -> Array:
    """What an access would find if unwritten memory held garbage. Only the marked bytes are meaningful."""
    fresh = garbage_at(access.offsets[..., None] + np.arange(access.size))
    is_fresh = marks == NEVER_WRITTEN
    return (
        fresh if (is_fresh | (marks == CLEAN)).all() else np.where(is_fresh, fresh, shadow.others_at(access))
    )


def read_bytes(access: Access, buffer: Array) -> Array:
    """The bytes that an access covers in a buffer, along a new last axis."""
    if access.space != "tensor":
        return memory_access.read(access._replace(buffer=buffer))
    return np.asarray(_runs(buffer, access.size)[access.offsets][..., None].view(np.uint8))


def write_bytes(access: Access, data: Array, buffer: Array) -> None:
    if access.space != "tensor":
        memory_access.write(access._replace(buffer=buffer), data)
    else:
        _runs(buffer, access.size)[access.offsets] = np.ascontiguousarray(data).view(f"V{access.size}")[
            ..., 0
        ]


def _runs(buffer: Array, size: int) -> Array:
    """Item i is the run that starts at byte i. In tensor memory, a run has any length and any start."""
    return np.ndarray((len(buffer) - size + 1,), f"V{size}", buffer, strides=(1,))
