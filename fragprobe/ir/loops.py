"""The outer loops of a function that is in running order, and which of them share out work among blocks."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from fragprobe.ir.codes import Code, Effect, Engine, Fixed, Order, Preset, Setting, Space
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
    stack = operations[tests[0] if tests_first(operations, loop) else tests[-1]].stack
    # The test may have the lines of a call that was inlined into the loop.
    outermost_first = {operations[place].stack[::-1] for place in loop.places}
    callers = sum(
        1 for _ in takewhile(lambda lines: len(set(lines)) == 1, zip(*outermost_first, strict=False))
    )
    return stack[-callers - 1 :]


class Dependences:
    """What the branches of a function's loops are computed from."""

    def __init__(self, routine: Routine) -> None:
        self._routine, self._operations = routine, routine.operations
        self._grid_sizes, self._block_indices = set[int](), set[int]()
        for (kind, value), register in routine.presets.items():
            if kind == Preset.LAUNCH and Setting.GRID_SIZE <= value < Setting.GRID_SIZE + 3:
                self._grid_sizes.add(register)
            elif kind == Preset.BLOCK:
                self._block_indices.add(register)

    def is_persistent(self, loop: Loop) -> bool:
        return self._steps_by_the_grid(loop) or self._starts_at_the_block(loop)

    def _steps_by_the_grid(self, loop: Loop) -> bool:
        """Whether some branch tests a counter to which it adds the grid's size. A flag may pass that on."""
        branches = [place for place in loop.places if self._operations[place].code == Code.JUMP]
        tested = self._behind(branches, loop.places)
        counters = self._entering(tested, loop)[0]
        steps = [place for place in tested if not counters.isdisjoint(self._operations[place].results)]
        inside = self._behind(steps, loop.places)
        return self._reads(inside | self._before(self._entering(inside, loop)[1], loop), self._grid_sizes)

    def _starts_at_the_block(self, loop: Loop) -> bool:
        """Whether it counts from the block's index to a bound that all blocks share."""
        inside = self._behind(loop.exits, loop.places)
        starts, bounds = (self._before(words, loop) for words in self._entering(inside, loop))
        if self._reads(inside, {Fixed.ZERO}):  # a compiler's count of the rounds that are left
            return False
        indices = self._block_indices
        return self._reads(starts, indices) and not self._reads(bounds | inside, indices)

    def _entering(self, inside: set[int], loop: Loop) -> tuple[set[int], set[int]]:
        """The registers that some of a loop's operations read from before it: changed, and not."""
        read = {word for place in inside for word in self._inputs[place][1]}
        entering = {
            word for word in read if any(each not in loop.places for each in self._writers.get(word, ()))
        }
        changed = {word for place in inside for word in self._operations[place].results}
        return entering & changed, entering - changed

    def _before(self, words: set[int], loop: Loop) -> set[int]:
        """What registers are computed from, by the time that a loop starts."""
        earlier = range(loop.places.start)
        return self._behind(
            [each for word in words for each in self._writers[word] if each in earlier], earlier
        )

    def _reads(self, places: Iterable[int], presets: set[int]) -> bool:
        return any(not presets.isdisjoint(self._operations[place].sources) for place in places)

    def _behind(self, places: Iterable[int], within: range) -> set[int]:
        """These operations, and all that they are computed from, as far back as a read of memory."""
        found, followed = set(places), set[int]()
        pending = list(found)
        while pending:
            for place in self._feeding(pending.pop(), followed):
                is_read = Effect.READS in self._operations[place].effect
                if place not in found and not is_read and place in within:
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
