"""The table of rules. An operation that has none makes no use of tensor data, so its results are constant."""

from fragprobe.ir.codes import Code, Collective, Space
from fragprobe.ir.operation import Operation
from fragprobe.kernel.origins.follow import arithmetic, bits, matrices, memory, tensor_memory
from fragprobe.kernel.origins.follow.step import Rule

_RULES = bits.RULES | arithmetic.RULES | memory.RULES | matrices.RULES | tensor_memory.RULES


def rule_of(operation: Operation) -> Rule | None:
    is_shuffle = Collective.SHUFFLE_UP <= operation.mode <= Collective.SHUFFLE_INDEX
    if operation.space == Space.PARAMETER or (operation.code == Code.COLLECTIVE and not is_shuffle):
        return None
    return _RULES.get(operation.code)
