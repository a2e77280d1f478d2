"""Find out who writes each output, and run only the blocks that one element needs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fragprobe.kernel.origins.follow.recorder import Recorder
from fragprobe.kernel.origins.follow.recording import Recording
from fragprobe.kernel.origins.global_accesses import GlobalAccesses
from fragprobe.kernel.origins.tensors import NamedTensor, TracedCall
from fragprobe.machine.launch import Launch
from fragprobe.ptx.errors import Stack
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


class Writers:
    """Runs the call once more, and keeps the writes to some tensors."""

    def __init__(self, call: TracedCall, outputs: Sequence[NamedTensor]) -> None:
        self._launches: list[GlobalAccesses] = []
        self._outputs = outputs
        self.are_all_known = not call.uses_libraries
        call.rerun(self._watch)
        self.writes = {
            tensor: [
                OutputWrite(number, *write)
                for number, each in enumerate(self._launches)
                for write in each.writes_to(tensor)
            ]
            for tensor in outputs
        }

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
        for launch in reversed(range(len(self._launches))):
            if launch in chosen:
                chosen |= dict.fromkeys(self._needs(launch))
        return chosen

    def _watch(self, launch: Launch) -> Launch:
        self._launches.append(GlobalAccesses(launch, self._outputs, is_first=not self._launches))
        return replace(launch, log=self._launches[-1].log)

    def _needs(self, launch: int) -> Iterator[int]:
        """The launches whose results one reads. That is itself too if its blocks cooperate."""
        own = self._launches[launch]
        if own.cooperates:
            yield launch
        for allocation in own.read:
            writers = [number for number in range(launch) if allocation in self._launches[number].written]
            yield from writers[-1:]


def record(call: TracedCall, clusters: Clusters) -> Recording:
    """Run some clusters again, and follow their values. Raises `TooManyValues`."""
    recorder, count = Recorder(call.tensors), 0

    def adjust(launch: Launch) -> Launch:
        nonlocal count
        count += 1
        recorder.replay()
        return recorder.logged(launch, clusters.get(count - 1, ()))

    call.rerun(adjust)
    recorder.replay()
    return recorder.recording
