"""Operations that only rearrange bits. Each cell of the result is a cell of a source, or constant.

A sign alone counts as constant.
"""

from itertools import product

import numpy as np

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.codes import WARP, Code, Opcode
from fragprobe.ir.operation import Operation, Value
from fragprobe.kernel.origins.follow.step import Rule, Step
from fragprobe.kernel.origins.graph import CONSTANT
from fragprobe.kernel.origins.shadows import WORD_CELLS, resized
from fragprobe.kernel.origins.tensors import CELL_BITS
from fragprobe.ptx.types import Array

_TRUTH_TABLES: dict[Opcode, int] = {Alu.AND: 0xC0, Alu.OR: 0xFC, Alu.XOR: 0x3C}
_SIGN = 8
"""In the last cell of a word."""
_LEFT_SHIFTS = (Alu.SHIFT_LEFT, Alu.SHIFT_LEFT_64)
_RIGHT_SHIFTS = (
    Alu.SHIFT_RIGHT,
    Alu.SHIFT_RIGHT_SIGNED,
    Alu.SHIFT_RIGHT_64,
    Alu.SHIFT_RIGHT_SIGNED_64,
    Alu.FUNNEL,
)


def _move(step: Step, op: Operation) -> None:
    step.write(op.results, resized(step.cells(op.sources), WORD_CELLS * len(op.results)))


def _shift(step: Step, op: Operation) -> None:
    """A cell that is made of two takes the upper one only if the lower one is constant."""
    cells, bits = step.cells(op.sources[:-1]), step.numbers(op.sources[-1])[:, None]
    bits = -bits if op.code in _LEFT_SHIFTS else bits
    places = np.arange(WORD_CELLS * len(op.results)) + bits // CELL_BITS
    lower, upper = _pick(cells, places), _pick(cells, places + (bits % CELL_BITS != 0))
    step.roles.add("pack")
    step.write(op.results, np.where(lower == CONSTANT, upper, lower))


def _permute(step: Step, op: Operation) -> None:
    """A digit from 8 on asks for a sign."""
    byte, half = np.divmod(np.arange(WORD_CELLS), 2)
    digits = step.numbers(op.sources[2])[:, None] >> 4 * byte & 15
    step.roles.add("pack")
    step.write(op.results, _pick(step.cells(op.sources[:2]), 2 * digits + half))


def _pick(cells: Array, places: Array) -> Array:
    """A place outside the row gives a constant."""
    is_inside = (places >= 0) & (places < cells.shape[1])
    return np.where(is_inside, np.take_along_axis(cells, places * is_inside, axis=1), CONSTANT)


def _logic(step: Step, op: Operation) -> None:
    """A cell of a source lives on if the constant bits of the others let it change the result."""
    table, count = _TRUTH_TABLES.get(op.code, op.mode), len(op.sources)
    cells = [step.cells((word,)) for word in op.sources]
    may_be = []  # for each source, the bits of each cell that may be 0, and those that may be 1
    for word, own in zip(op.sources, cells, strict=True):
        bits = step.numbers(word)[:, None] >> CELL_BITS * np.arange(WORD_CELLS) & 15
        free = 15 * (own != CONSTANT)
        may_be.append((15 - bits | free, bits | free))

    result = np.full_like(cells[0], CONSTANT)
    for source in range(count):
        matters = np.zeros(result.shape, np.int64)
        for choice in product((0, 1), repeat=count) if step.has_data(op.sources[source : source + 1]) else ():
            row = sum(bit << 2 - place for place, bit in enumerate(choice))
            if choice[source] and table >> row & 1 != table >> (row ^ 4 >> source) & 1:
                others = [may_be[place][bit] for place, bit in enumerate(choice) if place != source]
                matters |= np.bitwise_and.reduce(others)
        matters[:, -1] *= matters[:, -1] != _SIGN
        result = np.where((matters != 0) & (result == CONSTANT), cells[source], result)
    step.roles.add("mask")
    step.write(op.results, result)


def _select(step: Step, op: Operation) -> None:
    first, second, condition = op.sources
    step.roles.add("select")
    step.write(
        op.results, np.where(step.numbers(condition)[:, None], step.cells((first,)), step.cells((second,)))
    )


def _shuffle(step: Step, op: Operation) -> None:
    """Its last source is the lane to read. One that takes no part gives a constant."""
    threads = step.execution.threads
    wanted = threads - threads % WARP + step.numbers(op.sources[2])
    rows = np.minimum(np.searchsorted(threads, wanted), step.count - 1)
    step.roles.add("shuffle")
    step.write(
        op.results, np.where((threads[rows] == wanted)[:, None], step.cells(op.sources[1:2])[rows], CONSTANT)
    )


def _last(op: Operation) -> Value:
    return op.sources[-1:]


_ALL, _ALL_BUT_LAST = slice(None), slice(-1)
RULES: dict[Opcode, Rule] = {
    **dict.fromkeys((Alu.MOVE, Alu.EXTEND_SIGN), Rule(_move, _ALL)),
    **dict.fromkeys((*_LEFT_SHIFTS, *_RIGHT_SHIFTS), Rule(_shift, _ALL_BUT_LAST, _last)),
    **dict.fromkeys((*_TRUTH_TABLES, Alu.TRUTH_TABLE), Rule(_logic, _ALL, lambda op: op.sources)),
    Alu.PERMUTE: Rule(_permute, _ALL_BUT_LAST, _last),
    Alu.SELECT: Rule(_select, _ALL_BUT_LAST, _last),
    Code.COLLECTIVE: Rule(_shuffle, slice(1, 2), _last),
}
