"""Leave the core with a fault or a question, and keep the notes that do not stop a kernel."""

from fragprobe.machine.c import NULL, Bytes, Pointer, Words, u32, u64
from fragprobe.machine.core.native import (
    calloc,
    count_bits,
    escape_to,
    forbid,
    inlined,
    memcmp,
    memcpy,
    memset,
    release_lock,
    size_of,
    unlock_line,
)
from fragprobe.machine.records.reports import Answer, Report, Status
from fragprobe.machine.records.state import BUCKETS, Worker

MOST_ANSWERS = 4096
_CACHE_LINE = 64


def leave(w: Worker, status: int) -> None:
    """It does not return. If the run goes on, the operation starts again."""
    w.status = status
    unlock(w)
    if w.locked_line != NULL:
        unlock_line(w.locked_line)
        w.locked_line = NULL
    escape_to(w.escape)


@inlined
def unlock(w: Worker) -> None:
    if w.locked != NULL:
        release_lock(w.locked)
        w.locked = NULL


def allocate(w: Worker, size: int) -> Bytes:
    """Zeroed memory that lasts as long as the worker."""
    memory = calloc(1, size + 8 + _CACHE_LINE)
    if memory == NULL:
        leave(w, Status.OUT_OF_MEMORY)
    Pointer[Bytes](memory)[0] = Bytes(w.allocations)
    w.allocations = Pointer[Bytes](memory)
    w.allocated_bytes += size
    padding = -(int(memory) + 8) & _CACHE_LINE - 1
    forbid(memory + 8, padding)
    forbid(memory + 8 + padding + size, _CACHE_LINE - padding)
    return memory + 8 + padding


def grown(w: Worker, old: Bytes, size: int, new_size: int) -> Bytes:
    memory = allocate(w, new_size)
    if size:
        memcpy(memory, old, size)
    return memory


def fault(w: Worker, rule: int, lanes: u32, first: int, second: int) -> None:
    """It does not return. Any further values are in the worker's `fault` already."""
    _describe(w, w.fault, rule, lanes)
    w.fault.count = count_bits(lanes)
    w.fault.values[0] = first
    w.fault.values[1] = second
    leave(w, Status.FAULT)


def breach(w: Worker, rule: int, lanes: u32, first: int, second: int) -> None:
    """As `fault`, but the kernel goes on. A rule is reported once for each site, with its first values."""
    report = note(w, rule, 0, lanes)
    if report.count == 0:
        report.is_breach = True
        memcpy(report.values, w.fault.values, 8 * 6)
        report.values[0] = first
        report.values[1] = second
    report.count += count_bits(lanes)


def note(w: Worker, rule: int, other: int, lanes: u32) -> Report:
    """The caller counts it. Only while its count is 0 does it need values."""
    bucket = (u64(other * 31 + w.site) * 0x9E3779B97F4A7C15 >> 32) % BUCKETS
    report = w.note_buckets[bucket]
    while report != NULL:
        if report.rule == rule and report.site == w.site and report.other == other:
            return report
        report = report.in_bucket
    report = Report(allocate(w, size_of(Report)))
    _describe(w, report, rule, lanes)
    report.other = other
    report.following = w.notes
    report.in_bucket = w.note_buckets[bucket]
    w.notes = report
    w.note_buckets[bucket] = report
    w.cluster.has_notes = True
    w.status = Status.NOTES
    return report


def _describe(w: Worker, report: Report, rule: int, lanes: u32) -> None:
    report.rule = rule
    report.site = w.site
    report.order = w.cluster.order
    report.cluster_number = w.cluster.number
    report.warp = w.warp.number
    report.lanes = lanes


def ask(w: Worker, topic: int, key: Words, length: int) -> Bytes:
    """What Python says to some words. The first time, the core leaves, so ask before changing anything."""
    answer = w.answer_buckets[_bucket(topic, key, length)]
    while answer != NULL:
        if answer.topic == topic and answer.length == length and memcmp(answer.key, key, 4 * length) == 0:
            return answer.value
        answer = answer.in_bucket
    w.question.topic = topic
    w.question.length = length
    memcpy(w.question.key, key, 4 * length)
    leave(w, Status.QUESTION)
    return Bytes(NULL)


def remember(w: Worker, value: Bytes) -> None:
    """The answer to the question. When the table is full, it starts afresh."""
    if w.answer_count % MOST_ANSWERS == 0:
        w.answer_count = 0
        memset(w.answer_buckets, 0, 8 * BUCKETS)
    answer = w.answers + w.answer_count
    w.answer_count += 1
    memcpy(answer, w.question, size_of(Answer))
    bucket = _bucket(answer.topic, answer.key, answer.length)
    answer.value = value
    answer.in_bucket = w.answer_buckets[bucket]
    w.answer_buckets[bucket] = answer


def _bucket(topic: int, key: Words, length: int) -> int:
    mixed: u64 = topic
    for place in range(length):
        mixed = mixed * 1000003 + key[place]
    return (mixed * 0x9E3779B97F4A7C15 >> 32) % BUCKETS
