"""Judge the scale of a whole output whose factors are rounded to fp8.

Each element may then be off by 20%. But rounding to the nearest errs both ways, so together they may not.
"""

from collections.abc import Iterable

import numpy as np

from fragprobe.kernel.trace import floats
from fragprobe.kernel.trace.rounding.arithmetic import BYTES, Precision
from fragprobe.kernel.trace.tensors import TensorType
from fragprobe.ptx.types import Array, Mask

ENOUGH_FOR_A_MEAN = 256
"""Elements, whose errors are then also judged together."""
_SHARED_ERROR = 1 / 4
"""In units of the factors' rounding. The largest weight of each row of a softmax rounds the same way."""


def allowed_bias(precision: Precision, output: TensorType) -> float | None:
    """As a share of the output, beyond what chance gives. None if errors may all have one sign.

    They may if the kernel scales its factors first, since an fp8 input has only eight significands.
    """
    is_fair = precision.rounds_factors_to_nearest and not precision.rounds_exact_factors
    if precision.factors not in BYTES or not is_fair or output.is_integer or output.name in BYTES:
        return None
    if precision.narrowing and precision.narrowing.is_sum:
        return None
    return _SHARED_ERROR * floats.unit(precision.factors) + floats.unit(output.name)


def find_bias(got: Array, expected: Array, weights: Array, allowed: float, noisy: Iterable[Array]) -> float:
    """The share by which the output is too large, or 0 if that is no more than rounding explains.

    `weights` are the inverses of the tolerances. `noisy` are evaluations with random errors.
    """
    counts: Mask = np.isfinite(expected * weights) & (weights > 0)
    weights, expected = weights[counts], expected[counts]
    if np.count_nonzero(expected) < ENOUGH_FOR_A_MEAN:
        return 0.0

    def bias_of(values: Array) -> float:
        """By least squares."""
        return float(np.sum(values[counts] * expected * weights**2) / np.sum((expected * weights) ** 2) - 1)

    bias = bias_of(got)
    excess = abs(bias) - allowed
    return bias if excess > 0 and all(excess > abs(bias_of(each)) for each in noisy) else 0.0
