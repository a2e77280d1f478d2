import signal
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

import click

from fragprobe.cli import options
from fragprobe.cli.kernel_options import REPORT, KernelOptions, kernel_options, max_launches_option
from fragprobe.cli.output import Output
from fragprobe.cli.progress import LaunchProgress
from fragprobe.errors import CannotMeasure
from fragprobe.kernel.result import Result
from fragprobe.report import text
from fragprobe.report.kernel.fields import fields
from fragprobe.report.kernel.table import table

if TYPE_CHECKING:
    from fragprobe.kernel.build.program import Program
    from fragprobe.machine.memory import GlobalMemory


class _CommandWithProgramArguments(click.Command):
    """Click drops the -- that parts the source files from the program's arguments."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        remaining = super().parse_args(ctx, args[:end])
        ctx.params["arguments"] = args[end + 1 :]
        return remaining

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- ARGUMENT...]"]


@click.command("run", cls=_CommandWithProgramArguments)
@click.argument("files", nargs=-1, required=True, metavar="FILE...", type=click.Path())
@kernel_options
@max_launches_option
@options.output_option("--report", written=REPORT, text="Also write the findings as JSON.")
def command(
    files: Sequence[str], arguments: Sequence[str], report: Output | None, chosen: KernelOptions
) -> None:
    """Run a CUDA program on the CPU, as any architecture.

    It builds the files with nvcc. Standard input and output belong to the program, and findings go to stderr.

    \b
    Examples:
      fragprobe run owners.cu --arch sm_75
      fragprobe run owners.cu --arch H100 --report report.json -- 4
    """
    from fragprobe.kernel.build.program import build

    if report:
        values = [argument.partition("=")[2] for argument in arguments]  # as in --input=data.bin
        report.protect([*files, *arguments, *values, "/dev/stdin"])
    result = Result(chosen.arch, chosen.arch_origin, settings=chosen.settings)
    try:
        with build(
            files, chosen.arch, chosen.build, chosen.sources.measurer.toolchain, _load_interpreter
        ) as program:
            if report:
                report.protect(program.inputs)
            _serve(program, arguments, chosen, result)
    except CannotMeasure as error:
        result.error = error
    if (
        result.ending
        and result.ending.status == -signal.SIGPIPE
        and not (result.findings or result.failing_warnings)
    ):
        raise BrokenPipeError
    result.warn_of_unused_acceptances()
    click.echo(table(result), err=True)
    if report:
        report.require_unread(ran_to_the_end=result.ending is not None and result.ending.status == 0)
        report.write(text.document(fields(result)) + "\n")
    raise SystemExit(result.exit_code)


def _load_interpreter() -> None:
    import_module("fragprobe.kernel.runtime.serve")
    import_module("fragprobe.machine.device").load_engine()


def _serve(program: "Program", arguments: Sequence[str], chosen: KernelOptions, result: Result) -> None:
    from fragprobe.kernel.runner import Runner
    from fragprobe.kernel.runtime.serve import serve

    def make_runner(memory: "GlobalMemory") -> Runner:
        runner = Runner(result, memory, chosen.settings, chosen.sources, LaunchProgress())
        runner.repeats.is_enabled = True
        return runner

    serve(program, arguments, make_runner).note_reach()
