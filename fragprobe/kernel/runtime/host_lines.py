"""The source lines of a call stack in the program's host code."""

import os
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from fragprobe.kernel.build.libraries import plain_name
from fragprobe.kernel.build.program import Program
from fragprobe.ptx.errors import Site, SourceLine
from fragprobe.toolchain import process
from fragprobe.toolchain.nvcc import CUDA_DIR


class RuntimeCall(NamedTuple):
    """Where a call stack enters the stand-in runtime."""

    function: str
    returns: Sequence[int]
    """The addresses to which its result goes, innermost first."""
    file: str | None
    """That made the call, if it has lines."""


class _Frame(NamedTuple):
    depth: int
    """In the stack. An inlined function shares that of its caller."""
    function: str
    line: SourceLine | None


def host_site(program: Program, role: str, addresses: Sequence[int], kernel: str = "") -> Site:
    """The host function of a `kernel`, which nvcc generates, is left out."""
    lines = (
        line
        for _, function, line in _frames(program, addresses)
        if line and os.path.isfile(line.file) and function != kernel and "__device_stub_" not in function
    )
    return Site(role, tuple(lines))


def runtime_call(program: Program, addresses: Sequence[int]) -> RuntimeCall:
    frames = _frames(program, addresses)
    ours = takewhile(lambda frame: frame.line is None, frames)
    entries = [frame for frame in ours if re.match(r"cu(?:da)?[A-Z]|__cuda|hint_", frame.function)]
    if not entries:
        return RuntimeCall("A CUDA call", (), None)
    depth, function, _ = entries[-1]
    files = (frame.line and frame.line.file for frame in frames if frame.depth > depth)
    # That header only wraps the calls in templates.
    file = next((file for file in files if os.path.basename(file or "") != "cuda_runtime.h"), None)
    return RuntimeCall(plain_name(function.removeprefix("hint_")), addresses[depth + 1 :], file)


def _frames(program: Program, addresses: Sequence[int]) -> list[_Frame]:
    """Those of our runtime have no line, even if an option in the environment has given it lines."""
    calls = [hex(address - 1) for address in addresses if address]  # a return address follows its call
    if not calls:
        return []
    command = ["addr2line", "--addresses", "--functions", "--inlines", "--exe", program.executable, *calls]
    frames = []
    for depth, text in enumerate(re.split(r"(?m)^0x[0-9a-f]+\n", process.run(command).stdout)[1:]):
        output = text.splitlines()
        for function, place in zip(output[::2], output[1::2], strict=False):
            file, _, line = place.partition(" (discriminator")[0].rpartition(":")
            has_line = line.isdecimal() and int(line) > 0 and not file.startswith(str(CUDA_DIR / "runtime"))
            frames.append(_Frame(depth, function, SourceLine(file, int(line)) if has_line else None))
    return frames
