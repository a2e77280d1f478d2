"""Run the built call on each set of inputs, and have its outputs judged and its views drawn."""

from collections.abc import Callable
from dataclasses import replace

from fragprobe.errors import BadInput
from fragprobe.evidence.sources import Sources
from fragprobe.kernel import origins
from fragprobe.kernel.build.program import Program
from fragprobe.kernel.result import Result
from fragprobe.kernel.runner import Runner
from fragprobe.kernel.settings import Progress
from fragprobe.kernel.trace import harness, views
from fragprobe.kernel.trace.execution import FinishedRun, execute
from fragprobe.kernel.trace.inputs.sets import InputSet
from fragprobe.kernel.trace.inspection import add_views
from fragprobe.kernel.trace.outcome import TraceOutcome, TriedInputs
from fragprobe.kernel.trace.plan import TracePlan
from fragprobe.kernel.trace.rounding.arithmetic import Arithmetic
from fragprobe.kernel.trace.verdict import Judge
from fragprobe.machine.launch import Launch
from fragprobe.machine.memory import GlobalMemory

_SHORT_ACCUMULATORS = (89, 90)
"""The architectures whose fp8 tensor cores keep few bits of a sum, which only --bit-exact shows."""


class JudgedRun:
    def __init__(
        self, program: Program, plan: TracePlan, outcome: TraceOutcome, sources: Sources, progress: Progress
    ) -> None:
        self._program, self._plan, self._outcome = program, plan, outcome
        self._sources, self._progress, self._result = sources, progress, outcome.result

    def run(self) -> None:
        """The sets take turns until one fails. The views are of that one, or else of the first."""
        plan, result = self._plan, self._result
        at = plan.at and views.find_line(plan.at, self._program.inputs, plan.request.folder)
        inputs, launches = plan.inputs.first, []

        def note(launch: Launch) -> Launch:
            launches.append((launch.kernel.reachable, launch.block_count * launch.block_size))
            return launch

        run = self._checked_run(inputs, result, note)
        if run is None:
            return
        if result.launches == 0:
            raise BadInput(f"--call {plan.request.call!r:.200} launched no kernel, so nothing was checked.")
        is_short = plan.request.settings.bit_exact and result.arch.number in _SHORT_ACCUMULATORS
        kernels, threads = [kernel for kernel, _ in launches], sum(count for _, count in launches)
        types = [each.type for each in plan.tensors if each.name in inputs.contents]
        arithmetic = Arithmetic(kernels, threads, types, is_short)
        judge = Judge(plan, arithmetic, result)
        self._judge(judge, inputs, run)
        for other in plan.inputs.others(judge.precisions) if result.ok else ():
            other_run = self._run_again(other)
            if other_run:
                self._judge(judge, other, other_run)
            if not result.ok:
                if not result.error:  # which may be the time limit
                    self._rerun(other, lambda launch: launch, is_quiet=False)  # for what it prints
                inputs, run = other, other_run
                break
        if result.ok:
            judge.require_tests()
        if run:
            add_views(self._outcome, plan, inputs, run, self._repeatable_call(inputs, run), at)

    def _checked_run(
        self, inputs: InputSet, result: Result, adjust: Callable[[Launch], Launch] = lambda launch: launch
    ) -> FinishedRun | None:
        """None if the program failed, or could not go on."""

        def make_runner(memory: GlobalMemory) -> Runner:
            runner = Runner(result, memory, self._plan.request.settings, self._sources, self._progress)
            runner.adjust = adjust
            return runner

        drawn = {name: each.description for name, each in inputs.drawn.items()}
        self._outcome.tried.append(TriedInputs(inputs.name, drawn, []))
        is_quiet = inputs is not self._plan.inputs.first
        # With no --expect, any tensor may be the output.
        outputs = [each.output for each in self._plan.expectations] or self._plan.tensors
        names = [each.name for each in outputs]
        run = execute(self._program, self._plan.tensors, inputs.contents, make_runner, is_quiet, names)
        run.runner.note_reach()
        was_refused = _fail_refusals(result) or result.refused_launches
        return None if result.error or was_refused or (result.ending and result.ending.status) else run

    def _run_again(self, inputs: InputSet) -> FinishedRun | None:
        """The result keeps the first set's counts of launches and bank conflicts, and gains what is new."""
        result, own = self._result, Result(self._result.arch)
        run = self._checked_run(inputs, own)
        for old, new in ((result.warnings, own.warnings), (result.accepted, own.accepted)):
            known = {(each.kind, each.sites) for each in old}
            old += [each for each in new if (each.kind, each.sites) not in known]
        result.reach = result.reach and own.reach and result.reach | own.reach
        result.findings, result.layouts = own.findings, result.layouts | own.layouts
        result.error, result.ending, result.kernel = own.error, own.ending, own.kernel
        result.was_stopped, result.refused_launches = own.was_stopped, own.refused_launches
        return run

    def _judge(self, judge: Judge, inputs: InputSet, run: FinishedRun) -> None:
        if not self._result.was_stopped:
            self._outcome.tried[-1].outputs.extend(
                judge.judge(inputs, run, self._repeatable_call(inputs, run))
            )

    def _rerun(self, inputs: InputSet, adjust: Callable[[Launch], Launch], is_quiet: bool) -> Result:
        """Without the checks. The whole program runs again, since host code may work between launches."""
        scratch = Result(self._result.arch)

        def make_runner(memory: GlobalMemory) -> Runner:
            runner = Runner(scratch, memory, self._plan.request.settings, self._sources)
            runner.adjust = lambda launch: adjust(replace(launch, is_checked=False))
            return runner

        execute(self._program, self._plan.tensors, inputs.contents, make_runner, is_quiet)
        return scratch

    def _repeatable_call(self, inputs: InputSet, run: FinishedRun) -> origins.TracedCall:
        def rerun(adjust: Callable[[Launch], Launch]) -> None:
            if error := self._rerun(inputs, adjust, is_quiet=True).error:
                raise error

        tensors = [
            origins.NamedTensor(
                each.name,
                run.addresses[each.name],
                each.shape,
                each.type.name,
                inputs.contents.get(each.name),
            )
            for each in self._plan.tensors
        ]
        macros, uses_libraries = self._plan.request.build.defines, bool(run.runner.result.libraries)
        return origins.TracedCall(tensors, rerun, self._program.paths, macros, uses_libraries)


def _fail_refusals(result: Result) -> bool:
    """A program that reads the error may expect a launch or a tensor map to be refused. Here nothing does.

    Nor can one be accepted, since no output is then compared. Returns whether there was one.
    """
    maps = [each for each in result.warnings + result.accepted if each.kind == "tensor-map"]
    launches = [each for each in result.warnings + result.accepted if each.kind == "refused-launch"]
    for listed in (result.warnings, result.accepted):
        listed[:] = [each for each in listed if each not in maps + launches]
    result.findings[:0] = maps  # a kernel that uses such a map fails because of it
    for launch in launches:
        sites = tuple(site._replace(stack=(*site.stack, harness.CALL_LINE)) for site in launch.sites)
        result.findings.append(replace(launch, sites=sites))
    return bool(maps or launches)
