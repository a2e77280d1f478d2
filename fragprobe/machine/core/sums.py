"""The ways in which a GPU rounds a sum of products, bit for bit. `machine/rounding_rules.py` picks one."""

from typing import Annotated

from fragprobe.ir.arithmetic import Mode
from fragprobe.machine.c import ON_STACK, Bytes, Doubles, Floats, f32
from fragprobe.machine.core.doubles import with_nan_of
from fragprobe.machine.core.halves import from_f16, to_f16
from fragprobe.machine.core.native import (
    bits_of,
    bits_of_double,
    double_of,
    fma,
    inlined,
    memset,
    rint,
    set_rounding,
    trunc,
)
from fragprobe.machine.records.matrix import Bench, Method, Plan, Role

_MOST_COLUMNS = 256
_NO_EXPONENT = -1000
_LEAST_F32_EXPONENT, _LEAST_F16_EXPONENT, _F16_FRACTION = -126, -14, 10
_LOWEST_F32_BIT, _LOWEST_F16_BIT = -158, -46
"""By accumulator: however small the terms are, nothing below this power of two is kept."""
_PAST_ALL_EXPONENTS = 300


@inlined
def part_of(bench: Bench, plan: Plan, role: int, part: int) -> Floats:
    return (bench.staged + role).values + part * plan.operands[role].part_step


@inlined
def row_of_b(bench: Bench, plan: Plan, row: int, k: int) -> int:
    """The one that an element of A meets. A's rows are counted through all parts."""
    if plan.group_size == 0:
        return k
    quarter = Bytes((bench.staged + Role.METADATA).values)[row * plan.k + k]
    return plan.group_starts[k] + quarter * plan.group_size // 4


def add_by_rule(bench: Bench, plan: Plan, c: Floats) -> None:
    """Add A x B to C, a row at a time."""
    if plan.method == Method.DOUBLES:
        set_rounding(plan.rounding & Mode.TOWARDS_ZERO, plan.rounding & Mode.DOWN, plan.rounding & Mode.UP)
        _add_doubles(plan, Doubles(bench.staged.values), Doubles((bench.staged + Role.B).values), Doubles(c))
        set_rounding(0, 0, 0)
        return
    for row in range(plan.parts * plan.m):
        a = part_of(bench, plan, Role.A, row // plan.m) + row % plan.m * plan.k
        b = part_of(bench, plan, Role.B, row // plan.m)
        if plan.method == Method.SINGLES:
            _add_singles(plan, a, b, c + row * plan.n)
        elif plan.adds_c_last:
            products: Annotated[Floats, _MOST_COLUMNS] = ON_STACK
            memset(products, 0, 4 * plan.n)
            _add_aligned(bench, plan, row, a, b, products)
            for column in range(plan.n):
                c[row * plan.n + column] += products[column]
        else:
            _add_aligned(bench, plan, row, a, b, c + row * plan.n)


def _add_doubles(plan: Plan, a: Doubles, b: Doubles, c: Doubles) -> None:
    """One fused multiply-add for each k."""
    for row in range(plan.m):
        for k in range(plan.k):
            for column in range(plan.n):
                x, y, z = a[row * plan.k + k], b[k * plan.n + column], c[row * plan.n + column]
                c[row * plan.n + column] = double_of(with_nan_of(fma(x, y, z), y, z, x))


def _add_singles(plan: Plan, a: Floats, b: Floats, c: Floats) -> None:
    """Four exact products, in ordinary f32 arithmetic."""
    n = plan.n
    for column in range(n):
        first, second = f32(a[0] * b[column]), f32(a[1] * b[n + column])
        third, fourth = f32(a[2] * b[2 * n + column]), f32(a[3] * b[3 * n + column])
        if plan.adds_halves:
            c[column] = c[column] + (first + second) + (third + fourth)
        else:
            c[column] = f32(0) + first + second + third + fourth + c[column]


def _add_aligned(bench: Bench, plan: Plan, row: int, a: Floats, b: Floats, c: Floats) -> None:
    """The tensor cores' own rule, as published by Khattak and Mikaitis, and in MMA-Sim.

    Take a group of exact products and the accumulator, align all to the largest exponent, cut each off
    after some bits, and add. Round towards zero for f32, or to nearest for f16. That is the accumulator of
    the next group.
    """
    n = plan.n
    least_of_a, least_of_b = plan.least_exponents[0], plan.least_exponents[1]
    least: int = _LEAST_F16_EXPONENT if plan.adds_halves else _LEAST_F32_EXPONENT
    floor: int = plan.kept_bits + (_LOWEST_F16_BIT if plan.adds_halves else _LOWEST_F32_BIT)
    largest: Annotated[Floats, _MOST_COLUMNS] = ON_STACK
    scales: Annotated[Doubles, _MOST_COLUMNS] = ON_STACK
    totals: Annotated[Doubles, _MOST_COLUMNS] = ON_STACK
    for group in range((plan.k + plan.terms - 1) // plan.terms):
        first, end = group * plan.terms, min((group + 1) * plan.terms, plan.k)
        for column in range(n):
            largest[column] = max(_exponent(c[column], least), f32(floor))
        for k in range(first, end):  # a product is not normalised, so its exponent is the sum of its factors'
            of_a, met = _exponent(a[k], least_of_a), b + n * row_of_b(bench, plan, row, k)
            for column in range(n):
                largest[column] = max(largest[column], of_a + _exponent(met[column], least_of_b))
        for column in range(n):
            scales[column] = _power(plan.kept_bits - int(largest[column]))
            totals[column] = trunc(c[column] * scales[column])
        for k in range(first, end):
            factor, met = float(a[k]), b + n * row_of_b(bench, plan, row, k)
            for column in range(n):
                totals[column] += trunc(factor * met[column] * scales[column])
        for column in range(n):  # a zero is always positive
            c[column] = _rounded(plan, totals[column] / scales[column], least) + f32(0)


@inlined
def _exponent(number: f32, least: f32) -> f32:
    """As it is stored, so a subnormal number has that of the least normal one. A zero does not count."""
    stored = f32(bits_of(number) >> 23 & 0xFF) - f32(127)
    return max(stored, least) if number != 0 else f32(_NO_EXPONENT)


@inlined
def _power(exponent: int) -> float:
    return double_of(exponent + 1023 << 52)


@inlined
def _rounded(plan: Plan, total: float, least: int) -> f32:
    exponent = max(least, min(int(bits_of_double(total) >> 52 & 0x7FF) - 1023, _PAST_ALL_EXPONENTS))
    if plan.adds_halves:
        unit = _power(exponent - _F16_FRACTION)
        return from_f16(to_f16(f32(rint(total / unit) * unit)))
    unit = _power(exponent - plan.result_bits)
    return f32(trunc(total / unit) * unit)  # which still overflows to infinity
