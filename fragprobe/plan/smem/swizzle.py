"""Read `--swizzle`. Whatever unit it was written in, a swizzle acts on bytes from here on."""

import re
from typing import NamedTuple

from fragprobe.errors import BadInput

CHUNK = 16
"""The bytes in a row of ldmatrix, and in the unit that the hardware's swizzles move."""
SPANS = (16, 32, 64, 128)
"""The modes of TMA and wgmma, by the bytes of a row that each spans. 16B does no xor."""

_UNIT = r"(?:[:@, ] ?(?:[io]n )?)(bytes?|elements?|chunks?)$"
_CUTE = r"(?:cute::)?sw(?:izzle)? ?[<(] ?(\d\d?) ?, ?(\d\d?) ?, ?(-?\d\d?) ?[>)](?:\{\})?"


class Xor(NamedTuple):
    """CuTe's Swizzle<B,M,S> on a byte offset: `width` bits from bit `base` take in those `shift` higher."""

    width: int
    base: int
    shift: int

    def apply(self, offsets: list[int]) -> list[int]:
        mask, shift = self.mask, self.shift
        if shift < 0:
            return [offset ^ ((offset & mask) << -shift) for offset in offsets]
        return [offset ^ ((offset >> shift) & mask) for offset in offsets]

    def __str__(self) -> str:
        return f"Swizzle<{self.width},{self.base},{self.shift}> in bytes"

    @property
    def mask(self) -> int:
        return (1 << self.width) - 1 << self.base

    @property
    def block(self) -> int:
        """No byte leaves its aligned block of this size."""
        return 1 << self.base + self.width + max(0, -self.shift)


class Mode(NamedTuple):
    """A layout of TMA and wgmma. It cuts longer rows into panels of `span` bytes."""

    span: int

    def __str__(self) -> str:
        return f"{self.span}B"

    @property
    def xor(self) -> Xor:
        return Xor((self.span // CHUNK).bit_length() - 1, 4, 3)


class Formula(NamedTuple):
    """A C expression of row and col. Its result, and the position along a row, count units of `bits`."""

    text: str
    unit: str
    bits: int

    def __str__(self) -> str:
        return f"{self.text} in {self.unit}"


Swizzle = Xor | Mode | Formula | None


def parse_swizzle(typed: str | None, element_bits: int) -> Swizzle:
    text = " ".join((typed or "").lstrip("\ufeff").split())
    if typed is None or text.lower() in ("none", "0", "swizzle_none"):
        return None
    if mode := re.fullmatch(r"(?:sw|swizzle_?)?(\d{1,9}) ?(?:b|bytes?)?", text, re.IGNORECASE):
        if int(mode[1]) not in SPANS:
            raise BadInput(f"There is no swizzle mode {text}. The modes are none, 16B, 32B, 64B and 128B.")
        return Mode(int(mode[1]))
    suffix = re.search(_UNIT, text, re.IGNORECASE)
    unit = suffix[1].lower().removesuffix("s") + "s" if suffix else "elements"
    text = text[: suffix.start()].rstrip(":@, ") if suffix else text
    bits = {"elements": element_bits, "bytes": 8, "chunks": 8 * CHUNK}[unit]
    if not (cute := re.fullmatch(_CUTE, text, re.IGNORECASE)):
        if re.match(r"(cute::)?sw", text, re.IGNORECASE):
            raise BadInput(f"Cannot read the swizzle {text[:60]!r}. Write it as 'Swizzle<3,4,3> in bytes'.")
        return Formula(text, unit, bits)
    count, base, shift = map(int, cute.groups())
    if not count:
        return None
    if not suffix:
        raise BadInput(
            f"{text} needs the unit that it acts on: write '{text} in elements', or in bytes, or in chunks "
            "of 16 bytes. CuTe counts elements when it composes a swizzle with a layout, and bytes when it "
            "puts one on a pointer, as its wgmma layouts do."
        )
    if abs(shift) < count:
        raise BadInput(f"{text} would xor bits with themselves: S must be at least B, as in CuTe.")
    if bits << base < max(8, element_bits):
        raise BadInput(f"{text} in {unit} would move parts of an element or of a byte. Raise M.")
    return Xor(count, base + bits.bit_length() - 4, shift)
