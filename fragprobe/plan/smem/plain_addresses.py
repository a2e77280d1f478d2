"""The addresses of a plain load or store that belongs to no fragment, and the tile around them."""

from collections.abc import Sequence

from fragprobe.arch import Arch
from fragprobe.errors import BadInput
from fragprobe.plan.smem.addresses import AddressFunction
from fragprobe.plan.smem.capacity import capacity
from fragprobe.plan.smem.swizzle_option import ExpressionSwizzle, parse_swizzle
from fragprobe.plan.smem.tile import BytePosition, Tile
from fragprobe.plan.smem.tile_options import TileOptions, build_tile, element_bits, parse_order
from fragprobe.smem.banks import BANKS, WORD
from fragprobe.smem.swizzle import SwizzleMode


def lane_addresses(function: AddressFunction, size: int, arch: Arch | None) -> list[int]:
    addresses = function.by_lane()
    for lane, address in enumerate(addresses):
        if not 0 <= address <= capacity(arch) - size:
            raise BadInput(
                f"Lane {lane} has the address {address:,} bytes, outside the {capacity(arch):,} bytes of "
                f"shared memory that a block can have on {arch or 'any GPU'}."
            )
        if address % size:
            raise BadInput(
                f"Lane {lane} has the address {address:,} bytes, which is misaligned: an access of {size} "
                f"bytes needs a multiple of {size}. If it counts elements, multiply it by their size."
            )
    return addresses


def tile_around(last: int, size: int, dtype: str | None, layout: TileOptions, arch: Arch | None) -> Tile:
    """With no --tile, as many whole lines as reach the last address."""
    default_bits = 8 * size if size <= WORD else 16
    bits = element_bits(dtype) if dtype else default_bits
    layout = layout.with_cute_layout(bits)
    swizzle = parse_swizzle(layout.swizzle, bits)
    if isinstance(swizzle, ExpressionSwizzle) and not (layout.tile or layout.pitch_bytes):
        raise BadInput("A swizzle of row and col needs the tile's --tile RxC or --pitch-bytes N.")
    pitch = max(1, layout.pitch_bytes or (swizzle.span if isinstance(swizzle, SwizzleMode) else BANKS * WORD))
    lines, along = last // pitch + 1, max(1, pitch * 8 // bits)
    by_column = layout.order is not None and parse_order(layout.order) == "col"
    return build_tile(layout, bits, (along, lines) if by_column else (lines, along), arch=arch)


def positions_in(addresses: Sequence[int], size: int, tile: Tile, option: str) -> list[BytePosition]:
    """An address counts in the tile before its swizzle, so that one expression serves for every layout."""
    plain, positions = tile.unswizzled(), []
    for lane, address in enumerate(addresses):
        position = plain.position_at(address)
        if position is None or position[1] + size > tile.line_bytes:
            raise BadInput(
                f"Lane {lane} has the address {address:,} bytes, in the padding or past the end of a "
                f"{tile.rows} x {tile.cols} tile of {tile.bits}-bit elements. Check --tile and --dtype."
            )
        if tile.first_misaligned([position], size):
            raise tile.misalignment(position, size, "the access", option)
        positions.append(position)
    return positions
