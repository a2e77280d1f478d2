"""Answer a piece of work from its earlier run, if every allocation that it reads is unchanged.

Each allocation has a *version*, which every write replaces. Two equal versions mean equal contents. An
allocation gets an old version back if its digest shows that it has the old contents again. Only a digest can
vouch for memory that the host can write unseen.
"""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fragprobe.machine.c import Longs
from fragprobe.machine.loader import core
from fragprobe.machine.records.footprints import WORDS_IN_LISTED_MARK, Work
from fragprobe.machine.records.program import Region
from fragprobe.machine.shadows import Contents, GlobalShadows
from fragprobe.ptx.types import Array

LEAST_SECONDS = 0.0005
"""Quicker work is not worth keeping."""
_SECONDS_FOR_EACH_BYTE = 2e-10
"""For a digest."""
_SHARE_AT_FIRST, _SHARE_FOR_A_REPEAT = 0.03, 0.5
"""Of the work's own time, which digests and copies may take."""
_PATIENCE = 3
"""After so many misses in a row, as with C += A @ B, digests are tried ever more seldom."""
_MOST_KEPT, _MOST_BYTES, _MOST_DIGESTS = 4096, 1 << 30, 1 << 16


class Use(NamedTuple):
    allocation: range
    """Its addresses."""
    is_read: bool
    is_written: bool
    before: int
    after: int = 0
    contents: Contents | None = None
    """What the work left in it, if that has been copied."""

    def fits(self, version: int) -> bool:
        if version == self.after and (self.before == self.after or not self.is_read):
            return True
        return version == self.before and self.contents is not None


@dataclass
class Earlier:
    uses: list[Use]
    seconds: float
    outcome: Any
    misses: int
    size: int = 0
    """The bytes that it holds."""

    def can_afford_digests(self, share: float) -> bool:
        is_time_to_try = self.misses < _PATIENCE or self.misses.bit_count() == 1
        size = sum(len(use.allocation) for use in self.uses)
        return is_time_to_try and size * _SECONDS_FOR_EACH_BYTE < share * self.seconds


class Repeats:
    def __init__(self, shadows: GlobalShadows) -> None:
        self.is_enabled = False
        """Only while it is does every write change a version."""
        self._shadows, self._size = shadows, 0
        self._earlier: dict[Hashable, Earlier] = {}
        self._versions: dict[tuple[int, bool, bytes], int] = {}
        """By the allocation's address, whether the host can write it, and its digest."""
        self._identified: set[int] = set()
        """The same versions again."""
        self._vouched_for: set[int] = set()
        """The addresses of the allocations whose digests were taken just before the present work."""

    def clear(self) -> None:
        self._earlier.clear()
        self._versions.clear()
        self._identified.clear()
        self._size = 0

    def find(self, key: Hashable) -> Earlier | None:
        """The earlier run, if it stands for this one."""
        self._vouched_for.clear()
        earlier = self._earlier.get(key)
        if not earlier or not all(self._shadows.is_live(use.allocation.start) for use in earlier.uses):
            return None
        pairs = [(use, self._region(use)) for use in earlier.uses]
        if doubtful := [
            region for use, region in pairs if _is_shared(region) or not use.fits(region.version)
        ]:
            if not earlier.can_afford_digests(_SHARE_FOR_A_REPEAT):
                return None
            for region in doubtful:
                self._identify(region)
            self._vouched_for.update(region.start for region in doubtful)
            if not all(use.fits(region.version) for use, region in pairs):
                return None
        earlier.misses = 0
        return earlier

    def restore(self, earlier: Earlier) -> None:
        for use in earlier.uses:
            if (region := self._region(use)).version != use.after:
                assert use.contents
                self._shadows.restore(region, use.contents, use.after)

    def uses(self, read: Collection[Region], written: Collection[Region]) -> list[Use]:
        """Of work that has just run, before its writes have changed the versions."""
        regions = {*read, *written}
        for region in regions:
            if _is_shared(region) and region.start not in self._vouched_for:
                self._shadows.note_change(region)
        return [
            Use(range(each.start, each.end), each in read, each in written, each.version) for each in regions
        ]

    def keep(
        self, key: Hashable, uses: list[Use], seconds: float, outcome: object, may_copy: bool, size: int = 0
    ) -> None:
        """Once the versions have changed.

        A copy would lack the origins of garbage that the work has stored.
        """
        if previous := self._earlier.pop(key, None):
            self._size -= previous.size
        earlier = Earlier(uses, seconds, outcome, previous.misses + 1 if previous else 0, size)
        has_time = earlier.can_afford_digests(_SHARE_FOR_A_REPEAT if previous else _SHARE_AT_FIRST)
        for place, use in enumerate(uses):
            region = self._region(use)
            if has_time and (use.is_written or region.start not in self._vouched_for):
                self._identify(region)
            after = region.version
            uses[place] = use._replace(before=use.before if use.is_written else after, after=after)
            length = 2 * len(use.allocation)
            is_useful = use.is_written and use.before != after and use.before in self._identified
            if is_useful and previous and has_time and may_copy and earlier.size + length <= _MOST_BYTES:
                uses[place] = uses[place]._replace(contents=self._shadows.contents(region))
                earlier.size += length
        self._earlier[key], self._size = earlier, self._size + earlier.size
        while len(self._earlier) > _MOST_KEPT or self._size > _MOST_BYTES:
            self._size -= self._earlier.pop(next(iter(self._earlier))).size

    def _region(self, use: Use) -> Region:
        return self._shadows.region(use.allocation.start)

    def _identify(self, region: Region) -> None:
        is_shared = _is_shared(region)
        if region.version in self._identified and not is_shared:
            return
        if len(self._versions) > _MOST_DIGESTS:
            self._versions.clear()
            self._identified.clear()
        if is_shared:
            self._shadows.note_change(region)
        region.version = self._versions.setdefault(
            (region.start, is_shared, self._shadows.digest(region)), region.version
        )
        self._identified.add(region.version)


def list_marks(work: Work, regions: Collection[Region]) -> dict[int, Array]:
    """Those that the latest launch has left, for the checks between launches."""
    found = {}
    for region in regions:
        if count := core().list_marks(work.address, region.address, 0):
            found[region.start] = np.empty((count, WORDS_IN_LISTED_MARK), np.int64)
            core().list_marks(work.address, region.address, Longs(found[region.start]).address)
    return found


def repeat_marks(work: Work, marks: dict[int, Array], shadows: GlobalShadows) -> None:
    """As the present work's."""
    for start, rows in marks.items():
        core().repeat_marks(work.address, shadows.region(start).address, Longs(rows).address, len(rows))


def _is_shared(region: Region) -> bool:
    return bool(region.history and region.history.is_shared)
