"""Which bytes of a function's own frame its stores and calls write, if they have no other effect.

With -G, even a comparison of two halves is a call that stores through generic addresses.
"""

from collections import defaultdict
from threading import Lock
from typing import NamedTuple

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.codes import Code, Effect, Fixed, Order, Preset, Space
from fragprobe.ir.lowering import lower_function
from fragprobe.ir.operation import LoweredFunction, Operation
from fragprobe.ir.rules import Basic
from fragprobe.ir.symbols import Target
from fragprobe.ptx.kernel import Kernel
from fragprobe.ptx.parse.module import Function

_LONGEST_CHAIN, _DEEPEST_CALL, _MOST_WRITES = 32, 32, 1024
"""Beyond these, a store or a call counts as having an effect."""
_ORDERING = (
    *(Code.FENCE, Code.PROXY_FENCE, Code.FENCE_REGISTERS),
    *(Code.COMMIT, Code.AWAIT, Code.GRID_DEPENDENCY),
)
"""They write nothing, but decide what later accesses may rely on."""


class Write(NamedTuple):
    base: int
    """`Fixed.FRAME`, or the register of the parameter that holds the pointer."""
    offset: int | None
    """None if it is no constant."""
    size: int = 0


Writes = frozenset[Write] | None
"""None if there is another effect."""


class StackWrites:
    def __init__(self, target: Target, kernel: Kernel) -> None:
        self._target, self._kernel = target, kernel
        self._functions: dict[Function, dict[int, Writes]] = {}
        """By the identity of each statement that has an effect or stores."""
        self._depth = 0
        self._lock = Lock()

    def of(self, function: Function, operation: Operation) -> Writes:
        if operation.code in (Code.STORE, Code.CALL):
            with self._lock:
                return self._statements(function).get(id(operation.statement))
        return None if _has_effect(operation) else frozenset()

    def _statements(self, function: Function) -> dict[int, Writes]:
        """The function is lowered again, because a program shares its registers."""
        if function not in self._functions:
            self._functions[function] = {0: None}  # which is what a recursion finds
            if self._depth < _DEEPEST_CALL:
                self._depth += 1
                self._functions[function] = self._analyse(
                    lower_function(self._target, self._kernel, function)
                )
                self._depth -= 1
        return self._functions[function]

    def _analyse(self, function: LoweredFunction) -> dict[int, Writes]:
        pointers, found = _Pointers(function), dict[int, Writes]()
        for operation in function.operations:
            if operation.code == Code.STORE:
                writes = pointers.stored(operation)
            elif operation.code == Code.CALL:
                writes = self._called(pointers, operation)
            elif _has_effect(operation) and operation.code != Code.RETURN:
                writes = None
            else:
                continue
            earlier = found.get(id(operation.statement), frozenset())
            found[id(operation.statement)] = None if writes is None or earlier is None else earlier | writes
        return found

    def _called(self, pointers: "_Pointers", call: Operation) -> Writes:
        lower, upper = (pointers.constants.get(each, 0) for each in call.sources[:2])
        callee = self._target.linker.function_at(upper << 32 | lower)
        if not isinstance(callee, Function):
            return None
        own = set[Write]()
        for writes in self._statements(callee).values():
            if writes is None or len(own) > _MOST_WRITES:
                return None
            for write in (each for each in writes if each.base != Fixed.FRAME):
                passed = pointers.passed(call, write.base)
                if passed is None:
                    return None
                own.add(_moved(passed, write.offset)._replace(size=write.size))
        return frozenset(own)


class _Pointers:
    """The words of a function that are its frame, or a pointer that it was passed, plus something."""

    def __init__(self, function: LoweredFunction) -> None:
        self.constants = {
            word: value for (kind, value), word in function.presets.items() if kind == Preset.CONSTANT
        }
        self.constants[Fixed.ZERO] = 0
        source = function.source
        count = 0 if source.is_kernel else len(source.results + source.parameters)
        self._parameters = range(Fixed.ARGUMENTS, Fixed.ARGUMENTS + count)
        self._writers: defaultdict[int, list[Operation]] = defaultdict(list)
        self._arguments: dict[int | None, int] = {}
        """The word that is stored at each place of the frame. Each call has places of its own."""
        for operation in function.operations:
            for word in operation.results:
                self._writers[word].append(operation)
            if operation.code == Code.STORE and operation.sources[0] == Fixed.FRAME:
                self._arguments[operation.number] = operation.sources[2]

    def stored(self, store: Operation) -> Writes:
        """A store to the local space has no other effect, even if its place is not known."""
        pointer = self._resolve(store.sources[0])
        if pointer and store.space in (Space.LOCAL, Space.GENERIC):
            return frozenset([_moved(pointer, store.number)._replace(size=store.size)])
        return frozenset() if store.space == Space.LOCAL else None

    def passed(self, call: Operation, parameter: int) -> Write | None:
        place = 2 + parameter - Fixed.ARGUMENTS
        variable = self._resolve(call.sources[place]) if place < len(call.sources) else None
        word = self._arguments.get(variable.offset) if variable else None
        return None if word is None else self._resolve(word)

    def _resolve(self, word: int) -> Write | None:
        moves: list[int | None] = []
        while word != Fixed.FRAME:
            if len(self._writers[word]) != 1 or len(moves) > _LONGEST_CHAIN:
                return None
            (writer,) = self._writers[word]
            if word != writer.results[0]:
                return None
            word = writer.sources[0] if writer.sources else Fixed.ZERO
            if writer.code == Code.LOAD and word in self._parameters and not writer.number:
                break
            if writer.code not in (Alu.MOVE, Alu.ADD, Alu.ADD_64):
                return None
            addend = Fixed.ZERO if writer.code == Alu.MOVE else writer.sources[len(writer.results)]
            moves.append((self.constants[addend] ^ 1 << 31) - (1 << 31) if addend in self.constants else None)
        return Write(word, None if None in moves else sum(filter(None, moves)))


def _moved(pointer: Write, step: int | None) -> Write:
    return pointer._replace(offset=None if pointer.offset is None or step is None else pointer.offset + step)


def _has_effect(operation: Operation) -> bool:
    is_trap = operation.code == Code.REQUIRE and operation.number == Basic.TRAP
    orders = operation.code in _ORDERING or operation.order >= Order.ACQUIRE
    is_seen = operation.code in (Code.ACTIVE_LANES, Code.GROW_STACK)  # by other lanes, or later allocations
    return is_trap or orders or is_seen or bool(operation.effect & (Effect.WRITES | Effect.WAITS))
