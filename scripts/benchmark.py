"""Time whole commands against their baselines, and exit 1 if a ratio misses its target.

Needs the toolkit, Triton and the peers:  pip install '.[toolkit,test]' 'tensor-layouts[viz]' sentryward
Each figure is the median of --runs runs. The commands take turns, so that drift touches all alike.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fragprobe.toolchain.nvcc import Toolchain

STANDALONE = """
#include <cstdio>
#include <mma.h>
using namespace nvcuda::wmma;
__global__ void probe(const float *tile) {
  fragment<accumulator, 16, 16, 16, float> c;
  load_matrix_sync(c, tile, 16, mem_row_major);
  for (int i = 0; i < c.num_elements; ++i) printf("%d %d %g\\n", threadIdx.x, i, c.x[i]);
}
int main() {
  float *tile;
  cudaMallocManaged(&tile, 256 * sizeof(float));
  for (int i = 0; i < 256; ++i) tile[i] = i;
  probe<<<1, 32>>>(tile);
  return cudaDeviceSynchronize();
}
"""
TIMING_LOOP = """
#include <cstdlib>
#include <initializer_list>
constexpr int N = 512;
__global__ void gemm(const float *a, const float *b, float *c) {
  float sum = 0;
  for (int k = 0; k < N; ++k) sum += a[blockIdx.x * N + k] * b[k * N + threadIdx.x];
  c[blockIdx.x * N + threadIdx.x] = sum;
}
int main(int, char **argv) {
  float *a, *b, *c;
  for (float **each : {&a, &b, &c}) cudaMalloc(each, N * N * 4), cudaMemset(*each, 0, N * N * 4);
  for (int round = atoi(argv[1]); round > 0; --round) gemm<<<N, N>>>(a, b, c);
  return cudaDeviceSynchronize();
}
"""
PEER = "from tensor_layouts.atoms_nv import SM80_16x8x16_F32F16F16F32_TN as atom\n"
PEER_TABLE = PEER + "for lane in range(32):\n    print([atom.c_layout(lane, slot) for slot in range(4)])"
PEER_SVG = PEER + "from tensor_layouts.viz import draw_tv_layout\ndraw_tv_layout(atom.c_layout, 'peer.svg')"
WMMA, MMA = "wmma.m16n16k16.c.f32@sm_80", "mma.m16n8k16.c.f32"
GEMMS = Path(__file__).resolve().parents[1] / "examples/gemm"
WIDEST = ("mma.m16n8k256.b.b1", "mma.m16n8k256.a.b1")
SOLVE = ("mma.m16n8k16.a.f16", "--arch", "sm_90", "--tile", "256x256", "--solve")
CLAIM = ("--row", "lane/4 + 8*(slot/2%2)", "--col", "2*(lane%4) + slot%2 + 8*(slot/4)")

RIGHT_STEP, WRONG_STEP = "stage.a, warp_row + 16 * i, first_k)", "stage.a, warp_row + 16 * i, first_k ^ 16)"
LAUNCH = """
import numpy as np, fragprobe
a, b, c = np.ones((128, 256), "f2"), np.ones((256, 128), "f2"), np.zeros((128, 128), "f4")
report = fragprobe.launch(open("matmul.ptx").read(), [a, b, c, 128, 128, 256, 0, 0], grid=1, shared=65536)
assert report.ok and (c == 256).all(), report
"""
COMPILE_MATMUL = """
import runpy, sys, numpy as np
script = runpy.run_path(sys.argv[1])
tensors = np.zeros((128, 256), "f2"), np.zeros((256, 128), "f2"), np.zeros((128, 128), "f4")
sizes = 128, 128, 256, script["TILE"], script["DEPTH"]
print(script["compile_for"](80, script["matmul"], [*tensors, *sizes], num_stages=3).asm["ptx"])
"""
SENTRYWARD_INPUT = {
    "schema": "spverify.kernel-input/v1",
    "launch": {"grid_dim": [1, 1, 1], "block_dim": [128, 1, 1], "dynamic_shared_bytes": 65536},
    "arguments": [
        {"parameter": f"matmul_param_{number}", "type": "u32", "value": value}
        for number, value in ((3, 128), (4, 128), (5, 256))
    ],
}


class Case(NamedTuple):
    name: str
    command: Sequence[str]
    baseline: str | None = None
    limit: float | None = None
    """A ratio to the baseline, or without one, seconds."""
    cold: bool = False
    megabytes: float = float("inf")
    cache: str = "cache"
    """A case with a folder of its own keeps its build while the cold cases empty theirs."""
    operations: int = 0
    """Floating-point ones, to report a rate."""
    exit_code: int = 0


def cases() -> list[Case]:
    python, nvcc = sys.executable, Toolchain().nvcc
    libraries = f"-L{Path(nvcc).parent.with_name('lib')}"  # where the toolkit extra has its runtime

    def ours(*arguments: str, source: str = "atlas") -> list[str]:
        return [str(Path(python).with_name("fragprobe")), *arguments, "--source", source]

    first = ours("map", "--arch", "sm_80", "--shape", "16x16x16", source="emulator")
    sweep = ours("check", "--arch", "sm_80", "--family", "wmma", source="emulator")
    run_program = [str(Path(python).with_name("fragprobe")), "run"]
    standalone = [*run_program, "standalone.cu", "--arch", "sm_80"]

    mma = [*run_program, str(GEMMS / "ampere.cu"), "--arch", "sm_80", "--"]
    wgmma = [*run_program, str(GEMMS / "hopper.cu"), "--arch", "sm_90a", "--"]

    def gemm(
        name: str,
        program: list[str],
        size: int,
        baseline: str,
        limit: float | None = None,
        megabytes: float = float("inf"),
    ) -> Case:
        command = [*program, *[str(size)] * 3]
        return Case(name, command, baseline, limit, megabytes=megabytes, cache="warm", operations=2 * size**3)

    def trace(m: int, n: int, k: int, file: str = "ampere.cu") -> list[str]:
        tensors = (f"--tensor={each}" for each in (f"A:f16[{m},{k}]", f"B:f16[{k},{n}]", f"C:f32[{m},{n}]"))
        call = f"--call=gemm<<<dim3({n} / TILE, {m} / TILE), THREADS>>>(A, B, C, {n}, {k})"
        return [run_program[0], "trace", file, "--arch=sm_80", *tensors, call, "--expect=C = A @ B"]

    under_exec, build = (
        [run_program[0], "exec", "--arch=sm_80", "--"],
        [nvcc, "-arch=sm_80", libraries, "loop.cu"],
    )
    of_file, small = "nvcc on the GEMM", "trace of 512 x 512 x 512, built"
    sentryward = [str(Path(python).with_name("sentryward")), "matmul.ptx", "--input", "input.json"]
    return [
        Case("nvcc", [nvcc, "-arch=sm_80", libraries, "standalone.cu"]),
        Case("import click", [python, "-c", "import click"]),
        Case("peer's table", [python, "-c", PEER_TABLE]),
        Case("peer's SVG", [python, "-c", PEER_SVG]),
        Case("first check of 75 WMMA fragments", sweep, "nvcc", 2, cold=True),
        Case("first map", first, "nvcc", 0.7, cold=True),
        Case("repeated map", first, "nvcc", 0.1, megabytes=60, cache="warm"),
        Case(
            "expression check, cached",
            ours("check", WMMA, *CLAIM, source="emulator"),
            "nvcc",
            0.15,
            cache="warm",
        ),
        Case("where, WMMA", ours("where", WMMA, "--row", "9", "--col", "5"), "import click", 1.6),
        Case("where, mma", ours("where", MMA, "--row", "9", "--col", "5"), "import click", 1.6),
        Case("map --format plain", ours("map", MMA, "--format", "plain"), "peer's table", 1),
        Case("map --format svg", ours("map", MMA, "--format", "svg"), "peer's SVG", 0.15),
        Case("SVG of a 64x256 tile", ours("map", "wgmma.m64n256k16.c.f32", "--format", "svg"), None, 0.5),
        Case("the slowest convert", ours("convert", *WIDEST, "--emit", "cuda"), None, 1),
        Case("--solve of a 256x256 tile", ours("smem", "banks", *SOLVE), None, 1),
        Case("first run", standalone, "nvcc", 1.5, cold=True),
        Case("repeated run", standalone, "nvcc", 0.3, cache="warm"),
        gemm("run of an mma GEMM", mma, 1024, "nvcc", 2, megabytes=1000),
        gemm("run of a wgmma GEMM", wgmma, 1024, "nvcc", 2, megabytes=1000),
        Case(of_file, [nvcc, "-arch=sm_80", "-std=c++17", libraries, "ampere.cu"]),
        Case("first trace of 128 x 128 x 256", trace(128, 128, 256), of_file, 1.5, cold=True),
        Case("first trace, failing", trace(128, 128, 256, "wrong.cu"), of_file, 2, cold=True, exit_code=1),
        Case(
            "first trace of 1024 x 1024 x 1024",
            trace(1024, 1024, 1024),
            of_file,
            5,
            cold=True,
            megabytes=2000,
        ),
        Case(small, trace(512, 512, 512), cache="warm"),
        Case("trace of ten times the rows", trace(5120, 512, 512), small, 10, cache="warm"),
        Case("trace of ten times the k", trace(512, 512, 5120), small, 10, cache="warm"),
        Case("exec -- true", [*under_exec, "true"], None, 0.3, cache="warm"),
        Case("a plain build", build),
        Case("that build under exec", [*under_exec, *build], "a plain build", 1.3, cache="warm"),
        Case("one launch under exec", [*under_exec, "./loop", "1"], cache="warm"),
        Case("300 of that launch", [*under_exec, "./loop", "300"], "one launch under exec", 2, cache="warm"),
        Case("sentryward", sentryward),
        Case("launch of a Triton matmul", [python, "-c", LAUNCH], "sentryward", 0.2),
    ]


def write_inputs(folder: Path) -> None:
    (folder / "standalone.cu").write_text(STANDALONE)
    (folder / "loop.cu").write_text(TIMING_LOOP)
    build = [sys.executable, "-m", "fragprobe", "exec", "--", "nvcc", "-arch=sm_80", "loop.cu", "-o", "loop"]
    subprocess.run(build, cwd=folder, check=True, capture_output=True)
    shutil.copytree(GEMMS, folder, dirs_exist_ok=True)
    (folder / "wrong.cu").write_text((GEMMS / "ampere.cu").read_text().replace(RIGHT_STEP, WRONG_STEP))
    # In a process of its own, since a child's peak memory starts from its parent's.
    command = [sys.executable, "-c", COMPILE_MATMUL, str(Path(__file__).with_name("check-triton.py"))]
    (folder / "matmul.ptx").write_bytes(subprocess.check_output(command))
    (folder / "input.json").write_text(json.dumps(SENTRYWARD_INPUT))


def run(case: Case, folder: Path) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    if case.cold:
        shutil.rmtree(folder / case.cache, ignore_errors=True)
    env = {**os.environ, "FRAGPROBE_CACHE": str(folder / case.cache), "PYTHONDONTWRITEBYTECODE": ""}
    with (folder / "log").open("w") as log:
        start = time.perf_counter()
        process = subprocess.Popen(case.command, cwd=folder, env=env, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if os.waitstatus_to_exitcode(status) != case.exit_code:
        sys.exit(f"{case.name} failed:\n{(folder / 'log').read_text()}")
    return seconds, usage.ru_maxrss / 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=11)
    parser.add_argument("--only", default="", help="a regular expression; the baselines run too")
    options, everything = parser.parse_args(), cases()
    wanted = {case.name for case in everything if re.search(options.only, case.name)}
    for case in reversed(everything):
        if case.name in wanted and case.baseline:
            wanted.add(case.baseline)
    runs, everything = options.runs, [case for case in everything if case.name in wanted]
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        _warm_up, *rounds = ([run(case, Path(folder)) for case in everything] for _ in range(runs + 1))
    seconds: dict[str | None, float] = {None: 1}
    missed = False
    print("| Command | Time | Against | Ratio | Target |\n| --- | --- | --- | --- | --- |")
    for case, samples in zip(everything, zip(*rounds, strict=True), strict=True):
        seconds[case.name], megabytes = map(statistics.median, zip(*samples, strict=True))
        ratio = seconds[case.name] / seconds[case.baseline]
        cells = [case.name, f"{seconds[case.name]:.3f} s", "", "", f"{case.limit} s" if case.limit else ""]
        if case.baseline:
            cells[2:] = case.baseline, f"{ratio:.2f}", str(case.limit or "")
        if case.operations:
            cells[1] += f", {case.operations / seconds[case.name] / 1e9:.1f} GFLOP/s"
        if case.megabytes < float("inf"):
            cells[1] += f", {megabytes:.0f} MB"
            cells[4] += f", {case.megabytes} MB"
        if case.limit and (ratio > case.limit or megabytes > case.megabytes):
            missed = True
            cells[4] += " MISSED"
        print(f"| {' | '.join(cells)} |")
    return missed


if __name__ == "__main__":
    sys.exit(main())
