"""Triton and Gluon use their own driver, over the stand-in. Their caches and timers need a hook."""

from __future__ import annotations

from collections.abc import Callable
from inspect import signature
from typing import Any

from .runtime import call, replaces, with_ptx

TESTED_ON = "3.8 and 3.9"


def keep_ptx(compiler: Any) -> None:
    """A cubin in Triton's cache may have been assembled outside `exec`."""

    @replaces(compiler.CompiledKernel, "_init_handles")
    def load(original: Any, kernel: Any) -> Any:
        if kernel.module is None and "ptx" in kernel.asm:
            kernel.kernel = with_ptx(kernel.asm["cubin"], kernel.asm["ptx"])
        return original(kernel)


def try_each_config_once(autotuner: Any) -> None:
    """All take the same time, so the first that fits wins. No choice is read from the disk or kept there."""

    def run_once(launch: Callable[[], object], quantiles: tuple[float, ...]) -> list[float]:
        launch()
        return [1.0] * len(quantiles)

    @replaces(autotuner.Autotuner, "_bench")
    def try_config(original: Any, tuner: Any, *arguments: Any, **options: Any) -> Any:
        tuner.do_bench = run_once
        for argument in (*arguments, *options.values()):
            tensor = getattr(argument, "base", argument)  # of a descriptor
            if hasattr(tensor, "data_ptr"):
                call("rememberUnwritten", tensor.data_ptr())
        try:
            return original(tuner, *arguments, **options)
        finally:
            call("restoreUnwritten")

    @replaces(autotuner.Autotuner, "check_disk_cache")
    def ignore_disk(
        original: Any, tuner: Any, key: object, configs: object, tune: Callable[[], None]
    ) -> bool:
        tune()
        return False


def time_one_run(testing: Any) -> None:
    summarise = testing._summarize_statistics

    def benchmark(original: Any, *arguments: Any, **options: Any) -> Any:
        given = signature(original).bind(*arguments, **options)
        given.apply_defaults()
        cuda = testing.runtime.driver.active.get_device_interface()
        start, end = cuda.Event(enable_timing=True), cuda.Event(enable_timing=True)
        start.record()
        given.arguments["fn"]()
        end.record()
        cuda.synchronize()
        return summarise(
            [start.elapsed_time(end)], given.arguments["quantiles"], given.arguments["return_mode"]
        )

    for name in [name for name in vars(testing) if name.startswith("do_bench")]:
        replaces(testing, name)(benchmark)
