"""What each entry of a log has to follow in other warps.

Those are the signals at a barrier that it has waited for, and the accesses that came first to the same
place in global memory, or to a flag. A plain access to shared memory follows nothing, so a missing barrier
does not pass for a wrong index.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from fragprobe.ir.codes import Code, Order, Space
from fragprobe.ir.operation import Operation
from fragprobe.kernel.origins.batch import Batch
from fragprobe.kernel.origins.follow.addresses import address_of, locate
from fragprobe.kernel.origins.follow.entries import by_site, lanes_of
from fragprobe.kernel.origins.follow.step import Instruction
from fragprobe.machine.log import LogPart
from fragprobe.machine.records.log import Event
from fragprobe.ptx.types import Array

_PAST_MEMORY = 1 << 60

Progress = tuple[int, int]
"""A warp, and how many of its operations have been replayed."""
Dependences = dict[Progress, list[list[Progress]]]
"""What must have been reached before a warp goes on from some point. Several may share an inner list."""


def find_dependences(log: LogPart, batch: Batch, counts: Array) -> Dependences:
    """`counts` has, for each entry, the number of its warp's operations before it."""
    found: Dependences = defaultdict(list)
    _add_barriers(found, log, batch, counts)
    _add_accesses(found, log, batch, counts)
    return found


def _add_barriers(found: Dependences, log: LogPart, batch: Batch, counts: Array) -> None:
    chosen = np.isin(log.entries["event"], (Event.SIGNAL, Event.WAIT))
    entries, warps_in_cluster = log.entries[chosen], batch.launch.warps_in_block * batch.launch.cluster_size
    columns = (
        entries["warp"] // warps_in_cluster,
        log.words[entries["first_word"]],
        log.words[entries["first_word"] + 1],
    )
    phases = zip(*(each.tolist() for each in columns), strict=True)
    signals: dict[object, dict[int, int]] = defaultdict(dict)
    awaited: dict[object, list[Progress]] = {}
    for phase, event, warp, count in zip(
        phases, entries["event"].tolist(), entries["warp"].tolist(), counts[chosen].tolist(), strict=True
    ):
        if event == Event.SIGNAL:
            signals[phase][warp] = count
            awaited.pop(phase, None)
        else:
            if phase not in awaited:
                awaited[phase] = list(signals[phase].items())
            found[warp, count].append(awaited[phase])


def _add_accesses(found: Dependences, log: LogPart, batch: Batch, counts: Array) -> None:
    """A read follows the writes before it, and a write the reads."""
    writes = _columns(list(_ordered_words(log, batch, is_write=True)))
    if not writes.size:
        return
    written = np.unique(writes[1])
    reads = _columns(
        [each[:, _are_among(each[1], written)] for each in _ordered_words(log, batch, is_write=False)]
    )
    writes = writes[:, _are_among(writes[1], np.unique(reads[1]))] if reads.size else reads
    kinds = np.repeat([0, 1], [reads.shape[1], writes.shape[1]])
    numbers, words = np.hstack((reads, writes))
    warps = log.entries["warp"][numbers]
    is_shared = _are_shared(words, warps)
    events = np.unique(np.stack((numbers, kinds, words, warps, counts[numbers]))[:, is_shared], axis=1)
    latest: dict[tuple[int, int], dict[int, int]] = defaultdict(dict)
    for _, kind, word, warp, count in events.T.tolist():
        if others := [each for each in latest[word, 1 - kind].items() if each[0] != warp]:
            found[warp, count].append(others)
        latest[word, kind][warp] = count + 1


def _ordered_words(log: LogPart, batch: Batch, is_write: bool) -> Iterator[Array]:
    """Entries, above the words that they read or write. Those of shared memory are negative.

    To keep stores to one address in order, each also reads and writes a word that stands for that address.
    """
    for op, instruction, numbers in _accesses(log):
        uses_old = op.code == Code.LOAD or (op.code == Code.ATOMIC and instruction.dataflow.is_used(op))
        does = op.code != Code.LOAD if is_write else uses_old
        if not does and op.code != Code.STORE:
            continue
        entries, threads, logged = lanes_of(log, numbers, len(instruction.logged))
        addresses = address_of(op, *(instruction.numbers(logged, word) for word in op.sources[:2]))
        for space, chosen, offsets in locate(batch, threads, op.space, addresses):
            if space == "global" and op.code == Code.STORE:
                yield np.stack((entries[chosen], _PAST_MEMORY + offsets))
            if does and (space == "global" or (space == "shared" and op.order != Order.WEAK)):
                words = offsets[:, None] // 4 + np.arange(max(1, op.size // 4))
                words = words if space == "global" else ~words
                yield np.stack((entries[chosen].repeat(words.shape[1]), words.ravel()))


def _accesses(log: LogPart) -> Iterator[tuple[Operation, Instruction, Array]]:
    """Those that may be global, or are strong, with their entries."""
    for place, numbers in by_site(log):
        if isinstance(instruction := place.operation.detail, Instruction):
            for op in instruction.operations:
                is_ordered = op.space in (Space.GLOBAL, Space.GENERIC) or op.order != Order.WEAK
                if is_ordered and op.code in (Code.LOAD, Code.STORE, Code.ATOMIC):
                    yield op, instruction, numbers


def _columns(pieces: list[Array]) -> Array:
    return np.hstack([np.zeros((2, 0), np.int64), *pieces])


def _are_among(words: Array, known: Array) -> Array:
    """`known` is sorted, and not empty."""
    found: Array = known[np.minimum(np.searchsorted(known, words), len(known) - 1)] == words
    return found


def _are_shared(words: Array, warps: Array) -> Array:
    """Whether several warps access each word."""
    _, first, groups = np.unique(words, return_index=True, return_inverse=True)
    shared: Array = np.bincount(groups, warps != warps[first][groups])[groups] > 0
    return shared
