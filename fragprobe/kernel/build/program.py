"""Build source files into a program."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from fragprobe.arch import Arch
from fragprobe.findings.source_paths import SourcePaths
from fragprobe.kernel.build.compiler import Compiler, Unit
from fragprobe.kernel.build.link import link
from fragprobe.kernel.build.options import BuildOptions, Flags, check_sources
from fragprobe.kernel.build.resources import Resources, read_linked_resources, read_resources
from fragprobe.toolchain import process
from fragprobe.toolchain.nvcc import Toolchain, scratch_folder


class DeviceCode(NamedTuple):
    """That of one source file."""

    ptx: str
    fatbin_digest: str
    is_relocatable: bool
    resources: dict[str, Resources]


class Program(NamedTuple):
    executable: str
    device_code: list[DeviceCode]
    toolkit: str
    """Its version."""
    toolkit_headers: str
    paths: SourcePaths
    inputs: list[str]
    """Every file that the compiler read."""
    cuda_names: frozenset[str] = frozenset()
    """Those that the host code mentions, which include every function of the runtime that it calls."""


@contextmanager
def build(
    sources: Sequence[str],
    arch: Arch,
    options: BuildOptions,
    toolchain: Toolchain,
    meanwhile: Callable[[], object] = lambda: None,
    harness: str = "",
) -> Iterator[Program]:
    """The executable lasts as long as the context. `meanwhile` is called while nvcc works.

    A `harness` is C++ that follows the first source, which may then be a header. It defines `__wrap_main`.
    """
    check_sources(sources, first_may_be_header=bool(harness))
    flags = Flags(options)
    with scratch_folder() as scratch:
        compiler = Compiler(toolchain, arch, flags, scratch)
        *units, runtime = _compile_all(compiler, sources, harness, meanwhile)
        headers = _toolkit_headers(runtime)
        executable = Path(scratch, "program")
        log = link(compiler, [*units, runtime], headers, executable, wraps_main=bool(harness))
        linked = read_linked_resources(log, arch.number)
        device_code = [
            DeviceCode(unit.ptx, unit.fatbin_digest, unit.is_relocatable, read_resources(unit.log) | linked)
            for unit in units
            if unit.ptx
        ]
        paths = SourcePaths(sources, options.includes, headers)
        inputs = [path for unit in units for path in unit.dependencies.digests]
        names = frozenset(
            name.decode() for unit in units for name in re.findall(rb"cuda[A-Z]\w+", unit.object)
        )
        yield Program(str(executable), device_code, toolchain.version, headers, paths, inputs, names)


def _compile_all(
    compiler: Compiler, sources: Sequence[str], harness: str, meanwhile: Callable[[], object]
) -> list[Unit]:
    """Each source, and then the runtime."""
    pool = ThreadPoolExecutor(max(2, len(os.sched_getaffinity(0))))
    jobs: list[Future[Unit]] = []
    try:
        for source in sources:
            jobs.append(pool.submit(compiler.compile, source, "" if jobs else harness))
        jobs.append(pool.submit(compiler.compile_runtime))
        meanwhile()
        return [job.result() for job in jobs]
    finally:
        process.close(pool, jobs)


def _toolkit_headers(runtime: Unit) -> str:
    header = next(path for path in runtime.dependencies.digests if path.endswith("/cuda_runtime_api.h"))
    return os.path.dirname(header)
