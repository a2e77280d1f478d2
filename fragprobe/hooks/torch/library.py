"""Build cuda/torch against the user's torch, once, and load it."""

from __future__ import annotations

import ctypes
import fcntl
import hashlib
import os
import subprocess
import sys
from pathlib import Path

_SOURCES = Path(os.environ["FRAGPROBE_SOURCES"], "torch")
_FOLDER = Path(os.environ["FRAGPROBE_FOLDER"])
_FLAGS = ("-std=c++20", "-O1", "-w", "-shared", "-fPIC", "-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE")


def load(torch_folder: str) -> ctypes.CDLL:
    torch = Path(torch_folder)
    files = [torch / "lib/libtorch_cpu.so", *sorted(_SOURCES.iterdir()), Path(__file__)]
    stamps = [(str(each), each.stat().st_size, each.stat().st_mtime_ns) for each in files]
    path = (
        _FOLDER / f"torch-{hashlib.sha256(os.fsencode(repr(stamps))).hexdigest()[:16]}" / "libtorch_device.so"
    )
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        with open(path.with_name("lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # pytest's workers all come at once
            if not path.exists():
                _build(torch, path)
    return ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)


def _build(torch: Path, path: Path) -> None:
    print("fragprobe: building its device for this torch, which is done only once.", file=sys.stderr)
    has_cuda = (torch / "lib/libtorch_cuda.so").exists()
    parts = ["memory", "precision", "operations", *["device"] * (not has_cuda)]
    libraries = ["c10", "torch_cpu", *["c10_cuda", "torch_cuda"] * has_cuda]
    draft = path.with_suffix(".draft")
    command = [
        *("g++", *_FLAGS, "-x", "c++", "-", "-o", str(draft), f"-Wl,-soname={path.name},--no-as-needed"),
        *(f"-I{each}" for each in (_SOURCES, torch / "include", os.environ["FRAGPROBE_HEADERS"])),
        *(f"-L{_FOLDER / 'lib'}", "-lcuda", f"-L{torch / 'lib'}", "-Xlinker", f"-rpath={torch / 'lib'}"),
        *(f"-l{name}" for name in libraries),
    ]
    whole = "".join(f'#include "{name}.cpp"\n' for name in parts)  # torch's headers are then read only once
    done = subprocess.run(command, input=whole, capture_output=True, text=True, errors="replace")
    if done.returncode:
        lines = done.stderr.strip().splitlines() or [f"g++ ended with status {done.returncode}."]
        raise RuntimeError(next((line for line in lines if "error" in line), lines[-1]))
    draft.rename(path)
