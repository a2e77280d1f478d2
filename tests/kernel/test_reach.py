"""What a pass says that it did not reach."""

import json
import os
import random

import numpy as np
import pytest
from ptx.handwritten import module_text

import fragprobe


@pytest.fixture
def unreached(run, toolchain, programs, tmp_path):
    """The lines, the loops and the text of a run of reach.cu."""

    def run_it(arguments, *options):
        path = tmp_path / "report.json"
        result = run(
            "run", programs / "reach.cu", "--arch=sm_80", "--report", path, *options, "--", *arguments.split()
        )
        assert result.exit_code == 0, result.stderr
        found = json.loads(path.read_text())["unreached"]
        assert {each["file"] for each in found["lines"] + found["loops"]} <= {str(programs / "reach.cu")}
        lines = {line for each in found["lines"] for line in range(each["first"], each["last"] + 1)}
        return lines, {each["line"]: each["persistent"] for each in found["loops"]}, result.stderr

    return run_it


@pytest.fixture(params=[[], ["--nvcc-option=-G"]], ids=["optimised", "debug"])
def build(request):
    return request.param


def test_lines_that_never_ran_are_merged_over_launches(unreached, line_of, build):
    helper, callee, large, call = (
        line_of("reach.cu", each) for each in ("helper", "callee", "large", "call")
    )
    lines, loops, text = unreached("branches 1", *build)
    assert {callee, large, call} <= lines and helper not in lines and not loops
    assert f", {large}, {call}.\n" in text
    assert unreached("branches 50", *build)[0] == {large}
    assert "Never" not in unreached("branches 50 200", *build)[2]


def test_a_line_does_not_count_as_run_because_its_address_was_computed_early(unreached, line_of):
    assert unreached("hoisted 1")[:2] == ({line_of("reach.cu", "rare")}, {})


@pytest.mark.parametrize("rounds", [1, 2, 3, 4, 5])
def test_unrolling_changes_neither_the_lines_nor_the_loops(unreached, line_of, build, rounds):
    loops = {line_of("reach.cu", "sum"): False} if rounds == 1 else {}
    assert unreached(f"unrolled {rounds}", *build)[:2] == (set(), loops)


@pytest.mark.parametrize(("kernel", "comment"), [("persistent", "tiles"), ("strided", "stride")])
def test_a_persistent_loop_points_to_the_option_that_repeats_it(unreached, line_of, kernel, comment):
    _, loops, text = unreached(f"{kernel} 3")
    assert loops == {line_of("reach.cu", comment): True} and "--multiprocessors 1" in text
    assert "Never" not in unreached(f"{kernel} 3", "--multiprocessors=1")[2]


def test_a_loop_whose_bound_is_the_block_is_not_persistent(unreached, line_of, build):
    assert unreached("causal 1", *build)[1] == {line_of("reach.cu", "up to the row"): False}


def test_asking_for_a_second_tile_is_not_getting_one(unreached, build):
    assert [len(unreached(f"queued {tiles}", *build)[1]) for tiles in (1, 2)] == [1, 0]


def test_a_wait_that_ends_at_once_is_no_loop_to_repeat(unreached):
    assert "Never" not in unreached("locked 1")[2]


def launch(body, value=0, **options):
    data = np.full(4096, value, np.uint32)
    return fragprobe.launch(module_text(body, '.file 1 "k.cu"'), [data], **{"block": 64, **options})


def lines_of(report):
    return {line for each in report.unreached["lines"] for line in range(each["first"], each["last"] + 1)}


@pytest.mark.parametrize("seed", range(30))
def test_the_lines_that_never_ran_are_those_that_stored_nothing(seed):
    """Each line writes its own word. Between lines, some threads jump ahead or exit."""
    rng, count, linked = random.Random(seed), 20, {1}
    body = [".loc 1 99 0\nmov.u32 %r1, %ctaid.x; mad.lo.u32 %r1, %r1, 64, %t;"]
    for line in range(1, count + 1):
        one, other = (rng.randint(line + 1, min(line + 5, count + 1)) for _ in range(2))
        bound, guard = rng.choice([0, 0, 1, 40, 191, 192]), rng.choice(["@%p1", "@!%p1"])
        table = f"T{line}: .branchtargets L{one}, L{other}; selp.u32 %r2, 0, 1, %p1; brx.idx %r2, T{line};"
        branch, leave = (f"{guard} bra L{one};", {one, line + 1}), (f"{guard} exit;", {line + 1})
        jump, targets = rng.choice([*[branch] * 6, leave, (table, {one, other})])
        linked |= targets if line in linked else set()
        body += [f"L{line}:\n.loc 1 {line} 0\nred.global.or.b32 [%data+{4 * line}], 1;"]
        body += [f".loc 1 99 0\nsetp.lt.u32 %p1, %r1, {bound}; {jump}"]
    data = np.zeros(count + 1, np.uint32)
    text = module_text("\n".join([*body, f"L{count + 1}:"]), '.file 1 "k.cu"')
    listed = lines_of(fragprobe.launch(text, [data], grid=3, block=64))
    linked.discard(count + 1)  # a line to which no branch leads has no code
    assert listed & linked == linked - set(np.flatnonzero(data).tolist())


LAST_BLOCK = """
    .loc 1 1 0
    mov.u32 %r1, %ctaid.x; ld.global.u32 %r2, [%data]; setp.ne.u32 %p1, %r1, %r2; @%p1 bra END;
    .loc 1 2 0
    red.global.add.u32 [%data+4], 1;
    .loc 1 3 0
    END:
"""


def test_each_launch_from_python_starts_afresh_and_counts_every_core(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2, 3})
    for block, lines in ((19_999, set()), (20_000, {2}), (12_345, set()), (20_000, {2})):
        report = launch(LAST_BLOCK, block, grid=20_000)
        assert lines_of(report) == lines and ("Never ran: k.cu:2." in str(report)) == bool(lines)


def test_a_long_list_is_cut_short_only_in_the_text():
    body = "".join(
        f".loc 1 {2 * n + 1} 0\nsetp.lt.u32 %p1, %t, 99; @%p1 bra L{n};\n.loc 1 {2 * n + 2} 0\ntrap;\nL{n}:\n"
        for n in range(10)
    )
    report = launch(body + ".loc 1 99 0\n")
    assert len(lines_of(report)) == 10 and "Never ran: k.cu:2, 4, 6, 8, 10, 12, and 4 more." in str(report)
