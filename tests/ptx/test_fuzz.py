"""Damaged PTX gets a report or one clear error: no traceback, and no hang."""

import os
import random
import subprocess
import sys
import time
from collections import Counter

import pytest
from ptx.fuzzing import launches
from ptx.fuzzing import outcome as outcome_of
from ptx.handwritten import module_text
from ptx.hopper import cluster_kernels
from ptx.mutations import mutated, outcome
from ptx.samples import DECLARING, FAMILIES
from toolkits import lacking

import fragprobe

ORIGINALS = {
    "declarations": DECLARING,
    **{name: cluster_kernels.ptx_of(name) for name in ("multicast", "map_from_zeros.6")},
}


@pytest.mark.parametrize("name", ORIGINALS)
def test_a_mutated_module_is_run_or_refused(name):
    rng = random.Random(name)
    outcomes = Counter(outcome(mutated(ORIGINALS[name], rng)) for _ in range(150))
    assert outcomes["BadInput"] > 50
    assert outcomes.keys() - {"BadInput", "CannotMeasure"}, "no mutant got as far as running"


@pytest.mark.parametrize("family", FAMILIES)
def test_the_fuzzer_reaches_the_core_in_every_family(toolchain, family):
    """scripts/fuzz.py runs many more of these, under the sanitizers."""
    outcomes = Counter(outcome_of(each) for number in range(10) for each in launches("test", family, number))
    assert outcomes["BadInput"] < outcomes.total() / 2
    assert len(outcomes.keys() - {"BadInput", "CannotMeasure"}) > 1


@pytest.mark.parametrize("piece", [" ", "a", "{", '\\"', ".pragma ", ".align 4 "])
@pytest.mark.parametrize(
    "place", [".entry f*", ".global .u32 *;", ".func f() { @*?; }", ".func f() { .reg .b32 a*?; }"]
)
def test_a_long_run_of_one_thing_is_refused(place, piece):
    """A pattern that backtracks would take hours over these."""
    with pytest.raises(fragprobe.BadInput, match="Line 11 "):
        fragprobe.launch(module_text("") + place.replace("*", piece * 50_000 + "?"), [0], block=1)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("mov.u32 %r1, 1", "has no semicolon"),
        ("isspacep %p1, %d1;", "needs a state space"),
        ("set.lt.bf16x2.u16 %r1, %h1, %h2;", "cannot give a .bf16x2"),
        (".local .b8 stack[1 << 40];", "bytes of local memory"),
    ],
)
def test_what_fuzzing_found_is_bad_input(body, words):
    with pytest.raises(fragprobe.BadInput, match=words):
        fragprobe.launch(module_text(body), [0], block=1)


def test_the_lowest_address_is_out_of_bounds():
    assert outcome(module_text("ld.u8 %r1, [1 << 63];")) == "out-of-bounds"


def test_a_parameter_cannot_be_shared():
    with pytest.raises(fragprobe.BadInput, match="Line 5 of the PTX: the parameter data"):
        fragprobe.launch(module_text("").replace("(.param", "(.shared"), [0], block=1)


def test_a_recursion_with_many_registers_stops_before_it_has_filled_the_memory():
    sets = "".join(f"mov.u32 %x{each}, {each};" for each in range(2000))
    uses = "".join(f"st.u32 [0], %x{each};" for each in range(2000))
    text = module_text("call f;", f".func f() {{ .reg .b32 %x<2000>; {sets} call f; {uses} }}")
    with pytest.raises(fragprobe.CannotMeasure, match=r"is \d\d calls deep.*Does the recursion end"):
        fragprobe.launch(text, [0], block=32)


def test_a_tangle_of_branches_is_soon_sorted():
    branches = "".join(f"to{each}: @%p1 bra to{each * 7919 % 4000};" for each in range(4000))
    started = time.process_time()
    assert fragprobe.launch(module_text(f"setp.eq.u32 %p1, %t, 99; {branches}"), [0], block=32).ok
    assert time.process_time() - started < 20  # in quadratic time, it takes about a minute


def test_a_fault_stops_every_core_in_the_largest_grid(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2, 3})
    text = module_text("mov.u32 %r1, %ctaid.x; setp.ge.u32 %p1, %r1, 900000; @%p1 trap;")
    report = fragprobe.launch(text, [0], grid=(2**31 - 1, 65535, 65535), block=1, timeout=60)
    assert "block (900000, 0, 0)" in report.findings[0]["message"]


def test_names_are_demangled_in_a_process_with_another_allocator():
    """The sanitizer's stands for jemalloc and tcmalloc, which users of PyTorch often preload."""
    library = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
    if not os.path.isabs(library):
        lacking("needs libasan")
    code = "from fragprobe.findings.demangle import demangle; print(demangle('_Z4tileIiEvv'))"
    env = {**os.environ, "LD_PRELOAD": library, "ASAN_OPTIONS": "detect_leaks=0"}
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True) == "tile<int>\n"
