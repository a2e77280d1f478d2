"""Tensor maps: the 128 bytes that tell a bulk copy the shape of a tensor, and of the box that it copies.

Axis 0 is the contiguous one. Fields go by the names that cuTensorMapEncodeTiled gives them.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import NamedTuple

from fragprobe.errors import BadInput
from fragprobe.ptx import tensor_map_bits
from fragprobe.ptx.tensor_map_bits import FIELDS, MAX_RANK, REFUSED_BIT, SIZE
from fragprobe.ptx.tensor_map_modes import ELEMENTS, SWIZZLES, MapElement, MapSwizzle

ALIGNMENT = 64


class IllegalTensorMap(BadInput):
    """The message starts with the field. The driver's answer is CUDA_ERROR_INVALID_VALUE."""


_WIDEST_MODE = 3
_GRANULE = 16
"""Bytes. Addresses, strides and the rows of a box are multiples of it."""
_INTERLEAVE_32B = 2
_FIRST_BLACKWELL = 100
_ADDRESS_BITS = 57
_LARGEST_BOX = 228 * 1024


class TensorMap(NamedTuple):
    element: MapElement
    address: int
    dims: tuple[int, ...]
    strides: tuple[int, ...]
    """In bytes, from axis 1 on."""
    box: tuple[int, ...]
    element_strides: tuple[int, ...]
    interleave: int
    swizzle: MapSwizzle
    fills_with_nan: bool

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def counts(self) -> tuple[int, ...]:
        """How many elements a copy moves along each axis. The element stride of axis 0 is ignored."""
        outer = zip(self.box[1:], self.element_strides[1:], strict=True)
        return (self.box[0], *(-(-size // step) for size, step in outer))

    @property
    def box_bytes(self) -> int:
        """What a copy counts towards its mbarrier."""
        return prod(self.counts) * self.element.bits // 8


def encode_tiled(
    data_type: int,
    rank: int,
    address: int,
    global_dims: Sequence[int],
    global_strides: Sequence[int],
    box_dims: Sequence[int],
    element_strides: Sequence[int],
    interleave: int = 0,
    swizzle: int = 0,
    l2_promotion: int = 0,
    oob_fill: int = 0,
    *,
    arch_number: int = 90,
) -> bytes:
    """cuTensorMapEncodeTiled, with its enums as numbers. Raises `IllegalTensorMap` where it refuses.

    The rank is checked before any sequence is read, and what lies beyond the rank is ignored.
    """
    is_blackwell = arch_number >= _FIRST_BLACKWELL
    _require_range("tensorRank", rank, 1, MAX_RANK)
    _require_range("tensorDataType", data_type, 0, len(ELEMENTS) - (1 if is_blackwell else 4))
    _require_range("interleave", interleave, 0, _INTERLEAVE_32B)
    _require_range("swizzle", swizzle, 0, len(SWIZZLES) - 1 if is_blackwell else _WIDEST_MODE)
    _require_range("l2Promotion", l2_promotion, 0, 3)
    _require_range("oobFill", oob_fill, 0, 1)
    tensor = TensorMap(
        ELEMENTS[data_type],
        address,
        tuple(global_dims[:rank]),
        tuple(global_strides[: rank - 1]),
        tuple(box_dims[:rank]),
        tuple(element_strides[:rank]),
        interleave,
        SWIZZLES[swizzle],
        bool(oob_fill),
    )
    _check(tensor)
    _check_box_size(tensor)
    values = {
        "global_address": address,
        "rank": rank,
        "elemtype": tensor.element.code,
        "interleave_layout": interleave,
        "swizzle_mode": min(swizzle, _WIDEST_MODE),
        "swizzle_atomicity": max(0, swizzle - _WIDEST_MODE),
        "fill_mode": oob_fill,
        "l2_promotion": l2_promotion,
    }
    for name, numbers in (
        ("global_dim", tensor.dims),
        ("global_stride", tensor.strides),
        ("box_dim", tensor.box),
        ("element_stride", tensor.element_strides),
    ):
        values |= {f"{name}[{axis}]": number for axis, number in enumerate(numbers)}
    return sum(FIELDS[name].put(0, value) for name, value in values.items()).to_bytes(SIZE, "little")


def replace_address(encoded: bytes, address: int) -> bytes:
    """cuTensorMapReplaceAddress. Like the driver, it judges the address alone, whatever the map holds."""
    if address == 0:
        raise IllegalTensorMap("globalAddress is a null pointer.")
    _check_address(address, _GRANULE)
    return FIELDS["global_address"].put(int.from_bytes(encoded, "little"), address).to_bytes(SIZE, "little")


@lru_cache(maxsize=4096)
def decode(encoded: bytes) -> TensorMap:
    """Raises `IllegalTensorMap` if the bytes are garbage, or if a kernel has edited them into nonsense."""
    bits = int.from_bytes(encoded, "little")
    if all(field.get(bits) == field.least for field in FIELDS.values()):
        raise IllegalTensorMap("all of its fields are zero. Was it ever encoded?")
    if bits >> REFUSED_BIT & 1:
        raise IllegalTensorMap(f"bit {REFUSED_BIT} is set, as in no tiled map. Was it ever encoded?")

    def get(name: str) -> int:
        field = FIELDS[name]
        if tensor_map_bits.has_overflowed(bits, name):
            allowed = f"a multiple of {field.unit}, " if field.unit > 1 else ""
            allowed += f"from {field.least} to {field.most:,}"
            raise IllegalTensorMap(f"{name} must be {allowed}, and tensormap.replace gave it something else.")
        return field.get(bits)

    def get_each(name: str, count: int) -> tuple[int, ...]:
        return tuple(get(f"{name}[{axis}]") for axis in range(count))

    rank, mode, atomicity = get("rank"), get("swizzle_mode"), get("swizzle_atomicity")
    element = next((each for each in ELEMENTS if each.code == get("elemtype")), None)
    if element is None:
        raise IllegalTensorMap("tensorDataType is no type.")
    _require_range("tensorRank", rank, 1, MAX_RANK)
    _require_range("interleave", get("interleave_layout"), 0, _INTERLEAVE_32B)
    _require_range("swizzle", mode, 0, _WIDEST_MODE)
    if atomicity and mode != _WIDEST_MODE:
        raise IllegalTensorMap("swizzle_atomicity must be 16 bytes, unless the swizzle is 128B.")
    tensor = TensorMap(
        element,
        get("global_address"),
        get_each("global_dim", rank),
        get_each("global_stride", rank - 1),
        get_each("box_dim", rank),
        get_each("element_stride", rank),
        get("interleave_layout"),
        SWIZZLES[mode + atomicity],
        bool(get("fill_mode")),
    )
    _check(tensor)
    return tensor


def _check(tensor: TensorMap) -> None:
    element, swizzle = tensor.element, tensor.swizzle
    alignment = 32 if tensor.interleave == _INTERLEAVE_32B or element.is_padded else _GRANULE
    _check_address(tensor.address, alignment)
    for axis, stride in enumerate(tensor.strides):
        _require_range(f"globalStrides[{axis}]", stride, 0, 2**40 - 1)
        _require_multiple(f"globalStrides[{axis}]", stride, alignment)
    for axis in range(tensor.rank):
        _require_range(f"globalDim[{axis}]", tensor.dims[axis], 1, 2**32)
        _require_range(f"boxDim[{axis}]", tensor.box[axis], 1, 256)
        _require_range(f"elementStrides[{axis}]", tensor.element_strides[axis], 1, 8)
    if tensor.fills_with_nan and not element.is_float:
        raise IllegalTensorMap(f"oobFill asks for NaN, which the type {element.name} does not have.")
    if element.bits < 8:
        _check_packed(tensor)
    if tensor.interleave and tensor.rank < 3:
        raise IllegalTensorMap(f"tensorRank is {tensor.rank}, and an interleaved tensor needs 3 or more.")
    row = f"boxDim[0] is {tensor.box[0]}, or {tensor.box[0] * element.shared_bits / 8:g} bytes"
    if tensor.box[0] * element.shared_bits % (8 * _GRANULE):
        raise IllegalTensorMap(f"{row}, which is not a multiple of {_GRANULE}.")
    if not tensor.interleave and 0 < 8 * swizzle.span < tensor.box[0] * element.shared_bits:
        raise IllegalTensorMap(f"{row}, and the swizzle {swizzle.name} allows at most {swizzle.span}.")


def _check_address(address: int, alignment: int) -> None:
    _require_multiple("globalAddress", address, alignment)
    if address >> _ADDRESS_BITS:
        raise IllegalTensorMap(f"globalAddress is {address:#x}, which has over {_ADDRESS_BITS} bits.")


def _check_box_size(tensor: TensorMap) -> None:
    """The driver rounds down here, although a copy rounds up."""
    count = prod(size // step for size, step in zip(tensor.box, tensor.element_strides, strict=True))
    if (size := count * tensor.element.bits // 8) > _LARGEST_BOX:
        raise IllegalTensorMap(f"boxDim makes a box of {size:,} bytes, and the limit is {_LARGEST_BOX:,}.")


def _check_packed(tensor: TensorMap) -> None:
    element, swizzle = tensor.element, tensor.swizzle
    _require_multiple("globalDim[0]", tensor.dims[0], 128 if element.is_padded else 2)
    if not element.is_padded:
        return
    if tensor.box[0] != 128:
        raise IllegalTensorMap(f"boxDim[0] is {tensor.box[0]}, and the type {element.name} needs 128.")
    if swizzle.span in (32, 64) or swizzle.flips_halves or (swizzle.chunk, element.bits) == (64, 4):
        raise IllegalTensorMap(f"swizzle is {swizzle.name}, which the type {element.name} does not allow.")
    if tensor.interleave and element.bits == 6:
        raise IllegalTensorMap(f"interleave is set, which the type {element.name} does not allow.")


def _require_range(field: str, value: int, least: int, most: int) -> None:
    if not least <= value <= most:
        raise IllegalTensorMap(f"{field} is {value:,}, outside {least} to {most:,}.")


def _require_multiple(field: str, value: int, unit: int) -> None:
    if value % unit:
        spelled = f"{value:#x}" if field == "globalAddress" else f"{value:,}"
        raise IllegalTensorMap(f"{field} is {spelled}, which is not a multiple of {unit}.")
