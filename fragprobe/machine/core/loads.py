"""Loads, with the undefined bits that they bring."""

from typing import Annotated

from fragprobe.ir.codes import ALL, PIECE, WARP, Engine, Order
from fragprobe.ir.rules import Basic, Touch
from fragprobe.machine.c import NULL, ON_STACK, Bytes, Longs, Words, u32, u64
from fragprobe.machine.core.addresses import (
    LARGEST_ACCESS,
    begin_shared,
    check_runs,
    element_at,
    next_lanes,
    note_flag,
    read_addresses,
    repeat_shared,
    shared_access,
    spell_out_offsets,
    stride_of,
)
from fragprobe.machine.core.flags import read_flags
from fragprobe.machine.core.global_races import check_global
from fragprobe.machine.core.lane_races import check_lanes
from fragprobe.machine.core.lanes import copy_lanes, fill_lanes, lanes_equal_to, source
from fragprobe.machine.core.memory import (
    is_defined,
    origin_at,
)
from fragprobe.machine.core.native import (
    are_all_ones,
    first_lane,
    gather_near,
    inlined,
    is_rare,
    memcpy,
    memset,
    prefetch,
    transpose_fours,
)
from fragprobe.machine.core.races import check_pieces
from fragprobe.machine.core.terms import load_terms
from fragprobe.machine.core.tiles import are_pieces_defined
from fragprobe.machine.core.trail import begin_load_step
from fragprobe.machine.core.undefined import require_defined, set_undefined
from fragprobe.machine.records.checks import Access, BankUse
from fragprobe.machine.records.order import Kind
from fragprobe.machine.records.state import KEPT_PLACES, Addresses, Worker

_MOST_WORDS = 8
_FEW_RUNS = 4


def load(w: Worker) -> None:
    op = w.op
    use = repeat_shared(w, Access.READ) if op.order == Order.WEAK and op.source_count == 2 else BankUse(NULL)
    if use != NULL:
        _load_shared(w, use, 0)
    else:
        _load_anywhere(w)


def _load_anywhere(w: Worker) -> None:
    op = w.op
    at: Annotated[Addresses, 1] = ON_STACK
    read_addresses(w, at)
    if op.order != Order.WEAK:
        w.is_polling = w.cluster.has_polled = True
    waiting = w.lanes
    if op.source_count > 2:
        require_defined(w, 2, 1, Basic.UNDEFINED_ADDRESS)
        waiting = lanes_equal_to(source(w, 2), op.size) & w.lanes
        if waiting != w.lanes:
            _load_short(w, at, w.lanes & ~waiting)
    while waiting:
        lanes = next_lanes(w, at, waiting, Touch.LOAD, op.size)
        waiting &= ~lanes
        access = shared_access(w, Access.READ, Access.STRONG_READ)
        if access == Access.STRONG_READ and w.window.block != NULL and w.launch.is_checked:
            read_flags(w, at.offsets, lanes)
        use = begin_shared(w, at, lanes, access)
        if use != NULL:
            _load_shared(w, use, 0 if access == Access.READ else Kind.STRONG | Kind.OBSERVES)
            if access == Access.STRONG_READ:
                note_flag(w)
        else:
            if op.order != Order.WEAK:
                w.cluster.latest_global_poll = w.cluster.time
            check_global(w, at.offsets, lanes, op.size, NULL)
            stride = stride_of(at.offsets, lanes, op.size)
            if lanes != ALL:  # so that every lane can read
                fill_lanes(at.offsets, at.offsets[first_lane(lanes)], ~lanes)
            _prefetch(w, w.window.planes.data, at.offsets)
            _gather(w, w.window.planes.data, at.offsets, lanes, stride)
            if is_rare(not _are_defined(w, at.offsets, lanes, stride)):
                _gather_undefined(w, at.offsets, lanes, op.size)


@inlined
def _prefetch(w: Worker, data: Bytes, offsets: Words) -> None:
    """A warp runs many iterations in a row, with strides too long for the processor to notice.

    Warps that copy tiles take turns instead, and each reads several rows.
    """
    is_tile = w.op.engine == Engine.CP_ASYNC
    latest = w.recent_places + (w.site + 67 * w.warp.number * is_tile & KEPT_PLACES - 1)
    place = int(data) + offsets[0]
    step = place - latest[0]
    latest[0] = place
    if is_tile:
        for line in range(WARP // 4):
            prefetch(Bytes(int(data) + offsets[4 * line] + step))
    else:
        prefetch(Bytes(place + 2 * step))
        prefetch(Bytes(place + 2 * step + 64))


@inlined
def _load_shared(w: Worker, use: BankUse, kind: int) -> None:
    op, data, lanes = w.op, w.window.planes.data + use.start, use.lanes
    if use.span <= 8 * WARP and op.width == 4:  # the planes have room for reading past their end
        values: Annotated[Words, WARP] = ON_STACK
        for place in range(op.result_count):
            gather_near(values, Words(data) + place, use.pattern)
            _deliver(w, place, values, lanes)
    else:
        _gather(w, data, use.pattern, lanes, -1)
    begin_load_step(w, lanes, use.start, use.span)
    check_lanes(w, use, kind, NULL)
    defined = w.window.planes.defined + use.start
    is_whole = False
    if op.size == PIECE and use.run_count > _FEW_RUNS:  # as with ldmatrix
        check_pieces(w, use.start, use.pattern, WARP)
        is_whole = are_pieces_defined(defined, use.pattern, WARP)
    else:
        check_runs(w, use)
        is_whole = use.span <= 64 * use.run_count and are_all_ones(defined, use.span)
    if not is_whole:
        is_whole = True
        for run in range(use.run_count):
            is_whole &= are_all_ones(defined + use.run_starts[run], use.run_sizes[run])
    if is_rare(not is_whole):
        offsets: Annotated[Words, WARP] = ON_STACK
        spell_out_offsets(use, offsets)
        _gather_undefined(w, offsets, lanes, op.size)


@inlined
def _deliver(w: Worker, place: int, values: Words, lanes: u32) -> None:
    copy_lanes(w.registers + WARP * w.op.results[place], values, lanes)
    w.undefined_lanes[w.op.results[place]] &= ~lanes


@inlined
def _gather(w: Worker, data: Bytes, offsets: Words, lanes: u32, stride: int) -> None:
    op = w.op
    first = offsets[first_lane(lanes)]
    values: Annotated[Words, WARP] = ON_STACK
    if op.width == 4 and op.result_count == 4:
        fours: Annotated[Words, 4 * WARP] = ON_STACK
        transpose_fours(fours, data, offsets)
        for place in range(4):
            _deliver(w, place, fours + WARP * place, lanes)
        return
    for place in range(op.result_count):
        elements = data + place * op.width
        if stride == 0:
            value = element_at(elements + first, op.width)
            for lane in range(WARP):
                values[lane] = value
        elif stride == 4 and op.width == 4:
            memcpy(values, elements + first, 4 * WARP)
        elif op.width == 4:
            for lane in range(WARP):
                values[lane] = Words(elements + offsets[lane])[0]
        else:
            for lane in range(WARP):
                values[lane] = element_at(elements + offsets[lane], op.width)
        _deliver(w, place, values, lanes)


@inlined
def _are_defined(w: Worker, offsets: Words, lanes: u32, stride: int) -> bool:
    """The other lanes need a valid offset too, as for `_gather`."""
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
            common &= element_at(defined + offsets[lane], size) | 0xFFFF_FFFF_FFFF_FFFF << 8 * size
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
        if window.region == NULL:
            load_terms(w, offsets, lanes, place)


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
                check_global(w, at.offsets, own, length, NULL)
                memcpy(words, w.window.planes.data + at.offsets[lane], length)
            for place in range(op.result_count):
                w.registers[WARP * op.results[place] + lane] = words[place]
                w.undefined_lanes[op.results[place]] &= ~own
            if length and not is_defined(w.window, at.offsets[lane], length):
                _gather_undefined(w, at.offsets, own, length)
