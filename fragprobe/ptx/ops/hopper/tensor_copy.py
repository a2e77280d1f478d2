"""Copy a box between a tensor in global memory and shared memory, as a tensor map describes it.

A gather or a scatter copies four rows of the tensor, which make one box in shared memory.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fragprobe.ptx.decoder import Decoder
from fragprobe.ptx.errors import KernelFault, NotImplementedPtx
from fragprobe.ptx.memory import access
from fragprobe.ptx.opcodes import opcode
from fragprobe.ptx.ops.hopper import reductions
from fragprobe.ptx.ops.hopper.boxes import Box, Placement, box_of, place, place_rows
from fragprobe.ptx.ops.hopper.delivery import COMPLETES_ON_MBARRIER, ENGINE, Destination, split_by
from fragprobe.ptx.ops.hopper.tensor_access import TensorAccess
from fragprobe.ptx.ops.moves import take_hints
from fragprobe.ptx.parse.operands import Address, Operand
from fragprobe.ptx.step import Run
from fragprobe.ptx.tensor_map import ALIGNMENT, PIECE, IllegalTensorMap, TensorMap, decode
from fragprobe.ptx.tensor_map_bits import MAX_RANK, SIZE
from fragprobe.ptx.threads import Group
from fragprobe.ptx.types import Array

_RANKS = tuple(f"{rank}d" for rank in range(1, MAX_RANK + 1))
_PIECES_OF_A_MAP = np.arange(0, SIZE, PIECE)
_GATHER, _SCATTER = "tile::gather4", "tile::scatter4"
_SEPARATE_ROWS = 4


@opcode("cp.async.bulk.tensor", "cp.reduce.async.bulk.tensor")
def copy(op: Decoder) -> Run:
    spaces = op.take_space(), op.take_space()
    operation = op.require(reductions.OPERATIONS) if op.name.startswith("cp.reduce") else ""
    if spaces == ("global", "shared"):
        return _store(op, operation)
    if spaces[0].startswith("shared") and spaces[1] == "global" and not operation:
        return _load(op, spaces[0])
    raise op.unsupported()


@opcode("cp.async.bulk.prefetch.tensor")
def prefetch(op: Decoder) -> Run:
    """It moves nothing that a kernel can see, but its map must be legal."""
    mode = _take_mode(op, _GATHER)
    op.require(("L2",))
    op.require(("global",))
    boxes = _BoxOperand(op, op.operands(1 + take_hints(op))[0], mode)

    def run(group: Group) -> None:
        list(boxes.read(group))

    return run


def _load(op: Decoder, space: str) -> Run:
    mode = _take_mode(op, _GATHER)
    op.require((COMPLETES_ON_MBARRIER,))
    is_multicast = op.flag("multicast::cluster")
    may_signal_peer = op.choice(("cta_group::1", "cta_group::2")) == "cta_group::2"
    target, source, mbarrier, *rest = op.operands(3 + int(is_multicast) + take_hints(op))
    read_mask = op.source(rest[0], "b16") if is_multicast else None
    destination = Destination(op, space, target, mbarrier, read_mask, may_signal_peer)
    boxes = _BoxOperand(op, source, mode)

    def run(group: Group) -> None:
        for some, tensor, corners in boxes.read(group):
            box = box_of(tensor)
            source = TensorAccess(some, tensor, box, boxes.place(tensor, box, corners), "load")
            data = source.load()
            for delivery in destination.deliveries(some):
                target = box.locate_shared(delivery.group, "shared::cluster", delivery.addresses, "store")
                source.announce_load(delivery.group, delivery.places, delivery.mbarriers)
                delivery.store(target, data)
                delivery.complete(tensor.box_bytes)

    return run


def _store(op: Decoder, operation: str) -> Run:
    mode = _take_mode(op, None if operation else _SCATTER)
    op.require(("bulk_group",))
    target, source, *_ = op.operands(2 + take_hints(op))
    boxes, read_source = _BoxOperand(op, target, mode), op.address(source, "shared")
    op.step.is_visible = True

    def run(group: Group) -> None:
        for some, tensor, corners in boxes.read(group):
            _check_store(some, tensor, corners, operation)
            box, kind = box_of(tensor), "atomic" if operation else "store"
            source = box.locate_shared(some, "shared", some.spread(read_source(some)), "load")
            target = TensorAccess(some, tensor, box, boxes.place(tensor, box, corners), kind)
            access.announce(source._replace(engine=ENGINE))
            if operation:
                target.reduce(operation, access.read(source))
            else:
                target.store(access.read(source))

    return run


class _Mode(NamedTuple):
    rank: int
    has_separate_rows: bool


class _BoxOperand:
    """`[map, {x, y}]`: the address of a tensor map, and the coordinates of the box's corner.

    A gather or a scatter has a y for each of its rows.
    """

    def __init__(self, op: Decoder, operand: Operand, mode: _Mode) -> None:
        if not isinstance(operand, Address) or len(operand.more) != 1:
            raise op.malformed("needs a tensor map and its coordinates in brackets")
        self._read_address = op.address(operand, "generic")
        self._mode, count = mode, 1 + _SEPARATE_ROWS if mode.has_separate_rows else mode.rank
        self._read_coordinates = op.sources(operand.more[0], "s32", count)

    def read(self, group: Group) -> Iterator[tuple[Group, TensorMap, Array]]:
        """The threads that use each different map, with a row of coordinates for each thread."""
        for encoded, some in split_by(group, self._read_maps(group)):
            tensor = _decode(some, encoded.tobytes(), self._mode)
            corners = np.empty((some.threads.count, len(self._read_coordinates)), np.int64)
            for axis, read in enumerate(self._read_coordinates):
                corners[:, axis] = read(some)
            _check_first_coordinate(some, tensor, corners[:, 0])
            yield some, tensor, corners

    def place(self, tensor: TensorMap, box: Box, corners: Array) -> Placement:
        return place_rows(tensor, corners) if self._mode.has_separate_rows else place(tensor, box, corners)

    def _read_maps(self, group: Group) -> Array:
        starts = self._read_address(group)
        access.require_alignment(group, "generic", starts, ALIGNMENT, "load")
        maps = np.empty((len(starts), SIZE), np.uint8)
        for chosen, found in access.locate(
            group, "generic", starts[:, None] + _PIECES_OF_A_MAP, PIECE, "load"
        ):
            if found.space not in ("global", "param"):
                problem = f"it is in {found.space} memory. It must be global, constant or __grid_constant__."
                raise _illegal(found.group, problem)
            maps[slice(None) if chosen is None else chosen] = access.read(found).reshape(-1, SIZE)
        return maps.view(np.uint64)


def _take_mode(op: Decoder, separate_rows: str | None) -> _Mode:
    """`separate_rows` is the modifier with which this instruction can gather or scatter."""
    if separate_rows and op.flag(separate_rows):
        op.require(("2d",))
        return _Mode(2, has_separate_rows=True)
    op.flag("tile")
    for modifier in op.modifiers:
        if modifier.startswith(("im2col", "tile::")):
            raise op.unsupported(f"the mode .{modifier}")
    return _Mode(int(op.require(_RANKS)[0]), has_separate_rows=False)


def _decode(group: Group, encoded: bytes, mode: _Mode) -> TensorMap:
    try:
        tensor = decode(encoded)
    except IllegalTensorMap as error:
        raise _illegal(group, str(error)) from None
    if tensor.rank != mode.rank:
        raise _illegal(group, f"tensorRank is {tensor.rank}, and the instruction is .{mode.rank}d.")
    if mode.has_separate_rows:
        if tensor.box[1] != 1:
            raise _illegal(group, f"boxDim[1] is {tensor.box[1]}, and must be 1 for a gather or a scatter.")
        tensor = tensor._replace(box=(tensor.box[0], _SEPARATE_ROWS), element_strides=(1, 1))
    if tensor.interleave or tensor.swizzle.flips_halves:
        what = "an interleaved layout" if tensor.interleave else f"the swizzle {tensor.swizzle.name}"
        message = f"fragprobe does not implement tensor maps with {what}."
        raise NotImplementedPtx(message, (group.site("instruction"),))
    if tensor.box_bytes > group.batch.shared.end:
        room = f"the block's shared memory: {group.batch.shared.describe()}"
        raise _illegal(group, f"boxDim makes {tensor.box_bytes:,} bytes, more than {room}.")
    return tensor


def _check_first_coordinate(group: Group, tensor: TensorMap, columns: Array) -> None:
    element = tensor.element
    multiple = 128 if element.is_padded else 8 * PIECE // element.bits
    if (wrong := columns % multiple != 0).any():
        message = (
            f"{group.who(int(wrong.argmax()))} starts a box at coordinate {columns[wrong][0]:,} of axis 0. "
            f"For {element.name} elements it must be a multiple of {multiple}."
        )
        raise group.fault("misaligned", "copy", message, int(wrong.sum()))


def _check_store(group: Group, tensor: TensorMap, corners: Array, operation: str) -> None:
    name = tensor.element.name
    if operation and name not in reductions.TENSOR_TYPES[operation]:
        allowed = ", ".join(reductions.TENSOR_TYPES[operation])
        raise _illegal(group, f"tensorDataType is {name}, and .{operation} works only on {allowed}.")
    if name == "b4x16_p64":
        raise _illegal(group, f"tensorDataType is {name}, which can only be loaded.")
    if (wrong := (corners < 0).any(axis=1)).any():
        message = (
            f"{group.who(int(wrong.argmax()))} stores a box at the coordinates {corners[wrong][0].tolist()}. "
            "Only a load may have negative ones."
        )
        raise group.fault("out-of-bounds", "store", message, int(wrong.sum()))


def _illegal(group: Group, problem: str) -> KernelFault:
    message = f"{group.who()} uses an illegal tensor map: {problem}"
    return group.fault("out-of-bounds", "tensor map", message, group.threads.count)
