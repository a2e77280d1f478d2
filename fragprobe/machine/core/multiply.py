"""D = A x B + C: the one routine behind every multiply of the tensor cores.

To follow undefined bits, the same multiply runs a second time, on NaNs where they are and zeros elsewhere.
"""

from typing import Annotated

from fragprobe.ir.codes import WARP
from fragprobe.ir.rules import Basic
from fragprobe.machine.c import NULL, ON_STACK, Bytes, Doubles, Floats, Shorts, Words, f32, i32, u32
from fragprobe.machine.core.halves import to_f16
from fragprobe.machine.core.lanes import source
from fragprobe.machine.core.native import bits_of, first_lane, float_of, inlined, is_rare, memcmp, memset
from fragprobe.machine.core.reports import ask
from fragprobe.machine.core.staging import decoded, hand_out, pick, stage_registers, take_room
from fragprobe.machine.core.sums import add_by_rule, part_of, row_of_b
from fragprobe.machine.core.tiles import add_in_fours, multiply_tiles
from fragprobe.machine.core.undefined import named_origin, require_defined
from fragprobe.machine.core.zeros import judge_zeros
from fragprobe.machine.records.matrix import ROLE_COUNT, Bench, Method, Plan, Role
from fragprobe.machine.records.program import CHOSEN, COMPUTED
from fragprobe.machine.records.reports import LONGEST_KEY, Topic
from fragprobe.machine.records.state import Worker

_NAN = 0x7FFF_FFFF
_LEAST_INTEGER, _GREATEST_INTEGER = -0x8000_0000, 0x7FFF_FFFF
_PRODUCTS_PER_STEP = 1024


@inlined
def find_plan(w: Worker) -> Plan:
    """For the first lane's values of the sources that select it."""
    key: Annotated[Words, LONGEST_KEY] = ON_STACK
    key[0] = w.op.number
    require_defined(w, 0, w.op.size, Basic.UNDEFINED_ADDRESS)
    for place in range(w.op.size):
        key[1 + place] = source(w, place)[first_lane(w.lanes)]
    return Plan(ask(w, Topic.MULTIPLY, key, 1 + w.op.size))


def multiply(w: Worker, bench: Bench, plan: Plan, addends: Words, results: Words) -> None:
    """All but C are staged. The last two are the holders' registers for C, or null for zeros, and for D."""
    w.budget -= plan.parts * plan.m * plan.n * plan.k // _PRODUCTS_PER_STEP
    count, c = plan.result_count, bench.staged + Role.C
    is_plain = addends != NULL and plan.has_plain_accumulator and bench.origin == 0
    if addends != NULL and not (is_plain and _can_add_in_place(bench, addends, results, count)):
        stage_registers(w, bench, c, addends, plan.operands[Role.C].count, plan.lanes)
        is_plain = is_plain and bench.origin == 0
    for role in range(ROLE_COUNT):
        staged = bench.staged + role
        if staged.bits != NULL and not (is_plain and role == Role.C):
            staged.values = decoded(bench, plan.operands[role], staged.bits)
    if plan.negates:
        a = bench.staged.values
        for place in range(plan.operands[Role.A].elements):
            a[place] = -a[place]
    if is_plain:
        _add_to_accumulators(bench, plan, results)
        return
    values = pick(bench, plan.result, _results(bench, plan))
    undefined: Bytes = NULL
    if is_rare(bench.origin != 0):
        bench.origin = named_origin(w, bench.origin) & ~int(CHOSEN) | COMPUTED
        undefined = pick(bench, plan.result, _undefined_results(bench, plan))
    hand_out(bench, results, count, values, undefined)


@inlined
def _can_add_in_place(bench: Bench, addends: Words, results: Words, count: int) -> bool:
    if addends != results and (addends[0] != results[0] or memcmp(addends, results, 4 * count) != 0):
        return False
    undefined: u32 = 0
    for number in range(bench.holder_count):
        holder = bench.holders + number
        flags, lanes = holder.warp.undefined_lanes + holder.base, holder.lanes
        for place in range(count):
            undefined |= flags[results[place]] & lanes
    return undefined == 0


@inlined
def _add_to_accumulators(bench: Bench, plan: Plan, results: Words) -> None:
    """C is in D's registers, unless it has been staged. One strip of sums at a time stays in the cache."""
    rows = plan.strip_rows
    room = Floats(take_room(bench, 4 * rows * plan.n)) if rows else _products(bench, plan)
    addends, offsets = Words((bench.staged + Role.C).bits), plan.result.offsets
    count = plan.result_count
    for number in range(bench.holder_count):
        holder = bench.holders + number
        lanes, registers = holder.lanes, holder.warp.registers + WARP * holder.base
        sums = Bytes(int(room) - 4 * number * rows * plan.n)
        if rows:
            a = part_of(bench, plan, Role.A, 0) + number * rows * plan.k
            multiply_tiles(room, a, part_of(bench, plan, Role.B, 0), rows, plan.n, plan.k, plan.k)
        for place in range(count):
            d = registers + WARP * results[place]
            c = d
            if addends != NULL:
                c = addends + WARP * (number * count + place)
                holder.warp.undefined_lanes[holder.base + results[place]] &= ~lanes
            add_in_fours(d, c, sums, offsets, lanes)
            offsets += WARP // 4


def _products(bench: Bench, plan: Plan) -> Floats:
    """In f32. That is exact for integers, since no instruction's products add up to 2**24."""
    size = plan.m * plan.n
    sums = Floats(take_room(bench, 4 * plan.parts * size))
    totals = Doubles(take_room(bench, 8 * size if plan.scale_blocks else 0))
    for part in range(plan.parts):
        if plan.scale_blocks:
            _scaled_products(bench, plan, part, sums + part * size, totals)
        else:
            _some_products(bench, plan, part, sums + part * size, 0, plan.k)
    return sums


def _some_products(bench: Bench, plan: Plan, part: int, sums: Floats, first: int, count: int) -> None:
    """Of some values of k."""
    a, b, n = part_of(bench, plan, Role.A, part), part_of(bench, plan, Role.B, part), plan.n
    if plan.group_size == 0:
        multiply_tiles(sums, a + first, b + first * n, plan.m, n, count, plan.k)
        return
    # Zeros in the gaps of a sparse A would turn an infinity that is never read into NaN.
    memset(sums, 0, 4 * plan.m * n)
    for row in range(plan.m):
        own = sums + row * n
        for k in range(first, first + count):
            factor, met = a[row * plan.k + k], b + n * row_of_b(bench, plan, part * plan.m + row, k)
            for column in range(n):
                own[column] += factor * met[column]


def _scaled_products(bench: Bench, plan: Plan, part: int, sums: Floats, totals: Doubles) -> None:
    """In doubles, since a scaled product can lie beyond the range of f32."""
    of_a, of_b = part_of(bench, plan, Role.A_SCALES, part), part_of(bench, plan, Role.B_SCALES, part)
    n, length = plan.n, plan.k // plan.scale_blocks
    memset(totals, 0, 8 * plan.m * n)
    for block in range(plan.scale_blocks):
        _some_products(bench, plan, part, sums, block * length, length)
        for row in range(plan.m):
            scale = float(of_a[row * plan.scale_blocks + block])
            for column in range(n):
                totals[row * n + column] += scale * of_b[block * n + column] * sums[row * n + column]
    for place in range(plan.m * n):
        sums[place] = f32(totals[place])


def _results(bench: Bench, plan: Plan) -> Bytes:
    """The bits of D's elements."""
    count, c = plan.parts * plan.m * plan.n, (bench.staged + Role.C).values
    if c == NULL:
        c = Floats(take_room(bench, 4 * count))
        memset(c, 0, 4 * count)
    elif plan.c_factor != 1:
        for place in range(count):
            c[place] *= plan.c_factor
    if plan.method == Method.INTEGERS:
        _add_integers(plan, _products(bench, plan), Words(c))
        return Bytes(c)
    if plan.method == Method.FLOATS:
        products = _products(bench, plan)
        for place in range(count):
            c[place] += products[place]
    else:
        add_by_rule(bench, plan, c)
    if plan.is_half:
        for place in range(count):
            Shorts(c)[place] = to_f16(c[place])
    elif plan.method != Method.DOUBLES:
        for place in range(count):
            Words(c)[place] = bits_of(c[place]) if c[place] == c[place] else u32(_NAN)
    return Bytes(c)


def _add_integers(plan: Plan, products: Floats, c: Words) -> None:
    for place in range(plan.parts * plan.m * plan.n):
        product = int(i32(products[place]))
        if plan.counts_differences:  # the bits stand for 1 and -1
            product = (plan.k - product) // 2
        total = product + i32(c[place])
        c[place] = max(_LEAST_INTEGER, min(total, _GREATEST_INTEGER)) if plan.saturates else total


def _undefined_results(bench: Bench, plan: Plan) -> Bytes:
    """An element of D is undefined throughout if any bit that goes into it is, even times a float's zero."""
    a, b = bench.staged.values, (bench.staged + Role.B).values
    for role in range(ROLE_COUNT):
        if plan.operands[role] != NULL and role != Role.METADATA:
            (bench.staged + role).values = _marks(bench, plan, role)
    judge_zeros(bench, plan, a, b)
    if plan.group_size:
        of_metadata = _marks(bench, plan, Role.METADATA)
        for place in range(plan.operands[Role.A].elements):
            bench.staged.values[place] += of_metadata[place]
    sums, of_c = _products(bench, plan), (bench.staged + Role.C).values
    count, size = (
        plan.parts * plan.m * plan.n,
        2 if plan.is_half else 8 if plan.method == Method.DOUBLES else 4,
    )
    undefined = take_room(bench, size * count)
    for place in range(count):
        memset(undefined + size * place, 0 if sums[place] + of_c[place] == 0 else 0xFF, size)
    return undefined


def _marks(bench: Bench, plan: Plan, role: int) -> Floats:
    """NaN for each element with undefined bits, and else 0."""
    operand, staged = plan.operands[role], bench.staged + role
    marks = Floats(take_room(bench, 4 * operand.elements))
    memset(marks, 0, 4 * operand.elements)
    if staged.undefined != NULL:
        bits = pick(bench, operand.table, staged.undefined)
        for place in range(operand.elements * operand.element_size):
            if bits[place]:
                marks[place // operand.element_size] = float_of(_NAN)
    return marks
