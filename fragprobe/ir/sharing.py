"""Which accesses of a function the check for races must look at closely, judged before it runs.

It works on the registers of the PTX. Where it is unsure, it asks for the closer look.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from fragprobe.ir.arithmetic import FIRST_DOUBLE, FIRST_WIDE, Alu
from fragprobe.ir.codes import (
    ALL,
    FIRST_ARITHMETIC,
    PARAMETER_WINDOW,
    Code,
    Collective,
    Effect,
    Engine,
    Order,
    Preset,
    Root,
    Route,
    Scope,
    Space,
    Update,
    Use,
    Watch,
)
from fragprobe.ir.operation import LoweredFunction, Operation

ACCESSES = (Code.LOAD, Code.STORE, Code.ATOMIC)
MAY_BE_SHARED = (Space.SHARED, Space.CLUSTER, Space.GENERIC)
MAY_BE_GLOBAL = (Space.GLOBAL, Space.GENERIC)
_SHARABLE = (*MAY_BE_SHARED, Space.GLOBAL)
_SCALING_DOWN = (Alu.DIVIDE_64, Alu.SHIFT_RIGHT_64, Alu.SHIFT_RIGHT_SIGNED_64)
_LONGEST_CHAIN = 16
_MAP_SOURCES: dict[int, int] = {Code.BOX_LOAD: 3, Code.BOX_STORE: 1, Code.BOX_PREFETCH: 0}


_READ, _WRITE, _STRONG_READ, _STRONG_WRITE = map(int, Use)
_ANY_USE = _READ | _WRITE | _STRONG_READ | _STRONG_WRITE
_CLASHES = {
    _READ: _WRITE | _STRONG_WRITE,
    _WRITE: _ANY_USE,
    _STRONG_READ: _WRITE,
    _STRONG_WRITE: _READ | _WRITE,
}


class Reach(NamedTuple):
    root: Root
    value: int
    use: int


class Sharing:
    """Of one function, whose operations are in their running order."""

    def __init__(self, function: LoweredFunction, operations: Sequence[Operation]) -> None:
        self._function, self._operations = function, operations
        self._presets = {word: key for key, word in function.presets.items()}
        self._setters = defaultdict[int, list[int]](list)
        for index, operation in enumerate(operations):
            for word in operation.results:
                self._setters[word].append(index)
        self._accesses = [each for each in operations if each.code in ACCESSES]

    def mark(self) -> None:
        self._relax_guesses()
        self._mark_parts_of_words()
        self._mark_polls()
        self._mark_lane_accesses()

    def reaches(self) -> set[Reach]:
        """Which allocations it may use in which way. Those that it only reads need no history."""
        found: set[Reach] = set()
        uppers = defaultdict[int, list[int]](list)
        for each in self._accesses:
            if each.space in MAY_BE_GLOBAL:
                uppers[_use_of(each, each.scope >= Scope.DEVICE)].append(each.sources[1])
        for each in self._operations:
            if Code.BULK_LOAD <= each.code <= Code.BOX_PREFETCH:
                writes = _WRITE if each.order == Order.WEAK else _STRONG_WRITE
                use = writes if each.code in (Code.BULK_STORE, Code.BOX_STORE) else _READ
                if each.code in _MAP_SOURCES:
                    first = _MAP_SOURCES[each.code]
                    uppers[_READ].append(each.sources[first + 1])
                    place, roots = self._constant(each.sources[first]), self._roots([each.sources[first + 1]])
                    is_parameter = place is not None and (Root.CONSTANT, PARAMETER_WINDOW) in roots
                    found.add(Reach(Root.PARAMETER if is_parameter else Root.ANYTHING, place or 0, use))
                elif not each.number & Route.FROM_SHARED:
                    uppers[use].append(each.sources[4 if each.code == Code.BULK_LOAD else 2])
        for use, words in uppers.items():
            found.update(Reach(root, value, use) for root, value in self._roots(words))
        return found

    def _roots(self, uppers: Iterable[int]) -> Iterator[tuple[Root, int]]:
        """The upper word of an address is that of the pointer to which offsets were added."""
        for word in self._behind(uppers, self._rounded_sources):
            kind, value = self._presets.get(word, (None, 0))
            setters = [self._operations[each] for each in self._setters.get(word, ())]
            if kind == Preset.PARAMETER:
                yield Root.PARAMETER, value & ~7
            elif kind == Preset.CONSTANT:
                yield Root.CONSTANT, value
            elif any(each.code < FIRST_ARITHMETIC for each in setters) or (word and not (kind or setters)):
                yield Root.ANYTHING, 0

    def _rounded_sources(self, operation: Operation, word: int) -> Iterable[int]:
        """A pointer is rounded by scaling it down and up again."""
        sources = [*_pointer_sources(operation, word)]
        if operation.code in (Alu.MULTIPLY_ADD_64, Alu.SHIFT_LEFT_64):
            for index in self._setters.get(self._copied_from(operation.sources[1]), ()):
                if self._operations[index].code in _SCALING_DOWN:
                    sources.append(self._operations[index].sources[1])
        return sources

    def _constant(self, word: int, depth: int = _LONGEST_CHAIN) -> int | None:
        """The lower word of a sum of constants."""
        kind, value = self._presets.get(word, (None if word else Preset.CONSTANT, 0))
        if kind is not None or depth == 0 or len(self._setters.get(word, ())) != 1:
            return value if kind == Preset.CONSTANT else None
        setter = self._operations[self._setters[word][0]]
        if setter.code not in (Alu.MOVE, Alu.ADD, Alu.ADD_64) or word != setter.results[0]:
            return None
        terms = [self._constant(each, depth - 1) for each in setter.sources[:: setter.code.words]]
        return None if None in terms else sum(filter(None, terms)) & ALL

    def _behind(
        self,
        words: Iterable[int],
        sources: Callable[[Operation, int], Iterable[int]],
        within: range | None = None,
    ) -> set[int]:
        """The words, and all that they are computed from."""
        found = set(words)
        pending = list(found)
        while pending:
            word = pending.pop()
            for index in self._setters.get(word, ()):
                if within is None or index in within:
                    new = set(sources(self._operations[index], word)) - found
                    found |= new
                    pending += new
        return found

    def _relax_guesses(self) -> None:
        """A plain load that only guesses what a swap will find at its address is checked by that swap."""
        swaps = [each for each in self._accesses if each.code == Code.ATOMIC and each.mode == Update.SWAP]
        comparands = self._behind((each.sources[2] for each in swaps), _value_sources)
        pointers = self._behind((each.sources[0] for each in swaps), _pointer_sources)
        later_swaps = set[tuple[int, int]]()
        for each in reversed(self._accesses) if swaps else ():
            address = self._copied_from(each.sources[0]), each.number
            if each.code == Code.ATOMIC and each.mode == Update.SWAP:
                later_swaps.add(address)
            elif each.code == Code.LOAD and each.order <= Order.VOLATILE and each.space in _SHARABLE:
                is_compared = not comparands.isdisjoint(each.results)
                if address in later_swaps or (is_compared and self._bases(each.sources[0]) <= pointers):
                    each.order, each.scope = Order.RELAXED, Scope.DEVICE

    def _mark_parts_of_words(self) -> None:
        """Compilers and libraries make an atomic on one or two bytes from atomics on the word round them."""
        if any(each.code == Code.ATOMIC for each in self._accesses):
            for each in self._accesses:
                is_strong = each.code in (Code.ATOMIC, Code.LOAD) and each.order != Order.WEAK
                if is_strong and each.size == 4 and self._is_rounded_to_word(each.sources[0]):
                    each.watch |= Watch.PART_OF_WORD

    def _is_rounded_to_word(self, word: int) -> bool:
        """As `address & ~3`, or `address - (address & 3)`."""
        for setter in (self._operations[each] for each in self._setters.get(self._copied_from(word), ())):
            if self._mask_of(setter) == ALL & ~3:
                return True
            if setter.code in (Alu.SUBTRACT, Alu.SUBTRACT_64):
                amounts = self._setters.get(self._copied_from(setter.sources[setter.code.words]), ())
                return any(self._mask_of(self._operations[each]) in (2, 3) for each in amounts)
        return False

    def _mask_of(self, operation: Operation) -> int | None:
        return self._constant(operation.sources[1]) if operation.code == Alu.AND else None

    def _copied_from(self, word: int) -> int:
        for _ in range(_LONGEST_CHAIN):
            setters = [self._operations[each] for each in self._setters.get(word, ())]
            if len(setters) != 1 or setters[0].code != Alu.MOVE:
                break
            word = setters[0].sources[0]
        return word

    def _bases(self, word: int) -> set[int]:
        """The parameters and the shared variables that an address is computed from."""
        found = self._behind([word], _pointer_sources).intersection(self._presets)
        return {each for each in found if self._presets[each][0] in (Preset.PARAMETER, Preset.SHARED)}

    def _mark_polls(self) -> None:
        """A volatile load polls if it decides whether its loop goes on. Compilers copy the first test."""
        loads = [each for each in self._accesses if each.code == Code.LOAD and each.order == Order.VOLATILE]
        if loads and self._function.source.is_kernel:
            deciding = self._behind((each.guard for each in self._operations), _deciding_sources)
            has_poll = any(map(self._is_polling_loop, self._loops()))
            loads = [each for each in loads if has_poll and not deciding.isdisjoint(each.results)]
        for each in loads:
            each.watch |= Watch.FLAG

    def _loops(self) -> Iterator[range]:
        ends = {
            target: index
            for index, each in enumerate(self._operations)
            for target in each.targets
            if target <= index
        }
        return (range(start, end + 1) for start, end in ends.items())

    def _is_polling_loop(self, loop: range) -> bool:
        body = self._operations[loop.start : loop.stop]
        loads = [each for each in body if each.code == Code.LOAD and each.order == Order.VOLATILE]
        if not loads:
            return False
        jumps = [each for each in body if Effect.JUMPS in each.code.effect]
        exits = [each for each in jumps if not any(loop.start < at < loop.stop for at in each.targets)]
        deciding = self._behind((each.guard for each in exits), _deciding_sources, loop)
        if any(sum(index in loop for index in self._setters.get(word, ())) > 1 for word in deciding):
            # A value that is set in several places depends on the branches that lead there.
            deciding |= self._behind((each.guard for each in jumps), _deciding_sources, loop)
        return any(not deciding.isdisjoint(each.results) for each in loads)

    def _mark_lane_accesses(self) -> None:
        """Those to shared memory that another of the same warp may clash with, before the lanes next sync."""
        events = [
            (index, each)
            for index, each in enumerate(self._operations)
            if each.code < FIRST_ARITHMETIC and each.code != Code.REQUIRE
        ]
        team_statement = None
        for _, each in events:
            if each.code == Code.TOGETHER:
                team_statement = each.statement
            elif each.statement is team_statement and each.code in ACCESSES:
                each.watch |= Watch.TOGETHER
        targets = {target for _, each in events for target in each.targets}
        steps = sorted([*((index, 1, each) for index, each in events), *((at, 0, None) for at in targets)])
        ahead_of = dict.fromkeys(targets, 0)
        has_grown = True
        while has_grown:
            has_grown, ahead = False, 0
            for index, _, operation in reversed(steps):
                if operation is None:
                    has_grown |= ahead != ahead_of[index]
                    ahead_of[index] = ahead
                else:
                    ahead = self._step_back(operation, ahead, ahead_of)

    def _step_back(self, operation: Operation, ahead: int, ahead_of: dict[int, int]) -> int:
        """From the uses of shared memory that may follow an operation to those that may follow its start."""
        code = operation.code
        if code in (Code.CALL, Code.RETURN):
            return _ANY_USE if code == Code.CALL or not self._function.source.is_kernel else ahead
        if code in (Code.JUMP, Code.JUMP_TABLE, Code.EXIT):
            ahead = ahead if operation.guard else 0
            for target in operation.targets:
                ahead |= ahead_of[target]
            return ahead
        if code == Code.BARRIER or (code == Code.COLLECTIVE and self._syncs_whole_warp(operation)):
            return ahead if operation.guard else 0
        if code in ACCESSES and operation.space in MAY_BE_SHARED:
            use = _use_of(operation, operation.order != Order.VOLATILE)
            if ahead & _CLASHES[use]:
                operation.watch |= Watch.LANES
            return ahead | use
        if code == Code.AWAIT and operation.engine == Engine.CP_ASYNC and ahead:
            operation.watch |= Watch.LANES
        if Code.BULK_LOAD <= code <= Code.CLEAR:
            return ahead | (_READ if code in (Code.BULK_STORE, Code.BOX_STORE) else _WRITE)
        return ahead

    def _syncs_whole_warp(self, operation: Operation) -> bool:
        return operation.mode == Collective.SYNC and self._constant(operation.sources[0]) == ALL


def _use_of(operation: Operation, may_be_strong: bool) -> int:
    if operation.order != Order.WEAK and may_be_strong:
        return _STRONG_READ if operation.code == Code.LOAD else _STRONG_WRITE
    return _READ if operation.code == Code.LOAD else _WRITE


def _value_sources(operation: Operation, word: int) -> Iterable[int]:
    return operation.sources if operation.code >= FIRST_ARITHMETIC else ()


def _deciding_sources(operation: Operation, word: int) -> Iterable[int]:
    return (operation.guard,) if operation.code in ACCESSES else (*operation.sources, operation.guard)


def _pointer_sources(operation: Operation, word: int) -> Iterable[int]:
    """What is multiplied or shifted is an index."""
    code, sources = operation.code, operation.sources
    if code in (Alu.ADD_64, Alu.SUBTRACT_64):
        return sources[operation.results.index(word) :: 2]
    if Alu.MULTIPLY_ADD_64 <= code <= Alu.MULTIPLY_ADD_WIDE_SIGNED:
        return sources[operation.results.index(word) - 2 :][:1]
    if code == Alu.SELECT:
        return sources[:2]
    if code < FIRST_ARITHMETIC or FIRST_WIDE <= code < FIRST_DOUBLE or code == Alu.SHIFT_RIGHT_SIGNED:
        return ()
    return sources
