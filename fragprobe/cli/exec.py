import signal
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from fragprobe.cli import options
from fragprobe.cli.kernel_options import REPORT, KernelOptions, device_options, max_launches_option
from fragprobe.cli.output import Output
from fragprobe.cli.progress import LaunchProgress
from fragprobe.findings.source_paths import SourcePaths
from fragprobe.kernel.build.toolkit import find_toolkit
from fragprobe.kernel.command.supervisor import execute
from fragprobe.kernel.result import Result
from fragprobe.report import text
from fragprobe.report.kernel.fields import fields
from fragprobe.report.kernel.table import failures, table

if TYPE_CHECKING:
    from fragprobe.kernel.runner import Runner
    from fragprobe.machine.memory import GlobalMemory


@click.command("exec", context_settings={"allow_interspersed_args": False})
@click.argument("words", nargs=-1, required=True, metavar="-- COMMAND...")
@device_options
@max_launches_option
@options.output_option("--report", written=REPORT, text="Also write the findings as JSON.")
def command(words: Sequence[str], report: Output | None, chosen: KernelOptions) -> None:
    """Run a project's own build and tests with no GPU.

    Every process of the command sees one GPU, whose kernels run on the CPU under all the checks. Standard
    input and output belong to the command, and findings go to stderr.

    \b
    Examples:
      fragprobe exec --arch H100 -- make -B test
      fragprobe exec --arch A100 --max-launches 100 -- sh -c 'nvidia-smi -L && make -B test'
    """

    def make_runner(result: Result, memory: "GlobalMemory") -> "Runner":
        from fragprobe.kernel.runner import Runner

        runner = Runner(result, memory, chosen.settings, chosen.sources, LaunchProgress())
        runner.describe_failures = failures
        return runner

    if report:
        report.protect([*words, *(word.partition("=")[2] for word in words), "/dev/stdin"])
    toolkit = find_toolkit(chosen.sources.measurer.toolchain)
    arch = chosen.arch._replace(
        suffix="a" if chosen.arch.number >= 90 else ""
    )  # a card has all of its features
    paths = SourcePaths(folders=[""], toolkit_headers=toolkit.headers)
    result = Result(arch, chosen.arch_origin, paths=paths, settings=chosen.settings, processes=[])
    try:
        execute(words, toolkit, result, make_runner)
    except (KeyboardInterrupt, SystemExit):  # as when CI runs out of time
        result.was_interrupted, result.reach = True, None
        try:
            _write_report(report, result)  # first, since the terminal may be gone
        finally:
            if result.processes:
                click.echo(table(result), err=True)
        raise
    assert result.ending
    if result.ending.status == -signal.SIGPIPE and not (
        result.findings or result.failing_warnings or result.error
    ):
        raise BrokenPipeError
    result.warn_of_unused_acceptances()
    click.echo(table(result), err=True)
    _write_report(report, result)
    raise SystemExit(result.exit_code)


def _write_report(report: Output | None, result: Result) -> None:
    if report:
        report.require_unread(ran_to_the_end=result.ending is not None and result.ending.status == 0)
        report.write(text.document(fields(result)) + "\n")
