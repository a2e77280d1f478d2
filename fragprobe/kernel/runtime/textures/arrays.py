"""Allocate CUDA arrays. The program gets a handle, and never sees their addresses."""

import struct
from enum import IntFlag
from typing import NamedTuple

from fragprobe.ir.textures import FACES, Usage
from fragprobe.kernel.runtime.boxes import PitchedArray
from fragprobe.kernel.runtime.calls import Unsigned, answers
from fragprobe.kernel.runtime.captures import require_no_strict_capture
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.memory import Allocations, MemoryType, allocate, free
from fragprobe.kernel.runtime.status import Refusal, Status, require
from fragprobe.kernel.runtime.textures.formats import CHANNEL_DESC, Format, driver_format, runtime_format
from fragprobe.kernel.runtime.textures.limits import fits
from fragprobe.machine.launch import Dim3
from fragprobe.ptx.types import round_up

_DESCRIPTOR_2D, _DESCRIPTOR_3D = struct.Struct("2Q2I"), struct.Struct("3Q3I")
"""CUDA_ARRAY_DESCRIPTOR and its 3D form: the extent, the format, the channels, and perhaps the flags."""
_WIDEST_ACCESS = 16
_LACKING_FLAGS = 0x1F0
"""Depth textures, colour attachments, sparse arrays, deferred mapping and video."""


class Flag(IntFlag):
    LAYERED = 1
    SURFACE = 2
    CUBEMAP = 4
    GATHER = 8


class Array(NamedTuple):
    start: int
    format: Format
    extent: Dim3
    """In texels, with 0 for the dimensions that it lacks."""
    flags: int
    shape: Usage

    @property
    def sizes(self) -> Dim3:
        width, height, depth = self.extent
        return width, max(height, 1), max(depth, 1)

    @property
    def row_bytes(self) -> int:
        return self.extent[0] * self.format.size

    @property
    def memory(self) -> PitchedArray:
        """An access that is aligned within its row must be so in memory too."""
        return PitchedArray(self.start, round_up(self.row_bytes, _WIDEST_ACCESS), self.sizes[1])


class _Arrays(dict[int, Array]):
    """By handle."""


def array_of(context: Context, handle: int) -> Array:
    array = context.state(_Arrays).get(handle)
    if array is None or array.start not in context.state(Allocations).types:  # it goes with its context
        raise Refusal(Status.INVALID_HANDLE, f"{handle:#x} is no array, or one that has been freed")
    return array


def _create(context: Context, out: int, texel: Format, extent: Dim3, flags: int) -> None:
    if flags & _LACKING_FLAGS:
        raise context.cannot_run(f"fragprobe does not implement the array flags {flags & _LACKING_FLAGS:#x}.")
    require(flags <= sum(Flag))
    array = Array(0, texel, extent, flags, _checked_shape(extent, flags))
    require_no_strict_capture(context)
    start = allocate(context, out, array.memory.pitch * array.sizes[1] * array.sizes[2], MemoryType.DEVICE)
    assert start
    handle = context.new_handle()
    context.state(_Arrays)[handle] = array._replace(start=start)
    context.host.write_size(out, handle)


def _checked_shape(extent: Dim3, flags: int) -> Usage:
    width, height, depth = extent
    is_layered = bool(flags & Flag.LAYERED)
    require(width and (depth or not is_layered), reason="its extent is empty")
    if flags & Flag.CUBEMAP:
        has_faces = depth % FACES == 0 if is_layered else depth == FACES
        require(width == height and has_faces, reason="a cubemap has six square faces in each layer")
        shape, name, sizes = Usage.CUBEMAP, "Cubemap", [width]
        if is_layered:
            shape, name, sizes = Usage.LAYERED_CUBEMAP, "CubemapLayered", [width, depth]
    elif is_layered and height:
        shape, name, sizes = Usage.LAYERED_2D, "2DLayered", [width, height, depth]
    elif is_layered:
        shape, name, sizes = Usage.LAYERED_1D, "1DLayered", [width, depth]
    elif depth:
        require(height, reason="it has a depth but no height")
        shape, name, sizes = Usage.THREE_D, "3D", [width, height, depth]
    elif height:
        shape, name, sizes = Usage.TWO_D, "2D", [width, height]
    else:
        shape, name, sizes = Usage.ONE_D, "1D", [width]
    require(shape == Usage.TWO_D or not flags & Flag.GATHER)
    limit = f"max{'Surface' if flags & Flag.SURFACE else 'Texture'}{name}"
    require(fits(limit, *sizes) or fits(f"{limit}Alt", *sizes), reason=f"its extent exceeds {limit}")
    return shape


@answers("cudaMalloc3DArray")
def malloc_3d(context: Context, out: int, channel_desc: int, extent: Dim3, flags: int) -> None:
    texel = runtime_format(context, context.host.read(channel_desc, CHANNEL_DESC.size))
    _create(context, out, texel, extent, flags)


@answers("cudaMallocArray")
def malloc_2d(
    context: Context, out: int, channel_desc: int, width: int, height: int, flags: Unsigned
) -> None:
    malloc_3d(context, out, channel_desc, (width, height, 0), flags)


@answers("cuArrayCreate_v2")
def create_2d(context: Context, out: int, descriptor: int) -> None:
    width, height, *texel = _DESCRIPTOR_2D.unpack(context.host.read(descriptor, _DESCRIPTOR_2D.size))
    _create(context, out, driver_format(context, *texel), (width, height, 0), 0)


@answers("cuArray3DCreate_v2")
def create_3d(context: Context, out: int, descriptor: int) -> None:
    data = context.host.read(descriptor, _DESCRIPTOR_3D.size)
    width, height, depth, *texel, flags = _DESCRIPTOR_3D.unpack(data)
    _create(context, out, driver_format(context, *texel), (width, height, depth), flags)


@answers("cudaFreeArray", "cuArrayDestroy")
def destroy(context: Context, handle: int) -> None:
    if handle or context.call_name == "cuArrayDestroy":
        free(context, array_of(context, handle).start)
        del context.state(_Arrays)[handle]


@answers("cudaGetChannelDesc")
def get_channel_desc(context: Context, out: int, handle: int) -> None:
    context.host.write(out, array_of(context, handle).format.channel_desc)


@answers("cudaArrayGetInfo")
def get_info(context: Context, format_out: int, extent_out: int, flags_out: int, handle: int) -> None:
    array = array_of(context, handle)
    for out, data in (
        (format_out, array.format.channel_desc),
        (extent_out, struct.pack("3Q", *array.extent)),
        (flags_out, struct.pack("I", array.flags)),
    ):
        if out:
            context.host.write(out, data)


@answers("cuArrayGetDescriptor_v2")
def get_descriptor_2d(context: Context, out: int, handle: int) -> None:
    _, texel, (width, height, _), *_ = array_of(context, handle)
    context.host.write(out, _DESCRIPTOR_2D.pack(width, height, texel.driver_number, texel.channels))


@answers("cuArray3DGetDescriptor_v2")
def get_descriptor_3d(context: Context, out: int, handle: int) -> None:
    _, texel, extent, flags, _ = array_of(context, handle)
    context.host.write(out, _DESCRIPTOR_3D.pack(*extent, texel.driver_number, texel.channels, flags))
