"""Keep what is accepted apart from the rest, so that it cannot stand for other places with the same cause."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from fragprobe.findings.acceptance import Acceptance
from fragprobe.findings.kinds import RACES
from fragprobe.machine.observations import Observations, Place

Accepting = tuple[Acceptance, ...]


def set_apart(observations: Observations, acceptances: Sequence[Acceptance]) -> dict[Accepting, Observations]:
    """By the acceptances that name their lines. The part that none names comes last, and has all else."""
    if not acceptances:
        return {(): observations}

    def naming(*places: Place) -> Accepting:
        stacks = [place.stack for place in places]
        return tuple(each for each in acceptances if each.kind in RACES and any(map(each.covers, stacks)))

    parts = defaultdict[Accepting, Observations](Observations)
    for race in observations.races:
        parts[naming(race.later.place, race.earlier.place)].races.append(race)
    rest = parts.pop((), Observations())
    return {**parts, (): replace(observations, races=rest.races)}
