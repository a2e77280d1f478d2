"""Allocate tensor memory, and move values between a warp's registers and its quarter of the lanes.

Loads and stores each have an engine, because tcgen05.commit does not cover them and each has its own wait.
"""

from typing import Any

import numpy as np

from fragprobe.catalog.families import tcgen05
from fragprobe.catalog.fragment import Fragment
from fragprobe.catalog.names.canonical import lookup
from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.builder import Builder
from fragprobe.ir.codes import WARP, Code, Engine, Preset, Space
from fragprobe.ir.lower.matrix.fragments import Slots, read_fragment, slots_of, write_fragment
from fragprobe.ir.lower.matrix.operands import shared_address, uniform
from fragprobe.ir.lower.tcgen05.issuing import (
    refuse_other_modifiers,
    require_peer,
    take_pair,
    take_warp_wide,
    tensor_address,
)
from fragprobe.ir.matrices import Transfer
from fragprobe.ir.opcodes import opcode
from fragprobe.ir.operation import Value
from fragprobe.ir.rules import Uniform
from fragprobe.ptx.parse.operands import Operand


@opcode("tcgen05.alloc")
def allocate(op: Builder) -> None:
    space, is_pair = op.take_space(), _take_allocation(op)
    target, count = op.operands(2)
    address = op.emit(Code.TENSOR_ALLOCATE, _column_count(op, count), words=1, mode=is_pair)
    is_first = op.emit(Alu.EQUAL, op.preset(Preset.LANE), 0)
    base, offset = shared_address(op, target, space, is_first)
    op.emit_if(is_first, Code.STORE, base, address, number=offset, space=Space.SHARED, size=4)


@opcode("tcgen05.dealloc")
def deallocate(op: Builder) -> None:
    is_pair = _take_allocation(op)
    address, count = op.operands(2)
    start = uniform(op, op.read(address, "u32"), Uniform.ADDRESS)
    op.emit(Code.TENSOR_FREE, _column_count(op, count), start, mode=is_pair)


@opcode("tcgen05.relinquish_alloc_permit")
def relinquish(op: Builder) -> None:
    take_pair(op)
    take_warp_wide(op)
    op.emit(Code.TENSOR_RELINQUISH)


@opcode("tcgen05.ld")
def load(op: Builder) -> None:
    fragment, registers, address, attributes = _take_transfer(op, "ld")
    words = slots_of(op.target, fragment).words
    value = op.emit(Code.TENSOR_LOAD, address, words=words, engine=Engine.TCGEN05_LOAD, **attributes)
    write_fragment(op, registers, fragment, value)


@opcode("tcgen05.st")
def store(op: Builder) -> None:
    fragment, registers, address, attributes = _take_transfer(op, "st")
    value = read_fragment(op, registers, fragment)
    op.emit(Code.TENSOR_STORE, address, value, engine=Engine.TCGEN05_STORE, **attributes)


@opcode("tcgen05.wait::ld", "tcgen05.wait::st")
def wait(op: Builder) -> None:
    take_warp_wide(op)
    engine = Engine.TCGEN05_LOAD if op.name.endswith("ld") else Engine.TCGEN05_STORE
    op.emit(Code.COMMIT, engine=engine)
    op.emit(Code.AWAIT, engine=engine)


def _take_allocation(op: Builder) -> bool:
    """Returns whether it is that of a pair."""
    is_pair = take_pair(op)
    take_warp_wide(op)
    op.take_type(("b32",))
    refuse_other_modifiers(op)
    require_peer(op, is_pair)
    return is_pair


def _column_count(op: Builder, operand: Operand) -> Value:
    return uniform(op, op.read(operand, "u32"), Uniform.COLUMN_COUNT)


def _take_transfer(op: Builder, verb: str) -> tuple[Fragment, Operand, Value, dict[str, Any]]:
    """The fragment, its registers, the address, and the operation's attributes."""
    take_warp_wide(op)
    access, count = op.require(tcgen05.ACCESSES), op.require([f"x{2**bit}" for bit in range(8)])
    packing = "pack" if verb == "ld" else "unpack"
    ending = f"{packing}.b16" if op.flag(f"{packing}::16b") else "b32"
    op.flag("b32")
    refuse_other_modifiers(op)
    fragment = lookup(f"tcgen05.{verb}.{access}.{count}.{ending}")
    if fragment is None:
        raise op.malformed("moves more than 128 registers")
    operands = list(op.operands(3 if fragment.parts else 2))
    registers = operands.pop(0 if verb == "ld" else -1)
    address = uniform(op, tensor_address(op, operands[0]), Uniform.TENSOR_ADDRESS)
    second_part = op.immediate(operands[1]) % 2**16 if fragment.parts else 0
    slots = slots_of(op.target, fragment)
    detail = op.target.matrices.once(
        (fragment.name, second_part), lambda: _transfer(slots, verb == "ld", second_part)
    )
    return fragment, registers, address, {"space": Space.TENSOR, "detail": detail}


def _transfer(slots: Slots, is_load: bool, second_part: int) -> Transfer:
    """A slot is a column, or with packing the low half of one."""
    places = slots.places()
    by_lane = np.arange(places.size).reshape(places.shape).swapaxes(0, 1).reshape(slots.rows, -1)
    columns = Slots(np.tile(by_lane, (WARP // slots.rows, 1)), slots.rows, slots.cols, 32)
    moved = slots.filled_from(columns.places()) if is_load else columns.filled_from(places, slots.bits)
    return Transfer(moved, slots.rows, slots.cols, len(places), second_part)
