"""Find the values that --expect can take in each tensor, by trying it on some."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np

from fragprobe.errors import BadInput
from fragprobe.kernel.trace.expect import Expectation
from fragprobe.kernel.trace.inputs.survey import Survey
from fragprobe.kernel.trace.tensors import TensorOption
from fragprobe.ptx.types import Array

_STARTS = (1, 0, 2, 127)
"""One of these suits most uses of an integer. The last is 1 as the biased exponent of a scale."""
_STRIDES = (2**8, 2**16, 2**32, 2**64)
"""A search widens by these steps, so that a count does not get huge at once."""


class FloatDomain(Enum):
    """From the widest."""

    ANY = "any"
    NOT_ZERO = "other than 0"
    POSITIVE = "positive"
    ABOVE_ONE = "above 1"
    WITHIN_ONE = "between -1 and 1"
    FRACTION = "between 0 and 1"


class Range(NamedTuple):
    """Of integers, with both ends."""

    least: int
    greatest: int


class Faults(NamedTuple):
    """What an evaluation of --expect ran into. The less, the better."""

    strays: float
    undefined: float
    """The outputs that are NaN or infinite."""


def faults_of(survey: Survey) -> Faults:
    return Faults(
        survey.strays, sum(int(np.count_nonzero(~np.isfinite(each))) for each in survey.values.values())
    )


def try_contents(expectations: Sequence[Expectation], contents: Mapping[str, Array]) -> Faults:
    try:
        return faults_of(Survey(expectations, contents))
    except BadInput:
        return Faults(float("inf"), float("inf"))


def float_domains(
    names: Sequence[str], undefined: Callable[[Mapping[str, FloatDomain]], float]
) -> dict[str, FloatDomain]:
    """The widest that leave the fewest outputs `undefined`."""
    tried: dict[FloatDomain, float] = {}
    for domain in FloatDomain:
        tried[domain] = undefined(dict.fromkeys(names, domain))
        if not tried[domain] or not names:
            break
    best = min(tried, key=lambda each: tried[each])
    chosen, fewest = dict.fromkeys(names, best), tried[best]
    if best == FloatDomain.ANY or len(names) == 1:
        return chosen
    for name in names:  # few of the tensors need it
        for domain in FloatDomain:
            if domain == best and not fewest:
                break
            count = undefined(chosen | {name: domain})
            is_wider = list(FloatDomain).index(domain) < list(FloatDomain).index(chosen[name])
            if count < fewest or (count == fewest and is_wider):
                chosen[name], fewest = domain, count
                if not fewest:
                    break
    return chosen


def integer_ranges(
    tensors: Sequence[TensorOption], faults: Callable[[Mapping[str, int]], Faults]
) -> dict[str, Range]:
    """`faults` tries --expect with one number in all elements of each tensor."""
    starts = {each.name: _STARTS[0] for each in tensors}
    fewest = faults(starts)
    if fewest.strays == float("inf") and (zeros := faults(dict.fromkeys(starts, 0))) < fewest:
        starts, fewest = dict.fromkeys(starts, 0), zeros
    for name in starts:
        for start in _STARTS[1:] if any(fewest) else ():
            if (found := faults(starts | {name: start})) < fewest:
                starts[name], fewest = start, found

    def farthest(name: str, end: int) -> int:
        return _farthest(starts[name], end, lambda value: faults(starts | {name: value}) <= fewest)

    # --expect sees integers as int64, which has no room for the top bit of a u64.
    ranges = {
        each.name: Range(*(farthest(each.name, min(end, 2**63 - 1)) for end in each.type.limits))
        for each in tensors
    }
    # Two tensors may add up to one index.
    limited = [each.name for each in tensors if is_limited(each, ranges[each.name])]
    for name in limited:  # if any negative index means padding, most must still be real ones
        ranges[name] = Range(max(ranges[name].least, -1 - abs(ranges[name].greatest)), ranges[name].greatest)
    while len(limited) > 1 and faults(starts | {name: ranges[name].greatest for name in limited}) > fewest:
        for name in limited:
            ranges[name] = Range(ranges[name].least, (starts[name] + ranges[name].greatest) // 2)
    return ranges


def is_limited(tensor: TensorOption, values: Range) -> bool:
    """Whether --expect takes the tensor as something like an index, and not as any number."""
    return bool(values.greatest < min(tensor.type.limits[1], 2**63 - 1))


def _farthest(start: int, end: int, is_fine: Callable[[int], bool]) -> int:
    """The last value that is fine on the way from `start`, which is, to `end`."""
    direction, good = (1 if end > start else -1), start
    if start > 0 >= end and not is_fine(0):  # a divisor may be anything else
        end = 0
    for stride in _STRIDES:
        bad = start + direction * min(stride, abs(end - start))
        if not is_fine(bad):
            break
        good = bad
        if good == end:
            return end
    while abs(bad - good) > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if is_fine(middle) else (good, middle)
    return good
