"""Bulk copies and reductions of contiguous bytes, their groups, st.async, red.async and st.bulk."""

from typing import Any

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.builder import ZERO, Builder
from fragprobe.ir.codes import CLEARED_UNIT, PIECE, WHOLE_PIECE, Code, Engine, Route, Space
from fragprobe.ir.lower import moves
from fragprobe.ir.lower.async_copy import pending_groups
from fragprobe.ir.lower.bulk.operands import (
    COMPLETES_ON_MBARRIER,
    PLAIN_COPY,
    delivered_by,
    read_address,
    read_destination,
    read_shared_address,
    require_aligned,
    require_multiple,
    take_reduction,
)
from fragprobe.ir.opcodes import opcode
from fragprobe.ir.operation import Value
from fragprobe.ir.rules import Bulk, Touch
from fragprobe.ptx.parse.operands import Operand
from fragprobe.ptx.types import DTYPES

_MOST_BYTES = 1 << 20
"""More than any shared memory holds."""


@opcode("cp.async.bulk", "cp.reduce.async.bulk")
def copy(op: Builder) -> None:
    target, source, update = op.take_space(), op.take_space(), PLAIN_COPY
    if op.name.startswith("cp.reduce"):
        op.flag("noftz")
        _, update = take_reduction(op)
    is_load = target in (Space.SHARED, Space.CLUSTER) and source == Space.GLOBAL and update == PLAIN_COPY
    if (target, source) == (Space.GLOBAL, Space.SHARED):
        _copy_to_global(op, update)
    elif is_load or (target, source) == (Space.CLUSTER, Space.SHARED):
        _copy_to_shared(op, target, source, update)
    else:
        raise op.unsupported()


def _copy_to_shared(op: Builder, space: Space, source_space: Space, update: dict[str, Any]) -> None:
    op.require((COMPLETES_ON_MBARRIER,))
    is_multicast = op.flag("multicast::cluster")
    has_margins = (space, source_space) == (Space.SHARED, Space.GLOBAL) and op.flag("ignore_oob")
    target, source, length, *rest = op.operands(4 + 2 * has_margins + is_multicast + moves.take_hints(op))
    size, start = _read_size(op, length), read_address(op, source, source_space)
    margins = [_read_margin(op, rest.pop(0)) for _ in range(2)] if has_margins else [ZERO, ZERO]
    route = Route(Route.MULTICAST * is_multicast | Route.FROM_SHARED * (source_space == Space.SHARED))
    mask = op.read(rest[1], "b16") if is_multicast else ()
    destination = read_destination(op, space, target, rest[0], mask, route)
    if has_margins:
        require_aligned(op, start, source_space, Touch.LOAD, PIECE)
        require_aligned(op, destination[:1], space, Touch.STORE, PIECE)
    where = delivered_by(Engine.TMA, route)
    op.emit(Code.BULK_LOAD, destination, start, size, *margins, **where, **update)


def _copy_to_global(op: Builder, update: dict[str, Any]) -> None:
    op.require(("bulk_group",))
    has_mask = update == PLAIN_COPY and op.flag("cp_mask")
    target, source, length, *rest = op.operands(3 + moves.take_hints(op) + has_mask)
    size, start = _read_size(op, length), read_address(op, target, Space.GLOBAL)
    mask = op.read(rest[-1], "b16") if has_mask else WHOLE_PIECE
    if has_mask:
        require_aligned(op, start, Space.GLOBAL, Touch.STORE, PIECE)
    shared = read_shared_address(op, source, Space.SHARED)
    op.emit(Code.BULK_STORE, shared, start, size, mask, space=Space.GLOBAL, engine=Engine.TMA, **update)


def _read_whole_pieces(op: Builder, operand: Operand) -> Value:
    size = op.read(operand, "u32")
    require_multiple(op, size, PIECE, Bulk.PARTIAL_PIECE, size)
    return size


def _read_size(op: Builder, operand: Operand) -> Value:
    size = _read_whole_pieces(op, operand)
    op.check(op.emit(Alu.LESS_OR_EQUAL, size, _MOST_BYTES), Bulk.HUGE_COPY, size)
    return size


def _read_margin(op: Builder, operand: Operand) -> Value:
    margin = op.read(operand, "u32")
    op.check(op.emit(Alu.LESS, margin, PIECE), Bulk.WIDE_MARGIN, margin)
    return margin


@opcode("cp.async.bulk.commit_group")
def commit_group(op: Builder) -> None:
    op.emit(Code.COMMIT, engine=Engine.TMA)


@opcode("cp.async.bulk.wait_group")
def wait_group(op: Builder) -> None:
    op.emit(Code.AWAIT, engine=Engine.TMA, mode=op.flag("read"), number=pending_groups(op))


@opcode("cp.async.bulk.prefetch")
def prefetch(op: Builder) -> None:
    op.require(("L2",))
    op.require(("global",))
    address, length, *_ = op.operands(2 + moves.take_hints(op))
    require_aligned(op, read_address(op, address, Space.GLOBAL), Space.GLOBAL, Touch.LOAD, PIECE)
    _read_whole_pieces(op, length)


@opcode("st.async", "red.async")
def store_async(op: Builder) -> None:
    is_reduction = op.name == "red.async"
    if not op.flag(COMPLETES_ON_MBARRIER):  # the form for global memory, which nothing waits for
        op.flag("mmio")
        (moves.atomic if is_reduction else moves.store)(op)
        return
    op.choice(("weak", "relaxed"))
    op.flag("cluster")
    space = Space.CLUSTER if op.flag("shared::cluster") else Space.GENERIC
    kind, update = take_reduction(op) if is_reduction else (op.take_type(), PLAIN_COPY)
    length, width = moves.take_vector_length(op), DTYPES[kind].itemsize
    if length * width not in (4, 8, 16) or kind == "pred":
        raise op.malformed("writes 4, 8 or 16 bytes")
    address, source, mbarrier = op.operands(3)
    destination = read_destination(op, space, address, mbarrier, (), Route(0))
    attributes = {**update, "size": length * width, "width": width, **delivered_by(Engine.ST_ASYNC, Route(0))}
    op.emit(Code.SEND, destination, op.read_all(source, kind, length), **attributes)


@opcode("st.bulk")
def store_zeros(op: Builder) -> None:
    op.flag("weak")
    space = Space.SHARED if op.flag("shared::cta") else Space.GENERIC
    address, length, value = op.operands(3)
    if op.immediate(value) != 0:
        raise op.malformed("can only write zeros")
    register = op.register(length)
    kind = "u32" if register and DTYPES[register.type].itemsize == 4 else "u64"
    size = (op.read(length, kind) + ZERO)[:2]
    require_multiple(op, size, CLEARED_UNIT, Bulk.PARTIAL_CLEARING, size)
    op.emit(Code.CLEAR, read_shared_address(op, address, space), size, space=Space.SHARED, **PLAIN_COPY)
