"""tcgen05.commit, which tells an mbarrier when a thread's multiplies and copies are done, and the fences."""

from fragprobe.catalog.families.tensor_memory import TARGETS
from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.builder import ZERO, Builder
from fragprobe.ir.codes import RANK_SHIFT, SHARED_WINDOW, Code, Engine, Order, Preset, Scope, Setting, Space
from fragprobe.ir.lower.matrix.forms import require_architecture
from fragprobe.ir.lower.tcgen05.issuing import refuse_other_modifiers, take_pair
from fragprobe.ir.opcodes import opcode
from fragprobe.ir.operation import Value
from fragprobe.ir.rules import Tensor, Touch
from fragprobe.ptx.parse.operands import Operand

_MOST_BLOCKS = 16
_ARRIVAL = {"space": Space.CLUSTER, "engine": Engine.TCGEN05, "order": Order.RELEASE, "scope": Scope.CLUSTER}


@opcode("tcgen05.commit")
def commit(op: Builder) -> None:
    """With multicast, the arrival goes to the same place in each block of the mask."""
    take_pair(op)
    op.require(("mbarrier::arrive::one",))
    space, is_multicast = op.take_space(), op.flag("multicast::cluster")
    op.take_type(("b64",))
    refuse_other_modifiers(op)
    operands = op.operands(2 if is_multicast else 1)
    address = _mbarrier_address(op, operands[0], space)
    if not is_multicast:
        op.emit(Code.MBARRIER_UPDATE, address + ZERO, 1, 0, 0, **_ARRIVAL)
        return
    mask, size = op.read(operands[1], "u16"), op.preset(Preset.LAUNCH, Setting.BLOCKS_IN_CLUSTER)
    op.check(op.emit(Alu.EQUAL, op.emit(Alu.SHIFT_RIGHT, mask, size), 0), Tensor.MULTICAST_MASK, mask, size)
    offset = op.emit(Alu.AND, address, (1 << RANK_SHIFT) - 1)
    for rank in range(_MOST_BLOCKS):
        is_chosen = op.emit(Alu.NOT_EQUAL, op.emit(Alu.AND, mask, 1 << rank), 0)
        op.emit_if(
            is_chosen, Code.MBARRIER_UPDATE, offset + ZERO, 1, 0, 0, number=rank << RANK_SHIFT, **_ARRIVAL
        )


def _mbarrier_address(op: Builder, operand: Operand, space: Space) -> Value:
    """ptxas takes only the lower word of a generic address, so a shared offset works in its place."""
    address = op.summed(op.address(operand, space))
    if space == Space.GENERIC:
        is_generic, is_offset = (op.emit(Alu.EQUAL, address[1:], each) for each in (SHARED_WINDOW, 0))
        op.check(op.emit(Alu.OR, is_generic, is_offset), Tensor.MATRIX_ADDRESS, space, Touch.LOAD, address, 0)
        op.check(is_generic, Tensor.OFFSET_AS_ADDRESS, address[:1], goes_on=True)
    return address[:1]


@opcode("tcgen05.fence::before_thread_sync", "tcgen05.fence::after_thread_sync")
def fence(op: Builder) -> None:
    """Operations are carried out in the order of their issue, so there is nothing left to order."""
    require_architecture(op, TARGETS)
