"""Random programs, and a slow, plain statement of when they race: each thread has the set of all it follows.

Every step belongs to one thread, or is a barrier. Flags are written once and awaited in a loop, so the
order does not depend on the schedule.
"""

from collections import defaultdict
from copy import deepcopy
from typing import NamedTuple

import numpy as np
from ptx.handwritten import module_text

BLOCKS, CLUSTER, BLOCK_SIZE = 4, 2, 64
SCOPES = ("cta", "cluster", "gpu")
CELLS, FLAGS = 2, 24
"""A cell has 16 bytes."""
_SPARE, _SIZE = 16 * CELLS + 4 * FLAGS, 384


def first_data():
    return np.repeat([0] * (_SPARE // 4) + [*range(256 - (_SIZE - _SPARE) // 4, 256)], 4).astype(np.uint8)


class Thread(NamedTuple):
    block: int
    number: int

    def home(self, level):
        return (self.block, self.block // CLUSTER, 0)[level]


class Access(NamedTuple):
    name: int
    thread: Thread
    space: str
    bytes: range
    writes: bool
    level: int | None
    """Of its scope, if it is strong."""
    is_bulk: bool


class Program:
    def __init__(self):
        self.lines, self.accesses, self.has_race = [], [], False
        self.known = defaultdict(set)
        self.published, self.observed = defaultdict(set), defaultdict(set)
        """By thread and level."""
        self.issued, self.groups = defaultdict(set), defaultdict(list)
        """By thread and engine."""
        self.flag_count = self.mbarrier_count = 0

    def copy(self):
        return deepcopy(self)

    def ptx(self):
        start = f"""mov.u32 %r1, %ctaid.x; mad.lo.u32 %r1, %r1, {BLOCK_SIZE}, %t; mov.u32 %r5, tile;
            setp.lt.u32 %p1, %t, {4 * CELLS + FLAGS}; mad.lo.u32 %r2, %t, 4, %r5; @%p1 st.shared.u32 [%r2], 0;
            setp.lt.u32 %p1, %t, 16; mov.u32 %r2, full; mad.lo.u32 %r2, %t, 8, %r2;
            @%p1 mbarrier.init.shared.b64 [%r2], 1; fence.proxy.async; bar.sync 0;"""
        shared = f".shared .align 16 .b8 tile[{_SIZE}]; .shared .align 8 .b64 full[16];"
        end = "cp.async.wait_all; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
        return module_text("\n".join([start, *self.lines, end]), shared)

    def _emit(self, threads, text):
        label = f"skip{len(self.lines)}"
        tests = [
            f"setp.ne.and.u32 %p1, %r1, {each.block * BLOCK_SIZE + each.number}, %p1;" for each in threads
        ]
        self.lines.append(f"setp.eq.u32 %p1, 0, 0; {' '.join(tests)} @%p1 bra {label}; {text} {label}:")

    def _access(self, thread, space, start, size, writes, level=None, is_bulk=False):
        """Compares it with every earlier one."""
        offset = start + 4096 * thread.block * (space == "shared")
        new = Access(len(self.accesses), thread, space, range(offset, offset + size), writes, level, is_bulk)
        for old in self.accesses:
            if old.space == space and set(old.bytes) & set(new.bytes) and (old.writes or writes):
                self.has_race |= not (_are_morally_strong(old, new) or self._follows(new, old))
        self.accesses.append(new)
        return new.name

    def _follows(self, new, old):
        needs_fence = new.is_bulk and not new.writes and old.name in self.known["by a thread"]
        later = self.accesses[old.name + 1 :]
        lost = {
            byte
            for each in later
            if each.writes and each.level is None and each.space == old.space
            for byte in each.bytes
        }
        needs_fence = needs_fence and bool(set(old.bytes) & set(new.bytes) - lost)
        return ((old.name, "fenced") if needs_fence else old.name) in self.known[new.thread]

    def _own(self, thread, *details):
        name = self._access(thread, *details)
        self.known[thread].add(name)
        self.known["by a thread"].add(name)
        return name

    def _pass(self, senders, receivers):
        """What a fence has published or a read has observed goes through a barrier too."""
        known = set().union(*(self.known[each] for each in senders))
        for each in receivers:
            self.known[each] |= known
        for table in (self.published, self.observed):
            for level in range(3):
                common = set().union(*(table[each, level] for each in senders))
                for each in receivers:
                    table[each, level] |= common

    def load(self, thread, space, start, size):
        self._own(thread, space, start, size, False)
        self._emit([thread], f"ld.{space}.u{8 * size} %d2, [{_address(space, start)}];")

    def store(self, thread, space, start, size):
        value = (1 + self._own(thread, space, start, size, True)) * 0x0101010101010101 % 256**size
        self._emit([thread], f"st.{space}.u{8 * size} [{_address(space, start)}], {value};")

    def reduce(self, thread, space, start, level):
        level = 2 if space == "shared" else level
        self._own(thread, space, start, 4, True, level)
        self._emit([thread], f"red.{SCOPES[level]}.{space}.xor.b32 [{_address(space, start)}], 0x80808080;")

    def fence(self, thread, level):
        for each in range(level + 1):
            self.known[thread] |= self.observed[thread, each]
        for each in range(level + 1):
            self.published[thread, each] |= self.known[thread]
        self._emit([thread], f"fence.acq_rel.{SCOPES[level]};")

    def signal(self, writers, space):
        """Each writer is a thread, whether it releases, and a level. Returns the flag."""
        start, self.flag_count = 16 * CELLS + 4 * self.flag_count, self.flag_count + 1
        carried, writes = defaultdict(set), set()
        for thread, releases, level in writers:
            writes.add(self._own(thread, space, start, 4, True, level))
            for each in range(level + 1):
                carried[each, thread.home(each)] |= (
                    self.known[thread] if releases else self.published[thread, each]
                )
            qualifiers = f"{'release' if releases else 'relaxed'}.{SCOPES[level]}.{space}"
            action = f"st.{qualifiers}" if len(writers) == 1 else f"red.{qualifiers}.add"
            self._emit([thread], f"{action}.u32 [{_address(space, start)}], 1;")
        return space, start, carried, writes

    def wait(self, thread, flag, acquires, level):
        space, start, carried, writes = flag
        for each in range(level + 1):
            target = self.known[thread] if acquires else self.observed[thread, each]
            target |= carried[each, thread.home(each)]
        self._own(thread, space, start, 4, False, level)
        self.known[thread] |= writes
        label, order = f"spin{len(self.lines)}", "acquire" if acquires else "relaxed"
        self._emit(
            [thread],
            f"{label}: ld.{order}.{SCOPES[level]}.{space}.u32 %r3, [{_address(space, start)}]; "
            f"setp.ne.u32 %p2, %r3, {len(writes)}; @%p2 bra {label};",
        )

    def hand_over(self, sender, receiver):
        """Through an mbarrier, in one block."""
        address, self.mbarrier_count = f"[full+{8 * self.mbarrier_count}]", self.mbarrier_count + 1
        self._pass([sender], [receiver])
        self._emit([sender], f"mbarrier.arrive.shared.b64 _, {address};")
        label = f"spin{len(self.lines)}"
        self._emit(
            [receiver], f"{label}: mbarrier.try_wait.parity.shared.b64 %p2, {address}, 0; @!%p2 bra {label};"
        )

    def barrier(self, level, threads):
        """Of each block, or of each cluster."""
        for home in {each.home(level) for each in threads}:
            members = [each for each in threads if each.home(level) == home]
            self._pass(members, members)
        self.lines.append("barrier.cluster.arrive; barrier.cluster.wait;" if level else "barrier.sync 0;")

    def sync_lanes(self, lanes):
        self._pass(lanes, lanes)
        self._emit(lanes, f"bar.warp.sync {sum(1 << each.number % 32 for each in lanes)};")

    def copy_in(self, thread, target, source):
        names = {
            self._access(thread, "global", source, 4, False),
            self._access(thread, "shared", target, 4, True),
        }
        self.issued[thread, "cp.async"] |= names
        self._emit([thread], f"cp.async.ca.shared.global [tile+{target}], [%data+{source}], 4;")

    def copy_out(self, thread, target, source):
        read = self._access(thread, "shared", source, 16, False, None, True)
        self.issued[thread, "cp.async.bulk"] |= {
            read,
            self._access(thread, "global", target, 16, True, 2, True),
        }
        opcode = "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32"
        self._emit([thread], f"{opcode} [%data+{target}], [tile+{source}], 16;")

    def fence_proxy(self, thread):
        self.known[thread] |= {(each, "fenced") for each in self.known[thread] if isinstance(each, int)}
        self._emit([thread], "fence.proxy.async;")

    def commit(self, thread, engine):
        self.groups[thread, engine].append(set(self.issued[thread, engine]))
        self._emit([thread], f"{engine}.commit_group;")

    def wait_for_groups(self, thread, engine, pending, only_reads):
        groups = self.groups[thread, engine]
        done = groups[-1 - pending] if len(groups) > pending else set()
        self.known[thread] |= {each for each in done if not (only_reads and self.accesses[each].writes)}
        self._emit([thread], f"{engine}.wait_group{'.read' * only_reads} {pending};")


def _address(space, start):
    return f"{'tile' if space == 'shared' else '%data'}+{start}"


def _are_morally_strong(one, other):
    if one.level is None or other.level is None:
        return False
    level = min(one.level, other.level)
    return one.thread.home(level) == other.thread.home(level)


def random_threads(random):
    """A few, which are often in one warp, block or cluster."""
    places = [(block, number) for block in (0, 0, 0, 1, 2) for number in (0, 1, 17, 32, 37)]
    return sorted({Thread(*each) for each in random.sample(places, random.randint(2, 4))})


def add_access(program, threads, random):
    thread, space = random.choice(threads), random.choice(["global", "shared"])
    size, word = random.choice([1, 4, 4, 8]), random.choice([0, 0, 0, 4, 16])
    kind = random.choice(["load", "store"] * 3 + ["reduce", "copy_in", "copy_out", "peek"])
    if kind == "reduce":
        program.reduce(thread, space, word, random.randrange(3))
    elif kind == "copy_in":
        fresh = _SPARE + 4 * (len(program.accesses) // 2)  # so that no two copies write the same value
        program.copy_in(thread, *random.sample([word, fresh], 2))
    elif kind == "copy_out":
        program.copy_out(thread, word & -16, random.choice([0, 16]))
    elif kind == "peek":
        program.load(thread, space, 16 * CELLS + 4 * random.randrange(1 + program.flag_count), 4)
    else:
        getattr(program, kind)(thread, space, word & -size, size)


def add_order(program, threads, random):
    """Mostly enough to order one thread before another."""
    sender, receiver = random.sample(threads, 2)
    needed = next(level for level in range(3) if sender.home(level) == receiver.home(level))

    def level():
        return random.randint(needed if random.random() < 0.85 else 0, 2)

    kind = random.choice(["flag"] * 4 + ["barrier", "lanes", "mbarrier", "groups", "groups", "proxy"])
    if kind == "flag" and program.flag_count < FLAGS - 1:
        space = "shared" if needed == 0 and random.random() < 0.5 else "global"
        others = [
            each for each in threads if each != sender and (space == "global" or each.block == sender.block)
        ]
        writers = [
            (each, random.random() < 0.5, level()) for each in (sender, *others[: random.random() < 0.3])
        ]
        for thread, releases, _ in writers:
            if not releases and random.random() < 0.8:
                program.fence(thread, level())
        acquires = random.random() < 0.5
        program.wait(receiver, program.signal(writers, space), acquires, level())
        if not acquires and random.random() < 0.8:
            program.fence(receiver, level())
    elif kind == "barrier":
        program.barrier(random.randrange(2), threads)
    elif kind == "lanes" and needed == 0 and sender.number // 32 == receiver.number // 32:
        program.sync_lanes([sender, receiver])
    elif kind == "mbarrier" and needed == 0 and program.mbarrier_count < 16:
        program.hand_over(sender, receiver)
    elif kind == "groups":
        engine = random.choice(["cp.async", "cp.async.bulk"])
        for thread in random.sample(threads, 2):
            if random.random() < 0.85:
                program.commit(thread, engine)
            only_reads = engine != "cp.async" and random.random() < 0.4
            program.wait_for_groups(thread, engine, int(random.random() < 0.2), only_reads)
    elif kind == "proxy":
        program.fence_proxy(sender)


def random_programs(random, steps=30):
    """A program without a race, and some of its beginnings that a racing step follows."""
    threads, program, racing = random_threads(random), Program(), []
    for _ in range(steps if len(threads) > 1 else 0):
        longer = program.copy()
        (add_access if random.random() < 0.55 else add_order)(longer, threads, random)
        if longer.has_race:
            racing.append(longer)
        else:
            program = longer
    return [program, *racing[-2:]]
