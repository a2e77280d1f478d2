"""The sets of inputs that `trace` draws by default."""

import numpy as np
import pytest

from fragprobe.kernel.trace.expect import read_expectations
from fragprobe.kernel.trace.inputs.sets import InputSets
from fragprobe.kernel.trace.rounding.arithmetic import Precision
from fragprobe.kernel.trace.tensors import fits, read_tensors


def sets_for(tensors, expect, precision=None):
    options = read_tensors(tensors.split())
    (expectation,) = read_expectations([expect], options)
    sets = InputSets(options, [expectation], "")
    return [sets.first, *sets.others({expectation.output.name: precision or Precision()})]


def ends(inputs, name):
    values = inputs.contents[name]
    values = values if values.dtype.kind in "iu" else values.astype(float)
    return values.min().item(), values.max().item()


def test_floats_are_small_integers_then_distinct_fractions_then_large():
    small, fractions, large = sets_for("A:f32[32,32] B:f32[32,32] C:f32[32,32]", "C = A @ B")
    assert set(small.contents["A"].flat) == {-2, -1, 0, 1, 2}
    assert (small.contents["A"] != small.contents["B"]).mean() > 0.7
    assert len(set(fractions.contents["A"].flat)) == 1024
    assert ends(large, "A")[1] > 900
    assert (large.contents["A"] < -100).all(axis=1).any()
    assert "C" not in small.contents


def test_what_is_drawn_depends_only_on_the_name():
    first, again = (
        sets_for(each, "Y = X") for each in ("X:f32[64] Y:f32[64]", "Y:f32[64] W:u8[3] X:f32[64]")
    )
    assert all(
        (one.contents["X"] == other.contents["X"]).all() for one, other in zip(first, again, strict=True)
    )


def test_given_contents_and_unused_tensors_are_the_same_in_every_set():
    sets = sets_for("X:f32[64] S:f32[64]=uniform(0,1) N:s32[64] Y:f32[64]", "Y = X * S")
    assert len(sets) == 3
    assert all(
        (each.contents["S"] == sets[0].contents["S"]).all() and ends(each, "N") == (-2, 2) for each in sets
    )
    assert len(sets_for("X:f32[64]=normal(0,1) Y:f32[64]", "Y = 2 * X")) == 1


@pytest.mark.parametrize(
    ("tensors", "expect", "least", "greatest"),
    [
        ("E:f32[100,4] I:s32[500] Y:f32[500,4]", "Y = E[I]", 0, 99),
        ("E:f32[4,100] I:s64[500] Y:f32[4,500]", "Y = E[..., I]", 0, 99),
        ("E:f32[100] I:u16[500] Y:f32[500]", "Y = E[4 * I + 3]", 0, 24),
        ("E:f32[500,7] I:s32[500,1] Y:f32[500,1]", "Y = np.take_along_axis(E, I, 1)", 0, 6),
        ("I:s32[500] Y:s32[16]", "Y = np.bincount(I, minlength=16)", 0, 15),
        ("I:s32[500] Y:f32[500,9]", "Y = I[:, None] == np.arange(9)", 0, 8),
        ("X:f32[500,9] I:s32[500] Y:f32[500]", "Y = (X * (np.arange(9) < I[:, None])).sum(1)", 0, 9),
        ("X:f32[50,9] I:s32[50] Y:f32[50]", "Y = [X[r, :I[r]].max() for r in range(50)]", 1, 9),
        (
            "X:f32[99,9] I:s32[99] Y:f32[99,9]",
            "Y = softmax(np.where(np.arange(9) < I[:, None], X, -np.inf))",
            1,
            9,
        ),
        ("X:u32[500] I:u8[500] Y:u32[500]", "Y = X >> I", 0, 31),
        ("X:f32[500] I:u8[500] Y:f32[500]", "Y = X * 2.0 ** (I - 127)", 123, 131),
    ],
)
def test_an_integer_takes_the_range_that_its_use_allows(tensors, expect, least, greatest):
    assert {ends(each, "I") for each in sets_for(tensors, expect)} == {(least, greatest)}


def test_integers_use_every_bit_as_far_as_the_output_fits():
    assert ends(sets_for("W:u32[99] T:f32[16] Y:f32[99]", "Y = T[W >> 28]")[1], "W") == (0, 2**32 - 1)
    assert ends(sets_for("A:s8[8,64] C:s32[8,8]", "C = A @ A.T")[1], "A") == (-128, 127)
    assert ends(sets_for("X:s32[99] Y:s32[99]", "Y = 6 * X")[-1], "X") == (-(2**24), 2**24 - 1)
    assert all(ends(each, "B")[0] == 1 for each in sets_for("A:s32[99] B:s32[99] Y:s32[99]", "Y = A // B"))


@pytest.mark.parametrize(
    "expect",
    [
        "np.log(X) * W",
        "np.sqrt(X) + W",
        "W / X",
        "np.arcsin(X) + W",
        "np.arccosh(X) * W",
        "np.log(X * (1 - X)) + W",
    ],
)
def test_only_the_tensor_that_needs_it_is_drawn_from_a_narrower_domain(expect):
    for each in sets_for("X:f32[999] W:f32[999] Y:f32[999]", f"Y = {expect}"):
        assert np.isfinite(each.survey.values["Y"]).all()
        assert ends(each, "W")[0] < 0


def test_a_branch_that_is_not_taken_does_not_narrow_the_domain():
    assert all(
        ends(each, "X")[0] < 0
        for each in sets_for("X:f32[99] Y:f32[99]", "Y = np.where(X > 0, np.log(X), 0)")
    )


def test_fractions_saturate_no_softmax():
    _, fractions, *_ = sets_for("Q:f16[512] K:f16[64,512] Y:f32[64]", "Y = softmax(K @ Q)")
    assert fractions.survey.values["Y"].max() < 0.5


@pytest.mark.parametrize("output", ["f16", "e4m3", "s8", "f32"])
@pytest.mark.parametrize("expect", ["A @ A.T", "np.exp(A[:, :16])"])
def test_later_sets_fit_the_output(output, expect):
    (kind,) = (each.type for each in read_tensors([f"Y:{output}[1]"]))
    later = sets_for(f"A:f32[16,256] Y:{output}[16,16]", f"Y = {expect}")[1:]
    assert later and all(fits(each.survey.values["Y"], kind).all() for each in later)


def test_large_values_fit_the_type_of_the_factors():
    large = sets_for("A:f32[16,16] Y:f32[16,16]", "Y = (A @ A) @ A", Precision(factors="f16"))[-1]
    assert 1000 < np.abs(large.contents["A"] @ large.contents["A"]).max() < 65504


def test_tiny_values_are_tried_only_for_an_epsilon():
    tensors = "X:f32[8,64] Y:f32[8,64]"
    assert (
        sets_for(tensors, "Y = X / np.sqrt((X * X).mean(1, keepdims=True) + 1e-6)")[-1].name == "tiny values"
    )
    assert sets_for(tensors, "Y = X / np.sqrt((X * X).mean(1, keepdims=True))")[-1].name == "large values"


@pytest.mark.parametrize(
    ("output", "expect"),
    [
        ("8", "[X[O[i]:O[i + 1]].max() for i in range(8)]"),
        ("8", "[X[a:b].sum() for a, b in zip(O, O[1:])]"),
        ("8", "[each.sum() for each in np.split(X, O[1:-1])]"),
        ("8", "np.add.reduceat(X, O[:-1])"),
        ("50", "np.concatenate([softmax(X[O[i]:O[i + 1]]) for i in range(8)])"),
        ("50", "X * np.repeat(np.arange(8), np.diff(O))"),
        ("50", "X * np.searchsorted(O, np.arange(50), 'right')"),
    ],
)
def test_offsets_rise_to_the_end_of_what_they_divide(output, expect):
    for each in sets_for(f"X:f32[50] O:s32[9] W:f32[99] Y:f32[{output}]", f"Y = {expect}"):
        assert ends(each, "O") == (0, 50) and (np.diff(each.contents["O"]) > 0).all()


def test_the_columns_of_a_sparse_matrix_are_indices():
    expect = "Y = [V[O[i]:O[i + 1]] @ X[C[O[i]:O[i + 1]]] for i in range(8)]"
    for each in sets_for("O:s32[9] C:s32[200] V:f32[200] X:f32[50] Y:f32[8]", expect):
        assert (ends(each, "O"), ends(each, "C")) == ((0, 200), (0, 49))


def test_what_is_searched_is_sorted():
    for each in sets_for("S:f32[64] X:f32[64] Y:s32[64]", "Y = np.searchsorted(S, X)"):
        assert (np.diff(each.contents["S"]) >= 0).all() and (np.diff(each.contents["X"]) < 0).any()


@pytest.mark.parametrize(
    "masked",
    [
        "np.where(M, X, -np.inf)",
        "np.where(M == 0, -np.inf, X)",
        "X * M.astype(bool)",
        "X + (1 - M) * -1e9",
        "np.where(M, X, 0) / M.sum()",
    ],
)
def test_a_mask_holds_zeros_and_ones(masked):
    sets = sets_for("X:f32[8,32] M:s32[8,32] Y:f32[8,32]", f"Y = softmax({masked})")
    assert {ends(each, "M") for each in sets} == {(0, 1)}


@pytest.mark.parametrize(
    "expect",
    [
        "np.where(M == 0, 1, M)",
        "np.where(M > 0, 1, 0)",
        "(1 - M) * 0.5",
        "np.where(M == 0, 5, np.where(M == 1, 6, 7))",
    ],
)
def test_a_number_is_no_mask(expect):
    assert ends(sets_for("M:s32[99] Y:f32[99]", f"Y = {expect}")[1], "M")[0] < -100


@pytest.mark.parametrize(("condition", "padding"), [("I >= 0", range(-20, 0)), ("I != -100", [-100])])
def test_an_index_also_takes_the_value_that_stands_for_padding(condition, padding):
    for each in sets_for("E:f32[20] I:s32[500] Y:f32[500]", f"Y = E[np.where({condition}, I, 0)]"):
        assert set(each.contents["I"].flat) == {*padding, *range(20)}


def test_a_temperature_is_positive_and_the_logits_are_not():
    for each in sets_for("X:f32[16,32] T:f32[16] Y:f32[16,32]", "Y = softmax(X * 2 / T[:, None])"):
        assert ends(each, "X")[0] < 0 < ends(each, "T")[0]


def test_a_coordinate_is_not_negative():
    sets = sets_for("E:f32[33] T:f32[99] Y:f32[99]", "Y = E[np.floor(T).astype(int)]")
    assert all(ends(each, "T")[0] >= 0 for each in sets)


def test_a_matrix_that_is_solved_is_not_singular():
    sets = sets_for("A:f32[16,16] X:f32[16,4] Y:f32[16,4]", "Y = np.linalg.solve(np.tril(A), X)")
    assert all(np.diag(each.contents["A"]).all() for each in sets)


def test_no_set_is_added_for_cases_that_came_up_or_never_can():
    assert len(sets_for("X:f32[8,64] Y:f32[8]", "Y = np.clip(abs(X).max(1) + X.max(1), None, 6)")) == 3


def test_the_usual_builtins_work_and_an_empty_mean_is_quiet(recwarn):
    expect = "Y = [bin(n).count('1') + len([X[:0].mean()]) * bool(i) for i, n in enumerate(X)]"
    last = sets_for("X:u8[9] Y:s32[9]", expect)[-1]
    assert list(last.survey.values["Y"] - (np.arange(9) > 0)) == [
        int(n).bit_count() for n in last.contents["X"]
    ]
    assert not recwarn
