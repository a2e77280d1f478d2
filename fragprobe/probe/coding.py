"""Follow elements through a kernel that only moves them.

Each element carries its own number. A narrow one cannot hold it whole, so the number is spread over several
passes. One more pass, of random bits, confirms the result.
"""

from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fragprobe.catalog.fragment import Fragment
from fragprobe.layout import Element, Layout
from fragprobe.probe.interface import Inconsistent

Array = NDArray[Any]


def encode(count: int, bits: int) -> Array:
    """By pass, the values to send: the numbers 1 to `count`, `bits` at a time, and then noise."""
    numbers = np.arange(1, count + 1, dtype=np.uint64)
    noise = np.frombuffer(Random(0).randbytes(8 * count), np.uint64)
    passes = [numbers >> np.uint64(shift) for shift in range(0, count.bit_length(), bits)]
    return np.array([*passes, noise]) & np.uint64(2**bits - 1)


def decode(fragment: Fragment, sent: Array, received: Array) -> Array:
    """For each value received, which of those sent it is. All that were sent must arrive."""
    passes = enumerate(received[:-1].astype(np.uint64))
    index: Array = (
        np.asarray(sum(digits << np.uint64(i * fragment.bits) for i, digits in passes)).astype(int) - 1
    )
    if set(index.ravel().tolist()) != set(range(sent.shape[1])):
        raise Inconsistent(f"{fragment.name}: the probe lost elements, or invented some.")
    if not np.array_equal(sent[:, index], received):
        raise Inconsistent(f"{fragment.name}: random values did not follow the decoded layout.")
    return index


def tabulate(index: Array, rows: int, cols: int) -> Layout:
    """The layout in which each lane and slot holds the element with this row-major index."""
    return Layout(
        rows, cols, tuple(tuple(Element(*divmod(i, cols)) for i in lane) for lane in index.tolist())
    )


def pack(codes: Array, bits: int) -> Array:
    """Slots to bytes along the last axis, the first slot in the lowest bits."""
    if bits >= 8:
        return np.ascontiguousarray(codes, f"<u{bits // 8}").view(np.uint8)
    if bits > 1:
        codes = (codes[..., None] >> np.arange(bits, dtype=np.uint8) & 1).reshape(*codes.shape[:-1], -1)
    return np.packbits(codes, axis=-1, bitorder="little")


def unpack(data: Array, bits: int) -> Array:
    """The reverse of `pack`."""
    if bits >= 8:
        return np.ascontiguousarray(data).view(f"<u{bits // 8}")
    spread = np.unpackbits(data.view(np.uint8), axis=-1, bitorder="little")
    return np.packbits(spread.reshape(*data.shape[:-1], -1, bits), axis=-1, bitorder="little")[..., 0]
