"""The GEMMs of examples/gemm, which check their own products."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from fragprobe.machine.rounding_rules import PUBLISHED

EXAMPLES = Path(__file__).parents[3] / "examples" / "gemm"
SIZES = ("256", "512", "320")  # several blocks each way, and enough steps to reuse every stage


def test_the_ampere_gemm_is_right_and_the_evidence_says_how_it_was_rounded(run, toolchain, tmp_path):
    command = ("run", EXAMPLES / "ampere.cu", "--arch=sm_80", "--report", tmp_path / "report.json")
    for options, rules in (((), {}), (("--bit-exact",), {"mma of f16 into f32": PUBLISHED})):
        result = run(*command, *options, "--", 64, 128, 192)
        assert result.exit_code == 0, result.stderr
        assert json.loads((tmp_path / "report.json").read_text())["evidence"]["rounding_rules"] == rules
        assert (PUBLISHED in result.stderr) == bool(options)


def test_the_hopper_gemm_is_right_with_a_cluster_of_two(run, toolchain):
    result = run("run", EXAMPLES / "hopper.cu", "--arch=sm_90a", "-DCLUSTER=2", "--", *SIZES)
    assert result.exit_code == 0, result.stderr


def test_a_descriptor_with_the_wrong_base_offset_gives_a_wrong_product(run, toolchain, tmp_path, capfd):
    header = shutil.copytree(EXAMPLES, tmp_path / "gemm") / "hopper_ptx.cuh"
    header.write_text(header.read_text().replace("<< 62", "<< 62 | uint64_t(1) << 49"))
    assert run("run", header.with_name("hopper.cu"), "--arch=sm_90a", "--", *SIZES).exit_code == 1
    assert "WRONG" in capfd.readouterr().out


@pytest.mark.gpu
@pytest.mark.parametrize(("source", "cluster"), [("ampere.cu", 1), ("hopper.cu", 1), ("hopper.cu", 2)])
def test_the_gemms_are_right_on_the_card_too(gpu, toolchain, tmp_path, source, cluster):
    if gpu.arch.number != 90:
        pytest.skip("needs sm_90")
    program, target = tmp_path / "gemm", "-gencode=arch=compute_90a,code=sm_90a"
    libraries = f"-L{Path(toolchain.nvcc).parent.with_name('lib')}"  # where the toolkit extra has its runtime
    build = [toolchain.nvcc, target, libraries, f"-DCLUSTER={cluster}", EXAMPLES / source, "-o", program]
    subprocess.run(build, check=True)
    subprocess.run([program, *SIZES], check=True, timeout=20)
