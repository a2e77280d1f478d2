"""Integer arithmetic and comparisons."""

import operator
from dataclasses import replace
from functools import reduce

import numpy as np

from fragprobe.sass.listing import Instruction, Operand
from fragprobe.sass.machine import Machine
from fragprobe.sass.opcodes import opcode
from fragprobe.sass.values import Array, Value, add, constant, derived, join, logic, multiply, signed

COMPARISONS = {name.upper(): getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq", "ne")}
COMBINATIONS = {"AND": 0xC0, "OR": 0xFC, "XOR": 0x3C}


def width_of(i: Instruction) -> int:
    return 64 if {"64", "U64", "S64"}.intersection(i.modifiers) else 32


def _numbers(i: Instruction, value: Value) -> Array:
    unsigned = "U32" in i.modifiers or "U64" in i.modifiers
    return value.bits if unsigned else signed(value.bits, width_of(i))


def _carries(i: Instruction) -> tuple[tuple[Operand, ...], tuple[Operand, ...]]:
    """The predicates that follow the destination take carries out; those at the end bring them in."""
    count = i.shape.index("v", 1) - 1
    return i.predicates[:count], i.predicates[count:]


def _sum(m: Machine, i: Instruction, terms: list[Value]) -> None:
    outs, ins = _carries(i)
    total = reduce(add, terms + [m.read(carry) for carry in ins])
    m.write(i.values[0], total)
    # Three terms can carry twice. The two predicates are only ever added up again.
    for count, out in enumerate(outs):
        carried = total.field(32, 2)
        m.write(out, derived(carried.bits > count, carried))


@opcode("IADD3", "", "vp?p?vvv")
@opcode("IADD3", "X", "vp?p?vvvpp")
@opcode("IADD VIADD", "", "vp?vv")
@opcode("IADD", "X", "vp?vvp")
def add_words(m: Machine, i: Instruction) -> None:
    _sum(m, i, [m.read_term(term) for term in i.values[1:]])


@opcode("IADD", "64", "vvv")
@opcode("IADD3", "64", "v(pp)?vvv")
def add_pairs(m: Machine, i: Instruction) -> None:
    m.write(i.values[0], reduce(add, [m.read_term(term, 64) for term in i.values[1:]]), 64)


@opcode("IMAD", "MOV|SHL|IADD? U32?", "vvvv")
@opcode("IMAD", "U32? X", "vvvvp")
def multiply_add(m: Machine, i: Instruction) -> None:
    a, b, c = map(m.read_term, i.values[1:])
    _sum(m, i, [m.divisions.product(a, b), c])


@opcode("IMAD", "WIDE|HI U32?", "vp?vvv")
@opcode("IMAD", "WIDE|HI U32? X", "vp?vvvp")
def multiply_add_wide(m: Machine, i: Instruction) -> None:
    d, *factors, addend = i.values
    a, b = (m.read(x) if "U32" in i.modifiers else m.read(x).sign_extend(32) for x in factors)
    outs, ins = _carries(i)
    product, c = m.divisions.product(a, b), m.read_term(addend, 64)
    partial = add(product, c)
    total = reduce(add, map(m.read, ins), partial)
    if "HI" in i.modifiers:
        m.write(d, total.field(32, 32))
    else:
        m.write(d, total, 64)
    for out in outs:
        carry = (partial.bits < c.bits) | (total.bits < partial.bits)
        m.write(out, derived(carry | (c.bits == 0) if addend.sign == "-" else carry, total))


@opcode("LEA", "", "vp?vvv")
@opcode("LEA", "X", "vp?vvvp")
@opcode("LEA", "HI", "vp?vvvv")
@opcode("LEA", "HI X", "vp?vvvvp")
@opcode("LEA", "HI SX32", "vp?vvv")
@opcode("LEA", "HI X SX32", "vp?vvvp")
def shift_add(m: Machine, i: Instruction) -> None:
    _, a, b, *upper, count = i.values
    value = m.read(a.plain())
    value = join(value, m.read(upper[0])) if upper else value.sign_extend(32)
    value = value.map(lambda x: x << count.number).field(32 * ("HI" in i.modifiers), 32)
    # The first source's sign applies after the shift.
    terms = [value.invert(32), constant(a.sign == "-")] if a.sign else [value]
    _sum(m, i, [*terms, m.read_term(b)])


@opcode("IABS", "", "vv")
def absolute(m: Machine, i: Instruction) -> None:
    a = m.read(i.values[1])
    m.write(i.values[0], derived(np.abs(signed(a.bits, 32)), a))


def combine(m: Machine, i: Instruction, result: Value, other: Operand) -> Value:
    """A comparison's result, joined with a further predicate as the instruction's AND, OR or XOR says."""
    table = next(COMBINATIONS[name] for name in i.modifiers if name in COMBINATIONS)
    return logic(table, result, m.read(other), constant(0))


def set_predicates(m: Machine, i: Instruction, result: Value) -> None:
    holds, fails, other = i.predicates[:3]
    first, second = combine(m, i, result, other), combine(m, i, result.invert(1), other)
    m.write(holds, first)
    m.write(fails, second)


@opcode("ISETP", "LT|LE|GT|GE|EQ|NE U32|U64|S64? AND|OR|XOR", "ppvvp")
@opcode("ISETP", "LT|LE|GT|GE|EQ|NE U32? AND|OR|XOR EX", "ppvvpp")
def compare(m: Machine, i: Instruction) -> None:
    a, b = (m.read(x, width_of(i)) for x in i.values)
    result = derived(COMPARISONS[i.modifiers[0]](_numbers(i, a), _numbers(i, b)), a, b)
    if "EX" in i.modifiers:  # these are upper words: when they tie, the lower words decide
        lower = m.read(i.predicates[3])
        result = derived(np.where(a.bits == b.bits, lower.bits, result.bits), a, b, lower)
    set_predicates(m, i, result)


def _packed(i: Instruction) -> tuple[int, int]:
    """The width of the elements, and of the operands that hold them."""
    return (16, 32) if "16x2" in i.name else (width_of(i), width_of(i))


@opcode("VIADD", "16x2", "vvv")
def add_halves(m: Machine, i: Instruction) -> None:
    def half(term: Operand, at: int) -> Value:
        if term.sign == "-":
            return multiply(m.read(replace(term, sign="")).field(at, 16), constant(-1))
        return m.read(term).field(at, 16)

    low, high = (add(half(i.values[1], at), half(i.values[2], at)) for at in (0, 16))
    m.write(i.values[0], join(low, high, 16))


@opcode("IMNMX VIMNMX", "U32|S32|U16x2|S16x2? RELU?", "v(pp)?vvp")
@opcode("IMNMX", "U32|U64|S64?", "ppvvvpp")
@opcode("VIMNMX3 VIADDMNMX", "U32|S32|U16x2|S16x2? RELU?", "vvvvp")
def minimum_or_maximum(m: Machine, i: Instruction) -> None:
    element, width = _packed(i)
    outs = i.predicates[:2] if len(i.predicates) > 1 else ()
    least, *others = i.predicates[len(outs) :]
    for unused in (*outs, *others):
        m.discard(unused)
    read = m.read_term if "ADD" in i.name and element == width else m.read
    condition, words = m.read(least), [read(x, width) for x in i.values[1:]]
    results = []
    for at in range(0, width, element):
        parts = [word.field(at, element) for word in words]
        if "ADD" in i.name:
            parts = [add(parts[0], parts[1]).field(0, element), parts[2]]
        numbers = [part.bits if ".U" in i.name else signed(part.bits, element) for part in parts]
        result = np.where(condition.bits, reduce(np.minimum, numbers), reduce(np.maximum, numbers))
        results.append(derived(np.maximum(result, 0) if "RELU" in i.modifiers else result, *parts, condition))
    m.write(i.values[0], reduce(lambda low, high: join(low, high, element), results), width)


@opcode("VABSDIFF", "U32?", "vvvv")
def add_distance(m: Machine, i: Instruction) -> None:
    a, b, c = map(m.read, i.values[1:])
    x, y = _numbers(i, a), _numbers(i, b)
    m.write(i.values[0], add(derived(np.maximum(x, y) - np.minimum(x, y), a, b), c))


@opcode("IDP", "4A U8|S8 U8|S8", "vvvv")
@opcode("IDP", "2A LO|HI U16|S16 U8|S8", "vvvv")
def dot_product(m: Machine, i: Instruction) -> None:
    """Compilers also use it to pick and scale one byte."""

    def element(word: Value, kind: str, index: int) -> Value:
        width = int(kind[1:])
        part = word.field(index * width, width)
        return part.sign_extend(width) if kind[0] == "S" else part

    a, b, total = map(m.read, i.values[1:])
    for k in range(int(i.modifiers[0][0])):
        factors = element(a, i.modifiers[-2], k), element(b, i.modifiers[-1], k + 2 * ("HI" in i.modifiers))
        total = add(total, multiply(*factors))
    m.write(i.values[0], total)
