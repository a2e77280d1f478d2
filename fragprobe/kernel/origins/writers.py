"""Find out who writes each output, and run only the blocks that one element needs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fragprobe.kernel.origins.follow.follower import Recording
from fragprobe.kernel.origins.follow.recorder import ValueRecorder
from fragprobe.kernel.origins.tensors import CELLS_PER_BYTE, NamedTensor, TracedCall
from fragprobe.machine.launch import Launch
from fragprobe.machine.memory import BASE, Allocation
from fragprobe.ptx.errors import Stack
from fragprobe.ptx.observer import Access, Observer
from fragprobe.ptx.types import Array, Mask

Clusters = dict[int, Sequence[int] | None]
"""By the number of the launch, the clusters to run, or None for all. Other launches are left out."""


class OutputWrite(NamedTuple):
    launch: int
    stack: Stack
    is_atomic: bool
    elements: Array
    clusters: Array
    """For each element."""


class Writers(Observer):
    """Runs the call once more, and keeps the writes to some tensors."""

    def __init__(self, call: TracedCall, outputs: Sequence[NamedTensor]) -> None:
        self.writes: dict[NamedTensor, list[OutputWrite]] = {tensor: [] for tensor in outputs}
        self._launch = -1
        self._last_writer: dict[Allocation, int] = {}
        self._needs: dict[int, set[int]] = {}
        """For each launch, those whose results it reads. That is itself too if its blocks cooperate."""
        call.rerun(self._watch)

    def accessed(self, access: Access) -> None:
        if access.space != "global":
            return
        allocation = access.group.batch.device.memory.find(BASE + int(access.offsets.flat[0]))
        assert allocation, "the access has been checked"
        outputs = [each for each in self.writes if allocation.start <= each.address < allocation.end]
        writer = self._last_writer.get(allocation)
        if access.kind != "store" and writer is not None and not (outputs and writer == self._launch):
            self._needs[self._launch].add(writer)
        if access.kind != "load":
            self._last_writer[allocation] = self._launch
            for tensor in outputs:
                self._note(tensor, access)

    def counts(self, tensor: NamedTensor) -> Array:
        """How often each element is written."""
        elements = [np.zeros(0, np.int64), *(each.elements for each in self.writes[tensor])]
        return np.bincount(np.concatenate(elements), minlength=tensor.size)

    def written_twice(self, tensor: NamedTensor) -> Mask:
        """By plain stores of the last launch that writes the tensor."""
        writes = self.writes[tensor]
        elements = [
            each.elements for each in writes if each.launch == writes[-1].launch and not each.is_atomic
        ]
        return np.bincount(np.concatenate([np.zeros(0, np.int64), *elements]), minlength=tensor.size) > 1

    def stacks(self, tensor: NamedTensor, chosen: Mask) -> list[Stack]:
        """Of the last launch's stores to some elements."""
        writes = [each for each in self.writes[tensor] if chosen[each.elements].any()]
        return list(dict.fromkeys(each.stack for each in writes if each.launch == writes[-1].launch))

    def clusters_behind(self, tensor: NamedTensor, element: int) -> Clusters:
        own: dict[int, set[int]] = {}
        for write in self.writes[tensor]:
            if found := write.clusters[write.elements == element].tolist():
                own.setdefault(write.launch, set()).update(found)
        chosen: Clusters = {launch: sorted(clusters) for launch, clusters in own.items()}
        for launch in range(self._launch, -1, -1):
            if launch in chosen:
                chosen |= dict.fromkeys(self._needs[launch])
        return chosen

    def _watch(self, launch: Launch) -> Launch:
        self._launch += 1
        steals_work = any("clusterlaunchcontrol" in each.text for each in launch.kernel.reachable)
        self._needs[self._launch] = {self._launch} if steals_work else set()
        return replace(launch, observers=[self])

    def _note(self, tensor: NamedTensor, access: Access) -> None:
        group, batch = access.group, access.group.batch
        offsets = group.spread(access.offsets).reshape(group.threads.count, -1, 1)
        cells = offsets * CELLS_PER_BYTE + np.arange(0, access.size * CELLS_PER_BYTE, tensor.element_cells)
        inside = tensor.holds(cells) & ((cells - tensor.cells.start) % tensor.element_cells == 0)
        if access.inside is not None:
            inside &= access.inside[..., None]
        clusters = (batch.blocks.start + group.threads.blocks) // batch.launch.cluster_size
        clusters = np.broadcast_to(clusters[:, None, None], cells.shape)[inside]
        stack, elements = group.frame.stack(group.index), tensor.element_at(cells[inside])
        self.writes[tensor].append(
            OutputWrite(self._launch, stack, access.kind == "atomic", elements, clusters)
        )


def record(call: TracedCall, clusters: Clusters) -> Recording:
    """Run some clusters again, and follow their values. Raises `TooManyValues`."""
    recorder, count = ValueRecorder(call.tensors), 0

    def adjust(launch: Launch) -> Launch:
        nonlocal count
        count += 1
        return replace(launch, observers=[recorder], only_clusters=clusters.get(count - 1, ()))

    call.rerun(adjust)
    return recorder.recording
