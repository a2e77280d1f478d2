"""Write down what LOG operations ask for, what bulk copies move, and which warps wait for which."""

from fragprobe.ir.codes import RANK_SHIFT, SHARED_WINDOW, WARP
from fragprobe.machine.c import NULL, Bytes, Words, u32, u64
from fragprobe.machine.core.lanes import source
from fragprobe.machine.core.native import inlined, is_rare, memcpy, size_of
from fragprobe.machine.core.reports import grown
from fragprobe.machine.records.bulk import Copy
from fragprobe.machine.records.log import RUN_WORDS, Detail, Entry, Event
from fragprobe.machine.records.reports import Status
from fragprobe.machine.records.state import Warp, Window, Worker

_MOST_BYTES = 1 << 22
"""Python takes the log after the operation that makes it longer than this."""


def log_sources(w: Worker) -> None:
    words = _add_entry(w, w.warp, Event.OPERATION, WARP * w.op.source_count)
    for place in range(w.op.source_count):
        memcpy(words + WARP * place, source(w, place), 4 * WARP)


@inlined
def log_sync(w: Worker, warp: Warp, event: int, barrier: u32, phase: u32) -> None:
    if is_rare(w.launch.logs == Detail.ORDER):
        words = _add_entry(w, warp, event, 2)
        words[0], words[1] = barrier, phase


def log_run(w: Worker, copy: Copy, target: int, size: int, source: int, length: int) -> None:
    if w.launch.logs == Detail.ORDER or copy.target.region != NULL or (length and not copy.is_logged):
        copy.is_logged = True
        words = _add_entry(w, w.warp, Event.RUN, RUN_WORDS)
        (w.log.entries + (w.log.entry_count - 1)).lanes = u32(1) << copy.lane
        _put_address(words, copy.target, target)
        _put_address(words + 2, copy.source, source)
        words[4], words[5] = size, length


def _put_address(words: Words, window: Window, offset: int) -> None:
    address: u64 = (u64(window.upper) << 32) + offset
    if window.block != NULL:
        address = u64(SHARED_WINDOW) << 32 | window.block.rank << RANK_SHIFT | offset
    words[0], words[1] = address, address >> 32


def _add_entry(w: Worker, warp: Warp, event: int, word_count: int) -> Words:
    """For the current operation. The caller fills in the words."""
    log = w.log
    if log.entry_count == log.entry_room:
        used = log.entry_room * size_of(Entry)
        log.entries = Entry(grown(w, Bytes(log.entries), used, 2 * used + 64 * size_of(Entry)))
        log.entry_room = 2 * log.entry_room + 64
    if log.word_count + word_count > log.word_room:
        room = 2 * log.word_room + word_count
        log.words = Words(grown(w, Bytes(log.words), 4 * log.word_count, 4 * room))
        log.word_room = room
    entry = log.entries + log.entry_count
    entry.event = event
    entry.site = w.site
    entry.lanes = w.lanes
    entry.depth = w.group.depth
    entry.warp = w.cluster.order * w.launch.warps_in_cluster + warp.number
    entry.first_word = log.word_count
    log.entry_count += 1
    log.word_count += word_count
    if log.entry_count * size_of(Entry) + 4 * log.word_count > _MOST_BYTES and w.status == Status.RUNNING:
        w.status = Status.LOG_FULL
    return log.words + entry.first_word
