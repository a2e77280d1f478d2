"""The error for an opcode that is no legal instruction: what is wrong, and the nearest legal ones."""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from fragprobe.catalog import families
from fragprobe.catalog.names.paste.opcode import ROUNDING_MODES, OpcodeParts, split_opcode
from fragprobe.catalog.names.refusals.no_match import shape_distance
from fragprobe.errors import BadInput

_REPEAT = r"x\d{1,4}"
_TYPE_ORDERS = {"mma": "D, A, B, C", "wgmma": "D, A, B"}


def illegal_opcode(wanted: OpcodeParts, label: str) -> BadInput:
    legal = {
        instruction.opcode: split_opcode(instruction.opcode)
        for fragment in families.fragments(wanted.family)
        for instruction in fragment.instructions
    }
    nearest_first = sorted(legal, key=lambda opcode: _distance(wanted, legal[opcode]))
    listing = "".join(f"\n  {opcode}" for opcode in nearest_first[:3])
    reason = _reason(wanted, [legal[opcode] for opcode in nearest_first])
    return BadInput(f"{label} is not a legal form: {reason}.\nThe nearest legal forms:{listing}")


def _distance(wanted: OpcodeParts, legal: OpcodeParts) -> float:
    """How much would have to change. A size counts for less than a type or a qualifier."""
    types: int = sum(ours != theirs for ours, theirs in zip_longest(wanted.types, legal.types))
    qualifiers = sum(not re.fullmatch(_REPEAT, word) for word in wanted.qualifiers ^ legal.qualifiers)
    majors = 0 if wanted.majors == legal.majors else 1
    shape = shape_distance(wanted.shape, legal.shape) if wanted.shape and legal.shape else 0
    repeat = abs(_repeat(wanted).bit_length() - _repeat(legal).bit_length())
    return types + qualifiers + majors + shape / 2 + repeat / 4


def _repeat(opcode: OpcodeParts) -> int:
    """The N of .xN."""
    return max((int(word[1:]) for word in opcode.qualifiers if re.fullmatch(_REPEAT, word)), default=1)


def _reason(wanted: OpcodeParts, legal: Sequence[OpcodeParts]) -> str:
    """The first thing wrong with an opcode, given its family's legal ones, nearest first."""
    if "x8" in wanted.qualifiers and wanted.family in ("ldmatrix", "stmatrix"):
        return "there is no .x8. ptxas assembles it, but silently emits .x1"
    if "satfinite" in wanted.qualifiers:
        return ".satfinite is only for 8-bit and 4-bit integers"
    if wanted.qualifiers & ROUNDING_MODES:
        return "only f64 takes a rounding mode"
    if unknown := wanted.qualifiers.difference(*(other.qualifiers for other in legal)):
        return f"{wanted.family} has no qualifier {_dotted(sorted(unknown))}"

    same_types = [other for other in legal if not wanted.types or other.types == wanted.types]
    if not same_types:
        return _wrong_types(wanted)
    same_shape = [other for other in same_types if other.shape == wanted.shape]
    if not same_shape:
        return _wrong_shape(wanted, same_types)
    return _wrong_qualifiers(wanted, same_shape[0])


def _wrong_types(wanted: OpcodeParts) -> str:
    reason = f"{wanted.family} has no form with the types {_dotted(wanted.types)}"
    if order := _TYPE_ORDERS.get(wanted.family.removesuffix(".sp")):
        reason += f". They go in the order {order}"
    return reason


def _wrong_shape(wanted: OpcodeParts, same_types: Sequence[OpcodeParts]) -> str:
    shapes = list(dict.fromkeys(str(other.shape) for other in same_types))
    choices = " or ".join(shapes) if len(shapes) <= 4 else f"one such as {' or '.join(shapes[:2])}"
    if wanted.types:
        return f"with {_dotted(wanted.types)} the shape must be {choices}"
    return f"the shape must be {choices}"


def _wrong_qualifiers(wanted: OpcodeParts, closest: OpcodeParts) -> str:
    if wanted.majors and wanted.majors != closest.majors:
        return f"it takes {_dotted(closest.majors) or 'no majors'}, not {_dotted(wanted.majors)}"
    extra = _dotted(sorted(wanted.qualifiers - closest.qualifiers))
    lacking = _dotted(sorted(closest.qualifiers - wanted.qualifiers))
    if extra and lacking:
        return f"it takes {lacking}, not {extra}"
    return f"it needs {lacking}" if lacking else f"it does not take {extra}"


def _dotted(words: Iterable[str]) -> str:
    return "".join(f".{word}" for word in words)
