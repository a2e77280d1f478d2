"""Tell a function that only paces itself by a clock, as `cuda::barrier` does, from one that acts on it."""

from collections import defaultdict

from fragprobe.ir.codes import FIRST_ARITHMETIC, Code
from fragprobe.ir.flow import Flow
from fragprobe.ir.operation import LoweredFunction, Operation


def acts_on_time(function: LoweredFunction) -> bool:
    """Whether a clock's value, or a branch on it, reaches more than arithmetic and sleeping."""
    operations = function.operations
    pending = [each for each in operations if each.code == Code.CLOCK]
    if not pending:
        return False
    flow, places = Flow(operations), {each: place for place, each in enumerate(operations)}
    readers: dict[int, list[Operation]] = defaultdict(list)
    for operation in operations:
        for word in (*operation.sources, operation.guard):
            readers[word].append(operation)
    seen = set(pending)
    while pending:
        operation = pending.pop()
        if operation.code == Code.JUMP:
            detour = flow.detour(places[operation])
            if detour is None:
                return True
            affected = detour[1]
        elif operation.code == Code.CLOCK or operation.code >= FIRST_ARITHMETIC:
            affected = [each for word in operation.results for each in readers.pop(word, ())]
        else:
            return True
        pending += (each for each in affected if each not in seen)
        seen.update(affected)
    return False
