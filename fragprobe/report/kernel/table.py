"""A run's result as text."""

from collections.abc import Iterator, Sequence

from fragprobe.findings.demangle import demangle
from fragprobe.findings.kinds import RACES
from fragprobe.kernel.result import NO_LAUNCH, Reported, Result
from fragprobe.probe.answer import Evidence
from fragprobe.ptx.errors import CannotRun, Site, Stack
from fragprobe.report import text
from fragprobe.report.kernel.reach import unreached

_LONGEST_NAME = 120  # CUTLASS's kernels have names of several pages
_SHOWN_BANK_CONFLICTS = 3
_ARCH_ORIGINS = {
    "named": "",
    "gpu": " (the attached GPU's; see --arch)",
    "default": " (the default; see --arch)",
}


def table(result: Result) -> str:
    lines = _failures(result)
    failing = result.failing_warnings
    lines += [
        warning_text(result, each)
        for each in result.warnings
        if each not in failing and each.kind != NO_LAUNCH.kind
    ]
    lines += accepted(result)
    lines += unreached(result) if result.ok else ()
    lines += _worst_banks(result)
    if result.toolkit or result.launches:
        lines.append(evidence(result))
    if result.processes is not None:
        lines.append(_count_of_checked(result))
    return "\n".join(lines)


def failures(result: Result) -> str:
    return "\n".join(_failures(result))


def _failures(result: Result) -> list[str]:
    lines = []
    for finding in result.findings:
        lines += _reported(result, "FAIL", finding)
        if result.acceptances_of(finding):
            lines.append("  It cannot be accepted, since it keeps the rest from being checked.")
    if result.ending and result.ending.status and not result.error:
        lines += _entry(result, "FAIL", result.ending.explanation, result.ending.sites)
    for warning in result.failing_warnings:
        lines += [
            *_reported(result, "FAIL", warning),
            "  This is a warning, which fails since the run is strict.",
        ]
    return [*lines, *_errors(result)]


def _errors(result: Result) -> Iterator[str]:
    """Of a command, each that has stopped one of its processes or tests."""
    parts = [part for process in result.processes or [result] for part in process.parts]
    stopped = {str(each.error): each for each in reversed(parts) if each.error}
    for message, each in reversed(stopped.items()):
        yield from _entry(
            result, "Error:", message, each.error.sites if isinstance(each.error, CannotRun) else ()
        )
        if each.kernel or each.program:
            yield f"  stopped{_in_kernel(each.kernel)}{_in_program(each.program)}"


def _count_of_checked(result: Result) -> str:
    if not result.launches:
        return f"Warning: {result.no_launch.message}"
    programs = sum(bool(each.launches) for each in result.processes or ())
    launches, kernels = text.count(result.launches, "launch", "es"), text.count(len(result.kernels), "kernel")
    line = f"Checked {launches} of {kernels}"
    line += f" in {programs:,} processes" if programs > 1 else ""
    findings = text.count(len(result.findings), "finding") if result.findings else "no findings"
    return f"{line}: {findings}{' before the interruption' * result.was_interrupted}."


def warning_text(result: Result, warning: Reported) -> str:
    return "\n".join(_reported(result, "Warning:", warning))


def accepted(result: Result) -> Iterator[str]:
    """One line for each, since the user has read it before."""
    for each in result.accepted:
        sites = each.sites[:2] if each.kind in RACES else each.sites[:1]
        places = dict.fromkeys(str(users_lines(result, site.stack)[0]) for site in sites if site.stack)
        place = f" at {' and '.join(places)}" if places else ""
        reason = result.acceptances_of(each)[0].reason
        yield f"Accepted: {each.kind}{place}{_times(each)}" + (f": {reason}" if reason else ".")


def _reported(result: Result, label: str, reported: Reported) -> list[str]:
    lines = _entry(result, label, reported.message, reported.sites)
    return [
        *lines,
        f"  {reported.kind}{_in_kernel(reported.kernel)}{_times(reported)}{_in_program(reported.program)}",
    ]


def _in_program(command_line: str | None) -> str:
    return f" ({command_line})" if command_line else ""


def _times(reported: Reported) -> str:
    return f", {reported.count:,} times" if reported.count > 1 else ""


def evidence(result: Result) -> str:
    """One line."""
    launches = text.count(result.launches, "launch", "es")
    if result.refused_launches:
        launches += f" (and {result.refused_launches:,} refused)"
    line = f"Evidence: ran {launches} on the CPU, not on a GPU, as {result.arch}"
    line += _ARCH_ORIGINS[result.arch_origin]
    if result.toolkit:
        line += f", from the PTX of CUDA {result.toolkit}"
    by_origin: dict[str, int] = {}
    for origin in map(_layout_origin, result.layouts.values()):
        by_origin[origin] = by_origin.get(origin, 0) + 1
    layouts = [f"{text.count(count, 'fragment layout')} {origin}" for origin, count in by_origin.items()]
    line += f". {'; '.join(layouts) or 'No fragment layout was used'}."
    if result.libraries:
        names = " and ".join(sorted(result.libraries))
        line += f" The results of {names} were computed on the host, so their bits differ from NVIDIA's."
    if result.rounding_rules:
        origins = "; ".join(dict.fromkeys(result.rounding_rules.values()))
        line += f" The rule for bit-exact rounding is {origins}."
    return line


def _worst_banks(result: Result) -> list[str]:
    """The places with conflicts, by the wavefronts that they waste."""
    conflicts = [use for use in result.banks.values() if use.ways > 1]
    conflicts.sort(key=lambda use: use.ideal - use.wavefronts)
    lines = ["Bank conflicts:"] if conflicts else []
    for use in conflicts[:_SHOWN_BANK_CONFLICTS]:
        first, *callers = users_lines(result, use.stack)
        place = f"{first} (called from {callers[-1]})" if callers else str(first)
        lines.append(f"  {place}: {use.ways}-way, {use.wavefronts:,} wavefronts where {use.ideal:,} would do")
    if rest := conflicts[_SHOWN_BANK_CONFLICTS:]:
        lines.append(f"  and {text.count(len(rest), 'more place')}")
    return lines


def _layout_origin(known: Evidence) -> str:
    if known.measured_by == "gpu":
        return f"measured on {known.device} ({known.arch})"
    if known.measured_by == "emulator":
        return f"measured by emulating {known.arch} machine code"
    return "from a formula only, not measured"


def _entry(result: Result, label: str, message: str, sites: Sequence[Site]) -> list[str]:
    """The message at its first line of the user's, and then each site with the calls that led to it."""
    shown = [(site.role, users_lines(result, site.stack)) for site in sites if site.stack]
    place = f"{shown[0][1][0]}: " if shown else ""
    lines = [f"{label} {place}" + (message if label == "Error:" else message.replace("\n", "\n  "))]
    for role, (first, *callers) in dict.fromkeys(shown):
        if callers or len(shown) > 1:
            lines += [f"  {role} at {first}", *(f"    called from {caller}" for caller in callers)]
    return lines


def users_lines(result: Result, stack: Stack) -> Stack:
    """A recursion shows each of its lines once."""
    return tuple(dict.fromkeys(result.paths.as_given(result.paths.without_libraries(stack))))


def _in_kernel(mangled: str | None) -> str:
    if mangled is None:
        return ""
    name = demangle(mangled)
    return " in kernel " + (name if len(name) <= _LONGEST_NAME else name[:_LONGEST_NAME] + "...")
