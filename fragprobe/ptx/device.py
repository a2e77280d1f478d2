"""A GPU of one architecture, played by the CPU: load modules into it, and launch their kernels."""

from collections import deque
from collections.abc import Callable
from time import monotonic

import numpy as np

from fragprobe.arch import Arch
from fragprobe.catalog.fragment import Fragment
from fragprobe.errors import OUT_OF_MEMORY
from fragprobe.layout import Layout
from fragprobe.ptx.backlog import Backlog
from fragprobe.ptx.batch import Batch
from fragprobe.ptx.code import Code
from fragprobe.ptx.errors import LimitReached
from fragprobe.ptx.kernel import Kernel
from fragprobe.ptx.launch import Launch
from fragprobe.ptx.linker import Linker
from fragprobe.ptx.memory.allocator import GlobalMemory
from fragprobe.ptx.parse.module import Function, Module, parse_module
from fragprobe.ptx.scheduler import Scheduler

_THREADS_PER_MULTIPROCESSOR = 2048


class Device:
    def __init__(
        self,
        arch: Arch,
        memory: GlobalMemory,
        layout_of: Callable[[Fragment], Layout],
        output: Callable[[bytes], object],
        multiprocessors: int = 16,
    ) -> None:
        """`layout_of` gives a fragment's layout on this architecture. `output` gets what kernels print."""
        self.arch, self.memory, self.layout_of, self.output = arch, memory, layout_of, output
        self.multiprocessors: int = multiprocessors
        self.bit_exact = False
        """Whether multiplies round as the tensor cores do. Otherwise they add in f32, which is faster."""
        self.rounding_rules: dict[str, str] = {}
        """For each kind of multiply that `bit_exact` has rounded, how its rule is known."""
        self.linker = Linker(memory)
        self.clock = 0
        """What %clock and %globaltimer read. It only ever rises, and measures nothing."""
        self.launch_count: int = 0
        self._kernels: dict[Function, Kernel] = {}
        self._code: dict[Function, Code] = {}

    def load(self, ptx: str) -> Module:
        module = parse_module(ptx)
        self.linker.add(module)
        return module

    def kernel(self, function: Function) -> Kernel:
        if function not in self._kernels:
            self._kernels[function] = Kernel(function, self.linker, self.arch.number)
        return self._kernels[function]

    def code(self, function: Function) -> Code:
        if function not in self._code:
            self._code[function] = Code(self, function)
        return self._code[function]

    def run(self, launch: Launch) -> None:
        """Run a launch to its end. Raises `KernelFault` if the kernel is wrong, or else `CannotRun`."""
        self.launch_count += 1
        try:
            self._run_batches(launch)
        except MemoryError:
            raise LimitReached(OUT_OF_MEMORY) from None
        finally:
            for observer in launch.observers:
                observer.launch_ended()

    def _run_batches(self, launch: Launch) -> None:
        finished = 0

        def report_progress() -> None:
            launch.progress(finished + backlog.cancelled, launch.block_count)

        # A batch that waits for other blocks steps aside for them, while a GPU would have room for those.
        room = self.multiprocessors * _THREADS_PER_MULTIPROCESSOR
        backlog = Backlog(launch)
        resident: deque[Scheduler] = deque()
        with np.errstate(all="ignore"):
            while True:
                has_room = sum(each.batch.size for each in resident) < room
                if has_room and (blocks := backlog.take_batch()):
                    resident.appendleft(Scheduler(self._start(launch, blocks, backlog), report_progress))
                if not resident:
                    return
                if all(each.idleness.is_stuck for each in resident):
                    raise resident[0].endless_polling(backlog.remaining)
                scheduler = resident.popleft()
                changes = scheduler.batch.changes
                has_finished = scheduler.run()
                if scheduler.batch.changes != changes:
                    for other in resident:
                        other.idleness.forget_states()
                if not has_finished:
                    resident.append(scheduler)
                    continue
                for check in scheduler.batch.final_checks:
                    check()
                for observer in launch.observers:
                    observer.batch_finished(scheduler.batch)
                scheduler.batch.release()
                finished += scheduler.batch.block_count
                report_progress()

    def _start(self, launch: Launch, blocks: range, backlog: Backlog) -> Batch:
        if monotonic() > launch.deadline:
            raise LimitReached(
                "The kernel was still running at the time limit, "
                f"with {launch.block_count - blocks.start:,} of its {launch.block_count:,} blocks to go."
            )
        batch = Batch(self, launch, blocks, backlog)
        for observer in launch.observers:
            observer.batch_started(batch)
        return batch
