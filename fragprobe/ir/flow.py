"""A function's control flow: the order in which its operations should run, and where its paths meet."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from itertools import chain, pairwise

from fragprobe.ir.codes import Code
from fragprobe.ir.operation import Operation

_END_A_BLOCK = frozenset((Code.JUMP, Code.JUMP_TABLE, Code.RETURN, Code.EXIT))
_DEEPEST_LOOP = 64
"""Each level is sorted anew, so a tangle of branches would take quadratic time. Any order is right."""
_END = -1
"""Stands for the block that follows every return."""


class Flow:
    """A *basic block* is a run of operations that is entered only at its first, which also names it."""

    def __init__(self, operations: Sequence[Operation]) -> None:
        self._operations = operations
        starts = {0}
        for index, operation in enumerate(operations):
            if operation.code in _END_A_BLOCK:
                starts.update((*operation.targets, index + 1))
        starts.add(len(operations))
        self._starts = sorted(starts)
        self.blocks = {start: range(start, end) for start, end in pairwise(self._starts)}
        self.successors = {start: self._successors(block[-1]) for start, block in self.blocks.items()}
        self.order = self._sort()
        """Of the blocks that can be reached. Running the earliest first brings lanes together again."""

    def always_leads(self, first: int, later: int) -> bool:
        """Whether every path from `first` to the function's end goes on through `later`."""
        block, goal = self.block_of(first), self.block_of(later)
        if block == goal:
            return first < later
        numbers, joins = self._post_dominators
        while goal in numbers and numbers.get(block, 0) > numbers[goal]:
            block = joins[block]
        return block == goal

    def detour(self, branch: int) -> tuple[int, list[Operation]] | None:
        """Where all paths from a branch first meet, and the operations on the way.

        None if they part, or one leads into a loop that never ends.
        """
        own, joins = self.block_of(branch), self._post_dominators[1]
        join = joins.get(own, _END)
        if join == _END:
            return None
        blocks: list[int] = []
        seen = {join}
        for start in chain([own], blocks):
            new = [each for each in dict.fromkeys(self.successors[start]) if each not in seen]
            blocks += new
            seen.update(new)
        if not all(start in joins for start in blocks):
            return None
        return join, [self._operations[index] for start in blocks for index in self.blocks[start]]

    def live_before(self, index: int) -> set[int]:
        """The registers whose values may still be read when an operation is about to run."""
        return self._live_from(index, self._live_at_starts)

    @cached_property
    def _live_at_starts(self) -> dict[int, set[int]]:
        live: dict[int, set[int]] = {}
        has_grown = True
        while has_grown:
            has_grown = False
            for start in reversed(self.order):
                found = self._live_from(start, live)
                has_grown |= found != live.get(start)
                live[start] = found
        return live

    def _live_from(self, index: int, at_starts: dict[int, set[int]]) -> set[int]:
        start = self.block_of(index)
        live = {word for each in self.successors[start] for word in at_starts.get(each, ())}
        for operation in reversed(self._operations[index : self.blocks[start].stop]):
            live.difference_update(() if operation.guard else operation.results)
            live.update(operation.sources, [operation.guard])
        return live

    def block_of(self, index: int) -> int:
        return self._starts[bisect_right(self._starts, index) - 1]

    def _successors(self, index: int) -> list[int]:
        operation = self._operations[index]
        if operation.code not in _END_A_BLOCK:
            return [index + 1]
        return [*operation.targets, index + 1] if operation.guard else list(operation.targets)

    def _sort(self) -> list[int]:
        """The blocks in the order of execution, with each loop whole and before whatever follows it."""
        order = []
        pending = [(each, 0) for each in self._components(0, set(self.blocks))]
        while pending:
            (head, *rest), depth = pending.pop()
            order.append(head)
            if depth == _DEEPEST_LOOP:
                order += sorted(rest)
            elif rest:  # without its head, a loop falls apart into its blocks and inner loops
                pending += [(each, depth + 1) for each in self._components(head, set(rest))[:-1]]
        return order

    def _components(self, root: int, allowed: set[int]) -> list[list[int]]:
        """Tarjan's strongly connected components, last first, each led by the block that enters it."""
        components, stack = [], [root]
        place, lowest = {root: 0}, {root: 0}
        done: set[int] = set()
        path = [(root, self._within(root, allowed))]
        while path:
            block, successors = path[-1]
            successor = next(successors, None)
            if successor is None:
                path.pop()
                if lowest[block] == place[block]:
                    components.append(stack[place[block] :])
                    done.update(components[-1])
                    del stack[place[block] :]
                else:
                    lowest[path[-1][0]] = min(lowest[path[-1][0]], lowest[block])
            elif successor not in place:
                place[successor] = lowest[successor] = len(stack)
                stack.append(successor)
                path.append((successor, self._within(successor, allowed)))
            elif successor not in done:
                lowest[block] = min(lowest[block], place[successor])
        return components

    def _within(self, block: int, allowed: set[int]) -> Iterator[int]:
        return iter(sorted(allowed.intersection(self.successors[block]), reverse=True))

    @cached_property
    def _post_dominators(self) -> tuple[dict[int, int], dict[int, int]]:
        """For each block that can reach the end: a number, and the first block that all its paths come to.

        That block has a lower number. This is Cooper, Harvey and Kennedy's algorithm, on the reversed graph.
        """
        following = {start: list(self.successors[start]) for start in self.order}
        preceding: dict[int, list[int]] = {start: [] for start in (*self.order, _END)}
        for start, successors in following.items():
            if self._operations[self.blocks[start][-1]].code in (Code.RETURN, Code.EXIT):
                successors.append(_END)
            for successor in successors:
                preceding[successor].append(start)
        order = _postorder(_END, preceding)[::-1]
        numbers, joins = {start: number for number, start in enumerate(order)}, {_END: _END}

        def meet(first: int, second: int) -> int:
            while first != second:
                if numbers[first] > numbers[second]:
                    first = joins[first]
                else:
                    second = joins[second]
            return first

        changed = True
        while changed:
            changed = False
            for start in order[1:]:
                join = reduce(meet, (each for each in following[start] if each in joins))
                if joins.get(start) != join:
                    joins[start], changed = join, True
        return numbers, joins


def _postorder(root: int, edges: dict[int, list[int]]) -> list[int]:
    order, seen, path = [], {root}, [(root, iter(edges[root]))]
    while path:
        node = next((each for each in path[-1][1] if each not in seen), None)
        if node is None:
            order.append(path.pop()[0])
        else:
            seen.add(node)
            path.append((node, iter(edges[node])))
    return order
