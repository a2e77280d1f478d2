"""The video instructions, which compute on the bytes or the halves of 32-bit registers.

An operand names its parts after a dot: %r1.b2 is a byte, and %r1.h01 is both halves in reverse order.

ptxas builds these from other instructions. For some scalar forms, its code does not compute what the ISA
defines. No program can rely on those, and they are refused.
"""

import operator
import re

from fragprobe.ir.builder import Builder
from fragprobe.ir.lower.arithmetic.compare import COMPARISONS
from fragprobe.ir.lower.arithmetic.operands import Bits, Formula, choose, read, write
from fragprobe.ir.opcodes import opcode
from fragprobe.layout.element_types import ElementType
from fragprobe.ptx.errors import NotImplementedPtx
from fragprobe.ptx.parse.operands import Name, Operand

_TYPES = ("u32", "s32")
_PART_BITS = {"b": 8, "h": 16}
_OPERATIONS: dict[str, Formula] = {
    "vadd": operator.add,
    "vsub": operator.sub,
    "vabsdiff": lambda a, b: abs(a - b),
    "vmin": Bits.min,
    "vmax": Bits.max,
    "vavrg": lambda a, b: a + b + choose(a + b >= 0, 1, 0) >> 1,
}
_SECOND_OPERATIONS: dict[str, Formula] = {"add": operator.add, "min": Bits.min, "max": Bits.max}


@opcode("vadd", "vsub", "vabsdiff", "vmin", "vmax", "vshl", "vshr", "vset")
def scalar_video(op: Builder) -> None:
    """With a third operand, the result is combined with it, or replaces one of its parts."""
    result_kind, a_kind, b_kind = _take_types(op)
    operation, saturates = _take_operation(op, op.name), op.flag("sat")
    second_name = op.choice(_SECOND_OPERATIONS)
    second = _SECOND_OPERATIONS.get(second_name)
    target, a, b, *c = op.operands(4 if second or op.operand_count > 3 else 3)
    x, y = _read_part(op, a, a_kind), _read_part(op, b, b_kind)
    register, start, bits = _one_part(op, target)
    if bits < 32 and (saturates or (start, bits) == (16, 16)):
        raise _unreliable(op, "a merge into .h1 or with .sat")
    is_one_type = result_kind == a_kind == b_kind
    if second_name in ("min", "max") and not (is_one_type and op.name in ("vabsdiff", "vmin", "vmax")):
        raise _unreliable(op, f"the second operation .{second_name}")
    can_pass_32_bits = op.name == "vadd" or (op.name in ("vsub", "vabsdiff") and a_kind != b_kind)
    if saturates and result_kind == "u32" and can_pass_32_bits:
        raise _unreliable(op, "saturation to .u32")
    result = operation(x, y)
    if saturates:
        result = result.clamped(*ElementType(result_kind, bits).limits)
    if c:
        other = read(op, c[0], result_kind)
        result = second(result, other.widened()) if second else _replace(other, start, bits, result.low)
    write(op, register, "u32", result)


@opcode("vmad")
def video_multiply_add(op: Builder) -> None:
    _, a_kind, b_kind = _take_types(op)
    plus_one, saturates = op.flag("po"), op.flag("sat")
    shift = int(op.choice(("shr7", "shr15"), "shr0").removeprefix("shr"))
    target, *operands = op.operands(4)
    negates_a, negates_b, negates_c = (isinstance(each, Name) and each.sign == "-" for each in operands)
    a, b, c = (each._replace(sign="") if isinstance(each, Name) else each for each in operands)
    negates_product = negates_a != negates_b
    kind = "s32" if "s32" in (a_kind, b_kind) or negates_product or negates_c else "u32"
    product, addend = _read_part(op, a, a_kind) * _read_part(op, b, b_kind), _read_part(op, c, kind)
    factors = ((a_kind, _one_part(op, a)[2]), (b_kind, _one_part(op, b)[2]))
    if (saturates or shift) and (kind == "u32" or ("u32", 32) in factors):
        raise _unreliable(op, "saturation or a shift with a whole .u32 operand")
    total = (-product if negates_product else product) + (-addend if negates_c else addend) + plus_one
    result = total >> shift
    write(op, target, "u32", result.clamped(*ElementType(kind, 32).limits) if saturates else result)


@opcode(*(f"{name}{count}" for name in (*_OPERATIONS, "vset") for count in (2, 4)))
def simd_video(op: Builder) -> None:
    """The results are added to the third operand, or replace its parts."""
    count = int(op.name[-1])
    bits = 32 // count
    result_kind, a_kind, b_kind = _take_types(op)
    operation, saturates, adds = _take_operation(op, op.name[:-1]), op.flag("sat"), op.flag("add")
    target, a, b, c = op.operands(4)
    target, written = _parts(op, target, range(count), count)
    a, a_parts = _parts(op, a, range(count), 2 * count)
    b, b_parts = _parts(op, b, range(count, 2 * count), 2 * count)
    if not len(a_parts) == len(b_parts) == count:
        raise op.malformed(f"must select {count} parts of each operand")
    *sources, total = (read(op, each, "u32") for each in (a, b, c))
    for place in written:
        x, y = (
            _extract(sources[parts[place] // count], parts[place] % count * bits, bits, kind).signed()
            for parts, kind in ((a_parts, a_kind), (b_parts, b_kind))
        )
        result = operation(x, y)
        if saturates:
            result = result.clamped(*ElementType(result_kind, bits).limits)
        total = total + result if adds else _replace(total, place * bits, bits, result)
    write(op, target, "u32", total)


def _unreliable(op: Builder, part: str) -> NotImplementedPtx:
    return NotImplementedPtx(
        f"fragprobe does not implement {part} in {op.statement.opcode}, "
        "because a GPU does not give the result that the PTX ISA defines."
    )


def _take_types(op: Builder) -> tuple[str, str, str]:
    """Of the result and of the first two operands."""
    result = "u32" if op.name.startswith("vset") else op.take_type(_TYPES)
    return result, op.take_type(_TYPES), op.take_type(_TYPES)


def _take_operation(op: Builder, name: str) -> Formula:
    if name == "vset":
        compare = COMPARISONS[op.require(COMPARISONS)]
        return lambda a, b: choose(compare(a, b), a.like(1), 0)
    if name in ("vshl", "vshr"):
        shift: Formula = operator.lshift if name == "vshl" else operator.rshift
        wraps = op.require(("wrap", "clamp")) == "wrap"
        # The ISA's intermediate result has 34 bits.
        return lambda a, b: shift(a, b & 31 if wraps else b.min(32)) << 30 >> 30
    return _OPERATIONS[name]


def _split(op: Builder, operand: Operand) -> tuple[Operand, str]:
    """The register, and what follows its dot."""
    if not isinstance(operand, Name) or "." not in operand.text:
        return operand, ""
    register, _, selector = operand.text.partition(".")
    if not re.fullmatch(r"[bh][0-7]{1,4}", selector):
        raise op.malformed(f"cannot select .{selector:.20} of a register")
    return operand._replace(text=register), selector


def _one_part(op: Builder, operand: Operand) -> tuple[Operand, int, int]:
    """The register, and the first bit and the width of the part."""
    register, selector = _split(op, operand)
    if not selector:
        return register, 0, 32
    bits = _PART_BITS[selector[0]]
    if len(selector) != 2 or int(selector[1]) * bits >= 32:
        raise op.malformed(f"cannot select .{selector} of a register")
    return register, int(selector[1]) * bits, bits


def _parts(op: Builder, operand: Operand, default: range, available: int) -> tuple[Operand, list[int]]:
    """The register, and the numbers of the parts, starting with the one written last."""
    register, selector = _split(op, operand)
    parts = [int(digit) for digit in reversed(selector[1:])] or list(default)
    if max(parts) >= available:
        raise op.malformed(f"cannot select .{selector} of a register")
    return register, parts


def _read_part(op: Builder, operand: Operand, kind: str) -> Bits:
    """As a signed integer of two words, which has room for every intermediate result."""
    register, start, bits = _one_part(op, operand)
    return _extract(read(op, register, "u32"), start, bits, kind).widened().signed()


def _extract(word: Bits, start: int, bits: int, kind: str) -> Bits:
    return word.signed(kind == "s32").field(start, bits)


def _replace(word: Bits, start: int, bits: int, part: Bits) -> Bits:
    mask = (1 << bits) - 1 << start
    return word & ~mask | part << start & mask
