"""A lowered function as its PTX has it, before its registers are shared and its operations reordered."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from fragprobe.ir.codes import Code, Fixed, Preset
from fragprobe.ir.operation import LoweredFunction, Operation
from fragprobe.ptx.errors import SourceLine
from fragprobe.ptx.parse.body import Statement


class Dataflow:
    """It keeps the function's operations, so the program must go on with copies of them."""

    def __init__(self, function: LoweredFunction) -> None:
        self.source, self.operations = function.source, function.operations
        self.registers = {word: each for each in function.registers for word in each.words}
        """The one of the PTX that a word is part of."""
        self.constants = {
            word: value for (kind, value), word in function.presets.items() if kind == Preset.CONSTANT
        }
        self.constants[Fixed.ZERO] = 0

    @cached_property
    def lines(self) -> set[SourceLine]:
        return {line for each in self.source.body.statements for line in each.stack}

    def lines_behind(self, words: Iterable[int], user: Statement) -> set[SourceLine]:
        """Those of the instructions that some words of another depend on."""
        waiting = list(words)
        seen, lines = set(waiting), set[SourceLine]()
        for word in waiting:
            for operation in self._definitions.get(word, ()):
                lines.update(() if operation.statement is user else operation.stack)
                new = {*operation.sources, operation.guard} - seen
                waiting += new
                seen |= new
        return lines

    def is_used(self, operation: Operation) -> bool:
        """Whether anything reads its results."""
        return not self._read.isdisjoint(operation.results)

    def is_read_from(self, word: int, start: int) -> bool:
        """Whether some path from an operation reads a word before it sets it."""
        waiting, seen = [start], {start}
        for place in waiting:
            operation = self.operations[place]
            if word in operation.sources:
                return True
            if word in operation.results and not operation.guard:
                continue
            goes_on = operation.guard or not (operation.targets or operation.code in (Code.EXIT, Code.RETURN))
            new = {*operation.targets, place + 1 if goes_on else place} - seen
            waiting += new
            seen |= new
        return False

    @cached_property
    def _read(self) -> set[int]:
        return {word for each in self.operations for word in each.sources}

    @cached_property
    def _definitions(self) -> dict[int, list[Operation]]:
        definitions = defaultdict(list)
        for operation in self.operations:
            for word in operation.results:
                definitions[word].append(operation)
        return definitions
