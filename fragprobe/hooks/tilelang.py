"""TileLang compiles with nvcc or NVRTC and launches through the driver, so it needs no help to run."""

from __future__ import annotations

import hashlib
import os
import threading
from importlib import import_module
from inspect import signature
from types import SimpleNamespace
from typing import Any

from .runtime import replaces

TESTED_ON = "0.1.16"

_EVERY_LINE = "2"
_present_thread = threading.local()


def configure(settings: Any) -> None:
    """It gets a cache of its own, since a kernel in the user's has no PTX."""
    folder = os.path.join(os.environ["FRAGPROBE_FOLDER"], "tilelang")
    replaces(settings.Environment, "get_cache_read_dirs")(lambda original, self: [folder])
    os.environ[vars(settings.Environment)["TILELANG_EMIT_LINE_DIRECTIVES"].key] = _EVERY_LINE


def add_lines_to_keys(cache: Any) -> None:
    """Or a kernel that has moved would keep its old lines."""

    @replaces(cache.KernelCache, "_generate_key")
    def key(original: Any, self: Any, func: Any, *arguments: Any, **options: Any) -> str:
        with_lines = original(self, func, *arguments, **options) + import_module("tvm").ir.save_json(func)
        return hashlib.sha256(with_lines.encode()).hexdigest()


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
