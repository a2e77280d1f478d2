"""What several instructions of the tensor cores take alike."""

from fragprobe.ir.arithmetic import Alu, Mode
from fragprobe.ir.builder import ZERO, Builder, Location
from fragprobe.ir.codes import SHARED_WINDOW, Code, Space
from fragprobe.ir.matrices import Multiplication
from fragprobe.ir.operation import Value
from fragprobe.ir.rules import Tensor, Touch, Uniform
from fragprobe.ptx.parse.operands import Operand

_ROUNDINGS = {"rn": Mode.NEAREST, "rz": Mode.TOWARDS_ZERO, "rm": Mode.DOWN, "rp": Mode.UP}


def take_multiplication(op: Builder, family: str) -> Multiplication:
    """Take .satfinite and the rounding mode, where the types allow them. D's type is the first."""
    result = next((each for each in op.modifiers if each in ("f16", "f32", "f64", "s32")), None)
    if result is None:
        raise op.malformed("names no type for its result")
    return Multiplication(
        family,
        saturates=result == "s32" and "b1" not in op.modifiers and op.flag("satfinite"),
        counts_differences="xor" in op.modifiers,
        rounding=_ROUNDINGS[op.choice(_ROUNDINGS, "rn") if result == "f64" else "rn"],
    )


def uniform(op: Builder, value: Value, name: Uniform) -> Value:
    """An operand on which the lanes of a warp must agree."""
    op.emit(Code.UNIFORM, value, number=name)
    return value


def shared_address(op: Builder, operand: Operand, space: Space, counts: Value = ()) -> Location:
    """In the block's own memory, though it may be given as a generic one. `counts` says in which lanes."""
    location = op.address(operand, space)
    if space != Space.GENERIC:
        return location
    address = op.summed(location)
    is_valid = op.emit(Alu.EQUAL, address[1:], SHARED_WINDOW)
    if counts:
        is_valid = op.emit(Alu.SELECT, is_valid, -1, counts)
    op.check(is_valid, Tensor.MATRIX_ADDRESS, space, Touch.LOAD, address, 0)
    return Location(address[:1] + ZERO)
