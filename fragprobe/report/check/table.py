"""The output of `check` for a terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence

from fragprobe.catalog.complex_fragments import caveats
from fragprobe.check.comparison import Comparison
from fragprobe.check.result import CheckResult
from fragprobe.findings.acceptance import Acceptance
from fragprobe.report import text
from fragprobe.report.check import claim, words

_DETAILED = 3
"""How many failures of one check are shown in full."""
_EXIT_CODE_WORDS = {0: "passed", 1: "failed", 2: "could not be read", 3: "could not be measured"}


def table(results: Sequence[CheckResult], unused: Sequence[Acceptance], executor: str) -> str:
    """`executor` is what runs headers. Errors are left to `words.problems`."""
    if results[0].request.entry is None:  # a single check, from the command line
        (result,) = results
        output = "\n\n".join(_blocks(result, executor))
        is_sweep = result.request.kind == "formula" and not result.errors
        return f"{words.NO_CONFIG}\n{output}".strip() if is_sweep else output
    failures = [
        f"FAIL {result.request.entry}\n" + "\n\n".join(_blocks(result, executor))
        for result in results
        if result.failed
    ]
    worst_first = sorted(results, key=lambda result: (not result.exit_code, not _count_warnings(result)))
    brief = [
        text.labelled(map(_entry_in_brief, worst_first)),
        *(f"Warning: {each.unused_warning()}" for each in unused),
    ]
    return "\n\n".join([tally(results, unused), "\n".join(brief), *failures])


def tally(results: Sequence[CheckResult], unused: Sequence[Acceptance]) -> str:
    counts = Counter(result.exit_code for result in results)
    outcomes = [f"{counts[code]:,} {word}" for code, word in _EXIT_CODE_WORDS.items() if counts[code]]
    warnings = sum(map(_count_warnings, results)) + len(unused)
    warned = f" {text.count(warnings, 'warning')}." if warnings else ""
    if accepted := sum(len(trace.result.accepted) for result in results for trace in result.traces):
        warned += f" {accepted:,} accepted."
    return f"{text.count(len(results), 'check')}: {', '.join(outcomes)}.{warned}"


def _count_warnings(result: CheckResult) -> int:
    return len(_warnings(result)) + sum(len(trace.result.warnings) for trace in result.traces)


def _warnings(result: CheckResult) -> list[str]:
    return list(dict.fromkeys(warning for each in result.comparisons for warning in each.warnings))


def _label(result: CheckResult) -> str:
    return {0: "PASS", 1: "FAIL"}.get(result.exit_code, "ERROR")


def _entry_in_brief(result: CheckResult) -> tuple[str, str]:
    """PASS, FAIL or ERROR, and what was checked against which evidence."""
    names = list(dict.fromkeys(comparison.subject.fragment.name for comparison in result.comparisons))
    what = names[0] if len(names) == 1 else text.count(len(names), "fragment")
    archs_by_outcome: dict[str, list[str]] = {}
    for comparison in result.comparisons:
        evidence = comparison.evidence
        source = evidence.source if evidence.measured_by else str(evidence)
        outcome = f"{'right' if comparison.ok else 'WRONG'} ({source})"
        archs_by_outcome.setdefault(outcome, []).append(str(comparison.subject.arch))
    lines = [str(result.request.entry)]
    for outcome, archs in archs_by_outcome.items():
        lines.append(f"{what} on {' '.join(dict.fromkeys(archs))}: {outcome}")
    lines += [f"Warning: {warning}" for warning in _warnings(result)]
    lines += [f"{name}: {outcome}" for name, _, outcome in words.bank_outcomes(result)]
    for trace in result.traces:
        from fragprobe.report.kernel.trace import headline, remarks

        lines.append(headline(trace) if trace.result.ok else f"on {trace.result.arch}: {headline(trace)}")
        lines += remarks(trace) if trace.result.exit_code != 1 else ()  # a failure is shown in full
    return _label(result), "\n".join([*lines, *caveats(*names)])


def _blocks(result: CheckResult, executor: str) -> Iterator[str]:
    """One check in full, as paragraphs."""
    if result.banks:
        from fragprobe.report.smem import banks

        yield from (banks.table(analysis) for analysis in result.banks if not analysis.ok)
    if result.traces:
        from fragprobe.report.kernel import trace

        yield from (trace.table(outcome) for outcome in result.traces if not outcome.result.ok)
    about = words.compared_with(result, executor)
    if result.request.kind == "claim":
        yield from _claim_summary(result)
        yield from _claim_blocks(result.comparisons, about)
    else:
        yield from _sweep_summary(result)
        yield from _sweep_failures(result, about)


def _claim_summary(result: CheckResult) -> Iterator[str]:
    """The verdict on a claim about several layouts, since that of the first may not be the whole truth."""
    unchecked = len(result.errors) + len(result.unmeasured)
    layouts = len(result.comparisons) + unchecked
    if layouts < 2 or not result.comparisons or result.request.entry:
        return
    wrong = sum(not comparison.ok for comparison in result.comparisons)
    outcome = f"wrong for {wrong:,}" if wrong else f"right for {len(result.comparisons):,}"
    rest = f", and {unchecked:,} could not be checked" if unchecked else ""
    summary = f"{_label(result)}: the claim is {outcome} of {layouts:,} layouts{rest}."
    warnings = [("Warning", warning) for warning in _warnings(result)]
    yield f"{summary}\n{text.labelled(warnings)}" if warnings else summary


def _claim_blocks(comparisons: Sequence[Comparison], about: text.LabelledLines) -> Iterator[str]:
    """A block for each architecture. A failure that repeats an earlier one only refers to it."""
    shown: list[Comparison] = []
    for comparison in sorted(comparisons, key=lambda comparison: comparison.ok):
        alike = [each for each in shown if _mistake(each) == _mistake(comparison)]
        if comparison.ok:
            yield f"PASS {claim.plain(comparison, about)}"
        elif alike:
            earlier = alike[0].subject
            is_same_fragment = earlier.fragment.name == comparison.subject.fragment.name
            reference = f"on {earlier.arch}" if is_same_fragment else f"for {earlier}"
            yield f"{_failure_in_brief(comparison)}, as {reference}"
        elif len(shown) >= _DETAILED:
            yield _failure_in_brief(comparison)
        else:
            shown.append(comparison)
            yield _failure_in_full(comparison, about)
        about = []  # the claim is stated only once


def _mistake(comparison: Comparison) -> tuple[object, ...]:
    return comparison.view, comparison.claimed, comparison.wrong_owners


def _sweep_failures(result: CheckResult, about: text.LabelledLines) -> Iterator[str]:
    failed = [comparison for comparison in result.comparisons if not comparison.ok]
    for comparison in failed[:_DETAILED]:
        yield _failure_in_full(comparison, about)
    brief = [_failure_in_brief(comparison) for comparison in failed[_DETAILED:]]
    brief += [f"FAIL {key} {words.VANISHED}" for key in result.vanished]
    if brief:
        yield "\n".join(brief)


def _sweep_summary(result: CheckResult) -> Iterator[str]:
    comparisons = result.comparisons
    if not comparisons:
        return
    groups: dict[tuple[str, str], list[Comparison]] = {}
    for comparison in comparisons:
        groups.setdefault((str(comparison.subject.arch), str(comparison.evidence)), []).append(comparison)
    agreeing = sum(comparison.ok for comparison in comparisons)
    against = result.request.baseline or "their formulas"
    lines = [f"{_label(result)}: {agreeing:,} of {len(comparisons):,} measured layouts agree with {against}."]
    if result.vanished:
        lines.append(f"{text.count(len(result.vanished), 'layout')} of the baseline vanished.")
    if not result.complete:
        lines.append(f"{len(result.unmeasured):,} more could not be measured.")
    yield "\n".join([*lines, *caveats(*(comparison.subject.fragment.name for comparison in comparisons))])
    yield text.labelled(
        (arch, f"{_agreement(group)}\n{evidence}") for (arch, evidence), group in groups.items()
    )


def _agreement(comparisons: Sequence[Comparison]) -> str:
    families = Counter(comparison.subject.fragment.family for comparison in comparisons)
    counts = ", ".join(f"{family} {count:,}" for family, count in families.items())
    agreeing = sum(comparison.ok for comparison in comparisons)
    return f"{agreeing:,} of {len(comparisons):,} agree ({counts})"


def _failure_in_brief(comparison: Comparison) -> str:
    return f"FAIL {comparison.subject}: {claim.verdict(comparison)}"


def _failure_in_full(comparison: Comparison, about: text.LabelledLines) -> str:
    return f"FAIL {claim.plain(comparison, about)}\n\n{claim.drawn(comparison)}".rstrip()
