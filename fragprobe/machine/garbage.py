"""The uses of undefined values, and which of those that kernels have left in global memory count.

PTX has no structs, so padding is a guess. It is only ever copied, it lies beside bytes that were written,
and it recurs from one struct to the next.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fragprobe.ir.rules import Basic, Rule
from fragprobe.machine.encoding import EncodedProgram
from fragprobe.machine.memory import GlobalMemory
from fragprobe.machine.observations import Source, Stored, Thread, UndefinedUse
from fragprobe.machine.records.program import (
    COMPUTED,
    FROM_REGISTER,
    KIND_SHIFT,
    MERGED,
    ORIGIN_FLAGS,
    PROGRAM_SHIFT,
    REGION_SHIFT,
    SITE_MASK,
    TIMES_ZERO,
)
from fragprobe.machine.records.state import COUNTED_SITES
from fragprobe.machine.scene import Scene
from fragprobe.machine.shadows import GlobalShadows
from fragprobe.ptx.types import Array

_USUAL_ALIGNMENT, _GREATEST_ALIGNMENT = 16, 64
_LARGEST_STRUCT_IN_WORDS = 16


class Use(NamedTuple):
    order: int
    rule: Rule
    site: int
    thread: Thread
    threads: int
    values: list[int]
    """Those of its rule."""

    @property
    def key(self) -> tuple[int, ...]:
        """Equal for uses of one source at one place. A store also goes by its allocation."""
        origin, allocation = self.values[:2]
        is_store = self.rule == Basic.UNDEFINED_STORE
        return (self.rule, self.site, *((origin, allocation) if is_store else (origin & ~ORIGIN_FLAGS,)))


def merge_uses(
    uses: list[Use], scenes: Sequence[Scene], programs: Mapping[int, EncodedProgram], memory: GlobalMemory
) -> Iterator[UndefinedUse]:
    """One for each key. `programs` are all that have run, by their numbers."""
    alike: dict[tuple[int, ...], list[Use]] = {}
    garbage = Counter[int]()
    for use in sorted(uses, key=lambda each: each.order):
        alike.setdefault(use.key, []).append(use)
        garbage[use.site] += use.threads * (use.rule == Basic.UNDEFINED_STORE)
    for same in alike.values():
        first, stored = same[0], None
        if first.rule == Basic.UNDEFINED_STORE:
            lanes = sum(each.w.stored_lanes[first.site % COUNTED_SITES] for each in scenes)
            stored = _stored(same, memory, lanes > _LARGEST_STRUCT_IN_WORDS * garbage[first.site])
        yield UndefinedUse(
            first.rule,
            scenes[0].encoded.place(first.site),
            first.thread,
            sum(each.threads for each in same),
            _source(first.values[0], programs, memory),
            stored,
        )


def _source(origin: int, programs: Mapping[int, EncodedProgram], memory: GlobalMemory) -> Source:
    site, program = origin & SITE_MASK, programs.get(origin % (1 << REGION_SHIFT) >> PROGRAM_SHIFT)
    place = program.place(site) if program and site != SITE_MASK else None
    allocation = memory.shadows.allocation_numbered(origin >> REGION_SHIFT)
    return Source(origin >> KIND_SHIFT & 15, place, allocation, bool(origin & TIMES_ZERO))


def _stored(uses: list[Use], memory: GlobalMemory, is_seldom: bool) -> Stored:
    origins, numbers, starts, ends, spacings, wholes = zip(*(each.values for each in uses), strict=True)
    # Compilers fill padding, and the payload of an empty optional, from unwritten registers.
    is_lone = is_seldom and any(wholes) and origins[0] >> KIND_SHIFT & 15 != FROM_REGISTER
    # A piece is 16 bytes, or more if the lanes are that far apart, as with an over-aligned struct.
    piece = min(max(*spacings, _USUAL_ALIGNMENT), _GREATEST_ALIGNMENT)
    allocation = memory.shadows.allocation_numbered(numbers[0])
    return Stored(origins[0], allocation, range(min(starts), max(ends)), 0 if is_lone else piece)


def is_padding(shadows: GlobalShadows, stored: Stored, addresses: Array) -> bool:
    """Whether all these bytes, in which a store has left garbage, look like the padding of structs."""
    if stored.origin & COMPUTED or not stored.piece:
        return False
    if stored.origin & MERGED and shadows.defined_at(addresses).any():  # as when a 4-bit element is missing
        return False
    pieces = np.unique(addresses & -stored.piece)[:, None] + np.arange(stored.piece)
    return bool((shadows.defined_at(pieces) == 0xFF).any(axis=1).all())
