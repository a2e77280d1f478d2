"""What one launch of a kernel consists of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import prod

from fragprobe.ir.codes import WARP
from fragprobe.machine.log import Log
from fragprobe.machine.records.footprints import Work
from fragprobe.ptx.errors import Stack
from fragprobe.ptx.kernel import Kernel

Dim3 = tuple[int, int, int]
_RESIDENT_WARPS = 64


@dataclass
class Launch:
    kernel: Kernel
    grid: Dim3
    block: Dim3
    parameters: bytes
    """Laid out as `kernel.parameter_offsets` says."""
    dynamic_shared: int = 0
    cluster: Dim3 | None = None
    """None unless the launch or the kernel asked for clusters. The grid is a multiple of it."""
    environment: dict[int, int] = field(default_factory=dict)
    """%envreg0 to %envreg31, through which the driver speaks to cooperative groups. The others are 0."""
    entry_registers: int = 0
    """That each thread starts with, or 0 if ptxas has left no setmaxnreg in the kernel."""
    occupancy: Callable[[], int] | None = None
    """Gives the blocks that fit on a multiprocessor. Without it, only their threads count."""
    serialises_wgmma: Callable[[], bool] = lambda: False
    """Says whether ptxas has put a wait after each."""
    python_lines: Callable[[], Stack] = lambda: ()
    """Gives the user's lines that launched it."""
    is_checked: bool = True
    """Whether to look for races, undefined values and bank conflicts. The results are the same."""
    has_structs: bool = True
    """If not, no undefined bits that are stored count as padding."""
    jobs: int | None = None
    """The most cores to use, if not all."""
    only_clusters: Sequence[int] | None = None
    """The numbers of the clusters to run, if not all. Without clusters, each block counts as one."""
    log: Log | None = None
    """What to write down, and who gets it. Only a race in a long loop may then end differently."""
    work: Work | None = None
    """Where to compare its accesses with those of other launches. See `footprints.py`."""
    may_be_answered: bool = True
    """From an earlier run, as far as the work round it goes."""
    deadline: float = float("inf")
    """The reading of `time.monotonic` at which to give up."""
    max_steps: float = float("inf")
    """How many operations it may take for each warp: a limit that does not depend on the machine's speed."""
    progress: Callable[[int, int], None] = lambda finished, total: None
    """Called often, with the number of blocks that have finished and the number of all."""

    @property
    def block_count(self) -> int:
        return prod(self.grid)

    @property
    def block_size(self) -> int:
        return prod(self.block)

    @property
    def cluster_size(self) -> int:
        return prod(self.cluster or (1,))

    def block_index(self, number: int) -> Dim3:
        """Blocks are counted through the grid cluster by cluster."""
        cluster = self.cluster or (1, 1, 1)
        counts = [size // part for size, part in zip(self.grid, cluster, strict=True)]
        outer, inner = (
            coordinates(number // self.cluster_size, counts),
            coordinates(number % self.cluster_size, cluster),
        )
        x, y, z = (outer[axis] * cluster[axis] + inner[axis] for axis in range(3))
        return x, y, z

    @property
    def warps_in_block(self) -> int:
        return -(-self.block_size // WARP)

    @property
    def blocks_per_multiprocessor(self) -> int:
        """It may take long, so ask only once it matters."""
        return max(1, self.occupancy() if self.occupancy else _RESIDENT_WARPS // self.warps_in_block)

    @property
    def shared_range(self) -> range:
        """The valid addresses of a block's shared memory."""
        kernel = self.kernel
        start = 0 if kernel.uses_reserved_shared else kernel.shared_start
        if self.dynamic_shared:
            return range(start, kernel.dynamic_shared_start + self.dynamic_shared)
        return range(start, kernel.shared_start + kernel.static_shared_size)


def coordinates(number: int, sizes: Sequence[int]) -> Dim3:
    """x changes fastest."""
    return number % sizes[0], number // sizes[0] % sizes[1], number // (sizes[0] * sizes[1])
