"""The output of `trace`: what `run` reports, and what was checked."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from fragprobe.findings.kinds import ALWAYS_WARNINGS, LOOKED_FOR
from fragprobe.kernel.result import Result
from fragprobe.kernel.trace.outcome import CONTENTS_ADVICE, OutputCheck, TraceOutcome, TriedInputs
from fragprobe.ptx.errors import Site, SourceLine
from fragprobe.report import text
from fragprobe.report.kernel import fields as run_fields
from fragprobe.report.kernel import table as run_table
from fragprobe.report.kernel import views
from fragprobe.report.kernel.reach import unreached


def table(outcome: TraceOutcome) -> str:
    blocks = [_verdict(outcome)]
    if outcome.element:
        blocks.append(views.element_table(outcome.element, outcome.result))
    if outcome.at:
        blocks.append(views.line_table(outcome.at))
    return "\n\n".join(blocks)


def _verdict(outcome: TraceOutcome) -> str:
    result = outcome.result
    if not result.ok:
        return "\n".join([run_table.table(result), *_what_failed(outcome)])
    lines = [f"PASS {_passed(outcome)}", *(f"  {line}" for line in _what_was_checked(outcome))]
    return "\n".join([*lines, run_table.table(result)])


def headline(outcome: TraceOutcome) -> str:
    """The first line of `table`, without its label."""
    return _verdict(outcome).partition("\n")[0].partition(" ")[2]


def first_place(outcome: TraceOutcome) -> SourceLine | None:
    """The line of the user's that the first finding or the error is about, if it is in a file."""
    result = outcome.result
    failures = result.findings or result.failing_warnings
    return _place(result, failures[0].sites if failures else getattr(result.error, "sites", ()))


def other_warnings(outcome: TraceOutcome) -> Iterator[tuple[str, SourceLine | None]]:
    """All but one that `first_place` is about, each as text and with its own place."""
    result = outcome.result
    first = [] if result.findings else result.failing_warnings[:1]
    for warning in result.warnings:
        if warning not in first:
            yield run_table.warning_text(result, warning), _place(result, warning.sites)


def remarks(outcome: TraceOutcome) -> list[str]:
    """What a summary must not leave out beside the headline."""
    result = outcome.result
    warnings = [said for said, _ in other_warnings(outcome)]
    return [*warnings, *run_table.accepted(result), *unreached(result)]


def _place(result: Result, sites: Sequence[Site]) -> SourceLine | None:
    lines = (line for site in sites for line in result.paths.without_libraries(site.stack))
    return next((line for line in result.paths.as_given(tuple(lines)) if os.path.isfile(line.file)), None)


def _passed(outcome: TraceOutcome) -> str:
    place = f"{outcome.request.files[0]} on {outcome.result.arch}"
    clean = f"no {'other ' * bool(outcome.result.accepted)}fault was found"
    if not outcome.outputs:
        return f"{place}: {clean}, but no output was compared, since there is no --expect."
    names = " and ".join(output.name for output in outcome.outputs)
    return f"{place}: {names} {'is' if len(outcome.outputs) == 1 else 'are'} right, and {clean}."


def fields(outcome: TraceOutcome) -> dict[str, Any]:
    result = outcome.result
    return {
        **run_fields.fields(result),
        "checked": {
            "outputs": [_output_fields(output) for output in outcome.outputs],
            "inputs": [_tried_fields(each) for each in outcome.tried],
            "blocks": result.blocks,
            "kinds": ["wrong-result", *_faults(outcome)] if outcome.outputs else _faults(outcome),
        },
        "at": outcome.at and views.line_fields(outcome.at),
        "element": outcome.element and views.element_fields(outcome.element, result),
    }


def _faults(outcome: TraceOutcome) -> list[str]:
    settings = outcome.request.settings
    return [*LOOKED_FOR, *["bank-conflict"] * bool(settings.max_ways), *ALWAYS_WARNINGS * settings.strict]


def _what_was_checked(outcome: TraceOutcome) -> Iterator[str]:
    for tried in outcome.tried:
        yield from _tried(tried)
    result = outcome.result
    launches = text.count(result.launches, "launch", "es")
    yield f"Ran every block: {result.blocks:,}, in {launches}{', for each set' * (len(outcome.tried) > 1)}."
    yield f"Looked for: {', '.join(_faults(outcome))}."


def _what_failed(outcome: TraceOutcome) -> Iterator[str]:
    if not outcome.tried:
        return
    *passed, failed = outcome.tried
    yield from _tried(failed, even_without_outputs=bool(passed))
    if passed:
        yield f"It passed with {' and with '.join(each.name for each in passed)}."
        yield f"If the kernel is not meant for {failed.name}, state what it takes. {CONTENTS_ADVICE}"


def _tried(tried: TriedInputs, even_without_outputs: bool = False) -> Iterator[str]:
    tensors: dict[str, list[str]] = {}
    for name, description in tried.drawn.items():
        tensors.setdefault(description, []).append(name)
    drawn = "; ".join(f"{', '.join(names)} {description}" for description, names in tensors.items())
    if tried.outputs or even_without_outputs:
        yield f"With {tried.name}{f' ({drawn})' if drawn else ''}{':' if tried.outputs else ', as above.'}"
    yield from (f"  {_comparison(each)}" for each in tried.outputs)


def _comparison(output: OutputCheck) -> str:
    rtol, atol, reason, is_given = output.tolerance
    elements = text.count(output.elements - output.unjudged, "element")
    if is_given:
        tolerance = f"within rtol {rtol:.2g} and atol {atol:.2g} ({reason})"
    elif rtol:
        tolerance = f"within their tolerances (typically {rtol:.1e} of the value, for {reason})"
    else:
        tolerance = "as expected" if output.wrong else "equal once rounded"
    if not (output.wrong or output.largest_error):
        tolerance = "equal"
    if output.elements == 1 and not output.unjudged:
        line = f"it is {'not ' * output.wrong}{tolerance.replace('their tolerances', 'its tolerance')}."
    elif output.wrong:
        line = f"{output.wrong:,} of {elements} are not {tolerance}."
    else:
        line = f"all {elements} are {tolerance}."
    if output.nans:
        line += f" {output.nans:,} of them {'is' if output.nans == 1 else 'are'} NaN."
    if output.largest_error:
        line += f" The largest error is {output.largest_error:.2g}."
    if output.unjudged:
        line += f" {output.unjudged:,} more cannot be judged on these inputs."
    return f"{output.expectation}: {line}"


def _tried_fields(tried: TriedInputs) -> dict[str, Any]:
    return {"name": tried.name, "drawn": tried.drawn, "outputs": list(map(_output_fields, tried.outputs))}


def _output_fields(output: OutputCheck) -> dict[str, Any]:
    return {
        "name": output.name,
        "expect": output.expectation,
        "elements": output.elements,
        "wrong": output.wrong,
        "nans": output.nans,
        "unjudged": output.unjudged,
        "rtol": output.tolerance.rtol,
        "atol": output.tolerance.atol,
        "allows_for": output.tolerance.reason,
        "largest_error": output.largest_error,
    }
