"""Infer which axis of each factor is k, since either may be stored transposed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from fragprobe.kernel.origins.axes import AxisPair, Contraction, MatrixKind, typical
from fragprobe.kernel.origins.keys import NO_LABEL, index_of, kind_of
from fragprobe.ptx.errors import Stack
from fragprobe.ptx.types import Array

FactorPlace = tuple[Stack, int]
"""A multiply of the source, and 0 for its left factor or 1 for its right one."""

_SAMPLE = 24
_CONVINCING = 0.5
"""A correlation that chance does not reach over a sample. A bias or an activation leaves more."""
_LEAST_AGREEMENT = 0.25


def infer_contraction(
    kinds: Mapping[int, MatrixKind],
    numbers: tuple[int, int],
    labels: Sequence[Array],
    is_sparse: bool,
    expected: Array | None,
) -> Contraction | None:
    """From the labels of a first multiply, as (batch, M, K) and (batch, N, K). None if nothing fits.

    The expected numbers decide if they can, for a fault may have misled the whole of this multiply.
    """
    factors = [kinds[number] for number in numbers]
    indices = [
        [np.where(kind_of(each) == number, index_of(each, axis), -1) for axis in (0, 1)]
        for each, number in zip(labels, numbers, strict=True)
    ]
    best, best_score = None, 0.0
    for left, right in product((1, 0), (0, 1)):
        ks = AxisPair.of(factors[0].axes[left], factors[1].axes[right], is_sparse)
        agreement = float(ks.agree(typical(indices[0][left], 1), typical(indices[1][right], 1)).mean())
        steadiness = _steadiness(indices[0][1 - left]) + _steadiness(indices[1][1 - right])
        is_plain = ks.fits and ks.steps == (1, 1)
        if is_plain or agreement >= _LEAST_AGREEMENT:
            contraction = Contraction(numbers, (left, right), ks)
            score = agreement + steadiness + 0.5 * ks.fits
            if expected is not None and is_transposed(kinds, contraction, expected) is not None:
                score += 10
            if score > best_score:
                best, best_score = contraction, score
    return best


def usual_factors(seen: Mapping[FactorPlace, Counter[int]], first_product: int) -> dict[FactorPlace, int]:
    """The tensor that belongs to each place which gets several, while the other side always gets the same.

    `seen` counts the kinds at each place. A tensor that has a place of its own elsewhere is a stray here.
    """
    found = {}
    labelled = {
        place: Counter({kind: n for kind, n in counts.items() if kind != NO_LABEL})
        for place, counts in seen.items()
    }
    for (stack, side), counts in labelled.items():
        if len(counts) < 2 or len(labelled[stack, 1 - side]) > 1 or max(counts) >= first_product:
            continue
        elsewhere = {kind for place, others in labelled.items() if place != (stack, side) for kind in others}
        own = Counter({kind: n for kind, n in counts.items() if kind not in elsewhere}) or counts
        ((kind, count),) = own.most_common(1)
        if 2 * count > own.total():
            found[stack, side] = kind
    return found


def is_transposed(kinds: Mapping[int, MatrixKind], contraction: Contraction, expected: Array) -> bool | None:
    """Whether the expected numbers follow the transpose of a product of two tensors. None if neither."""
    factors = []
    for number, k_axis in zip(contraction.kinds, contraction.k_axes, strict=True):
        tensor = kinds[number].tensor
        if tensor is None or tensor.contents is None:
            return None
        matrix = _first_matrix(tensor.contents)
        factors.append((matrix if k_axis else matrix.T)[:_SAMPLE].astype(np.float64))
    if factors[0].shape[1] != factors[1].shape[1]:
        return None
    with np.errstate(all="ignore"):
        return follows_transpose(factors[0] @ factors[1].T, expected)


def follows_transpose(numbers: Array, expected: Array) -> bool | None:
    """Whether the expected numbers resemble these, or their transpose. None if neither."""
    numbers, scores = _first_matrix(numbers), []
    for matrix in (_first_matrix(expected), _first_matrix(expected).T):
        rows, cols = np.minimum(np.minimum(numbers.shape, matrix.shape), _SAMPLE)
        first, second = (each[:rows, :cols].astype(np.float64).ravel() for each in (numbers, matrix))
        is_kept = second != second.min()  # which may be a mask, and would drown the others
        first, second = first[is_kept], second[is_kept]
        is_usable = (
            len(first) >= _SAMPLE and np.isfinite([first, second]).all() and first.std() and second.std()
        )
        scores.append(abs(np.corrcoef(first, second)[0, 1]) if is_usable else 0)
    return bool(scores[1] > scores[0]) if max(scores) > _CONVINCING else None


def _first_matrix(numbers: Array) -> Array:
    numbers = np.atleast_2d(numbers)
    return np.asarray(numbers[(0,) * (numbers.ndim - 2)])


def _steadiness(indices: Array) -> float:
    """The share that stay the same along k."""
    return float((indices == typical(indices, 2)[..., None]).mean())
