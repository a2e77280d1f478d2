"""What became of one request, and the exit code that this earns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from fragprobe.catalog.fragment import Subject
from fragprobe.check.comparison import Comparison
from fragprobe.check.request import Request
from fragprobe.errors import CannotMeasure, FragprobeError
from fragprobe.probe.answer import Answer

if TYPE_CHECKING:
    from fragprobe.findings.acceptance import Acceptance
    from fragprobe.kernel.trace.outcome import TraceOutcome
    from fragprobe.plan.smem import banks as smem


@dataclass
class CheckResult:
    request: Request
    names_used: Mapping[str, str | int] = field(default_factory=dict)
    """The names in a claim, with what they meant."""
    comparisons: list[Comparison] = field(default_factory=list)
    banks: list[smem.BankAnalysis] = field(default_factory=list)
    traces: list[TraceOutcome] = field(default_factory=list)
    vanished: dict[str, Answer] = field(default_factory=dict)
    """By fragment@arch: the layouts of a baseline that the catalogue no longer has."""
    unmeasured: dict[Subject, CannotMeasure] = field(default_factory=dict)
    complete: bool = True
    """False if something unmeasured had been asked for."""
    errors: list[tuple[Subject | None, FragprobeError]] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        layouts_ok = all(comparison.ok for comparison in self.comparisons)
        banks_ok = all(analysis.ok for analysis in self.banks)
        trace_failed = any(outcome.result.exit_code == 1 for outcome in self.traces)
        return bool(self.vanished) or not layouts_ok or not banks_ok or trace_failed

    @property
    def exit_code(self) -> int:
        codes = [error.exit_code for _, error in self.errors]
        codes += [outcome.result.exit_code for outcome in self.traces]
        if self.failed:
            codes.append(1)
        if not self.complete:
            codes.append(CannotMeasure.exit_code)
        return worst_exit_code(codes)

    @contextmanager
    def recording_errors(self, subject: Subject | None = None) -> Iterator[None]:
        """Keep an error here, so that the other checks still run."""
        try:
            yield
        except FragprobeError as error:
            if subject and isinstance(error, CannotMeasure):
                self.unmeasured[subject] = error
                self.complete = False
            else:
                self.errors.append((subject, error))


def unused_acceptances(acceptances: Sequence[Acceptance], results: Sequence[CheckResult]) -> list[Acceptance]:
    """Those that match nothing in any trace. If one did not run to its end, there is no telling."""
    if any(result.errors for result in results if result.request.trace):
        return []
    unused = [set(outcome.result.unused_acceptances()) for result in results for outcome in result.traces]
    return [each for each in acceptances if all(each in some for some in unused)]


def worst_exit_code(exit_codes: Sequence[int]) -> int:
    """Bad input comes first, then a failed check, then one that could not be made."""
    return next((code for code in (2, 1, 3) if code in exit_codes), 0)
