"""Whole matrix products, summed in the order of a kernel that goes through k with the tensor cores.

On a card, such a kernel mostly gets the very bits that cuBLAS does, and tests rely on that. So our cuBLAS
must round as our tensor cores do, which numpy's BLAS does not.
"""

import numpy as np

from fragprobe.machine.c import Floats
from fragprobe.machine.loader import core
from fragprobe.machine.records.matrix import STRIP_ROWS, STRIP_WIDTH
from fragprobe.ptx.types import Array, round_up


def in_panels(right: Array) -> Array:
    """A batch of right factors, each cut into panels of columns."""
    count, depth, width = right.shape
    panels = np.zeros((count, -(-width // STRIP_WIDTH), depth, STRIP_WIDTH), np.float32)
    for number, first in enumerate(range(0, width, STRIP_WIDTH)):
        panels[:, number, :, : width - first] = right[:, :, first : first + STRIP_WIDTH]
    return panels


def multiply_in_steps(left: Array, panels: Array, out: Array, step: int) -> None:
    """`step` is the k of one instruction."""
    (count, height, depth), panel_count = left.shape, panels.shape[1]
    rows = np.zeros((count, round_up(height, STRIP_ROWS), depth), np.float32)
    rows[:, :height] = left
    totals = np.zeros((count, panel_count, rows.shape[1], STRIP_WIDTH), np.float32)
    for total, own_rows, own_panels in zip(totals, rows, panels, strict=True):
        addresses = (Floats(each).address for each in (total, own_rows, own_panels))
        core().add_products(*addresses, rows.shape[1], panel_count, depth, step)
    out[...] = totals.swapaxes(1, 2).reshape(count, rows.shape[1], -1)[:, :height, : out.shape[2]]
