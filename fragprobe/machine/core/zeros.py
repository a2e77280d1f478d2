"""Find the garbage in a product that meets only zeros, as padding along k does if one operand's is zeroed.

That clears it in types that have no NaN and no infinity. In others, the finding has to say why it does not.
"""

from fragprobe.machine.c import Doubles, Floats, f32
from fragprobe.machine.core.native import inlined, memset
from fragprobe.machine.core.staging import take_room
from fragprobe.machine.core.sums import row_of_b
from fragprobe.machine.records.matrix import Bench, Format, Method, Operand, Plan, Role
from fragprobe.machine.records.program import TIMES_ZERO


def judge_zeros(bench: Bench, plan: Plan, a: Floats, b: Floats) -> None:
    """`a` and `b` are the factors. The bench has NaNs for their undefined elements in their place."""
    of_a, of_b = bench.staged.values, (bench.staged + Role.B).values
    rows, n, k = plan.operands[Role.A].elements // plan.k, plan.n, plan.k
    depth = plan.operands[Role.B].elements // n
    period = plan.operands[Role.B].part_step // n if plan.operands[Role.B].part_step else depth
    # For each k: whether A, and whether B, has anything but defined zeros there.
    in_a, in_b = take_room(bench, period), take_room(bench, period)
    memset(in_a, 0, period)
    memset(in_b, 0, period)
    for row in range(rows):
        for place in range(k):
            in_a[_met(bench, plan, row, place, period)] |= _counts(plan, a, of_a, row * k + place)
    for row in range(depth):
        for column in range(n):
            in_b[row % period] |= _counts(plan, b, of_b, row * n + column)
    floats = others = 0
    is_finite = _is_finite(plan.operands[Role.A])
    for row in range(rows):
        for place in range(k):
            if of_a[row * k + place] != 0:
                others += in_b[_met(bench, plan, row, place, period)]
                floats += not is_finite
                if is_finite and not in_b[_met(bench, plan, row, place, period)]:
                    of_a[row * k + place] = 0
    is_finite = _is_finite(plan.operands[Role.B])
    for place in range(depth * n):
        if of_b[place] != 0:
            others += in_a[place // n % period]
            floats += not is_finite
            if is_finite and not in_a[place // n % period]:
                of_b[place] = 0
    if floats or others:
        bench.origin = bench.origin & ~int(TIMES_ZERO) | TIMES_ZERO * (others == 0)


@inlined
def _met(bench: Bench, plan: Plan, row: int, k: int, period: int) -> int:
    return row_of_b(bench, plan, row, k) % period if plan.group_size else k


@inlined
def _counts(plan: Plan, values: Floats, marks: Floats, place: int) -> bool:
    value: float = Doubles(values)[place] if plan.method == Method.DOUBLES else float(values[place])
    return marks[place] != 0 or value != 0


def _is_finite(operand: Operand) -> bool:
    """Whether every code of its type is."""
    total: f32 = 0
    for code in range(1 << (operand.table.width or 8) if operand.format == Format.SMALL else 0):
        total += 0 * operand.numbers[code]
    return operand.format == Format.SMALL and total == 0
