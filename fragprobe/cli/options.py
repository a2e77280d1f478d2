"""The options that commands share. Each decorator turns its options into one or two ready arguments."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import click

from fragprobe.arch import CHIPS, NUMBERS, Arch, parse_archs
from fragprobe.catalog.fragment import Subject
from fragprobe.catalog.names.select import Query, resolve, select
from fragprobe.cli.output import FileFormat, Output
from fragprobe.errors import BadInput
from fragprobe.evidence.sources import Sources
from fragprobe.probe.answer import SOURCES

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

_FILTERS = {
    "family": "wmma, mma, mma.sp, wgmma, ldmatrix, simt, ...",
    "shape": "M, N and K: 16x16x16, m16n8k16, ...",
    "operand": "a, b, c, meta, sfa, sfb or addr; for map, also all.",
    "dtype": "The element type: f32, f16, bf16, s8, e4m3, ...",
    "major": "row or col, where the fragment has the choice.",
    "selector": "The sparsity selector, or a scale factor's BYTE,THREAD.",
    "complex": "planar or interleaved: add imaginary slots.",
    "warp_shape": "simt: the grid of lanes, such as 4x8.",
    "lane_layout": "simt: RowMajor, ColumnMajor, RowMajorInterleaved<2>, ...",
    "lane_mma": "simt: one lane's product, such as 4x4x1.",
}
_ARCH_HELP = "sm_80, 8.0, ampere, A100, ..."


def complete_arch(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    names = [*(f"sm_{number}" for number in NUMBERS), "sm_90a", "sm_100a", "sm_120a", *CHIPS]
    return [name for name in names if name.startswith(typed.lower())]


def complete_fragment(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    from fragprobe.catalog.families import fragments

    name, at, arch = typed.partition("@")
    if at:
        return [f"{name}@{choice}" for choice in complete_arch(ctx, param, arch)]
    return [fragment.name for fragment in fragments() if fragment.name.startswith(typed)]


def arch_option(multiple: bool = False) -> Decorator:
    """Passes `arch: Arch | None`, or `archs: list[Arch]`."""

    def parse_one(ctx: click.Context, param: click.Parameter, texts: Sequence[str]) -> Arch | None:
        archs = parse_several(ctx, param, texts)
        if len(archs) > 1:
            raise BadInput("This command takes one --arch. To compare two, see: fragprobe diff --help")
        return archs[0] if archs else None

    def parse_several(ctx: click.Context, param: click.Parameter, texts: Sequence[str]) -> list[Arch]:
        return parse_archs(texts)

    return click.option(
        "--arch",
        "archs" if multiple else "arch",
        metavar="ARCH",
        multiple=True,
        callback=parse_several if multiple else parse_one,
        shell_complete=complete_arch,
        help=_ARCH_HELP + (" May be repeated." if multiple else ""),
    )


def query_options(command: Command) -> Command:
    """FRAGMENT and the options that can stand for it. Passes `query: Query`."""

    @wraps(command)
    def with_query(fragment: str | None, **options: Any) -> Any:
        return command(query=Query(fragment, **{name: options.pop(name) for name in _FILTERS}), **options)

    for name, text in reversed(_FILTERS.items()):
        click.option("--" + name.replace("_", "-"), help=text)(with_query)
    return click.argument("fragment", required=False, shell_complete=complete_fragment)(with_query)


def source_options(command: Command) -> Command:
    """Passes `sources: Sources`."""
    choice = click.Choice(("auto", *SOURCES), case_sensitive=False)
    text = "Where the answer comes from. auto takes the first that can give it."
    return click.option("--source", type=choice, default="auto", help=text)(tool_options(command))


def tool_options(command: Command) -> Command:
    """As `source_options`, but for --source itself."""

    @click.option("--nvcc", metavar="PATH", help="The compiler to use, and with it its toolkit.")
    @click.option("--cutlass", metavar="DIR", help="CUTLASS's headers, to measure simt fragments.")
    @click.option("--device", type=click.IntRange(0), default=0, metavar="N", help="The GPU to use.")
    @wraps(command)
    def with_sources(
        nvcc: str | None, cutlass: str | None, device: int, source: str = "auto", **options: Any
    ) -> Any:
        return command(sources=Sources(source, nvcc, device, warn, cutlass), **options)

    return with_sources


def format_option(*more: str) -> Decorator:
    """Passes `style`: table, json, or one of `more`."""
    choice = click.Choice(("table", "json", *more), case_sensitive=False)
    return click.option("--format", "style", type=choice, default="table", help="How to print the result.")


def output_option(*flags: str, written: FileFormat, text: str, required: bool = False) -> Decorator:
    """Passes an `Output`, or None. A command that can stop early must tell its `require_unread`."""

    def parse(ctx: click.Context, param: click.Parameter, path: str | None) -> Output | None:
        if path is None or ctx.resilient_parsing:
            return None
        output = Output(flags[0], path, written)
        ctx.call_on_close(output.close)
        return output

    return click.option(
        *flags, required=required, type=click.Path(readable=False), metavar="FILE", callback=parse, help=text
    )


def resolve_subject(query: Query, arch: Arch | None, sources: Sources) -> Subject:
    """The one fragment and architecture that are meant. The attached GPU supplies the default."""
    return resolve(query, arch, sources.attached)


def select_subjects(query: Query, archs: Sequence[Arch], sources: Sources) -> list[Subject]:
    """All that match. With no architecture named, the GPU's is used if it has any of them."""
    if not archs and not query.names_arch and (attached := sources.attached()):
        try:
            return select(query, [attached])
        except BadInput:
            pass
    return select(query, archs)


def show(text: str) -> None:
    """Print a result. The renderer has already decided on colour."""
    click.echo(text, color=True)


def warn(message: str) -> None:
    click.echo(f"Warning: {message}", err=True)
