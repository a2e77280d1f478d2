"""A kernel's functions as one list of operations, in the best order to run them, with few registers."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.codes import ALL, Banks, Code, Effect, Fixed, Number, Order, Preset, Space, Update
from fragprobe.ir.flow import Flow
from fragprobe.ir.lowering import lower_function
from fragprobe.ir.operation import LoweredFunction, Operation, Refusal
from fragprobe.ir.ordering import ordering_of
from fragprobe.ir.sharing import Reach, Sharing
from fragprobe.ir.stack_writes import StackWrites
from fragprobe.ir.symbols import Target, fixed_registers
from fragprobe.ir.timing import acts_on_time
from fragprobe.ir.trials import Trial, trial_of
from fragprobe.ptx.kernel import Kernel
from fragprobe.ptx.parse.module import Function

_UPDATES = (Code.ATOMIC, Code.BULK_STORE, Code.BOX_STORE)
_ANY_ORDER = (Update.ADD, Update.MIN, Update.MAX, Update.AND, Update.OR, Update.XOR)

Instrument = Callable[[LoweredFunction], None]
"""It adds operations to a function, while that still has the registers of its PTX."""


class Detour(NamedTuple):
    """Code that a guard runs or skips, and that only computes."""

    join: int
    """Where its paths meet."""
    registers: dict[int, int]
    """Those that it may set. If all that it does to one is to add a constant, that, and else 0."""
    frame_bytes: list[int]
    """Those of the function's variables that it may set."""
    values: Trial | None
    """Of the registers, if it has one path and sets nothing else."""
    stores: dict[Operation, Trial]
    """Its other stores to the stack, and the lower word of their addresses."""


@dataclass(eq=False)
class Routine:
    """One function. Its operations' targets count from its start."""

    source: Function
    start: int
    operations: list[Operation]
    presets: dict[tuple[Preset, int], int]
    lasting: range
    """The registers that keep a value from one basic block to another. Those after them do not."""
    register_count: int
    local_size: int
    local_alignment: int
    reaches: set[Reach]

    @cached_property
    def flow(self) -> Flow:
        return Flow(self.operations)


class Program:
    def __init__(self, target: Target, kernel: Kernel, instrument: Instrument | None = None) -> None:
        """Raises `MalformedPtx`."""
        self.target, self.kernel = target, kernel
        self.operations: list[Operation] = []
        self.routines: dict[Function, Routine] = {}
        uses_clock = False
        for function in kernel.reachable:
            lowered = lower_function(target, kernel, function)
            uses_clock |= acts_on_time(lowered)
            if instrument:
                instrument(lowered)
            routine = self.routines[function] = _arrange(lowered, len(self.operations))
            self.operations += routine.operations
        self._stack_writes = StackWrites(target, kernel)
        self._in_order = list(self.routines.values())
        self._starts = [each.start for each in self._in_order]
        self.engines = {each.engine for each in self.operations}
        self.ordering = ordering_of(self.operations)
        self.reaches = {each for routine in self._in_order for each in routine.reaches}
        self.depends_on_time = uses_clock or any("%gridid" in each.text for each in kernel.reachable)
        """On a clock, or on the number of the launch."""
        self.communicates = (
            uses_clock or any(map(_communicates, self.operations)) or _mixes_updates(self.operations)
        )
        """Whether what one block does may depend on when another runs."""
        self.polls = any(
            each.order != Order.WEAK and Effect.READS in each.code.effect for each in self.operations
        )

    def routine_at(self, place: int) -> Routine:
        return self._in_order[bisect_right(self._starts, place) - 1]

    def harmless_detour(self, place: int) -> Detour | None:
        """What the guard of an operation runs or skips. None if that does more than compute."""
        routine, operation = self.routine_at(place), self.operations[place]
        index = place - routine.start
        found = routine.flow.detour(index) if operation.code == Code.JUMP else (index + 1, [operation])
        if found is None or _is_spin_wait(operation, found[1]):
            return None
        (join, operations), frame_bytes = found, set[int]()
        stores: dict[Operation, Trial] = {}
        for each in operations:
            writes = self._stack_writes.of(routine.source, each)
            if writes is None or (
                each.space != Space.LOCAL and any(one.base != Fixed.FRAME for one in writes)
            ):
                return None
            placed = [
                (offset, size) for base, offset, size in writes if base == Fixed.FRAME and offset is not None
            ]
            for offset, size in placed:
                frame_bytes.update(range(offset, offset + size))
            if each.code == Code.STORE and not placed and (address := _address_of(routine, operation, each)):
                stores[each] = address
        written = {word for each in operations for word in each.results}
        is_straight = operation.code != Code.JUMP
        if operation.code == Code.JUMP:  # the others end with their basic block
            written.intersection_update(routine.lasting)
            is_straight = operation.targets[0] == join and not any(
                each.guard or len(each.targets) > 1 for each in operations
            )
        steps = _steps(routine, index, operations) if is_straight else {}
        is_simple = is_straight and operation.code == Code.JUMP and not (frame_bytes or stores)
        registers = {word: steps.get(word, 0) for word in sorted(written)}
        return Detour(
            routine.start + join,
            registers,
            [each for each in sorted(frame_bytes) if 0 <= each < routine.local_size],
            trial_of(operations, written) if is_simple else None,
            stores,
        )


def _address_of(routine: Routine, branch: Operation, store: Operation) -> Trial | None:
    """At the join. If the store is all of the detour, its address is still in a register there."""
    index = routine.operations.index(store)
    start = index if store is branch else routine.flow.block_of(index)
    return trial_of(routine.operations[start:index], store.sources[:1])


def _is_spin_wait(branch: Operation, detour: Sequence[Operation]) -> bool:
    """Whether the branch decides how often a loop polls."""
    polls = any(each.code == Code.LOAD and each.order != Order.WEAK for each in detour)
    return polls and branch.code == Code.JUMP and branch in detour


def _steps(routine: Routine, branch: int, detour: Sequence[Operation]) -> dict[int, int]:
    """The registers to which a detour with one path only adds a constant.

    With -G, it adds to the original of a copy that was made just before the branch.
    """
    constants = {word: value for (kind, value), word in routine.presets.items() if kind == Preset.CONSTANT}
    sums: dict[int, tuple[object, int]] = {}
    """For each register, what it was computed from and what has been added."""

    def follow(operations: Iterable[Operation]) -> None:
        for each in operations:
            if each.code == Alu.MOVE or (each.code == Alu.ADD and each.sources[-1] in constants):
                base, step = sums.get(each.sources[0], (each.sources[0], 0))
                sums[each.results[0]] = (
                    base,
                    step + (constants[each.sources[-1]] if each.code == Alu.ADD else 0),
                )
            else:
                sums.update((word, ((each, word), 0)) for word in each.results)

    start = branch
    while (
        start and routine.operations[start - 1].code == Alu.MOVE and not routine.operations[start - 1].guard
    ):
        start -= 1
    follow(routine.operations[max(start, routine.flow.block_of(branch)) : branch])
    before = sums.copy()
    follow(detour)
    return {
        word: step - before.get(word, (word, 0))[1] & ALL
        for word, (base, step) in sums.items()
        if base == before.get(word, (word, 0))[0]
    }


def _communicates(operation: Operation) -> bool:
    if operation.code == Code.HOST:
        return not isinstance(operation.detail, Refusal)
    if operation.order == Order.WEAK or operation.space not in (Space.GLOBAL, Space.GENERIC):
        return False
    if operation.code in _UPDATES and not operation.results:  # integers add up alike in any order
        is_integer = operation.type in (Number.UNSIGNED, Number.SIGNED)
        return not (is_integer and operation.mode in _ANY_ORDER and operation.order == Order.RELAXED)
    return (
        bool(operation.code.effect & (Effect.READS | Effect.WRITES))
        and operation.code != Code.CLUSTER_ARRIVE
        and not _is_on_mbarrier(operation)
    )


def _mixes_updates(operations: Sequence[Operation]) -> bool:
    """A sum and a maximum, say, give another result in another order if they meet at one address."""
    kinds = {
        (each.mode, each.width, each.type if each.mode in (Update.MIN, Update.MAX) else None)
        for each in operations
        if each.code in _UPDATES and each.order != Order.WEAK and each.space in (Space.GLOBAL, Space.GENERIC)
    }
    return len(kinds) > 1


def _is_on_mbarrier(operation: Operation) -> bool:
    return Code.CLUSTER_ARRIVE <= operation.code <= Code.MBARRIER_TEST


def _arrange(function: LoweredFunction, start: int) -> Routine:
    operations, starts = _in_running_order(function.operations)
    _drop_unused_results(operations)
    sharing = Sharing(function, operations)
    sharing.mark()
    reaches = sharing.reaches()
    first = fixed_registers(function.source)
    numbers = {word: word for word in range(first)}
    numbers |= {word: number for number, word in enumerate(function.presets.values(), first)}
    presets = {key: numbers[word] for key, word in function.presets.items()}
    lasting = range(
        len(numbers),
        len(numbers) + len(words := _lasting_words(function, operations, starts) - numbers.keys()),
    )
    numbers |= zip(sorted(words), lasting, strict=True)
    count = lasting.stop
    for first, end in pairwise([*starts, len(operations)]):
        count = max(count, _renumber(operations[first:end], numbers, lasting.stop))
    return Routine(
        function.source,
        start,
        operations,
        presets,
        lasting,
        count,
        function.local_size,
        function.local_alignment,
        reaches,
    )


def _in_running_order(operations: Sequence[Operation]) -> tuple[list[Operation], list[int]]:
    """With the start of each basic block."""
    flow = Flow(operations)
    ordered: list[Operation] = []
    places = {}
    for start, following in zip(flow.order, [*flow.order[1:], None], strict=True):
        block, places[start] = flow.blocks[start], len(ordered)
        ordered += operations[block.start : block.stop]
        last = ordered[-1]
        falls_through = last.guard or Effect.JUMPS not in last.code.effect or last.code == Code.CALL
        if falls_through and block.stop != following:
            ordered.append(Operation(Code.JUMP, (), (), last.statement, targets=[block.stop]))
    for operation in ordered:
        if operation.targets:
            operation.targets = [places[each] for each in operation.targets]
    return ordered, list(places.values())


def _drop_unused_results(operations: Sequence[Operation]) -> None:
    """An atomic whose result nothing reads neither waits for other threads nor learns anything from them."""
    atomics = [each for each in operations if each.code == Code.ATOMIC]
    read = {word for each in operations for word in each.sources} if atomics else set()
    for atomic in atomics:
        if read.isdisjoint(atomic.results):
            atomic.results = ()
        else:
            atomic.banks = Banks.ATOMIC


def _lasting_words(
    function: LoweredFunction, operations: Sequence[Operation], starts: Sequence[int]
) -> set[int]:
    """Those that some block reads before it has set them."""
    declared = {word for register in function.registers for word in register.words}
    lasting: set[int] = set()
    for first, end in pairwise([*starts, len(operations)]):
        known = {0}
        for operation in operations[first:end]:
            lasting.update(word for word in (*operation.sources, operation.guard) if word not in known)
            known.update(word for word in operation.results if not (operation.guard and word in declared))
            if operation.code in (Code.WARPGROUP_MULTIPLY, Code.WATCH_REGISTERS):  # these may stay busy
                lasting.update(operation.results, operation.sources)
    return lasting


def _renumber(block: Sequence[Operation], lasting: dict[int, int], first: int) -> int:
    """The other words share the registers from `first` on. Returns where those end."""
    last_uses = {word: each for each in block for word in (*each.sources, each.guard, *each.results)}
    own: dict[int, int] = {}
    free: list[int] = []
    end = first
    for operation in block:
        words = (*operation.sources, operation.guard, *operation.results)
        for word in operation.results:
            if word not in lasting and word not in own:
                own[word], end = (free.pop(), end) if free else (end, end + 1)
        numbers = [lasting[word] if word in lasting else own[word] for word in words]
        count = len(operation.sources)
        operation.sources, operation.guard = tuple(numbers[:count]), numbers[count]
        operation.results = tuple(numbers[count + 1 :])
        free += [own.pop(word) for word in words if last_uses[word] is operation and word in own]
    return end
