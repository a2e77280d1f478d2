"""What a GPU of each architecture has, and how many blocks fit on it.

The limits are those of NVIDIA's cuda_occupancy.h and cuda::arch_traits. The number of multiprocessors is
that of one well-known chip. Look-ups read this table too, so it must not load numpy.
"""

from typing import NamedTuple

from fragprobe.arch import Arch
from fragprobe.expr.threads import WARP_SIZE

MAX_THREADS = 1024
MAX_BLOCK = (1024, 1024, 64)
MAX_GRID = (2**31 - 1, 65535, 65535)
DEFAULT_SHARED = 48 << 10
"""What a block may have unless its kernel asks for more."""
REGISTERS = 65536
PORTABLE_CLUSTER = 8

# Each quarter of a multiprocessor has its own registers, and gives them to warps in units.
_QUARTERS = 4
_REGISTER_UNIT = 256
# The sizes in KiB that shared memory can take from the L1 cache, up to the chip's own.
_CARVE_OUTS = (0, 8, 16, 32, 64, 100, 132, 164, 196, 228)
_TURING_CARVE_OUTS = (32, 64)


class Chip(NamedTuple):
    number: int
    multiprocessors: int
    shared_kib: int
    resident_threads: int
    resident_blocks: int
    """All three for one multiprocessor."""
    max_cluster: int = 0
    barriers: int = 0
    """That the blocks of a multiprocessor share. Before sm_90, CUDA's occupancy does not count them."""

    @property
    def shared(self) -> int:
        return self.shared_kib << 10

    @property
    def reserved_shared(self) -> int:
        return 1024 if self.number >= 80 else 0

    @property
    def shared_per_block(self) -> int:
        """The most that a kernel can ask for."""
        return self.shared - self.reserved_shared

    def resized(self, multiprocessors: int | None) -> "Chip":
        return self._replace(multiprocessors=int(multiprocessors or self.multiprocessors))

    def shared_at(self, carve_out: int, needed: int) -> int:
        """What a multiprocessor has when this percentage is preferred. It grows to hold `needed` bytes."""
        wanted = max(needed, self.shared * carve_out // 100)
        sizes = (kib << 10 for kib in (_TURING_CARVE_OUTS if self.number == 75 else _CARVE_OUTS))
        return min([self.shared, *(size for size in sizes if size >= wanted)])

    def blocks_per_multiprocessor(
        self, threads: int, registers: int, shared: int, barriers: int, carve_out: int
    ) -> int:
        warps = _round_up(threads, WARP_SIZE) // WARP_SIZE
        block_shared = _round_up(shared + self.reserved_shared, 128 if self.number >= 80 else 256)
        limits = [
            self.resident_blocks,
            self.resident_threads // WARP_SIZE // warps,
            warps_that_fit(registers) // warps,
        ]
        if block_shared:
            limits.append(self.shared_at(carve_out, block_shared) // block_shared)
        if barriers and self.barriers:
            limits.append(self.barriers // barriers)
        return min(limits)


_CHIPS = (
    Chip(70, 80, 96, 2048, 32),
    Chip(72, 8, 96, 2048, 32),
    Chip(75, 40, 64, 1024, 16),
    Chip(80, 108, 164, 2048, 32),
    Chip(86, 84, 100, 1536, 16),
    Chip(87, 16, 164, 1536, 16),
    Chip(88, 12, 100, 1536, 16),
    Chip(89, 142, 100, 1536, 24),
    Chip(90, 132, 228, 2048, 32, max_cluster=16, barriers=64),
    Chip(100, 148, 228, 2048, 32, max_cluster=16, barriers=64),
    Chip(101, 20, 228, 1536, 24, max_cluster=8, barriers=24),
    Chip(103, 148, 228, 2048, 32, max_cluster=16, barriers=32),
    Chip(107, 148, 228, 1024, 16, max_cluster=16, barriers=16),
    Chip(110, 20, 228, 1536, 24, max_cluster=8, barriers=24),
    Chip(120, 170, 100, 1536, 24, max_cluster=8, barriers=24),
    Chip(121, 48, 100, 1536, 24, max_cluster=8, barriers=24),
)
CHIP_LIMITS = {chip.number: chip for chip in _CHIPS}


def device_name(arch: Arch) -> str:
    return f"fragprobe {arch} on the CPU"


def warps_that_fit(registers: int) -> int:
    """In one multiprocessor's registers, if each thread has this many."""
    return REGISTERS // _QUARTERS // _round_up(max(1, registers) * WARP_SIZE, _REGISTER_UNIT) * _QUARTERS


def _round_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit
