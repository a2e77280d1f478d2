"""TileLang. Each kernel takes seconds to compile, so there are few."""

import tilelang
import tilelang.language as T
import torch
from tilelang.autotuner import AutoTuner
from tilelang.profiler import do_bench


@tilelang.jit(out_idx=[2])
def matmul(size=128, block=64):
    shape = (size, size)

    @T.prim_func
    def multiply(a: T.Tensor(shape, "float16"), b: T.Tensor(shape, "float16"), c: T.Tensor(shape, "float16")):
        with T.Kernel(size // block, size // block, threads=128) as (x, y):
            a_tile = T.alloc_shared((block, 32), "float16")
            b_tile = T.alloc_shared((32, block), "float16")
            sums = T.alloc_fragment((block, block), "float32")
            T.clear(sums)
            for k in T.Pipelined(size // 32, num_stages=2):
                T.copy(a[y * block, k * 32], a_tile)
                T.copy(b[k * 32, x * block], b_tile)
                T.gemm(a_tile, b_tile, sums)
            T.copy(sums, c[y * block, x * block])  # STORE

    return multiply


def count(sharers=1):
    """So many threads add to each element."""

    @T.prim_func
    def increment(counts: T.Tensor((64,), "int32")):
        with T.Kernel(1, threads=64 * sharers):
            counts[T.get_thread_binding() % 64] += 1  # INCREMENT

    return increment


def tuner_of(*sharers):
    return AutoTuner.from_kernel(count, [{"sharers": each} for each in sharers]).set_compile_args()


def test_a_pipelined_product_is_right():
    a, b = torch.randn(2, 128, 128, dtype=torch.float16, device="cuda")
    torch.testing.assert_close(matmul()(a, b), a @ b, rtol=1e-2, atol=1e-2)


def test_faulty_input_that_was_never_written():
    """uninitialized at STORE"""
    matmul()(*torch.empty(2, 128, 128, dtype=torch.float16, device="cuda")).cpu()


def test_faulty_config_that_the_tuner_does_not_take():
    """race at INCREMENT"""
    tuner_of(1, 2).run()


def test_faulty_kernel_from_the_cache():
    """race at INCREMENT"""
    tilelang.compile(count(2))(torch.zeros(64, dtype=torch.int32, device="cuda"))


def test_faulty_copy_of_a_cached_kernel_has_its_own_lines():
    """race at COPY"""

    @T.prim_func
    def increment(counts: T.Tensor((64,), "int32")):
        with T.Kernel(1, threads=128):
            counts[T.get_thread_binding() % 64] += 1  # COPY

    tilelang.compile(increment)(torch.zeros(64, dtype=torch.int32, device="cuda"))


def test_only_here_a_tuner_runs_each_config_once_however_long_it_takes():
    counts = torch.zeros(64, dtype=torch.int32, device="cuda")
    tuner_of(1, 1).set_profile_args(supply_prog=lambda parameters: [counts]).run(timeout=1e-9)
    assert counts.tolist() == [2] * 64


def test_only_here_a_tuner_keeps_no_choice_on_the_disk():
    tuner = tuner_of(1)
    assert tuner.run().config == {"sharers": 1}
    assert not tuner.write_cache_dir.exists()


def test_only_here_a_benchmark_runs_once():
    kernel, counts = tilelang.compile(count()), torch.zeros(64, dtype=torch.int32, device="cuda")
    median, least = do_bench(lambda: kernel(counts), quantiles=[0.5, 0], backend="cupti")
    assert median == least > 0
    assert counts.tolist() == [1] * 64
