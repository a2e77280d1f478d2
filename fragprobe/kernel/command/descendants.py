"""End every process that a command has started, however it has detached itself."""

import ctypes
import os
import signal
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

_SET_PARENT_DEATH_SIGNAL, _SET_CHILD_SUBREAPER = 1, 36
_GRACE = 2
"""The seconds in which a process can remove its temporary files."""

_prctl = ctypes.CDLL(None).prctl


def adopt_orphans() -> set[int]:
    """From now on. Returns the descendants that are there already, as a shell's process substitution is."""
    _prctl(_SET_CHILD_SUBREAPER, 1)
    return set() if reap() is None else _descendants(())


def end_with_parent(number: signal.Signals = signal.SIGTERM) -> None:
    """Even if that is killed."""
    _prctl(_SET_PARENT_DEATH_SIGNAL, int(number))


def reap() -> dict[int, int] | None:
    """The exit status of each child that has ended, or minus its signal. None if there are no children."""
    ended: dict[int, int] = {}
    try:
        while (found := os.waitpid(-1, os.WNOHANG))[0]:
            ended[found[0]] = os.waitstatus_to_exitcode(found[1])
    except ChildProcessError:
        return ended or None
    return ended


def stop_all(spared: Collection[int]) -> None:
    """All but the `spared` children and their own descendants."""
    deadline, warned = time.monotonic() + _GRACE, set[int]()
    while reap() is not None and (living := _descendants(spared)):
        is_late = time.monotonic() > deadline
        for pid in living if is_late else living - warned:
            with suppress(ProcessLookupError):
                try:
                    os.kill(pid, signal.SIGKILL if is_late else signal.SIGTERM)
                except PermissionError:  # as after sudo
                    spared = {*spared, pid}
        warned |= living
        time.sleep(0.005)
    reap()


def _descendants(spared: Collection[int]) -> set[int]:
    children: dict[int, list[int]] = {}
    for name in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError, ValueError):  # it has just ended
            _, parent, *_ = Path("/proc", name, "stat").read_bytes().rpartition(b")")[2].split()
            children.setdefault(int(parent), []).append(int(name))
    found, waiting = set[int](), [os.getpid()]
    while waiting:
        new = set(children.get(waiting.pop(), ())) - set(spared) - found
        found |= new
        waiting += new
    return found
