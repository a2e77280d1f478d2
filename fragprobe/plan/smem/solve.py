"""Find the cheapest swizzle, and the least padding, that free a tile's accesses of conflicts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from fragprobe.plan.smem.model import BANKS, WORD, Access
from fragprobe.plan.smem.swizzle import SPANS, Mode, Xor
from fragprobe.plan.smem.tile import Spot, Tile

_SAMPLE = 2


class Traffic(NamedTuple):
    """One side's accesses, in terms that hold for every pitch and swizzle."""

    label: str
    opcodes: tuple[str, ...]
    kind: str
    requests: Sequence[tuple[int, Sequence[Spot]]]
    """For each instruction of each warp: its size in bytes, and where its lanes point."""

    def accesses(self, tile: Tile, limit: int | None = None) -> Iterator[Access]:
        for size, spots in self.requests[:limit]:
            yield Access(self.kind, size, tile.places(spots))


class Solution(NamedTuple):
    tile: Tile
    ways: tuple[int, ...]
    """The worst of each side."""

    @property
    def extra_bytes(self) -> int:
        return self.tile.size - self.tile.lines * self.tile.line_bytes

    @property
    def score(self) -> tuple[int, int]:
        return max(self.ways), sum(self.ways)


def solve(tile: Tile, sides: Sequence[Traffic], room: int) -> list[Solution]:
    """The best that needs no padding and the best that needs no swizzle, the better and cheaper first."""
    size = max(tile.bits // 8, *(size for side in sides for size, _ in side.requests))
    dense = replace(tile, pitch=-(-tile.line_bytes // size) * size, swizzle=None)
    padded = (replace(dense, pitch=dense.pitch + extra) for extra in range(0, BANKS * WORD, size))
    found = (_best((t for t in tiles if t.size <= room), sides) for tiles in (_swizzled(dense, size), padded))
    return sorted(dict.fromkeys(filter(None, found)), key=lambda each: (each.score, each.extra_bytes))


def _swizzled(dense: Tile, size: int) -> Iterator[Tile]:
    """Simplest first: nothing, then what TMA and wgmma can do, then any xor into the bits of the bank."""
    yield dense
    for span in reversed(SPANS[1:]):
        if dense.line_bytes % span == 0 and (dense.line_bytes == span or dense.lines % 8 == 0):
            yield replace(dense, pitch=span, swizzle=Mode(span))
    lowest, top = size.bit_length() - 1, (BANKS * WORD).bit_length() - 1
    for count in range(1, top - lowest + 1):
        for base in range(top - count, max(lowest, 2) - 1, -1):
            for shift in range(count, (dense.size - 1).bit_length() - base - count + 1):
                yield replace(dense, swizzle=Xor(count, base, shift))


def _best(tiles: Iterable[Tile], sides: Sequence[Traffic]) -> Solution | None:
    """A few accesses give each tile a bound, so that only the promising ones need a pass over them all."""

    def judged(tile: Tile, limit: int | None) -> Solution:
        return Solution(tile, tuple(max(a.ways for a in side.accesses(tile, limit)) for side in sides))

    best = None
    for bound in sorted((judged(tile, _SAMPLE) for tile in tiles), key=lambda each: each.score):
        if best and best.score <= bound.score:
            break
        solution = judged(bound.tile, None)
        if not best or solution.score < best.score:
            best = solution
    return best
