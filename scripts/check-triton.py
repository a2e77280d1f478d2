"""Compile Triton kernels for four architectures, run them with fragprobe.launch, and compare with numpy.

    python scripts/check-triton.py [WORD ...]

Only the cases whose names hold all the words run, such as: matmul sm_90. It needs no GPU.
"""

# mypy: allow-untyped-decorators

import sys
from collections.abc import Callable
from functools import partial
from math import prod
from time import process_time
from types import SimpleNamespace
from typing import Any

import ml_dtypes
import numpy as np
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

import fragprobe

ARCHITECTURES = (80, 90, 100, 120)
DTYPES = {
    "fp16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "fp8e4nv": ml_dtypes.float8_e4m3fn,
    "fp8e5": ml_dtypes.float8_e5m2,
}
TILE, DEPTH = 128, 64
M, N, K = 208, 144, 336
"""No size is a multiple of its tile."""


@triton.jit
def matmul(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    TILE: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    cols = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for step in range(tl.cdiv(k, DEPTH)):
        inner = step * DEPTH + tl.arange(0, DEPTH)
        left = tl.load(a + rows * k + inner[None, :], (rows < m) & (inner[None, :] < k), 0.0)
        right = tl.load(b + inner[:, None] * n + cols, (inner[:, None] < k) & (cols < n), 0.0)
        total = tl.dot(left, right, total)
    tl.store(c + rows * n + cols, total, (rows < m) & (cols < n))


@triton.jit
def matmul_tma(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    TILE: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    """Each block builds its own tensor maps."""
    a_tiles = tl.make_tensor_descriptor(a, [m, k], [k, 1], [TILE, DEPTH])
    b_tiles = tl.make_tensor_descriptor(b, [k, n], [n, 1], [DEPTH, TILE])
    c_tiles = tl.make_tensor_descriptor(c, [m, n], [n, 1], [TILE, TILE])
    row, col = tl.program_id(0) * TILE, tl.program_id(1) * TILE
    total = tl.zeros((TILE, TILE), tl.float32)
    for step in range(tl.cdiv(k, DEPTH)):
        total = tl.dot(a_tiles.load([row, step * DEPTH]), b_tiles.load([step * DEPTH, col]), total)
    c_tiles.store([row, col], total)


@triton.jit
def attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    length: tl.tensor,
    scale: tl.tensor,
    TILE: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    """Causal, with a running softmax. A block has TILE queries of one head."""
    head = tl.program_id(1) * length * DEPTH + tl.arange(0, DEPTH)[None, :]
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    queries = tl.load(q + head + rows[:, None] * DEPTH)
    largest = tl.full((TILE,), float("-inf"), tl.float32)
    weight = tl.zeros((TILE,), tl.float32)
    total = tl.zeros((TILE, DEPTH), tl.float32)
    for first in range(0, (tl.program_id(0) + 1) * TILE, DEPTH):
        cols = first + tl.arange(0, DEPTH)
        scores = tl.dot(queries, tl.load(k + head + cols[:, None] * DEPTH).T) * scale
        scores = tl.where(cols[None, :] <= rows[:, None], scores, float("-inf"))
        new_largest = tl.maximum(largest, tl.max(scores, 1))
        shares, decay = tl.exp(scores - new_largest[:, None]), tl.exp(largest - new_largest)
        weight = weight * decay + tl.sum(shares, 1)
        values = tl.load(v + head + cols[:, None] * DEPTH)
        total = tl.dot(shares.to(tl.float16), values, total * decay[:, None])
        largest = new_largest
    tl.store(out + head + rows[:, None] * DEPTH, total / weight[:, None])


def compile_for(arch: int, kernel: Any, args: list[Any], **options: int) -> Any:
    """As Triton would for a launch with these arguments. It asks an array only for its type and address."""
    stand_ins = [
        SimpleNamespace(dtype=each.dtype, data_ptr=partial(int, each.ctypes.data))
        if isinstance(each, np.ndarray)
        else each
        for each in args
    ]
    driver = SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", arch, 32),
        get_current_device=lambda: f"sm_{arch}",
        get_current_stream=lambda device: 0,
    )
    triton.runtime.driver.set_active(driver)
    try:
        return kernel.warmup(*stand_ins, grid=(1,), **options)
    finally:
        triton.runtime.driver.set_active(None)


def launch(compiled: Any, args: list[Any], grid: tuple[int, int]) -> fragprobe.LaunchReport:
    """A program is a cluster of blocks. Two pointers to scratch memory follow the arguments."""
    meta, kinds = compiled.metadata, compiled.src.signature.values()
    blocks = grid[0] * meta.num_ctas, grid[1]
    passed = [value for value, kind in zip(args, kinds, strict=True) if kind != "constexpr"]
    for size in (meta.global_scratch_size, meta.profile_scratch_size):
        passed.append(np.zeros(size * prod(blocks), np.uint8) if size else 0)
    cluster = meta.num_ctas if meta.num_ctas > 1 else None
    return fragprobe.launch(compiled.asm["ptx"], passed, grid=blocks, cluster=cluster, shared=meta.shared)


def run(kernel: Any, arch: int, args: list[Any], grid: tuple[int, int], num_ctas: int = 1) -> None:
    stages = 2 if arch == 120 else 3  # which fit in its shared memory
    args = [*args, TILE, DEPTH]
    report = launch(compile_for(arch, kernel, args, num_stages=stages, num_ctas=num_ctas), args, grid)
    assert report.ok and not report.warnings, report


def check_matmul(kernel: Any, dtype: str, arch: int, num_ctas: int = 1) -> None:
    """Small integers make the product exact."""
    rng = np.random.default_rng(1)
    a, b = rng.integers(-3, 4, (M, K)), rng.integers(-3, 4, (K, N))
    c = np.full((M, N), np.nan, np.float32)
    inputs = [each.astype(np.float32).astype(DTYPES[dtype]) for each in (a, b)]
    run(kernel, arch, [*inputs, c, M, N, K], (triton.cdiv(M, TILE), triton.cdiv(N, TILE)), num_ctas)
    np.testing.assert_array_equal(c, a @ b)


def check_attention(arch: int) -> None:
    heads, length, scale = 2, 2 * TILE, DEPTH**-0.5
    q, k, v = (
        np.random.default_rng(seed).normal(size=(heads, length, DEPTH)).astype("f2") for seed in range(3)
    )
    out = np.full(q.shape, np.nan, np.float32)
    run(attention, arch, [q, k, v, out, length, scale], (length // TILE, heads))
    shares = np.tril(np.exp(q.astype(float) @ k.astype(float).swapaxes(1, 2) * scale))
    np.testing.assert_allclose(out, shares / shares.sum(axis=2, keepdims=True) @ v, atol=2e-3, rtol=0)


def all_cases() -> dict[str, Callable[[], None]]:
    cases: dict[str, Callable[[], None]] = {}
    for arch in ARCHITECTURES:
        for dtype in ("fp16", "bf16", "fp8e4nv" if arch >= 89 else "fp8e5"):
            cases[f"matmul {dtype} sm_{arch}"] = partial(check_matmul, matmul, dtype, arch)
        if arch >= 90:
            cases[f"matmul_tma fp16 sm_{arch}"] = partial(check_matmul, matmul_tma, "fp16", arch)
        cases[f"attention fp16 sm_{arch}"] = partial(check_attention, arch)
    for name, kernel in (("matmul", matmul), ("matmul_tma", matmul_tma)):
        cases[f"{name} bf16 sm_90 num_ctas=2"] = partial(check_matmul, kernel, "bf16", 90, num_ctas=2)
    return cases


def main(words: list[str]) -> int:
    chosen = {name: check for name, check in all_cases().items() if all(word in name for word in words)}
    if not chosen:
        print(f"No case has all of these words. The cases are: {', '.join(all_cases())}")
        return 2
    failures = 0
    for name, check in chosen.items():
        start = process_time()
        try:
            check()
            print(f"ok    {name} ({process_time() - start:.1f} s)", flush=True)
        except (AssertionError, fragprobe.BadInput, fragprobe.CannotMeasure) as error:
            failures += 1
            print(f"FAIL  {name}\n{error}", flush=True)
    print(f"{len(chosen) - failures} of {len(chosen)} passed, with Triton {triton.__version__}.")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
