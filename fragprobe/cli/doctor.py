import click

from fragprobe.cli import options
from fragprobe.evidence import doctor
from fragprobe.evidence.sources import Sources
from fragprobe.report import text


@click.command("doctor")
@options.format_option()
@options.tool_options
def command(style: str, sources: Sources) -> None:
    """Say which sources work here, and how to get the others.

    \b
    Example:
      fragprobe doctor
    """
    tools = [*doctor.tools(sources.measurer), doctor.attempt("core", _describe_core)]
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


def _block(title: str, group: list[doctor.Availability]) -> str:
    lines = [(f"  {each.name:9} {'yes' if each.ok else 'no':3}", each.detail) for each in group]
    return f"{title.title()}\n{text.labelled(lines)}"
