"""Link compiled units and the stand-in runtime into an executable."""

import re
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from fragprobe.kernel.build import stubs
from fragprobe.kernel.build.compiler import BuildError, Compiler, Unit
from fragprobe.toolchain import build_cache, cache

_UNDEFINED = re.compile(r"undefined (?:reference to [`']|symbol: )([\w.$]+)(?:'|$)", re.MULTILINE)
_FLAGS = (
    "-cudart=none",
    "-Xcompiler=-no-pie,-pthread",  # so that an address in a call stack is the one in the file
    "-Xlinker=--wrap=dlopen,--wrap=dlsym,--wrap=dlclose",
    "-ldl",
)
_FAILURE = "The program does not link."


def link(
    compiler: Compiler, units: Sequence[Unit], toolkit_headers: str, executable: Path, wraps_main: bool
) -> str:
    """Write the executable, and return the messages of the device linker."""
    own_flags = [*_FLAGS, "-Xlinker=--wrap=main"] if wraps_main else [*_FLAGS]
    objects = [sha256(unit.object).hexdigest() for unit in units]
    key = cache.key(compiler.identity, compiler.target, compiler.flags.link, own_flags, objects)
    # The user's libraries could have changed, and a link takes little time.
    may_keep = not compiler.flags.names_libraries
    if may_keep and (files := build_cache.get(key)):
        executable.write_bytes(files["executable"])
        executable.chmod(0o700)
        return files["log"].decode()

    inputs = [_write(unit, compiler.scratch / f"{number}.o") for number, unit in enumerate(units)]
    options, log = [*compiler.target, *compiler.flags.link], ""
    if any(unit.is_relocatable for unit in units):
        device_code = compiler.scratch / "device.o"
        log = compiler.nvcc(["-dlink", *inputs, *options, "--resource-usage"], device_code, _FAILURE)
        inputs += [str(device_code), "-lcudadevrt"]
    try:
        compiler.nvcc([*inputs, *options, *own_flags, "-Xlinker=--no-demangle"], executable, _FAILURE)
    except BuildError as error:
        undefined = sorted(set(_UNDEFINED.findall(error.output)) - {"main"})
        if undefined:
            source = stubs.source(undefined, inputs[: len(units)], toolkit_headers)
            inputs.append(_write(compiler.compile_text(source), compiler.scratch / "stubs.o"))
        # If it fails again, its message has the names as the user wrote them.
        compiler.nvcc([*inputs, *options, *own_flags], executable, _FAILURE)
    if may_keep:
        build_cache.put(key, {"executable": executable.read_bytes(), "log": log.encode()})
    return log


def _write(unit: Unit, path: Path) -> str:
    path.write_bytes(unit.object)
    return str(path)
