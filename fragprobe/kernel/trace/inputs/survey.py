"""Evaluate --expect, and note what the choice of inputs and of tolerances depends on."""

from collections.abc import Iterator, Mapping, Sequence
from math import prod, sqrt
from typing import Any

import numpy as np

from fragprobe.kernel.trace.expect import Expectation, evaluate
from fragprobe.kernel.trace.inputs import corners
from fragprobe.kernel.trace.operations import (
    COMPARISONS,
    Evaluator,
    Kind,
    Operation,
    is_float,
    is_integer,
    is_number,
    largest,
)
from fragprobe.ptx.types import Array

_SATURATED = 8
"""Beyond this, the argument of an exponential hardly matters."""
_MASK = 9000
"""An argument from here on is a mask, such as -1e4."""
_SINGULAR = 1e12
"""As a condition number."""
_LARGEST_POWER_OF_TWO = 4
"""Of a scale that is given by its exponent."""
_KEEP_WHOLE = (Kind.EXACT, Kind.CHOICE, Kind.BITS, Kind.ADD, Kind.MULTIPLY, Kind.SUM, Kind.PRODUCT)


class Survey(Evaluator):
    def __init__(self, expectations: Sequence[Expectation], contents: Mapping[str, Array]) -> None:
        """Raises `BadInput`."""
        self.strays = 0
        """How often an integer was out of range for its use: as an index, a length, a shift or a divisor."""
        self.meaningless = 0
        """How often numpy gave a number that means nothing: for a negative index or a singular matrix."""
        self.cases: set[corners.Case] = set()
        self.reached: set[corners.Case] = set()
        """Those of the cases that came up."""
        self.added: set[str] = set()
        """The tensors that are added or multiplied before their bits are taken apart."""
        self.is_whole = True
        """Whether it only adds, multiplies and picks whole numbers."""
        self.has_arithmetic = self.has_epsilon = self.has_overflow = False
        self.has_rounding = False
        """Whether it rounds to whole numbers."""
        self.has_choice = self.has_cutoff = False
        """Whether it takes the positions of sorted values, and whether it compares with a sorted value."""
        self.factors: list[float] = []
        """The greatest magnitude of each operand of a matrix product."""
        self.least_factor = float("inf")
        """The least root mean square of one."""
        self.largest_sum = self.largest_step = self.largest_logit = 0.0
        """A logit is the argument of an exponential that follows a matrix product, or its row's maximum."""
        self.saturated = self.clipped = 0.0
        """The greatest share of an exponential's arguments that are saturated, and of np.clip's."""
        self._has_sorted = False
        self._largest_peak = 0.0
        self._packed: set[str] = set()
        self._integers = {name for name, values in contents.items() if values.dtype.kind in "iu"}
        self._longest = max([1024, *(prod(each.shape) for each in contents.values())])
        self.values = evaluate(expectations, contents, self)
        """Of each output."""

    def perform(self, operation: Operation) -> Any:
        name, kind, arguments = operation.name, operation.kind, operation.arguments
        if operation.place.sources & self._integers:
            self._refuse_endless(operation)
            self.strays += sum(self._strays(operation))
        result = operation.compute()
        if not operation.place.sources:
            return result
        self._has_sorted |= name in ("sort", "partition")
        self.has_rounding |= name in ("rint", "round", "around", "floor", "ceil", "trunc", "fix")
        self.has_choice |= kind == Kind.CHOICE
        self.has_cutoff |= self._has_sorted and name in COMPARISONS
        if kind == Kind.BITS or (name in ("floor_divide", "remainder") and is_integer(result)):
            self._packed |= operation.place.sources
        self.has_epsilon |= bool(corners.epsilons(operation))
        self.meaningless += _meaningless(operation)
        for case, came_up in corners.cases(operation, result, not self.has_arithmetic):
            self.cases.add(case)
            self.reached.update([case] if came_up else [])
        if name in ("max", "amax") and self.factors and is_float(result):
            self._largest_peak = largest(np.where(np.abs(result) < _MASK, result, 0))
        if name == "clip":
            self.clipped = max(self.clipped, float(np.mean(result != arguments[0])))
        if kind not in (Kind.EXACT, Kind.CHOICE, Kind.BITS) and is_number(result):
            self._note_arithmetic(operation, result)
        return result

    def _note_arithmetic(self, operation: Operation, result: Any) -> None:
        name, kind = operation.name, operation.kind
        numbers = [each for each in operation.arguments if is_number(each)]
        self.has_arithmetic = True
        self.added |= operation.place.sources - self._packed
        size = largest(result)
        self.largest_step = max(self.largest_step, size)
        if is_float(result):
            keeps_whole = (kind in _KEEP_WHOLE and "mean" not in name) or name == "power"
            self.is_whole = self.is_whole and keeps_whole and all(map(_is_whole, (*numbers, result)))
        elif size > 2**31 or any(largest(each) > 2**31 for each in numbers):
            in_floats = operation.on(*(each * 1.0 if np.ndim(each) else each for each in operation.arguments))
            self.has_overflow |= largest(in_floats.compute()) >= 2.0**63
        if kind in (Kind.SUM, Kind.PRODUCT):
            # Partial sums wander, by about the root of the number of terms.
            terms = max((max(np.shape(each), default=1) for each in numbers), default=1)
            self.largest_sum = max(self.largest_sum, 1.5 * size + 2 * sqrt(terms))
        if kind == Kind.PRODUCT:
            self.factors += map(largest, numbers)
            self.least_factor = min(
                self.least_factor, *(np.sqrt(np.mean(np.abs(each * 1.0) ** 2)) for each in numbers)
            )
        if name in ("exp", "exp2", "tanh") and is_float(result) and not np.iscomplexobj(result):
            sizes = np.abs(operation.arguments[0])
            self.saturated = max(self.saturated, float(np.mean((sizes > _SATURATED) & (sizes < _MASK))))
            if self.factors and name != "tanh":
                unmasked = largest(np.where(sizes < _MASK, sizes, 0))
                self.largest_logit = max(self.largest_logit, unmasked, self._largest_peak)

    def _refuse_endless(self, operation: Operation) -> None:
        """A drawn integer may turn out to be a count."""
        if operation.name == "range":
            is_endless = len(operation.compute()) > self._longest
        else:
            counts = (
                operation.arguments[-1:] if operation.name in ("repeat", "bincount") else operation.arguments
            )
            is_count = operation.name in (
                "arange",
                "zeros",
                "ones",
                "repeat",
                "bincount",
                "tile",
                "tri",
                "eye",
            )
            is_endless = is_count and any(
                is_integer(each) and largest(each) > self._longest for each in counts
            )
        if is_endless:
            raise ValueError("a count is larger than every tensor")

    def _strays(self, operation: Operation) -> Iterator[bool]:
        """numpy lets these pass, and a kernel does not."""
        name, arguments = operation.name, operation.arguments
        if name == "getitem" and isinstance(arguments[0], np.ndarray):
            yield from _stray_indices(*arguments)
        elif name in ("take", "take_along_axis") and len(arguments) > 1:
            yield bool(np.min(arguments[1], initial=0) < 0)
        elif name in ("split", "searchsorted") and len(arguments) > 1 and is_integer(arguments[1]):
            if name == "split":
                yield bool(np.max(arguments[1]) > np.shape(arguments[0])[_split_axis(operation)])
            elif _is_run(arguments[1]):
                yield bool(np.max(arguments[0]) > np.max(arguments[1]) + 1)
        elif name in ("range", "arange"):
            yield any(each < 0 for each in arguments)
        elif name in COMPARISONS:
            for positions, values, is_left in ((*arguments[:2], True), (*arguments[1::-1], False)):
                if _is_run(positions) and is_integer(values):
                    ends_before = name in (
                        ("less", "greater_equal") if is_left else ("greater", "less_equal")
                    )
                    yield bool(
                        np.min(values) < np.min(positions) or np.max(values) > np.max(positions) + ends_before
                    )
        elif name in ("left_shift", "right_shift"):
            yield bool(np.min(arguments[1]) < 0 or np.max(arguments[1]) > 31)
        elif name in ("floor_divide", "remainder") and all(map(is_integer, arguments)):
            yield bool(np.min(arguments[1]) <= 0)
        elif name in ("exp2", "ldexp") or (name == "power" and np.size(arguments[0]) == 1):
            yield largest(arguments[-1]) > _LARGEST_POWER_OF_TWO and _is_whole(arguments[-1])


def _split_axis(operation: Operation) -> Any:
    return operation.arguments[2] if len(operation.arguments) > 2 else operation.options.get("axis", 0)


def _meaningless(operation: Operation) -> int:
    if operation.name in ("solve", "inv"):
        return int(np.count_nonzero(np.linalg.cond(operation.arguments[0]) > _SINGULAR))
    if operation.name == "getitem":
        index = operation.arguments[1]
        parts = index if isinstance(index, tuple) else (index,)
        return sum(int((each < 0).sum()) for each in parts if isinstance(each, np.ndarray))
    return 0


def _stray_indices(array: Array, index: Any) -> Iterator[bool]:
    parts = [each for each in (index if isinstance(index, tuple) else (index,)) if each is not None]
    axis = 0
    for part in parts:
        if isinstance(part, slice) and axis < array.ndim:
            ends = [each for each in (part.start, part.stop) if each is not None]
            yield any(not 0 <= each <= array.shape[axis] for each in ends)
        elif is_integer(part):
            yield bool(np.min(part, initial=0) < 0)
        axis += array.ndim - len(parts) + 1 if part is Ellipsis else 1


def _is_run(values: Any) -> bool:
    """Whether they count upwards, as np.arange does."""
    return bool(is_integer(values) and np.size(values) > 1 and (np.diff(np.ravel(values)) == 1).all())


def _is_whole(values: Any) -> bool:
    return bool(np.all(np.rint(values) == values))
