"""Recognise `old ^ ((old ^ new) & mask)`, which takes the bits of `new` where the mask has ones.

Step by step, the undefined bits of `old` would spoil the result there too. One truth table is exact.
"""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.flow import Flow
from fragprobe.ir.operation import LoweredFunction, Operation

_THIRD_CHOOSES = 0b1101_1000
"""The truth table of `c ? b : a`."""
_NARROW_LOGIC = ("and.b16", "xor.b16")
_WIDENING = (Alu.AND, Alu.SHIFT_LEFT, Alu.SHIFT_RIGHT_SIGNED)
_MOST_STEPS = 4


class _Word(NamedTuple):
    """What a register holds at some time."""

    register: int
    writer: int | None
    """The operation that put it there, or None if that was before the basic block."""


def recognise_merges(function: LoweredFunction) -> None:
    operations = function.operations
    if sum(each.code == Alu.XOR for each in operations) < 2:
        return
    pieces = [[each] for each in operations]
    for block in Flow(operations).blocks.values():
        _BasicBlock(function, pieces).rewrite(block)
    function.replace_operations(pieces)


class _BasicBlock:
    def __init__(self, function: LoweredFunction, pieces: list[list[Operation]]) -> None:
        self._function, self._pieces = function, pieces
        self._writers: dict[int, int] = {}
        self._sources: defaultdict[int, list[_Word]] = defaultdict(list)
        """Of each operation so far, unless it has a guard."""

    def rewrite(self, block: range) -> None:
        for index in block:
            operation = self._function.operations[index]
            if not operation.guard:
                self._sources[index] = [_Word(each, self._writers.get(each)) for each in operation.sources]
            if operation.code == Alu.XOR and (sources := self._merged(index)):
                self._pieces[index][-1] = replace(
                    operation, code=Alu.TRUTH_TABLE, sources=sources, mode=_THIRD_CHOOSES
                )
            self._writers.update(dict.fromkeys(operation.results, index))

    def _merged(self, last: int) -> tuple[int, int, int] | None:
        """The registers of old, new and mask, if an operation ends the pattern."""
        for old, masked in self._operands(last, Alu.XOR):
            masking = self._original(masked).writer
            for difference, mask in self._operands(masking, Alu.AND):
                first = self._original(difference).writer
                for same, new in self._operands(first, Alu.XOR):
                    if self._are_equal(same, old, _MOST_STEPS):
                        assert first is not None and masking is not None
                        return old.register, self._kept(new, first), self._kept(mask, masking)
        return None

    def _operands(self, index: int | None, code: Alu) -> list[tuple[_Word, _Word]]:
        """Both ways round, if an operation has that code."""
        if index is None or self._function.operations[index].code != code or len(self._sources[index]) != 2:
            return []
        one, other = self._sources[index]
        return [(one, other), (other, one)]

    def _are_equal(self, one: _Word, other: _Word, depth: int) -> bool:
        """With -G, a narrow value is widened anew for each use."""
        one, other = self._original(one), self._original(other)
        if one == other or depth == 0 or one.writer is None or other.writer is None:
            return one == other
        first, second = (self._function.operations[each] for each in (one.writer, other.writer))
        ours, theirs = self._sources[one.writer], self._sources[other.writer]
        if first.code != second.code or first.code not in _WIDENING or not len(ours) == len(theirs) == 2:
            return False
        return all(self._are_equal(a, b, depth - 1) for a, b in zip(ours, theirs, strict=True))

    def _original(self, word: _Word) -> _Word:
        while word.writer is not None and self._only_copies(word.writer):
            word = self._sources[word.writer][0]
        return word

    def _only_copies(self, index: int) -> bool:
        """Logic on 16 bits ends by clearing the upper ones, which are clear already."""
        operations, sources = self._function.operations, self._sources[index]
        if not sources:
            return False
        statement, writer = operations[index].statement, sources[0].writer
        is_second = writer is not None and operations[writer].statement is statement
        return operations[index].code == Alu.MOVE or (is_second and statement.opcode in _NARROW_LOGIC)

    def _kept(self, word: _Word, reader: int) -> int:
        """A register that still holds a source of an earlier operation."""
        if self._writers.get(word.register) == word.writer:
            return word.register
        copy = self._function.new_words(1)
        statement = self._function.operations[reader].statement
        self._pieces[reader].insert(0, Operation(Alu.MOVE, copy, (word.register,), statement))
        return copy[0]
