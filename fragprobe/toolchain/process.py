"""Run a compiler so that neither a hang nor Ctrl-C leaves anything behind."""

from __future__ import annotations

import os
import signal
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from fragprobe.errors import BadInput, CannotMeasure
from fragprobe.toolchain import environment

if TYPE_CHECKING:
    import subprocess
    from concurrent.futures import Future, ThreadPoolExecutor

_running: set[int] = set()
_abandoned: BaseException | None = None


def run(
    command: Sequence[str], scratch: str | None = None, seconds: float = 120
) -> subprocess.CompletedProcess[str]:
    """Run a tool to its end. Its temporary files go to `scratch`. FRAGPROBE_TIMEOUT replaces `seconds`."""
    import subprocess  # here, since most look-ups run nothing

    seconds = _timeout(seconds)
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            env=_environment() | ({"TMPDIR": scratch, "LC_ALL": "C"} if scratch else {}),
            start_new_session=True,  # so that nvcc's children can be killed with it
        )
    except OSError as error:
        raise CannotMeasure(f"Cannot run {command[0]}: {error.strerror}. See: fragprobe doctor") from None
    _running.add(process.pid)
    with process:
        try:
            heed()
            out, err = process.communicate(timeout=seconds)
            heed()
        except subprocess.TimeoutExpired:
            raise CannotMeasure(
                f"{command[0]} did not finish in {seconds:g} s and was stopped. "
                "If it is only slow, raise FRAGPROBE_TIMEOUT."
            ) from None
        finally:
            _running.discard(process.pid)
            if process.returncode is None:
                _kill(process.pid)
    return subprocess.CompletedProcess(command, process.returncode, out, err)


def abandon(reason: BaseException) -> None:
    """Kill every tool, now and from now on. Whoever waits for one gets `reason`."""
    global _abandoned
    _abandoned = reason
    for group in list(_running):
        _kill(group)


def heed() -> None:
    """Raise the reason that `abandon` was given, if it has been called."""
    if _abandoned:
        raise _abandoned


def close(pool: ThreadPoolExecutor, jobs: Collection[Future[Any]]) -> None:
    """End a pool, and kill the tools that its unfinished jobs are waiting for."""
    from concurrent.futures import wait

    pool.shutdown(wait=False, cancel_futures=True)
    # A thread may start its next tool just as its last one is killed.
    while unfinished := [job for job in jobs if not job.done()]:
        for group in list(_running):
            _kill(group)
        wait(unfinished, timeout=0.05)


def _environment() -> dict[str, str]:
    """A copy, since another thread may be importing numpy, which sets and removes variables."""
    copy = {name: value for name in list(os.environ) if (value := os.environ.get(name)) is not None}
    return {name: environment.for_tools(name, value) for name, value in copy.items()}


def _kill(group: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


def _timeout(default: float) -> float:
    text = os.environ.get("FRAGPROBE_TIMEOUT") or str(default)
    with suppress(ValueError):
        if 0 < float(text) <= 86400:
            return float(text)
    raise BadInput(f"FRAGPROBE_TIMEOUT must be a number of seconds up to 86400, not {text!r}.")
