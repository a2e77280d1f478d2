"""Moves, selects, logic, shifts and bit counts. Most keep track of single undefined bits."""

import numpy as np

from fragprobe.sass.errors import Unsupported
from fragprobe.sass.integer import width_of
from fragprobe.sass.listing import FILES, Instruction, Operand
from fragprobe.sass.machine import PARTS, Machine
from fragprobe.sass.opcodes import opcode
from fragprobe.sass.values import Array, Value, choose, constant, derived, join, logic, multiply, ones


@opcode("MOV", "64?", "vv")
def move(m: Machine, i: Instruction) -> None:
    m.write(i.values[0], m.read(i.values[1], width_of(i)), width_of(i))


def _float_bits(m: Machine, operand: Operand) -> Value:
    value = m.read_part(operand, 32).field(0, 31 if operand.absolute else 32)
    return Value(value.bits ^ (operand.sign == "-") << 31, value.undefined)


@opcode("SEL", "64?", "vvvp")
@opcode("FSEL", "", "vvvp")
def select(m: Machine, i: Instruction) -> None:
    width, condition = width_of(i), m.read(i.predicates[0])
    a, b = (_float_bits(m, x) if "FSEL" in i.name else m.read(x, width) for x in i.values[1:])
    a, b = m.divisions.instead_of(b, a, width), m.divisions.instead_of(a, b, width)
    m.write(i.values[0], choose(condition.bits, a, b).spoil(condition), width)


@opcode("LOP3", "LUT", "p?vvvvvp")
def logic_on_words(m: Machine, i: Instruction) -> None:
    d, *sources, table = i.values
    result = logic(table.number, *map(m.read, sources)).field(0, 32)
    if i.shape[0] == "p":
        nonzero = derived(result.bits != 0, result)
        m.write(i.predicates[0], logic(0xFC, nonzero, m.read(i.predicates[1]), constant(0)))
    m.write(d, result)


@opcode("SHF", "L|R W? U32|S32|U64|S64 HI?", "vvvv")
def funnel_shift(m: Machine, i: Instruction) -> None:
    low, count, high = map(m.read, i.values[1:])
    width = width_of(i)
    count = count.map(lambda x: x % width) if "W" in i.modifiers else count
    by = np.minimum(count.bits, width)

    def shift(x: Array) -> Array:
        if i.modifiers[0] == "L":
            return x << by
        if "S32" in i.modifiers or "S64" in i.modifiers:
            return (x.view(np.int64) >> by.view(np.int64)).view(np.uint64)
        return x >> by

    m.write(i.values[0], join(low, high).map(shift).field(32 * ("HI" in i.modifiers), 32).spoil(count))


@opcode("PRMT", "", "vvvv")
def permute_bytes(m: Machine, i: Instruction) -> None:
    low, selector, high = map(m.read, i.values[1:])

    def permute(x: Array) -> Array:
        result = constant(0).bits
        for position in range(4):
            nibble = selector.bits >> 4 * position
            byte = x >> (nibble & 7) * 8 & 0xFF
            result = result | np.where(nibble & 8, (byte >> 7) * 0xFF, byte) << 8 * position
        return result

    m.write(i.values[0], join(low, high).map(permute).spoil(selector.field(0, 16)))


def _count(m: Machine, i: Instruction, operand: Operand) -> Value:
    """A bit position or length: W wraps it, and otherwise it stops at 32."""
    count = m.read(operand)
    return count.field(0, 5) if "W" in i.modifiers else derived(np.minimum(count.bits, 32), count)


@opcode("BMSK", "W?", "vvv")
def bit_mask(m: Machine, i: Instruction) -> None:
    start, length = (_count(m, i, x) for x in i.values[1:])
    m.write(i.values[0], derived((1 << length.bits) - 1 << start.bits, start, length))


@opcode("SGXT", "W? U32?", "vvv")
def extend(m: Machine, i: Instruction) -> None:
    length = _count(m, i, i.values[2])
    kind, rest = np.uint64 if "U32" in i.modifiers else np.int64, 64 - length.bits
    result = m.read(i.values[1]).map(lambda x: ((x << rest).view(kind) >> rest.view(kind)).view(np.uint64))
    m.write(i.values[0], result.spoil(length))


def _spread(x: Array) -> Array:
    """The 32 bits of each word, lowest first."""
    return np.unpackbits(x.astype("<u4").view(np.uint8), bitorder="little").reshape(-1, 32)


@opcode("POPC", "", "vv")
def count_ones(m: Machine, i: Instruction) -> None:
    a = m.read(i.values[1])
    m.write(i.values[0], derived(_spread(a.bits).sum(axis=1), a))


@opcode("BREV", "", "vv")
def reverse(m: Machine, i: Instruction) -> None:
    m.write(
        i.values[0], m.read(i.values[1]).map(lambda x: np.packbits(_spread(x)).view(">u4").astype(np.uint64))
    )


@opcode("FLO", "U32? SH?", "vv")
def find_leading_one(m: Machine, i: Instruction) -> None:
    a = m.read(i.values[1])
    bits = a.bits if "U32" in i.modifiers else np.where(a.bits >> 31, a.bits ^ ones(32), a.bits)
    position = np.frexp(bits.astype(np.float64))[1] - 1
    m.write(i.values[0], derived(np.where(bits, 31 - position, -1) if "SH" in i.modifiers else position, a))


@opcode("PLOP3", "LUT", "pp[pv]{3}vv")
def logic_on_predicates(m: Machine, i: Instruction) -> None:
    d, unused, *sources, table, _ = i.operands
    m.discard(unused)
    bits = [m.read(x.plain()).field(31, 1) if x.suffix == "SIGN" else m.read(x) for x in sources]
    m.write(d, logic(table.number, *bits))


def _predicates(register: Operand, mask: Operand) -> list[tuple[int, Operand]]:
    """The predicates that a mask picks out of PR or UPR, each with its bit."""
    if register.name not in ("PR", "UPR") or mask.kind != "integer":
        raise Unsupported("unknown operands")
    first = FILES[register.name[:-1]]
    return [(n, Operand("predicate", first + n)) for n in range(7) if mask.number >> n & 1]


@opcode("P2R P2UR", "B1|B2|B3?", "vsvv")
def save_predicates(m: Machine, i: Instruction) -> None:
    d, register, rest, mask = i.values
    value, start = m.read(rest), PARTS["".join(i.modifiers)]
    for n, predicate in _predicates(register, mask):
        bit = constant(1 << start + n)
        value = logic(0xCA, bit, multiply(m.read(predicate), bit), value)
    m.write(d, value)


@opcode("R2P R2UP", "", "svv")
def restore_predicates(m: Machine, i: Instruction) -> None:
    register, source, mask = i.values
    for n, predicate in _predicates(register, mask):
        m.write(predicate, m.read_part(source, 8).field(n, 1))
