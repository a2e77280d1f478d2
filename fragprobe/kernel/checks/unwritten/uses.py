"""Decide which uses of garbage are findings, and word them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fragprobe.kernel.checks.unwritten import padding
from fragprobe.kernel.checks.unwritten.bit_fields import fills_some_bits
from fragprobe.kernel.checks.unwritten.libraries import is_in_library
from fragprobe.kernel.checks.unwritten.memory import GlobalShadow
from fragprobe.kernel.checks.unwritten.rehearsal import RehearsedWrite
from fragprobe.kernel.checks.unwritten.values import CLEAN, GarbageSources
from fragprobe.ptx.batch import Batch
from fragprobe.ptx.errors import Finding, Site
from fragprobe.ptx.observer import Access
from fragprobe.ptx.threads import Group, ThreadSet
from fragprobe.ptx.types import Array, Mask

_ACTIONS = {
    "store": "stores an undefined value to global memory",
    "atomic": "leaves an undefined value in global memory with an atomic",
    "address": "uses an undefined address",
    "branch": "branches on an undefined value",
}
_MOST_COPIES_KEPT = 64


class _CopiedGarbage(NamedTuple):
    """A store that is judged when its batch ends, once its neighbours or its other bits have been written."""

    store: Access
    marks: Array
    """For each offset."""
    fills_some_bits: bool


class GarbageUses:
    def __init__(
        self,
        report: Callable[[Finding], None],
        sources: GarbageSources,
        shadow: GlobalShadow,
        has_structs: bool,
    ) -> None:
        self._report, self._sources, self._shadow, self._has_structs = report, sources, shadow, has_structs
        self._first_uses: dict[int, Site] = {}

    def steer(self, group: Group, role: str, marks: Array) -> None:
        """An address or a branch, with a mark for each thread."""
        if not is_in_library(group):
            self._add(group.threads, group.site(role), marks)

    def write_global(self, write: RehearsedWrite, marks: Array) -> None:
        """`marks` has one for each byte."""
        access, is_garbage = write.access, marks != CLEAN
        group, by_offset = access.group, marks.min(axis=-1)
        site = group.site(access.kind)
        if fills_some_bits(write.before, write.other_before, write.real, write.other):
            _judge_later(site, _CopiedGarbage(access, by_offset, fills_some_bits=True))
        elif not self._has_structs or padding.is_computed(is_garbage, write.other):
            self._add(group.threads, site, by_offset)
        elif access.kind == "atomic":  # it may leave unwritten neighbours as they were
            changed = np.asarray((is_garbage & (write.real != write.before)).any(axis=-1))
            self._add(group.threads, site, _only(by_offset, changed))
        elif not is_in_library(group):
            # Compilers fill padding, and the payload of an empty optional, from unwritten registers.
            is_lone = padding.is_lone_element(is_garbage) & ~self._sources.is_from_register(by_offset)
            self._add(group.threads, site, _only(by_offset, is_lone))
            _judge_later(site, _CopiedGarbage(access, _only(by_offset, ~is_lone), fills_some_bits=False))

    def judge_copies(self, batch: Batch) -> None:
        for site, copies in batch.state(_copies).items():
            for copy in copies:
                self._add(copy.store.group.threads, site, _only(copy.marks, self._is_fault(copy)))
        batch.state(_copies).clear()

    def _is_fault(self, copy: _CopiedGarbage) -> Mask:
        """For each offset."""
        if not copy.fills_some_bits:
            return padding.has_no_written_neighbour(self._shadow, copy.store)
        marks = self._shadow.marks_at(copy.store)
        return np.zeros(copy.marks.shape, np.bool_) if marks is None else marks.min(axis=-1) != CLEAN

    def _add(self, threads: ThreadSet, use: Site, marks: Array) -> None:
        """A finding for each source of garbage. One that was reported at another use is the same cause."""
        by_thread = marks.reshape(len(marks), -1).min(axis=1)
        for mark in np.unique(by_thread[by_thread != CLEAN]).tolist():
            source = self._sources[mark]
            if source.sites and self._first_uses.setdefault(mark, use) != use:
                continue
            places = np.flatnonzero(by_thread == mark)
            who = threads.batch.describe(int(threads.ids[places[0]]))
            message = f"{who} {_ACTIONS[use.role]}. It comes from {source.place} that {source.reason}."
            self._report(Finding("uninitialized", message, (use, *source.sites), len(places)))


def _only(marks: Array, chosen: Mask) -> Array:
    return np.where(chosen, marks, np.uint8(CLEAN))


def _judge_later(site: Site, copy: _CopiedGarbage) -> None:
    kept = copy.store.group.batch.state(_copies).setdefault(site, [])
    if len(kept) < _MOST_COPIES_KEPT:
        kept.append(copy._replace(store=copy.store._replace(data=None)))


def _copies(batch: Batch) -> dict[Site, list[_CopiedGarbage]]:
    return {}
