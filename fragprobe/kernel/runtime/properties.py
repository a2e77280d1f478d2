"""The device's properties. A feature that fragprobe lacks, such as mipmaps, reads as 0."""

from fragprobe.kernel.runtime import chips
from fragprobe.kernel.runtime.calls import Int, answers
from fragprobe.kernel.runtime.capacity import device_memory_size
from fragprobe.kernel.runtime.channel import HostField
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.status import Status, require
from fragprobe.kernel.runtime.textures.limits import PITCH_UNIT, texture_properties
from fragprobe.ptx.types import WARP

PITCH_ALIGNMENT = 512
_LAST_ATTRIBUTE = 160


def _properties(chip: chips.Chip) -> list[tuple[str, int | None, int]]:
    """The name in cudaDeviceProp, the cudaDeviceAttr, and the value."""
    return [
        ("major", 75, chip.number // 10),
        ("minor", 76, chip.number % 10),
        ("multiProcessorCount", 16, chip.multiprocessors),
        ("warpSize", 10, WARP),
        ("maxThreadsPerBlock", 1, chips.MAX_THREADS),
        *((f"maxThreadsDim[{axis}]", 2 + axis, size) for axis, size in enumerate(chips.MAX_BLOCK)),
        *((f"maxGridSize[{axis}]", 5 + axis, size) for axis, size in enumerate(chips.MAX_GRID)),
        ("maxThreadsPerMultiProcessor", 39, chip.resident_threads),
        ("maxBlocksPerMultiProcessor", 106, chip.resident_blocks),
        ("regsPerBlock", 12, chips.REGISTERS),
        ("regsPerMultiprocessor", 82, chips.REGISTERS),
        ("sharedMemPerBlock", 8, chips.DEFAULT_SHARED),
        ("sharedMemPerBlockOptin", 97, chip.shared_per_block),
        ("sharedMemPerMultiprocessor", 81, chip.shared),
        ("reservedSharedMemPerBlock", 111, chip.reserved_shared),
        ("totalGlobalMem", None, device_memory_size()),
        ("totalConstMem", 9, 64 << 10),
        ("memPitch", 11, 2**31 - 1),
        ("textureAlignment", 14, PITCH_ALIGNMENT),
        ("texturePitchAlignment", 51, PITCH_UNIT),
        *texture_properties(),
        ("clusterLaunch", 120, chip.max_cluster > 0),
        ("tensorMapAccess", 127, chip.number >= 90),
        ("cooperativeLaunch", 95, True),
        ("canMapHostMemory", 19, True),
        ("unifiedAddressing", 41, True),
        ("managedMemory", 83, True),
        ("concurrentManagedAccess", 89, True),
        ("hostRegisterSupported", 99, True),
        ("memoryPoolsSupported", 115, True),
        ("streamPrioritiesSupported", 78, True),
        ("globalL1CacheSupported", 79, True),
        ("localL1CacheSupported", 80, True),
        ("deviceOverlap", 15, True),
        # These describe speed. They are nominal, and not 0 because programs divide by them.
        ("asyncEngineCount", 40, 1),
        ("clockRate", 13, 1_000_000),
        ("memoryClockRate", 36, 1_000_000),
        ("memoryBusWidth", 37, 256),
        ("l2CacheSize", 38, 4 << 20),
        ("persistingL2CacheMaxSize", 108, (chip.number >= 80) << 20),
        ("accessPolicyMaxWindowSize", 109, (chip.number >= 80) << 27),
    ]


def check_device(ordinal: int) -> None:
    require(ordinal == 0, Status.INVALID_DEVICE)


@answers("cudaGetDeviceProperties", needs_device=False)
def get_properties(context: Context, device: int, name: int, **fields: HostField) -> None:
    check_device(device)
    context.host.write(name, chips.device_name(context.result.arch).encode())
    context.host.write_fields(fields, {field: value for field, _, value in _properties(context.chip)})


@answers("cudaDeviceGetAttribute", "cuDeviceGetAttribute", needs_device=False)
def get_attribute(context: Context, out: int, attribute: Int, device: Int) -> None:
    check_device(device)
    require(0 < attribute <= _LAST_ATTRIBUTE)
    values = {number: value for _, number, value in _properties(context.chip)}
    context.host.write_int(out, values.get(attribute, 0))


@answers("cuDeviceGetName", needs_device=False)
def get_name(context: Context, out: int, room: Int, device: Int) -> None:
    check_device(device)
    require(room > 0)
    context.host.write_text(out, room, chips.device_name(context.result.arch))


@answers("cuDeviceGetUuid", "cuDeviceGetUuid_v2", needs_device=False)
def get_uuid(context: Context, out: int, device: Int) -> None:
    check_device(device)
    context.host.write(out, bytes(16))


@answers("cuDeviceGetPCIBusId", "cudaDeviceGetPCIBusId", needs_device=False)
def get_bus(context: Context, out: int, room: Int, device: Int) -> None:
    check_device(device)
    require(room > 0)
    context.host.write_text(out, room, "0000:00:00.0")


@answers("cuDeviceTotalMem_v2", needs_device=False)
def total_memory(context: Context, out: int, device: Int) -> None:
    check_device(device)
    context.host.write_size(out, context.memory.limit)


@answers("cuDeviceComputeCapability", needs_device=False)
def compute_capability(context: Context, major_out: int, minor_out: int, device: Int) -> None:
    check_device(device)
    for out, number in zip((major_out, minor_out), divmod(context.chip.number, 10), strict=True):
        context.host.write_int(out, number)
