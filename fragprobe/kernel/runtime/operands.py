"""An array in device memory that host code computes with."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from fragprobe.machine.memory import BASE
from fragprobe.machine.rows import Rows
from fragprobe.ptx.types import Array

Type = np.dtype[Any]


class Operand(NamedTuple):
    name: str
    address: int
    """Of its first element."""
    type: Type
    shape: tuple[int, ...] = ()
    steps: tuple[int, ...] = ()
    """For each axis, in elements. They may be zero or negative."""

    @property
    def end(self) -> int:
        """Of its highest element."""
        highest = sum((size - 1) * max(step, 0) for size, step in zip(self.shape, self.steps, strict=True))
        return self.address + (highest + 1) * self.type.itemsize

    def transposed(self) -> "Operand":
        return self._replace(shape=_swapped(self.shape), steps=_swapped(self.steps))

    def view(self, buffer: Array, start: int = BASE) -> Array:
        """In a buffer of bytes that starts at that address."""
        strides = [
            step * self.type.itemsize * (size > 1) for size, step in zip(self.shape, self.steps, strict=True)
        ]
        return np.ndarray(self.shape, self.type, buffer, self.address - start, strides)

    def starts(self) -> Array:
        """The address of each element."""
        axes = np.ix_(*(np.arange(size) * step for size, step in zip(self.shape, self.steps, strict=True)))
        return np.asarray(self.address + self.type.itemsize * sum(axes))

    def rows(self) -> Iterator[Rows]:
        """Its bytes, in as few pieces as its steps allow."""
        if 0 in self.shape:
            return
        width, axes = self.type.itemsize, list[tuple[int, int]]()
        given = zip(self.steps, self.shape, strict=True)
        for pitch, size in sorted((step * width, size) for step, size in given if step and size > 1):
            if pitch == width and not axes:
                width *= size
            elif axes and pitch == axes[-1][0] * axes[-1][1]:
                axes[-1] = axes[-1][0], axes[-1][1] * size
            else:
                axes.append((pitch, size))
        (pitch, height), *outer = axes or [(0, 1)]
        for offsets in product(*(range(0, step * size, step) for step, size in outer)):
            yield Rows(self.address + sum(offsets), width, height, pitch)


def _swapped(numbers: tuple[int, ...]) -> tuple[int, ...]:
    return (*numbers[:-2], numbers[-1], numbers[-2])
