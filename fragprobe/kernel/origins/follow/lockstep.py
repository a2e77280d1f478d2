"""Replay the warps together. The core runs one at a time, but the checks compare all that share a line.

As among the lanes of a warp, those that are earliest in the program go first, so that all meet again.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from fragprobe.ir.codes import WARP
from fragprobe.kernel.origins.batch import Batch
from fragprobe.kernel.origins.follow.dependences import find_dependences
from fragprobe.machine.log import LogPart
from fragprobe.machine.records.log import Event
from fragprobe.ptx.types import Array


def in_lockstep(log: LogPart, batch: Batch) -> Iterator[Array]:
    """The numbers of the entries of LOG, as those that some warps have at one site."""
    warps, is_operation = log.entries["warp"], log.entries["event"] == Event.OPERATION
    by_warp = np.argsort(warps, kind="stable")
    numbers = by_warp[is_operation[by_warp]]
    sizes = np.bincount(warps[numbers], minlength=warps.max() + 1)
    starts = sizes.cumsum() - sizes
    counts = np.empty(len(warps), np.int64)
    counts[by_warp] = is_operation[by_warp].cumsum() - is_operation[by_warp] - starts[warps[by_warp]]
    dependences = find_dependences(log, batch, counts)

    order = (warps[numbers] * WARP // batch.together) << 32 | _ranks(log, numbers)
    ranks: list[list[int]] = [each.tolist() for each in np.split(order, starts[1:])]
    done = [0] * len(ranks)

    def is_ready(warp: int) -> bool:
        for awaited in dependences.get((warp, done[warp]), ()):
            while awaited and done[awaited[-1][0]] >= awaited[-1][1]:
                awaited.pop()
            if awaited:
                return False
        return True

    waiting: dict[int, list[int]] = defaultdict(list)
    moved = list(range(len(ranks)))
    while True:
        for warp in moved:
            if done[warp] < len(ranks[warp]):
                waiting[ranks[warp][done[warp]]].append(warp)
        if not waiting:
            return
        # Some warp is always ready, since an entry depends only on those that were logged before it.
        rank, moved = next(
            (each, ready) for each in sorted(waiting) if (ready := sorted(filter(is_ready, waiting[each])))
        )
        if left := set(waiting.pop(rank)).difference(moved):
            waiting[rank] = list(left)
        yield numbers[starts[moved] + [done[warp] for warp in moved]]
        for warp in moved:
            done[warp] += 1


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
