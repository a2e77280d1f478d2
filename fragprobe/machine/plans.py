"""A multiply as the core carries it out.

The core multiplies dense tiles, along whose rows it uses vector instructions. The order of the columns is
free, so it is chosen to let the sums go to D's registers four at a time.
"""

from dataclasses import replace
from functools import cache

import numpy as np

from fragprobe.ir import matrices as ir
from fragprobe.ir.codes import PIECE, WARP, Space
from fragprobe.ir.shared_operand import SharedOperand
from fragprobe.layout.element_types import ELEMENT_TYPES
from fragprobe.machine.c import Bytes, Floats, Shorts, Words, record
from fragprobe.machine.records.matrix import NEAR_BYTES, Format, Method, Operand, Plan, Role, Table
from fragprobe.machine.rounding_rules import RoundingRule
from fragprobe.ptx.formats import numbers_by_byte
from fragprobe.ptx.types import Array

_FORMATS = {
    "f16": Format.F16,
    "bf16": Format.BF16,
    "tf32": Format.TF32,
    **dict.fromkeys(("f32", "f64", "s32"), Format.BITS),
}
_VECTOR_BYTES = 64
SHAPES: list[SharedOperand] = []
"""Those that the core may ask about, by their numbers."""


def encode_table(places: Array, size: int, width: int, shift: int = 0, may_stay: bool = True) -> Table:
    """To fill `size` bytes from each place. Neighbours that stay together are moved as one."""
    offsets = places.ravel()
    if width != 8 * size:
        bits = Words(offsets.astype(np.uint32))
        return record(Table, count=len(offsets), size=size, width=width, shift=shift, offsets=bits)
    offsets = offsets // 8
    if may_stay and (offsets == size * np.arange(len(offsets))).all():
        return record(Table)
    halves = None
    if size > 1 and offsets.max() < NEAR_BYTES and len(offsets) * size % _VECTOR_BYTES == 0:
        halves = (offsets[:, None] // 2 + np.arange(size // 2)).astype(np.uint16, order="C")
    while size < PIECE and len(offsets) % 8 == 0 and (offsets[1::2] == offsets[::2] + size).all():
        offsets, size = offsets[::2], 2 * size
    shuffle = None
    if size < PIECE and len(offsets) * size % (4 * PIECE) == 0:
        pieces, within = np.divmod((offsets[:, None] + np.arange(size)).reshape(-1, PIECE), PIECE)
        if (pieces == pieces[:, :1]).all() and (within == within[0]).all():
            offsets, size, shuffle = PIECE * pieces[:, 0], PIECE, within[0].astype(np.uint8)
    moves = {"offsets": Words(offsets.astype(np.uint32)), "halves": Shorts(halves), "shuffle": Bytes(shuffle)}
    return record(Table, count=len(offsets), size=size, **moves)


def encode_rearrangement(moved: ir.Rearrangement) -> Table:
    return encode_table(moved.places, 4 // moved.places.shape[2], moved.width, moved.shift)


def encode_copy(copy: ir.Copy) -> Plan:
    return record(
        Plan,
        operands=[_encode_operand(copy.source, Role.A)],
        result=encode_rearrangement(copy.rearrangement),
        result_count=len(copy.rearrangement.places) // copy.holders,
        lanes=copy.lanes,
    )


def encode_product(product: ir.Product, rule: RoundingRule) -> Plan:
    how, roles = product.how, list(Role)
    if product.d.space == Space.TENSOR and not product.metadata:  # there, a word's lanes are rows
        product = _joined(_transposed(product))
        roles = [Role.B, Role.A, Role.C, Role.METADATA, Role.B_SCALES, Role.A_SCALES]
    product = _with_columns(product, np.argsort(product.d.places[0, 0]))
    (parts, m, n), k = product.d.places.shape, product.a.places.shape[2]
    # A widened multiply first takes the elements in the low halves of the registers.
    ks = np.argsort(np.arange(k) % 4 >= 2, kind="stable") if rule.is_widened else np.arange(k)
    a, b, metadata = product.a._replace(places=product.a.places[..., ks]), product.b, product.metadata
    group_size, group_starts = 0, ks
    if metadata:
        group_size = 2 * k // metadata.places.shape[2]
        metadata, group_starts = _fields(metadata, ks, group_size)
    else:
        b = b._replace(places=b.places[:, ks])

    operands = (a, b, product.c, metadata, product.a_scales, product.b_scales)
    result = _encode_result(product)
    has_floats = product.c.dtype == product.d.dtype == "f32" and not how.c_exponent
    is_plain = has_floats and rule.method == Method.FLOATS and (product.c.places == product.d.places).all()
    plan = record(
        Plan,
        operands=[
            each and _encode_operand(each, role, how.counts_differences)
            for each, role in zip(operands, roles, strict=True)
        ],
        result=result,
        result_count=product.d.words,
        lanes=product.lanes,
        parts=parts,
        m=m,
        n=n,
        k=k,
        scale_blocks=product.a_scales.places.shape[2] if product.a_scales else 0,
        group_starts=Words(group_starts.astype(np.uint32)),
        group_size=group_size,
        method=rule.method,
        has_plain_accumulator=bool(is_plain and result.size == PIECE),
        is_half=product.d.dtype == "f16",
        negates=how.negates,
        saturates=how.saturates,
        counts_differences=how.counts_differences,
        c_factor=2.0**-how.c_exponent,
        rounding=how.rounding,
        terms=rule.terms,
        kept_bits=rule.kept_bits,
        result_bits=rule.result_bits,
        least_exponents=[_least_exponent("f16" if rule.is_widened else each.dtype) for each in (a, b)],
        # If only one of C and D is f16, the sum is kept in f32.
        adds_halves=product.c.dtype == product.d.dtype == "f16" and not how.c_exponent,
        adds_c_last=rule.is_widened,
    )
    holders = product.d.places // (32 * WARP * plan.result_count)
    rows = m // (int(holders.max()) + 1)
    if parts == 1 and not (metadata or product.a_scales) and 0 < rows < m and rows % 8 == 0:
        plan.strip_rows = rows * bool((holders[0] == np.arange(m)[:, None] // rows).all())
    return plan


def _transposed(product: ir.Product) -> ir.Product:
    def flipped(operand: ir.Operand) -> ir.Operand:
        return operand._replace(places=operand.places.swapaxes(1, 2))

    return replace(
        product,
        a=flipped(product.b),
        b=flipped(product.a),
        c=flipped(product.c),
        d=flipped(product.d),
        a_scales=product.b_scales and flipped(product.b_scales),
        b_scales=product.a_scales and flipped(product.a_scales),
    )


def _joined(product: ir.Product) -> ir.Product:
    """Parts that have the same A become one, with longer rows."""
    if product.a_scales or (product.a.places != product.a.places[0]).any():
        return product
    b, c, d = (
        each._replace(places=np.hstack(list(each.places))[None]) for each in (product.b, product.c, product.d)
    )
    return replace(product, b=b, c=c, d=d)


def _with_columns(product: ir.Product, order: Array) -> ir.Product:
    def ordered(operand: ir.Operand) -> ir.Operand:
        return operand._replace(places=operand.places[..., order])

    scales = product.b_scales and ordered(product.b_scales)
    return replace(product, b=ordered(product.b), c=ordered(product.c), d=ordered(product.d), b_scales=scales)


def _fields(metadata: ir.Operand, ks: Array, group_size: int) -> tuple[ir.Operand, Array]:
    """For each stored element of A, the field that names its quarter, and its row of B if that is the first.

    The ISA forbids naming a quarter twice. Kernels do, where they pad A and its metadata with zeros, and an
    H200 then reads that quarter twice. Only for tf32 does it differ from this.
    """
    group, place = np.divmod(ks, group_size // 2)
    # A quarter is two elements of a packed 4-bit type, half an element of tf32, and else one element.
    field, within = np.divmod(place, max(1, group_size // 4))
    fields = metadata._replace(places=metadata.places[..., group] + 2 * field, width=2)
    return fields, group * group_size + within


def _encode_operand(operand: ir.Operand, role: Role, is_plus_or_minus: bool = False) -> Operand:
    places, size = operand.places, -(-operand.width // 8)
    if (places == places[0]).all():
        places = places[:1]
    if size == 8:
        table = encode_table(np.stack([places, places + ir.REGISTER_BITS], axis=-1), 4, 32)
    else:
        table = encode_table(places, size, operand.width)
    format = Format.BITS if role == Role.METADATA else _FORMATS.get(operand.dtype, Format.SMALL)
    return record(
        Operand,
        role=role,
        space=operand.space or 0,
        source=operand.source,
        count=operand.shared.piece_count if operand.shared else operand.words,
        column=operand.column,
        shape=_shape_number(operand.shared) if operand.shared else 0,
        table=table,
        elements=places.size,
        element_size=size,
        format=format,
        numbers=Floats(_numbers(operand.dtype, is_plus_or_minus) if format == Format.SMALL else None),
        part_step=places[0].size if len(places) > 1 else 0,
    )


def _encode_result(product: ir.Product) -> Table:
    """From D's elements to the words of its holders."""
    d = product.d
    places, width = d.places, d.width
    if width == 64:
        places, width = np.stack([places, places + ir.REGISTER_BITS], axis=-1), 32
    slot_bits = 32 if d.space == Space.TENSOR else width
    # What lanes that take no part get does not matter, but should not keep others from being moved as one.
    elements = np.arange(product.holders * d.words * WARP * 32 // slot_bits) % 4
    elements[places.ravel() // slot_bits] = np.arange(places.size)
    return encode_table(elements * width, slot_bits // 8, width, may_stay=False)


@cache
def _shape_number(operand: SharedOperand) -> int:
    SHAPES.append(operand)
    return SHAPES.index(operand)


@cache
def _numbers(dtype: str, is_plus_or_minus: bool) -> Array:
    """By code. Single bits whose differences are counted stand for 1 and -1."""
    codes, element = np.arange(256), ELEMENT_TYPES[dtype]
    if element.is_float:
        numbers = numbers_by_byte(element)
        return np.abs(numbers) if element.is_scale_factor else numbers
    sign_bit = -element.limits[0]
    return np.asarray(1 - 2 * codes if is_plus_or_minus else (codes ^ sign_bit) - sign_bit, np.float32)


def _least_exponent(dtype: str) -> int:
    element = ELEMENT_TYPES[dtype]
    return 1 - element.bias if element.is_float else 0
