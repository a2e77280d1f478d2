"""How many blocks of a kernel fit on a multiprocessor, given how the program has split its L1 cache."""

from fragprobe.kernel.runtime.calls import Int, answers
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.modules import RegisteredKernel
from fragprobe.kernel.runtime.status import require

_PERCENT_SHARED = {0: 100, 1: 100, 2: 0, 3: 50}  # by cudaFuncCache: no preference, shared, L1, equal


class _DevicePreference:
    cache_config = 0


def carve_out(context: Context, kernel: RegisteredKernel) -> int:
    """The percentage of shared memory. The attribute overrides the kernel's cache config and the device's."""
    chosen = kernel.attributes.get("preferredShmemCarveout", -1)
    if chosen >= 0:
        return chosen
    return _PERCENT_SHARED[kernel.cache_config or context.state(_DevicePreference).cache_config]


def resident_blocks(context: Context, kernel: RegisteredKernel, threads: int, dynamic_shared: int) -> int:
    needs = kernel.resources
    return context.chip.blocks_per_multiprocessor(
        threads, needs.registers, needs.shared + dynamic_shared, needs.barriers, carve_out(context, kernel)
    )


@answers("cudaFuncSetCacheConfig", "cuFuncSetCacheConfig", "cuKernelSetCacheConfig")
def set_kernel_cache_config(context: Context, function: int, config: Int) -> None:
    kernel = context.modules.kernel(function)
    require(config in _PERCENT_SHARED)
    kernel.cache_config = config


@answers("cudaDeviceSetCacheConfig", "cuCtxSetCacheConfig")
def set_cache_config(context: Context, config: Int) -> None:
    require(config in _PERCENT_SHARED)
    context.state(_DevicePreference).cache_config = config


@answers("cudaDeviceGetCacheConfig", "cuCtxGetCacheConfig")
def get_cache_config(context: Context, out: int) -> None:
    context.host.write_int(out, context.state(_DevicePreference).cache_config)
