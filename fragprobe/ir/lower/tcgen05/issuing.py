"""What tcgen05's instructions have in common."""

from collections.abc import Sequence

from fragprobe.catalog.families.tensor_memory import TARGETS
from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.builder import Builder
from fragprobe.ir.codes import Code, Preset, Setting
from fragprobe.ir.lower.matrix.forms import require_architecture
from fragprobe.ir.matrices import Illegal
from fragprobe.ir.operation import Value
from fragprobe.ir.rules import Tensor
from fragprobe.ptx.parse.operands import Address, Operand

LANE_SHIFT = 16


def take_pair(op: Builder) -> bool:
    """Take .cta_group, and say whether it is 2."""
    require_architecture(op, TARGETS)
    cta_group = op.choice(("cta_group::1", "cta_group::2"))
    if not cta_group:
        raise op.malformed("needs .cta_group::1 or .cta_group::2")
    return cta_group == "cta_group::2"


def take_warp_wide(op: Builder) -> None:
    require_architecture(op, TARGETS)
    op.require(("sync",))
    op.require(("aligned",))
    op.emit(Code.TOGETHER)


def refuse_other_modifiers(op: Builder) -> None:
    """Call this before taking the operands, since a modifier that we lack may add some."""
    if op.modifiers:
        raise op.unsupported(f"the modifier .{op.modifiers[0]}")


def require_peer(op: Builder, is_pair: bool) -> None:
    if is_pair:
        size = op.preset(Preset.LAUNCH, Setting.BLOCKS_IN_CLUSTER)
        op.check(op.emit(Alu.EQUAL, op.emit(Alu.AND, size, 1), 0), Tensor.NO_PAIR, size)


def tensor_address(op: Builder, operand: Operand) -> Value:
    if not isinstance(operand, Address):
        raise op.malformed("needs a tensor-memory address in brackets")
    return op.read(operand.base, "u32")


def first_lane(address: int, name: str, legal: Sequence[int] = (0,)) -> int:
    if address >> LANE_SHIFT not in legal:
        raise Illegal(Tensor.ILLEGAL_LANE, name, address, legal)
    return address >> LANE_SHIFT
