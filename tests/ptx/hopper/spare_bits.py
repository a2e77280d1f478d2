"""Record what an sm_90 GPU makes of each bit of a tensor map that belongs to no field.

    PYTHONPATH=tests python tests/ptx/hopper/spare_bits.py > tests/ptx/hopper/spare_bits.txt

A fault spoils the driver's context, so the copies run in a process that is replaced after each.
"""

import ctypes
import random
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import numpy as np
from ptx.hopper import tensor_copies

from fragprobe.ptx.tensor_map_bits import FIELDS, SIZE

CASES = [
    *tensor_copies.CASES["load"][:10],
    *tensor_copies.CASES["store"][:4],
    *tensor_copies.CASES["multicast"][:1],
    *tensor_copies.CASES["add"][:2],
]
IN_FIELDS = sum(field.put(0, field.most) for field in FIELDS.values())
CONTROL = 256
"""The lowest bit of globalDim[0], which shows that the card does see a flipped bit."""


def flips():
    """Each is a mask: the control, many bits at once, and then every spare bit alone."""
    rng = random.Random(0)
    yield 1 << CONTROL
    yield from (rng.getrandbits(4 * SIZE) << 4 * SIZE for _ in range(8))
    yield from (1 << bit for bit in range(8 * SIZE) if not IN_FIELDS >> bit & 1)
    yield from (rng.getrandbits(8 * SIZE) >> 68 << 68 & ~IN_FIELDS for _ in range(8))


def spell(mask):
    return f"bit {mask.bit_length() - 1}" if mask.bit_count() == 1 else f"{mask:#x}"


def flipped(encoded, mask):
    return (int.from_bytes(encoded, "little") ^ mask).to_bytes(SIZE, "little")


def call(function, *arguments):
    if status := getattr(ctypes.CDLL("libcuda.so.1"), function)(*arguments):
        raise RuntimeError(f"error {status}")


@cache
def open_device():
    context, name = ctypes.c_void_p(), ctypes.create_string_buffer(256)
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuDeviceGetName", name, len(name), 0)
    return name.value.decode()


class Kernels:
    def __init__(self, ptx):
        self._module, self._buffers = ctypes.c_void_p(), [ctypes.c_uint64() for _ in range(4)]
        call("cuModuleLoadData", ctypes.byref(self._module), ptx.encode())
        for buffer in self._buffers:
            call("cuMemAlloc_v2", ctypes.byref(buffer), ctypes.c_size_t(8 << 20))

    def launch(self, name, arrays, grid, block):
        kernel, pairs = ctypes.c_void_p(), list(zip(arrays, self._buffers, strict=True))
        call("cuModuleGetFunction", ctypes.byref(kernel), self._module, name.encode())
        for array, buffer in pairs:
            call(
                "cuMemcpyHtoD_v2",
                buffer,
                array.ctypes.data_as(ctypes.c_void_p),
                ctypes.c_size_t(array.nbytes),
            )
        parameters = (ctypes.c_void_p * 4)(*map(ctypes.addressof, self._buffers))
        call("cuLaunchKernel", kernel, grid, 1, 1, block, 1, 1, 0, None, parameters, None)
        call("cuCtxSynchronize")
        for array, buffer in pairs:
            call(
                "cuMemcpyDtoH_v2",
                array.ctypes.data_as(ctypes.c_void_p),
                buffer,
                ctypes.c_size_t(array.nbytes),
            )


loaded = cache(Kernels)


@cache
def changes(case, mask):
    encoded = flipped(tensor_copies.driver_encode(*case.encoding), mask)
    return tensor_copies.changes(case, loaded(case.ptx), encoded)


def outcome(mask):
    open_device()
    try:
        is_same = all(np.array_equal(changes(case, 0), changes(case, mask)) for case in CASES)
    except (RuntimeError, AssertionError) as error:
        return str(error)
    return "same" if is_same else "differs"


def main():
    worker = ProcessPoolExecutor(1)
    print(worker.submit(open_device).result())
    for mask in flips():
        result = worker.submit(outcome, mask).result()
        print(f"{spell(mask)}: {result}", flush=True)
        if result.startswith("error"):
            worker.shutdown()
            worker = ProcessPoolExecutor(1)


if __name__ == "__main__":
    main()
