"""Start a command, and a server for each of its processes that uses CUDA.

It loads numpy only once one does.
"""

from __future__ import annotations

import os
import selectors
import shlex
import signal
import socket
import struct
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

from fragprobe.errors import BadInput
from fragprobe.kernel.build.toolkit import Toolkit
from fragprobe.kernel.command import descendants
from fragprobe.kernel.command.environment import environment
from fragprobe.kernel.result import Ending, Result, printable
from fragprobe.ptx.errors import CannotRun, Finding

if TYPE_CHECKING:
    from fragprobe.kernel.command.server import MakeRunner

_CREDENTIALS = struct.Struct("3i")
_LONGEST_PAUSE, _SHARE_OF_PAUSES = 0.05, 0.05
"""We look whether the command has ended after so many seconds, or that share of its time if that is less."""
_LONGEST_NAME = 100
_PATIENCE = 10
"""The seconds that servers get to report after Ctrl-C."""


@dataclass
class _Server:
    pid: int
    client: int
    result: Result
    """Empty, until the server has sent its own."""
    received: bytearray = field(default_factory=bytearray)


def execute(words: Sequence[str], toolkit: Toolkit, result: Result, make_runner: MakeRunner) -> None:
    """All that comes of it goes into `result`, even if it is interrupted."""
    result.toolkit = toolkit.version
    name = f"fragprobe-{os.urandom(16).hex()}"
    variables = environment(toolkit, result.arch, name)
    with socket.socket(socket.AF_UNIX) as listener, selectors.DefaultSelector() as selector:
        listener.bind(f"\0{name}")
        listener.listen(socket.SOMAXCONN)
        supervisor = _Supervisor(listener, selector, toolkit, result, make_runner)
        status = None
        try:
            status = supervisor.serve_until_it_ends(_start(words, variables))
        finally:
            supervisor.finish(has_ended=status is not None)
    result.ending = _ending(status, result.processes or ())
    if not result.launches:
        result.add_warning(result.no_launch)


def _start(words: Sequence[str], variables: dict[str, str]) -> subprocess.Popen[bytes]:
    """It shares our terminal and our open files, such as those of make's jobs."""
    try:
        return subprocess.Popen(words, env=variables, close_fds=False, preexec_fn=descendants.end_with_parent)
    except FileNotFoundError:
        hint = " For a line of shell, write: -- sh -c 'LINE'" if " " in words[0] or "=" in words[0] else ""
        raise BadInput(f"There is no command {words[0]!r}.{hint}") from None
    except OSError as error:
        raise BadInput(f"Cannot run {words[0]!r}: {error.strerror}.") from None


class _Supervisor:
    def __init__(
        self,
        listener: socket.socket,
        selector: selectors.BaseSelector,
        toolkit: Toolkit,
        result: Result,
        make_runner: MakeRunner,
    ) -> None:
        self._listener, self._selector = listener, selector
        self._toolkit, self._result, self._make_runner = toolkit, result, make_runner
        self._running: dict[int, _Server] = {}
        """By its pipe."""
        self._in_order: list[_Server] = []
        self._strangers = descendants.adopt_orphans()
        selector.register(listener, selectors.EVENT_READ)

    def serve_until_it_ends(self, command: subprocess.Popen[bytes]) -> int:
        """Returns its exit status."""
        started = monotonic()
        while command.pid not in (ended := descendants.reap() or {}):
            self._attend(min(_LONGEST_PAUSE, _SHARE_OF_PAUSES * (monotonic() - started)))
        command.returncode = ended[command.pid]
        return command.returncode

    def finish(self, has_ended: bool) -> None:
        self._selector.unregister(self._listener)
        try:
            for server in self._running.values():
                if has_ended and _command_line(server.client):
                    message = (
                        f"{server.result.program} was still running when the command ended, and was stopped."
                    )
                    self._result.add_warning(Finding("left-running", message, ()))
            descendants.stop_all(spared=self._strangers | {server.pid for server in self._running.values()})
            deadline = float("inf") if has_ended else monotonic() + _PATIENCE
            while self._running and monotonic() < deadline:
                self._attend(_LONGEST_PAUSE)
        finally:
            for server in self._in_order:  # even after a second Ctrl-C
                self._result.merge(server.result)
            descendants.stop_all(spared=self._strangers)
        if self._result.was_stopped or self._result.error:
            self._result.reach = None

    def _attend(self, seconds: float) -> None:
        for key, _ in self._selector.select(seconds):
            if key.fileobj is self._listener:
                with suppress(ConnectionError), self._listener.accept()[0] as connection:
                    self._serve(connection)
            elif data := os.read(key.fd, 1 << 20):
                self._running[key.fd].received += data
            else:
                self._selector.unregister(key.fd)
                os.close(key.fd)
                _unpack(self._running.pop(key.fd))

    def _serve(self, connection: socket.socket) -> None:
        """Any user can find the socket's name, so only our own processes get an answer."""
        from fragprobe.kernel.command import server

        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        client, user, _ = _CREDENTIALS.unpack(credentials)
        if user == os.geteuid():
            whole = self._result
            own = Result(
                whole.arch, paths=whole.paths, settings=whole.settings, program=_command_line(client)
            )
            others = [self._listener.fileno(), *self._running]
            pid, pipe = server.start(connection, client, self._toolkit, own, self._make_runner, others)
            self._running[pipe] = _Server(pid, client, own)
            self._in_order.append(self._running[pipe])
            self._selector.register(pipe, selectors.EVENT_READ)


def _unpack(server: _Server) -> None:
    import pickle

    try:
        server.result = pickle.loads(server.received)
    except (EOFError, pickle.UnpicklingError):
        server.result.error = CannotRun(
            "fragprobe's own process for this program was killed, perhaps for lack of memory."
        )
    server.received.clear()


def _command_line(pid: int) -> str:
    """Empty if the process has ended."""
    try:
        words = os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")[:-1]
    except OSError:
        return ""
    if words and Path(words[0]).is_relative_to(os.getcwd()):
        words[0] = os.path.relpath(words[0])
    line = printable(shlex.join(words))
    return line if len(line) <= _LONGEST_NAME else f"{line[:_LONGEST_NAME]}..."


def _ending(status: int, processes: Sequence[Result]) -> Ending:
    """A process that fails is for the command to judge. If that fails too, a crash may say why."""
    how = (
        f"exited with status {status}"
        if status >= 0
        else f"was killed by signal {-status} ({signal.strsignal(-status)})"
    )
    for each in processes if status else ():
        if each.ending and each.ending.status < 0:
            crash = each.ending.explanation.replace("The program", each.program or "A program", 1)
            return Ending(status, f"{crash}\nThe command {how}.", each.ending.sites)
    return Ending(status, f"The command {how}.")
