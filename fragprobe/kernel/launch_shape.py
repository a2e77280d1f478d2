"""Check the sizes that a Python caller gives a launch, against the architecture and the kernel."""

from math import prod
from operator import index
from typing import Any

from fragprobe.errors import BadInput
from fragprobe.kernel.runtime import chips
from fragprobe.machine.launch import Dim3, Launch
from fragprobe.ptx.kernel import Kernel


def checked_launch(
    kernel: Kernel, chip: chips.Chip, grid: object, block: object, shared: Any, cluster: object
) -> Launch:
    """A launch that a GPU would accept, as yet without parameters."""
    blocks = _within("grid", dim3("grid", grid), chips.MAX_GRID)
    threads = _block(kernel, block)
    return Launch(
        kernel, blocks, threads, b"", _shared(kernel, chip, shared), _cluster(kernel, chip, cluster, blocks)
    )


def dim3(name: str, sizes: Any) -> Dim3:
    try:
        numbers = [index(each) for each in (sizes if isinstance(sizes, tuple | list) else [sizes])]
    except TypeError:
        numbers = []
    if not 1 <= len(numbers) <= 3:
        raise BadInput(f"{name} must be a whole number, or a tuple of up to three, not {sizes!r:.60}.")
    x, y, z, *_ = (*numbers, 1, 1)
    return x, y, z


def directive(kernel: Kernel, name: str) -> Dim3 | None:
    numbers = kernel.function.directives.get(name)
    return (
        None
        if numbers is None
        else dim3(f"The .{name} before line {kernel.function.line} of the PTX", numbers)
    )


def _within(name: str, sizes: Dim3, limits: Dim3) -> Dim3:
    if not all(1 <= size <= limit for size, limit in zip(sizes, limits, strict=True)):
        raise BadInput(f"{name} is {sizes}, and must be from (1, 1, 1) to {limits}.")
    return sizes


def _block(kernel: Kernel, given: object) -> Dim3:
    required, most = directive(kernel, "reqntid"), directive(kernel, "maxntid")
    block = required if given is None else dim3("block", given)
    if block is None:
        raise BadInput(f"block is needed, since {kernel.name} does not fix it with .reqntid.")
    if required not in (None, block):
        raise BadInput(f"block is {block}, and the .reqntid of {kernel.name} requires {required}.")
    threads = prod(_within("block", block, chips.MAX_BLOCK))
    if threads > chips.MAX_THREADS:
        raise BadInput(f"block has {threads:,} threads, and the limit is {chips.MAX_THREADS:,}.")
    if most and threads > prod(most):
        raise BadInput(
            f"block has {threads:,} threads, and the .maxntid of {kernel.name} allows {prod(most):,}."
        )
    return block


def _shared(kernel: Kernel, chip: chips.Chip, given: Any) -> int:
    try:
        size = index(given)
    except TypeError:
        raise BadInput(f"shared must be a whole number of bytes, not {given!r:.60}.") from None
    static, room = kernel.static_shared_size, chip.shared_per_block
    if not 0 <= size <= room - static:
        besides = f", of which {kernel.name} declares {static:,}" if static else ""
        raise BadInput(f"shared is {size:,}. On sm_{chip.number} a block has 0 to {room:,} bytes{besides}.")
    return size


def _cluster(kernel: Kernel, chip: chips.Chip, given: object, grid: Dim3) -> Dim3 | None:
    required, directives = directive(kernel, "reqnctapercluster"), kernel.function.directives
    cluster = required if given is None else dim3("cluster", given)
    if cluster is None:
        if "explicitcluster" in directives:
            raise BadInput(f"cluster is needed, since {kernel.name} has .explicitcluster.")
        return None
    if required not in (None, cluster):
        raise BadInput(f"cluster is {cluster}, and {kernel.name} requires {required}.")
    limit = min([max(1, chip.max_cluster), *directives.get("maxclusterrank", ())])
    if min(cluster) < 1 or prod(cluster) > limit:
        raise BadInput(f"cluster is {cluster}. On sm_{chip.number} this kernel's has 1 to {limit} blocks.")
    if any(size % part for size, part in zip(grid, cluster, strict=True)):
        raise BadInput(f"grid is {grid}, which is no multiple of the cluster {cluster}.")
    return cluster if chip.max_cluster else None
