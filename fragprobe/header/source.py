"""The CUDA that calls a user's header. Their text goes only into this source, never onto a command line."""

from collections.abc import Iterator, Mapping

from fragprobe.header.job import Header, KernelBody
from fragprobe.toolchain.nvcc import CUDA_DIR

MARKER = "fragprobe-claim-"
"""With a kernel's number, the file name under which nvcc reports an error in its expressions."""

INPUTS = ("lane", "laneid", "tid", "warp")
"""The variables that a kernel is given for each thread. threadIdx and blockDim are CUDA's own."""


def cuda_source(header: Header, bodies: Mapping[int, KernelBody]) -> str:
    """The header, followed by a kernel for each numbered body."""
    lines = [f'#include "{CUDA_DIR / "claim.cuh"}"']
    if {"-G", "--device-debug"}.isdisjoint(header.flags):
        lines += ["#undef __CUDACC_DEBUG__"]  # the -G is ours, and must not choose other code
    lines += [f"#define {name} {value}" for name, value in header.defines]
    lines += [f'#include "{header.path}"']
    for number, body in bodies.items():
        lines += _kernel_lines(number, body)
    return "\n".join(lines) + "\n"


def kernel_name(number: int) -> str:
    return f"fragprobe_claim_{number}"


def _kernel_lines(number: int, body: KernelBody) -> Iterator[str]:
    step = f"fragprobe_{body.names.step}"
    yield f'#line 1 "{MARKER}{number}"'
    yield f'extern "C" __global__ void {kernel_name(number)}('
    yield f"    const int *fragprobe_in, long long *fragprobe_out, int {step}) {{"
    yield "const int fragprobe_block = ::fragprobe::block_number();"
    yield f"{step} += fragprobe_block;"
    yield "const int fragprobe_threads = blockDim.x * blockDim.y * blockDim.z;"
    yield f"fragprobe_out += fragprobe_block * fragprobe_threads * {len(body.expressions)};"
    yield f"fragprobe_in = ::fragprobe::own_row(fragprobe_in, {len(INPUTS)});"
    for position, variable in enumerate(INPUTS):
        yield f"const int fragprobe_{variable} = fragprobe_in[{position}];"
    if body.constant_step:
        yield f"::fragprobe::with_constant<0, {body.steps}>({step}, [=](auto {step}) {{"
    for position, expression in enumerate(body.expressions):
        declarations = body.declarations(expression)
        for name, value in declarations:  # each in a scope of its own, as in tid=tid%128
            yield "{"
            yield f"#ifndef {name}"
            yield f"const int fragprobe_value = ({value}); {{ const int {name} = fragprobe_value;"
            yield "#else"
            yield "{"
            yield "#endif"
        yield f"::fragprobe::own_row(fragprobe_out, {len(body.expressions)})[{position}] ="
        yield "static_cast<long long>("
        yield f'#line {position + 1} "{MARKER}{number}"'
        yield expression
        yield ");" + "}}" * len(declarations)
    yield "}); }" if body.constant_step else "}"
