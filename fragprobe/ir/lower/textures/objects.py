"""Read the descriptor of a texture or a surface."""

import struct
from typing import Any

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.builder import ZERO, Builder, Source
from fragprobe.ir.codes import Code, Opcode, Space
from fragprobe.ir.opcodes import opcode
from fragprobe.ir.operation import Value
from fragprobe.ir.textures import Axis, Field, Texture, Usage
from fragprobe.ptx.parse.operands import Address, Name, Operand

GEOMETRIES = {
    "1d": (Usage.ONE_D, 1),
    "2d": (Usage.TWO_D, 2),
    "3d": (Usage.THREE_D, 3),
    "a1d": (Usage.LAYERED_1D, 1),
    "a2d": (Usage.LAYERED_2D, 2),
    "cube": (Usage.CUBEMAP, 3),
    "acube": (Usage.LAYERED_CUBEMAP, 3),
}
"""Each with its number of coordinates. A layer comes before those."""
LAYERED = Usage.LAYERED_1D | Usage.LAYERED_2D | Usage.LAYERED_CUBEMAP
_SIZES = ("width", "height", "depth")


class Descriptor:
    def __init__(self, op: Builder, operand: Operand, usage: Usage) -> None:
        if not isinstance(operand, Address):
            raise op.malformed("needs an object in brackets")
        if isinstance(operand.base, Name) and not op.register(operand.base):
            raise op.unsupported("the texture or surface reference")
        self._op, self._handle = op, op.read(operand.base, "b64")
        self._loaded: dict[int, Value] = {}
        either_word = op.emit(Alu.OR, self._handle[:1], self._handle[1:])
        op.check(op.emit(Alu.NOT_EQUAL, either_word, 0), Texture.NULL_OBJECT)
        allowed = self[Field.USAGES]
        is_allowed = op.emit(Alu.EQUAL, op.emit(Alu.AND, allowed, usage), usage)
        op.check(is_allowed, Texture.WRONG_USAGE, usage, allowed)

    def __getitem__(self, place: int) -> Value:
        group, word = divmod(place, 4)
        if group not in self._loaded:
            self._loaded[group] = self._op.emit(
                Code.LOAD, self._handle, words=4, space=Space.GLOBAL, size=16, number=16 * group
            )
        return (self._loaded[group][word],)

    def of_axis(self, axis: int, word: Axis) -> Value:
        return self[Field.AXES + axis * len(Axis) + word]

    def address(self, x: Value, unit: Source, y: Value, z: Value) -> Value:
        """x counts in `unit` bytes."""
        op = self._op
        address = self[Field.START_LOW] + self[Field.START_HIGH]
        row = y if z == ZERO else op.emit(Alu.MULTIPLY_ADD, z, self[Field.HEIGHT], y)
        if row != ZERO:
            address = op.emit(Alu.MULTIPLY_ADD_WIDE, row, self[Field.PITCH], address)
        return op.emit(Alu.MULTIPLY_ADD_WIDE, x, unit, address)


def read_coordinates(op: Builder, operand: Operand, geometry: str, kind: str) -> tuple[list[Value], Value]:
    """And the layer, which is 0 if there are none."""
    usage, count = GEOMETRIES[geometry]
    if not isinstance(operand, Address) or not operand.more:
        raise op.malformed("needs an object and coordinates in brackets")
    if len(operand.more) > 1:
        raise op.unsupported("the separate sampler")
    items, first = op.items(operand.more[0]), int(usage in LAYERED)
    if len(items) < first + count:
        raise op.malformed("has too few coordinates")
    layer = op.read(items[0], "u32") if first else ZERO
    return [op.read(each, kind) for each in items[first : first + count]], layer


def update(
    op: Builder, target: Value, condition: Value, code: Opcode, *sources: Source, **attributes: Any
) -> None:
    """Where the condition holds, replace words that the same instruction has computed.

    Unlike a SELECT, this takes almost no time if it holds in no lane. The words must not go straight to
    `op.write`, which takes each to be set once.
    """
    op.emit_if(condition, code, *sources, words=0, **attributes)
    op.operations[-1].results = target


def copies(op: Builder, words: Value) -> Value:
    return tuple(op.emit(Alu.MOVE, (each,))[0] for each in words)


def clamped(op: Builder, index: Value, last: Value) -> Value:
    return op.emit(Alu.MAX_SIGNED, op.emit(Alu.MIN_SIGNED, index, last), 0)


def float_bits(number: float) -> int:
    return int.from_bytes(struct.pack("<f", number), "little")


@opcode("txq", "suq")
def query_size(op: Builder) -> None:
    place = Field.REPORTED_SIZES + _SIZES.index(op.require(_SIZES))
    kind = op.take_type(("b32",))
    target, source = op.operands(2)
    descriptor = Descriptor(op, source, Usage.TEXTURE if op.name == "txq" else Usage.SURFACE)
    op.write(target, kind, descriptor[place])
