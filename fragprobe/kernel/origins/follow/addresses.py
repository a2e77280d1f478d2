"""Where the addresses of the log lead."""

from collections.abc import Iterator

import numpy as np

from fragprobe.ir.codes import ALL, LOCAL_WINDOW, PARAMETER_WINDOW, RANK_SHIFT, SHARED_WINDOW, Space
from fragprobe.ir.operation import Operation
from fragprobe.kernel.origins.batch import Batch
from fragprobe.machine.memory import BASE
from fragprobe.ptx.types import Array, Mask

_WINDOWS = {SHARED_WINDOW: Space.CLUSTER, LOCAL_WINDOW: Space.LOCAL}


def address_of(op: Operation, lower: Array, upper: Array) -> Array:
    """From its first two sources."""
    addresses: Array = (upper.astype(np.int64) << 32 | lower) + op.number
    return addresses


def locate(batch: Batch, threads: Array, space: Space, addresses: Array) -> Iterator[tuple[str, Mask, Array]]:
    """For each memory that some threads reach: its name, which those are, and their offsets in it."""
    if space != Space.GENERIC:
        yield name_of(space), np.ones(len(threads), np.bool_), offsets_in(batch, threads, space, addresses)
        return
    windows = addresses >> 32
    for window, own in _WINDOWS.items():
        if (chosen := windows == window).any():
            yield name_of(own), chosen, offsets_in(batch, threads[chosen], own, addresses[chosen])
    if (chosen := is_global(addresses)).any():
        yield "global", chosen, addresses[chosen] - BASE


def is_global(addresses: Array) -> Mask:
    """Of generic ones."""
    return (addresses >> 32 > SHARED_WINDOW) | (addresses >> 32 < PARAMETER_WINDOW)


def name_of(space: Space) -> str:
    return {Space.CONSTANT: "global", Space.CLUSTER: "shared"}.get(space, space.name.lower())


def offsets_in(batch: Batch, threads: Array, space: Space, addresses: Array) -> Array:
    """Local memory counts from each thread's own start. An access that faulted may lead anywhere."""
    if space in (Space.GLOBAL, Space.CONSTANT):
        return addresses - BASE
    if space == Space.LOCAL:
        return addresses & ALL
    blocks, size = threads // batch.block_stride, batch.launch.cluster_size
    if space == Space.CLUSTER:
        blocks = blocks - blocks % size + (addresses >> RANK_SHIFT & 0xFF) % size
    offsets: Array = blocks * batch.shared_stride + (addresses & (1 << RANK_SHIFT) - 1)
    return offsets
