"""suld and sust. They move bytes, whatever the array's format, and x counts bytes too."""

from typing import Any, NamedTuple

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.builder import ZERO, Builder
from fragprobe.ir.codes import Code, Space
from fragprobe.ir.lower.moves import take_hints, take_vector_length
from fragprobe.ir.lower.textures.objects import (
    GEOMETRIES,
    LAYERED,
    Descriptor,
    clamped,
    copies,
    read_coordinates,
    update,
)
from fragprobe.ir.opcodes import opcode
from fragprobe.ir.operation import Value
from fragprobe.ir.symbols import words_in
from fragprobe.ir.textures import Field, Texture, Usage
from fragprobe.ptx.parse.operands import Operand
from fragprobe.ptx.types import DTYPES


class _Form(NamedTuple):
    geometry: str
    boundary: str
    kind: str
    length: int

    @property
    def size(self) -> int:
        return self.length * DTYPES[self.kind].itemsize

    @property
    def access(self) -> dict[str, Any]:
        return {"space": Space.GLOBAL, "size": self.size, "width": min(4, DTYPES[self.kind].itemsize)}


@opcode("suld.b")
def load(op: Builder) -> None:
    form = _take_form(op)
    target, place = op.operands(2)
    address, is_inside = _locate(op, place, form)
    value = copies(op, ZERO * (form.length * words_in(form.kind)))
    update(op, value, is_inside, Code.LOAD, address, **form.access)
    op.write_all(target, form.kind, copies(op, value))


@opcode("sust.b")
def store(op: Builder) -> None:
    form = _take_form(op)
    place, source = op.operands(2)
    address, is_inside = _locate(op, place, form)
    op.emit_if(is_inside, Code.STORE, address, op.read_all(source, form.kind, form.length), **form.access)


def _take_form(op: Builder) -> _Form:
    take_hints(op)
    form = _Form(
        op.require(("1d", "2d", "3d", "a1d", "a2d")),
        op.require(("trap", "clamp", "zero")),
        op.take_type(("b8", "b16", "b32", "b64")),
        take_vector_length(op),
    )
    if form.size > 16:
        raise op.malformed("moves more bytes than one instruction can")
    return form


def _locate(op: Builder, place: Operand, form: _Form) -> tuple[Value, Value]:
    """The address, and whether to access it."""
    usage, _ = GEOMETRIES[form.geometry]
    coordinates, layer = read_coordinates(op, place, form.geometry, "s32")
    descriptor = Descriptor(op, place, Usage.SURFACE | usage)
    x, y, z = [*coordinates, ZERO, ZERO][:3]
    z = op.truncated(layer, "u16") if usage in LAYERED else z
    is_aligned = op.emit(Alu.EQUAL, op.emit(Alu.AND, x, form.size - 1), 0)
    op.check(is_aligned, Texture.MISALIGNED_IN_SURFACE, x, form.size)
    row_bytes = op.emit(Alu.MULTIPLY_ADD, descriptor[Field.WIDTH], descriptor[Field.TEXEL_BYTES])
    end = op.emit(Alu.AND, row_bytes, -form.size)
    height, depth = descriptor[Field.HEIGHT], descriptor[Field.DEPTH]
    if form.boundary == "clamp":
        x = clamped(op, x, op.plus(end, -form.size))
        y, z = clamped(op, y, op.plus(height, -1)), clamped(op, z, op.plus(depth, -1))
    is_inside = op.emit(Alu.AND, op.emit(Alu.LESS, x, end), op.emit(Alu.LESS, y, height))
    is_inside = op.emit(Alu.AND, is_inside, op.emit(Alu.LESS, z, depth))
    if form.boundary == "trap":
        op.check(is_inside, Texture.OUTSIDE_SURFACE, x, y, z, row_bytes, height, depth)
    return descriptor.address(x, 1, y, z), is_inside
