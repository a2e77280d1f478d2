"""The marks that work leaves, with no program."""

import random

from fragprobe.kernel.runtime.order.clocks import Clocks
from fragprobe.machine.footprints import Footprints
from fragprobe.machine.memory import GlobalMemory
from fragprobe.machine.records.footprints import Followed
from fragprobe.machine.rows import Rows


def test_marks_do_not_pile_up_while_the_host_never_waits():
    memory, clocks = GlobalMemory(1 << 20), Clocks()
    allocation = memory.find(memory.allocate(256, "x"))
    footprints = Footprints(memory, clocks.streams)
    streams = [clocks.create("a stream", is_blocking=True) for _ in range(2)]
    counts = []
    for step in range(2000):
        stream, is_write = streams[step % 2], step % 3 == 0
        turn = clocks.begin(stream, is_kernel=True, is_programmatic=True)
        footprints.begin(turn, clocks.host, author=step % 5, followed=Followed.ALL)
        footprints.touch(allocation, Rows(allocation.start + step % 2 + step % 7 * 2, 1, 100, 2), is_write)
        footprints.end()
        clocks.end_kernel(stream, turn, triggers=True, waits_first=False)
        assert footprints.conflicts() == []
        counts.append(memory.shadows.region(allocation.start).history.pages[0].count)
    assert 0 < counts[200] == counts[-1]


def test_marks_of_whole_lines_and_of_bytes_give_the_lowest_byte_of_a_conflict():
    chance, raced = random.Random(7), 0
    for _ in range(150):
        memory, clocks, unfinished = GlobalMemory(1 << 20), Clocks(), []
        allocation = memory.find(memory.allocate(1 << 15, "x"))
        footprints = Footprints(memory, clocks.streams)
        streams = [clocks.create("a stream", is_blocking=False) for _ in range(3)]
        for _ in range(20):
            stream, is_write = chance.choice(streams), chance.random() < 0.3
            unit = chance.choice((1, 64, 64))
            start = allocation.start + unit * chance.randrange(12000 // unit)
            size = unit * chance.randint(1, chance.choice((128, 1000, 9000)) // unit)
            turn = clocks.begin(stream)
            footprints.begin(turn, clocks.host, followed=Followed.ALL)
            footprints.touch(allocation, Rows(start, size), is_write)
            footprints.end()
            clocks.end(stream, turn)
            expected = [
                max(start, first)
                for other, first, end, wrote in unfinished
                if other is not stream and (is_write or wrote) and first < start + size and start < end
            ]
            assert [each.address for each in footprints.conflicts()[:1]] == sorted(expected)[:1]
            raced += bool(expected)
            unfinished.append((stream, start, start + size, is_write))
            if chance.random() < 0.3:
                clocks.wait(clocks.now(stream))
                unfinished = [each for each in unfinished if each[0] is not stream]
    assert 300 < raced < 2000


def test_clocks_stay_short_when_streams_come_and_go():
    clocks = Clocks()
    for _ in range(100):
        stream = clocks.create("a stream", is_blocking=False)
        clocks.end(stream, clocks.begin(stream))
        clocks.wait(clocks.now(stream))
        clocks.destroy(stream)
    assert list(clocks.host) == [0, 100]
