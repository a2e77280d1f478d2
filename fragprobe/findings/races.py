"""Report each cause of a race once, with a count.

Races have one cause if the same synchronisation falls short, if the same place comes too early, if they
are for the same bytes after the same barrier, or if the same asynchronous operation is still under way.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from fragprobe.findings.race_reasons import Explanation
from fragprobe.findings.source_paths import SourcePaths
from fragprobe.machine.launch import Launch
from fragprobe.machine.memory import GlobalMemory
from fragprobe.machine.observations import Race
from fragprobe.ptx.errors import Finding

_UNUSED = "Nothing used the value that was read, so the race did not affect this run."


@dataclass(eq=False)
class _Cause:
    finding: Finding
    counts: dict[Hashable, int]
    """For each later operation, the times that a warp executed it in a race."""


def word_races(
    races: Sequence[Race], launch: Launch, memory: GlobalMemory, paths: SourcePaths
) -> tuple[list[Finding], list[Finding]]:
    """The findings, and the warnings."""
    causes: dict[Hashable, _Cause] = {}
    counts = Counter[Hashable]()
    used = {race.key for race in races if not race.is_unused}
    for race in races:
        counts[race.key] += race.count
    # A barrier that two warps lack would order their lanes too.
    for race in sorted(races, key=lambda each: each.is_of_lanes):
        if count := counts.pop(race.key, 0):
            finding, keys = Explanation(race, launch, memory, paths).finding()
            if race.key not in used:
                finding = finding._replace(kind="unused-race", message=f"{finding.message}\n{_UNUSED}")
                keys = [("unused", key) for key in keys]
            cause = next((causes[key] for key in keys if key in causes), _Cause(finding, {}))
            for key in keys:
                causes.setdefault(key, cause)
            cause.counts[race.later.place] = max(count, cause.counts.get(race.later.place, 0))
    found = [
        each.finding._replace(count=sum(each.counts.values())) for each in dict.fromkeys(causes.values())
    ]
    return [each for each in found if each.kind == "race"], [each for each in found if each.kind != "race"]
