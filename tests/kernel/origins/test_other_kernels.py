"""Plain fma loops, split-K, several launches, dequantisation and WMMA."""

import numpy as np
import pytest
from kernel.origins.traced import small_integers, unwritten

from fragprobe.arch import parse_arch

A, B, BIAS = (small_integers(*shape, dtype=np.float32) for shape in ((16, 32), (32, 16), (16,)))
ZEROS = np.zeros((16, 16), np.float32)


@pytest.mark.parametrize(
    ("fault", "lines", "words"),
    [
        (1, ["load A", "fma", "load B"], "sums k = 8:16 more than once, and leaves out k = 24:32"),
        (2, ["load B", "fma"], "loads B[0, 0], but A holds k = 4"),
        (3, ["bias"], "loads bias[4], but the arithmetic needs bias[8]"),
        (4, ["plain store"], "partial sums of one output overwrite each other"),
    ],
)
def test_labels_pass_through_fma_loops_and_atomic_sums(others_source, fault, lines, words):
    traced = others_source.traced({"A": A, "B": B, "bias": BIAS, "C": ZEROS}, outputs=())
    cause = traced.launch("split_k", ["A", "B", "bias", "C", fault], grid=2, block=256).cause(A @ B + BIAS)
    assert others_source.named(cause) == lines
    assert words in cause.finding.message


def test_a_wrong_column_is_blamed_on_its_load_although_other_threads_have_the_right_one(others_source):
    a, b = (small_integers(8, 8, dtype=np.float32, seed=seed) for seed in (1, 2))
    traced = others_source.traced({"A": a, "B": b, "C": unwritten(8, 8)})
    cause = traced.launch("thread_tiles", ["A", "B", "C", 1], block=64).cause(a @ b)
    assert others_source.named(cause) == ["read B", "stage B", "tile fma"]
    assert "lane 1, first k step: loads B[0, 0], but the multiply needs B[0, 1]." in cause.finding.message


@pytest.mark.parametrize(("fault", "blocks"), [(1, 1), (2, 2)])
def test_a_wrong_store_that_no_factor_can_explain_is_blamed_itself(others_source, fault, blocks):
    a, b = (small_integers(16, 16, dtype=np.float32, seed=seed) for seed in (1, 2))
    traced = others_source.traced({"A": a, "B": b, "C": unwritten(16, 16)})
    cause = traced.launch("register_tiles", ["A", "B", "C", fault], grid=blocks, block=64 // blocks).cause(
        a @ b
    )
    assert others_source.named(cause)[0] == "store tile"


def test_the_cause_may_lie_in_an_earlier_launch(others_source):
    arrays = {"A": A, "Bt": B.T.copy(), "W": unwritten(32, 16), "bias": BIAS, "C": ZEROS}
    traced = others_source.traced(arrays, outputs=["W"]).launch("transpose", ["Bt", "W", 16, 32, 1], grid=16)
    traced.launch("split_k", ["A", "W", "bias", "C", 0], grid=2, block=256)
    assert others_source.named(traced.cause(A @ B + BIAS)) == ["transpose", "fma"]


@pytest.mark.parametrize(
    ("fault", "lines"), [(0, None), (1, ["load W", "multiply W"]), (2, ["load scale", "scale"])]
)
def test_labels_pass_through_the_lop3_trick_and_scaling(others_source, fault, lines):
    packed, scale = (
        np.random.default_rng(0).integers(0, 2**32, (8, 4), np.uint32),
        np.arange(1, 9, dtype=np.float16),
    )
    shifts = np.array([0, 16, 4, 20, 8, 24, 12, 28], np.uint32)
    weights = ((packed[..., None] >> shifts & 15).reshape(8, 32) - 8.0) * scale[:, None]
    traced = others_source.traced(
        {"A": A.astype(np.float16), "W": packed, "scale": scale, "C": unwritten(16, 8)}
    )
    cause = traced.launch("dequantise", ["A", "W", "scale", "C", fault]).cause(A @ weights.T)
    assert (cause and others_source.named(cause)) == lines


def test_wmma_indexing_of_another_architecture_is_named(others_source):
    def cause_on(arch):
        arrays = {"A": small_integers(16, 16), "B": small_integers(16, 16, seed=1), "C": unwritten(16, 16)}
        traced = others_source.traced(arrays, arch=parse_arch(arch)).launch("by_hand", "ABC")
        return traced.cause(arrays["A"].astype(float) @ arrays["B"])

    assert cause_on("sm_80") is None
    cause = cause_on("sm_70")
    assert others_source.named(cause) == ["by hand"]
    assert "wmma.m16n16k16.c.f32 as it is laid out on sm_75, sm_80" in cause.finding.message


def test_a_wmma_operand_filled_for_another_architecture_is_named(others_source):
    def cause_on(arch):
        arrays = {"A": small_integers(16, 16), "B": small_integers(16, 16, seed=1), "C": unwritten(16, 16)}
        traced = others_source.traced(arrays, arch=parse_arch(arch)).launch("filled", "ABC")
        return traced.cause(arrays["A"].astype(float) @ arrays["B"])

    assert cause_on("sm_80") is None
    cause = cause_on("sm_70")
    assert others_source.named(cause) == ["fill", "filled wmma"]
    assert "as it is laid out on sm_75, sm_80" in cause.finding.message


@pytest.mark.parametrize(
    ("fault", "lines"), [(0, None), (1, ["int8 load", "int8 multiply"]), (2, ["int8 scale", "int8 scaling"])]
)
def test_labels_pass_through_int8_weights_and_their_scale(others_source, fault, lines):
    a, weights = small_integers(16, 16), small_integers(8, 16, dtype=np.int8)
    scale = np.arange(1, 9, dtype=np.float32)
    traced = others_source.traced({"A": a, "W": weights, "scale": scale, "C": unwritten(16, 8)})
    cause = traced.launch("int8_weights", ["A", "W", "scale", "C", fault]).cause(a @ (weights.T * scale))
    assert (cause and others_source.named(cause)) == lines


@pytest.mark.parametrize(
    ("fault", "lines"), [(0, None), (1, ["sparse A", "sparse multiply"]), (2, ["sparse store"])]
)
def test_a_sparse_multiply_explains_a_wrong_row_but_not_wrong_metadata(others_source, fault, lines):
    a, b = small_integers(16, 8), small_integers(8, 16)
    traced = others_source.traced({"A": a, "B": b, "C": unwritten(16, 8)})
    cause = traced.launch("sparse", ["A", "B", "C", fault]).cause(
        a.astype(float) @ b[:, np.arange(16) % 4 < 2].T
    )
    assert (cause and others_source.named(cause)) == lines


def test_a_warp_sum_that_misses_lanes_names_the_shuffle(others_source):
    def cause_with(widest):
        x = small_integers(4, 32, dtype=np.float32)
        traced = others_source.traced({"X": x, "C": unwritten(4, 32)}).launch(
            "softmax", ["X", "C", widest], grid=4
        )
        return traced.cause(np.exp(x) / np.exp(x).sum(axis=1, keepdims=True), tolerance=1e-5)

    assert cause_with(16) is None
    cause = cause_with(8)
    assert others_source.named(cause) == ["shuffle"]
    assert cause.finding.message == "the sum of a row is incomplete\nThat of X[0, :] leaves out 16:32."


@pytest.mark.parametrize(("fault", "lines"), [(0, None), (1, ["dp4a load", "dp4a"]), (2, ["dp4a store"])])
def test_labels_pass_through_dp4a(others_source, fault, lines):
    a, bt = (small_integers(16, 32, dtype=np.int8, seed=seed) for seed in (0, 1))
    traced = others_source.traced({"A": a, "Bt": bt, "C": np.zeros((16, 16), np.int32)})
    cause = traced.launch("packed_dots", ["A", "Bt", "C", fault], block=256).cause(a.astype(np.int32) @ bt.T)
    assert (cause and others_source.named(cause)) == lines
