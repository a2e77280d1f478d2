"""The observer that finds races. It hands each event to the module that understands it."""

from functools import partial

from fragprobe.kernel.checks.races.accesses import AccessCheck
from fragprobe.kernel.checks.races.barriers import BarrierOrder
from fragprobe.kernel.checks.races.clocks import Clocks
from fragprobe.kernel.checks.races.findings import RaceFindings
from fragprobe.kernel.checks.races.groups import GroupOrder
from fragprobe.kernel.checks.races.mbarriers import MbarrierOrder
from fragprobe.kernel.checks.races.registers import BusyRegisters
from fragprobe.kernel.checks.races.shadow import Shadow
from fragprobe.kernel.result import Result
from fragprobe.ptx.batch import Batch
from fragprobe.ptx.launch import Launch
from fragprobe.ptx.observer import Access, Observer
from fragprobe.ptx.threads import Frame, Group, ThreadSet
from fragprobe.ptx.types import Array, Mask


class _BatchOrder:
    """All that is known about the order of events in one batch."""

    def __init__(self, findings: RaceFindings, batch: Batch) -> None:
        self.clocks = clocks = Clocks(batch)
        self.report = partial(findings.add, batch, clocks)
        self.barriers = BarrierOrder(clocks)
        self.mbarriers = MbarrierOrder(batch, clocks, self.report)
        self.groups = GroupOrder(batch, clocks)
        self.shadows: dict[str, Shadow] = {}
        self.registers: dict[Frame, BusyRegisters] = {}


class RaceChecker(Observer):
    def __init__(self, launch: Launch, result: Result) -> None:
        self._findings = RaceFindings(result)
        self._create = partial(_BatchOrder, self._findings)
        self._has_wgmma = any("wgmma.mma_async" in each.text for each in launch.kernel.reachable)

    def batch_finished(self, batch: Batch) -> None:
        clocks = batch.state(self._create).clocks
        self._findings.finish_batch(clocks)
        clocks.alike.on_departure.clear()  # a cycle, which would keep the shadows in memory

    def launch_ended(self) -> None:
        self._findings.publish()

    def accessed(self, access: Access) -> None:
        if access.space in ("shared", "tensor"):
            order = access.group.batch.state(self._create)
            if access.space not in order.shadows:
                order.shadows[access.space] = Shadow(len(access.buffer), order.clocks.alike)
            order.clocks.history.add(access.group, access.kind, access.engine)
            AccessCheck(access, order.clocks, order.shadows[access.space], order.report).run()

    def barrier_arrived(self, group: Group, numbers: Array) -> None:
        group.batch.state(self._create).barriers.arrive(group, numbers)

    def barrier_completed(self, arrived: ThreadSet, waits: Mask, number: int, is_whole_block: bool) -> None:
        arrived.batch.state(self._create).barriers.complete(arrived, waits, number, is_whole_block)

    def cluster_arrived(self, group: Group, phases: Array, is_relaxed: bool) -> None:
        """A relaxed arrival counts too, since it usually follows a fence."""
        group.batch.state(self._create).barriers.arrive_in_cluster(group, phases)

    def cluster_passed(self, group: Group, phases: Array) -> None:
        group.batch.state(self._create).barriers.pass_in_cluster(group, phases)

    def proxy_fenced(self, group: Group, proxy: str, space: str) -> None:
        if proxy == "async" and space != "global":
            clocks = group.batch.state(self._create).clocks
            clocks.fence_async_proxy(clocks.alike.pick(group.threads).different_warps)

    def mbarrier_initialised(self, group: Group, offsets: Array) -> None:
        group.batch.state(self._create).mbarriers.initialise(group, offsets)

    def mbarrier_arrived(self, group: Group, offsets: Array, phases: Array, engine: str) -> None:
        group.batch.state(self._create).mbarriers.arrive(group, offsets, phases, engine)

    def mbarrier_passed(self, group: Group, offsets: Array, phases: Array) -> None:
        group.batch.state(self._create).mbarriers.wait(group, offsets, phases)

    def async_committed(self, group: Group, engine: str) -> None:
        group.batch.state(self._create).groups.commit(group, engine)

    def async_waited(self, group: Group, engine: str, pending: int) -> None:
        order = group.batch.state(self._create)
        order.groups.wait(group, engine, pending)
        if engine == "wgmma" and group.frame in order.registers:
            order.registers[group.frame].forget_finished()

    def watches_steps(self) -> bool:
        return self._has_wgmma

    def before_step(self, group: Group) -> None:
        order = group.batch.state(self._create)
        if group.step.statement.opcode.startswith("wgmma.mma_async"):
            if group.frame not in order.registers:
                finished = order.groups.finished("wgmma")
                order.registers[group.frame] = BusyRegisters(order.clocks, finished, order.report)
            order.clocks.history.add(group, "load", "wgmma")
            order.registers[group.frame].issue(group)
        elif busy := order.registers.get(group.frame):
            busy.check(group)
