"""The marks of memory against a plain table, which skips no clean page and copies byte by byte."""

import numpy as np
import pytest
from fragprobe.kernel.checks.unwritten.memory import ByteMarks, GlobalShadow
from fragprobe.kernel.checks.unwritten.values import CLEAN, NEVER_WRITTEN
from fragprobe.ptx.observer import Access, Tiles

from fragprobe.machine.memory import GlobalMemory
from fragprobe.machine.rows import Rows

SIZE, WIDTH, GARBAGE = 5008, 16, 7


@pytest.mark.parametrize("space", ["shared", "tensor"])
@pytest.mark.parametrize("seed", range(10))
def test_loads_find_the_marks_that_a_plain_table_would_hold(space, seed):
    random = np.random.default_rng(seed)
    marks, expected = ByteMarks(SIZE), np.full(SIZE, NEVER_WRITTEN, np.uint8)
    alignment = 4 if space == "tensor" else WIDTH  # only in tensor memory can an access cross a page
    for _ in range(300):
        action = random.choice(["load", "store", "store garbage"], p=[0.8, 0.17, 0.03])
        count = random.integers(1, 150) if action == "store" else random.integers(1, 4)
        near_a_border = random.choice([1024, 2048, 3072, 4096, SIZE]) + random.integers(-2, 2) * alignment
        first = near_a_border - count * WIDTH * random.integers(2)
        offsets = np.clip(first + WIDTH * np.arange(count), 0, SIZE - WIDTH)
        access, covered = Access(None, space, action, None, offsets, WIDTH), offsets[:, None] + range(WIDTH)
        if space == "shared" and random.integers(2):
            access = access._replace(tiles=Tiles(offsets[None, :1], offsets[None, -1:], np.zeros(1, int)))
        if action == "load":
            found = marks.marks_at(access)
            assert (expected[covered] == (CLEAN if found is None else found)).all()
        elif action == "store":
            marks.clean(access)
            expected[covered] = CLEAN
        else:
            garbage = np.full((1, WIDTH), GARBAGE, np.uint8)
            marks.put(access, garbage, garbage)
            expected[covered] = GARBAGE


@pytest.mark.parametrize("seed", range(10))
def test_the_hosts_copies_and_fills_leave_the_bytes_between_their_rows_alone(seed):
    random, memory = np.random.default_rng(seed), GlobalMemory(1 << 20)
    shadow, start = GlobalShadow(memory), memory.allocate(256, "array")
    shadow.allocated(start, 256)
    is_unwritten = np.ones(256, bool)
    for _ in range(20):
        width, height = random.integers(1, 6, 2).tolist()
        firsts, pitches = random.integers(80, 170, 2).tolist(), random.choice([-20, -7, 5, 16], 2).tolist()
        target, source = (Rows(start + firsts[i], width, height, pitches[i]) for i in (0, 1))
        to, origin = (firsts[i] + pitches[i] * np.arange(height)[:, None] + range(width) for i in (0, 1))
        if random.random() < 0.3:
            shadow.host_wrote(target)
            is_unwritten[to] = False
        else:
            shadow.host_copied(target, source)
            is_unwritten[to] = is_unwritten[origin]
        assert (shadow.never_written(start, 256) == is_unwritten).all()
