"""Run launches on one interpreted device, under the checks, and put what they find in a `Result`."""

from collections.abc import Callable
from functools import partial
from time import monotonic

from fragprobe.evidence.sources import Sources
from fragprobe.findings.apart import Accepting, set_apart
from fragprobe.findings.judge import FirstUses, judge
from fragprobe.findings.marks import read_marks
from fragprobe.findings.reach import Reach
from fragprobe.ir.program import Program
from fragprobe.kernel.layouts import UsedLayouts
from fragprobe.kernel.result import Result
from fragprobe.kernel.settings import Progress, Settings
from fragprobe.machine.device import Device
from fragprobe.machine.launch import Launch
from fragprobe.machine.memory import GlobalMemory
from fragprobe.machine.observations import Observations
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
        self.printed = bytearray()
        """What kernels have printed, and nobody has taken yet."""
        self.tensor_addresses: list[int] = []
        """Of the buffers that `trace` has made for the program."""
        self.reports_every_refusal = False
        """Whether a refused launch is reported even if the program has seen its error."""
        self.adjust: Callable[[Launch], Launch] = lambda launch: launch
        """Changes each launch before it runs."""
        self._layouts = UsedLayouts(result.arch, sources)
        self._progress = progress
        self._first_uses: dict[Accepting, FirstUses] = {}
        self._reaches: dict[Program, tuple[bytes, Reach]] = {}
        """The latest of each, since a repeated launch mostly goes the same way."""
        self.device = Device(
            result.arch, memory, self._layouts.layout_of, self.printed.extend, settings.bit_exact
        )

    def start_again(self, result: Result, settings: Settings) -> None:
        """As if new, but for the kernels that have been lowered. `bit_exact` cannot change."""
        self.result, self.settings, result.settings = result, settings, settings
        self.deadline = monotonic() + settings.timeout
        self.printed.clear()
        self._first_uses.clear()
        self.device.reset()

    def run(self, launch: Launch) -> Finding | None:
        """The fault that stopped the kernel, if one did. Raises `CannotRun`."""
        return self.run_adjusted(self.adjust(launch))

    def run_adjusted(self, launch: Launch) -> Finding | None:
        result, progress = self.result, partial(self._progress, launch.kernel.name)
        launch.jobs, launch.deadline, launch.progress = self.settings.jobs, self.deadline, progress
        blocks = launch.block_count
        result.kernel = launch.kernel.name
        result.launches += 1
        result.blocks += blocks
        try:
            observations = self.device.run(launch)
        finally:
            result.layouts = self._layouts.evidence
            result.rounding_rules = self.device.rounding_rules.copy()
            progress(blocks, blocks)
        stop = None
        if not observations.is_empty:
            for accepting, part in set_apart(observations, self.settings.accept).items():
                stop = self._add_to_result(part, launch, self._first_uses.setdefault(accepting, {}))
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

    def _add_to_result(
        self, observations: Observations, launch: Launch, first_uses: FirstUses
    ) -> Finding | None:
        result = self.result
        judgement = judge(
            observations, launch, self.device.memory, result.paths, first_uses, self.settings.max_ways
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
