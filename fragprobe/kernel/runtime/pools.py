"""Allocation in the order of a stream, and the pools that it draws on.

A pool keeps no memory that is free.
"""

import struct
from dataclasses import dataclass, field

from fragprobe.kernel.runtime.calls import Int, answers
from fragprobe.kernel.runtime.captures import capture_of, submit
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.memory import Allocations, MemoryType, allocate, release, require_allocated
from fragprobe.kernel.runtime.order.clocks import Stream
from fragprobe.kernel.runtime.properties import check_device
from fragprobe.kernel.runtime.status import Status, require
from fragprobe.kernel.runtime.streams import stream_of

_DEFAULT_POOL = 0xD00
_PROPERTIES = struct.Struct("4i8xQ")
_PINNED, _ON_DEVICE = 1, 1
_REUSE_POLICIES = (1, 2, 3)  # of cudaMemPoolAttr, as are the next five
_RELEASE_THRESHOLD, _RESERVED, _MOST_RESERVED, _USED, _MOST_USED = range(4, 9)


@dataclass
class _Pool:
    limit: int = 0
    settings: dict[int, int] = field(default_factory=lambda: dict.fromkeys(_REUSE_POLICIES, 1))
    """With the high-water marks."""
    sizes: dict[int, int] = field(default_factory=dict)
    """Of its allocations, by address. cudaFree may have released some."""


class _Pools:
    def __init__(self) -> None:
        self.by_handle = {_DEFAULT_POOL: _Pool()}
        self.current = _DEFAULT_POOL
        self.of_graphs: set[int] = set()
        """The allocations that a graph makes. Each keeps its address from launch to launch."""


def _pool(context: Context, handle: int) -> _Pool:
    require(handle in context.state(_Pools).by_handle, reason="its pool does not exist")
    return context.state(_Pools).by_handle[handle]


def _used(context: Context, pool: _Pool) -> int:
    live = context.state(Allocations).types
    pool.sizes = {address: size for address, size in pool.sizes.items() if address in live}
    return sum(pool.sizes.values())


@answers("cudaMallocAsync", "cuMemAllocAsync")
def allocate_from_current(context: Context, out: int, size: int, handle: int) -> None:
    allocate_from(context, out, size, context.state(_Pools).current, handle)


@answers("cudaMallocFromPoolAsync", "cuMemAllocFromPoolAsync")
def allocate_from(context: Context, out: int, size: int, pool_handle: int, handle: int) -> None:
    stream, pool = stream_of(context, handle), _pool(context, pool_handle)
    is_captured = bool(capture_of(context, stream))
    used = _used(context, pool) + size
    require(
        used <= (pool.limit or used), Status.OUT_OF_MEMORY, f"its pool holds at most {pool.limit:,} bytes"
    )
    if not (address := allocate(context, out, size, MemoryType.DEVICE)):
        return
    if is_captured:
        context.state(_Pools).of_graphs.add(address)
    else:
        pool.sizes[address] = size
        for mark in (_MOST_RESERVED, _MOST_USED):
            pool.settings[mark] = max(pool.settings.get(mark, 0), used)

    def claim(stream: Stream) -> None:
        if is_captured:
            require_allocated(context, address, MemoryType.DEVICE)
            context.memory.shadows.forget_used_contents(address)
        context.order.allocate(stream, address)

    submit(context, stream, "allocation", claim)


@answers("cudaFreeAsync", "cuMemFreeAsync")
def free(context: Context, address: int, handle: int) -> None:
    stream, of_graphs = stream_of(context, handle), context.state(_Pools).of_graphs
    if not address:
        return
    require_allocated(context, address, MemoryType.DEVICE)
    require(
        address in of_graphs or not capture_of(context, stream),
        reason="a graph can free only what graphs allocate",
    )

    def give_back(stream: Stream) -> None:
        context.order.free(stream, address)
        if address in of_graphs:
            context.memory.shadows.forget_used_contents(address)
        else:
            release(context, address)

    submit(context, stream, "free", give_back)


@answers("cudaMemPoolCreate", "cuMemPoolCreate", needs_device=False)
def create(context: Context, out: int, properties: int) -> None:
    kind, _, location, device, limit = _PROPERTIES.unpack(context.host.read(properties, _PROPERTIES.size))
    require(kind and location)
    if (kind, location) != (_PINNED, _ON_DEVICE):
        raise context.cannot_run("fragprobe implements only pools of device memory.")
    require(device == 0)
    context.host.write_size(out, handle := context.new_handle())
    context.state(_Pools).by_handle[handle] = _Pool(limit)


@answers("cudaMemPoolDestroy", "cuMemPoolDestroy", needs_device=False)
def destroy(context: Context, handle: int) -> None:
    pools = context.state(_Pools)
    _pool(context, handle)
    require(handle != _DEFAULT_POOL, reason="the default pool cannot be destroyed")
    del pools.by_handle[handle]
    if pools.current == handle:
        pools.current = _DEFAULT_POOL


@answers("cudaDeviceGetDefaultMemPool", "cuDeviceGetDefaultMemPool", needs_device=False)
def get_default(context: Context, out: int, device: Int) -> None:
    check_device(device)
    context.host.write_size(out, _DEFAULT_POOL)


@answers("cudaDeviceGetMemPool", "cuDeviceGetMemPool", needs_device=False)
def get_current(context: Context, out: int, device: Int) -> None:
    check_device(device)
    context.host.write_size(out, context.state(_Pools).current)


@answers("cudaDeviceSetMemPool", "cuDeviceSetMemPool", needs_device=False)
def set_current(context: Context, device: Int, handle: int) -> None:
    check_device(device)
    _pool(context, handle)
    context.state(_Pools).current = handle


@answers("cudaMemPoolSetAttribute", "cuMemPoolSetAttribute", needs_device=False)
def set_attribute(context: Context, handle: int, attribute: Int, place: int) -> None:
    pool = _pool(context, handle)
    require(attribute in (*_REUSE_POLICIES, _RELEASE_THRESHOLD, _MOST_RESERVED, _MOST_USED))
    (value,) = context.host.read_numbers(place, 1, _size(attribute))
    if attribute in (_MOST_RESERVED, _MOST_USED):
        require(value == 0)
        value = _used(context, pool)
    pool.settings[attribute] = value


@answers("cudaMemPoolGetAttribute", "cuMemPoolGetAttribute", needs_device=False)
def get_attribute(context: Context, handle: int, attribute: Int, out: int) -> None:
    pool = _pool(context, handle)
    require(0 < attribute <= _MOST_USED)
    value = _used(context, pool) if attribute in (_RESERVED, _USED) else pool.settings.get(attribute, 0)
    context.host.write_int(out, value, _size(attribute))


@answers("cudaMemPoolTrimTo", "cuMemPoolTrimTo", needs_device=False)
def trim(context: Context, handle: int) -> None:
    _pool(context, handle)


def _size(attribute: int) -> int:
    return 4 if attribute in _REUSE_POLICIES else 8
