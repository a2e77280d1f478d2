"""Which means of ordering a program has at all. The check for races spends nothing on the others."""

from collections.abc import Sequence
from typing import NamedTuple

from fragprobe.ir.codes import Code, Order, Scope, Watch
from fragprobe.ir.operation import Operation
from fragprobe.ir.sharing import ACCESSES, MAY_BE_GLOBAL, MAY_BE_SHARED

_AT_BARRIERS = (Code.CLUSTER_ARRIVE, Code.MBARRIER_UPDATE, Code.MBARRIER_TEST)
_WORD = 4


class Ordering(NamedTuple):
    cell_shift: int
    """No access to global memory is smaller than 2 to this power of bytes."""
    flag_size: int
    """Nor is any strong read whose value a thread gets smaller than this many bytes."""
    scopes: int
    """A bit for each that a fence or a strong access has."""
    observes: bool
    """Whether a thread gets the value of a strong read."""
    signals: bool
    """Whether a fence or a release can reach such a read, or a relaxed barrier."""
    has_volatile_polls: bool


def ordering_of(operations: Sequence[Operation]) -> Ordering:
    """It also marks the volatile stores that may set a flag in shared memory."""
    memory = [each for each in operations if Code.LOAD <= each.code <= Code.MBARRIER_TEST]
    accesses = [each for each in memory if each.code in ACCESSES]
    strong = [each for each in accesses if each.order != Order.WEAK]
    fences = [each for each in memory if each.code == Code.FENCE and not each.mode]
    polls = [
        each
        for each in strong
        if each.results
        and each.space in MAY_BE_SHARED
        and (each.order != Order.VOLATILE or each.watch & Watch.FLAG)
    ]
    for each in strong if polls else ():
        if each.code == Code.STORE and each.order == Order.VOLATILE:
            each.watch |= Watch.FLAG
    observes = any(each.results for each in strong)
    has_release = bool(fences) or any(each.order in (Order.RELEASE, Order.ACQUIRE_RELEASE) for each in strong)
    has_relaxed_barrier = any(each.code in _AT_BARRIERS and each.order == Order.RELAXED for each in memory)
    signals = has_release and (observes or has_relaxed_barrier)
    has_volatile_polls = any(each.order == Order.VOLATILE for each in polls)
    sizes = [each.size for each in accesses if each.space in MAY_BE_GLOBAL]
    return Ordering(
        min([_WORD, *sizes]).bit_length() - 1,
        min([_WORD, *(each.size for each in strong if each.results)]),
        sum({1 << min(each.scope, Scope.DEVICE) for each in (*strong, *fences)}),
        observes,
        signals,
        has_volatile_polls,
    )
