"""Conversions and elementwise functions. An operation on halves has a value for each half."""

from functools import partial

import numpy as np

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.codes import Fixed, Opcode
from fragprobe.ir.lower.arithmetic.numbers import Format
from fragprobe.ir.operation import Operation, Value
from fragprobe.kernel.origins.follow.step import Rule, Step
from fragprobe.kernel.origins.graph import CONSTANT, Combination, whole_elements
from fragprobe.kernel.origins.shadows import WORD_CELLS
from fragprobe.kernel.origins.tensors import CELL_BITS
from fragprobe.ptx.types import Array


def _codes(names: str) -> list[Alu]:
    return [Alu[name] for name in names.split()]


_OPERATIONS = {
    "add": _codes("ADD ADD_64 FLOAT_ADD DOUBLE_ADD"),
    "max": _codes("MIN MAX MIN_SIGNED MAX_SIGNED FLOAT_EXTREME HALVES_EXTREME DOUBLE_EXTREME"),
    "fma": _codes(
        "MULTIPLY_ADD MULTIPLY_ADD_64 MULTIPLY_ADD_WIDE MULTIPLY_ADD_WIDE_SIGNED "
        "FLOAT_FMA FLOAT_FMA_IN_MODE HALVES_FMA DOUBLE_FMA"
    ),
    "mul": _codes(
        "SUBTRACT SUBTRACT_64 MULTIPLY_HIGH MULTIPLY_HIGH_SIGNED DIVIDE DIVIDE_64 "
        "FLOAT_SUBTRACT FLOAT_MULTIPLY FLOAT_DIVIDE FLOAT_ROOT FLOAT_EXP2 FLOAT_TANH "
        "DOUBLE_SUBTRACT DOUBLE_MULTIPLY DOUBLE_DIVIDE DOUBLE_ROOT DOUBLE_FUNCTION"
    ),
}
"""By the operation of a `Combination`."""
_CONVERSIONS = _codes(
    "F16_TO_FLOAT INTEGER_TO_FLOAT FLOAT_TO_INTEGER FLOAT_TO_WHOLE FLOAT_TO_DOUBLE "
    "DOUBLE_TO_FLOAT DOUBLE_TO_WHOLE DOUBLE_TO_INTEGER INTEGER_TO_DOUBLE"
)
_INTEGER_SUMS = (Alu.ADD, Alu.ADD_64, Alu.SUBTRACT, Alu.SUBTRACT_64)
_ON_HALVES = (Alu.HALVES_EXTREME, Alu.HALVES_FMA)
_WIDENING = (Alu.MULTIPLY_ADD_WIDE, Alu.MULTIPLY_ADD_WIDE_SIGNED)
_HALF_CELLS = WORD_CELLS // 2
_FORMATS = [Format(kind) for kind in ("f32", "f16", "f16x2", "bf16", "bf16x2")]
_ONES = {each.one for each in _FORMATS}
_NEGATIVE_ONES = {each.one | each.sign for each in _FORMATS}
_NEGATIVE_ZEROS = {each.sign for each in _FORMATS}


def _compute(operation: str, step: Step, op: Operation) -> None:
    operands = _operands(op)
    with_data = [each for each in operands if step.has_data(each)]
    if len(with_data) == 1 and op.code in _INTEGER_SUMS:  # an offset for each of several packed elements
        step.write(op.results, step.cells(with_data[0]))
        return
    parts = 2 if op.code in _ON_HALVES else 1
    if len(with_data) == 1 or step.register_count == 1:
        step.roles.add("arithmetic")
        values = np.maximum.reduce([_elements(step, each, parts) for each in with_data])
    else:
        if op.code in (Alu.FLOAT_FMA_IN_MODE, Alu.HALVES_FMA):
            operation, operands = _plainest(step, operands)
        elements = [_elements(step, each, parts) for each in operands]
        node = Combination("arithmetic", step.execution, parts * step.count, operation, elements)
        values = np.where(np.maximum.reduce(elements) == CONSTANT, CONSTANT, step.recording.graph.add(node))
    step.write(op.results, values.repeat(WORD_CELLS * len(op.results) // parts).reshape(step.count, -1))


def _operands(op: Operation) -> list[Value]:
    if op.code in _WIDENING:
        return [op.sources[:1], op.sources[1:2], op.sources[2:]]
    size = len(op.results)
    return [op.sources[start : start + size] for start in range(0, len(op.sources), size)]


def _plainest(step: Step, operands: list[Value]) -> tuple[str, list[Value]]:
    """The IR writes some sums, differences and products as an fma with a constant."""
    a, b, c = operands
    factor, addend = (step.instruction.dataflow.constants.get(each[0]) for each in (b, c))
    if factor in _ONES:
        return "add", [a, c]
    if factor in _NEGATIVE_ONES:
        return "mul", [c, a]
    return ("mul", [a, b]) if addend in _NEGATIVE_ZEROS else ("fma", operands)


def _elements(step: Step, words: Value, parts: int) -> Array:
    return whole_elements(step.cells(words), WORD_CELLS * len(words) // parts).ravel()


def _convert(step: Step, op: Operation) -> None:
    cells = step.cells(op.sources)
    element = cells[:, :_HALF_CELLS] if op.code == Alu.F16_TO_FLOAT else cells
    step.roles.add("convert")
    step.write(
        op.results, whole_elements(element, element.shape[1]).repeat(WORD_CELLS * len(op.results), axis=1)
    )


def _convert_to_halves(step: Step, op: Operation) -> None:
    step.roles.add("pack" if len(op.sources) > 1 else "convert")
    cells = step.cells((*op.sources, Fixed.ZERO)[:2])
    step.write(op.results, whole_elements(cells, WORD_CELLS).repeat(_HALF_CELLS, axis=1))


def _convert_to_format(step: Step, op: Operation) -> None:
    """Its bits of exponent and of fraction, and a sign, fill only the lowest cells."""
    is_filled = np.arange(WORD_CELLS) * CELL_BITS < 1 + op.type + op.width
    step.roles.add("convert")
    step.write(op.results, np.where(is_filled, _elements(step, op.sources, 1)[:, None], CONSTANT))


_ALL = slice(None)
RULES: dict[Opcode, Rule] = {
    **{code: Rule(partial(_compute, name), _ALL) for name, codes in _OPERATIONS.items() for code in codes},
    **dict.fromkeys(_CONVERSIONS, Rule(_convert, _ALL)),
    Alu.FLOATS_TO_HALVES: Rule(_convert_to_halves, _ALL),
    Alu.DOUBLE_TO_FORMAT: Rule(_convert_to_format, _ALL),
}
