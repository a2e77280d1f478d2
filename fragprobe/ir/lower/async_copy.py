"""cp.async. A copy lands as soon as it is issued, and the check for races learns when the kernel waits."""

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.builder import Builder
from fragprobe.ir.codes import Banks, Code, Engine, Space
from fragprobe.ir.lower.barriers import on_mbarrier
from fragprobe.ir.lower.moves import take_hints
from fragprobe.ir.opcodes import opcode
from fragprobe.ir.operation import Value
from fragprobe.ir.rules import Basic
from fragprobe.ptx.parse.operands import Operand


@opcode("cp.async.ca", "cp.async.cg")
def copy(op: Builder) -> None:
    if (op.take_space(), op.take_space()) != (Space.SHARED, Space.GLOBAL):
        raise op.unsupported()
    hints = take_hints(op)
    has_length = op.operand_count - hints > 3
    operands = op.operands((4 if has_length else 3) + hints)
    target, source = op.address(operands[0], Space.SHARED), op.address(operands[1], Space.GLOBAL)
    size = op.immediate(operands[2])
    if size not in (4, 8, 16):
        raise op.malformed(f"copies 4, 8 or 16 bytes, and not {size}")
    length = _length(op, operands[3], size) if has_length else ()
    both = {"size": size, "engine": Engine.CP_ASYNC}
    data = op.emit(
        Code.LOAD, source.base, length, words=size // 4, number=source.offset, space=Space.GLOBAL, **both
    )
    op.emit(
        Code.STORE, target.base, data, number=target.offset, space=Space.SHARED, banks=Banks.STORE, **both
    )


def _length(op: Builder, operand: Operand, size: int) -> Value:
    """The operand is a number of bytes, or a predicate that says to read none."""
    register = op.register(operand)
    if register and register.type == "pred":
        return op.emit(Alu.SELECT, 0, size, op.read(operand, "pred"))
    length = op.read(operand, "u32")
    op.check(op.emit(Alu.LESS_OR_EQUAL, length, size), Basic.LONG_COPY, length, size)
    return length


@opcode("cp.async.commit_group")
def commit_group(op: Builder) -> None:
    op.emit(Code.COMMIT, engine=Engine.CP_ASYNC)


@opcode("cp.async.wait_group")
def wait_group(op: Builder) -> None:
    op.emit(Code.AWAIT, engine=Engine.CP_ASYNC, number=pending_groups(op))


@opcode("cp.async.wait_all")
def wait_all(op: Builder) -> None:
    op.emit(Code.COMMIT, engine=Engine.CP_ASYNC)
    op.emit(Code.AWAIT, engine=Engine.CP_ASYNC)


@opcode("cp.async.mbarrier.arrive")
def arrive_when_copied(op: Builder) -> None:
    """Without .noinc, it first adds one to the pending count, so its arrival nets out."""
    arrivals = int(op.flag("noinc"))
    on_mbarrier(op, Code.MBARRIER_UPDATE, op.operands(1)[0], arrivals, 0, 0, words=2, engine=Engine.CP_ASYNC)


def pending_groups(op: Builder) -> int:
    """The one operand of a wait."""
    return op.immediate(op.operands(1)[0]) % 2**31
