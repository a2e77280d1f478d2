"""The output of `check` as JSON. docs/formats.md lists the keys."""

from collections.abc import Iterator, Sequence
from typing import Any

from fragprobe.catalog.complex_fragments import caveats
from fragprobe.check.comparison import Comparison
from fragprobe.check.result import CheckResult
from fragprobe.findings.acceptance import Acceptance
from fragprobe.findings.kinds import UNUSED_ACCEPT
from fragprobe.layout import Element
from fragprobe.report import text
from fragprobe.report.check import claim, words


def fields(results: Sequence[CheckResult], unused: Sequence[Acceptance]) -> dict[str, list[dict[str, Any]]]:
    lists: dict[str, list[dict[str, Any]]] = {
        "results": [],
        "banks": [],
        "traces": [],
        "unmeasured": [],
        "errors": [],
        "warnings": [
            {"kind": UNUSED_ACCEPT, "message": each.unused_warning(), "accept": each._asdict()}
            for each in unused
        ],
    }
    for result in results:
        request = result.request
        name = {"name": request.entry.name} if request.entry else {}
        binding = {"binding": result.names_used} if request.expressions() else {}
        for layout in [*map(_comparison, result.comparisons), *_vanished(result)]:
            lists["results"].append({**name, **layout, "against": request.kind, **binding})
        if result.banks:
            from fragprobe.report.smem import banks

            lists["banks"] += [{**name, **banks.fields(analysis)} for analysis in result.banks]
        for outcome in result.traces:
            from fragprobe.report.kernel import trace

            lists["traces"].append({**name, **trace.fields(outcome)})
        for subject, reason in result.unmeasured.items():
            lists["unmeasured"].append({**name, **text.identity(subject), "reason": str(reason)})
        for concerned, error in result.errors:
            identity = text.identity(concerned) if concerned else {}
            lists["errors"].append({**name, **identity, "reason": str(error)})
    return lists


def _comparison(comparison: Comparison) -> dict[str, Any]:
    own = {
        **text.identity(comparison.subject),
        "ok": comparison.ok,
        "wrong": comparison.wrong,
        "total": comparison.total,
        "diagnosis": comparison.diagnosis,
        "evidence": comparison.evidence._asdict(),
        "warnings": list(comparison.warnings),
        "notes": caveats(comparison.subject.fragment.name),
    }
    if comparison.repeat:
        own["repeat"] = comparison.repeat._asdict()
    if block := comparison.block:
        own["block"] = {"shape": block.threads.block, "wrong_groups": block.wrong_groups}
    if comparison.changed_facts:
        own["changed_facts"] = list(comparison.changed_facts)
    if not comparison.ok:
        own |= _wrong_slots(comparison) if comparison.wrong_owners is None else _wrong_elements(comparison)
        own["correction"] = list(comparison.correction)
    return own


def _wrong_slots(comparison: Comparison) -> dict[str, Any]:
    coverage = comparison.coverage()
    return {
        "examples": [
            {**owner._asdict(), "claimed": _pair(claimed), "actual": _pair(actual)}
            for owner, actual, claimed in claim.examples(comparison)
        ],
        "reached": coverage.elements - len(coverage.holes),
        "holes": len(coverage.holes),
        "overlaps": len(coverage.overlaps),
        "outside": len(coverage.outside),
    }


def _wrong_elements(comparison: Comparison) -> dict[str, Any]:
    return {
        "examples": [
            {"row": element.row, "col": element.col, "claimed": claimed, "actual": actual}
            for element, actual, claimed in claim.inverse_examples(comparison)
        ]
    }


def _pair(element: Element | None) -> Sequence[int] | None:
    return element and element[:2]


def _vanished(result: CheckResult) -> Iterator[dict[str, Any]]:
    """A layout that no longer exists counts as wrong in every slot."""
    for key, answer in result.vanished.items():
        name, _, arch = key.rpartition("@")
        slots = sum(1 for _ in answer.layout.held())
        yield {
            "fragment": name,
            "arch": arch,
            "ok": False,
            "wrong": slots,
            "total": slots,
            "diagnosis": words.VANISHED,
            "evidence": None,
            "warnings": [],
            "notes": [],
        }
