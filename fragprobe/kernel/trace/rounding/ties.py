"""Find the elements that depend on a choice between equal values, which a kernel may make freely."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fragprobe.errors import BadInput
from fragprobe.kernel.trace import floats
from fragprobe.kernel.trace.expect import Expectation, evaluate
from fragprobe.kernel.trace.inputs.survey import Survey
from fragprobe.kernel.trace.operations import Evaluator, Kind, Operation, is_float
from fragprobe.ptx.types import Array, Mask

_EVALUATIONS = 16
"""Enough for the middle one of three equal values to move at least once."""
_NUDGE = 1e-12
_JUMP = 1e-8


def tied_elements(expectations: Sequence[Expectation], contents: Mapping[str, Array], survey: Survey) -> Mask:
    """Of the last expectation's output."""
    name = expectations[-1].output.name
    expected = survey.values[name]
    is_tied = np.zeros(expected.shape, np.bool_)
    for seed in range(_EVALUATIONS if survey.has_choice or survey.has_cutoff else 0):
        breaker = _TieBreaker(seed)
        # Values that are compared with the k-th largest of themselves must differ from the start.
        nudged = (
            {key: breaker.nudged(values) for key, values in contents.items()}
            if survey.has_cutoff
            else contents
        )
        with suppress(BadInput):
            values = evaluate(expectations, nudged, breaker)[name]
            is_tied |= ~np.isclose(values, expected, _JUMP, _JUMP, equal_nan=True)
    return is_tied


class _TieBreaker(Evaluator):
    """The first two seeds prefer the first and the last of equal values, and the others choose at random."""

    def __init__(self, seed: int) -> None:
        self._seed, self._random = seed, np.random.default_rng(seed)

    def perform(self, operation: Operation) -> Any:
        is_stable = operation.options.get("stable") or operation.options.get("kind") == "stable"
        if operation.kind == Kind.CHOICE and not is_stable:
            operation = operation.on(
                self._ranks(np.asarray(operation.arguments[0])), *operation.arguments[1:]
            )
        return operation.compute()

    def nudged(self, values: Array) -> Array:
        is_integer = values.dtype.kind in "biu"
        return (
            values if is_integer else values.astype(np.float64) + _NUDGE * self._random.random(values.shape)
        )

    def _ranks(self, values: Array) -> Array:
        """All different, and in the order of the values."""
        places = np.arange(values.size)
        preference = (
            (places, -places)[self._seed] if self._seed < 2 else self._random.permutation(values.size)
        )
        if is_float(values):  # those that differ only by float64's own rounding are equal
            underflows = np.abs(values) < floats.least_normal("f32")  # as most of a sharp softmax does
            digits, exponents = np.frexp(np.where(underflows, 0, values))
            values = np.ldexp(np.round(digits, 12), exponents)
        ranks = np.empty(values.size, np.int64)
        ranks[np.lexsort((preference, values.ravel()))] = places
        return ranks.reshape(values.shape)
