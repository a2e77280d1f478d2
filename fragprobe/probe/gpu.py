"""The executor that runs cubins on a GPU, through pycuda."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from fragprobe.arch import Arch
from fragprobe.errors import BadInput, CannotMeasure, Unavailable
from fragprobe.toolchain.once import once

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_NO_DEVICE = 100  # CUDA_ERROR_NO_DEVICE
_MAJOR, _MINOR = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*


INSTALL_PYCUDA = (
    "It comes with the gpu extra (in the checkout: pip install '.[gpu]'). pip builds it from source, which "
    "needs g++, Python's headers and a system CUDA toolkit with nvcc on PATH, not the toolkit extra."
)


class Gpu:
    name = "gpu"

    def __init__(self, ordinal: int = 0) -> None:
        self._ordinal = ordinal
        self.device, number = _describe(ordinal)
        self.arch = Arch(number, chip=self.device)

    def refusal(self, arch: Arch) -> str | None:
        if arch.number == self.arch.number:
            return None
        return (
            f"{self.device} is {self.arch}, and cannot speak for {arch}: the driver would recompile the "
            f"probe and show {self.arch}'s layout. Use --source emulator."
        )

    def prepare(self) -> None:
        with self.current():
            pass

    def load(self, cubin: bytes) -> GpuKernels:
        return GpuKernels(self, cubin)

    @once
    def driver(self) -> Any:
        try:
            import pycuda.driver
        except ModuleNotFoundError as error:
            raise Unavailable(f"{error.name} is not installed. {INSTALL_PYCUDA}") from None
        except Exception as error:  # an extension built for another driver or numpy fails in many ways
            raise CannotMeasure(f"pycuda does not load: {error}. Reinstall it beside this driver.") from None
        return pycuda.driver

    @once
    def _context(self) -> Any:
        self.driver.init()
        return self.driver.Device(self._ordinal).retain_primary_context()

    @contextmanager
    def current(self) -> Iterator[Any]:
        """Make the device's context current, and the driver's failures ours."""
        driver = self.driver
        try:
            self._context.push()
            try:
                yield driver
            finally:
                self._context.pop()
        except driver.Error as error:
            raise CannotMeasure(
                f"{self.device} could not run the kernel: {error}. "
                "Check that the GPU is free, and that the driver is as new as the toolkit."
            ) from None


class GpuKernels:
    def __init__(self, gpu: Gpu, cubin: bytes) -> None:
        self._gpu, self._cubin = gpu, cubin
        self._module: Any = None  # loaded at the first launch, since a context belongs to one thread

    def launch(
        self,
        kernel: str,
        args: Sequence[NDArray[Any] | np.generic],
        *,
        grid: int = 1,
        block: int | tuple[int, int, int] = 32,
    ) -> None:
        import numpy as np

        with self._gpu.current() as driver:
            if self._module is None:
                self._module = driver.module_from_buffer(self._cubin)
            passed: list[Any] = [
                driver.to_device(arg) if isinstance(arg, np.ndarray) else arg for arg in args
            ]
            shape = (block, 1, 1) if isinstance(block, int) else tuple(block)
            self._module.get_function(kernel)(*passed, grid=(grid, 1), block=shape)
            driver.Context.synchronize()
            for arg, memory in zip(args, passed, strict=True):
                if isinstance(arg, np.ndarray):
                    if arg.flags.writeable:
                        driver.memcpy_dtoh(arg, memory)
                    memory.free()


def _describe(ordinal: int) -> tuple[str, int]:
    """A device's name and architecture, from the driver itself: a cached answer should not load pycuda."""
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise Unavailable(
            "No NVIDIA driver was found (libcuda.so.1). Install one to measure on a GPU."
        ) from None
    if hasattr(cuda, "fragprobe_enter"):
        raise Unavailable(
            "Under fragprobe exec, the GPU is only fragprobe's stand-in, which can measure nothing."
        )
    count, device, major, minor = (ctypes.c_int() for _ in range(4))
    status = cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count))
    if status == _NO_DEVICE:
        raise Unavailable("The driver sees no GPU. Check CUDA_VISIBLE_DEVICES, or choose another --source.")
    if status:
        raise CannotMeasure(f"The NVIDIA driver does not start (CUDA error {status}). Check nvidia-smi.")
    if ordinal >= count.value:
        raise BadInput(f"There is no device {ordinal}: the highest is {count.value - 1}.")
    name = ctypes.create_string_buffer(256)
    cuda.cuDeviceGet(ctypes.byref(device), ordinal)
    cuda.cuDeviceGetName(name, len(name), device)
    cuda.cuDeviceGetAttribute(ctypes.byref(major), _MAJOR, device)
    cuda.cuDeviceGetAttribute(ctypes.byref(minor), _MINOR, device)
    return name.value.decode(), 10 * major.value + minor.value
