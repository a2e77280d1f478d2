"""Check the addresses of a warp's access. The lanes whose addresses lie in one memory are served together."""

from typing import Annotated

from fragprobe.ir.codes import ALL, RANK_SHIFT, WARP, Fixed, Order, Scope, Space, Watch
from fragprobe.ir.rules import Basic, Touch
from fragprobe.machine.c import NULL, ON_STACK, Bytes, Shorts, Words, u32, u64
from fragprobe.machine.core.banks import count_wavefronts, has_pattern, pattern_of
from fragprobe.machine.core.bounds import check_bounds, is_in_bounds
from fragprobe.machine.core.clocks import agent_of
from fragprobe.machine.core.exits import record_copy
from fragprobe.machine.core.footprints import mark_lanes
from fragprobe.machine.core.memory import (
    bad_access,
    note_touch,
    open_shared,
    open_window,
    require_writable,
    stray,
)
from fragprobe.machine.core.native import (
    first_lane,
    inlined,
    is_rare,
    lane_flag,
    memset,
    true_lanes,
)
from fragprobe.machine.core.pages import begin_accesses, record_if_ordered
from fragprobe.machine.core.races import check_bytes
from fragprobe.machine.core.undefined import require_defined
from fragprobe.machine.core.views import clock_of, tick_at_access
from fragprobe.machine.records.checks import BankUse
from fragprobe.machine.records.state import Addresses, Worker

LARGEST_ACCESS = 32


@inlined
def read_addresses(w: Worker, at: Addresses) -> None:
    """Of the current operation. Shared and local ones wrap in 32 bits."""
    op = w.op
    wraps = op.space >= Space.LOCAL
    require_defined(w, 0, 1 if wraps else 2, Basic.UNDEFINED_ADDRESS)
    lower, upper = w.registers + WARP * op.a, w.registers + WARP * op.b
    offset_lower, offset_upper = u32(op.number), u32(op.number >> 32)
    for lane in range(WARP):
        at.lower[lane] = lower[lane] + offset_lower
    if wraps:
        memset(at.upper, 0, 4 * WARP)
    else:
        for lane in range(WARP):
            at.upper[lane] = upper[lane] + offset_upper + u32(at.lower[lane] < offset_lower)


@inlined
def next_lanes(w: Worker, at: Addresses, waiting: u32, touch: int, size: u32) -> u32:
    """Open the worker's window for the first waiting lane, and check all that it serves. Returns those."""
    lanes = _lanes_in_window(w, at, waiting, touch, size)
    if is_rare(lanes != waiting and waiting == w.lanes):
        _check_all(w, at, waiting & ~lanes, touch, size)
        _check_all(w, at, lanes, touch, size)  # which opens their window again
    note_touch(w, w.window.region, touch)
    mark_lanes(w, at.offsets, lanes, touch, size)
    return lanes


def _check_all(w: Worker, at: Addresses, waiting: u32, touch: int, size: u32) -> None:
    """Before any lane's access is made, so that an instruction with a fault has no effect."""
    while waiting:
        waiting &= ~_lanes_in_window(w, at, waiting, touch, size)


@inlined
def _lanes_in_window(w: Worker, at: Addresses, waiting: u32, touch: int, size: u32) -> u32:
    window = w.window
    first = first_lane(waiting)
    open_window(w, window, w.op.space, u64(at.upper[first]) << 32 | at.lower[first])
    least, last = max(window.least, 0), min(window.end - size, int(ALL))
    bias, upper, start, span = window.bias, window.upper, u32(least), u32(last - least)
    flags: Annotated[Words, WARP] = ON_STACK
    for lane in range(WARP):
        at.offsets[lane] = at.lower[lane] - bias
        flags[lane] = -u32(u32(at.offsets[lane] - start) <= span) & -u32(at.upper[lane] == upper)
    if window.space == Space.LOCAL:
        ends = w.registers + WARP * Fixed.STACK
        for lane in range(WARP):
            flags[lane] &= -u32(at.offsets[lane] + size <= ends[lane])
            at.offsets[lane] += lane * u32(w.warp.local_stride)
    is_refused = last < least or (window.space == Space.PARAMETER and touch != Touch.LOAD)
    lanes: u32 = 0 if is_refused else waiting & true_lanes(flags)
    if is_rare(lanes >> first & 1 == 0):
        stray(w, window, waiting & ~lanes, touch, size, u64(at.upper[first]) << 32 | at.lower[first])
    if w.op.bounded_space:
        check_bounds(w, lanes, touch)
    remainder = w.op.size - 1
    for lane in range(WARP):
        flags[lane] = -u32(at.lower[lane] & remainder != 0)
    misaligned = lanes & true_lanes(flags)
    if is_rare(misaligned != 0):
        first = first_lane(misaligned)
        address = u64(at.upper[first]) << 32 | at.lower[first]
        bad_access(w, Basic.MISALIGNED, misaligned, window.space, touch, size, address, w.op.size)
    if touch != Touch.LOAD and window.region != NULL and is_rare(window.region.writable != NULL):
        for lane in range(WARP):
            if lanes >> lane & 1:
                require_writable(w, window, at.offsets[lane], size, touch, lane)
    return lanes


@inlined
def begin_shared(w: Worker, at: Addresses, lanes: u32, access: int) -> BankUse:
    """Null unless the window is of shared memory, whose accesses then go to `check_bytes`."""
    block = w.window.block
    if block == NULL or not w.launch.is_checked:
        return BankUse(NULL)
    use = pattern_of(w, at.offsets, lanes)
    _begin(w, use, access)
    return use


@inlined
def repeat_shared(w: Worker, access: int) -> BankUse:
    """All of the above at once, if the addresses have the site's latest pattern and are valid. Else null."""
    op, block = w.op, w.warp.block
    if op.space != Space.SHARED or w.site >= w.bank_room or w.undefined_lanes[op.a] & w.lanes:
        return BankUse(NULL)
    use = w.banks_by_site[w.site]
    if use == NULL or not has_pattern(
        use, w.registers + WARP * op.a, w.lanes, op.number - (block.rank << RANK_SHIFT)
    ):
        return BankUse(NULL)
    if use.start < w.launch.shared_start or use.start + use.span > w.launch.shared_end:
        return BankUse(NULL)
    if not is_in_bounds(op, use.start, use.span):
        return BankUse(NULL)
    open_shared(w, w.window, block)
    w.window.space = Space.SHARED
    _begin(w, use, access)
    return use


@inlined
def _begin(w: Worker, use: BankUse, access: int) -> None:
    count_wavefronts(w, use)
    tick_at_access(w)
    record_copy(w, w.window.block, agent_of(w, w.warp, w.op.engine))
    begin_accesses(w, w.window.block.races, access, agent_of(w, w.warp, w.op.engine), clock_of(w, w.lanes))
    w.actor.use = use


@inlined
def shared_access(w: Worker, plain: int, strong: int) -> int:
    """How the current operation counts in the shared memory of the worker's window."""
    op = w.op
    if op.order == Order.VOLATILE:
        return strong if op.watch & Watch.FLAG else plain
    is_too_narrow = op.scope == Scope.BLOCK and w.window.block != w.warp.block
    return plain if op.order == Order.WEAK or is_too_narrow else strong


@inlined
def note_flag(w: Worker) -> None:
    """After a strong access to shared memory, if that could order others."""
    if w.launch.signals or w.launch.has_volatile_polls:
        w.flag_stamp = w.stamp


@inlined
def spell_out_offsets(use: BankUse, offsets: Words) -> None:
    start = u32(use.start)
    for lane in range(WARP):
        offsets[lane] = start + use.pattern[lane]


@inlined
def check_runs(w: Worker, use: BankUse) -> None:
    """Of any access but a plain write."""
    for run in range(0 if record_if_ordered(w, use) else use.run_count):
        check_bytes(w, use.start + use.run_starts[run], use.run_sizes[run], NULL, NULL)


@inlined
def stride_of(offsets: Words, lanes: u32, size: u32) -> int:
    """0 if all lanes have one address, `size` if a whole warp's follow each other, and else -1."""
    first = offsets[first_lane(lanes)]
    unequal: u32 = 0
    uneven: u32 = ~lanes
    for lane in range(WARP):
        unequal |= (offsets[lane] ^ first) & lane_flag(lanes, lane)
        uneven |= offsets[lane] ^ first + u32(lane) * size
    return 0 if unequal == 0 else int(size) if uneven == 0 else -1


@inlined
def element_at(data: Bytes, width: int) -> u32:
    return Words(data)[0] if width == 4 else u32(Shorts(data)[0]) if width == 2 else u32(data[0])
