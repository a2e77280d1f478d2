"""Watch the registers that a wgmma may still be using. Functions without one pay nothing for this.

The compiler copies registers freely with mov, and ptxas removes the copies again. So a mov is no use of a
register, and its result is as busy as its source.
"""

from collections.abc import Sequence

from fragprobe.ir.codes import Code
from fragprobe.ir.operation import LoweredFunction, Operation


def watch_busy_registers(function: LoweredFunction, instructions: Sequence[list[Operation]]) -> None:
    """Put an operation in front of those of each instruction that touches one."""
    multiplies = [own for own in instructions if any(each.code == Code.WARPGROUP_MULTIPLY for each in own)]
    if not multiplies:
        return
    declared = {word for register in function.registers for word in register.words}
    results = declared.intersection(word for own in multiplies for word in _written(own))
    _add_copies(results, [own for own in instructions if own and _is_move(own)], declared)
    used = results | declared.intersection(word for own in multiplies for word in _read(own))
    for own in instructions:
        read, written = sorted(results & _read(own)), sorted(used & _written(own))
        if (read or written) and not any(each.code == Code.WARPGROUP_MULTIPLY for each in own):
            watch = Operation(Code.WATCH_REGISTERS, (), (*read, *written), own[0].statement)
            watch.guard, watch.is_negated = own[0].guard, own[0].is_negated
            watch.number, watch.mode = len(read), _is_move(own)
            own.insert(0, watch)


def _add_copies(words: set[int], moves: Sequence[list[Operation]], declared: set[int]) -> None:
    copies: dict[int, set[int]] = {}
    for move in moves:
        for word in _read(move):
            copies.setdefault(word, set()).update(_written(move) & declared)
    waiting = list(words)
    while waiting:
        new = copies.get(waiting.pop(), set()) - words
        words |= new
        waiting += new


def _is_move(operations: Sequence[Operation]) -> bool:
    return operations[0].statement.opcode.startswith("mov.")


def _read(operations: Sequence[Operation]) -> set[int]:
    return {word for each in operations for word in each.sources}


def _written(operations: Sequence[Operation]) -> set[int]:
    return {word for each in operations for word in each.results}
