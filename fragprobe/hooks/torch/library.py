"""Build the libraries of cuda/torch against the user's torch, once, and load them."""

from __future__ import annotations

import ctypes
import fcntl
import hashlib
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

FOLDER = Path(os.environ["FRAGPROBE_FOLDER"])
_SOURCES = Path(os.environ["FRAGPROBE_SOURCES"], "torch")
HEADERS = _SOURCES / "include"
"""Those that torch's CPU build or a toolkit may lack."""
_FLAGS = ("-std=c++20", "-O1", "-w", "-shared", "-fPIC")


def has_cuda(torch: Path) -> bool:
    return (torch / "lib/libtorch_cuda.so").exists()


def load(torch_folder: str) -> ctypes.CDLL:
    torch = Path(torch_folder)
    parts = ["memory", "precision", "operations", *["device"] * (not has_cuda(torch))]
    return ctypes.CDLL(str(built(torch, "torch_device", parts)), ctypes.RTLD_GLOBAL)


def built(torch: Path, name: str, parts: Sequence[str]) -> Path:
    """`name` is as after -l. Libraries with the same parts share a folder."""
    sources = [_SOURCES / f"{part}.cpp" for part in parts]
    files = [torch / "lib/libtorch_cpu.so", *sources, *sorted(_SOURCES.rglob("*.h")), Path(__file__)]
    stamps = [(str(each), each.stat().st_size, each.stat().st_mtime_ns) for each in files]
    path = FOLDER / f"torch-{hashlib.sha256(os.fsencode(repr(stamps))).hexdigest()[:16]}" / f"lib{name}.so"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        with open(path.with_name("lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # pytest's workers all come at once
            if not path.exists():
                _build(torch, sources, path)
    return path


def _build(torch: Path, sources: Sequence[Path], path: Path) -> None:
    draft = path.with_suffix(".draft")
    command = ["g++", *_FLAGS, "-x", "c++", "-", "-o", str(draft), f"-Wl,-soname={path.name},--no-as-needed"]
    if sources:
        print(f"fragprobe: building {path.name} for this torch, which is done only once.", file=sys.stderr)
        libraries = ["c10", "torch_cpu", *["c10_cuda", "torch_cuda"] * has_cuda(torch)]
        command += [
            *(f"-I{each}" for each in (torch / "include", os.environ["FRAGPROBE_HEADERS"], HEADERS)),
            *(f"-L{FOLDER / 'lib'}", "-lcuda", f"-L{torch / 'lib'}", "-Xlinker", f"-rpath={torch / 'lib'}"),
            *(f"-l{name}" for name in libraries),
        ]
    whole = "".join(f'#include "{each}"\n' for each in sources)  # torch's headers are then read only once
    done = subprocess.run(command, input=whole, capture_output=True, text=True, errors="replace")
    if done.returncode:
        lines = done.stderr.strip().splitlines() or [f"g++ ended with status {done.returncode}."]
        raise RuntimeError(next((line for line in lines if "error" in line), lines[-1]))
    draft.rename(path)
