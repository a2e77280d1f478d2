"""Where the bytes of a copy or a fill lie. They form a box: layers of rows."""

from collections.abc import Iterator
from typing import NamedTuple

from fragprobe.kernel.runtime.channel import MOST_BYTES_IN_ROWS
from fragprobe.kernel.runtime.status import require
from fragprobe.machine.launch import Dim3
from fragprobe.machine.rows import Rows

LONGEST_ROW = 1 << 24
_ADDRESSES = 2**64


class Box(NamedTuple):
    start: int
    pitch: int
    layer_pitch: int
    width: int
    height: int
    depth: int

    @property
    def bounds(self) -> tuple[int, int]:
        """The lowest address, and the bytes from there to the highest."""
        first = Rows(self.start, self.width, self.height, self.pitch)
        layers = Rows(first.lowest, first.span, self.depth, self.layer_pitch)
        return layers.lowest, layers.span

    def parts(self) -> Iterator[Rows]:
        """Many short rows at a time, or a piece of a long one."""
        at_once = max(1, MOST_BYTES_IN_ROWS // self.width)
        for layer in range(self.depth):
            for row in range(0, self.height, at_once):
                first = self.start + layer * self.layer_pitch + row * self.pitch
                for offset in range(0, self.width, LONGEST_ROW):
                    width, height = min(LONGEST_ROW, self.width - offset), min(at_once, self.height - row)
                    yield Rows((first + offset) % _ADDRESSES, width, height, self.pitch)


class PitchedArray(NamedTuple):
    """As cudaPitchedPtr."""

    start: int
    pitch: int
    rows: int
    """In each layer."""

    def box_to_copy(self, corner: Dim3, extent: Dim3) -> Box:
        """A copy takes a pitch or a number of rows that was left at 0 to be just enough."""
        (x, y, _), (width, height, _) = corner, extent
        array = PitchedArray(self.start, self.pitch or x + width, self.rows or y + height)
        require(array.start and x + width <= array.pitch and y + height <= array.rows)
        return array._box_at(corner, extent)

    def box_to_fill(self, extent: Dim3) -> Box:
        """A fill has no default for the number of rows, and needs it even for a single layer."""
        _, height, _ = extent
        require(height <= self.rows and self.can_hold(extent))
        return self._box_at((0, 0, 0), extent)

    def can_hold(self, extent: Dim3) -> bool:
        """Whether a row fits in the pitch, and a layer in the rows. Like CUDA, it takes both as unsigned."""
        width, height, depth = extent
        return (width <= self.pitch or height == depth == 1) and (height <= self.rows or depth == 1)

    def _box_at(self, corner: Dim3, extent: Dim3) -> Box:
        """Addresses wrap round, as in the real runtime. So a pitch of (size_t)-8 steps backwards."""
        x, y, z = corner
        start = (self.start + x + (y + z * self.rows) * self.pitch) % _ADDRESSES
        return Box(start, _signed(self.pitch), _signed(self.rows * self.pitch), *extent)


def _signed(distance: int) -> int:
    return (distance + _ADDRESSES // 2) % _ADDRESSES - _ADDRESSES // 2
