"""The operations of bulk copies. Each lane makes its own copy, from the lowest on."""

from typing import Annotated

from fragprobe.ir.codes import CLEARED_UNIT, PIECE, WARP, WHOLE_PIECE, Code, Engine, Route, Space
from fragprobe.ir.rules import Basic, Touch
from fragprobe.machine.c import NULL, ON_STACK, Bytes, Longs, Pointer, Words, u64
from fragprobe.machine.core.boxes import find_box, load_box, store_box
from fragprobe.machine.core.clocks import agent_of, tick
from fragprobe.machine.core.clusters import cancel_cluster
from fragprobe.machine.core.deliveries import (
    AFTER_DESTINATION,
    begin_delivery,
    deliveries_of,
    delivering_agent,
    end_delivery,
)
from fragprobe.machine.core.lanes import set_result, source, wide_source
from fragprobe.machine.core.memory import count_stores
from fragprobe.machine.core.native import first_lane, memset, size_of
from fragprobe.machine.core.races import check_bytes
from fragprobe.machine.core.runs import (
    begin_reads,
    begin_writes,
    check_global_run,
    locate_run,
    move_run,
    touch_of,
    write_run,
)
from fragprobe.machine.core.stores import pack_defined, pack_sources
from fragprobe.machine.core.undefined import require_defined
from fragprobe.machine.records.bulk import Box, Copy
from fragprobe.machine.records.state import Outcome, Worker

_MOST_CLEARED = 1 << 32
"""More than any shared memory holds."""


def run_bulk_operation(w: Worker) -> int:
    if w.op.code == Code.ASSUME_DEFINED:
        for place in range(w.op.result_count):
            set_result(w, place, source(w, place))
    elif w.op.code == Code.CANCEL:
        _cancel(w)
    else:
        copy: Annotated[Copy, 1] = ON_STACK
        memset(copy, 0, size_of(Copy))
        copy.update = w.op.mode
        copy.number = w.op.type
        copy.width = w.op.width
        if w.op.code == Code.SEND:
            _send(w, copy)
        else:
            _copy_memory(w, copy)
    return Outcome.NEXT


def _copy_memory(w: Worker, copy: Copy) -> None:
    code = w.op.code
    require_defined(w, 0, w.op.source_count, Basic.UNDEFINED_ADDRESS)
    boxes: Annotated[Pointer[Box], WARP] = ON_STACK
    lanes = w.lanes if code in (Code.BOX_LOAD, Code.BOX_STORE, Code.BOX_PREFETCH) else 0
    while lanes:  # all questions come before the first change
        first = AFTER_DESTINATION if code == Code.BOX_LOAD else 1 if code == Code.BOX_STORE else 0
        boxes[first_lane(lanes)] = find_box(w, first, first_lane(lanes))
        lanes &= lanes - 1
    if code == Code.BOX_PREFETCH:
        return
    tick(w)
    w.changes += 1
    lanes = w.lanes
    while lanes:
        copy.lane = first_lane(lanes)
        copy.is_logged = False
        lanes &= lanes - 1
        if code == Code.BOX_LOAD:
            load_box(w, copy, boxes[copy.lane])
        elif code == Code.BOX_STORE:
            store_box(w, copy, boxes[copy.lane])
        elif code == Code.BULK_LOAD:
            _load(w, copy)
        elif code == Code.BULK_STORE:
            _store(w, copy)
        else:
            _clear(w, copy)


def _load(w: Worker, copy: Copy) -> None:
    lane = copy.lane
    start, size = wide_source(w, AFTER_DESTINATION, lane), int(source(w, AFTER_DESTINATION + 2)[lane])
    left, right = int(source(w, AFTER_DESTINATION + 3)[lane]), int(source(w, AFTER_DESTINATION + 4)[lane])
    length, unit = size - left - right, 1 if left or right else PIECE
    space = Space.SHARED if w.op.number & Route.FROM_SHARED else Space.GLOBAL
    ranks = deliveries_of(w, copy) if size else 0
    while ranks:
        address = begin_delivery(w, copy, first_lane(ranks))
        ranks &= ranks - 1
        if length > 0:
            offset = locate_run(w, copy.source, space, start + left, length, unit, Touch.LOAD, lane)
            target = locate_run(
                w, copy.target, Space.CLUSTER, address + left, length, unit, touch_of(copy), lane
            )
            check_global_run(w, copy, copy.source, delivering_agent(w, copy), offset, length, NULL)
            if begin_reads(w, copy, delivering_agent(w, copy), offset, length):
                check_bytes(w, offset, length, NULL, NULL)
            begin_writes(w, copy, delivering_agent(w, copy), target, length)
            move_run(w, copy, target, offset, length)
        end_delivery(w, copy, size)


def _store(w: Worker, copy: Copy) -> None:
    lane = copy.lane
    start, size, mask = wide_source(w, 1, lane), int(source(w, 3)[lane]), source(w, 4)[lane]
    if size == 0:
        return
    offset = locate_run(w, copy.source, Space.SHARED, source(w, 0)[lane], size, PIECE, Touch.LOAD, lane)
    if begin_reads(w, copy, agent_of(w, w.warp, w.op.engine), offset, size):
        check_bytes(w, offset, size, NULL, NULL)
    if mask == WHOLE_PIECE:
        target = locate_run(w, copy.target, Space.GLOBAL, start, size, PIECE, touch_of(copy), lane)
        _store_run(w, copy, target, offset, size)
    else:
        w.budget -= size
        for place in range(size):
            if mask >> place % PIECE & 1:
                target = locate_run(w, copy.target, Space.GLOBAL, start + place, 1, 1, Touch.STORE, lane)
                _store_run(w, copy, target, offset + place, 1)
    count_stores(w, size // PIECE)


def _store_run(w: Worker, copy: Copy, target: int, offset: int, size: int) -> None:
    agent = agent_of(w, w.warp, Engine.TMA_WRITE)
    check_global_run(w, copy, copy.target, agent, target, size, copy.source.planes.data + offset)
    move_run(w, copy, target, offset, size)


def _clear(w: Worker, copy: Copy) -> None:
    lane = copy.lane
    size = int(min(wide_source(w, 1, lane), u64(_MOST_CLEARED)))
    if size == 0:
        return
    start = locate_run(
        w, copy.target, Space.SHARED, source(w, 0)[lane], size, CLEARED_UNIT, Touch.STORE, lane
    )
    begin_writes(w, copy, w.warp.number, start, size)
    zeros: Annotated[Bytes, PIECE] = ON_STACK
    memset(zeros, 0, PIECE)
    unit = CLEARED_UNIT if (start | size) % PIECE else PIECE
    for number in range(size // unit):
        write_run(w, copy, start + number * unit, unit, zeros, 0, 0)


def _send(w: Worker, copy: Copy) -> None:
    require_defined(w, 0, AFTER_DESTINATION, Basic.UNDEFINED_ADDRESS)
    data: Annotated[Bytes, WARP * PIECE] = ON_STACK
    defined: Annotated[Bytes, WARP * PIECE] = ON_STACK
    origins: Annotated[Longs, WARP * PIECE // 4] = ON_STACK
    count, width, size = int(w.op.source_count) - AFTER_DESTINATION, min(int(w.op.width), 4), int(w.op.size)
    copy.source.planes.data = data
    if pack_sources(w, AFTER_DESTINATION, count, width, data) & w.lanes:
        origin = pack_defined(w, AFTER_DESTINATION, count, width, defined)
        for place in range(WARP * PIECE // 4):
            origins[place] = origin
        copy.source.planes.defined = defined
        copy.source.planes.origins = origins
    for lane in range(WARP):
        copy.lane = lane
        ranks = deliveries_of(w, copy) if w.lanes >> lane & 1 else 0
        while ranks:
            address = begin_delivery(w, copy, first_lane(ranks))
            ranks &= ranks - 1
            target = locate_run(w, copy.target, Space.CLUSTER, address, size, size, touch_of(copy), lane)
            begin_writes(w, copy, delivering_agent(w, copy), target, size)
            move_run(w, copy, target, lane * size, size)
            end_delivery(w, copy, size)


def _cancel(w: Worker) -> None:
    words: Annotated[Words, 4 * WARP] = ON_STACK
    response: Annotated[Words, 4] = ON_STACK
    for lane in range(WARP):
        memset(response, 0, 16)
        if w.lanes >> lane & 1:
            response[3] = cancel_cluster(w, response)
        for place in range(4):
            words[WARP * place + lane] = response[place]
    for place in range(4):
        set_result(w, place, words + WARP * place)
