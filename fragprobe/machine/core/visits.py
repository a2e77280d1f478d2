"""A block must outlive the *visits* of the others in its cluster: their accesses to its memory and mbarriers.

A visit after the exit is a stray access, which stops the kernel unless it only updates an mbarrier. One
before the exit is a finding too, unless a warp of the block follows it.
"""

from fragprobe.ir.rules import Basic
from fragprobe.machine.core.clocks import lanes_in, part_in
from fragprobe.machine.core.native import inlined, is_rare
from fragprobe.machine.core.reports import breach
from fragprobe.machine.records.order import Part, Plane
from fragprobe.machine.records.program import SITE_MASK
from fragprobe.machine.records.state import Block, Worker


@inlined
def record_visit(w: Worker, rank: int) -> None:
    """After a `tick`."""
    if is_rare(rank != w.warp.block.rank):
        block = w.cluster.blocks + rank
        block.visits[w.warp.number] = w.stamp
        block.visiting_lanes[w.warp.number] = w.lanes


def require_visits_over(w: Worker, block: Block) -> None:
    """When its last warp exits. A relaxed flag in global memory keeps it alive too, unknown to clocks."""
    since = max(w.cluster.started, w.cluster.latest_global_poll | SITE_MASK)
    warp, site = w.warp, w.site
    for visitor in range(w.launch.warps_in_cluster if w.launch.is_checked else 0):
        stamp = block.visits[visitor]
        if stamp > since and not is_followed_in_block(w, block, visitor, stamp):
            w.warp = w.cluster.warps + visitor
            w.site = stamp & SITE_MASK
            breach(w, Basic.BLOCK_MAY_HAVE_EXITED, block.visiting_lanes[visitor], block.rank, 0)
            w.warp, w.site = warp, site


def is_followed_in_block(w: Worker, block: Block, agent: int, stamp: int) -> bool:
    for number in range(w.launch.warps_in_block):
        clock = (block.warps + number).clock
        passed = clock[w.launch.first_passed + agent] if agent < w.launch.warps_in_cluster else 0
        lanes = lanes_in(w, part_in(clock, Part.KNOWN), Plane.ORDERED, w.cluster.order, agent, stamp)
        if max(clock[agent], passed) >= stamp or lanes:
            return True
    return False
