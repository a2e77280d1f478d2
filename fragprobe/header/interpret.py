"""Run the jobs' kernels on the PTX interpreter, and word their faults by thread, step and source line."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from fragprobe.arch import Arch
from fragprobe.errors import BadInput, CannotMeasure
from fragprobe.evidence.sources import Sources
from fragprobe.expr.threads import Block
from fragprobe.header.source import MARKER
from fragprobe.kernel.arrays import InterpretedModule
from fragprobe.ptx.errors import CannotRun, KernelFault, LimitReached, MalformedPtx, Site, Stack
from fragprobe.toolchain.nvcc import CUDA_DIR

MAX_STEPS = 250_000
"""Instructions for each slot. Unoptimised, CuTe's partition_C for a wgmma takes about 16,000."""

_MOST_CALLERS = 4
_THREAD = re.compile(r"Thread \(?(\d+(?:, \d+)*)\)? of block 0")  # only one block's faults are shown
_PLACE_IN_GRID = re.compile(r"%n?(?:ctaid|clusterid)(?!\.[xy])|%smid")


class InterpretedHeader:
    def __init__(self, ptx: str, arch: Arch, sources: Sources, links: Mapping[str, str]) -> None:
        """`links` has the include folders, by the names under which nvcc knew them."""
        self._ptx, self._arch, self._sources, self._links = ptx, arch, sources, links

    @cached_property
    def _module(self) -> InterpretedModule:
        # After a division by zero, a GPU gives some number and goes on, which would hide the mistake.
        return InterpretedModule(self._ptx, self._arch, self._sources, stops_at_division_by_zero=True)

    def can_run_side_by_side(self, kernel_name: str) -> bool:
        """Whether the user's code cannot tell the blocks along z apart. Our own reads blockIdx.z once."""
        functions = self._module.device.kernel(self._module.module.kernels[kernel_name]).reachable
        return sum(len(_PLACE_IN_GRID.findall(each.text)) for each in functions) == 1

    def run(
        self, kernel_name: str, args: Sequence[object], blocks: int, block: Block, place: Callable[[int], str]
    ) -> None:
        """Raises `BadInput` if the code is at fault. `place` puts a thread's number into words."""
        try:
            judgement = self._module.launch(
                kernel_name,
                args,
                grid=(1, 1, blocks),
                block=block,
                has_structs=False,
                max_steps=MAX_STEPS,
            )
            for finding in judgement.findings:
                if finding.kind == "uninitialized":
                    raise KernelFault(finding)
        except KernelFault as fault:
            message = fault.finding.message
            raise self._failure(place(_thread_in(message, block)), message, fault.finding.sites) from None
        except LimitReached as limit:
            problem = str(limit)
            if limit.sites and limit.sites[0].role == "running":
                problem = f"still running, with no end in {MAX_STEPS:,} instructions. Is the loop endless?"
            raise self._failure(place(_thread_in(str(limit), block)), problem, limit.sites) from None
        except (CannotRun, MalformedPtx) as error:  # ptxas accepted this PTX, so neither is the user's fault
            places = self._places(error.sites if isinstance(error, CannotRun) else ())
            raise CannotMeasure(
                f"The interpreter cannot run this code for {self._arch}: {error}{places}\nTry --source gpu."
            ) from None

    def _failure(self, place: str, problem: str, sites: Sequence[Site]) -> BadInput:
        problem = _THREAD.sub(r"Thread \1", re.sub(f"^{_THREAD.pattern}", "it", problem))
        return BadInput(f"The code fails at {place}: {problem}{self._places(sites)}")

    def _places(self, sites: Sequence[Site]) -> str:
        return "".join(f"\n  {site.role}: {self._spell(site.stack)}" for site in sites)

    def _spell(self, stack: Stack) -> str:
        """The user's own lines, innermost first. Ours and the expression's mean nothing to them."""
        lines = []
        for file, line in dict.fromkeys(stack):
            if not os.path.basename(file).startswith(MARKER) and file != str(CUDA_DIR / "claim.cuh"):
                for link, folder in self._links.items():
                    file = file.replace(link, folder)
                lines.append(f"{file}:{line}")
        return ", called from ".join(lines[: 1 + _MOST_CALLERS]) or "the expression"


def _thread_in(message: str, block: Block) -> int:
    """The number of the first thread that is named."""
    thread = _THREAD.search(message)
    x, y, z, *_ = *map(int, (thread[1] if thread else "0").split(",")), 0, 0
    return x + block.x * (y + block.y * z)
