"""What a program can ask or set about a kernel: its attributes and its occupancy."""

import struct
from math import prod

from fragprobe.kernel.runtime import chips
from fragprobe.kernel.runtime.calls import Int, Steps, answers
from fragprobe.kernel.runtime.channel import HostCall, HostField
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.errors import lacking_attribute
from fragprobe.kernel.runtime.launches import cluster_of, max_cluster_size, read_attributes
from fragprobe.kernel.runtime.modules import RegisteredKernel
from fragprobe.kernel.runtime.occupancy import carve_out, resident_blocks
from fragprobe.kernel.runtime.status import Status, require
from fragprobe.ptx.types import WARP

_CONFIG = struct.Struct("=3II4x8xQI")
"""Of a launch, after its grid: its block, its shared memory, and its attributes."""
_GRID_SIZE = 12
# By cudaFuncAttribute, which has the numbers of the driver's CUfunction_attribute.
_FIXED = {
    0: "maxThreadsPerBlock",
    1: "sharedSizeBytes",
    2: "constSizeBytes",
    3: "localSizeBytes",
    4: "numRegs",
    5: "ptxVersion",
    6: "binaryVersion",
    7: "cacheModeCA",
    10: "clusterDimMustBeSet",
}
_SETTABLE = {
    8: "maxDynamicSharedSizeBytes",
    9: "preferredShmemCarveout",
    11: "requiredClusterWidth",
    12: "requiredClusterHeight",
    13: "requiredClusterDepth",
    14: "nonPortableClusterSizeAllowed",
    15: "clusterSchedulingPolicyPreference",
}
_SHARED_MEMORY_MODE, _OVERSIZED = 17, (3, 4)


@answers("cudaFuncGetAttributes")
def get_attributes(context: Context, function: int, **fields: HostField) -> None:
    context.host.write_fields(fields, _attributes(context, function))


@answers("cuFuncGetAttribute", "cuKernelGetAttribute", needs_device=False)
def get_attribute(context: Context, out: int, attribute: Int, function: int) -> None:
    values = _attributes(context, function)
    require(attribute in _FIXED | _SETTABLE)
    context.host.write_int(out, values[(_FIXED | _SETTABLE)[attribute]])


@answers("cuFuncGetName", "cuKernelGetName", "cudaFuncGetName", needs_device=False)
def get_name(context: Context, out: int, function: int) -> None:
    context.host.write_size(out, context.host.keep_text(context.modules.kernel(function).function.name))


@answers("cuFuncGetParamInfo", "cuKernelGetParamInfo", "cudaFuncGetParamInfo", needs_device=False)
def get_parameter(context: Context, function: int, index: int, offset_out: int, size_out: int) -> None:
    offsets = context.runner.device.kernel(context.modules.kernel(function).function).parameter_offsets
    require(index < len(offsets))
    parameter, offset = list(offsets.items())[index]
    context.host.write_sizes((offset_out, size_out), (offset, parameter.size))


def _attributes(context: Context, function: int) -> dict[str, int]:
    kernel = context.modules.kernel(function)
    variables = kernel.function.module.variables.values()
    width, height, depth = kernel.required_cluster or (0, 0, 0)
    values = {
        "sharedSizeBytes": kernel.resources.shared,
        "constSizeBytes": sum(each.size for each in variables if each.space == "const"),
        "localSizeBytes": kernel.resources.local,
        "maxThreadsPerBlock": kernel.max_threads,
        "numRegs": kernel.resources.registers,
        "cacheModeCA": 0,
        "ptxVersion": int(kernel.function.module.target[3:].rstrip("af")),
        "binaryVersion": context.chip.number,
        "maxDynamicSharedSizeBytes": kernel.max_dynamic_shared,
        "preferredShmemCarveout": -1,
        "clusterDimMustBeSet": "explicitcluster" in kernel.function.directives,
        "requiredClusterWidth": width,
        "requiredClusterHeight": height,
        "requiredClusterDepth": depth,
        "clusterSchedulingPolicyPreference": 0,
        "nonPortableClusterSizeAllowed": 0,
    }
    return values | kernel.attributes


@answers("cuKernelSetAttribute", needs_device=False)
def set_kernel_attribute(context: Context, attribute: Int, value: Int, function: int) -> None:
    set_attribute(context, function, attribute, value)


@answers("cudaFuncSetAttribute", "cuFuncSetAttribute", "cudaKernelSetAttributeForDevice")
def set_attribute(context: Context, function: int, attribute: Int, value: Int) -> None:
    kernel = context.modules.kernel(function)
    is_oversized = attribute == _SHARED_MEMORY_MODE and value in _OVERSIZED
    require(not is_oversized, reason="the device has no oversized shared memory")
    if attribute > max(_SETTABLE):  # a newer driver may take it
        raise lacking_attribute(context, "function", "cudaFuncAttribute", attribute)
    require(attribute in _SETTABLE)
    name = _SETTABLE[attribute]
    if name == "maxDynamicSharedSizeBytes":
        most = context.chip.shared_per_block - kernel.resources.shared
        reason = f"it asks for {value:,} bytes of dynamic shared memory, and the limit is {most:,}"
        require(0 <= value <= most, reason=reason)
    elif name == "clusterSchedulingPolicyPreference":
        require(0 <= value <= 2)
    elif name == "preferredShmemCarveout":
        require(-1 <= value <= 100)
    elif name.startswith("requiredCluster"):
        require(value >= 0 and not kernel.directive("reqnctapercluster"))
    if kernel.attributes.get(name) != value:
        kernel.attributes[name] = value
        kernel.accepted_shapes.clear()


@answers("cudaFuncSetSharedMemConfig", "cuFuncSetSharedMemConfig", "cuFuncLoad")
def set_preference(context: Context, function: int) -> None:
    """This changes only speed."""
    context.modules.kernel(function)


@answers("cuFuncSetBlockShape")
def set_block_shape(context: Context, function: int, x: Int, y: Int, z: Int) -> None:
    """pycuda calls it before cuLaunchKernel.

    Only cuLaunchGrid and its like would use it, and we lack them.
    """
    context.modules.kernel(function)
    require(all(0 < size <= most for size, most in zip((x, y, z), chips.MAX_BLOCK, strict=True)))
    require(x * y * z <= chips.MAX_THREADS)


@answers(
    *(
        "cudaOccupancyMaxActiveBlocksPerMultiprocessor",
        "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
    ),
    *("cuOccupancyMaxActiveBlocksPerMultiprocessor", "cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags"),
)
def active_blocks(context: Context, out: int, function: int, threads: Int, shared: int) -> None:
    context.host.write_int(out, _blocks(context, context.modules.kernel(function), threads, shared))


@answers("cuOccupancyMaxPotentialBlockSize", "cuOccupancyMaxPotentialBlockSizeWithFlags")
def best_block(
    context: Context, grid_out: int, block_out: int, function: int, shared_of: int, shared: int, limit: Int
) -> Steps:
    """The largest of those that put the most threads on a multiprocessor."""
    kernel, best = context.modules.kernel(function), (0, 0, 0)
    require(limit >= 0)
    limit = min(limit or kernel.max_threads, kernel.max_threads)
    for threads in (limit, *range((limit - 1) // WARP * WARP, 0, -WARP)):
        blocks = _blocks(
            context, kernel, threads, (yield HostCall(shared_of, threads)) if shared_of else shared
        )
        best = max(best, (blocks * threads, threads * bool(blocks), blocks))
    context.host.write_int(grid_out, best[2] * context.chip.multiprocessors)
    context.host.write_int(block_out, best[1])


@answers("cudaOccupancyAvailableDynamicSMemPerBlock", "cuOccupancyAvailableDynamicSMemPerBlock")
def available_shared(context: Context, out: int, function: int, blocks: Int, threads: Int) -> None:
    kernel, chip = context.modules.kernel(function), context.chip
    require(0 < blocks <= _blocks(context, kernel, threads, 0))
    least = kernel.resources.shared + chip.reserved_shared
    room = chip.shared if blocks == 1 else chip.shared_at(carve_out(context, kernel), least)
    # Like the real runtime, this overlooks the bytes that each block has reserved.
    share = room // blocks // 128 * 128 - kernel.resources.shared
    context.host.write_size(out, min(share, kernel.max_dynamic_shared))


@answers("cudaOccupancyMaxActiveClusters", "cuOccupancyMaxActiveClusters")
def active_clusters(context: Context, out: int, function: int, config: int) -> None:
    """On a GPU it can be fewer, since a cluster must lie within one group of multiprocessors."""
    *block, shared, attributes, count = _CONFIG.unpack(context.host.read(config + _GRID_SIZE, _CONFIG.size))
    kernel = context.modules.kernel(function)
    require(context.chip.max_cluster, Status.NOT_SUPPORTED)
    cluster = cluster_of(context, kernel, read_attributes(context, attributes, count).cluster)
    require(cluster, Status.INVALID_CLUSTER_SIZE)
    clusters = max(1, context.chip.multiprocessors // prod(cluster or ()))
    context.host.write_int(out, clusters * _blocks(context, kernel, prod(block), shared))


@answers("cudaOccupancyMaxPotentialClusterSize", "cuOccupancyMaxPotentialClusterSize")
def potential_cluster(context: Context, out: int, function: int) -> None:
    kernel = context.modules.kernel(function)
    require(context.chip.max_cluster, Status.NOT_SUPPORTED)
    required = kernel.required_cluster
    context.host.write_int(out, prod(required) if required else max_cluster_size(context, kernel))


def _blocks(context: Context, kernel: RegisteredKernel, threads: int, shared: int) -> int:
    require(threads > 0)
    if threads > chips.MAX_THREADS or shared > kernel.max_dynamic_shared:
        return 0
    return resident_blocks(context, kernel, threads, shared)
