"""How a finding speaks of threads, warps, source lines and shared variables."""

import os
from collections.abc import Sequence

from fragprobe.findings.demangle import demangle
from fragprobe.findings.source_paths import SourcePaths
from fragprobe.machine.launch import Launch, coordinates
from fragprobe.machine.observations import Thread
from fragprobe.ptx.errors import Stack

UNNAMED_SHARED = "shared memory"


def thread_name(launch: Launch, thread: Thread) -> str:
    """Such as "Thread 5 of block (1, 2)"."""
    index = _spell(coordinates(thread.number, launch.block), launch.block)
    return f"Thread {index} of {block_name(launch, thread.block)}"


def block_name(launch: Launch, block: int) -> str:
    return f"block {_spell(launch.block_index(block), launch.grid)}"


def warp_name(launch: Launch, warp: int) -> str:
    """Such as "warp 2". In a cluster it names the block's rank too."""
    rank, number = divmod(warp, launch.warps_in_block)
    return f"warp {number} of rank {rank}" if launch.cluster_size > 1 else f"warp {number}"


def line_name(paths: SourcePaths, stack: Stack, beside: Stack) -> str:
    """Such as "line 28", with the file's name if that is not the file of the finding's own line."""
    line, own = (paths.without_libraries(each)[0] for each in (stack, beside))
    return f"line {line.line}" if line.file == own.file else f"{os.path.basename(line.file)}:{line.line}"


def shared_variable(launch: Launch, address: int) -> tuple[str, int]:
    """The variable at an address, and the byte of it."""
    for variable, start in launch.kernel.shared_addresses.items():
        if start <= address and (address < start + variable.size or variable.size == 0):
            return demangle(variable.name).rpartition("::")[2], address - start
    return UNNAMED_SHARED, address


def shared_extent(launch: Launch) -> str:
    """For an access that falls outside."""
    extent = f"{len(launch.shared_range):,} bytes from address {launch.shared_range.start:,}"
    if launch.kernel.uses_dynamic_shared and not launch.dynamic_shared:
        return f"{extent}. The kernel uses dynamic shared memory, and its launch asks for none"
    return extent


def _spell(index: Sequence[int], sizes: Sequence[int]) -> str:
    """Without the last axes, where they have only one value."""
    used = max(axis for axis in range(3) if axis == 0 or sizes[axis] > 1) + 1
    return str(index[0]) if used == 1 else f"({', '.join(str(each) for each in index[:used])})"
