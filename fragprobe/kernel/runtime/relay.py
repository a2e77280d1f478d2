"""Under GitHub Actions, pass the program's output on with its workflow commands defused."""

import fcntl
import os
import select
import stat
import struct
import termios
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Thread

from fragprobe import github_log

_STDOUT, _STDERR = 1, 2
_CHUNK = 1 << 16
_KEPT_OF_A_LONG_LINE = 256  # which may be the start of a command


@contextmanager
def output_streams() -> Iterator[tuple[int | None, int | None]]:
    """The descriptors for the program's stdout and stderr. With None, it shares ours."""
    if not github_log.is_active():
        yield None, None
        return
    with ExitStack() as relays:
        stderr = relays.enter_context(_relay(_STDERR))
        if os.path.sameopenfile(_STDOUT, _STDERR):
            yield stderr, stderr  # one pipe keeps their order
        elif stat.S_ISREG(os.fstat(_STDOUT).st_mode):
            yield None, stderr  # a file is not the log
        else:
            yield relays.enter_context(_relay(_STDOUT)), stderr


@contextmanager
def _relay(target: int) -> Iterator[int]:
    source, programs_end = os.pipe()
    stopped, stop = os.pipe()
    thread = Thread(target=_copy, args=(source, target, stopped), daemon=True)
    thread.start()
    try:
        yield programs_end
    finally:
        os.close(stop)
        thread.join()
        os.close(stopped)
        os.close(programs_end)


def _copy(source: int, target: int, stopped: int) -> None:
    """If the target fails, closing the source hands the program a broken pipe."""
    with open(source, "rb", buffering=0), suppress(OSError):
        unfinished = ""  # in Latin-1, which keeps every byte
        for data in _chunks(source, stopped):
            text = github_log.defuse(unfinished + data.decode("latin-1"))
            end = max(text.rfind("\n") + 1, text.rfind("\r") + 1, len(text) - _KEPT_OF_A_LONG_LINE)
            _write(target, text[:end])
            unfinished = text[end:]
        _write(target, unfinished)


def _chunks(source: int, stopped: int) -> Iterator[bytes]:
    """It does not wait for the end of the pipe, which a daemon that the program started could hold open."""
    while stopped not in select.select([source, stopped], [], [])[0]:
        yield os.read(source, _CHUNK)
    (waiting,) = struct.unpack("i", fcntl.ioctl(source, termios.FIONREAD, bytes(4)))
    if waiting:
        yield os.read(source, waiting)


def _write(target: int, text: str) -> None:
    data = text.encode("latin-1")
    while data:
        data = data[os.write(target, data) :]
