import numpy as np
import pycuda.autoinit  # noqa: F401
import pytest
from pycuda import driver, gpuarray
from pycuda.compiler import SourceModule
from pycuda.tools import DeviceMemoryPool

VALUES = np.arange(64, dtype=np.float32)
SOURCE = """
__global__ void count(float *out) {
  out[threadIdx.x] = threadIdx.x %% %(size)d;  // STORE
}

__global__ void reverse(float *values, int waits) {
  __shared__ float tile[%(size)d];
  tile[threadIdx.x] = values[threadIdx.x];
  if (waits) __syncthreads();
  values[threadIdx.x] = tile[%(size)d - 1 - threadIdx.x];  // READ
}
"""


@pytest.fixture(scope="module")
def run():
    module = SourceModule(SOURCE % {"size": 64})
    return lambda name, *arguments, **more: module.get_function(name)(*arguments, block=(64, 1, 1), **more)


def test_a_kernel_writes_an_array_of_the_host(run):
    out = np.empty(64, np.float32)
    run("count", driver.Out(out))
    assert (out == VALUES).all()


def test_shared_memory_on_a_stream_with_pinned_memory(run):
    stream, pinned = driver.Stream(), driver.pagelocked_empty(64, np.float32)
    values = gpuarray.to_gpu(VALUES)
    run("reverse", values, np.int32(1), stream=stream)
    values.get_async(stream, pinned)
    stream.synchronize()
    assert (pinned == VALUES[::-1]).all()


def test_gpuarray_reduces():
    assert gpuarray.sum(gpuarray.to_gpu(VALUES)).get() == VALUES.sum()


def test_a_context_lives_until_its_last_user_detaches():
    context = driver.Device(0).make_context()
    driver.Context.attach().detach()
    values = gpuarray.to_gpu(VALUES)
    copy = gpuarray.empty_like(values)
    driver.memcpy_peer(copy.gpudata, values.gpudata, values.nbytes, context, context)
    assert (copy.get() == VALUES).all()
    del values, copy
    context.detach()


def test_faulty_overrun_within_what_a_pool_would_round_up(run):
    """out-of-bounds at STORE"""
    run("count", gpuarray.empty(63, np.float32, DeviceMemoryPool().allocate))


def test_faulty_barrier(run):
    """race at READ"""
    run("reverse", gpuarray.to_gpu(VALUES), np.int32(0))


def test_faulty_use_of_an_unwritten_array(run):
    """uninitialized at READ"""
    values = gpuarray.empty(64, np.float32)
    run("reverse", values, np.int32(1))
    values.get()
