"""The threads that run a user's index code, and the variables that tell them apart."""

import re
from typing import NamedTuple

from fragprobe.errors import BadInput

WARP_SIZE = 32
MAX_THREADS, MAX_DEPTH = 1024, 64
"""CUDA's limits for a block, and for its z."""

THREAD_NAMES = {
    "lane": "lane",
    "laneid": "laneid",
    "lane_id": "laneid",
    "tid": "tid",
    "warp": "warp",
    "warpid": "warp",
    "warp_id": "warp",
    **{f"{vector}.{axis}": f"{vector}.{axis}" for vector in ("threadIdx", "blockDim") for axis in "xyz"},
}
"""Each name, with the variable of `Threads.variables` that it means."""
LANEID_ENDS_AT_31 = (
    "laneid ends at 31, as on a GPU. For a thread's place in its warpgroup, write lane or threadIdx.x % 128."
)
"""A hint for wrong code of a warpgroup that uses it."""


class Block(NamedTuple):
    x: int
    y: int = 1
    z: int = 1

    def __str__(self) -> str:
        return "x".join(map(str, self)).removesuffix("x1").removesuffix("x1")

    @property
    def threads(self) -> int:
        return self.x * self.y * self.z


class Threads(NamedTuple):
    """One block. Its threads are numbered as CUDA forms warps of them: x first, then y, then z."""

    block: Block = Block(WARP_SIZE)
    lanes: int = WARP_SIZE
    """How many threads hold one fragment: a warp, or the 128 of a warpgroup."""

    def variables(self, thread: int) -> dict[str, int]:
        x, y, z = self.block
        return {
            "lane": thread % self.lanes,
            "laneid": thread % WARP_SIZE,
            "tid": thread,
            "warp": thread // WARP_SIZE,
            "threadIdx.x": thread % x,
            "threadIdx.y": thread // x % y,
            "threadIdx.z": thread // (x * y),
            "blockDim.x": x,
            "blockDim.y": y,
            "blockDim.z": z,
        }


def parse_block(text: str) -> Block:
    """Such as 128, 32x4 or dim3(32, 4, 1)."""
    sizes = re.split(r"\s*[x*,\u00d7]\s*", text.lower().strip().removeprefix("dim3").strip("() "))
    if len(sizes) > 3 or not all(re.fullmatch("[0-9]{1,9}", size) for size in sizes):
        raise BadInput(f"Cannot read the block {text!r:.60}. Write its size in threads, such as 128 or 32x4.")
    block = Block(*map(int, sizes))
    if not 1 <= block.threads <= MAX_THREADS or block.z > MAX_DEPTH:
        raise BadInput(
            f"A block has 1 to {MAX_THREADS:,} threads, and at most {MAX_DEPTH} along z, so not {block}."
        )
    return block
