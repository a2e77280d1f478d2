"""Choose, wait for and reset the device, and keep its limits and preferences."""

from fragprobe.kernel.runtime.calls import Int, Unsigned, answers
from fragprobe.kernel.runtime.captures import require_uncaptured
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.memory import Allocations, release
from fragprobe.kernel.runtime.properties import check_device
from fragprobe.kernel.runtime.status import Status, require

_MAP_HOST = 8  # cudaDeviceMapHost, which is always set
_SYNC_DEPTH = 3  # cudaLimitDevRuntimeSyncDepth, which sm_90 dropped


class _Preferences:
    def __init__(self) -> None:
        self.flags = 0
        self.limits = {0: 1024, 1: 8 << 20, 2: 8 << 20, _SYNC_DEPTH: 2, 4: 2048, 5: 64, 6: 0}
        """By cudaLimit. Kernels are not held to them."""


@answers("cudaRuntimeGetVersion", "cudaDriverGetVersion", "cuDriverGetVersion", needs_device=False)
def version(context: Context, out: int) -> None:
    context.host.write_int(out, context.version)


@answers("cudaGetDeviceCount", "cuDeviceGetCount", needs_device=False)
def device_count(context: Context, out: int) -> None:
    context.host.write_int(out, 1)


@answers("cudaGetDevice", "cudaChooseDevice", needs_device=False)
def get_device(context: Context, out: int) -> None:
    context.host.write_int(out, 0)


@answers("cuDeviceGet", needs_device=False)
def get_numbered_device(context: Context, out: int, ordinal: Int) -> None:
    check_device(ordinal)
    get_device(context, out)


@answers("cudaSetDevice", "cudaInitDevice", needs_device=False)
def set_device(context: Context, ordinal: Int) -> None:
    check_device(ordinal)
    context.contexts.use_primary(context.thread)


@answers("cudaDeviceCanAccessPeer", "cuDeviceCanAccessPeer", needs_device=False)
def can_access_peer(context: Context, out: int, device: Int, peer: Int) -> None:
    check_device(device)
    check_device(peer)
    context.host.write_int(out, False)


@answers("cudaDeviceSynchronize", "cudaThreadSynchronize", "cuCtxSynchronize", "cuCtxSynchronize_v2")
def synchronize(context: Context) -> None:
    require_uncaptured(context, None)
    context.synchronize()


@answers(
    *("cudaProfilerStart", "cudaProfilerStop", "cuProfilerStart", "cuProfilerStop"),
    *("cudaCtxResetPersistingL2Cache", "cuCtxResetPersistingL2Cache"),
    needs_device=False,
)
def hint(context: Context) -> None:
    """There is no profiler and no cache."""


@answers("cudaDeviceReset", "cudaThreadExit", needs_device=False)
def reset(context: Context) -> None:
    context.print_device_output()
    context.order.wait_for(None)
    for address in list(context.state(Allocations).types):
        release(context, address)
    for address in context.state(Allocations).registered:
        context.order.forget(address)
    context.modules.reset()
    context.reset()


@answers("cudaDeviceGetLimit", "cuCtxGetLimit")
def get_limit(context: Context, out: int, limit: Int) -> None:
    context.host.write_size(out, _limits(context, limit)[limit])


@answers("cudaDeviceSetLimit", "cuCtxSetLimit")
def set_limit(context: Context, limit: Int, value: int) -> None:
    _limits(context, limit)[limit] = value


@answers("cudaSetDeviceFlags")
def set_flags(context: Context, flags: Unsigned) -> None:
    require(flags < 256)
    context.state(_Preferences).flags = flags


@answers("cudaGetDeviceFlags")
def get_flags(context: Context, out: int) -> None:
    context.host.write_int(out, context.state(_Preferences).flags | _MAP_HOST)


def _limits(context: Context, limit: int) -> dict[int, int]:
    limits = context.state(_Preferences).limits
    require(limit in limits)
    require(limit != _SYNC_DEPTH or context.chip.number < 90, Status.UNSUPPORTED_LIMIT)
    return limits
