"""Progress bars on stderr, for sweeps and for launches.

A log gets only a line now and then, of a long launch.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import rich.progress

_PATIENCE = 1
"""A launch that takes fewer seconds gets no bar."""
_SECONDS_BETWEEN_LINES = 30

# The program may have left a line unfinished, such as "Running... ", so the bar goes below it. Moving down
# and up first scrolls in the two lines that the bar needs, since scrolling later would move the saved place.
_DOWN, _UP, _SAVE_CURSOR, _RESTORE_CURSOR = "\x1bD", "\x1bM", "\x1b7", "\x1b8"
_GO_BELOW = f"{2 * _DOWN}{2 * _UP}{_SAVE_CURSOR}{_DOWN}\r"


@contextmanager
def progress(total: int) -> Iterator[Callable[[], None]]:
    """Yields the function that counts one fragment as done."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = ("Measuring", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=total)
        yield lambda: bar.advance(task)


class LaunchProgress:
    """A `kernel.settings.Progress`. The bar is gone before the program can print again."""

    def __init__(self) -> None:
        self._has_terminal = sys.stderr.isatty()
        self._lines = 0
        self._started: float | None = None
        self._bar: rich.progress.Progress | None = None

    def __call__(self, kernel: str, finished: int, total: int) -> None:
        if finished == total:
            if self._bar:
                self._bar.stop()
                _move_cursor(self._bar, _RESTORE_CURSOR)
            self._started = self._bar = None
        elif self._started is None:
            self._started, self._lines = monotonic(), 0
        elif not self._has_terminal:
            if (elapsed := monotonic() - self._started) > _SECONDS_BETWEEN_LINES * (self._lines + 1):
                self._lines += 1
                _log_line(kernel, finished, total, _time_left(elapsed, finished, total))
        elif self._bar:
            left = _time_left(monotonic() - self._started, finished, total)
            self._bar.update(self._bar.task_ids[0], completed=finished, left=left)
        elif monotonic() - self._started > _PATIENCE:
            self._bar = _launch_bar(kernel, finished, total)
            _move_cursor(self._bar, _GO_BELOW)
            self._bar.start()


def _log_line(kernel: str, finished: int, total: int, left: str) -> None:
    from fragprobe.findings.demangle import short_name

    print(
        f"Running {short_name(kernel)}: {finished:,} of {total:,} blocks, {left}.",
        file=sys.stderr,
        flush=True,
    )


def _move_cursor(bar: "rich.progress.Progress", codes: str) -> None:
    if bar.console.is_interactive:
        print(codes, end="", file=sys.stderr, flush=True)


def _time_left(elapsed: float, finished: int, total: int) -> str:
    if not finished:
        return "estimating the time left"
    minutes, seconds = divmod(round(elapsed * (total - finished) / finished), 60)
    return f"{minutes}:{seconds:02} left"


def _launch_bar(kernel: str, finished: int, total: int) -> "rich.progress.Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    from fragprobe.findings.demangle import demangle

    name, left = TextColumn("{task.description:.24}", markup=False), TextColumn("{task.fields[left]}")
    columns = (name, BarColumn(None), MofNCompleteColumn(), "blocks", TimeElapsedColumn(), left)
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task(demangle(kernel), total=total, completed=finished, left="")
    return bar
