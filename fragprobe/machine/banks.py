"""Sum up the bank conflicts that the workers of a launch have counted."""

from collections.abc import Sequence
from typing import NamedTuple

from fragprobe.ir.codes import WARP
from fragprobe.machine.observations import BankCount
from fragprobe.machine.scene import Scene


class _Tally(NamedTuple):
    """One worker's, of one number of ways at one site."""

    first_order: int
    first_phases: int
    address: int
    phases: int


def take_banks(scenes: Sequence[Scene], last: int | None) -> list[BankCount]:
    """The core then counts from zero again. `last` is as in `Team._observations`."""
    sites: dict[int, dict[int, list[_Tally]]] = {}
    for scene in scenes:
        use = scene.w.banks
        while use:
            phases = use.phases.array(WARP + 1)
            for ways in phases.nonzero()[0].tolist():
                tally = _Tally(
                    use.first_orders[ways], use.first_phases[ways], use.addresses[ways], int(phases[ways])
                )
                if last is None or tally.first_order <= last:
                    sites.setdefault(use.site, {}).setdefault(ways, []).append(tally)
            phases[:] = 0
            use = use.following
    encoded, counts = scenes[0].encoded, []
    for site in sorted(sites, key=encoded.path):
        totals, addresses = [0] * (WARP + 1), [0] * (WARP + 1)
        for ways, tallies in sites[site].items():
            first = min(tallies)
            totals[ways] = sum(each.phases for each in tallies) if last is None else first.first_phases
            addresses[ways] = first.address
        counts.append(BankCount(encoded.place(site), totals, addresses))
    return counts
