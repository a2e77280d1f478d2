"""Arithmetic that is run on trial, to learn what the side of a branch would compute that did not run."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.codes import MOST_TRIAL_WORDS
from fragprobe.ir.operation import Operation


class Trial(NamedTuple):
    operations: list[Operation]
    inputs: list[int]
    outputs: list[int]
    changed: list[int]
    """All three are registers."""


def trial_of(path: Sequence[Operation], outputs: Collection[int]) -> Trial | None:
    """What some registers depend on at the end of a path. None if that is more than a little arithmetic."""
    needed, changed, operations = set(outputs), set[int](), []
    for operation in reversed(path):
        if needed.isdisjoint(operation.results):
            continue
        if not isinstance(operation.code, Alu) or operation.guard:
            return None
        needed = needed.difference(operation.results).union(operation.sources)
        changed.update(operation.results)
        operations.append(operation)
    if len(changed) > MOST_TRIAL_WORDS:
        return None
    return Trial(operations[::-1], sorted(needed), sorted(outputs), sorted(changed))
