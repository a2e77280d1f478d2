"""Compare the outputs with what is expected, and report the causes of those that are wrong."""

from functools import partial
from math import floor, log10, prod

import numpy as np

from fragprobe.errors import BadInput, CannotMeasure
from fragprobe.kernel import origins
from fragprobe.kernel.result import Result
from fragprobe.kernel.trace import floats
from fragprobe.kernel.trace.execution import FinishedRun
from fragprobe.kernel.trace.expect import Expectation, inputs_behind, widened
from fragprobe.kernel.trace.inputs.sets import InputSet
from fragprobe.kernel.trace.outcome import CONTENTS_ADVICE, OutputCheck, Tolerance
from fragprobe.kernel.trace.plan import TracePlan
from fragprobe.kernel.trace.rounding.arithmetic import Arithmetic, Precision, plain_precision
from fragprobe.kernel.trace.rounding.comparison import Comparer, Comparison, Given
from fragprobe.kernel.trace.tensors import TensorOption, TensorType
from fragprobe.ptx.errors import Finding, Site
from fragprobe.ptx.types import Array, Mask


class Judge:
    """Of every set of inputs in one trace."""

    def __init__(self, plan: TracePlan, arithmetic: Arithmetic, result: Result) -> None:
        self._plan, self._arithmetic, self._result = plan, arithmetic, result
        self._types = {each.name: each.type for each in plan.tensors}
        rtol, atol = plan.request.rtol, plan.request.atol
        self._given = (
            None if rtol is None and atol is None else Given(rtol or 0, atol or 0, plan.inputs.first)
        )
        has_products = bool(plan.inputs.first.survey.factors)
        outputs = [each.output for each in plan.expectations]
        self.precisions = {
            each.name: arithmetic.entitled(each.type, prod(each.shape), has_products) for each in outputs
        }
        """What each output is entitled to."""
        self._tested: dict[str, set[float]] = {each.name: set() for each in outputs}
        """The least and the greatest expected value that each set has tested."""
        self._changed: set[str] = set()

    def judge(self, inputs: InputSet, run: FinishedRun, call: origins.TracedCall) -> list[OutputCheck]:
        """The result gets a finding for each wrong output, and a warning for each input that changed."""
        named = {tensor.name: tensor for tensor in call.tensors}
        checks, unexplained = [], []
        for expectation in self._plan.expectations:
            output, got = expectation.output, run.values[expectation.output.name]
            comparer = Comparer(self._plan.expectations_up_to(output.name), self._types, inputs)
            precision = plain_precision(output.type) if self._given else self.precisions[output.name]
            comparison = comparer.compare(got, precision, self._given)
            is_unwritten = run.never_written(output)
            is_wrong = comparison.is_wrong | is_unwritten
            tolerance = self._tolerance(comparison, precision, inputs, output.type)
            checks.append(_summary(expectation, comparer.expected, got, comparison, is_unwritten, tolerance))
            self._note_tested(expectation, comparer.expected[comparison.is_tested])
            if not is_wrong.any():
                continue
            expected_with = partial(self._plan.expected_with, output.name, inputs.contents)
            wrong = origins.WrongOutput(named[output.name], is_wrong, comparer.expected, got, expected_with)
            if comparison.bias and not is_unwritten.any():
                self._result.add_finding(_wrong_scale(call, wrong, comparison.bias, precision))
            elif not is_unwritten.any() and (finding := self._too_narrow(expectation, comparer, wrong)):
                self._result.add_finding(finding)
            else:
                unexplained.append(wrong)
        _report_causes(call, unexplained, self._result)
        self._warn_of_changed_inputs(inputs, run, call)
        return checks

    def require_tests(self) -> None:
        """Raises `BadInput` if the sets so far have tested nothing of some output."""
        behind = inputs_behind(self._plan.expectations)
        for expectation in self._plan.expectations:
            output, inputs = expectation.output, sorted(behind[expectation.output.name])
            values = self._tested[output.name]
            if not values:
                problem = (
                    f"each expected value is NaN, too large for {output.type.name}, "
                    "or left open by a tie or by rounding"
                )
            elif len(values) == 1 and self._plan.inputs.first.drawn.keys() & inputs:
                problem = f"every element is expected to be {next(iter(values)):g}"
            else:
                continue
            advice = (
                f" Give {' and '.join(inputs)} contents that suit it. {CONTENTS_ADVICE}" if inputs else ""
            )
            raise BadInput(
                f"--expect {expectation.text!r:.120} tests nothing: on the inputs tried, {problem}.{advice}"
            )

    def _note_tested(self, expectation: Expectation, values: Array) -> None:
        if values.size:
            kind, ends = expectation.output.type, np.array([values.min(), values.max()]) * 1.0
            stored = np.rint(ends) if kind.is_integer else floats.rounded(ends, kind.name)
            self._tested[expectation.output.name].update(stored.tolist())

    def _tolerance(
        self, comparison: Comparison, precision: Precision, inputs: InputSet, output: TensorType
    ) -> Tolerance:
        if self._given:
            reason = "as given" if inputs is self._given.first else "as given, and scaled to these inputs"
            return Tolerance(self._given.rtol, self._given.atol, reason, is_given=True)
        reason = str(precision)
        if output.name != precision.base:
            reason += f", before rounding to {output.name} {comparison.direction}".rstrip()
        return Tolerance(comparison.relative_tolerance, 0, reason)

    def _too_narrow(
        self, expectation: Expectation, comparer: Comparer, wrong: origins.WrongOutput
    ) -> Finding | None:
        """If the errors are just those of a type that the kernel uses, and should not."""
        output, entitled = expectation.output, self.precisions[expectation.output.name]
        coarser = (
            [] if self._given else self._arithmetic.too_narrow(output.type, prod(output.shape), entitled)
        )
        for precision in coarser:
            comparison = comparer.compare(wrong.actual, precision)
            if not comparison.is_wrong.any():
                headline, name, site = _describe_loss(output, entitled, precision)
                rtol = _round_up(max(2 * comparison.relative_tolerance, 8 * floats.unit(name)))
                advice = f"The errors are those of {name}."
                if rtol < 1:  # a greater one would allow anything
                    advice += f" If that is meant, --rtol {rtol:g} allows it."
                message = "\n".join((headline, origins.describe_values(wrong), advice))
                return Finding("wrong-result", message, (site,), int(wrong.is_wrong.sum()))
        return None

    def _warn_of_changed_inputs(self, inputs: InputSet, run: FinishedRun, call: origins.TracedCall) -> None:
        """Other tensors without an --expect may be workspaces, or outputs that nobody asked about."""
        read = frozenset().union(*inputs_behind(self._plan.expectations).values())
        for tensor in call.tensors:
            if tensor.name in read - self._tested.keys() - self._changed:
                before, after = inputs.contents[tensor.name], run.values[tensor.name]
                is_changed: Mask = before.view(f"u{before.itemsize}") != after.view(f"u{after.itemsize}")
                if count := int(is_changed.sum()):
                    self._changed.add(tensor.name)
                    message = (
                        f"The call changed {count:,} of the {tensor.size:,} elements of the input "
                        f"{tensor.name}. If that is meant, give it an --expect of its own."
                    )
                    sites = origins.stores_to(call, tensor, is_changed)
                    self._result.add_warning(Finding("changed-input", message, sites, count))


def _describe_loss(output: TensorOption, entitled: Precision, actual: Precision) -> tuple[str, str, Site]:
    """A headline, the type whose errors the output has, and the line at fault."""
    if entitled.factors and entitled.split is not None and actual.split is None:
        headline = (
            f"the kernel splits a factor in two, but is no more exact than with plain {entitled.factors}"
        )
        return headline, entitled.factors, Site("subtraction", entitled.split)
    narrowing = actual.narrowing
    assert narrowing
    if narrowing == entitled.narrowing:
        headline = f"the kernel rounds the scores of a softmax to {narrowing.type}, unlike their inputs"
    else:
        action = "accumulates in" if narrowing.is_sum else "rounds its steps to"
        headline = (
            f"the kernel {action} {narrowing.type}, which is narrower than {output.name}'s {output.type.name}"
        )
    return headline, narrowing.type, Site("sum" if narrowing.is_sum else "rounding", narrowing.stack)


def _wrong_scale(
    call: origins.TracedCall, wrong: origins.WrongOutput, bias: float, precision: Precision
) -> Finding:
    lines = (
        f"as a whole, {wrong.tensor.name} is {abs(bias):.1%} too {'large' if bias > 0 else 'small'}",
        origins.describe_values(wrong),
        f"Rounding to {precision.factors} may move each element that far, but not all in one direction.",
    )
    sites = origins.stores_to(call, wrong.tensor, wrong.is_wrong)
    return Finding("wrong-result", "\n".join(lines), sites, int(wrong.is_wrong.sum()))


def _summary(
    expectation: Expectation,
    expected: Array,
    got: Array,
    comparison: Comparison,
    is_unwritten: Mask,
    tolerance: Tolerance,
) -> OutputCheck:
    values, is_wrong = widened(got) * 1.0, comparison.is_wrong | is_unwritten
    with np.errstate(all="ignore"):
        errors = np.abs(values - expected)
    is_counted = np.isfinite(errors) & (is_wrong if is_wrong.any() else comparison.is_judged)
    return OutputCheck(
        expectation.output.name,
        expectation.text,
        got.size,
        int(is_wrong.sum()),
        int((comparison.is_wrong & ~is_unwritten & np.isnan(values)).sum()),
        int((~comparison.is_judged & ~is_wrong).sum()),
        tolerance,
        float(errors.max(where=is_counted, initial=0)),
    )


def _round_up(number: float) -> float:
    """To one, two or five times a power of ten."""
    power = 10.0 ** floor(log10(number))
    return next(digit * power for digit in (1, 2, 5, 10) if digit * power >= number)


def _report_causes(call: origins.TracedCall, outputs: list[origins.WrongOutput], result: Result) -> None:
    try:
        causes = origins.explain(call, outputs)
    except CannotMeasure as error:  # the verdict stands without its explanation
        result.error = error
        causes = [_unexplained(output) for output in outputs]
    # A wrong index comes before a race or an unwritten value, which may only follow from it.
    others, result.findings = result.findings, []
    for cause in causes:
        if not cause.is_wrong_index:
            result.findings += others
            others = []
        result.add_finding(cause.finding)
    result.findings += others


def _unexplained(output: origins.WrongOutput) -> origins.Cause:
    count = int(output.is_wrong.sum())
    message = f"{count:,} of the {output.is_wrong.size:,} elements of {output.tensor.name} are wrong."
    return origins.Cause(Finding("wrong-result", message, (), count), is_wrong_index=False)
