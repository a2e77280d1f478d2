import numpy as np
import pytest
from numba import cuda, float32

pytestmark = pytest.mark.filterwarnings("ignore:Grid size")

VALUES = np.arange(64, dtype=np.float32)


@cuda.jit(device=True)
def put(out, place, value):
    out[place] = value  # STORE


@cuda.jit(cache=True)
def count(out):
    put(out, cuda.grid(1), cuda.grid(1))


@cuda.jit(lto=False)
def reverse(values, waits):
    tile, place = cuda.shared.array(64, float32), cuda.threadIdx.x
    tile[place] = values[place]
    if waits:
        cuda.syncthreads()
    values[place] = tile[63 - place]  # READ


@cuda.jit
def add_up(total, values):
    cuda.atomic.add(total, 0, values[cuda.grid(1)])  # ADD


@cuda.jit
def reverse_across_blocks(values):
    value = values[63 - cuda.grid(1)]
    cuda.cg.this_grid().sync()
    values[cuda.grid(1)] = value


HALVE = b"""extern "C" __device__ int halve(float *out, float x) { return *out = x / 2, 0; }"""
halve = cuda.declare_device("halve", "float32(float32)", link=[cuda.CUSource(HALVE)])


@cuda.jit
def halve_all(values):
    values[cuda.grid(1)] = halve(values[cuda.grid(1)])


def test_cuda_source_is_linked_in():
    values = cuda.to_device(VALUES)
    halve_all[2, 32](values)
    assert (values.copy_to_host() == VALUES / 2).all()


def test_a_kernel_calls_a_device_function():
    out = cuda.device_array(64, np.float32)
    count[2, 32](out)
    assert (out.copy_to_host() == VALUES).all()


def test_shared_memory_on_a_stream_with_pinned_memory():
    stream, pinned = cuda.stream(), cuda.pinned_array(64, np.float32)
    values = cuda.to_device(VALUES, stream)
    reverse[1, 64, stream](values, True)
    values.copy_to_host(pinned, stream)
    stream.synchronize()
    assert (pinned == VALUES[::-1]).all()


def test_atomics_on_managed_memory():
    total = cuda.managed_array(1, np.float32)
    total[0] = 0
    add_up[2, 32](total, cuda.to_device(VALUES))
    cuda.synchronize()
    assert total[0] == VALUES.sum()


def test_the_grid_waits_for_itself():
    values = cuda.to_device(VALUES)
    reverse_across_blocks[2, 32](values)
    assert (values.copy_to_host() == VALUES[::-1]).all()


def test_faulty_overrun():
    """out-of-bounds at STORE"""
    count[2, 32](cuda.device_array(63, np.float32))


def test_faulty_barrier():
    """race at READ"""
    reverse[1, 64](cuda.to_device(VALUES), False)


def test_faulty_use_of_an_unwritten_array():
    """uninitialized at ADD"""
    total = cuda.to_device(VALUES[:1])
    add_up[2, 32](total, cuda.device_array(64, np.float32))
    total.copy_to_host()
