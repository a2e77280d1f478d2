"""Replay the warps together. The core runs one at a time, but the checks compare all that share a line.

As among the lanes of a warp, those that are earliest in the program go first, so that all meet again.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache

import numpy as np

from fragprobe.ir.codes import WARP, Code
from fragprobe.kernel.origins.batch import Batch
from fragprobe.kernel.origins.follow.dependences import find_dependences
from fragprobe.kernel.origins.follow.step import Instruction
from fragprobe.machine.core.clocks import WARPS_IN_WARPGROUP
from fragprobe.machine.log import LogPart
from fragprobe.machine.records.log import Event
from fragprobe.ptx.types import Array


class Lockstep:
    def __init__(self, log: LogPart, batch: Batch) -> None:
        warps, is_operation = log.entries["warp"], log.entries["event"] == Event.OPERATION
        by_warp = np.argsort(warps, kind="stable")
        self._log, self._batch, self._numbers = log, batch, by_warp[is_operation[by_warp]]
        sizes = np.bincount(warps[self._numbers], minlength=warps.max() + 1)
        self._starts = sizes.cumsum() - sizes
        counts = np.empty(len(warps), np.int64)
        counts[by_warp] = (
            is_operation[by_warp].cumsum() - is_operation[by_warp] - self._starts[warps[by_warp]]
        )
        self._dependences = find_dependences(log, batch, counts)
        ranks = (warps[self._numbers] * WARP // batch.together) << 32 | _ranks(log, self._numbers)
        self._ranks: list[list[int]] = [each.tolist() for each in np.split(ranks, self._starts[1:])]
        self._done = [0] * len(self._ranks)
        """How many operations of each warp have been replayed."""
        self._needs_warpgroups = cache(self._is_of_warpgroups)

    def __iter__(self) -> Iterator[Array]:
        """The numbers of the entries of LOG that some warps have at one site.

        An entry depends only on earlier ones, so warps are left over only if the log ends too early.
        """
        waiting: dict[int, list[int]] = defaultdict(list)
        moved = list(range(len(self._done)))
        while moved:
            for warp in moved:
                if self._done[warp] < len(self._ranks[warp]):
                    waiting[self._ranks[warp][self._done[warp]]].append(warp)
            moved = []
            for rank in sorted(waiting):
                if moved := self._ready_among(waiting[rank]):
                    if left := set(waiting.pop(rank)).difference(moved):
                        waiting[rank] = list(left)
                    yield self._next_entries(moved)
                    break
            for warp in moved:
                self._done[warp] += 1

    def _next_entries(self, warps: list[int]) -> Array:
        numbers: Array = self._numbers[self._starts[warps] + [self._done[warp] for warp in warps]]
        return numbers

    def _ready_among(self, warps: list[int]) -> list[int]:
        ready = sorted(filter(self._is_ready, warps))
        if not ready or not self._needs_warpgroups(
            int(self._log.entries["site"][self._next_entries(ready[:1])[0]])
        ):
            return ready
        firsts = [warp - warp % self._batch.launch.warps_in_block % WARPS_IN_WARPGROUP for warp in ready]
        present = Counter(firsts)
        return [
            warp for warp, first in zip(ready, firsts, strict=True) if present[first] == WARPS_IN_WARPGROUP
        ]

    def _is_ready(self, warp: int) -> bool:
        for awaited in self._dependences.get((warp, self._done[warp]), ()):
            while awaited and self._done[awaited[-1][0]] >= awaited[-1][1]:
                awaited.pop()
            if awaited:
                return False
        return True

    def _is_of_warpgroups(self, site: int) -> bool:
        detail = self._log.encoded.place(site).operation.detail
        return isinstance(detail, Instruction) and any(
            each.code == Code.WARPGROUP_MULTIPLY for each in detail.operations
        )


def _ranks(log: LogPart, numbers: Array) -> Array:
    """Of each entry's site in the program. A call is finished before what follows it."""
    entries, encoded = log.entries[numbers], log.encoded
    different, which = np.unique(
        entries["depth"].astype(np.int64) << 32 | entries["site"], return_inverse=True
    )
    keys = []
    for both in different.tolist():
        depth, site = divmod(both, 1 << 32)
        calls = [encoded.position(each) for each in reversed(encoded.calls(site))]
        recursions = [-1] * (depth + 1 - len(calls))  # which add no site
        keys.append([*calls[:-1], *recursions, calls[-1]])
    ranks: Array = np.argsort(sorted(range(len(keys)), key=keys.__getitem__))[which]
    return ranks
