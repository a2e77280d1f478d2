"""Build source files into a program."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from fragprobe.arch import Arch
from fragprobe.findings.source_paths import SourcePaths
from fragprobe.kernel.build import stand_in
from fragprobe.kernel.build.compiler import Compiler, Unit
from fragprobe.kernel.build.link import link
from fragprobe.kernel.build.options import BuildOptions, Flags, check_sources
from fragprobe.kernel.build.toolkit import Toolkit, find_toolkit
from fragprobe.toolchain import process
from fragprobe.toolchain.nvcc import Toolchain, scratch_folder


class Program(NamedTuple):
    executable: str
    toolkit: Toolkit
    paths: SourcePaths
    inputs: list[str]
    """Every file that the compiler read."""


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
        toolkit, executable = find_toolkit(toolchain), Path(scratch, "program")
        compiler = Compiler(toolkit, arch, flags, scratch)
        units = _compile_all(compiler, sources, harness, meanwhile)
        link(compiler, units, executable, wraps_main=bool(harness))
        paths = SourcePaths(sources, options.includes, toolkit.headers)
        inputs = [path for unit in units for path in unit.dependencies.digests]
        yield Program(str(executable), toolkit, paths, inputs)


def _compile_all(
    compiler: Compiler, sources: Sequence[str], harness: str, meanwhile: Callable[[], object]
) -> list[Unit]:
    """And the stand-in, beside them."""
    pool = ThreadPoolExecutor(max(2, len(os.sched_getaffinity(0))))
    units: list[Future[Unit]] = []
    others: list[Future[Path]] = []
    try:
        for source in sources:
            units.append(pool.submit(compiler.compile, source, "" if units else harness))
        others.append(
            pool.submit(stand_in.build, compiler.toolkit, compiler.scratch, compiler.flags.named_compilers)
        )
        meanwhile()
        compiled = [job.result() for job in units]
        others[0].result()
        return compiled
    finally:
        process.close(pool, [*units, *others])
