"""The outer loops of a function that is in running order, and which of them share out work among blocks."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from fragprobe.ir.codes import Code, Effect, Engine, Order, Preset, Setting, Space
from fragprobe.ir.operation import Operation
from fragprobe.ir.program import Routine
from fragprobe.ptx.errors import Stack


class Loop(NamedTuple):
    places: range
    jumps_back: list[int]
    exits: list[int]


def outer_loops(operations: list[Operation]) -> list[Loop]:
    """In running order each loop is in one piece, so only a loop jumps backwards."""
    spans: list[range] = []
    for place, operation in enumerate(operations):
        if operation.code == Code.JUMP and (start := operation.targets[0]) <= place:
            while spans and spans[-1].stop > start:
                start = min(start, spans.pop().start)
            spans.append(range(start, place + 1))
    return [_loop(operations, span) for span in spans]


def _loop(operations: list[Operation], places: range) -> Loop:
    jumps = [place for place in places if operations[place].code in (Code.JUMP, Code.EXIT)]

    leaving = {place for place in jumps if not any(each in places for each in operations[place].targets)}
    ways_out = {places.stop, *(place for place in leaving if not operations[place].guard)}
    exits = [
        place for place in jumps if operations[place].guard and (place in leaving or place + 1 in ways_out)
    ]
    back = [place for place in jumps if places.start in operations[place].targets]
    return Loop(places, back, exits)


def is_work(operation: Operation) -> bool:
    """Whether it moves data or multiplies. A loop without any only waits, or is part of a math function."""
    if operation.code in (Code.LOAD, Code.STORE):
        return operation.order == Order.WEAK and operation.space not in (Space.LOCAL, Space.PARAMETER)
    is_asynchronous = operation.engine != Engine.THREAD and operation.effect & (Effect.READS | Effect.WRITES)
    return bool(is_asynchronous) or operation.code == Code.MULTIPLY


def tests_first(operations: list[Operation], loop: Loop) -> bool:
    """Whether most of its work follows its first exit, so that even a single round ends with a jump back."""
    work = [place for place in loop.places if is_work(operations[place])]
    return bool(loop.exits and work) and work[len(work) // 2] > loop.exits[0]


def stack_of(operations: list[Operation], loop: Loop) -> Stack:
    """That of the test which ends it, and so the same for all the loops that a compiler makes of one."""
    tests = loop.exits or loop.jumps_back
    return operations[tests[0] if tests_first(operations, loop) else tests[-1]].stack


class Dependences:
    """What the exits of a function's loops are computed from."""

    def __init__(self, routine: Routine) -> None:
        self._routine, self._operations = routine, routine.operations
        self._grid_sizes, self._block_indices = set[int](), set[int]()
        for (kind, value), register in routine.presets.items():
            if kind == Preset.LAUNCH and Setting.GRID_SIZE <= value < Setting.GRID_SIZE + 3:
                self._grid_sizes.add(register)
            elif kind == Preset.BLOCK:
                self._block_indices.add(register)

    def is_persistent(self, loop: Loop) -> bool:
        """Whether its end depends on the grid's size, or it goes from the block's index to a common bound."""
        inside = self._behind(loop.exits, loop.places)
        if self._reads(self._behind(inside), self._grid_sizes):
            return True
        counters = {word for place in inside for word in self._operations[place].results}
        starts, bounds = set[int](), set[int]()
        for word in {word for place in inside for word in self._inputs[place][1]}:
            before = [place for place in self._writers.get(word, ()) if place not in loop.places]
            (starts if word in counters else bounds).update(before)
        return self._reads(self._behind(starts), self._block_indices) and not self._reads(
            self._behind(bounds) | inside, self._block_indices
        )

    def _reads(self, places: Iterable[int], presets: set[int]) -> bool:
        return any(not presets.isdisjoint(self._operations[place].sources) for place in places)

    def _behind(self, places: Iterable[int], within: range | None = None) -> set[int]:
        """These operations, and all that they are computed from, as far back as a read of memory."""
        found, followed = set(places), set[int]()
        pending = list(found)
        while pending:
            for place in self._feeding(pending.pop(), followed):
                is_read = Effect.READS in self._operations[place].effect
                if place not in found and not is_read and (within is None or place in within):
                    found.add(place)
                    pending.append(place)
        return found

    def _feeding(self, place: int, followed: set[int]) -> Iterator[int]:
        near, words = self._inputs[place]
        yield from near
        for word in words - followed:
            followed.add(word)
            yield from self._writers.get(word, ())

    @cached_property
    def _writers(self) -> dict[int, list[int]]:
        writers: dict[int, list[int]] = {}
        for place, operation in enumerate(self._operations):
            for word in operation.results:
                if word in self._routine.lasting:
                    writers.setdefault(word, []).append(place)
        return writers

    @cached_property
    def _inputs(self) -> list[tuple[list[int], set[int]]]:
        """For each operation: those of its basic block that feed it, and the lasting registers it reads."""
        inputs, latest, lasting = [], dict[int, int](), self._routine.lasting
        for place, operation in enumerate(self._operations):
            words = {*operation.sources, operation.guard}
            near = [latest[word] for word in words if word >= lasting.stop and word in latest]
            inputs.append((near, {word for word in words if word in lasting}))
            latest.update(dict.fromkeys(operation.results, place))
        return inputs
