"""The bank model: how many wavefronts shared memory needs to serve one instruction of one warp.

A wavefront moves one 4-byte word from each of 32 banks. Lanes are served in phases of 128 bytes, and a
phase takes as many wavefronts as its busiest bank has different words: those are its *ways*.
"""

from collections.abc import Sequence
from typing import NamedTuple

WARP = 32
BANKS = 32
WORD = 4
SIZES = (1, 2, 4, 8, 16)

CHECKED_ON = "NVIDIA H100 80GB HBM3"
"""Where the wavefront counters and wgmma's reads were recorded. The tests replay them."""


class Phase(NamedTuple):
    lanes: range
    ways: int


class Access(NamedTuple):
    kind: str
    """ld, st, ldmatrix or stmatrix."""
    size: int
    """The bytes at each address."""
    addresses: Sequence[int | None]
    """In bytes, by lane. None for a lane that sits out; a matrix move lists only the lanes that it uses."""

    @property
    def unit(self) -> int:
        """Aligned accesses either share all their banks or none, so banks count in groups of these bytes."""
        return max(WORD, self.size)

    @property
    def merged(self) -> bool:
        """A wide load halves its phases if every lane agrees with lane ^ 1, or every lane with lane ^ 2."""
        if self.kind != "ld" or self.size <= WORD:
            return False
        active = {lane: address for lane, address in enumerate(self.addresses) if address is not None}
        return any(all(active.get(lane ^ bit, own) == own for lane, own in active.items()) for bit in (1, 2))

    def phases(self) -> list[Phase]:
        unit = self.unit
        groups = BANKS * WORD // unit
        width = 2 * groups if self.merged else groups
        phases = []
        for first in range(0, len(self.addresses), width):
            lanes = range(first, min(first + width, len(self.addresses)))
            if units := {a // unit for a in self.addresses[first : first + width] if a is not None}:
                banks = [each % groups for each in units]
                different = set(banks)
                phases.append(
                    Phase(lanes, 1 if len(different) == len(banks) else max(map(banks.count, different)))
                )
        return phases

    @property
    def ways(self) -> int:
        return max(phase.ways for phase in self.phases())

    @property
    def wavefronts(self) -> int:
        return sum(phase.ways for phase in self.phases())
