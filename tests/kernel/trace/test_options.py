"""--tensor, --expect and the tolerances, which need no compiler."""

import ml_dtypes
import numpy as np
import pytest
from fragprobe.kernel.trace.tolerance import choose_tolerance, mismatches

from fragprobe.errors import BadInput
from fragprobe.kernel.trace import expect
from fragprobe.kernel.trace.tensors import contents_of, read_tensors

GEMM = ("A:f16[32,64]", "B:f16[64,32]", "C:f32[32,32]")


def contents(text, folder=""):
    return contents_of(read_tensors([text])[0], str(folder))


def expected_and_tolerance(text, *tensors, rtol=None, atol=None):
    options = read_tensors(tensors)
    (expectation,) = expect.read_expectations([text], options)
    expected = expect.evaluate(expectation, {each.name: contents_of(each, "") for each in options})
    types = [each.type.name for each in options]
    return expected.values, choose_tolerance(expected, expectation.output.type, types, rtol, atol)


@pytest.mark.parametrize("text", ["A:f16[4,8]", " A : half [ 4, 8, ] ", "A:FP16[4x8]", "A:float16[04,8]"])
def test_a_tensor_may_be_spelled_in_several_ways(text):
    assert str(read_tensors([text])[0]) == "A:f16[4,8]"


def test_default_contents_are_small_integers_that_depend_only_on_the_name():
    first, again, other = contents("A:f16[64,64]"), contents("A:s8[64,64]"), contents("B:f16[64,64]")
    assert set(first.flat) == {-2, -1, 0, 1, 2}
    assert (first == again).all() and (first != other).mean() > 0.7
    assert contents("A:u8[99]").max() == 2


def test_contents_come_from_a_number_or_a_file(tmp_path):
    values = np.arange(6).reshape(2, 3) / 4
    np.save(tmp_path / "f.npy", np.asfortranarray(values))
    np.save(tmp_path / "bf16.npy", values.astype(ml_dtypes.bfloat16))
    assert contents("A:f16[2,3]=f.npy", tmp_path).tolist() == values.tolist()
    assert contents("A:bf16[2,3]=bf16.npy", tmp_path).astype(float).tolist() == values.tolist()
    assert contents("A:e4m3[2]=-1.5").astype(float).tolist() == [-1.5, -1.5]
    for text, words in (
        ("A:f16[3,2]=f.npy", r"shape \[2, 3\]"),
        ("A:s8[2,3]=f.npy", "cannot hold the value 0.25"),
    ):
        with pytest.raises(BadInput, match=words):
            contents(text, tmp_path)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--tensor", "D[4]"], "--tensor 'D[4]' is not NAME:TYPE[SIZES]"),
        (["--tensor", "D:f17[4]"], "cannot have the type f17"),
        (["--tensor", "D:f16[4,0]"], "each a positive whole number"),
        (["--tensor", "D:f16[]"], "each a positive whole number"),
        (["--tensor", "A:f16[4]"], "--tensor A is given twice"),
        (["--tensor", "np:f16[4]"], "cannot be called np"),
        (["--tensor", "D:f16[1000000,1000000]"], "the limit is 67,108,864"),
        (["--tensor", "D:u8[4]=-1"], "cannot hold the value -1"),
        (["--tensor", "D:f16[4]=none.npy"], "cannot read none.npy"),
        (["--tensor", f"D:f16[4]={__file__}"], "not an array of numbers"),
        (["--expect", "A @ B"], "--expect 'A @ B' is not OUT = expression"),
        (["--expect", "C == A @ B"], "is not OUT = expression"),
        (["--expect", "C = A @"], "is not a Python expression"),
        (["--expect", "C = (yield)"], "is not a Python expression"),
        (["--expect", "C = 1" + "+1" * 900], "has too many operations"),
        (["--expect", "C = A @ X"], "uses X, which is no tensor. The tensors are A, B, C."),
        (["--expect", "D = A @ B"], "uses D, which is no tensor"),
        (["--expect", "C = B @ A"], "gives the shape [64, 64], but C is [32, 32]"),
        (["--expect", "C = (A @ B)[0]"], "gives the shape [32]"),
        (["--expect", "C = A @ A"], "A is [32, 64]"),
        (["--expect", "C = 'x'"], "not real numbers"),
        (["--expect", "C = 1", "--expect", "C = 2"], "given twice for C"),
        (["--expect", "C = 1", "--rtol", "-1"], "--rtol must be"),
        (["--atol", "1"], "--atol needs --expect"),
        (["--call", " ; "], "--call is empty"),
        (["--call", "f(); } void g() {"], "has a } that closes nothing"),
        (["--call", "f(A"], "lacks a closing )"),
        (["--call", "f();\n#include <x>"], "stray '#'"),
    ],
)
def test_a_wrong_option_is_named_before_anything_is_compiled(run, options, words):
    tensors = [word for text in GEMM for word in ("--tensor", text)]
    result = run("trace", __file__, "--nvcc", "/no/nvcc", "--arch=sm_80", *tensors, "--call", "f()", *options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


def test_an_output_is_an_input_too_only_if_it_is_read_first():
    tensors = read_tensors(["A:f32[2]", "S:f32[2]", "O:f32[2]"])
    assert expect.pure_outputs(expect.read_expectations(["S = A", "O = S + O"], tensors)) == {"S"}


@pytest.mark.parametrize(
    ("text", "tensors", "reason"),
    [
        ("C = A @ B", GEMM, "exact"),
        ("C = np.maximum(0.5 * A @ B + C, 0)", GEMM, "exact"),
        ("C = np.einsum('ik,kj', A, B)", GEMM, "exact"),
        ("C = A @ B", ("A:s8[8,64]", "B:s8[64,8]", "C:s32[8,8]"), "exact"),
        (
            "C = 37 * (A @ B)",
            ("A:bf16[8,64]", "B:bf16[64,8]", "C:bf16[8,8]"),
            "the result is rounded to bf16",
        ),
        ("C = (A + 300) @ B", ("A:bf16[8,64]", "B:bf16[64,8]", "C:f32[8,8]"), "the narrowest type is bf16"),
        ("C = 0.1 * (A @ B)", GEMM, "the narrowest type is f16"),
        ("C = softmax(A @ B)", GEMM, "the narrowest type is f16"),
        ("C = A / 3", ("A:f64[8]", "C:f64[8]"), "the narrowest type is f64"),
    ],
)
def test_the_comparison_is_exact_only_where_a_right_kernel_is(text, tensors, reason):
    assert expected_and_tolerance(text, *tensors)[1].reason == reason


def test_a_default_tolerance_passes_rounding_and_fails_a_misplaced_element():
    values, tolerance = expected_and_tolerance("C = softmax(A @ B / 8)", *GEMM)
    assert not mismatches(values.astype(np.float16), values, tolerance).any()
    assert mismatches(np.roll(values, 1, axis=1), values, tolerance).mean() > 0.8
    assert mismatches(np.full_like(values, np.nan), values, tolerance).all()


def test_one_given_tolerance_leaves_the_other_zero():
    assert expected_and_tolerance("C = 0.1 * (A @ B)", *GEMM, atol=0.5)[1][:2] == (0, 0.5)
