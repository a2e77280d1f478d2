"""Decode a tensor map for the core, once for each map and each instruction that uses it."""

import struct
from collections.abc import Sequence
from math import prod

from fragprobe.ir.codes import PIECE, Code
from fragprobe.ir.lower.bulk.boxes import SEPARATE_ROWS, BoxMode
from fragprobe.ir.lower.bulk.operands import REDUCED_TYPES, reduced_number
from fragprobe.ir.rules import Bulk
from fragprobe.machine.c import Address, record
from fragprobe.machine.observations import Broken
from fragprobe.machine.questions import answers
from fragprobe.machine.records.bulk import AXES, LINE, LINES, Box
from fragprobe.machine.records.reports import Topic
from fragprobe.machine.scene import Scene
from fragprobe.ptx.errors import NotImplementedPtx
from fragprobe.ptx.tensor_map import IllegalTensorMap, TensorMap, decode
from fragprobe.ptx.tensor_map_modes import ELEMENTS

_NAN_FILL = 0x7FF7_7FF7
"""As an H200 gives it. It is a NaN in every floating-point type."""
_PADDED_MULTIPLE = 128


@answers(Topic.TENSOR_MAP)
def describe_box(scene: Scene, key: Sequence[int]) -> Address:
    """The key is the operation's place, and then the map."""
    operation, words = scene.operation, key[1:]
    mode = operation.detail
    assert isinstance(mode, BoxMode)
    try:
        tensor = _for_mode(decode(struct.pack(f"<{len(words)}I", *words)), mode)
        if tensor.box_bytes > scene.launch.shared_range.stop:
            raise Broken(Bulk.HUGE_BOX, tensor.box_bytes)
        if operation.code == Code.BOX_STORE:
            _require_storable(tensor.element.name, mode.reduction)
    except IllegalTensorMap as error:
        raise Broken(Bulk.ILLEGAL_MAP, str(error)) from None
    return _box(tensor, mode)


def _for_mode(tensor: TensorMap, mode: BoxMode) -> TensorMap:
    if tensor.rank != mode.rank:
        raise IllegalTensorMap(f"tensorRank is {tensor.rank}, and the instruction is .{mode.rank}d.")
    if mode.has_separate_rows:
        if tensor.box[1] != 1:
            raise IllegalTensorMap(f"boxDim[1] is {tensor.box[1]}, and must be 1 for a gather or a scatter.")
        tensor = tensor._replace(box=(tensor.box[0], SEPARATE_ROWS), element_strides=(1, 1))
    if tensor.interleave or tensor.swizzle.flips_halves:
        what = "an interleaved layout" if tensor.interleave else f"the swizzle {tensor.swizzle.name}"
        raise NotImplementedPtx(f"fragprobe does not implement tensor maps with {what}.")
    return tensor


def _require_storable(name: str, reduction: str) -> None:
    if reduction and name not in REDUCED_TYPES[reduction]:
        allowed = ", ".join(REDUCED_TYPES[reduction])
        raise IllegalTensorMap(f"tensorDataType is {name}, and .{reduction} works only on {allowed}.")
    if name == "b4x16_p64":
        raise IllegalTensorMap(f"tensorDataType is {name}, which can only be loaded.")


def _box(tensor: TensorMap, mode: BoxMode) -> Box:
    element, swizzle, ones = tensor.element, tensor.swizzle, (1,) * AXES
    per_piece = 8 * PIECE // element.shared_bits
    pieces, rows = tensor.box[0] // per_piece, prod(tensor.counts[1:])
    pitch = swizzle.span or pieces * PIECE  # a row that is narrower than the span still takes all of it
    extents = [rows * pitch] * LINES
    if pieces * PIECE < pitch:
        for line in range(LINES):
            last_row = (line * LINE + (rows - 1) * pitch + each * PIECE for each in range(pieces))
            extents[line] = max(swizzle.xor.apply_each(last_row)) + PIECE - line * LINE
    return record(
        Box,
        start=tensor.address,
        row_bytes=tensor.dims[0] * element.bits // 8,
        sizes=tensor.dims + ones,
        strides=(0, *tensor.strides),
        counts=(pieces, *tensor.counts[1:], *ones),
        steps=tensor.element_strides,
        row_count=rows,
        has_separate_rows=mode.has_separate_rows,
        element=ELEMENTS.index(element),
        bits=element.bits,
        number=reduced_number(element.name),
        first_multiple=_PADDED_MULTIPLE if element.is_padded else per_piece,
        piece_bytes=per_piece * element.bits // 8,
        is_tf32=element.name.startswith("tf32"),
        fill=_NAN_FILL * tensor.fills_with_nan,
        pitch=pitch,
        swizzle_shift=swizzle.xor.shift if swizzle.span else 0,
        swizzle_mask=swizzle.xor.mask if swizzle.span else 0,
        extents=extents,
        dense_bytes=rows * pitch if pieces * PIECE == pitch else 0,
        counted_bytes=tensor.box_bytes,
    )
