"""An output must come from the elements that its expected value depends on, whatever the shapes suggest."""

import numpy as np
import pytest
from kernel.origins.traced import small_integers, unwritten

from fragprobe.kernel.trace.plan import TracePlan
from fragprobe.kernel.trace.request import TraceRequest


def epilogue(X, scale, bias):
    return np.maximum(X * scale[:, None] + np.roll(X, 16, axis=1) + bias, 0)


def cause_of_epilogue(source, fault):
    scale, bias = (small_integers(32, dtype=np.float32, seed=seed) for seed in (1, 2))
    arrays = {"X": small_integers(32, 32, dtype=np.float32), "scale": scale, "bias": bias}
    traced = source.traced(arrays | {"C": unwritten(32, 32)})
    return traced.launch("epilogue", [*arrays, "C", fault], grid=32).cause_against(epilogue)


@pytest.mark.parametrize(
    ("fault", "lines", "words"),
    [
        (1, ["partner", "combine"], "gets the wrong elements of X"),
        (2, ["column bias", "combine"], "loads bias[0], but the arithmetic needs bias["),
        (4, ["store result", "own"], "C is computed from the wrong elements of X"),
    ],
)
def test_a_wrong_index_in_a_square_epilogue_is_named(others_source, fault, lines, words):
    cause = cause_of_epilogue(others_source, fault)
    assert others_source.named(cause) == lines
    assert words in cause.finding.message
    assert cause.is_wrong_index


def test_a_wrong_sign_blames_no_index(others_source):
    cause = cause_of_epilogue(others_source, 3)
    assert others_source.named(cause) == ["store result"]
    assert "elements of C are wrong" in cause.finding.message


def test_a_wrong_element_from_shared_memory_is_reported_after_any_race(others_source):
    traced = others_source.traced({"X": small_integers(4, 64, dtype=np.float32), "C": unwritten(4, 64)})
    cause = traced.launch("reverse_rows", ["X", "C", 4, 1], block=64).cause_against(lambda X: X[:, ::-1])
    assert "C[1, 0] comes from X[0, 63], but needs X[1, 63]." in cause.finding.message
    assert not cause.is_wrong_index


def test_an_element_that_a_comparison_drops_is_not_taken_for_a_wrong_one(others_source):
    traced = others_source.traced({"X": np.tile(np.float32([-1, 2]), 16), "C": unwritten(32)})
    cause = traced.launch("relu", "XC").cause_against(lambda X: np.where(X > 0, X, 0) + np.roll(X, 1))
    assert others_source.named(cause) == ["relu store"]


def cause_in_place(source, formula):
    arrays = {"X": np.arange(8, dtype=np.float32) + 100, "C": np.arange(8, dtype=np.float32)}
    return source.traced(arrays, outputs=()).launch("in_place", ["X", "C", 1], block=1).cause_against(formula)


def test_an_element_that_is_read_too_late_is_not_said_to_be_unread(others_source):
    cause = cause_in_place(others_source, lambda X, C: C + X)
    assert others_source.named(cause)[0] == "read in place"
    assert "The block reads C[0] only after it is overwritten." in cause.finding.message


def test_a_right_address_that_was_overwritten_in_place_is_no_wrong_index(others_source):
    cause = cause_in_place(others_source, lambda X, C: C[np.arange(8) ^ 1] + X)
    assert others_source.named(cause) == ["read in place", "write in place"]
    assert "C[1] needs what C[0] held at first" in cause.finding.message
    assert not cause.is_wrong_index


def test_an_operand_that_was_overwritten_in_shared_memory_is_reported_after_any_race(others_source):
    X, B = (small_integers(2, 32, dtype=np.float32, seed=seed) for seed in (1, 2))
    traced = others_source.traced({"X": X, "B": 100 * B, "C": unwritten(2, 32)})
    cause = traced.launch("runs_ahead", "XBC", block=64).cause_against(lambda X, B: X + B)
    assert "gets the wrong elements of B" in cause.finding.message
    assert not cause.is_wrong_index


def test_a_select_between_two_loaded_elements_is_named_before_their_loads(others_source):
    traced = others_source.traced({"X": np.tile(np.float32([-1, 2]), 32), "C": unwritten(32)})
    cause = traced.launch("choose", "XC").cause_against(lambda X: X[::2])
    assert others_source.named(cause)[0] == "choice"
    assert "chooses X[1], and may be wrong." in cause.finding.message


def test_the_arithmetic_of_an_earlier_launch_is_not_blamed_for_a_later_load(others_source):
    arrays = {name: np.arange(8, dtype=np.float32) * 10**power for power, name in enumerate("XYZ")}
    traced = others_source.traced(arrays | {"T": unwritten(8), "C": unwritten(8)}, outputs=("T", "C"))
    traced.launch("add", [*"XYT", 0], block=8).launch("add", [*"TZC", 1], block=8)
    cause = traced.cause_against(lambda X, Y, Z: X + Y + Z)
    assert "C is computed from the wrong elements of X" in cause.finding.message


def test_a_sum_with_one_misplaced_term_is_not_called_right(others_source):
    X, Y = (small_integers(32, 32, dtype=np.float32, seed=seed) for seed in (1, 2))
    traced = others_source.traced({"X": X, "Y": Y, "C": unwritten(32, 32)})
    cause = traced.launch("residual", "XYC", grid=32).cause_against(lambda X, Y: X + Y)
    assert others_source.named(cause)[0] == "first term"
    assert "gets the wrong elements of X" in cause.finding.message


def test_an_expectation_can_be_evaluated_again_through_the_outputs_before_it():
    tensors = ["A:s32[4]", "S:s32[4]", "C:s32[4]", "D:s32[4]"]
    expects = ["S = A[::-1]", "C = S + 1", "D = A & 1"]
    plan = TracePlan(TraceRequest(["k.cu"], tensors, "k<<<1, 1>>>()", expects))
    spoiled = np.array([np.nan, 1, 2, 3])
    np.testing.assert_array_equal(plan.expected_with("C", {}, "A", spoiled), [4, 3, 2, np.nan])
    assert plan.expected_with("D", {}, "A", spoiled) is None
