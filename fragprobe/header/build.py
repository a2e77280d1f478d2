"""Compile users' own device code, and load it into the interpreter and perhaps a GPU.

All jobs on one header and architecture share a compile. Nothing is cached, since no key could cover
every file that the header might come to include.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, NamedTuple, cast

from fragprobe.arch import Arch
from fragprobe.errors import CannotMeasure, FragprobeError, Unavailable
from fragprobe.evidence.sources import Sources
from fragprobe.header.blame import blame, warnings
from fragprobe.header.job import Header, HeaderJob
from fragprobe.header.run import CompiledCode
from fragprobe.header.source import cuda_source, kernel_name
from fragprobe.toolchain import process
from fragprobe.toolchain.nvcc import CompileError, Toolchain, scratch_folder

if TYPE_CHECKING:
    from fragprobe.header.interpret import InterpretedHeader
    from fragprobe.probe.gpu import Gpu

CompiledJobs = dict[HeaderJob, CompiledCode | FragprobeError]


class _Tools(NamedTuple):
    sources: Sources
    toolchain: Toolchain
    gpu: Gpu | None
    """Only with --source gpu."""


def build(jobs: Iterable[HeaderJob], sources: Sources) -> CompiledJobs:
    """Compile side by side. A failure stays with the jobs that it concerns."""
    groups: dict[tuple[Header, Arch], dict[int, HeaderJob]] = {}
    for number, job in enumerate(dict.fromkeys(jobs)):
        groups.setdefault((job.header, job.arch), {})[number] = job
    compiled: CompiledJobs = {}
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    futures = {}
    try:
        for (_, arch), group in groups.items():
            try:
                futures[pool.submit(_build_group, group, _find_tools(sources, arch))] = group
            except CannotMeasure as error:
                compiled |= dict.fromkeys(group.values(), error)
        for future, group in futures.items():
            compiled |= {group[number]: outcome for number, outcome in future.result().items()}
    finally:
        process.close(pool, futures)
    return compiled


def build_one(job: HeaderJob, sources: Sources) -> CompiledCode:
    outcome = build([job], sources)[job]
    if isinstance(outcome, FragprobeError):
        raise outcome
    return outcome


def _find_tools(sources: Sources, arch: Arch) -> _Tools:
    gpu = cast("Gpu", sources.measurer.executor("gpu", arch)) if sources.source == "gpu" else None
    toolchain = sources.measurer.toolchain
    if refusal := toolchain.refusal(arch):
        raise Unavailable(refusal)
    return _Tools(sources, toolchain, gpu)


def _build_group(jobs: Mapping[int, HeaderJob], tools: _Tools) -> dict[int, CompiledCode | FragprobeError]:
    """Compile numbered jobs together. After an error, amend or drop those that caused it, and retry."""
    if not jobs:
        return {}
    try:
        cubin, interpreted, output = _compile(jobs, tools)
        on_gpu = tools.gpu.load(cubin) if tools.gpu else None
    except CompileError as error:
        if blamed := blame(jobs, error.output):
            failed, others = {}, dict(jobs)
            for number, blamed_for in blamed.items():
                others[number] = jobs[number]._replace(body=jobs[number].body.amended(str(blamed_for)))
                if others[number] == jobs[number]:
                    failed[number] = blamed_for
                    del others[number]
            return {**failed, **_build_group(others, tools)}
        # ptxas names no line, so halve the search.
        items, middle = list(jobs.items()), len(jobs) // 2
        return _build_group(dict(items[:middle]), tools) | _build_group(dict(items[middle:]), tools)
    except CannotMeasure as error:
        return dict.fromkeys(jobs, error)
    return {
        number: CompiledCode(job.body, kernel_name(number), interpreted, on_gpu, warnings(number, output))
        for number, job in jobs.items()
    }


def _compile(jobs: Mapping[int, HeaderJob], tools: _Tools) -> tuple[bytes, InterpretedHeader, str]:
    """The cubin, the same code for the interpreter, and what nvcc printed."""
    header, arch, _ = next(iter(jobs.values()))  # they all have the same
    text = cuda_source(header, {number: job.body for number, job in jobs.items()})
    printed: list[str] = []
    # nvcc passes its options through a shell, so it gets links with harmless names.
    with scratch_folder() as folder:
        links = {os.path.join(folder, f"{n}.include"): path for n, path in enumerate(header.includes)}
        for link, path in links.items():
            os.symlink(path, link)
        # The optimiser would give a variable that only some branches set the value of those branches.
        flags = ["-G", *(f'-I"{link}"' for link in links), *header.flags]
        try:
            cubin, ptx = tools.toolchain.compile_with_ptx(text, arch, flags, printed.append)
        except CompileError as error:
            raise CompileError(_for_the_user(error.output, links)) from None
    from fragprobe.header.interpret import InterpretedHeader  # loads numpy

    return cubin, InterpretedHeader(ptx, arch, tools.sources, links), _for_the_user(printed[0], links)


def _for_the_user(output: str, links: Mapping[str, str]) -> str:
    """With the real folders, and without nvcc's remark that our -G overrides our -lineinfo."""
    output = re.sub(r"(?m)^nvcc warning.*(?:-lineinfo|--generate-line-info).*\n?", "", output)
    for link, path in links.items():
        output = output.replace(link, path)
    return output
