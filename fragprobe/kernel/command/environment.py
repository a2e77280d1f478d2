"""The environment of a command under `exec`, and the folder in the cache that it points to.

Every process preloads the stand-in, whose functions therefore come before those of any real library. The
folder has

    bin/   nvidia-smi
    lib/   the stand-in, and a front with the name of each real library, which then need not be installed
    link/  what the linker takes: the real libraries where there are any, so that a program also runs on a GPU

cuda.pathfinder takes the folder above the runtime for the toolkit, so `include` and `nvvm` lead to the real
ones. The hooks of a Python process keep what they build in other folders beside these.
"""

import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from fragprobe import hooks
from fragprobe.arch import Arch
from fragprobe.errors import CannotMeasure
from fragprobe.kernel.build import stand_in, wrappers
from fragprobe.kernel.build.toolkit import Toolkit
from fragprobe.kernel.runtime.capacity import device_memory_size
from fragprobe.kernel.runtime.chips import device_name
from fragprobe.toolchain import cache
from fragprobe.toolchain.nvcc import CUDA_DIR

_STAMP = "stamp"
_HOST_LINES = "-Xcompiler=-g1"
_ONLY_REAL = ("nvrtc",)


def environment(toolkit: Toolkit, arch: Arch, socket_name: str) -> dict[str, str]:
    folder, given = _folder(toolkit), _original_environment()
    first: dict[str, Sequence[object]] = {
        "LD_LIBRARY_PATH": [folder / "lib"],
        "PATH": [folder / "bin"],
        "CMAKE_LIBRARY_PATH": [*toolkit.library_folders, folder / "link"],
    }
    last: dict[str, Sequence[object]] = {
        "LD_PRELOAD": [folder / "lib" / stand_in.FILE_NAME],
        "LD_LIBRARY_PATH": [
            os.path.dirname(toolkit.shared_library(each) or "") for each in ("nvvm", "nvrtc")
        ],
        "PATH": [toolkit.programs],
        "C_INCLUDE_PATH": toolkit.packaged_headers,
        "CPLUS_INCLUDE_PATH": toolkit.packaged_headers,
        "ASAN_OPTIONS": ["verify_asan_link_order=0"],  # or it refuses to follow a preloaded library
    }
    if shutil.which("nvcc") != toolkit.toolchain.nvcc:  # CUDA_HOME chose it
        first["PATH"] = [folder / "bin", os.path.dirname(toolkit.toolchain.nvcc)]
    given.setdefault("PATH", os.defpath)
    lists = {
        name: os.pathsep.join(
            map(str, filter(None, (*first.get(name, ()), given.get(name), *last.get(name, ()))))
        )
        for name in first | last
    }
    return {
        **given,
        **{name: value for name, value in lists.items() if value},
        "NVCC_PREPEND_FLAGS": f"{_HOST_LINES} {given.get('NVCC_PREPEND_FLAGS', '')}".strip(),
        "FRAGPROBE_SOCKET": socket_name,
        "FRAGPROBE_PYTHON": sys.executable,
        "FRAGPROBE_WRAPPERS": os.path.dirname(wrappers.__file__),
        "FRAGPROBE_HOOKS": hooks.FOLDER,
        "FRAGPROBE_FOLDER": str(folder),
        "FRAGPROBE_SOURCES": str(CUDA_DIR),
        "FRAGPROBE_HEADERS": toolkit.headers,
        "FRAGPROBE_DEVICE": f"{arch.number},{device_memory_size()},{toolkit.version},{device_name(arch)}",
    }


def _original_environment() -> dict[str, str]:
    """Without what Python and we have set for ourselves, such as the number of BLAS's threads."""
    entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
    return {name: value for name, has_value, value in (each.partition("=") for each in entries) if has_value}


def _folder(toolkit: Toolkit) -> Path:
    """Its name lasts, since CMake remembers where it found a library."""
    names = [*(library.name for library in stand_in.LIBRARIES if library is not stand_in.DRIVER), *_ONLY_REAL]
    real = {name: path for name in names if (path := toolkit.shared_library(name))}
    parent = Path(cache.folder(), "exec").absolute()
    if any(letter in str(parent) for letter in " :"):
        raise CannotMeasure(
            f"Linux cannot preload a library from {parent}, for the space or colon in that name. "
            "Set FRAGPROBE_CACHE to another folder."
        )
    folder = parent / cache.key(stand_in.identity(toolkit), real, sys.executable, cache.stamp(__file__))
    try:
        if not _is_whole(folder):
            _create(folder, toolkit, real)
    except OSError as error:
        raise CannotMeasure(
            f"Cannot write in {parent}: {error.strerror}. Set FRAGPROBE_CACHE to another folder."
        ) from None
    return folder


def _contents(folder: Path) -> str:
    files = (each for name in ("bin", "lib", "link") for each in folder.glob(f"{name}/*"))
    return repr(sorted((f"{each.parent.name}/{each.name}", each.lstat().st_size) for each in files))


def _is_whole(folder: Path) -> bool:
    return (folder / _STAMP).is_file() and (folder / _STAMP).read_bytes() == _contents(folder).encode()


def _create(folder: Path, toolkit: Toolkit, real: dict[str, str]) -> None:
    """Another command may be doing the same, or using the folder already."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "draft")
        _fill(draft, toolkit, real)
        (draft / _STAMP).write_text(_contents(draft))
        if folder.exists() and not _is_whole(folder):
            folder.rename(Path(scratch, "damaged"))
        try:
            draft.rename(folder)
        except OSError:
            if not _is_whole(folder):
                raise


def _fill(folder: Path, toolkit: Toolkit, real: dict[str, str]) -> None:
    programs, loaded, linked = folder / "bin", folder / "lib", folder / "link"
    for each in (programs, loaded, linked):
        each.mkdir(parents=True)
    (folder / "include").symlink_to(toolkit.headers)
    (folder / "nvvm").symlink_to(Path(toolkit.programs).parent / "nvvm")
    stand_in.build(toolkit, loaded)
    for name, path in real.items():
        (linked / f"lib{name}.so").symlink_to(path)
    for library in stand_in.LIBRARIES:
        short_name = f"lib{library.name}.so"
        if not library.header_files(toolkit):
            continue
        if library.name not in real:
            stand_in.build_front(library, toolkit, linked / short_name)
        if library is not stand_in.DRIVER:
            stand_in.build_front(library, toolkit, loaded / library.file_name(toolkit))
            (loaded / short_name).symlink_to(library.file_name(toolkit))
    command = shlex.join([sys.executable, "-I", "-S", str(Path(__file__).with_name("nvidia_smi.py"))])
    (programs / "nvidia-smi").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    (programs / "nvidia-smi").chmod(0o755)
