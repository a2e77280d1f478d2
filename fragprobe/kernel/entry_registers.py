"""The registers that ptxas gives each thread of a kernel with setmaxnreg, which make up the block's pool.

ptxas decides that from the kernel's directives and its largest setmaxnreg.inc, and not from its code.
"""

import re
from functools import lru_cache
from math import prod

from fragprobe.kernel.runtime.chips import Chip, warps_that_fit
from fragprobe.ptx.kernel import Kernel
from fragprobe.ptx.types import WARP

_MOST_REGISTERS = 255
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_SETMAXNREG = re.compile(r"\bsetmaxnreg([.\w]+)\s+(0x[0-9a-fA-F]{1,8}|\d{1,9})")


def entry_registers(kernel: Kernel, chip: Chip) -> int:
    """0 if it has no setmaxnreg, or if ptxas ignores those for lack of a limit."""
    changes = [each for function in kernel.reachable for each in _changes(function.text)]
    limit = changes and _limit(kernel.function.directives, chip)
    if not limit:
        return 0
    increases = (int(count, 16 if "x" in count else 10) for how, count in changes if ".inc" in how)
    return min(limit, max(increases, default=limit), _MOST_REGISTERS)


@lru_cache(maxsize=64)
def _changes(text: str) -> list[tuple[str, str]]:
    return _SETMAXNREG.findall(_COMMENT.sub("", text)) if "setmaxnreg" in text else []


def _limit(directives: dict[str, tuple[int, ...]], chip: Chip) -> int:
    limits = list(directives.get("maxnreg", ())[:1])
    threads, blocks = directives.get("reqntid") or directives.get("maxntid"), directives.get("minnctapersm")
    if threads and blocks:
        warps = -(-prod(threads) // WARP) * blocks[0]
        if WARP * warps <= chip.resident_threads and blocks[0] <= chip.resident_blocks:
            limits.append(next(count for count in range(256, 0, -8) if warps_that_fit(count) >= warps))
    return min(limits, default=0)
