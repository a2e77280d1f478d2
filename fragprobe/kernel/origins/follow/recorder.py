"""Keep the log of each launch, and replay it into the graph of values."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import numpy as np

from fragprobe.errors import BadInput
from fragprobe.ir.matrices import Illegal
from fragprobe.ir.operation import Operation
from fragprobe.kernel.origins.batch import Batch
from fragprobe.kernel.origins.follow.entries import joined, lanes_of, runs_by_operation, runs_of
from fragprobe.kernel.origins.follow.instrument import log_values
from fragprobe.kernel.origins.follow.lockstep import Lockstep
from fragprobe.kernel.origins.follow.recording import Recording
from fragprobe.kernel.origins.follow.rules import rule_of
from fragprobe.kernel.origins.follow.step import Instruction, Step
from fragprobe.kernel.origins.graph import Execution, TooManyValues
from fragprobe.kernel.origins.shadows import RegisterShadows
from fragprobe.kernel.origins.tensors import NamedTensor
from fragprobe.machine.launch import Launch
from fragprobe.machine.log import Log, LogPart
from fragprobe.machine.records.log import Detail

_LONGEST_LOG = 300 << 20
"""In bytes. A log of this length has about as many values as the graph can take."""
_ROOM_FOR_ENTRY = 128
"""The bytes that one takes while it is replayed."""


class Recorder:
    def __init__(self, tensors: Sequence[NamedTensor]) -> None:
        self.recording = Recording(tensors)
        self._launch: Launch | None = None
        self._parts: list[LogPart] = []
        self._length = 0

    def logged(self, launch: Launch, clusters: Sequence[int] | None) -> Launch:
        """With only some clusters, or None for all. Replay its log before the next launch."""
        log = None if clusters == () else Log(log_values, Detail.ORDER, self._take)
        self._launch, self._parts, self._length = replace(launch, only_clusters=clusters, log=log), [], 0
        return self._launch

    def replay(self) -> None:
        for _ in self.steps():
            pass

    def steps(self) -> Iterator[Step]:
        """Replay the last launch, and give each step after it is done. Raises `TooManyValues`."""
        if not (self._launch and self._parts):
            return
        log, self._parts = joined(self._parts), []
        batch = Batch(self._launch, log.encoded.program.target)
        self.recording.memory.start_launch(batch.size)
        frames: dict[object, RegisterShadows] = defaultdict(partial(RegisterShadows, batch.together))
        place_of = cache(lambda site: ((place := log.encoded.place(site)).operation, place.stack))
        copies = runs_by_operation(log)
        for numbers in Lockstep(log, batch):
            first = log.entries[numbers[0]]
            operation, stack = place_of(int(first["site"]))
            if not isinstance(instruction := operation.detail, Instruction):  # the end of a loop
                continue
            _, threads, logged = lanes_of(log, numbers, len(instruction.logged))
            execution = Execution(batch, threads, instruction.dataflow, operation.statement, stack)
            registers = frames[instruction.dataflow, int(first["depth"]), int(threads[0]) // batch.together]
            copied = [copies[each] for each in numbers.tolist() if each in copies] if copies else []
            runs = runs_of(log, np.concatenate(copied)) if copied else None
            step = Step(self.recording, instruction, execution, registers, logged, runs)
            for each in instruction.operations:
                _follow(step, each)
            step.finish()
            yield step
        if self._length > _LONGEST_LOG:
            raise TooManyValues

    def _take(self, part: LogPart) -> None:
        """The start of a log that is too long may still reach the line that is looked for."""
        if self._length <= _LONGEST_LOG:
            self._parts.append(part)
        self._length += _ROOM_FOR_ENTRY * len(part.entries) + part.words.nbytes


def _follow(step: Step, operation: Operation) -> None:
    rule = rule_of(operation)
    if rule and (rule.makes_values or step.has_data(operation.sources[rule.data])):
        with suppress(Illegal, BadInput):  # a descriptor at which the kernel has then stopped
            rule.follow(step, operation)
