"""The addresses of the shared memory in a cluster's blocks, and setmaxnreg."""

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.builder import Builder
from fragprobe.ir.codes import RANK_SHIFT, Code, Team
from fragprobe.ir.opcodes import opcode
from fragprobe.ir.operation import Value


def with_rank(op: Builder, address: Value, rank: Value) -> Value:
    """The same shared or generic address, in another block of the cluster."""
    offset = op.emit(Alu.AND, address[:1], (1 << RANK_SHIFT) - 1)
    return op.emit(Alu.OR, offset, op.emit(Alu.SHIFT_LEFT, rank, RANK_SHIFT)) + address[1:]


def rank_of(op: Builder, address: Value) -> Value:
    return op.emit(Alu.SHIFT_RIGHT, address[:1], RANK_SHIFT)


@opcode("mapa")
def map_address(op: Builder) -> None:
    kind = _take_address_type(op)
    target, address, rank = op.operands(3)
    op.write(target, kind, with_rank(op, op.read(address, kind), op.read(rank, "u32")))


@opcode("getctarank")
def get_rank(op: Builder) -> None:
    kind = _take_address_type(op)
    target, address = op.operands(2)
    op.write(target, "u32", rank_of(op, op.read(address, kind)))


def _take_address_type(op: Builder) -> str:
    op.flag("shared::cluster")
    return op.take_type(("u32", "u64"))


@opcode("setmaxnreg")
def set_register_count(op: Builder) -> None:
    increases = op.require(("inc", "dec")) == "inc"
    for choices in (("sync",), ("aligned",), ("u32",)):
        op.require(choices)
    count = op.immediate(op.operands(1)[0])
    if count not in range(24, 257, 8):
        raise op.malformed(f"takes a multiple of 8 from 24 to 256, and not {count}")
    op.emit(Code.TOGETHER, mode=Team.WARP)
    op.emit(Code.SET_REGISTERS, number=count, mode=increases)
