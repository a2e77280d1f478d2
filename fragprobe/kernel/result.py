"""What came of running the user's code."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from fragprobe.arch import Arch
from fragprobe.errors import FragprobeError
from fragprobe.findings.acceptance import Acceptance
from fragprobe.findings.bank_use import BankUse
from fragprobe.findings.kinds import OF_THE_RUN, UNUSED_ACCEPT
from fragprobe.findings.reach import Reach
from fragprobe.findings.source_paths import SourcePaths
from fragprobe.kernel.settings import Settings
from fragprobe.probe.answer import Evidence
from fragprobe.ptx.errors import Finding, Site, Stack

NO_LAUNCH = Finding("no-launch", "No kernel was launched, so none was checked.", ())


@dataclass(frozen=True)
class Reported:
    """A finding or a warning, with all of its repeats."""

    kind: str
    message: str
    sites: tuple[Site, ...]
    count: int
    kernel: str | None
    """The mangled name of the kernel in which it was first seen."""
    program: str | None = None
    """Under `exec`, the command line of that process, or the name of the test."""


class Ending(NamedTuple):
    """How a program ended."""

    status: int
    """Its exit status, or minus the signal that killed it."""
    explanation: str = ""
    sites: tuple[Site, ...] = ()


@dataclass
class Result:
    arch: Arch
    arch_origin: str = "named"
    """named by the user, or else that of the attached gpu, or the default."""
    toolkit: str | None = None
    paths: SourcePaths = field(default_factory=SourcePaths)
    findings: list[Reported] = field(default_factory=list)
    """The first is the cause."""
    warnings: list[Reported] = field(default_factory=list)
    accepted: list[Reported] = field(default_factory=list)
    """Findings and warnings that `settings.accept` matches. They are in neither of those lists."""
    settings: Settings = field(default_factory=Settings)
    reach: Reach | None = None
    """None unless kernels have run, and all to their end."""
    banks: dict[Stack, BankUse] = field(default_factory=dict)
    layouts: dict[str, Evidence] = field(default_factory=dict)
    """For each fragment that a kernel used, by name."""
    rounding_rules: dict[str, str] = field(default_factory=dict)
    """For each kind of multiply that was rounded bit for bit, how its rule is known."""
    launches: int = 0
    answered_launches: int = 0
    """Those of them that repeated an earlier one, and so were not run."""
    refused_launches: int = 0
    kernels: set[str] = field(default_factory=set)
    """The mangled names of those that were launched."""
    libraries: set[str] = field(default_factory=set)
    """NVIDIA's, for which we have computed something."""
    blocks: int = 0
    largest_cluster: int = 1
    was_stopped: bool = False
    """Whether a finding kept a kernel from running to its end."""
    was_interrupted: bool = False
    """Whether a signal to fragprobe, such as Ctrl-C, ended the command."""
    kernel: str | None = None
    """The mangled name of the kernel that is running, or that `error` stopped."""
    ending: Ending | None = None
    """None if there was no program, or if it was stopped."""
    error: FragprobeError | None = None
    """Why the run could not go on, through no fault of the user's code."""
    program: str | None = None
    """Under `exec`, the command line of the process, or the name of the test."""
    processes: list["Result"] | None = None
    """Of a whole command under `exec`: the results of its processes that used CUDA."""
    failed_tests: list["Result"] = field(default_factory=list)
    """Of a process that runs tests: what `set_test_apart` has taken."""
    skipped_tests: Counter[str] = field(default_factory=Counter)
    """How many the test runner has skipped for each reason."""

    def set_test_apart(self, name: str) -> "Result | None":
        """Take all that fails the run so far, if anything does, so that the next test starts clean."""
        self.warnings = [each if each.program else replace(each, program=name) for each in self.warnings]
        failing = self.failing_warnings
        if not (self.findings or failing or self.error):
            return None
        test = Result(self.arch, paths=self.paths, settings=self.settings, program=name)
        test.findings, test.warnings, test.error, test.kernel = (
            self.findings,
            failing,
            self.error,
            self.kernel,
        )
        self.was_stopped |= bool(self.error)
        self.findings, self.error, self.kernel = [], None, None
        self.warnings = [each for each in self.warnings if each not in failing]
        self.failed_tests.append(test)
        return test

    @property
    def no_launch(self) -> Finding:
        if not self.skipped_tests:
            return NO_LAUNCH
        (reason, _), count = self.skipped_tests.most_common(1)[0], self.skipped_tests.total()
        skipped = "One test was skipped" if count == 1 else f"{count:,} tests were skipped, most often"
        return NO_LAUNCH._replace(message=f"{NO_LAUNCH.message} {skipped} for this reason: {reason}")

    @property
    def parts(self) -> list["Result"]:
        """Of a process: its failed tests, and the rest."""
        return [*self.failed_tests, self]

    def merge(self, process: "Result") -> None:
        """Add what came of one process of a command."""
        self.processes = [*(self.processes or ()), process]
        for part in process.parts:
            for known, more in (
                (self.findings, part.findings),
                (self.warnings, part.warnings),
                (self.accepted, part.accepted),
            ):
                for each in more:
                    _add(known, replace(each, program=each.program or part.program))
            if part.error and not self.error:
                self.error, self.kernel = part.error, part.kernel
        for use in process.banks.values():
            self.add_bank_use(use)
        if process.reach:
            self.reach = (self.reach or Reach()) | process.reach
        self.layouts |= process.layouts
        self.rounding_rules |= process.rounding_rules
        self.kernels |= process.kernels
        self.libraries |= process.libraries
        self.launches += process.launches
        self.answered_launches += process.answered_launches
        self.refused_launches += process.refused_launches
        self.was_stopped |= process.was_stopped
        self.skipped_tests += process.skipped_tests

    def add_finding(self, finding: Finding, is_cause: bool = False, is_stop: bool = False) -> None:
        """`is_cause` is for one that came before those of other kinds, but could be judged only later.

        One that stopped a kernel is never accepted, since the rest of that kernel has not been checked.
        """
        self._add(self.accepted if not is_stop and self.acceptances_of(finding) else self.findings, finding)
        if is_cause:
            self.findings.sort(key=lambda each: each.kind != finding.kind)
        self.findings.sort(key=lambda each: each.kind == "bank-conflict")  # which causes nothing else

    def add_warning(self, warning: Finding) -> None:
        self._add(self.accepted if self.acceptances_of(warning) else self.warnings, warning)

    def acceptances_of(self, found: Finding | Reported) -> list[Acceptance]:
        return [
            each for each in self.settings.accept if each.matches(found.kind, found.sites, self.paths.files)
        ]

    def unused_acceptances(self) -> list[Acceptance]:
        """Those that match nothing at all. A run that was cut short cannot tell."""
        if self.reach is None and (self.was_stopped or self.error or self.findings):
            return []
        used = {each for found in self.accepted + self.findings for each in self.acceptances_of(found)}
        return [each for each in self.settings.accept if each not in used]

    def warn_of_unused_acceptances(self) -> None:
        """A config file's entry for a file of another program is none of this run's business."""
        unused = self.unused_acceptances()
        files = (
            {*self.paths.files, *(line.file for line in self.reach.lines)} if unused and self.reach else ()
        )
        for each in unused:
            if each.config is None or not each.existing_file or any(map(each.names, files)):
                message = each.unused_warning(self._kind_at(each) if each.line else None)
                self.warnings.append(Reported(UNUSED_ACCEPT, message, (), 1, None))

    def _kind_at(self, acceptance: Acceptance) -> str | None:
        for found in self.findings + self.warnings:
            if acceptance._replace(kind=found.kind).matches(found.kind, found.sites, self.paths.files):
                return found.kind
        return None

    @property
    def failing_warnings(self) -> list[Reported]:
        return [each for each in self.warnings if self.settings.strict and each.kind not in OF_THE_RUN]

    def add_bank_use(self, new: BankUse) -> None:
        """A place has one entry for all launches."""
        if old := self.banks.get(new.stack):
            sums = old.wavefronts + new.wavefronts, old.ideal + new.ideal
            new = BankUse(new.stack, max(old.ways, new.ways), *sums)
        self.banks[new.stack] = new

    @property
    def exit_code(self) -> int:
        """A command mostly fails once we have stopped one of its processes, so that comes first."""
        if self.findings or self.failing_warnings:
            return 1
        return 3 if self.error else int(bool(self.ending and self.ending.status))

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.was_interrupted

    def _add(self, known: list[Reported], new: Finding) -> None:
        _add(known, Reported(new.kind, new.message, new.sites, new.count, self.kernel))


def printable(name: str) -> str:
    """Of a program or a test, whose control characters must not reach a terminal or a log."""
    return "".join(letter if letter.isprintable() else "?" for letter in name)


def _add(known: list[Reported], new: Reported) -> None:
    """The same kind at the same lines is the same cause. Without lines, only the message can tell."""
    has_lines = any(site.stack for site in new.sites)
    for index, old in enumerate(known):
        if (old.kind, old.sites) == (new.kind, new.sites) and (has_lines or old.message == new.message):
            known[index] = replace(old, count=old.count + new.count)
            return
    known.append(new)
