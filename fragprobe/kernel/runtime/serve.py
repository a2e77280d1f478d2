"""Answer a process's CUDA calls until it ends."""

import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from time import monotonic
from typing import NoReturn

from fragprobe.errors import BadInput, CannotMeasure
from fragprobe.kernel.build.program import Program
from fragprobe.kernel.build.toolkit import Toolkit
from fragprobe.kernel.runner import Runner
from fragprobe.kernel.runtime import ending, process
from fragprobe.kernel.runtime.calls import dispatch
from fragprobe.kernel.runtime.channel import Channel, ProgramEnded
from fragprobe.kernel.runtime.context import Context, EnoughLaunches
from fragprobe.kernel.runtime.memory import tell_where_host_sees
from fragprobe.kernel.runtime.python import stop_test
from fragprobe.machine.memory import GlobalMemory
from fragprobe.ptx.errors import CannotRun, LimitReached, MalformedPtx

for _subject in (
    *("copies", "driver", "errors", "functions", "graphs", "host_accesses", "pools", "symbols"),
    *("jit_link", "tensor_maps", "tensors", "textures.objects"),
):
    import_module(f"{__package__}.{_subject}")  # which puts its calls in the table

_GRACE = 2
"""The seconds in which a program that is being stopped can flush its output."""

MakeRunner = Callable[[GlobalMemory], Runner]


def serve(program: Program, arguments: Sequence[str], make_runner: MakeRunner) -> Runner:
    """Start a program that we have built. Raises `BadInput` if it uses something that it never defined."""
    with process.start(program, arguments) as running:
        runner = make_runner(running.device_memory)
        runner.result.paths = program.paths
        answer_process(running, program.toolkit, runner)
    return runner


def answer_process(running: process.Process, toolkit: Toolkit, runner: Runner) -> None:
    """Everything that comes of it goes into the runner's result, even an error that stops the process."""
    result, context = runner.result, None
    result.toolkit = toolkit.version
    try:
        context = Context(toolkit, runner, Channel(running.connection, runner.deadline), running.pid)
        tell_where_host_sees(context)
        status = _answer_calls(context, running)
        result.ending = ending.explain(context, status, running.last_note())
    except (MalformedPtx, CannotMeasure) as error:
        result.error = _plain(error)
    except BadInput:
        if context:
            _stop(context, running)
        raise
    if context:
        if result.error:
            _stop(context, running)
        ending.add_oversights(context)


def _answer_calls(context: Context, running: process.Process) -> int:
    """The process's exit status."""
    host = context.host
    try:
        with suppress(ProgramEnded):
            while True:
                _answer_call(context)
        return running.wait(host.deadline - monotonic())
    except (TimeoutError, subprocess.TimeoutExpired):
        _stop_host_code(context, running)


def _answer_call(context: Context) -> None:
    host = context.host
    try:
        host.answer(dispatch(context, host.next_call()))
    except EnoughLaunches:
        context.print_device_output()
        if context.runs_tests:
            host.answer(stop_test(context, None))
        else:
            host.exit()
    except (MalformedPtx, CannotMeasure) as error:
        if not context.runs_tests:
            raise
        host.answer(stop_test(context, _plain(error)))


def _plain(error: MalformedPtx | CannotMeasure) -> CannotRun:
    """It can be pickled, and has no frames that would keep the whole reservation."""
    if isinstance(error, MalformedPtx):
        return CannotRun(f"fragprobe cannot read PTX that ptxas accepted. {error}")
    return CannotRun(str(error), getattr(error, "sites", ()))


def _stop_host_code(context: Context, running: process.Process) -> NoReturn:
    running.send_signal(signal.SIGXCPU)  # on which it notes where it is
    with suppress(subprocess.TimeoutExpired):
        running.wait(_GRACE)
    site = context.code.site("running", running.last_note().stack)
    raise LimitReached("The program was still running host code at the time limit.", (site,))


def _stop(context: Context, running: process.Process) -> None:
    """What the program and its kernels have printed so far may show why, so it is not lost."""
    context.host.deadline = monotonic() + _GRACE
    with suppress(ProgramEnded, TimeoutError, subprocess.TimeoutExpired):
        context.print_device_output()
        context.host.quit()
        running.wait(_GRACE)
