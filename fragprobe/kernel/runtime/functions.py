"""What a program can ask or set about a kernel: its attributes and its occupancy."""

from math import prod

from fragprobe.kernel.runtime import chips
from fragprobe.kernel.runtime.calls import answers
from fragprobe.kernel.runtime.channel import HostField
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.errors import lacking_attribute
from fragprobe.kernel.runtime.launches import cluster_of, max_cluster_size
from fragprobe.kernel.runtime.modules import RegisteredKernel
from fragprobe.kernel.runtime.occupancy import carve_out, resident_blocks
from fragprobe.kernel.runtime.status import Status, require
from fragprobe.machine.launch import Dim3

# By cudaFuncAttribute.
_SETTABLE = {
    8: "maxDynamicSharedSizeBytes",
    9: "preferredShmemCarveout",
    11: "requiredClusterWidth",
    12: "requiredClusterHeight",
    13: "requiredClusterDepth",
    14: "nonPortableClusterSizeAllowed",
    15: "clusterSchedulingPolicyPreference",
}


@answers("cudaFuncGetAttributes")
def get_attributes(context: Context, function: int, **fields: HostField) -> None:
    kernel = context.modules.kernel(function)
    variables = kernel.function.module.variables.values()
    width, height, depth = kernel.required_cluster or (0, 0, 0)
    values = {
        "sharedSizeBytes": kernel.resources.shared,
        "constSizeBytes": sum(each.size for each in variables if each.space == "const"),
        "localSizeBytes": kernel.resources.local,
        "maxThreadsPerBlock": kernel.max_threads,
        "numRegs": kernel.resources.registers,
        "ptxVersion": context.chip.number,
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
    context.host.write_fields(fields, values | kernel.attributes)


@answers("cudaFuncSetAttribute")
def set_attribute(context: Context, function: int, attribute: int, value: int) -> None:
    kernel = context.modules.kernel(function)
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


@answers("cudaFuncSetSharedMemConfig")
def set_preference(context: Context, function: int) -> None:
    """This changes only speed."""
    context.modules.kernel(function)


@answers("cudaOccupancyMaxActiveBlocksPerMultiprocessor")
def active_blocks(context: Context, out: int, function: int, threads: int, shared: int) -> None:
    context.host.write_int(out, _blocks(context, context.modules.kernel(function), threads, shared))


@answers("cudaOccupancyAvailableDynamicSMemPerBlock")
def available_shared(context: Context, out: int, function: int, blocks: int, threads: int) -> None:
    kernel, chip = context.modules.kernel(function), context.chip
    require(0 < blocks <= _blocks(context, kernel, threads, 0))
    least = kernel.resources.shared + chip.reserved_shared
    room = chip.shared if blocks == 1 else chip.shared_at(carve_out(context, kernel), least)
    # Like the real runtime, this overlooks the bytes that each block has reserved.
    share = room // blocks // 128 * 128 - kernel.resources.shared
    context.host.write_size(out, min(share, kernel.max_dynamic_shared))


@answers("cudaOccupancyMaxActiveClusters")
def active_clusters(context: Context, out: int, function: int, block: Dim3, shared: int, asked: Dim3) -> None:
    """On a GPU it can be fewer, since a cluster must lie within one group of multiprocessors."""
    kernel = context.modules.kernel(function)
    require(context.chip.max_cluster, Status.NOT_SUPPORTED)
    cluster = cluster_of(context, kernel, asked)
    require(cluster, Status.INVALID_CLUSTER_SIZE)
    clusters = max(1, context.chip.multiprocessors // prod(cluster or ()))
    context.host.write_int(out, clusters * _blocks(context, kernel, prod(block), shared))


@answers("cudaOccupancyMaxPotentialClusterSize")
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
