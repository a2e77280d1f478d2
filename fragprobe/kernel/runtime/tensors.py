"""torch's tensors, and what its own operations read and write. The other end is cuda/torch/memory.cpp.

They run in the program, on the CPU. Here they are checked as work on a stream.
"""

from array import array
from collections.abc import Iterator
from enum import IntEnum
from functools import partial

import numpy as np

from fragprobe.kernel.runtime.calls import answers
from fragprobe.kernel.runtime.captures import capture_of
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.memory import Allocations
from fragprobe.kernel.runtime.operand_checks import Garbage, OperandChecks, Stopped
from fragprobe.kernel.runtime.operands import Operand
from fragprobe.kernel.runtime.python import PresentTest
from fragprobe.kernel.runtime.status import Refusal, Status
from fragprobe.kernel.runtime.streams import stream_of
from fragprobe.machine.rows import Rows
from fragprobe.machine.shadows import Allocation
from fragprobe.ptx.types import Array

_HAS_UNDEFINED = 1 << 16
_DEFINED = 0xFF


class _Use(IntEnum):
    """As `Work::Use`."""

    COMPUTES = 0
    COPIES_TO_HOST_LATER = 1
    COPIES_TO_HOST = 2
    RETURNS_TO_HOST = 3


class _Tensors:
    def __init__(self) -> None:
        self.garbage_read: dict[int, Garbage] = {}
        """By thread: the first that its present operation reads."""
        self.sources: dict[Allocation, Garbage] = {}
        """Where the undefined elements that torch has put in an allocation come from."""


class _Operation:
    def __init__(self, context: Context, address: int, size: int, handle: int) -> None:
        name, _, data = (context.host.attachment or context.host.read(address, size)).partition(b"\0")
        self.name, self.stream = f"torch's {name.decode().removeprefix('aten::')}", stream_of(context, handle)
        self.masks = dict(_operands(array("q", data)))
        """For each operand, the address of a flag for each of its undefined elements, or 0."""
        self.checks, self._context = OperandChecks(context, self.name), context
        if capture_of(context, self.stream):
            raise context.cannot_run(f"fragprobe does not implement the capture of {self.name} in a graph.")

    def rows(self, verb: str) -> list[Rows]:
        """Once a kernel has failed, the program hears of that instead."""
        context = self._context
        try:
            rows = [] if context.fault else self.checks.rows(list(self.masks), verb)
        except Stopped:
            rows = []
        if context.fault:
            context.hear_from_kernels()
        return rows


def _operands(words: "array[int]") -> Iterator[tuple[Operand, int]]:
    start = 0
    while start < len(words):
        address, size, mask, rank = words[start : start + 4]
        middle, end = start + 4 + rank, start + 4 + 2 * rank
        shape, steps = tuple(words[start + 4 : middle]), tuple(words[middle:end])
        yield Operand("a tensor", address, np.dtype(f"V{size}"), shape, steps), mask
        start = end


@answers("torchRead")
def read(context: Context, address: int, size: int, handle: int, use: int) -> int:
    operation = _Operation(context, address, size, handle)
    rows, waits = operation.rows("reads"), use >= _Use.COPIES_TO_HOST
    with context.order.transfer(operation.stream, rows, (), waits, operation.name):
        pass
    if waits:
        context.hear_from_kernels()
    if all(map(context.memory.shadows.is_written, rows)):
        return 0
    garbage = context.state(_Tensors).garbage_read[context.thread] = _first_garbage(context, operation)
    if use in (_Use.COPIES_TO_HOST, _Use.COPIES_TO_HOST_LATER):
        _read_stored_garbage(context, rows)
        _hint_at(context, garbage)
    return _HAS_UNDEFINED


def _first_garbage(context: Context, operation: _Operation) -> Garbage:
    masks = ((each, operation.checks.unwritten(each)) for each in operation.masks)
    found = [operation.checks.first_garbage(each, mask) for each, mask in masks if mask is not None]
    first = max(found, key=lambda each: bool(each.origin))._replace(operand="")
    return first if first.origin else context.state(_Tensors).sources.get(first.allocation, first)


def _read_stored_garbage(context: Context, rows: list[Rows]) -> None:
    for each in rows:
        context.runner.host_reads(each, has_structs=False)


def _hint_at(context: Context, garbage: Garbage) -> None:
    """Padding may be copied, so that is no finding."""
    if context.runs_tests and not garbage.origin:
        hint = f"The host got undefined elements, as NaN or 1. The first comes from {garbage}."
        context.state(PresentTest).hints.setdefault(garbage.allocation.name, hint)


@answers("torchDefined")
def send_defined_bits(context: Context, address: int, size: int, out: int) -> None:
    if not context.memory.find(address, size):  # an output, which has not been checked yet
        raise Refusal(Status.ILLEGAL_ADDRESS)
    bits = context.memory.shadows.defined_bits(address, size)
    context.host.write(out, bytes([_DEFINED]) * size if bits is None else bits.data)


@answers("torchUse")
def report_use(context: Context, address: int, size: int, handle: int, unused: int) -> None:
    """A kernel's garbage is reported at its store."""
    operation = _Operation(context, address, size, handle)
    garbage = context.state(_Tensors).garbage_read[context.thread]
    if garbage.origin:
        _read_stored_garbage(context, operation.rows("reads"))
    else:
        context.result.add_finding(
            OperandChecks(context, "The host").word(garbage, "gets an undefined value")
        )


@answers("torchWrite")
def write(context: Context, address: int, size: int, handle: int, waits: int) -> None:
    operation = _Operation(context, address, size, handle)
    rows = operation.rows("writes")
    # The bytes are there already, so as a plain write it would always seem to change nothing.
    with context.order.transfer(operation.stream, (), rows, bool(waits), operation.name, is_plain=False):
        for each in rows:
            context.memory.shadows.host_wrote(each)
    for operand, mask in operation.masks.items():
        if mask:
            starts = operand.starts().ravel()
            is_undefined = np.frombuffer(context.host.read(mask, starts.size), np.bool_)
            if is_undefined.any():
                _leave_garbage(context, operand, starts[is_undefined])


def _leave_garbage(context: Context, operand: Operand, starts: Array) -> None:
    tensors, allocation = context.state(_Tensors), context.memory.find(operand.address)
    assert allocation
    garbage = tensors.garbage_read[context.thread]
    context.memory.shadows.leave_garbage(starts, operand.type.itemsize, garbage.origin)
    if garbage.origin:
        context.runner.undefined.follow_computation(allocation, garbage.allocation)
    else:
        tensors.sources[allocation] = garbage
        when_released = context.state(Allocations).when_released
        when_released.setdefault(allocation.start, partial(_forget_source, tensors, allocation))


def _forget_source(tensors: _Tensors, allocation: Allocation) -> None:
    tensors.sources.pop(allocation, None)
