"""Encode tensor maps."""

from collections.abc import Iterator
from contextlib import contextmanager

from fragprobe.kernel.runtime.calls import Int, Unsigned, answers
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.status import Refusal, Status, require
from fragprobe.ptx import tensor_map
from fragprobe.ptx.errors import Finding
from fragprobe.ptx.tensor_map_bits import MAX_RANK, SIZE


# The driver takes a CUtensorMap at any alignment, despite its header. So these two calls do not check it.
@answers("cuTensorMapEncodeTiled", needs_device=False)
def encode_tiled(
    context: Context,
    out: int,
    data_type: Int,
    rank: Unsigned,
    address: int,
    sizes: int,
    strides: int,
    box: int,
    element_strides: int,
    interleave: Int,
    swizzle: Int,
    promotion: Int,
    fill: Int,
) -> None:
    require(context.chip.number >= 90, Status.NOT_SUPPORTED)
    read, count = context.host.read_numbers, min(rank, MAX_RANK)
    arrays = read(sizes, count), read(strides, max(0, count - 1)), read(box, count, 4)
    steps, modes = read(element_strides, count, 4), (interleave, swizzle, promotion, fill)
    with _explaining_refusal(context, "cuTensorMapEncodeTiled"):
        encoded = tensor_map.encode_tiled(
            data_type, rank, address, *arrays, steps, *modes, arch_number=context.chip.number
        )
    context.host.write(out, encoded)


@answers("cuTensorMapReplaceAddress", needs_device=False)
def replace_address(context: Context, place: int, address: int) -> None:
    require(context.chip.number >= 90, Status.NOT_SUPPORTED)
    require(place != 0)
    with _explaining_refusal(context, "cuTensorMapReplaceAddress"):
        encoded = tensor_map.replace_address(context.host.read(place, SIZE), address)
    context.host.write(place, encoded)


@contextmanager
def _explaining_refusal(context: Context, call: str) -> Iterator[None]:
    """The driver gives only a code, so a warning says which field it was."""
    try:
        yield
    except tensor_map.IllegalTensorMap as error:
        site = context.call_site()
        message = f"{call} returned CUDA_ERROR_INVALID_VALUE: {error}"
        context.result.add_warning(Finding("tensor-map", message, (site,)))
        raise Refusal(Status.INVALID_VALUE, is_recorded=True) from None
