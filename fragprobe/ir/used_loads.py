"""Count a store of what `tcgen05.ld` has brought as the wait for it.

The ISA asks for `tcgen05.wait::ld` before the columns are released, but CuTe DSL's epilogues only store their
values first. ptxas turns that wait into the same one for a scoreboard that a use of the registers has.
Arithmetic is not enough, since ptxas may move it past the release.
"""

from dataclasses import replace

from fragprobe.ir.codes import Code, Engine
from fragprobe.ir.flow import Flow
from fragprobe.ir.operation import LoweredFunction, Operation

_STORES = (Code.STORE, Code.ATOMIC, Code.TENSOR_STORE)

Pending = dict[Operation, set[int]]
"""For each load that may be unfinished, the registers that are sure to have been computed from it."""


def wait_at_uses(kernel: LoweredFunction) -> None:
    """Of a kernel that calls nothing with such loads.

    A wait covers them all, so it comes at the last's use.
    """
    operations = kernel.operations
    if not any(each.code == Code.TENSOR_LOAD for each in operations):
        return
    flow = Flow(operations)
    at_starts: dict[int, Pending] = {0: {}}
    uses: dict[int, list[Operation]] = {}
    changed = {0}
    while changed:
        for start in filter(changed.__contains__, flow.order):
            changed.remove(start)
            pending = {load: set(words) for load, words in at_starts[start].items()}
            block = flow.blocks[start]
            uses[start] = [each for each in operations[block.start : block.stop] if _follow(each, pending)]
            for successor in filter(flow.blocks.__contains__, flow.successors[start]):
                known = at_starts.get(successor)
                at_starts[successor] = _meet(known or {}, pending)
                if at_starts[successor] != known:
                    changed.add(successor)
    if stores := {each for found in uses.values() for each in found}:
        kernel.replace_operations([*_wait(each), each] if each in stores else [each] for each in operations)


def _follow(operation: Operation, pending: Pending) -> bool:
    """Returns whether it uses the last of the loads."""
    if not pending and operation.code != Code.TENSOR_LOAD:
        return False
    if operation.code == Code.AWAIT and operation.engine == Engine.TCGEN05_LOAD and not operation.guard:
        pending.clear()
        return False
    is_store = operation.code in _STORES and operation.effect and not operation.guard
    for load, words in list(pending.items()):
        if words.isdisjoint(operation.sources):
            words.difference_update(operation.results)
        elif is_store:
            del pending[load]
        elif not operation.guard:
            words.update(operation.results)
    if operation.code == Code.TENSOR_LOAD:  # nothing can finish an earlier round's load that is still pending
        pending[operation] = set(() if operation in pending else operation.results)
    return not pending


def _meet(first: Pending, second: Pending) -> Pending:
    return first | second | {load: first[load] & second[load] for load in first.keys() & second.keys()}


def is_implied(operation: Operation) -> bool:
    """Whether it is such a wait, which the kernel's text does not have."""
    return operation.engine == Engine.TCGEN05_LOAD and operation.code == Code.AWAIT and operation.mode == 1


def _wait(store: Operation) -> list[Operation]:
    commit = Operation(Code.COMMIT, (), (), store.statement, engine=Engine.TCGEN05_LOAD)
    return [commit, replace(commit, code=Code.AWAIT, mode=1)]
