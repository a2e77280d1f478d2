"""Whether a program drops the result of a call, read from its x86-64 machine code.

The result is in eax. It is dropped if every path from the call overwrites that register before reading it.
Unlike the source text, the machine code has macros expanded, and shows what a wrapper's caller does.
"""

import re
from collections.abc import Sequence

from fragprobe.kernel.runtime.host_code import HostCode

_MOST_STEPS = 2000
_PREFIXES = re.compile(r"^(?:(?:bnd|notrack|repz|data16|cs) +)+")
_RESULT = re.compile(r"\b(?:[re]?ax|a[lh])\b")
_ONLY_WRITES_DESTINATION = re.compile(r"v?mov\w*|lea|pop|v?cvt\w+")
_READS_RESULT_UNNAMED = re.compile(r"c(?:bw|wde?|dqe?|qo)|i?div|i?mul|syscall|lock|cmpxchg\w*")


def is_result_dropped(code: HostCode, returns: Sequence[int]) -> bool:
    """`returns` has the call's return address, and then those of its callers. In doubt, it is False."""
    if not returns or not code.program.is_x86_64:
        return False
    paths, seen = [tuple(returns)], set()
    while paths:
        path = paths.pop()
        if path not in seen:
            seen.add(path)
            onward = _step(code, path) if path and len(seen) < _MOST_STEPS else None
            if onward is None:
                return False
            paths += onward
    return True


def _step(code: HostCode, path: tuple[int, ...]) -> list[tuple[int, ...]] | None:
    """Where the result is still in its register after the first address. None if that may read it."""
    address, callers = path[0], path[1:]
    executable = code.own_code_at(address)
    if not executable or (found := executable.instruction_at(address)) is None:
        return None
    text, following = found
    opcode, _, rest = _PREFIXES.sub("", text).partition(" ")
    operands = re.split("[#<]", rest)[0].strip()
    destination, _, sources = operands.partition(",")
    if opcode == "ret":
        return [callers]
    if opcode == "nop" or operands == "ax,ax":  # padding
        return [(following, *callers)]
    if destination in ("eax", "rax"):
        is_cleared = opcode == "xor" and sources == destination
        if is_cleared or (_ONLY_WRITES_DESTINATION.fullmatch(opcode) and not _RESULT.search(sources)):
            return []
    if _RESULT.search(operands) or _READS_RESULT_UNNAMED.fullmatch(opcode):
        return None
    if opcode != "call" and not opcode.startswith("j"):
        return [] if opcode == "ud2" else [(following, *callers)]
    if "@plt" in rest:  # a function of another file may overwrite it, so the compiler keeps nothing there
        return [] if opcode in ("call", "jmp") else [(following, *callers)]
    if not re.fullmatch("[0-9a-f]+", operands):
        return [] if opcode == "call" else None
    target = int(operands, 16) + executable.offset
    if opcode == "call":  # an optimiser may know that the function leaves the register alone
        return [(target, following, *callers)]
    return [(target, *callers)] + ([] if opcode == "jmp" else [(following, *callers)])
