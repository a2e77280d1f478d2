"""CuTe DSL, on Hopper."""

import cutlass
import pytest
import torch
from cuda.bindings import driver
from cutlass import cute, testing, utils
from cutlass.cute.nvgpu import cpasync
from cutlass.cute.runtime import from_dlpack

SIDE = 32


@cute.kernel
def reverse_kernel(source: cute.Tensor, out: cute.Tensor, has_barrier: cutlass.Constexpr):
    thread, _, _ = cute.arch.thread_idx()
    staged = cutlass.memory.SmemAllocator().allocate_tensor(cutlass.Float32, cute.make_layout(64))
    staged[thread] = source[thread]
    if cutlass.const_expr(has_barrier):
        cute.arch.sync_threads()
    out[thread] = staged[63 - thread]  # REVERSE


@cute.jit
def reverse(source: cute.Tensor, out: cute.Tensor, has_barrier: cutlass.Constexpr):
    reverse_kernel(source, out, has_barrier).launch(grid=(1, 1, 1), block=(64, 1, 1))


@cute.kernel
def increment_kernel(counts: cute.Tensor):
    thread, _, _ = cute.arch.thread_idx()
    counts[thread] += 1  # INCREMENT


@cute.jit
def increment(counts: cute.Tensor, stream: driver.CUstream, threads: cutlass.Constexpr):
    increment_kernel(counts).launch(grid=(1, 1, 1), block=(threads, 1, 1), stream=stream)


@cute.kernel
def transpose_kernel(atom: cute.CopyAtom, source: cute.Tensor, out: cute.Tensor, waits: cutlass.Constexpr):
    thread, _, _ = cute.arch.thread_idx()
    block, _, _ = cute.arch.block_idx()
    shared = cutlass.memory.SmemAllocator()
    tile = shared.allocate_tensor(cutlass.Float32, cute.make_layout((SIDE, SIDE), stride=(SIDE, 1)), 128)
    barrier = shared.allocate_array(cutlass.Int64, 1)
    with cute.arch.elect_one():
        cute.arch.mbarrier_init(barrier, 1)
        cute.arch.mbarrier_init_fence()
        cute.arch.mbarrier_arrive_and_expect_tx(barrier, 4 * SIDE * SIDE)
    cute.arch.sync_threads()
    whole = (
        cute.group_modes(each, 0, 2) for each in (tile, cute.local_tile(source, (SIDE, SIDE), (block, 0)))
    )
    target, origin = cpasync.tma_partition(atom, 0, cute.make_layout(1), *whole)
    cute.copy(atom, origin, target, tma_bar_ptr=barrier)
    if cutlass.const_expr(waits):
        cute.arch.mbarrier_wait(barrier, 0)
    for row in cutlass.range(SIDE):
        out[thread, block * SIDE + row] = tile[row, thread]  # TRANSPOSE
    cute.arch.mbarrier_wait(barrier, 0)


@cute.jit
def transpose(source: cute.Tensor, out: cute.Tensor, waits: cutlass.Constexpr):
    layout = cute.make_layout((SIDE, SIDE), stride=(SIDE, 1))
    atom, mapped = cpasync.make_tiled_tma_atom(
        cpasync.CopyBulkTensorTileG2SOp(), source, layout, (SIDE, SIDE)
    )
    transpose_kernel(atom, mapped, out, waits).launch(grid=(2, 1, 1), block=(SIDE, 1, 1))


def run(function, source, out_shape, *constants):
    out = torch.empty(out_shape, device="cuda")
    function(from_dlpack(source, assumed_align=16), from_dlpack(out), *constants)
    return out


def compile_increment(counts, threads, stream=0, **options):
    stream = driver.CUstream(stream)
    compiled = cute.compile(increment, from_dlpack(counts), stream, threads, **options)
    return lambda: compiled(from_dlpack(counts), stream)


@pytest.fixture
def counts():
    return torch.zeros(32, dtype=torch.int32, device="cuda")


def test_a_kernel_runs_on_torchs_tensors():
    source = torch.randn(64, device="cuda")
    assert torch.equal(run(reverse, source, 64, True), source.flip(0))


def test_faulty_without_its_barrier():
    """race at REVERSE"""
    run(reverse, torch.randn(64, device="cuda"), 64, False)


def test_faulty_kernel_from_the_cache_on_the_disk():
    """race at REVERSE"""
    cutlass.cutlass_dsl.CuTeDSL._get_dsl().jit_cache.clear()
    run(reverse, torch.randn(64, device="cuda"), 64, False)


def test_a_tensor_map_that_its_host_code_packs_is_understood():
    source = torch.randn(2 * SIDE, SIDE, device="cuda")
    assert torch.equal(run(transpose, source, (SIDE, 2 * SIDE), True), source.T)


def test_faulty_read_before_the_copy_has_arrived():
    """race at TRANSPOSE"""
    run(transpose, torch.randn(2 * SIDE, SIDE, device="cuda"), (SIDE, 2 * SIDE), False)


def test_faulty_overrun_through_tvm_ffi(counts):
    """out-of-bounds at INCREMENT"""
    tensor, stream = from_dlpack(counts, enable_tvm_ffi=True), driver.CUstream(0)
    cute.compile(increment, tensor, stream, 33, options="--enable-tvm-ffi")(counts, stream)


def test_the_ptx_that_the_user_asks_for_is_still_kept(counts, tmp_path):
    compile_increment(counts, 32, options=f"--keep-ptx --dump-dir={tmp_path}")()
    assert counts.tolist() == [1] * 32
    assert ".entry" in next(tmp_path.glob("*.ptx")).read_text()


def test_an_exported_kernel_runs(counts, tmp_path):
    tensor, stream = from_dlpack(counts), driver.CUstream(0)
    cute.compile(increment, tensor, stream, 32).export_to_c(str(tmp_path), "exported", "increment")
    cutlass.runtime.load_module(str(tmp_path / "exported.o")).increment(tensor, stream)
    assert counts.tolist() == [1] * 32


def test_a_persistent_kernel_can_ask_how_many_clusters_fit(counts):
    hardware = utils.HardwareInfo()
    assert 0 < hardware.get_max_active_clusters(2) <= hardware.get_device_multiprocessor_count() // 2


@pytest.mark.parametrize("use_cuda_graphs", [False, True])
def test_only_here_a_benchmark_runs_once(counts, use_cuda_graphs):
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    launch = compile_increment(counts, 32, stream.cuda_stream)
    options = {"stream": driver.CUstream(stream.cuda_stream), "use_cuda_graphs": use_cuda_graphs}
    assert testing.benchmark(launch, kernel_arguments=testing.JitArguments(), **options) > 0
    assert counts.tolist() == [1] * 32


def test_only_here_a_tuner_runs_each_config_once_and_takes_the_first(counts):
    best = testing.tune(lambda threads: compile_increment(counts, threads), {"threads": [32, 16]})
    assert (best, counts.tolist()) == ({"threads": 32}, [2] * 16 + [1] * 16)


def test_faulty_config_that_the_tuner_does_not_take(counts):
    """out-of-bounds at INCREMENT"""
    testing.tune(lambda threads: compile_increment(counts, threads), {"threads": [32, 33]})
