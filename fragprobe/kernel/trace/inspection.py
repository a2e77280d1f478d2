"""Answer --at and --element."""

from collections.abc import Iterator
from contextlib import contextmanager

from fragprobe.errors import BadInput
from fragprobe.kernel import origins
from fragprobe.kernel.result import Result
from fragprobe.kernel.trace.execution import FinishedRun
from fragprobe.kernel.trace.inputs.sets import InputSet
from fragprobe.kernel.trace.outcome import ElementView, LineView, TraceOutcome
from fragprobe.kernel.trace.plan import TracePlan
from fragprobe.kernel.trace.views import ElementOption
from fragprobe.ptx.errors import Finding, SourceLine


def add_views(
    outcome: TraceOutcome,
    plan: TracePlan,
    inputs: InputSet,
    run: FinishedRun,
    call: origins.TracedCall,
    at: SourceLine | None,
) -> None:
    """`at` is the line of --at, with its file's full path."""
    with _keeping_findings(outcome.result):
        if at and plan.at:
            outcome.at = LineView(plan.at, origins.holdings_after(call, at))
    with _keeping_findings(outcome.result):
        if plan.element:
            outcome.element = _follow(plan.element, inputs, run, call)


def _follow(
    element: ElementOption, inputs: InputSet, run: FinishedRun, call: origins.TracedCall
) -> ElementView:
    name, position = element
    expected = float(inputs.survey.values[name][position]) if name in inputs.survey.values else None
    tensor = next(each for each in call.tensors if each.name == name)
    history = origins.history_of(call, tensor, position)
    return ElementView(str(element), float(run.values[name][position]), expected, history)


@contextmanager
def _keeping_findings(result: Result) -> Iterator[None]:
    """A picture that cannot be drawn, perhaps because of a finding, must not hide that finding."""
    try:
        yield
    except BadInput as error:
        if not result.findings:
            raise
        result.add_warning(Finding("no-view", str(error), ()))
