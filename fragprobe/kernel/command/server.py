"""Answer one process of a command, in a process of our own."""

import os
import pickle
import signal
import socket
import traceback
from collections.abc import Callable
from typing import NoReturn

from fragprobe.errors import OUT_OF_MEMORY, FragprobeError
from fragprobe.kernel.build.toolkit import Toolkit
from fragprobe.kernel.command import descendants
from fragprobe.kernel.result import Result
from fragprobe.kernel.runner import Runner
from fragprobe.kernel.runtime import process
from fragprobe.kernel.runtime.serve import answer_process
from fragprobe.machine.device import load_engine
from fragprobe.machine.memory import GlobalMemory
from fragprobe.ptx.errors import CannotRun

MakeRunner = Callable[[Result, GlobalMemory], Runner]


def start(
    connection: socket.socket,
    pid: int,
    toolkit: Toolkit,
    result: Result,
    make_runner: MakeRunner,
    others: list[int],
) -> tuple[int, int]:
    """Returns its process id, and a pipe that will bring the pickled result.

    It closes the `others` of our files.
    """
    load_engine()  # once, for all servers
    ours, its = os.pipe()
    if not (server := os.fork()):
        for file in (ours, *others):
            os.close(file)
        _live(lambda: _serve(connection, pid, toolkit, result, make_runner), result, its)
    os.close(its)
    return server, ours


def _live(work: Callable[[], None], result: Result, pipe: int) -> NoReturn:
    """It never returns to the code that it shares with its parent."""
    try:
        descendants.end_with_parent(signal.SIGKILL)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)  # which end its program, and then it reports
        try:
            work()
        except FragprobeError as error:
            result.error = error
        except MemoryError:
            result.error = CannotRun(OUT_OF_MEMORY)
        except Exception:  # what has been found so far still counts
            result.error = CannotRun(f"fragprobe itself has failed.\n{traceback.format_exc().strip()}")
        if result.error:  # a subclass may not survive pickling
            result.error = CannotRun(str(result.error), getattr(result.error, "sites", ()))
        with open(pipe, "wb") as file:
            pickle.dump(result, file)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


def _serve(
    connection: socket.socket, pid: int, toolkit: Toolkit, result: Result, make_runner: MakeRunner
) -> None:
    with process.adopt(connection, pid) as running:
        runner = make_runner(result, running.device_memory)
        runner.limits_each_launch, runner.deadline = True, float("inf")
        runner.repeats.is_enabled = True
        answer_process(running, toolkit, runner)
        runner.note_reach()
