"""Find the races that cannot matter, because nothing uses what the load brings.

A race is often seen only at the store, when the loading warp has long gone on. So the value is followed
afterwards, through the operations that the trail shows each lane to have run. The trail has no data. A value
therefore counts as used once it reaches anything but arithmetic or a shuffle, or when it cannot be followed.
"""

from collections.abc import Iterator
from functools import cache, reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from fragprobe.ir.codes import ALL, FIRST_ARITHMETIC, WARP, Code
from fragprobe.ir.program import Program
from fragprobe.machine.c import NUMBERS, Bytes, layout
from fragprobe.machine.records import trail as records
from fragprobe.machine.records.program import SITE_MASK
from fragprobe.machine.records.reports import Report
from fragprobe.machine.records.trail import KEPT_STEPS, NO_TARGET, RacingWrite, Suspect, Trail
from fragprobe.ptx.types import Array

_MOST_ROUNDS = 16
"""A value that is computed with between so many jumps has gone into a sum or the like, and counts as used."""
_STEP = np.dtype([(name, NUMBERS[field.kind]) for name, field in layout(records.Step)[0].items()])
_LOADED = np.dtype([("stamp", "q"), ("base", "q"), ("size", "q"), ("offsets", "I", WARP)])
_LANE_BITS = 1 << np.arange(WARP)

Registers = frozenset[int]
WarpKey = tuple[int, int]


class _Step(NamedTuple):
    stamp: int
    cluster: int
    warp: int
    depth: int
    place: int
    lanes: int
    first: int
    last: int


class _Position(NamedTuple):
    """Of some lanes that hold what the load of a race has brought."""

    report: Report
    depth: int
    place: int
    lanes: int


class _Value(NamedTuple):
    registers: Registers
    rounds: int = 0
    is_apart: bool = False
    """Whether other lanes of the warp have jumped since it came to its position."""
    is_shuffled: bool = False
    """Whether any lane may hold it now."""


Values = dict[_Position, _Value]
RacingLoad = tuple[int, Report, int]
"""The index of its step, and the lanes that had the race."""


class Follower:
    """Of one worker. It sets `matters` in the report of each race whose value is used."""

    def __init__(self, trail: Trail, program: Program) -> None:
        self._trail, self._program = trail, program
        self._ring = Bytes(trail.steps).array(KEPT_STEPS * _STEP.itemsize).view(_STEP)
        self._loaded = Bytes(trail.loaded).array(KEPT_STEPS * _LOADED.itemsize).view(_LOADED)
        self._seen = 0
        self._values: dict[WarpKey, Values] = {}
        self._run, self._live_before = cache(self._run_uncached), cache(self._live_before_uncached)

    def look(self) -> None:
        """At the steps and the suspects that are new."""
        trail = self._trail
        oldest = max(0, trail.count - KEPT_STEPS + 1)  # a load that was cut short has begun to fill a step
        steps = self._ring[np.arange(oldest, trail.count) % KEPT_STEPS]
        if self._seen < oldest:
            self.give_up()
        for warp, values in self._values.items():
            for _, step in _steps_of(warp, steps, self._seen - oldest):
                values = self._advance(values, step)
            self._values[warp] = values
        loads: dict[WarpKey, dict[int, dict[Report, int]]] = {}
        for index, report, lanes in self._racing_loads(steps, oldest):
            load = _Step(*steps[index].item())
            races = loads.setdefault((load.cluster, load.warp), {}).setdefault(index, {})
            races[report] = races.get(report, 0) | lanes
        for warp, reports in loads.items():
            self._follow(warp, steps, reports)
        self._values = {warp: values for warp, values in self._values.items() if values}
        self._seen, trail.is_followed = trail.count, bool(self._values)
        trail.suspect_count = trail.write_count = trail.known_count = 0

    def give_up(self) -> None:
        """On the values that may yet be used."""
        for values in self._values.values():
            for position in values:
                position.report.matters = True
        self._values.clear()

    def _racing_loads(self, steps: Array, oldest: int) -> Iterator[RacingLoad]:
        trail = self._trail
        for suspect in trail.suspects.each(trail.suspect_count):
            for index in () if suspect.report.matters else self._loads_of(suspect, steps):
                yield index, suspect.report, suspect.lanes
        alike: dict[tuple[int, ...], list[RacingWrite]] = {}
        for write in trail.writes.each(trail.write_count):
            alike.setdefault((write.cluster, write.stamp, write.start, write.end), []).append(write)
        for writes in alike.values():
            if not all(each.report.matters for each in writes):
                yield from self._loads_before(writes, steps, oldest)

    def _loads_before(self, writes: list[RacingWrite], steps: Array, oldest: int) -> Iterator[RacingLoad]:
        """Of one write of some bytes. A load counts for the reports that name it, or else for them all."""
        write, found = writes[0], set()
        own_lanes = reduce(or_, (each.own_lanes for each in writes))
        reports = [(each.load_stamp & SITE_MASK, each.report) for each in writes]
        for index, lanes in self._readers(write, steps, oldest):
            load = _Step(*steps[index].item())
            found.add(load.stamp)
            if lanes := lanes & (own_lanes if load.warp == write.warp else ALL):
                naming = [report for site, report in reports if site == load.stamp & SITE_MASK]
                yield from ((index, each, lanes) for each in naming or [report for _, report in reports])
        stamps = steps["stamp"][steps["cluster"] == write.cluster]
        is_complete = self._reaches_back(write.cluster, stamps, write.since, len(steps))
        for each in writes:
            each.report.matters |= not (is_complete and each.load_stamp in found)

    def _readers(self, write: RacingWrite, steps: Array, oldest: int) -> Iterator[tuple[int, int]]:
        """The index and the lanes of each load of its bytes that its warp does not follow."""
        before = steps[: max(0, write.step_count - oldest)]
        indices = np.flatnonzero((before["cluster"] == write.cluster) & (before["stamp"] > write.since))
        warps = steps["warp"][indices]
        indices = indices[steps["stamp"][indices] > write.known.array(int(warps.max(initial=0)) + 1)[warps]]
        loaded = self._loaded[(oldest + indices) % KEPT_STEPS]
        starts, sizes = loaded["base"][:, None] + loaded["offsets"], loaded["size"][:, None]
        hits = (starts < write.end) & (starts + sizes > write.start) | (sizes == 0)
        lanes = (hits @ _LANE_BITS & steps["lanes"][indices]) * (loaded["stamp"] == steps["stamp"][indices])
        return zip(indices[lanes != 0].tolist(), lanes[lanes != 0].tolist(), strict=True)

    def _reaches_back(self, cluster: int, stamps: Array, since: int, length: int) -> bool:
        """Whether a trail with these stamps of a cluster has all its loads after another."""
        is_whole = (self._trail.count - cluster) & ALL <= length
        return is_whole or bool(((stamps > 0) & (stamps <= since)).any())

    def _loads_of(self, suspect: Suspect, steps: Array) -> Iterator[int]:
        """A cell keeps only a warp's latest load, which so stands for its earlier ones of those bytes."""
        in_cluster = steps["cluster"] == suspect.cluster
        indices = np.flatnonzero(in_cluster & (steps["stamp"] == suspect.stamp)).tolist()
        suspect.report.matters = not indices
        for index in indices:
            load, since = _Step(*steps[index].item()), suspect.since
            yield index
            if since < load.stamp:
                is_own = in_cluster & (steps["warp"] == load.warp)
                stamps = steps["stamp"][:index] * is_own[:index]
                if not self._reaches_back(load.cluster, stamps, since, len(steps)):
                    suspect.report.matters = True
                    return
                earlier = np.flatnonzero(stamps > since)
                for other, step in zip(
                    earlier.tolist(), map(_Step._make, steps[earlier].tolist()), strict=True
                ):
                    if _overlap(load, step):
                        yield other

    def _follow(self, warp: WarpKey, steps: Array, reports: dict[int, dict[Report, int]]) -> None:
        """From the loads at some indices to the end of the trail."""
        values: Values = {}
        for index, step in _steps_of(warp, steps, min(reports)):
            values = self._advance(values, step)
            for report, lanes in reports.get(index, {}).items():
                position = _Position(report, step.depth, step.place + 1, self._receivers(step, lanes))
                _add(values, position, _Value(frozenset(self._program.operations[step.place].results)))
        for position, value in values.items():
            _add(self._values.setdefault(warp, {}), position, value)

    def _receivers(self, load: _Step, lanes: int) -> int:
        """An ldmatrix hands what some lanes have loaded to all."""
        operations, place = self._program.operations, load.place
        while operations[place].statement is operations[load.place].statement:
            if operations[place].code == Code.REARRANGE:
                return ALL
            place += 1
        return load.lanes & lanes

    def _advance(self, values: Values, step: _Step) -> Values:
        """Over a jump. The lanes that take it have gone straight there from their position."""
        if step.stamp:
            return values
        advanced: Values = {}
        for position, value in values.items():
            if position.report.matters:
                continue
            lanes = position.lanes & step.lanes if position.depth == step.depth else 0
            if lanes != position.lanes:
                _add(
                    advanced, position._replace(lanes=position.lanes & ~lanes), value._replace(is_apart=True)
                )
            if lanes:
                is_whole, is_together = position.lanes == ALL, step.lanes == ALL and not value.is_apart
                outcome = self._run(position.place, step.place, value.registers, is_whole, is_together)
                if outcome is None or value.rounds == _MOST_ROUNDS:
                    position.report.matters = True
                elif step.first != NO_TARGET and (live := outcome.registers & self._live_before(step.first)):
                    moved = position._replace(place=step.first, lanes=ALL if outcome.is_shuffled else lanes)
                    rounds = value.rounds + (outcome.rounds if step.first != step.place + 1 else 0)
                    _add(advanced, moved, _Value(live, rounds))
        return advanced

    def _run_uncached(
        self, first: int, last: int, registers: Registers, is_whole: bool, is_together: bool
    ) -> _Value | None:
        """Where the value is after some operations, or None if they use it.

        `is_whole` says whether all lanes hold it, and `is_together` whether all run these operations.
        """
        holders, computes, is_shuffled = set(registers), False, False
        for place, operation in enumerate(self._program.operations[first : last + 1], first):
            code = operation.code
            if not holders:
                break
            if operation.guard in holders or code == Code.JUMP_TABLE:
                return None
            if place == last:  # a jump, or a store that is skipped
                break
            if holders.isdisjoint(operation.sources) or code == Code.WATCH_REGISTERS:
                holders.difference_update(() if operation.guard else operation.results)
            elif code >= FIRST_ARITHMETIC or (code == Code.REARRANGE and is_whole):
                holders.update(operation.results)
                computes = True
            elif code == Code.COLLECTIVE and is_together and operation.sources[0] not in holders:
                holders.update(operation.results)
                computes = is_shuffled = True
            else:
                return None
        # An operation that is started again is skipped again.
        is_on_track = first <= last + (self._program.operations[last].code in (Code.STORE, Code.ATOMIC))
        return _Value(frozenset(holders), computes, is_shuffled=is_shuffled) if is_on_track else None

    def _live_before_uncached(self, place: int) -> set[int]:
        routine = self._program.routine_at(place)
        return routine.flow.live_before(place - routine.start)


def _overlap(one: _Step, other: _Step) -> bool:
    return any((b.first - a.first) & ALL <= (a.last - a.first) & ALL for a, b in ((one, other), (other, one)))


def _steps_of(warp: WarpKey, steps: Array, start: int) -> Iterator[tuple[int, _Step]]:
    later = steps[start:]
    indices = start + np.flatnonzero((later["cluster"] == warp[0]) & (later["warp"] == warp[1]))
    return zip(indices.tolist(), map(_Step._make, steps[indices].tolist()), strict=True)


def _add(values: Values, position: _Position, value: _Value) -> None:
    if other := values.get(position):
        value = _Value(
            value.registers | other.registers,
            max(value.rounds, other.rounds),
            value.is_apart or other.is_apart,
        )
    values[position] = value
