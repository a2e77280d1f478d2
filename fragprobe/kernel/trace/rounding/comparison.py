"""Judge each element of an output by how far the rounding that a kernel is entitled to can move it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from fragprobe.errors import BadInput
from fragprobe.kernel.trace import floats
from fragprobe.kernel.trace.expect import Expectation, evaluate, widened
from fragprobe.kernel.trace.inputs.sets import InputSet
from fragprobe.kernel.trace.operations import largest
from fragprobe.kernel.trace.rounding.arithmetic import Precision
from fragprobe.kernel.trace.rounding.bias import ENOUGH_FOR_A_MEAN, allowed_bias, find_bias
from fragprobe.kernel.trace.rounding.noise import SHORT_ACCUMULATOR_BITS, Noise
from fragprobe.kernel.trace.rounding.ties import tied_elements
from fragprobe.kernel.trace.tensors import TensorType, fits
from fragprobe.ptx.types import Array, Mask

_EVALUATIONS = 32
_MOST_EVALUATIONS = 96
"""For a few stragglers, whose errors may all have come out small by chance."""
_STRAGGLERS = 2, 1e-4
"""So many, or this share of the elements."""
_LEAST_EVALUATIONS = 4
"""To tell the user how large the tolerance is, unless the output has `_MANY` elements."""
_MANY = 1 << 16
_FOR_JUMPS = 1.125
"""Where a value jumps, as at a threshold, a kernel's jump may be a little larger than any that we saw."""
_SHARE_OF_THE_NOISE = 0.7
"""Which the errors' root mean square may reach. Rounding in every step comes to about a third."""
_REARRANGED = 16
"""In units of rounding. A kernel may use another form of the formula, whose steps are not those we see."""
_MASK = 1000
"""An output that is this many times the largest input says nothing about the size of the others."""
_FLUSHED = 2.0**-100
"""A value that a kernel flushes to zero may have been a factor of something large."""

ToWhole = Callable[[Array], Array]
_NEAREST = "to the nearest"
_DIRECTIONS: dict[str, ToWhole] = {_NEAREST: np.rint, "toward zero": np.trunc, "down": np.floor}


class Given(NamedTuple):
    """--rtol and --atol."""

    rtol: float
    atol: float
    first: InputSet
    """The set that they apply to as they stand."""


class Comparison(NamedTuple):
    is_wrong: Mask
    allowed: Array
    """The error that each element may have, before it is rounded to the output's type."""
    is_judged: Mask
    is_tested: Mask
    """Whether it is judged, and a value that is far off would fail."""
    relative_tolerance: float
    """Of the median element, as a share of its size."""
    direction: str
    """Of the rounding to the output's type. Empty if that is to the nearest."""
    bias: float = 0
    """The share by which the whole output is too large, if that is all that is wrong with it."""


class _Allowance(NamedTuple):
    """For each element, after some evaluations."""

    evaluations: int
    rounding: Any
    """What rounding may change."""
    extra: Any = 0.0
    """What --rtol and --atol allow beyond that."""
    usual: Array | None = None
    """The root mean square that errors may have. None if it is not judged."""


class Comparer:
    """Of one output, for one set of inputs."""

    def __init__(
        self, expectations: Sequence[Expectation], types: Mapping[str, TensorType], inputs: InputSet
    ) -> None:
        """The output is that of the last expectation. `types` are those of all tensors."""
        self._expectations, self._types, self._inputs = expectations, types, inputs
        self._name, self._type = expectations[-1].output.name, expectations[-1].output.type
        self.expected = inputs.survey.values[self._name]
        self._sizes = np.abs(self.expected.astype(np.float64))
        self._fits = fits(self.expected, self._type)
        self._is_judged = ~tied_elements(expectations, inputs.contents, inputs.survey)
        if inputs.drawn and self._type.is_integer:
            self._is_judged &= self._fits
        elif inputs.drawn and not any(re.search(r"\bnan\b", each.text) for each in expectations):
            self._is_judged &= ~np.isnan(self.expected)  # our inputs lie outside what --expect defines

    def compare(self, got: Array, precision: Precision, given: Given | None = None) -> Comparison:
        got = widened(got)
        with np.errstate(all="ignore"):
            # More evaluations would only widen the tolerances, so they stop once every element passes.
            for count, rounding, extra, usual in self._allowances(got, precision, given):
                if usual is not None and self._exceed_together(got, rounding, usual):
                    rounding = np.minimum(rounding, usual)
                is_beyond = self._is_judged & ~np.isinf(rounding)
                is_beyond &= ~(np.abs(got - self.expected) <= rounding + extra) if given else True
                is_wrong = is_beyond & self._outside(got, rounding, _NEAREST)
                few = max(_STRAGGLERS[0], _STRAGGLERS[1] * got.size)
                if not is_wrong.any() or (count >= _EVALUATIONS and is_wrong.sum() > few):
                    break
            directions = self._other_directions() if is_wrong.any() and not given else ()
            fitting = (
                each for each in directions if not (is_beyond & self._outside(got, rounding, each)).any()
            )
            direction = next(fitting, "")
            is_judged = self._is_judged & ~np.isinf(rounding)
            is_tested = is_judged & self._fits & (rounding <= np.maximum(self._sizes, self._usual_size) / 2)
            allowed = np.broadcast_to(rounding + extra, got.shape)
            is_typical = is_tested & (self._sizes * _MASK >= self._usual_size)
            relative = _median(allowed[is_typical] / self._sizes[is_typical])
            is_wrong &= not direction
            bias = 0.0 if given or is_wrong.any() else self._bias(got, precision, is_judged / allowed)
            if bias:
                is_wrong = is_judged & ((got - self.expected) / self.expected / bias > 1 / 2)
        return Comparison(is_wrong, allowed, is_judged, is_tested, relative, direction, bias)

    def _bias(self, got: Array, precision: Precision, weights: Array) -> float:
        allowed = allowed_bias(precision, self._type)
        if allowed is None or not self._inputs.is_unsaturated:
            return 0.0
        noisy = (self._noisy(precision, seed) for seed in range(_EVALUATIONS))
        return find_bias(got, self.expected, weights * self._fits, allowed, noisy)

    def _allowances(self, got: Array, precision: Precision, given: Given | None) -> Iterator[_Allowance]:
        if given and given.first is self._inputs:
            sizes = np.where(np.isfinite(self._sizes), self._sizes, 0)
            yield _Allowance(0, 0.0, given.atol + given.rtol * sizes)
            return
        if (got == self.expected).all():
            yield _Allowance(0, 0.0)
            return
        floor, moved, squares = self._floor(precision), np.zeros(got.shape), np.zeros(got.shape)
        judges_together = self._errs_independently(precision)
        count = 1 if self._is_exact(precision) else _MOST_EVALUATIONS
        for seed in range(count):
            if count > 1:
                distances = self._moved(precision, seed)
                np.maximum(moved, distances, out=moved)
                squares += distances**2 if judges_together else 0
            if seed + 1 >= min(count, _LEAST_EVALUATIONS if got.size < _MANY else 1):
                usual = None
                if judges_together:
                    usual = _SHARE_OF_THE_NOISE * np.sqrt(squares / (seed + 1)) + floor
                extra = self._scaled(given, moved) if given else 0.0
                yield _Allowance(seed + 1, _FOR_JUMPS * moved + floor, extra, usual)

    def _errs_independently(self, precision: Precision) -> bool:
        """Whether it has narrow steps that err as the noise does.

        Truncation, a long sum and inputs with few values may all err in one direction.
        """
        narrowing = precision.narrowing
        if narrowing is None or self._type.is_integer:
            return False
        return precision.rounds_to_nearest and isfinite(narrowing.roundings) and self._inputs.is_varied

    def _exceed_together(self, got: Array, rounding: Array, usual: Array) -> bool:
        """A narrow type's tolerance hides a small wrong scale in each element, but not in all at once."""
        gaps = floats.gaps(self.expected, self._type.name)
        errors, limits = np.abs(got - self.expected), rounding + gaps
        counts = self._is_judged & self._fits & np.isfinite(limits) & (errors <= limits)
        if counts.sum() < ENOUGH_FOR_A_MEAN:
            return False
        allowed = (usual / limits) ** 2 + (gaps / limits) ** 2 / 3  # room for the output's own rounding
        return bool(np.sum((errors / limits) ** 2, where=counts) > np.sum(allowed, where=counts))

    def _noisy(self, precision: Precision, seed: int) -> Array:
        noise = Noise(precision, self._types, bool(self._inputs.survey.factors), seed)
        try:
            return evaluate(self._expectations, self._inputs.contents, noise)[self._name]
        except BadInput:  # as when a disturbed value became an index
            return self.expected

    def _moved(self, precision: Precision, seed: int) -> Any:
        """Infinite where the errors leave an element undefined."""
        values = self._noisy(precision, seed)
        distances = np.where(values == self.expected, 0.0, np.abs(values - self.expected))
        return np.where(np.isnan(distances), np.where(np.isnan(self.expected), 0, np.inf), distances)

    def _is_exact(self, precision: Precision) -> bool:
        """Whether every value on the way is a whole number that the kernel's types hold."""
        survey, narrowing = self._inputs.survey, precision.narrowing
        bits = floats.precision(narrowing.type if narrowing else precision.base)
        if precision.has_short_accumulator:
            bits = min(bits, SHORT_ACCUMULATOR_BITS)
        factors_fit = max(survey.factors, default=0) <= 2 ** floats.precision(
            precision.factors or precision.base
        )
        steps_fit = max(survey.largest_step, survey.largest_sum) <= 2**bits
        return not survey.has_arithmetic or (survey.is_whole and factors_fit and steps_fit)

    def _floor(self, precision: Precision) -> Any:
        sizes = np.where(np.isfinite(self._sizes), self._sizes, 0)
        floor = floats.unit("tf32") * sizes if self._type.name == "tf32" else 0.0  # it may be rounded, or not
        if not self._inputs.survey.has_arithmetic or self._type.is_integer:
            return floor
        unit = floats.unit(precision.base)
        flushed = max(floats.least_normal(precision.base), min(_FLUSHED, unit * largest(sizes)))
        usual = min(self._usual_size, self._inputs.size)
        return floor + _REARRANGED * unit * np.maximum(sizes, usual) + flushed

    @cached_property
    def _usual_size(self) -> float:
        """The root mean square, without the masks."""
        sizes = self._sizes[self._sizes < _MASK * self._inputs.size]
        return float(np.sqrt(np.mean(sizes**2))) if sizes.size else self._inputs.size

    def _scaled(self, given: Given, moved: Array) -> Any:
        """The user did not choose this set's scale. An element that nearly cancels counts as large as
        one that rounding moves as far, and --atol grows with the outputs.
        """
        sizes = np.where(np.isfinite(self._sizes), self._sizes, 0)
        share = _median(moved / sizes)
        uncancelled = np.maximum(sizes, np.where(np.isinf(moved), 0, moved) / share) if share else sizes
        first = _median(np.abs(given.first.survey.values[self._name] * 1.0))
        growth = _median(sizes) / first if first and not self._type.is_integer else 1
        return given.atol * max(growth, 1) + given.rtol * uncancelled

    def _outside(self, got: Array, allowed: Any, direction: str) -> Mask:
        """Whether no value that is within `allowed` of the expected one rounds to what the kernel gave."""
        expected, name, to_whole = self.expected, self._type.name, _DIRECTIONS[direction]
        if self._type.is_integer and expected.dtype.kind == "i":
            return np.asarray((got != expected) & ~(np.abs(got * 1.0 - expected) < allowed))
        least, greatest = expected - allowed, expected + allowed
        if self._type.is_integer and direction == _NEAREST:  # a half may go either way
            least, greatest = np.ceil(least - 0.5), np.floor(greatest + 0.5)
        elif self._type.is_integer:
            least, greatest = to_whole(least), to_whole(greatest)
        else:
            name, limit = "f32" if name == "tf32" else name, self._type.limits[1]
            least, greatest = (floats.rounded(each, name, to_whole) for each in (least, greatest))
            # What is too large for the type overflows, or saturates.
            got = np.where(np.isnan(got) & (name == "e4m3") & ~self._fits, expected, got)
            least = np.where(least < -limit, -np.inf, np.minimum(least, limit))
            greatest = np.where(greatest > limit, np.inf, np.maximum(greatest, -limit))
            if name not in ("e4m3", "e5m2"):  # an infinity that is meant is no overflow
                least, greatest = (np.where(np.isinf(expected), expected, each) for each in (least, greatest))
        is_inside = (least <= got) & (got <= greatest)
        return np.asarray(~(is_inside | (np.isnan(got) & np.isnan(expected))))

    def _other_directions(self) -> Sequence[str]:
        """If --expect does not say how the output is rounded, all elements must be rounded alike."""
        if self._type.is_integer:
            expected = self.expected[self._is_judged]
            is_rounded = self._inputs.survey.has_rounding and (np.rint(expected) == expected).all()
            return ("toward zero", "down") if expected.dtype.kind == "f" and not is_rounded else ()
        return ("toward zero",) if self._type.name in ("f16", "bf16") else ()


def _median(values: Array) -> float:
    """Of those that are finite and not zero. A sample will do."""
    chosen = values[np.isfinite(values) & (values != 0)]
    return float(np.median(chosen[:: 1 + chosen.size // _MANY])) if chosen.size else 0.0
