"""The pattern of an access to shared memory: its runs of bytes, and its wavefronts as in `smem/banks.py`."""

from typing import Annotated

from fragprobe.ir.codes import ALL, PIECE, WARP, Banks, Code
from fragprobe.machine.c import NULL, ON_STACK, Bytes, Pointer, Words, u8, u32, u64
from fragprobe.machine.core.lanes import lanes_equal_to
from fragprobe.machine.core.native import (
    count_bits,
    each_lane,
    first_lane,
    inlined,
    is_rare,
    lane_flag,
    lanes_differing,
    memset,
    size_of,
)
from fragprobe.machine.core.reports import allocate, grown
from fragprobe.machine.records.checks import BankUse
from fragprobe.machine.records.state import Worker

_WORD_SHIFT, _BANKS = 2, 32
_PIECES_IN_BANKS = 8


@inlined
def has_pattern(use: BankUse, addresses: Words, lanes: u32, added: u32) -> bool:
    """If so, it is moved there. Moving all addresses alike only turns the banks round."""
    start: u32 = addresses[use.first] - use.pattern[use.first]
    if use.lanes != lanes or (start + added ^ use.start) & use.unmoved_bits:
        return False
    if lanes_differing(addresses, use.pattern, start) & lanes:
        return False
    use.start = u32(start + added)
    return True


def pattern_of(w: Worker, offsets: Words, lanes: u32) -> BankUse:
    """Of the current operation, at offsets that are valid."""
    if is_rare(w.site >= w.bank_room or w.banks_by_site[w.site] == NULL):
        _add_use(w)
    use = w.banks_by_site[w.site]
    if not has_pattern(use, offsets, lanes, 0):
        _find_runs(use, offsets, lanes, w.op.size)
        _find_cells(use, w.op.size)
        use.has_repeats = use.run_count > 1 or use.span != count_bits(lanes) * w.op.size
        if use.has_repeats and w.op.code == Code.STORE:
            use.has_repeats = _has_repeats(offsets, lanes)
        if w.op.banks != Banks.UNCOUNTED:
            _find_ways(use, offsets, lanes, w.op.size, w.op.banks)
    return use


@inlined
def count_wavefronts(w: Worker, use: BankUse) -> None:
    for phase in range(use.way_count):
        ways = use.ways[phase]
        if is_rare(use.phases[ways] == 0):
            use.first_orders[ways] = w.cluster.order
            use.first_phases[ways] = 0
            use.addresses[ways] = use.start + use.pattern[use.first]
        use.phases[ways] += 1
        use.first_phases[ways] += use.first_orders[ways] == w.cluster.order


def _find_runs(use: BankUse, offsets: Words, lanes: u32, size: u32) -> None:
    """A lane's bytes join the latest run, unless they lie within that or the first."""
    least: u32 = ALL
    most: u32 = 0
    for lane in range(WARP):
        least = min(least, offsets[lane] | ~lane_flag(lanes, lane))
        most = max(most, offsets[lane] & lane_flag(lanes, lane))
    for lane in each_lane():
        use.pattern[lane] = offsets[lane] - least & lane_flag(lanes, lane)
    use.lanes, use.first, use.start, use.span = lanes, first_lane(lanes), least, most - least + size
    use.unmoved_bits = max(size, u32(4)) - 1
    if (
        lanes == ALL
        and use.span == WARP * size
        and _choices(use.pattern, first_lane(size), WARP, WARP) == ALL
    ):
        use.run_starts[0], use.run_sizes[0], use.run_count = 0, use.span, 1  # in any order, as with a swizzle
        return
    if lanes == ALL and size == PIECE and _are_apart(use.pattern):
        for lane in range(WARP):
            use.run_starts[lane], use.run_sizes[lane] = use.pattern[lane], size
        use.run_count = WARP
        return
    first = start = use.pattern[use.first]
    first_size = length = size
    last = 0
    while lanes:
        offset = use.pattern[first_lane(lanes)]
        lanes &= lanes - 1
        if offset == start + length:
            length += size
            first_size += 0 if last else size
        elif u32(offset - start) >= length and u32(offset - first) >= first_size:
            use.run_starts[last], use.run_sizes[last] = start, length
            last, start, length = last + 1, offset, size
    use.run_starts[last], use.run_sizes[last] = start, length
    use.run_count = last + 1


def _has_repeats(offsets: Words, lanes: u32) -> bool:
    while lanes:
        offset = offsets[first_lane(lanes)]
        lanes &= lanes - 1
        if lanes & lanes_equal_to(offsets, offset):
            return True
    return False


def _find_cells(use: BankUse, size: u32) -> None:
    use.borders = use.cells = 0
    for run in range(use.run_count):
        use.borders |= use.run_starts[run] | use.run_sizes[run]
        if use.span <= 64 << _WORD_SHIFT and size >= 4:
            use.cells |= (
                ~u64(0) >> 64 - (use.run_sizes[run] >> _WORD_SHIFT) << (use.run_starts[run] >> _WORD_SHIFT)
            )


@inlined
def _choices(offsets: Words, shift: int, count: int, among: int) -> u32:
    """A bit for each of `among` units, a power of two that repeats, in which one of some offsets lies."""
    chosen: u32 = 0
    for place in range(count):
        chosen |= u32(1) << (offsets[place] >> u32(shift) & u32(among - 1))
    return chosen


@inlined
def _are_apart(offsets: Words) -> bool:
    """Whether no lane's piece is that of the next lane, or touches it."""
    near: u32 = 0
    for lane in range(WARP - 1):
        near |= u32(offsets[lane + 1] - offsets[lane]) <= PIECE
    return near == 0


def _add_use(w: Worker) -> None:
    if w.site >= w.bank_room:
        w.banks_by_site = Pointer[BankUse](
            grown(w, Bytes(w.banks_by_site), 8 * w.bank_room, 16 * (w.site + 1))
        )
        w.bank_room = 2 * (w.site + 1)
    use = BankUse(allocate(w, size_of(BankUse)))
    use.site = w.site
    use.following = w.banks
    w.banks = use
    w.banks_by_site[w.site] = use


def _find_ways(use: BankUse, offsets: Words, lanes: u32, size: u32, kind: int) -> None:
    shift = max(_WORD_SHIFT, first_lane(size))
    groups = _BANKS << _WORD_SHIFT >> shift
    phase_lanes = groups
    if (
        kind == Banks.LOAD
        and size > 4
        and (_pairs_agree(offsets, lanes, 1) or _pairs_agree(offsets, lanes, 2))
    ):
        phase_lanes *= 2
    seen: Annotated[Words, WARP] = ON_STACK
    counts: Annotated[Bytes, _BANKS] = ON_STACK
    for lane in range(WARP):
        seen[lane] = offsets[lane] >> shift
    use.way_count = 0
    for phase in range(WARP // phase_lanes):
        memset(counts, 0, _BANKS)
        ways: u8 = 0
        own: u32 = lanes & ALL >> WARP - phase_lanes << phase * phase_lanes
        left = own
        is_full = size == PIECE and phase_lanes == count_bits(own) == _PIECES_IN_BANKS
        if is_full and _choices(offsets + phase * phase_lanes, shift, _PIECES_IN_BANKS, groups) == 0xFF:
            left, ways = 0, 1  # each lane has banks of its own
        while left:
            lane = first_lane(left)
            left &= left - 1
            # The lanes of an atomic take turns even at one address.
            counts[seen[lane] & groups - 1] += (
                kind == Banks.ATOMIC or first_lane(lanes_equal_to(seen, seen[lane]) & own) == lane
            )
        for bank in range(_BANKS):
            ways = max(ways, counts[bank])
        if ways:
            use.ways[use.way_count] = ways
            use.way_count += 1


def _pairs_agree(offsets: Words, lanes: u32, distance: int) -> bool:
    for lane in range(WARP):
        other = lane ^ distance
        if lanes >> lane & lanes >> other & 1 and offsets[lane] != offsets[other]:
            return False
    return True
