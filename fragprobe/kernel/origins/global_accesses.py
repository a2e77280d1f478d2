"""Which allocations one whole launch reads and writes, and where it writes the outputs.

Its log has only the addresses of accesses that may be global, so it can run on all cores.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from threading import Lock

import numpy as np

from fragprobe.ir.codes import WARP, Code, Engine, Order, Space, Update
from fragprobe.ir.operation import LoweredFunction, Operation
from fragprobe.kernel.origins.follow.addresses import address_of, is_global
from fragprobe.kernel.origins.follow.entries import by_site, lanes_of, runs_of
from fragprobe.kernel.origins.tensors import CELLS_PER_BYTE, NamedTensor
from fragprobe.machine.launch import Launch
from fragprobe.machine.log import Log, LogPart
from fragprobe.machine.memory import BASE
from fragprobe.machine.observations import Place
from fragprobe.machine.records.log import Detail, Event
from fragprobe.machine.shadows import Allocation
from fragprobe.ptx.errors import Stack
from fragprobe.ptx.types import Array


class GlobalAccesses:
    def __init__(self, launch: Launch, outputs: Sequence[NamedTensor], is_first: bool) -> None:
        self.log = Log(_log_first_launch if is_first else _log_later_launch, Detail.OPERATIONS, self._take)
        self.read: set[Allocation] = set()
        self.written: set[Allocation] = set()
        self._outputs, self._cluster_threads = outputs, WARP * launch.warps_in_block * launch.cluster_size
        self._writes: dict[tuple[NamedTensor, Place, bool], list[tuple[Array, Array]]] = defaultdict(list)
        self._steals_work = self._communicates = False
        self._lock = Lock()

    @property
    def cooperates(self) -> bool:
        """Whether a block may need the others. Those that write the same outputs are followed anyway."""
        workspaces = [
            each
            for each in self.read & self.written
            if not any(each.start <= output.address < each.end for output in self._outputs)
        ]
        return self._steals_work or (self._communicates and bool(workspaces))

    def writes_to(self, tensor: NamedTensor) -> Iterator[tuple[Stack, bool, Array, Array]]:
        """For each store in the order of the PTX: whether it is atomic, its elements and their clusters."""
        keys = [key for key in self._writes if key[0] is tensor]
        for key in sorted(
            keys, key=lambda key: [each.statement.line for each in reversed(key[1].operations)]
        ):
            elements, clusters = map(np.concatenate, zip(*self._writes[key], strict=True))
            yield key[1].stack, key[2], elements, clusters

    def _take(self, log: LogPart) -> None:
        program = log.encoded.program
        self._steals_work, self._communicates = Engine.LAUNCH_CONTROL in program.engines, program.communicates
        for place, code, threads, addresses, size in _accesses(log):
            chosen = is_global(addresses)
            with self._lock:
                self._note(log, place, code, threads[chosen], addresses[chosen], size)

    def _note(
        self, log: LogPart, place: Place, code: int, threads: Array, addresses: Array, size: int
    ) -> None:
        allocations = set(_allocations(log, addresses))
        if code != Code.STORE:
            self.read |= allocations
        if code == Code.LOAD:
            return
        self.written |= allocations
        for tensor in self._outputs:
            if any(each.start <= tensor.address < each.end for each in allocations):
                steps = np.arange(0, size * CELLS_PER_BYTE, tensor.element_cells)
                cells = (addresses[:, None] - BASE) * CELLS_PER_BYTE + steps
                inside = tensor.holds(cells) & ((cells - tensor.cells.start) % tensor.element_cells == 0)
                clusters = np.broadcast_to(threads[:, None] // self._cluster_threads, cells.shape)
                found = tensor.element_at(cells[inside]), clusters[inside]
                self._writes[tensor, place, code == Code.ATOMIC].append(found)


def _accesses(log: LogPart) -> Iterator[tuple[Place, int, Array, Array, int]]:
    """For each site: whether it is like a load, a store or an atomic, its threads, addresses and size."""
    for place, numbers in by_site(log):
        op = place.operation.detail
        assert isinstance(op, Operation)
        _, threads, (lower, upper) = lanes_of(log, numbers, 2)
        yield place, op.code, threads, address_of(op, lower, upper), op.size
    for place, numbers in by_site(log, Event.RUN):
        runs, op = runs_of(log, numbers), place.operation
        if op.code != Code.SEND:
            yield place, Code.LOAD, runs.threads[runs.lengths > 0], runs.sources[runs.lengths > 0], runs.size
        code = Code.STORE if op.mode == Update.EXCHANGE else Code.ATOMIC
        yield place, code, runs.threads, runs.targets, runs.size


def _allocations(log: LogPart, addresses: Array) -> Iterator[Allocation]:
    while len(addresses):
        lowest = int(addresses.min())
        allocation = log.memory.find(lowest)  # there is none if the access faulted
        yield from [allocation] if allocation else ()
        addresses = addresses[addresses > max(lowest, allocation.end - 1 if allocation else 0)]


def _log_accesses(function: LoweredFunction, has_loads: bool) -> None:
    """Each LOG has its access as its detail."""
    accesses = [
        each
        for each in function.operations
        if each.code in (Code.LOAD, Code.STORE, Code.ATOMIC) and each.space in (Space.GLOBAL, Space.GENERIC)
    ]
    has_loads = has_loads or any(each.order != Order.WEAK for each in accesses)
    logged = {each for each in accesses if has_loads or each.code != Code.LOAD}
    function.replace_operations(
        [Operation(Code.LOG, (), op.sources[:2], op.statement, op.guard, op.is_negated, detail=op), op]
        if op in logged
        else [op]
        for op in function.operations
    )


# What the first launch loads matters only if its own blocks pass data to each other.
_log_first_launch = partial(_log_accesses, has_loads=False)
_log_later_launch = partial(_log_accesses, has_loads=True)
