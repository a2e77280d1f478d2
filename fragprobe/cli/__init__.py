"""The command line. Each command lives in a module of its name, loaded only when it is run."""

import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, NoReturn

import click

from fragprobe import __version__
from fragprobe.cli import memory, streams
from fragprobe.cli.repeats import ignored_values
from fragprobe.errors import OUT_OF_MEMORY, BadInput, FragprobeError, nearest
from fragprobe.toolchain import process

# The commands, under the headings that --help gives them.
_TASKS = {
    "Look up a layout": ("map", "where", "list", "diff", "explore"),
    "Run a kernel on the CPU": ("run", "trace", "exec"),
    "Write index code": ("formula", "convert", "reduce", "smem"),
    "Check your code and your setup": ("check", "snapshot", "doctor"),
}
COMMANDS = tuple(name for names in _TASKS.values() for name in names)


class _Interrupt(KeyboardInterrupt):
    """Once a plain KeyboardInterrupt has left an `exec`, `python -m` dies by the signal, caught or not."""


def _load(name: str) -> click.Command:
    command: click.Command = import_module(f"{__name__}.{name}").command
    return command


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> "list[str]":
        return [*COMMANDS]  # here `list` is the command's module, once that is loaded

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            return _load(cmd_name)
        if ctx.resilient_parsing or cmd_name.startswith("-"):
            return None
        raise BadInput(f"There is no command {cmd_name!r}. The nearest are {nearest(cmd_name, COMMANDS)}.")

    def resolve_command(
        self, ctx: click.Context, args: "list[str]"
    ) -> "tuple[str | None, click.Command | None, list[str]]":
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            for warning in ignored_values(ctx, command, rest):
                click.echo(f"Warning: {warning}", err=True)
        return name, command, rest

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(len(name) for name in COMMANDS)  # so that the summaries line up across the sections
        for task, names in _TASKS.items():
            rows = [(name.ljust(width), _load(name).get_short_help_str(formatter.width)) for name in names]
            with formatter.section(task):
                formatter.write_dl(rows)

    def main(self, *args: Any, **options: Any) -> Any:
        with streams.guarded(), streams.plain_warnings():
            return super().main(*args, **options)

    def make_context(self, *args: Any, **options: Any) -> click.Context:
        with _exit_codes():  # --help and --version print here
            return super().make_context(*args, **options)

    def invoke(self, ctx: click.Context) -> Any:
        with _exit_codes():
            return super().invoke(ctx)


@contextmanager
def _exit_codes() -> Iterator[None]:
    """Give each way of stopping its own exit code. Click would use 1, which means a failed check."""
    try:
        try:
            yield
        finally:
            process.heed()  # an import can turn the signal's exception into another one
    except FragprobeError as error:
        _exit(error.exit_code, f"Error: {error}")
    except KeyboardInterrupt:
        _exit(128 + signal.SIGINT, "Interrupted.")
    except BrokenPipeError:
        _discard(1)
        raise click.exceptions.Exit(128 + signal.SIGPIPE) from None
    except OSError as error:  # such as a full disk under the output or the compiler
        _discard(1)
        _exit(3, f"Error: {error}")
    except Exception as error:
        if not memory.is_exhausted(error):
            raise
        _exit(3, f"Error: {OUT_OF_MEMORY}")


def _exit(code: int, message: str) -> NoReturn:
    try:
        click.echo(message, err=True)
    except OSError:
        _discard(2)
    raise click.exceptions.Exit(code)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="fragprobe")
def cli() -> None:
    """Look up tensor-core layouts, and debug CUDA kernels on the CPU.

    A fragment is a matrix tile that is spread over the registers of a warp. Its layout says which lane
    (thread of the warp) holds each element, and in which slot (the i of frag.x[i]). No command needs a GPU,
    and the --help of each has examples.

    \b
    Example:
      fragprobe map --arch sm_80 --shape 16x16x16
    """


def main() -> None:
    signal.signal(signal.SIGTERM, _stop)
    for number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # a background job must go on ignoring it
            signal.signal(number, _stop)
    # numpy's BLAS threads cost start-up time, and no array here is large enough to use them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Tables are many small tuples and no cycles, so frequent collections only cost time.
    gc.set_threshold(200_000)
    try:
        cli(prog_name="fragprobe")
    finally:
        gc.freeze()  # and so does the last one, on the way out


def _stop(number: int, _: object) -> NoReturn:
    """Compilers run in their own process groups, so the signal has not reached them."""
    reason = _Interrupt() if number == signal.SIGINT else SystemExit(128 + number)
    # Raising is not enough: Python drops it inside a finalizer, and a pool may not know of a job yet.
    process.abandon(reason)
    sys.unraisablehook = lambda _: None
    raise reason


def _discard(descriptor: int) -> None:
    """Keep Python from failing again when it flushes the stream on the way out."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
