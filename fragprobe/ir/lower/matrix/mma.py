"""mma and mma.sp: a warp multiplies matrices that it holds in registers."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from fragprobe.catalog.fragment import Fragment
from fragprobe.ir.builder import Builder
from fragprobe.ir.codes import ALL, Code
from fragprobe.ir.lower.matrix.forms import InstructionForm, spell, spell_all, take_form
from fragprobe.ir.lower.matrix.fragments import in_registers, read_fragment, slots_of, write_fragment
from fragprobe.ir.lower.matrix.operands import take_multiplication
from fragprobe.ir.matrices import Illegal, Multiplication, Product
from fragprobe.ir.opcodes import opcode
from fragprobe.ir.operation import Value
from fragprobe.ir.rules import Tensor
from fragprobe.ptx.parse.operands import Literal, Operand

_Choices = Mapping[tuple[int, ...], Fragment]
"""By their selectors."""


@opcode("mma")
def multiply_in_warp(op: Builder) -> None:
    is_sparse = any(modifier in ("sp", "sp::ordered_metadata") for modifier in op.modifiers)
    how = take_multiplication(op, "mma")
    form = take_form(op, "mma.sp" if is_sparse else "mma")
    is_scaled = "sfa" in form.instruction.types
    operands = op.operands(4 + (2 if is_sparse else 0) + (4 if is_scaled else 0))
    held = {name: (operand, form.fragment(name)) for name, operand in zip("dabc", operands, strict=False)}
    if is_sparse:
        held["metadata"] = operands[4], form.selected(op, "meta", (op.immediate(operands[5]),))
    scales, selectors = {}, list[int]()
    if is_scaled:
        for name, (register, selector) in ("sfa", operands[-4:-2]), ("sfb", operands[-2:]):
            scales[f"{name[-1]}_scales"] = register, _scale_choices(op, form, name, selector)
            selectors += op.read_all(selector, "u16", 2)
    multiply_fragments(op, how, held, scales, tuple(selectors))


def multiply_fragments(
    op: Builder,
    how: Multiplication,
    held: Mapping[str, tuple[Operand, Fragment]],
    scales: Mapping[str, tuple[Operand, _Choices]] = {},
    selectors: Value = (),
) -> None:
    """Operands go by their names in a `Product`. Two words of `selectors` choose among each of `scales`."""
    target, fragments = op.target, {name: fragment for name, (_, fragment) in held.items()}
    choices = {name: each for name, (_, each) in scales.items()}
    values = {name: read_fragment(op, *each) for name, each in held.items() if name != "d"}
    values |= {name: op.read_all(register, "b32", 1) for name, (register, _) in scales.items()}
    starts = dict(zip(values, accumulate(map(len, values.values()), initial=len(selectors)), strict=False))

    def select(key: Sequence[int]) -> Product:
        chosen = dict(fragments)
        for place, (name, known) in enumerate(choices.items()):
            selector = tuple(key[2 * place : 2 * place + 2])
            if selector not in known:
                raise Illegal(Tensor.SELECTOR, spell(selector), spell_all(known))
            chosen[name] = known[selector]
        operands = {name: in_registers(target, each, starts.get(name, 0)) for name, each in chosen.items()}
        return Product(how, **operands, holders=1, lanes=ALL)

    detail = target.matrices.multiply(
        (op.statement.opcode, *(each.name for each in fragments.values())), select
    )
    result = op.emit(
        Code.MULTIPLY,
        selectors,
        *values.values(),
        words=slots_of(target, fragments["d"]).words,
        size=len(selectors),
        number=detail.number,
        detail=detail,
    )
    write_fragment(op, *held["d"], result)


def _scale_choices(op: Builder, form: InstructionForm, name: str, selector: Operand) -> _Choices:
    """The selector, {byte-id, thread-id}, may be in registers. That of the first lane then counts."""
    items = op.items(selector, 2)
    if all(isinstance(item, Literal) for item in items):
        form.selected(op, name, tuple(map(op.immediate, items)))
    return {each.selector: each for each in form.fragments if each.operand == name}
