"""The cases of --expect that the usual sets may miss, such as a clamp's far end, and how to reach them."""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from fragprobe.kernel.trace.operations import COMPARISONS, Operation, is_float, is_number, largest
from fragprobe.ptx.types import Array

_SMALL_CONSTANT = 1e-3
_FAR_BELOW_ZERO = 110
_EPSILON_MATTERS = 100
"""Beside a value that is this many times as large."""


class Need(Enum):
    BRANCH = auto()
    """One side of a comparison or a clamp."""
    EPSILON = auto()
    NEGATIVE = auto()
    """A maximum below 0."""
    FAR_BELOW_ZERO = auto()
    """A maximum below a mask that is too small, such as -100."""
    POSITIVE = auto()
    HALF = auto()
    NAN = auto()
    INFINITY = auto()


class Case(NamedTuple):
    place: int
    side: int
    need: Need
    sources: frozenset[str]


class Corner(NamedTuple):
    """A change to the tensors behind a case."""

    name: str
    needs: tuple[Need, ...]
    change: Callable[[Array], Array]
    """Of floats."""
    change_integers: Callable[[Array], Array] | None = None
    negates_first: bool = False
    """Whether the first tensor then changes its sign, which makes a product negative."""


def _scattered(*numbers: float) -> Callable[[Array], Array]:
    def change(values: Array) -> Array:
        changed = values.flatten()
        changed[::7] = np.resize(numbers, changed[::7].size)
        return changed.reshape(values.shape)

    return change


def _far_above_zero(values: Array) -> Any:
    return (np.abs(values) + largest(values)) / 2


def _scaled_to(size: float) -> Callable[[Array], Array]:
    return lambda values: values * (size / (largest(values) or 1))


CORNERS = (
    Corner(
        "negative values",
        (Need.NEGATIVE, Need.BRANCH),
        lambda x: -_far_above_zero(x),
        lambda x: np.minimum(x, ~x),
    ),
    # A product of these stays above the masks that are common, from -1e4 on.
    Corner("opposite signs", (Need.FAR_BELOW_ZERO,), lambda x: 5 + abs(_scaled_to(4)(x)), negates_first=True),
    Corner("positive values", (Need.POSITIVE, Need.BRANCH), _far_above_zero, lambda x: np.maximum(x, ~x) | 1),
    Corner("tiny values", (Need.BRANCH,), _scaled_to(2.0**-7)),
    Corner("huge values", (Need.BRANCH,), _scaled_to(2.0**18)),
    Corner("zeros", (Need.BRANCH, Need.EPSILON), np.zeros_like),
    Corner("halves", (Need.HALF,), lambda x: np.rint(_scaled_to(8)(x)) / 2),
    Corner("NaNs", (Need.NAN,), _scattered(np.nan)),
    Corner("infinities", (Need.INFINITY,), _scattered(np.inf, -np.inf)),
)


def epsilons(operation: Operation) -> list[float]:
    if operation.name not in ("add", "maximum", "clip"):
        return []
    sizes = [largest(each) for each in operation.arguments if is_float(each) and np.size(each) == 1]
    return [each for each in sizes if 0 < each <= _SMALL_CONSTANT]


def cases(operation: Operation, result: Any, is_exact: bool) -> Iterator[tuple[Case, bool]]:
    """Each with whether it came up. `is_exact` says that the arguments are inputs as they stand."""
    if (
        operation.arguments
        and is_number(operation.arguments[0])
        and not np.iscomplexobj(operation.arguments[0])
    ):
        for side, (need, came_up) in enumerate(_sides(operation, result, is_exact)):
            yield Case(id(operation.place), side, need, operation.place.sources), bool(np.any(came_up))


def _sides(operation: Operation, result: Any, is_exact: bool) -> Iterator[tuple[Need, Any]]:
    name, first = operation.name, operation.arguments[0]
    if name in COMPARISONS:
        yield from ((Need.BRANCH, result), (Need.BRANCH, np.logical_not(result)))
    elif name == "clip":
        yield from ((Need.BRANCH, result > first), (Need.BRANCH, result < first))
    elif name in ("maximum", "minimum", "fmax", "fmin") or operation.function in (max, min):
        yield from ((Need.BRANCH, result != each) for each in operation.arguments)
    elif name in ("max", "amax", "argmax") and np.any(first < 0):  # and not one of magnitudes
        peaks = np.max(*operation.arguments, **operation.options)
        yield from ((Need.NEGATIVE, peaks < 0), (Need.FAR_BELOW_ZERO, peaks < -_FAR_BELOW_ZERO))
    elif name in ("min", "amin", "argmin"):
        yield Need.POSITIVE, np.min(*operation.arguments, **operation.options) > 0
    elif name == "add":
        yield from ((Need.EPSILON, abs(result) <= _EPSILON_MATTERS * each) for each in epsilons(operation))
    elif is_exact and name in ("rint", "round", "around"):
        yield Need.HALF, first % 2 == 0.5
    elif is_exact and name in ("isnan", "isinf", "isfinite", "nan_to_num", "nanmax", "nanmin"):
        yield from ((Need.NAN, np.isnan(first)), (Need.INFINITY, np.isinf(first)))
