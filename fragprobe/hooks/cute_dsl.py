"""CuTe DSL assembles its kernels inside its own library, and launches them through a static runtime."""

from __future__ import annotations

import ctypes
import hashlib
import math
import os
import re
import struct
import subprocess
import tempfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from .runtime import replaces, with_ptx

TESTED_ON = "nvidia-cutlass-dsl 4.9"

_FOLDER = Path(os.environ["FRAGPROBE_FOLDER"], "cute_dsl")
_RUNTIME, _ITS_ARCHIVE = "libcute_dsl_runtime.so", "libcuda_dialect_runtime_static.a"
_FATBIN_MAGIC, _ELF_MAGIC = b"\x50\xed\x55\xba", b"\x7fELF"
_FATBIN_HEADER = 16


def configure(spec: object) -> None:
    """It gets a cache of its own, since a kernel in the user's has no PTX."""
    _FOLDER.mkdir(exist_ok=True)
    for prefix in ("CUTE_DSL", "CUTE_EXPERIMENTAL_DSL"):
        os.environ.update({f"{prefix}_LINEINFO": "1", f"{prefix}_CACHE_DIR": str(_FOLDER)})


def replace_runtime(settings: Any) -> None:
    """Compiled host code takes each function from the first library that has it."""
    runtime = settings.find_cute_dsl_runtime_library()
    if not runtime:
        raise FileNotFoundError(_RUNTIME)
    ours = _link(Path(runtime).with_name(_ITS_ARCHIVE))
    ctypes.CDLL(ours, ctypes.RTLD_GLOBAL)  # for exported modules, which are linked to its runtime

    @replaces(import_module("cutlass.base_dsl.dsl").BaseDSL, "get_shared_libs")
    def libraries(original: Any, *arguments: Any, **options: Any) -> list[str]:
        return [ours, *original(*arguments, **options)]


def _link(archive: Path) -> str:
    """That has the runtime's functions without CUDA's, for programs that bring their own."""
    path = _FOLDER / f"runtime-{hashlib.sha256(archive.read_bytes()).hexdigest()[:16]}.so"
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=_FOLDER) as scratch:
            draft = Path(scratch, path.name)
            whole = ["-Wl,--whole-archive", str(archive), "-Wl,--no-whole-archive"]
            subprocess.run(["g++", "-shared", *whole, "-o", str(draft)], check=True)
            draft.rename(path)
    return str(path)


def keep_ptx(compiler: Any) -> None:
    """Inside the compiled module, so that it travels into the cache and into what is exported."""

    @replaces(compiler.Compiler, "compile")
    def compile(original: Any, self: Any, module: Any, pipeline: str, *arguments: Any, **options: Any) -> Any:
        with tempfile.TemporaryDirectory() as scratch:
            if not _dump(pipeline, "ptx"):
                pipeline = pipeline.replace("cute-to-nvvm{", f"cute-to-nvvm{{dump-ptx-path='{scratch}/all' ")
            compiled = original(self, module, pipeline, *arguments, **options)
            if (file := _dump(pipeline, "ptx")) and file.exists():
                ptx = file.read_text(encoding="utf-8", errors="replace")
                _add_to_module(compiled, ptx)
                if (cubin := _dump(pipeline, "cubin")) and cubin.exists():  # as `HardwareInfo` loads one
                    cubin.write_bytes(with_ptx(cubin.read_bytes(), ptx))
        return compiled


def _dump(pipeline: str, kind: str) -> Path | None:
    """The file in which the pipeline leaves its PTX or its cubin."""
    start = re.findall(rf"dump-{kind}-path='(.*?)'", pipeline)
    chips = re.findall(r"cubin-chip='?(\w+)", pipeline)
    return Path(f"{start[-1]}.{chips[-1]}.{kind}") if start and chips else None


def _add_to_module(module: Any, ptx: str) -> None:
    """With several fatbins, the PTX would be that of only one.

    Their kernels are refused for the lack of it.
    """
    ir = import_module("cutlass._mlir.ir")
    constants = [each.attributes for each in module.body.operations if "value" in each.attributes]
    strings = [each for each in constants if isinstance(each["value"], ir.StringAttr)]
    fatbins = [each for each in strings if each["value"].value_bytes.startswith(_FATBIN_MAGIC)]
    if len(fatbins) == 1:
        whole = _add_to_fatbin(fatbins[0]["value"].value_bytes, ptx)
        fatbins[0]["value"] = ir.StringAttr.get(whole)
        fatbins[0]["global_type"] = ir.TypeAttr.get(ir.Type.parse(f"!llvm.array<{len(whole)} x i8>"))


def _add_to_fatbin(fatbin: bytes, ptx: str) -> bytes:
    """Its header and that of its one entry each have the size of what follows them at byte 8."""
    entry_header, size = struct.unpack_from("<IQ", fatbin, _FATBIN_HEADER + 4)
    start = _FATBIN_HEADER + entry_header
    if not fatbin.startswith(_ELF_MAGIC, start) or start + size != len(fatbin):
        return fatbin
    whole = bytearray(fatbin[:start] + with_ptx(fatbin[start:], ptx))
    struct.pack_into("<Q", whole, 8, len(whole) - _FATBIN_HEADER)
    struct.pack_into("<Q", whole, _FATBIN_HEADER + 8, len(whole) - start)
    return bytes(whole)


def run_once(testing: Any) -> None:
    """All of an autotuner's configs take the same time, so the first that runs wins."""

    @replaces(testing, "benchmark")
    def time_one_run(original: Any, *arguments: Any, **options: Any) -> Any:
        once = {"warmup_iterations": 0, "iterations": 1, "workspace_count": 1, "use_cupti": False}
        return original(*arguments, **options | once)

    @replaces(testing, "_benchmark_for_autotune")
    def try_config(original: Any, launch: Callable[..., object], *arguments: Any, **options: Any) -> float:
        for name in ("warmup_iterations", "iterations", "use_cold_l2", "print_verbose", "current_stream"):
            options.pop(name, None)
        try:
            launch(*arguments, **options)
        except Exception as error:  # as for too much shared memory
            print(f"This config cannot run: {error}")
            return math.inf
        return 1.0
