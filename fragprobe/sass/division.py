"""Make an integer division by zero undefined, as it is in C.

A GPU has no divider: the compiler starts from a floating-point reciprocal. It may compute that ahead of the
user's own test of the divisor, so a zero is no fault there. Instead the reciprocal is undefined, and this
module carries that through the two steps that would wipe it out.
"""

import re

from fragprobe.sass.listing import INSTRUCTION_BYTES, Code
from fragprobe.sass.values import Array, Value, multiply, ones


class Divisions:
    def __init__(self) -> None:
        self._by_zero: Array | None = None  # the threads that have divided by zero

    def record(self, threads: Array) -> None:
        self._by_zero = threads if self._by_zero is None else self._by_zero | threads

    def instead_of(self, old: Value, new: Value, width: int = 32) -> Value:
        """A quotient is swapped for all ones if the divisor was zero."""
        if self._by_zero is None:
            return new
        return new.undefine(self._by_zero & (old.undefined != 0) & (new.bits == ones(width)))

    def product(self, a: Value, b: Value) -> Value:
        """A remainder multiplies the quotient by that zero."""
        if self._by_zero is None:
            return multiply(a, b)
        return multiply(a, b).undefine(self._by_zero & (a.undefined | b.undefined != 0))


def divides_integers(code: Code, pc: int) -> bool:
    """Whether the reciprocal at `pc` belongs to an integer division or remainder."""
    functions = [(at, name) for name, at in code.labels.items() if at <= pc and not name.startswith(".")]
    if re.search(r"__cuda_sm\d+_(div|rem)_[su]\d+$", max(functions)[1]):
        return True
    # Inline, the divisor is rounded up to a float, and an integer add scales the reciprocal by 2^32.
    source = code.instruction(pc).values[1]
    for at in range(pc - INSTRUCTION_BYTES, -1, -INSTRUCTION_BYTES):
        earlier = code.instruction(at)
        if earlier.values[:1] == (source,):
            scaled = any(" 0xffffffe" in line for later, line in code.lines.items() if later > pc)
            return scaled and "I2F" in earlier.name and "RP" in earlier.modifiers
    return False
