"""A fault that is only in the numbers breaks no rule of the labels, so its report blames no index."""

import json
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples" / "numerics"


@pytest.fixture
def headlines(run, toolchain, tmp_path):
    def headlines(name, old="", new=""):
        """Of an entry whose every expected value is changed, and whose file may be."""
        entries = (EXAMPLES / "fragprobe.toml").read_text().split("[[trace]]")
        (entry,) = (each for each in entries if f'name = "{name}"' in each)
        file = re.search(r'file = "(.*)"', entry)[1]
        assert old in (EXAMPLES / file).read_text()
        for each in (file, "mma.cuh", "reduce.cuh"):
            (tmp_path / each).write_text((EXAMPLES / each).read_text().replace(old, new))
        entry = re.sub(r'"(\w+) = ([^"]*)"', r'"\1 = 2 * (\2) + 1"', entry)
        (tmp_path / "one.toml").write_text("[[trace]]" + entry)
        result = run("check", "--config", tmp_path / "one.toml", "--format=json")
        return [each["message"].split("\n")[0] for each in json.loads(result.stdout)["traces"][0]["findings"]]

    return headlines


@pytest.mark.parametrize(
    "name",
    [
        "flash_f16",
        "capped_attention",
        "gemm_3xtf32",
        "layer_norm_two_pass",
        "layer_norm_welford",
        "layer_norm_one_pass",
        "rms_norm",
        "softmax",
        "softmax_online",
        "softmax_causal",
    ],
)
def test_a_right_kernel_gets_the_plain_report_for_another_formula(headlines, name):
    (headline,) = headlines(name)
    assert re.fullmatch(r"[\d,]+ of the [\d,]+ elements of \w+ are wrong", headline)


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        (
            "softmax_online",
            "warp_max(peak);\n  total",
            "peak;\n  total",
            "the maximum of a row is incomplete",
        ),
        ("rms_norm", "block_sum(squares)", "warp_sum(squares)", "the sum of a row is incomplete"),
        (
            "rms_norm",
            "i = threadIdx.x; i < n; i += blockDim.x) {",
            "i = threadIdx.x; i < n; i += 32) {",
            "the sum",
        ),
        ("gemm_3xtf32", "remainder_of(left, left_high)", "left_high", "more than once"),
    ],
)
def test_the_same_kernels_still_get_the_cause_of_a_wrong_reduction(headlines, name, old, new, words):
    assert words in headlines(name, old, new)[0]


def test_a_running_maximum_that_is_merged_later_is_not_incomplete(headlines):
    assert "incomplete" not in headlines("softmax_online", "* scale - highest", "* scale")[0]


def test_a_mask_does_not_hide_which_axis_is_k(run, toolchain, tmp_path):
    (tmp_path / "scores.cu").write_text("""
__global__ void scores(const float *q, const float *k, float *s) {
  const int i = blockIdx.x, j = threadIdx.x;
  float sum = 0;
  for (int d = 0; d < 64; d++) sum += q[i * 64 + d] * k[d * 32 + j];
  s[i * 32 + j] = j <= i ? sum : -1e30f;
}""")
    tensors = ("--tensor=Q:f32[32,64]", "--tensor=K:f32[32,64]", "--tensor=S:f32[32,32]")
    call = ("--call=scores<<<32, 32>>>(Q, K, S)", "--expect=S = np.where(np.tri(32), Q @ K.T, -1e30)")
    assert (
        "gets the wrong elements of K"
        in run("trace", tmp_path / "scores.cu", "--arch=sm_80", *tensors, *call).stdout
    )
