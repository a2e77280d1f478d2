"""All the findings of one launch, in their rank."""

from importlib import import_module
from typing import NamedTuple

from fragprobe.findings.bank_use import BankUse
from fragprobe.findings.banks import bank_use, word_banks
from fragprobe.findings.faults import WARNINGS, Case, word_fault
from fragprobe.findings.generated import is_generated, with_callers
from fragprobe.findings.races import word_races
from fragprobe.findings.source_paths import SourcePaths
from fragprobe.findings.stalls import word_stall
from fragprobe.findings.undefined import UndefinedJudge
from fragprobe.machine.launch import Launch
from fragprobe.machine.memory import GlobalMemory
from fragprobe.machine.observations import Fault, Observations, Stall
from fragprobe.ptx.errors import CannotRun, Finding

_FAMILIES: tuple[str, ...] = ("bulk", "tensor_cores", "textures")
"""The modules that add wordings."""

for _name in _FAMILIES:
    import_module(f"{__package__}.{_name}")


class Judgement(NamedTuple):
    findings: list[Finding]
    """What the other checks found may only follow from a race, so those come first."""
    warnings: list[Finding]
    banks: list[BankUse]
    stop: Finding | CannotRun | None
    """What kept the kernel from running to its end. A finding is among the others too."""


def judge(
    observations: Observations,
    launch: Launch,
    memory: GlobalMemory,
    paths: SourcePaths,
    undefined: UndefinedJudge,
    max_ways: int | None = None,
) -> Judgement:
    races, banks = ((), ()) if is_generated(launch) else (observations.races, observations.banks)
    findings, warnings = word_races(races, launch, memory, paths) if races else ([], [])
    if observations.undefined:
        findings += undefined.judge_launch(observations.undefined, launch, observations.stop is None)
    for breach in observations.breaches:
        worded = with_callers(word_fault(Case(breach, launch, memory)), launch)
        (warnings if breach.rule in WARNINGS else findings).append(worded)
    stop: Finding | CannotRun | None
    try:
        if isinstance(observations.stop, Fault):
            stop = word_fault(Case(observations.stop, launch, memory))
        elif isinstance(observations.stop, Stall):
            stop = word_stall(observations.stop, launch)
        else:
            stop = observations.stop
    except CannotRun as error:
        stop = error
    if isinstance(stop, Finding):
        stop = with_callers(stop, launch)
        findings.insert(0 if _explains_race(stop, findings) else len(findings), stop)
    if max_ways:
        findings += word_banks(banks, launch, max_ways)
    return Judgement(findings, warnings, list(map(bank_use, banks)), stop)


def _explains_race(stop: Finding, findings: list[Finding]) -> bool:
    """A barrier that some threads skip orders nothing. And an access that runs off the last stage has first
    run into the next, which looks like a race.
    """
    if stop.kind == "divergent":
        return True
    if stop.kind != "out-of-bounds" or not findings or findings[0].kind != "race":
        return False
    racers = findings[0].sites[:2]
    is_copy = any(site.role.startswith(("cp.async", "TMA")) for site in racers)
    return is_copy and stop.sites[0].stack in [site.stack for site in racers]
