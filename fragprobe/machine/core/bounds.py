"""Keep an access within the shared or local variable that its address was computed from."""

from typing import Annotated

from fragprobe.ir.codes import LOCAL_WINDOW, RANK_SHIFT, SHARED_WINDOW, WARP, Code, Fixed, Space
from fragprobe.ir.rules import Basic, Touch
from fragprobe.machine.c import ON_STACK, Words, i32, u32, u64
from fragprobe.machine.core.native import first_lane, inlined, is_rare, true_lanes
from fragprobe.machine.core.reports import fault
from fragprobe.machine.records.program import Op
from fragprobe.machine.records.state import Worker

_RANK_BITS = 32 - RANK_SHIFT


@inlined
def is_in_bounds(op: Op, offset: int, size: int) -> bool:
    """Of some bytes of shared memory. An operation without bounds has the widest."""
    return op.least <= offset and offset + size <= op.end


def check_bounds(w: Worker, lanes: u32, touch: int) -> None:
    """Of a warp's access, if `op.bounded_space` is set."""
    op = w.op
    lower, upper, frames = (
        w.registers + WARP * op.a,
        w.registers + WARP * op.b,
        w.registers + WARP * Fixed.FRAME,
    )
    is_local = op.bounded_space == Space.LOCAL
    window: u32 = LOCAL_WINDOW if is_local else SHARED_WINDOW
    offsets: Annotated[Words, WARP] = ON_STACK
    flags: Annotated[Words, WARP] = ON_STACK
    last = op.end - op.size
    for lane in range(WARP):
        address: u32 = lower[lane] + u32(op.number)
        offsets[lane] = address - frames[lane] if is_local else u32(i32(address << _RANK_BITS) >> _RANK_BITS)
        flags[lane] = -u32((i32(offsets[lane]) < op.least) | (i32(offsets[lane]) > last))
    strays = lanes & true_lanes(flags)
    for lane in range(WARP if is_rare(strays != 0) else 0):
        generic = (u64(upper[lane]) << 32 | lower[lane]) + u64(op.number)
        if op.space == Space.GENERIC and generic >> 32 != window:
            strays &= ~(u32(1) << lane)
    if is_rare(strays != 0) and op.space != Space.GLOBAL:
        _leaves_variable(w, strays, touch, i32(offsets[first_lane(strays)]), op.size)


def check_chosen_bounds(w: Worker) -> None:
    code = w.op.mode
    touch = Touch.STORE if code == Code.STORE else Touch.ATOMIC if code == Code.ATOMIC else Touch.LOAD
    check_bounds(w, w.lanes, touch)


def check_run_bounds(w: Worker, offset: int, size: int, unit: int, touch: int, lane: int) -> None:
    """Of a bulk copy's run in shared memory. The bounds are those of the operation's first address."""
    op = w.op
    is_first = (touch == Touch.LOAD) == (op.code in (Code.BULK_STORE, Code.BOX_STORE))
    if is_first and not is_in_bounds(op, offset, size):
        valid = max(0, op.end - offset & -unit) if offset >= op.least else 0
        _leaves_variable(w, u32(1) << lane, touch, offset + valid, unit)


def _leaves_variable(w: Worker, lanes: u32, touch: int, offset: int, size: int) -> None:
    if w.launch.is_checked:
        w.fault.values[2] = size
        fault(w, Basic.LEAVES_VARIABLE, lanes, touch, offset - w.op.least)
