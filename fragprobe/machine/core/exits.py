"""A block should wait for the asynchronous copies that use its shared memory, which its exit gives away.

An H200 keeps the memory until the block's own copies are done, and CUTLASS counts on that. Nothing keeps it
for those of another block.
"""

from fragprobe.ir.codes import Engine, Setting
from fragprobe.ir.rules import Bulk
from fragprobe.machine.c import NULL, u32
from fragprobe.machine.core.native import first_lane, inlined, is_rare, size_of
from fragprobe.machine.core.reports import allocate, breach
from fragprobe.machine.core.visits import is_followed_in_block
from fragprobe.machine.records.program import SITE_MASK
from fragprobe.machine.records.state import Block, LatestCopy, Worker


@inlined
def record_copy(w: Worker, block: Block, agent: int) -> None:
    """After a `tick`, for any access to a block's shared memory."""
    if w.op.engine != Engine.THREAD:
        if is_rare(block.latest_copies == NULL):
            block.latest_copies = LatestCopy(allocate(w, 2 * w.launch.most_agents * size_of(LatestCopy)))
        place: int = 2 * agent + int(block != w.warp.block)
        copy = block.latest_copies + place
        copy.stamp, copy.warp, copy.lane = w.stamp, w.warp.number, first_lane(w.lanes)


def require_copies_done(w: Worker) -> None:
    """When a cluster has ended."""
    for rank in range(w.launch.settings[Setting.BLOCKS_IN_CLUSTER]):
        block = w.cluster.blocks + rank
        for place in range(2 * w.cluster.agent_count if block.latest_copies != NULL else 0):
            copy = block.latest_copies + place
            if copy.stamp > w.cluster.started and not is_followed_in_block(w, block, place // 2, copy.stamp):
                w.warp, w.site = w.cluster.warps + copy.warp, copy.stamp & SITE_MASK
                rule: int = Bulk.OUTLIVES_OTHER_BLOCK if place % 2 else Bulk.OUTLIVES_OWN_BLOCK
                breach(w, rule, u32(1) << copy.lane, block.number, 0)
