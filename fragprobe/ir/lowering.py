"""Lower a kernel, with every function that it might call."""

from fragprobe.ir.bounds import bound_accesses
from fragprobe.ir.builder import Builder
from fragprobe.ir.busy import watch_busy_registers
from fragprobe.ir.codes import MAX_STACK_BYTES, Code
from fragprobe.ir.merges import recognise_merges
from fragprobe.ir.opcodes import find_lowering
from fragprobe.ir.operation import LoweredFunction, Operation, Refusal
from fragprobe.ir.symbols import Symbols, Target
from fragprobe.ir.used_loads import wait_at_uses
from fragprobe.ptx.errors import CannotRun, MalformedPtx
from fragprobe.ptx.kernel import Kernel
from fragprobe.ptx.parse.body import Statement
from fragprobe.ptx.parse.module import Function


def lower_function(target: Target, kernel: Kernel, function: Function) -> LoweredFunction:
    """Raises `MalformedPtx`. What fragprobe merely lacks is refused only once a thread reaches it."""
    symbols = Symbols(target, kernel, function)
    if (size := symbols.lowered.local_size) > MAX_STACK_BYTES:
        problem = f"{function.name:.60} has {size:,} bytes of local memory"
        raise MalformedPtx(function.line, f"{problem}, and the limit is {MAX_STACK_BYTES:,}.")
    operations, starts = symbols.lowered.operations, []
    instructions = [_lower(symbols, statement) for statement in function.body.statements]
    watch_busy_registers(symbols.lowered, instructions)
    for own in instructions:
        starts.append(len(operations))
        operations += own
    for operation in operations:
        if operation.targets:
            operation.targets = [starts[each] for each in operation.targets]
    if not any("tcgen05.ld" in each.text for each in kernel.reachable if not each.is_kernel):
        wait_at_uses(symbols.lowered)
    recognise_merges(symbols.lowered)
    bound_accesses(symbols)
    return symbols.lowered


def _lower(symbols: Symbols, statement: Statement) -> list[Operation]:
    found = find_lowering(statement.opcode)
    op = Builder(symbols, statement, found[1] if found else ())
    try:
        if found is None:
            raise op.unsupported()
        found[0](op)
        if op.modifiers:
            raise op.unsupported(f"the modifier .{op.modifiers[0]}")
        if not op.has_taken_operands:
            op.operands(0)
    except CannotRun as error:
        op = Builder(symbols, statement, ())
        op.emit(Code.HOST, detail=Refusal(str(error)))
    return op.finish()
