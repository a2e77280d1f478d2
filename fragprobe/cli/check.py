import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

import click

from fragprobe import github_log
from fragprobe.arch import Arch
from fragprobe.catalog.names.select import Query
from fragprobe.check import config, suite
from fragprobe.check.config_file import find
from fragprobe.check.request import Request
from fragprobe.check.result import CheckResult, unused_acceptances, worst_exit_code
from fragprobe.check.views import UNITS
from fragprobe.cli import options, streams
from fragprobe.cli.output import FileFormat, Output
from fragprobe.cli.progress import progress
from fragprobe.errors import BadInput
from fragprobe.evidence.sources import Sources
from fragprobe.findings.acceptance import Acceptance
from fragprobe.kernel.build.options import STANDARDS
from fragprobe.report import text
from fragprobe.report.check import ci, words
from fragprobe.report.check.fields import fields
from fragprobe.report.check.picture import picture
from fragprobe.report.check.table import table, tally

_JUNIT = FileFormat(".xml", r'<\?xml .*\n<testsuites [^>]*name="fragprobe"')


@click.command("check")
@options.query_options
@options.arch_option(multiple=True)
@click.option("--row", metavar="EXPR", help="Your row, as a C expression of lane and slot.")
@click.option("--col", metavar="EXPR", help="Your col.")
@click.option("--index", metavar="EXPR", help="Or both in one: row*ld + col.")
@click.option("--ld", type=int, metavar="N", help="The leading dimension of --index.")
@click.option("--lane", metavar="EXPR", help="Or the inverse: your lane, as an expression of row and col.")
@click.option("--slot", metavar="EXPR", help="Your slot.")
@click.option("--bind", multiple=True, metavar="NAME=EXPR", help="A name of yours: t=lane, warp=tid/32.")
@click.option("--block", metavar="XxYxZ", help="Check every warp of a block, such as 128 or 32x4.")
@click.option("--repeat", metavar="RxC", help="Your tile is this many fragments, down and across.")
@click.option("--header", metavar="FILE", help="Compile the expressions as device code, after this file.")
@click.option("-I", "--include", multiple=True, metavar="DIR", help="A folder for the header's includes.")
@click.option("-D", "--define", multiple=True, metavar="NAME[=VALUE]", help="A macro for the header.")
@click.option(
    "--std", type=click.Choice(STANDARDS, case_sensitive=False), help="The header's. Default: c++17."
)
@click.option("--nvcc-option", multiple=True, metavar="WORD", help="One more argument for the header's nvcc.")
@click.option("--python", metavar="FILE:FUNCTION", help="Your function from (lane, slot) to (row, col).")
@click.option("--cute", metavar="LAYOUT", help="Your CuTe thread-value layout.")
@click.option("--unit", type=click.Choice(UNITS, case_sensitive=False), help="What your code counts.")
@click.option("--transposed", is_flag=True, help="Your code exchanges row and col: B as N x K.")
@click.option("--baseline", metavar="FILE", help="Measure again, and compare with this snapshot.")
@click.option("--config", "config_file", metavar="FILE", help="Run the checks in this file.")
@click.option("--strict", is_flag=True, help="Let warnings about your code fail its [[trace]] entry.")
@options.output_option("--junit", written=_JUNIT, text="Also write the results as JUnit XML.")
@options.format_option("svg")
@options.source_options
def command(
    query: Query,
    archs: list[Arch],
    config_file: str | None,
    strict: bool,
    junit: Output | None,
    style: str,
    sources: Sources,
    **given: Any,
) -> None:
    """Compare layouts with your index code, a baseline or formulas.

    Given only a selection, it measures each fragment and compares it with its formula. Given nothing, it
    runs the checks in fragprobe.toml or pyproject.toml, if there are any.

    \b
    Examples:
      fragprobe check mma.m16n8k16.c.f32 --row 'lane/4 + 8*(i/2)' --col '2*(lane%4) + i%2'
      fragprobe check wmma.m16n16k16.c.f32 --arch sm_75,sm_80 --header tile.cuh \\
          --row 'getWarpRow(slot)' --col 'getWarpCol(slot)'
      fragprobe check --family wmma --arch sm_75 --arch sm_80
      fragprobe check --baseline before.json
    """
    from_flags = Request(query, tuple(archs), **given)
    requests, acceptances = config.Config([])
    results: list[CheckResult] = []
    try:
        requests, acceptances = _requests(from_flags, config_file, strict)
    except BadInput as error:  # CI must not be left with the last run's report
        results = [CheckResult(Request(), errors=[(None, error)])]
    if junit:
        junit.protect(
            [config_file or "", *(path for each in [from_flags, *requests] for path in each.files())]
        )
    results += suite.run(requests, sources, options.select_subjects, progress)
    if junit:  # before a verdict is printed. An early stop waits, so that its cause is printed too.
        junit.require_unread(ran_to_the_end=True)
    exit_code = worst_exit_code([result.exit_code for result in results])
    executor = "GPU" if sources.source == "gpu" else "CPU"
    in_actions = github_log.is_active()
    cases, unused = [], unused_acceptances(acceptances, results)
    if junit or in_actions:
        cases = [case for result in results for case in ci.cases(result, executor)]
        cases += map(ci.unused_acceptance, unused)
    try:
        with redirect_stdout(sys.stderr if junit and junit.is_stdout else sys.stdout):
            _print(results, unused, style, executor)
            if in_actions:
                for line in ci.annotations(cases, os.environ.get("GITHUB_WORKSPACE") or "."):
                    streams.workflow_command(line, err=style != "table")
    finally:
        if junit:
            junit.require_unread(all(map(_ran_to_the_end, results)))
            junit.write(ci.junit(cases))
    raise SystemExit(exit_code)


def _requests(from_flags: Request, config_file: str | None, strict: bool) -> config.Config:
    path = None
    if from_flags != Request():
        if config_file is not None:
            raise BadInput("--config runs the checks in its file, and takes no selection or claim beside it.")
    else:
        path = find() if config_file is None else config_file
    if strict and path is None:
        raise BadInput("--strict is for the [[trace]] entries of a config file, and none is used here.")
    return config.Config([from_flags]) if path is None else config.load(path, strict)


def _ran_to_the_end(result: CheckResult) -> bool:
    is_stopped = any(trace.result.error or trace.result.was_stopped for trace in result.traces)
    return result.complete and not result.errors and not is_stopped


def _print(results: Sequence[CheckResult], unused: Sequence[Acceptance], style: str, executor: str) -> None:
    codes = [result.exit_code for result in results]
    entry = results[0].request.entry
    if style == "json":
        document = {"ok": not any(codes), "config": entry and entry.file, **fields(results, unused)}
        options.show(text.document(document))
    elif style == "svg":
        if svg := picture(results):
            options.show(svg)
    elif output := table(results, unused, executor):
        options.show(output)
    for result in results:
        for problem in words.problems(result):
            click.echo(problem, err=True)
    if entry and style == "table" and any(codes):  # again, since a CI log is read from its end
        options.show(f"\n{tally(results, unused)}")
