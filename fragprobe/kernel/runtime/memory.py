"""Allocation, and questions about pointers."""

from enum import IntEnum

from fragprobe.kernel.runtime.calls import answers
from fragprobe.kernel.runtime.channel import HostField
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.status import Status, require
from fragprobe.kernel.runtime.streams import stream_of
from fragprobe.machine.shadows import Allocation
from fragprobe.ptx.errors import Finding
from fragprobe.ptx.types import round_up

PITCH_ALIGNMENT = 512
_ATTACH_FLAGS = (1, 2)  # cudaMemAttachGlobal and cudaMemAttachHost
_HOST_ALLOC_FLAGS = 0b111
_NO_DEVICE = -2
_TOO_MANY_MAPPINGS = (
    "A managed or pinned allocation failed, since the program has too many. In fragprobe, each takes two of "
    "the memory mappings that Linux allows a process (vm.max_map_count)."
)


class MemoryType(IntEnum):
    """As cudaMemoryType."""

    UNREGISTERED = 0
    PINNED = 1
    DEVICE = 2
    MANAGED = 3


class Allocations:
    def __init__(self) -> None:
        self.types: dict[int, MemoryType] = {}
        """Of what the program has allocated, by address."""
        self.pinned: set[int] = set()
        """The addresses of those from cudaMallocHost."""
        self.registered: dict[int, int] = {}
        """The sizes of the ranges of its own memory that it has pinned."""
        self.count = 0

    def is_registered(self, address: int, size: int = 1) -> bool:
        return any(start <= address <= start + whole - size for start, whole in self.registered.items())


def memory_type(context: Context, address: int) -> MemoryType:
    allocations = context.state(Allocations)
    if allocation := context.memory.find(address):
        if allocation.start in context.managed_variables:
            return MemoryType.MANAGED
        return allocations.types.get(allocation.start, MemoryType.DEVICE)
    return MemoryType.PINNED if allocations.is_registered(address) else MemoryType.UNREGISTERED


def is_shared_with_host(context: Context, allocation: Allocation) -> bool:
    return memory_type(context, allocation.start) != MemoryType.DEVICE


def is_managed(context: Context, allocation: Allocation) -> bool:
    return memory_type(context, allocation.start) == MemoryType.MANAGED


def release(context: Context, address: int) -> None:
    allocations = context.state(Allocations)
    kind, allocation = allocations.types.pop(address), context.memory.find(address)
    allocations.pinned.discard(address)
    context.order.forget(address)
    if allocation and kind != MemoryType.DEVICE:
        context.host.forbid(address, allocation.size)
    context.memory.free(address)


def count_host_memory_as_written(context: Context) -> None:
    """The host can overwrite, unseen, a kernel's garbage in pinned memory or a managed variable."""
    for address in (*context.state(Allocations).pinned, *context.managed_variables):
        context.memory.shadows.count_as_written(address)


def share_with_host(context: Context, address: int, is_unwritten: bool = False) -> None:
    if allocation := context.memory.find(address):
        context.order.share(allocation, is_unwritten)


def _allocate(context: Context, out: int, size: int, kind: MemoryType, function: str) -> int | None:
    require(out)
    address = _new_allocation(context, size, kind, function) if size else None
    context.host.write_size(out, address or 0)
    require(address or not size, Status.OUT_OF_MEMORY)
    return address


def _new_allocation(context: Context, size: int, kind: MemoryType, function: str) -> int | None:
    allocations = context.state(Allocations)
    address = context.memory.allocate(size, f"allocation {allocations.count + 1}, from {function}")
    if address is None:
        context.ran_out_of_memory = True
        return None
    allocations.types[address] = kind
    allocations.count += 1
    if kind == MemoryType.DEVICE:
        context.memory.shadows.forget_contents(address)
        return address
    if not context.host.allow(address, size):
        release(context, address)
        context.result.add_warning(Finding("out-of-memory", _TOO_MANY_MAPPINGS, ()))
        return None
    if kind == MemoryType.PINNED:
        allocations.pinned.add(address)
    share_with_host(context, address, is_unwritten=kind == MemoryType.MANAGED)
    return address


@answers("cudaMalloc")
def malloc(context: Context, out: int, size: int) -> None:
    _allocate(context, out, size, MemoryType.DEVICE, "cudaMalloc")


@answers("cudaMallocAsync")
def malloc_async(context: Context, out: int, size: int, stream: int) -> None:
    queue = stream_of(context, stream)
    if address := _allocate(context, out, size, MemoryType.DEVICE, "cudaMallocAsync"):
        context.order.allocate(queue, address)


@answers("cudaMallocPitch")
def malloc_pitch(context: Context, out: int, pitch_out: int, width: int, height: int) -> None:
    _allocate_rows(context, out, pitch_out, width, height, "cudaMallocPitch")


@answers("cudaMalloc3D")
def malloc_layers(context: Context, out: int, pitch_out: int, width: int, rows: int) -> None:
    _allocate_rows(context, out, pitch_out, width, rows, "cudaMalloc3D")


def _allocate_rows(
    context: Context, out: int, pitch_out: int, width: int, height: int, function: str
) -> None:
    pitch = round_up(width, PITCH_ALIGNMENT) if height else 0
    context.host.write_size(pitch_out, pitch)
    _allocate(context, out, pitch * height, MemoryType.DEVICE, function)


@answers("cudaMallocManaged")
def malloc_managed(context: Context, out: int, size: int, flags: int) -> None:
    require(flags in _ATTACH_FLAGS)
    _allocate(context, out, size, MemoryType.MANAGED, "cudaMallocManaged")


@answers("cudaMallocHost", "cudaHostAlloc")
def malloc_host(context: Context, out: int, size: int, flags: int = 0) -> None:
    require(flags <= _HOST_ALLOC_FLAGS)
    _allocate(context, out, size, MemoryType.PINNED, "cudaMallocHost")


def _require_allocated(context: Context, address: int, *kinds: MemoryType) -> None:
    reason = f"{address:#x} is already freed, or does not start an allocation that this call can free"
    require(context.state(Allocations).types.get(address) in kinds, reason=reason)


@answers("cudaFree")
def free(context: Context, address: int) -> None:
    if address:
        _require_allocated(context, address, MemoryType.DEVICE, MemoryType.MANAGED)
        context.synchronize()
        release(context, address)


@answers("cudaFreeAsync")
def free_async(context: Context, address: int, stream: int) -> None:
    queue = stream_of(context, stream)
    if address:
        _require_allocated(context, address, MemoryType.DEVICE)
        context.order.free(queue, address)
        release(context, address)


@answers("cudaFreeHost")
def free_host(context: Context, address: int) -> None:
    if address:
        _require_allocated(context, address, MemoryType.PINNED)
        context.synchronize()
        release(context, address)


@answers("cudaHostRegister")
def host_register(context: Context, address: int, size: int) -> None:
    require(address and size and not context.memory.find(address))
    registered = context.state(Allocations).registered
    overlaps = any(start < address + size and address < start + other for start, other in registered.items())
    require(not overlaps, Status.ALREADY_REGISTERED)
    registered[address] = size
    context.order.share(Allocation(address, size, "the memory from cudaHostRegister"))


@answers("cudaHostUnregister")
def host_unregister(context: Context, address: int) -> None:
    require(context.state(Allocations).registered.pop(address, 0), Status.NOT_REGISTERED)
    context.order.wait_for(None)
    context.order.forget(address)


@answers("cudaHostGetDevicePointer")
def device_pointer(context: Context, out: int, address: int) -> None:
    require(memory_type(context, address) in (MemoryType.PINNED, MemoryType.MANAGED))
    if not context.memory.find(address):
        raise context.cannot_run(
            "fragprobe does not implement cudaHostGetDevicePointer for memory from cudaHostRegister: "
            "kernels cannot reach it. Allocate it with cudaMallocHost."
        )
    context.host.write_size(out, address)


@answers("cudaMemGetInfo")
def memory_info(context: Context, free_out: int, total_out: int) -> None:
    for out, value in (
        (free_out, context.memory.limit - context.memory.used),
        (total_out, context.memory.limit),
    ):
        if out:
            context.host.write_size(out, value)


@answers("cudaPointerGetAttributes")
def pointer_attributes(context: Context, address: int, **fields: HostField) -> None:
    kind = memory_type(context, address)
    values = {
        "type": kind,
        "device": _NO_DEVICE if kind == MemoryType.UNREGISTERED else 0,
        "devicePointer": address if context.memory.find(address) else 0,
        "hostPointer": 0 if kind == MemoryType.DEVICE else address,
    }
    context.host.write_fields(fields, values)


@answers("managedHint")
def managed_hint(context: Context, address: int, size: int) -> None:
    """Prefetches and advice, which change only speed."""
    require(memory_type(context, address) == MemoryType.MANAGED and context.memory.find(address, size))
