"""Copy a box between a tensor in global memory and shared memory, as a tensor map describes it.

A gather or a scatter copies four rows of the tensor, which make one box in shared memory.
"""

from typing import NamedTuple

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.builder import Builder
from fragprobe.ir.codes import Code, Engine, Number, Order, Route, Space
from fragprobe.ir.lower.bulk.operands import (
    COMPLETES_ON_MBARRIER,
    PLAIN_COPY,
    REDUCED_TYPES,
    delivered_by,
    read_address,
    read_destination,
    read_shared_address,
)
from fragprobe.ir.lower.moves import UPDATES, take_hints
from fragprobe.ir.opcodes import opcode
from fragprobe.ir.operation import Value
from fragprobe.ir.rules import Bulk
from fragprobe.ptx.parse.operands import Address, Operand
from fragprobe.ptx.tensor_map_bits import MAX_RANK

SEPARATE_ROWS = 4
_RANKS = tuple(f"{rank}d" for rank in range(1, MAX_RANK + 1))
_GATHER, _SCATTER = "tile::gather4", "tile::scatter4"


class BoxMode(NamedTuple):
    """The `detail` of an operation on a box."""

    rank: int
    has_separate_rows: bool
    reduction: str = ""


@opcode("cp.async.bulk.tensor", "cp.reduce.async.bulk.tensor")
def copy(op: Builder) -> None:
    target, source = op.take_space(), op.take_space()
    reduction = op.require(REDUCED_TYPES) if op.name.startswith("cp.reduce") else ""
    if (target, source) == (Space.GLOBAL, Space.SHARED):
        _store(op, reduction)
    elif target in (Space.SHARED, Space.CLUSTER) and source == Space.GLOBAL and not reduction:
        _load(op, target)
    else:
        raise op.unsupported()


@opcode("cp.async.bulk.prefetch.tensor")
def prefetch(op: Builder) -> None:
    """It moves nothing that a kernel can see, but its map must be legal."""
    mode = _take_mode(op, _GATHER)
    op.require(("L2",))
    op.require(("global",))
    op.emit(Code.BOX_PREFETCH, *_read_box(op, op.operands(1 + take_hints(op))[0], mode), detail=mode)


def _load(op: Builder, space: Space) -> None:
    mode = _take_mode(op, _GATHER)
    op.require((COMPLETES_ON_MBARRIER,))
    is_multicast = op.flag("multicast::cluster")
    is_paired = op.choice(("cta_group::1", "cta_group::2")) == "cta_group::2"
    target, source, mbarrier, *rest = op.operands(3 + is_multicast + take_hints(op))
    route = Route(Route.MULTICAST * is_multicast | Route.PAIRED * is_paired)
    mask = op.read(rest[0], "b16") if is_multicast else ()
    destination = read_destination(op, space, target, mbarrier, mask, route)
    where = delivered_by(Engine.TMA, route)
    op.emit(Code.BOX_LOAD, destination, *_read_box(op, source, mode), detail=mode, **where, **PLAIN_COPY)


def _store(op: Builder, reduction: str) -> None:
    mode = _take_mode(op, None if reduction else _SCATTER)._replace(reduction=reduction)
    op.require(("bulk_group",))
    target, source, *_ = op.operands(2 + take_hints(op))
    tensor_map, coordinates = _read_box(op, target, mode)
    signs = coordinates[:1]
    for word in coordinates[1:]:
        signs = op.emit(Alu.OR, signs, (word,))
    op.check(op.emit(Alu.LESS_OR_EQUAL_SIGNED, 0, signs), Bulk.NEGATIVE_CORNER, len(coordinates), coordinates)
    attributes = {**PLAIN_COPY, "space": Space.GLOBAL, "engine": Engine.TMA, "detail": mode}
    if reduction:  # only the map knows the type, so any sum may be one of floats, whose order matters
        number = Number.F32 if reduction == "add" else Number.UNSIGNED
        attributes |= {"mode": UPDATES[reduction], "type": number, "order": Order.RELAXED}
    shared = read_shared_address(op, source, Space.SHARED)
    op.emit(Code.BOX_STORE, shared, tensor_map, coordinates, **attributes)


def _read_box(op: Builder, operand: Operand, mode: BoxMode) -> tuple[Value, Value]:
    """`[map, {x, y}]`: the map's address, and the box's corner. A gather has a y for each of its rows."""
    if not isinstance(operand, Address) or len(operand.more) != 1:
        raise op.malformed("needs a tensor map and its coordinates in brackets")
    count = 1 + SEPARATE_ROWS if mode.has_separate_rows else mode.rank
    return read_address(op, operand, Space.GENERIC), op.read_all(operand.more[0], "s32", count)


def _take_mode(op: Builder, separate_rows: str | None) -> BoxMode:
    """`separate_rows` is the modifier with which this instruction can gather or scatter."""
    if separate_rows and op.flag(separate_rows):
        op.require(("2d",))
        return BoxMode(2, has_separate_rows=True)
    op.flag("tile")
    for modifier in op.modifiers:
        if modifier.startswith(("im2col", "tile::")):
            raise op.unsupported(f"the mode .{modifier}")
    return BoxMode(int(op.require(_RANKS)[0]), has_separate_rows=False)
