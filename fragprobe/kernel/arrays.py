"""Run the kernels of a PTX module on numpy arrays."""

from collections.abc import Sequence
from typing import Any

from fragprobe.arch import Arch, parse_arch
from fragprobe.evidence.sources import Sources
from fragprobe.findings.judge import Judgement, judge
from fragprobe.findings.source_paths import SourcePaths
from fragprobe.findings.undefined import UndefinedJudge
from fragprobe.kernel.arguments import passed
from fragprobe.kernel.launch_shape import dim3, directive
from fragprobe.kernel.layouts import UsedLayouts
from fragprobe.machine.device import Device
from fragprobe.machine.launch import Launch
from fragprobe.machine.memory import GlobalMemory
from fragprobe.ptx.errors import Finding, KernelFault
from fragprobe.ptx.parse.module import parse_module

MEMORY_LIMIT = 1 << 30


class InterpretedModule:
    """It launches as a cubin that is loaded on a GPU does, so one caller can use either."""

    def __init__(
        self, ptx: str, arch: Arch | None = None, sources: Sources | None = None, **options: bool
    ) -> None:
        """Options go to `Device`."""
        self.module = parse_module(ptx)
        self.arch = arch or parse_arch(self.module.target)
        self.layouts = UsedLayouts(self.arch, sources or Sources())
        self.printed = bytearray()
        memory = GlobalMemory(MEMORY_LIMIT)
        self._undefined = UndefinedJudge(memory)
        self.device = Device(self.arch, memory, self.layouts.layout_of, self.printed.extend, **options)
        self.device.linker.add(self.module)

    def launch(
        self,
        kernel: str,
        args: Sequence[object],
        *,
        grid: int | Sequence[int] = 1,
        block: int | Sequence[int] = 32,
        **options: Any,
    ) -> Judgement:
        """An array is global memory, changed in place; a scalar goes by value. Options go to `Launch`.

        Raises what stopped the kernel: a `KernelFault`, or `CannotRun`.
        """
        loaded, memory = self.device.kernel(self.module.kernels[kernel]), self.device.memory
        options.setdefault("cluster", directive(loaded, "reqnctapercluster"))
        with passed(loaded, args, memory) as parameters:
            launch = Launch(loaded, dim3("grid", grid), dim3("block", block), parameters, **options)
            judgement = judge(self.device.run(launch), launch, memory, SourcePaths(), self._undefined)
        if isinstance(judgement.stop, Finding):
            raise KernelFault(judgement.stop)
        if judgement.stop:
            raise judgement.stop
        return judgement
