"""Mark the bytes of global memory that a piece of work touches, and find unordered work that touched them.

A mark is dropped once a later one conflicts with all that it would, so their number stays in proportion to
the memory. Workers share the marks, and what they leave does not depend on which came first.
"""

from typing import Annotated

from fragprobe.ir.codes import ALL, WARP, Code, Order, Scope
from fragprobe.ir.rules import Touch
from fragprobe.machine.c import NULL, ON_STACK, Longs, Pointer, Words, u32, u64
from fragprobe.machine.core.clashes import add_clash, add_overwrite
from fragprobe.machine.core.native import (
    acquire_lock,
    are_all_ones,
    calloc,
    first_lane,
    free,
    inlined,
    is_rare,
    lowest_bit,
    memcpy,
    release_lock,
    size_of,
)
from fragprobe.machine.core.reports import allocate
from fragprobe.machine.records.footprints import (
    LINE_BITS,
    LINES_IN_PAGE,
    PAGE_BITS,
    UNWRITTEN_WORD,
    WORDS_IN_LISTED_MARK,
    Followed,
    History,
    Mark,
    MarkedPage,
    Reach,
    ReadPage,
    Work,
)
from fragprobe.machine.records.program import Region
from fragprobe.machine.records.state import Window, Worker

_PAGE, _LINE = 1 << PAGE_BITS, 1 << LINE_BITS
_ALL_PARTS = 0xFFFF_FFFF_FFFF_FFFF
_KEPT_PAGES = 1 << 13
_FEW_WORDS = 1 << 16
"""Among more, random data may well hold the word that stands for unwritten memory."""


@inlined
def mark_lanes(w: Worker, offsets: Words, lanes: u32, touch: int, size: int) -> None:
    """Before an access in the worker's window."""
    if is_rare(w.launch.work != NULL) and w.window.region != NULL and w.op.code != Code.CHECK_ADDRESS:
        _mark_lanes(w, offsets, lanes, touch, size)


@inlined
def mark_run(w: Worker, window: Window, offset: int, size: int, touch: int) -> None:
    """Before a bulk access."""
    if is_rare(w.launch.work != NULL) and window.region != NULL:
        access: Annotated[Mark, 1] = ON_STACK
        if _describe(w, window.region, access, touch):
            start = window.region.start + offset - window.least
            mark_bytes(w.launch.work, window.region, access, start, start + size, _is_early(w))


def _mark_lanes(w: Worker, offsets: Words, lanes: u32, touch: int, size: int) -> None:
    region, is_early = w.window.region, _is_early(w)
    access: Annotated[Mark, 1] = ON_STACK
    if not _describe(w, region, access, touch):
        return
    base = region.start - w.window.least
    start = end = int(offsets[first_lane(lanes)])
    if lanes == ALL and _follow_each_other(offsets, u32(size)):
        lanes, end = 0, start + WARP * size
    while lanes:
        offset = int(offsets[first_lane(lanes)])
        lanes &= lanes - 1
        if not start <= offset <= end:
            _mark_once(w, access, base + start, base + end, is_early)
            start = end = offset
        end = max(end, offset + size)
    _mark_once(w, access, base + start, base + end, is_early)


@inlined
def _mark_once(w: Worker, access: Mark, start: int, end: int, is_early: bool) -> None:
    """Many blocks read the same lines, and each would have to lock their page to find its mark there."""
    page = start >> PAGE_BITS
    is_of_lines = (start | end) & _LINE - 1 == 0 and end - 1 >> PAGE_BITS == page
    if is_of_lines and not (access.is_write or access.reach or is_early):
        if is_rare(w.read_pages == NULL):
            w.read_pages = ReadPage(allocate(w, _KEPT_PAGES * size_of(ReadPage)))
        known = w.read_pages + (page + 1021 * int(w.site) & _KEPT_PAGES - 1)
        if known.page != page or known.site != w.site or known.epoch != w.launch.epoch:
            known.page, known.site, known.epoch, known.lines = page, w.site, w.launch.epoch, 0
        first = start >> LINE_BITS & LINES_IN_PAGE - 1
        lines = u64(_ALL_PARTS) >> LINES_IN_PAGE - (end - start >> LINE_BITS) << first
        if known.lines & lines == lines:
            return
        known.lines |= lines
    mark_bytes(w.launch.work, w.window.region, access, start, end, is_early)


@inlined
def _follow_each_other(offsets: Words, size: u32) -> bool:
    uneven: u32 = 0
    for lane in range(WARP):
        uneven |= offsets[lane] ^ offsets[0] + u32(lane) * size
    return uneven == 0


@inlined
def _describe(w: Worker, region: Region, access: Mark, touch: int) -> bool:
    """Returns whether the current operation's access matters."""
    work, op = w.launch.work, w.op
    is_shared = region.history != NULL and region.history.is_shared
    needed = Followed.ALL if touch == Touch.LOAD else Followed.WRITES
    if not (is_shared or work.followed >= needed or _is_early(w)):
        return False
    memcpy(access, work.own, size_of(Mark))
    access.site = w.site
    access.is_write = touch != Touch.LOAD
    access.is_plain_write = touch == Touch.STORE
    access.reach = Reach.NOBODY
    if (op.order != Order.WEAK or touch == Touch.ATOMIC) and op.scope >= Scope.DEVICE:
        access.reach = Reach.HOST if op.scope == Scope.SYSTEM else Reach.LAUNCHES
    return True


def control_dependency(w: Worker) -> None:
    """`griddepcontrol`"""
    work, cluster = w.launch.work, w.cluster
    if work == NULL:
        return
    if not w.op.mode:
        cluster.has_triggered = True
        return
    for number in range(0 if cluster.has_waited_for_grid else w.launch.warps_in_cluster):
        warp = cluster.warps + number
        warp.early_sync_count = -1 if warp.is_at_barrier else warp.sync_count
    w.warp.early_sync_count = -1
    cluster.has_waited_for_grid = True
    acquire_lock(work)
    work.has_waited = True
    work.waits_before_trigger |= not cluster.has_triggered
    release_lock(work)


@inlined
def _is_early(w: Worker) -> bool:
    """Whether the warp may run ahead of the previous launch. It may learn of a wait at any sync."""
    work = w.launch.work
    if not work.starts_early or (w.launch.communicates and work.has_waited):
        return False
    return not w.cluster.has_waited_for_grid or (
        w.warp.sync_count == w.warp.early_sync_count and not w.launch.polls
    )


def history_of(work: Work, region: Region) -> History:
    """Null if there is no room."""
    acquire_lock(work)
    if region.history == NULL:
        first = region.start >> PAGE_BITS
        count = (region.end >> PAGE_BITS) + 1 - first
        history = History(calloc(1, size_of(History) + 8 * count))
        if history != NULL:
            history.start, history.first_page, history.page_count = region.start, first, count
            history.pages = Pointer[MarkedPage](history + 1)
            region.history = history
    release_lock(work)
    return region.history


def free_history(history: History) -> None:
    for number in range(history.page_count):
        if history.pages[number] != NULL:
            free(history.pages[number].marks)
            free(history.pages[number])
    free(history)


def mark_bytes(work: Work, region: Region, access: Mark, start: int, end: int, is_early: bool) -> None:
    while start < end:
        page = _locked_page(work, region, start >> PAGE_BITS, access.is_write)
        stop = min(end, (start >> PAGE_BITS) + 1 << PAGE_BITS)
        while page != NULL and start < stop:
            line, number = start & -_LINE, start >> LINE_BITS & LINES_IN_PAGE - 1
            size = min(stop, line + _LINE) - start
            split = page.split_lines >> number
            if size == _LINE and not split & 1:
                count = min(stop - start >> LINE_BITS, lowest_bit(split) if split else LINES_IN_PAGE)
                lines = u64(_ALL_PARTS) >> LINES_IN_PAGE - count << number
                _mark(work, region, page, page.first, access, start & -_PAGE, LINE_BITS, lines, is_early)
                start += count << LINE_BITS
                continue
            if not split & 1:
                _split_line(work, page, number)
            touched = u64(_ALL_PARTS) >> _LINE - size << start - line
            _mark(work, region, page, page.firsts + number, access, line, 0, touched, is_early)
            start += size
        if page != NULL:
            release_lock(page)
        start = stop


def list_marks_in(work: Work, page: MarkedPage, number: int, rows: Longs, count: int) -> int:
    """After the first `count` rows. Returns the new count."""
    for line in range(-1, LINES_IN_PAGE if page.split_lines else 0):
        place = page.first[0] if line < 0 else page.firsts[line]
        while place:
            mark = page.marks + place
            if mark.time == work.own.time and mark.stream == work.own.stream and mark.parts:
                if rows != NULL:
                    row: Longs = rows + WORDS_IN_LISTED_MARK * count
                    row[0] = (number << PAGE_BITS) + (max(line, 0) << LINE_BITS)
                    row[1], row[2] = LINE_BITS if line < 0 else 0, mark.parts
                    row[3] = int(mark.site) << 4 | mark.reach << 2 | mark.is_plain_write << 1 | mark.is_write
                count += 1
            place = mark.following
    return count


def mark_listed(work: Work, region: Region, row: Longs) -> None:
    access: Annotated[Mark, 1] = ON_STACK
    memcpy(access, work.own, size_of(Mark))
    access.site, access.reach = row[3] >> 4, row[3] >> 2 & 3
    access.is_plain_write, access.is_write = row[3] >> 1 & 1, row[3] & 1
    parts = u64(row[2])
    while parts:
        first = lowest_bit(parts)
        parts &= parts + (u64(1) << first)
        end = first + 1
        while end < LINES_IN_PAGE and u64(row[2]) >> end & 1:
            end += 1
        mark_bytes(work, region, access, row[0] + (first << row[1]), row[0] + (end << row[1]), False)


@inlined
def _locked_page(work: Work, region: Region, number: int, is_write: int) -> MarkedPage:
    """Null if it has no marks and gets none."""
    history = region.history if region.history != NULL else history_of(work, region)
    if history == NULL:
        work.is_out_of_memory = True
        return MarkedPage(NULL)
    place = history.pages + (number - history.first_page)
    if place[0] == NULL and (work.leaves_marks or history.has_unwritten_words):
        acquire_lock(work)
        if place[0] == NULL:
            place[0] = MarkedPage(calloc(1, size_of(MarkedPage)))
        work.is_out_of_memory |= place[0] == NULL
        release_lock(work)
    page = place[0]
    if page != NULL:
        acquire_lock(page)
        if page.serial < 2 * work.serial + is_write:
            if history.has_unwritten_words and page.serial < 2 * work.serial:
                _define_what_the_host_wrote(region, number)
            page.serial = 2 * work.serial + is_write
            _add_to_touched(work, history, number, is_write)
    return page


def _add_to_touched(work: Work, history: History, page: int, is_write: int) -> None:
    acquire_lock(work)
    if history.serial != work.serial:
        history.serial, history.lowest, history.highest, history.is_written = work.serial, page, page, False
        history.following = work.touched
        work.touched = history
    history.lowest, history.highest = min(history.lowest, page), max(history.highest, page)
    history.is_written |= is_write != 0
    release_lock(work)


def _define_what_the_host_wrote(region: Region, page: int) -> None:
    """That is, the words of a page that have changed since it was allocated, but for a kernel's garbage."""
    size = region.end - region.start
    start = (page << PAGE_BITS) - region.start
    end = min(size, start + (1 << PAGE_BITS))
    if region.is_defined or are_all_ones(region.defined + start, end - start):
        return
    words, count = Words(region.data), (size + 3) // 4
    for place in range(start // 4, (end + 3) // 4):
        is_written = words[place] != UNWRITTEN_WORD
        if not is_written and place > 0 and words[place - 1] != UNWRITTEN_WORD:  # it may be so by chance
            is_lone = count > _FEW_WORDS and place + 1 < count and words[place + 1] != UNWRITTEN_WORD
            is_written = is_lone or 4 * place + 4 > size
        if is_written and not (region.has_leftovers and region.origins[place] != 0):
            Words(region.defined)[place] = 0xFFFF_FFFF


def _split_line(work: Work, page: MarkedPage, number: int) -> None:
    copy: Annotated[Mark, 1] = ON_STACK
    line, place = u64(1) << number, page.first[0]
    page.split_lines |= line
    while place:
        mark = page.marks + place
        memcpy(copy, mark, size_of(Mark))  # since another mark may move them all
        mark.parts &= ~line
        if copy.parts & line and copy.time > work.finished[copy.stream]:
            _add_mark(work, page, page.firsts + number, copy, u64(_ALL_PARTS))
        place = copy.following


@inlined
def _mark(
    work: Work,
    region: Region,
    page: MarkedPage,
    first: Words,
    access: Mark,
    start: int,
    shift: int,
    touched: u64,
    is_early: bool,
) -> None:
    """In the list from `first`, whose parts have 2 to the power of `shift` bytes and begin at `start`."""
    link, fresh, own = first, touched, Mark(NULL)
    while link[0]:
        place = link[0]
        mark = page.marks + place
        if mark.time <= work.finished[mark.stream]:
            mark.parts = 0
        elif mark.time != access.time or mark.stream != access.stream:
            if mark.parts & touched:
                _meet(work, region, page, mark, access, start, shift, touched, is_early)
        elif _is_like(mark, access) and mark.reach == access.reach:  # the lowest site stays
            if mark.site == access.site:
                own = mark
            elif mark.site < access.site:
                fresh &= ~mark.parts
            else:
                mark.parts &= ~touched
        if mark.parts:
            link = Words(mark)
        else:
            link[0] = mark.following
            mark.following = page.spare
            page.spare = place
    if own != NULL:
        own.parts |= fresh
    elif fresh and work.leaves_marks:
        _add_mark(work, page, first, access, fresh)


@inlined
def _is_like(mark: Mark, access: Mark) -> bool:
    return mark.is_write == access.is_write and mark.is_plain_write == access.is_plain_write


@inlined
def _meet(
    work: Work,
    region: Region,
    page: MarkedPage,
    mark: Mark,
    access: Mark,
    start: int,
    shift: int,
    touched: u64,
    is_early: bool,
) -> None:
    """A mark of other work, with some of the same bytes."""
    clock = work.early_clock if is_early and (mark.is_write or work.overtakes_reads) else work.clock
    if mark.time <= clock[mark.stream]:
        if work.leaves_marks and _is_like(mark, access) and access.reach <= mark.reach:
            mark.parts &= ~touched
    elif min(mark.reach, access.reach) < work.needed_reach:
        both = mark.parts & touched
        if mark.is_plain_write and access.is_plain_write:
            add_overwrite(work, region, page, mark, access.site, start, shift, both)
        elif mark.is_write or access.is_write:
            add_clash(work, mark, access.site, access.is_write != 0, start + (lowest_bit(both) << shift))
    elif mark.is_write and mark.releases and work.acquires:  # a flag, which both sides fence
        acquire_lock(work)
        work.clock[mark.stream] = max(work.clock[mark.stream], mark.time)
        work.early_clock[mark.stream] = max(work.early_clock[mark.stream], mark.time)
        release_lock(work)


def _add_mark(work: Work, page: MarkedPage, first: Words, access: Mark, touched: u64) -> None:
    place = page.spare
    if place:
        page.spare = (page.marks + place).following
    elif page.count + 1 < page.room or _make_room(page):
        page.count += 1
        place = page.count
    else:
        work.is_out_of_memory = True
        return
    mark = page.marks + place
    memcpy(mark, access, size_of(Mark))
    mark.parts = touched
    mark.following = first[0]
    first[0] = place


def _make_room(page: MarkedPage) -> bool:
    room = 2 * page.room - 1 if page.room else 9
    marks = Mark(calloc(room, size_of(Mark)))
    if marks == NULL:
        return False
    if page.room:
        memcpy(marks, page.marks, page.room * size_of(Mark))
    free(page.marks)
    page.marks, page.room = marks, room
    return True
