"""The two accesses of a race, and how a message speaks of them."""

from typing import NamedTuple

from fragprobe.findings.names import block_name, line_name, shared_variable, warp_name
from fragprobe.findings.source_paths import SourcePaths
from fragprobe.ir.codes import RANK_SHIFT, TENSOR_COLUMNS, Code, Engine, Space
from fragprobe.machine.launch import Launch
from fragprobe.machine.memory import GlobalMemory
from fragprobe.machine.observations import Event, Race
from fragprobe.ptx.errors import Site

VERBS = {"load": "reads", "store": "writes", "atomic": "updates", "free": "frees"}
ROLES: dict[int, str] = {
    Code.BARRIER: "barrier",
    Code.CLUSTER_ARRIVE: "barrier",
    Code.CLUSTER_WAIT: "barrier",
    Code.MBARRIER_INIT: "init",
    Code.MBARRIER_UPDATE: "arrive",
    Code.MBARRIER_TEST: "wait",
    Code.COMMIT: "commit",
    Code.AWAIT: "wait",
    Code.FENCE: "fence",
}
_OPERATIONS = {
    Engine.CP_ASYNC: "cp.async",
    Engine.ST_ASYNC: "st.async",
    Engine.LAUNCH_CONTROL: "try_cancel",
    Engine.WGMMA: "wgmma",
    Engine.TCGEN05: "tcgen05 operation",
    Engine.TCGEN05_LOAD: "tcgen05.ld",
    Engine.TCGEN05_STORE: "tcgen05.st",
}


class Reason(NamedTuple):
    text: str
    sites: tuple[Site, ...] = ()
    """The synchronisation that falls short."""
    short_wait: Event | None = None
    """A wait that left the operation pending."""


class Parties:
    def __init__(self, race: Race, launch: Launch, memory: GlobalMemory, paths: SourcePaths) -> None:
        self.race, self.launch, self._memory, self._paths = race, launch, memory, paths
        self.later, self.earlier = race.later, race.earlier
        self.other = race.warp if race.agent.warp is None else race.agent.warp
        """The warp of the earlier access, unless an mbarrier stands for that."""
        self.is_init = code_of(race.earlier) == Code.MBARRIER_INIT
        self.action, self.earlier_action = (
            "free" if code_of(event) == Code.TENSOR_FREE else touch.name.lower()
            for event, touch in zip((race.later, race.earlier), race.touches, strict=True)
        )
        self.is_far = race.cluster != race.earlier_cluster
        per_block = launch.warps_in_block
        self.is_one_block = not self.is_far and race.warp // per_block == self.other // per_block
        self.is_one_warp = race.is_of_lanes

    @property
    def sites(self) -> tuple[Site, Site]:
        return site_of(self.later, self.action), site_of(self.earlier, self.earlier_action)

    def later_thread(self) -> str:
        return self._thread(self.race.cluster, self.race.warp, self.race.lanes[0])

    def earlier_thread(self) -> str:
        if self.is_one_warp:
            return f"lane {self.race.lanes[1]}"
        return self._thread(self.race.earlier_cluster, self.other, 0)

    def subject(self) -> str:
        if engine_of(self.later) and self.race.space:
            return f"The {operation_of(self.later)} of {self.later_thread()}"
        return self.later_thread().capitalize()

    def place(self) -> str:
        space, offset = self.race.space, self.race.offset
        if space is None:
            return "an accumulator" if self.action == "load" else "a register of A or D"
        if space == Space.TENSOR:
            return f"column {offset // 4 % TENSOR_COLUMNS} of tensor memory"
        if space == Space.GLOBAL:
            return self._global_place(offset)
        name, byte = shared_variable(self.launch, offset)
        return f"{name} (byte {byte:,})" if offset >= self.launch.kernel.dynamic_shared_start else name

    def mbarrier(self, address: int) -> str:
        name, byte = shared_variable(self.launch, address % (1 << RANK_SHIFT))
        return f"the mbarrier at byte {byte:,} of {name}"

    def warp(self, warp: int) -> str:
        return warp_name(self.launch, warp)

    def line(self, event: Event) -> str:
        return line_name(self._paths, event.place.stack, self.later.place.stack)

    def _global_place(self, address: int) -> str:
        allocation = self._memory.find(address)
        if allocation is None:
            return "memory that the kernel has since freed"
        name, _, remark = allocation.name.partition(", ")
        return f"byte {address - allocation.start:,} of {name}" + (f" ({remark})" if remark else "")

    def _thread(self, cluster: int, warp: int, lane: int) -> str:
        if self.is_one_warp:
            return f"lane {lane} of {self.warp(warp)}"
        if not self.is_far:
            return self.warp(warp)
        rank, number = divmod(warp, self.launch.warps_in_block)
        return f"warp {number} of {block_name(self.launch, cluster * self.launch.cluster_size + rank)}"


def code_of(event: Event) -> int:
    return event.place.operation.code


def engine_of(event: Event) -> Engine:
    return event.place.operation.engine


def operation_of(event: Event) -> str:
    is_store = code_of(event) in (Code.BULK_STORE, Code.BOX_STORE)
    return _OPERATIONS.get(engine_of(event)) or ("TMA store" if is_store else "TMA load")


def site_of(event: Event, action: str = "") -> Site:
    role = ROLES.get(code_of(event)) or (operation_of(event) if engine_of(event) else action)
    return Site(role, event.place.stack)
