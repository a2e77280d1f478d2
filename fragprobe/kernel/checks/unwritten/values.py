"""The garbage that stands in for what was never written, and the marks that say where it came from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fragprobe.ptx.errors import Site
from fragprobe.ptx.types import Array, Mask

# Each byte of memory, and each register of each thread, has a mark. Any other number than these is that of
# the load which brought its garbage, or of the instruction that first used an unwritten register.
NEVER_WRITTEN = 0
FROM_SOME_LOAD = 253
"""Once the numbers have run out."""
FROM_REGISTER = 254
CLEAN = 255
"""It is the greatest, so that the minimum of some marks is clean only if all are."""

_REGISTER = "a register"
_HIGH_BYTE = 0x41
_LOW_BYTE, _VARYING_BITS = 0x21, 0x1E
_COMPUTED_BYTE = 0x40


class GarbageSource(NamedTuple):
    place: str
    """Such as "shared memory"."""
    sites: tuple[Site, ...] = ()
    reason: str = "was never written"


class GarbageSources:
    """Numbers the loads that have read unwritten memory."""

    def __init__(self) -> None:
        self._marks: dict[GarbageSource, int] = {}
        self._sources = {FROM_SOME_LOAD: GarbageSource("memory"), FROM_REGISTER: GarbageSource(_REGISTER)}

    def mark_of(self, source: GarbageSource) -> int:
        mark = self._marks.setdefault(source, min(len(self._marks) + 1, FROM_SOME_LOAD))
        self._sources.setdefault(mark, source)
        return mark

    def at_first_use(self, marks: Array, use: Site) -> Array:
        """An unwritten register has no line of its own, so its garbage is known by the first that uses it."""
        mark = self.mark_of(GarbageSource(_REGISTER, (use,)))
        return np.where(marks == FROM_REGISTER, np.uint8(mark), marks)

    def is_from_register(self, marks: Array) -> Mask:
        return np.isin(marks, [mark for mark, source in self._sources.items() if source.place == _REGISTER])

    def __getitem__(self, mark: int) -> GarbageSource:
        return self._sources[mark]


def garbage_at(offsets: Array) -> Array:
    """A byte for each offset, never zero.

    In every floating-point type these make modest positive numbers. So a product with zero discards them,
    as in `beta * C`. They vary, so that the difference of two is garbage too.
    """
    varying = (offsets * 0x9E3779B1 >> 15) & _VARYING_BITS
    return np.where(offsets & 1, _HIGH_BYTE, _LOW_BYTE | varying).astype(np.uint8)


def garbage_like(values: Array, register: int) -> Array:
    """One value for a register, of the type of `values`."""
    if values.dtype == np.bool_:
        return np.ones(1, np.bool_)
    return garbage_at(16 * register + np.arange(values.itemsize)).view(values.dtype)


def computed_garbage(real: Array) -> Array:
    """Another value for a register: a modest number of any type, which does not look like a copy."""
    if real.dtype == np.bool_:
        return ~real
    return np.full(real.itemsize, _COMPUTED_BYTE, np.uint8).view(real.dtype)


def looks_copied(data: Array) -> Mask:
    """For each byte, whether `garbage_at` could have made it. What was computed from garbage seldom does."""
    found: Mask = (data == _HIGH_BYTE) | (data & (0xFF ^ _VARYING_BITS) == _LOW_BYTE)
    return found


def adjust(opcode: str, sources: Sequence[tuple[Array, Array]], real: Array, other: Array) -> Array:
    """Correct an instruction's `other` result where one sample of garbage would mislead.

    `sources` has the real and the other value of each register that it reads.
    """
    name, *_, kind = ("", "") if "." not in opcode else opcode.split(".")
    is_float = kind.startswith(("f", "bf"))
    if name in ("mul", "fma") and is_float:  # garbage times zero is zero, whatever its sign
        size = 2 if "16" in kind else 4 if "32" in kind else 8
        ours, theirs = (np.ascontiguousarray(each).view(f"u{size}") for each in (real, other))
        return np.where((ours | theirs) << 1 == 0, ours, theirs).view(real.dtype)
    is_extreme = name in ("min", "max") and is_float
    if is_extreme or (name == "setp" and not {"and", "or", "xor"}.intersection(opcode.split("."))):
        # Garbage that was only copied could be any number, and so could tip a comparison either way.
        is_alone = sum((ours != theirs).astype(np.int8) for ours, theirs in sources) == 1
        for ours, theirs in sources:
            data = np.ascontiguousarray(theirs).view(np.uint8).reshape(len(theirs), -1)
            tips = is_alone & (ours != theirs) & looks_copied(data).all(axis=1)
            other = np.where(tips, theirs.astype(other.dtype) if is_extreme else ~real, other)
    return other
