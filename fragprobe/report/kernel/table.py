"""A run's result as text."""

from collections.abc import Sequence

from fragprobe.findings.demangle import demangle
from fragprobe.kernel.result import Result
from fragprobe.probe.answer import Evidence
from fragprobe.ptx.errors import CannotRun, Site, Stack
from fragprobe.report import text

_LONGEST_NAME = 120  # CUTLASS's kernels have names of several pages
_SHOWN_BANK_CONFLICTS = 3
_ARCH_ORIGINS = {
    "named": "",
    "gpu": " (the attached GPU's; see --arch)",
    "default": " (the default; see --arch)",
}


def table(result: Result) -> str:
    lines = []
    for finding in result.findings:
        times = f", {finding.count:,} times" if finding.count > 1 else ""
        lines += _entry(result, "FAIL", finding.message, finding.sites)
        lines.append(f"  {finding.kind}{_in_kernel(finding.kernel)}{times}")
    if result.ending and result.ending.status:
        lines += _entry(result, "FAIL", result.ending.explanation, result.ending.sites)
    if result.error:
        sites = result.error.sites if isinstance(result.error, CannotRun) else ()
        lines += _entry(result, "Error:", str(result.error), sites)
        if result.kernel:
            lines.append(f"  stopped{_in_kernel(result.kernel)}")
    for warning in result.warnings:
        lines += _entry(result, "Warning:", warning.message, warning.sites)
        if warning.sites and (warning.kernel or warning.count > 1):
            times = f", {warning.count:,} times" if warning.count > 1 else ""
            lines.append(f"  {warning.kind}{_in_kernel(warning.kernel)}{times}")
    lines += _worst_banks(result)
    if result.toolkit or result.launches:
        lines.append(evidence(result))
    return "\n".join(lines)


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
    lines = [f"{label} {place}" + (message.replace("\n", "\n  ") if label == "FAIL" else message)]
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
