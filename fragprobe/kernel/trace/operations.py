"""The operations of an --expect, sorted by how a kernel would compute them."""

import math
import operator
from collections.abc import Callable
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from fragprobe.ptx.types import Array


class Kind(Enum):
    EXACT = auto()
    """It only moves, picks or compares values."""
    CHOICE = auto()
    """It gives the positions of values by their order, so a tie leaves it open."""
    BITS = auto()
    ADD = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    FUNCTION = auto()
    """Of each element, such as exp."""
    SUM = auto()
    PRODUCT = auto()
    """A sum of products, such as that of two matrices."""
    VARIANCE = auto()
    OTHER = auto()
    """Any other function, which may combine all its arguments' elements."""


_NAMES = {
    Kind.EXACT: """
        abs absolute all amax amin any append arange around array array_split asarray ascontiguousarray astype
        atleast_1d atleast_2d block broadcast_to ceil choose clip column_stack compress concat concatenate
        conj conjugate copy copysign delete diag diagonal dstack equal expand_dims eye fabs fix flatten flip
        fliplr flipud float float16 float32 float64 floor fmax fmin full full_like getitem greater
        greater_equal hsplit hstack identity imag insert int item ldexp len less less_equal list
        matrix_transpose max maximum meshgrid min minimum moveaxis nan_to_num nanmax nanmin negative not_equal
        ones ones_like pad partition permute_dims range ravel real repeat reshape resize rint roll rot90 round
        select sign sliding_window_view sort split squeeze stack swapaxes take take_along_axis tile tolist
        transpose tri tril triu trunc tuple unique view vsplit vstack where zeros zeros_like zip
        maximum.reduce minimum.reduce maximum.accumulate minimum.accumulate
        bool digitize isfinite isinf isnan searchsorted""",
    Kind.CHOICE: "argmax argmin argpartition argsort nanargmax nanargmin",
    Kind.BITS: "bitwise_and bitwise_count bitwise_or bitwise_xor left_shift right_shift unpackbits",
    Kind.ADD: "add subtract add.outer subtract.outer",
    Kind.MULTIPLY: "multiply square multiply.outer outer kron",
    Kind.DIVIDE: "divide reciprocal",
    Kind.SUM: "sum nansum mean nanmean cumsum cumulative_sum trace add.reduce add.accumulate add.reduceat",
    Kind.PRODUCT: "matmul dot vdot vecdot matvec vecmat inner einsum tensordot convolve correlate",
    Kind.VARIANCE: "var std nanvar nanstd",
    Kind.FUNCTION: "erf",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_OPERATORS = {
    operator.sub: "subtract",
    operator.mul: "multiply",
    operator.truediv: "divide",
    operator.floordiv: "floor_divide",
    operator.mod: "remainder",
    operator.pow: "power",
    operator.lshift: "left_shift",
    operator.rshift: "right_shift",
    operator.and_: "bitwise_and",
    operator.or_: "bitwise_or",
    operator.xor: "bitwise_xor",
    operator.lt: "less",
    operator.le: "less_equal",
    operator.gt: "greater",
    operator.ge: "greater_equal",
    operator.eq: "equal",
    operator.ne: "not_equal",
}
COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")


class Place(NamedTuple):
    """Where an operation stands in the expression."""

    sources: frozenset[str]
    """The tensors on whose values it may depend."""
    is_logistic: bool = False
    """Whether it divides by 1 + exp(...)."""
    is_angle: bool = False
    """Whether it is part of the argument of a sine or a cosine."""
    is_score: bool = False
    """Whether it is part of the argument of a softmax."""


class Operation(NamedTuple):
    name: str
    """As numpy has it, whether the user wrote an operator, a method or a function."""
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    """A method's array is the first."""
    options: dict[str, Any]
    place: Place

    @property
    def kind(self) -> Kind:
        is_elementwise = isinstance(getattr(np, self.name, None), np.ufunc)
        return _KINDS.get(self.name, Kind.FUNCTION if is_elementwise else Kind.OTHER)

    def compute(self) -> Any:
        return self.function(*self.arguments, **self.options)

    def on(self, *arguments: Any) -> "Operation":
        return self._replace(arguments=arguments)


class Evaluator:
    """Computes each operation of an expression. A subclass overrides `perform`, to watch or to change it."""

    def perform(self, operation: Operation) -> Any:
        return operation.compute()

    def store(self, output: str, values: Array) -> Array:
        """What a later --expect gets for an output's name."""
        return values

    def apply(self, place: Place, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        """The compiled expression calls this."""
        if function is softmax:
            return self._softmax(place, *arguments, **options)
        if function is sum and len(arguments) == 1 and (terms := list(arguments[0])):
            return self.apply(place, np.sum, np.stack(np.broadcast_arrays(*terms)), axis=0)
        name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
        if isinstance(owner, np.ufunc):
            name = f"{owner.__name__}.{name}"
        elif isinstance(owner, np.ndarray):
            function, arguments = getattr(np.ndarray, name), (owner, *arguments)
        elif function is operator.matmul:
            function = _matmul
        return self.perform(Operation(_OPERATORS.get(function, name), function, arguments, options, place))

    def _softmax(self, place: Place, values: Array, axis: int = -1) -> Any:
        shifted = self.apply(
            place, np.subtract, values, self.apply(place, np.max, values, axis, keepdims=True)
        )
        powers = self.apply(place, np.exp, shifted)
        return self.apply(place, np.divide, powers, self.apply(place, np.sum, powers, axis, keepdims=True))


def softmax(values: Array, axis: int = -1) -> Any:
    return Evaluator().apply(Place(frozenset()), softmax, values, axis)


def erf(values: Array) -> Any:
    return np.vectorize(math.erf, otypes=[np.float64])(values)


def is_float(value: Any) -> bool:
    """Complex numbers count."""
    is_array = isinstance(value, np.ndarray | np.generic)
    return value.dtype.kind in "fc" if is_array else isinstance(value, float | complex)


def is_integer(value: Any) -> bool:
    is_array = isinstance(value, np.ndarray | np.generic)
    return value.dtype.kind in "iu" if is_array else isinstance(value, int)


def is_number(value: Any) -> bool:
    return is_float(value) or is_integer(value)


def largest(values: Any) -> float:
    """The greatest magnitude among the finite ones."""
    sizes = np.abs(np.asarray(values) * 1.0)
    return float(np.max(sizes, where=np.isfinite(sizes), initial=0))


def _matmul(left: Any, right: Any) -> Any:
    left, right = np.asarray(left), np.asarray(right)
    # numpy multiplies integers far more slowly than floats.
    if left.dtype.kind == right.dtype.kind == "i" and largest(left) * largest(right) * left.size < 2**53:
        return (left.astype(np.float64) @ right.astype(np.float64)).astype(np.int64)
    return left @ right
