"""ldmatrix, stmatrix and movmatrix. Each row of their matrix is at the address of one lane."""

from typing import Any

import numpy as np

from fragprobe.catalog import families
from fragprobe.catalog.families.matrix_moves import SIGN_EXTENDED, row_bytes
from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.builder import Builder
from fragprobe.ir.codes import ALL, WARP, Banks, Code, Preset, Space
from fragprobe.ir.lower.matrix.forms import InstructionForm, take_form
from fragprobe.ir.lower.matrix.fragments import (
    Slots,
    payload_of,
    read_fragment,
    rearranged,
    slots_of,
    write_fragment,
)
from fragprobe.ir.lower.matrix.operands import shared_address
from fragprobe.ir.matrices import REGISTER_BITS, Rearrangement
from fragprobe.ir.opcodes import opcode
from fragprobe.ir.operation import Value
from fragprobe.ptx.parse.operands import Operand

_ROW_BYTES = 16
_MOVMATRIX_SOURCE = "ldmatrix.m8n8.x1.b16"
_SIGNS_OF_S4, _SIGN_TO_UPPER_BITS = 0x0808_0808, 0xF0 // 8


@opcode("ldmatrix")
def load_matrix(op: Builder) -> None:
    space, form = _take_shared_space(op), take_form(op, "ldmatrix")
    registers, address = op.operands(2)
    fragment, rows = form.fragment("d"), _Rows(op, form, address, space)
    slots, size = slots_of(op.target, fragment), row_bytes(fragment.dtype)
    width = 4 if fragment.dtype == SIGN_EXTENDED else payload_of(fragment)[1]
    words = rows.access(Code.LOAD, size=size, words=size // 4)
    if op.target.arch.number == 75 and rows.mask != ALL:
        base, offset = shared_address(op, address, space)
        op.emit(Code.CHECK_ADDRESS, base, number=offset, space=Space.SHARED, size=_ROW_BYTES)
    if width == 6:  # so that no value lies in two words
        words = (
            words[0],
            *op.emit(Alu.FUNNEL, words[:2], 24),
            *op.emit(Alu.FUNNEL, words[1:3], 16),
            words[2],
        )
        words = words[:3] + op.emit(Alu.SHIFT_RIGHT, words[3:], 8)

    def from_rows() -> Rearrangement:
        """A packed row has its values first, and then padding."""
        word, within = np.divmod(np.arange(slots.cols), 4 if width == 6 else 32 // width)
        return slots.filled_from(32 * rows.lanes[:, None] + REGISTER_BITS * word + width * within, width)

    value = rearranged(op, words, from_rows, rows.mask)
    if fragment.dtype == SIGN_EXTENDED:
        signs = [op.emit(Alu.AND, (word,), _SIGNS_OF_S4) for word in value]
        pairs = zip(signs, value, strict=True)
        value = tuple(
            op.emit(Alu.MULTIPLY_ADD, sign, _SIGN_TO_UPPER_BITS, (word,))[0] for sign, word in pairs
        )
    write_fragment(op, registers, fragment, value)


@opcode("stmatrix")
def store_matrix(op: Builder) -> None:
    space, form = _take_shared_space(op), take_form(op, "stmatrix")
    address, registers = op.operands(2)
    fragment, rows = form.fragment("d"), _Rows(op, form, address, space)

    def to_rows() -> Rearrangement:
        slots = slots_of(op.target, fragment)
        elements = np.zeros((WARP, slots.cols), np.intp)
        elements[rows.lanes] = np.arange(slots.rows * slots.cols).reshape(-1, slots.cols)
        return Slots(elements, slots.rows, slots.cols, slots.bits).filled_from(slots.places())

    rows.access(Code.STORE, rearranged(op, read_fragment(op, registers, fragment), to_rows), size=_ROW_BYTES)


@opcode("movmatrix")
def transpose_matrix(op: Builder) -> None:
    """The catalogue gives the result in the rows and columns of the source, so its layout transposes."""
    fragment = take_form(op, "movmatrix").fragment("d")
    target, register = op.operands(2)
    held_as = next(each for each in families.fragments("ldmatrix") if each.name == _MOVMATRIX_SOURCE)
    op.emit(Code.TOGETHER)
    value = rearranged(
        op,
        read_fragment(op, register, held_as),
        lambda: slots_of(op.target, fragment).filled_from(slots_of(op.target, held_as).places()),
    )
    write_fragment(op, target, fragment, value)


class _Rows:
    def __init__(self, op: Builder, form: InstructionForm, address: Operand, space: Space) -> None:
        self._op = op
        self.lanes = np.flatnonzero(slots_of(op.target, form.fragment("addr")).elements >= 0)
        """Those whose addresses count, in the order of the rows."""
        self.mask = sum(1 << lane for lane in self.lanes.tolist())
        op.emit(Code.TOGETHER)
        self._has_row: Value = ()
        if self.mask != ALL:
            bit = op.emit(Alu.AND, op.emit(Alu.SHIFT_RIGHT, self.mask, op.preset(Preset.LANE)), 1)
            self._has_row = op.emit(Alu.NOT_EQUAL, bit, 0)
        self._location = shared_address(op, address, space, self._has_row)

    def access(self, code: Code, *data: Value, **attributes: Any) -> Value:
        """Both ways, it has the phases of a store."""
        base, offset = self._location
        attributes |= {"number": offset, "space": Space.SHARED, "banks": Banks.STORE}
        if self._has_row:
            return self._op.emit_if(self._has_row, code, base, *data, **attributes)
        return self._op.emit(code, base, *data, **attributes)


def _take_shared_space(op: Builder) -> Space:
    space = op.take_space()
    if space not in (Space.SHARED, Space.GENERIC):
        raise op.malformed("needs the block's own shared memory")
    return space
