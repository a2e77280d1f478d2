"""wgmma: a warpgroup multiplies, with B and perhaps A in shared memory."""

from collections.abc import Sequence

from fragprobe.arch import Targets
from fragprobe.catalog.fragment import Instruction
from fragprobe.ir import matrices
from fragprobe.ir.builder import Builder
from fragprobe.ir.codes import Code, Engine, Proxy, Space
from fragprobe.ir.lower.async_copy import pending_groups
from fragprobe.ir.lower.matrix.forms import require_architecture, take_form
from fragprobe.ir.lower.matrix.fragments import in_registers, read_fragment, write_fragment
from fragprobe.ir.lower.matrix.operands import take_multiplication
from fragprobe.ir.opcodes import opcode
from fragprobe.ir.shared_operand import SharedOperand
from fragprobe.layout.element_types import TYPE_BITS
from fragprobe.ptx.parse.operands import Operand, Vector

_WARPS = 4


@opcode("wgmma.mma_async")
def multiply_in_warpgroup(op: Builder) -> None:
    """The operands are D, A, B, [metadata, selector,] scale-d, [scale-a, scale-b, [[trans-a,] trans-b]]."""
    is_sparse, how = "sp" in op.modifiers, take_multiplication(op, "wgmma")
    form, target = take_form(op, "wgmma.sp" if is_sparse else "wgmma"), op.target
    is_a_in_registers = op.operand_count > 1 and isinstance(op.statement.operands[1], Vector)
    immediates = _immediate_names(form.instruction, is_a_in_registers)
    leading = 6 if is_sparse else 4
    operands = op.operands(leading + len(immediates))
    chosen = {
        name: _immediate(op, name, each) for name, each in zip(immediates, operands[leading:], strict=True)
    }
    how = how._replace(negates=chosen.get("scale-a") != chosen.get("scale-b"))
    metadata = form.selected(op, "meta", (op.immediate(operands[4]),)) if is_sparse else None

    c, b = read_fragment(op, operands[0], form.fragment("d")), op.read(operands[2], "b64")
    a = (
        read_fragment(op, operands[1], form.fragment("a"))
        if is_a_in_registers
        else op.read(operands[1], "b64")
    )
    fields = read_fragment(op, operands[3], metadata) if metadata else ()

    def select(key: Sequence[int]) -> matrices.Product:
        (m, n, k), types = form.instruction.shape, form.instruction.types
        a_major, b_major = ("mn" if chosen.get(name) else "k" for name in ("trans-a", "trans-b"))
        accumulator, start = in_registers(target, form.fragment("d"), 0), len(c) + len(b)
        return matrices.Product(
            how,
            in_registers(target, form.fragment("a"), start)
            if is_a_in_registers
            else _in_shared(SharedOperand("A", types["a"], m, k // 2 if is_sparse else k, a_major), start),
            _in_shared(SharedOperand("B", types["b"], n, k, b_major), len(c)),
            accumulator,
            accumulator,
            in_registers(target, metadata, start + len(a)) if metadata else None,
            holders=_WARPS,
        )

    variant = (op.statement.opcode, is_a_in_registers, metadata and metadata.name, *chosen.values())
    detail = target.matrices.multiply(variant, select)
    result = op.emit(
        Code.WARPGROUP_MULTIPLY,
        c + b + a + fields + op.read(operands[leading - 1], "pred"),
        words=len(c),
        number=detail.number,
        detail=detail,
        space=Space.SHARED,
        proxy=Proxy.ASYNC,
        engine=Engine.WGMMA,
    )
    write_fragment(op, operands[0], form.fragment("d"), result)


@opcode("wgmma.fence")
def fence(op: Builder) -> None:
    _come_together(op)
    op.emit(Code.FENCE_REGISTERS)


@opcode("wgmma.commit_group")
def commit_group(op: Builder) -> None:
    _come_together(op)
    op.emit(Code.COMMIT, engine=Engine.WGMMA)


@opcode("wgmma.wait_group")
def wait_group(op: Builder) -> None:
    _come_together(op)
    op.emit(Code.AWAIT, engine=Engine.WGMMA, number=pending_groups(op))


def _come_together(op: Builder) -> None:
    require_architecture(op, Targets(specific=(90,)))
    op.require(("sync",))
    op.require(("aligned",))
    op.emit(Code.TOGETHER)


def _in_shared(operand: SharedOperand, source: int) -> matrices.Operand:
    places = operand.places() if operand.name == "A" else operand.places().T
    bits = TYPE_BITS[operand.dtype]
    return matrices.Operand(operand.dtype, places[None], bits, source, space=Space.SHARED, shared=operand)


def _immediate_names(instruction: Instruction, is_a_in_registers: bool) -> list[str]:
    """Only floats can be negated, and only 16-bit ones transposed."""
    names = [] if instruction.types["d"] == "s32" else ["scale-a", "scale-b"]
    if instruction.types["a"] in ("f16", "bf16"):
        names += ["trans-b"] if is_a_in_registers else ["trans-a", "trans-b"]
    return names


def _immediate(op: Builder, name: str, operand: Operand) -> int:
    value = (op.immediate(operand) + 2**31) % 2**32 - 2**31
    allowed = (1, -1) if name.startswith("scale") else (0, 1)
    if value not in allowed:
        raise op.malformed(f"has {value} as its {name}, which must be {allowed[0]} or {allowed[1]}")
    return value
