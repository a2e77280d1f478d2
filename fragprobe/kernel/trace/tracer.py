"""Build the user's file with our `main`, run the call, and have its outputs judged."""

from contextlib import ExitStack
from importlib import import_module

from fragprobe.errors import CannotMeasure
from fragprobe.evidence.sources import Sources
from fragprobe.kernel.build.compiler import BuildError
from fragprobe.kernel.build.program import build
from fragprobe.kernel.result import Result
from fragprobe.kernel.settings import Progress
from fragprobe.kernel.trace import harness
from fragprobe.kernel.trace.outcome import TraceOutcome
from fragprobe.kernel.trace.plan import TracePlan
from fragprobe.kernel.trace.request import TraceRequest


def trace(
    request: TraceRequest,
    result: Result,
    sources: Sources,
    progress: Progress = lambda kernel, finished, total: None,
) -> TraceOutcome:
    """`result` names the architecture, and gets the findings. Raises `BadInput`."""
    plan, outcome = TracePlan(request), TraceOutcome(request, result)
    result.settings = request.settings
    try:
        with ExitStack() as stack:
            toolchain = sources.measurer.toolchain
            building = build(
                request.files, result.arch, request.build, toolchain, _load_interpreter, plan.harness
            )
            try:
                program = stack.enter_context(building)
            except BuildError as error:
                raise harness.blame(error, request.call) from None
            from fragprobe.kernel.trace.judged_run import JudgedRun

            JudgedRun(program, plan, outcome, sources, progress).run()
    except CannotMeasure as error:
        result.error = error
    return outcome


def _load_interpreter() -> None:
    """While nvcc works."""
    import_module("fragprobe.kernel.trace.judged_run")
    import_module("fragprobe.machine.device").load_engine()
