from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import click

from fragprobe.cli import options
from fragprobe.cli.kernel_options import KernelOptions, kernel_options
from fragprobe.cli.progress import LaunchProgress
from fragprobe.errors import BadInput
from fragprobe.kernel.result import Result
from fragprobe.kernel.trace.request import TraceRequest
from fragprobe.report import text
from fragprobe.report.kernel import trace as render
from fragprobe.report.kernel import views


@click.command("trace")
@click.argument("files", nargs=-1, required=True, metavar="FILE...", type=click.Path())
@click.option(
    "--tensor",
    "tensors",
    multiple=True,
    metavar="NAME:TYPE[SIZES]",
    help="A row-major device buffer. Add =0, =a.npy or =normal(0,1) to choose its contents. May be repeated.",
)
@click.option("--call", required=True, metavar="C++", help="A launch, or a call of your host function.")
@click.option(
    "--expect", "expects", multiple=True, metavar="OUT=EXPR", help="An output, in numpy. May be repeated."
)
@click.option("--rtol", type=float, help="The relative tolerance. By default each element has its own.")
@click.option("--atol", type=float, help="The absolute tolerance.")
@click.option("--at", metavar="FILE:LINE", help="Draw which lane holds which element after that line.")
@click.option("--element", metavar="OUT[INDEX]", help="Show how one output element came about.")
@kernel_options
@options.format_option("svg")
def command(files: Sequence[str], chosen: KernelOptions, style: str, **given: Any) -> None:
    """Run a kernel on the CPU, and find the line that is wrong.

    It supplies the main function and the tensors, compares the outputs with numpy, and looks for races,
    stray accesses and unwritten values. The call can use whatever the first FILE declares.

    \b
    Example:
      fragprobe trace tile_gemm.cu --arch sm_80 \\
          --tensor 'A:f16[32,64]' --tensor 'B:f16[64,32]' --tensor 'C:f32[32,32]' \\
          --call 'gemm<<<dim3(2,2), 32>>>(A, B, C, 32, 64)' --expect 'C = A @ B'
    """
    from fragprobe.kernel.trace.tracer import trace

    request = TraceRequest(files, build=chosen.build, settings=chosen.settings, **given)
    if style == "svg" and request.at is None:
        raise BadInput("--format svg draws the picture of --at. Add --at FILE:LINE.")
    outcome = trace(request, Result(chosen.arch, chosen.arch_origin), chosen.sources, LaunchProgress())
    outcome.result.warn_of_unused_acceptances()
    if style == "json":
        options.show(text.document(render.fields(outcome)))
    elif style == "svg":
        click.echo(render.table(replace(outcome, at=None)), err=True)
        if outcome.at:
            options.show(views.line_picture(outcome.at, outcome.result))
    else:
        options.show(render.table(outcome))
    raise SystemExit(outcome.result.exit_code)
