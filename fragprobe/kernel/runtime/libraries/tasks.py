"""Run a library's computation as work on a stream, under the same checks as a kernel."""

import os
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import product
from time import perf_counter

import numpy as np

from fragprobe.ir.codes import Space
from fragprobe.kernel.build.libraries import library_of, plain_name
from fragprobe.kernel.runtime.captures import submit
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.libraries.operands import BF16, E4M3, E5M2, F16, narrowed, precise, widened
from fragprobe.kernel.runtime.memory import count_host_memory_as_written
from fragprobe.kernel.runtime.operand_checks import OperandChecks, Stopped
from fragprobe.kernel.runtime.operands import Operand, Type
from fragprobe.kernel.runtime.order.clocks import Stream
from fragprobe.kernel.runtime.streams import stream_of
from fragprobe.machine.observations import Stored
from fragprobe.machine.products import in_panels, multiply_in_steps
from fragprobe.machine.records.program import COMPUTED, KIND_SHIFT, REGION_SHIFT, SITE_MASK
from fragprobe.ptx.errors import Finding
from fragprobe.ptx.types import Array, Mask

Formula = Callable[..., Sequence[Array]]
"""From the inputs' values to those of the outputs. A NaN in an input must reach all that depends on it."""

_PIECE_OF_A_PRODUCT = 1 << 30
"""In multiplies. The pieces do not depend on the number of cores, and so neither do the results."""
_LEAST_ROWS = 256
_STEPS: dict[Type, int] = {F16: 16, BF16: 16, E4M3: 32, E5M2: 32}
"""The k of the tensor cores' usual instruction."""
_MOST_WORK_ON_OVERLAPS = 100_000


def perform(context: Context, handle: int, plan: Callable[["Task"], None]) -> None:
    """`plan` is called when the work's turn comes, which for a graph is at each of its launches."""

    def run(stream: Stream) -> None:
        if not context.fault:
            context.count_launch()
            with suppress(Stopped), np.errstate(all="ignore"):
                plan(Task(context, stream, name))

    name = plain_name(context.call_name)
    submit(context, stream_of(context, handle), "kernel", run)


class Task:
    def __init__(self, context: Context, stream: Stream, name: str) -> None:
        self._context, self._stream, self._name, self._memory = context, stream, name, context.memory
        self._checks = OperandChecks(context, name)
        context.result.libraries.add(library_of(name.replace("Lt", "")) or name)

    def look(self, operand: Operand) -> Array:
        """At a small input that decides what else is read, such as a factor or an array of pointers."""
        (values,) = self.fetch([operand], lambda values: [values], is_awaited=False)
        return values

    def fetch(self, inputs: Sequence[Operand], formula: Formula, is_awaited: bool = True) -> Sequence[Array]:
        """A result that goes to the host."""
        rows = self._checks.rows(inputs, "reads")
        with self._context.order.transfer(self._stream, rows, (), is_awaited):
            for operand, is_unwritten in zip(inputs, map(self._checks.unwritten, inputs), strict=True):
                if is_unwritten is not None:
                    garbage = self._checks.first_garbage(operand, is_unwritten)
                    self._context.result.add_finding(self._checks.word(garbage, "uses an undefined value"))
            return formula(*map(self._values, inputs))

    def compute(
        self, inputs: Sequence[Operand], outputs: Sequence[Operand], formula: Formula, key: Hashable | None
    ) -> None:
        """`key` has all that the formula depends on but its inputs. With one, a repeat may be skipped."""
        read, written = self._checks.rows(inputs, "reads"), self._checks.rows(outputs, "writes")
        repeats, shadows = self._context.runner.repeats, self._memory.shadows
        whole_key, started = (self._name, *inputs, *outputs, key), perf_counter()
        with self._context.order.transfer(self._stream, read, written, is_awaited=False):
            if earlier := repeats.find(whole_key):
                repeats.restore(earlier)
                return
            unwritten = list(map(self._checks.unwritten, inputs))
            for operand, values in zip(outputs, formula(*map(self._values, inputs)), strict=True):
                if 0 not in operand.shape:
                    operand.view(self._memory.buffer)[...] = narrowed(values, operand.type)
            regions = [{shadows.region(rows.lowest) for rows in side} for side in (read, written)]
            uses = repeats.uses(*regions)
            for rows in written:
                shadows.host_wrote(rows)
            if any(each is not None for each in unwritten):
                self._pass_on_garbage(inputs, unwritten, outputs, formula)
            elif key is not None and repeats.is_enabled:
                repeats.keep(whole_key, uses, perf_counter() - started, None, may_copy=True)
        count_host_memory_as_written(self._context)

    def require_allocated(self, operand: Operand) -> None:
        """Memory that the real library may use, and that we need not."""
        self._checks.rows([operand], "may write")

    def require_apart(self, output: Operand, factors: Sequence[Operand]) -> None:
        """On a GPU, some blocks write a product while others read its factors or write other batches."""
        self._checks.rows(factors, "reads")
        self._checks.rows([output], "writes")
        own = output.view(self._memory.buffer)
        others = [(each.name, each.view(self._memory.buffer), own) for each in factors if 0 not in each.shape]
        for name, first, second in [*others, (f"another batch of {output.name}", own[:1], own[1:])]:
            with suppress(np.exceptions.TooHardError):
                if np.shares_memory(first, second, max_work=_MOST_WORK_ON_OVERLAPS):  # type: ignore[arg-type]
                    message = f"{self._name} writes {output.name}, which overlaps {name}, in no fixed order."
                    self._context.result.add_finding(Finding("race", message, (self._context.call_site(),)))

    def multiply(self, left: Array, right: Array, type: Type) -> Array:
        """Two batches of matrices that were stored as `type`, on all the cores that the user allows."""
        (count, height, depth), width = left.shape, right.shape[-1]
        if step := _STEPS.get(type):
            right = in_panels(right)
        elif 1 in (height, width):  # BLAS would add a long sum up one by one, and a GPU does so in a tree
            left, right = precise(left), precise(right)
        rows = max(_LEAST_ROWS, _PIECE_OF_A_PRODUCT // max(1, depth * width))
        batch, result = max(1, rows // height), np.empty((count, height, width), np.result_type(left, right))

        def multiply_piece(first: tuple[int, int]) -> None:
            piece = slice(first[0], first[0] + batch), slice(first[1], first[1] + rows)
            if step:
                multiply_in_steps(left[piece], right[piece[0]], result[piece], step)
                return
            with np.errstate(all="ignore"):
                np.matmul(left[piece], right[piece[0]], out=result[piece])

        pieces = list(product(range(0, count, batch), range(0, height, rows)))
        if len(pieces) == 1:
            multiply_piece(pieces[0])
            return result
        pool = ThreadPoolExecutor(self._context.runner.settings.jobs or len(os.sched_getaffinity(0)))
        try:
            for _ in pool.map(multiply_piece, pieces):
                self._context.host.check_deadline()
                self._context.host.require_program()
        finally:
            pool.shutdown(cancel_futures=True)
        return result

    def _values(self, operand: Operand) -> Array:
        if 0 in operand.shape:
            return widened(np.zeros(operand.shape, operand.type))
        return widened(operand.view(self._memory.buffer))

    def _pass_on_garbage(
        self,
        inputs: Sequence[Operand],
        unwritten: Sequence[Mask | None],
        outputs: Sequence[Operand],
        formula: Formula,
    ) -> None:
        """As for a kernel, it is a finding only if it is used or reaches the host.

        So padding may hold garbage.
        """
        context, pairs = self._context, list(zip(inputs, unwritten, strict=True))
        first = next((operand, mask) for operand, mask in pairs if mask is not None)
        garbage = self._checks.first_garbage(*first)
        finding, source = (
            self._checks.word(garbage, "stores an undefined value to global memory"),
            garbage.allocation,
        )
        fresh = self._memory.shadows.region(source.start).number << REGION_SHIFT | Space.GLOBAL << KIND_SHIFT
        origin = garbage.origin or fresh | SITE_MASK
        marked = (
            np.where(False if mask is None else mask, np.float32(np.nan), np.ones(each.shape, np.float32))
            for each, mask in pairs
        )
        for operand, values in zip(outputs, formula(*marked), strict=True):
            starts = operand.starts()[np.broadcast_to(np.isnan(values), operand.shape)]
            for allocation, own in self._memory.shadows.by_allocation(starts):
                self._memory.shadows.leave_garbage(own, operand.type.itemsize, origin | COMPUTED)
                span = range(int(own.min()), int(own.max()) + operand.type.itemsize)
                stored = Stored(origin | COMPUTED, allocation, span, 0)
                if context.runner.undefined.judge_store(stored, finding, source):
                    context.result.add_finding(finding)
