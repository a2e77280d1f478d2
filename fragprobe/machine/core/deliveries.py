"""Find the blocks that a copy goes to, and count its bytes on an mbarrier in each.

A *destination* is an operation's first three sources: an address and an mbarrier in the cluster's shared
memory, and a mask with a bit for each delivery.
"""

from fragprobe.ir.codes import RANK_SHIFT, Route, Space
from fragprobe.machine.c import u32
from fragprobe.machine.core.lanes import source
from fragprobe.machine.core.mbarriers import contribute, copies_agent, count_on_mbarrier, find_mbarrier
from fragprobe.machine.records.bulk import Copy
from fragprobe.machine.records.state import Worker

AFTER_DESTINATION = 3


def deliveries_of(w: Worker, copy: Copy) -> u32:
    return source(w, 2)[copy.lane]


def begin_delivery(w: Worker, copy: Copy, rank: int) -> u32:
    """For one bit of the mask. Returns the target's address."""
    address, counter = source(w, 0)[copy.lane], source(w, 1)[copy.lane]
    if w.op.number & Route.MULTICAST:
        signalled = rank & ~1 | counter >> RANK_SHIFT & 1 if w.op.number & Route.PAIRED else rank
        address, counter = _with_rank(address, rank), _with_rank(counter, signalled)
    mbarrier = find_mbarrier(w, Space.CLUSTER, counter, copy.lane)
    if mbarrier != copy.mbarrier or mbarrier.phase != copy.phase:
        copy.mbarrier = mbarrier
        copy.phase = mbarrier.phase
        contribute(w, mbarrier)  # the accesses that follow get its stamp
    return address


def delivering_agent(w: Worker, copy: Copy) -> int:
    return copies_agent(w, copy.mbarrier)


def end_delivery(w: Worker, copy: Copy, size: int) -> None:
    count_on_mbarrier(w, copy.mbarrier, 0, 0, size, copy.lane)


def _with_rank(address: u32, rank: int) -> u32:
    return address & (1 << RANK_SHIFT) - 1 | rank << RANK_SHIFT
