"""Learn from Linux's inotify whether any process reads a file.

No list of inputs could be complete: headers include others, and users' Python and host code open any file.
"""

import os
from contextlib import suppress

_IN_ACCESS, _IN_CLOSE_NOWRITE = 0x1, 0x10  # the second shows a reader that only maps the file
_ROOM_FOR_EVENTS = 4096


class ReadWatch:
    def __init__(self, path: str) -> None:
        self._events = _watch(path)
        self._was_read = False
        with suppress(OSError), open(path, "rb") as file:
            file.read(1)
        self.works = self._take_events()
        """Whether that read was reported. Other systems, and some file systems, report none."""

    def was_read(self) -> bool:
        self._was_read |= self._take_events()
        return self._was_read

    def close(self) -> None:
        if self._events is not None:
            os.close(self._events)
            self._events = None

    def _take_events(self) -> bool:
        if self._events is None:
            return False
        try:
            return bool(os.read(self._events, _ROOM_FOR_EVENTS))
        except BlockingIOError:
            return False


def _watch(path: str) -> int | None:
    """A descriptor from which the events can be read."""
    import ctypes

    library = ctypes.CDLL(None) if os.name == "posix" else None
    if library is None or not hasattr(library, "inotify_init1"):
        return None
    events: int = library.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
    if events < 0:
        return None
    library.inotify_add_watch(events, os.fsencode(path), _IN_ACCESS | _IN_CLOSE_NOWRITE)
    return events
