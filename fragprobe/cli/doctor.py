import click

from fragprobe.cli import options
from fragprobe.errors import Unavailable
from fragprobe.evidence import doctor
from fragprobe.evidence.sources import Sources
from fragprobe.kernel.build.toolkit import find_toolkit
from fragprobe.report import text
from fragprobe.toolchain.nvcc import Toolchain


@click.command("doctor")
@options.format_option()
@options.tool_options
def command(style: str, sources: Sources) -> None:
    """Say which sources work here, and how to get the others.

    \b
    Example:
      fragprobe doctor
    """
    tools = [
        *doctor.tools(sources.measurer),
        doctor.attempt("core", _describe_core),
        doctor.attempt("libraries", lambda: _describe_libraries(sources.measurer.toolchain)),
    ]
    groups = {"tools": tools, "sources": doctor.sources(sources.measurer)}
    if style == "json":
        options.show(
            text.document({name: [each._asdict() for each in group] for name, group in groups.items()})
        )
    else:
        options.show("\n\n".join(_block(name, group) for name, group in groups.items()))


def _describe_core() -> str:
    from fragprobe.machine.loader import core

    return f"runs kernels, at {core().__file__}"


def _describe_libraries(toolchain: Toolchain) -> str:
    toolkit = find_toolkit(toolchain)
    headers = {"cuBLAS": "cublas_v2.h", "cuRAND": "curand.h", "NVRTC": "nvrtc.h"}
    if lacking := [name for name, header in headers.items() if not toolkit.header(header)]:
        raise Unavailable(
            f"A program that uses {' or '.join(lacking)} cannot be built. {toolkit.how_to_get_libraries}"
        )
    return f"has the headers of {', '.join(headers)}"


def _block(title: str, group: list[doctor.Availability]) -> str:
    lines = [(f"  {each.name:9} {'yes' if each.ok else 'no':3}", each.detail) for each in group]
    return f"{title.title()}\n{text.labelled(lines)}"
