"""Counting, finding, extracting and rearranging bits."""

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.builder import Builder
from fragprobe.ir.lower.arithmetic.operands import (
    Bits,
    at_most,
    choose,
    elementwise,
    join,
    read,
    read_amount,
    write,
)
from fragprobe.ir.opcodes import opcode

_BITS = ("b32", "b64")
_INTEGERS = ("u32", "s32", "u64", "s64")
_NOT_FOUND = -1

# For each mode of prmt, the ordinary selectors that the two low bits of its own selector stand for.
_PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


@opcode("popc")
def count_ones(op: Builder) -> None:
    elementwise(op, _ones, "u32", op.take_type(_BITS))


@opcode("clz")
def count_leading_zeros(op: Builder) -> None:
    elementwise(op, _leading_zeros, "u32", op.take_type(_BITS))


@opcode("bfind")
def find_highest_bit(op: Builder) -> None:
    gives_shift = op.flag("shiftamt")

    def formula(a: Bits) -> Bits:
        zeros = _leading_zeros(a ^ a >> a.width if a.is_signed else a)
        return choose(zeros.equals(a.width), _NOT_FOUND, zeros) if gives_shift else a.width - 1 - zeros

    elementwise(op, formula, "u32", op.take_type(_INTEGERS))


@opcode("fns")
def find_nth_set_bit(op: Builder) -> None:
    def formula(mask: Bits, base: Bits, offset: Bits) -> Bits:
        goes_down, wanted = offset < 0, abs(offset).unsigned().max(1)
        ahead = choose(goes_down, _reversed(mask) >> 31 - base, mask >> base)
        ahead = choose(offset.equals(0), ahead & 1, ahead)
        distance = mask.like(0)
        for step in (16, 8, 4, 2, 1):  # the most bits that hold too few ones
            further = distance + step
            distance = choose(_ones(ahead << 32 - further) < wanted, further, distance)
        return choose(_ones(ahead) < wanted, _NOT_FOUND, choose(goes_down, base - distance, base + distance))

    elementwise(op, formula, "u32", op.take_type(("b32",)), "u32", "s32")


@opcode("brev")
def reverse_bits(op: Builder) -> None:
    kind = op.take_type(_BITS)
    elementwise(op, _reversed, kind, kind)


@opcode("bfe")
def extract_field(op: Builder) -> None:
    kind = op.take_type(_INTEGERS)
    target, a, *amounts = op.operands(4)
    start, length = (read_amount(op, each) & 0xFF for each in amounts)
    write(op, target, kind, _extended(read(op, a, kind) >> start, length))


@opcode("bfi")
def insert_field(op: Builder) -> None:
    kind = op.take_type(_BITS)
    target, a, b, *amounts = op.operands(5)
    start, length = (read_amount(op, each) & 0xFF for each in amounts)
    field, into = read(op, a, kind), read(op, b, kind)
    mask = _mask(into, start, length)
    write(op, target, kind, into & ~mask | field << start & mask)


@opcode("szext")
def extend(op: Builder) -> None:
    wraps, kind = op.require(("wrap", "clamp")) == "wrap", op.take_type(("u32", "s32"))
    elementwise(op, lambda a, length: _extended(a, length & 31 if wraps else length), kind, kind, "u32")


@opcode("bmsk")
def make_mask(op: Builder) -> None:
    wraps = op.require(("wrap", "clamp")) == "wrap"

    def formula(start: Bits, length: Bits) -> Bits:
        mask = _mask(start, start & 31, length & 31) if wraps else _mask(start, start, length)
        return start.like(mask)

    elementwise(op, formula, op.take_type(("b32",)), "u32", "u32")


@opcode("prmt")
def permute_bytes(op: Builder) -> None:
    kind, mode = op.take_type(("b32",)), op.choice(_PERMUTATIONS)

    def formula(a: Bits, b: Bits, selector: Bits) -> Bits:
        if mode:
            table = sum(each << 16 * place for place, each in enumerate(_PERMUTATIONS[mode]))
            selector = (Bits(op, op.constant(table, 2)) >> ((selector & 3) << 4)).low
        return a.apply(Alu.PERMUTE, b, selector)

    elementwise(op, formula, kind, kind, kind, kind)


def _ones(a: Bits) -> Bits:
    return _ones(a.low) + _ones(a.high) if a.is_wide else a.apply(Alu.COUNT_ONES)


def _leading_zeros(a: Bits) -> Bits:
    upper = a.high.apply(Alu.LEADING_ZEROS)
    return choose(a.high.equals(0), _leading_zeros(a.low) + 32, upper) if a.is_wide else upper


def _reversed(a: Bits) -> Bits:
    if a.is_wide:
        return join(_reversed(a.high), _reversed(a.low))
    for step, lower in ((1, 0x5555_5555), (2, 0x3333_3333), (4, 0x0F0F_0F0F)):
        a = (a & lower) << step | a >> step & lower
    return a.apply(Alu.PERMUTE, 0, 0x0123)


def _extended(value: Bits, length: Bits | int) -> Bits:
    """Keep the low bits, and fill the others with zeros or, for a signed type, with the highest one kept."""
    if not value.is_signed:
        return value & _mask(value, 0, length)
    unused = value.width - at_most(length, value.width)
    return value << unused >> unused


def _mask(model: Bits, start: Bits | int, length: Bits | int) -> Bits | int:
    """Ones in a field of something as wide as the model."""
    if isinstance(start, int) and isinstance(length, int):
        return (1 << length) - 1 << start
    return ~(model.like(-1) << length) << start
