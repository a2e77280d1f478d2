"""`torch.compile` launches its kernels through Triton, and tries each of their configs once."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from ..runtime import replaces


def configure(config: Any) -> None:
    """It gets a cache of its own, since choices that were made without timing must not reach a real card."""
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.path.join(os.environ["FRAGPROBE_FOLDER"], "inductor")
    config.autotune_local_cache = False
    config.use_static_cuda_launcher = False  # which the CPU build lacks


def run_once(benchmarking: Any) -> None:
    def benchmark(original: Any, benchmarker: Any, work: Callable[[], object], **options: Any) -> Any:
        work()
        return [1.0] if options.get("return_mode") == "all" else 1.0

    for name in ("benchmark_gpu", "benchmark_gpu_with_cuda_graph"):
        replaces(type(benchmarking.benchmarker), name)(benchmark)
