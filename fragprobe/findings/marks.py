"""Work out the lines that ran and the loops that repeated, from the marks at a program's branches."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import cache
from math import gcd

from fragprobe.findings.reach import Reach, SingleRound
from fragprobe.findings.source_paths import SourcePaths
from fragprobe.ir.codes import Code, Effect
from fragprobe.ir.loops import Dependences, Loop, is_work, outer_loops, stack_of, tests_first
from fragprobe.ir.operation import Operation
from fragprobe.ir.program import Program, Routine
from fragprobe.machine.records.marks import Mark
from fragprobe.ptx.errors import SourceLine, Stack
from fragprobe.ptx.parse.body import PTX_FILE

_BARRIERS = (Code.BARRIER, Code.MBARRIER_TEST)


def read_marks(program: Program, marks: bytes, paths: SourcePaths) -> Reach:
    """Of kernels that have run to their end."""
    has_sources = any(each.stack[0].file != PTX_FILE for each in program.operations)

    @cache
    def is_users(file: str) -> bool:
        return not has_sources if file == PTX_FILE else not paths.is_library(file)

    lines: dict[SourceLine, bool] = {}
    loops = Reach()
    for routine in program.routines.values():
        is_kernel = routine.source is program.kernel.function
        trail = _Trail(routine, marks[routine.start : routine.start + len(routine.operations)], is_kernel)
        for line, ran in trail.lines().items():
            if is_users(line.file):
                lines[line] = ran or lines.get(line, False)
        if is_kernel:
            loops = trail.loops(is_users)
    return replace(loops, lines=lines)


class _Trail:
    """Where the threads went in one function."""

    def __init__(self, routine: Routine, marks: bytes, is_kernel: bool) -> None:
        self._routine, self._operations, self._marks = routine, routine.operations, marks
        self._flow, self._loops = routine.flow, outer_loops(routine.operations)
        pending = [start for start in self._flow.blocks if marks[start] & Mark.ENTERED] + [0] * is_kernel
        self._blocks: set[int] = set()
        """Those that ran."""
        while pending:
            if (start := pending.pop()) not in self._blocks:
                self._blocks.add(start)
                pending += self._followed(start)
        self._places = {place for start in self._blocks for place in self._flow.blocks[start]}

    def _followed(self, start: int) -> Iterator[int]:
        place = self._flow.blocks[start][-1]
        last = self._operations[place]
        if last.code == Code.JUMP and self._was_taken(place):
            yield last.targets[0]
        is_branch = last.code in (Code.JUMP, Code.JUMP_TABLE, Code.RETURN, Code.EXIT)
        if not is_branch or self._marks[place] & Mark.GUARD_FALSE:
            yield place + 1

    def _was_taken(self, place: int) -> bool:
        """For a jump that was reached."""
        return not self._operations[place].guard or bool(self._marks[place] & Mark.GUARD_TRUE)

    def lines(self) -> dict[SourceLine, bool]:
        """A compiler moves arithmetic out of branches, so that counts only for a line with nothing else."""
        ran = [self._operations[place] for place in self._places]
        idle = list(self._idle_originals(ran))
        lines: dict[SourceLine, bool] = {}
        for some, did_run in ((idle, False), (ran, True)):
            lines |= {line: did_run for stack in {each.stack for each in some} for line in stack}
        for some, did_run in ((idle, False), (ran if idle else [], True)):
            stacks = {each.stack for each in some if _has_effect(each) or (each.guard and did_run)}
            lines |= {line: did_run for stack in stacks for line in stack}
        return lines

    def _idle_originals(self, ran: list[Operation]) -> Iterator[Operation]:
        """The code that never ran, without what is left over from unrolling a loop that did."""
        if len(ran) == len(self._operations):
            return
        looping = {each.stack for loop in self._loops for each in self._body(loop)}
        copied = looping.intersection(each.stack for each in ran if _has_effect(each) or each.guard)
        for region in self._idle_regions():
            places = [place for start in region for place in self._flow.blocks[start]]
            operations = [self._operations[place] for place in places]
            telling = [each for each in operations if _has_effect(each)] or [
                each
                for place, each in zip(places, operations, strict=True)
                if each.guard and each.targets and each.targets[0] <= place
            ]
            if not (telling and all(each.stack in copied for each in telling)):
                yield from operations

    def _body(self, loop: Loop) -> list[Operation]:
        return self._operations[loop.places.start : loop.places.stop]

    def _idle_regions(self) -> Iterator[list[int]]:
        """The blocks that never ran, in groups that hang together."""
        neighbours: dict[int, list[int]] = {
            each: [] for each in self._flow.blocks if each not in self._blocks
        }
        for start, own in neighbours.items():
            for successor in self._flow.successors[start]:
                if successor in neighbours and successor != start:
                    own.append(successor)
                    neighbours[successor].append(start)
        seen: set[int] = set()
        for first in neighbours:
            region = [] if first in seen else [first]
            seen.add(first)
            for start in region:
                region += (new := set(neighbours[start]) - seen)
                seen |= new
            if region:
                yield region

    def loops(self, is_users: Callable[[str], bool]) -> Reach:
        """A library's loop is worth a word only if it is that of a persistent kernel with barriers."""
        copies: dict[Stack, list[Loop]] = {}
        for loop in self._loops:
            # A loop that was not entered and has only one line may be the slow path of a math function.
            is_known = loop.places.start in self._blocks or len({each.stack for each in self._body(loop)}) > 1
            if is_known and any(map(is_work, self._body(loop))):
                copies.setdefault(stack_of(self._operations, loop), []).append(loop)
        work = Counter[Hashable]()
        done = work.copy()
        for place, operation in enumerate(self._operations if copies else ()):
            if is_work(operation):
                work[_identity(operation)] += 1
                done[_identity(operation)] += place in self._places
        once, repeated, dependences = set(), set(), Dependences(self._routine)
        for stack, loops in copies.items():
            line = next((each for each in stack if is_users(each.file)), stack[0])
            rounds = (
                2 if any(map(self._went_round_again, loops)) else self._unrolled_rounds(loops, work, done)
            )
            if rounds > 1:
                repeated.add(line)
            elif rounds:
                is_persistent = any(map(dependences.is_persistent, loops))
                waits = any(each.code in _BARRIERS for each in self._body(loops[0]))
                if is_users(stack[0].file) or (is_persistent and waits):
                    once.add(SingleRound(line, is_persistent))
        return Reach({}, frozenset(once), frozenset(repeated))

    def _went_round_again(self, loop: Loop) -> bool:
        if tests_first(self._operations, loop):
            return any(self._marks[place] & Mark.TAKEN_TWICE for place in loop.jumps_back)
        return any(place in self._places and self._was_taken(place) for place in loop.jumps_back)

    def _unrolled_rounds(self, loops: list[Loop], work: Counter[Hashable], done: Counter[Hashable]) -> int:
        """A compiler makes several loops of one, and more copies of its body outside them.

        Each holds a whole number of rounds, so their common divisor is the work of one round.
        """
        counts = [Counter(map(_identity, filter(is_work, self._body(loop)))) for loop in loops]
        rounds = sorted(
            done[key] // gcd(work[key], *(each[key] for each in counts))
            for key in {key for each in counts for key in each}
            if done[key]
        )
        return max(1, rounds[(len(rounds) - 1) // 2]) if rounds else 0


def _has_effect(operation: Operation) -> bool:
    return operation.effect != Effect.NONE and (
        operation.code == Code.CALL or Effect.JUMPS not in operation.effect
    )


def _identity(operation: Operation) -> Hashable:
    """It is the same for the copies that unrolling makes."""
    return operation.stack, operation.code, operation.space, operation.size
