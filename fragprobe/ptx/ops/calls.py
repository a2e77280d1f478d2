"""Calls and returns. A callee's parameters are the caller's own .param variables, so nothing is copied."""

from collections.abc import Sequence

from fragprobe.ptx import symbols
from fragprobe.ptx.decoder import Decoder
from fragprobe.ptx.errors import LimitReached, NotImplementedPtx
from fragprobe.ptx.opcodes import opcode
from fragprobe.ptx.ops.library import call_library
from fragprobe.ptx.parse.module import Function
from fragprobe.ptx.parse.operands import Name, Operand, Vector
from fragprobe.ptx.parse.variables import Variable
from fragprobe.ptx.step import Run
from fragprobe.ptx.threads import Frame, Group
from fragprobe.ptx.types import round_up

MAX_CALL_DEPTH = 1024
MAX_STACK_BYTES = 512 * 1024
"""A thread's local memory, which is the same on every architecture."""


@opcode("call")
def call(op: Decoder) -> Run:
    op.flag("uni")
    returned, target, passed = op.operands(3)
    results, arguments = _variables(op, returned), _variables(op, passed)
    read_target = op.source(target, "u64")
    op.step.successors, op.step.is_visible = (len(op.code.steps) + 1,), True

    def run(group: Group) -> Sequence[Group]:
        parts = []
        for address, part in group.split_by(read_target(group)):
            function = op.device.linker.function_at(address)
            if isinstance(function, str):
                call_library(part, function, results, arguments)
                part.index += 1
                parts.append(part)
            elif function is None or function.is_kernel:
                message = f"{part.who()} calls address {address:#x}, where there is no device function."
                raise part.fault("out-of-bounds", "call", message, part.threads.count)
            else:
                parts.append(_enter(part, function, results, arguments))
        return parts

    return run


@opcode("ret")
def return_to_caller(op: Decoder) -> Run:
    op.flag("uni")
    op.step.successors = ()

    def run(group: Group) -> Sequence[Group]:
        frame = group.frame
        if frame.caller is None:
            group.batch.retire(group.threads)
            return ()
        return (Group(group.threads, frame.caller, frame.call_index + 1),)

    return run


def _variables(op: Decoder, operand: Operand) -> list[Variable]:
    assert isinstance(operand, Vector)
    variables = []
    for item in operand.items:
        variable = symbols.find_variable(op, item.text) if isinstance(item, Name) else None
        if variable is None or symbols.space_of(op, variable) != "local":
            raise op.unsupported("arguments that are not .param variables")
        variables.append(variable)
    return variables


def _enter(group: Group, function: Function, results: list[Variable], arguments: list[Variable]) -> Group:
    caller, batch = group.frame, group.batch
    code = batch.device.code(function)
    key = (group.index, code, round_up(caller.local_end, code.local_alignment))
    frame = caller.callees.get(key)
    if frame is None:
        _check_signature(group, function, results, arguments)
        frame = caller.callees[key] = Frame(code, batch.size, caller, group.index)
        pairs = zip(function.results + function.parameters, results + arguments, strict=True)
        frame.arguments = {theirs: caller.local_address(ours) for theirs, ours in pairs}
        if frame.depth > MAX_CALL_DEPTH or frame.local_end > MAX_STACK_BYTES:
            message = (
                f"{group.who()} is {frame.depth:,} calls deep, with {frame.local_end:,} bytes of stack. The "
                f"limits are {MAX_CALL_DEPTH:,} calls and {MAX_STACK_BYTES:,} bytes. Does the recursion end?"
            )
            raise LimitReached(message, (group.site("call"),))
        batch.local.reserve(frame.local_end)
    if frame.stack_pointers is not None:
        frame.stack_pointers[group.threads.ids] = frame.fixed_end
    group.save()
    entered = Group(group.threads, frame, 0)
    entered.enter_function()
    return entered


def _check_signature(
    group: Group, function: Function, results: list[Variable], arguments: list[Variable]
) -> None:
    if any(each.space != "param" for each in function.results + function.parameters):
        message = f"fragprobe does not implement .reg parameters, which {function.name} has."
        raise NotImplementedPtx(message, (group.site("call"),))
    if (len(results), len(arguments)) != (len(function.results), len(function.parameters)):
        message = (
            f"{group.who()} calls {function.name} with {len(arguments)} arguments and {len(results)} "
            f"results, but it has {len(function.parameters)} and {len(function.results)}."
        )
        raise group.fault("trap", "call", message, group.threads.count)
