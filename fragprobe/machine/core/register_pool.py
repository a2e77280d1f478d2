"""setmaxnreg. A block has only the registers that its threads started with.

As on an H200, every fourth warp shares one pool, no warp waits for the others of its warpgroup, and a warp
that exits gives nothing back.
"""

from fragprobe.ir.codes import ALL
from fragprobe.ir.rules import Tensor
from fragprobe.machine.c import NULL
from fragprobe.machine.core.clocks import WARPS_IN_WARPGROUP
from fragprobe.machine.core.reports import breach, fault
from fragprobe.machine.records.state import Outcome, Warp, Worker


def set_register_count(w: Worker) -> int:
    warp, entry = w.warp, w.launch.entry_registers
    if entry == 0:
        return Outcome.NEXT
    held = entry + warp.extra_registers
    more = w.op.number - held
    if more != 0 and (more > 0) != (w.op.mode != 0):
        fault(w, Tensor.REGISTERS_WRONG_WAY, ALL, w.op.number, held)
    if more > _spare_registers(w, warp):
        return Outcome.BLOCKED
    warp.extra_registers += more
    warp.register_changes += 1
    warp.register_site = w.site
    w.changes += 1
    return Outcome.NEXT


def _spare_registers(w: Worker, warp: Warp) -> int:
    spare: int = 0
    number = warp.number % w.launch.warps_in_block % WARPS_IN_WARPGROUP
    while number < w.launch.warps_in_block:
        spare -= (warp.block.warps + number).extra_registers
        number += WARPS_IN_WARPGROUP
    return spare


def require_whole_warpgroups(w: Worker) -> None:
    """When a cluster has ended. CUTLASS gives the warps of one warpgroup different sites and counts."""
    for number in range(w.launch.warps_in_cluster if w.launch.entry_registers else 0):
        warp = w.cluster.warps + number
        behind = _warp_behind(w, warp)
        if behind != NULL:
            w.warp, w.site = warp, warp.register_site
            breach(w, Tensor.REGISTERS_OF_PART, ALL, behind.number, 0)


def _warp_behind(w: Worker, warp: Warp) -> Warp:
    """One of the same warpgroup that has executed setmaxnreg less often."""
    first = warp.number % w.launch.warps_in_block // WARPS_IN_WARPGROUP * WARPS_IN_WARPGROUP
    for number in range(first, min(first + WARPS_IN_WARPGROUP, w.launch.warps_in_block)):
        if (warp.block.warps + number).register_changes < warp.register_changes:
            return warp.block.warps + number
    return Warp(NULL)
