"""The `main` that declares the tensors and makes the user's call."""

import re
from collections.abc import Sequence

from fragprobe.errors import BadInput
from fragprobe.kernel.build.compiler import BuildError
from fragprobe.kernel.trace.tensors import TensorOption
from fragprobe.ptx.errors import SourceLine

_MAX_CHARACTERS = 20_000
_OURS = "fragprobe-main"
_CALL, _TENSOR = "--call", "--tensor"
"""The names under which nvcc reports errors in these parts."""
CALL_LINE = SourceLine(_CALL, 1)
_NOT_CODE = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.[^'\n]*)'""", re.DOTALL)


def harness(tensors: Sequence[TensorOption], call: str) -> str:
    """C++ to follow the user's file. The linker starts it in place of any `main` of theirs."""
    _check_call(call)
    headers = sorted({tensor.type.header for tensor in tensors})
    lines = [f'#line 1 "{_OURS}"', *(f"#include <{header}>" for header in headers)]
    lines += [
        "namespace fragprobe { void *traceTensor(int number); void redirectOutput(bool isQuiet); }",
        "static void fragprobe_call() {",
    ]
    for number, tensor in enumerate(tensors):
        pointer = f"{tensor.type.cpp_name} *"
        lines.append(f'#line {number + 1} "{_TENSOR}"')
        lines.append(f"{pointer}{tensor.name} = ({pointer})::fragprobe::traceTensor({number});")
    lines += ["{", f'#line 1 "{_CALL}"', f"{call.strip()}\n;}}", f'#line 1 "{_OURS}"', "}"]
    lines += [
        'extern "C" int __wrap_main(int count, char **) {',
        "::fragprobe::redirectOutput(count > 1);",
        "fragprobe_call();",
        "cudaDeviceSynchronize(); return 0; }",
    ]
    return "\n".join(lines) + "\n"


def blame(error: BuildError, call: str) -> BadInput:
    """The same error, pointing at the option if that is where nvcc's first error lies."""
    first = re.search(r"^.*\berror\b.*", error.output, re.MULTILINE)
    if first and first[0].startswith(_TENSOR):
        return BadInput(f"--tensor has a name that C++ or the file uses for something else.\n{error.output}")
    if first and first[0].startswith((_CALL, _OURS)):
        return BadInput(f"--call {call!r:.200} does not compile.\n{error.output}")
    if re.search(rf"at line \d+ of {_CALL}", error.output):
        return BadInput(f"The template that --call {call!r:.200} names does not compile.\n{error.output}")
    return error


def _check_call(call: str) -> None:
    """It must stay within the braces that we put round it."""
    code = _NOT_CODE.sub(" ", call)
    if not code.strip(" \t\r\n;"):
        raise BadInput("--call is empty. Give a launch, such as 'gemm<<<4, 128>>>(A, B, C)'.")
    if len(call) > _MAX_CHARACTERS:
        raise BadInput(f"--call is too long: the limit is {_MAX_CHARACTERS:,} characters.")
    if stray := re.search(r"""[#"\\\0]|/\*|<%|%[>:]""", code):
        raise BadInput(f"--call {call!r:.200} must be C++ statements, and has a stray {stray[0]!r}.")
    closers: list[str] = []
    for bracket in re.findall(r"[][(){}]", code):
        if bracket in "([{":
            closers.append(")]}"["([{".index(bracket)])
        elif not closers or closers.pop() != bracket:
            raise BadInput(f"--call {call!r:.200} has a {bracket} that closes nothing.")
    if closers:
        raise BadInput(f"--call {call!r:.200} lacks a closing {closers[-1]}.")
