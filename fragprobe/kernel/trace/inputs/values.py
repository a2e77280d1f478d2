"""Draw one tensor's contents, for each kind of set."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from fragprobe.kernel.trace.inputs.domains import FloatDomain, Range, is_limited
from fragprobe.kernel.trace.inputs.given import generator_for
from fragprobe.kernel.trace.tensors import TensorOption
from fragprobe.ptx.types import Array

_SMALL_FLOATS = {
    FloatDomain.ANY: (-2, -1, 0, 1, 2),  # small enough for long sums to stay exact in f16
    FloatDomain.NOT_ZERO: (-2, -1, 1, 2),
    FloatDomain.POSITIVE: (1, 2, 3),
    FloatDomain.ABOVE_ONE: (2, 3, 4),
    FloatDomain.WITHIN_ONE: (-0.5, -0.25, 0.25, 0.5),
    FloatDomain.FRACTION: (0.25, 0.5, 0.75),
}
_EDGE = 1 / 16
"""How far drawn values keep from the end of a domain, so that even fp8 does not round them onto it."""
_OCTAVES, _OCTAVES_OF_ONE_SIGN = 8, 3


class Drawn(NamedTuple):
    values: Array
    description: str


def unused(tensor: TensorOption) -> Array:
    if tensor.type.is_integer:
        return small_integers(tensor, Range(*tensor.type.limits)).values
    return small_floats(tensor, FloatDomain.ANY).values


def small_floats(tensor: TensorOption, domain: FloatDomain) -> Drawn:
    choices = _SMALL_FLOATS[domain]
    without_zero = " without 0" if choices[0] < 0 and 0 not in choices else ""
    return Drawn(_chosen(tensor, np.array(choices)), f"from {choices[0]} to {choices[-1]}{without_zero}")


def small_integers(tensor: TensorOption, within: Range) -> Drawn:
    """An index takes its whole range."""
    if is_limited(tensor, within):
        return integers(tensor, within, 0)
    least = max(within.least, -2)
    greatest = max(least, 0) + 2
    return Drawn(_chosen(tensor, np.arange(least, greatest + 1)), f"from {least} to {greatest}")


def integers(tensor: TensorOption, within: Range, seed: int) -> Drawn:
    generator = generator_for(tensor, seed)
    values = generator.randint(within.least, within.greatest + 1, prod(tensor.shape), np.int64)
    if values.size > 3:  # mistakes gather at the ends
        values[generator.randint(values.size, size=2)] = within
    description = f"from {within.least:,} to {within.greatest:,}"
    return Drawn(values.astype(tensor.type.dtype).reshape(tensor.shape), description)


def mask(tensor: TensorOption) -> Drawn:
    return Drawn(_chosen(tensor, np.arange(2)), "0 or 1")


def offsets(tensor: TensorOption, end: int) -> Drawn:
    """No segment is empty, if there is room."""
    generator, inner = generator_for(tensor), max(tensor.shape[0] - 2, 0)
    cuts = (
        1 + generator.permutation(end - 1)[:inner] if inner < end else generator.randint(end + 1, size=inner)
    )
    values = np.concatenate([[0], np.sort(cuts), [end]])[-tensor.shape[0] :]
    return Drawn(values.astype(tensor.type.dtype), f"rising from 0 to {end:,}")


def with_numbers(tensor: TensorOption, drawn: Drawn, numbers: Sequence[int]) -> Drawn:
    """They replace a few of the values."""
    values = drawn.values.flatten()
    places = generator_for(tensor).permutation(values.size)[: (values.size + 6) // 8]
    values[places] = np.resize(np.array(numbers, values.dtype), places.size)
    others = [str(each) for each in numbers if not drawn.values.min() <= each <= drawn.values.max()]
    return Drawn(values.reshape(tensor.shape), " or ".join([drawn.description, *others]))


def as_they_are(tensor: TensorOption, values: Array) -> Drawn:
    """As far as the type can hold them."""
    is_finite = np.isfinite(values)
    values = np.where(is_finite, values.clip(*tensor.type.limits), values)
    least, greatest = (values[is_finite].min(), values[is_finite].max()) if is_finite.any() else (0, 0)
    form = ",.0f" if max(-float(least), greatest) >= 100 else ".2g"
    parts = [f"from {least:{form}} to {greatest:{form}}" if least < greatest else f"{least:{form}}"]
    parts = parts * bool(is_finite.any()) + [str(each) for each in np.unique(values[~is_finite])]
    return Drawn(tensor.type.rounded(values), " or ".join(parts))


def fractions(tensor: TensorOption, domain: FloatDomain, scale: float) -> Drawn:
    generator = generator_for(tensor, 1)
    if domain in (FloatDomain.ANY, FloatDomain.NOT_ZERO):
        values = scale * generator.standard_normal(tensor.shape)
        if domain == FloatDomain.NOT_ZERO:
            values += np.copysign(scale * _EDGE, values)
        return Drawn(tensor.type.rounded(values), f"normal(0,{scale:.2g})")
    least, greatest = {
        FloatDomain.POSITIVE: (scale * _EDGE, 2 * scale),
        FloatDomain.ABOVE_ONE: (1 + 4 * _EDGE, 3),
        FloatDomain.WITHIN_ONE: (2 * _EDGE - 1, 1 - 2 * _EDGE),
        FloatDomain.FRACTION: (_EDGE, 1 - 2 * _EDGE),
    }[domain]
    values = generator.uniform(least, greatest, tensor.shape)
    return Drawn(tensor.type.rounded(values), f"uniform({least:.3g},{greatest:.3g})")


def large(tensor: TensorOption, domain: FloatDomain, greatest: float) -> Drawn:
    """Of every order of magnitude. Some rows have one sign, which a maximum that starts at 0 gets wrong."""
    if domain in (FloatDomain.WITHIN_ONE, FloatDomain.FRACTION):
        return fractions(tensor, domain, 1)
    generator, greatest = generator_for(tensor, 2), min(greatest, tensor.type.limits[1])
    shape = (prod(tensor.shape[:-1]), tensor.shape[-1])
    row_signs = np.resize([0, -1, 0, 1], (shape[0], 1))
    octaves = np.where(row_signs, _OCTAVES_OF_ONE_SIGN, _OCTAVES)
    signed = generator.uniform(-1, 1, shape)
    values = greatest * np.exp2(-octaves * np.abs(signed))
    if domain in (FloatDomain.ANY, FloatDomain.NOT_ZERO):
        values = np.copysign(values, np.where(row_signs, row_signs, signed))
        description = f"from -{greatest:,.0f} to {greatest:,.0f}"
    else:
        values = values.clip(1 + 4 * _EDGE if domain == FloatDomain.ABOVE_ONE else 0)
        description = f"{domain.value}, up to {greatest:,.0f}"
    return Drawn(tensor.type.rounded(values.reshape(tensor.shape)), description)


def _chosen(tensor: TensorOption, choices: Array) -> Array:
    numbers = generator_for(tensor).randint(len(choices), size=tensor.shape, dtype=np.uint8)
    return choices.astype(tensor.type.dtype)[numbers]
