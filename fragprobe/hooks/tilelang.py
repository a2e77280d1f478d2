"""TileLang compiles with nvcc or NVRTC and launches through the driver, so it needs no help to run."""

from __future__ import annotations

import hashlib
import os
import re
import threading
from importlib import import_module
from inspect import signature
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from .literals import mark
from .runtime import replaces

TESTED_ON = "0.1.16"

_FOLDER = Path(os.environ["FRAGPROBE_FOLDER"], "tilelang")
_EVERY_LINE = "2"
_DIRECTIVE = re.compile(r'\s*#line (\d+) "(.*)"')
_present_thread = threading.local()


def configure(settings: Any) -> None:
    """It gets a cache of its own, since a kernel in the user's has no PTX."""
    replaces(settings.Environment, "get_cache_read_dirs")(lambda original, self: [str(_FOLDER)])
    os.environ[vars(settings.Environment)["TILELANG_EMIT_LINE_DIRECTIVES"].key] = _EVERY_LINE


def add_lines_to_keys(cache: Any) -> None:
    """Or a kernel that has moved would keep its old lines."""

    @replaces(cache.KernelCache, "_generate_key")
    def key(original: Any, self: Any, func: Any, *arguments: Any, **options: Any) -> str:
        with_lines = original(self, func, *arguments, **options) + import_module("tvm").ir.save_json(func)
        return hashlib.sha256(with_lines.encode()).hexdigest()


def keep_source(compiler: Any) -> None:
    """It would compile a temporary file, and blame the `def` or its own Python for what its passes write."""
    own_folder = os.path.dirname(os.path.dirname(compiler.__file__)) + os.sep

    @replaces(compiler, "compile_cuda")
    def compile(original: Any, code: str, *arguments: Any, **options: Any) -> Any:
        return original(_with_lasting_lines(code, own_folder), *arguments, **options)


def _with_lasting_lines(code: str, own_folder: str) -> str:
    """A line that comes from no statement of the user's is then that of a copy in the cache."""
    path = _FOLDER / f"kernel-{hashlib.sha256(code.encode()).hexdigest()[:12]}.cu"
    definitions = re.findall(_DIRECTIVE.pattern + r"\n.*\b__global__\b", code)
    compiled, kept = [mark(1, str(path))], list[str]()
    comment = ""
    for line in code.split("\n"):
        if not (place := _DIRECTIVE.fullmatch(line)):
            kept.append(line + comment)
            comment = ""
        elif place.groups() in definitions or place[2].startswith((own_folder, "<tilelang")):
            line = mark(len(kept) + 1, str(path))
        else:
            comment = f"  // {os.path.basename(place[2])}:{place[1]}"
        compiled.append(line)
    _FOLDER.mkdir(exist_ok=True)
    path.write_text("\n".join(kept), encoding="utf-8")
    return "\n".join(compiled)


def time_one_run(bench: Any) -> None:
    @replaces(bench, "do_bench")
    def benchmark(original: Any, *arguments: Any, **options: Any) -> Any:
        given = signature(original).bind(*arguments, **options).arguments
        if hasattr(_present_thread, "is_tuning"):
            given["fn"]()
            return 1.0
        start, end = bench.Event(enable_timing=True), bench.Event(enable_timing=True)
        start.record()
        given["fn"]()
        end.record()
        end.synchronize()
        time, count = start.elapsed_time(end), len(given.get("quantiles") or ())
        return [time] * count if count > 1 else time


def try_each_config_once(tuner: Any) -> None:
    """The first that runs wins, in whatever order they were compiled. No choice is kept on the disk."""
    replaces(tuner.AutoTuner, "_save_result_to_disk")(lambda *arguments: None)

    @replaces(tuner.AutoTuner, "_benchmark_worker_loop")
    def try_configs(original: Any, *arguments: Any) -> None:
        given = signature(original).bind(*arguments).arguments
        results = given["result_queue"]

        def put(result: tuple[Any, ...]) -> None:
            index, config, kernel, time, *rest = result
            results.put((index, config, kernel, time and time + index * 1e-6, *rest))

        _present_thread.is_tuning = True
        # A config that reached the tuner's time limit would go unchecked.
        original(**given | {"result_queue": SimpleNamespace(put=put), "timeout": 0})
