"""The driver, graphs, pools and libraries against the real ones.

The recording is what `make -s all answers` prints in this folder on an H200 with CUDA 13.0 (driver 580).
"""

import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
RECORDED = (HERE.parent / "recordings/calls-h200.txt").read_text().splitlines()


@pytest.fixture
def built(execute, toolkit_with_libraries, tmp_path):
    folder = shutil.copytree(HERE, tmp_path / "copy")
    done = execute(folder, "make -s -j2")
    assert done.returncode == 0, done.stderr
    return folder


def test_the_calls_get_the_answers_that_an_h200_gave(execute, built):
    done = execute(built, "make -s answers")
    assert done.stdout.splitlines() == RECORDED, done.stderr
    assert (done.returncode, done.report["evidence"]["libraries"]) == (0, ["cuBLAS", "cuRAND"])
    assert "their bits differ from NVIDIA's" in done.stderr


@pytest.mark.gpu
def test_what_exec_has_built_gives_those_answers_on_the_gpu(gpu, built):
    if gpu.arch.number != 90:
        pytest.skip("the recording is of sm_90")
    printed = subprocess.check_output(["make", "-s", "answers"], cwd=built, text=True, timeout=300)
    assert printed.splitlines() == RECORDED
