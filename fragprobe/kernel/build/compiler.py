"""Compile one source file to an object that holds its PTX, or take that from the cache."""

import os
import re
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fragprobe.arch import Arch
from fragprobe.errors import BadInput, CannotMeasure, Unavailable
from fragprobe.kernel.build import libraries
from fragprobe.kernel.build.options import Flags
from fragprobe.kernel.build.toolkit import Toolkit
from fragprobe.toolchain import build_cache, cache, dependencies, process
from fragprobe.toolchain.dependencies import Dependencies
from fragprobe.toolchain.nvcc import require_host_compiler, require_memory

_SECONDS = 1800  # one file of CUTLASS takes minutes
_FORMAT = 2  # of a cached unit
_LINE_LABEL = re.compile(r'^#line \d+ "(.*)"', re.MULTILINE)
_MISSING_HEADER = re.compile(r"fatal error: (\S+): No such file")


class BuildError(BadInput):
    """nvcc works, and rejected the user's code or options."""

    def __init__(self, summary: str, output: str) -> None:
        self.output = output.strip()
        super().__init__(f"{summary}\n{self.output}")


class Unit(NamedTuple):
    """A compiled source file."""

    object: bytes
    dependencies: Dependencies

    @property
    def is_relocatable(self) -> bool:
        return b"__cudaRegisterLinkedBinary" in self.object


class Compiler:
    def __init__(self, toolkit: Toolkit, arch: Arch, flags: Flags, scratch: str) -> None:
        self.toolkit, self.toolchain = toolkit, toolkit.toolchain
        self.arch, self.flags, self.scratch = arch, flags, Path(scratch)
        # Unlike -arch, this compiles an `a` target only once.
        virtual = f"compute_{arch.number}{arch.suffix}"
        self.target = [f"-gencode=arch={virtual},code=[{arch},{virtual}]", "-Wno-deprecated-gpu-targets"]
        files = [dependencies.digest_of_file(path) for path in flags.files]
        self.identity = (_FORMAT, self.toolchain.identity, cache.stamp(*self._tools()), files)

    def compile(self, source: str, harness: str = "") -> Unit:
        """-g1 gives the lines of host code, for the call that a report is about."""
        flags = [*self.target, *self.flags.for_source(source, harness), "-Xcompiler=-g1"]
        flags += [f'-Xcompiler="-idirafter{folder}"' for folder in self.toolkit.packaged_headers]
        key = cache.key(self.identity, flags, os.getcwd(), source, harness)
        if unit := _cached(key):
            return unit
        if refusal := self.toolchain.refusal(self.arch):
            raise Unavailable(refusal)
        return self._compile(key, source, flags, [".", *self.flags.search_folders], harness)

    def compile_text(self, text: str) -> Unit:
        """C++ of our own, which the user's macros must not touch."""
        flags = [*self.flags.host_compiler, "-Wno-deprecated-gpu-targets", "-std=c++17", "-w"]
        # Reports read its functions from call stacks, even if the environment has nvcc optimise.
        flags.append("-Xcompiler=-fno-inline,-fno-optimize-sibling-calls")
        key = cache.key(self.identity, flags, text)
        if unit := _cached(key):
            return unit
        source = self.scratch / f"{key}.cpp"
        source.write_bytes(os.fsencode(text))
        try:
            return self._compile(key, str(source), flags, [])
        except BuildError as error:
            raise CannotMeasure(
                f"nvcc {self.toolchain.version} cannot compile fragprobe's CUDA runtime.\n{error.output}"
            ) from None

    def nvcc(self, arguments: Sequence[str], output: Path, failure: str) -> None:
        """Have nvcc write `output`."""
        command = [self.toolchain.nvcc, *arguments, "-o", str(output)]
        done = process.run(command, str(self.scratch), _SECONDS)
        log = (done.stderr + done.stdout).replace(f"{output.parent}{os.sep}", "")
        if done.returncode == 0 and output.exists():
            return
        require_host_compiler(log)
        require_memory(log)
        if (header := _MISSING_HEADER.search(log)) and (library := libraries.library_of(header[1])):
            if library in libraries.IMPLEMENTED:
                raise CannotMeasure(
                    f"The program includes {header[1]}, of {library}, which this toolkit lacks. "
                    f"{self.toolkit.how_to_get_libraries}"
                )
            raise CannotMeasure(
                f"The program includes {header[1]}, of {library}, which this toolkit lacks. fragprobe does "
                f"not implement the host functions of {library}. If the program calls none, add the header's "
                f"folder with -I.\n{log.strip()}"
            )
        is_rejection = re.search(r"\berror\b|\bfatal\b", log) and "No space left on device" not in log
        if done.returncode > 0 and is_rejection:
            raise BuildError(failure, log)
        raise CannotMeasure(f"{self.toolchain.nvcc} failed, and wrote no {output.name}.\n{log}".strip())

    def _compile(
        self, key: str, source: str, flags: Sequence[str], search_folders: Sequence[str], harness: str = ""
    ) -> Unit:
        folder, started = self.scratch / key, time.time_ns()
        folder.mkdir()
        output, rule = folder / "unit.o", folder / "unit.d"
        arguments = ["-c", _file_to_compile(source, harness, folder), *flags, "-MD", "-MF", str(rule)]
        self.nvcc(arguments, output, f"{source} does not compile.")
        read = dependencies.files_of_rule(os.fsdecode(rule.read_bytes()))
        labels = _LINE_LABEL.findall(harness)  # nvcc lists these as files that it read
        lasting = [path for path in read if not path.startswith(str(self.scratch)) and path not in labels]
        files = {
            "object": output.read_bytes(),
            "dependencies": dependencies.record(lasting, search_folders).to_bytes(),
        }
        shutil.rmtree(folder)
        unit = _unit(files)
        if not unit.dependencies.changed_since(started):
            build_cache.put(key, files)
        return unit

    def _tools(self) -> list[str]:
        """The parts of the toolkit and the host compiler, which can change while nvcc's version stays."""
        root = Path(self.toolchain.nvcc).resolve().parents[1]
        compilers = ["gcc", "g++", os.environ.get("NVCC_CCBIN", ""), *self.flags.named_compilers]
        paths = [f"{root}/bin/ptxas", f"{root}/nvvm/bin/cicc", *filter(None, map(shutil.which, compilers))]
        return [os.path.realpath(path) for path in paths if os.path.isfile(path)]


def _file_to_compile(source: str, harness: str, folder: Path) -> str:
    """nvcc splits a file's name at commas and hands it to a shell, so an unusual one is included instead."""
    is_usual = re.fullmatch(r"[\w./+ ,-]*/\w[\w.+ -]*", os.path.abspath(source)) and not source.startswith(
        "-"
    )
    if is_usual and not harness:
        return source
    wrapper = folder / f"source_{cache.key(source)[:8]}{'.cu' if harness else os.path.splitext(source)[1]}"
    wrapper.write_bytes(os.fsencode(f'#include "{os.path.abspath(source)}"\n{harness}'))
    return str(wrapper)


def _cached(key: str) -> Unit | None:
    files = build_cache.get(key)
    unit = _unit(files) if files else None
    return unit if unit and unit.dependencies.are_unchanged() else None


def _unit(files: dict[str, bytes]) -> Unit:
    return Unit(files["object"], Dependencies.from_bytes(files["dependencies"]))
