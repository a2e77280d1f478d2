"""Time launches alone, with all checks on, beside native code. Exit 1 if one misses its floor.

    python scripts/benchmark-launches.py [--against CHECKOUT] [--only REGEX]

The floors say how much faster than the release 3fd25c9 each kind of work must be, so `--against` names a
checkout of that. A time runs from the start of a program's first launch to the end of its last.
The small Triton matmul is timed as a whole repeated `fragprobe.launch`, beside Triton's own interpreter. That
needs torch, and is left out without it.
"""

import argparse
import os
import re
import runpy
import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from multiprocessing import Pool
from pathlib import Path
from time import perf_counter
from timeit import repeat
from typing import Any, NamedTuple

import numpy as np

HERE = Path(__file__).resolve().parent
SIZE = 2048
"""Of each side of the GEMMs with tensor cores."""
SMALL_MATMUL, SMALL_SIZE, SMALL_FLOOR = "a repeated Triton matmul of 128 x 128 x 128", 128, 2


class Case(NamedTuple):
    name: str
    floor: float
    run: Callable[[], None]
    """It prints "native" and the seconds that native code takes."""


def run_program(*arguments: object) -> None:
    from fragprobe.cli import main

    sys.argv[1:] = ["run", *map(str, arguments)]
    try:
        main()
    except SystemExit as ending:
        assert not ending.code, ending.code


def plain_kernel(name: str) -> None:
    run_program(HERE / "benchmark-kernels.cu", "--arch=sm_80", "--nvcc-option=-O3", "--", name)


def time_blas() -> None:
    a, times = np.ones((SIZE, SIZE), np.float32), []
    for _ in range(3):
        start = perf_counter()
        a @ a
        times.append(perf_counter() - start)
    print("native", min(times))


def example_gemm(file: str, arch: str) -> None:
    run_program(HERE.parent / "examples/gemm" / file, f"--arch={arch}", "--", SIZE, SIZE, SIZE)
    time_blas()


def triton_gemm(kernel: str, arch: int, tile: int) -> None:
    script = runpy.run_path(str(HERE / "check-triton.py"))
    a, b = (np.random.default_rng(seed).integers(-3, 4, (SIZE, SIZE)).astype("f2") for seed in (1, 2))
    c, grid = np.zeros((SIZE, SIZE), "f4"), (SIZE // tile, SIZE // tile)
    args = [a, b, c, *[SIZE] * 3, tile, 64]
    report = script["launch"](script["compile_for"](arch, script[kernel], args), args, grid)
    assert report.ok and (c == a.astype("f4") @ b.astype("f4")).all(), report
    time_blas()


def small_matmul_seconds(is_interpreted: bool) -> float:
    """The median of many launches. It needs a process that has not imported Triton."""
    os.environ["TRITON_INTERPRET"] = str(int(is_interpreted))
    script = runpy.run_path(str(HERE / "check-triton.py"))
    a, b = (np.random.default_rng(seed).integers(-3, 4, (SMALL_SIZE,) * 2).astype("f2") for seed in (1, 2))
    c, grid, sizes = np.zeros(a.shape, "f4"), (SMALL_SIZE // 64,) * 2, (*[SMALL_SIZE] * 3, 64, 64)
    if is_interpreted:
        launch = partial(script["matmul"][grid], *map(import_module("torch").from_numpy, (a, b, c)), *sizes)
    else:
        args = [a, b, c, *sizes]
        launch = partial(script["launch"], script["compile_for"](90, script["matmul"], args), args, grid)
    seconds = statistics.median(repeat(launch, number=1, repeat=101))
    assert (c == a.astype("f4") @ b.astype("f4")).all()
    return seconds


def compare_with_triton() -> bool:
    """Whether the floor was missed."""
    if not find_spec("torch"):
        print(f"\nLeft out, since torch is not installed: {SMALL_MATMUL}.")
        return False
    with Pool(1, maxtasksperchild=1) as pool:
        ours, theirs = (pool.apply(small_matmul_seconds, [each]) for each in (False, True))
    missed = theirs / ours < SMALL_FLOOR
    print("\n| Work | Time | Triton's interpreter | Faster by | Floor |\n|" + " --- |" * 5)
    times = f"{1000 * ours:.2f} ms | {1000 * theirs:.2f} ms | {theirs / ours:.1f}"
    print(f"| {SMALL_MATMUL} | {times} | {SMALL_FLOOR}{' MISSED' * missed} |")
    return missed


def cases() -> list[Case]:
    def plain(name: str, floor: float, argument: str) -> Case:
        return Case(name, floor, partial(plain_kernel, argument))

    return [
        plain("one warp, a hash in a loop", 100, "hash"),
        plain("one warp, a recurrence of floats", 100, "recurrence"),
        plain("one warp, chasing pointers", 100, "chase"),
        plain("one block, sums by shuffles", 100, "block-sums"),
        plain("one block, running sums", 100, "running-sums"),
        plain("plain GEMM, 1 element a thread", 15, "gemm-1x1"),
        plain("plain GEMM, 16 elements a thread", 15, "gemm-4x4"),
        plain("shared atomics, integers", 10, "histogram"),
        plain("shared atomics, floats", 10, "float-histogram"),
        Case("wgmma, 128 x 256 tiles", 8, partial(example_gemm, "hopper.cu", "sm_90a")),
        Case("wgmma, Triton, 64 x 64 tiles", 8, partial(triton_gemm, "matmul_tma", 90, 64)),
        Case("wgmma, Triton without TMA, 128 x 128 tiles", 8, partial(triton_gemm, "matmul", 90, 128)),
        Case("tcgen05, 128 x 256 tiles", 8, partial(example_gemm, "blackwell.cu", "sm_100a")),
        Case("tcgen05, Triton, 64 x 64 tiles", 8, partial(triton_gemm, "matmul_tma", 100, 64)),
        plain("tiny launches, one warp", 5, "tiny"),
        plain("tiny launches, with shared memory", 5, "tiny-shared"),
        Case("mma, 64 x 64 tiles", 4, partial(example_gemm, "ampere.cu", "sm_80")),
        Case("mma, Triton, 64 x 64 tiles", 4, partial(triton_gemm, "matmul", 80, 64)),
        plain("elementwise, axpy", 4, "axpy"),
        plain("elementwise, a stencil", 4, "stencil"),
        plain("divergent loop, Collatz", 2, "collatz"),
        plain("divergent loop, Euclid", 2, "euclid"),
    ]


def measure_here(case: Case) -> None:
    from fragprobe.kernel.runner import Runner

    method = "run_adjusted" if hasattr(Runner, "run_adjusted") else "run"  # an older checkout has only that
    run, moments = getattr(Runner, method), []

    def timed_run(*arguments: Any) -> Any:
        moments.append(perf_counter())
        fault = run(*arguments)
        moments.append(perf_counter())
        return fault

    setattr(Runner, method, timed_run)
    case.run()
    print("launches", moments[-1] - moments[0])


def measure(case: Case, checkout: Path, runs: int) -> tuple[float, float]:
    """The median seconds of the launches, and of native code. Each run has a process of its own."""
    command, samples = [sys.executable, __file__, "--measure", case.name], []
    for _ in range(runs):
        done = subprocess.run(
            command, env={**os.environ, "PYTHONPATH": str(checkout)}, capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(f"{case.name} failed in {checkout}:\n{done.stdout}{done.stderr}")
        samples.append(dict(re.findall(r"^(launches|native) (\S+)$", done.stdout, re.MULTILINE)))
    launches, native = (
        statistics.median(float(each[key]) for each in samples) for key in ("launches", "native")
    )
    return launches, native


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, help="a checkout of the release, which runs once")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", default="", help="a regular expression")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    options, missed = parser.parse_args(), False
    if options.measure:
        measure_here(next(case for case in cases() if case.name == options.measure))
        return 0
    print("| Work | Time | Times native | The release | Faster by | Floor |\n|" + " --- |" * 6)
    for case in (each for each in cases() if re.search(options.only, each.name)):
        seconds, native = measure(case, HERE.parent, options.runs)
        cells = [case.name, f"{seconds:.3f} s", f"{seconds / native:,.1f}", "", "", str(case.floor)]
        if options.against:
            before = measure(case, options.against.resolve(), 1)[0]
            cells[3:5] = f"{before:.2f} s", f"{before / seconds:.1f}"
            if before / seconds < case.floor:
                missed = True
                cells[5] += " MISSED"
        print(f"| {' | '.join(cells)} |", flush=True)
    if re.search(options.only, SMALL_MATMUL):
        missed |= compare_with_triton()
    return missed


if __name__ == "__main__":
    sys.exit(main())
