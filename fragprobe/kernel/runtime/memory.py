"""Allocation, and questions about pointers."""

from collections.abc import Callable
from enum import IntEnum

from fragprobe.kernel.build.libraries import plain_name
from fragprobe.kernel.runtime.calls import Int, Unsigned, answers
from fragprobe.kernel.runtime.captures import require_no_strict_capture
from fragprobe.kernel.runtime.channel import HostField
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.properties import PITCH_ALIGNMENT
from fragprobe.kernel.runtime.status import Refusal, Status, require
from fragprobe.machine.shadows import Allocation
from fragprobe.ptx.errors import Finding
from fragprobe.ptx.types import round_up

_ATTACH_FLAGS = (1, 2)  # cudaMemAttachGlobal and cudaMemAttachHost
_HOST_ALLOC_FLAGS = 0b111
_NO_DEVICE = -2
_HOST_POINTER = 4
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
        self.owners: dict[int, int] = {}
        """The context of each."""
        self.when_released: dict[int, Callable[[], None]] = {}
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


def tell_where_host_sees(context: Context) -> None:
    judge = context.runner.undefined
    judge.host_sees = lambda allocation: memory_type(context, allocation.start) != MemoryType.DEVICE
    judge.is_managed = lambda allocation: memory_type(context, allocation.start) == MemoryType.MANAGED


def release(context: Context, address: int) -> None:
    allocations = context.state(Allocations)
    kind, allocation = allocations.types.pop(address), context.memory.find(address)
    allocations.pinned.discard(address)
    del allocations.owners[address]
    allocations.when_released.pop(address, lambda: None)()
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


def allocate(context: Context, out: int, size: int, kind: MemoryType) -> int | None:
    require(out)
    address = new_allocation(context, size, kind) if size else None
    context.host.write_size(out, address or 0)
    require(address or not size, Status.OUT_OF_MEMORY)
    return address


def allocate_again(context: Context, allocation: Allocation) -> None:
    """Device memory that has been released, at its old address."""
    allocations, memory = context.state(Allocations), context.memory
    require(memory.used + allocation.size <= memory.limit, Status.OUT_OF_MEMORY)
    memory.place(allocation)
    memory.shadows.forget_contents(allocation.start)
    allocations.types[allocation.start] = MemoryType.DEVICE
    allocations.owners[allocation.start] = context.contexts.current(context.thread)


def _allocate_at_once(context: Context, out: int, size: int, kind: MemoryType) -> None:
    require_no_strict_capture(context)
    allocate(context, out, size, kind)


def new_allocation(context: Context, size: int, kind: MemoryType, name: str = "") -> int | None:
    allocations, function = context.state(Allocations), plain_name(context.call_name)
    address = context.memory.allocate(size, name or f"allocation {allocations.count + 1}, from {function}")
    if address is None:
        context.ran_out_of_memory = True
        return None
    allocations.types[address], allocations.owners[address] = kind, context.contexts.current(context.thread)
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


@answers("cudaMalloc", "cuMemAlloc_v2")
def malloc(context: Context, out: int, size: int) -> None:
    require(size or context.call_name == "cudaMalloc")
    _allocate_at_once(context, out, size, MemoryType.DEVICE)


@answers("cudaMallocPitch", "cudaMalloc3D", "cuMemAllocPitch_v2")
def malloc_pitch(context: Context, out: int, pitch_out: int, width: int, height: int) -> None:
    pitch = round_up(width, PITCH_ALIGNMENT) if height else 0
    context.host.write_size(pitch_out, pitch)
    _allocate_at_once(context, out, pitch * height, MemoryType.DEVICE)


@answers("cudaMallocManaged", "cuMemAllocManaged")
def malloc_managed(context: Context, out: int, size: int, flags: Unsigned) -> None:
    require(flags in _ATTACH_FLAGS)
    _allocate_at_once(context, out, size, MemoryType.MANAGED)


@answers("cudaMallocHost", "cuMemAllocHost_v2")
def malloc_host(context: Context, out: int, size: int) -> None:
    _allocate_at_once(context, out, size, MemoryType.PINNED)


@answers("cudaHostAlloc", "cuMemHostAlloc")
def malloc_host_with_flags(context: Context, out: int, size: int, flags: Unsigned) -> None:
    require(flags <= _HOST_ALLOC_FLAGS)
    malloc_host(context, out, size)


def require_allocated(context: Context, address: int, *kinds: MemoryType) -> None:
    reason = f"{address:#x} is already freed, or does not start an allocation that this call can free"
    require(context.state(Allocations).types.get(address) in kinds, reason=reason)


@answers("cudaFree", "cuMemFree_v2")
def free(context: Context, address: int) -> None:
    _free(context, address, MemoryType.DEVICE, MemoryType.MANAGED)


@answers("cudaFreeHost", "cuMemFreeHost")
def free_host(context: Context, address: int) -> None:
    _free(context, address, MemoryType.PINNED)


def _free(context: Context, address: int, *kinds: MemoryType) -> None:
    if address:
        require_no_strict_capture(context)
        require_allocated(context, address, *kinds)
        context.synchronize()
        release(context, address)


@answers("cudaHostRegister", "cuMemHostRegister_v2")
def host_register(context: Context, address: int, size: int) -> None:
    require(address and size and not context.memory.find(address))
    registered = context.state(Allocations).registered
    overlaps = any(start < address + size and address < start + other for start, other in registered.items())
    require(not overlaps, Status.ALREADY_REGISTERED)
    registered[address] = size
    context.order.share(Allocation(address, size, "the memory from cudaHostRegister"))


@answers("cudaHostUnregister", "cuMemHostUnregister")
def host_unregister(context: Context, address: int) -> None:
    require(context.state(Allocations).registered.pop(address, 0), Status.NOT_REGISTERED)
    context.order.wait_for(None)
    context.order.forget(address)


@answers("cudaHostGetDevicePointer", "cuMemHostGetDevicePointer_v2")
def device_pointer(context: Context, out: int, address: int) -> None:
    require(memory_type(context, address) in (MemoryType.PINNED, MemoryType.MANAGED))
    if not context.memory.find(address):
        raise context.cannot_run(
            "fragprobe does not implement cudaHostGetDevicePointer for memory from cudaHostRegister: "
            "kernels cannot reach it. Allocate it with cudaMallocHost."
        )
    context.host.write_size(out, address)


@answers("cudaMemGetInfo", "cuMemGetInfo_v2")
def memory_info(context: Context, free_out: int, total_out: int) -> None:
    memory = context.memory
    context.host.write_sizes((free_out, total_out), (memory.limit - memory.used, memory.limit))


@answers("cuMemGetAddressRange_v2")
def address_range(context: Context, start_out: int, size_out: int, address: int) -> None:
    if not (allocation := context.memory.find(address)):
        raise Refusal(Status.NOT_FOUND)
    context.host.write_sizes((start_out, size_out), allocation[:2])


@answers("cuPointerGetAttribute", needs_device=False)
def pointer_attribute(context: Context, out: int, attribute: Int, address: int) -> None:
    kind = memory_type(context, address)
    require(kind != MemoryType.UNREGISTERED and (kind, attribute) != (MemoryType.DEVICE, _HOST_POINTER))
    _write_pointer_attribute(context, out, attribute, address)


@answers("cuPointerGetAttributes", needs_device=False)
def several_pointer_attributes(
    context: Context, count: Unsigned, attributes: int, outs: int, address: int
) -> None:
    read = context.host.read_numbers
    for attribute, out in zip(read(attributes, count, 4), read(outs, count), strict=True):
        _write_pointer_attribute(context, out, attribute, address)


def _write_pointer_attribute(context: Context, out: int, attribute: int, address: int) -> None:
    kind, allocation = memory_type(context, address), context.memory.find(address)
    start, size = allocation[:2] if allocation else (0, 0)
    is_known = kind != MemoryType.UNREGISTERED
    values = {  # by CUpointer_attribute, each with its size
        1: (
            context.state(Allocations).owners.get(start, context.contexts.current(context.thread)) * is_known,
            8,
        ),
        2: (min(kind, MemoryType.DEVICE), 4),
        3: (address if allocation else 0, 8),
        _HOST_POINTER: (0 if kind == MemoryType.DEVICE else address, 8),
        7: (start, 8),
        8: (kind == MemoryType.MANAGED, 4),
        9: (0 if is_known else _NO_DEVICE, 4),
        11: (start, 8),
        12: (size, 8),
    }
    require(attribute > 0)
    if attribute not in values:
        raise context.cannot_run(f"fragprobe does not implement the pointer attribute {attribute}.")
    context.host.write_int(out, *values[attribute])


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


@answers(
    *("cudaMemAdvise", "cudaMemAdvise_v2", "cudaMemPrefetchAsync", "cudaMemPrefetchAsync_v2"),
    *("cuMemAdvise", "cuMemAdvise_v2", "cuMemPrefetchAsync", "cuMemPrefetchAsync_v2"),
)
def managed_hint(context: Context, address: int, size: int) -> None:
    """Prefetches and advice, which change only speed."""
    require(memory_type(context, address) == MemoryType.MANAGED and context.memory.find(address, size))


@answers("cudaStreamAttachMemAsync", "cuStreamAttachMemAsync")
def attach_to_stream(context: Context, stream: int, address: int, size: int) -> None:
    managed_hint(context, address, size)
