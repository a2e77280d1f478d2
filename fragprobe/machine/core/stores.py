"""Stores, with the undefined bits that they leave."""

from typing import Annotated

from fragprobe.ir.codes import ALL, WARP, Order, Space
from fragprobe.ir.rules import Touch
from fragprobe.machine.c import NULL, ON_STACK, Bytes, Shorts, Words, u32
from fragprobe.machine.core.addresses import (
    LARGEST_ACCESS,
    begin_shared,
    element_at,
    next_lanes,
    note_flag,
    read_addresses,
    repeat_shared,
    shared_access,
    spell_out_offsets,
    stride_of,
)
from fragprobe.machine.core.flags import write_flags
from fragprobe.machine.core.global_races import check_global
from fragprobe.machine.core.lane_races import check_lanes
from fragprobe.machine.core.lanes import lanes_equal_to, source
from fragprobe.machine.core.memory import (
    count_stores,
    define,
    judge_store,
    store_undefined,
)
from fragprobe.machine.core.native import (
    count_bits,
    each_lane,
    first_lane,
    inlined,
    is_rare,
    lane_flag,
    leading_zeros,
    memcmp,
    memcpy,
)
from fragprobe.machine.core.pages import record_if_ordered
from fragprobe.machine.core.races import check_bytes, check_flag_write, compare_lanes
from fragprobe.machine.core.terms import store_terms
from fragprobe.machine.core.undefined import get_undefined
from fragprobe.machine.records.checks import Access, BankUse
from fragprobe.machine.records.order import Kind
from fragprobe.machine.records.program import COMPUTED
from fragprobe.machine.records.state import Addresses, Worker


def store(w: Worker) -> None:
    op = w.op
    at: Annotated[Addresses, 1] = ON_STACK
    data: Annotated[Bytes, WARP * LARGEST_ACCESS] = ON_STACK
    use = repeat_shared(w, Access.WRITE) if op.order == Order.WEAK else BankUse(NULL)
    is_repeat = use != NULL
    if is_repeat:
        spell_out_offsets(use, at.offsets)
    else:
        read_addresses(w, at)
    undefined = pack_sources(w, 2, op.source_count - 2, op.width, data)
    size, waiting = int(op.size), w.lanes
    while waiting:
        lanes = waiting if is_repeat else next_lanes(w, at, waiting, Touch.STORE, size)
        waiting &= ~lanes
        access = shared_access(w, Access.WRITE, Access.STRONG_WRITE)
        use = use if is_repeat else begin_shared(w, at, lanes, access)
        winners = lanes
        if use != NULL:
            winners = _check_shared(w, use, at.offsets, data)
        else:
            check_global(w, at.offsets, lanes, size, data)
        is_checked = use != NULL and not record_if_ordered(w, use)  # then lane by lane, with its data
        if stride_of(at.offsets, lanes, size) > 0:
            _write(w, at.offsets[0], WARP * size, data, is_checked)
        elif size == 4:
            _scatter(w, at.offsets, winners, 4, data, is_checked)
        elif size == 16:
            _scatter(w, at.offsets, winners, 16, data, is_checked)
        else:
            _scatter(w, at.offsets, winners, size, data, is_checked)
        if use != NULL and access == Access.STRONG_WRITE:
            write_flags(w, at.offsets, lanes)
            note_flag(w)
        if w.window.region != NULL:
            count_stores(w, count_bits(lanes))
        if is_rare(undefined & lanes != 0):
            _store_undefined(w, at.offsets, lanes, undefined & lanes)


@inlined
def _check_shared(w: Worker, use: BankUse, offsets: Words, data: Bytes) -> u32:
    """Returns the lanes whose writes win. Warps that make the same store lane for lane then agree."""
    size, winners = int(w.op.size), use.lanes
    if w.actor.access != Access.WRITE:
        check_lanes(w, use, Kind.WRITES | Kind.STRONG, NULL)
        return winners
    check_lanes(w, use, Kind.WRITES, data)
    left: u32 = winners if use.has_repeats else 0
    while left:
        offset = offsets[first_lane(left)]
        rivals = left & lanes_equal_to(offsets, offset)
        compare_lanes(w, rivals, size, data, offset)
        winners &= ~rivals | u32(1) << 63 - leading_zeros(rivals)
        left &= ~rivals
    if use.span == size:
        check_flag_write(
            w, use.start, size, data + size * first_lane(winners), w.window.planes.data + use.start
        )
    return winners


@inlined
def pack_sources(w: Worker, first: int, count: int, width: int, data: Bytes) -> u32:
    """Each lane's elements side by side, one lane after the other. Returns the lanes with undefined bits."""
    undefined: u32 = 0
    is_four = width == 4 and count == 4
    if is_four:
        a, b, c, d = source(w, first), source(w, first + 1), source(w, first + 2), source(w, first + 3)
        for lane in each_lane():
            four = Words(data) + 4 * lane
            four[0], four[1], four[2], four[3] = a[lane], b[lane], c[lane], d[lane]
    for place in range(count):
        values = source(w, first + place)
        undefined |= w.undefined_lanes[w.op.sources[first + place]]
        if is_four:
            continue
        if width == 4 and count == 1:
            memcpy(data, values, 4 * WARP)
        elif width == 4:
            for lane in range(WARP):
                Words(data)[lane * count + place] = values[lane]
        elif width == 2:
            for lane in range(WARP):
                Shorts(data)[lane * count + place] = values[lane]
        else:
            for lane in range(WARP):
                data[lane * count + place] = values[lane]
    return undefined


def pack_defined(w: Worker, first: int, count: int, width: int, defined: Bytes) -> int:
    """The same, for their defined bits. Returns the origin of the others."""
    bits: Annotated[Words, WARP] = ON_STACK
    origin: int = 0
    for place in range(count):
        found = get_undefined(w.warp, w.group.base + w.op.sources[first + place], w.lanes, bits)
        origin = found if origin == 0 or found & COMPUTED > origin & COMPUTED else origin
        for lane in range(WARP):
            for byte in range(width):
                defined[(lane * count + place) * width + byte] = ~bits[lane] >> 8 * byte
    return origin


@inlined
def _scatter(w: Worker, offsets: Words, lanes: u32, size: int, data: Bytes, is_checked: bool) -> None:
    """Of several writes to one place, the last lane's wins."""
    while lanes:
        lane = first_lane(lanes)
        lanes &= lanes - 1
        _write(w, offsets[lane], size, data + lane * size, is_checked)


@inlined
def _write(w: Worker, offset: int, size: int, data: Bytes, is_checked: bool) -> None:
    window = w.window
    target = window.planes.data + offset
    if is_checked:
        check_bytes(w, offset, size, data, target)
    # A spin-wait may store the same value again and again, to pass what one thread has polled to its block.
    if window.space != Space.LOCAL and not (w.launch.polls and memcmp(target, data, size) == 0):
        w.changes += 1
    memcpy(target, data, size)
    define(window, offset, size)


def _store_undefined(w: Worker, offsets: Words, lanes: u32, undefined: u32) -> None:
    op, size = w.op, int(w.op.size)
    defined: Annotated[Bytes, WARP * LARGEST_ACCESS] = ON_STACK
    origin = pack_defined(w, 2, op.source_count - 2, op.width, defined)
    spacing: u32 = 0
    for lane in range(WARP):
        spacing |= offsets[lane] - offsets[first_lane(lanes)] & lane_flag(lanes, lane)
    for lane in range(WARP):
        own = defined + lane * size
        some = False
        whole = False
        for part in range(max(1, size // 4) if undefined >> lane & 1 else 0):
            bits = element_at(own + 4 * part, min(4, size))
            some = some or bits != ALL >> 32 - 8 * min(4, size)
            whole = whole or bits == 0
        if some:
            store_undefined(w, w.window, offsets[lane], size, own, origin)
            judge_store(w, w.window, offsets[lane], size, origin, lane, spacing & -spacing, whole)
    if w.window.region == NULL:
        store_terms(w, offsets, undefined)
