"""What ptxas makes of PTX that comes with no cubin. It is slow, so ask only once that matters."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from fragprobe.arch import Arch
from fragprobe.errors import CannotMeasure
from fragprobe.kernel.images.resources import read_resources
from fragprobe.kernel.runtime.chips import Chip
from fragprobe.machine.launch import Launch
from fragprobe.toolchain import build_cache, process
from fragprobe.toolchain.cache import key
from fragprobe.toolchain.nvcc import CompileError, Toolchain, require_memory, scratch_folder

_ALL_SHARED = 100
_SECONDS = 1800
_SERIALISED = re.compile(r"wgmma.mma_async instructions are serialized .*function '([^']+)'")
_TOO_NEW = re.compile(r"Unsupported \.version [\d.]+; current version is '([\d.]+)'")
_VERSION = re.compile(r"\.version\s+\d+\.\d+")
_FOR_DEBUGGING = re.compile(r"^\s*\.target\b.*\bdebug\b", re.MULTILINE)

_default_toolchain = cache(Toolchain)


class Assembled(NamedTuple):
    cubin: bytes
    log: str


def occupancy_of(launch: Launch, chip: Chip, ptx: str, arch: Arch) -> int:
    """Only ptxas knows the registers and the barriers. Without it they set no limit."""
    assembled = _if_possible((ptx,), arch, _default_toolchain(), False)
    needs = assembled and read_resources(assembled.cubin, arch.number).get(launch.kernel.name)
    registers, barriers = (needs.registers, needs.barriers) if needs else (launch.entry_registers, 0)
    shared = launch.kernel.static_shared_size + launch.dynamic_shared
    return chip.blocks_per_multiprocessor(launch.block_size, registers, shared, barriers, _ALL_SHARED)


def is_serialised(
    kernel: str, texts: Sequence[str], arch: Arch, toolchain: Toolchain | None = None, is_linked: bool = False
) -> bool:
    """Whether ptxas puts a wait after each of the kernel's wgmma."""
    assembled = _if_possible(tuple(texts), arch, toolchain or _default_toolchain(), is_linked)
    return bool(assembled and kernel in _SERIALISED.findall(assembled.log))


def assemble(texts: Sequence[str], arch: Arch, toolchain: Toolchain, is_linked: bool) -> Assembled:
    """Several modules must be linked. Raises `CompileError` if ptxas or nvlink rejects them."""
    virtual = str(arch).replace("sm_", "compute_")  # -arch=sm_90a would also link for compute_90
    flags = ["-cubin", f"-gencode=arch={virtual},code={arch}", "-Wno-deprecated-gpu-targets", "-Xptxas=-v"]
    flags += ["-dlink", "-rdc=true"] if is_linked else []
    flags += ["-G"] if any(map(_FOR_DEBUGGING.search, texts)) else []
    name = key("assembled", toolchain.identity, flags, texts)
    if files := build_cache.get(name):
        return Assembled(files["cubin"], files["log"].decode())
    if refusal := toolchain.refusal(arch):
        raise CannotMeasure(refusal)
    with scratch_folder() as folder:
        sources, output = [Path(folder, f"{each + 1}.ptx") for each in range(len(texts))], Path(folder, "out")
        for source, text in zip(sources, texts, strict=True):
            source.write_text(text, encoding="utf-8")
        done = process.run([toolchain.nvcc, *flags, *map(str, sources), "-o", str(output)], folder, _SECONDS)
        log = (done.stderr + done.stdout).replace(f"{folder}/", "")
        if done.returncode or not output.exists():
            require_memory(log)
            if older := _TOO_NEW.search(
                log
            ):  # a JIT compiler may be newer than the toolkit, as a driver may be
                renumbered = [_VERSION.sub(f".version {older[1]}", each) for each in texts]
                if renumbered != list(texts):
                    return assemble(renumbered, arch, toolchain, is_linked)
            raise CompileError(log)
        assembled = Assembled(output.read_bytes(), log)
    build_cache.put(name, {"cubin": assembled.cubin, "log": log.encode()})
    return assembled


@lru_cache(maxsize=4)
def _if_possible(
    texts: tuple[str, ...], arch: Arch, toolchain: Toolchain, is_linked: bool
) -> Assembled | None:
    try:
        return assemble(texts, arch, toolchain, is_linked)
    except CannotMeasure:  # there is no toolkit, or the PTX needs a newer one
        return None
