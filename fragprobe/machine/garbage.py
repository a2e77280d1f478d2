"""The uses of undefined values. Those that a store only copied to global memory are judged at the end.

PTX has no structs, so padding is a guess. It is only ever copied, it lies beside bytes that were written,
and it recurs from one struct to the next.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from threading import Lock
from typing import NamedTuple

from fragprobe.ir.rules import Basic, Rule
from fragprobe.machine.encoding import EncodedProgram
from fragprobe.machine.memory import GlobalMemory
from fragprobe.machine.observations import Source, Thread, UndefinedUse
from fragprobe.machine.records.program import (
    COMPUTED,
    FROM_REGISTER,
    KIND_SHIFT,
    MERGED,
    PROGRAM_SHIFT,
    REGION_SHIFT,
    SITE_MASK,
)
from fragprobe.machine.records.state import COUNTED_SITES
from fragprobe.machine.scene import Scene

_USUAL_ALIGNMENT, _GREATEST_ALIGNMENT = 16, 64
_LARGEST_STRUCT_IN_WORDS = 16
_MOST_KEPT = 1 << 16
"""Of the copies that still look wrong. Those of later clusters are not judged."""


class Use(NamedTuple):
    order: int
    rule: Rule
    site: int
    origin: int
    thread: Thread
    threads: int = 1
    is_copy: bool = False

    @property
    def key(self) -> tuple[Rule, int, int]:
        """Equal for uses of one source at one place."""
        return self.rule, self.site, self.origin & ~(COMPUTED | MERGED)


class _Copy(NamedTuple):
    use: Use
    address: int
    size: int
    spacing: int
    is_filling: bool
    is_lone: bool


class Copies:
    def __init__(self, memory: GlobalMemory, has_structs: bool) -> None:
        """Without `has_structs`, no store is excused as padding."""
        self._memory, self._has_structs = memory, has_structs
        self._kept: list[_Copy] = []
        self._lock = Lock()

    def take(self, scene: Scene) -> None:
        """From a worker, which then has none."""
        with self._lock:
            if len(self._kept) < _MOST_KEPT or scene.w.copies.order < self._kept[-1].use.order:
                self._kept += filter(self._is_fault, self._read(scene))
                self._kept.sort(key=lambda each: each.use.order)
                del self._kept[_MOST_KEPT:]
        scene.w.copy_count = 0

    def faults(self, scenes: Sequence[Scene]) -> Iterator[Use]:
        """Once all workers have ended."""
        recurring = {site for site in {each.use.site for each in self._kept} if _recurs(site, scenes)}
        for each in self._kept:
            if self._is_fault(each._replace(is_lone=each.is_lone and each.use.site not in recurring)):
                yield each.use

    def _read(self, scene: Scene) -> Iterator[_Copy]:
        for each in scene.w.copies.each(scene.w.copy_count):
            thread = scene.thread(each.cluster_number, each.warp, each.lane)
            use = Use(
                each.order, Basic.UNDEFINED_STORE, each.site, each.origin, thread, is_copy=not each.is_filling
            )
            yield _Copy(use, each.start, each.size, each.spacing, bool(each.is_filling), bool(each.is_lone))

    def _is_fault(self, copy: _Copy) -> bool:
        allocation, shadows = self._memory.find(copy.address), self._memory.shadows
        if allocation is None:
            return False
        if copy.is_filling:  # such as one 4-bit element after the other
            return bool((shadows.defined_bits(copy.address, copy.size) != 0xFF).any())
        # Compilers fill padding, and the payload of an empty optional, from unwritten registers.
        if not self._has_structs or (copy.is_lone and copy.use.origin >> KIND_SHIFT & 15 != FROM_REGISTER):
            return True
        # A piece is 16 bytes, or more if the lanes are that far apart, as with an over-aligned struct.
        size = min(max(copy.spacing, copy.size, _USUAL_ALIGNMENT), _GREATEST_ALIGNMENT)
        start = max(copy.address & -size, allocation.start)
        return not (shadows.defined_bits(start, (copy.address & -size) + size - start) == 0xFF).any()


def _recurs(site: int, scenes: Sequence[Scene]) -> bool:
    """Whether a store has had garbage as often as one that copies padding would, over the whole launch."""
    stored = sum(each.w.stored_lanes[site % COUNTED_SITES] for each in scenes)
    garbage = sum(each.w.garbage_lanes[site % COUNTED_SITES] for each in scenes)
    return bool(0 < stored <= _LARGEST_STRUCT_IN_WORDS * garbage)


def merge_uses(
    uses: list[Use], own: EncodedProgram, programs: Mapping[int, EncodedProgram], memory: GlobalMemory
) -> Iterator[UndefinedUse]:
    """One for each place and source. `programs` are all that have run, by their numbers."""
    firsts: dict[tuple[Rule, int, int], Use] = {}
    counts = Counter[tuple[Rule, int, int]]()
    for use in sorted(uses, key=lambda each: each.order):
        firsts.setdefault(use.key, use)
        counts[use.key] += use.threads
    for key, use in firsts.items():
        site, program = (
            use.origin & SITE_MASK,
            programs.get(use.origin % (1 << REGION_SHIFT) >> PROGRAM_SHIFT),
        )
        place = program.place(site) if program and site != SITE_MASK else None
        allocation = memory.shadows.allocation_numbered(use.origin >> REGION_SHIFT)
        source = Source(use.origin >> KIND_SHIFT & 15, place, allocation)
        yield UndefinedUse(use.rule, own.place(use.site), use.thread, counts[key], source, use.is_copy)
