"""Loads, stores, atomics, and the copies that go from memory to memory."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from fragprobe.ir.codes import Code, Engine, Opcode, Space, Update
from fragprobe.ir.operation import Operation
from fragprobe.kernel.origins.follow.addresses import address_of, locate
from fragprobe.kernel.origins.follow.recording import Access
from fragprobe.kernel.origins.follow.step import Rule, Step
from fragprobe.kernel.origins.graph import CONSTANT, AddressWords
from fragprobe.kernel.origins.shadows import WORD_CELLS, constants
from fragprobe.kernel.origins.tensors import CELLS_PER_BYTE
from fragprobe.ptx.types import Array

_DESTINATION = slice(3)


def _accesses(step: Step, op: Operation, role: str, rows: Array) -> Iterator[tuple[Array, Access]]:
    """Those of some threads, each with the rows of its own."""
    if op.guard != step.instruction.guard:
        rows = rows[step.numbers(op.guard)[rows] != 0]
    execution, role = step.execution, "copy" if op.engine == Engine.CP_ASYNC else role
    addresses = address_of(op, *map(step.numbers, op.sources[:2]))[rows]
    for space, chosen, offsets in (
        locate(execution.batch, execution.threads[rows], op.space, addresses) if len(rows) else ()
    ):
        cells = offsets[:, None] * CELLS_PER_BYTE + np.arange(op.size * CELLS_PER_BYTE)
        own = execution._replace(threads=execution.threads[rows[chosen]])
        yield rows[chosen], Access(role, own, space, cells, AddressWords(op.sources[:2], 0))


def _load(step: Step, op: Operation) -> None:
    """What a thread does not load is fill, which is constant."""
    lengths = step.numbers(op.sources[2]) if len(op.sources) > 2 else None
    results = constants(step.count, WORD_CELLS * len(op.results)).reshape(step.count, -1, WORD_CELLS)
    width = op.width * CELLS_PER_BYTE
    for rows, access in _accesses(
        step, op, "load", np.arange(step.count) if lengths is None else np.flatnonzero(lengths)
    ):
        inside = (
            None
            if lengths is None
            else np.arange(access.cells.shape[1]) < CELLS_PER_BYTE * lengths[rows, None]
        )
        results[rows, :, :width] = step.recording.load(access, inside).reshape(len(rows), -1, width)
    if (results != CONSTANT).any():
        step.write(op.results, results.reshape(step.count, -1))


def _store(step: Step, op: Operation) -> None:
    words = step.cells(op.sources[2:]).reshape(step.count, -1, WORD_CELLS)
    held = words[:, :, : op.width * CELLS_PER_BYTE].reshape(step.count, -1)
    for rows, access in _accesses(step, op, "store", np.arange(step.count)):
        step.recording.store(access, held[rows])


def _update(step: Step, op: Operation) -> None:
    """Any update counts as a sum, and what it returns as constant."""
    held = step.cells(op.sources[-max(1, op.size // 4) :])[:, : op.size * CELLS_PER_BYTE]
    for rows, access in _accesses(step, op, "store", np.arange(step.count)):
        step.recording.accumulate(access, held[rows])


def _copy(target: slice, source: slice, step: Step, op: Operation) -> None:
    """The slices are the sources that say where."""
    if not (runs := step.runs):
        return
    width = runs.size * CELLS_PER_BYTE
    held, rows = constants(len(runs.threads), width), np.flatnonzero(runs.lengths)
    for access in _copied(
        step, runs.threads[rows], runs.sources[rows], width, AddressWords(op.sources[source], 1)
    ):
        held[rows] = step.recording.load(access, np.arange(width) < CELLS_PER_BYTE * runs.lengths[rows, None])
    for access in _copied(step, runs.threads, runs.targets, width, AddressWords(op.sources[target], 0)):
        _deliver(step, op, access, held)


def _send(step: Step, op: Operation) -> None:
    if not (runs := step.runs):
        return
    words = step.cells(op.sources[_DESTINATION.stop :]).reshape(step.count, -1, WORD_CELLS)
    held = words[:, :, : op.width * CELLS_PER_BYTE].reshape(step.count, -1)
    held = held[np.searchsorted(step.execution.threads, runs.threads)]
    for access in _copied(step, runs.threads, runs.targets, held.shape[1], AddressWords(op.sources[:1], 0)):
        _deliver(step, op, access._replace(role="store"), held)


def _copied(
    step: Step, threads: Array, addresses: Array, width: int, words: AddressWords
) -> Iterator[Access]:
    """At most one, since each end of a bulk copy is in one memory."""
    for space, _, offsets in locate(step.execution.batch, threads, Space.GENERIC, addresses):
        cells = offsets[:, None] * CELLS_PER_BYTE + np.arange(width)
        yield Access("copy", step.execution._replace(threads=threads), space, cells, words)


def _deliver(step: Step, op: Operation, access: Access, held: Array) -> None:
    (step.recording.store if op.mode == Update.EXCHANGE else step.recording.accumulate)(access, held)


def _copy_rule(target: slice, source: slice) -> Rule:
    return Rule(partial(_copy, target, source), slice(0), makes_values=True)


RULES: dict[Opcode, Rule] = {
    Code.LOAD: Rule(_load, slice(0), lambda op: op.sources, makes_values=True),
    Code.STORE: Rule(_store, slice(2, None), lambda op: op.sources[:2], makes_values=True),
    Code.ATOMIC: Rule(_update, slice(2, None), lambda op: op.sources[:2], makes_values=True),
    Code.BULK_LOAD: _copy_rule(slice(1), slice(3, 5)),
    Code.BOX_LOAD: _copy_rule(slice(1), slice(3, None)),
    Code.BULK_STORE: _copy_rule(slice(1, 3), slice(1)),
    Code.BOX_STORE: _copy_rule(slice(1, None), slice(1)),
    Code.CLEAR: _copy_rule(slice(1), slice(0)),
    Code.SEND: Rule(_send, slice(_DESTINATION.stop, None), makes_values=True),
}
