"""Find the instruction of the catalogue that an opcode spells, and the fragments of its operands."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from fragprobe.arch import Targets
from fragprobe.catalog import families
from fragprobe.catalog.fragment import Fragment, Instruction, Shape
from fragprobe.ir.builder import Builder
from fragprobe.layout.element_types import ELEMENT_TYPES

_SHAPE = re.compile(r"m(\d{1,3})n(\d{1,3})(?:k(\d{1,3}))?")
_Spelling = tuple[tuple[str, ...], ...]


class InstructionForm(NamedTuple):
    instruction: Instruction
    fragments: list[Fragment]
    """All that it takes, under any selector."""

    def fragment(self, operand: str) -> Fragment:
        """Of a, b, c, d or addr."""
        found = [each for each in self.fragments if each.operand == operand]
        if operand in ("c", "d"):  # the catalogue has one fragment for both, for each type
            dtype = self.instruction.types[operand]
            found = [each for each in self.fragments if each.operand in ("c", "d") and each.dtype == dtype]
        return found[0]

    def selected(self, op: Builder, operand: str, selector: tuple[int, ...]) -> Fragment:
        """Of meta, sfa or sfb, as the instruction's immediates choose it."""
        choices = {each.selector: each for each in self.fragments if each.operand == operand}
        if selector not in choices:
            raise op.malformed(f"has the selector {spell(selector)}, and takes {spell_all(choices)}")
        return choices[selector]


def take_form(op: Builder, family: str) -> InstructionForm:
    """Take all the modifiers that are left. The caller has taken those that the catalogue leaves out."""
    form = _forms(family, shape_of(op)).get(_spelling(op.modifiers))
    if form is None:
        raise op.unsupported()
    require_architecture(op, form.instruction.targets)
    op.modifiers.clear()
    return form


def shape_of(op: Builder) -> Shape:
    for modifier in op.modifiers:
        if found := _SHAPE.fullmatch(modifier):
            return Shape(*map(int, found.groups("0")))
    raise op.malformed("names no shape")


def require_architecture(op: Builder, targets: Targets) -> None:
    if not targets.fit(op.target.arch):
        raise op.malformed(f"needs {targets}, and this is {op.target.arch}")


def spell(selector: tuple[int, ...]) -> str:
    return str(selector[0]) if len(selector) == 1 else "{" + ", ".join(map(str, selector)) + "}"


def spell_all(selectors: Iterable[tuple[int, ...]]) -> str:
    return " or ".join(map(spell, selectors))


@cache
def _forms(family: str, shape: Shape) -> dict[_Spelling, InstructionForm]:
    by_opcode: dict[str, InstructionForm] = {}
    for fragment in families.of_shape(family, shape):
        for instruction in fragment.instructions:
            form = by_opcode.setdefault(instruction.opcode, InstructionForm(instruction, []))
            form.fragments.append(fragment)
    return {_spelling(_qualifiers(opcode)): form for opcode, form in by_opcode.items()}


def _qualifiers(opcode: str) -> list[str]:
    """Without the instruction's name, or a state space, which the lowering takes."""
    return [word for word in opcode.split(".")[1:] if word not in ("mma_async", "shared")]


def _spelling(modifiers: Iterable[str]) -> _Spelling:
    """ptxas takes qualifiers in any order. Only that of the types, and that of the majors, has a meaning."""
    types, majors, others = [], [], []
    for modifier in modifiers:
        if modifier in ELEMENT_TYPES:
            types.append(modifier)
        elif modifier in ("row", "col"):
            majors.append(modifier)
        else:
            others.append(modifier)
    return tuple(types), tuple(majors), tuple(sorted(others))
