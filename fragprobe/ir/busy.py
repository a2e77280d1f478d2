"""Watch the registers that a wgmma may still be using, or is about to. Functions without one pay nothing.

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
    moves = [
        (_read(own) & declared, _written(own) & declared) for own in instructions if own and _is_move(own)
    ]
    addends = _with_copies(results, [(written, read) for read, written in moves])
    results = _with_copies(results, moves)
    used = results | addends | declared.intersection(word for own in multiplies for word in _read(own))
    for own in instructions:
        read, written = results & _read(own), used & _written(own)
        if written and _is_move(own):
            read |= addends & _read(own)
        if (read or written) and not any(each.code == Code.WARPGROUP_MULTIPLY for each in own):
            watch = Operation(Code.WATCH_REGISTERS, (), (*sorted(read), *sorted(written)), own[0].statement)
            watch.guard, watch.is_negated = own[0].guard, own[0].is_negated
            watch.number, watch.mode = len(read), _is_move(own)
            own.insert(0, watch)


def _with_copies(originals: set[int], moves: Sequence[tuple[set[int], set[int]]]) -> set[int]:
    copies: dict[int, set[int]] = {}
    for sources, results in moves:
        for word in sources:
            copies.setdefault(word, set()).update(results)
    words, waiting = set(originals), list(originals)
    while waiting:
        new = copies.get(waiting.pop(), set()) - words
        words |= new
        waiting += new
    return words


def _is_move(operations: Sequence[Operation]) -> bool:
    return operations[0].statement.opcode.startswith("mov.")


def _read(operations: Sequence[Operation]) -> set[int]:
    return {word for each in operations for word in each.sources}


def _written(operations: Sequence[Operation]) -> set[int]:
    return {word for each in operations for word in each.results}
