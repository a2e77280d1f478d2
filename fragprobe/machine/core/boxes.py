"""Copy a box between a tensor in global memory and shared memory, row by row."""

from typing import Annotated

from fragprobe.ir.codes import LOCAL_WINDOW, PIECE, SHARED_WINDOW, Engine, Space, Update, Use
from fragprobe.ir.rules import Basic, Bulk, Touch
from fragprobe.machine.c import NULL, ON_STACK, Bytes, Longs, Words, i32, u32, u64
from fragprobe.machine.core.clocks import agent_of
from fragprobe.machine.core.deliveries import (
    AFTER_DESTINATION,
    begin_delivery,
    deliveries_of,
    delivering_agent,
    end_delivery,
)
from fragprobe.machine.core.footprints import mark_run
from fragprobe.machine.core.global_races import begin_global, has_history
from fragprobe.machine.core.lanes import source, wide_source
from fragprobe.machine.core.lines import add_range_to_history
from fragprobe.machine.core.memory import bad_access, count_stores, note_touch, open_window, require_writable
from fragprobe.machine.core.native import first_lane, inlined, is_rare, memcpy, memset, prefetch, size_of
from fragprobe.machine.core.races import check_bytes
from fragprobe.machine.core.reports import ask, fault
from fragprobe.machine.core.runs import (
    begin_reads,
    begin_writes,
    check_global_run,
    locate_run,
    move_pieces,
    pack_six_bits,
    touch_of,
    use_of,
    write_run,
)
from fragprobe.machine.records.bulk import AXES, LINE, LINES, Box, Copy
from fragprobe.machine.records.order import Plane
from fragprobe.machine.records.reports import Topic
from fragprobe.machine.records.state import Window, Worker

_MAP_SIZE, _MAP_ALIGNMENT = 128, 64
_ROWS_AHEAD, _CACHE_LINE = 8, 64
_LONGEST_ROW = 256 * 8
_TF32_NAN = 0x7FFF_E000
"""As an H200 gives it."""


def find_box(w: Worker, first: int, lane: int) -> Box:
    """The map's address and the corner are the sources from `first` on. It may leave to ask Python."""
    address, lanes = wide_source(w, first, lane), u32(1) << lane
    if address % _MAP_ALIGNMENT:
        bad_access(w, Basic.MISALIGNED, lanes, Space.GENERIC, Touch.LOAD, 0, address, _MAP_ALIGNMENT)
    if address >> 32 in (LOCAL_WINDOW, SHARED_WINDOW):
        fault(w, Bulk.MISPLACED_MAP, lanes, Space.LOCAL if address >> 32 == LOCAL_WINDOW else Space.SHARED, 0)
    offset = locate_run(w, w.window, Space.GENERIC, address, _MAP_SIZE, PIECE, Touch.LOAD, lane)
    key: Annotated[Words, 1 + _MAP_SIZE // 4] = ON_STACK
    key[0] = w.group.place
    memcpy(key + 1, w.window.planes.data + offset, _MAP_SIZE)
    everyone = w.lanes
    w.lanes = lanes  # which is blamed if the map is illegal
    box = Box(ask(w, Topic.TENSOR_MAP, key, 1 + _MAP_SIZE // 4))
    w.lanes = everyone
    column = int(i32(source(w, first + 2)[lane]))
    if column % box.first_multiple:
        w.fault.values[2] = box.element
        fault(w, Bulk.MISALIGNED_CORNER, lanes, column, box.first_multiple)
    return box


def load_box(w: Worker, copy: Copy, box: Box) -> None:
    ranks = deliveries_of(w, copy)
    while ranks:
        address = begin_delivery(w, copy, first_lane(ranks))
        ranks &= ranks - 1
        start = _locate_shared(w, copy.target, box, Space.CLUSTER, address, Touch.STORE, copy.lane)
        _check_map(w, copy, AFTER_DESTINATION, delivering_agent(w, copy))
        begin_writes(w, copy, delivering_agent(w, copy), start, box.dense_bytes)
        _copy_rows(w, copy, box, AFTER_DESTINATION, start, True)
        end_delivery(w, copy, box.counted_bytes)


def store_box(w: Worker, copy: Copy, box: Box) -> None:
    start = _locate_shared(w, copy.source, box, Space.SHARED, source(w, 0)[copy.lane], Touch.LOAD, copy.lane)
    _check_map(w, copy, 1, agent_of(w, w.warp, w.op.engine))
    if begin_reads(w, copy, agent_of(w, w.warp, w.op.engine), start, box.dense_bytes):
        if box.dense_bytes:
            check_bytes(w, start, box.dense_bytes, NULL, NULL)
        for row in range(0 if box.dense_bytes else box.row_count):
            for piece in range(box.counts[0]):
                check_bytes(w, _swizzled(box, start + row * box.pitch + piece * PIECE), PIECE, NULL, NULL)
    copy.number = box.number
    copy.width = box.bits // 8
    _copy_rows(w, copy, box, 1, start, False)
    count_stores(w, box.row_count * box.counts[0])


def _check_map(w: Worker, copy: Copy, first: int, agent: int) -> None:
    """A copy reads its map until it ends, or until a wait for its group as CUTLASS has it."""
    address = wide_source(w, first, copy.lane)
    open_window(w, w.window, Space.GENERIC, address)
    note_touch(w, w.window.region, Touch.LOAD)
    if has_history(w, w.window, Use.READ):
        begin_global(w, w.window, 0, agent)
        w.history.plane = Plane.TENSOR_MAP
        w.history.access.other_agent = agent_of(w, w.warp, Engine.TMA)
        (w.warp.commits + Engine.TMA).issuers |= w.lanes
        add_range_to_history(w, u32(address), _MAP_SIZE, copy.lane, NULL)


def _check_stored_row(w: Worker, copy: Copy, box: Box, shared: int, offset: int, end: int) -> None:
    row: Annotated[Bytes, _LONGEST_ROW] = ON_STACK
    is_plain = box.piece_bytes == PIECE and end <= _LONGEST_ROW
    for piece in range((end + PIECE - 1) // PIECE if is_plain else 0):
        memcpy(row + piece * PIECE, copy.source.planes.data + _swizzled(box, shared + piece * PIECE), PIECE)
    agent = agent_of(w, w.warp, Engine.TMA_WRITE)
    check_global_run(w, copy, copy.target, agent, offset, end, Bytes(row) if is_plain else Bytes(NULL))


def _locate_shared(
    w: Worker, window: Window, box: Box, space: int, address: u32, touch: int, lane: int
) -> int:
    if address % LINE:
        bad_access(w, Basic.MISALIGNED, u32(1) << lane, space, touch, 0, address, LINE)
    return locate_run(w, window, space, address, box.extents[address // LINE % LINES], PIECE, touch, lane)


@inlined
def _flip(box: Box, offset: int) -> int:
    """The bits that the swizzle flips, which are the same throughout a row."""
    return offset >> box.swizzle_shift & box.swizzle_mask


@inlined
def _swizzled(box: Box, offset: int) -> int:
    return offset ^ _flip(box, offset)


@inlined
def _copy_rows(w: Worker, copy: Copy, box: Box, first: int, start: int, is_load: bool) -> None:
    """The map's address and the corner are the sources from `first` on."""
    corner: Annotated[Longs, AXES] = ON_STACK
    numbers: Annotated[Longs, AXES] = ON_STACK
    rank = 2 if box.has_separate_rows else int(w.op.source_count) - first - 2
    for axis in range(AXES):
        corner[axis] = (
            i32(source(w, first + 2 + axis)[copy.lane]) if first + 2 + axis < w.op.source_count else 0
        )
        numbers[axis] = 0
    # The bytes of each row that lie in the tensor, counted from the box's edge.
    edge = corner[0] * box.bits >> 3
    least, end = max(0, -edge), min(box.counts[0] * box.piece_bytes, box.row_bytes - edge)
    window = Window(copy.source) if is_load else Window(copy.target)
    memset(window, 0, size_of(Window))
    for row in range(box.row_count):
        address: u64 = box.start + edge
        is_inside = least < end
        for axis in range(1, rank):
            index = (
                corner[1 + row] if box.has_separate_rows else corner[axis] + numbers[axis] * box.steps[axis]
            )
            is_inside = is_inside and 0 <= index < box.sizes[axis]
            address += index * box.strides[axis]
        offset = int(address - (u64(window.upper) << 32))
        if is_inside and is_rare(not (window.least - least <= offset <= window.end - end)):
            offset = _open_row(w, copy, window, first, address + least, end - least, is_load) - least
        if is_inside:
            mark_run(w, window, offset + least, end - least, Touch.LOAD if is_load else touch_of(copy))
            _prefetch_row(window, offset + _ROWS_AHEAD * box.strides[1], end)
        if is_inside and has_history(w, window, use_of(copy, window)):
            if is_load:
                check_global_run(
                    w, copy, window, delivering_agent(w, copy), offset + least, end - least, NULL
                )
            else:
                _check_stored_row(w, copy, box, start + row * box.pitch, offset, end)
        if is_load:
            _load_row(w, copy, box, start + row * box.pitch, offset, least, end if is_inside else 0)
        elif is_inside:
            _store_row(w, copy, box, start + row * box.pitch, offset, end)
        for axis in range(1, rank):
            numbers[axis] += 1
            if numbers[axis] < box.counts[axis]:
                break
            numbers[axis] = 0


@inlined
def _prefetch_row(window: Window, offset: int, size: int) -> None:
    """Rows lie too far apart for the host to foresee. It ignores a wrong address."""
    for line in range(size // _CACHE_LINE):
        prefetch(Bytes(int(window.planes.data) + offset + line * _CACHE_LINE))


def _open_row(
    w: Worker, copy: Copy, window: Window, first: int, address: u64, size: int, is_load: bool
) -> int:
    """Returns its offset in the window."""
    open_window(w, window, Space.GLOBAL, address)
    offset = int(u32(address))
    if window.region == NULL or offset + size > window.end:
        valid = window.end - offset & -PIECE if window.region != NULL else 0
        touch = Touch.LOAD if is_load else touch_of(copy)
        length, tensor_map = min(PIECE, size - valid), wide_source(w, first, copy.lane)
        bad_access(
            w, Bulk.STRAY_BOX, u32(1) << copy.lane, Space.GLOBAL, touch, length, address + valid, tensor_map
        )
    note_touch(w, window.region, Touch.LOAD if is_load else touch_of(copy))
    return offset


@inlined
def _load_row(w: Worker, copy: Copy, box: Box, shared: int, offset: int, least: int, end: int) -> None:
    """What lies outside the bytes from `least` to `end` is filled."""
    count = box.counts[0]
    if end - least == count * PIECE and not box.is_tf32:
        move_pieces(w, copy, shared, offset, count, _flip(box, shared), 0)
        return
    for piece in range(count):
        place = piece * box.piece_bytes
        length = max(0, min(box.piece_bytes, end - place)) if place >= least else 0
        _load_piece(w, copy, box, _swizzled(box, shared + piece * PIECE), offset + place, length)


def _load_piece(w: Worker, copy: Copy, box: Box, shared: int, offset: int, length: int) -> None:
    words: Annotated[Words, PIECE // 4] = ON_STACK
    for place in range(PIECE // 4):
        words[place] = box.fill
    if length:
        memcpy(words, copy.source.planes.data + offset, length)
    for place in range(length // 4 if box.is_tf32 else 0):
        words[place] = _rounded_to_tf32(words[place])
    write_run(w, copy, shared, PIECE, Bytes(words), offset, length)


def _rounded_to_tf32(bits: u32) -> u32:
    """To the nearest, and ties to even."""
    return _TF32_NAN if bits & 0x7FFF_FFFF > 0x7F80_0000 else bits + 0xFFF + (bits >> 13 & 1) & 0xFFFF_E000


@inlined
def _store_row(w: Worker, copy: Copy, box: Box, shared: int, offset: int, end: int) -> None:
    """A row's last piece is written whole, even if the row or its allocation ends within it."""
    packed: Annotated[Bytes, PIECE] = ON_STACK
    count = (end + box.piece_bytes - 1) // box.piece_bytes
    require_writable(w, copy.target, offset, count * box.piece_bytes, touch_of(copy), copy.lane)
    if box.piece_bytes == PIECE:
        whole = count if copy.update == Update.EXCHANGE else end // PIECE
        move_pieces(w, copy, offset, shared, whole, 0, _flip(box, shared))
        if whole < count:
            place = _swizzled(box, shared + whole * PIECE)
            data = copy.source.planes.data + place
            write_run(w, copy, offset + whole * PIECE, PIECE, data, place, end % PIECE)
        return
    for piece in range(count):
        place = _swizzled(box, shared + piece * PIECE)
        memcpy(packed, copy.source.planes.data + place, PIECE)
        pack_six_bits(packed)
        write_run(w, copy, offset + piece * box.piece_bytes, box.piece_bytes, packed, place, PIECE)
