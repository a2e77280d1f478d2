"""Give numpy arrays a place in device memory, and copy back what a kernel has written.

An array keeps its strides, and arrays that overlap on the host overlap on the device. So a view behaves as
a view of a device array does in PyTorch or CuPy.
"""

import ctypes
from dataclasses import dataclass
from typing import Any

import numpy as np

from fragprobe.errors import BadInput
from fragprobe.machine.memory import BASE, GlobalMemory
from fragprobe.ptx.types import Array, Mask

_ALIGNMENT = 256
"""What cudaMalloc gives a whole array. A view is as far off that as it is from its array's start."""


@dataclass
class _Region:
    """Host bytes that one or more overlapping arrays span."""

    start: int
    end: int
    arrays: dict[str, Array]
    address: int = 0
    """Of the allocation."""
    shift: int = 0
    """From a host address to its device address."""

    @property
    def name(self) -> str:
        return " and ".join(self.arrays)

    @property
    def size(self) -> int:
        return self.end - self.start


class DeviceArrays:
    def __init__(self, memory: GlobalMemory) -> None:
        self._memory = memory
        self._regions: list[_Region] = []
        self.addresses: dict[str, int] = {}
        """Of each array's first element, by its name."""

    def upload(self, arrays: dict[str, Array]) -> None:
        for region in _overlapping(arrays):
            offset = (region.start - _host_address(_owner(next(iter(region.arrays.values()))))) % _ALIGNMENT
            size = region.size
            address = self._memory.allocate(size, region.name, offset=offset)
            if address is None:
                limit = f"The limit for all arrays is {self._memory.limit:,} bytes."
                raise BadInput(f"There is no room for the {size:,} bytes of {region.name}. {limit}")
            region.address, region.shift = address, address - region.start
            self._regions.append(region)
            ctypes.memmove(self._memory.view(address, size).ctypes.data, region.start, size)
            if (is_writable := _writable_bytes(region)) is not None:  # `release` would lose other writes
                self._memory.shadows.allow_writes(address, is_writable, _restriction(region))
            self.addresses |= {
                name: _host_address(each) + region.shift for name, each in region.arrays.items()
            }

    def release(self) -> None:
        """Copy back, and free the memory."""
        for region in self._regions:
            for array in region.arrays.values():
                if array.flags.writeable and array.size:
                    offset = _host_address(array) + region.shift - BASE
                    array[...] = np.ndarray(
                        array.shape, array.dtype, self._memory.buffer, offset, array.strides
                    )
            self._memory.free(region.address)
        self._regions.clear()


def _restriction(region: _Region) -> str:
    if any(array.flags.writeable for array in region.arrays.values()):
        strides = " and ".join(str(array.strides) for array in region.arrays.values())
        return f"outside the writable elements of {region.name}, whose strides are {strides} bytes"
    return f"to {region.name}, which numpy has marked read-only"


def _writable_bytes(region: _Region) -> Mask | None:
    """None if all are."""
    writable = [array for array in region.arrays.values() if array.flags.writeable and array.size]
    if not region.size or any(each.flags.forc and each.nbytes == region.size for each in writable):
        return None
    mask = np.zeros(region.size, np.bool_)
    for array in writable:
        offset = _host_address(array) + region.shift - region.address
        np.ndarray((*array.shape, array.itemsize), np.bool_, mask, offset, (*array.strides, 1))[...] = True
    return None if mask.all() else mask


def _overlapping(arrays: dict[str, Array]) -> list[_Region]:
    regions: list[_Region] = []
    for name, array in sorted(arrays.items(), key=lambda item: _span(item[1])):
        start, end = _span(array)
        if regions and start < regions[-1].end:
            regions[-1].end = max(end, regions[-1].end)
            regions[-1].arrays[name] = array
        else:
            regions.append(_Region(start, end, {name: array}))
    places = {name: place for place, name in enumerate(arrays)}  # so that addresses are the same in every run
    return sorted(regions, key=lambda each: min(map(places.__getitem__, each.arrays)))


def _span(array: Array) -> tuple[int, int]:
    """The host addresses of its lowest byte, and just past its highest."""
    first = _host_address(array)
    if array.size == 0:
        return first, first
    reaches = [(length - 1) * stride for length, stride in zip(array.shape, array.strides, strict=True)]
    below, above = sum(min(0, each) for each in reaches), sum(max(0, each) for each in reaches)
    return first + below, first + above + array.itemsize


def _owner(array: Array) -> Array:
    base: Any = array.base
    return _owner(base) if isinstance(base, np.ndarray) else array


def _host_address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])
