"""Skipping the pages that are known to be clean never changes what an access finds."""

import numpy as np
import pytest

from fragprobe.kernel.checks.unwritten.memory import ByteMarks
from fragprobe.kernel.checks.unwritten.values import CLEAN, NEVER_WRITTEN
from fragprobe.ptx.observer import Access, Tiles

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
