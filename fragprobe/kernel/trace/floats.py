"""What the float types can hold. Types go by their names, and values are float64."""

from collections.abc import Callable

import numpy as np

from fragprobe.layout.element_types import ELEMENT_TYPES
from fragprobe.ptx.types import Array

_EXPONENT_BITS = 0x7FF << 52


def precision(name: str) -> int:
    """The bits of the significand. The type holds every whole number up to two to this power."""
    return ELEMENT_TYPES[name].fraction + 1


def unit(name: str) -> float:
    """The largest relative error of rounding to the nearest."""
    return 2.0 ** -precision(name)


def least_normal(name: str) -> float:
    return 2.0 ** (1 - ELEMENT_TYPES[name].bias)


def greatest(name: str) -> float:
    kind = ELEMENT_TYPES[name]
    if kind.has_infinity:
        return (2 - 2 * unit(name)) * 2.0**kind.bias
    return (2 - (4 if kind.has_nan else 2) * unit(name)) * 2.0 ** (kind.bias + 1)


def gaps(values: Array, name: str) -> Array:
    """How far apart the type's numbers are, around each value."""
    sizes = np.asarray(np.clip(np.abs(values * 1.0), least_normal(name), greatest("f64")), np.float64)
    return np.asarray((sizes.view(np.int64) & _EXPONENT_BITS).view(np.float64) * (2 * unit(name)))


def rounded(values: Array, name: str, to_whole: Callable[[Array], Array] = np.rint) -> Array:
    """As if the type had no greatest number. `to_whole` chooses the direction."""
    spacing = gaps(values, name)
    return np.asarray(to_whole(values / spacing) * spacing)
