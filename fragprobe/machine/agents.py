"""Where each agent of a cluster has its place in a clock."""

from typing import Any

from fragprobe.ir.codes import WARP, Code, Engine
from fragprobe.ir.program import Program
from fragprobe.machine.records.order import FAN, FAN_BITS
from fragprobe.ptx.types import round_up

_ASYNC_PROXY = {Engine.TMA, Engine.WGMMA, Engine.TCGEN05}
_COUNTED_BY_MBARRIERS = {Engine.TMA, Engine.ST_ASYNC, Engine.LAUNCH_CONTROL}
_MOST_MBARRIERS = 2048
"""That count copies, in one cluster."""


def agents_of(program: Program, warps: int) -> dict[str, Any]:
    """The fields of a launch's record. Each engine that the program uses has an agent for each warp."""
    codes = {each.code for each in program.operations}
    stores = {Engine.TMA_WRITE} if codes & {Code.BULK_STORE, Code.BOX_STORE} else set()
    engines = sorted(program.engines | stores | {Engine.THREAD})
    generic = warps * (1 + (Engine.CP_ASYNC in engines))
    first_fenced, fenced = warps * len(engines), generic * bool(program.engines & _ASYNC_PROXY)
    passed = warps * bool(codes & {Code.CLUSTER_ARRIVE, Code.MBARRIER_INIT})
    fixed = first_fenced + fenced + passed
    most = fixed + _MOST_MBARRIERS * bool(program.engines & _COUNTED_BY_MBARRIERS)
    return {
        "first_agents": [warps * engines.index(each) if each in engines else 0 for each in Engine],
        "generic_agents": generic,
        "first_fenced": first_fenced,
        "fenced_agents": fenced,
        "first_passed": fixed - passed if passed else 0,
        "fixed_agents": fixed,
        "most_agents": most,
        "cluster_keys": round_up(most, FAN) + WARP * first_fenced,
    }


def plane_height(keys: int) -> int:
    return max(0, (keys - 1).bit_length() - 1) // FAN_BITS
