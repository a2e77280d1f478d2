"""Launch the compiled kernel of a job, and read what its expressions gave."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from fragprobe.errors import BadInput, CannotMeasure, FragprobeError
from fragprobe.expr.threads import Threads
from fragprobe.header.job import KernelBody
from fragprobe.header.source import INPUTS

if TYPE_CHECKING:
    from fragprobe.header.interpret import InterpretedHeader
    from fragprobe.probe.gpu import GpuKernels
    from fragprobe.ptx.types import Array

_UNWRITTEN = -(1 << 63)


class CompiledCode:
    """One job's kernel, and what it has given for each block and step that was asked about."""

    def __init__(
        self,
        body: KernelBody,
        kernel_name: str,
        interpreted: InterpretedHeader,
        on_gpu: GpuKernels | None,
        warnings: Sequence[str],
    ) -> None:
        """If there is a GPU, it gives the values, and the interpreter only looks for faults first."""
        self.used, self.warnings = body.used(), warnings
        self._body, self._kernel_name = body, kernel_name
        self._interpreted, self._on_gpu = interpreted, on_gpu
        self._launches: dict[tuple[Threads, int], list[list[int]] | FragprobeError] = {}
        self._all_steps: dict[Threads, list[Array]] = {}

    def values(self, threads: Threads, thread: int, step: int) -> list[int]:
        """What each expression gives."""
        if (threads, step) not in self._launches:
            try:
                self._launches[threads, step] = self._launch(threads, step)
            except FragprobeError as error:
                self._launches[threads, step] = error
        by_thread = self._launches[threads, step]
        if isinstance(by_thread, FragprobeError):
            raise by_thread
        if _UNWRITTEN in by_thread[thread]:
            place = self._body.names.place(threads, thread, step)
            raise BadInput(f"The code gave no value at {place}. Is its behaviour undefined?")
        return by_thread[thread]

    def _launch(self, threads: Threads, step: int) -> list[list[int]]:
        import numpy as np

        if threads not in self._all_steps:
            self._all_steps[threads] = self._interpret_all(threads)
        try:
            known = self._all_steps[threads]
            values = known[step] if step < len(known) else self._interpret(threads, range(step, step + 1))[0]
        except CannotMeasure:
            if not self._on_gpu:
                raise
        if self._on_gpu:
            (values,) = self._unwritten(threads, 1)
            arguments: list[Array | np.generic] = [_inputs(threads), values, np.int32(step)]
            self._on_gpu.launch(self._kernel_name, arguments, block=threads.block)
        by_thread: list[list[int]] = values.tolist()
        return by_thread

    def _interpret_all(self, threads: Threads) -> list[Array]:
        """Unoptimised code is long, and steps that run side by side take little longer than one.

        After a fault there are none, so that the steps run one by one, and the first to fail is named.
        """
        with suppress(FragprobeError):
            if not self._body.constant_step and self._interpreted.can_run_side_by_side(self._kernel_name):
                return list(self._interpret(threads, range(self._body.steps)))
        return []

    def _interpret(self, threads: Threads, steps: range) -> Array:
        values = self._unwritten(threads, len(steps))
        self._interpreted.run(
            self._kernel_name,
            [_inputs(threads), values, steps.start],
            len(steps),
            threads.block,
            lambda thread: self._body.names.place(threads, thread, steps.start),
        )
        return values

    def _unwritten(self, threads: Threads, steps: int) -> Array:
        import numpy as np

        return np.full((steps, threads.block.threads, len(self._body.expressions)), _UNWRITTEN, np.int64)


def _inputs(threads: Threads) -> Array:
    import numpy as np

    variables = map(threads.variables, range(threads.block.threads))
    return np.array([[of_thread[name] for name in INPUTS] for of_thread in variables], np.int32)
