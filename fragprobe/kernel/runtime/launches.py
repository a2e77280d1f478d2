"""Check a launch against the limits of the architecture and of the kernel, and run it."""

import struct
from dataclasses import dataclass, replace
from functools import partial
from math import prod

from fragprobe.kernel.runtime import chips
from fragprobe.kernel.runtime.calls import answers
from fragprobe.kernel.runtime.captures import submit
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.errors import lacking_attribute
from fragprobe.kernel.runtime.memory import Allocations, count_host_memory_as_written
from fragprobe.kernel.runtime.modules import RegisteredKernel
from fragprobe.kernel.runtime.occupancy import resident_blocks
from fragprobe.kernel.runtime.order.clocks import Stream
from fragprobe.kernel.runtime.status import Refusal, Status, of_the_driver, require
from fragprobe.kernel.runtime.streams import owner_of, record_early_event, stream_of
from fragprobe.machine.launch import Dim3, Launch
from fragprobe.ptx.errors import CannotRun, Finding
from fragprobe.ptx.kernel import Kernel

_GRID_WORKSPACE = 8  # a size and a barrier
_REMEMBERED_SHAPES = 256
_FIRST_WITH_OVERLAP = 90  # older chips ignore a launch's programmatic attribute
# The cudaLaunchAttributeIDs that cannot change a result when kernels run one after the other.
_HINTS = {0, 1, 3, 5, 8, 9, 10, 11, 14, 16}
_ATTRIBUTE = struct.Struct("i4x64s")
_COOPERATIVE, _CLUSTER, _PROGRAMMATIC, _PROGRAMMATIC_EVENT, _START_EVENT = 2, 4, 6, 7, 12
_BUFFER, _BUFFER_SIZE = 1, 2  # the keys in the driver's `extra`


@dataclass
class Attributes:
    cluster: Dim3 = (0, 0, 0)
    is_cooperative: bool = False
    is_programmatic: bool = False
    events: tuple[tuple[int, bool], ...] = ()
    """That the launch triggers, each with whether it is programmatic."""


def read_attributes(context: Context, start: int, count: int) -> Attributes:
    found = Attributes()
    for kind, value in _ATTRIBUTE.iter_unpack(context.host.read(start, count * _ATTRIBUTE.size)):
        if kind == _CLUSTER:
            found.cluster = struct.unpack_from("3I", value)
        elif kind == _COOPERATIVE:
            found.is_cooperative = any(value[:4])
        elif kind == _PROGRAMMATIC:
            found.is_programmatic = any(value[:4]) and context.chip.number >= _FIRST_WITH_OVERLAP
        elif kind in (_PROGRAMMATIC_EVENT, _START_EVENT):
            found.events += ((int.from_bytes(value[:8], "little"), kind == _PROGRAMMATIC_EVENT),)
        elif kind not in _HINTS:
            raise lacking_attribute(context, "launch", "cudaLaunchAttribute", kind)
    return found


@answers(
    *("cudaLaunchKernel", "__cudaLaunchKernel", "cudaLaunchKernelExC", "cudaLaunchCooperativeKernel"),
    *("cuLaunchKernel", "cuLaunchKernelEx", "cuLaunchCooperativeKernel"),
)
def launch(
    context: Context,
    function: int,
    grid: Dim3,
    block: Dim3,
    arguments: int,
    shared: int,
    handle: int,
    attributes_at: int,
    attribute_count: int,
    is_cooperative: int,
    extra: int,
    has_chevrons: int,
) -> None:
    def run(stream: Stream) -> None:
        if not context.fault:  # a GPU runs nothing after a kernel has failed
            accepted = Launch(kernel, grid, block, parameters, shared, cluster)
            accepted.entry_registers = registered.resources.registers * registered.resources.has_setmaxnreg
            accepted.occupancy = partial(resident_blocks, context, registered, prod(block), shared)
            accepted.serialises_wgmma = partial(registered.code.serialises_wgmma, kernel.name)
            accepted.python_lines = lambda: context.code.python_lines(context.host.stack())
            _run(context, accepted, stream, attributes)

    attributes = read_attributes(context, attributes_at, attribute_count) if attribute_count else Attributes()
    attributes.is_cooperative |= bool(is_cooperative)
    try:
        context.contexts.require_no_fork()
        registered = context.modules.kernel(function)
        stream = stream_of(context, handle)
        if bound := context.modules.functions.get(function):
            reason = "its function belongs to another context than the one that it is launched in"
            require(bound.owner == owner_of(context, handle), Status.INVALID_HANDLE, reason)
        cluster = _check_shape(context, registered, grid, block, shared, attributes.cluster)
        if attributes.is_cooperative:
            _check_all_blocks_fit(context, registered, grid, block, shared, cluster)
        kernel = context.runner.device.kernel(registered.function)
        require(not (arguments and extra), reason="it has its arguments in both forms")
        parameters = context.host.attachment or _read_parameters(context, kernel, arguments, extra)
        submit(context, stream, "kernel", run)
    except Refusal as refusal:
        if context.call_name.startswith("cuL") and isinstance(refusal.status, Status):
            refusal.status = of_the_driver(refusal.status)
        context.record_failure(refusal, context.modules.name(function), bool(has_chevrons))
        context.result.refused_launches += 1
        raise
    for event, is_programmatic in attributes.events:
        record_early_event(context, event, handle, is_programmatic)


@answers("describeParameters", needs_device=False)
def describe_parameters(context: Context, function: int, out: int, most_count: int, most_size: int) -> None:
    """So that later launches can bring their parameters with them. See `Signature` in launches.cpp."""
    kernel = context.runner.device.kernel(context.modules.kernel(function).function)
    offsets = kernel.parameter_offsets
    if len(offsets) <= most_count and kernel.parameter_size <= most_size:
        pairs = [(kernel.parameter_size, len(offsets)), *((at, each.size) for each, at in offsets.items())]
        context.host.write(out, b"".join(struct.pack("2H", *pair) for pair in pairs))


@answers("__cudaPopCallConfiguration")
def no_configuration(context: Context) -> None:
    raise Refusal(Status.MISSING_CONFIGURATION)


def cluster_of(context: Context, kernel: RegisteredKernel, asked: Dim3) -> Dim3 | None:
    """The size that the launch or the kernel asks for, if it is legal."""
    invalid, required = Status.INVALID_CLUSTER_SIZE, kernel.required_cluster
    cluster = asked if any(asked) else required
    if cluster is None:
        must_be_set = "explicitcluster" in kernel.function.directives
        require(not must_be_set, invalid, "the kernel needs a cluster size")
        return None
    if not context.chip.max_cluster:
        require(prod(cluster) == 1, invalid, "clusters need sm_90 or later")
        return None
    require(
        required in (None, cluster), invalid, f"its cluster is {cluster}, and the kernel requires {required}"
    )
    limit = max_cluster_size(context, kernel)
    require(0 < prod(cluster) <= limit, invalid, f"its cluster is {cluster}, and the limit is {limit} blocks")
    return cluster


def max_cluster_size(context: Context, kernel: RegisteredKernel) -> int:
    allows_more = kernel.attributes.get("nonPortableClusterSizeAllowed")
    limit = context.chip.max_cluster if allows_more else chips.PORTABLE_CLUSTER
    return min([limit, *kernel.function.directives.get("maxclusterrank", ())])


def _check_shape(
    context: Context, kernel: RegisteredKernel, grid: Dim3, block: Dim3, shared: int, asked_cluster: Dim3
) -> Dim3 | None:
    """Returns the cluster."""
    _check_within(context, "grid", grid, chips.MAX_GRID)
    shape, accepted = (block, shared, asked_cluster), kernel.accepted_shapes
    if shape not in accepted:
        _check_block(context, block)
        _check_resources(context, kernel, block, shared)
        if len(accepted) == _REMEMBERED_SHAPES:
            accepted.clear()
        accepted[shape] = cluster_of(context, kernel, asked_cluster)
    if cluster := accepted[shape]:
        _check_clusters_fill_the_grid(grid, cluster)
    return cluster


def _check_within(context: Context, name: str, sizes: Dim3, limits: Dim3) -> None:
    if not (0 < sizes[0] <= limits[0] and 0 < sizes[1] <= limits[1] and 0 < sizes[2] <= limits[2]):
        raise _bad_size(context, f"its {name} is {sizes}, and must be from (1, 1, 1) to {limits}")


def _check_block(context: Context, block: Dim3) -> None:
    _check_within(context, "block", block, chips.MAX_BLOCK)
    if (threads := prod(block)) > chips.MAX_THREADS:
        raise _bad_size(context, f"its block has {threads:,} threads, and the limit is {chips.MAX_THREADS:,}")


def _bad_size(context: Context, reason: str) -> Refusal:
    return Refusal(Status.INVALID_VALUE if context.version >= 13000 else Status.INVALID_CONFIGURATION, reason)


def _check_resources(context: Context, kernel: RegisteredKernel, block: Dim3, shared: int) -> None:
    threads, registers = prod(block), kernel.resources.registers
    require(
        threads <= kernel.launch_bound,
        reason=f"its block has {threads:,} threads, and __launch_bounds__ allows {kernel.launch_bound:,}",
    )
    required = kernel.directive("reqntid")
    require(required in (None, block), reason=f"its block is {block}, and the kernel requires {required}")
    require(
        threads <= kernel.max_threads,
        Status.OUT_OF_RESOURCES,
        f"its block has {threads:,} threads, and only {kernel.max_threads} fit at {registers} registers each",
    )
    most = context.chip.shared_per_block - kernel.resources.shared
    require(
        shared <= kernel.max_dynamic_shared,
        reason=f"it asks for {shared:,} bytes of dynamic shared memory, and the kernel may have "
        f"{kernel.max_dynamic_shared:,}. On {context.result.arch}, cudaFuncSetAttribute allows {most:,}",
    )


def _check_clusters_fill_the_grid(grid: Dim3, cluster: Dim3) -> None:
    if any(size % part for size, part in zip(grid, cluster, strict=True)):
        raise Refusal(Status.INVALID_CLUSTER_SIZE, f"its grid {grid} is no multiple of its cluster {cluster}")


def _check_all_blocks_fit(
    context: Context, kernel: RegisteredKernel, grid: Dim3, block: Dim3, shared: int, cluster: Dim3 | None
) -> None:
    multiprocessors = max(context.chip.multiprocessors, prod(cluster or ()))  # one cluster always fits
    room = resident_blocks(context, kernel, prod(block), shared) * multiprocessors
    reason = f"its {prod(grid):,} blocks must all run at once, and only {room:,} fit"
    require(prod(grid) <= room, Status.COOPERATIVE_TOO_LARGE, reason)


def _read_parameters(context: Context, kernel: Kernel, arguments: int, extra: int) -> bytes:
    if extra:
        return _read_packed_parameters(context, kernel, extra)
    offsets, packed = kernel.parameter_offsets, bytearray(kernel.parameter_size)
    require(arguments or not offsets, reason="it has no arguments")
    pointers = context.host.read_numbers(arguments, len(offsets))
    for (parameter, offset), pointer in zip(offsets.items(), pointers, strict=True):
        packed[offset : offset + parameter.size] = context.host.read(pointer, parameter.size)
    return bytes(packed)


def _read_packed_parameters(context: Context, kernel: Kernel, extra: int) -> bytes:
    read, given = context.host.read_numbers, dict[int, int]()
    while key := read(extra + 16 * len(given), 1)[0]:
        require(key in (_BUFFER, _BUFFER_SIZE) and key not in given)
        (given[key],) = read(extra + 16 * len(given) + 8, 1)
    size = read(given[_BUFFER_SIZE], 1)[0] if _BUFFER_SIZE in given else 0
    reason = f"it has {size:,} bytes of arguments, and the kernel takes {kernel.parameter_size:,}"
    require(size >= kernel.parameter_size, reason=reason)
    return context.host.read(given.get(_BUFFER, 0), kernel.parameter_size)


def _run(context: Context, launch: Launch, stream: Stream, attributes: Attributes) -> None:
    context.count_launch()
    workspace, is_cooperative = 0, attributes.is_cooperative
    if is_cooperative:
        workspace = context.memory.allocate(_GRID_WORKSPACE, "the grid's barrier") or 0
        require(workspace, Status.OUT_OF_MEMORY)
        context.memory.write(workspace, _GRID_WORKSPACE.to_bytes(4, "little"))
        launch.environment[1], launch.environment[2] = divmod(workspace, 2**32)
    if fault := context.order.launch(stream, launch, attributes.is_programmatic):
        _refuse_registered_memory(context, fault)
        if not is_cooperative:
            _explain_grid_sync(context, fault)
        context.fault = _error_of(fault)
    count_host_memory_as_written(context)
    if workspace:
        context.order.forget(workspace)
        context.memory.free(workspace)


def _refuse_registered_memory(context: Context, fault: Finding) -> None:
    """A GPU can reach it, so the access is no fault of the kernel's."""
    if fault.global_address and context.state(Allocations).is_registered(fault.global_address):
        findings = context.result.findings
        findings[:] = [each for each in findings if each.message != fault.message]
        raise CannotRun(
            "fragprobe does not implement a kernel's access to memory from cudaHostRegister. "
            "Allocate it with cudaMallocHost.",
            fault.sites,
        )


def _explain_grid_sync(context: Context, fault: Finding) -> None:
    """Cooperative groups trap when a launch that is not cooperative synchronises its grid."""
    files = [site.stack[0].file for site in fault.sites if site.role == "trap" and site.stack]
    if any(file.endswith("/cooperative_groups.h") for file in files):
        message = f"{fault.message} To synchronise the whole grid, launch with cudaLaunchCooperativeKernel."
        findings = context.result.findings
        findings[:] = [
            replace(each, message=message) if each.message == fault.message else each for each in findings
        ]


def _error_of(fault: Finding) -> Status:
    """A GPU would hang on a deadlock. Here the program gets the error of a watchdog, so that it ends."""
    if fault.kind == "trap" and any(site.role == "assert" for site in fault.sites):
        return Status.ASSERT
    errors = {
        "out-of-bounds": Status.ILLEGAL_ADDRESS,
        "misaligned": Status.MISALIGNED_ADDRESS,
        "deadlock": Status.LAUNCH_TIMEOUT,
    }
    return errors.get(fault.kind, Status.LAUNCH_FAILURE)
