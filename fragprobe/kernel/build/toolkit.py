"""Where a toolkit keeps its headers and libraries, and where NVIDIA's packages have those that it lacks."""

import os
import re
import sys
from collections.abc import Iterator
from glob import escape, glob
from typing import NamedTuple

from fragprobe.errors import CannotMeasure
from fragprobe.toolchain import cache, process
from fragprobe.toolchain.nvcc import INSTALL, Toolchain, require_host_compiler, require_memory, scratch_folder

_PACKAGES_OF_CUDA_12 = ("cublas", "curand", "cuda_nvrtc", "cuda_profiler_api")


class Toolkit(NamedTuple):
    toolchain: Toolchain
    programs: str
    headers: str
    library_folders: list[str]
    packages: list[str]
    """The roots of NVIDIA's Python packages for the same major version."""

    @property
    def version(self) -> str:
        return self.toolchain.version

    @property
    def major(self) -> int:
        return int(self.version.partition(".")[0])

    @property
    def packaged_headers(self) -> list[str]:
        folders = (os.path.join(root, "include") for root in self.packages)
        return [each for each in folders if os.path.isdir(each) and not os.path.samefile(each, self.headers)]

    @property
    def how_to_get_libraries(self) -> str:
        """Their versions must go with the toolkit's."""
        packages = f"cuda-toolkit[cublas,curand,nvrtc,profiler]=={self.version.rpartition('.')[0]}.*"
        return f"Install NVIDIA's packages: pip install '{packages}'"

    def header(self, name: str) -> str | None:
        paths = (os.path.join(folder, name) for folder in (self.headers, *self.packaged_headers))
        return next(filter(os.path.isfile, paths), None)

    def shared_library(self, name: str) -> str | None:
        """`name` is as after -l."""
        for folder in (*self.library_folders, *(os.path.join(root, "lib") for root in self.packages)):
            if found := glob(os.path.join(escape(folder), f"lib{name}.so.*")):
                return min(found, key=len)
        return None


def find_toolkit(toolchain: Toolchain) -> Toolkit:
    """Only nvcc knows, since the one that we have found may be a script that starts another."""
    key = cache.key("toolkit", toolchain.identity, cache.stamp(toolchain.nvcc))
    if not (steps := cache.get(key)):
        with scratch_folder() as folder:
            command = [toolchain.nvcc, "--dryrun", "-E", "-x", "cu", os.devnull]
            done = process.run(command, folder)
        require_memory(steps := done.stderr)
        require_host_compiler(steps)
        if done.returncode == 0:
            cache.put(key, steps)
    settings = dict(re.findall(r"^#\$ (\w+)=(.*)", steps, re.MULTILINE))
    folders = [*_folders("-I", settings.get("INCLUDES", "")), "/usr/include"]
    headers = next((each for each in folders if os.path.isfile(f"{each}/cuda_runtime_api.h")), None)
    if not headers:
        raise CannotMeasure(f"{toolchain.nvcc} has no cuda_runtime_api.h. {INSTALL}")
    named = [*_folders("-L", settings.get("LIBRARIES", "")), os.path.join(os.path.dirname(headers), "lib")]
    libraries = [each for each in dict.fromkeys(named) if os.path.basename(each) != "stubs"]
    programs = settings.get("_HERE_") or os.path.dirname(toolchain.nvcc)
    return Toolkit(toolchain, programs, headers, libraries, list(_packages(toolchain.version)))


def _folders(option: str, text: str) -> list[str]:
    return [os.path.normpath(folder) for folder in re.findall(rf'"{option}([^"]+)"', text)]


def _packages(version: str) -> Iterator[str]:
    major = version.partition(".")[0]
    for site in filter(None, sys.path):
        for name in _PACKAGES_OF_CUDA_12 if major == "12" else [f"cu{major}"]:
            if os.path.isdir(root := os.path.join(site, "nvidia", name)):
                yield root
