"""Nothing that a launch reports depends on the number of cores, and all of them stop when they should."""

import json
import os
import signal
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from ptx.handwritten import module_text

import fragprobe
from fragprobe.machine.worker import HostWorker

BLOCKS, THREADS = 96, 64
DECLARATIONS = """
.shared .align 4 .b8 tile[8192];
.shared .align 4 .b8 other[8192];
.global .b8 format[4] = {37, 100, 32, 0};
.extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);
"""
# Each block first works for a while, and early ones the longest, so that later ones overtake them.
START = f"""
    .reg .b32 %block, %thread, %own, %turns, %unset; .reg .b64 %out; .reg .pred %late;
    mov.u32 %block, %ctaid.x; mad.lo.u32 %thread, %block, {THREADS}, %t; mad.wide.u32 %out, %thread, 4, %data;
    mov.u32 %own, tile; mad.lo.u32 %own, %t, 4, %own; setp.ge.u32 %late, %block, 20;
    rem.u32 %turns, %block, 20; setp.eq.u32 %p1, %turns, 10; selp.u32 %turns, 200000, 4000, %p1;
    mov.u32 %r1, %thread;
work:
    mad.lo.u32 %r1, %r1, 1664525, 1013904223; sub.u32 %turns, %turns, 1;
    setp.ne.u32 %p1, %turns, 0; @%p1 bra work;
"""
RACE = """st.shared.u32 [%own], 0; bar.sync 0;
    st.shared.u32 [%own], %r1; xor.b32 %r2, %own, 128; @%late ld.shared.u32 %r1, [%r2];
    st.global.u32 [%out], %r1;"""
UNWRITTEN = "@%late add.u32 %r1, %r1, %unset; st.global.u32 [%out], %r1;"
CONFLICTS = """
    mov.u32 %r2, tile; mov.u32 %r3, other; selp.u32 %r2, %r2, %r3, %late; add.u32 %r2, %r2, 4096;
    and.b32 %r3, %block, 3; shl.b32 %r3, 4, %r3; mad.lo.u32 %r2, %t, %r3, %r2; st.shared.u32 [%r2], %t;
"""
# How long the first warp naps decides which gets the first tickets.
NAPS = """
    st.shared.u32 [tile], 0; bar.sync 0; setp.ge.u32 %p3, %t, 32; @%p3 bra awake;
    mov.u32 %r2, %clock; rem.u32 %r2, %r2, 7;
    nap: setp.lt.u32 %p2, %r2, 3; @%p2 bra awake; nanosleep.u32 1; sub.u32 %r2, %r2, 1; bra nap;
    awake: and.b32 %r3, %t, 31; setp.ne.u32 %p3, %r3, 0; @%p3 exit;
    atom.shared.add.u32 %r4, [tile], 1; st.global.u32 [%out], %r4;
"""
FROM_BLOCK_50 = "setp.ge.u32 %p2, %block, 50;"
# For each kernel: its code, the kinds that it is reported for, and whether its blocks share the cores.
KERNELS = {
    "plain": ("st.global.u32 [%out], %r1;", [], True),
    "integer sum": ("red.global.add.u32 [%data], %r1;", [], True),
    "sum of garbage": ("red.global.add.u32 [%data], %unset;", ["uninitialized"], True),
    "naps": (NAPS, [], True),
    "race": (RACE, ["race"], True),
    "unwritten": (UNWRITTEN, ["uninitialized"], True),
    "copied garbage": (
        "@%late ld.shared.u32 %r1, [%own]; st.global.u32 [%out], %r1;",
        ["uninitialized"],
        True,
    ),
    "conflicts": (CONFLICTS, ["bank-conflict"], True),
    "stray": (
        f"{RACE} {UNWRITTEN} {CONFLICTS} {FROM_BLOCK_50} @%p2 st.global.u32 [%out+1000000], %t;",
        ["race", "uninitialized", "out-of-bounds", "bank-conflict"],
        True,
    ),
    "deadlock": (
        f"{RACE} {FROM_BLOCK_50} @%p2 bar.sync 1, 96;",
        ["race", "deadlock"],
        True,
    ),
    "lacking instruction": (f"{RACE} {FROM_BLOCK_50} @%p2 pmevent 1;", ["race"], True),
    "float sum": ("cvt.rn.f32.u32 %r1, %r1; red.global.add.f32 [%data], %r1;", [], False),
    "sum and maximum": ("red.global.add.u32 [%data], %r1; red.global.max.u32 [%data], %r1;", [], False),
    "sum and bulk maximum": (
        """.shared .align 16 .b8 piece[16]; red.global.add.u32 [%data], %r1;
        setp.ne.u32 %p2, %t, 0; @%p2 exit;
        st.shared.v4.u32 [piece], {%r1, 0, 0, 0}; fence.proxy.async;
        cp.reduce.async.bulk.global.shared::cta.bulk_group.max.u32 [%data], [piece], 16;
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;""",
        [],
        False,
    ),
    "tickets": ("atom.global.add.u32 %r2, [%data], 1; st.global.u32 [%out+4], %r2;", [], False),
    "printf": (
        """.local .align 8 .b8 values[8]; st.local.u32 [values], %block; setp.ne.u32 %p2, %t, 0; @%p2 exit;
        .param .b64 a; .param .b64 b; .param .b32 c; cvta.global.u64 %d1, format; cvta.local.u64 %d2, values;
        st.param.b64 [a], %d1; st.param.b64 [b], %d2; call.uni (c), vprintf, (a, b);""",
        [],
        False,
    ),
}
STOPPED = ("stray", "deadlock", "lacking instruction")
ENDLESS = "again: add.u32 %t, %t, 1; st.shared.u32 [tile], %t; bra again;"


@pytest.fixture
def cores(monkeypatch):
    """Four, whatever the machine has. It notes which threads ran the core, and how often."""
    seen, run = SimpleNamespace(threads=set(), calls=0), HostWorker.run

    def noting(*args):
        seen.threads.add(threading.get_ident())
        seen.calls += 1
        return run(*args)

    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2, 3})
    monkeypatch.setattr(HostWorker, "run", noting)
    return seen


def launch(body, grid=BLOCKS, block=THREADS, **options):
    data = np.zeros(BLOCKS * THREADS + 1, np.uint32)
    numbered = "".join(f"\n.loc 1 {line} 1\n{each};" for line, each in enumerate(body.split(";")[:-1], 1))
    text = module_text(numbered, '.file 1 "k.cu"' + DECLARATIONS)
    return fragprobe.launch(text, [data], grid=grid, block=block, **options), data


@pytest.mark.parametrize("name", KERNELS)
def test_a_launch_is_the_same_on_one_core_and_on_all(name, cores, capsys):
    body, kinds, shares_cores = KERNELS[name]

    def everything(jobs):
        report, data = launch(START + body, jobs=jobs, max_ways=2)
        results = None if name in STOPPED else data.tolist()  # later blocks may or may not have run
        return report.findings, report.warnings, report.banks, str(report), results, capsys.readouterr().out

    alone = everything(1)
    assert list(dict.fromkeys(each["kind"] for each in alone[0])) == kinds
    assert alone[-1] == ("".join(f"{block} " for block in range(BLOCKS)) if name == "printf" else "")
    assert len(cores.threads) == 1
    for jobs in (2, None, None):
        assert everything(jobs) == alone
    assert (len(cores.threads) > 1) == shares_cores


def test_a_launch_counts_as_many_copies_of_garbage_on_any_cores(cores):
    """There are more than are kept."""
    body = "mov.u32 %r1, %ctaid.x; and.b32 %r1, %r1, 63; mad.lo.u32 %r1, %r1, 64, %t; "
    body += "mad.wide.u32 %data, %r1, 4, %data; ld.shared.u32 %r2, [tile]; st.global.u32 [%data], %r2;"
    alone, shared = (launch(body, grid=2000, jobs=jobs)[0].findings for jobs in (1, None))
    assert alone == shared != []


def test_a_launch_uses_no_more_cores_than_its_jobs(cores):
    launch(START, jobs=2)
    assert len(cores.threads) == 2


def test_a_launch_goes_on_with_the_threads_that_can_start(cores, monkeypatch):
    def refuse(*_):
        raise RuntimeError("can't start new thread")

    expected = launch(START + KERNELS["plain"][0])[1]
    monkeypatch.setattr("fragprobe.machine.threads.start_new_thread", refuse)
    assert (launch(START + KERNELS["plain"][0])[1] == expected).all()


@pytest.mark.parametrize("jobs", [1, None])
def test_a_launch_whose_block_waits_for_a_slower_one_ends(cores, jobs):
    """As with `ld.global.cg` in asm. Nothing in the PTX says that its blocks communicate, so they race."""
    body = """setp.eq.u32 %p2, %block, 10; @%p2 st.global.u32 [%data], 1;
        setp.ne.u32 %p2, %block, 3; @%p2 exit;
        again: ld.global.cg.u32 %r2, [%data]; setp.eq.u32 %p2, %r2, 0; @%p2 bra again;"""
    report, _ = launch(START + body, grid=11, block=32, jobs=jobs)
    assert [each["kind"] for each in report.findings] == ["race"]


def test_a_launch_that_waits_for_ever_names_the_same_block_on_any_cores(cores):
    body = "setp.ge.u32 %p2, %block, 2; again: ld.global.cg.u32 %r2, [%data]; @%p2 bra again;"
    messages = set()
    for jobs in (1, None):
        with pytest.raises(fragprobe.CannotMeasure, match="keeps reading memory") as caught:
            launch(START + body, grid=5, block=32, jobs=jobs)
        messages.add(str(caught.value))
    assert len(messages) == 1


def assert_idle(cores):
    calls = cores.calls
    time.sleep(0.3)
    assert cores.calls == calls and len(cores.threads) > 1


def test_the_time_limit_stops_every_core_of_a_launch(cores):
    started = time.monotonic()
    with pytest.raises(fragprobe.CannotMeasure, match="still running at the time limit"):
        launch(ENDLESS, block=32, timeout=1)
    assert time.monotonic() - started < 4
    assert_idle(cores)


@pytest.mark.parametrize("first_blocks_end", [False, True])
def test_ctrl_c_stops_every_core_of_a_launch(cores, first_blocks_end):
    """If the main thread's block has ended, it is waiting for the others."""
    body = START + "setp.eq.u32 %p2, %block, 0; mov.u32 %r2, 3000000; @!%p2 bra again; "
    body += "more: sub.u32 %r2, %r2, 1; setp.ne.u32 %p2, %r2, 0; @%p2 bra more; exit;"

    def interrupt(*_):
        raise KeyboardInterrupt

    previous, started = signal.signal(signal.SIGALRM, interrupt), time.monotonic()
    signal.setitimer(signal.ITIMER_REAL, 1.5)
    try:
        with pytest.raises(KeyboardInterrupt):
            launch(body * first_blocks_end + ENDLESS, grid=4, block=32, timeout=20)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert time.monotonic() - started < 4.5
    assert_idle(cores)


@pytest.mark.parametrize("jobs", [0, -1, 1.5, "2"])
def test_a_launch_refuses_jobs_that_are_no_count(jobs):
    with pytest.raises(fragprobe.BadInput, match="jobs must be a whole number from 1 up"):
        launch("", jobs=jobs)


@pytest.mark.parametrize("command", [("run",), ("trace", "--call", "k<<<1, 1>>>()")])
@pytest.mark.parametrize(("jobs", "words"), [("0", "1 or more, not 0"), ("-2", "not -2"), ("all", "integer")])
def test_a_command_refuses_jobs_that_are_no_count(run, command, jobs, words):
    result = run(*command, "k.cu", "--jobs", jobs)
    assert result.exit_code == 2 and "--jobs" in result.stderr and words in result.stderr


@pytest.mark.parametrize("jobs", [1, 2])
def test_trace_uses_as_many_cores_as_its_jobs(run, toolchain, cores, tmp_path, jobs):
    source = tmp_path / "k.cu"
    source.write_text(
        "__global__ void k(int *out) { int i = blockIdx.x * 32 + threadIdx.x; volatile int sum = 0;"
        "for (int n = 0; n < 20000; n++) sum += 1; out[i] = sum; }"
    )
    options = ("--arch=sm_80", "--tensor=C:s32[2048]", "--call=k<<<64, 32>>>(C)", "--format=json")
    assert json.loads(run("trace", source, *options, "--jobs", jobs).stdout)["ok"]
    assert len(cores.threads) == jobs
