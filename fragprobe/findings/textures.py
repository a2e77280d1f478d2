"""The words for the rules of textures and surfaces."""

from fragprobe.findings.faults import LIMIT, WORDINGS, Case, plainly
from fragprobe.ir.textures import Texture, Usage
from fragprobe.ptx.errors import Finding

_SHAPES = {  # an object that allows several is named after the first
    Usage.LINEAR: "linear memory",
    Usage.LAYERED_CUBEMAP: "a layered cubemap",
    Usage.CUBEMAP: "a cubemap",
    Usage.LAYERED_2D: "layers of two dimensions",
    Usage.LAYERED_1D: "layers of one dimension",
    Usage.THREE_D: "three dimensions",
    Usage.TWO_D: "two dimensions",
    Usage.ONE_D: "one dimension",
}


def _describe(usage: int) -> str:
    shape = next((f" over {name}" for flag, name in _SHAPES.items() if usage & flag), "")
    return f"a {'surface' if usage & Usage.SURFACE else 'texture'}{shape}"


def _wrong_usage(case: Case) -> Finding:
    wanted, actual = map(_describe, case.fault.values[:2])
    message = f"{case.who} executes {case.opcode}, which is for {wanted}, on {actual}. "
    return case.finding(LIMIT, "instruction", message + "fragprobe does not implement what that gives.")


def _outside_surface(case: Case) -> Finding:
    x, y, z = ((each + 2**31) % 2**32 - 2**31 for each in case.fault.values[:3])
    row_bytes, height, depth = case.fault.values[3:6]
    message = (
        f"{case.who} executes {case.opcode} at byte {x:,} of row {y:,} in layer {z:,}, "
        f"outside its surface of {row_bytes:,} bytes x {height:,} x {depth:,}."
    )
    return case.finding("out-of-bounds", "access", message)


WORDINGS |= {
    Texture.NULL_OBJECT: plainly(
        "out-of-bounds", "access", "executes {opcode} on the handle 0. Was the object created?"
    ),
    Texture.WRONG_USAGE: _wrong_usage,
    Texture.OUTSIDE_SURFACE: _outside_surface,
    Texture.MISALIGNED_IN_SURFACE: plainly(
        "misaligned",
        "access",
        "executes {opcode} with x = {0:,}, which is not a multiple of {1}. On a surface, x counts bytes.",
    ),
}
