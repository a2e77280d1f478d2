"""Compare an access with the earlier ones at the same place, and record it.

As in FastTrack, the last plain write is one stamp, so that most accesses take one comparison. Two strong
accesses never race, and nor do two writes of the same value.
"""

from fragprobe.ir.codes import Engine
from fragprobe.ir.rules import EARLIER_WRITES, LATER_WRITES, Basic
from fragprobe.machine.c import NULL, Bytes, Longs, Words, u64
from fragprobe.machine.core.clocks import join
from fragprobe.machine.core.native import inlined, is_rare, lowest_bit, memcmp, memcpy, memset, size_of
from fragprobe.machine.core.reports import allocate, grown, note
from fragprobe.machine.records.program import SITE_MASK
from fragprobe.machine.records.state import Access, Actor, Cell, Races, Track, Worker

PAGE_SHIFT = 7
_COARSEST = 4


def create_races(w: Worker, races: Races, size: int, space: int, rank: int) -> None:
    """The cells of each size have a part of their own, so only those that are used take memory."""
    races.size = (size >> PAGE_SHIFT) + 1 << PAGE_SHIFT
    races.space = space
    races.rank = rank
    races.shifts = allocate(w, races.size >> PAGE_SHIFT)
    races.cells = Cell(allocate(w, 2 * races.size * size_of(Cell)))
    races.track_numbers = Words(allocate(w, 4 * Access.WRITE * w.launch.most_agents))


def reset_races(w: Worker, races: Races) -> None:
    """What an earlier cluster left in the cells is in the past, and need not be cleared."""
    memset(races.shifts, _COARSEST, races.size >> PAGE_SHIFT)
    memset(races.bits, 0, 8 * Access.WRITE)
    for number in range(races.track_count):
        track = races.tracks + number
        races.track_numbers[track.access * w.launch.most_agents + track.agent] = 0
    races.track_count = 0


@inlined
def begin_accesses(w: Worker, races: Races, access: int, agent: int, known: Longs) -> None:
    """After a `tick`, and before `check_bytes`. `known` is the clock of whoever issued them."""
    actor = w.actor
    actor.races = races
    actor.access = access
    actor.agent = agent
    actor.known = known
    actor.lane = 0
    uses_async_proxy = w.op.engine in (Engine.TMA, Engine.WGMMA, Engine.TCGEN05)
    actor.fenced = w.launch.first_fenced if uses_async_proxy and access == Access.READ else 0
    if access != Access.WRITE:
        number = _track_number(w, races, access, agent)
        actor.bit = u64(1) << number % 64
        actor.stamps = (races.tracks + number).stamps


@inlined
def check_bytes(w: Worker, offset: int, size: int, new: Bytes, old: Bytes) -> None:
    """Before they change. A plain write gives its data and what is there now, or else two nulls."""
    actor = w.actor
    races = actor.races
    finest = lowest_bit(offset | size | 1 << _COARSEST)
    done = 0
    while done < size:
        place = offset + done
        if is_rare(races.shifts[place >> PAGE_SHIFT] > finest):
            _refine(races, place >> PAGE_SHIFT, finest)
        shift = int(races.shifts[place >> PAGE_SHIFT])
        index = _index(races, place, shift)
        cell = races.cells + index
        is_early = cell.written > actor.known[cell.writer]
        if actor.access == Access.WRITE:
            if is_early or cell.others:
                differs = new == NULL or (
                    _may_repeat(w, cell, is_early) and memcmp(new + done, old + done, 1 << shift) != 0
                )
                _check_write(w, index, place, differs)
            else:
                cell.cleared = w.stamp
            cell.written = w.stamp
            cell.writer = actor.agent
            cell.lane = actor.lane
        else:
            if is_rare(
                is_early
                or (actor.fenced != 0 and cell.writer < w.launch.warps_in_cluster)
                or cell.others & _conflicting(actor) != 0
            ):
                _check_other(w, index, place)
            cell.others |= actor.bit
            actor.stamps[index] = w.stamp
        done += 1 << shift


def overwrite_if_ordered(w: Worker, offset: int, size: int) -> bool:
    """A quicker `check_bytes` for a plain write of whole 16 bytes. If it may race, it does nothing."""
    races, end = w.actor.races, offset + size
    for is_recording in range(2):
        start = offset
        while start < end:
            shift, stop = int(races.shifts[start >> PAGE_SHIFT]), (start >> PAGE_SHIFT) + 1 << PAGE_SHIFT
            while stop < end and races.shifts[stop >> PAGE_SHIFT] == shift:
                stop += 1 << PAGE_SHIFT
            first, count = _index(races, start, shift), min(stop, end) - start >> shift
            if is_recording:
                _overwrite(w, races.cells + first, count)
            elif not _are_ordered(w, first, count):
                return False
            start = stop
    return True


def _are_ordered(w: Worker, first: int, count: int) -> bool:
    """Of all accesses to some cells. One that no longer counts may make it false."""
    races, known, started = w.actor.races, w.actor.known, w.cluster.started
    bits: u64 = 0
    for index in range(first, first + count):
        cell = races.cells + index
        if cell.written > known[cell.writer] and cell.written > started:
            return False
        bits |= cell.others
    for number in range(races.track_count if bits else 0):
        track = races.tracks + number
        latest: int = 0
        for index in range(first, first + count if bits >> number % 64 & 1 else 0):
            latest = max(latest, track.stamps[index])
        if _is_unordered(w, latest, track.agent):
            return False
    return True


def _overwrite(w: Worker, cells: Cell, count: int) -> None:
    stamp, agent, lane = w.stamp, w.actor.agent, w.actor.lane
    for index in range(count):
        cell = cells + index
        cell.written = cell.cleared = stamp
        cell.others = 0
        cell.writer = agent
        cell.lane = lane


def acquire_flags(w: Worker, offset: int) -> None:
    """A warp that reads an atomic or a volatile flag follows all who wrote it.

    This asks for no fence, and takes each writer's clock from its latest write of any flag. Both can only
    hide a race, and never invent one.
    """
    races = w.actor.races
    index = _index(races, offset, races.shifts[offset >> PAGE_SHIFT])
    cell = races.cells + index
    if cell.others & races.bits[Access.STRONG_WRITE] == 0:
        return
    for number in range(races.track_count):
        track = races.tracks + number
        if track.access == Access.STRONG_WRITE and track.agent < w.launch.warps_in_cluster:
            stamp = _stamp_in(races, index, number)
            if stamp > w.warp.clock[track.agent] and stamp > w.cluster.started:
                join(w, w.warp.clock, (w.cluster.warps + track.agent).flag_clock)
                w.warp.clock[track.agent] = stamp


def release_flags(w: Worker) -> None:
    memcpy(w.warp.flag_clock, w.warp.clock, 8 * w.cluster.agent_count)


def note_race(
    w: Worker, rule: int, stamp: int, agent: int, space: int, rank: int, offset: int, writes: int
) -> None:
    """Its count is the number of times that a warp executed the later operation."""
    report = note(w, rule, stamp & SITE_MASK, w.lanes)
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
def _index(races: Races, offset: int, shift: int) -> int:
    return (races.size >> shift) - (races.size >> _COARSEST) + (offset >> shift)


@inlined
def _conflicting(actor: Actor) -> u64:
    """The tracks that the actor's kind of access must follow."""
    if actor.access == Access.READ:
        return actor.races.bits[Access.STRONG_WRITE]
    return actor.races.bits[Access.READ] if actor.access == Access.STRONG_WRITE else 0


@inlined
def _may_repeat(w: Worker, cell: Cell, is_early: bool) -> bool:
    """Whether it matters that a write repeats the value that is there."""
    return (is_early and cell.written > w.cluster.started) or cell.others & w.actor.races.bits[
        Access.EQUAL_WRITE
    ] != 0


@inlined
def _stamp_in(races: Races, index: int, number: int) -> int:
    cell = races.cells + index
    stamp = (races.tracks + number).stamps[index] if cell.others >> number % 64 & 1 else 0
    return stamp if stamp >= cell.cleared else 0


@inlined
def _is_unordered(w: Worker, stamp: int, agent: int) -> bool:
    return stamp > w.actor.known[agent] and stamp > w.cluster.started


def _conflict(w: Worker, rule: int, stamp: int, agent: int, access: int, offset: int) -> None:
    """With an earlier access."""
    if w.actor.is_trial:
        w.actor.has_failed_trial = True
        return
    writes: int = LATER_WRITES * (w.actor.access >= Access.STRONG_WRITE) | EARLIER_WRITES * (
        access >= Access.STRONG_WRITE
    )
    note_race(w, rule, stamp, agent, w.actor.races.space, w.actor.races.rank, offset, writes)


def _check_other(w: Worker, index: int, offset: int) -> None:
    """Any access but a plain write."""
    actor = w.actor
    races = actor.races
    cell = races.cells + index
    if _is_unordered(w, cell.written, cell.writer):
        if not _has_equal_write(w, index, True):
            _conflict(w, Basic.RACE, cell.written, cell.writer, Access.WRITE, offset)
    elif (
        actor.fenced
        and cell.writer < w.launch.warps_in_cluster
        and _is_unordered(w, cell.written, actor.fenced + cell.writer)
    ):
        _conflict(w, Basic.NO_PROXY_FENCE, cell.written, cell.writer, Access.WRITE, offset)
    wanted = Access.STRONG_WRITE if actor.access == Access.READ else Access.READ
    bits = cell.others & _conflicting(actor)
    while bits:
        number = lowest_bit(bits)
        bits &= bits - 1
        while number < races.track_count:
            track = races.tracks + number
            stamp = track.stamps[index]
            if track.access == wanted and _is_unordered(w, stamp, track.agent) and stamp >= cell.cleared:
                _conflict(w, Basic.RACE, stamp, track.agent, track.access, offset)
            number += 64


def _check_write(w: Worker, index: int, offset: int, differs: bool) -> None:
    races = w.actor.races
    cell = races.cells + index
    is_early = _is_unordered(w, cell.written, cell.writer)
    repeats = not differs and (is_early or _has_equal_write(w, index, False))
    if repeats:
        number = _track_number(w, races, Access.EQUAL_WRITE, cell.writer)
        (races.tracks + number).stamps[index] = cell.written
        cell.others |= u64(1) << number % 64
    bits = cell.others
    while bits:
        number = lowest_bit(bits)
        bits &= bits - 1
        while number < races.track_count:
            track = races.tracks + number
            stamp = track.stamps[index]
            if is_rare(_is_unordered(w, stamp, track.agent)) and stamp >= cell.cleared:
                # A warp that reads back what it wrote gets the same, whenever the others write it too.
                is_read_back = (
                    track.access == Access.READ and repeats and _wrote_equally(w, index, track.agent)
                )
                if not (is_read_back or (track.access == Access.EQUAL_WRITE and (repeats or is_early))):
                    _conflict(w, Basic.RACE, stamp, track.agent, track.access, offset)
            number += 64
    if not repeats:
        if is_early:
            _conflict(w, Basic.RACE, cell.written, cell.writer, Access.WRITE, offset)
        cell.others = 0
        cell.cleared = w.stamp


def _has_equal_write(w: Worker, index: int, is_ordered: bool) -> bool:
    races = w.actor.races
    if (races.cells + index).others & races.bits[Access.EQUAL_WRITE] == 0:
        return False
    for number in range(races.track_count):
        track = races.tracks + number
        stamp = _stamp_in(races, index, number) if track.access == Access.EQUAL_WRITE else 0
        if stamp > w.cluster.started and (stamp <= w.actor.known[track.agent]) == is_ordered:
            return True
    return False


def _wrote_equally(w: Worker, index: int, agent: int) -> bool:
    races = w.actor.races
    number = int(races.track_numbers[Access.EQUAL_WRITE * w.launch.most_agents + agent]) - 1
    return number >= 0 and _stamp_in(races, index, number) > w.cluster.started


@inlined
def _track_number(w: Worker, races: Races, access: int, agent: int) -> int:
    known = races.track_numbers + access * w.launch.most_agents + agent
    if is_rare(known[0] == 0):
        _add_track(w, races, access, agent)
        known[0] = races.track_count
    return int(known[0]) - 1


def _add_track(w: Worker, races: Races, access: int, agent: int) -> None:
    if races.track_count == races.track_room:
        size = races.track_room * size_of(Track)
        races.tracks = Track(grown(w, Bytes(races.tracks), size, 2 * size + 8 * size_of(Track)))
        races.track_room = 2 * races.track_room + 8
    track = races.tracks + races.track_count
    if track.stamps == NULL:
        track.stamps = Longs(allocate(w, 16 * races.size))
    track.access = access
    track.agent = agent
    races.bits[access] |= u64(1) << races.track_count % 64
    races.track_count += 1


def _refine(races: Races, page: int, shift: int) -> None:
    old_shift = int(races.shifts[page])
    races.shifts[page] = shift
    for part in range(1 << PAGE_SHIFT - shift):
        offset = (page << PAGE_SHIFT) + (part << shift)
        old, new = _index(races, offset, old_shift), _index(races, offset, shift)
        memcpy(races.cells + new, races.cells + old, size_of(Cell))
        bits = (races.cells + old).others
        while bits:
            number = lowest_bit(bits)
            bits &= bits - 1
            while number < races.track_count:
                (races.tracks + number).stamps[new] = (races.tracks + number).stamps[old]
                number += 64
