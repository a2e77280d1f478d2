"""Link compiled units into an executable that loads the stand-in from its own folder."""

import re
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from fragprobe.kernel.build import stand_in, stubs
from fragprobe.kernel.build.compiler import BuildError, Compiler, Unit
from fragprobe.toolchain import build_cache, cache

_UNDEFINED = re.compile(r"undefined (?:reference to [`']|symbol: )([\w.$]+)(?:'|$)", re.MULTILINE)
_FLAGS = (
    "-cudart=none",
    "-Xcompiler=-no-pie,-pthread",  # so that its instructions show each address
    "-Xlinker=--no-as-needed,--disable-new-dtags,-rpath,$ORIGIN",
    "-ldl",
)
_FAILURE = "The program does not link."


def link(compiler: Compiler, units: Sequence[Unit], executable: Path, wraps_main: bool) -> None:
    own_flags = [*_FLAGS, "-Xlinker=--wrap=main"] if wraps_main else [*_FLAGS]
    objects = [sha256(unit.object).hexdigest() for unit in units]
    runtime = stand_in.identity(compiler.toolkit)
    key = cache.key(compiler.identity, compiler.target, compiler.flags.link, own_flags, objects, runtime)
    # The user's libraries could have changed, and a link takes little time.
    may_keep = not compiler.flags.names_libraries
    if may_keep and (files := build_cache.get(key)):
        executable.write_bytes(files["executable"])
        executable.chmod(0o700)
        return

    inputs = [_write(unit, compiler.scratch / f"{number}.o") for number, unit in enumerate(units)]
    options = [*compiler.target, *compiler.flags.link]
    if any(unit.is_relocatable for unit in units):
        device_code = compiler.scratch / "device.o"
        compiler.nvcc(["-dlink", *inputs, *options], device_code, _FAILURE)
        inputs += [str(device_code), "-lcudadevrt"]
    own_flags += ["--no-device-link", str(executable.with_name("libcuda.so"))]
    try:
        compiler.nvcc([*inputs, *options, *own_flags, "-Xlinker=--no-demangle"], executable, _FAILURE)
    except BuildError as error:
        undefined = sorted(set(_UNDEFINED.findall(error.output)) - {"main"})
        if undefined:
            source = stubs.source(undefined, inputs[: len(units)])
            inputs.append(_write(compiler.compile_text(source), compiler.scratch / "stubs.o"))
        # If it fails again, its message has the names as the user wrote them.
        compiler.nvcc([*inputs, *options, *own_flags], executable, _FAILURE)
    if may_keep:
        build_cache.put(key, {"executable": executable.read_bytes()})


def _write(unit: Unit, path: Path) -> str:
    path.write_bytes(unit.object)
    return str(path)
