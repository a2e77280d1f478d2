"""Literals as arrays and as bits."""

import numpy as np

from fragprobe.ptx.parse.operands import Literal
from fragprobe.ptx.types import DTYPES, Array


def literal_value(literal: Literal, kind: str) -> Array:
    """An array of one value. Raises ValueError if the literal does not suit the type."""
    dtype = DTYPES[kind]
    if literal.bits is not None and literal.width == 8 * dtype.itemsize:
        return _from_bits(literal.bits, kind)
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return np.array([literal.value], np.float64).astype(dtype)
    if isinstance(literal.value, float):
        if kind not in ("b32", "b64"):
            raise ValueError(f"a floating-point number cannot stand for a .{kind}")
        return literal_value(literal, "f" + kind[1:]).view(dtype)
    return np.array([literal.value != 0]) if kind == "pred" else _from_bits(literal.value, kind)


def literal_bits(literal: Literal, kind: str) -> int:
    """The same, as one number. A predicate that is true has all bits set."""
    if kind == "pred" and not isinstance(literal.value, float):
        return -bool(literal.value)
    if isinstance(literal.value, int) and DTYPES[kind].kind != "f":
        return literal.value % (1 << 8 * DTYPES[kind].itemsize)
    return int.from_bytes(literal_value(literal, kind).tobytes(), "little")


def _from_bits(bits: int, kind: str) -> Array:
    """An array of one value, made of the low bits of a number."""
    size = DTYPES[kind].itemsize
    return np.frombuffer((bits % (1 << 8 * size)).to_bytes(size, "little"), DTYPES[kind])
