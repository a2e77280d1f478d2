"""Where the bytes of a bulk copy go, and how a reduction combines them with what is there."""

from typing import Any

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.builder import ZERO, Builder
from fragprobe.ir.codes import SHARED_WINDOW, Engine, Number, Order, Preset, Route, Setting, Space, Update
from fragprobe.ir.lower.clusters import rank_of, with_rank
from fragprobe.ir.lower.moves import UPDATES, number_of
from fragprobe.ir.operation import Value
from fragprobe.ir.rules import Basic, Bulk, Touch
from fragprobe.ptx.parse.operands import Operand
from fragprobe.ptx.types import DTYPES

COMPLETES_ON_MBARRIER = "mbarrier::complete_tx::bytes"

_ORDERED = ("u32", "s32", "u64", "s64", "f16", "bf16")
REDUCED_TYPES = {
    "add": ("u32", "s32", "u64", "f16", "bf16", "f32", "f32.ftz", "tf32", "tf32.ftz", "f64"),
    **dict.fromkeys(("min", "max"), _ORDERED),
    **dict.fromkeys(("inc", "dec"), ("u32",)),
    **dict.fromkeys(("and", "or", "xor"), ("u32", "s32", "u64")),
}
"""For each reduction, the types that a tensor map may have."""
PLAIN_COPY: dict[str, Any] = {"mode": Update.EXCHANGE}
"""The attributes of an operation that reduces nothing."""


def take_reduction(op: Builder) -> tuple[str, dict[str, Any]]:
    """The type and the operation's attributes, for an instruction that names both."""
    name = op.require(REDUCED_TYPES)
    untyped = ("b32", "b64") if name in ("and", "or", "xor") else ()
    kind = op.take_type((*REDUCED_TYPES[name], *untyped))
    number, width = reduced_number(kind), DTYPES[kind].itemsize
    return kind, {"mode": UPDATES[name], "type": number, "width": width, "order": Order.RELAXED}


def reduced_number(kind: str) -> Number:
    """Unlike atom, a bulk reduction flushes only if it is told to. It adds tf32 as f32, with no rounding."""
    if "f32" in kind:
        return Number.F32_FLUSHED if kind.endswith(".ftz") else Number.F32
    return number_of(kind)


def read_address(op: Builder, operand: Operand, space: Space) -> Value:
    """Two words."""
    return op.summed(op.address(operand, space))


def require_multiple(op: Builder, value: Value, unit: int, rule: Bulk, *values: Value | int) -> None:
    op.check(op.emit(Alu.EQUAL, op.emit(Alu.AND, value[:1], unit - 1), 0), rule, *values)


def require_aligned(op: Builder, address: Value, space: Space, touch: Touch, alignment: int) -> None:
    """For an instruction that needs more alignment than each of its accesses does."""
    report = (Basic.MISALIGNED, space, touch, (address + ZERO)[:2], alignment)
    require_multiple(op, address, alignment, Bulk.BAD_ADDRESS, *report)


def read_shared_address(op: Builder, operand: Operand, space: Space) -> Value:
    """One word, for an instruction that works only on shared memory, but may be given a generic address."""
    address = read_address(op, operand, space)
    if space == Space.GENERIC:
        is_shared = op.emit(Alu.EQUAL, address[1:], SHARED_WINDOW)
        op.check(is_shared, Bulk.BAD_ADDRESS, Basic.NOT_SHARED, space, Touch.LOAD, address, 0)
    return address[:1]


def read_destination(
    op: Builder, space: Space, address: Operand, mbarrier: Operand, mask: Value, route: Route
) -> Value:
    """The three words of a destination. `mask` has a bit for each block of a multicast."""
    target, counter = (read_shared_address(op, each, space) for each in (address, mbarrier))
    blocks, is_paired = op.preset(Preset.LAUNCH, Setting.BLOCKS_IN_CLUSTER), Route.PAIRED in route
    if Route.MULTICAST in route:
        op.check(op.emit(Alu.EQUAL, op.emit(Alu.SHIFT_RIGHT, mask, blocks), 0), Bulk.WIDE_MULTICAST, mask)
        return target + counter + mask
    if space == Space.SHARED:
        target = _in_own_block(op, target, blocks)
        counter = counter if is_paired else _in_own_block(op, counter, blocks)
    ranks = rank_of(op, target), rank_of(op, counter)
    is_near = op.emit(Alu.LESS_OR_EQUAL, op.emit(Alu.XOR, *ranks), int(is_paired))
    op.check(is_near, Bulk.FAR_MBARRIER, *ranks, int(is_paired))
    return target + counter + op.constant(1)


def delivered_by(engine: Engine, route: Route) -> dict[str, Any]:
    """The attributes of an operation that has a destination."""
    return {"space": Space.CLUSTER, "number": route, "engine": engine}


def _in_own_block(op: Builder, address: Value, blocks: Value) -> Value:
    """A shared::cta address as a shared::cluster one. One that is far out of bounds stays so."""
    own = with_rank(op, address, op.preset(Preset.RANK))
    return op.emit(Alu.SELECT, own, address, op.emit(Alu.LESS, rank_of(op, address), blocks))
