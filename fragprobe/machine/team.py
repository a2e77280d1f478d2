"""The workers that run a kernel in one shape. Each takes the next cluster that has not started."""

import os
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from itertools import count
from time import monotonic
from typing import TypeVar

import numpy as np

from fragprobe.ir.codes import WARP, Effect, Engine, Setting
from fragprobe.machine import stalls
from fragprobe.machine.agents import agents_of, plane_height
from fragprobe.machine.banks import BankCounter
from fragprobe.machine.c import Bytes, Longs, record
from fragprobe.machine.encoding import EncodedProgram
from fragprobe.machine.garbage import Use, merge_uses
from fragprobe.machine.launch import Launch
from fragprobe.machine.loader import core
from fragprobe.machine.log import hand_over_log
from fragprobe.machine.memory import GlobalMemory
from fragprobe.machine.observations import Fault, Observations, Race, Stall
from fragprobe.machine.records import program as records
from fragprobe.machine.records.footprints import Work
from fragprobe.machine.records.log import Detail
from fragprobe.machine.records.reports import Status
from fragprobe.machine.scene import Scene
from fragprobe.machine.threads import ExtraThread
from fragprobe.machine.worker import HostWorker
from fragprobe.ptx.errors import CannotRun
from fragprobe.ptx.types import round_up

_EPOCHS = count(1)
_LEAST_CANCELLED = 2
"""By one cluster. So even a small grid goes round its work-stealing loop, as a large one does on a GPU."""
_REGISTER_UNIT = 8
_FIRST_SLICE, _SLICE = 20_000, 1_000_000
"""In operations. A launch that ends within the first is not worth starting threads for."""
_LONGEST_SLICE = 0.05
"""In seconds, for one in which Python does much of the work."""
_BEFORE_ALL = -1
"""The order of a stop that is no cluster's doing."""
_PARAMETER_ROOM = 64
_STALLS = {Status.DEADLOCK: "deadlock", Status.ENDLESS_POLLING: "polling"}
_ENDS_A_SLICE = {Status.PAUSED, Status.FINISHED, Status.FAULT, *_STALLS}

Stop = Fault | Stall | BaseException
Note = TypeVar("Note", tuple[int, Race], tuple[int, Fault], Use)


class Team:
    def __init__(
        self, encoded: EncodedProgram, launch: Launch, memory: GlobalMemory, multiprocessors: int
    ) -> None:
        self._encoded, self._memory, self._multiprocessors = encoded, memory, multiprocessors
        program, warps = encoded.program, launch.warps_in_block * launch.cluster_size
        self._parameters = np.zeros(launch.kernel.parameter_size + _PARAMETER_ROOM, np.uint8)
        self._record = record(
            records.Launch,
            ops=encoded.ops,
            kernel=encoded.routines[program.routines[launch.kernel.function]],
            program_number=encoded.number,
            regions=memory.shadows.regions,
            parameters=Bytes(self._parameters),
            parameter_size=launch.kernel.parameter_size,
            shared_start=launch.shared_range.start,
            shared_end=launch.shared_range.stop,
            first_variable=launch.kernel.shared_start,
            warps_in_block=launch.warps_in_block,
            warps_in_cluster=warps,
            reach_count=len(program.reaches),
            reaches=Longs(np.array([*program.reaches], np.int64)),
            **program.ordering._asdict(),
            **agents_of(program, warps),
            is_checked=launch.is_checked,
            polls=program.polls,
            communicates=program.communicates,
        )
        self._settings = self._record.settings.array(Setting.ENVIRONMENT + WARP)
        self._next_cluster = self._record.next_cluster.array(1).data
        self._work_record: Work | None = None
        self._prepared: tuple[object, ...] = ()
        self._banks = BankCounter(encoded)
        self._workers = [self._new_worker(0)]
        self._scenes: list[Scene] = []
        self._stops: dict[int, Stop] = {}
        """By the order of the cluster. The first counts, as it would on one core."""
        self._polling: dict[int, Stall] = {}
        """By the number of a worker whose clusters all wait for a write, which another may yet make."""
        self.is_reusable = True

    @property
    def clock(self) -> int:
        """The latest time of a launch. If its blocks do not communicate, each cluster starts at 0."""
        return max(each.w.clock for each in self._workers)

    @clock.setter
    def clock(self, value: int) -> None:
        for worker in self._workers:
            worker.w.clock = value

    @property
    def epoch(self) -> int:
        return self._record.epoch

    @property
    def has_used_host(self) -> bool:
        """Whether the latest launch has printed, allocated or the like."""
        return any(each.has_used_host for each in self._scenes)

    @property
    def allocated_bytes(self) -> int:
        return sum(each.w.allocated_bytes for each in self._workers)

    def run(
        self,
        launch: Launch,
        number: int,
        output: Callable[[bytes], object],
        programs: Mapping[int, EncodedProgram],
    ) -> Observations:
        self.is_reusable = False
        self._prepare(launch, number)
        self._launch, self._output = launch, output
        self._scenes = [self._scene(self._workers[0])]
        if self._work(0, _FIRST_SLICE):
            self._work_on_all_cores()
        if self._polling:
            self._resume_polling()
        last = min(self._stops) if self._stops else None
        stop = None if last is None else self._stops[last]
        if isinstance(stop, BaseException) and not isinstance(stop, CannotRun):
            raise stop
        observations = self._observations(last, programs)
        observations.stop = stop
        self.is_reusable = not stop and not any(each.has_notes for each in self._workers)
        return observations

    def _prepare(self, launch: Launch, number: int) -> None:
        shape = (launch.grid, launch.environment.copy(), launch.log)
        if shape != self._prepared or launch.only_clusters is not None:
            self._prepare_grid(launch)
            self._prepared = shape if launch.only_clusters is None else ()
        self._record.entry_registers = round_up(launch.entry_registers, _REGISTER_UNIT)
        self._record.cluster_count, self._next_cluster[0] = self._count, 0
        self._record.epoch, self._record.is_parallel = next(_EPOCHS), False
        if launch.work is not self._work_record:
            self._work_record, self._record.work = launch.work, Work(launch.work)
        self._parameters.data[: len(launch.parameters)] = launch.parameters
        self._settings[Setting.LAUNCH_NUMBER] = number % 2**32

    def _prepare_grid(self, launch: Launch) -> None:
        chosen = launch.only_clusters
        self._count = launch.block_count // launch.cluster_size if chosen is None else len(chosen)
        self._record.clusters_at_once = self._clusters_at_once(launch)
        self._record.chosen_clusters = Longs(None if chosen is None else np.array(chosen, np.int64))
        self._record.plane_height = plane_height(self._count * self._record.cluster_keys)
        self._record.logs = launch.log.detail if launch.log else Detail.NONE
        sizes = (*launch.block, *launch.grid, *(launch.cluster or (1, 1, 1)), launch.cluster_size)
        others = (launch.cluster is not None, launch.dynamic_shared, self._multiprocessors)
        self._settings[: Setting.LAUNCH_NUMBER] = (*sizes, *others)
        self._settings[Setting.ENVIRONMENT :] = 0
        for register, value in launch.environment.items():
            self._settings[Setting.ENVIRONMENT + register] = value

    def _new_worker(self, number: int) -> HostWorker:
        worker = HostWorker(self._record)
        worker.w.marks = self._encoded.marks_for(number)
        return worker

    def _clusters_at_once(self, launch: Launch) -> int:
        """With launch control, those that fill the multiprocessors cancel equal shares of the others."""
        if Engine.LAUNCH_CONTROL not in self._encoded.program.engines:
            return 1
        first_wave = max(1, self._multiprocessors // launch.cluster_size)
        return max(1 + _LEAST_CANCELLED, -(-self._count // first_wave))

    def _scene(self, worker: HostWorker) -> Scene:
        worker.w.steps = worker.w.finished_clusters = 0
        return Scene(worker.w, self._encoded, self._launch, self._memory, self._output)

    def _work_on_all_cores(self) -> None:
        """Blocks that communicate get one core, so that their results are the same in every run."""
        cores = min(self._launch.jobs or self._count, len(os.sched_getaffinity(0)), self._count)
        cores = 1 if self._encoded.program.communicates or self._record.logs == Detail.ORDER else cores
        self._workers += map(self._new_worker, range(len(self._workers), cores))
        self._record.is_parallel = cores > 1
        self._scenes += map(self._scene, self._workers[1:cores])
        threads = [ExtraThread(partial(self._work_to_the_end, each)) for each in range(1, cores)]
        try:
            for thread in threads:
                thread.start()
            self._work_to_the_end(0)
        except BaseException as error:
            self._stop(_BEFORE_ALL, error)
        while threads:  # even after Ctrl-C, since they use memory that the caller will free
            try:
                if threads[-1].dismiss():
                    threads.pop()
                elif _BEFORE_ALL not in self._stops:
                    self._report_progress()
            except BaseException as error:
                self._stop(_BEFORE_ALL, error)

    def _resume_polling(self) -> None:
        """With no other worker running, so that a wait counts as endless only if it is."""
        has_changed = len(self._scenes) > 1
        while self._polling and has_changed and not self._stops:
            has_changed = False
            for number in sorted(self._polling):
                w = self._workers[number].w
                w.changes = changes = w.changes + 1  # so that its clusters look again
                del self._polling[number]
                self._work_to_the_end(number)
                has_changed |= w.changes != changes
        if not self._stops:
            self._stops = {
                self._workers[each].w.cluster.order: stall for each, stall in self._polling.items()
            }

    def _work_to_the_end(self, number: int) -> None:
        while self._work(number, _SLICE):
            if number == 0:
                self._report_progress()

    def _work(self, number: int, budget: int) -> bool:
        """For one slice. Returns whether there is more to do."""
        try:
            return self._run_slice(number, budget)
        except Exception as error:
            cluster = self._workers[number].w.cluster
            self._stop(cluster.order if cluster and isinstance(error, CannotRun) else _BEFORE_ALL, error)
            return False

    def _run_slice(self, number: int, budget: int) -> bool:
        worker, scene, launch = self._workers[number], self._scenes[number], self._launch
        w = worker.w
        end, pause = w.steps + budget, min(launch.deadline, monotonic() + _LONGEST_SLICE)
        status = worker.run(scene, budget)
        while status not in _ENDS_A_SLICE and w.steps < end and monotonic() < pause:
            status = worker.run(scene, end - w.steps)
        if status == Status.FINISHED:
            return False
        order = w.cluster.order if w.cluster else 0
        if min(self._stops, default=order) < order:
            return False
        cause = _STALLS.get(status) or (
            "steps"
            if w.steps > launch.max_steps * launch.block_count * launch.warps_in_block
            else "time" * (monotonic() > launch.deadline)
        )
        if worker.fault:
            self._stop(order, worker.fault)
        elif cause == "polling":  # how many blocks have started depends on the cores, if there are several
            unstarted = self._unstarted() if self._record.communicates else 0
            reads = any(Effect.READS in each.code.effect for each in self._encoded.program.operations)
            cause = cause if reads else "looping"
            self._polling[number] = Stall(
                cause, stalls.waiters(scene), unstarted, stalls.crowding(scene, unstarted)
            )
        elif cause:
            self._stop(order, Stall(cause, stalls.waiters(scene) if w.cluster else [], self._unstarted()))
        return not (worker.fault or cause)

    def _unstarted(self) -> int:
        """Blocks. A stop on another worker has moved the next cluster to the end."""
        started = sum(each.w.finished_clusters + each.w.resident_count for each in self._scenes)
        return max(0, self._count - started * self._record.clusters_at_once) * self._launch.cluster_size

    def _stop(self, order: int, stop: Stop) -> None:
        self._stops[order] = stop
        core().start_no_more(self._record.address)

    def _report_progress(self) -> None:
        finished = sum(scene.w.finished_clusters for scene in self._scenes)
        self._launch.progress(finished * self._launch.cluster_size, self._launch.block_count)

    def _observations(self, last: int | None, programs: Mapping[int, EncodedProgram]) -> Observations:
        """Of the clusters up to the one that stopped the kernel, if one did.

        Other workers may have run ahead of that one, so each thing is then counted only in its first cluster.
        """
        observations, uses = Observations(), list[Use]()
        races: list[tuple[int, Race]] = []
        breaches: list[tuple[int, Fault]] = []
        for worker, scene in zip(self._workers, self._scenes, strict=False):
            hand_over_log(scene)
            if worker.has_notes:
                races += worker.races(only_first=last is not None)
                uses += worker.uses(scene, only_first=last is not None)
                breaches += worker.breaches(only_first=last is not None)
        observations.banks = self._banks.take([each.w for each in self._scenes], last)
        if last is not None:
            races = _firsts(races, last, lambda each: each[1].key)
            uses = _firsts(uses, last, lambda each: each.key)
            breaches = _firsts(breaches, last, lambda each: each[1][:2])
        if breaches:
            observations.breaches = _merged(breaches)
        observations.races = [race for _, race in sorted(races, key=lambda each: each[0])]
        if uses:
            observations.undefined = list(merge_uses(uses, self._scenes, programs, self._memory))
        return observations


def _merged(breaches: list[tuple[int, Fault]]) -> list[Fault]:
    """Each rule once for each place, with the values of the first cluster and the threads of all."""
    merged: dict[Hashable, Fault] = {}
    for _, fault in sorted(breaches, key=lambda each: each[0]):
        first = merged.get(fault[:2])
        merged[fault[:2]] = first._replace(threads=first.threads + fault.threads) if first else fault
    return list(merged.values())


def _firsts(notes: list[Note], last: int, key: Callable[[Note], Hashable]) -> list[Note]:
    """Those that no earlier cluster made too. Each starts with its cluster's order."""
    orders = {key(each): each[0] for each in sorted(notes, key=lambda each: -each[0])}
    return [each for each in notes if each[0] == orders[key(each)] <= last]
