"""fragprobe.launch keeps its latest kernels lowered. Nothing else of one launch may reach the next."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ptx.handwritten import module_text

import fragprobe
from fragprobe import BadInput
from fragprobe.kernel.layouts import UsedLayouts

MALLOC = ".extern .func (.param .b64 address) malloc(.param .b64 size);"
PRINTF = """.extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);
    .global .b8 text[4] = {104, 105, 10, 0};"""
ALLOCATES = """{ .param .b64 size; .param .b64 address; st.param.b64 [size], 64;
    call (address), malloc, (size); ld.param.b64 %d1, [address]; }"""
PRINTS = """mov.u64 %d1, text; cvta.global.u64 %d1, %d1;
    { .param .b64 format; .param .b64 values; .param .b32 count;
    st.param.b64 [format], %d1; st.param.b64 [values], 0; call (count), vprintf, (format, values); }"""
MULTIPLIES = """mov.b32 %r1, 0; mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32
    {%r1, %r2, %r3, %r4}, {%r1, %r1}, {%r1}, {%r1, %r1, %r1, %r1};"""
SHARED = ".shared .align 4 .b32 s[1024];"
OWN_WORD = "mov.u32 %r1, s; mad.lo.u32 %r1, %t, 128, %r1;"
ADDS_ONE = "ld.u64 %d1, [%data]; add.u64 %d1, %d1, 1; st.u64 [%data], %d1;"

# The body, what comes before the kernel, the threads, and the kinds of its findings and warnings.
KERNELS = {
    "variables": (
        "atom.global.add.u64 %d1, [set], 1; atom.global.add.u64 %d2, [unset], 1;"
        "st.v2.u64 [%data], {%d1, %d2};",
        ".global .u64 set = 7; .global .u64 unset;",
        1,
        [],
    ),
    "garbage left in a variable": (
        "ld.global.u32 %r1, [v]; add.u32 %r1, %r1, 1; st.u32 [%data], %r1;"
        "ld.shared.u32 %r2, [s]; add.u32 %r2, %r2, 1; st.global.u32 [v], %r2;",
        f".global .u32 v; {SHARED}",
        1,
        ["uninitialized"],
    ),
    "malloc": (f"{ALLOCATES} st.u64 [%data], %d1; st.u32 [%d1], 5;", MALLOC, 1, []),
    "a stray address": (f"{ALLOCATES} st.u32 [%d1+64], 5;", MALLOC, 1, ["out-of-bounds"]),
    "a race": ("st.shared.u32 [s], %t;", SHARED, 64, ["race", "lane-order"]),
    "shared memory": (
        "ld.shared.u32 %r1, [s]; add.u32 %r1, %r1, 1; st.u32 [%data], %r1; st.shared.u32 [s], 5;",
        SHARED,
        1,
        ["uninitialized"],
    ),
    "banks": (f"{OWN_WORD} st.shared.u32 [%r1], %t;", SHARED, 32, []),
    "printf": (PRINTS, PRINTF, 2, []),
    "clocks": (
        "mov.u64 %d1, %clock64; mov.u64 %d2, %globaltimer; mov.u64 %d3, %gridid;"
        "st.v2.u64 [%data], {%d1, %d2}; st.v2.u64 [%data+16], {%d3, %data};",
        "",
        1,
        [],
    ),
    "a multiply": (MULTIPLIES, "", 32, []),
}


@pytest.mark.parametrize("name", KERNELS)
def test_a_repeated_launch_gives_what_the_first_gave(name, capsys):
    body, before, threads, kinds = KERNELS[name]

    def outcome():
        data = np.zeros(4, np.uint64)
        report = fragprobe.launch(module_text(body, before), [data], block=threads, bit_exact=True)
        assert [each["kind"] for each in report.findings + report.warnings] == kinds
        return vars(report), data.tolist(), capsys.readouterr().out

    first = outcome()
    assert outcome() == first and outcome() == first
    assert first[2] == ("hi\n" * threads if name == "printf" else "")


def test_a_launch_that_failed_leaves_nothing_to_the_next():
    text = module_text("st.u32 [%data+8], 1;")
    assert not fragprobe.launch(text, [np.zeros(2, np.int32)], block=1).ok
    with pytest.raises(BadInput):
        fragprobe.launch(text, [None], block=1)
    data = np.zeros(3, np.int32)
    assert fragprobe.launch(text, [data], block=1).ok and data.tolist() == [0, 0, 1]


def counts_from(first):
    data = np.array([first], np.uint64)
    for _ in range(50):
        assert fragprobe.launch(module_text(ADDS_ONE), [data], block=1).ok
    return int(data[0])


def test_threads_can_launch_one_kernel_at_once():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(counts_from, range(0, 800, 100))) == list(range(50, 850, 100))


def test_a_forked_process_does_not_share_device_memory():
    counts_from(0)
    if not (child := os.fork()):
        try:
            os._exit(counts_from(1000) != 1050)
        finally:
            os._exit(2)
    assert counts_from(0) == 50 and os.waitpid(child, 0)[1] == 0


def test_only_the_launched_kernels_layouts_are_measured_and_reported(monkeypatch):
    other = f".entry other() {{ .reg .b32 %r<5>; {MULTIPLIES} }}"
    origins, layout_of = set(), UsedLayouts.layout_of

    def noting_origins(self, fragment):
        layout = layout_of(self, fragment)
        origins.update(each.source for each in self.evidence.values())
        return layout

    monkeypatch.setattr(UsedLayouts, "layout_of", noting_origins)
    text = module_text("", other)
    plain = fragprobe.launch(text, [0], kernel="k", block=32, bit_exact=True).evidence
    assert (plain["layouts"], plain["rounding_rules"], origins) == ({}, {}, {"formula"})
    own = fragprobe.launch(text, kernel="other", block=32, bit_exact=True).evidence
    assert own["layouts"] and own["rounding_rules"]


def test_a_multiply_that_only_an_earlier_launch_reached_has_no_rounding_rule():
    text = module_text(f"setp.eq.u64 %p1, %data, 0; @%p1 ret; {MULTIPLIES}")
    reports = [fragprobe.launch(text, [flag], block=32, bit_exact=True) for flag in (1, 0, 1)]
    assert [bool(each.evidence["rounding_rules"]) for each in reports] == [True, False, True]
