"""Report each cause of a race once, with a count.

Races have one cause if the same synchronisation falls short, if the same place comes too early, if they
are for the same bytes after the same barrier, or if the same asynchronous operation is still under way.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from fragprobe.findings.flag_reasons import lacks_only_init_fence
from fragprobe.findings.race_reasons import Explanation
from fragprobe.findings.source_paths import SourcePaths
from fragprobe.ir.codes import Code, Engine, Update
from fragprobe.ir.rules import Basic, Touch
from fragprobe.machine.launch import Launch
from fragprobe.machine.memory import GlobalMemory
from fragprobe.machine.observations import Race
from fragprobe.ptx.errors import Finding


@dataclass(eq=False)
class _Cause:
    finding: Finding
    counts: dict[Hashable, int]
    """For each later operation, the times that a warp executed it in a race."""


def word_races(
    races: Sequence[Race], launch: Launch, memory: GlobalMemory, paths: SourcePaths
) -> tuple[list[Finding], list[Finding]]:
    """The findings, and the warnings."""
    races = [each for each in races if not _is_guess(each)]
    causes: dict[Hashable, _Cause] = {}
    counts = Counter[Hashable]()
    used = {race.key for race in races if not race.is_unused}
    for race in races:
        counts[race.key] += race.count
    # A barrier that two warps lack would order their lanes too.
    for race in sorted(races, key=lambda each: each.is_of_lanes):
        if count := counts.pop(race.key, 0):
            explanation = Explanation(race, launch, memory, paths)
            finding, keys = explanation.finding()
            if excuse := finding.kind == "race" and _excuse(explanation, race.key in used):
                finding = finding._replace(kind=excuse[0], message=f"{finding.message}\n{excuse[1]}")
                keys = [(excuse[0], key) for key in keys]
            cause = next((causes[key] for key in keys if key in causes), _Cause(finding, {}))
            for key in keys:
                causes.setdefault(key, cause)
            cause.counts[race.later.place] = max(count, cause.counts.get(race.later.place, 0))
    found = [
        each.finding._replace(count=sum(each.counts.values())) for each in dict.fromkeys(causes.values())
    ]
    return [each for each in found if each.kind == "race"], [each for each in found if each.kind != "race"]


def _is_guess(race: Race) -> bool:
    """Of a swap that the loading function goes on to call. `ir/sharing.py` finds those in one function."""
    load, swap = sorted((race.later.place, race.earlier.place), key=lambda each: each.operation.code)
    if (load.operation.code, swap.operation.code, swap.operation.mode) != (
        Code.LOAD,
        Code.ATOMIC,
        Update.SWAP,
    ):
        return False
    depth = len(load.path)
    return len(swap.path) > depth and swap.path[: depth - 1] == load.path[:-1] and load.path < swap.path


def _excuse(parties: Explanation, is_used: bool) -> tuple[str, str] | None:
    """The kind of warning that a race comes down to, and why."""
    race = parties.race
    if not is_used:
        deed = "used the value that was read" if Touch.LOAD in race.touches else "read what the copies wrote"
        return "unused-race", f"Nothing {deed}, so the race did not affect this run."
    if race.rule == Basic.RELAXED_FLAG and race.touches[0] == Touch.LOAD:
        return "relaxed-flag", "No cache can hold an older value, and CUTLASS's stream-K counts on that."
    if race.rule == Basic.RELAXED_FLAG:
        return (
            "relaxed-flag",
            "The load came before the write of a flag, and CUB counts on that being enough.",
        )
    if lacks_only_init_fence(parties):
        return "relaxed-flag", "The warp has waited for other mbarriers since, and CUTLASS counts on that."
    is_own_store = race.agent[:2] == (Engine.TCGEN05_STORE, race.warp)
    if is_own_store and race.later.place.operation.code == Code.TENSOR_LOAD:
        return "tcgen05-wait", "CUTLASS counts on a warp's load coming after its own store all the same."
    return None
