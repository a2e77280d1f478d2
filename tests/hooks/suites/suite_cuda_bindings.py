"""NVIDIA's own bindings, and cuda.core on top of them."""

import ctypes
import inspect

import numpy as np
from cuda.bindings import driver, nvrtc, runtime
from cuda.core import Device, LaunchConfig, Program, ProgramOptions, launch

LINE = inspect.currentframe().f_lineno + 2
SOURCE = f"""#line {LINE} "{__file__}"
extern "C" __global__ void count(int *out) {{
  out[threadIdx.x] = threadIdx.x;  // STORE
}}
"""


def checked(answer):
    status, *results = answer
    assert status == 0
    return results[0] if results else None


def read(address, count):
    values = np.empty(count, np.int32)
    checked(runtime.cudaMemcpy(values, address, values.nbytes, runtime.cudaMemcpyKind.cudaMemcpyDeviceToHost))
    return values.tolist()


def count(threads):
    properties = checked(runtime.cudaGetDeviceProperties(0))
    program = checked(nvrtc.nvrtcCreateProgram(SOURCE.encode(), b"count.cu", 0, [], []))
    checked(nvrtc.nvrtcCompileProgram(program, 1, [b"-arch=sm_%d%d" % (properties.major, properties.minor)]))
    cubin = bytearray(checked(nvrtc.nvrtcGetCUBINSize(program)))
    checked(nvrtc.nvrtcGetCUBIN(program, cubin))
    out = checked(runtime.cudaMalloc(128))
    kernel = checked(driver.cuModuleGetFunction(checked(driver.cuModuleLoadData(bytes(cubin))), b"count"))
    checked(driver.cuLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, 0, 0, ((out,), (ctypes.c_void_p,)), 0))
    return read(out, 32)


def count_with_core(threads):
    device = Device()
    device.set_current()
    stream = device.create_stream()
    code = Program(SOURCE, "c++", ProgramOptions(arch=f"sm_{device.arch}")).compile("cubin")
    out = device.allocate(128, stream=stream)
    launch(stream, LaunchConfig(grid=1, block=threads), code.get_kernel("count"), out)
    stream.sync()
    return read(int(out.handle), 32)


def test_the_runtime_the_driver_and_nvrtc_work_together():
    assert count(32) == list(range(32))


def test_faulty_kernel_from_nvrtc():
    """out-of-bounds at STORE"""
    count(33)


def test_core_compiles_and_launches():
    assert count_with_core(32) == list(range(32))


def test_faulty_kernel_from_core():
    """out-of-bounds at STORE"""
    count_with_core(33)
