"""A function, decoded once for all of its launches."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fragprobe.ptx.decoder import Decoder
from fragprobe.ptx.errors import NotImplementedPtx
from fragprobe.ptx.flow import Flow
from fragprobe.ptx.kernel import lay_out
from fragprobe.ptx.liveness import Liveness
from fragprobe.ptx.opcodes import find_handler
from fragprobe.ptx.parse.body import Scope, Statement
from fragprobe.ptx.parse.module import Function
from fragprobe.ptx.step import Run, Step
from fragprobe.ptx.types import DTYPES, storage

if TYPE_CHECKING:
    from fragprobe.ptx.device import Device
    from fragprobe.ptx.threads import Group

CARRY = "%carry.flag"
"""The name under which handlers reach the carry flag, as a predicate. No PTX can declare it."""


class Code:
    def __init__(self, device: Device, function: Function) -> None:
        self.device, self.function = device, function
        self.address = device.linker.function_address(function)
        on_stack = [each for each in function.body.variables if each.space in ("local", "param")]
        self.local_offsets, self.local_size = lay_out(on_stack)
        self.local_alignment = max((each.alignment for each in on_stack), default=1)

        self.register_dtypes: list[np.dtype[Any]] = [storage("pred")]
        self.register_names = [CARRY]
        """Both by the registers' numbers."""
        self._registers: dict[tuple[Scope, str], tuple[int, str]] = {}

        self.steps: list[Step] = []
        for statement in function.body.statements:
            self.steps.append(self._decode(statement))
        self.flow = Flow(self.steps)
        self.liveness = Liveness(self.steps, self.flow, len(self.register_dtypes))
        for index, step in enumerate(self.steps):
            if step.successors is None:
                step.dead = self.liveness.dead_after(index)
                step.is_plain = not (step.guard or step.wait or index + 1 in self.flow.blocks)

    def register(self, statement: Statement, name: str) -> tuple[int, str] | None:
        """The number and the declared type of the register that a statement means by a name."""
        if name == CARRY:
            return 0, "pred"
        scope: Scope | None = statement.scope
        while scope:
            if found := self._registers.get((scope, name)):
                return found
            if kind := scope.register_type(name):
                if kind not in DTYPES:
                    raise NotImplementedPtx(f"fragprobe does not implement .{kind} registers such as {name}.")
                self._registers[scope, name] = found = (len(self.register_dtypes), kind)
                self.register_dtypes.append(storage(kind))
                self.register_names.append(name)
                return found
            scope = scope.parent
        return None

    def _decode(self, statement: Statement) -> Step:
        handler, modifiers = find_handler(statement.opcode) or (_unknown, [])
        op = Decoder(self, statement, modifiers)
        guard = op.source(statement.guard, "pred") if statement.guard else None
        try:
            op.step.run = handler(op)
            if op.modifiers:
                raise op.unsupported(f"the modifier .{op.modifiers[0]}")
            if not op.has_taken_operands:
                op.operands(0)
        except NotImplementedPtx as error:  # which matters only if a thread gets here
            op.step.run, op.step.wait = _refusal(str(error)), None
        op.step.guard = guard
        return op.step


def _unknown(op: Decoder) -> Run:
    raise op.unsupported()


def _refusal(message: str) -> Run:
    def run(group: Group) -> None:
        raise NotImplementedPtx(message, (group.site("instruction"),))

    return run
