"""Judge whether a set of inputs is too large or too small to test a kernel."""

from collections.abc import Mapping, Sequence, Set

import numpy as np

from fragprobe.kernel.trace import floats
from fragprobe.kernel.trace.expect import Expectation
from fragprobe.kernel.trace.inputs.survey import Survey
from fragprobe.kernel.trace.operations import largest
from fragprobe.kernel.trace.rounding.arithmetic import Precision
from fragprobe.kernel.trace.tensors import fits

Flaws = tuple[float, ...]
"""Why a set tests less than it might, from the worst reason. The less, the better."""

_MOST_CLIPPED = 0.6
_ROOM_FOR_PARTIAL_SUMS = 2
_ROOM_ABOVE_UNDERFLOW = 16


class Scales:
    def __init__(
        self, expectations: Sequence[Expectation], precisions: Mapping[str, Precision], stored: Set[str]
    ) -> None:
        """`stored` names the types of all tensors."""
        self._types = {each.output.name: each.output.type for each in expectations}
        self._precisions, self._stored = precisions, stored

    def flaws_of_fractions(self, survey: Survey) -> Flaws:
        return self._misfits(survey), int(10 * survey.saturated), survey.clipped > _MOST_CLIPPED

    def flaws_of_large(self, survey: Survey) -> Flaws:
        """Without tensor cores, nothing says that logits are wider than the output. So they stay where
        rounding to its type changes a weight by a small part, and the result is still decided.
        """
        limits = [
            2.0 ** (floats.precision(kind.name) - 2)
            for name, kind in self._types.items()
            if kind.name in ("f16", "bf16") and not self._precisions[name].has_tensor_cores
        ]
        return self._misfits(survey), any(survey.largest_logit > limit for limit in limits)

    def flaws_of_tiny(self, survey: Survey) -> Flaws:
        sizes = [
            (largest(survey.values[name]), kind.name)
            for name, kind in self._types.items()
            if not kind.is_integer
        ]
        sizes += [(survey.least_factor, "f16") for each in self._precisions.values() if each.factors == "f16"]
        has_bytes = any(
            each.factors not in (None, "f16", "bf16", "tf32") for each in self._precisions.values()
        )
        underflows = any(size < _ROOM_ABOVE_UNDERFLOW * floats.least_normal(name) for size, name in sizes)
        return self._misfits(survey), underflows or has_bytes

    def _misfits(self, survey: Survey) -> float:
        """The outputs that are too large for their type. All count if something on the way is."""
        count = 0
        for name, kind in self._types.items():
            values = survey.values[name]
            if self._overflows(survey, self._precisions[name]) or (
                survey.has_overflow and not kind.is_integer
            ):
                count += values.size
            else:
                count += int(np.count_nonzero(~fits(values, kind)))
        return count

    def _overflows(self, survey: Survey, precision: Precision) -> bool:
        if precision.factors and max(survey.factors, default=0) > floats.greatest(precision.factors):
            return True
        narrowing = precision.narrowing
        # Only tensors of a type show that the data stay within its range.
        rounds_sums = narrowing and narrowing.type in self._stored and (narrowing.is_sum or survey.factors)
        sums = narrowing.type if narrowing and rounds_sums else precision.base
        return _ROOM_FOR_PARTIAL_SUMS * survey.largest_sum > floats.greatest(sums)
