"""Keep an exact history of accesses, lane by lane, in lines of 64 cells.

It serves global memory, and the lanes of one warp in shared memory. `history` judges each access against
the entries of its line.
"""

from fragprobe.ir.codes import ALL, WARP, Space
from fragprobe.machine.c import NULL, Bytes, Pointer, Words, u32, u64
from fragprobe.machine.core.history import judge_entries, new_entry
from fragprobe.machine.core.lanes import lanes_equal_to
from fragprobe.machine.core.native import (
    first_lane,
    inlined,
    is_rare,
    is_read_enough,
    lane_flag,
    leading_zeros,
    lock_line,
    memcpy,
    prefetch,
    renew_line,
    set_read_parts,
    unlock_line,
)
from fragprobe.machine.core.races import compare_lanes
from fragprobe.machine.records.order import LINE_PARTS, LINE_SHIFT, SAME_BYTES, Kind, Line, PastAccess
from fragprobe.machine.records.state import Worker

_CELLS = 1 << LINE_SHIFT
_PART_CELLS = _CELLS // LINE_PARTS
_MOST_BYSTANDERS = 12
"""A line is parted once an access has to pass so many entries that it has no cell in common with."""
_BYTES_AHEAD = 256


def add_lanes_to_history(w: Worker, offsets: Words, lanes: u32, size: int, data: Bytes) -> None:
    """An access of the worker's `history`. A plain write gives each lane's data, or null."""
    lane_shift = first_lane(size) - w.history.cell_shift
    is_even = size & size - 1 == 0
    uneven: u32 = ~lanes
    for lane in range(WARP):
        uneven |= offsets[lane] ^ offsets[0] + u32(lane) * u32(size)
    if uneven == 0 and is_even:
        _add_run(w, offsets[0], WARP * size, ALL, lane_shift, data)
        return
    repeats = _have_repeats(offsets, lanes)
    while lanes:
        first = first_lane(lanes)
        offset, count = int(offsets[first]), 1
        run: u32 = lanes & lanes_equal_to(offsets, offset) if repeats else u32(1) << first
        if run & run - 1:
            last = 63 - leading_zeros(run)  # whose write wins
            is_compared = data != NULL and w.history.space == Space.GLOBAL
            if is_compared:
                w.history.access.variant = compare_lanes(w, run, size, data, w.history.base + offset)
            _add_run(w, offset, size, run, SAME_BYTES, data + last * size if data != NULL else data)
            if is_compared:
                w.history.access.variant = 0
        else:
            while is_even and _goes_on(offsets, lanes, first + count, offset + count * size, repeats):
                run |= u32(1) << first + count
                count += 1
            shift = lane_shift if count > 1 else SAME_BYTES
            _add_run(w, offset, count * size, run, shift, data + first * size if data != NULL else data)
        lanes &= ~run


@inlined
def _have_repeats(offsets: Words, lanes: u32) -> bool:
    """False only if it is plain that no two lanes have one address."""
    falling: u32 = ~lanes
    for lane in range(WARP - 1):
        falling |= u32(offsets[lane + 1] <= offsets[lane]) & lane_flag(lanes, lane)
    return falling != 0


@inlined
def _goes_on(offsets: Words, lanes: u32, lane: int, offset: int, repeats: bool) -> bool:
    if lane == WARP or lanes >> lane & 1 == 0 or offsets[lane] != offset:
        return False
    return not repeats or lanes & lanes_equal_to(offsets, offset) == u32(1) << lane


def add_range_to_history(w: Worker, offset: int, size: int, lane: int, data: Bytes) -> None:
    """The same, for one lane. A cell that it covers only in part does not count."""
    _add_run(w, offset, size, u32(1) << lane, SAME_BYTES, data)


@inlined
def _add_run(w: Worker, offset: int, size: int, lanes: u32, lane_shift: int, data: Bytes) -> None:
    history, access = w.history, w.history.access
    shift = history.cell_shift
    cell, end = offset - history.origin + (1 << shift) - 1 >> shift, offset + size - history.origin >> shift
    access.lane_shift = lane_shift
    history.data = int(data) - offset
    history.has_data = data != NULL
    while cell < end:
        count = min(end, (cell | _CELLS - 1) + 1) - cell
        access.first_cell = cell & _CELLS - 1
        access.lanes = lanes
        history.line_offset = history.origin + ((cell & -_CELLS) << shift)
        _add_to_line(w, history.lines + (cell >> LINE_SHIFT), count)
        if lane_shift != SAME_BYTES:
            lanes &= u32(u64(lanes) << (count >> lane_shift))
        cell += count


def _add_to_line(w: Worker, line: Line, count: int) -> None:
    history, access = w.history, w.history.access
    cells: u64 = ~u64(0) >> _CELLS - count << access.first_cell
    is_parallel = w.launch.is_parallel
    prefetch(Bytes(int(line) + _BYTES_AHEAD))
    first_part, last_part = access.first_cell // _PART_CELLS, (access.first_cell + count - 1) // _PART_CELLS
    parts: int = (2 << last_part) - (1 << first_part)
    is_plain_read = access.kind & ~Kind.ASYNC == 0
    if is_plain_read and is_read_enough(line, w.launch.epoch, parts):
        return
    if is_parallel:
        lock_line(line)
        w.locked_line = line
    if line.epoch != u32(w.launch.epoch):
        renew_line(line, w.launch.epoch)
        line.first = line.parts = NULL
        line.own.cells = 0
    history.line = line
    if access.kind & Kind.WRITES and line.read_parts:
        set_read_parts(line, 0)
    if line.parts == NULL:
        access.cells = cells
        if is_rare(judge_entries(w, Pointer[PastAccess](line)) > _MOST_BYSTANDERS):
            _part(w, line)
        if history.is_needless and is_plain_read and (access.first_cell | count) % _PART_CELLS == 0:
            set_read_parts(line, line.read_parts | parts * (history.space == Space.GLOBAL))
    else:
        for part in range(first_part, last_part + 1):
            access.cells = cells & _cells_of_part(part)
            judge_entries(w, line.parts + part)
    if is_parallel:
        if (
            history.has_data and access.kind & Kind.WRITES
        ):  # the next writer will compare its values with these
            offset = history.line_offset + (int(access.first_cell) << history.cell_shift)
            memcpy(
                Bytes(int(history.memory) + offset), Bytes(history.data + offset), count << history.cell_shift
            )
        w.locked_line = NULL
        unlock_line(line)


@inlined
def _cells_of_part(part: int) -> u64:
    return u64((1 << _PART_CELLS) - 1) << _PART_CELLS * part


def _part(w: Worker, line: Line) -> None:
    """Each list keeps its order. Two entries have room for the eight."""
    parts = Pointer[PastAccess](new_entry(w, NULL, 2))
    for part in range(LINE_PARTS):
        end, entry = parts + part, line.first
        while entry != NULL:
            if entry.cells & _cells_of_part(part):
                end[0] = new_entry(w, entry, 1)
                end[0].cells &= _cells_of_part(part)
                end = Pointer[PastAccess](end[0])
            entry = entry.following
        end[0] = NULL
    line.parts = parts
