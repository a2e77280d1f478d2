"""Atomic updates. Lanes that update the same place take turns, from the lowest."""

from typing import Annotated

from fragprobe.ir.codes import WARP, Number, Update
from fragprobe.ir.rules import Touch
from fragprobe.machine.c import NULL, ON_STACK, Bytes, Longs, Shorts, Words, f32, u32, u64
from fragprobe.machine.core.addresses import (
    begin_shared,
    check_runs,
    next_lanes,
    note_flag,
    read_addresses,
    shared_access,
)
from fragprobe.machine.core.flags import read_flags, write_flags
from fragprobe.machine.core.global_races import check_global
from fragprobe.machine.core.halves import from_bf16, from_f16, to_bf16, to_f16
from fragprobe.machine.core.lane_races import check_lanes
from fragprobe.machine.core.lanes import copy_lanes, source
from fragprobe.machine.core.memory import (
    begin_update,
    define,
    is_defined,
    judge_store,
    origin_at,
    store_undefined,
)
from fragprobe.machine.core.native import (
    bits_of,
    bits_of_double,
    double_of,
    first_lane,
    float_of,
    inlined,
    is_rare,
    memcmp,
    memcpy,
    memset,
)
from fragprobe.machine.core.pages import begin_accesses, record_access, record_if_ordered
from fragprobe.machine.core.reports import unlock
from fragprobe.machine.core.stores import pack_defined, pack_sources
from fragprobe.machine.core.undefined import spoil
from fragprobe.machine.records.checks import Access
from fragprobe.machine.records.order import Kind
from fragprobe.machine.records.program import COMPUTED, MERGED
from fragprobe.machine.records.state import Addresses, Window, Worker

_LARGEST = 16
_FLOAT_NAN = 0x7FFF_FFFF


def atomic(w: Worker) -> None:
    op, window = w.op, w.window
    at: Annotated[Addresses, 1] = ON_STACK
    read_addresses(w, at)
    w.is_polling = w.cluster.has_polled = True
    # Each lane has whole words, and for a swap its comparand comes first.
    data: Annotated[Bytes, WARP * 2 * _LARGEST] = ON_STACK
    defined: Annotated[Bytes, WARP * 2 * _LARGEST] = ON_STACK
    old: Annotated[Words, _LARGEST // 4] = ON_STACK
    count = int(op.source_count) - 2
    stride, size = 4 * count, int(op.size)
    undefined = pack_sources(w, 2, count, 4, data) & w.lanes
    origin = pack_defined(w, 2, count, 4, defined) if undefined else 0
    newest = w.warp.origins[w.group.base + op.sources[op.source_count - 1]]
    is_filling = w.undefined_lanes[op.sources[op.source_count - 1]] & w.lanes != 0
    if is_filling and op.mode == Update.SWAP and newest & (COMPUTED | MERGED) == MERGED:
        # It fills some bits of an unwritten word. Other garbage would only make its loop go round again.
        for place in range(2, op.source_count):
            w.undefined_lanes[op.sources[place]] &= ~w.lanes
    waiting = w.lanes
    while waiting:
        lanes = next_lanes(w, at, waiting, Touch.ATOMIC, size)
        waiting &= ~lanes
        if window.block != NULL:
            _check_shared(w, at, lanes)
        else:
            if op.result_count:
                w.cluster.latest_global_poll = w.cluster.time
            check_global(w, at.offsets, lanes, size, NULL)
        begin_update(w, window)
        spoiled: u32 = 0
        if size == 4 and op.mode == Update.ADD and undefined == 0:
            lanes = _add_words(w, at.offsets, lanes)
        while lanes:
            lane = first_lane(lanes)
            lanes &= lanes - 1
            offset, own = int(at.offsets[lane]), data + lane * stride
            if is_rare(undefined >> lane & 1 != 0 or not is_defined(window, offset, size)):
                found = update_shadow(
                    w,
                    window,
                    offset,
                    size,
                    op.mode,
                    own,
                    defined + lane * stride if undefined >> lane & 1 else NULL,
                    origin,
                    lane,
                )
                spoiled |= u32(found != 0) << lane
                origin = found if found else origin
            old[0] = 0
            _update_lane(w, window.planes.data + offset, own, stride, Bytes(old))
            for place in range(op.result_count):
                w.registers[WARP * op.results[place] + lane] = old[place]
                w.undefined_lanes[op.results[place]] &= ~(u32(1) << lane)
        unlock(w)
        for place in range(op.result_count if spoiled else 0):
            spoil(w.warp, w.group.base + op.results[place], spoiled, origin)


def _add_words(w: Worker, offsets: Words, lanes: u32) -> u32:
    """As in a histogram. It stops at a lane that needs more care, and returns those that are left."""
    op, data, defined, own = w.op, w.window.planes.data, w.window.planes.defined, source(w, 2)
    olds: Annotated[Words, WARP] = ON_STACK
    is_float = op.type > Number.SIGNED
    all_lanes = lanes
    changed: u32 = 0
    while lanes and op.width == 4:
        lane = first_lane(lanes)
        target = Words(data + offsets[lane])
        old = olds[lane] = target[0]
        new: u32 = bits_of(float_of(old) + float_of(own[lane])) if is_float else old + own[lane]
        if is_rare(defined != NULL and ~Words(defined + offsets[lane])[0] != 0):
            break
        if is_float and is_rare(_is_unusual(old) | _is_unusual(own[lane]) | _is_unusual(new) != 0):
            break
        target[0] = new
        changed |= new ^ old
        lanes &= lanes - 1
    w.changes += changed != 0
    if op.result_count:
        copy_lanes(w.registers + WARP * op.d, olds, all_lanes & ~lanes)
        w.undefined_lanes[op.d] &= ~all_lanes | lanes
    return lanes


@inlined
def _is_unusual(bits: u32) -> u32:
    """Subnormal, or not a number."""
    return u32(u32((bits & 0x7FFF_FFFF) - 1) < 0x7F_FFFF) | u32(bits & 0x7FFF_FFFF > 0x7F80_0000)


@inlined
def _check_shared(w: Worker, at: Addresses, lanes: u32) -> None:
    observes = w.op.result_count != 0
    if not w.launch.is_checked:
        return
    if observes:
        read_flags(w, at.offsets, lanes)
    use = begin_shared(w, at, lanes, shared_access(w, Access.WRITE, Access.STRONG_WRITE))
    check_lanes(w, use, Kind.WRITES | Kind.STRONG | Kind.OBSERVES * observes, NULL)
    check_runs(w, use)
    if observes:
        begin_accesses(w, w.actor.races, Access.STRONG_READ, w.actor.agent, w.actor.known)
        for run in range(0 if record_if_ordered(w, use) else use.run_count):
            record_access(w, use.start + use.run_starts[run], use.run_sizes[run])
    write_flags(w, at.offsets, lanes)
    note_flag(w)


@inlined
def _update_lane(w: Worker, target: Bytes, own: Bytes, stride: int, old: Bytes) -> None:
    op, size = w.op, int(w.op.size)
    memcpy(old, target, size)
    if op.mode == Update.EXCHANGE:
        memcpy(target, own, size)
    elif op.mode == Update.SWAP:
        if memcmp(target, own, size) == 0:
            memcpy(target, own + stride // 2, size)
    else:
        update_elements(target, own, size, op.width, op.mode, number_in(w.window, op.type))
    w.changes += memcmp(target, old, size) != 0


def number_in(window: Window, number: int) -> int:
    if number != Number.F32_FLUSHED_IF_GLOBAL:
        return number
    return Number.F32_FLUSHED if window.region != NULL else Number.F32


def update_shadow(
    w: Worker,
    window: Window,
    offset: int,
    size: int,
    update: int,
    own: Bytes,
    own_defined: Bytes,
    origin: int,
    lane: int,
) -> int:
    """Before an update of up to 16 bytes. `own_defined` is null if all of `own` is.

    Returns the origin of the undefined bits that the update finds in memory, or 0.
    """
    found = 0 if is_defined(window, offset, size) else origin_at(w, window, offset, size)
    if update == Update.SWAP and own_defined == NULL:  # as with a lock, the garbage decides whether it swaps
        update = Update.ADD
    elif update == Update.SWAP:  # other bits would let other threads win, and loop again, to the same end
        own_defined = own_defined + max(size, 4) if origin & COMPUTED else NULL
    defined: Annotated[Bytes, _LARGEST] = ON_STACK
    is_spoiled = False
    for place in range(size):
        old = window.planes.defined[offset + place] if window.planes.defined != NULL else 0xFF
        new = own_defined[place] if own_defined != NULL else 0xFF
        if update in (Update.AND, Update.OR):  # a defined bit may decide alone
            deciding = 0 if update == Update.OR else 0xFF
            new = (
                old & new
                | new & (own[place] ^ deciding)
                | old & (window.planes.data[offset + place] ^ deciding)
            )
        elif update not in (Update.EXCHANGE, Update.SWAP):
            new &= old
        defined[place] = new
        is_spoiled = is_spoiled or new != 0xFF
    if not is_spoiled:
        define(window, offset, size)
        return 0 if update == Update.SWAP else found
    origin = origin if own_defined != NULL else found
    if update in (Update.AND, Update.OR, Update.XOR):
        origin |= MERGED
    elif update != Update.EXCHANGE:
        origin |= COMPUTED
        memset(defined, 0, size)
    store_undefined(w, window, offset, size, defined, origin)
    judge_store(w, window, offset, size, origin, lane, 0, False)
    return found


def update_elements(target: Bytes, own: Bytes, size: int, width: int, update: int, number: int) -> None:
    """Of 2, 4 or 8 bytes each."""
    for place in range(size // width):
        if width == 2:
            Shorts(target)[place] = updated(Shorts(target)[place], Shorts(own)[place], 2, update, number)
        elif width == 4:
            Words(target)[place] = updated(Words(target)[place], Words(own)[place], 4, update, number)
        else:
            Longs(target)[place] = updated(Longs(target)[place], Longs(own)[place], 8, update, number)


def updated(old: u64, own: u64, width: int, update: int, number: int) -> u64:
    """The bits of one element, down to the NaNs that an H200 gives."""
    if number > Number.SIGNED:
        return _updated_float(old, own, update, number)
    sign = u64(number == Number.SIGNED) << 8 * width - 1
    if update == Update.ADD:
        return old + own
    if update in (Update.MIN, Update.MAX):
        return own if (own ^ sign < old ^ sign) == (update == Update.MIN) else old
    if update == Update.INCREMENT:
        return 0 if old >= own else old + 1
    if update == Update.DECREMENT:
        return own if old == 0 or old > own else old - 1
    return old & own if update == Update.AND else old | own if update == Update.OR else old ^ own


def _updated_float(old: u64, own: u64, update: int, number: int) -> u64:
    first, second = _number(old, number), _number(own, number)
    result: float = first + second
    if update != Update.ADD:  # a number beats a NaN, and -0 is less than +0
        is_less = second < first or (second == first and bits_of_double(second) >> 63 != 0)
        result = (
            second if first != first or (second == second and is_less == (update == Update.MIN)) else first
        )
    if number == Number.F64:
        return (
            bits_of_double(result)
            if result == result
            else own
            if second != second
            else old
            if first != first
            else bits_of_double(result)
        )
    if number == Number.F16:
        return to_f16(f32(result))
    if number == Number.BF16:
        return to_bf16(f32(result))
    return _FLOAT_NAN if result != result else _flushed(bits_of(f32(result)), number)


def _number(bits: u64, number: int) -> float:
    if number == Number.F64:
        return double_of(bits)
    return (
        from_f16(bits)
        if number == Number.F16
        else from_bf16(bits)
        if number == Number.BF16
        else float_of(_flushed(bits, number))
    )


def _flushed(bits: u32, number: int) -> u32:
    return bits & 0x8000_0000 if number == Number.F32_FLUSHED and bits & 0x7F80_0000 == 0 else bits
