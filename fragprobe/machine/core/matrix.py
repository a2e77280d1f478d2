"""The operations of the tensor cores, and the multiply of one warp."""

from typing import Annotated

from fragprobe.ir.codes import ALL, Code
from fragprobe.ir.rules import Touch
from fragprobe.machine.c import NULL, ON_STACK
from fragprobe.machine.core.addresses import next_lanes, read_addresses
from fragprobe.machine.core.allocation import allocate_columns, relinquish_columns
from fragprobe.machine.core.multiply import find_plan, multiply
from fragprobe.machine.core.register_pool import set_register_count
from fragprobe.machine.core.staging import add_holder, clear_bench, rearrange, stage_registers
from fragprobe.machine.core.tensor_memory import deallocate, issue_to_tensor_memory, transfer
from fragprobe.machine.core.views import meet
from fragprobe.machine.core.warpgroups import (
    fence_registers,
    multiply_in_warpgroup,
    require_uniform,
    watch_registers,
)
from fragprobe.machine.records.matrix import ROLE_COUNT, Role
from fragprobe.machine.records.state import Addresses, Outcome, Worker


def run_matrix_operation(w: Worker) -> int:
    code = w.op.code
    if code == Code.MULTIPLY:
        return _multiply_in_warp(w)
    if code == Code.WARPGROUP_MULTIPLY:
        return multiply_in_warpgroup(w)
    if code in (Code.TENSOR_MULTIPLY, Code.TENSOR_FILL):
        return issue_to_tensor_memory(w)
    if code == Code.TENSOR_ALLOCATE:
        return allocate_columns(w)
    if code == Code.TENSOR_FREE:
        return deallocate(w)
    if code == Code.SET_REGISTERS:
        return set_register_count(w)
    if code == Code.REARRANGE:
        rearrange(w)
    elif code == Code.WATCH_REGISTERS:
        watch_registers(w)
    elif code == Code.UNIFORM:
        require_uniform(w)
    elif code in (Code.TENSOR_LOAD, Code.TENSOR_STORE):
        transfer(w)
    elif code == Code.FENCE_REGISTERS:
        fence_registers(w)
    elif code == Code.TENSOR_RELINQUISH:
        relinquish_columns(w)
    else:
        _check_addresses(w)
    return Outcome.NEXT


def _multiply_in_warp(w: Worker) -> int:
    if w.lanes != ALL:
        return Outcome.BLOCKED
    meet(w, ALL, False)
    plan, sources = find_plan(w), w.op.sources
    bench = clear_bench(w)
    add_holder(bench, w.warp, w.group.base, ALL)
    for role in range(ROLE_COUNT):
        operand = plan.operands[role]
        if operand != NULL and role != Role.C:
            stage_registers(w, bench, bench.staged + role, sources + operand.source, operand.count, ALL)
    multiply(w, bench, plan, sources + plan.operands[Role.C].source, w.op.results)
    return Outcome.NEXT


def _check_addresses(w: Worker) -> None:
    at: Annotated[Addresses, 1] = ON_STACK
    read_addresses(w, at)
    waiting = w.lanes
    while waiting:
        waiting &= ~next_lanes(w, at, waiting, Touch.LOAD, w.op.size)
