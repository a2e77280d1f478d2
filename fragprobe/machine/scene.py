"""A worker at the moment when the core has returned to Python."""

from collections.abc import Callable
from dataclasses import dataclass

from fragprobe.ir.codes import WARP
from fragprobe.ir.operation import Operation
from fragprobe.machine.encoding import EncodedProgram
from fragprobe.machine.launch import Launch
from fragprobe.machine.memory import GlobalMemory
from fragprobe.machine.observations import Thread
from fragprobe.machine.records.state import Group, Warp, Worker
from fragprobe.ptx.types import Array


def lanes_in(mask: int) -> list[int]:
    return [lane for lane in range(WARP) if mask >> lane & 1]


def first_lane(mask: int) -> int:
    return max(0, (mask & -mask).bit_length() - 1)


def register_of(warp: Warp, group: Group, register: int) -> Array:
    """A view of its 32 words."""
    return (warp.registers + WARP * (group.base + register)).array(WARP)


@dataclass
class Scene:
    w: Worker
    encoded: EncodedProgram
    launch: Launch
    memory: GlobalMemory
    output: Callable[[bytes], object]
    has_used_host: bool = False
    """It gets what kernels print."""

    @property
    def operation(self) -> Operation:
        return self.encoded.program.operations[self.w.group.place]

    def source(self, place: int) -> Array:
        return register_of(self.w.warp, self.w.group, self.operation.sources[place])

    def wide_source(self, place: int, lane: int) -> int:
        return int(self.source(place + 1)[lane]) << 32 | int(self.source(place)[lane])

    def set_results(self, lane: int, value: int) -> None:
        """From its lowest word."""
        w = self.w
        for place, register in enumerate(self.operation.results):
            w.registers[WARP * register + lane] = value >> 32 * place
            w.undefined_lanes[register] &= ~(1 << lane)

    def thread(self, cluster: int, warp: int, lane: int) -> Thread:
        rank, number = divmod(warp, self.launch.warps_in_block)
        return Thread(cluster * self.launch.cluster_size + rank, WARP * number + lane)
