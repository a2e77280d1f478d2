"""Create texture and surface objects. A handle is the address of a descriptor in device memory."""

import struct
from enum import IntEnum, IntFlag

from fragprobe.ir.textures import Usage
from fragprobe.kernel.runtime.calls import answers
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.memory import Allocations, MemoryType, allocate, release
from fragprobe.kernel.runtime.status import Status, require
from fragprobe.kernel.runtime.textures.arrays import array_of
from fragprobe.kernel.runtime.textures.descriptors import (
    AddressMode,
    Resource,
    Sampler,
    surface_descriptor,
    texture_descriptor,
)
from fragprobe.kernel.runtime.textures.formats import Format, Kind, driver_format, runtime_format
from fragprobe.kernel.runtime.textures.limits import ALIGNMENT, PITCH_UNIT, fits
from fragprobe.machine.rows import Rows

_RUNTIME_RESOURCE, _DRIVER_RESOURCE = struct.Struct("iQ20s3Q"), struct.Struct("iQ8s3Q")
"""cudaResourceDesc and CUDA_RESOURCE_DESC: the type, an array or a pointer, the format, and the sizes."""
_RUNTIME_SAMPLER = struct.Struct("3I2Ii16si24xi")
"""cudaTextureDesc: address modes, filter, read mode, sRGB, border, normalised coordinates, and seamless."""
_DRIVER_SAMPLER = struct.Struct("3I2I20x16s")
"""CUDA_TEXTURE_DESC: address modes, filter, flags and border. What both leave out is for mipmaps."""


class _Type(IntEnum):
    """As cudaResourceType."""

    ARRAY = 0
    MIPMAPPED_ARRAY = 1
    LINEAR = 2
    PITCHED = 3


class _Flag(IntFlag):
    """As CU_TRSF_."""

    READ_AS_INTEGER = 1
    NORMALIZED_COORDINATES = 2
    SRGB = 0x10
    SEAMLESS_CUBEMAP = 0x40


class _Handles(set[int]):
    """Of the objects that have not been destroyed."""


@answers("cudaCreateTextureObject", "cuTexObjectCreate")
def create_texture(context: Context, out: int, resource_desc: int, texture_desc: int, view_desc: int) -> None:
    if view_desc:
        raise context.cannot_run("fragprobe does not implement resource views of textures.")
    resource = _read_resource(context, resource_desc)
    _publish(context, out, texture_descriptor(resource, _read_sampler(context, texture_desc, resource)))


@answers("cudaCreateSurfaceObject", "cuSurfObjectCreate")
def create_surface(context: Context, out: int, resource_desc: int) -> None:
    (kind,) = context.host.read_numbers(resource_desc, 1, 4)
    require(kind == _Type.ARRAY, reason="a surface needs an array")
    _publish(context, out, surface_descriptor(_read_resource(context, resource_desc)))


@answers("cudaDestroyTextureObject", "cudaDestroySurfaceObject", "cuTexObjectDestroy", "cuSurfObjectDestroy")
def destroy(context: Context, handle: int) -> None:
    """A card does not mind a handle that is null or destroyed already."""
    handles = context.state(_Handles)
    if handle in handles and handle in context.state(Allocations).types:  # it goes with its context
        handles.remove(handle)
        release(context, handle)


def _publish(context: Context, out: int, descriptor: bytes) -> None:
    handle = allocate(context, out, len(descriptor), MemoryType.DEVICE)
    assert handle
    context.memory.write(handle, descriptor)
    context.memory.shadows.host_wrote(Rows(handle, len(descriptor)))
    context.state(_Handles).add(handle)


def _is_runtime(context: Context) -> bool:
    return context.call_name.startswith("cuda")


def _read_resource(context: Context, address: int) -> Resource:
    layout = _RUNTIME_RESOURCE if _is_runtime(context) else _DRIVER_RESOURCE
    kind, start, format_bytes, width, height, pitch = layout.unpack(context.host.read(address, layout.size))
    if kind == _Type.ARRAY:
        array = array_of(context, start)
        return Resource(array.start, array.memory.pitch, array.sizes, array.format, array.shape)
    if kind == _Type.MIPMAPPED_ARRAY:
        raise context.cannot_run("fragprobe does not implement mipmapped arrays.")
    require(kind in (_Type.LINEAR, _Type.PITCHED))
    if _is_runtime(context):
        texel = runtime_format(context, format_bytes)
    else:
        texel = driver_format(context, *struct.unpack("2I", format_bytes))
    require(start and start % ALIGNMENT == 0, reason=f"its pointer is null, or no multiple of {ALIGNMENT}")
    if kind == _Type.LINEAR:
        count = width // texel.size
        require(fits("maxTexture1DLinear", count), reason="it exceeds maxTexture1DLinear")
        return Resource(start, 0, (count, 1, 1), texel, Usage.LINEAR)
    require(pitch % PITCH_UNIT == 0, reason=f"its pitch is no multiple of {PITCH_UNIT}")
    require(fits("maxTexture2DLinear", width, height, pitch), reason="it exceeds maxTexture2DLinear")
    return Resource(start, pitch, (width, height, 1), texel, Usage.TWO_D)


def _read_sampler(context: Context, address: int, resource: Resource) -> Sampler:
    require(address, Status.INVALID_HANDLE if _is_runtime(context) else Status.INVALID_VALUE)
    texel = resource.format
    if _is_runtime(context):
        data = context.host.read(address, _RUNTIME_SAMPLER.size)
        *modes, filtering, is_scaled, is_srgb, border, is_normalised, is_seamless = _RUNTIME_SAMPLER.unpack(
            data
        )
        _check_read_mode(texel, filtering == 1, is_scaled)
    else:
        data = context.host.read(address, _DRIVER_SAMPLER.size)
        *modes, filtering, flags, border = _DRIVER_SAMPLER.unpack(data)
        is_scaled = texel.can_be_scaled and not flags & _Flag.READ_AS_INTEGER
        is_normalised = flags & _Flag.NORMALIZED_COORDINATES
        is_srgb, is_seamless = flags & _Flag.SRGB, flags & _Flag.SEAMLESS_CUBEMAP
    require(max(modes) <= AddressMode.BORDER and filtering <= 1)
    is_filtered = bool(filtering) and resource.shape != Usage.LINEAR
    for is_asked_for, feature in (
        (is_srgb, "sRGB textures"),
        (is_seamless, "seamless cubemaps"),
        (is_filtered and texel.kind != Kind.FLOAT and not is_scaled, "filtering of what is read as integers"),
    ):
        if is_asked_for:
            raise context.cannot_run(f"fragprobe does not implement {feature}.")
    return Sampler(tuple(modes), is_filtered, bool(is_normalised), bool(is_scaled), border)


def _check_read_mode(texel: Format, is_filtered: bool, is_scaled: bool) -> None:
    gives_floats = texel.kind == Kind.FLOAT or (is_scaled and texel.can_be_scaled)
    require(gives_floats or not is_filtered, Status.INVALID_FILTER_SETTING, "only floats can be filtered")
    reason = "only integers of 8 or 16 bits can be read as normalised floats"
    require(texel.can_be_scaled or not is_scaled, Status.INVALID_NORM_SETTING, reason)
