"""Loads whose address is undefined. If garbage cannot make one stray, it only makes the value undefined."""

from fragprobe.ir.codes import WARP, Fixed, Space
from fragprobe.machine.c import u32, u64
from fragprobe.machine.core.loads import load
from fragprobe.machine.core.memory import open_window
from fragprobe.machine.core.undefined import NO_RANGE, named_origin, origin_of, spoil
from fragprobe.machine.records.program import CHOSEN, COMPUTED, Op
from fragprobe.machine.records.state import Worker


def look_up(w: Worker) -> None:
    """The other lanes are left to `load`, which reports them."""
    op, warp, base = w.op, w.warp, w.group.base
    origin = origin_of(warp, base + op.a)
    lanes = w.undefined_lanes[op.a] & w.lanes
    upper_lanes = w.undefined_lanes[op.b] & w.lanes
    if not origin & CHOSEN or (upper_lanes and not origin_of(warp, base + op.b) & CHOSEN):
        lanes &= ~upper_lanes
        for lane in range(WARP):
            if lanes >> lane & 1 and not _stays_inside(w, lane):
                lanes &= ~(u32(1) << lane)
    w.undefined_lanes[op.a] &= ~lanes
    w.undefined_lanes[op.b] &= ~lanes
    load(w)
    w.undefined_lanes[op.a] |= lanes if not _is_result(op, op.a) else 0
    w.undefined_lanes[op.b] |= lanes & upper_lanes if not _is_result(op, op.b) else 0
    origin = named_origin(w, origin) & ~int(CHOSEN) | COMPUTED
    for place in range(op.result_count if lanes else 0):
        result = base + op.results[place]
        chosen: int = origin_of(warp, result) & CHOSEN if warp.undefined_lanes[result] & w.lanes else CHOSEN
        spoil(warp, result, lanes, origin | chosen)


def _is_result(op: Op, register: u32) -> bool:
    is_among: bool = False
    for place in range(op.result_count):
        is_among |= op.results[place] == register
    return is_among


def _stays_inside(w: Worker, lane: int) -> bool:
    """Whether the access is valid whatever the undefined bits of its lower word are."""
    op, window = w.op, w.window
    place, lower = WARP * (w.group.base + op.a) + lane, w.registers[WARP * op.a + lane]
    bits, known = w.warp.undefined_bits[place], w.warp.ranges[place]
    less: u32 = lower & bits if known == NO_RANGE else known & 0xFFFF
    spread: int = int(bits) if known == NO_RANGE else int(less) + (known >> 16)
    address = (u64(w.registers[WARP * op.b + lane]) << 32 | lower) - less + u64(op.number)
    open_window(w, window, op.space, u32(address) if op.space >= Space.LOCAL else address)
    first = int(u32(u32(address) - window.bias))
    end = (
        min(window.end, w.registers[WARP * Fixed.STACK + lane]) if window.space == Space.LOCAL else window.end
    )
    return bits & op.size - 1 == 0 and window.least <= first and first + spread + op.size <= end
