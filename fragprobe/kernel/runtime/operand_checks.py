"""Check the operands of work that host code does in a kernel's place: a library's call, or torch's."""

from collections.abc import Sequence
from typing import NamedTuple, NoReturn

import numpy as np

from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.memory import Allocations
from fragprobe.kernel.runtime.operands import Operand
from fragprobe.kernel.runtime.status import Status
from fragprobe.machine.rows import Rows
from fragprobe.machine.shadows import Allocation
from fragprobe.ptx.errors import Finding
from fragprobe.ptx.types import Mask


class Stopped(Exception):
    """By a fault, which has been reported."""


class Garbage(NamedTuple):
    """An element with an undefined bit."""

    operand: str
    allocation: Allocation
    address: int
    origin: int
    """0 if it was never written."""

    def __str__(self) -> str:
        cause = "holds garbage from an earlier kernel" if self.origin else "was never written"
        place = f"byte {self.address - self.allocation.start:,} of {self.allocation}, which {cause}"
        return f"{self.operand}, at {place}" if self.operand else place


class OperandChecks:
    def __init__(self, context: Context, name: str) -> None:
        self._context, self._name, self._memory = context, name, context.memory

    def rows(self, operands: Sequence[Operand], verb: str) -> list[Rows]:
        """Raises `Stopped` unless all are aligned, and within their allocations."""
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

    def unwritten(self, operand: Operand) -> Mask | None:
        """Its elements with an undefined bit, if it has any."""
        shadows = self._memory.shadows
        if all(map(shadows.is_written, operand.rows())):
            return None
        starts = operand.starts()
        return ~shadows.are_written(starts.ravel(), operand.type.itemsize).reshape(starts.shape)

    def first_garbage(self, operand: Operand, is_unwritten: Mask) -> Garbage:
        address = int(np.min(operand.starts(), where=is_unwritten, initial=operand.end))
        allocation = self._memory.find(address)
        assert allocation
        return Garbage(operand.name, allocation, address, self._memory.shadows.origin_at(address))

    def word(self, garbage: Garbage, action: str) -> Finding:
        message = f"{self._name} {action}. It comes from {garbage}."
        return Finding("uninitialized", message, (self._context.call_site(),))

    def _refuse_stray(self, operand: Operand, verb: str) -> NoReturn:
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

    def _stop(self, kind: str, status: Status, problem: str) -> NoReturn:
        context, message = self._context, f"{self._name} {problem}".removesuffix(".")
        finding = Finding(kind, message + "." * (message[-1] != "?"), (context.call_site(),))
        context.result.add_finding(finding, is_stop=True)
        context.result.was_stopped, context.fault = True, status
        raise Stopped
