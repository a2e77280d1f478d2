"""Run the core on one thread of the host, and serve what it asks for."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from weakref import finalize

from fragprobe.ir.rules import RACE_RULES, Basic
from fragprobe.machine import reading
from fragprobe.machine.c import Address
from fragprobe.machine.core.reports import MOST_ANSWERS
from fragprobe.machine.garbage import Use
from fragprobe.machine.host import CoreFault, carry_out
from fragprobe.machine.loader import core
from fragprobe.machine.log import hand_over_log
from fragprobe.machine.observations import Broken, Fault, Race
from fragprobe.machine.questions import ANSWERERS
from fragprobe.machine.records.program import Detour, Launch
from fragprobe.machine.records.reports import Report, Status
from fragprobe.machine.records.state import Stage, Worker
from fragprobe.machine.scene import Scene, first_lane
from fragprobe.machine.unused import Follower
from fragprobe.ptx.errors import CannotRun, Site

_LAST_ROUND, _MOST_LAST_CALLS = 200_000, 2000
"""After a fault: the most operations, and returns to Python."""


class HostWorker:
    """It keeps the core's memory from one launch to the next of the same kernel and shape."""

    def __init__(self, launch: Launch) -> None:
        self._core = core()
        self.w = Worker(self._core.create_worker())
        if not self.w:
            raise MemoryError
        finalize(self, self._core.destroy_worker, self.w.address)
        self.w.launch, self._trail = launch, self.w.trail
        self._answers: list[Address] = []
        self._notes: dict[Report, Race | None] = {}
        self._breaches: dict[Report, Fault] = {}
        self._first_counts: dict[Report, int] = {}
        """Of each note, when the cluster that made it had ended."""
        self._first_unused: set[Report] = set()
        """The races whose values nothing had used by then."""
        self._follower: Follower | None = None
        self.fault: Fault | None = None

    @property
    def has_notes(self) -> bool:
        return bool(self._notes)

    def run(self, scene: Scene, budget: int) -> Status:
        """For about so many operations, or until Python has had to do something. Raises `CannotRun`."""
        status = self._run(scene, budget)
        if self.fault:
            self.fault = self._finish_round(scene, self.fault)
        return status

    def _finish_round(self, scene: Scene, first: Fault) -> Fault:
        """The cluster's other warps still get their turn, which may show a race behind the fault."""
        w, status = self.w, Status.FAULT
        cluster, end = w.cluster, w.steps + _LAST_ROUND
        cluster.is_stopping = True
        with suppress(CannotRun):
            for _ in range(_MOST_LAST_CALLS if cluster.living_warps else 0):
                if status == Status.FAULT:  # neither the warp at fault nor the one that found it runs again
                    w.warp.is_at_barrier = (cluster.warps + cluster.turn).is_at_barrier = True
                status = self._run(scene, end - w.steps)
                if status == Status.FAULT and self.fault and self.fault[:2] == first[:2]:
                    first = first._replace(threads=first.threads + self.fault.threads)
                if status in (Status.PAUSED, Status.DEADLOCK):
                    break
        return first

    def _run(self, scene: Scene, budget: int) -> Status:
        status = Status(self._core.run(self.w.address, budget))
        if self._trail.is_followed:
            self._follower = self._follower or Follower(self._trail, scene.encoded.program)
            self._follower.look()
        if status == Status.FINISHED:
            return status
        self._read_new_notes(scene)
        try:
            self._serve(scene, status)
        except Broken as broken:
            self.fault, status = reading.fault_of(scene, broken), Status.FAULT
        except CoreFault:
            self.fault, status = reading.read_fault(scene, self.w.fault), Status.FAULT
        except CannotRun as error:
            place = scene.encoded.place(self.w.site)
            role = "call" if place.operation.statement.opcode.startswith("call") else "instruction"
            error.sites = error.sites or (Site(role, place.stack),)
            raise
        return status

    def races(self, only_first: bool) -> Iterator[tuple[int, Race]]:
        """Each with the order of its first cluster, and counted either in that one or in all."""
        if self._follower:
            self._follower.give_up()
        for report, race in self._notes.items():
            if race:
                race.count = self._count(report, only_first)
                race.is_unused = not report.matters or (only_first and report in self._first_unused)
                yield report.order, race

    def uses(self, scene: Scene, only_first: bool) -> Iterator[Use]:
        for report in (each for each, race in self._notes.items() if race is None and not each.is_breach):
            thread = scene.thread(report.cluster_number, report.warp, first_lane(report.lanes))
            count = self._count(report, only_first)
            yield Use(
                report.order, Basic(report.rule), report.site, thread, count, report.values.array(6).tolist()
            )

    def breaches(self, only_first: bool) -> Iterator[tuple[int, Fault]]:
        for report, fault in self._breaches.items():
            yield report.order, fault._replace(threads=self._count(report, only_first))

    def _count(self, report: Report, only_first: bool) -> int:
        return self._first_counts.get(report, report.count) if only_first else report.count

    def _serve(self, scene: Scene, status: Status) -> None:
        w = self.w
        if status == Status.FAULT:
            raise CoreFault
        if status == Status.OUT_OF_MEMORY:
            raise MemoryError
        if status == Status.QUESTION:
            answer = ANSWERERS[w.question.topic](scene, w.question.key.array(w.question.length).tolist())
            if w.answer_count == MOST_ANSWERS:  # the core starts afresh, but a warp may be on a detour
                self._answers = [each for each in self._answers if isinstance(each, Detour)]
            self._answers.append(answer)
            self._core.answer(w.address, answer.address)
        elif status == Status.HOST:
            scene.has_used_host = True
            carry_out(scene.operation.detail, scene)
            w.group.stage = Stage.RELEASED
        elif status == Status.LOG_FULL:
            hand_over_log(scene)
        elif status == Status.CLUSTER_ENDED:
            self._end_cluster(scene)

    def _read_new_notes(self, scene: Scene) -> None:
        new, report = [], self.w.notes
        while report and report not in self._notes:
            new.append(report)
            report = report.following
        for report in reversed(new):
            if report.is_breach:
                self._breaches[report] = reading.read_fault(scene, report)
            is_race = report.rule in RACE_RULES
            self._notes[report] = reading.read_race(scene, report) if is_race else None

    def _end_cluster(self, scene: Scene) -> None:
        syncs_of = cache(partial(reading.read_syncs, scene))  # unrolled code can have thousands of races
        for report, race in self._notes.items():
            if report.order == self.w.cluster.order:
                self._first_counts[report] = report.count
                if not report.matters:
                    self._first_unused.add(report)
                if race:
                    race.later_syncs = {each: syncs_of(each) for each in race.syncs}
