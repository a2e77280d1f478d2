"""The tolerances, against kernels that numpy acts out on every set of inputs."""

import ml_dtypes
import numpy as np
import pytest

from fragprobe.kernel.trace import floats
from fragprobe.kernel.trace.expect import read_expectations
from fragprobe.kernel.trace.inputs.sets import InputSets
from fragprobe.kernel.trace.rounding.arithmetic import Narrowing, Precision
from fragprobe.kernel.trace.rounding.comparison import Comparer, Given
from fragprobe.kernel.trace.tensors import TENSOR_TYPES, read_tensors

SINGLE, HALF, BRAIN = np.float32, np.float16, ml_dtypes.bfloat16
PLAIN = Precision()
HALF_SUMS = Precision(narrowing=Narrowing("f16", (), np.inf, 1, True, True))


def comparisons(tensors, expect, kernel, precision=PLAIN, given=None):
    options = read_tensors(tensors.split())
    (expectation,) = read_expectations([expect], options)
    sets, output = InputSets(options, [expectation], ""), expectation.output
    for inputs in (sets.first, *sets.others({output.name: precision})):
        arguments = [
            each if each.dtype.kind in "iu" else each.astype(SINGLE) for each in inputs.contents.values()
        ]
        with np.errstate(all="ignore"):
            got = np.asarray(kernel(*arguments)).astype(output.type.dtype)
        comparer = Comparer([expectation], {each.name: each.type for each in options}, inputs)
        yield comparer.compare(got, precision, given and Given(*given, sets.first))


def passes(*arguments, **options):
    return not any(each.is_wrong.any() for each in comparisons(*arguments, **options))


def serial_sum(terms, dtype=SINGLE):
    return np.cumsum(terms.astype(dtype), -1, dtype)[..., -1].astype(SINGLE)


def through(dtype, values):
    return values.astype(dtype).astype(SINGLE)


def attention(q, k, v, dtype):
    scores = q @ k.T / 8
    weights = np.exp(scores - scores.max(1, keepdims=True))
    return through(dtype, weights) @ v / weights.sum(1, keepdims=True)


@pytest.mark.parametrize("name", ["f32", "f16", "bf16", "e4m3", "e5m2"])
def test_rounding_is_that_of_the_type(name):
    dtype, random = TENSOR_TYPES[name].dtype, np.random.default_rng(1)
    values = (random.normal(size=9999) * 2.0 ** random.integers(-30, 6, 9999)).astype(SINGLE).astype(float)
    assert (floats.rounded(values, name) == values.astype(dtype).astype(float)).all()
    assert floats.greatest(name) == float(ml_dtypes.finfo(dtype).max)


@pytest.mark.parametrize("length", [3, 100, 5000])
@pytest.mark.parametrize("seed", range(3))
def test_a_sum_may_go_in_any_order_and_lose_no_term(length, seed):
    order = np.random.default_rng(seed).permutation(length)
    tensors = f"X{seed}:f32[32,{length}] Y:f32[32]"
    for expect, term in (
        (f"X{seed}", lambda x: x),
        (f"np.exp(np.sin(X{seed}))", lambda x: np.exp(np.sin(x))),
    ):
        assert passes(tensors, f"Y = {expect}.sum(1)", lambda x, term=term: serial_sum(term(x)[:, order]))
        assert not passes(tensors, f"Y = {expect}.sum(1)", lambda x, term=term: term(x)[:, order[1:]].sum(1))


def test_a_narrow_sum_passes_only_where_it_is_allowed():
    case = ("X:f16[64,128] Y:f16[64]", "Y = X.sum(1)", lambda x: serial_sum(x, HALF))
    assert passes(*case, HALF_SUMS)
    assert not passes(*case)


@pytest.mark.parametrize(("name", "error"), [("f16", 0.003), ("bf16", 0.02), ("e4m3", 0.25)])
def test_attention_may_round_its_weights_and_no_more(name, error):
    dtype, precision = TENSOR_TYPES[name].dtype, Precision(factors=name, has_tensor_cores=True)
    tensors = f"Q:{name}[64,64] K:{name}[96,64] V:{name}[96,64] O:f32[64,64]"
    expect = "O = softmax(Q @ K.T / 8) @ V"
    assert passes(tensors, expect, lambda *each: attention(*each, dtype), precision)
    assert not passes(tensors, expect, lambda *each: attention(*each, dtype) * (1 + error), precision)
    assert not passes(tensors, expect, lambda *each: attention(*each, dtype))


def test_inputs_are_exact_whatever_their_type():
    case = ("A:e4m3[16,64] C:f32[16,16]", "C = 0.1 * A @ A.T")
    assert passes(*case, lambda a: a @ a.T * SINGLE(0.1))
    assert not passes(*case, lambda a: a @ a.T * SINGLE(0.10001))


@pytest.mark.parametrize("mask", ["-1e30", "-np.inf", "-1e4"])
def test_a_mask_widens_no_other_elements_tolerance(mask):
    case, value = ("X:f32[32,32] Y:f32[32,32]", f"Y = X / 3000 + np.where(np.tri(32), 0, {mask})"), eval(mask)
    assert passes(*case, lambda x: np.where(np.tri(32), x / 3000, x / 3000 + value))
    assert not passes(*case, lambda x: np.where(np.tri(32), x / 3001, x / 3000 + value))
    assert not passes(*case, lambda x: x / 3000)


def test_an_integer_may_be_off_by_one_only_beside_a_boundary():
    case = ("X:f32[9999] Y:s32[9999]", "Y = np.round(X / 0.4)")
    assert passes(*case, lambda x: np.rint(x * SINGLE(2.5)))
    assert passes(*case, lambda x: np.floor(x * SINGLE(2.5) + 0.5))
    assert not passes(*case, lambda x: np.trunc(x * SINGLE(2.5)))


def test_an_output_may_be_truncated_if_all_of_it_is():
    case = ("X:f32[999] Y:s32[999]", "Y = 2.7 * X")
    assert {each.direction for each in comparisons(*case, lambda x: np.trunc(x * 2.7))} == {"toward zero"}
    assert not passes(*case, lambda x: np.where(np.arange(999) % 2, np.trunc(x * 2.7), np.rint(x * 2.7)))


@pytest.mark.parametrize(
    ("output", "expect", "right", "wrong"),
    [
        ("s32[16]", "X.argmax(1)", lambda x: 63 - x[:, ::-1].argmax(1), lambda x: x[:, :63].argmax(1) * 0),
        (
            "s32[16,5]",
            "np.argsort(X)[:, :5]",
            lambda x: 63 - np.argsort(x[:, ::-1], stable=True)[:, :5],
            lambda x: np.argsort(x)[:, 1:6],
        ),
        (
            "u8[16,64]",
            "X >= np.sort(X)[:, -4:-3]",
            lambda x: np.argsort(np.argsort(-x)) < 4,
            lambda x: np.argsort(np.argsort(-x)) < 3,
        ),
    ],
)
def test_a_choice_between_equal_values_is_not_judged(output, expect, right, wrong):
    assert passes(f"X:f16[16,64] Y:{output}", f"Y = {expect}", right)
    assert not passes(f"X:f16[16,64] Y:{output}", f"Y = {expect}", wrong)


def test_a_comparison_of_exact_inputs_is_judged_where_they_are_equal():
    assert not passes("X:f32[99] Y:u8[99]", "Y = X > 0", lambda x: x >= 0)


@pytest.mark.parametrize(
    ("expect", "kernel"),
    [
        ("(X - W) / 3 + W * 0.1", lambda x, w: x * SINGLE(1 / 3) + w * SINGLE(0.1 - 1 / 3)),
        ("X / (1 + np.exp(-X)) * W", lambda x, w: x * (0.5 + 0.5 * np.tanh(x / 2)) * w),
        ("0.999 * W + 0.001 * X**2", lambda x, w: SINGLE(0.999) * w + (1 - SINGLE(0.999)) * x * x),
        ("X * X.var(1)[:, None] + 0 * W", lambda x, w: x * ((x * x).mean(1) - x.mean(1) ** 2)[:, None]),
        ("np.einsum('ik,jk', X, W)", lambda x, w: serial_sum(x[:, None] * w)),
        (
            "sum(np.roll(X, i) * W[0, i] for i in range(9))",
            lambda x, w: sum(np.roll(x, i) * w[0, i] for i in range(9)),
        ),
        (
            "np.fft.fft(X + W).real",
            lambda x, w: (x + w) @ np.cos(np.outer(*[np.arange(64)] * 2) * np.pi / 32),
        ),
    ],
)
def test_a_kernel_may_use_another_form_of_the_formula_but_no_narrower_type(expect, kernel):
    case = ("X:f32[64,64] W:f32[64,64] Y:f32[64,64]", f"Y = {expect}")
    assert passes(*case, kernel)
    assert not passes(*case, lambda x, w: kernel(through(HALF, x), w))


def test_a_given_tolerance_stands_on_the_first_set_and_scales_with_the_others():
    case = ("A:f32[32,64] C:f32[32,32]", "C = A @ A.T")

    def narrow(a):
        return through(BRAIN, a) @ through(BRAIN, a).T

    assert passes(*case, narrow, given=(0.05, 0)) and passes(*case, narrow, given=(0, 1))
    assert not passes(*case, narrow, given=(1e-4, 0))
    assert passes(*case, lambda a: a @ a.T, given=(0, 0))
    assert next(comparisons(*case, lambda a: a @ a.T + 0.51, given=(0, 0.5))).is_wrong.all()


@pytest.mark.parametrize(
    ("tensors", "expect", "wrong"),
    [
        ("X:f32[999] Y:f32[1]", "X.max(keepdims=True)", lambda x: x.max(keepdims=True, initial=0)),
        ("X:f32[64,8] Y:f32[8]", "X.min(0)", lambda x: x.min(0, initial=0)),
        ("X:s8[8,64] Y:s8[8]", "X.max(1)", lambda x: x.max(1, initial=0)),
        ("X:f32[99] Y:f16[99]", "np.clip(X, -65504, 65504)", lambda x: x),
        ("X:f32[999] Y:f32[999]", "X * min(1, 1 / np.linalg.norm(X))", lambda x: x / np.linalg.norm(x)),
        ("X:f32[8,64] Y:f32[8]", "1 / np.maximum(abs(X).max(1), 1e-8)", lambda x: 1 / abs(x).max(1)),
        ("X:f32[8,64] Y:f32[8]", "1 / np.sqrt(X.var(1) + 1e-14)", lambda x: 1 / x.std(1)),
        ("X:f32[99] Y:s32[99]", "np.rint(X)", lambda x: np.floor(x + 0.5)),
        ("X:f32[99] Y:u8[99]", "~np.isfinite(X)", np.isnan),
        ("X:f32[99] Y:f32[99]", "np.where(np.isnan(X), 0, X)", lambda x: x),
        ("X:s32[99] Y:u8[99]", "X > 1000", lambda x: x >= 1000),
        (
            "X:s8[99] Y:s32[99]",
            "np.argsort(X, kind='stable')",
            lambda x: 98 - np.argsort(x[::-1], stable=True),
        ),
    ],
)
def test_a_kernel_fails_if_it_leaves_out_a_rare_case(tensors, expect, wrong):
    assert passes(tensors, f"Y = {expect}", lambda x: eval(expect, {"np": np, "X": x}))
    assert not passes(tensors, f"Y = {expect}", wrong)


def test_weights_that_underflow_are_tied():
    def top(x):
        return np.argsort(-np.exp(x - x.max(1, keepdims=True)), stable=True)

    case = ("X:f32[64,16] Y:s32[64,4]", "Y = np.argsort(-softmax(X))[:, :4]")
    assert passes(*case, lambda x: top(x)[:, :4])
    assert not passes(*case, lambda x: top(x)[:, 1:5])


def test_complex_factors_may_be_rounded():
    def product(x, w):
        return through(HALF, x) @ through(HALF, x) - through(HALF, w) @ through(HALF, w)

    case = ("X:f32[16,16] W:f32[16,16] Y:f32[16,16]", "Y = ((X + 1j * W) @ (X + 1j * W)).real", product)
    assert passes(*case, Precision(factors="f16", has_tensor_cores=True))
    assert not passes(*case)


def test_a_remainder_has_the_error_of_its_dividend():
    case = ("X:f32[999] Y:f32[999]", "Y = X % 0.7")
    assert passes(*case, lambda x: x - np.floor(x / SINGLE(0.7)) * SINGLE(0.7))
    assert not passes(*case, lambda x: x % 0.7001)


def test_a_softmax_fails_if_its_maximum_starts_at_zero():
    def kernel(start):
        def softmax(x):
            weights = np.exp(x - x.max(initial=start))
            return weights / weights.sum()

        return softmax

    case = ("X:f32[999] Y:f32[999]", "Y = softmax(X)")
    assert passes(*case, kernel(-np.inf))
    assert not passes(*case, kernel(0))


BRAIN_STEPS = Precision(narrowing=Narrowing("bf16", (), 2), rounds_to_nearest=True)


@pytest.mark.parametrize("rows", [1, 8])
def test_a_wrong_scale_within_each_tolerance_shows_in_all_elements_together(rows):
    def norm(x, g, scale=1.0):
        return through(BRAIN, x * through(BRAIN, scale / np.sqrt((x * x).mean(1, keepdims=True)))) * g

    tensors = f"X:bf16[{rows},512] G:bf16[512] Y:bf16[{rows},512]"
    case = (tensors, "Y = X / np.sqrt((X**2).mean(1, keepdims=True)) * G")
    assert passes(*case, norm, BRAIN_STEPS)
    assert not passes(*case, lambda x, g: norm(x, g, 1.012), BRAIN_STEPS)
    assert passes(*case, lambda x, g: norm(x, g, 1.012), BRAIN_STEPS._replace(rounds_to_nearest=False))


@pytest.mark.parametrize("constant", [0.1255, 0.7, 1.0038, 1.44269504])
def test_a_constant_may_be_rounded_to_the_type_of_the_steps(constant):
    case = ("X:bf16[4096] Y:bf16[4096]", f"Y = X * {constant}")
    assert passes(*case, lambda x: x * through(BRAIN, np.array(constant)), BRAIN_STEPS)


def test_an_integer_that_expect_has_rounded_may_not_be_rounded_another_way():
    case = ("X:f32[999] Y:u8[999]", "Y = np.clip(np.round(X / 0.07) + 120, 0, 255)")
    assert passes(*case, lambda x: np.clip(np.rint(x / SINGLE(0.07)) + 120, 0, 255))
    assert not passes(*case, lambda x: np.clip(np.floor(x / SINGLE(0.07)) + 120, 0, 255))


@pytest.mark.parametrize(("stored", "is_right"), [("f16", True), ("bf16", False)])
def test_sums_in_f16_may_overflow_unless_a_tensor_has_that_type(stored, is_right):
    case = (f"A:{stored}[32,64] C:bf16[32,32]", "C = A @ A.T", lambda a: through(HALF, a @ a.T))
    assert passes(*case, HALF_SUMS) == is_right


@pytest.mark.parametrize(("mask", "is_right"), [(-100, False), (-1e30, True)])
def test_a_mask_must_lie_below_every_score(mask, is_right):
    def weights(q, k):
        scores = np.append(q @ k.T / 8, np.full((16, 1), SINGLE(mask)), axis=1)
        powers = np.exp(scores - scores.max(1, keepdims=True))
        return powers[:, :-1] / powers.sum(1, keepdims=True)

    assert passes("Q:f16[16,64] K:f16[31,64] P:f32[16,31]", "P = softmax(Q @ K.T / 8)", weights) == is_right


def test_scores_stay_where_a_bf16_output_resolves_them_even_if_they_are_all_alike():
    def weights(q, k):
        powers = np.exp(q @ k.T / 8)
        return powers / powers.sum(1, keepdims=True)

    assert passes("Q:bf16[16,64] K:bf16[32,64] P:bf16[16,32]", "P = softmax(Q @ K.T / 8)", weights)
