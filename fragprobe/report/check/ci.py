"""Checks as CI systems read them: JUnit XML and GitHub annotations."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fragprobe.check.request import Request
from fragprobe.check.result import CheckResult
from fragprobe.findings.acceptance import Acceptance
from fragprobe.report import text
from fragprobe.report.check import claim, words

_MOST_ANNOTATIONS = 10  # of one step and level, that GitHub shows


class CiWarning(NamedTuple):
    text: str
    file: str | None
    line: int | None


class CiCase(NamedTuple):
    """One outcome, of any kind of check."""

    suite: str
    name: str
    status: str
    """passed, or JUnit's word: failure, error or skipped."""
    summary: str
    detail: str
    file: str | None = None
    line: int | None = None
    warnings: Sequence[CiWarning] = ()


def cases(result: CheckResult, executor: str) -> Iterator[CiCase]:
    request = result.request
    about = words.compared_with(result, executor)
    suite, file, line = _origin(request)

    def case(name: object, status: str, summary: str, detail: str = "") -> CiCase:
        return CiCase(suite, str(name), status, summary.partition("\n")[0], detail or summary, file, line)

    for comparison in result.comparisons:
        summary = claim.verdict(comparison)
        if comparison.diagnosis:
            summary += f": {comparison.diagnosis}"
        status = "passed" if comparison.ok else "failure"
        yield case(comparison.subject, status, summary, claim.plain(comparison, about))
    for name, ok, outcome in words.bank_outcomes(result):
        yield case(name, "passed" if ok else "failure", outcome)
    for trace in result.traces:
        from fragprobe.report.kernel import trace as render

        status = {0: "passed", 1: "failure"}.get(trace.result.exit_code, "error")
        name = f"{trace.request.files[0]}@{trace.result.arch}"
        warnings = [CiWarning(said, *(at or (file, line))) for said, at in render.other_warnings(trace)]
        found = case(name, status, render.headline(trace), render.table(trace))._replace(warnings=warnings)
        place = render.first_place(trace)
        yield found._replace(file=place.file, line=place.line) if place else found
    for key in result.vanished:
        yield case(key, "failure", words.VANISHED)
    for subject, reason in result.unmeasured.items():
        yield case(subject, "skipped" if result.complete else "error", f"Not measured: {reason}")
    for concerned, error in result.errors:
        yield case(concerned or suite, "error", str(error))


def unused_acceptance(acceptance: Acceptance) -> CiCase:
    warning = CiWarning(acceptance.unused_warning(), acceptance.config, acceptance.config_line)
    return CiCase("accept", str(acceptance), "skipped", warning.text, *warning, [warning])


def _origin(request: Request) -> tuple[str, str | None, int | None]:
    """The name of a request's test suite, and the file and line to which its failures should point."""
    if request.entry:
        return request.entry
    python_file = request.python.rpartition(":")[0] if request.python else None
    return request.kind, request.header or request.baseline or python_file, None


def junit(cases: Sequence[CiCase]) -> str:
    """It keeps to the schema of Jenkins's xUnit plugin, but for a test's file, which GitLab shows."""
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    def counts(some: Sequence[CiCase]) -> dict[str, str]:
        found = Counter(case.status for case in some)
        return {
            "tests": str(len(some)),
            "failures": str(found["failure"]),
            "errors": str(found["error"]),
        }

    suites: dict[str, list[CiCase]] = {}
    for case in cases:
        suites.setdefault(case.suite, []).append(case)
    root = Element("testsuites", counts(cases), name="fragprobe")
    for name, some in suites.items():
        skipped = sum(case.status == "skipped" for case in some)
        suite = SubElement(root, "testsuite", counts(some), skipped=str(skipped), name=name)
        for case in some:
            test = SubElement(suite, "testcase", classname=name, name=case.name)
            if case.file:
                test.set("file", case.file)
            if case.status == "passed":
                SubElement(test, "system-out").text = case.detail
            else:
                SubElement(test, case.status, message=case.summary).text = case.detail
            if case.warnings:
                SubElement(test, "system-err").text = "\n".join(each.text for each in case.warnings)
    indent(root)
    # XML has no way at all to write these characters.
    body = re.sub("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]", "?", tostring(root, encoding="unicode"))
    body = body.replace("::", ":&#58;").replace("##[", "##&#91;")  # it may be written into GitHub's log
    return f'<?xml version="1.0" encoding="utf-8"?>\n{body}\n'


def annotations(cases: Sequence[CiCase], workspace: str) -> Iterator[str]:
    """Workflow commands, one a line. GitHub wants paths from the root of the repository."""
    bad = [case for case in cases if case.status in ("failure", "error")]
    bad.sort(key=lambda case: case.status != "failure")
    yield from _commands("error", "problem", bad, workspace)
    warned = {  # once for all architectures
        each: case._replace(detail=each.text, file=each.file, line=each.line)
        for case in cases
        for each in case.warnings
    }
    yield from _commands("warning", "warning", list(warned.values()), workspace)


def _commands(level: str, noun: str, cases: Sequence[CiCase], workspace: str) -> Iterator[str]:
    shown = cases if len(cases) <= _MOST_ANNOTATIONS else cases[: _MOST_ANNOTATIONS - 1]
    for case in shown:
        file = case.file and os.path.relpath(case.file, workspace)
        title = ": ".join(dict.fromkeys(["fragprobe", case.suite, case.name]))
        given = {"file": file, "line": case.line, "title": title}
        properties = ",".join(f"{key}={_escape(str(value), ':,')}" for key, value in given.items() if value)
        yield f"::{level} {properties}::{_escape(case.detail)}"
    if rest := len(cases) - len(shown):
        yield f"::{level} title=fragprobe::The log has {text.count(rest, f'more {noun}')}."


def _escape(value: str, also: str = "") -> str:
    return re.sub(f"[%\r\n{also}]", lambda found: f"%{ord(found[0]):02X}", value)
