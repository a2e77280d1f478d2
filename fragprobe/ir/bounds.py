"""Find a function's shared and local variables, and keep each access within the one that it is meant for."""

from dataclasses import replace

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.codes import SPACE_SHIFT, Code, Fixed, Preset, Space
from fragprobe.ir.operation import Bounds, LoweredFunction, Operation, Value
from fragprobe.ir.provenance import ACCESSES, Provenance, check_of
from fragprobe.ir.symbols import Symbols
from fragprobe.ptx.parse.operands import Literal, Name
from fragprobe.ptx.parse.variables import Variable

_FRAME, _FRAME_REGISTERS = "__local_depot", (Name("%SP"), Name("%SPL"))


def bound_accesses(symbols: Symbols) -> None:
    """An access gets `bounds`. If they are chosen at run time or passed, a CHECK_BOUNDS goes before it."""
    shared, local = _shared_pointers(symbols), _local_pointers(symbols)
    function, passed = symbols.lowered, _passed_pointers(symbols)
    if not (shared or local or passed):
        return
    own = Provenance(function, shared, local)
    before = own.bound()
    # A parameter may be a mere number, so it must not keep the function's own variables from being known.
    theirs = Provenance(function, {}, passed) if passed else None

    def parameter_bounds(word: int) -> Value:
        bounds = theirs.sole_target(word) if theirs and not own.influences(word) else None
        return (bounds.start, bounds.start + 1) if bounds else ()

    arguments: dict[int, int] = {}
    for operation in function.operations:
        if operation.code == Code.CALL:
            pointers = [arguments.get(own.frame_offset(each), Fixed.ZERO) for each in operation.sources[2:]]
            pieces = before[operation]
            passing = [
                parameter_bounds(each) or _as_words(function, own.sole_target(each), operation, pieces)
                for each in pointers
            ]
            operation.sources += sum(passing, ()) if any(map(any, passing)) else ()
        elif operation.code == Code.STORE and operation.sources[0] == Fixed.FRAME:
            arguments[operation.number] = operation.sources[2] if operation.size == 8 else Fixed.ZERO
        elif operation.code in ACCESSES and (words := parameter_bounds(operation.sources[0])):
            size = operation.size - own.spare_bytes(operation)
            before[operation].append(
                replace(
                    check_of(operation, words),
                    size=size,
                    guard=operation.guard,
                    is_negated=operation.is_negated,
                )
            )
    if any(before.values()):
        function.replace_operations([*before.get(each, ()), each] for each in function.operations)


def _passed_pointers(symbols: Symbols) -> dict[Operation, Bounds]:
    """By the loads of the parameters that may be some. Each starts at the register with its passed bounds."""
    first = Fixed.ARGUMENTS + len(symbols.arguments)
    return {
        each: Bounds(Space.PARAMETER, first + 2 * (each.sources[0] - Fixed.ARGUMENTS), 0)
        for each in (symbols.lowered.operations if symbols.arguments else ())
        if each.code == Code.LOAD
        and Fixed.ARGUMENTS <= each.sources[0] < first
        and (each.number, each.size) == (0, 8)
    }


def _as_words(
    function: LoweredFunction, bounds: Bounds | None, call: Operation, before: list[Operation]
) -> Value:
    if bounds is None:
        return Fixed.ZERO, Fixed.ZERO
    start = function.preset(Preset.CONSTANT, bounds.space << SPACE_SHIFT | bounds.start)
    if bounds.space == Space.LOCAL:
        before.append(Operation(Alu.ADD, function.new_words(1), (Fixed.FRAME, start), call.statement))
        start = before[-1].results[0]
    return start, function.preset(Preset.CONSTANT, bounds.size)


def _shared_pointers(symbols: Symbols) -> dict[int, Bounds]:
    """By their presets. All dynamic arrays are the same memory, and a lone variable has no neighbour."""
    variables = {start: each for each, start in symbols.kernel.shared_addresses.items()}
    return {
        word: Bounds(Space.SHARED, start, variables[start].size)
        for (kind, start), word in symbols.lowered.presets.items()
        if kind == Preset.SHARED and start in variables and len(variables) > 1
    }


def _local_pointers(symbols: Symbols) -> dict[Operation, Bounds]:
    """By the operations that give them.

    LLVM puts a function's variables into one array, and takes the address of each by adding its offset to
    %SP or %SPL. It reaches a field or an element with a second addition.
    """
    arrays = {each: start for each, start in symbols.local_offsets.items() if each.space == "local"}
    pointers: dict[Operation, Bounds] = {}
    offsets: dict[Operation, int] = {}
    for operation in symbols.lowered.operations if arrays else ():
        operands = operation.statement.operands
        if isinstance(variable := operation.detail, Variable) and not variable.name.startswith(_FRAME):
            pointers[operation] = Bounds(Space.LOCAL, arrays[variable], variable.size)
        elif operation.code == Alu.ADD_64 and len(operands) == 3 and operands[1] in _FRAME_REGISTERS:
            last = operands[2]
            offsets[operation] = int(last.value) if isinstance(last, Literal) else -1
    frame = next((each for each in arrays if each.name.startswith(_FRAME)), None)
    if frame is not None:
        starts = sorted({each for each in offsets.values() if 0 <= each < frame.size})
        ends = dict(zip(starts, [*starts[1:], frame.size], strict=False))
        for operation, start in offsets.items():
            if start in ends:
                pointers[operation] = Bounds(Space.LOCAL, arrays[frame] + start, ends[start] - start)
    return pointers
