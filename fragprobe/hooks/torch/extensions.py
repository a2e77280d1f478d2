"""Build and load C++ extensions, for which torch's CPU build lacks some headers and libraries."""

from __future__ import annotations

import ctypes
import os
import re
import subprocess
import sys
from contextlib import suppress
from importlib.machinery import ExtensionFileLoader
from pathlib import Path
from typing import Any

from ..runtime import device, refuse, replaces
from . import TESTED_ON, inline_sources, library

_CUDA_LIBRARIES = ("c10_cuda", "torch_cuda")
_NO_LIBRARY = re.compile(r"lib(?:c10|torch)_cuda\.so: cannot open")
_NO_SYMBOL = re.compile(r"([^/\n]+): undefined symbol: (_Z\D*(?:2at|3c10|5torch)\w+|(?:aoti_)?torch_\w+)")
_ALLOCATOR = "_ZN3c104cuda20CUDACachingAllocator9allocatorE"
_LIBRARY_CALL = re.compile(r"\b(cublas|cudnn|cufft|cusolver|cusparse|nccl)[A-Z]\w*(?=\s*\()")

_dlopen = vars(ctypes)["_dlopen"]


def _torch() -> Path:
    return Path(sys.modules["torch"].__path__[0])


def _empty_libraries() -> list[Path]:
    """They give the names to link to. The symbols come from libraries that are loaded for all to see."""
    return (
        [] if library.has_cuda(_torch()) else [library.built(_torch(), each, []) for each in _CUDA_LIBRARIES]
    )


def prepare_builds(builder: Any) -> None:
    @replaces(builder, "get_default_build_root")
    def own_cache(original: Any) -> str:
        """What is built here must not reach a real card."""
        return str(library.FOLDER / "extensions" / "sm_{}{}".format(*device().capability))

    @replaces(builder, "include_paths")
    def include_paths(original: Any, *arguments: Any, **options: Any) -> list[str]:
        """With a command that differs, ninja also compiles again what it has compiled outside `exec`."""
        paths: list[str] = original(*arguments, **options)
        if "cuda" in (*arguments, *options.values()):
            # torch's guess misses the toolkit's if nvcc is a script or conda's. g++ must keep its own last.
            paths += [*{os.environ["FRAGPROBE_HEADERS"]} - {"/usr/include"}, str(library.HEADERS)]
        return paths

    @replaces(builder, "library_paths")
    def library_paths(original: Any, *arguments: Any, **options: Any) -> list[str]:
        return [*original(*arguments, **options), *{str(each.parent) for each in _empty_libraries()}]

    @replaces(builder, "_prepare_ldflags")
    def linker_flags(original: Any, *arguments: Any, **options: Any) -> list[str]:
        return [*original(*arguments, **options), *{f"-L{each.parent}" for each in _empty_libraries()}]

    def build(original: Any, **options: Any) -> None:
        try:
            original(**options)
        except RuntimeError as error:
            _refuse_lacking_libraries(options["sources"], str(error))
            raise

    for name in ("_write_ninja_file_and_build_library", "_write_ninja_file_and_compile_objects"):
        replaces(builder, name)(build)
    inline_sources.keep_lines(builder)


def _refuse_lacking_libraries(sources: list[str], failure: str) -> None:
    """After a build has failed, since the compiler could only say that a name was not declared."""
    folders = [os.environ["FRAGPROBE_HEADERS"], *os.environ.get("CPLUS_INCLUDE_PATH", "").split(os.pathsep)]
    for source in filter(os.path.isfile, sources):
        for call in _LIBRARY_CALL.finditer(Path(source).read_text(errors="replace")):
            if any(any(Path(folder).glob(f"{call[1]}*.h")) for folder in (*folders, "/usr/include")):
                continue
            # Unless the build was verbose, the failure holds the compiler's words, and may be another.
            if "\n" in failure and not re.search(f"(?i)error: .*{call[1]}", failure):
                continue
            problem = (
                "and the toolkit lacks cuBLAS's headers. fragprobe doctor names the packages that have them"
                if call[1] == "cublas"
                else "which fragprobe does not implement"
            )
            refuse(f"The extension's {os.path.basename(source)} calls {call[0]}, {problem}.")


def watch_loading(_: object) -> None:
    """An installed extension is loaded with no help from torch, as a module or through ctypes."""
    load = _load_with_allocator if library.has_cuda(_torch()) else _load_with_symbols
    replaces(ExtensionFileLoader, "create_module")(load)
    replaces(ctypes, "_dlopen")(load)


def _load_with_allocator(original: Any, *arguments: Any) -> Any:
    loaded = original(*arguments)
    path = getattr(arguments[-1], "origin", arguments[0])
    if path and not os.fsdecode(path).startswith(f"{_torch()}/"):
        with suppress(OSError):  # a look-up also searches the libraries that it is linked to
            if hasattr(ctypes.CDLL(None, handle=_dlopen(path, os.RTLD_NOLOAD)), _ALLOCATOR):
                _supply("allocator")
    return loaded


def _load_with_symbols(original: Any, *arguments: Any) -> Any:
    """Nothing is built until a load has failed for lack of it."""
    has_names = has_symbols = False
    while True:
        try:
            return original(*arguments)
        except (ImportError, OSError) as error:
            symbol = _NO_SYMBOL.search(str(error))
            if not symbol and (has_names or not _NO_LIBRARY.search(str(error))):
                raise
        if not symbol:
            for each in _empty_libraries():
                _dlopen(str(each))
            has_names = True
        elif has_symbols:
            needed = f"{symbol[1]} needs {_demangled(symbol[2])}"
            refuse(f"{needed}, which neither torch's CPU build nor fragprobe has.")
        else:
            _supply("allocator", "extensions")
            has_symbols = True


def _supply(*parts: str) -> None:
    try:
        path = library.built(_torch(), "torch_extensions", parts)
        _dlopen(str(path), ctypes.RTLD_GLOBAL)
    except (RuntimeError, OSError) as error:
        refuse(f"fragprobe cannot load extensions of this torch. It was tested on {TESTED_ON}. {error}")


def _demangled(symbol: str) -> str:
    with suppress(OSError):
        return subprocess.run(["c++filt", symbol], capture_output=True, text=True).stdout.strip() or symbol
    return symbol
