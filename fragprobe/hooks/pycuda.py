"""pycuda compiles with nvcc and calls the driver, as a C++ program does."""

from __future__ import annotations

from typing import Any

from .literals import calling_modules, digest, with_lines
from .runtime import replaces

TESTED_ON = "pycuda 2026.1"

_OWN_OPERATIONS = {"pycuda.gpuarray", "pycuda.cumath", "pycuda.curandom"}


def mark_sources(compiler: Any) -> None:
    @replaces(compiler, "compile_plain")
    def _(original: Any, source: str, options: list[str], *arguments: Any, **more: Any) -> Any:
        """The option keeps it apart in pycuda's cache, whose key may be the source without its marks."""
        source = with_lines(str(source), not _OWN_OPERATIONS.isdisjoint(calling_modules()))
        return original(source, [*options, f"-DFRAGPROBE_SOURCE_{digest(source)}"], *arguments, **more)


def replace_pools(driver: Any) -> None:
    """A pool rounds sizes up and gives old contents out, which would hide faults."""
    replaces(driver.DeviceMemoryPool, "allocate")(lambda original, pool, size: driver.mem_alloc(max(size, 1)))
