"""tcgen05.mma: one thread starts a multiply for its block or its pair, with D in tensor memory.

Each block of a pair has half of the rows of A and D, and half of the columns of B, at the same addresses.
"""

from collections.abc import Sequence
from enum import IntEnum
from functools import partial

from fragprobe.catalog.families import tensor_memory
from fragprobe.catalog.families.tensor_memory import DataPath
from fragprobe.catalog.fragment import Shape
from fragprobe.errors import BadInput
from fragprobe.ir.builder import ZERO, Builder
from fragprobe.ir.codes import Code, Engine, Proxy, Space
from fragprobe.ir.lower.tcgen05.issuing import LANE_SHIFT, first_lane, require_peer
from fragprobe.ir.lower.tcgen05.mma_syntax import MmaSyntax
from fragprobe.ir.lower.tcgen05.quarters import Quarters
from fragprobe.ir.matrices import Illegal, Multiplication, Product
from fragprobe.ir.opcodes import opcode
from fragprobe.ir.rules import Tensor
from fragprobe.ir.shared_operand import SharedOperand
from fragprobe.ir.symbols import Target
from fragprobe.layout.element_types import TYPE_BITS
from fragprobe.ptx.errors import NotImplementedPtx
from fragprobe.ptx.types import round_up
from fragprobe.smem.instruction_descriptor import InstructionDescriptor

_MASKS_OR_SHIFTS_COLUMNS = (1 << 39 | 0x3F << 56) >> 32
"""In the upper word of a zero-column mask."""
_SCALE_ADDRESS = 2**30 - 1
"""CUTLASS keeps the scale factor ID in the top two bits of the address, and leaves it there."""


class _Source(IntEnum):
    """Where each is among the operation's. What an instruction lacks is zero."""

    DESCRIPTOR = 0
    COLUMN_MASK = 1
    A_ADDRESS = 2
    METADATA = 3
    A_SCALES = 4
    B_SCALES = 5
    SELECTING_D = 6
    D = 7
    ACCUMULATES = 8
    B_DESCRIPTOR = 9
    A_DESCRIPTOR = 11


@opcode("tcgen05.mma")
def multiply_in_tensor_memory(op: Builder) -> None:
    syntax, spelled = MmaSyntax(op), op.statement.opcode
    form = (spelled, syntax.is_a_in_tensor_memory, syntax.d_exponent)
    detail = op.target.matrices.multiply(form, partial(_select, op.target, spelled, syntax))
    a_address, a_descriptor = (syntax.a, ()) if syntax.is_a_in_tensor_memory else (ZERO, syntax.a)
    require_peer(op, syntax.form.is_pair)
    op.emit(
        Code.TENSOR_MULTIPLY,
        syntax.descriptor + (syntax.zero_column_mask[1:] or ZERO) + a_address + (syntax.metadata or ZERO),
        (syntax.scales or ZERO + ZERO) + syntax.d,
        syntax.d + syntax.accumulates + syntax.b + a_descriptor + syntax.disabled_lanes,
        size=_Source.D,
        type=len(syntax.disabled_lanes),
        mode=syntax.form.is_pair,
        number=detail.number,
        detail=detail,
        space=Space.TENSOR,
        proxy=Proxy.ASYNC,
        engine=Engine.TCGEN05,
    )


def _select(target: Target, spelled: str, syntax: MmaSyntax, key: Sequence[int]) -> Product:
    value = key[_Source.DESCRIPTOR]
    try:
        if key[_Source.COLUMN_MASK] & _MASKS_OR_SHIFTS_COLUMNS:
            raise NotImplementedError("a zero-column mask that masks or shifts columns")
        descriptor = InstructionDescriptor.decode(value, syntax.kind)
        path = _legal_data_path(syntax, descriptor)
        _require_implemented(descriptor, path)
    except BadInput as error:
        raise Illegal(
            Tensor.ILLEGAL_DESCRIPTOR, f"{value:#010x} as the instruction descriptor", error
        ) from None
    except NotImplementedError as error:
        raise NotImplementedPtx(f"fragprobe does not implement {error} in {spelled}.") from None

    lane = first_lane(key[_Source.SELECTING_D], "D", (0, 16) if path.is_half else (0,))
    for name, is_there, address in (
        ("A", syntax.is_a_in_tensor_memory, key[_Source.A_ADDRESS]),
        ("the metadata", descriptor.is_sparse, key[_Source.METADATA]),
    ):
        if is_there and address >> LANE_SHIFT != lane:
            raise Illegal(Tensor.LANE_UNLIKE_D, name, address, lane)
    first_lane(key[_Source.A_SCALES] & _SCALE_ADDRESS, "A's scale factors")
    first_lane(key[_Source.B_SCALES] & _SCALE_ADDRESS, "B's scale factors")
    return target.matrices.once(
        (syntax, value, lane), lambda: _product(target, syntax, descriptor, path, lane)
    )


def _product(
    target: Target, syntax: MmaSyntax, descriptor: InstructionDescriptor, path: DataPath, lane: int
) -> Product:
    quarters = Quarters(target, tensor_memory.accumulator(path, descriptor.n, descriptor.d), lane)

    def in_shared(name: str, dtype: str, rows: int, k: int, major: str) -> SharedOperand:
        return SharedOperand(name, dtype, rows >> path.is_pair, k, major, TYPE_BITS[dtype] < descriptor.width)

    if syntax.is_a_in_tensor_memory:
        a = quarters.in_tensor(tensor_memory.a(path, descriptor.a, descriptor.width), _Source.A_ADDRESS)
    else:
        shared = in_shared("A", descriptor.a, descriptor.m, descriptor.stored_k, descriptor.a_major)
        a = quarters.in_shared(shared, _Source.A_DESCRIPTOR)
    shared = in_shared("B", descriptor.b, descriptor.n, descriptor.k, descriptor.b_major)
    b = quarters.in_shared(shared, _Source.B_DESCRIPTOR)

    metadata = a_scales = b_scales = None
    if descriptor.is_sparse:
        fragment = tensor_memory.metadata(path, descriptor.a, descriptor.width)
        metadata = quarters.in_tensor(fragment, _Source.METADATA)._replace(
            column=descriptor.sparsity_selector
        )
    if descriptor.scale:
        of_a, of_b = (
            tensor_memory.scale_factors(
                path, Shape(descriptor.m, n, descriptor.stored_k), descriptor.scale, syntax.scale_blocks
            )
            for n in (0, round_up(descriptor.n, 32))
        )
        a_scales = quarters.in_tensor(of_a, _Source.A_SCALES, descriptor.a_scale_id)
        b_scales = quarters.in_tensor(of_b, _Source.B_SCALES, descriptor.b_scale_id)

    negates = descriptor.negates_a != descriptor.negates_b
    how = Multiplication("tcgen05", descriptor.saturates, negates=negates, c_exponent=syntax.d_exponent)
    d = quarters.accumulator(_Source.D)
    return Product(how, a, b, d, d, metadata, a_scales, b_scales, quarters.count, quarters.lane_mask)


def _legal_data_path(syntax: MmaSyntax, descriptor: InstructionDescriptor) -> DataPath:
    """Raises BadInput where the descriptor does not suit the instruction."""
    form = syntax.form
    if descriptor.is_sparse != form.is_sparse:
        raise BadInput(f"The field for sparsity (bit 2) must be {int(form.is_sparse)} in {form}.")
    if syntax.is_a_in_tensor_memory and descriptor.a_major != "k":
        raise BadInput("The field for the major of A (bit 15) must be 0, since A is in tensor memory.")
    path = form.require_shape(descriptor.m, descriptor.n, descriptor.d)
    descriptor.require_whole_pieces_of_b(form.is_pair)
    if descriptor.scale and not descriptor.has_k_96:
        blocks = syntax.scale_blocks
        for name, byte in ("A", descriptor.a_scale_id), ("B", descriptor.b_scale_id):
            if byte % blocks:
                raise BadInput(f"{name}'s scale factor ID is {byte}, and must be a multiple of {blocks}.")
        if descriptor.scale == "ue4m3" and blocks != 4:
            raise BadInput("The type of the scale factors (bit 23) is ue4m3, which needs .block16.")
    return path


def _require_implemented(descriptor: InstructionDescriptor, path: DataPath) -> None:
    if descriptor.has_k_96:
        raise NotImplementedError("K = 96")
    if descriptor.is_sparse and descriptor.sparsity_selector > 1:
        raise NotImplementedError(f"the sparsity selector {descriptor.sparsity_selector}")
    if descriptor.scale and path.folds > 1 and descriptor.n not in path.scaled_n():
        raise NotImplementedError(f"block scaling with M = {descriptor.m} and N = {descriptor.n}")
