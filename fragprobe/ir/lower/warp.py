"""Instructions through which the lanes of a warp share values."""

from typing import Any

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.builder import ZERO, Builder
from fragprobe.ir.codes import Code, Collective, Number
from fragprobe.ir.lower.moves import UPDATES, number_of
from fragprobe.ir.opcodes import opcode
from fragprobe.ir.operation import Value
from fragprobe.ptx.parse.operands import Operand

_SHUFFLES = {
    "up": Collective.SHUFFLE_UP,
    "down": Collective.SHUFFLE_DOWN,
    "bfly": Collective.SHUFFLE_BUTTERFLY,
    "idx": Collective.SHUFFLE_INDEX,
}
_SIGN, _INFINITY, _NAN = 1 << 31, 0x7F80_0000, 0x7FFF_FFFF


@opcode("shfl")
def shuffle(op: Builder) -> None:
    op.require(("sync",))
    mode, kind = op.require(_SHUFFLES), op.take_type(("b32",))
    results, *operands, mask = op.operands(5)
    value, is_valid = _collective(op, _SHUFFLES[mode], mask, *(op.read(each, kind) for each in operands))
    _write_both(op, results, kind, value, is_valid)


@opcode("vote")
def vote(op: Builder) -> None:
    op.require(("sync",))
    mode = op.require(("all", "any", "uni", "ballot"))
    kind = op.take_type(("b32",) if mode == "ballot" else ("pred",))
    target, predicate, mask = op.operands(3)
    result, everyone = _collective(op, Collective.BALLOT, mask, op.read(predicate, "pred"))
    if mode == "any":
        result = op.emit(Alu.NOT_EQUAL, result, 0)
    elif mode == "uni":
        result = op.emit(Alu.OR, everyone, op.emit(Alu.EQUAL, result, 0))
    op.write(target, kind, everyone if mode == "all" else result)


@opcode("match")
def match(op: Builder) -> None:
    op.require(("sync",))
    mode, kind = op.require(("any", "all")), op.take_type(("b32", "b64"))
    results, value, mask = op.operands(3)
    equal, agree = _collective(op, Collective.MATCH, mask, (op.read(value, kind) + ZERO)[:2])
    _write_both(op, results, "b32", equal if mode == "any" else op.emit(Alu.AND, equal, agree), agree)


@opcode("redux")
def reduce_across_lanes(op: Builder) -> None:
    op.require(("sync",))
    name, kind = (
        op.require(("add", "min", "max", "and", "or", "xor")),
        op.take_type(("u32", "s32", "b32", "f32")),
    )
    if kind == "f32" and name not in ("min", "max"):
        raise op.unsupported()
    is_absolute, keeps_nan = kind == "f32" and op.flag("abs"), kind == "f32" and op.flag("NaN")
    target, source, mask = op.operands(3)
    value = op.read(source, kind)
    if is_absolute:
        value = op.emit(Alu.AND, value, ~_SIGN)
    number = Number.F32 if kind == "f32" else number_of(kind)
    result, _ = _collective(op, Collective.REDUCE, mask, value, number=UPDATES[name], type=number)
    if keeps_nan:
        is_nan = op.emit(Alu.LESS, _INFINITY, op.emit(Alu.AND, value, ~_SIGN))
        nans, _ = _collective(op, Collective.BALLOT, mask, is_nan)
        result = op.emit(Alu.SELECT, result, _NAN, op.emit(Alu.EQUAL, nans, 0))
    op.write(target, kind, result)


@opcode("elect")
def elect(op: Builder) -> None:
    op.require(("sync",))
    results, mask = op.operands(2)
    _write_both(op, results, "u32", *_collective(op, Collective.ELECT, mask))


@opcode("bar.warp.sync")
def synchronise_warp(op: Builder) -> None:
    _collective(op, Collective.SYNC, op.operands(1)[0])


@opcode("activemask")
def active_mask(op: Builder) -> None:
    op.write(op.operands(1)[0], op.take_type(("b32",)), op.emit(Code.ACTIVE_LANES, words=1))


def _collective(
    op: Builder, mode: Collective, mask: Operand, *inputs: Value, **more: Any
) -> tuple[Value, Value]:
    results = op.emit(Code.COLLECTIVE, op.read(mask, "u32"), *inputs, words=2, mode=mode, **more)
    return results[:1], results[1:]


def _write_both(op: Builder, results: Operand, kind: str, value: Value, predicate: Value) -> None:
    first, second = op.pair(results)
    op.write(first, kind, value)
    op.write(second, "pred", predicate)
