"""Record accesses in the race shadow, and tell from its pages which may race.

A page knows each track's latest access to any of its cells. So most accesses are cleared without a look at
the cells, and after a barrier of the whole block without a look at the tracks.
"""

from fragprobe.ir.codes import Engine, Space
from fragprobe.machine.c import NULL, Bytes, Longs, Words, u32, u64
from fragprobe.machine.core.native import (
    count_bits,
    fill_chosen,
    inlined,
    is_rare,
    lowest_bit,
    memset,
    size_of,
)
from fragprobe.machine.core.reports import allocate, grown
from fragprobe.machine.core.visits import record_visit
from fragprobe.machine.records.checks import ACCESS_COUNT, Access, BankUse, Page, Races, Track
from fragprobe.machine.records.program import SITE_MASK
from fragprobe.machine.records.state import KEPT_CROSSINGS, Worker

PAGE_SHIFT, COARSEST, _WORD_SHIFT = 7, 4, 2


def create_races(w: Worker, races: Races, size: int, space: int, rank: int) -> None:
    """The cells of each size have a part of their own, so only those that are used take memory."""
    races.size = (size >> PAGE_SHIFT) + 1 << PAGE_SHIFT
    races.space = space
    races.rank = rank
    races.pages = Page(allocate(w, (races.size >> PAGE_SHIFT) * size_of(Page)))
    races.written = Longs(allocate(w, 16 * races.size))
    races.cleared = Longs(allocate(w, 16 * races.size))
    races.writers = Words(allocate(w, 8 * races.size))
    races.track_numbers = Words(allocate(w, 4 * ACCESS_COUNT * w.launch.most_agents))


def reset_races(w: Worker, races: Races) -> None:
    """What an earlier cluster left in the cells is in the past, and need not be cleared."""
    memset(races.pages, 0, (races.size >> PAGE_SHIFT) * size_of(Page))
    memset(races.bits, 0, 8 * ACCESS_COUNT)
    for number in range(races.track_count):
        track = races.tracks + number
        races.track_numbers[track.access * w.launch.most_agents + track.agent] = 0
    races.track_count = races.foreign = races.recent = 0


@inlined
def begin_accesses(w: Worker, races: Races, access: int, agent: int, known: Longs) -> None:
    """After a `tick`, and before `check_bytes`. `known` is the clock of whoever issued them."""
    actor, number = w.actor, track_number(w, races, access, agent)
    record_visit(w, races.rank)
    actor.races = races
    actor.access = access
    actor.agent = agent
    actor.known = known
    actor.bit = u64(1) << (number & 63)
    actor.track = races.tracks + number
    races.recent |= actor.bit
    actor.use = NULL
    actor.fenced_agents = 0
    if w.op.engine != Engine.THREAD:
        _begin_async(w, races, access, agent)
    actor.follows_barriers = races == w.warp.block.races and actor.fenced_agents == 0
    actor.conflicting = ~u64(0) if access == Access.WRITE else races.bits[Access.WRITE]
    if access == Access.READ:
        actor.conflicting |= races.bits[Access.STRONG_WRITE]
    elif access == Access.STRONG_WRITE:
        actor.conflicting |= races.bits[Access.READ]


@inlined
def _begin_async(w: Worker, races: Races, access: int, agent: int) -> None:
    """Once a site has had its warning about proxies, only what would be a finding is looked for there."""
    engine, launch = w.op.engine, w.launch
    if agent < launch.first_fenced:
        (w.warp.commits + engine).issuers |= w.lanes
    if engine in (Engine.TMA, Engine.WGMMA, Engine.TCGEN05) and races.space == Space.SHARED:
        crossing = w.crossing_sites[w.site % KEPT_CROSSINGS]
        has_warned = crossing > w.cluster.started and crossing & SITE_MASK == w.site
        reads = access == Access.READ
        w.actor.fenced_agents = launch.warps_in_cluster * reads if has_warned else launch.fenced_agents


@inlined
def is_unordered(w: Worker, stamp: int, agent: int) -> bool:
    return stamp > w.actor.known[agent] and stamp > w.cluster.started


@inlined
def suspects_in(w: Worker, number: int) -> u64:
    """The tracks with an access to a page that the actor must follow, and may not."""
    actor = w.actor
    page = _current_page(actor.races, number)
    bits: u64 = (page.recent if actor.follows_barriers else page.tracks) & actor.conflicting
    return _unordered_tracks(w, number, bits) if bits else 0


def _unordered_tracks(w: Worker, page: int, bits: u64) -> u64:
    races = w.actor.races
    suspects: u64 = 0
    while bits:
        number = lowest_bit(bits)
        bits &= bits - 1
        while number < races.track_count:
            track = races.tracks + number
            suspects |= u64(is_unordered(w, track.latest[page], _followed_agent(w, track))) << (number & 63)
            number += 64
    return suspects


@inlined
def may_race(w: Worker, offset: int, size: int) -> bool:
    if _is_clear_everywhere(w):
        return False
    for number in range(offset >> PAGE_SHIFT, (offset + size - 1 >> PAGE_SHIFT) + 1):
        if is_rare(suspects_in(w, number) != 0):
            return True
    return False


@inlined
def record_access(w: Worker, offset: int, size: int) -> None:
    """One that cannot race."""
    shift = open_pages(w, offset, offset + size, offset | size)
    _record_cells(w, cell_at(w.actor.races, offset, shift), size >> shift)


@inlined
def record_if_ordered(w: Worker, use: BankUse) -> bool:
    """The same for a warp's runs of bytes. If one may race, it does nothing."""
    start, starts, sizes = use.start, use.run_starts, use.run_sizes
    if use.span >> PAGE_SHIFT > use.run_count:
        return _record_apart(w, use)
    if is_rare(may_race(w, start, use.span)):
        return False
    shift = open_pages(w, start, start + use.span, start | use.borders)
    first = cell_at(w.actor.races, start, shift)
    if use.cells != 0 and shift == _WORD_SHIFT and w.actor.access != Access.WRITE:
        fill_chosen(w.actor.track.stamps + first, use.cells, w.stamp)
    else:
        for run in range(use.run_count):
            _record_cells(w, first + (starts[run] >> shift), sizes[run] >> shift)
    return True


def _record_apart(w: Worker, use: BankUse) -> bool:
    for run in range(0 if _is_clear_everywhere(w) else use.run_count):
        if may_race(w, use.start + use.run_starts[run], use.run_sizes[run]):
            return False
    races, track, bit, stamp = w.actor.races, w.actor.track, w.actor.bit, w.stamp
    words = track.stamps + cell_at(races, 0, _WORD_SHIFT) if w.actor.access != Access.WRITE else Longs(NULL)
    for run in range(use.run_count):
        offset, size = use.start + use.run_starts[run], int(use.run_sizes[run])
        page = _current_page(races, offset >> PAGE_SHIFT)
        if words != NULL and size == 4 and offset & 3 == 0 and page.halvings == COARSEST - _WORD_SHIFT:
            page.tracks |= bit  # what `record_access` comes to for a word, as in a histogram
            page.recent |= bit
            track.latest[offset >> PAGE_SHIFT] = words[offset >> _WORD_SHIFT] = stamp
        else:
            record_access(w, offset, size)
    return True


@inlined
def _record_cells(w: Worker, first: int, count: int) -> None:
    races = w.actor.races
    if w.actor.access == Access.WRITE:
        _fill(races.written + first, count, w.stamp)
        _fill(races.cleared + first, count, w.stamp)
        writers, agent = races.writers + first, u32(w.actor.agent)
        for place in range(count):
            writers[place] = agent
    else:
        _fill(w.actor.track.stamps + first, count, w.stamp)


def record_pieces(w: Worker, start: int, offsets: Words, count: int) -> bool:
    """Loads of one coarsest cell each, as the tensor cores make. False once it meets one that may race.

    Usually all their pages have the same single writer, whose track is then looked up only once.
    """
    actor, stamp = w.actor, w.stamp
    races, bit, conflicting = actor.races, actor.bit, actor.conflicting
    pages, stamps, own = races.pages, actor.track.stamps, actor.track.latest
    writers: u64 = 0
    written, known = own, stamp
    entered: int = -1
    for piece in range(count):
        offset = start + offsets[piece]
        number = offset >> PAGE_SHIFT
        if number == entered:
            stamps[offset >> COARSEST] = stamp
            continue
        page = pages + number
        bits: u64 = page.tracks & conflicting
        if is_rare(bits != writers) and count_bits(bits) == 1 and races.track_count <= 64:
            track = races.tracks + lowest_bit(bits)
            writers, written, known = bits, track.latest, actor.known[_followed_agent(w, track)]
        if is_rare(bits != writers or written[number] > known or page.halvings != 0):
            if may_race(w, offset, 1 << COARSEST):
                return False
            record_access(w, offset, 1 << COARSEST)
        else:
            _current_page(races, number).recent |= bit
            page.tracks |= bit
            own[number] = stamps[offset >> COARSEST] = stamp
            entered = number
    return True


@inlined
def _followed_agent(w: Worker, track: Track) -> int:
    return track.agent + (w.launch.first_fenced if track.agent < w.actor.fenced_agents else 0)


@inlined
def _fill(stamps: Longs, count: int, stamp: int) -> None:
    if count < 8:
        stamps[0] = stamps[count - 1] = stamp
        if count > 2:
            stamps[1] = stamps[2] = stamps[count - 2] = stamps[count - 3] = stamps[count >> 1] = stamp
        return
    for part in range(count + 7 >> 3):  # the last eight may overlap those before
        eight = stamps + min(8 * part, count - 8)
        for place in range(8):
            eight[place] = stamp


@inlined
def open_pages(w: Worker, start: int, stop: int, borders: int) -> int:
    """Enter the actor's access to some bytes. Returns the shift that gives the size of their pages' cells.

    `borders` is the OR of the offsets at which cells must part.
    """
    races, bit, latest = w.actor.races, w.actor.bit, w.actor.track.latest
    first, end = start >> PAGE_SHIFT, (stop - 1 >> PAGE_SHIFT) + 1
    least: int = COARSEST
    most: int = COARSEST - lowest_bit(borders | 1 << COARSEST)
    for number in range(first, end):
        page = _current_page(races, number)
        least, most = min(least, page.halvings), max(most, page.halvings)
        page.tracks |= bit
        page.recent |= bit
        latest[number] = w.stamp
    for number in range(first, end if is_rare(least != most) else 0):
        if (races.pages + number).halvings != most:
            _refine(races, number, COARSEST - most)
    return COARSEST - most


@inlined
def cell_at(races: Races, offset: int, shift: int) -> int:
    return (races.size >> shift) - (races.size >> COARSEST) + (offset >> shift)


@inlined
def _is_clear_everywhere(w: Worker) -> bool:
    """As when warps only read, or only count, between two barriers."""
    actor = w.actor
    return actor.follows_barriers and actor.conflicting & (actor.races.recent | actor.races.foreign) == 0


@inlined
def _current_page(races: Races, number: int) -> Page:
    page = races.pages + number
    if page.barriers != races.barriers:
        page.barriers = races.barriers
        page.recent &= races.foreign
    return page


@inlined
def track_number(w: Worker, races: Races, access: int, agent: int) -> int:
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
    if track.latest == NULL:
        track.latest = Longs(allocate(w, 8 * (races.size >> PAGE_SHIFT)))
    if track.stamps == NULL and access != Access.WRITE:
        track.stamps = Longs(allocate(w, 16 * races.size))
    track.access = access
    track.agent = agent
    bit = u64(1) << races.track_count % 64
    races.bits[access] |= bit
    if agent // w.launch.warps_in_block != races.rank:
        races.foreign |= bit
    races.track_count += 1


def _refine(races: Races, number: int, shift: int) -> None:
    page = races.pages + number
    steps, count = COARSEST - page.halvings - shift, 1 << PAGE_SHIFT - shift
    old = cell_at(races, number << PAGE_SHIFT, shift + steps)
    new = cell_at(races, number << PAGE_SHIFT, shift)
    page.halvings = COARSEST - shift
    bits = page.tracks
    for part in range(count):
        races.written[new + part] = races.written[old + (part >> steps)]
        races.cleared[new + part] = races.cleared[old + (part >> steps)]
        races.writers[new + part] = races.writers[old + (part >> steps)]
    while bits:
        each = lowest_bit(bits)
        bits &= bits - 1
        while each < races.track_count:
            track = races.tracks + each
            for part in range(count if track.access != Access.WRITE else 0):
                track.stamps[new + part] = track.stamps[old + (part >> steps)]
            each += 64
