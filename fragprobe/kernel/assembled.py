"""What ptxas makes of a kernel that is given only as PTX. It is slow, so ask only once that matters."""

from functools import lru_cache

from fragprobe.arch import Arch
from fragprobe.errors import CannotMeasure
from fragprobe.kernel.build.resources import Resources, read_resources
from fragprobe.kernel.runtime.chips import Chip
from fragprobe.machine.launch import Launch
from fragprobe.toolchain.nvcc import Toolchain

_ALL_SHARED = 100


def occupancy_of(launch: Launch, chip: Chip, ptx: str, arch: Arch) -> int:
    """Only ptxas knows the registers and the barriers. Without it they set no limit."""
    needs = _assembled(ptx, arch).get(launch.kernel.name)
    registers, barriers = (needs.registers, needs.barriers) if needs else (launch.entry_registers, 0)
    shared = launch.kernel.static_shared_size + launch.dynamic_shared
    return chip.blocks_per_multiprocessor(launch.block_size, registers, shared, barriers, _ALL_SHARED)


def is_serialised(launch: Launch, ptx: str, arch: Arch) -> bool:
    needs = _assembled(ptx, arch).get(launch.kernel.name)
    return bool(needs and needs.serialises_wgmma)


@lru_cache(maxsize=4)
def _assembled(ptx: str, arch: Arch) -> dict[str, Resources]:
    try:
        return read_resources(Toolchain().assembler_log(ptx, arch))
    except CannotMeasure:  # there is no toolkit, or it is older than the PTX
        return {}
