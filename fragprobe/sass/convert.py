"""Conversions between number formats, and packing of the results."""

import re

import numpy as np

from fragprobe.sass.errors import Unsupported
from fragprobe.sass.floats import ROUNDING, read_real, real, rounded
from fragprobe.sass.formats import F16, F32, FORMATS, Exact, Format, exact_sum
from fragprobe.sass.listing import Instruction
from fragprobe.sass.machine import Machine
from fragprobe.sass.opcodes import opcode
from fragprobe.sass.values import Array, Value, derived, join, ones, signed

INTEGER = "U4|S4|U8|S8|U16|S16|U32|S32|U64|S64"
TO_WHOLE = {"TRUNC": np.trunc, "FLOOR": np.floor, "CEIL": np.ceil}
WHOLE = "TRUNC|FLOOR|CEIL?"
EIGHT = "E4M3|E5M2"
SMALL = f"{EIGHT}|E3M2|E2M3|E2M1"


def _formats(i: Instruction) -> list[Format]:
    """The floating-point formats named, destination first."""
    return [FORMATS[name] for name in i.modifiers if name in FORMATS]


def _room(form: Format) -> int:
    """The bits that each of a pair takes. A six-bit number has a byte."""
    return 8 if form.width == 6 else form.width


def _integer(i: Instruction) -> tuple[bool, int]:
    """Whether the first integer type named is signed, and its width."""
    name = next((name for name in i.modifiers if re.fullmatch(INTEGER, name)), "S32")
    return name[0] == "S", int(name[1:])


def _whole(i: Instruction, x: Array) -> Array:
    result: Array = next((TO_WHOLE[name] for name in i.modifiers if name in TO_WHOLE), np.rint)(x)
    return result


def _saturated(i: Instruction, x: Array, source: Value) -> Value:
    """Whole numbers, clamped to the destination's type and extended to 64 bits."""
    is_signed, width = _integer(i)
    least, past = -is_signed << width - 1, 1 << width - is_signed
    bits = np.maximum(x, float(least)).astype(np.int64 if is_signed else np.uint64).view(np.uint64)
    bits = np.where(x >= float(past), np.uint64(past - 1), bits)
    nan = 0 if "NTZ" in i.modifiers else 1 << width - 1
    return derived(np.where(np.isnan(x), np.uint64(nan), bits), source)


@opcode("I2F", f"F16|BF16|F64? {INTEGER}? {ROUNDING}", "vv")
@opcode("I2FP", f"F32 U32|S32 {ROUNDING}", "vv")
def integer_to_float(m: Machine, i: Instruction) -> None:
    (is_signed, width), form = _integer(i), [*_formats(i), F32][0]
    if i.values[1].sign or i.values[1].absolute:
        raise Unsupported("unknown operand modifier")
    source = m.read_part(i.values[1], width)
    n = signed(source.bits, width) if is_signed else source.bits
    exact = exact_sum((n >> 32) * 2.0**32, (n & ones(32)).astype(np.float64), "RN")
    m.write(i.values[0], rounded(i, exact, form).spoil(source), form.width)


@opcode("F2I", f"FTZ? {INTEGER}? F16|BF16|F64? {WHOLE} NTZ?", "vv")
def float_to_integer(m: Machine, i: Instruction) -> None:
    x, source = read_real(m, i, i.values[1], [*_formats(i), F32][0])
    m.write(i.values[0], _saturated(i, _whole(i, x), source), _integer(i)[1])


@opcode("FRND", f"F16|F64? FTZ? {WHOLE}", "vv")
def round_to_whole(m: Machine, i: Instruction) -> None:
    form = [*_formats(i), F32][0]
    a = read_real(m, i, i.values[1], form)
    m.write(i.values[0], rounded(i, Exact(_whole(i, a.x)), form, a), form.width)


@opcode("F2F", f"F16|BF16|F32|F64 F16|BF16|F32|F64 {ROUNDING}", "vv")
def float_to_float(m: Machine, i: Instruction) -> None:
    target, source = _formats(i)
    a = read_real(m, i, i.values[1], source)
    m.write(i.values[0], rounded(i, Exact(a.x), target, a), target.width)


@opcode("F2FP", "SATFINITE? RELU? F16|BF16? F32? PACK_AB RZ?", "vvv")
@opcode("F2FP", f"SATFINITE RELU? {SMALL} F32 PACK_AB_MERGE_C", "vvvv")
def pack_floats(m: Machine, i: Instruction) -> None:
    """The first source goes above the second. Any third gives the upper half of the word."""
    form = next((form for form in _formats(i) if form is not F32), F16)
    high, low = (rounded(i, Exact(a.x), form, a) for a in (read_real(m, i, x, F32) for x in i.values[1:3]))
    _write_pair(m, i, low, high, _room(form))


@opcode("F2FP", f"F16 {SMALL} UNPACK_B", "vv")
@opcode("F2FP", f"SATFINITE RELU? {EIGHT} F16 UNPACK_B_MERGE_C", "vvv")
def convert_pair(m: Machine, i: Instruction) -> None:
    target, source = _formats(i)
    pair = m.read_part(i.values[1], 2 * _room(source))
    parts = (real(i, i.values[1], pair.field(at, source.width), source) for at in (0, _room(source)))
    low, high = (rounded(i, Exact(a.x), target, a) for a in parts)
    _write_pair(m, i, low, high, target.width)


@opcode("F2FP", "SATFINITE? RELU? TF32 F32 PACK_B RZ?", "vv")
def to_tf32(m: Machine, i: Instruction) -> None:
    a, form = read_real(m, i, i.values[1], F32), FORMATS["TF32"]
    m.write(i.values[0], rounded(i, Exact(a.x), form, a).map(lambda x: x << 32 - form.width))


def _write_pair(m: Machine, i: Instruction, low: Value, high: Value, width: int) -> None:
    pair = join(low, high.field(0, width), width)
    if width < 16:
        rest = i.values[-1]  # beside a pair of nibbles, the listing notes that 24 bits of it are kept
        pair = join(pair, m.read(rest.plain() if (width, rest.suffix) == (4, "24") else rest), 2 * width)
    m.write(i.values[0], pair)


@opcode("F2IP", "U8|S8 F32 TRUNC? NTZ", "vvvv")
def pack_floats_as_integers(m: Machine, i: Instruction) -> None:
    sources = (read_real(m, i, x, F32) for x in i.values[1:3])
    high, low = (_saturated(i, _whole(i, x), source) for x, source in sources)
    _write_pair(m, i, low, high, 8)


@opcode("I2I", "U8|S8|U16|S16 S32 SAT", "vv")
@opcode("I2IP", "U4|S4|U8|S8 S32 SAT", "vvvv")
def narrow_integers(m: Machine, i: Instruction) -> None:
    high, *low = (_saturated(i, signed(a.bits, 32).astype(np.float64), a) for a in map(m.read, i.values[1:3]))
    if low:
        _write_pair(m, i, low[0], high, _integer(i)[1])
    else:
        m.write(i.values[0], high)
