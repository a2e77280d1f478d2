"""Decide which undefined values are findings, and put them into words.

An address or a branch is one at once. What a store leaves in global memory is one when the host gets it.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fragprobe.findings.faults import SPACE_NAMES
from fragprobe.findings.generated import with_callers
from fragprobe.findings.names import thread_name
from fragprobe.ir.codes import Space
from fragprobe.ir.rules import Basic
from fragprobe.machine.garbage import is_padding
from fragprobe.machine.launch import Launch
from fragprobe.machine.memory import GlobalMemory
from fragprobe.machine.observations import Source, Stored, UndefinedUse
from fragprobe.machine.records.program import COMPUTED, FROM_ABSENT_LANE, FROM_REGISTER
from fragprobe.machine.rows import Rows
from fragprobe.machine.shadows import HEAP_NAME, Allocation
from fragprobe.ptx.errors import Finding, Site

_ROLES: dict[int, str] = {
    Basic.UNDEFINED_STORE: "store",
    Basic.UNDEFINED_ADDRESS: "address",
    Basic.UNDEFINED_BRANCH: "branch",
    Basic.UNDEFINED_SYNC: "sync",
    Basic.UNDEFINED_ARGUMENT: "call",
}
_ACTIONS = {
    "store": "stores an undefined value to global memory",
    "atomic": "leaves an undefined value in global memory with an atomic",
    "address": "uses an undefined address",
    "branch": "branches on an undefined value",
    "sync": "synchronises with an undefined number, count, phase or mask",
    "call": "prints an undefined value",
}
_TIMES_ZERO = " Multiplying it by zero does not remove it: it may be a NaN or infinite, and 0 * NaN is NaN."
_UNREAD = " It was never used or copied to the host."
_IN_PLACE = " That is a fault if host code reads it there, which fragprobe cannot see."


class _Store(NamedTuple):
    stored: Stored
    finding: Finding
    kernel: str | None
    """None for a library's."""
    source: Allocation | None
    """That in which the garbage arose, if it did so in global memory."""


Verdicts = Iterator[tuple[Finding, str | None]]
"""Each with the name of its kernel."""


class UndefinedJudge:
    """Of all the launches of one run."""

    def __init__(
        self, memory: GlobalMemory, accepting: Callable[[Finding], Hashable] = lambda finding: ()
    ) -> None:
        """`accepting` keeps what is accepted from standing for other uses of the same source."""
        self.host_sees: Callable[[Allocation], bool] = lambda each: not each.space and each.name != HEAP_NAME
        """Whether the host may read an allocation without a copy."""
        self.is_managed: Callable[[Allocation], bool] = lambda each: False
        self._memory, self._accepting = memory, accepting
        self._first_uses: dict[tuple[Site, ...], dict[Hashable, Site]] = {}
        """For each source of garbage that has been reported, where it was used."""
        self._stores: dict[Allocation, dict[tuple[int, Site], _Store]] = {}
        """Those that may have left garbage in each allocation, by its origin and their site. Latest last."""
        self._unread: dict[tuple[Site, ...], tuple[_Store, str]] = {}
        """With why each is only a warning."""

    def judge_launch(self, uses: Sequence[UndefinedUse], launch: Launch, has_ended: bool) -> list[Finding]:
        self._stores = {each: kept for each, kept in self._stores.items() if self._is_live(each)}
        findings = []
        for use in uses:
            finding, stored = with_callers(_word(use, launch), launch), use.stored
            if stored and not (has_ended or stored.origin & COMPUTED):
                continue  # what lies beside a copy may just not have been written yet
            if not stored or self._reaches_host(
                _Store(stored, finding, launch.kernel.name, use.source.allocation), launch.has_structs
            ):
                findings.append(finding)
        return list(filter(self._is_first_use, findings))

    def judge_store(self, stored: Stored, finding: Finding, source: Allocation) -> bool:
        """By a library. Returns whether it is a finding at once."""
        return self._reaches_host(_Store(stored, finding, None, source), has_structs=False)

    def judge_read(self, rows: Rows, has_structs: bool = True) -> Verdicts:
        """Of device memory that the host gets."""
        stores = list(self._stores_in(rows).values())
        for store in self._faulty(rows, stores, has_structs) if stores else ():
            self._unread.pop(store.finding.sites, None)
            if self._is_first_use(store.finding):
                yield store.finding, store.kernel

    def follow_copy(self, target: Rows, source: Rows) -> None:
        """Within the device, once the defined bits have been copied."""
        stores, allocation = list(self._stores_in(source).values()), self._memory.find(target.lowest)
        if allocation and (stores or allocation in self._stores):
            self._memory.shadows.copy_origins(target, source)
            for store in stores:
                self._keep(allocation, store)

    def follow_computation(self, target: Allocation, source: Allocation) -> None:
        """Host code has made garbage from garbage, and has given it the same origin."""
        for store in list(self._stores.get(source, {}).values()):
            self._keep(target, store)

    def forget_reported(self) -> None:
        """So that another use of the same garbage is reported too."""
        for uses in self._first_uses.values():
            uses.clear()

    def unread(self) -> Verdicts:
        """At the end of the run: the warnings."""
        for store, reason in self._unread.values():
            if store.finding.sites[1:] not in self._first_uses:
                yield store.finding._replace(message=store.finding.message + reason), store.kernel

    def _reaches_host(self, store: _Store, has_structs: bool) -> bool:
        """At the end of its launch. If not, it is kept for later."""
        allocation, span = store.stored.allocation, store.stored.span
        if allocation is None or not self._is_live(allocation):
            return False
        self._keep(allocation, store)
        rows = Rows(span.start, min(span.stop, allocation.end) - span.start)
        if self.is_managed(allocation):
            self._memory.shadows.note_leftovers(rows)
        if not any(self._faulty(rows, [store], has_structs)):
            return False
        source = store.source
        if not self.host_sees(allocation):
            reason = _UNREAD
        elif source and self.is_managed(source) and self.is_managed(allocation):
            reason = _IN_PLACE
        else:
            return True
        self._unread.setdefault(store.finding.sites, (store, reason))
        return False

    def _is_live(self, allocation: Allocation) -> bool:
        return self._memory.find(allocation.start) == allocation

    def _stores_in(self, rows: Rows) -> dict[tuple[int, Site], _Store]:
        allocation = self._memory.find(rows.lowest, rows.span) if self._stores else None
        return self._stores.get(allocation, {}) if allocation else {}

    def _keep(self, allocation: Allocation, store: _Store) -> None:
        stores, key = self._stores.setdefault(allocation, {}), (store.stored.origin, store.finding.sites[0])
        stores.pop(key, None)
        stores[key] = store

    def _faulty(self, rows: Rows, stores: Sequence[_Store], has_structs: bool) -> Iterator[_Store]:
        """For each origin of garbage in some rows: the latest store of it there, or else anywhere."""
        shadows, found = self._memory.shadows, set[int]()
        for addresses, origins in shadows.garbage_in(rows):
            for origin in sorted(set(np.unique(origins).tolist()) - found):
                own = addresses[origins == origin]
                alike = [each for each in reversed(stores) if each.stored.origin == origin]
                store = max(alike, key=lambda each: int(own[0]) in each.stored.span, default=None)
                if store and not (has_structs and is_padding(shadows, store.stored, own)):
                    found.add(origin)
                    yield store

    def _is_first_use(self, finding: Finding) -> bool:
        """A source that was reported at another use is the same cause."""
        use, source = finding.sites[0], finding.sites[1:]
        return (
            not source
            or self._first_uses.setdefault(source, {}).setdefault(self._accepting(finding), use) == use
        )


def _word(use: UndefinedUse, launch: Launch) -> Finding:
    role = "atomic" if use.stored and use.place.operation.is_atomic else _ROLES[use.rule]
    origin, sites = _origin(use.source)
    message = f"{thread_name(launch, use.thread)} {_ACTIONS[role]}. It comes from {origin}."
    message += _TIMES_ZERO * use.source.is_times_zero
    return Finding("uninitialized", message, (Site(role, use.place.stack), *sites), use.threads)


def _origin(source: Source) -> tuple[str, tuple[Site, ...]]:
    if source.kind == FROM_REGISTER:
        role, words = "first use", "a register that was never written"
    elif source.kind == FROM_ABSENT_LANE:
        role, words = "shuffle", "a lane that takes no part in the shuffle"
    else:
        place = (
            f"a part of {source.allocation}"
            if source.allocation
            else f"{SPACE_NAMES[Space(source.kind)]} memory"
        )
        role, words = "load", f"{place} that was never written"
    return words, (Site(role, source.place.stack),) if source.place else ()
