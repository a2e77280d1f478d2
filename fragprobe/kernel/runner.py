"""Run launches on one interpreted device, under the checks, and put what they find in a `Result`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from time import monotonic

from fragprobe.evidence.sources import Sources
from fragprobe.kernel.checks.banks import BankChecker
from fragprobe.kernel.checks.races.checker import RaceChecker
from fragprobe.kernel.checks.unwritten.checker import UnwrittenCheck
from fragprobe.kernel.layouts import UsedLayouts
from fragprobe.kernel.result import Result
from fragprobe.kernel.settings import Progress, Settings
from fragprobe.machine.device import Device
from fragprobe.ptx.errors import Finding, KernelFault
from fragprobe.machine.launch import Launch
from fragprobe.machine.memory import GlobalMemory
from fragprobe.ptx.observer import Observer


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
        self.result, self.settings = result, settings
        self.deadline = monotonic() + settings.timeout
        self.printed = bytearray()
        """What kernels have printed, and nobody has taken yet."""
        self.unwritten = UnwrittenCheck(memory, result.add_finding)
        self.checks: list[Callable[[Launch], Observer]] = [
            lambda launch: RaceChecker(launch, result),
            lambda launch: self.unwritten,
            lambda launch: BankChecker(result, settings.max_ways),
        ]
        """Each gives the observer for a launch, which adds its findings, warnings and banks to `result`."""
        self.tensor_addresses: list[int] = []
        """Of the buffers that `trace` has made for the program."""
        self.reports_every_refusal = False
        """Whether a refused launch is reported even if the program has seen its error."""
        self.adjust: Callable[[Launch], Launch] = lambda launch: launch
        """Changes each launch before it runs."""
        self._layouts = UsedLayouts(result.arch, sources)
        self._progress = progress
        self.device = Device(result.arch, memory, self._layouts.layout_of, self.printed.extend)
        self.device.bit_exact = settings.bit_exact

    def run(self, launch: Launch) -> Finding | None:
        """The fault that stopped the kernel, if one did. Raises `CannotRun`."""
        launch = self.adjust(launch)
        progress = partial(self._progress, launch.kernel.name)
        observers = [*launch.observers, *(check(launch) for check in self.checks)]
        self.result.kernel = launch.kernel.name
        self.result.launches += 1
        self.result.blocks += launch.block_count
        fault = None
        try:
            self.device.run(replace(launch, observers=observers, deadline=self.deadline, progress=progress))
        except KernelFault as error:
            fault = error.finding
            self.result.add_finding(fault)
            self._put_stray_access_first(fault)
            self.result.was_stopped = True
        finally:
            self.result.layouts = self._layouts.evidence
            self.result.rounding_rules = self.device.rounding_rules
            progress(launch.block_count, launch.block_count)
        self.result.kernel = None
        return fault

    def _put_stray_access_first(self, fault: Finding) -> None:
        """An access that runs off the last stage has first run into the next, which looks like a race."""
        *earlier, last = self.result.findings
        if fault.kind == last.kind == "out-of-bounds" and earlier and earlier[0].kind == "race":
            racers = earlier[0].sites[:2]
            is_copy = any(site.role.startswith(("cp.async", "TMA")) for site in racers)
            if is_copy and fault.sites[0].stack in [site.stack for site in racers]:
                self.result.findings = [last, *earlier]
