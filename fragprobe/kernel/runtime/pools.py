"""Allocation in the order of a stream, and the pools that it draws on.

A pool keeps no memory that is free.
"""

import struct
from dataclasses import dataclass, field
from functools import partial
from weakref import finalize

from fragprobe.kernel.runtime.calls import Int, answers
from fragprobe.kernel.runtime.captures import Capture, Captures, capture_of, submit
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.memory import (
    Allocations,
    MemoryType,
    allocate,
    allocate_again,
    new_allocation,
    release,
    require_allocated,
)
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
    used: int = 0

    def grow(self, size: int) -> None:
        self.used += size
        for mark in (_MOST_RESERVED, _MOST_USED):
            self.settings[mark] = max(self.settings.get(mark, 0), self.used)


class _Pools:
    def __init__(self) -> None:
        self.by_handle = {_DEFAULT_POOL: _Pool()}
        self.current = _DEFAULT_POOL
        self.of_graphs: set[int] = set()
        """The allocations that a graph makes. Each keeps its address from launch to launch."""
        self.kept: set[int] = set()
        """What a library has allocated during a capture, and so a graph may use."""


def _pool(context: Context, handle: int) -> _Pool:
    require(handle in context.state(_Pools).by_handle, reason="its pool does not exist")
    return context.state(_Pools).by_handle[handle]


@answers("cudaMallocAsync", "cuMemAllocAsync")
def allocate_from_current(context: Context, out: int, size: int, handle: int) -> None:
    allocate_from(context, out, size, context.state(_Pools).current, handle)


@answers("cudaMallocFromPoolAsync", "cuMemAllocFromPoolAsync")
def allocate_from(context: Context, out: int, size: int, pool_handle: int, handle: int) -> None:
    stream, pool = stream_of(context, handle), _pool(context, pool_handle)
    capture = capture_of(context, stream)
    fits = not pool.limit or pool.used + size <= pool.limit
    require(fits, Status.OUT_OF_MEMORY, f"its pool holds at most {pool.limit:,} bytes")
    if not (address := allocate(context, out, size, MemoryType.DEVICE)):
        return
    if capture:
        _leave_to_graph(context, capture, stream, address)
        return
    pool.grow(size)
    context.state(Allocations).when_released[address] = partial(pool.grow, -size)
    context.order.allocate(stream, address)


def _leave_to_graph(context: Context, capture: Capture, stream: Stream, address: int) -> None:
    """Until the graph runs, it is only an address, which is kept for as long as any graph has the node."""

    def claim(stream: Stream) -> None:
        allocate_again(context, allocation)
        context.order.allocate(stream, address)

    found, of_graphs = context.memory.find(address), context.state(_Pools).of_graphs
    assert found
    allocation = found
    of_graphs.add(address)
    finalize(claim, context.memory.reserve(allocation))
    finalize(claim, of_graphs.discard, address)
    release(context, address)
    capture.add(stream, "allocation", claim, address)


@answers("cudaFreeAsync", "cuMemFreeAsync")
def free(context: Context, address: int, handle: int) -> None:
    def give_back(stream: Stream) -> None:
        require_allocated(context, address, MemoryType.DEVICE)
        context.order.free(stream, address)
        release(context, address)

    stream = stream_of(context, handle)
    if address:
        may_free = address in context.state(_Pools).of_graphs or not capture_of(context, stream)
        require(may_free, reason="a graph can free only what graphs allocate")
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
        value = pool.used
    pool.settings[attribute] = value


@answers("cudaMemPoolGetAttribute", "cuMemPoolGetAttribute", needs_device=False)
def get_attribute(context: Context, handle: int, attribute: Int, out: int) -> None:
    pool = _pool(context, handle)
    require(0 < attribute <= _MOST_USED)
    value = pool.used if attribute in (_RESERVED, _USED) else pool.settings.get(attribute, 0)
    context.host.write_int(out, value, _size(attribute))


@answers("cudaMemPoolTrimTo", "cuMemPoolTrimTo", needs_device=False)
def trim(context: Context, handle: int) -> None:
    _pool(context, handle)


def _size(attribute: int) -> int:
    return 4 if attribute in _REUSE_POLICIES else 8


@answers("allocateForLibrary", needs_device=False)
def allocate_for_library(context: Context, size: int, is_pinned: Int, is_tensor: Int) -> int:
    """In place of its own pool, which would hide overruns. It works during a capture too. 0 if it fails."""
    context.contexts.use_primary_if_none(context.thread)
    name = f"{'pinned ' * is_pinned}{'tensor' if is_tensor else 'array'}"
    if lines := context.code.python_lines(context.host.stack(is_needed_again=True)):
        name = f"the {name} from {context.name_of_file(lines[0].file)}:{lines[0].line}"
    else:
        name = f"a library's {name}"
    address = new_allocation(context, size, MemoryType.PINNED if is_pinned else MemoryType.DEVICE, name)
    if address and context.state(Captures).by_stream:
        context.state(_Pools).kept.add(address)
    return address or 0


@answers("freeForLibrary", needs_device=False)
def free_for_library(context: Context, address: int) -> None:
    """Unlike cudaFree, a pool does not wait for the device, which would hide races between streams."""
    is_kept = address in context.state(_Pools).kept or context.state(Captures).by_stream
    if address in context.state(Allocations).types and not is_kept:
        release(context, address)
