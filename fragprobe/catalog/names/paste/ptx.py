"""Pasted PTX: find the catalogue's instructions that an opcode stands for, and their fragments."""

import re

from fragprobe.arch import SM_10X, Targets
from fragprobe.catalog import families
from fragprobe.catalog.fragment import Fragment, Instruction
from fragprobe.catalog.names import search, spelling
from fragprobe.catalog.names.paste.opcode import ROUNDING_MODES, OpcodeParts, split_opcode
from fragprobe.catalog.names.paste.operands import require_counts, split, warn_of_short_generic_address
from fragprobe.catalog.names.paste.pasted_code import PastedCode
from fragprobe.errors import BadInput
from fragprobe.layout.element_types import INTEGERS, TYPE_BITS

_MAX_OPCODE = 200

# The types of A with which a multiply may say .satfinite.
_SATURATING = {dtype for dtype in INTEGERS if TYPE_BITS[dtype] in (4, 8)}

# tcgen05.ld.red also reduces what it loads. It puts the values where the plain load does.
_REDUCTION_QUALIFIERS = {"red", "min", "max", "abs", "nan", "u32"}
_REDUCTION_TARGETS = Targets(specific=tuple(number for number in SM_10X if number >= 103))


def read(opcode: str, operands: str = "", label: str = "") -> PastedCode:
    """The fragments of an opcode. It may leave out its majors, or all its types, to mean any.

    `operands` is the text that follows the opcode. `label` is what the user pasted, if that was not PTX.
    """
    label = label or opcode
    if len(opcode) > _MAX_OPCODE:
        raise BadInput(f"{label[:60]}... is longer than any instruction.")
    wanted = split_opcode(opcode)
    if wanted.family == "tcgen05" and "mma" in wanted.qualifiers:
        from fragprobe.catalog.names.paste import tcgen05_mma

        return tcgen05_mma.read(wanted.qualifiers, label)
    _refuse_uncatalogued(wanted, label)
    wanted, needs = _as_catalogued(wanted)

    instructions, fragments = _find(wanted)
    if not instructions:
        from fragprobe.catalog.names.refusals.illegal_opcode import illegal_opcode

        raise illegal_opcode(wanted, label)

    first = next(iter(instructions.values()))
    d_type = first.types["d"]
    c_differs_from_d = bool(wanted.types) and first.types.get("c", d_type) != d_type
    if c_differs_from_d:  # put C last
        fragments.sort(key=lambda fragment: fragment.operand == "c" and fragment.dtype != d_type)
    if wanted.family in ("ldmatrix", "stmatrix"):
        warn_of_short_generic_address(opcode, operands)
    if all(each.registers == first.registers for each in instructions.values()):
        require_counts(_matrix_registers(first), operands, label)
    if len(instructions) == 1:
        fragments = _apply_selectors(fragments, first, operands, label)
    return PastedCode(label, fragments, frozenset(instructions), c_differs_from_d, needs)


def _refuse_uncatalogued(opcode: OpcodeParts, label: str) -> None:
    """These are legal PTX, so they must not be called illegal."""
    if opcode.family == "tcgen05" and opcode.qualifiers & {"cp", "shift"}:
        raise BadInput(
            f"{label} moves no registers. For where tcgen05.mma expects its operands in tensor memory, "
            "see: fragprobe list --family tcgen05 --operand a"
        )


def _as_catalogued(opcode: OpcodeParts) -> tuple[OpcodeParts, Targets | None]:
    """The opcode without what cannot change a layout, and the targets that it needs on that account."""
    qualifiers, types = opcode.qualifiers, opcode.types
    if opcode.family == "tcgen05" and {"ld", "red"} <= qualifiers and qualifiers & {"32x32b", "16x32bx2"}:
        plain_load = opcode._replace(types=("b32",), qualifiers=qualifiers - _REDUCTION_QUALIFIERS)
        return plain_load, _REDUCTION_TARGETS
    if not types or (len(types) > 1 and types[1] in _SATURATING):
        qualifiers -= {"satfinite"}
    if not types or types[0] == "f64":
        qualifiers -= ROUNDING_MODES
    return opcode._replace(qualifiers=qualifiers), None


def _find(wanted: OpcodeParts) -> tuple[dict[str, Instruction], list[Fragment]]:
    """The instructions that fit, by opcode, and the fragments that they take."""
    if wanted.shape:
        candidates = families.of_shape(wanted.family, wanted.shape)
    else:
        candidates = families.fragments(wanted.family)
    known = {each.opcode: each for fragment in candidates for each in fragment.instructions}
    fitting = {opcode: each for opcode, each in known.items() if _fits(wanted, split_opcode(opcode))}
    fragments = [
        fragment for fragment in candidates if any(each.opcode in fitting for each in fragment.instructions)
    ]
    return fitting, fragments


def _fits(wanted: OpcodeParts, legal: OpcodeParts) -> bool:
    if wanted.majors and wanted.majors != legal.majors:
        return False
    if not wanted.types:
        return wanted.qualifiers <= legal.qualifiers
    return wanted.types == legal.types and wanted.qualifiers == legal.qualifiers


def _matrix_registers(instruction: Instruction) -> dict[str, int]:
    """In the order of the operands."""
    order = "da" if instruction.opcode.startswith("wgmma") else "dabc"
    return {name: instruction.registers[name] for name in order if name in instruction.registers}


def _apply_selectors(
    fragments: list[Fragment], instruction: Instruction, operands: str, label: str
) -> list[Fragment]:
    """Metadata and scale factors have a fragment for each selector. Keep the one that the code gives."""
    for operand, selector in _literal_selectors(instruction, operands).items():
        choices = [fragment for fragment in fragments if fragment.operand == operand]
        (chosen,) = search.among(choices, {"selector": spelling.require("selector", selector)}, label)
        fragments = [fragment for fragment in fragments if fragment.operand != operand or fragment is chosen]
    return fragments


def _literal_selectors(instruction: Instruction, operands: str) -> dict[str, str]:
    """The selectors that are written as numbers and not as registers, such as {"sfa": "0,1"}."""
    arguments = split(operands)
    # mma begins with d, a, b, c and wgmma with d, a, b. Pairs of a register and its selector follow.
    matrices = 4 if "b" in instruction.registers else 3
    selector_arguments = arguments[matrices + 1 :: 2]
    selectable = [operand for operand in ("meta", "sfa", "sfb") if operand in instruction.registers]

    selectors = {}
    for operand, argument in zip(selectable, selector_arguments, strict=False):
        items = argument.strip("{}").split(",")
        numbers = [re.fullmatch(r"\s*(?:0x)?(\d{1,3})u?\s*", item) for item in items]
        if all(numbers):
            selectors[operand] = ",".join(number[1] for number in numbers if number)
    return selectors
