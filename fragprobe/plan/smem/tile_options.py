"""Build a tile from the options that describe it."""

import re
from dataclasses import replace
from typing import NamedTuple

from fragprobe.arch import Arch
from fragprobe.errors import BadInput
from fragprobe.plan.smem.capacity import ADDRESS_LIMIT, capacity
from fragprobe.plan.smem.cute_tile import read_cute_tile
from fragprobe.plan.smem.expression_tile import ExpressionTile
from fragprobe.plan.smem.swizzle_option import ExpressionSwizzle, parse_swizzle
from fragprobe.plan.smem.tile import Tile
from fragprobe.smem.swizzle import CHUNK, MODES, PATTERN_ROW, SwizzleMode

WRITERS = ("threads", "tma")


class TileOptions(NamedTuple):
    """As typed."""

    tile: str | None = None
    order: str | None = None
    pitch_bytes: int | None = None
    swizzle: str | None = None
    start_bytes: int | None = None
    written_by: str | None = None

    def with_cute_layout(self, bits: int, k_order: str = "row") -> "TileOptions":
        """A CuTe layout in --swizzle supplies the order and the pitch. In `k_order`, k is contiguous."""
        cute = read_cute_tile(self.swizzle or "", bits)
        if cute is None:
            return self
        orders = {True: k_order, False: "col" if k_order == "row" else "row", None: None}
        return self._replace(
            swizzle=cute.swizzle,
            order=self.order or orders[cute.is_k_major],
            pitch_bytes=cute.pitch if self.pitch_bytes is None else self.pitch_bytes,
        )


def build_tile(
    options: TileOptions,
    bits: int,
    least: tuple[int, int],
    order: str = "row",
    arch: Arch | None = None,
) -> Tile:
    """The tile that the options describe. With no --tile it is `least`, widened to fill the pitch."""
    if options.order is not None:
        order = parse_order(options.order)
    swizzle = parse_swizzle(options.swizzle, bits)
    span = swizzle.span if isinstance(swizzle, SwizzleMode) else None
    if options.pitch_bytes is not None and options.pitch_bytes <= 0:
        raise BadInput(f"--pitch-bytes is {options.pitch_bytes}, and must be positive.")
    pitch = options.pitch_bytes or span
    rows, cols = least if options.tile is None else parse_pair(options.tile, "--tile", 1)
    tile_class = ExpressionTile if isinstance(swizzle, ExpressionSwizzle) else Tile
    tile = tile_class(rows, cols, bits, order, 0, swizzle)
    if options.tile is None and pitch:
        lines, length = tile.oriented(rows, cols)
        rows, cols = tile.oriented(lines, length * max(1, pitch // tile.line_bytes))
    tile = replace(tile, rows=rows, cols=cols, pitch=pitch or tile.line_bytes)

    if tile.pitch < tile.line_bytes and tile.pitch != span:
        raise BadInput(
            f"A pitch of {tile.pitch:,} bytes is shorter than a {tile.line_name} of the tile, which is "
            f"{tile.line_bytes:,} bytes. If it counts elements, give --pitch-bytes {tile.pitch * bits // 8}."
        )
    if tile.pitch * 8 % bits:
        raise BadInput(f"A pitch of {tile.pitch:,} bytes is misaligned: an element is {bits // 8} bytes.")
    _require_room(tile.lines * max(tile.pitch, tile.line_bytes), arch)  # before an expression runs over it
    if isinstance(tile, ExpressionTile):
        tile.require_usable()
    _require_room(tile.size, arch)
    if _is_written_by_tma(options.written_by):
        tile = _as_tma_writes(tile)
    return starting_at(tile, options.start_bytes) if options.start_bytes else tile


def starting_at(tile: Tile, start: int) -> Tile:
    unit, whose = (PATTERN_ROW, "TMA's tile") if tile.by_tma else (CHUNK, "it")
    if start % unit or start < 0:
        raise BadInput(
            f"The start is misaligned at {start:,} bytes: {whose} must be at a multiple of {unit} bytes, "
            "from 0."
        )
    if start + tile.size > ADDRESS_LIMIT:
        raise BadInput(
            f"The tile would end at {start + tile.size:,} bytes, and shared memory ends at {ADDRESS_LIMIT:,}."
        )
    return replace(tile, start=start)


def _is_written_by_tma(writer: str | None) -> bool:
    word = WRITERS[0] if writer is None else writer.strip().lower()
    if word not in WRITERS:
        raise BadInput(f"--written-by is {' or '.join(WRITERS)}, and not {word[:40]!r}.")
    return word == "tma"


def _as_tma_writes(tile: Tile) -> Tile:
    """The same tile, with its swizzle named as the mode of TMA that it equals."""
    if tile.swizzle is None or isinstance(tile.swizzle, SwizzleMode):
        return replace(tile, by_tma=True)
    units = [
        (line, byte) for line in range(tile.lines) for byte in range(0, tile.line_bytes, tile.unit_bytes)
    ]
    for mode in MODES:
        if (named := tile.rearranged(tile.pitch, mode)).offsets(units) == tile.offsets(units):
            return replace(named, by_tma=True)
    raise BadInput(
        f"TMA cannot write the swizzle {str(tile.swizzle)[:100]!r}. Its modes are 32B, 64B and 128B."
    )


def _require_room(size: int, arch: Arch | None) -> None:
    if size > capacity(arch):
        raise BadInput(
            f"The tile reaches {size:,} bytes, and on {arch or 'any GPU'} a block has at most "
            f"{capacity(arch):,} bytes of shared memory."
        )


def parse_pair(text: str, option: str, least: int) -> tuple[int, int]:
    found = re.fullmatch(
        r"\(?\s*(\d{1,9})\s*[x,*\N{MULTIPLICATION SIGN}]\s*(\d{1,9})\s*\)?", text.strip().lower()
    )
    if not found or min(map(int, found.groups())) < least:
        example = {"--tile": "64x32", "--repeat": "1x2", "--at": "16,0"}[option]
        raise BadInput(f"Cannot read {option} {text[:40]!r}. Give rows and then columns, such as {example}.")
    return int(found[1]), int(found[2])


def parse_order(text: str) -> str:
    from fragprobe.catalog.names.spelling import read

    if orders := read("major", text):
        return str(orders[0])
    raise BadInput(f"There is no order {text[:40]!r}. It is row or col.")


def element_bits(dtype: str) -> int:
    """The room that a type takes in shared memory."""
    from fragprobe.catalog.names.spelling import require
    from fragprobe.layout.element_types import TYPE_BITS

    bits = TYPE_BITS.get(str(require("dtype", dtype)[0]), 8)
    return 1 << (bits - 1).bit_length()
