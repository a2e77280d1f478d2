import click

from fragprobe.arch import Arch
from fragprobe.catalog.names.select import Query
from fragprobe.cli import options
from fragprobe.cli.output import FileFormat, Output
from fragprobe.cli.progress import progress
from fragprobe.errors import CannotMeasure
from fragprobe.evidence.sources import Sources
from fragprobe.evidence.sweep import sweep
from fragprobe.probe import snapshot
from fragprobe.report import listing, text

_SNAPSHOT = FileFormat(".json", r'\{"format": \d+, "runs":')


@click.command("snapshot")
@options.query_options
@options.arch_option(multiple=True)
@options.output_option("-o", "--output", written=_SNAPSHOT, text="The file, or - for stdout.", required=True)
@options.source_options
def command(query: Query, archs: list[Arch], output: Output, sources: Sources) -> None:
    """Measure the selected fragments into a file, as a baseline.

    \b
    Example:
      fragprobe snapshot --family wmma --arch sm_75 --arch sm_80 -o layouts.json
    """
    subjects = options.select_subjects(query, archs, sources)
    with progress(len(subjects)) as advance:
        result = sweep(subjects, sources, advance)
    if not result.complete(chosen=any(query)):
        raise CannotMeasure(f"{output.path} was not written.\n{listing.unmeasured(result.unmeasured)}")
    if result.unmeasured:
        click.echo(listing.unmeasured(result.unmeasured), err=True)
    answers = {
        f"{subject.fragment.name}@{answer.evidence.arch}": answer
        for subject, answer in result.answers.items()
    }
    output.write(snapshot.dumps(answers))
    if output.is_file:
        click.echo(f"Wrote {text.count(len(answers), 'layout')} to {output.path}.", err=True)
