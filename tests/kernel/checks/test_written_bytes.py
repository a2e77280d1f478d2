"""What counts as written, against a plain table of bytes."""

import numpy as np
import pytest
from ptx.handwritten import module_text

import fragprobe
from fragprobe.machine.memory import GlobalMemory
from fragprobe.machine.rows import Rows

SIZE = 48


@pytest.mark.parametrize("space", ["shared", "local"])
@pytest.mark.parametrize("seed", range(10))
def test_loads_find_the_garbage_that_a_plain_table_would_hold(space, seed):
    """Each load decides an address, on a line of its own."""
    random, is_written = np.random.default_rng(seed), np.zeros(SIZE, bool)
    lines, expected = [f".{space} .align 8 .b8 s[{SIZE}], never[8];"], set()
    for step in range(100):
        action = random.choice(["load", "store", "store garbage"], p=[0.45, 0.45, 0.1])
        size = random.choice([1, 2, 4, 8])
        start = random.integers(SIZE // size) * size
        if action == "load":
            use = "popc.b64 %r1, %d2; mad.wide.u32 %d3, %r1, 1, %data; ld.u8 %r1, [%d3];"
            lines.append(f"ld.{space}.u{8 * size} %d2, [s+{start}]; {use} // {step}")
            if not is_written[start : start + size].all():  # only the first use of that garbage is reported
                expected.add(step)
                lines.append(f"st.{space}.u64 [s+{start & -8}], 7;")
                is_written[start & -8 :][:8] = True
        else:
            value = "7" if action == "store" else "%d1"
            lines.append(f"ld.{space}.u64 %d1, [never]; st.{space}.u{8 * size} [s+{start}], {value};")
            is_written[start : start + size] = action == "store"
    ptx = module_text("\n".join(lines) + "\n")
    findings = fragprobe.launch(ptx, [np.zeros(65, np.uint8)], block=1).findings
    uses = [ptx.splitlines()[each["sites"][0]["stack"][0]["line"] - 1] for each in findings]
    assert {int(each.partition("//")[2]) for each in uses} == expected != set()


@pytest.mark.parametrize("seed", range(10))
def test_the_hosts_copies_and_fills_leave_the_bytes_between_their_rows_alone(seed):
    random, memory = np.random.default_rng(seed), GlobalMemory(1 << 20)
    shadow, start = memory.shadows, memory.allocate(256, "array")
    shadow.forget_contents(start)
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
