"""Compare an access with the earlier ones at the same place, where its page shows that they may race.

As in FastTrack, a cell's last plain write is one stamp. Two strong accesses never race, and nor do two writes
of the same value.
"""

from fragprobe.ir.codes import PIECE, WARP
from fragprobe.ir.rules import EARLIER_WRITES, LATER_WRITES, Basic
from fragprobe.machine.c import NULL, Bytes, Words, u32, u64
from fragprobe.machine.core.clocks import join
from fragprobe.machine.core.native import first_lane, inlined, is_rare, lowest_bit, memcmp, memcpy
from fragprobe.machine.core.pages import (
    COARSEST,
    PAGE_SHIFT,
    cell_at,
    is_unordered,
    may_race,
    open_pages,
    record_access,
    record_pieces,
    suspects_in,
    track_number,
)
from fragprobe.machine.core.reports import note
from fragprobe.machine.core.trail import suspect_load
from fragprobe.machine.records.checks import KEPT_FLAGS, Access, Races
from fragprobe.machine.records.program import SITE_MASK
from fragprobe.machine.records.state import Worker


@inlined
def check_bytes(w: Worker, offset: int, size: int, new: Bytes, old: Bytes) -> None:
    """At least one, before they change. A plain write gives its data and what is there, or two nulls."""
    if is_rare(may_race(w, offset, size)):
        _check_cells(w, offset, size, new, old)
    else:
        record_access(w, offset, size)


def check_pieces(w: Worker, start: int, offsets: Words, count: int) -> None:
    """Loads of one piece each."""
    for piece in range(0 if record_pieces(w, start, offsets, count) else count):
        check_bytes(w, start + offsets[piece], PIECE, NULL, NULL)


def _check_cells(w: Worker, offset: int, size: int, new: Bytes, old: Bytes) -> None:
    races, place = w.actor.races, offset
    while place < offset + size:
        stop = min(offset + size, (place | (1 << PAGE_SHIFT) - 1) + 1)
        suspects = suspects_in(w, place >> PAGE_SHIFT)
        shift = open_pages(w, place, stop, place | stop)
        while place < stop:
            cell = cell_at(races, place, shift)
            if w.actor.access == Access.WRITE:
                done = place - offset
                _check_write(
                    w,
                    cell,
                    place,
                    suspects,
                    new == NULL
                    or not _may_repeat(w, cell)
                    or memcmp(new + done, old + done, 1 << shift) != 0,
                )
            else:
                _check_other(w, cell, place, suspects)
            place += 1 << shift


def check_flag_write(w: Worker, offset: int, size: int, lanes: u32, data: Bytes, old: Bytes) -> None:
    """Also, for a plain write by all lanes to one place, with the data of each.

    If one warp clears a flag and sets it, another's setting repeats the value but may precede the clearing.
    Lanes that disagree do both at once, since any of them may win.
    """
    races = w.actor.races
    replaced = races.replaced + offset % KEPT_FLAGS
    new = data + size * first_lane(lanes)
    if _disagree(lanes, data, size):
        replaced.offset, replaced.stamp, replaced.agent = offset, w.stamp, w.actor.agent
    elif memcmp(new, old, size) != 0:
        cell = cell_at(races, offset, COARSEST - (races.pages + (offset >> PAGE_SHIFT)).halvings)
        replaced.offset, replaced.stamp, replaced.agent = offset, races.written[cell], races.writers[cell]
    elif replaced.offset == offset and is_unordered(w, replaced.stamp, replaced.agent):
        _conflict(w, Basic.RACE, replaced.stamp, replaced.agent, Access.WRITE, offset)


@inlined
def _disagree(lanes: u32, data: Bytes, size: int) -> bool:
    first = first_lane(lanes)
    for lane in range(first + 1, WARP if lanes & lanes - 1 else 0):
        if lanes >> lane & 1 and memcmp(data + size * lane, data + size * first, size) != 0:
            return True
    return False


def acquire_flags(w: Worker, offset: int) -> None:
    """A warp that reads an atomic or a volatile flag follows all who wrote it.

    This asks for no fence, and takes each writer's clock from its latest write of any flag. Both can only
    hide a race, and never invent one.
    """
    w.flag_stamp = w.stamp
    races = w.actor.races
    page = races.pages + (offset >> PAGE_SHIFT)
    cell = cell_at(races, offset, COARSEST - page.halvings)
    for number in range(races.track_count if page.tracks & races.bits[Access.STRONG_WRITE] else 0):
        track = races.tracks + number
        if track.access == Access.STRONG_WRITE and track.agent < w.launch.warps_in_cluster:
            stamp = _stamp_in(races, cell, number)
            if stamp > w.warp.clock[track.agent] and stamp > w.cluster.started:
                join(w, w.warp.clock, (w.cluster.warps + track.agent).flag_clock)
                w.warp.clock[track.agent] = stamp


def release_flags(w: Worker) -> None:
    w.flag_stamp = w.stamp
    memcpy(w.warp.flag_clock, w.warp.clock, 8 * w.cluster.agent_count)


def note_race(
    w: Worker, rule: int, stamp: int, agent: int, space: int, rank: int, offset: int, writes: int
) -> None:
    """Its count is the number of times that a warp executed the later operation."""
    report = note(w, rule, stamp & SITE_MASK, w.lanes)
    suspect_load(w, report, stamp, agent, writes)
    if report.count == 0:
        report.values[0] = stamp
        report.values[1] = agent
        report.values[2] = space
        report.values[3] = rank
        report.values[4] = offset
        report.values[5] = writes
    if report.stamp != w.stamp or report.count == 0:
        report.stamp = w.stamp
        report.count += 1


@inlined
def _may_repeat(w: Worker, cell: int) -> bool:
    """Whether it matters that a write repeats the value that is there."""
    races = w.actor.races
    return is_unordered(w, races.written[cell], races.writers[cell]) or _has_equal_write(w, cell, False)


@inlined
def _stamp_in(races: Races, cell: int, number: int) -> int:
    """Of a track that is not of plain writes."""
    stamp = (races.tracks + number).stamps[cell]
    return stamp if stamp >= races.cleared[cell] else 0


def _conflict(w: Worker, rule: int, stamp: int, agent: int, access: int, offset: int) -> None:
    """With an earlier access."""
    writes: int = LATER_WRITES * (w.actor.access >= Access.STRONG_WRITE) | EARLIER_WRITES * (
        access >= Access.STRONG_WRITE
    )
    note_race(w, rule, stamp, agent, w.actor.races.space, w.actor.races.rank, offset, writes)


@inlined
def _check_other(w: Worker, cell: int, offset: int, suspects: u64) -> None:
    """Any access but a plain write."""
    actor = w.actor
    races = actor.races
    written, writer = races.written[cell], int(races.writers[cell])
    if is_unordered(w, written, writer):
        if not _has_equal_write(w, cell, True):
            _conflict(w, Basic.RACE, written, writer, Access.WRITE, offset)
    elif (
        actor.fenced
        and writer < w.launch.warps_in_cluster
        and is_unordered(w, written, actor.fenced + writer)
    ):
        _conflict(w, Basic.NO_PROXY_FENCE, written, writer, Access.WRITE, offset)
    wanted = Access.STRONG_WRITE if actor.access == Access.READ else Access.READ
    bits: u64 = suspects & races.bits[wanted] if actor.access != Access.STRONG_READ else 0
    while bits:
        number = lowest_bit(bits)
        bits &= bits - 1
        while number < races.track_count:
            track = races.tracks + number
            if track.access == wanted and is_unordered(w, _stamp_in(races, cell, number), track.agent):
                _conflict(w, Basic.RACE, track.stamps[cell], track.agent, track.access, offset)
            number += 64
    actor.track.stamps[cell] = w.stamp


@inlined
def _check_write(w: Worker, cell: int, offset: int, suspects: u64, differs: bool) -> None:
    races = w.actor.races
    written, writer = races.written[cell], int(races.writers[cell])
    is_early = is_unordered(w, written, writer)
    if not differs:
        _keep_equal_write(w, cell, offset >> PAGE_SHIFT)
    bits: u64 = suspects & (
        races.bits[Access.READ]
        | races.bits[Access.STRONG_READ]
        | races.bits[Access.STRONG_WRITE]
        | races.bits[Access.EQUAL_WRITE]
    )
    while bits:
        number = lowest_bit(bits)
        bits &= bits - 1
        while number < races.track_count:
            track = races.tracks + number
            if track.access != Access.WRITE and is_unordered(w, _stamp_in(races, cell, number), track.agent):
                # A warp that reads back what it wrote gets the same, whenever the others write it too.
                is_read = track.access in (Access.READ, Access.STRONG_READ)
                is_read_back = is_read and not differs and _wrote_equally(w, cell, track.agent)
                if not (is_read_back or (track.access == Access.EQUAL_WRITE and (is_early or not differs))):
                    _conflict(w, Basic.RACE, track.stamps[cell], track.agent, track.access, offset)
            number += 64
    if differs:
        if is_early:
            _conflict(w, Basic.RACE, written, writer, Access.WRITE, offset)
        races.cleared[cell] = w.stamp
    races.written[cell] = w.stamp
    races.writers[cell] = w.actor.agent


def _keep_equal_write(w: Worker, cell: int, page: int) -> None:
    """The cell's last, which a write of the same value is about to replace."""
    races = w.actor.races
    number = track_number(w, races, Access.EQUAL_WRITE, races.writers[cell])
    w.actor.track = races.tracks + track_number(w, races, Access.WRITE, w.actor.agent)  # they may have moved
    track = races.tracks + number
    track.stamps[cell] = races.written[cell]
    track.latest[page] = max(track.latest[page], races.written[cell])
    (races.pages + page).tracks |= u64(1) << number % 64
    (races.pages + page).recent |= u64(1) << number % 64


def _has_equal_write(w: Worker, cell: int, is_ordered: bool) -> bool:
    races = w.actor.races
    for number in range(races.track_count if races.cleared[cell] != races.written[cell] else 0):
        track = races.tracks + number
        stamp = _stamp_in(races, cell, number) if track.access == Access.EQUAL_WRITE else 0
        if stamp > w.cluster.started and (stamp <= w.actor.known[track.agent]) == is_ordered:
            return True
    return False


def _wrote_equally(w: Worker, cell: int, agent: int) -> bool:
    races = w.actor.races
    number = int(races.track_numbers[Access.EQUAL_WRITE * w.launch.most_agents + agent]) - 1
    return number >= 0 and _stamp_in(races, cell, number) > w.cluster.started
