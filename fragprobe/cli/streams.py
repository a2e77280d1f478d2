"""Make stdout and stderr safe for any text, since messages quote users' names, keys and exceptions."""

import io
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

import click

from fragprobe import github_log
from fragprobe.errors import InputWarning


@contextmanager
def guarded() -> Iterator[None]:
    """Escape what the encoding cannot hold, and defuse what GitHub would take for a command."""
    with ExitStack() as stack:
        for stream, redirect in ((sys.stdout, redirect_stdout), (sys.stderr, redirect_stderr)):
            if isinstance(stream, io.TextIOWrapper):  # a closed one is None
                stream.reconfigure(errors="backslashreplace")
                if github_log.is_active():
                    stack.enter_context(redirect(_GitHubLog(stream)))
        yield


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Print each warning once, without the line of our source that raised it."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", InputWarning)
        warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
        yield


def workflow_command(line: str, err: bool) -> None:
    """Print a line that GitHub should obey. Bytes pass the guard."""
    click.echo(line.encode(errors="backslashreplace"), err=err)


class _GitHubLog:
    """A stream whose text GitHub does not obey."""

    encoding = "utf-8"  # click would write past a stream that calls itself ASCII

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(github_log.defuse(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
