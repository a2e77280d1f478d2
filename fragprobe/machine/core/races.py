"""Compare an access with the earlier ones at the same place, where its page shows that they may race.

As in FastTrack, a cell's last plain write is one stamp. Two strong accesses never race, and nor do two writes
of the same value.
"""

from fragprobe.ir.codes import ALL, PIECE, WARP, Code, Engine, Setting, Space
from fragprobe.ir.rules import EARLIER_WRITES, LATER_WRITES, Basic
from fragprobe.machine.c import NULL, Bytes, Words, u32, u64
from fragprobe.machine.core.clocks import agent_of, part_in, stamp_in
from fragprobe.machine.core.flags import signals_of
from fragprobe.machine.core.native import inlined, is_rare, leading_zeros, lowest_bit, memcmp, memcpy, size_of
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
from fragprobe.machine.core.trail import may_be_unused, suspect_load
from fragprobe.machine.core.views import ORDERED, clock_of, followed_lanes, order_of_lanes
from fragprobe.machine.records.checks import KEPT_FLAGS, Access, Races
from fragprobe.machine.records.order import (
    KEPT_ACCESSES,
    LINE_SHIFT,
    SCOPE_COUNT,
    TREE,
    Conflict,
    LaneAccess,
    Part,
    Plane,
    Signals,
)
from fragprobe.machine.records.program import SITE_BITS, SITE_MASK
from fragprobe.machine.records.reports import Report
from fragprobe.machine.records.state import KEPT_CROSSINGS, Worker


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
            w.actor.offset = place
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


def check_flag_write(w: Worker, offset: int, size: int, new: Bytes, old: Bytes, mixture: int) -> None:
    """Also, for a plain write by all lanes to one place, with what `compare_lanes` has said of it.

    If one warp clears a flag and sets it, another's setting repeats the value but may precede the clearing.
    """
    races = w.actor.races
    flag = races.flags + offset % KEPT_FLAGS
    cell = cell_at(races, offset, COARSEST - (races.pages + (offset >> PAGE_SHIFT)).halvings)
    written, writer = races.written[cell], int(races.writers[cell])
    if flag.offset != offset:
        flag.offset, flag.lost, flag.mixed = offset, 0, 0
    w.actor.offset = offset
    if mixture != (flag.mixture if flag.mixed == written else 0) and _is_racing(w, written, writer):
        _conflict(w, Basic.RACE, written, writer, Access.WRITE, offset)
    flag.mixed, flag.mixture = w.stamp, mixture
    if memcmp(new, old, size) != 0:
        flag.lost, flag.loser = written, writer
    elif _is_racing(w, flag.lost, flag.loser):
        _conflict(w, Basic.RACE, flag.lost, flag.loser, Access.WRITE, offset)


def compare_lanes(w: Worker, lanes: u32, size: int, data: Bytes, address: int) -> int:
    """Of a plain write by several to one place in the worker's window, with the data of each.

    Returns its *mixture*: 0 if they agree, and else a byte that digests their values. Any lane may win, so
    two warps write the same only if they do so lane for lane.
    """
    last = 63 - leading_zeros(lanes)
    other: int = -1
    for lane in range(last):
        if other < 0 and lanes >> lane & 1 and memcmp(data + size * lane, data + size * last, size) != 0:
            other = lane
    if other < 0:
        return 0
    block = w.window.block
    space, rank = Space.SHARED if block != NULL else Space.GLOBAL, block.rank if block != NULL else 0
    w.conflict.lane, w.conflict.earlier_lane = last, other
    writes: int = LATER_WRITES | EARLIER_WRITES
    note_race(w, Basic.CLASHING_LANES, w.stamp, w.warp.number, space, rank, address, writes)
    digest: u64 = 0
    for place in range(WARP * size):
        if lanes >> place // size & 1:
            digest = (digest + data[place] + 1) * 0x9E3779B97F4A7C15
    return 1 + (digest >> 32) % 255


def note_race(
    w: Worker, rule: int, stamp: int, agent: int, space: int, rank: int, offset: int, writes: int
) -> None:
    """Where it is not known which lanes had it."""
    report = count_race(w, rule, stamp, agent, space, rank, offset, writes)
    if rule == Basic.RACE and space == Space.SHARED and min(agent, w.actor.agent) >= w.launch.fixed_agents:
        _suspect_copies(w, report, offset, writes)
    elif may_be_unused(report, writes):
        if writes == LATER_WRITES:
            known = w.actor.known[agent] if agent < w.cluster.agent_count else 0
            suspect_load(w, report, stamp, known if known < stamp else 0, ALL)
        else:
            suspect_load(w, report, w.stamp, w.stamp, ALL)


def count_race(
    w: Worker, rule: int, stamp: int, agent: int, space: int, rank: int, offset: int, writes: int
) -> Report:
    """Its count is the number of times that a warp executed the later operation."""
    is_far = w.conflict.order_plus_one not in (0, w.cluster.order + 1)
    distance = 2 if is_far else int(agent != w.warp.number)  # each needs other advice
    report = note(w, rule, distance << SITE_BITS | stamp & SITE_MASK, w.lanes)
    if report.count == 0:
        report.values[0] = stamp
        report.values[1] = agent
        report.values[2] = space
        report.values[3] = rank
        report.values[4] = offset
        report.values[5] = writes
        _explain(w, report.conflict, stamp, agent)
    if is_far:  # its load's trail is gone
        report.matters = True
    w.conflict.order_plus_one = 0
    if report.stamp != w.stamp or report.count == 0:
        report.stamp = w.stamp
        report.count += 1
    return report


def _suspect_copies(w: Worker, report: Report, offset: int, writes: int) -> None:
    """Two copies into one place do no harm if nothing reads it, as with a prefetch into the L2 cache."""
    report.matters = report.matters or writes != LATER_WRITES | EARLIER_WRITES
    report.least = min(report.least, offset) if report.end else offset
    report.end = max(report.end, offset + 1)


def judge_clashing_copies(w: Worker) -> None:
    """When a cluster has ended."""
    report = w.notes
    while report != NULL:
        for rank in range(
            w.launch.settings[Setting.BLOCKS_IN_CLUSTER] if report.end and not report.matters else 0
        ):
            races = (w.cluster.blocks + rank).races
            readers = (
                races.bits[Access.READ] | races.bits[Access.STRONG_READ] | races.bits[Access.STRONG_WRITE]
            )
            for page in range(report.least >> PAGE_SHIFT, (report.end - 1 >> PAGE_SHIFT) + 1):
                report.matters = report.matters or (races.pages + page).tracks & readers != 0
        report = report.following


def _explain(w: Worker, conflict: Conflict, stamp: int, agent: int) -> None:
    warp = w.warp
    order = w.conflict.order_plus_one - 1 if w.conflict.order_plus_one else w.cluster.order
    memcpy(conflict, w.conflict, size_of(Conflict))
    conflict.order_plus_one = order + 1
    conflict.poll = warp.block.latest_poll if warp.block.latest_poll > w.cluster.started else 0
    if w.launch.observes:
        memcpy(conflict.signals, signals_of(w, order), size_of(Signals))
    for lane in range(WARP if agent < w.cluster.agent_count or order != w.cluster.order else 0):
        clock = clock_of(w, u32(1) << lane)
        conflict.is_partly_known |= followed_lanes(w, lane, order, agent, stamp) != 0
        for scope in range(SCOPE_COUNT):
            observed = part_in(clock, Part.OBSERVED + scope)
            conflict.is_observed |= stamp <= stamp_in(w, observed, Plane.ORDERED, order, agent)


@inlined
def _is_racing(w: Worker, stamp: int, agent: int) -> bool:
    """At the actor's offset, where single lanes may know more than the actor's clock."""
    if not is_unordered(w, stamp, agent):
        return False
    return (w.warp.view_count == 0 and w.warp.clock[TREE] == 0) or _are_lanes_racing(w, stamp, agent)


def _are_lanes_racing(w: Worker, stamp: int, agent: int) -> bool:
    """The earlier warp's log says which lanes made the access, and any before it that it stands for.

    If the log does not have it, the warp made it as one, and following any lane will do.
    """
    actor, use, order = w.actor, w.actor.use, w.cluster.order
    later = _lanes_at(use.pattern, use.lanes, actor.offset - use.start, w.op.size) if use != NULL else 0
    later = later if later else w.lanes
    warp = w.cluster.warps + agent % w.launch.warps_in_cluster
    log = warp.lane_log
    latest: LaneAccess = NULL
    offset = logged_offset(w, actor.races.rank, actor.offset)
    is_logged = actor.races.space == Space.SHARED and agent < w.launch.first_fenced + w.launch.fenced_agents
    for age in range(min(log.count, KEPT_ACCESSES - 1) if is_logged else 0):
        access = log.accesses + (log.count - 1 - age) % KEPT_ACCESSES
        if not is_unordered(w, access.stamp, agent):
            break
        latest = access if access.stamp == stamp and latest == NULL else latest
        if latest != NULL and access.kind == latest.kind and access.engine == latest.engine:
            earlier = _lanes_at(access.offsets, access.lanes, offset - access.start, access.size)
            if earlier and order_of_lanes(w, later, earlier, order, agent, access.stamp, True) != ORDERED:
                return True
    return latest == NULL and order_of_lanes(w, later, ALL, order, agent, stamp, False) != ORDERED


@inlined
def logged_offset(w: Worker, rank: int, offset: int) -> int:
    """In a warp's log, the shared memories of a cluster follow each other."""
    return rank * ((w.launch.shared_end >> LINE_SHIFT) + 1 << LINE_SHIFT) + offset


def _lanes_at(offsets: Words, lanes: u32, offset: int, size: u32) -> u32:
    found: u32 = 0
    for lane in range(WARP):
        found |= u32(u32(offset - offsets[lane]) < size) << lane
    return found & lanes


@inlined
def _may_repeat(w: Worker, cell: int) -> bool:
    """Whether it matters that a write repeats the value that is there."""
    races = w.actor.races
    return _is_racing(w, races.written[cell], races.writers[cell]) or _has_equal_write(w, cell, False)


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
    if w.op.code == Code.TENSOR_LOAD and agent == agent_of(w, w.warp, Engine.TCGEN05_STORE) != w.warp.number:
        w.warp.clock[agent] = max(w.warp.clock[agent], stamp)  # that is only a warning, and the store is done


@inlined
def _check_other(w: Worker, cell: int, offset: int, suspects: u64) -> None:
    """Any access but a plain write."""
    actor = w.actor
    races = actor.races
    written, writer = races.written[cell], int(races.writers[cell])
    if not _is_racing(w, written, writer):
        _require_fence(w, written, writer, Access.WRITE)
    elif not _has_equal_write(w, cell, True):
        _conflict(w, Basic.RACE, written, writer, Access.WRITE, offset)
    wanted = Access.STRONG_WRITE if actor.access == Access.READ else Access.READ
    bits: u64 = suspects & races.bits[wanted] if actor.access != Access.STRONG_READ else 0
    while bits:
        number = lowest_bit(bits)
        bits &= bits - 1
        while number < races.track_count:
            track = races.tracks + number
            if track.access == wanted and _is_track_racing(w, cell, number):
                _conflict(w, Basic.RACE, track.stamps[cell], track.agent, track.access, offset)
            number += 64
    actor.track.stamps[cell] = w.stamp


@inlined
def _check_write(w: Worker, cell: int, offset: int, suspects: u64, differs: bool) -> None:
    races = w.actor.races
    written, writer = races.written[cell], int(races.writers[cell])
    is_early = _is_racing(w, written, writer)
    if not is_early:
        _require_fence(w, written, writer, Access.WRITE)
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
            if track.access != Access.WRITE and _is_track_racing(w, cell, number):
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


@inlined
def _is_track_racing(w: Worker, cell: int, number: int) -> bool:
    track = w.actor.races.tracks + number
    stamp = _stamp_in(w.actor.races, cell, number)
    if not _is_racing(w, stamp, track.agent):
        _require_fence(w, stamp, track.agent, track.access)
        return False
    return track.access != Access.STRONG_WRITE or not _is_observed(w, cell, stamp)


def _is_observed(w: Worker, cell: int, stamp: int) -> bool:
    """Whether the actor follows a strong read that came after a strong write, and so follows that too."""
    races = w.actor.races
    for number in range(races.track_count):
        track = races.tracks + number
        read = _stamp_in(races, cell, number) if track.access == Access.STRONG_READ else 0
        if read >= stamp and not _is_racing(w, read, track.agent):
            return True
    return False


@inlined
def _require_fence(w: Worker, stamp: int, agent: int, access: int) -> None:
    """For an earlier access that the actor follows."""
    if agent < w.actor.fenced_agents and _is_racing(w, stamp, w.launch.first_fenced + agent):
        is_stale = w.actor.access == Access.READ and agent < w.launch.warps_in_cluster
        if not is_stale:
            w.crossing_sites[w.site % KEPT_CROSSINGS] = w.stamp
        _conflict(
            w,
            Basic.NO_PROXY_FENCE if is_stale else Basic.CROSSED_PROXIES,
            stamp,
            agent,
            access,
            w.actor.offset,
        )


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
        if stamp > w.cluster.started and _is_racing(w, stamp, track.agent) != is_ordered:
            return True
    return False


def _wrote_equally(w: Worker, cell: int, agent: int) -> bool:
    races = w.actor.races
    number = int(races.track_numbers[Access.EQUAL_WRITE * w.launch.most_agents + agent]) - 1
    return number >= 0 and _stamp_in(races, cell, number) > w.cluster.started
