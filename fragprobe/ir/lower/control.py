"""Branches, calls, exits and traps, and allocation on a thread's stack."""

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.builder import ZERO, Builder, Location
from fragprobe.ir.codes import MAX_STACK_BYTES, Code, Fixed, Space
from fragprobe.ir.opcodes import opcode
from fragprobe.ir.operation import LibraryCall, Value
from fragprobe.ir.rules import Basic
from fragprobe.ptx.errors import NotImplementedPtx
from fragprobe.ptx.parse.operands import Address, Name, Operand, Vector

_LIBRARY = {"vprintf": 2, "__assertfail": 5, "malloc": 1, "free": 1}
"""The functions that the driver gives to device code, with the number of their arguments."""
_POINTER_TYPES = ("u32", "u64")
_LEAST_ALIGNMENT = 8

_Passed = tuple[Location, int]
"""An argument or a result of a call, with its size."""


@opcode("bra")
def branch(op: Builder) -> None:
    op.flag("uni")
    op.emit(Code.JUMP, targets=[op.label(op.operands(1)[0])])


@opcode("brx.idx")
def branch_through_table(op: Builder) -> None:
    op.flag("uni")
    index, table = op.operands(2)
    name = table.text if isinstance(table, Name) else ""
    scopes = [scope for scope in op.statement.scope.outwards() if name in scope.branch_tables]
    if not scopes:
        raise op.malformed(f"uses {name}, which is no list of .branchtargets")
    targets = [op.label(Name(label)) for label in scopes[0].branch_tables[name]]
    op.emit(Code.JUMP_TABLE, op.read(index, "u32"), targets=targets)


@opcode("exit")
def exit_thread(op: Builder) -> None:
    op.emit(Code.EXIT)


@opcode("trap", "brkpt")
def trap(op: Builder) -> None:
    op.check(0, Basic.TRAP)


@opcode("nanosleep")
def sleep(op: Builder) -> None:
    op.emit(Code.CLOCK, op.read(op.operands(1)[0], op.take_type(("u32",))), words=2)


@opcode("griddepcontrol")
def order_grids(op: Builder) -> None:
    op.emit(Code.GRID_DEPENDENCY, mode=op.require(("launch_dependents", "wait")) == "wait")


@opcode("ret")
def return_to_caller(op: Builder) -> None:
    op.flag("uni")
    op.emit(Code.EXIT if op.symbols.function.is_kernel else Code.RETURN)


@opcode("call")
def call(op: Builder) -> None:
    op.flag("uni")
    returned, target, passed = op.operands(3)
    results, arguments = _variables(op, returned), _variables(op, passed)
    module, name = op.symbols.function.module, target.text if isinstance(target, Name) else ""
    if name in module.declared and op.target.linker.function(module, name) is None:
        _call_library(op, name, results, arguments)
        return
    addresses = [op.summed(location)[:1] for location, _ in results + arguments]
    op.emit(Code.CALL, op.read(target, "u64"), *addresses, number=len(results), mode=len(arguments))


def _variables(op: Builder, operand: Operand) -> list[_Passed]:
    assert isinstance(operand, Vector)
    found = []
    for item in operand.items:
        variable = op.symbols.variable(op.statement, item.text) if isinstance(item, Name) else None
        if variable is None or op.symbols.space_of(variable) != "local":
            raise op.unsupported("arguments that are not .param variables")
        found.append((op.address(Address(Name(variable.name)), Space.LOCAL), variable.size))
    return found


def _call_library(op: Builder, name: str, results: list[_Passed], arguments: list[_Passed]) -> None:
    if _LIBRARY.get(name) != len(arguments) or any(size not in (4, 8) for _, size in arguments):
        raise NotImplementedPtx(f"fragprobe does not implement the device function {name}.")
    values = [
        (op.emit(Code.LOAD, base, number=offset, space=Space.LOCAL, size=size, words=size // 4) + ZERO)[:2]
        for (base, offset), size in arguments
    ]
    result = op.emit(Code.HOST, *values, words=2, detail=LibraryCall(name))
    for (base, offset), size in results[:1]:
        if size in (4, 8):
            op.emit(Code.STORE, base, result[: size // 4], number=offset, space=Space.LOCAL, size=size)


@opcode("alloca")
def allocate(op: Builder) -> None:
    kind = op.take_type(_POINTER_TYPES)
    target, operand, *stated = op.operands(3 if op.operand_count > 2 else 2)
    alignment = max([_LEAST_ALIGNMENT, *map(op.immediate, stated)])
    if alignment > 1 << 23 or alignment & (alignment - 1):
        raise op.malformed(f"cannot have the alignment {alignment}")
    size = (op.read(operand, kind) + ZERO)[:2]
    start = op.emit(Alu.AND, op.plus((Fixed.STACK,), alignment - 1), -alignment)
    end = op.emit(Alu.ADD, start, op.emit(Alu.MIN, size[:1], MAX_STACK_BYTES + 1))
    fits = op.emit(Alu.AND, op.emit(Alu.LESS_OR_EQUAL, end, MAX_STACK_BYTES), op.emit(Alu.EQUAL, size[1:], 0))
    op.check(fits, Basic.LARGE_ALLOCA, size)
    op.emit(Code.GROW_STACK, end)
    op.write(target, kind, _as_pointer(start, kind))


@opcode("stacksave")
def save(op: Builder) -> None:
    kind = op.take_type(_POINTER_TYPES)
    op.write(op.operands(1)[0], kind, _as_pointer((Fixed.STACK,), kind))


@opcode("stackrestore")
def restore(op: Builder) -> None:
    kind = op.take_type(_POINTER_TYPES)
    low, high = ((word,) for word in (op.read(op.operands(1)[0], kind) + ZERO)[:2])
    fixed_end = op.plus((Fixed.FRAME,), op.symbols.lowered.local_size)
    is_inside = op.emit(
        Alu.AND, op.emit(Alu.LESS_OR_EQUAL, fixed_end, low), op.emit(Alu.LESS_OR_EQUAL, low, (Fixed.STACK,))
    )
    op.check(op.emit(Alu.AND, is_inside, op.emit(Alu.EQUAL, high, 0)), Basic.BAD_STACK_POINTER)
    op.emit(Code.GROW_STACK, low)


def _as_pointer(word: Value, kind: str) -> Value:
    return word + ZERO if kind == "u64" else word
