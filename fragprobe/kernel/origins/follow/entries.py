"""Read the entries of a log."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fragprobe.ir.codes import PIECE, WARP
from fragprobe.machine.log import LogPart
from fragprobe.machine.observations import Place
from fragprobe.machine.records.log import RUN_WORDS, Event
from fragprobe.ptx.types import Array

_LANES = np.arange(WARP)


def joined(parts: Sequence[LogPart]) -> LogPart:
    start = 0
    for part in parts:
        part.entries["first_word"] += start
        start += len(part.words)
    entries, words = (
        np.concatenate([each.entries for each in parts]),
        np.concatenate([each.words for each in parts]),
    )
    return parts[0]._replace(entries=entries, words=words)


def by_site(log: LogPart, event: Event = Event.OPERATION) -> Iterator[tuple[Place, Array]]:
    """With the numbers of each one's entries."""
    numbers = np.flatnonzero(log.entries["event"] == event)
    sites = log.entries["site"][numbers]
    order = np.argsort(sites, kind="stable")
    different, starts = np.unique(sites[order], return_index=True)
    for site, own in zip(different.tolist(), np.split(numbers[order], starts[1:]), strict=False):
        yield log.encoded.place(site), own


def lanes_of(log: LogPart, numbers: Array, word_count: int) -> tuple[Array, Array, Array]:
    """For each lane of some entries of LOG: its entry, its thread, and a column of its words."""
    entries = log.entries[numbers]
    rows, lanes = np.nonzero(entries["lanes"][:, None] >> _LANES & 1)
    words = log.words[entries["first_word"][rows] + lanes + WARP * np.arange(word_count)[:, None]]
    return numbers[rows], entries["warp"][rows] * WARP + lanes, words


class Runs(NamedTuple):
    """What bulk copies have moved, in units of one size. The arrays have an item for each."""

    size: int
    threads: Array
    targets: Array
    sources: Array
    lengths: Array
    """The bytes that come from the source. The rest is fill."""


def runs_of(log: LogPart, numbers: Array) -> Runs:
    """From some entries of RUN."""
    entries = log.entries[numbers]
    words = log.words[entries["first_word"] + np.arange(RUN_WORDS)[:, None]].astype(np.int64)
    targets, sources, sizes, lengths = (
        words[1] << 32 | words[0],
        words[3] << 32 | words[2],
        words[4],
        words[5],
    )
    threads = entries["warp"] * WARP + np.log2(entries["lanes"]).astype(np.int64)
    size = int(np.gcd.reduce(sizes, initial=PIECE))
    counts = sizes // size
    which = np.arange(len(counts)).repeat(counts)
    offsets = size * (np.arange(len(which)) - (counts.cumsum() - counts)[which])
    lengths = np.where(lengths > sizes, 0, lengths)  # elements that are packed on their way are not followed
    return Runs(
        size,
        threads[which],
        targets[which] + offsets,
        sources[which] + offsets,
        (lengths[which] - offsets).clip(0, size),
    )


def runs_by_operation(log: LogPart) -> dict[int, Array]:
    """For each entry of a LOG that stands just before a bulk copy, the entries of that copy's runs."""
    is_run = log.entries["event"] == Event.RUN
    order = np.lexsort((log.entries["site"] - is_run, log.entries["warp"]))
    is_run, is_operation = is_run[order], log.entries["event"][order] == Event.OPERATION
    latest = np.maximum.accumulate(np.where(is_operation, np.arange(len(order)), 0))
    owners, starts = np.unique(latest[is_run], return_index=True)
    return dict(zip(order[owners].tolist(), np.split(order[is_run], starts[1:]), strict=False))
