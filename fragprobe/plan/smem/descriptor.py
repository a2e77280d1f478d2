"""wgmma's matrix descriptor: its fields, and the byte at which it makes wgmma read each element.

An operand is rows of M (for A) or of N (for B), by k. One instruction reads 32 bytes of k for each row.
"""

import re
from typing import NamedTuple

from fragprobe.errors import BadInput
from fragprobe.plan.smem.swizzle import CHUNK, Mode

K_BYTES = 32
_SPANS = (16, 128, 64, 32)  # by the value of the swizzle field

FIELDS = {
    "start": (0, 14),
    "leading": (16, 14),
    "stride": (32, 14),
    "base_offset": (49, 3),
    "swizzle": (62, 2),
}
"""The lowest bit and the width of each."""
RESERVED = 2**64 - 1 - sum((1 << width) - 1 << low for low, width in FIELDS.values())


class Operand(NamedTuple):
    """What the instruction says, and the descriptor does not."""

    size: int
    """The bytes of an element."""
    major: str
    """k, or mn for an operand that the instruction transposes."""

    @property
    def k(self) -> int:
        """The elements along k that one instruction reads."""
        return K_BYTES // self.size


class Descriptor(NamedTuple):
    start: int
    leading: int
    stride: int
    """All three in bytes."""
    span: int
    """The bytes that the swizzle spans: 16 for none."""
    base_offset: int = 0
    """In rows of 128 bytes: where the swizzle's pattern starts."""

    @classmethod
    def decode(cls, value: int) -> "Descriptor":
        start, leading, stride, base_offset, mode = fields(value).values()
        return cls(CHUNK * start, CHUNK * leading, CHUNK * stride, _SPANS[mode], base_offset)

    def encode(self) -> int:
        for name, offset in zip(FIELDS, self[:3], strict=False):
            if offset % CHUNK or not 0 <= offset < CHUNK << FIELDS[name][1]:
                raise BadInput(
                    f"The {name} field cannot hold {offset:,} bytes: it takes a multiple of {CHUNK} bytes "
                    f"below {CHUNK << FIELDS[name][1]:,}. Give bytes, and not the field's 16-byte units."
                )
        values = (*(offset // CHUNK for offset in self[:3]), self.base_offset, _SPANS.index(self.span))
        return sum(value << low for value, (low, _) in zip(values, FIELDS.values(), strict=True))

    def address(self, operand: Operand, row: int, k: int) -> int:
        """Where wgmma reads an element, in bytes of shared memory. k counts within one instruction."""
        span = self.span
        if operand.major == "k":
            byte = k * operand.size
            within = byte // CHUNK * self.leading + byte % CHUNK if span == CHUNK else byte
            offset = row // 8 * self.stride + row % 8 * span + within
        else:
            byte = row * operand.size
            along, across = (self.stride, self.leading) if span == CHUNK else (self.leading, self.stride)
            offset = byte // span * along + byte % span + k // 8 * across + k % 8 * span
        return self.swizzled(self.start + offset)

    def swizzled(self, address: int) -> int:
        """The xor acts on the final address, which is why a step along k need only move the start."""
        return address ^ (address // 128 - self.base_offset) % (self.span // CHUNK) * CHUNK

    def meanings(self, operand: Operand) -> dict[str, str | None]:
        """The step that the leading and the stride field each make. None for one that wgmma ignores."""
        if operand.major == "k":
            half = f"k to k + {operand.k // 2}" if self.span == CHUNK else None
            return {"leading": half, "stride": "row to row + 8"}
        steps = f"row to row + {self.span // operand.size}", "k to k + 8"
        return dict(zip(("leading", "stride"), steps[::-1] if self.span == CHUNK else steps, strict=True))

    def stepped(self, operand: Operand) -> "Descriptor | None":
        """The descriptor of the next instruction along k. None where a swizzled row ends."""
        if operand.major == "k" and self.span > CHUNK:
            inside = self.start % self.span + 2 * K_BYTES <= self.span
            return self._replace(start=self.start + K_BYTES) if inside else None
        half = self.leading if self.span == CHUNK else self.stride
        return self._replace(start=self.start + 2 * half)

    @property
    def mode(self) -> str:
        return "none" if self.span == CHUNK else str(Mode(self.span))


def fields(value: int) -> dict[str, int]:
    return {name: value >> low & (1 << width) - 1 for name, (low, width) in FIELDS.items()}


def parse_value(text: str) -> int:
    """Hexadecimal, binary or decimal, as C, a debugger or a signed printf writes it."""
    word = re.sub(r"[\s_'`]|u?l{0,2}u?$", "", text.strip().lower())
    if re.fullmatch(r"0x[\da-f]{1,32}|0b[01]{1,128}|0|-?[1-9]\d{0,31}", word):
        value = int(word, 0)
        if -(2**63) <= value < 2**64:
            return value % 2**64
    raise BadInput(f"Cannot read {text[:70]!r} as a 64-bit descriptor. Write it as 0x4000004000010040.")
