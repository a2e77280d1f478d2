"""A program as the core reads it, and the sites that its calls add."""

from bisect import bisect_right
from functools import singledispatch
from itertools import accumulate
from threading import Lock
from typing import NamedTuple

import numpy as np

from fragprobe.ir import program as ir
from fragprobe.ir.codes import ALL, Code, Effect
from fragprobe.ir.operation import Bounds, Operation
from fragprobe.machine.c import Address, Bytes, Words, packer, record
from fragprobe.machine.observations import Place
from fragprobe.machine.records.program import SITE_MASK, Op, Routine
from fragprobe.ptx.types import Array

_OP = packer(Op)
_FARTHEST = 2**31 - 1


@singledispatch
def encode_detail(detail: object, routine: ir.Routine) -> Address | None:
    """What the core needs of an operation's `detail`. Each family registers its own kinds."""
    return None


class _Context(NamedTuple):
    """A function, as it was reached from one site."""

    first_site: int
    routine: ir.Routine
    caller: int | None


class EncodedProgram:
    def __init__(self, program: ir.Program, number: int) -> None:
        self.program, self.number = program, number
        self.routines = {each: _encode_routine(each) for each in program.routines.values()}
        self._details: list[Address] = []
        lists = [(*each.results, *each.sources) for each in program.operations]
        self._words = Words(np.array([word for each in lists for word in each], np.uint32))
        starts = accumulate((4 * len(each) for each in lists), initial=self._words.address)
        packed = [
            self._encode(operation, routine, next(starts))
            for routine in program.routines.values()
            for operation in routine.operations
        ]
        self.ops = Op(np.frombuffer(b"".join(packed), np.uint8))
        self._contexts = [_Context(each.start, each, None) for each in program.routines.values()]
        self._first_sites = [each.first_site for each in self._contexts]
        self._by_call: dict[tuple[int, ir.Routine], _Context] = {}
        self._lock = Lock()
        self.marks: list[Array] = []
        """For each worker of a launch. They add up over all launches, so that a launch need not read them."""

    def marks_for(self, worker: int) -> Bytes:
        while len(self.marks) <= worker:
            self.marks.append(np.zeros(len(self.program.operations), np.uint8))
        return Bytes(self.marks[worker])

    def position(self, site: int) -> int:
        """Of its operation in the program."""
        context = self._context_of(site)
        return site - context.first_site + context.routine.start

    def calls(self, site: int) -> list[int]:
        """The site, and then each call that led to it."""
        sites = [site]
        while (caller := self._context_of(sites[-1]).caller) is not None:
            sites.append(caller)
        return sites

    def path(self, site: int) -> list[int]:
        """To sort by. A site's own number depends on which worker made which call first."""
        return [self.position(each) for each in reversed(self.calls(site))]

    def place(self, site: int) -> Place:
        sites = self.calls(site)
        operations = tuple(self.program.operations[self.position(each)] for each in sites)
        functions = tuple(self._context_of(each).routine.source for each in sites)
        return Place(operations, functions, tuple(self.path(site)))

    def site_offset(self, call: int, routine: ir.Routine) -> int:
        """For a call of a function. A recursion keeps the sites that it has."""
        with self._lock:
            callers = map(self._context_of, self.calls(call))
            context = self._by_call.get((call, routine)) or next(
                (each for each in callers if each.routine is routine), None
            )
            if context is None:
                last = self._contexts[-1]
                context = _Context(last.first_site + len(last.routine.operations), routine, call)
                if (
                    context.first_site + len(routine.operations) >= SITE_MASK
                ):  # it then goes without its callers
                    return 0
                self._by_call[call, routine] = context
                self._contexts.append(context)
                self._first_sites.append(context.first_site)
            return context.first_site - routine.start

    def _context_of(self, site: int) -> _Context:
        return self._contexts[bisect_right(self._first_sites, site) - 1]

    def _encode(self, operation: Operation, routine: ir.Routine, words: int) -> bytes:
        code, results, sources = operation.code, operation.results, operation.sources
        number, size, detail = operation.number, operation.size, None
        if operation.detail is not None:
            detail = encode_detail(operation.detail, routine)
        elif code == Code.JUMP:
            number = routine.start + operation.targets[0]
        elif code == Code.JUMP_TABLE:
            size, detail = (
                len(operation.targets),
                Words(np.array(operation.targets, np.uint32) + routine.start),
            )
        elif code == Code.CALL:
            size = routine.register_count
        if detail is not None:
            self._details.append(detail)
        return _OP.pack(
            code,
            operation.guard,
            ALL * operation.is_negated,
            results[0] if results else 0,
            *(*sources, 0, 0, 0)[:3],
            operation.mode,
            number,
            words,
            words + 4 * len(results),
            detail.address if detail else 0,
            len(results),
            len(sources),
            size,
            *_encode_bounds(operation.bounds),
            operation.width,
            operation.type,
            code.spread,
            Effect.WAITS in code.effect,
            operation.space,
            operation.order,
            operation.scope,
            operation.proxy,
            operation.engine,
            operation.banks,
            operation.watch,
        )


def _encode_bounds(bounds: Bounds | None) -> tuple[int, int, int]:
    if bounds is None:
        return 0, _FARTHEST, 0
    end = bounds.start + bounds.size + bounds.spare if bounds.size else _FARTHEST
    return min(bounds.start, _FARTHEST), min(end, _FARTHEST), bounds.space


def _encode_routine(routine: ir.Routine) -> Routine:
    presets = np.array([(register, *key) for key, register in routine.presets.items()], np.uint32)
    return record(
        Routine,
        start=routine.start,
        register_count=routine.register_count,
        first_lasting=routine.lasting.start,
        end_of_lasting=routine.lasting.stop,
        local_size=routine.local_size,
        local_alignment=routine.local_alignment,
        preset_count=len(presets),
        presets=Words(presets),
    )
