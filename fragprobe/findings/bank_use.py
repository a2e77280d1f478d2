"""A row of the bank table. `--help` imports this, so it must not import the engine."""

from typing import NamedTuple

from fragprobe.ptx.errors import Stack


class BankUse(NamedTuple):
    """How one place accesses shared memory."""

    stack: Stack
    ways: int
    """The most of any phase."""
    wavefronts: int
    ideal: int
    """The wavefronts that it would take with no conflict."""
