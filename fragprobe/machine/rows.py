"""Evenly spaced rows of bytes, as the host copies and fills them."""

from typing import NamedTuple

import numpy as np

from fragprobe.ptx.types import Array


class Rows(NamedTuple):
    start: int
    """The address of the first."""
    width: int
    height: int = 1
    pitch: int = 0
    """From one row to the next. It may be negative."""

    @property
    def lowest(self) -> int:
        return self.start + min(0, (self.height - 1) * self.pitch)

    @property
    def span(self) -> int:
        """The bytes from the lowest to the highest."""
        return (self.height - 1) * abs(self.pitch) + self.width

    def view(self, buffer: Array, address: int) -> Array:
        """The rows in a buffer of bytes that starts at an address."""
        shape, strides = (self.height, self.width), (self.pitch if self.height > 1 else 0, 1)
        return np.ndarray(shape, np.uint8, buffer, self.start - address, strides)
