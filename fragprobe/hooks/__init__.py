"""Attach Python's GPU libraries to the stand-in, under `exec`.

This package runs in the user's Python, which may be another environment than ours. So it imports only the
standard library and itself, and there it goes by another name. cuda/runtime/python.cpp starts it.

    runtime     call fragprobe, and replace a library's functions
    literals    give CUDA source in a string the lines of its Python file
    the others  one library each

To add a library, write a module with a docstring, `TESTED_ON`, and a function for each entry below. Such a
function gets the library's module. If it raises, the process stops with exit code 3, and the library is
named.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # every Python process loads this file, so it does not import typing
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

FOLDER = os.path.dirname(__file__)
_OLDEST_PYTHON = (3, 9)
_BEFORE = {"torch._C": "torch.load_library", "cutlass.base_dsl": "cute_dsl.configure"}
"""For a library's module, our function that runs before it is loaded. It gets the module's spec."""
_AFTER = {
    "_pytest.config": "pytest.add_plugin",
    "cutlass.base_dsl.compiler": "cute_dsl.keep_ptx",
    "cutlass.cutlass_dsl.cutlass_env_manager": "cute_dsl.replace_runtime",
    "cutlass.testing": "cute_dsl.run_once",
    "tilelang.autotuner.tuner": "tilelang.try_each_config_once",
    "tilelang.cache.kernel_cache": "tilelang.add_lines_to_keys",
    "tilelang.contrib.nvcc": "tilelang.keep_source",
    "tilelang.contrib.nvrtc": "tilelang.keep_source",
    "tilelang.env": "tilelang.configure",
    "tilelang.profiler.bench": "tilelang.time_one_run",
    "torch._C": "torch.add_bindings",
    "torch": "torch.finish",
    "torch._inductor.config": "torch.inductor.configure",
    "torch._inductor.runtime.benchmarking": "torch.inductor.run_once",
    "torch._ops": "torch.extensions.watch_loading",
    "torch.utils.cpp_extension": "torch.extensions.prepare_builds",
    "triton.compiler.compiler": "triton.keep_ptx",
    "triton.runtime.autotuner": "triton.try_each_config_once",
    "triton.testing": "triton.time_one_run",
    "cuda.bindings.cyruntime": "cuda_bindings.replace_runtime",
    "cupy": "cupy.attach",
    "cupy.random._generator_api": "cupy.draw_on_the_host",
    "cupyx.jit._compile": "cupy.mark_statements",
    "numba.cuda.dispatcher": "numba.attach",
    "pycuda._driver": "pycuda.replace_pools",
    "pycuda.compiler": "pycuda.mark_sources",
}
"""The same, for once the module has run."""


def start() -> None:
    sys.meta_path.insert(0, _Finder())
    for name in _BEFORE.keys() & sys.modules.keys():
        from .runtime import refuse

        refuse(f"{name} was imported while Python started, before fragprobe could attach it.")
    for name in _AFTER.keys() & sys.modules.keys():
        _attach(_AFTER[name], sys.modules[name])


def flush_output() -> None:
    """Before the process is ended from outside Python."""
    for stream in (sys.stdout, sys.stderr):
        if stream and not stream.closed:
            stream.flush()


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _BEFORE and name not in _AFTER:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                spec.loader = spec.loader and _Loader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    """It stays only until the module runs."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def create_module(self, spec: ModuleSpec) -> Any:
        if spec.name in _BEFORE:
            _attach(_BEFORE[spec.name], spec)
        return self._real.create_module(spec)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._real
        name = module.__spec__.name
        self._real.exec_module(module)
        if name in _AFTER:
            _attach(_AFTER[name], module)


def _attach(function: str, subject: object) -> None:
    from importlib import import_module

    from .runtime import Refused, refuse, refuse_version

    name, _, function = function.rpartition(".")
    library = name.partition(".")[0]
    if sys.version_info < _OLDEST_PYTHON:
        refuse(
            f"fragprobe needs Python 3.9 or later to attach {library}, and this is {sys.version.split()[0]}."
        )
    hooks = import_module(f"{__name__}.{name}")
    try:
        _require_modules(library)
        getattr(hooks, function)(subject)
    except Refused:
        raise
    except Exception as error:
        refuse_version(hooks.__name__, error)


def _require_modules(library: str) -> None:
    """One that has been renamed would never be hooked. This imports none of them."""
    from glob import escape, glob

    for name, function in (*_BEFORE.items(), *_AFTER.items()):
        top, *rest = name.split(".")
        if function.startswith(f"{library}.") and top in sys.modules and name not in sys.modules:
            paths = [os.path.join(folder, *rest) for folder in sys.modules[top].__path__]
            if not any(os.path.isdir(path) or glob(f"{escape(path)}.*") for path in paths):
                raise ModuleNotFoundError(f"It has no module {name}.")
