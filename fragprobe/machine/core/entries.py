"""The functions that Python calls."""

from typing import Annotated

from fragprobe.ir.codes import LOCAL_WINDOW, WARP, Fixed, Space
from fragprobe.ir.rules import Basic, Touch
from fragprobe.machine.c import NULL, ON_STACK, Bytes, Floats, Longs, Pointer, u32, u64
from fragprobe.machine.core.clashes import judge_overwrites
from fragprobe.machine.core.footprints import free_history, history_of, list_marks_in, mark_bytes, mark_listed
from fragprobe.machine.core.memory import bad_access, is_defined, locate, open_window, origin_at
from fragprobe.machine.core.native import (
    calloc,
    free,
    memset,
    reset_float_state,
    restore_float_state,
    set_escape,
    size_of,
    write_whole,
)
from fragprobe.machine.core.reports import MOST_ANSWERS, remember
from fragprobe.machine.core.scheduler import run_clusters
from fragprobe.machine.core.tiles import multiply_tiles
from fragprobe.machine.core.undefined import note_use
from fragprobe.machine.records.footprints import WORDS_IN_LISTED_MARK, History, Reach, Work
from fragprobe.machine.records.matrix import STRIP_ROWS, STRIP_WIDTH
from fragprobe.machine.records.program import Launch, Region
from fragprobe.machine.records.reports import Answer, Status
from fragprobe.machine.records.state import Worker


def create_worker() -> Worker:
    """Null if there is no room."""
    w = Worker(calloc(1, size_of(Worker) + MOST_ANSWERS * size_of(Answer)))
    if w != NULL:
        w.answers = Answer(w + 1)
    return w


def destroy_worker(w: Worker) -> None:
    while w.allocations != NULL:
        memory = w.allocations
        w.allocations = Pointer[Bytes](memory[0])
        free(memory)
    free(w)


def run(w: Worker, budget: int) -> int:
    """For about so many operations. Returns the status."""
    w.status = Status.RUNNING
    w.budget = budget
    memset(w.recent_regions, 0, 8 * 64)  # Python may have freed one
    float_state: Annotated[Longs, 8] = ON_STACK
    reset_float_state(float_state)
    if not set_escape(w.escape):
        run_clusters(w)
    restore_float_state(float_state)
    w.steps += budget - w.budget
    return w.status


def start_no_more(launch: Launch) -> None:
    write_whole(launch.next_cluster, launch.cluster_count)


def take_bank_counts(w: Worker, rows: Longs) -> int:
    """Write a row for each site and number of ways, and start afresh. Without `rows`, only count them."""
    use = w.banks
    count: int = 0
    while use != NULL:
        for ways in range(WARP + 1):
            if use.phases[ways] != 0 and rows != NULL:
                row: Longs = rows + 6 * count
                row[0], row[1], row[2] = use.site, ways, use.first_orders[ways]
                row[3], row[4], row[5] = use.first_phases[ways], use.addresses[ways], use.phases[ways]
            count += use.phases[ways] != 0
        if rows != NULL:
            memset(use.phases, 0, 8 * (WARP + 1))
        use = use.following
    return count


def answer(w: Worker, value: Bytes) -> None:
    remember(w, value)


def find_bytes(w: Worker, address: u64, size: int, lane: int) -> Bytes:
    """For a host operation: what a lane would read at a generic address. Null, and a fault, if it cannot."""
    if set_escape(w.escape):
        return Bytes(NULL)
    window = w.window
    if address >> 32 != LOCAL_WINDOW:
        offset = locate(w, window, Space.GENERIC, address, size, size, Touch.LOAD, lane)
    else:
        stack = w.registers[WARP * Fixed.STACK + lane]
        if u32(address) + size > stack:
            bad_access(w, Basic.STRAY, u32(1) << lane, Space.LOCAL, Touch.LOAD, size, address, stack)
        open_window(w, window, Space.LOCAL, address)
        offset = lane * w.warp.local_stride + u32(address)
    if not is_defined(window, offset, size):
        note_use(w, Basic.UNDEFINED_ARGUMENT, u32(1) << lane, origin_at(w, window, offset, size))
    return window.planes.data + offset


def add_products(totals: Floats, a: Floats, b: Floats, rows: int, panels: int, depth: int, step: int) -> None:
    """Each `step` of k is summed by itself, as one instruction's is. B and the totals come panel by panel."""
    sums: Annotated[Floats, STRIP_ROWS * STRIP_WIDTH] = ON_STACK
    for panel in range(panels):
        for strip in range(rows // STRIP_ROWS):
            own: Floats = totals + (panel * rows + strip * STRIP_ROWS) * STRIP_WIDTH
            first: int = 0
            while first < depth:
                left: Floats = a + strip * STRIP_ROWS * depth + first
                right: Floats = b + (panel * depth + first) * STRIP_WIDTH
                multiply_tiles(sums, left, right, STRIP_ROWS, STRIP_WIDTH, min(step, depth - first), depth)
                for place in range(STRIP_ROWS * STRIP_WIDTH):
                    own[place] += sums[place]
                first += step


def create_history(work: Work, region: Region) -> History:
    return history_of(work, region)


def destroy_history(history: History) -> None:
    free_history(history)


def begin_work(
    work: Work,
    stream: int,
    time: int,
    author: int,
    followed: int,
    leaves_marks: bool,
    reach: int,
    is_fenced: bool,
    starts_early: bool,
    overtakes_reads: bool,
) -> None:
    """One call costs Python less than setting so many fields."""
    own = work.own
    work.serial += 1
    own.stream, own.time, own.author, own.site, own.reach = stream, time, author, 0, reach
    own.releases = work.acquires = is_fenced
    work.followed, work.leaves_marks = followed, leaves_marks
    work.needed_reach = max(reach, Reach.LAUNCHES)
    work.starts_early, work.overtakes_reads = starts_early, overtakes_reads
    work.has_waited = work.waits_before_trigger = False
    work.clash_count, work.touched = 0, History(NULL)


def mark_rows(work: Work, region: Region, start: int, width: int, height: int, pitch: int) -> None:
    """For work that is no launch. Its own mark says how it touches them."""
    for row in range(height):
        mark_bytes(work, region, work.own, start + row * pitch, start + row * pitch + width, False)


def list_marks(work: Work, region: Region, rows: Longs) -> int:
    """Write a row for each mark that the work has left in an allocation. Without `rows`, only count them."""
    history = region.history
    count: int = 0
    if history == NULL or history.serial != work.serial:
        return 0
    for number in range(history.lowest, history.highest + 1):
        page = history.pages[number - history.first_page]
        if page != NULL:
            count = list_marks_in(work, page, number, rows, count)
    return count


def repeat_marks(work: Work, region: Region, rows: Longs, count: int) -> None:
    for row in range(count):
        mark_listed(work, region, rows + WORDS_IN_LISTED_MARK * row)


def end_work(work: Work) -> None:
    judge_overwrites(work)
