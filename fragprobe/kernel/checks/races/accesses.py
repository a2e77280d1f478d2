"""Compare an access with the earlier ones at the same place, and record it.

An access is *strong* if it is atomic, volatile or marked with a memory order, and else *plain*. Two strong
accesses never race. Nor do two writes of the same value: they become *equal writes*, and a read needs to
follow only one of them.
"""

import re
from collections.abc import Callable
from functools import cache

import numpy as np

from fragprobe.kernel.checks.races import flags
from fragprobe.kernel.checks.races.clocks import FENCED, Clocks
from fragprobe.kernel.checks.races.engines import ENGINES, WARPS_PER_WARPGROUP
from fragprobe.kernel.checks.races.race import Conflicts
from fragprobe.kernel.checks.races.shadow import Shadow
from fragprobe.ptx.observer import Access
from fragprobe.ptx.types import Array, Mask

_READS, _STRONG_READS, _STRONG_WRITES, _EQUAL_WRITES = "reads", "strong reads", "strong writes", "equal"
_ROWS_PER_WARP = 16
"""Of a wgmma's A."""


class AccessCheck:
    """One instruction's accesses, in the leading clusters. Most arrays have an entry for each record."""

    def __init__(
        self, access: Access, clocks: Clocks, shadow: Shadow, report: Callable[[Conflicts], None]
    ) -> None:
        self._access, self._clocks, self._shadow, self._report = access, clocks, shadow, report
        alike, group = clocks.alike, access.group
        threads = group.threads
        self._offsets = group.spread(access.offsets).reshape(threads.count, -1)
        if access.tiles:
            operands = [alike.relative(threads, access.tiles.starts, access.buffer), access.tiles.patterns]
        else:
            operands = [alike.relative(threads, self._offsets, access.buffer)]
        if access.mbarriers is not None:
            operands.append(alike.relative(threads, access.mbarriers, access.buffer))
        self._picked = picked = alike.pick(threads, *operands)

        self._starts = self._offsets[picked.places].ravel()
        self._records, self._positions = shadow.cover(self._starts, access.size)
        issuers = self._positions // (access.size * self._offsets.shape[1])
        if access.mbarriers is not None:
            agents = clocks.mbarrier_agents(operands[-1][picked.places])
        else:
            agents = clocks.first_agent(access.engine) + clocks.split(picked.warps)[1]
        self._agents = agents[issuers]

        self._warps = picked.different_warps
        self._warp_places = picked.warp_places[issuers]
        """Where each record's warp is among `_warps`."""
        if access.engine == "wgmma":
            self._spread_over_warpgroups()
        self._known = self._clocks_of_warps()

    def run(self) -> None:
        access, shadow, now = self._access, self._shadow, self._clocks.history.now
        is_strong = access.kind == "atomic" or _is_strong(access.group.step.statement.opcode)
        if access.kind == "store" and not is_strong:
            self._write()
            return
        self._follow_last_write()
        if not is_strong:
            self._follow_all(_STRONG_WRITES)
            shadow.note(_READS, self._records, self._agents, now)
        elif access.kind == "load":
            shadow.note(_STRONG_READS, self._records, self._agents, now)
        else:
            self._follow_all(_READS)
            shadow.note(_STRONG_WRITES, self._records, self._agents, now)
            flags.release(self._clocks, self._warps)
        step = access.group.step
        if is_strong and _STRONG_WRITES in shadow.tables and set(step.writes).difference(step.dead):
            times = shadow.times(_STRONG_WRITES, self._records)
            flags.acquire(self._clocks, self._warps[self._warp_places], shadow.agents, times)

    def _spread_over_warpgroups(self) -> None:
        """A wgmma is announced for one thread. Each warp needs its own rows of A, and all of B."""
        size, rows = WARPS_PER_WARPGROUP, self._access.rows_of_a
        self._warps = (self._warps[:, None] + np.arange(size)).ravel()
        if rows is None:
            self._warp_places = (size * self._warp_places[:, None] + np.arange(size)).ravel()
            self._records, self._positions, self._agents = (
                each.repeat(size) for each in (self._records, self._positions, self._agents)
            )
        else:
            pieces = self._positions // self._access.size % len(rows)
            self._warp_places = size * self._warp_places + rows[pieces] // _ROWS_PER_WARP

    def _clocks_of_warps(self) -> Array:
        clocks, count = self._clocks, self._clocks.warps_per_cluster
        engine = ENGINES.get(self._access.engine)
        self._fenced = clocks.first_agent(FENCED) if engine and engine.uses_async_proxy else None
        if not engine or not engine.follows:
            return clocks.of(self._warps)
        first, known = clocks.first_agent(engine.follows), clocks.of(self._warps)
        known[:, first : first + count] = np.maximum(known[:, first : first + count], known[:, :count])
        return known

    def _follow_last_write(self) -> None:
        shadow = self._shadow
        writers, times = shadow.writers[self._records], shadow.write_times[self._records]
        early = times > self._known[self._warp_places, writers]
        if early.any():
            if _EQUAL_WRITES in shadow.tables:
                equal = shadow.times(_EQUAL_WRITES, self._records)
                early &= ~((equal > 0) & (equal <= self._known_by_column())).any(axis=1)
            self._conflict(np.flatnonzero(early), writers[early], times[early])
        if self._fenced is not None and self._access.kind == "load":
            plain = np.flatnonzero((writers < self._clocks.warps_per_cluster) & ~early)
            plain = plain[times[plain] > self._known[self._warp_places[plain], self._fenced + writers[plain]]]
            self._conflict(plain, writers[plain], times[plain], lacks_only_fence=True)

    def _follow_all(self, kind: str, excused: Mask | None = None) -> None:
        if kind in self._shadow.tables:
            times = self._shadow.times(kind, self._records)
            early = times > self._known_by_column()
            if early.any():
                places, columns = np.nonzero(early if excused is None else early & ~excused)
                self._conflict(places, self._shadow.agents[columns], times[places, columns])

    def _write(self) -> None:
        shadow, records, now = self._shadow, self._records, self._clocks.history.now
        writers, times = shadow.writers[records], shadow.write_times[records]
        early = times > self._known[self._warp_places, writers]
        unordered = early
        if _EQUAL_WRITES in shadow.tables:
            unordered = early | (shadow.times(_EQUAL_WRITES, records) > self._known_by_column()).any(axis=1)
        repeats = unordered & ~self._differs_from(self._access.buffer) if unordered.any() else unordered
        excused = None
        if repeats.any():
            shadow.note(_EQUAL_WRITES, records[repeats], writers[repeats], times[repeats])
            # A warp that reads back what it wrote gets the same, whenever the others write it too.
            excused = repeats[:, None] & (shadow.times(_EQUAL_WRITES, records) > 0)
        self._follow_all(_READS, excused)
        if unordered.any():
            clashes = np.flatnonzero(early & ~repeats)
            self._conflict(clashes, writers[clashes], times[clashes])
            self._follow_all(_EQUAL_WRITES, (repeats | early)[:, None])
        self._follow_all(_STRONG_READS)
        self._follow_all(_STRONG_WRITES)

        for table in shadow.tables.values():
            table[records[~repeats]] = 0
        shadow.writers[records], shadow.write_times[records] = self._agents, now
        last = shadow.writers[records]
        if (overwritten := last != self._agents).any():  # by another warp, in this very instruction
            written = np.empty_like(self._access.buffer)
            written[self._bytes()] = self._data()
            differs = overwritten & self._differs_from(written)
            self._conflict(np.flatnonzero(differs), last[differs], np.full(differs.sum(), now))
            shadow.note(_EQUAL_WRITES, records[overwritten], self._agents[overwritten], now)

    def _differs_from(self, buffer: Array) -> Mask:
        """Whether the data is not what a buffer holds, in the leader or in a cluster that it stands for."""
        differs = (buffer[self._bytes()] != self._data()).reshape(len(self._offsets), -1)
        threads, places = np.nonzero(differs)
        differs[self._picked.twins[threads], places] = True
        in_leaders: Mask = np.logical_or.reduceat(differs[self._picked.places].ravel(), self._positions)
        return in_leaders

    def _bytes(self) -> Array:
        return self._offsets[..., None] + np.arange(self._access.size)

    def _data(self) -> Array:
        assert self._access.data is not None
        return self._access.group.spread(self._access.data).reshape(*self._offsets.shape, -1)

    def _known_by_column(self) -> Array:
        known: Array = self._known[:, self._shadow.agents].take(self._warp_places, axis=0)
        return known

    def _conflict(self, places: Array, agents: Array, times: Array, lacks_only_fence: bool = False) -> None:
        if len(places):
            access = self._access
            runs, steps = np.divmod(self._positions[places], access.size)
            offsets = (self._starts[runs] + steps) % (len(access.buffer) // self._clocks.alike.count)
            warps = self._warps[self._warp_places[places]]
            self._report(Conflicts(access.space, warps, offsets, agents, times, lacks_only_fence))


@cache
def _is_strong(opcode: str) -> bool:
    return bool(re.match(r"(ld|st)\.(?!async).*\b(volatile|relaxed|acquire|release)\b", opcode))
