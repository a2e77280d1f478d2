"""Work out which shared or local variable each address was computed from, so that it must stay within it.

A *pointer* is a variable's address, moved by numbers that depend on no address. Anything else, such as a
word that comes from memory, may point anywhere. Only the lower word of an address is followed.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import takewhile

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.codes import Code, Fixed, Preset
from fragprobe.ir.operation import Bounds, LoweredFunction, Operation, Value

_ADDENDS: dict[int, tuple[int, ...]] = {
    **dict.fromkeys((Alu.MOVE, Alu.EXTEND_SIGN, Alu.SUBTRACT, Alu.SUBTRACT_64), (0,)),
    **dict.fromkeys((Alu.ADD, Alu.OR, Alu.XOR, Alu.AND), (0, 1)),
    **dict.fromkeys((Alu.MULTIPLY_ADD_WIDE, Alu.MULTIPLY_ADD_WIDE_SIGNED, Alu.MULTIPLY_ADD), (2,)),
    Alu.ADD_64: (0, 2),
    Alu.MULTIPLY_ADD_64: (4,),
}
"""The sources that can be a pointer which the first result only moves."""
_COMPARISONS = (*range(Alu.EQUAL, Alu.MIN), Alu.LESS_64, Alu.LESS_OR_EQUAL_64)
_DIFFERENCES: dict[int, int] = {Alu.SUBTRACT: 1, Alu.SUBTRACT_64: 2, Alu.XOR: 1}
_SCALINGS = (Alu.SHIFT_LEFT, Alu.SHIFT_LEFT_64, Alu.MULTIPLY_ADD_WIDE, Alu.MULTIPLY_ADD_WIDE_SIGNED)
_WITHIN_ALIGNMENT, _BEYOND_ALIGNMENT = 0x3FF, 0x3FC00
"""A mask with only the former bits gives a number. One with all of the latter rounds a pointer."""
ACCESSES = (Code.LOAD, Code.STORE, Code.ATOMIC, Code.CHECK_ADDRESS)
_COPIES = (Code.BULK_LOAD, Code.BULK_STORE, Code.BOX_LOAD, Code.BOX_STORE, Code.SEND, Code.CLEAR)
_ON_MBARRIERS = (Code.MBARRIER_INIT, Code.MBARRIER_UPDATE, Code.MBARRIER_TEST)
_BOUNDED = frozenset((*ACCESSES, *_COPIES, *_ON_MBARRIERS))
_MOST_CHOICES = 8
"""Each variable that a pointer may have been chosen from costs an operation for each access."""
_NONE: frozenset[Bounds] = frozenset()

_Sets = dict[int, frozenset[Bounds]]
_Additions = defaultdict[Operation, list[Operation]]
"""What goes before each operation."""


class Provenance:
    """A register's entry covers all that it ever holds, so the order of the operations does not matter."""

    def __init__(
        self, function: LoweredFunction, presets: dict[int, Bounds], takers: dict[Operation, Bounds]
    ) -> None:
        self._function, self._presets, self._takers = function, presets, takers
        self._constants = {
            word: value for (kind, value), word in self._function.presets.items() if kind == Preset.CONSTANT
        } | {Fixed.ZERO: 0}
        self._readers: defaultdict[int, list[Operation]] = defaultdict(list)
        self._writers: defaultdict[int, list[Operation]] = defaultdict(list)
        for operation in self._function.operations:
            for word in operation.sources:
                self._readers[word].append(operation)
            for word in operation.results:
                self._writers[word].append(operation)
        seeds = [*presets.items(), *((each.results[0], bounds) for each, bounds in takers.items())]
        self._influences = self._spread(seeds, self._influenced)
        """The variables on whose addresses a word depends."""
        self._targets = self._spread(seeds, lambda op, word: op.results[: word in self._pointers_of(op)])
        """Those that it may be a pointer to."""
        self._unsure, self._related = self._find_unsure(), self._find_related()
        self._tags: dict[int, int] = {}

    def influences(self, word: int) -> bool:
        return word in self._influences

    def sole_target(self, word: int) -> Bounds | None:
        return (
            None if word in self._unsure else next(iter(self._targets.get(word, _NONE) - self._related), None)
        )

    def frame_offset(self, word: int) -> int:
        """Of one of a call's variables, or -1."""
        writers = self._writers.get(word)
        if writers and writers[0].code == Alu.ADD and writers[0].sources[0] == Fixed.FRAME:
            return self._constants.get(writers[0].sources[1], -1)
        return 0 if word == Fixed.FRAME else -1

    def spare_bytes(self, access: Operation) -> int:
        """A compiler may widen a load beyond the variable, and drop what it gets from there."""
        dropped = takewhile(lambda word: word not in self._readers, reversed(access.results[1:]))
        return access.width * len(list(dropped)) if access.code == Code.LOAD else 0

    def bound(self) -> _Additions:
        choices: dict[Operation, list[Bounds]] = {}
        for operation in self._function.operations:
            if operation.code not in _BOUNDED:
                continue
            word = operation.sources[0]
            if bounds := self.sole_target(word):
                operation.bounds = bounds._replace(spare=self.spare_bytes(operation))
            elif (
                0 < len(targets := self._targets.get(word, _NONE) - self._related) <= _MOST_CHOICES
                and operation.code in ACCESSES
            ):
                choices[operation] = sorted(targets)
        return self._check_choices(choices)

    def _spread(
        self, seeds: Iterable[tuple[int, Bounds]], reached: Callable[[Operation, int], Value]
    ) -> _Sets:
        """A set stops growing once it is too large to be of use, which keeps the time linear."""
        sets: _Sets = {}
        waiting = [(word, frozenset([bounds])) for word, bounds in seeds]
        while waiting:
            word, more = waiting.pop()
            known = sets.get(word, _NONE)
            if not more <= known and len(known) <= _MOST_CHOICES:
                sets[word] = known | more
                for reader in self._readers.get(word, ()):
                    waiting += [(result, more) for result in reached(reader, word)]
        return sets

    def _influenced(self, operation: Operation, word: int) -> Value:
        code = operation.code
        if not isinstance(code, Alu) or code in _COMPARISONS or operation in self._takers:
            return ()
        if code == Alu.AND and self._mask(operation) | _WITHIN_ALIGNMENT == _WITHIN_ALIGNMENT:
            return ()
        return operation.results[:1] if code in _ADDENDS else operation.results

    def _mask(self, operation: Operation) -> int:
        """Of an AND. If it is no constant, one that neither gives a number nor rounds."""
        masks = (self._constants[each] for each in operation.sources if each in self._constants)
        return next(masks, _WITHIN_ALIGNMENT + 1)

    def _pointers_of(self, operation: Operation) -> Value:
        """The sources that the first result is a pointer like: the two of a select, or at most one."""
        code, sources = operation.code, operation.sources
        if code == Alu.SELECT:
            return sources[:2]
        if code not in _ADDENDS or operation in self._takers:
            return ()
        if code == Alu.AND and self._mask(operation) & _BEYOND_ALIGNMENT != _BEYOND_ALIGNMENT:
            return ()
        if code in (Alu.SUBTRACT, Alu.SUBTRACT_64) and not self._is_scaled(sources[_DIFFERENCES[code]]):
            return ()
        if any(map(self._may_be_distance, sources)):
            return ()
        places = [place for place, word in enumerate(sources) if word in self._influences]
        return (sources[places[0]],) if len(places) == 1 and places[0] in _ADDENDS[code] else ()

    def _is_scaled(self, word: int) -> bool:
        """Whether it is sure to be a number. Taking away a pointer from memory would leave a distance."""
        return (
            all(each.code in _SCALINGS for each in self._writers.get(word, ())) and word not in self._presets
        )

    def _may_be_distance(self, word: int) -> bool:
        """Between two pointers from memory. An index that is a difference has mostly been scaled since."""
        return word not in self._influences and any(
            each.code in _DIFFERENCES and self._is_loaded(each.sources[_DIFFERENCES[each.code]])
            for each in self._writers.get(word, ())
        )

    def _is_loaded(self, word: int) -> bool:
        return any(each.code == Code.LOAD for each in self._writers.get(word, ()))

    def _find_unsure(self) -> set[int]:
        """The pointers that do not always point to one and the same variable."""
        waiting = [word for word, targets in self._targets.items() if len(targets) > 1]
        waiting += [
            word
            for word in self._targets
            if not all(self._gives_pointer(each, word) for each in self._writers.get(word, ()))
        ]
        unsure = set(waiting)
        for word in waiting:
            for reader in self._readers.get(word, ()):
                if word in self._pointers_of(reader) and reader.results[0] not in unsure:
                    unsure.add(reader.results[0])
                    waiting.append(reader.results[0])
        return unsure

    def _gives_pointer(self, operation: Operation, word: int) -> bool:
        sources = self._pointers_of(operation)
        is_moved = bool(sources) and all(each in self._targets for each in sources)
        return word == operation.results[0] and (is_moved or operation in self._takers)

    def _find_related(self) -> frozenset[Bounds]:
        """The variables whose distance from something else is stored, and may come back as a number."""
        distances: list[tuple[int, Bounds]] = []
        for operation in self._function.operations:
            if place := _DIFFERENCES.get(operation.code):
                first, second = (self._influences.get(operation.sources[each], _NONE) for each in (0, place))
                if second and len(first | second) > bool(first) and (first or operation.code != Alu.XOR):
                    distances += [(operation.results[0], each) for each in first | second]
        return _NONE.union(
            *(
                variables
                for word, variables in self._spread(distances, self._influenced).items()
                if any(_passes_on(each, word) for each in self._readers.get(word, ()))
            )
        )

    def _check_choices(self, choices: dict[Operation, list[Bounds]]) -> _Additions:
        """Each such pointer gets a *tag*: a register that says which variable it points to, or 0."""
        function = self._function
        waiting = list(dict.fromkeys(each.sources[0] for each in choices))
        for word in waiting:
            if word in self._targets and word not in self._presets and word not in self._tags:
                (self._tags[word],) = function.new_words(1)
                waiting += [each for writer in self._writers[word] for each in self._pointers_of(writer)]
        before: _Additions = defaultdict(list)
        for access, targets in choices.items():
            before[access] += (each for bounds in targets for each in self._check(access, bounds))
        for word in self._tags:
            for writer in self._writers[word]:
                before[writer] += self._retag(writer, word)
        return before

    def _tag_of(self, word: int) -> int:
        return (
            self._tag_for(self._presets[word]) if word in self._presets else self._tags.get(word, Fixed.ZERO)
        )

    def _tag_for(self, bounds: Bounds) -> int:
        return self._function.preset(Preset.CONSTANT, bounds.start << 3 | bounds.space)

    def _retag(self, writer: Operation, word: int) -> list[Operation]:
        code, sources = Alu.MOVE, [self._tag_of(each) for each in self._pointers_of(writer)]
        if word != writer.results[0] or not sources:
            is_taken = word == writer.results[0] and writer in self._takers
            sources = [self._tag_for(self._takers[writer]) if is_taken else Fixed.ZERO]
        elif writer.code == Alu.SELECT:
            code, sources = Alu.SELECT, [*sources, writer.sources[2]]
        new = Operation(code, self._function.new_words(1), tuple(sources), writer.statement)
        return [new, _where_it_runs(writer, new.results[0], self._tags[word], self._tags[word])]

    def _check(self, access: Operation, bounds: Bounds) -> list[Operation]:
        tags = (self._tag_of(access.sources[0]), self._tag_for(bounds))
        test = Operation(Alu.EQUAL, self._function.new_words(1), tags, access.statement)
        guard = _where_it_runs(access, test.results[0], Fixed.ZERO, self._function.new_words(1)[0])
        bounds = bounds._replace(spare=self.spare_bytes(access))
        return [test, guard, replace(check_of(access), guard=guard.results[0], bounds=bounds)]


def _where_it_runs(operation: Operation, chosen: int, other: int, result: int) -> Operation:
    """Gives one word in the lanes that execute an operation, and another in the rest."""
    if not operation.guard:
        return Operation(Alu.MOVE, (result,), (chosen,), operation.statement)
    choices = (other, chosen) if operation.is_negated else (chosen, other)
    return Operation(Alu.SELECT, (result,), (*choices, operation.guard), operation.statement)


def _passes_on(operation: Operation, word: int) -> bool:
    if operation.code in (Code.STORE, Code.ATOMIC):
        return word in operation.sources[2:]
    return operation.code == Code.COLLECTIVE


def check_of(access: Operation, passed: Value = ()) -> Operation:
    check = Operation(Code.CHECK_BOUNDS, (), access.sources[:2] + passed, access.statement, mode=access.code)
    return replace(check, number=access.number, space=access.space, size=access.size)
