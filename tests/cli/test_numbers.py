"""What `trace` says of wrong numbers, and of right kernels that round."""

import json
import re
from pathlib import Path

import pytest

from fragprobe.kernel.origins import different_numbers

pytestmark = pytest.mark.slow

SOURCE = Path(__file__).with_name("numbers.cu")
EXAMPLES = Path(__file__).parents[2] / "examples" / "numerics"
SUM, HALF_SUM, HALF_STEP, SUM_IN_PLACE, SOFTMAX, SOFTMAX_WITHOUT_MAX, BUCKET = range(7)


def line_of(comment):
    return next(
        n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if line.endswith(f"// {comment}")
    )


@pytest.fixture
def trace(run, toolchain):
    def trace(mode, expect, *options, x=""):
        tensors = (f"--tensor=M:s32[1]={mode}", f"--tensor=X:f32[32,64]{x}", "--tensor=Y:f32[32]")
        return run(
            "trace",
            SOURCE,
            "--arch=sm_80",
            *tensors,
            "--call=dispatch(M, X, Y)",
            f"--expect={expect}",
            *options,
        )

    return trace


def test_a_pass_names_each_set_and_its_tolerance(trace):
    result = trace(SUM, "Y = X.sum(1)")
    assert result.exit_code == 0
    for words in (
        "small integers (X from -2 to 2)",
        "fractions (X normal(0,1))",
        "large values (X from -1,024",
    ):
        assert f"With {words}" in result.stdout
    assert re.search(r"typically \d\.\de-06 of the value, for f32 arithmetic", result.stdout)
    checked = json.loads(trace(SUM, "Y = X.sum(1)", "--format=json").stdout)["checked"]
    assert [each["name"] for each in checked["inputs"]] == ["small integers", "fractions", "large values"]
    assert checked["outputs"] == checked["inputs"][0]["outputs"]


def test_a_failure_names_its_set_counts_its_nans_and_says_how_to_narrow_it(trace):
    expect = "Y = softmax(X)[:, 0]"
    assert trace(SOFTMAX, expect).exit_code == 0
    result = trace(SOFTMAX_WITHOUT_MAX, expect)
    assert result.exit_code == 1
    assert re.search(r"With large values .*\n.* \d+ of them are NaN", result.stdout)
    assert "It passed with small integers and with fractions." in result.stdout
    assert "=uniform(a,b)" in result.stdout
    assert trace(SOFTMAX_WITHOUT_MAX, expect, x="=uniform(-5,5)").exit_code == 0


@pytest.mark.parametrize(
    ("mode", "expect", "comment", "words"),
    [
        (HALF_SUM, "Y = X.sum(1)", "the sum", "accumulates in f16"),
        (HALF_STEP, "Y = 3 * X.sum(1)", "the step", "rounds its steps to f16"),
    ],
)
def test_a_type_that_is_narrower_than_the_output_is_named_with_an_rtol_that_allows_it(
    trace, mode, expect, comment, words
):
    result = trace(mode, expect)
    assert result.exit_code == 1
    assert (
        f"numbers.cu:{line_of(comment)}: the kernel {words}, which is narrower than Y's f32" in result.stdout
    )
    assert (
        trace(mode, expect, "--rtol", re.search(r"--rtol (\S+) allows it", result.stdout)[1]).exit_code == 0
    )


def test_a_wrong_scale_is_not_blamed_on_a_narrow_type(trace):
    result = trace(HALF_SUM, "Y = 1.5 * X.sum(1)")
    assert result.exit_code == 1 and "narrower" not in result.stdout


def test_a_changed_input_is_a_warning_unless_it_is_expected(trace):
    result = trace(SUM_IN_PLACE, "Y = X.sum(1)")
    assert result.exit_code == 0
    assert result.stdout.count(f"numbers.cu:{line_of('the change')}: The call changed") == 1
    result = trace(SUM_IN_PLACE, "Y = X.sum(1)", "--expect=X = np.cumsum(X, 1)")
    assert result.exit_code == 0 and "Warning" not in result.stdout


def test_later_sets_run_under_every_check_and_print_only_if_they_fail(trace, capfd):
    result = trace(BUCKET, "Y = X[:, 0]")
    assert result.exit_code == 1
    assert "out-of-bounds" in result.stdout and "With large values" in result.stdout
    assert capfd.readouterr().err == "large: 0\nlarge: 1\n"


@pytest.mark.parametrize(("expect", "x"), [("Y = np.log(-1 - X * X).sum(1)", ""), ("Y = X.sum(1)", "=nan")])
def test_an_expectation_that_tests_nothing_is_no_pass(trace, expect, x):
    result = trace(SUM, expect, x=x)
    assert result.exit_code == 2
    assert (
        "tests nothing" in result.stderr and "is NaN" in result.stderr and "Give X contents" in result.stderr
    )


def test_an_expectation_that_no_input_moves_is_no_pass(trace):
    result = trace(SOFTMAX, "Y = softmax(X)[:, 0] * (X[:, 0] > 1e6)", "--atol=1")
    assert result.exit_code == 2 and "every element is expected to be 0" in result.stderr


def test_numbers_have_enough_digits_to_differ():
    assert different_numbers(178.00002, 178.0) == ("178.00002", "178")
    assert different_numbers(2**60 + 1, 2**60) == (str(2**60 + 1), str(2**60))
    assert different_numbers(0.1, 0.25) == ("0.1", "0.25")


@pytest.mark.parametrize(
    ("name", "allowed"),
    [
        ("flash_fp8_causal", "e4m3 factors and f32 arithmetic"),
        ("gemm_fp8", "f32 arithmetic"),
        ("gemm_f16_sum", "f16 sums"),
        ("gemm_tf32_truncated", "tf32 factors and f32 arithmetic"),
        ("split_k_bf16", "bf16 sums"),
        ("rope_bf16", "f32 arithmetic"),
        ("silu_half2", "f16 steps"),
    ],
)
def test_a_right_kernel_is_allowed_the_rounding_that_it_does(run, toolchain, tmp_path, name, allowed):
    entries = (EXAMPLES / "fragprobe.toml").read_text().split("[[trace]]")
    (entry,) = (each for each in entries if f'name = "{name}"' in each)
    (tmp_path / "one.toml").write_text("[[trace]]" + entry.replace('file = "', f'file = "{EXAMPLES}/'))
    result = run("check", "--config", tmp_path / "one.toml", "--format=json")
    assert result.exit_code == 0
    assert (
        json.loads(result.stdout)["traces"][0]["checked"]["outputs"][0]["allows_for"].split(",")[0] == allowed
    )


def test_a_sum_that_a_debug_build_keeps_on_the_stack_is_still_a_sum(run, toolchain):
    tensors = ("--tensor=X:f16[32,64]", "--tensor=Y:f16[32]")
    call = ("--call=sum_of_halves<<<1, 32>>>(X, Y)", "--expect=Y = X.sum(1)")
    result = run("trace", SOURCE, "--arch=sm_80", "--nvcc-option=-G", *tensors, *call)
    assert result.exit_code == 0
    assert "for f16 sums" in result.stdout


def test_one_element_is_spoken_of_as_one(run, toolchain):
    tensors = ("--tensor=X:f16[64]", "--tensor=Y:f16[1]")
    call = ("--call=sum_of_halves<<<1, 1>>>(X, Y)", "--expect=Y = X.sum()")
    result = run("trace", SOURCE, "--arch=sm_80", *tensors, *call)
    assert "Y = X.sum(): it is equal." in result.stdout and "it is within its tolerance (" in result.stdout
