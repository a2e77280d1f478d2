"""Start a program, and answer its CUDA calls until it ends."""

import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from time import monotonic
from typing import NoReturn

from fragprobe.errors import BadInput, CannotMeasure
from fragprobe.kernel.build.program import Program
from fragprobe.kernel.runner import Runner
from fragprobe.kernel.runtime import ending, process
from fragprobe.kernel.runtime.calls import dispatch
from fragprobe.kernel.runtime.channel import Channel, ProgramEnded
from fragprobe.kernel.runtime.chips import MEMORY_LIMIT
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.host_lines import host_site
from fragprobe.kernel.runtime.memory import is_managed, is_shared_with_host
from fragprobe.machine.memory import GlobalMemory
from fragprobe.ptx.errors import CannotRun, LimitReached, MalformedPtx

for _subject in ("copies", "device", "driver", "errors", "functions", "host_accesses", "launches", "symbols"):
    import_module(f"{__package__}.{_subject}")  # which puts its calls in the table

_GRACE = 2
"""The seconds in which a program that is being stopped can flush its output."""


def serve(
    program: Program, arguments: Sequence[str], make_runner: Callable[[GlobalMemory], Runner]
) -> Runner:
    """Everything that comes of it goes into the runner's result, even an error that stops the program.

    Raises `BadInput` if the program uses something that it never defined.
    """
    with process.start(program, arguments, MEMORY_LIMIT) as running:
        runner = make_runner(running.device_memory)
        result, context = runner.result, None
        result.toolkit, result.paths = program.toolkit, program.paths
        try:
            context = Context(program, runner, Channel(running.connection, runner.deadline))
            runner.undefined.host_sees = partial(is_shared_with_host, context)
            runner.undefined.is_managed = partial(is_managed, context)
            status = _answer_calls(context, running)
            result.ending = ending.explain(context, status, running.last_note())
        except MalformedPtx as error:
            result.error = CannotRun(f"fragprobe cannot read PTX that ptxas accepted. {error}")
        except CannotMeasure as error:
            result.error = error.with_traceback(None)  # whose frames would keep the whole reservation
        except BadInput:
            if context:
                _stop(context, running)
            raise
        if context:
            if result.error:
                _stop(context, running)
            ending.add_oversights(context)
    return runner


def _answer_calls(context: Context, running: process.Process) -> int:
    """The program's exit status."""
    host = context.host
    try:
        with suppress(ProgramEnded):
            while True:
                host.answer(dispatch(context, host.next_call()))
        return running.child.wait(host.deadline - monotonic())
    except (TimeoutError, subprocess.TimeoutExpired):
        _stop_host_code(context, running)


def _stop_host_code(context: Context, running: process.Process) -> NoReturn:
    running.child.send_signal(signal.SIGXCPU)  # on which it notes where it is
    with suppress(subprocess.TimeoutExpired):
        running.child.wait(_GRACE)
    site = host_site(context.program, "running", running.last_note().stack)
    raise LimitReached("The program was still running host code at the time limit.", (site,))


def _stop(context: Context, running: process.Process) -> None:
    """What the program and its kernels have printed so far may show why, so it is not lost."""
    context.host.deadline = monotonic() + _GRACE
    with suppress(ProgramEnded, TimeoutError, subprocess.TimeoutExpired):
        context.print_device_output()
        context.host.quit()
        running.child.wait(_GRACE)
