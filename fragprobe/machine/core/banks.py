"""The pattern of an access to shared memory: its runs of bytes, and its wavefronts as in `smem/banks.py`."""

from typing import Annotated

from fragprobe.ir.codes import WARP, Banks
from fragprobe.machine.c import NULL, ON_STACK, Bytes, Pointer, Words, u32
from fragprobe.machine.core.native import first_lane, inlined, is_rare, memcpy, memset, size_of, true_lanes
from fragprobe.machine.core.reports import allocate, grown
from fragprobe.machine.records.state import BankUse, Worker

_WORD_SHIFT, _BANKS = 2, 32


@inlined
def count_banks(w: Worker, offsets: Words, lanes: u32) -> BankUse:
    """Moving all addresses alike only turns the banks round, so a site's latest pattern usually serves."""
    if is_rare(w.site >= w.bank_room or w.banks_by_site[w.site] == NULL):
        _add_use(w)
    use = w.banks_by_site[w.site]
    start: u32 = offsets[first_lane(lanes)] & -max(w.op.size, u32(4))
    pattern: Annotated[Words, WARP] = ON_STACK
    differs: Annotated[Words, WARP] = ON_STACK
    for lane in range(WARP):
        pattern[lane] = offsets[lane] - start
        differs[lane] = -u32(pattern[lane] != use.pattern[lane])
    use.start = start
    if is_rare(use.lanes != lanes or true_lanes(differs) & lanes != 0):
        use.lanes = lanes
        memcpy(use.pattern, pattern, 4 * WARP)
        _find_runs(use, offsets, lanes, w.op.size)
        if w.op.banks != Banks.UNCOUNTED:
            _find_ways(use, offsets, lanes, w.op.size, w.op.banks)
    for phase in range(use.way_count):
        ways = use.ways[phase]
        if is_rare(use.phases[ways] == 0):
            use.first_orders[ways] = w.cluster.order
            use.first_phases[ways] = 0
            use.addresses[ways] = offsets[first_lane(lanes)]
        use.phases[ways] += 1
        use.first_phases[ways] += use.first_orders[ways] == w.cluster.order
    return use


def _find_runs(use: BankUse, offsets: Words, lanes: u32, size: u32) -> None:
    """A lane's bytes join the latest run, unless they lie within that or the first."""
    starts, sizes = use.run_starts, use.run_sizes
    least = most = offsets[first_lane(lanes)]
    starts[0], sizes[0] = least - use.start, size
    last = 0
    while lanes:
        offset = offsets[first_lane(lanes)]
        lanes &= lanes - 1
        least, most = min(least, offset), max(most, offset)
        offset -= use.start
        if offset == u32(starts[last] + sizes[last]):
            sizes[last] += size
        elif u32(offset - starts[last]) >= sizes[last] and u32(offset - starts[0]) >= sizes[0]:
            last += 1
            starts[last], sizes[last] = offset, size
    use.run_count = last + 1
    use.least, use.span = least - use.start, most - least + size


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
    counts: Annotated[Bytes, _BANKS] = ON_STACK
    units: Annotated[Words, _BANKS * WARP] = ON_STACK
    use.way_count = 0
    for phase in range(WARP // phase_lanes):
        memset(counts, 0, _BANKS)
        ways = 0
        for lane in range(phase * phase_lanes, (phase + 1) * phase_lanes):
            if lanes >> lane & 1:
                unit = offsets[lane] >> shift
                group = unit & groups - 1
                count = int(counts[group])
                earlier = count if kind == Banks.ATOMIC else 0  # whose lanes take turns even at one address
                while earlier < count and units[earlier * _BANKS + group] != unit:
                    earlier += 1
                if earlier == count:
                    units[count * _BANKS + group] = unit
                    counts[group] = count + 1
                    ways = max(ways, count + 1)
        if ways:
            use.ways[use.way_count] = ways
            use.way_count += 1


def _pairs_agree(offsets: Words, lanes: u32, distance: int) -> bool:
    for lane in range(WARP):
        other = lane ^ distance
        if lanes >> lane & lanes >> other & 1 and offsets[lane] != offsets[other]:
            return False
    return True
