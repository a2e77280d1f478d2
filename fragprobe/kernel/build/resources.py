"""What each kernel needs of a multiprocessor, as ptxas and nvlink report it."""

import re
from typing import NamedTuple

_KERNEL = re.compile(r"(?:Compiling entry function|Function properties for) '([^']+)'")
_SERIALISED = re.compile(r"wgmma.mma_async instructions are serialized .*function '([^']+)'")
_RESERVED_ON_SM_90 = 1024


class Resources(NamedTuple):
    registers: int
    """For each thread."""
    shared: int
    """Bytes of static shared memory."""
    local: int
    """Bytes of each thread's stack."""
    barriers: int
    may_ignore_setmaxnreg: bool
    """ptxas says that it does, but not in which kernel."""
    serialises_wgmma: bool
    """Whether it has put a wait after each."""


def read_resources(log: str) -> dict[str, Resources]:
    """By the kernels' mangled names."""
    _, *parts = _KERNEL.split(log)
    may_ignore = "'setmaxnreg' ignored" in log
    serialised = set(_SERIALISED.findall(log))
    return {
        name: Resources(
            _number(r"[Uu]sed (\d+) registers", text),
            _number(r"(\d+) bytes smem", text),
            _number(r"(\d+) (?:bytes )?stack", text),
            _number(r"used (\d+) barriers", text),
            may_ignore,
            name in serialised,
        )
        for name, text in zip(parts[::2], parts[1::2], strict=True)
    }


def read_linked_resources(log: str, arch_number: int) -> dict[str, Resources]:
    """For sm_90 alone, nvlink counts the shared memory that CUDA reserves, unless the kernel uses none."""
    reserved = _RESERVED_ON_SM_90 if arch_number == 90 else 0
    return {
        name: resources._replace(shared=max(0, resources.shared - reserved), may_ignore_setmaxnreg=True)
        for name, resources in read_resources(log).items()
    }


def _number(pattern: str, text: str) -> int:
    found = re.search(pattern, text)
    return int(found[1]) if found else 0
