"""Moves between registers and memory, atomics, and conversions of addresses."""

import re
from typing import Any

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.builder import WINDOWS, ZERO, Builder, Location
from fragprobe.ir.codes import ALL, RANK_SHIFT, Banks, Code, Number, Order, Preset, Space, Update, Watch
from fragprobe.ir.instruction import SPACES
from fragprobe.ir.opcodes import opcode
from fragprobe.ir.operation import IsConstant, Value
from fragprobe.ir.symbols import words_in
from fragprobe.ptx.parse.operands import Address, Literal, Name, Operand, Vector
from fragprobe.ptx.types import DTYPES

UPDATES = {
    "add": Update.ADD,
    "min": Update.MIN,
    "max": Update.MAX,
    "and": Update.AND,
    "or": Update.OR,
    "xor": Update.XOR,
    "exch": Update.EXCHANGE,
    "inc": Update.INCREMENT,
    "dec": Update.DECREMENT,
    "cas": Update.SWAP,
}
_FLOATS = {"f16": Number.F16, "bf16": Number.BF16, "f32": Number.F32_FLUSHED_IF_GLOBAL, "f64": Number.F64}

# Hints change only speed. The machine has no caches.
_HINT = re.compile(r"ca|cg|cs|lu|cv|wb|wt|nc|L[12]::(?:evict_\w+|no_allocate|\d+B)")


def take_hints(op: Builder) -> int:
    """Take the cache hints. Returns the number of operands that they add at the end."""
    op.modifiers[:] = [each for each in op.modifiers if not _HINT.fullmatch(each)]
    return int(op.flag("L2::cache_hint"))


def take_vector_length(op: Builder) -> int:
    return int(op.choice(("v2", "v4", "v8"), "v1")[1])


def number_of(kind: str) -> Number:
    return _FLOATS.get(kind.removesuffix("x2"), Number.SIGNED if kind.startswith("s") else Number.UNSIGNED)


@opcode("mov")
def move(op: Builder) -> None:
    kind = op.take_type()
    target, source = op.operands(2)
    if isinstance(source, Vector):
        part = _part_type(op, kind, source)
        op.write(target, kind, _packed(op, op.read_all(source, part), DTYPES[part].itemsize))
    elif isinstance(target, Vector):
        part = _part_type(op, kind, target)
        op.write_all(
            target,
            part,
            _unpacked(op, op.read(source, kind), DTYPES[part].itemsize)[: len(target.items) * words_in(part)],
        )
    else:
        op.write(target, kind, op.read(source, kind))


@opcode("ld", "ldu")
def load(op: Builder) -> None:
    ordering = _take_ordering(op, "acquire") | {"watch": Watch.READ_ONLY * ("nc" in op.modifiers)}
    kind, length = _take_element(op)
    target, address, *_ = op.operands(2 + take_hints(op))
    space = _take_space(op, address)
    location, size = op.address(address, space), length * DTYPES[kind].itemsize
    op.items(target, length)
    if _is_parameter(op, space, location, size) and DTYPES[kind].itemsize >= 4:
        words = range(location.offset, location.offset + size, 4)
        op.write_all(target, kind, tuple(op.preset(Preset.PARAMETER, each)[0] for each in words))
        return
    extent = {"space": space, "size": size, "width": min(4, DTYPES[kind].itemsize), "number": location.offset}
    value = op.emit(
        Code.LOAD, location.base, words=length * words_in(kind), banks=Banks.LOAD, **extent, **ordering
    )
    op.write_all(target, kind, value)


@opcode("st")
def store(op: Builder) -> None:
    ordering = _take_ordering(op, "release")
    kind, length = _take_element(op)
    address, source, *_ = op.operands(2 + take_hints(op))
    space, size = _take_space(op, address), DTYPES[kind].itemsize
    base, offset = op.address(address, space)
    extent = {"space": space, "size": length * size, "width": min(4, size), "number": offset}
    op.emit(Code.STORE, base, op.read_all(source, kind, length), banks=Banks.STORE, **extent, **ordering)


@opcode("atom", "red")
def atomic(op: Builder) -> None:
    order, scope = op.take_order(("relaxed", "acquire", "release", "acq_rel"), "relaxed"), op.take_scope()
    op.flag("noftz")
    name, space = op.require(UPDATES), op.take_space()
    kind, length = op.take_type(), take_vector_length(op)
    returns = op.statement.opcode.startswith("atom")
    operands = list(op.operands((3 if returns else 2) + int(name == "cas") + take_hints(op)))
    target = operands.pop(0) if returns else None
    size, width = (
        length * DTYPES[kind].itemsize,
        DTYPES[kind.removesuffix("x2")].itemsize if kind.removesuffix("x2") in DTYPES else 0,
    )
    if size > 16 or width < 2 or not (length == 1 if name == "cas" else has_update(name, kind)):
        raise op.unsupported()
    base, offset = op.address(operands[0], space)
    values = [
        _packed(op, op.read_all(each, kind, length), DTYPES[kind].itemsize)
        for each in operands[1 : 2 + (name == "cas")]
    ]
    # For a count whose result is unused, ptxas has an instruction that serves equal addresses at once.
    banks = Banks.STORE if name == "add" and operands[-1] == Literal(1) else Banks.ATOMIC
    old = op.emit(
        Code.ATOMIC,
        base,
        *values,
        words=len(values[0]) * returns,
        mode=UPDATES[name],
        type=number_of(kind),
        number=offset,
        space=space,
        order=order,
        scope=scope,
        banks=banks,
        size=size,
        width=width,
    )
    if target:
        op.write_all(target, kind, _unpacked(op, old, DTYPES[kind].itemsize)[: length * words_in(kind)])


def has_update(name: str, kind: str) -> bool:
    if kind == "b128":
        return name == "exch"
    return name in ("add", "min", "max") if kind.startswith(("f", "bf")) else kind != "pred"


@opcode("cvta")
def convert_address(op: Builder) -> None:
    is_from_generic, window = op.flag("to"), WINDOWS.get(op.take_space(), 0)
    kind = op.take_type(("u64", "u32"))
    if kind == "u32" and window and not is_from_generic:
        raise op.unsupported()
    target, source = op.operands(2)
    value = op.read(source, kind)
    if window and kind == "u64":
        value = value[:1] + (
            op.emit(Alu.SUBTRACT, value[1:], window) if is_from_generic else op.constant(window)
        )
    op.write(target, kind, value)


@opcode("isspacep")
def is_in_space(op: Builder) -> None:
    if (space := op.take_space()) == Space.GENERIC:
        raise op.malformed("needs a state space")
    target, source = op.operands(2)
    address = op.read(source, "s64")

    def is_in(window: Space) -> Value:
        return op.emit(Alu.EQUAL, address[1:], WINDOWS[window])

    if space in WINDOWS:
        inside = is_in(space)
    else:
        has_constants = any(each.space == "const" for each in op.symbols.function.module.variables.values())
        inside = op.emit(Code.HOST, address, words=1, detail=IsConstant()) if has_constants else ZERO
    if space == Space.GLOBAL:  # the parameters' window lies within the global one
        inside = op.emit(
            Alu.XOR, op.emit(Alu.OR, inside, op.emit(Alu.OR, is_in(Space.SHARED), is_in(Space.LOCAL))), ALL
        )
    if space == Space.SHARED:
        rank = op.emit(Alu.SHIFT_RIGHT, address[:1], RANK_SHIFT)
        inside = op.emit(Alu.AND, inside, op.emit(Alu.EQUAL, rank, op.preset(Preset.RANK)))
    op.write(target, "pred", inside)


@opcode("prefetch", "prefetchu", "applypriority", "discard")
def steer_cache(op: Builder) -> None:
    """These never fault. After `discard` the data is undefined, so it may as well stay."""
    op.take_space()
    op.choice(("L1", "L2", "tensormap"))
    take_hints(op)
    op.operands(1 if op.name.startswith("prefetch") else 2)


@opcode("createpolicy")
def create_cache_policy(op: Builder) -> None:
    """A policy is opaque, and only ever used as a hint."""
    op.choice(("fractional", "range", "cvt"))
    op.choice(("L2",))
    op.take_space()
    take_hints(op)
    op.write(op.operands(max(1, op.operand_count))[0], op.take_type(("b64",)), ZERO + ZERO)


def _packed(op: Builder, parts: Value, size: int) -> Value:
    """Parts of `size` bytes, side by side in as few words as they need."""
    words: list[Value] = []
    for place, part in enumerate(parts):
        if shift := 8 * min(size, 4) * place % 32:
            words[-1] = op.emit(Alu.OR, words[-1], op.emit(Alu.SHIFT_LEFT, (part,), shift))
        else:
            words.append((part,))
    return sum(words, ())


def _unpacked(op: Builder, words: Value, size: int) -> Value:
    """The reverse."""
    if size >= 4:
        return words
    parts = []
    for word in words:
        for shift in range(0, 32, 8 * size):
            part = op.emit(Alu.SHIFT_RIGHT, (word,), shift) if shift else (word,)
            parts.append(part if shift + 8 * size == 32 else op.emit(Alu.AND, part, (1 << 8 * size) - 1))
    return sum(parts, ())


def _part_type(op: Builder, kind: str, vector: Vector) -> str:
    part = f"b{8 * DTYPES[kind].itemsize // max(1, len(vector.items))}"
    if len(vector.items) not in (1, 2, 4) or part not in DTYPES or kind == "pred":
        raise op.malformed(f"cannot be made of {len(vector.items)} parts")
    return part


def _take_ordering(op: Builder, direction: str) -> dict[str, Any]:
    op.flag("mmio")
    order = op.take_order(("weak", "volatile", "relaxed", direction), "weak")
    return {"order": order, "scope": op.take_scope("sys" if order == Order.VOLATILE else "gpu")}


def _take_element(op: Builder) -> tuple[str, int]:
    kind, length = op.take_type(), take_vector_length(op)
    if kind == "pred":
        raise op.unsupported("the type .pred")
    if length * DTYPES[kind].itemsize > (
        32 if "global" in op.modifiers or op.target.arch.number >= 100 else 16
    ):
        raise op.malformed("moves more bytes than one instruction can")
    return kind, length


def _take_space(op: Builder, address: Operand) -> Space:
    """.param stands for two spaces, and the variable tells which."""
    space = op.take_space()
    if space == Space.PARAMETER and isinstance(address, Address) and isinstance(address.base, Name):
        variable = op.symbols.variable(op.statement, address.base.text)
        return SPACES[op.symbols.space_of(variable)] if variable else space
    return space


def _is_parameter(op: Builder, space: Space, location: Location, size: int) -> bool:
    """Whether the place is fixed, and needs no check."""
    is_inside = 0 <= location.offset <= op.symbols.kernel.parameter_size - size
    return (
        space == Space.PARAMETER
        and location.base == ZERO + ZERO
        and is_inside
        and location.offset % size == 0
    )
