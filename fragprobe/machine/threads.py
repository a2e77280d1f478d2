"""A thread of the host that does part of a launch.

`threading.Thread` does not serve. Its `start` waits for ever if the new thread runs out of memory, and after
Ctrl-C its `join` can take a running thread for finished.
"""

from _thread import start_new_thread
from collections.abc import Callable
from contextlib import suppress
from threading import Lock

_MOMENT = 0.1


class ExtraThread:
    def __init__(self, work: Callable[[], object]) -> None:
        """The work must not raise, and others must be able to do it instead."""
        self._work, self._ended = work, Lock()
        self._is_working = self._is_dismissed = False
        self._ended.acquire()

    def start(self) -> None:
        with suppress(RuntimeError):  # there is no room for its stack
            start_new_thread(self._run, ())

    def dismiss(self) -> bool:
        """Work that has not begun never will. Waits a moment at most, and returns whether it is idle."""
        self._is_dismissed = True
        if self._is_working:
            self._ended.acquire(timeout=_MOMENT)
        return not self._is_working

    def _run(self) -> None:
        self._is_working = True
        try:
            if not self._is_dismissed:
                self._work()
        finally:
            self._is_working = False
            self._ended.release()
