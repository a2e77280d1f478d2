"""Arithmetic and comparisons on floats and doubles."""

import math
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

import numpy as np

from fragprobe.sass.division import divides_integers
from fragprobe.sass.formats import F32, F64, ROUNDINGS, Exact, Format, exact_sum
from fragprobe.sass.integer import COMPARISONS, combine, set_predicates
from fragprobe.sass.listing import Instruction, Operand
from fragprobe.sass.machine import Machine
from fragprobe.sass.opcodes import opcode
from fragprobe.sass.values import Array, Value, choose, constant, derived, join, ones

ROUNDING = "RZ|RM|RP?"
TEST = "LT|LE|GT|GE|EQ|NE|LTU|LEU|GTU|GEU|EQU|NEU|NUM|NAN"
SCALES = {"D8": 1 / 8, "D4": 1 / 4, "D2": 1 / 2, "M2": 2, "M4": 4, "M8": 8}


class Real(NamedTuple):
    x: Array  # as doubles, which hold every other format exactly
    source: Value


def real(i: Instruction, operand: Operand, bits: Value, form: Format) -> Real:
    """The number in `bits`, under the operand's sign and the instruction's flushing."""
    x = form.decode(bits.bits)
    x = form.flush(x) if "FTZ" in i.modifiers else x
    x = np.abs(x) if operand.absolute else x
    return Real(-x if operand.sign == "-" else x, bits)


def read_real(m: Machine, i: Instruction, operand: Operand, form: Format) -> Real:
    return real(i, operand, m.read_part(operand, form.width), form)


def rounding_of(i: Instruction) -> str:
    return next((name for name in i.modifiers if name in ROUNDINGS), "RN")


def rounded(i: Instruction, result: Exact, form: Format, *sources: Real) -> Value:
    """A result's bits, under the instruction's rounding, clamping and flushing."""
    x, rest = result
    if "SAT" in i.modifiers:
        result = Exact(np.where(x > 0, np.minimum(x, 1), 0), np.where((x > 1) | (x <= 0), 0, rest))
    if "RELU" in i.modifiers:
        result = Exact(np.where(x <= 0, 0, x), np.where(x <= 0, 0, rest))
    bits = form.encode(result, rounding_of(i), finite="SATFINITE" in i.modifiers)
    if "SAT" in i.modifiers:
        bits = np.minimum(bits, form.encode(Exact(np.ones(1))))
    if "FTZ" in i.modifiers:
        bits = form.encode(Exact(form.flush(form.decode(bits))))
    return derived(bits, *(source.source for source in sources))


def arithmetic(i: Instruction, form: Format, sources: list[Real]) -> Value:
    """A sum, a product, or both fused. A double holds the product of any two narrower numbers."""
    x, y, *z = (source.x for source in sources)
    if "ADD" in i.name:
        result = exact_sum(x, y, rounding_of(i))
    elif form is F64:
        result = Exact(*np.vectorize(_fused_doubles, otypes="dd")(x, y, z[0] if z else -0.0))
    elif z:
        result = exact_sum(x * y, z[0], rounding_of(i))
    else:
        result = Exact(x * y * next((SCALES[name] for name in i.modifiers if name in SCALES), 1))
    return rounded(i, result, form, *sources)


def _fused_doubles(x: float, y: float, z: float) -> tuple[float, float]:
    if not (math.isfinite(x) and math.isfinite(y)):
        return x * y + z, 0
    if not math.isfinite(z):
        return z, 0
    exact = Fraction(x) * Fraction(y) + Fraction(z)
    try:
        nearest = float(exact) if exact else x * y + z
    except OverflowError:
        nearest = math.inf if exact > 0 else -math.inf
    return nearest, (exact > nearest) - (exact < nearest)


def _format(i: Instruction) -> Format:
    return F64 if i.name.startswith("D") else F32


@opcode("FADD", f"FTZ? {ROUNDING} SAT?", "vvv")
@opcode("FMUL", f"FTZ? {'|'.join(SCALES)}? {ROUNDING} SAT?", "vvv")
@opcode("FFMA", f"FTZ? {ROUNDING} SAT?", "vvvv")
@opcode("DADD DMUL", ROUNDING, "vvv")
@opcode("DFMA", ROUNDING, "vvvv")
def calculate(m: Machine, i: Instruction) -> None:
    form = _format(i)
    if form is F64 and "ADD" not in i.name:
        m.steps += m.count / 2  # these are exact fractions, a thread at a time
    m.write(i.values[0], arithmetic(i, form, [read_real(m, i, x, form) for x in i.values[1:]]), form.width)


def _first_wins(x: Array, y: Array, least: Array) -> Array:
    """Whether x is the minimum (or maximum), where -0 is less than +0 and a NaN always loses."""
    less = (x < y) | ((x == y) & np.signbit(x))
    wins: Array = np.isnan(y) | (~np.isnan(x) & (less == least))
    return wins


def extreme(i: Instruction, form: Format, sources: list[Real], least: Value) -> Value:
    def pick(x: Array, y: Array) -> Array:
        winner = np.where(_first_wins(x, y, least.bits != 0), x, y)
        return np.where(np.isnan(x) | np.isnan(y), np.nan, winner) if "NAN" in i.modifiers else winner

    return rounded(i, Exact(reduce(pick, [source.x for source in sources])), form, *sources).spoil(least)


@opcode("FMNMX", "FTZ? NAN?", "vvvp")
@opcode("FMNMX3", "FTZ? NAN?", "vvvvp")
def minimum_or_maximum(m: Machine, i: Instruction) -> None:
    sources = [read_real(m, i, x, F32) for x in i.values[1:]]
    m.write(i.values[0], extreme(i, F32, sources, m.read(i.predicates[0])))


def comparison(i: Instruction, a: Real, b: Real) -> Value:
    test = next(name for name in i.modifiers if name in TEST.split("|"))
    unordered = np.isnan(a.x) | np.isnan(b.x)
    if test in ("NAN", "NUM"):
        return derived(unordered == (test == "NAN"), a.source, b.source)
    return derived(
        np.where(unordered, test.endswith("U"), COMPARISONS[test[:2]](a.x, b.x)), a.source, b.source
    )


@opcode("FSETP", f"{TEST} FTZ? AND|OR|XOR", "ppvvp")
@opcode("DSETP", f"{TEST} AND|OR|XOR", "ppvvp")
def compare(m: Machine, i: Instruction) -> None:
    set_predicates(m, i, comparison(i, *(read_real(m, i, x, _format(i)) for x in i.values)))


@opcode("DSETP", "MIN|MAX AND", "ppvvp")
def compare_for_extreme(m: Machine, i: Instruction) -> None:
    """The predicates say that the first source wins, and that both are NaN."""
    a, b = (read_real(m, i, x, F64) for x in i.values)
    facts = _first_wins(a.x, b.x, np.array("MIN" in i.modifiers)), np.isnan(a.x) & np.isnan(b.x)
    results = [combine(m, i, derived(fact, a.source, b.source), i.predicates[2]) for fact in facts]
    for predicate, result in zip(i.predicates[:2], results, strict=True):
        m.write(predicate, result)


def truth(m: Machine, i: Instruction, result: Value, form: Format) -> Value:
    """A comparison's result as 1.0 (with BF) or as all ones."""
    holds = combine(m, i, result, i.predicates[0])
    true = Value(form.encode(Exact(np.ones(1)))) if "BF" in i.modifiers else constant(ones(form.width))
    return choose(holds.bits, true, constant(0)).spoil(holds)


@opcode("FSET", f"BF {TEST} FTZ? AND|OR|XOR", "vvvp")
def compare_to_number(m: Machine, i: Instruction) -> None:
    m.write(i.values[0], truth(m, i, comparison(i, *(read_real(m, i, x, F32) for x in i.values[1:])), F32))


@opcode("MUFU", "RCP|RSQ|RCP64H|RSQ64H", "vv")
def reciprocal(m: Machine, i: Instruction) -> None:
    """Correctly rounded, where a GPU may be a last bit off. Divisions and square roots refine that away."""
    d, source = i.values
    form = F64 if i.name.endswith("64H") else F32
    bits = m.read_part(source, 32)
    a = real(i, source, join(constant(0), bits) if form is F64 else bits, form)
    x = form.flush(a.x)
    exact = 1 / (np.sqrt(x) if "RSQ" in i.name else x)
    result = derived(form.encode(Exact(form.flush(exact))) >> form.width - 32, bits)
    zero = m.active & (x == 0) & (bits.undefined == 0)
    if zero.any() and divides_integers(m.code, m.pc):
        m.blame("division by zero", zero)
        m.divisions.record(zero)
        result = result.undefine(zero)
    m.write(d, result)


@opcode("FCHK", "", "pvv")
def check_division(m: Machine, i: Instruction) -> None:
    """Asks whether a division needs the careful subroutine. That one is right for all inputs."""
    m.write(i.predicates[0], constant(1))
