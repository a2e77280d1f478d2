"""The options of the commands that build and run the user's kernels."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, NamedTuple

import click

from fragprobe.arch import Arch
from fragprobe.check.config import load_acceptances
from fragprobe.cli import memory, options
from fragprobe.cli.output import FileFormat
from fragprobe.evidence.sources import Sources
from fragprobe.findings.acceptance import read_acceptances
from fragprobe.kernel.build.options import STANDARDS, BuildOptions
from fragprobe.kernel.settings import Settings
from fragprobe.kernel.target import choose_target

_Option = Callable[[options.Command], options.Command]

REPORT = FileFormat(".json", r'\{"format": \d+,\s*"ok": \w+,\s*"findings":')

_BUILD_OPTIONS = (
    click.option(
        "-I", "--include", "includes", multiple=True, metavar="DIR", help="A folder to include from."
    ),
    click.option("-D", "--define", "defines", multiple=True, metavar="NAME[=VALUE]", help="A macro."),
    click.option("--std", type=click.Choice(STANDARDS), default="c++17", help="Default: c++17."),
    click.option(
        "--nvcc-option",
        "nvcc_options",
        multiple=True,
        metavar="WORD",
        help="One more argument for nvcc, such as -rdc=true. May be repeated.",
    ),
)
_NVCC = click.option("--nvcc", metavar="PATH", help="The compiler to use, and with it its toolkit.")
# For the fields of `Settings`, each under the field's name.
_SETTINGS = (
    click.option("--bit-exact", is_flag=True, help="Round each multiply as the tensor cores do. Slower."),
    click.option(
        "--max-ways",
        type=int,
        metavar="N",
        help="Fail on a bank conflict with more ways. 1 means no conflict.",
    ),
    click.option("--jobs", type=int, metavar="N", help="The most cores that a kernel may use. Default: all."),
    click.option(
        "--multiprocessors",
        type=int,
        metavar="N",
        help="Give the device this many, so that a small problem makes persistent blocks loop.",
    ),
    click.option("--strict", is_flag=True, help="Fail on warnings about your code too."),
    click.option(
        "--accept",
        multiple=True,
        metavar="KIND:FILE:LINE",
        help="List this finding or warning, but do not fail. May be repeated.",
    ),
)
_CONFIG = click.option(
    "--config",
    "config_file",
    metavar="FILE",
    help="Take [[accept]] entries from here, not from fragprobe.toml.",
)

max_launches_option = click.option(
    "--max-launches", type=int, metavar="N", help="End a process cleanly once it has made this many launches."
)


class KernelOptions(NamedTuple):
    arch: Arch
    """The target to compile for."""
    arch_origin: str
    """As in `Result`."""
    build: BuildOptions
    settings: Settings
    sources: Sources


def kernel_options(command: options.Command) -> options.Command:
    """Passes `chosen: KernelOptions`."""
    limit = _timeout_option("When to stop the program. The build does not count.")
    return _with_options(command, (*_BUILD_OPTIONS, _NVCC, limit))


def device_options(command: options.Command) -> options.Command:
    """The same, for a command that compiles none of the user's code itself."""
    return _with_options(command, (_timeout_option("When to stop a launch."),))


def _timeout_option(text: str) -> _Option:
    return click.option(
        "--timeout", type=float, default=Settings().timeout, metavar="SECONDS", show_default=True, help=text
    )


def _with_options(command: options.Command, own: Sequence[_Option]) -> options.Command:
    @wraps(command)
    def with_options(
        arch: Arch | None, config_file: str | None, nvcc: str | None = None, **given: Any
    ) -> Any:
        given["accept"] = read_acceptances("--accept", given["accept"]) + load_acceptances(config_file)
        build = BuildOptions(**{name: given.pop(name) for name in BuildOptions._fields if name in given})
        settings = Settings(**{name: given.pop(name) for name in Settings._fields if name in given})
        settings.validate()
        memory.require_room_for_numpy()
        sources = Sources(nvcc=nvcc, warn=options.warn)
        return command(chosen=KernelOptions(*choose_target(arch, sources), build, settings, sources), **given)

    for option in reversed((options.arch_option(), *own, *_SETTINGS, _CONFIG)):
        option(with_options)
    return with_options
