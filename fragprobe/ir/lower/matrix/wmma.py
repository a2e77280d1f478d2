"""wmma.load, wmma.store and wmma.mma, with the layouts that the compiler gives this architecture."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fragprobe.arch import Targets
from fragprobe.catalog import families
from fragprobe.catalog.families.wmma import can_multiply
from fragprobe.catalog.fragment import Fragment, Shape
from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.builder import ZERO, Builder
from fragprobe.ir.codes import WARP, Banks, Code, Preset, Space
from fragprobe.ir.lower.matrix.forms import require_architecture, shape_of
from fragprobe.ir.lower.matrix.fragments import Slots, read_fragment, rearranged, slots_of, write_fragment
from fragprobe.ir.lower.matrix.mma import multiply_fragments
from fragprobe.ir.lower.matrix.operands import take_multiplication, uniform
from fragprobe.ir.opcodes import opcode
from fragprobe.ir.operation import Value
from fragprobe.ir.rules import Tensor, Touch, Uniform
from fragprobe.layout.element_types import ELEMENT_TYPES
from fragprobe.ptx.parse.operands import Literal, Operand

_MAJORS = ("row", "col")


@opcode("wmma.load")
def load(op: Builder) -> None:
    memory = _MatrixInMemory(op, op.require(("a", "b", "c")))
    registers, address, *stride = op.operands(3 if op.operand_count > 2 else 2)
    pieces = memory.addresses(Touch.LOAD, address, *stride)
    words = [op.emit(Code.LOAD, each, words=memory.piece_size // 4, **memory.access) for each in pieces]
    slots = slots_of(op.target, memory.fragment)
    value = rearranged(op, sum(words, ()), lambda: slots.filled_from(memory.slots().places()))
    write_fragment(op, registers, memory.fragment, value)


@opcode("wmma.store")
def store(op: Builder) -> None:
    op.require(("d",))
    memory = _MatrixInMemory(op, "c")
    address, registers, *stride = op.operands(3 if op.operand_count > 2 else 2)
    pieces, slots = (
        list(memory.addresses(Touch.STORE, address, *stride)),
        slots_of(op.target, memory.fragment),
    )
    value = read_fragment(op, registers, memory.fragment)
    words, count = (
        rearranged(op, value, lambda: memory.slots().filled_from(slots.places())),
        memory.piece_size // 4,
    )
    for number, piece in enumerate(pieces):
        op.emit(Code.STORE, piece, words[number * count : (number + 1) * count], **memory.access)


@opcode("wmma.mma")
def multiply(op: Builder) -> None:
    how, shape = take_multiplication(op, "wmma"), _take_shape(op)
    a_major, b_major = op.require(_MAJORS), op.require(_MAJORS)
    d_type, *types = iter(lambda: op.choice(ELEMENT_TYPES), "")
    if len(types) not in (1, 3):
        raise op.malformed("takes the types of D and C, or those of D, A, B and C")
    a_type, b_type, c_type = types if len(types) == 3 else ("f16", "f16", *types)
    if a_type == "b1":
        op.require(("popc",))
        require_architecture(op, Targets(80 if op.require(("and", "xor")) == "and" else 75))

    fragments = (
        _fragment(op, shape, "c", d_type),
        _fragment(op, shape, "a", a_type, a_major),
        _fragment(op, shape, "b", b_type, b_major),
        _fragment(op, shape, "c", c_type),
    )
    if not all(can_multiply(fragments[1], other) for other in (fragments[0], *fragments[2:])):
        raise op.malformed("has types that do not go together")
    multiply_fragments(op, how, dict(zip("dabc", zip(op.operands(4), fragments, strict=True), strict=True)))


class _MatrixInMemory:
    """A *line* is a row of a row-major matrix, or a column of a column-major one.

    Which lane touches which bytes is the compiler's choice. Here the lanes take a piece of each line in
    turn, as they do with ldmatrix.
    """

    def __init__(self, op: Builder, operand: str) -> None:
        shape, major, dtype = _take_shape(op), op.require(_MAJORS), op.require(ELEMENT_TYPES)
        self.fragment = _fragment(op, shape, operand, dtype, None if operand == "c" else major)
        self._op, self._space, self._is_row_major = op, op.take_space(), major == "row"
        if self._space not in (Space.GENERIC, Space.GLOBAL, Space.SHARED):
            raise op.malformed("needs global or shared memory")
        self._tile = rows, cols = shape.tile(operand)
        self._line_count, self._line_length = (rows, cols) if self._is_row_major else (cols, rows)
        self._lane_bytes = rows * cols * self.fragment.bits // 8 // WARP
        self.piece_size = min(16, self._lane_bytes)
        self.access: dict[str, Any] = {"space": self._space, "size": self.piece_size, "banks": Banks.STORE}

    def slots(self) -> Slots:
        """What the lanes hold once each has read its pieces."""
        elements = np.arange(self._line_count * self._line_length).reshape(self._tile)
        lines = elements if self._is_row_major else elements.T
        pieces = lines.reshape(len(lines), -1, 8 * self.piece_size // self.fragment.bits).swapaxes(0, 1)
        by_lane = pieces.reshape(-1, WARP, pieces.shape[-1]).swapaxes(0, 1)
        return Slots(by_lane.reshape(WARP, -1), *self._tile, self.fragment.bits)

    def addresses(self, touch: Touch, address: Operand, stride: Operand | None = None) -> Iterator[Value]:
        """Of each lane's pieces."""
        op, bits = self._op, self.fragment.bits
        op.emit(Code.TOGETHER)
        start = uniform(op, op.summed(op.address(address, self._space)), Uniform.ADDRESS)
        elements = uniform(op, op.read(stride or Literal(self._line_length), "u32"), Uniform.STRIDE)

        # The ISA wants each line aligned to a lane's share of the fragment, and CUDA C++ to 16 bytes.
        # Working code relies on either, so only a line that breaks both is a fault.
        alignment = min(16, 4 * slots_of(op.target, self.fragment).words)
        step = 8 * alignment // bits
        is_aligned = op.emit(Alu.EQUAL, op.emit(Alu.AND, start[:1], alignment - 1), 0)
        op.check(is_aligned, Tensor.MATRIX_ADDRESS, self._space, touch, start, alignment)
        is_aligned = op.emit(Alu.EQUAL, op.emit(Alu.AND, elements, step - 1), 0)
        op.check(is_aligned, Tensor.STRIDE, elements, touch, self._is_row_major, alignment, step)

        steps, lane = op.emit(Alu.SHIFT_RIGHT, elements, step.bit_length() - 1), op.preset(Preset.LANE)
        line = op.emit(Alu.AND, lane, self._line_count - 1)
        in_line = op.emit(Alu.SHIFT_RIGHT, lane, self._line_count.bit_length() - 1)
        first = op.emit(Alu.MULTIPLY_ADD_WIDE, in_line, self.piece_size, start)
        first = op.emit(Alu.MULTIPLY_ADD_WIDE, op.emit(Alu.MULTIPLY_ADD, line, alignment), steps, first)
        for number in range(self._lane_bytes // self.piece_size):
            piece = op.plus(first, number * WARP // self._line_count * self.piece_size)
            yield piece[:1] + ZERO if self._space == Space.SHARED else piece


def _take_shape(op: Builder) -> Shape:
    """With the qualifiers that every WMMA instruction has."""
    shape = shape_of(op)
    op.flag(str(shape))
    op.require(("sync",))
    op.flag("aligned")
    return shape


def _fragment(op: Builder, shape: Shape, operand: str, dtype: str, major: str | None = None) -> Fragment:
    for fragment in families.of_shape("wmma", shape):
        if (fragment.operand, fragment.dtype, fragment.major) == (operand, dtype, major):
            require_architecture(op, fragment.targets)
            return fragment
    raise op.unsupported()
