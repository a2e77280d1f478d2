"""Loads and stores. The lanes of a warp whose addresses lie in one memory are served together."""

from typing import Annotated

from fragprobe.ir.codes import ALL, WARP, Fixed, Order, Space
from fragprobe.ir.rules import Basic, Touch
from fragprobe.machine.c import NULL, ON_STACK, Bytes, Longs, Shorts, Words, u32, u64
from fragprobe.machine.core.banks import count_banks
from fragprobe.machine.core.clocks import agent_of, tick
from fragprobe.machine.core.lanes import copy_lanes, fill_lanes, lanes_equal_to, source
from fragprobe.machine.core.memory import (
    bad_access,
    define,
    is_defined,
    judge_store,
    open_window,
    origin_at,
    require_writable,
    store_undefined,
    stray,
)
from fragprobe.machine.core.native import (
    count_bits,
    first_lane,
    inlined,
    is_rare,
    lane_flag,
    memcmp,
    memcpy,
    memset,
    permute,
    true_lanes,
)
from fragprobe.machine.core.pages import begin_accesses, may_race, record_access
from fragprobe.machine.core.races import acquire_flags, check_bytes, release_flags
from fragprobe.machine.core.undefined import get_undefined, require_defined, set_undefined
from fragprobe.machine.records.program import COMPUTED
from fragprobe.machine.records.state import Access, Addresses, BankUse, Worker

LARGEST_ACCESS = 32
_MOST_WORDS = 8
_LARGEST_STRUCT_IN_WORDS = 16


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
    tick(w)
    begin_accesses(w, block.races, access, agent_of(w, w.warp, w.op.engine), w.warp.clock)
    return count_banks(w, at.offsets, lanes)


@inlined
def check_runs(w: Worker, use: BankUse) -> None:
    """Of any access but a plain write."""
    for run in range(use.run_count):
        check_bytes(w, u32(use.start + use.run_starts[run]), use.run_sizes[run], NULL, NULL)


@inlined
def _stride(offsets: Words, lanes: u32, size: u32) -> int:
    """0 if all lanes have one address, `size` if a whole warp's follow each other, and else -1."""
    first = offsets[first_lane(lanes)]
    unequal: u32 = 0
    uneven: u32 = ~lanes
    for lane in range(WARP):
        unequal |= (offsets[lane] ^ first) & lane_flag(lanes, lane)
        uneven |= offsets[lane] ^ first + u32(lane) * size
    return 0 if unequal == 0 else int(size) if uneven == 0 else -1


def load(w: Worker) -> None:
    op = w.op
    at: Annotated[Addresses, 1] = ON_STACK
    read_addresses(w, at)
    if op.order != Order.WEAK:
        w.is_polling = w.cluster.has_polled = True
    waiting = w.lanes
    is_whole: bool
    if op.source_count > 2:
        waiting = lanes_equal_to(source(w, 2), op.size) & w.lanes
        if waiting != w.lanes:
            _load_short(w, at, w.lanes & ~waiting)
    while waiting:
        lanes = next_lanes(w, at, waiting, Touch.LOAD, op.size)
        waiting &= ~lanes
        use = begin_shared(w, at, lanes, Access.READ if op.order == Order.WEAK else Access.STRONG_READ)
        if use != NULL:
            is_whole = _load_shared(w, use, at.offsets, lanes)
        else:
            stride = _stride(at.offsets, lanes, op.size)
            _gather(w, w.window.planes.data, at.offsets, lanes, stride)
            is_whole = _are_defined(w, at.offsets, lanes, stride)
        if is_rare(not is_whole):
            _gather_undefined(w, at.offsets, lanes, op.size)


@inlined
def _load_shared(w: Worker, use: BankUse, offsets: Words, lanes: u32) -> bool:
    """Returns whether all that it read is defined."""
    op, data, least = w.op, w.window.planes.data, u32(use.start + use.least)
    check_runs(w, use)
    for run in range(0 if op.order == Order.WEAK else use.run_count):
        for place in range(use.run_sizes[run] // op.size):
            acquire_flags(w, u32(use.start + use.run_starts[run]) + place * op.size)
    if use.span <= 4 * WARP and op.width == 4:  # the planes have room for reading past their end
        places: Annotated[Words, WARP] = ON_STACK
        values: Annotated[Words, WARP] = ON_STACK
        for lane in range(WARP):
            places[lane] = offsets[lane] - least >> 2
        for place in range(op.result_count):
            permute(values, Words(data + least) + place, places)
            _deliver(w, place, values, lanes)
    else:
        _gather(w, data, offsets, lanes, -1)
    for run in range(use.run_count):
        if not is_defined(w.window, u32(use.start + use.run_starts[run]), use.run_sizes[run]):
            return False
    return True


@inlined
def _deliver(w: Worker, place: int, values: Words, lanes: u32) -> None:
    copy_lanes(w.registers + WARP * w.op.results[place], values, lanes)
    w.undefined_lanes[w.op.results[place]] &= ~lanes


@inlined
def _element(data: Bytes, width: int) -> u32:
    return Words(data)[0] if width == 4 else u32(Shorts(data)[0]) if width == 2 else u32(data[0])


@inlined
def _gather(w: Worker, data: Bytes, offsets: Words, lanes: u32, stride: int) -> None:
    op = w.op
    first = offsets[first_lane(lanes)]
    values: Annotated[Words, WARP] = ON_STACK
    if stride < 0 and lanes != ALL:  # so that every lane can read
        fill_lanes(offsets, first, ~lanes)
    for place in range(op.result_count):
        elements = data + place * op.width
        if stride == 0:
            value = _element(elements + first, op.width)
            for lane in range(WARP):
                values[lane] = value
        elif stride == 4 and op.width == 4:
            memcpy(values, elements + first, 4 * WARP)
        elif op.width == 4:
            for lane in range(WARP):
                values[lane] = Words(elements + offsets[lane])[0]
        else:
            for lane in range(WARP):
                values[lane] = _element(elements + offsets[lane], op.width)
        _deliver(w, place, values, lanes)


@inlined
def _are_defined(w: Worker, offsets: Words, lanes: u32, stride: int) -> bool:
    """After `_gather`, which gives the other lanes an offset too."""
    defined, size = w.window.planes.defined, int(w.op.size)
    if defined == NULL:
        return True
    if stride >= 0:
        return is_defined(w.window, offsets[first_lane(lanes)], size if stride == 0 else WARP * size)
    common: u64 = 0xFFFF_FFFF_FFFF_FFFF
    if size >= 8:
        for part in range(size >> 3):
            for lane in range(WARP):
                common &= Longs(defined + offsets[lane])[part]
    else:
        for lane in range(WARP):
            common &= _element(defined + offsets[lane], size) | 0xFFFF_FFFF_FFFF_FFFF << 8 * size
    return ~common == 0


def _gather_undefined(w: Worker, offsets: Words, lanes: u32, length: int) -> None:
    op, window = w.op, w.window
    bits: Annotated[Words, WARP] = ON_STACK
    for place in range(op.result_count):
        origin: int = 0
        for lane in range(WARP):
            bits[lane] = 0
            for byte in range(min(op.width, length - place * op.width) if lanes >> lane & 1 else 0):
                bits[lane] |= (
                    u32(window.planes.defined[int(offsets[lane]) + place * op.width + byte] ^ 0xFF)
                    << 8 * byte
                )
            if bits[lane] and origin == 0:
                origin = origin_at(w, window, int(offsets[lane]) + place * op.width, op.width)
        set_undefined(w.warp, w.group.base + op.results[place], lanes, bits, origin)


def _load_short(w: Worker, at: Addresses, lanes: u32) -> None:
    """From global memory: these lanes read only their first bytes, and get zeros for the rest."""
    op = w.op
    words: Annotated[Words, _MOST_WORDS] = ON_STACK
    for lane in range(WARP):
        own = lanes & u32(1) << lane
        if own:
            length = min(source(w, 2)[lane], op.size)
            memset(words, 0, LARGEST_ACCESS)
            if length:
                next_lanes(w, at, own, Touch.LOAD, length)
                memcpy(words, w.window.planes.data + at.offsets[lane], length)
            for place in range(op.result_count):
                w.registers[WARP * op.results[place] + lane] = words[place]
                w.undefined_lanes[op.results[place]] &= ~own
            if length and not is_defined(w.window, at.offsets[lane], length):
                _gather_undefined(w, at.offsets, own, length)


def store(w: Worker) -> None:
    op = w.op
    at: Annotated[Addresses, 1] = ON_STACK
    read_addresses(w, at)
    data: Annotated[Bytes, WARP * LARGEST_ACCESS] = ON_STACK
    undefined = pack_sources(w, 2, op.source_count - 2, op.width, data)
    size, waiting = int(op.size), w.lanes
    while waiting:
        lanes = next_lanes(w, at, waiting, Touch.STORE, size)
        waiting &= ~lanes
        use = begin_shared(w, at, lanes, Access.WRITE if op.order == Order.WEAK else Access.STRONG_WRITE)
        is_checked = use != NULL and not _record_if_ordered(w, use)
        if _stride(at.offsets, lanes, size) > 0:
            _write(w, at.offsets[0], WARP * size, data, is_checked)
        elif size == 4:
            _scatter(w, at.offsets, lanes, 4, data, is_checked)
        elif size == 16:
            _scatter(w, at.offsets, lanes, 16, data, is_checked)
        else:
            _scatter(w, at.offsets, lanes, size, data, is_checked)
        if use != NULL and op.order != Order.WEAK:
            release_flags(w)
        if is_rare(undefined & lanes != 0):
            _store_undefined(w, at.offsets, lanes, undefined & lanes)


@inlined
def _record_if_ordered(w: Worker, use: BankUse) -> bool:
    """If a store may race, its lanes are checked one by one instead, with their data."""
    for run in range(use.run_count):
        if may_race(w, u32(use.start + use.run_starts[run]), use.run_sizes[run]):
            return False
    for run in range(use.run_count):
        record_access(w, u32(use.start + use.run_starts[run]), use.run_sizes[run])
    return True


@inlined
def pack_sources(w: Worker, first: int, count: int, width: int, data: Bytes) -> u32:
    """Each lane's elements side by side, one lane after the other. Returns the lanes with undefined bits."""
    undefined: u32 = 0
    for place in range(count):
        values = source(w, first + place)
        undefined |= w.undefined_lanes[w.op.sources[first + place]]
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
    is_seldom = _LARGEST_STRUCT_IN_WORDS * count_bits(undefined) < count_bits(lanes)
    for lane in range(WARP):
        own = defined + lane * size
        some = False
        whole = False
        for part in range(max(1, size // 4) if undefined >> lane & 1 else 0):
            bits = _element(own + 4 * part, min(4, size))
            some = some or bits != ALL >> 32 - 8 * min(4, size)
            whole = whole or bits == 0
        if some:
            store_undefined(w, w.window, offsets[lane], size, own, origin)
            judge_store(
                w, w.window, offsets[lane], size, origin, lane, spacing & -spacing, is_seldom and whole
            )
