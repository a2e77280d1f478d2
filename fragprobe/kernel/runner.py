"""Run launches on one interpreted device, under the checks, and put what they find in a `Result`."""

from collections.abc import Callable
from time import monotonic

from fragprobe.evidence.sources import Sources
from fragprobe.findings.apart import set_apart
from fragprobe.findings.judge import judge
from fragprobe.findings.marks import read_marks
from fragprobe.findings.reach import Reach
from fragprobe.findings.undefined import UndefinedJudge, Verdicts
from fragprobe.ir.program import Program
from fragprobe.kernel.layouts import UsedLayouts
from fragprobe.kernel.result import Result
from fragprobe.kernel.settings import Progress, Settings
from fragprobe.machine.device import Device
from fragprobe.machine.launch import Launch
from fragprobe.machine.memory import GlobalMemory
from fragprobe.machine.observations import Observations
from fragprobe.machine.rows import Rows
from fragprobe.ptx.errors import CannotRun, Finding


class Runner:
    def __init__(
        self,
        result: Result,
        memory: GlobalMemory,
        settings: Settings,
        sources: Sources,
        progress: Progress = lambda kernel, finished, total: None,
    ) -> None:
        """The time limit counts from now."""
        self.result, self.settings, result.settings = result, settings, settings
        self.deadline = monotonic() + settings.timeout
        self.limits_each_launch = False
        """Whether the time limit starts again at each launch, so that host code has none."""
        self.while_launching: Callable[[], None] = lambda: None
        """Called often. It may raise to give up."""
        self.printed = bytearray()
        """What kernels have printed, and nobody has taken yet."""
        self.tensor_addresses: list[int] = []
        """Of the buffers that `trace` has made for the program."""
        self.outputs: list[Rows] = []
        """Those of them that it will check."""
        self.reports_every_refusal = False
        """Whether a refused launch is reported even if the program has seen its error."""
        self.adjust: Callable[[Launch], Launch] = lambda launch: launch
        """Changes each launch before it runs."""
        self.describe_failures: Callable[[Result], str] = lambda result: ""
        """For a test that is to fail."""
        self._layouts = UsedLayouts(result.arch, sources)
        self._progress = progress
        self.undefined = self._new_judge(memory)
        self._reaches: dict[Program, tuple[bytes, Reach]] = {}
        """The latest of each, since a repeated launch mostly goes the same way."""
        self.device = Device(
            result.arch, memory, self._layouts.layout_of, self.printed.extend, settings.bit_exact
        )
        self.repeats = self.device.repeats

    def start_again(self, result: Result, settings: Settings) -> None:
        """As if new, but for the kernels that have been lowered. `bit_exact` cannot change."""
        self.result, self.settings, result.settings = result, settings, settings
        self.deadline = monotonic() + settings.timeout
        self.printed.clear()
        self.undefined = self._new_judge(self.device.memory)
        self.device.reset()

    def run(self, launch: Launch) -> Finding | None:
        """The fault that stopped the kernel, if one did. Raises `CannotRun`."""
        return self.run_adjusted(self.adjust(launch))

    def run_adjusted(self, launch: Launch) -> Finding | None:
        def progress(finished: int, total: int) -> None:
            self.while_launching()
            self._progress(launch.kernel.name, finished, total)

        result = self.result
        deadline = monotonic() + self.settings.timeout if self.limits_each_launch else self.deadline
        launch.jobs, launch.deadline, launch.progress = self.settings.jobs, deadline, progress
        blocks = launch.block_count
        result.kernel = launch.kernel.name
        result.launches += 1
        result.kernels.add(launch.kernel.name)
        result.blocks += blocks
        if launch.cluster:
            result.largest_cluster = max(result.largest_cluster, launch.cluster_size)
        try:
            observations = self.device.run(launch)
        finally:
            result.layouts = self._layouts.evidence
            result.rounding_rules = self.device.rounding_rules.copy()
            result.answered_launches = self.device.answered_launches
            self._progress(launch.kernel.name, blocks, blocks)
        stop = None
        if not observations.is_empty:
            for part in set_apart(observations, self.settings.accept).values():
                stop = self._add_to_result(part, launch)
        result.kernel = None
        return stop

    def note_reach(self) -> None:
        """After the last launch."""
        result = self.result
        if result.launches and not (result.was_stopped or result.error):
            result.reach = Reach()
            for program, marks in self.device.marks():
                if program not in self._reaches or self._reaches[program][0] != marks:
                    self._reaches[program] = marks, read_marks(program, marks, result.paths)
                result.reach |= self._reaches[program][1]

    def host_reads(self, rows: Rows, has_structs: bool = True) -> None:
        """Of device memory. What the host does with garbage cannot be seen, so getting it counts as a use."""
        self._add_late(self.undefined.judge_read(rows, has_structs), self.result.add_finding)

    def judge_stored_garbage(self) -> None:
        """When the program has ended."""
        for rows in self.outputs:
            self.host_reads(rows, has_structs=False)
        self._add_late(self.undefined.unread(), self.result.add_warning)

    def _add_late(self, verdicts: Verdicts, add: Callable[[Finding], None]) -> None:
        running = self.result.kernel
        for finding, self.result.kernel in verdicts:
            add(finding)
        self.result.kernel = running

    def _new_judge(self, memory: GlobalMemory) -> UndefinedJudge:
        return UndefinedJudge(memory, lambda finding: tuple(self.result.acceptances_of(finding)))

    def _add_to_result(self, observations: Observations, launch: Launch) -> Finding | None:
        result = self.result
        judgement = judge(
            observations, launch, self.device.memory, result.paths, self.undefined, self.settings.max_ways
        )
        for finding in judgement.findings:
            result.add_finding(finding, is_stop=finding is judgement.stop)
        for warning in judgement.warnings:
            result.add_warning(warning)
        for use in judgement.banks:
            result.add_bank_use(use)
        if isinstance(judgement.stop, CannotRun):
            raise judgement.stop
        result.was_stopped |= judgement.stop is not None
        return judgement.stop
