"""Name source files as the user did, and tell the user's lines from those of libraries."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from fragprobe.ptx.errors import SourceLine, Stack

GENERATED = re.compile(r"/exec/\w+/generated/\w+\.cu$")
_LIBRARY_HEADER = re.compile(
    r"^/usr/(?:include|lib)/|/(?:cccl|libcudacxx)/|/include/(?:cutlass|cute|cub|thrust)/"
    r"|^/usr/local/cuda[^/]*/|/targets/\w+-linux/include/|/torch/include/"
    r"|/site-packages/(?:nvidia|nvidia_cutlass_dsl|tilelang|triton|cupy|numba|numba_cuda|pycuda)/|"
    + GENERATED.pattern
)


class SourcePaths(NamedTuple):
    files: Sequence[str] = ()
    folders: Sequence[str] = ()
    """Both as the user gave them: the sources, and the folders to include from."""
    toolkit_headers: str | None = None

    def as_given(self, stack: Stack) -> Stack:
        return tuple(SourceLine(self.name(line.file), line.line) for line in stack)

    def without_libraries(self, stack: Stack) -> Stack:
        """All of the stack if it has no line of the user's, as in a kernel of CUTLASS."""
        return tuple(line for line in stack if not self.is_library(line.file)) or stack

    def name(self, path: str) -> str:
        if not (self.files or self.folders):
            return os.path.normpath(path)
        real = os.path.realpath(path)
        for file in self.files:
            if os.path.realpath(file) == real:
                return file
        if not self._is_in_toolkit(real):
            for folder in [*self.folders, *map(os.path.dirname, self.files)]:
                prefix = os.path.join(os.path.realpath(folder), "")
                if real.startswith(prefix):
                    return os.path.join(folder, real.removeprefix(prefix))
        return os.path.normpath(path)

    def is_library(self, path: str) -> bool:
        real = os.path.realpath(path)
        if real in map(os.path.realpath, self.files):
            return False
        return self._is_in_toolkit(real) or bool(_LIBRARY_HEADER.search(real))

    def _is_in_toolkit(self, real: str) -> bool:
        folder = self.toolkit_headers
        return folder is not None and real.startswith(os.path.join(os.path.realpath(folder), ""))
