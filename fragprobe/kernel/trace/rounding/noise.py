"""Evaluate --expect with random errors, a few times as large as those that a kernel is entitled to.

Each error is uniform within a bound. The bounds leave a margin of about three, so that among a few dozen
such evaluations, every element moves further at least once than a right kernel's rounding moves it.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fragprobe.kernel.trace import floats
from fragprobe.kernel.trace.operations import Evaluator, Kind, Operation, is_float, is_number, largest
from fragprobe.kernel.trace.rounding.arithmetic import Narrowing, Precision
from fragprobe.kernel.trace.tensors import TensorType
from fragprobe.ptx.types import Array

_MARGIN = 3
_FUNCTION_MARGIN = 8
"""CUDA's functions, and its fast ones, are off by a few units in the last place."""
_SUM_MARGIN = 2.5
_LONGEST_DRIFT = 4096
"""Equal terms round the same way, so the error of a serial sum grows with its length. Few are longer."""
_WORST_NARROW_SUM = 0.04
"""A sum that loses more of its size than this is wrong in any type."""
SHORT_ACCUMULATOR_BITS = 13
_EXPONENTIALS = ("exp", "exp2", "expm1", "sinh", "cosh")
_WITHOUT_CANCELLING = ("norm", "prod", "cumprod", "multiply.reduce", "multiply.accumulate")
_FACTORISING = ("cholesky", "det", "inv", "solve")
_GOOD_NEAR_ONE = ("log", "log2", "log10", "log1p", "logaddexp", "expm1", "tanh", "erf", "sin", "cos")
"""Fast versions of these have an absolute error, which does not shrink with the result."""


class Noise(Evaluator):
    def __init__(
        self, precision: Precision, types: Mapping[str, TensorType], has_products: bool, seed: int
    ) -> None:
        """`types` are those of the tensors. `has_products` says whether --expect has a matrix product."""
        self._precision, self._types = precision, types
        self._unit = floats.unit(precision.base)
        # Tensor cores that serve no matrix product must be doing the other products and sums.
        self._factors_are_elsewhere = precision.has_tensor_cores and not has_products
        self._has_products = has_products
        self._random = np.random.default_rng(seed)

    def perform(self, operation: Operation) -> Any:
        kind = operation.kind
        if kind in (Kind.EXACT, Kind.CHOICE, Kind.BITS):
            return operation.compute()
        if kind == Kind.PRODUCT or (kind in (Kind.MULTIPLY, Kind.SUM) and self._factors_are_elsewhere):
            operation = operation.on(*map(self._as_factor, operation.arguments))
        elif _magnifies(operation):
            first, *others = operation.arguments
            operation = operation.on(
                self._disturbed(first, _FUNCTION_MARGIN * self._unit * _size(first)), *others
            )
        result = operation.compute()
        if not is_number(result):
            return result
        if not is_float(result):
            return self._whole_sum(operation, result) if kind in (Kind.SUM, Kind.PRODUCT) else result
        narrowing = self._narrowing(operation)
        if kind in (Kind.SUM, Kind.PRODUCT):
            bound = self._sum_error(operation, result, narrowing)
        elif kind in (Kind.VARIANCE, Kind.OTHER):
            bound = self._mixture_error(operation, result, narrowing)
        else:
            bound = self._step_error(operation, result, narrowing)
        for name in (narrowing and narrowing.type, "f16" if np.asarray(result).dtype == np.float16 else None):
            if name:
                bound = bound + _rounding_error(result, name)
        if not operation.place.sources:  # such as a size or an index that was computed in floats
            bound = np.where(floats.rounded(np.real(result), "f16") == result, 0, bound)
        return self._disturbed(result, bound)

    def store(self, output: str, values: Array) -> Array:
        """A kernel may go on with the rounded output, or with what it had before."""
        kind = self._types[output]
        if kind.is_integer:
            is_rounded = is_float(values) and self._random.random() < 0.5
            return np.rint(values) if is_rounded else values
        return np.asarray(self._disturbed(values * 1.0, _rounding_error(values, kind.name)))

    def _narrowing(self, operation: Operation) -> Narrowing | None:
        """No kernel narrows an angle, or what comes only from constants and positions."""
        narrowing, place = self._precision.narrowing, operation.place
        if narrowing is None or narrowing.type == "f32":
            return narrowing
        types = [self._types[name] for name in place.sources]
        if place.is_score and self._precision.has_wide_scores:
            return narrowing if any(each.name == narrowing.type for each in types) else None
        is_data = any(not each.is_integer or each.dtype.itemsize <= 2 for each in types)
        return narrowing if (is_data or operation.kind == Kind.PRODUCT) and not place.is_angle else None

    def _step_error(self, operation: Operation, result: Any, narrowing: Narrowing | None) -> Any:
        name, size = operation.name, np.abs(result)
        first = _size(operation.arguments[0]) if operation.arguments else 0
        unit = floats.unit(narrowing.type) if narrowing and narrowing.has_arithmetic else self._unit
        if operation.kind == Kind.ADD and "." not in name:
            # A kernel may multiply out (a - b) * c, and then loses what a and b cancel.
            return _MARGIN * unit * np.maximum(np.maximum(first, _size(operation.arguments[1])), size)
        if operation.place.is_logistic:  # which may be computed from tanh, or overflow to zero
            return _FUNCTION_MARGIN * self._unit * size + _MARGIN * unit * first
        if operation.kind != Kind.FUNCTION:
            return (_FUNCTION_MARGIN if operation.kind == Kind.DIVIDE else _MARGIN) * self._unit * size
        bound = _FUNCTION_MARGIN * self._unit * size
        if name in _EXPONENTIALS:  # whose argument is scaled for exp2
            bound = bound + _MARGIN * unit * size * first
        if name in ("sin", "cos", "tan"):  # whose argument is reduced
            bound = bound + _MARGIN * self._unit * first * (1 + size**2)
        if name == "power":  # as exp2(y * log2(x))
            bound = bound + _MARGIN * self._unit * size * np.abs(np.log(size + (size == 0)))
        if name in _GOOD_NEAR_ONE:
            bound = bound + _FUNCTION_MARGIN * self._unit + unit
        return bound

    def _sum_error(self, operation: Operation, result: Any, narrowing: Narrowing | None) -> Any:
        """In any order, partial sums are about as large as the total or as the root of the terms' squares."""
        squares = np.abs(
            operation.on(*(_on_arrays(each, _squared) for each in operation.arguments)).compute()
        )
        if operation.name == "matmul":
            count = np.shape(operation.arguments[0])[-1]
        elif "mean" in operation.name:
            count = np.size(operation.arguments[0]) / np.size(result)
            squares = squares / count
        else:
            count = np.abs(
                operation.on(*(_on_arrays(each, np.ones_like) for each in operation.arguments)).compute()
            )
        relative = self._relative_sum_error(count, narrowing)
        precision = self._precision
        if precision.has_short_accumulator:  # which truncates
            relative = relative + 2.0**-SHORT_ACCUMULATOR_BITS * (_SUM_MARGIN * np.sqrt(count) + count / 16)
        if (operation.kind != Kind.PRODUCT and not self._factors_are_elsewhere) or not precision.factors:
            return relative * np.sqrt(squares + np.abs(result) ** 2)
        unit = precision.factor_unit
        if precision.rounds_exact_factors:
            relative = relative + _MARGIN * unit
        # Factors that are truncated, or that share a few values, do not err independently.
        is_rounded = any(np.any(self._rounding_of_factor(each)) for each in operation.arguments)
        may_truncate = precision.factors == "tf32" or precision.split is not None
        drift = (_MARGIN if may_truncate else 1 / 2) * unit * is_rounded
        if precision.split is not None:  # three times as many sums, which the tensor cores truncate
            relative = 3 * relative
        return relative * np.sqrt(squares + np.abs(result) ** 2) + drift * np.abs(result)

    def _relative_sum_error(self, count: Any, narrowing: Narrowing | None) -> Any:
        error = _SUM_MARGIN * self._unit * (np.sqrt(count) + np.minimum(count, _LONGEST_DRIFT) / 10)
        if narrowing is None:
            return error
        roundings = np.minimum(count / narrowing.terms_per_rounding, narrowing.roundings)
        narrow = _SUM_MARGIN * floats.unit(narrowing.type) * np.sqrt(np.maximum(roundings, 1))
        return error + np.minimum(narrow, _WORST_NARROW_SUM)

    def _mixture_error(self, operation: Operation, result: Any, narrowing: Narrowing | None) -> Any:
        """As if each element were a sum along the longest axis of an argument."""
        size = np.abs(result)
        count = max(
            (max(each.shape, default=1) for each in operation.arguments if isinstance(each, np.ndarray)),
            default=1,
        )
        if operation.kind == Kind.VARIANCE:  # which may be the mean square less the square of the mean
            count = np.size(operation.arguments[0]) / np.size(result)
            options = {key: value for key, value in operation.options.items() if key in ("axis", "keepdims")}
            mean = np.nanmean(*operation.arguments[:2], **options).reshape(np.shape(result))
            size = size + mean**2 / (np.maximum(size, np.abs(mean) / 100) if "std" in operation.name else 1)
        elif operation.name not in _WITHOUT_CANCELLING:
            size = size + np.sqrt(np.mean(size**2, where=np.isfinite(size)))
        return self._relative_sum_error(count, narrowing) * size

    def _whole_sum(self, operation: Operation, result: Any) -> Any:
        """Floats cannot add large whole numbers exactly, and a kernel with a float output may use them."""
        is_float_output = any(not each.is_integer for each in self._types.values())
        if not is_float_output or largest(result) < 2 ** (floats.precision(self._precision.base) - 4):
            return result
        bound = self._sum_error(operation, result * 1.0, None)
        return result + np.rint(self._disturbed(result * 0.0, bound)).astype(np.int64)

    def _as_factor(self, value: Any) -> Any:
        bound = self._rounding_of_factor(value)
        return self._disturbed(value, bound) if np.any(bound) else value

    def _rounding_of_factor(self, value: Any) -> Any:
        name = self._precision.factors
        if np.iscomplexobj(value):
            return np.maximum(self._rounding_of_factor(value.real), self._rounding_of_factor(value.imag))
        if not (name and isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.ndim):
            return 0
        if (floats.rounded(value, name) == value).all():
            return 0
        if self._precision.split is not None:  # what the residual loses, also where it underflows
            return _rounding_error(2 * _rounding_error(value, name), name)
        if name == "tf32":  # which the tensor cores truncate
            return 2 * _rounding_error(value, name)
        if name in ("f16", "bf16"):
            return _rounding_error(value, name)
        # The narrowest types have so few exponents that kernels scale small factors up first.
        scale = np.clip(np.max(np.abs(value), axis=-1, keepdims=True), floats.least_normal("f32"), 1)
        return scale * _rounding_error(value / scale, name)

    def _disturbed(self, values: Any, bound: Any) -> Any:
        errors = self._random.random(np.shape(values), np.float32) * 2 - 1
        if np.iscomplexobj(values):
            errors = errors + 1j * (self._random.random(np.shape(values), np.float32) * 2 - 1)
        errors = errors * np.where(np.isfinite(bound), bound, 0)
        return (values + errors).astype(np.asarray(values).dtype, copy=False)


def _magnifies(operation: Operation) -> bool:
    """Whether its error is that of a slightly different first argument, however small the result is."""
    if operation.name in ("remainder", "fmod", "floor_divide"):
        return is_float(operation.arguments[0]) and bool(np.any(np.asarray(operation.arguments[1]) % 1))
    return operation.name in _FACTORISING and is_float(operation.arguments[0])


def _rounding_error(values: Any, name: str) -> Any:
    """With the margin. A value that underflows loses no more than itself."""
    sizes = np.abs(values) * 1.0
    return _MARGIN * np.minimum(floats.gaps(sizes, name) / 2, sizes)


def _size(value: Any) -> Any:
    return np.abs(np.asarray(value) * 1.0)


def _squared(values: Array) -> Any:
    return _size(values) ** 2


def _on_arrays(argument: Any, function: Any) -> Any:
    """Other arguments, such as an axis or einsum's subscripts, stay as they are."""
    return function(argument) if isinstance(argument, np.ndarray) else argument
