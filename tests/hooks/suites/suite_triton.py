"""Triton and Gluon through their JIT, for sm_90."""

import pytest
import torch
import triton
import triton.language as tl
from torch.testing import assert_close
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def double(x, out, count, BLOCK: tl.constexpr, MASKS: tl.constexpr = True):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + places, places < count if MASKS else None)  # LOAD
    tl.store(out + places, 2 * values, places < count)


def test_masked_tail():
    x, out = torch.randn(100, device="cuda"), torch.empty(100, device="cuda")
    double[(2,)](x, out, 100, 64)
    assert_close(out, 2 * x)


def test_faulty_tail_with_no_mask():
    """out-of-bounds at LOAD

    the tensor from suite_triton.py:
    """
    x, out = torch.randn(100, device="cuda"), torch.empty(100, device="cuda")
    double[(2,)](x, out, 100, 64, MASKS=False)


def test_faulty_grid_that_leaves_zeros_unwritten():
    """uninitialized at COMPARED"""
    x, out = torch.zeros(100, device="cuda"), torch.empty(100, device="cuda")
    double[(1,)](x, out, 100, 64)
    assert_close(out, 2 * x)  # COMPARED


@triton.jit
def accumulate(x, total, BLOCK: tl.constexpr):
    places = tl.arange(0, BLOCK)
    tl.store(total + places, tl.load(total + places) + tl.load(x + places))  # ACCUMULATE


def test_faulty_sum_into_an_empty_tensor():
    """uninitialized at ACCUMULATE"""
    x, total = torch.ones(128, device="cuda"), torch.empty(128, device="cuda")
    accumulate[(1,)](x, total, 128)
    assert_close(total * 2, x * 2)


def test_faulty_sum_by_two_programs():
    """race at ACCUMULATE"""
    accumulate[(2,)](torch.ones(128, device="cuda"), torch.zeros(128, device="cuda"), 128)


def test_update_in_place_with_fewer_elements_than_threads():
    x, total = torch.ones(16, device="cuda"), torch.ones(16, device="cuda")
    accumulate[(1,)](x, total, 16)
    assert total.tolist() == [2] * 16


def tuned(*blocks, **constants):
    return triton.autotune([triton.Config({"BLOCK": each, **constants}) for each in blocks], ["count"])(
        double
    )


def test_only_here_each_config_runs_once_and_the_first_wins():
    x, out, blocks = torch.randn(256, device="cuda"), torch.empty(256, device="cuda"), []

    def grid(config):
        blocks.append(config["BLOCK"])
        return (256 // config["BLOCK"],)

    tuned(64, 128)[grid](x, out, 256)
    assert blocks == [64, 128, 64]


def test_faulty_config_that_would_not_be_chosen():
    """out-of-bounds at LOAD"""
    x, out = torch.randn(64, device="cuda"), torch.empty(64, device="cuda")
    tuned(64, 128, MASKS=False)[(1,)](x, out, 64)


def test_faulty_config_whose_gap_another_fills():
    """uninitialized at TUNED"""
    x, out = torch.randn(128, device="cuda"), torch.empty(128, device="cuda")
    tuned(64, 128)[(1,)](x, out, 128)
    assert_close(out, 2 * x)  # TUNED


def test_a_benchmark_gives_its_quantiles():
    x = torch.ones(64, device="cuda")
    times = triton.testing.do_bench(lambda: double[(1,)](x, x, 0, 64), quantiles=[0.2, 0.8])
    assert 0 < times[0] <= times[1]


@triton.jit
def matmul(a, b, out, K, TILE: tl.constexpr):
    row, column = tl.program_id(0) * TILE, tl.program_id(1) * TILE
    on_device = tl.make_tensor_descriptor(b, [K, K], [K, 1], [64, TILE])
    total = tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, K, 64):
        total = tl.dot(a.load([row, k]), on_device.load([k, column]), total)
    out.store([row, column], total.to(tl.float16))


@pytest.mark.parametrize("blocks_in_cluster", [1, 2])
def test_matmul_with_descriptors_from_host_and_device(blocks_in_cluster):
    triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))
    a, b = torch.randn(2, 256, 256, device="cuda", dtype=torch.float16)
    out = torch.empty_like(a)
    descriptors = TensorDescriptor.from_tensor(a, [128, 64]), b, TensorDescriptor.from_tensor(out, [128, 128])
    matmul[(2, 2)](*descriptors, 256, 128, num_ctas=blocks_in_cluster)
    assert_close(out, a @ b, atol=1e-2, rtol=1e-2)


@gluon.jit
def copy_through_shared(x, out, WAITS: gl.constexpr):
    places = gl.arange(0, 128, layout=gl.BlockedLayout([1], [32], [4], [0]))
    shared = gl.allocate_shared_memory(gl.float32, [128], gl.SwizzledSharedLayout(1, 1, 1, [0]))
    gl.nvidia.ampere.async_copy.async_load(shared, x + places)
    gl.nvidia.ampere.async_copy.commit_group()
    if WAITS:
        gl.nvidia.ampere.async_copy.wait_group(0)
    gl.store(out + places, shared.load(places.type.layout))  # SHARED


def test_gluon():
    x, out = torch.randn(128, device="cuda"), torch.empty(128, device="cuda")
    copy_through_shared[(1,)](x, out, True)
    assert_close(out, x)


def test_faulty_gluon_that_does_not_wait():
    """race at SHARED"""
    copy_through_shared[(1,)](torch.randn(128, device="cuda"), torch.empty(128, device="cuda"), False)


def test_compiled_function_and_its_gradient():
    def function(x):
        return (x.sin() * 2).softmax(-1)[:, 0].sum()

    x = torch.randn(8, 64, device="cuda", requires_grad=True)
    assert_close(*(torch.autograd.grad(each(x), x) for each in (torch.compile(function), function)))
