"""Choose each set of inputs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from fragprobe.errors import BadInput
from fragprobe.kernel.trace.expect import Expectation, inputs_behind, pure_outputs, widened
from fragprobe.kernel.trace.inputs import domains, values
from fragprobe.kernel.trace.inputs.corners import CORNERS, Case, Corner
from fragprobe.kernel.trace.inputs.domains import FloatDomain, Range
from fragprobe.kernel.trace.inputs.given import given_contents
from fragprobe.kernel.trace.inputs.scales import Flaws, Scales
from fragprobe.kernel.trace.inputs.survey import Survey
from fragprobe.kernel.trace.inputs.uses import Uses
from fragprobe.kernel.trace.inputs.values import Drawn
from fragprobe.kernel.trace.operations import largest
from fragprobe.kernel.trace.rounding.arithmetic import Precision
from fragprobe.kernel.trace.tensors import TensorOption
from fragprobe.ptx.types import Array

GIVEN, SMALL_INTEGERS = "the given contents", "small integers"
_FRACTIONS, _LARGE, _TINY = "fractions", "large values", "tiny values"

_FRACTION_SCALES = tuple(2.0**-power for power in (0, 1, 2, 3, 4, 6, 8, 10, 12, 14))
_LARGE_SCALES = tuple(2.0**power for power in (10, 8, 7, 6, 5, 4, 3, 2))
"""Far enough for exp to overflow f32, and a square f16. No right kernel overflows f32 on them."""
_TINY_SCALES = tuple(2.0**-power for power in (9, 7, 5, 3))
_FEWER_BITS = (48, 30, 24, 20, 15, 12, 10, 7, 6, 5, 4, 3, 2)
_MODEST_BITS = 15
"""For a wide integer that is added to others, which would vanish beside more."""
_USUAL_SIZE = 4
_SIGNED = (FloatDomain.ANY, FloatDomain.NOT_ZERO, FloatDomain.WITHIN_ONE)
_MOST_ENDS = 400
"""How many ends of offsets are tried, or combinations of them."""


class InputSet(NamedTuple):
    name: str
    drawn: Mapping[str, Drawn]
    """The tensors whose contents the user left to us."""
    contents: Mapping[str, Array]
    """Of all tensors but those that start unwritten."""
    survey: Survey
    size: float = _USUAL_SIZE
    """About the largest magnitude of a drawn float."""

    @property
    def is_varied(self) -> bool:
        """Whether its values are known to be all different, so that they round in different ways."""
        return self.name in (_FRACTIONS, _LARGE)

    @property
    def is_unsaturated(self) -> bool:
        """Whether they are also known to be so small that many terms of a softmax count."""
        return self.name == _FRACTIONS


class InputSets:
    def __init__(
        self, tensors: Sequence[TensorOption], expectations: Sequence[Expectation], folder: str
    ) -> None:
        """Raises `BadInput`."""
        self._expectations = expectations
        self._stored = {each.type.name for each in tensors}
        outputs = pure_outputs(expectations)
        used = frozenset().union(*inputs_behind(expectations).values())
        left = [each for each in tensors if each.contents is None and each.name not in outputs]
        self._fixed = {
            each.name: given_contents(each, folder) for each in tensors if each.contents is not None
        }
        # What --expect does not use could be anything, such as a size, so it keeps to small integers.
        self._fixed |= {each.name: values.unused(each) for each in left if each.name not in used}
        self._floats = [each for each in left if each.name in used and not each.type.is_integer]
        self._integers = [each for each in left if each.name in used and each.type.is_integer]
        self._uses = Uses(expectations, tensors)
        self._steady = {
            each.name: values.mask(each) for each in self._integers if each.name in self._uses.masks
        }
        """The same in every set."""
        self._steady |= self._find_offsets(tensors)
        self._integers = [each for each in self._integers if each.name not in self._steady]
        self._ranges = domains.integer_ranges(self._integers, self._faults) if self._integers else {}
        self._thresholds = self._find_thresholds()
        self._small = {
            each.name: self._with_thresholds(each, values.small_integers(each, self._ranges[each.name]))
            for each in self._integers
        }
        name = SMALL_INTEGERS if self._floats or self._integers or self._steady else GIVEN
        self.first = self._within_domains(name, values.small_floats)[1]

    def others(self, precisions: Mapping[str, Precision]) -> Iterator[InputSet]:
        """`precisions` has what each output is entitled to, since a narrow type also has a narrow range."""
        if not (self._floats or self._integers):
            return
        scales = Scales(self._expectations, precisions, self._stored)
        chosen, plain = self._within_domains(
            _FRACTIONS, lambda tensor, domain: values.fractions(tensor, domain, 1)
        )

        def fractions(scale: float, bits: int) -> InputSet:
            if scale == 1 and not self._integers:
                return plain
            drawn = {each.name: values.fractions(each, chosen[each.name], scale) for each in self._floats}
            name = _FRACTIONS if drawn else "integers of every size"
            return self._set(name, drawn | self._wide_integers(bits, is_large=False), _USUAL_SIZE * scale)

        def large(scale: float, bits: int) -> InputSet:
            drawn = {each.name: values.large(each, chosen[each.name], scale) for each in self._floats}
            return self._set(_LARGE, drawn | self._wide_integers(bits, is_large=True), scale)

        def tiny(scale: float, bits: int) -> InputSet:
            drawn = {each.name: values.fractions(each, chosen[each.name], scale) for each in self._floats}
            return self._set(_TINY, {**second.drawn, **drawn}, _USUAL_SIZE * scale)

        undefined = domains.faults_of(plain.survey).undefined
        best, flaws = self._best(fractions, _FRACTION_SCALES, scales.flaws_of_fractions, (undefined, 0, 0))
        second = best or plain
        yield second
        usual, goal = [second], (flaws[0], 0)  # the others are worth trying only if they fit as well
        if self._floats or any(map(self._is_added, self._integers)):
            third, flaws = self._best(large, _LARGE_SCALES, scales.flaws_of_large, goal)
            usual += [third] if third and flaws <= goal else []
            yield from usual[1:]
        tried = [self.first, *usual]
        if self._floats and second.survey.has_epsilon:  # which matters only here
            fourth, flaws = self._best(tiny, _TINY_SCALES, scales.flaws_of_tiny, goal, varies_bits=False)
            if fourth and flaws <= goal:
                tried.append(fourth)
                yield fourth
        missed = {case for each in tried for case in each.survey.cases}
        missed -= {case for each in tried for case in each.survey.reached}
        for corner, base in product(CORNERS, reversed(usual)):
            cases = {each for each in missed if each.need in corner.needs}
            other = self._in_corner(base, corner, cases, chosen)
            flaws_of = scales.flaws_of_tiny if corner.name == _TINY else scales.flaws_of_large
            if other and cases & other.survey.reached and flaws_of(other.survey) <= goal:
                missed -= other.survey.reached
                yield other

    def _in_corner(
        self, base: InputSet, corner: Corner, cases: set[Case], chosen: Mapping[str, FloatDomain]
    ) -> InputSet | None:
        """None if the corner changes nothing behind these cases, or --expect refuses it."""
        behind = inputs_behind(self._expectations)
        sources = {name for case in cases for each in case.sources for name in (each, *behind.get(each, ()))}
        drawn: dict[str, Drawn] = {}
        size = 0.0
        for tensor in (each for each in self._floats if each.name in sources):
            changed = corner.change(widened(base.contents[tensor.name]))
            changed = -changed if corner.negates_first and not drawn else changed
            if chosen[tensor.name] in _SIGNED or not (changed < 0).any():
                drawn[tensor.name] = values.as_they_are(tensor, changed)
                size = max(size, largest(changed))
        for tensor in (each for each in self._integers if each.name in sources):
            if corner.change_integers and self._ranges[tensor.name].least == tensor.type.limits[0] < 0:
                changed = corner.change_integers(base.contents[tensor.name])
                drawn[tensor.name] = values.as_they_are(tensor, changed)
        with suppress(BadInput):
            return self._set(corner.name, {**base.drawn, **drawn}, size or base.size) if drawn else None
        return None

    def _set(self, name: str, drawn: Mapping[str, Drawn], size: float = _USUAL_SIZE) -> InputSet:
        drawn = {**drawn, **self._steady}
        for tensor in self._floats + self._integers:
            if tensor.name in self._uses.sorted:
                own, description = drawn[tensor.name]
                rising = np.sort(widened(own)).astype(own.dtype)
                drawn[tensor.name] = Drawn(rising, f"{description.removesuffix(', sorted')}, sorted")
        contents = self._fixed | {tensor: each.values for tensor, each in drawn.items()}
        return InputSet(name, drawn, contents, Survey(self._expectations, contents), size)

    @cached_property
    def _positive(self) -> dict[str, Array]:
        return {each.name: values.fractions(each, FloatDomain.FRACTION, 1).values for each in self._floats}

    def _faults(self, integers: Mapping[str, int | Array]) -> domains.Faults:
        """With floats that suit any use. A number stands for all elements of its tensor."""
        filled = {each.name: np.full(each.shape, integers[each.name]) for each in self._integers}
        steady = {name: each.values for name, each in self._steady.items()}
        return domains.try_contents(self._expectations, self._fixed | self._positive | filled | steady)

    def _find_offsets(self, tensors: Sequence[TensorOption]) -> dict[str, Drawn]:
        """They end with the longest axis that --expect can take, or on its last element."""
        rising = [each for each in self._integers if each.name in self._uses.offsets]
        lengths = {length - less for each in tensors for length in each.shape for less in (0, 1)} - {0}
        choices = [
            [values.offsets(each, end) for end in sorted(lengths, reverse=True) if end <= each.type.limits[1]]
            for each in rising
        ]
        best, fewest = {}, domains.Faults(float("inf"), 0)
        for choice in islice(product(*choices), _MOST_ENDS) if rising else ():
            drawn = {tensor.name: each for tensor, each in zip(rising, choice, strict=True)}
            for number in (0, 1):
                others = dict.fromkeys((each.name for each in self._integers), number)
                faults = self._faults(others | {name: each.values for name, each in drawn.items()})
                if faults < fewest:
                    best, fewest = drawn, faults
        return best

    def _find_thresholds(self) -> dict[str, list[int]]:
        """Those that --expect can take."""
        usual = {name: min(max(1, each.least), each.greatest) for name, each in self._ranges.items()}
        return {
            name: [
                number
                for number in sorted(self._uses.thresholds[name])
                if self._faults(usual | {name: number}).undefined <= self._faults(usual).undefined
            ]
            for name in usual
        }

    def _with_thresholds(self, tensor: TensorOption, drawn: Drawn) -> Drawn:
        numbers = self._thresholds[tensor.name]
        return values.with_numbers(tensor, drawn, numbers) if numbers else drawn

    def _within_domains(
        self, name: str, draw: Callable[[TensorOption, FloatDomain], Drawn]
    ) -> tuple[dict[str, FloatDomain], InputSet]:
        latest: dict[tuple[FloatDomain, ...], InputSet] = {}
        names = [each.name for each in self._floats if each.name not in self._uses.temperatures]
        positive = {each.name: FloatDomain.POSITIVE for each in self._floats}

        def drawn_from(chosen: Mapping[str, FloatDomain]) -> InputSet:
            chosen = {**positive, **chosen}
            if (key := tuple(chosen.values())) not in latest:
                latest.clear()
                drawn = {each.name: draw(each, chosen[each.name]) for each in self._floats}
                latest[key] = self._set(name, drawn | self._small)
            return latest[key]

        def undefined(chosen: Mapping[str, FloatDomain]) -> float:
            try:
                survey = drawn_from(chosen).survey
            except BadInput:  # as for a singular matrix. If all domains fail, the error comes again below
                return float("inf")
            return domains.faults_of(survey).undefined + survey.meaningless

        best = positive | domains.float_domains(names, undefined)
        return best, drawn_from(best)

    def _best(
        self,
        draw: Callable[[float, int], InputSet],
        scales: Sequence[float],
        flaws_of: Callable[[Survey], Flaws],
        goal: Flaws,
        varies_bits: bool = True,
    ) -> tuple[InputSet | None, Flaws]:
        """The first that reaches the goal, or else the nearest. Floats shrink before integers lose bits."""
        widest = max((8 * each.type.dtype.itemsize for each in self._integers if varies_bits), default=0)
        scales = scales if self._floats else scales[:1]
        steps = [(scale, 64) for scale in scales]
        steps += [
            (scale, bits)
            for scale in dict.fromkeys((scales[0], scales[-1]))
            for bits in _FEWER_BITS
            if bits < widest
        ]
        best: tuple[InputSet | None, Flaws] = None, (float("inf"),)
        for scale, bits in steps:
            with suppress(BadInput):
                tried = draw(scale, bits)
                if (flaws := flaws_of(tried.survey)) < best[1]:
                    best = tried, flaws
            if best[1] <= goal:
                break
        return best

    def _wide_integers(self, bits: int, is_large: bool) -> dict[str, Drawn]:
        drawn = {}
        for tensor in self._integers:
            own, (least, greatest) = bits, self._ranges[tensor.name]
            if self._is_added(tensor):  # a signed one leaves a bit free, so that two can be added
                own = min(bits, greatest.bit_length() - (least < 0) if is_large else _MODEST_BITS)
            within = Range(max(least, -(2**own)), min(greatest, 2**own - 1))
            is_empty = within.least > within.greatest
            plain = values.integers(tensor, Range(least, greatest) if is_empty else within, 1 + is_large)
            drawn[tensor.name] = self._with_thresholds(tensor, plain)
        return drawn

    def _is_added(self, tensor: TensorOption) -> bool:
        """Whether it is a wide integer that --expect takes as a number, and not as bits or as an index."""
        is_index = domains.is_limited(tensor, self._ranges[tensor.name])
        return tensor.type.dtype.itemsize > 2 and tensor.name in self.first.survey.added and not is_index
