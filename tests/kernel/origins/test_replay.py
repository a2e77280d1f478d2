"""The log of a launch, and the order in which its warps are replayed."""

from dataclasses import replace

import numpy as np
import pytest
from kernel.origins.traced import Source, unwritten

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.operation import Operation
from fragprobe.kernel.origins import history_of, holdings_after
from fragprobe.kernel.origins.follow import recorder
from fragprobe.kernel.origins.follow.instrument import log_values
from fragprobe.kernel.origins.follow.rules import rule_of
from fragprobe.kernel.origins.writers import record
from fragprobe.machine.log import Log
from fragprobe.machine.records.log import Detail
from fragprobe.ptx.errors import SourceLine

A = np.random.default_rng(0).permutation(128).astype(np.float32)


@pytest.fixture(scope="module")
def source(toolchain):
    return Source(toolchain, "replay.cu", "sm_90")


def traced(source, kernel, grid=1):
    return source.traced({"A": A, "C": unwritten(128)}).launch(kernel, "AC", grid, 128)


@pytest.mark.parametrize(
    ("kernel", "grid"),
    [("named_barrier", 1), ("bulk_copy", 1), ("shared_flag", 1), ("other_block", 2), ("last_block", 2)],
)
def test_a_reader_is_replayed_after_the_writer_that_it_waited_for(source, kernel, grid):
    call = traced(source, kernel, grid)
    assert call.cause(A[np.arange(128) ^ 31]) is None
    for index in (3, 100):
        assert history_of(call.call, call.tensors["C"], (index,)).inputs == [f"A[{index ^ 31}]"]


def test_values_pass_through_recursion_and_local_arrays(source):
    call = traced(source, "through_calls")
    assert call.cause(A[np.arange(128) ^ 31]) is None
    assert history_of(call.call, call.tensors["C"], (70,)).inputs == [f"A[{70 ^ 31}]"]


def test_warps_meet_again_at_the_end_of_each_iteration(source):
    line = source.number("every warp")
    nodes = record(traced(source, "uneven_loop").call, {0: [0]}).graph.nodes
    loads = [each for each in nodes if each.role == "load" and each.execution.stack[0].line == line]
    assert [len(each.execution.threads) for each in loads] == [128] * 3


def test_a_missing_barrier_does_not_pass_for_a_wrong_index(source):
    call = traced(source, "no_barrier")
    assert history_of(call.call, call.tensors["C"], (0,)).inputs == ["A[127]"]
    assert not call.cause(A[::-1] + 1).is_wrong_index


def test_of_two_stores_to_an_output_the_one_that_won_is_followed(source):
    call = traced(source, "two_writers")
    actual = call.compare(A).actual
    for index in (5, 70):
        (winner,) = np.flatnonzero(actual[index] == A)
        assert history_of(call.call, call.tensors["C"], (index,)).inputs == [f"A[{winner}]"]


@pytest.mark.parametrize(("kernel", "least_parts"), [("long_loop", 2), ("no_barrier", 1), ("bulk_copy", 1)])
def test_a_log_changes_no_result(source, kernel, least_parts):
    call, parts = traced(source, kernel), []
    plain = call.compare(A).actual
    call.launches = [replace(each, log=Log(log_values, Detail.ORDER, parts.append)) for each in call.launches]
    assert call.compare(A).actual.tobytes() == plain.tobytes()
    assert len(parts) >= least_parts


def test_an_early_line_is_shown_although_the_log_is_too_long(source, monkeypatch):
    monkeypatch.setattr(recorder, "_LONGEST_LOG", 1)
    line = source.number("first load")
    holdings = holdings_after(traced(source, "long_loop").call, SourceLine(source.path, line))
    assert holdings.registers[0].lanes[5] == [("A", 0, 5)]


def test_only_comparisons_and_counts_drop_tensor_data():
    dropping = {code.name for code in Alu if not rule_of(Operation(code, (), (), None))}
    comparisons = {name for name in dropping if any(each in name for each in ("EQUAL", "LESS", "COMPARE"))}
    assert dropping - comparisons == {"REMAINDER", "COUNT_ONES", "LEADING_ZEROS"}
