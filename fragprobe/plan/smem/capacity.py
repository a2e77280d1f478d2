"""How much shared memory one block can have."""

from fragprobe.arch import Arch
from fragprobe.kernel.runtime.chips import CHIP_LIMITS

_LARGEST = max(CHIP_LIMITS.values(), key=lambda chip: chip.shared)
ADDRESS_LIMIT = _LARGEST.shared
"""Addresses also count what the driver keeps for itself."""


def capacity(arch: Arch | None) -> int:
    """In bytes. With no architecture, or one that is newer than the table, the most that any has."""
    return CHIP_LIMITS.get(arch.number if arch else 0, _LARGEST).shared_per_block
