"""Damaged PTX gets a report or one clear error: no traceback, and no hang."""

import random
from collections import Counter

import pytest
from ptx.handwritten import module_text
from ptx.hopper import cluster_kernels
from ptx.mutations import mutated, outcome
from ptx.samples import DECLARING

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
