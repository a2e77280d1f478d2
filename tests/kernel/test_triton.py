"""Triton's PTX gives numpy's answer. scripts/check-triton.py runs every type and architecture."""

import runpy
from pathlib import Path

import pytest
from toolkits import import_or_lack

ROOT = Path(__file__).parents[2]

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning:triton")]


@pytest.fixture(autouse=True)
def _triton(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    import_or_lack("triton")


@pytest.mark.parametrize("case", ["matmul_tma fp16 sm_90", "attention fp16 sm_80"])
def test_a_kernel_gives_numpys_answer(case, capsys):
    script = runpy.run_path(str(ROOT / "scripts/check-triton.py"))
    assert script["main"](case.split()) == 0, capsys.readouterr().out


def test_the_benchmark_can_compile_its_matmul(tmp_path):
    runpy.run_path(str(ROOT / "scripts/benchmark.py"))["write_inputs"](tmp_path)
    assert "cp.async" in (tmp_path / "matmul.ptx").read_text()
