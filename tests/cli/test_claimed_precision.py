"""Kernels that `trace` holds to more than the narrowest type that they use."""

import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

SPLITS = Path(__file__).with_name("splits.cu")
EXAMPLES = Path(__file__).parents[2] / "examples" / "numerics"
RESIDUAL = next(n for n, line in enumerate(SPLITS.read_text().splitlines(), 1) if "// the residual" in line)


def suggested_rtol(result):
    return "--rtol=" + re.search(r"--rtol (\S+) allows it", result.stdout)[1]


@pytest.fixture
def product(run, toolchain):
    def product(way, terms, *options, a=""):
        tensors = (f"--tensor=A:f32[16,64]{a}", "--tensor=B:f32[8,64]", "--tensor=C:f32[16,8]=0")
        call = f"--call=product<{way}, {terms}><<<1, 32>>>(A, B, C)"
        return run("trace", SPLITS, "--arch=sm_80", *tensors, call, "--expect=C = A @ B.T", *options)

    return product


@pytest.mark.parametrize(
    ("way", "name"),
    [("Rounded", "tf32"), ("Masked", "tf32"), ("Paired<bf16>", "bf16"), ("Paired<half>", "f16")],
)
def test_a_kernel_that_splits_its_factors_needs_both_corrections(product, way, name):
    result = product(way, "LOW_A | LOW_B")
    assert result.exit_code == 0 and f"for split {name} factors" in result.stdout
    result = product(way, "LOW_B")
    assert result.exit_code == 1 and f"no more exact than with plain {name}" in result.stdout


def test_a_split_that_gains_nothing_is_named_with_an_rtol_that_allows_it(product):
    result = product("Rounded", "LOW_B")
    assert f"splits.cu:{RESIDUAL}: the kernel splits a factor in two" in result.stdout
    assert product("Rounded", "LOW_B", suggested_rtol(result)).exit_code == 0


def test_a_factor_that_is_exact_needs_no_split(product):
    assert product("Rounded", "LOW_B", a="=randint(-999,1000)").exit_code == 0


def test_a_residual_that_is_always_zero_still_claims_a_split(product):
    assert "no more exact than with plain tf32" in product("Copied", "LOW_A | LOW_B").stdout


def test_a_kernel_may_split_one_product_and_not_another(run, toolchain):
    shapes = ("A:f32[16,64]", "B:f32[8,64]", "D:f32[16,64]", "E:f32[8,64]", "C:f32[16,8]=0")
    call = ("--call=two_products<<<1, 32>>>(A, B, D, E, C)", "--expect=C = A @ B.T + D @ E.T")
    result = run("trace", SPLITS, "--arch=sm_80", *(f"--tensor={each}" for each in shapes), *call)
    assert result.exit_code == 0 and "for tf32 factors" in result.stdout


@pytest.fixture
def attention(run, toolchain, tmp_path):
    def attention(old, new, inputs="e4m3", boost=256):
        source = (EXAMPLES / "attention.cu").read_text()
        assert old in source
        (tmp_path / "changed.cu").write_text(source.replace(old, new))
        shapes = (f"Q:{inputs}[32,64]", f"K:{inputs}[75,64]", f"V:{inputs}[75,64]", "O:bf16[32,64]")
        return run(
            "trace",
            tmp_path / "changed.cu",
            "--arch=sm_89",
            f"-I{EXAMPLES}",
            *(f"--tensor={each}" for each in shapes),
            f"--call=flash_attention<false><<<2, 32>>>(Q, K, V, O, nullptr, 75, {boost})",
            "--expect=O = softmax(Q @ K.T / 8) @ V",
        )

    return attention


def test_scores_may_be_rounded_to_the_type_of_their_inputs_and_not_to_that_of_the_output(attention):
    change = ("scores[t][slot] *= scale;", "scores[t][slot] = float(bf16(scores[t][slot])) * scale;")
    assert attention(*change, inputs="bf16").exit_code == 0
    result = attention(*change)
    assert result.exit_code == 1 and "rounds the scores of a softmax to bf16" in result.stdout
    assert "--rtol" not in result.stdout


def test_scores_may_be_rounded_once_their_maximum_is_subtracted(attention):
    shifted = "scores[t][slot] - peak[slot / 2]"
    assert attention(shifted, f"float(bf16({shifted}))").exit_code == 0


@pytest.mark.parametrize(("scale", "word"), [(1.04, "large"), (0.96, "small")])
def test_fp8_weights_hide_no_wrong_scale_of_the_whole_output(attention, scale, word):
    result = attention("Out(result)", f"Out({scale}f * result)")
    assert result.exit_code == 1
    assert re.search(rf"as a whole, O is (3\.[5-9]|4\.[0-5])% too {word}", result.stdout)


@pytest.mark.parametrize("boost", [1, 100, 272, 448])
def test_the_largest_weight_of_each_row_may_round_the_same_way(attention, boost):
    assert attention("", "", boost=boost).exit_code == 0
