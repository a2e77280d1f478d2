"""The options of the commands that build and run the user's kernels."""

from functools import wraps
from typing import Any, NamedTuple

import click

from fragprobe.arch import Arch
from fragprobe.check.config import load_acceptances
from fragprobe.cli import memory, options
from fragprobe.evidence.sources import Sources
from fragprobe.findings.acceptance import read_acceptances
from fragprobe.kernel.build.options import STANDARDS, BuildOptions
from fragprobe.kernel.settings import Settings
from fragprobe.kernel.target import choose_target

_BUILD_OPTIONS = (
    options.arch_option(),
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
    click.option("--nvcc", metavar="PATH", help="The compiler to use, and with it its toolkit."),
)
# One for each field of `Settings`, under the field's name.
_SETTINGS = (
    click.option(
        "--timeout",
        type=float,
        default=Settings().timeout,
        metavar="SECONDS",
        show_default=True,
        help="When to stop the program. The build does not count.",
    ),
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

    @wraps(command)
    def with_options(arch: Arch | None, nvcc: str | None, config_file: str | None, **given: Any) -> Any:
        given["accept"] = read_acceptances("--accept", given["accept"]) + load_acceptances(config_file)
        build = BuildOptions(**{name: given.pop(name) for name in BuildOptions._fields})
        settings = Settings(**{name: given.pop(name) for name in Settings._fields})
        settings.validate()
        memory.require_room_for_numpy()
        sources = Sources(nvcc=nvcc, warn=options.warn)
        return command(chosen=KernelOptions(*choose_target(arch, sources), build, settings, sources), **given)

    for option in reversed((*_BUILD_OPTIONS, *_SETTINGS, _CONFIG)):
        option(with_options)
    return with_options
