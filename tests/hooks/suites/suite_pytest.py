"""What the plugin does, with no library but ctypes."""

import contextlib
import ctypes

import pytest

cuda = ctypes.CDLL("libcuda.so.1")
PTX = """
.version 8.0
.target sm_80
.address_size 64
.file 1 "{file}"
.visible .entry count(.param .u64 out) {{
  .reg .b32 %thread;
  .reg .b64 %address;
  ld.param.u64 %address, [out];
  mov.u32 %thread, %tid.x;
  mad.wide.u32 %address, %thread, 4, %address;
  .loc 1 21 0
  st.global.u32 [%address], %thread;  // STORE
}}
"""


def count(threads):
    """Returns the status of the wait."""
    out, module, function = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    assert cuda.cudaMalloc(ctypes.byref(out), 128) == 0
    assert cuda.cuModuleLoadData(ctypes.byref(module), PTX.format(file=__file__).encode()) == 0
    assert cuda.cuModuleGetFunction(ctypes.byref(function), module, b"count") == 0
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(out))
    assert cuda.cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, 0, None, arguments, None) == 0
    return cuda.cudaDeviceSynchronize()


def test_a_right_kernel_passes():
    assert count(32) == 0


@pytest.mark.parametrize("threads", [33, 34])
def test_faulty_each_time_that_it_recurs(threads):
    """out-of-bounds at STORE"""
    assert count(threads) == 0


def test_the_device_works_after_a_fault():
    assert count(32) == 0


def test_faulty_even_if_the_test_hides_it():
    """out-of-bounds at STORE"""
    with contextlib.suppress(AssertionError):
        assert count(33) == 0


@pytest.mark.xfail
def test_faulty_even_if_it_is_expected_to_fail():
    """out-of-bounds at STORE"""
    assert count(33) == 0


def test_faulty_call_that_we_lack():
    """error at CALL

    fragprobe does not implement cudaIpcGetMemHandle.
    """
    cuda.cudaIpcGetMemHandle(None, None)  # CALL


def test_the_device_works_after_a_refusal():
    assert count(32) == 0
