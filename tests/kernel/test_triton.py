"""Triton's PTX gives numpy's answer. scripts/check-triton.py runs every type and architecture."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from toolkits import import_or_lack

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:triton")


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


SUM_ROWS = """
@triton.jit
def sum_rows(x, out, width, step, bias=None, ROWS: tl.constexpr = 32):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    total = tl.zeros((ROWS, 64), tl.float32)
    for first in tl.range(0, width, 64, num_stages=3):
        total += tl.load(x + (rows[:, None] * width + first + tl.arange(0, 64)[None, :]) * step)
    tl.store(out + rows, tl.sum(total, 1))
"""


@pytest.fixture
def recipe(tmp_path):
    """What the manual's code for Triton defines, and one more kernel."""
    section = (ROOT / "docs/launch.md").read_text().partition("## Triton")[2]
    path = tmp_path / "recipe.py"  # Triton reads a kernel's source from its file
    path.write_text(
        "".join(re.findall(r"^```python\n(.*?)^```", section, re.MULTILINE | re.DOTALL)) + SUM_ROWS
    )
    return runpy.run_path(str(path))


def test_the_manuals_recipe_launches_the_kernel_that_triton_would(recipe):
    def launch(x, step=1, **options):
        """How many parameters the kernel has, and whether it copies 16 bytes at a time."""
        out = np.zeros(64, np.float32)
        report, compiled = recipe["launch_triton"](
            recipe["sum_rows"], lambda given: (64 // given["ROWS"],), x, out, 256, step=step, **options
        )
        assert report.ok, report
        assert np.array_equal(out, x[: 64 * 256 * step : step].reshape(64, 256).sum(axis=1))
        ptx = compiled.asm["ptx"]
        return len(re.findall(r"\.param \S+ .*sum_rows_param", ptx)), "cp.async.cg" in ptx

    assert recipe["report"].ok
    x = np.arange(2 * 64 * 256, dtype=np.float32) % 7
    assert launch(x) == (5, True)
    assert launch(x[1:]) == (5, False)
    assert launch(x, step=2) == (6, False)
    assert launch(x, num_ctas=2) == (5, True)
