"""The memory that a kernel can reach, and where each part lies among generic addresses."""

from dataclasses import dataclass

import numpy as np

from fragprobe.sass.values import DEFINED, Array, Value

# The upper bits of a generic address pick a space. They lie far apart, so a stray index hits none.
SPACE_BITS = 40
LOCAL, SHARED, CONSTANT, FIRST_GLOBAL = 1, 2, 3, 4


@dataclass
class Space:
    """One allocation, or one for each block or thread, laid end to end."""

    name: str
    size: int
    data: Array
    known: Array | None = None  # the defined bits; None where only defined values may be stored
    origins: Array | None = None  # where each thread's copy starts

    @classmethod
    def private(cls, name: str, size: int, owners: Array) -> "Space":
        """Uninitialised memory, with a copy for each owner."""
        stride = size + -size % 16
        total = stride * (int(owners[-1]) + 1)
        return cls(name, size, np.zeros(total, np.uint8), np.zeros(total, np.uint8), owners * stride)

    def holds(self, offsets: Array, size: int) -> Array:
        return (offsets >= 0) & (offsets <= self.size - size)

    def load(self, threads: Array, offsets: Array, size: int) -> Value:
        at = self._index(threads, offsets, size)
        bits = _units(self.data, size)[at].astype(np.uint64)
        if self.known is None:
            return Value(bits)
        undefined = ~_units(self.known, size)[at]
        return Value(bits, undefined.astype(np.uint64) if undefined.any() else DEFINED)

    def store(self, threads: Array, offsets: Array, size: int, value: Value) -> None:
        at = self._index(threads, offsets, size)
        _units(self.data, size)[at] = value.bits
        if self.known is not None:
            _units(self.known, size)[at] = ~value.undefined

    def _index(self, threads: Array, offsets: Array, size: int) -> Array:
        return (offsets if self.origins is None else offsets + self.origins[threads]) // size


def _units(data: Array, size: int) -> Array:
    return data[: len(data) - len(data) % size].view(f"<u{size}")
