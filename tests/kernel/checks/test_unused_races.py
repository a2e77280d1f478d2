"""The race of a load is only a warning if nothing uses its value, whichever access ran first."""

import random

import numpy as np
import pytest

import fragprobe
from fragprobe.machine.records.trail import KEPT_STEPS
from tests.ptx.handwritten import module_text

BEFORE = ".shared .align 128 .b8 rows[512]; .func nothing() { ret; }"
# Both warps fill four rows. Then one overwrites the last row, while the other runs the reader.
KERNEL = """
    mov.u32 %r1, rows; mad.lo.u32 %r2, %t, 8, %r1; st.shared.v2.b32 [%r2], {{%t, %t}};
    and.b32 %r2, %t, 31; mad.lo.u32 %r1, %r2, 4, %r1; mul.wide.u32 %d1, %r2, 4; add.u64 %d1, %d1, %data;
    mov.u32 %r3, 0; mov.u32 %r4, 0; mov.u32 %r5, 0; mov.u32 %r6, 0; mov.u32 %r7, 0; mov.u32 %r8, {value};
    shr.u32 %r9, %t, 5; setp.eq.u32 %p1, %r9, 0; bar.sync 0; @%p1 bra reader;
    {writer} exit;
    reader: {reader} st.global.b32 [%d1], %r5;
"""
STORE = "st.shared.b32 [%r1+384], %r8;"
DELAY = "mov.u32 %r9, 0; {0}: add.u32 %r9, %r9, 1; setp.lt.u32 %p8, %r9, {1}; @%p8 bra {0};"
# A warp in a loop that reads the clock lets the others go on.
WAIT = DELAY.format("wait", 70).replace("wait:", "wait: mov.u32 %r10, %clock;")
LOAD = "ld.shared.b32 %r4, [%r1+384];"
ONE_LANE = f"setp.eq.u32 %p2, %r2, 0; @%p2 {LOAD}"
SHUFFLE = "shfl.sync.idx.b32 %r6, %r4, 0, 31, -1;"
PREFETCH = """
    ld.shared.b32 %r4, [%r1];
    again: add.u32 %r5, %r5, %r4; add.u32 %r1, %r1, 128; ld.shared.b32 %r6, [%r1]; shl.b32 %r4, %r6, 1;
    add.u32 %r3, %r3, 1; setp.lt.u32 %p2, %r3, 3; @%p2 bra again;
"""
MATRIX = "mad.lo.u32 %r1, %r2, 12, %r1; ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r4}, [%r1+384];"

UNUSED = {
    "never read": LOAD,
    "overwritten": f"{LOAD} mov.u32 %r4, 1; mov.u32 %r5, %r4;",
    "only computed with": f"{LOAD} mul.lo.u32 %r6, %r4, %r4;",
    "the last prefetch": PREFETCH,
    "no lane comes to the use": f"{LOAD} setp.lt.u32 %p2, %r2, 32; @%p2 bra end; mov.u32 %r5, %r4; end:",
    "kept across a call": f"{LOAD} call nothing; @%p1 bra end; mov.u32 %r5, %r4; end:",
    "ldmatrix": MATRIX,
    "shuffled, and then not stored": f"{LOAD} {SHUFFLE} @!%p1 st.global.b32 [%d1], %r6;",
    "the same, from one lane": f"{ONE_LANE} {SHUFFLE} @!%p1 st.global.b32 [%d1], %r6;",
    "no lane makes the store": f"{LOAD} @!%p1 st.global.b32 [%d1], %r4;",
}
USED = {
    "stored": f"{LOAD} add.u32 %r5, %r4, 1;",
    "stored in shared memory": f"{LOAD} st.shared.b32 [%r1], %r4;",
    "a branch": f"{LOAD} setp.eq.u32 %p2, %r4, 0; @%p2 bra end; mov.u32 %r5, 1; end:",
    "a guard": f"{LOAD} setp.eq.u32 %p2, %r4, 0; @%p2 mov.u32 %r5, 1;",
    "an address": f"{LOAD} and.b32 %r4, %r4, 4; add.u32 %r4, %r4, %r1; ld.shared.b32 %r6, [%r4];",
    "a shuffle": f"{LOAD} shfl.sync.idx.b32 %r5, %r4, 0, 31, -1;",
    "shuffled to a lane that stores it later": (
        f"{ONE_LANE} {SHUFFLE} @%p1 bra on; exit; on: @%p2 bra end; mov.u32 %r5, %r6; end:"
    ),
    "shuffled to lanes that use it on their own way": (
        f"{ONE_LANE} {SHUFFLE} @!%p2 bra away; back: @%p1 bra end; exit;"
        "away: mov.u32 %r5, %r6; bra back; end:"
    ),
    "after the loop": f"{PREFETCH} add.u32 %r5, %r5, %r4;",
    "one lane comes to the use": f"{LOAD} setp.lt.u32 %p2, %r2, 31; @%p2 bra end; mov.u32 %r5, %r4; end:",
    "overwritten under a false guard": f"{LOAD} @!%p1 mov.u32 %r4, 1; mov.u32 %r5, %r4;",
    "one lane makes the store": f"{LOAD} setp.eq.u32 %p2, %r2, 9; @%p2 st.global.b32 [%d1], %r4;",
    "stored in the second iteration": (
        f"{LOAD} again: setp.eq.u32 %p2, %r3, 1; @%p2 st.global.b32 [%d1], %r4;"
        "add.u32 %r3, %r3, 1; @!%p2 bra again;"
    ),
    "after a call": f"{LOAD} call nothing; mov.u32 %r5, %r4;",
    "after a jump table": f"{LOAD} all: .branchtargets far; brx.idx %r3, all; exit; far: mov.u32 %r5, %r4;",
    "an earlier load of the same bytes": f"ld.shared.b32 %r5, [%r1+384]; {LOAD}",
    "the same, longer ago than the trail": (
        f"ld.shared.b32 %r5, [%r1+384]; {DELAY.format('long', 2 * KEPT_STEPS)} {LOAD}"
    ),
    "later than the trail is long": f"{LOAD} {DELAY.format('long', 2 * KEPT_STEPS)} mov.u32 %r5, %r4;",
    "by a lane that gave ldmatrix no address": (
        f"{MATRIX} setp.lt.u32 %p2, %r2, 31; @%p2 bra end; mov.u32 %r5, %r4; end:"
    ),
}


def run(reader, first, value=1000):
    """The report, and the output."""
    writer, reader = (f"{WAIT} {STORE}", reader) if first == "load" else (STORE, f"{WAIT} {reader}")
    out = np.zeros(64, np.uint32)
    body = KERNEL.format(writer=writer, reader=reader, value=value)
    report = fragprobe.launch(module_text(body, BEFORE), [out], block=64)
    for race in report.findings + report.warnings:
        assert race["sites"][1]["role"] == first
    return report, out


def kinds(report):
    return {each["kind"] for each in report.findings}, {each["kind"] for each in report.warnings}


@pytest.mark.parametrize("first", ["load", "store"])
@pytest.mark.parametrize("name", UNUSED)
def test_a_value_that_nothing_uses_is_a_warning(name, first):
    report, _ = run(UNUSED[name], first)
    assert kinds(report) == (set(), {"unused-race"})
    assert "Nothing used the value" in report.warnings[0]["message"]


@pytest.mark.parametrize("first", ["load", "store"])
@pytest.mark.parametrize("name", USED)
def test_a_value_that_is_used_is_a_finding(name, first):
    assert kinds(run(USED[name], first)[0])[0] == {"race"}


def test_a_value_is_followed_for_longer_than_the_trail():
    reader = f"{LOAD} {DELAY.format('long', 3 * KEPT_STEPS)} @%p1 bra end; mov.u32 %r5, %r4; end:"
    assert kinds(run(reader, "store")[0]) == (set(), {"unused-race"})


def test_one_block_that_uses_the_value_makes_it_a_finding():
    reader = f"{LOAD} mov.u32 %r6, %ctaid.x; setp.ne.u32 %p2, %r6, 700; @%p2 bra end;"
    reader += " st.shared.b32 [%r1], %r4; end: exit;"
    ptx = module_text(KERNEL.format(writer=STORE, reader=reader, value=1000), BEFORE)
    for grid, is_ok in ((700, True), (900, False)):
        assert fragprobe.launch(ptx, [np.zeros(32, np.uint32)], block=64, grid=grid).ok == is_ok


# Block 0 waits for block 1's flag, so they take turns on one worker. Their loads get the same stamps.
TWO_BLOCKS = """
    mov.u32 %r1, rows; mad.lo.u32 %r2, %t, 8, %r1; st.shared.v2.b32 [%r2], {{%t, %t}};
    and.b32 %r3, %t, 31; mad.lo.u32 %r1, %r3, 4, %r1; mov.u32 %r8, 1000;
    mov.u32 %r3, %ctaid.x; setp.eq.u32 %p2, %r3, 0; setp.lt.u32 %p1, %t, 32;
    {start} ld.shared.b32 %r6, [%r2]; bar.sync 0; @!%p1 bra writer;
    {load} @{user} st.shared.b32 [%r1+128], %r4; exit;
    writer: {wait} @%p2 bra poll; st.relaxed.gpu.global.b32 [%data], 1; exit;
    poll: ld.relaxed.gpu.global.b32 %r5, [%data]; setp.eq.u32 %p3, %r5, 0; @%p3 bra poll;
    {store}
"""
LONG_IN_SECOND = f"@%p2 bra short; {DELAY.format('long', 2 * KEPT_STEPS)} short:"


@pytest.mark.parametrize(
    ("start", "user", "expected"),
    [
        pytest.param("", "!%p2", (set(), {"unused-race"}), id="only the block with no race uses its value"),
        pytest.param("", "%p2", ({"race"}, set()), id="the block with the race uses it"),
        pytest.param(LONG_IN_SECOND, "%p2", ({"race"}, set()), id="and the trail has only the other's load"),
    ],
)
def test_the_load_of_another_block_does_not_stand_for_the_one_that_raced(start, user, expected):
    body = TWO_BLOCKS.format(start=start, load=LOAD, user=user, wait=WAIT, store=STORE)
    report = fragprobe.launch(module_text(body, BEFORE), [np.zeros(1, np.uint32)], block=64, grid=2)
    assert kinds(report) == expected


def random_reader(rng):
    """A loop whose lanes part, with loads of all rows, and copies and sums among three registers."""
    lines = ["again:"]
    for number in range(rng.randint(3, 7)):
        target, source = (f"%r{rng.choice((4, 5, 6))}" for _ in range(2))
        line = rng.choice(
            [
                f"ld.shared.b32 {target}, [%r1+{rng.choice((0, 384, 384))}];",
                f"mov.u32 {target}, {source};",
                f"red.global.add.u32 [%d1+128], {source};",
                f"add.u32 {target}, {target}, {source};",
            ]
        )
        test = f"setp.lt.u32 %p2, {rng.choice(('%r2', '%r3'))}, {rng.choice((0, 1, 2, 16, 32))};"
        skip = f"{test} @%p2 bra past{number}; {line} past{number}:"
        lines.append(rng.choice([line, skip, skip, f"{test} @%p2 {line}"]))
    return "\n".join(
        [*lines, f"add.u32 %r3, %r3, 1; setp.lt.u32 %p2, %r3, {rng.randint(1, 3)}; @%p2 bra again;"]
    )


def test_a_race_that_changes_the_output_is_always_a_finding():
    rng, verdicts = random.Random(1), []
    for _ in range(120):
        reader = random_reader(rng)
        (early, old), (late, new) = run(reader, "load"), run(reader, "store")
        assert early.ok == late.ok, reader
        assert not early.ok or (old == new).all(), reader
        verdicts.append((early.ok, bool(early.warnings)))
    assert verdicts.count((True, True)) >= 10 and verdicts.count((False, False)) >= 5


# Lanes 16 to 31 of the first warp load word 16. Lane 16 overwrites it while it is apart from the others.
CLAMPED = """
    {base} and.b32 %r2, %t, 31; min.u32 %r3, %r2, 16; mul.wide.u32 %d2, %r3, 4; add.u64 %d2, %d2, %d1;
    mul.wide.u32 %d3, %r2, 4; add.u64 %d3, %d3, %d1; st.{space}.b32 [%d3], %r2; bar.sync 0;
    setp.le.u32 %p1, %r2, 16; setp.eq.u32 %p2, %r2, 16; setp.eq.u32 %p3, %r2, 29; mov.u32 %r5, 0;
    {first} {second} mul.wide.u32 %d4, %t, 4; add.u64 %d4, %d4, %data; {use}
"""
BASES = {"global": "add.u64 %d1, %data, 256;", "shared": "mov.u64 %d1, rows;"}
CLAMPED_LOAD = "ld.{space}.b32 %r4, [%d2];"
LONE_STORE = "@!%p2 bra past; st.{space}.b32 [%d1+64], 1000; past:"
OWN_USE = "@%p1 st.global.b32 [%d4], %r4;"
LANE_CASES = {
    "only the lanes in range use it": (CLAMPED_LOAD, OWN_USE, True),
    "behind a branch": (CLAMPED_LOAD, "@!%p1 bra end; st.global.b32 [%d4], %r4; end:", True),
    "all lanes load it again": (f"{CLAMPED_LOAD} ld.{{space}}.b32 %r6, [%d1+64];", OWN_USE, True),
    "a racing lane uses it": (CLAMPED_LOAD, "@%p3 st.global.b32 [%d4], %r4;", False),
    "it is shuffled to a lane in range": (
        CLAMPED_LOAD,
        f"shfl.sync.idx.b32 %r4, %r4, 29, 31, -1; {OWN_USE}",
        False,
    ),
    "it is voted on": (
        CLAMPED_LOAD,
        f"setp.eq.u32 %p4, %r4, 16; vote.sync.ballot.b32 %r4, %p4, -1; {OWN_USE}",
        False,
    ),
    "a racing lane uses an earlier load": (
        f"ld.{{space}}.b32 %r5, [%d2]; {CLAMPED_LOAD}",
        "@%p3 st.global.b32 [%d4], %r5;",
        False,
    ),
    "a lane in range loads it too": (
        f"{CLAMPED_LOAD} ld.{{space}}.b32 %r4, [%d1+64];",
        OWN_USE,
        False,
    ),
}


@pytest.mark.parametrize("first", ["load", "store"])
@pytest.mark.parametrize("space", BASES)
@pytest.mark.parametrize("name", LANE_CASES)
def test_only_the_lanes_that_raced_are_followed(name, space, first):
    loads, use, is_unused = LANE_CASES[name]
    one, other = (loads, LONE_STORE)[:: 1 if first == "load" else -1]
    body = CLAMPED.format(base=BASES[space], space=space, first=one, second=other, use=use)
    report = fragprobe.launch(
        module_text(body.format(space=space), BEFORE), [np.zeros(96, np.uint32)], block=32
    )
    findings, warnings = kinds(report)
    assert (findings, warnings) == (set(), {"unused-race"}) if is_unused else findings == {"race"}


@pytest.mark.parametrize(("barrier", "is_ok"), [("@!%p3 bar.sync 1, 64;", False), ("bar.sync 0;", True)])
def test_an_unused_load_does_not_hide_the_race_of_another_warps_before_it(barrier, is_ok):
    """The history forgets the first warp's load for the second's, which follows it."""
    body = f"""
        shr.u32 %r1, %t, 5; setp.eq.u32 %p1, %r1, 0; setp.eq.u32 %p2, %r1, 1; setp.eq.u32 %p3, %r1, 2;
        @!%p1 bra met; ld.global.b32 %r4, [%data]; st.global.b32 [%data+4], %r4; met: {barrier}
        @%p1 exit; @%p3 bra writer; ld.global.b32 %r4, [%data]; exit;
        writer: {WAIT}
        st.global.b32 [%data], 1000;
    """
    report = fragprobe.launch(module_text(body), [np.zeros(2, np.uint32)], block=96)
    assert kinds(report) == ((set(), {"unused-race"}) if is_ok else ({"race"}, set()))


def random_lane_reader(rng):
    """Loads at which some lanes meet word 16, and uses by some lanes."""
    loads, uses = [], []
    for target in ("%r4", "%r5", "%r6"):
        index = rng.choice(["min.u32 %r3, %r2, 16", "max.u32 %r3, %r2, 16", "xor.b32 %r3, %r2, 5"])
        loads.append(f"{index}; mad.wide.u32 %d2, %r3, 4, %d1; ld.{{space}}.b32 {target}, [%d2];")
        test = f"setp.{rng.choice(('lt', 'eq', 'gt'))}.u32 %p4, %t, {rng.choice((0, 15, 16, 21, 40, 64))};"
        shuffle = f"shfl.sync.bfly.b32 {target}, {target}, 2, 31, 0x3FFFFFFF;" * (rng.random() < 0.1)
        uses.append(f"{shuffle} {test} @%p4 red.global.add.u32 [%d4], {target};" * (rng.random() < 0.6))
    return " ".join(loads), " ".join(uses)


@pytest.mark.parametrize(("space", "block"), [("shared", 32), ("global", 32), ("global", 64)])
def test_a_race_that_changes_any_lanes_output_is_always_a_finding(space, block):
    rng, verdicts = random.Random(2), []
    store = "setp.eq.u32 %p2, %r2, 31; setp.eq.u32 %p3, %t, 31; @!%p2 bra past;"
    store += "@%p3 st.{space}.b32 [%d1+64], 1000; exit; past:"
    for _ in range(60):
        (loads, use), runs = random_lane_reader(rng), []
        for one, other in ((loads, store), (store, loads)):
            body = CLAMPED.format(base=BASES[space], space=space, first=one, second=other, use=use)
            out = np.zeros(96, np.uint32)
            report = fragprobe.launch(module_text(body.format(space=space), BEFORE), [out], block=block)
            runs.append((report.ok, out))
        (early, old), (late, new) = runs
        assert early == late and (not early or (old == new).all()), (loads, use)
        verdicts.append(early)
    assert 10 <= sum(verdicts) <= 50
