"""CuPy's own operations, and each way to give it a kernel. Every kernel takes half a second to compile."""

import cupy as cp
import numpy as np
import pytest
from cupyx import jit

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

MATRIX = np.random.default_rng(0).random((33, 70), np.float32)
MODULE = cp.RawModule(
    code="""\
extern "C" __global__ void count(float *out) {
  out[threadIdx.x] = threadIdx.x;  // STORE
}

extern "C" __global__ void reverse(float *values, int waits) {
  __shared__ float tile[64];
  tile[threadIdx.x] = values[threadIdx.x];
  if (waits) __syncthreads();
  values[threadIdx.x] = tile[63 - threadIdx.x];  // READ
}
"""
)
STEP = 2
gather = cp.ElementwiseKernel(
    "raw float32 x",
    "float32 y",
    f"""
    int place = i * {STEP};
    y = x[place];  // GATHER
    """,
    "gather",
)


@jit.rawkernel()
def twice(values, count):
    if jit.threadIdx.x < count:
        values[jit.threadIdx.x] *= 2  # DOUBLE


def run(name, threads, *arguments):
    MODULE.get_function(name)((1,), (threads,), arguments)


def counted(count):
    out = cp.empty(count, "f4")
    run("count", count, out)
    return out


@pytest.mark.parametrize(
    "operation",
    [
        lambda xp, a: a + a,
        lambda xp, a: a.sum(),
        lambda xp, a: a @ a.T,
        lambda xp, a: xp.sort(a),
        lambda xp, a: xp.argsort(a),
        lambda xp, a: xp.lexsort(a),
    ],
    ids=["add", "sum", "matmul", "sort", "argsort", "lexsort"],
)
def test_operations_agree_with_numpy(operation):
    np.testing.assert_allclose(operation(cp, cp.asarray(MATRIX)).get(), operation(np, MATRIX), rtol=1e-5)


def test_a_descending_sort_is_stable_and_has_nan_last():
    values = cp.asarray(np.array([1, np.nan, 2, 1], "f4"))
    assert cp.argsort(values, descending=True).tolist() == [2, 0, 3, 1]


def test_a_generator_follows_its_seed():
    first, second = (cp.random.default_rng(1).standard_normal(4096, "f4").get() for _ in range(2))
    assert (first == second).all()
    assert first.std() == pytest.approx(1, abs=0.1)


def test_a_generator_keeps_types_and_fills_arrays():
    generator, out = cp.random.default_rng(1), cp.empty(64, "f4")
    assert generator.random(dtype="f4").dtype == "f4"
    assert generator.random(dtype="f4", out=out) is out
    assert len(set(out.tolist())) == 64


def test_the_users_kernels_run():
    values = counted(64)
    run("reverse", 64, values, 1)
    twice[1, 96](values, 64)
    assert gather(values, cp.empty(32, "f4")).tolist() == list(range(126, 0, -4))


def test_separately_compiled_code_is_linked():
    source = 'extern "C" __global__ void one(float *out) { *out = 1; }'
    out = cp.empty(1, "f4")
    cp.RawKernel(source, "one", ("-rdc=true",))((1,), (1,), (out,))
    assert out.tolist() == [1]


def test_streams_events_pinned_memory_and_dlpack():
    first, second = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True)
    pinned = np.frombuffer(cp.cuda.alloc_pinned_memory(256), "f4", 64)
    with first:
        values = counted(64)
    second.wait_event(first.record())
    with second:
        cp.from_dlpack(values).get(out=pinned, blocking=False)
    second.synchronize()
    assert pinned.tolist() == list(range(64))


def test_a_graph_keeps_its_temporary_arrays():
    values = counted(64)
    with cp.cuda.Stream() as stream:
        stream.begin_capture()
        out = values + values + values
        stream.end_capture().launch()
        assert out.tolist() == list(range(0, 192, 3))


def test_faulty_overrun_within_what_a_pool_would_round_up():
    """out-of-bounds at STORE"""
    with cp.cuda.using_allocator(cp.cuda.MemoryPool().malloc):
        run("count", 11, cp.empty(10, "f4"))


def test_faulty_sum_by_the_cub_in_the_wheel():
    """error at CUB

    has its own copy of the CUDA runtime
    """
    values = counted(64)
    cp._core.set_routine_accelerators(["cub"])
    try:
        values.sum()  # CUB
    finally:
        cp._core.set_routine_accelerators([])


def test_faulty_barrier():
    """race at READ"""
    run("reverse", 64, counted(64), 0)


def test_faulty_kernel_with_a_name_like_cupys_own():
    """race at NAMED"""
    source = 'extern "C" __global__ void cupy_last(float *out) { *out = threadIdx.x; }'  # NAMED
    cp.RawKernel(source, "cupy_last")((1,), (64,), (counted(1),))


def test_faulty_elementwise_kernel():
    """out-of-bounds at GATHER"""
    gather(counted(64), cp.empty(33, "f4"))


def test_faulty_jit_kernel():
    """out-of-bounds at DOUBLE"""
    twice[1, 96](counted(64), 65)


def test_faulty_sum_of_memory_that_a_pool_would_reuse():
    """uninitialized at SUM"""
    counted(64)
    cp.empty(64, "f4").sum().get()  # SUM


def test_faulty_stream_even_if_an_array_is_freed_in_between():
    """race at ADD"""
    values = counted(64)
    cp.empty(64)
    with cp.cuda.Stream(non_blocking=True):
        (values + values).get()  # ADD
