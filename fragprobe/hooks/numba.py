"""Numba's kernels reach the stand-in through cuda.bindings. They only lack their lines."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import Any

from .runtime import replaces

TESTED_ON = "numba-cuda 0.30 with Numba 0.68"

_GRID_SYNC = """
#include <cooperative_groups.h>
extern "C" __device__ unsigned long long cudaCGGetIntrinsicHandle(cudaCGScope) { return 0; }
extern "C" __device__ cudaError_t cudaCGSynchronize(unsigned long long, unsigned) {
  cooperative_groups::this_grid().sync();
  return cudaSuccess;
}
"""
"""What Numba takes from libcudadevrt, which has no PTX for most cards."""


@cache  # numba-cuda's own finder asks ours again, so we come here twice
def attach(dispatcher: Any) -> None:
    @replaces(dispatcher.CUDADispatcher, "__init__")
    def _(original: Any, self: Any, *arguments: Any, **options: Any) -> None:
        original(self, *arguments, **options)
        if not self.targetoptions.get("debug"):
            self.targetoptions["lineinfo"] = True

    @replaces(dispatcher.CUDACache, "_index_key")
    def _(original: Any, *arguments: Any) -> Any:
        """For `cache=True`, where a cubin from a real GPU has no PTX."""
        return (*original(*arguments), "fragprobe")

    @replaces(import_module("numba.cuda.cudadrv.nvvm").CompilationUnit, "add_module")
    def _(original: Any, unit: Any, code: bytes) -> None:
        """Code from NVRTC now has lines too, and cannot be linked unless both treat this flag alike."""
        original(unit, code.replace(b'i32 2, !"Debug Info Version"', b'i32 1, !"Debug Info Version"'))

    @replaces(import_module("numba.cuda.cudadrv.nvrtc"), "compile")
    def _(original: Any, source: Any, name: str, *arguments: Any, **options: Any) -> Any:
        """Numba calls its allocator from code with no lines, into which NVVM cannot inline code with some."""
        if name == "nrt.cu" and options.get("ltoir"):
            options["ltoir"] = False
        return original(source, name, *arguments, **options)

    @replaces(import_module("numba.cuda.codegen").CUDACodeLibrary, "_link_all")
    def _(original: Any, library: Any, linker: Any, *arguments: Any, **options: Any) -> None:
        if library.use_cooperative:
            library.needs_cudadevrt = False
            linker.add_cu(_GRID_SYNC, "/usr/local/cuda/libcudadevrt")
        original(library, linker, *arguments, **options)
