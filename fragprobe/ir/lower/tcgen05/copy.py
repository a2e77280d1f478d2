"""tcgen05.cp: one thread copies a matrix from shared memory to tensor memory."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from fragprobe.catalog.families.multiply import LOWEST_BIT
from fragprobe.ir.builder import Builder
from fragprobe.ir.codes import WARP, Code, Engine, Proxy, Space
from fragprobe.ir.lower.tcgen05.issuing import (
    first_lane,
    refuse_other_modifiers,
    require_peer,
    take_pair,
    tensor_address,
)
from fragprobe.ir.matrices import Copy, Operand, Rearrangement
from fragprobe.ir.opcodes import opcode
from fragprobe.ir.shared_operand import SharedOperand
from fragprobe.layout.element_types import TYPE_BITS

# The rows, and the bytes of each.
_SHAPES = {
    "128x256b": (128, 32),
    "128x128b": (128, 16),
    "64x128b": (64, 16),
    "32x128b": (32, 16),
    "4x256b": (4, 32),
}
# By the rows and the multicast: which quarter of those rows, or which 32, each quarter of the lanes gets.
_PARTS = {
    (128, ""): (0, 1, 2, 3),
    (4, ""): (0, 1, 2, 3),
    (64, "warpx2::02_13"): (0, 1, 0, 1),
    (64, "warpx2::01_23"): (0, 0, 1, 1),
    (32, "warpx4"): (0, 0, 0, 0),
}
# A type that each packed format can hold. Decompression puts it where kind::f8f6f4 expects it in a byte.
_PACKED = {"b6x16_p32": "e3m2", "b4x16_p64": "e2m1"}
_DESCRIPTOR = 2
"""Among the sources. The address comes twice before it, since it also selects the lanes."""


@opcode("tcgen05.cp")
def copy(op: Builder) -> None:
    is_pair, (rows, row_bytes) = take_pair(op), _SHAPES[op.require(_SHAPES)]
    parts = _PARTS.get((rows, op.choice([multicast for _, multicast in _PARTS])), ())
    dtype = _PACKED[op.require(_PACKED)] if op.flag("b8x16") else "u8"
    refuse_other_modifiers(op)
    if not parts:
        raise op.malformed("lacks the multicast that its shape needs, or has another")
    target, descriptor = op.operands(2)
    source = SharedOperand("the source", dtype, rows, row_bytes, "k", is_padded=dtype != "u8")

    def select(key: Sequence[int]) -> Copy:
        legal = range(WARP - rows // len(set(parts)) + 1)
        return _copy(source, parts, 1 + is_pair, first_lane(key[0], "the copy", legal))

    address, detail = tensor_address(op, target), op.target.matrices.multiply(op.statement.opcode, select)
    require_peer(op, is_pair)
    op.emit(
        Code.TENSOR_FILL,
        address + address + op.read(descriptor, "b64"),
        size=1,
        mode=is_pair,
        number=detail.number,
        detail=detail,
        space=Space.TENSOR,
        proxy=Proxy.ASYNC,
        engine=Engine.TCGEN05,
    )


@cache
def _copy(source: SharedOperand, parts: tuple[int, ...], blocks: int, lane: int) -> Copy:
    places, count, bits = source.places(blocks), source.rows // len(set(parts)), TYPE_BITS[source.dtype]
    starts = (source.rows * np.arange(blocks)[:, None] + count * np.array(parts)).reshape(-1, 1)
    by_lane = places[starts + (np.arange(WARP) - lane) % count]
    by_column = by_lane.reshape(len(starts), WARP, -1, 4).swapaxes(1, 2).reshape(-1, WARP, 4)
    operand = Operand(source.dtype, places[None], bits, _DESCRIPTOR, space=Space.SHARED, shared=source)
    moved = Rearrangement(by_column, bits, LOWEST_BIT.get(source.dtype, 0))
    return Copy(operand, moved, len(starts), (1 << count) - 1 << lane)
