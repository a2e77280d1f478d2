"""The blocks of one launch that are followed together."""

from collections.abc import Sequence

from fragprobe.findings.names import block_name
from fragprobe.ir.codes import WARP
from fragprobe.ir.symbols import Target
from fragprobe.machine.launch import Launch
from fragprobe.ptx.types import round_up


class Batch:
    """Its threads are counted through its blocks, and each block starts a new warp."""

    def __init__(self, launch: Launch, target: Target) -> None:
        self.launch, self.target = launch, target
        size, chosen = launch.cluster_size, launch.only_clusters
        self.blocks: Sequence[int] = range(launch.block_count)
        """The number of each in the grid."""
        if chosen is not None:
            self.blocks = [cluster * size + rank for cluster in chosen for rank in range(size)]
        self.block_stride = WARP * launch.warps_in_block
        self.shared_stride = round_up(launch.shared_range.stop + 1, 1024)
        self.size = len(self.blocks) * self.block_stride
        self.together = self.size if chosen is None else size * self.block_stride
        """How many threads are replayed in lockstep. Chosen clusters go one by one, the lowest first."""

    def describe_block(self, block: int) -> str:
        return block_name(self.launch, self.blocks[block])
