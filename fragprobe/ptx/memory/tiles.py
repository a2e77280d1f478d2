"""Accesses in which each thread covers a whole tile of shared memory, as TMA and the tensor cores do.

A tile is hundreds of pieces, and the tiles of one instruction have only a few patterns between them. So
checking each tile's two ends is enough, and saves most of the time.
"""

from typing import NamedTuple

import numpy as np

from fragprobe.ptx.memory import access
from fragprobe.ptx.observer import Access, Tiles
from fragprobe.ptx.threads import Group
from fragprobe.ptx.types import Array


class Patterns(NamedTuple):
    offsets: Array
    """A row for each pattern: how far each piece lies past the tile's start."""
    last_offsets: Array
    """The highest of each row."""

    @classmethod
    def of(cls, offsets: Array) -> "Patterns":
        return cls(offsets, offsets.max(axis=1))


def locate_tiles(
    group: Group, space: str, starts: Array, patterns: Patterns, choices: Array, size: int, kind: str
) -> Access:
    """For each thread, `starts` has a row with the address of each of its tiles, and `choices` has the
    number of their pattern. A piece has `size` bytes.
    """
    ends = np.concatenate((starts, starts + patterns.last_offsets[choices, None]), axis=1)
    found, count = access.locate_in(group, space, ends, size, kind), starts.shape[1]
    tiles = Tiles(found.offsets[:, :count], found.offsets[:, count:], choices)
    chosen = patterns.offsets[choices[0] if (choices == choices[0]).all() else choices[:, None]]
    offsets = (tiles.starts[:, :, None] + chosen).reshape(len(starts), -1)
    return Access(group, found.space, kind, found.buffer, offsets, size, tiles=tiles)
