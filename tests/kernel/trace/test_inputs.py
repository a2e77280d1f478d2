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
