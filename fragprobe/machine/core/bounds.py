"""Keep an access within the shared or local variable that its address was computed from."""

from typing import Annotated

from fragprobe.ir.codes import LOCAL_WINDOW, RANK_SHIFT, SHARED_WINDOW, SPACE_SHIFT, WARP, Code, Fixed, Space
from fragprobe.ir.rules import Basic, Touch
from fragprobe.machine.c import ON_STACK, Words, i32, u32, u64
from fragprobe.machine.core.lanes import lanes_equal_to, source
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
    lower, frames = w.registers + WARP * op.a, w.registers + WARP * Fixed.FRAME
    is_local = op.bounded_space == Space.LOCAL
    offsets: Annotated[Words, WARP] = ON_STACK
    flags: Annotated[Words, WARP] = ON_STACK
    last = op.end - op.size
    for lane in range(WARP):
        address: u32 = lower[lane] + u32(op.number)
        offsets[lane] = address - frames[lane] if is_local else u32(_without_rank(address))
        flags[lane] = -u32((i32(offsets[lane]) < op.least) | (i32(offsets[lane]) > last))
    strays = lanes & true_lanes(flags)
    for lane in range(WARP if is_rare(strays != 0) else 0):
        if not _is_in_space(w, lane, op.bounded_space):
            strays &= ~(u32(1) << lane)
    if is_rare(strays != 0):
        _leaves_own(w, strays, touch, i32(offsets[first_lane(strays)]), op.size)


def _is_in_space(w: Worker, lane: int, space: int) -> bool:
    op = w.op
    if op.space != Space.GENERIC:
        return op.space >= Space.SHARED if space == Space.SHARED else op.space == space
    address = (u64(w.registers[WARP * op.b + lane]) << 32 | w.registers[WARP * op.a + lane]) + u64(op.number)
    return address >> 32 == (LOCAL_WINDOW if space == Space.LOCAL else SHARED_WINDOW)


@inlined
def _without_rank(address: u32) -> int:
    """A negative index gives a negative offset."""
    return i32(address << _RANK_BITS) >> _RANK_BITS


def run_bounds_check(w: Worker) -> None:
    op = w.op
    touch = Touch.STORE if op.mode == Code.STORE else Touch.ATOMIC if op.mode == Code.ATOMIC else Touch.LOAD
    if op.source_count == 2:
        check_bounds(w, w.lanes, touch)
        return
    starts, sizes = source(w, 2), source(w, 3)
    for lane in range(WARP if w.lanes & ~lanes_equal_to(starts, 0) else 0):
        space, start = int(starts[lane] >> SPACE_SHIFT), int(starts[lane] & (1 << SPACE_SHIFT) - 1)
        offset = _without_rank(source(w, 0)[lane] + u32(op.number)) - start
        is_outside = offset < 0 or 0 < int(sizes[lane]) < offset + op.size
        if w.lanes >> lane & 1 and space and is_outside and _is_in_space(w, lane, space):
            w.fault.values[3], w.fault.values[4], w.fault.values[5] = space, start, sizes[lane]
            _leaves_variable(w, u32(1) << lane, touch, offset, op.size)


def check_run_bounds(w: Worker, offset: int, size: int, unit: int, touch: int, lane: int) -> None:
    """Of a bulk copy's run in shared memory. The bounds are those of the operation's first address."""
    op = w.op
    if (touch == Touch.LOAD) == (op.code in (Code.BULK_STORE, Code.BOX_STORE)):
        require_in_bounds(w, offset, size, unit, touch, lane)


@inlined
def require_in_bounds(w: Worker, offset: int, size: int, unit: int, touch: int, lane: int) -> None:
    """Of one lane's bytes of shared memory. A fault names the first unit that is outside."""
    op = w.op
    if is_rare(not is_in_bounds(op, offset, size)):
        valid = max(0, op.end - offset & -unit) if offset >= op.least else 0
        _leaves_own(w, u32(1) << lane, touch, offset + valid, unit)


def _leaves_own(w: Worker, lanes: u32, touch: int, offset: int, size: int) -> None:
    op = w.op
    w.fault.values[3], w.fault.values[4], w.fault.values[5] = op.bounded_space, op.least, op.end - op.least
    _leaves_variable(w, lanes, touch, offset - op.least, size)


def _leaves_variable(w: Worker, lanes: u32, touch: int, offset: int, size: int) -> None:
    if w.launch.is_checked:
        w.fault.values[2] = size
        fault(w, Basic.LEAVES_VARIABLE, lanes, touch, offset)
