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
from fragprobe.kernel.runtime.libraries.operands import (
    BF16,
    E4M3,
    E5M2,
    F16,
    Operand,
    Type,
    narrowed,
    precise,
    widened,
)
from fragprobe.kernel.runtime.memory import Allocations, count_host_memory_as_written
from fragprobe.kernel.runtime.order.clocks import Stream
from fragprobe.kernel.runtime.status import Status
from fragprobe.kernel.runtime.streams import stream_of
from fragprobe.machine.observations import Stored
from fragprobe.machine.products import in_panels, multiply_in_steps
from fragprobe.machine.records.program import COMPUTED, KIND_SHIFT, REGION_SHIFT, SITE_MASK
from fragprobe.machine.rows import Rows
from fragprobe.machine.shadows import Allocation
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


class _Stopped(Exception):
    """By a fault, which has been reported."""


def perform(context: Context, handle: int, plan: Callable[["Task"], None]) -> None:
    """`plan` is called when the work's turn comes, which for a graph is at each of its launches."""

    def run(stream: Stream) -> None:
        if not context.fault:
            context.count_launch()
            with suppress(_Stopped), np.errstate(all="ignore"):
                plan(Task(context, stream, name))

    name = plain_name(context.call_name)
    submit(context, stream_of(context, handle), "kernel", run)


class Task:
    def __init__(self, context: Context, stream: Stream, name: str) -> None:
        self._context, self._stream, self._name, self._memory = context, stream, name, context.memory
        context.result.libraries.add(library_of(name.replace("Lt", "")) or name)

    def look(self, operand: Operand) -> Array:
        """At a small input that decides what else is read, such as a factor or an array of pointers."""
        (values,) = self.fetch([operand], lambda values: [values], is_awaited=False)
        return values

    def fetch(self, inputs: Sequence[Operand], formula: Formula, is_awaited: bool = True) -> Sequence[Array]:
        """A result that goes to the host."""
        rows = self._checked_rows(inputs, "reads")
        with self._context.order.transfer(self._stream, rows, (), is_awaited):
            for operand, is_unwritten in zip(inputs, map(self._unwritten, inputs), strict=True):
                if is_unwritten is not None:
                    finding, *_ = self._garbage(operand, is_unwritten, "uses an undefined value")
                    self._context.result.add_finding(finding)
            return formula(*map(self._values, inputs))

    def compute(
        self, inputs: Sequence[Operand], outputs: Sequence[Operand], formula: Formula, key: Hashable | None
    ) -> None:
        """`key` has all that the formula depends on but its inputs. With one, a repeat may be skipped."""
        read, written = self._checked_rows(inputs, "reads"), self._checked_rows(outputs, "writes")
        repeats, shadows = self._context.runner.repeats, self._memory.shadows
        whole_key, started = (self._name, *inputs, *outputs, key), perf_counter()
        with self._context.order.transfer(self._stream, read, written, is_awaited=False):
            if earlier := repeats.find(whole_key):
                repeats.restore(earlier)
                return
            unwritten = list(map(self._unwritten, inputs))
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
        self._checked_rows([operand], "may write")

    def require_apart(self, output: Operand, factors: Sequence[Operand]) -> None:
        """On a GPU, some blocks write a product while others read its factors or write other batches."""
        self._checked_rows(factors, "reads")
        self._checked_rows([output], "writes")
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

    def _checked_rows(self, operands: Sequence[Operand], verb: str) -> list[Rows]:
        found = []
        for operand in operands:
            for rows in operand.rows():
                if not self._memory.find(rows.lowest, rows.span):
                    self._refuse_stray(operand, verb)
                found.append(rows)
            if operand.address % operand.type.itemsize and 0 not in operand.shape:
                problem = f"at {operand.address:#x}, which is no multiple of {operand.type.itemsize}"
                self._stop("misaligned", Status.MISALIGNED_ADDRESS, f"{verb} {operand.name} {problem}")
        return found

    def _refuse_stray(self, operand: Operand, verb: str) -> None:
        if self._context.state(Allocations).is_registered(operand.address):
            raise self._context.cannot_run(
                f"fragprobe does not implement {self._name} on memory from cudaHostRegister. "
                "Allocate it with cudaMallocHost."
            )
        if allocation := self._memory.find(operand.address):
            excess = operand.end - allocation.end
            place = f"up to {excess:,} bytes past the end" if excess > 0 else "from before the start"
            problem = f"{place} of {allocation}"
        else:
            problem = f"at {operand.address:#x}, {self._memory.describe_stray(operand.address)}"
        self._stop("out-of-bounds", Status.ILLEGAL_ADDRESS, f"{verb} {operand.name} {problem}")

    def _stop(self, kind: str, status: Status, problem: str) -> None:
        context, message = self._context, f"{self._name} {problem}".removesuffix(".")
        finding = Finding(kind, message + "." * (message[-1] != "?"), (context.call_site(),))
        context.result.add_finding(finding, is_stop=True)
        context.result.was_stopped, context.fault = True, status
        raise _Stopped

    def _unwritten(self, operand: Operand) -> Mask | None:
        """Its elements with an undefined bit, if it has any."""
        shadows = self._memory.shadows
        if all(map(shadows.is_written, operand.rows())):
            return None
        starts = operand.starts()
        return ~shadows.are_written(starts.ravel(), operand.type.itemsize).reshape(starts.shape)

    def _garbage(self, operand: Operand, is_unwritten: Mask, action: str) -> tuple[Finding, int, Allocation]:
        """The finding, and the origin and allocation of the first such element."""
        address = int(operand.starts()[is_unwritten].min())
        allocation, shadows = self._memory.find(address), self._memory.shadows
        assert allocation
        origin = shadows.origin_at(address)
        cause = "holds garbage from an earlier kernel" if origin else "was never written"
        message = (
            f"{self._name} {action}. It comes from {operand.name}, at byte {address - allocation.start:,} of "
            f"{allocation}, which {cause}."
        )
        fresh = shadows.region(address).number << REGION_SHIFT | Space.GLOBAL << KIND_SHIFT | SITE_MASK
        return Finding("uninitialized", message, (self._context.call_site(),)), origin or fresh, allocation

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
        finding, origin, source = self._garbage(*first, "stores an undefined value to global memory")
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
