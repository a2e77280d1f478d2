"""Find whether the kernels split their factors into a high part and a residual, as 3xTF32 does.

Only registers are followed. Shared memory is one holder, so every factor in it would seem split.
"""

from collections.abc import Callable, Iterable

from fragprobe.kernel.trace.rounding.dataflow import Dataflow, Holder, Instruction
from fragprobe.ptx.parse.operands import Literal


def find_split(flow: Dataflow) -> Instruction | None:
    """The subtraction that makes a residual, if every tensor-core multiply takes a part of a split value."""
    multiplies = [each for each in flow.instructions if each.is_multiply]
    behind = [_behind(flow, each.factors, _converts) for each in multiplies]
    factors = set().union(*behind)
    residuals = {
        each: whole
        for each in flow.instructions
        if factors.intersection(each.results) and (whole := _split_value(flow, each))
    }
    parts = {holder for each, whole in residuals.items() for holder in (*each.results, *whole)}
    return next(iter(residuals), None) if all(each & parts for each in behind) else None


def _split_value(flow: Dataflow, instruction: Instruction) -> set[Holder]:
    """The holders of x, if the instruction takes a rounding or a copy of x from x."""
    if instruction.name != "sub" or instruction.floats != ["f32"] or len(instruction.sources) != 2:
        return set()
    whole, high = instruction.sources
    return _behind(flow, [whole], _copies) & _behind(flow, [high], _converts)


def _behind(flow: Dataflow, starts: Iterable[Holder], passes: Callable[[Instruction], bool]) -> set[Holder]:
    """These, and what they are made from by such instructions alone."""
    found = set(map(flow.value_in, starts))
    pending = list(found)
    while pending:
        setter = flow.only_setter(pending.pop())
        if setter and passes(setter):
            new = set(map(flow.value_in, setter.sources)) - found
            pending += new
            found |= new
    return found


def _copies(instruction: Instruction) -> bool:
    return instruction.name == "mov" and len(instruction.sources) == 1


def _converts(instruction: Instruction) -> bool:
    """Whether it moves or packs floats, or changes their type. Integer code adds half a unit, and masks."""
    if instruction.name in ("and", "add"):
        return not instruction.floats and isinstance(instruction.statement.operands[-1], Literal)
    return instruction.name == "mov" or (instruction.name == "cvt" and len(set(instruction.floats)) == 2)
