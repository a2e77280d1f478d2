"""Find threads that go round a barrier of the whole block, and so get out of step with the others.

Going round one and exiting is no fault. The hardware lets the others go on, and nvcc makes the same
instructions of an early return: it merges `{ out[i] = 0; return; }` with the kernel's last store. If the
threads needed the barrier, that is a race.

But if they come to a later barrier, they release the others from the earlier one, and from then on each
barrier pairs with the wrong one. Some kernels stagger their warps like this on purpose, and make up for it
at the end. So it is a fault only if the threads exit while the others still have a barrier to pass.
"""

from collections.abc import Iterable

import numpy as np

from fragprobe.ptx.batch import Batch
from fragprobe.ptx.errors import Finding, KernelFault, Site
from fragprobe.ptx.threads import Group
from fragprobe.ptx.types import Mask


class Skips:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._skipped: dict[tuple[Site, Site], Mask] = {}
        """By the barrier that the threads went round, and the one that they came to."""

    def notice(self, group: Group, waiting: Iterable[Group]) -> None:
        """Call this when a group comes to a step, before it waits there."""
        if not _is_at_block_barrier(group):
            return
        if self._skipped:
            self._require_none_out_of_step(self._blocks_with(group.threads.mask) & ~self._batch.alive)
        for other in filter(_is_at_block_barrier, waiting):
            for behind, ahead in ((other, group), (group, other)):  # either may be the first to arrive
                if _must_come_to(behind, ahead):
                    skipping = self._blocks_with(_awaited(other) & group.threads.mask) & ahead.threads.mask
                    if skipping.any():
                        sites = (behind.site("wait"), ahead.site("later barrier"))
                        self._skipped[sites] = skipping | self._skipped.get(sites, False)

    def check_exit(self, exited: Group, waiting: Iterable[Group]) -> None:
        if self._skipped:
            for other in filter(_is_at_block_barrier, waiting):
                self._require_none_out_of_step(_awaited(other) & exited.threads.mask)

    def _require_none_out_of_step(self, exited: Mask) -> None:
        for sites, skipping in self._skipped.items():
            if (culprits := skipping & exited).any():
                message = (
                    f"{self._batch.describe(int(culprits.argmax()))} goes round this barrier, and meets the "
                    "threads that wait here from a later one. The barriers after that are out of step."
                )
                raise KernelFault(Finding("divergent", message, sites, int(culprits.sum())))

    def _blocks_with(self, threads: Mask) -> Mask:
        """All threads of each block that has one of these."""
        return np.repeat(threads.reshape(self._batch.block_count, -1).any(axis=1), self._batch.block_stride)


def _is_at_block_barrier(group: Group) -> bool:
    return bool(group.step.wait and group.step.wait.is_for_whole_block)


def _awaited(group: Group) -> Mask:
    assert group.step.wait
    return group.step.wait.missing(group)


def _must_come_to(waiting: Group, ahead: Group) -> bool:
    """Whether every path from one group's step leads to the other's, in the innermost call that has both."""
    steps_ahead = dict(ahead.frame.calls(ahead.index))
    frame, index = next(call for call in waiting.frame.calls(waiting.index) if call[0] in steps_ahead)
    return frame.code.flow.always_leads(index, steps_ahead[frame])
