"""`smem descriptor`, from its options as typed: find a tile's descriptors, or hold one against a tile."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from fragprobe.errors import BadInput
from fragprobe.plan.smem.capacity import ADDRESS_LIMIT
from fragprobe.plan.smem.swizzle_option import parse_swizzle
from fragprobe.plan.smem.tile import RowCol, Tile
from fragprobe.plan.smem.tile_descriptors import (
    HOPPER,
    MisreadElement,
    corner_of,
    implied_start,
    misread_elements,
    tile_descriptors,
)
from fragprobe.plan.smem.tile_options import TileOptions, build_tile, element_bits, parse_order, starting_at
from fragprobe.smem import tcgen05_descriptor
from fragprobe.smem.descriptor import K_BYTES, RESERVED, Descriptor, WgmmaOperand
from fragprobe.smem.swizzle import CHUNK, SwizzleMode

MAX_ROWS = 256
_SHOWN_STEPS = 4


class DescriptorOptions(NamedTuple):
    value: str | None = None
    dtype: str | None = None
    major: str | None = None
    leading_bytes: int | None = None
    stride_bytes: int | None = None
    row: int | None = None
    k: int | None = None
    family: str | None = None
    sparse: bool = False


class DescriptorAnalysis(NamedTuple):
    family: str
    """wgmma or tcgen05."""
    value: int
    operand: WgmmaOperand
    tile: Tile | None
    steps: list[Descriptor]
    """One for each instruction along k."""
    element: tuple[int, int, int] | None
    """The row and k that were asked for, and their address in bytes."""
    mismatches: list[MisreadElement] | None
    """None unless the user gave both a descriptor and a tile."""
    right: int | None
    """The tile's own descriptor, where the user's differs."""
    notes: list[str]
    corner: RowCol = (0, 0)
    """The row and k from which the user's descriptor should read the tile."""
    suits_other_writer: bool = False
    """Whether a wrong descriptor would be right with the other --written-by."""

    @property
    def descriptor(self) -> Descriptor:
        return _decode(self.family, self.value, self.operand)


def describe(options: DescriptorOptions, layout: TileOptions) -> DescriptorAnalysis:
    value = None if options.value is None else parse_value(options.value)
    is_marked = value is not None and tcgen05_descriptor.is_tcgen05(value)
    family = options.family or ("tcgen05" if is_marked else "wgmma")
    layout = layout.with_cute_layout(element_bits(options.dtype or "f16"))
    operand = _operand(options, layout, family)
    offsets = {"leading": options.leading_bytes, "stride": options.stride_bytes}
    given = {name: offset for name, offset in offsets.items() if offset is not None}
    if options.value is not None and given:
        raise BadInput("Give a descriptor to decode, or the offsets to encode one, and not both.")
    if value is not None and layout.tile is None:
        if layout._replace(order=None) != TileOptions():
            raise BadInput(
                "A descriptor has its own start and swizzle. To check it against a tile, give --tile."
            )
        return _without_tile(family, value, operand, options)

    tile = _tile(layout, operand)
    if value is not None and layout.start_bytes is None:
        tile = starting_at(tile, implied_start(_decode(family, value, operand), operand, tile))
    steps = tile_descriptors(tile, operand, family)
    if value is None:
        value = _encode(family, steps[0]._replace(**given))
    if given and layout.tile is None:
        return _without_tile(family, value, operand, options)
    return _with_tile(family, value, operand, options, tile, steps, is_users=bool(given or options.value))


def _with_tile(
    family: str,
    value: int,
    operand: WgmmaOperand,
    options: DescriptorOptions,
    tile: Tile,
    steps: list[Descriptor],
    is_users: bool,
) -> DescriptorAnalysis:
    """`steps` are the tile's own descriptors. One that is the user's is checked against the tile."""
    descriptor = _decode(family, value, operand)
    corner = corner_of(descriptor, operand, tile)
    mismatches = list(misread_elements(descriptor, operand, tile, corner)) if is_users else None
    if mismatches:
        step = steps[corner[1] // operand.k]
        right = step._replace(start=step.swizzle(step.address(operand, corner[0], 0)))
        other = replace(tile, by_tma=not tile.by_tma)
        return _without_tile(family, value, operand, options)._replace(
            tile=tile,
            mismatches=mismatches,
            right=_encode(family, right),
            corner=corner,
            suits_other_writer=not any(misread_elements(descriptor, operand, other, corner)),
        )
    steps = [descriptor._replace(start=step.start) for step in steps]
    element = _element(options, operand, tile.rows, steps)
    notes = list(_notes(family, value, operand, options))
    return DescriptorAnalysis(family, value, operand, tile, steps, element, mismatches, None, notes, corner)


def _without_tile(
    family: str, value: int, operand: WgmmaOperand, options: DescriptorOptions
) -> DescriptorAnalysis:
    """What a descriptor says with no tile, and as many steps along k as follow from it."""
    steps = [_decode(family, value, operand)]
    while len(steps) < _SHOWN_STEPS:
        step = steps[-1].next_along_k(operand)
        if step is None or step.start >= ADDRESS_LIMIT:
            break
        steps.append(step)
    element = _element(options, operand, MAX_ROWS, steps)
    notes = list(_notes(family, value, operand, options))
    return DescriptorAnalysis(family, value, operand, None, steps, element, None, None, notes)


def _encode(family: str, descriptor: Descriptor) -> int:
    return tcgen05_descriptor.encode(descriptor) if family == "tcgen05" else descriptor.encode()


def _decode(family: str, value: int, operand: WgmmaOperand) -> Descriptor:
    if family == "wgmma":
        return Descriptor.decode(value)
    descriptor = tcgen05_descriptor.decode(value)
    tcgen05_descriptor.require_swizzle(descriptor, operand)
    if tcgen05_descriptor.has_absolute_leading(value):
        raise BadInput(
            "Bit 52 makes the leading field an address, for K = 96 on sm_103. That is not covered."
        )
    return descriptor


def parse_value(text: str, bits: int = 64) -> int:
    """Hexadecimal, binary or decimal, as C, a debugger or a signed printf writes it."""
    word = re.sub(r"[\s_'`]|u?l{0,2}u?$", "", text.strip().lower())
    if re.fullmatch(r"0x[\da-f]{1,32}|0b[01]{1,128}|0|-?[1-9]\d{0,31}", word):
        value = int(word, 0)
        if -(2 ** (bits - 1)) <= value < 2**bits:
            return value % (1 << bits)
    example = "0x4000004000010040" if bits == 64 else "0x08400010"
    raise BadInput(f"Cannot read {text[:70]!r} as a {bits}-bit descriptor. Write it as {example}.")


def _tile(layout: TileOptions, operand: WgmmaOperand) -> Tile:
    bits = 8 * operand.size
    if parse_swizzle(layout.swizzle, bits) is None and layout.pitch_bytes in (None, CHUNK):
        layout = layout._replace(swizzle=str(SwizzleMode(CHUNK)))  # to wgmma, no swizzle means 16-byte panels
    order = "row" if operand.major == "k" else "col"
    return build_tile(layout._replace(order=order), bits, (64, operand.k), arch=HOPPER)


def _operand(options: DescriptorOptions, layout: TileOptions, family: str) -> WgmmaOperand:
    bits = element_bits(options.dtype or "f16")
    if bits == 4 and family == "tcgen05":
        raise BadInput("Describe a tile of 4-bit values by its bytes, padded or not, with --dtype u8.")
    if bits not in (8, 16, 32):
        raise BadInput(f"The descriptors here are for 8-, 16- and 32-bit types, and {options.dtype} is none.")
    majors = set()
    if layout.order is not None:
        majors.add("k" if parse_order(layout.order) == "row" else "mn")
    if options.major is not None:
        word = options.major.strip().lower().removesuffix("major").rstrip("-_ ")
        if word not in ("k", "mn", "m", "n"):
            raise BadInput(f"There is no major {options.major[:40]!r}. It is k or mn.")
        majors.add("k" if word == "k" else "mn")
    if len(majors) > 1:
        raise BadInput(
            "--major contradicts --order, or the CuTe layout in --swizzle. The tile is rows by k, "
            "so row means k and col means mn."
        )
    if "mn" in majors and bits != 16 and family == "wgmma":
        raise BadInput(
            f"wgmma transposes only f16 and bf16, so a tile of {options.dtype} must be K-major. "
            "Transpose it on the way into shared memory."
        )
    return WgmmaOperand(
        bits // 8, majors.pop() if majors else "k", 2 * K_BYTES if options.sparse else K_BYTES
    )


def _element(
    options: DescriptorOptions, operand: WgmmaOperand, rows: int, steps: list[Descriptor]
) -> tuple[int, int, int] | None:
    row, k = options.row, options.k
    if row is None and k is None:
        return None
    if row is None or k is None:
        raise BadInput("An element needs both --row and --k.")
    ks = len(steps) * operand.k
    if not (0 <= row < rows and 0 <= k < ks):
        raise BadInput(
            f"Element ({row}, {k}) is out of range: there are rows 0 to {rows - 1}, and k 0 to {ks - 1}. "
            "For more, give a larger --tile."
        )
    return row, k, steps[k // operand.k].address(operand, row, k % operand.k)


def _notes(family: str, value: int, operand: WgmmaOperand, options: DescriptorOptions) -> Iterator[str]:
    descriptor = _decode(family, value, operand)
    if options.value is not None and not (options.dtype and options.major):
        yield "The type and the major are not in a descriptor. Set them with --dtype and --major."
    if stray := value & (RESERVED if family == "wgmma" else tcgen05_descriptor.RESERVED):
        yield f"Bits outside the fields are set ({stray:#018x}). A field may have overflowed."
    if descriptor.address(operand, 63, operand.k - 1) >= ADDRESS_LIMIT:
        yield "64 rows reach past the end of shared memory. Were bytes put in a field of 16-byte units?"
    if descriptor.base_offset and descriptor.is_swizzled:
        yield (
            f"The base offset suits a tile whose swizzle counts from its own start, which is no multiple of "
            f"{descriptor.swizzle_mode.rows * descriptor.span:,} bytes. "
            "TMA swizzles whole addresses, and needs a base offset of 0: see --written-by."
        )
