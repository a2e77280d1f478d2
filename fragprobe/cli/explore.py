import click

from fragprobe.cli import options
from fragprobe.cli.output import FileFormat, Output
from fragprobe.explorer import page

_PAGE = FileFormat(".html", r"(?s)<!doctype html>.*content=.default-src 'none'; style-src")


@click.command("explore")
@options.output_option("-o", "--output", written=_PAGE, text="The file, or - for stdout.", required=True)
def command(output: Output) -> None:
    """Write the whole catalogue as one HTML page that works offline.

    Layouts come from the atlas where it has them, and else from the formula. Nothing is compiled.

    \b
    Example:
      fragprobe explore -o layouts.html
    """
    output.write(page())
    if output.is_file:
        click.echo(f"Wrote {output.path}. Open it in a browser.", err=True)
