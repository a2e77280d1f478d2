"""Users' own device code, compiled by nvcc and run."""

import json
import re
import shutil
from pathlib import Path

import pytest
from faults import raises

from fragprobe.errors import Unavailable
from fragprobe.toolchain.nvcc import Toolchain

EXAMPLE = Path(__file__).parents[3] / "examples" / "ci"
C = "mma.m16n8k16.c.f32"
ROW, COL = "lane/4 + 8*(slot/2)", "2*(lane%4) + slot%2"

HEADER = """
#include <cassert>
#include <wmma.cuh>
__device__ inline int laneid() { int id; asm("mov.u32 %0, %%laneid;" : "=r"(id)); return id; }
__constant__ int ROWS[4] = {0, 0, 8, 8};
__device__ int SHORT[2] = {0, 8};
__device__ int divisor = 5;
constexpr int on_host(int i) { return i / 2 * 8; }
template <int I> __device__ int fixed() {
  if constexpr (I < 2) return laneid() / 4; else return laneid() / 4 + 8;
}
template <class T> __device__ int member(T t) { return t.row; }
__device__ __noinline__ int looped(int lane, int i) {
  int r = 0; while (lane >= 4) lane -= 4, ++r; return i > 1 ? r + 8 : r;
}
__device__ inline int spin(int lane) { while (lane == 7 && *(volatile int *)&divisor) {} return 0; }
__device__ inline int guarded(int i) { assert(i < 3); return 0; }
__device__ inline int inverse(int lane) { return share(8, lane - divisor); }
__device__ inline int unset(int lane) { __shared__ int s[32]; if (lane < 9) s[lane] = 0; return s[lane]; }
#define ROW_OF_I (tid / 4 + 8 * (i / 2))
__global__ void unrelated(float *x) { x[threadIdx.x] = __sinf(x[0]); }
"""

RIGHT = {
    "assembly": "laneid()/4 + 8*(slot/2)",
    "table": "threadIdx.x/4 + ROWS[i]",
    "constexpr": "lane/4 + on_host(i)",
    "template": "fixed<slot>()",
    "loop": "looped(lane, slot)",
    "define": "lane/4 + STEP*(slot/2) + blockIdx.x",
    "include": "lane/MINE + 8*(slot/2)",
    "shuffle": "__shfl_xor_sync(~0u, lane ^ 4, 4)/4 + 8*(slot/2)",
    "float": "(int)(lane * 0.25f + exp2f(3.0f) * (slot/2))",
    "architecture": "lane/4 + (__CUDA_ARCH__ >= 800 ? 8 : 0)*(slot/2)",
}
FAULTY = {
    "division": ("8 / (lane - divisor)", "lane 5, slot 0: .*division: the expression$"),
    "included": ("inverse(lane)", r"division by zero.*\(touch hit\)/wmma.cuh:2, called from .*x.cuh:18$"),
    "overrun": ("lane/4 + SHORT[slot]", "lane 0, slot 2: .* past the end of SHORT"),
    "constant": ("ROWS[lane]", "lane 4, slot 0: .* past the end of ROWS"),
    "unwritten": ("unset(lane)", "lane 9, slot 0: .* never written.*load: .*x.cuh:19$"),
    "endless": ("spin(lane)", "lane 7, slot 0: still running.*x.cuh:16$"),
    "assertion": ("guarded(slot)", "slot 3: .*`i < 3`.*x.cuh:17$"),
}


@pytest.fixture
def compiles(toolchain, monkeypatch):
    """The architecture of each compile so far."""
    log, real = [], Toolchain.compile_with_ptx

    def counted(self, text, arch, *more, **options):
        log.append(str(arch))
        return real(self, text, arch, *more, **options)

    monkeypatch.setattr(Toolchain, "compile_with_ptx", counted)
    return log


def project(rows, arch="sm_80", header=HEADER):
    """An include folder that nvcc could not be told of directly, with a file named like one of ours."""
    folder = Path("in, $(touch hit)")
    folder.mkdir()
    (folder / "wmma.cuh").write_text("#define MINE 4\n__device__ int share(int a, int b) { return a / b; }")
    Path("k $x.cuh").write_text(header)
    common = f'fragment = "{C}"\narch = "{arch}"\nheader = "k $x.cuh"\ninclude = "{folder}"\ncol = "{COL}"\n'
    entries = (
        f'[[check]]\nname = "{name}"\nrow = {json.dumps(row)}\ndefine = ["STEP=max(8,1)"]\n{common}'
        for name, row in rows.items()
    )
    Path("fragprobe.toml").write_text("".join(entries))


def outcomes(document):
    results = {each["name"]: each["wrong"] for each in document["results"]}
    return results, {each["name"]: each["reason"] for each in document["errors"]}


def assert_everything_runs(check, arch, source):
    wrong = {f"wrong {n}": f"{ROW} + (lane < {n})" for n in range(1, 7)}
    project(RIGHT | wrong | {name: row for name, (row, _) in FAULTY.items()}, arch)
    code, document = check("--source", source)
    results, errors = outcomes(document)
    assert results == dict.fromkeys(RIGHT, 0) | {name: 4 * int(name[-1]) for name in wrong}
    assert (code, errors.keys()) == (2, FAULTY.keys())
    for name, (_, place) in FAULTY.items():
        assert re.search(place, errors[name], re.DOTALL)
    assert not Path("hit").exists()


@pytest.mark.parametrize("arch", ["sm_80", "sm_120"])
def test_twenty_checks_of_real_device_code_cost_one_compile(check, compiles, arch):
    assert_everything_runs(check, arch, "atlas")
    assert compiles == [arch]


@pytest.mark.gpu
def test_the_gpu_runs_the_same_device_code(check, gpu, toolchain):
    assert_everything_runs(check, str(gpu.arch), "gpu")


@pytest.mark.gpu
def test_the_example_holds_on_the_gpu_and_a_slip_does_not(run, gpu):
    options = ("wmma.m16n16k16.c.f32", "--source", "gpu", "--header", EXAMPLE / "tile.cuh")
    right = run("check", *options, "--row", "getWarpRow(i)", "--col", "getWarpCol(i)")
    assert right.exit_code == 0
    assert "run on the GPU" in right.stdout and gpu.device in " ".join(right.stdout.split())
    assert run("check", *options, "--row", "getWarpRow(i ^ 2)", "--col", "getWarpCol(i)").exit_code == 1


@pytest.mark.gpu
def test_a_gpu_does_not_run_a_header_for_another_architecture(run, gpu):
    other = 86 if gpu.arch.number == 80 else 80
    options = ("--header", EXAMPLE / "tile.cuh", "--row", ROW, "--col", COL)
    assert run("check", C, "--arch", other, "--source", "gpu", *options).exit_code == 3


OWN_NAMES = """
__device__ inline int lane() { return threadIdx.x % 32; }
constexpr int warp = 4;
template <int I> __device__ int trow() { return lane() / warp + 8 * (I / 2); }
#define ROW(x) (lane() / 4 + 8 * ((x) / 2))
#define TROW(x) trow<x>()
#define GROUP (lane / 4)
#define ROW_OF_I (tid / 4 + 8 * (i / 2))
"""


def test_our_names_serve_the_users_macros_and_hide_none_of_theirs(check, compiles):
    rows = {
        "function": "ROW(slot)",
        "template": "TROW(i)",
        "constant": "lane/warp + 8*(i/2)",
        "macro": "ROW_OF_I",
        "variable beside a function": "GROUP + 8*(i/2)",
        "ours": "lane_id/4 + 8*(i/2) + warp_id",
    }
    project(rows, header=OWN_NAMES)
    assert outcomes(check("--source", "atlas")[1]) == (dict.fromkeys(rows, 0), {})
    assert len(compiles) == 2


BUILT = """
#include <step.h>
template <class U> concept Small = sizeof(U) <= 4;
__device__ inline int row(Small auto i) { return threadIdx.x / FOUR + S * T * (i / 2) * ONE; }
__device__ inline int last_unset(int i) { if (i < 3) return 2 * (threadIdx.x % 4) + i % 2; }
__device__ inline int lane_of(int r, int c) { int unused; return 4 * (r % 8) + c / 2; }
__device__ inline int group_row(int i) { return 16 * threadIdx.y + threadIdx.x / 4 + 8 * (i / 2); }
"""
BUILT_CHECKS = f"""
[defaults]
fragment = "{C}"
arch = "sm_90a"
header = "k.cuh"
include = "inc"
define = "S=4,T=2"
std = "c++20"
nvcc_option = "-DONE=1"
[[check]]
row = "row(i)"
col = "{COL}"
[[check]]
row = "row(i)"
col = "{COL}"
block = 64
[[check]]
lane = "lane_of(row, col)"
slot = "col%2 + 2*(row/8)"
[[check]]
fragment = "wgmma.m64n8k16.c.f32"
block = "32x4"
bind = "l=threadIdx.x%4,pair=2*l"
row = "group_row(i)"
col = "pair + i%2"
[[check]]
repeat = "1x2"
row = "lane/4 + 8*(i/2%2)"
col = "{COL} + 8*(i/4)"
"""


def test_a_header_is_built_with_its_own_options_and_runs_in_any_block(check, compiles, tmp_path, monkeypatch):
    for folder in ("inc", "a b"):
        Path(folder).mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "a b"))
    Path("inc/step.h").write_text("#define FOUR 4")
    Path("k.cuh").write_text(BUILT)
    Path("fragprobe.toml").write_text(BUILT_CHECKS)
    _, document = check("--source", "atlas")
    assert ([each["wrong"] for each in document["results"]], len(compiles)) == ([0, 128, 0, 0, 0], 1)
    second_warp, unset = document["results"][0]["warnings"]
    assert "from the second warp on" in second_warp
    assert re.search(r"k.cuh\(5\): missing return .*last_unset", unset)


PARTLY_SET = """
#ifdef __CUDACC_DEBUG__
#error not the code of an ordinary build
#endif
__device__ int branch(int i) { int r; if (i < 3) r = 0; return r + 8 * (i / 2); }
__device__ int cases(int i) { int r; switch (i) { case 0: case 1: r = 0; break; case 2: r = 8; } return r; }
__device__ int flag(int i) { bool low; if (i < 2) low = true; if (i == 2) low = false; return low ? 0 : 8; }
__device__ __forceinline__ void put(int i, int &r) { if (i < 3) r = 0; }
__device__ int reference(int i) { int r; put(i, r); return r + 8 * (i / 2); }
__device__ int table(int i, int n) { int t[4]; for (int j = 0; j < n; ++j) t[j] = j / 2 * 8; return t[i]; }
__device__ int after_a_call(int i) { return 0 * table(i, 4) + table(i, 3); }
"""


def test_a_result_that_one_slot_leaves_unset_is_found(check, toolchain):
    faulty = {
        name: f"lane/4 + {name}(i)" for name in ("branch", "cases", "flag", "reference", "after_a_call")
    }
    right = {"full": "lane/4 + table(i, 4)", "grid": "lane/4 + table(i, 4) + blockIdx.z + gridDim.z - 1"}
    project(faulty | right, header=PARTLY_SET)
    code, document = check("--source", "atlas")
    results, errors = outcomes(document)
    assert (code, results, errors.keys()) == (2, dict.fromkeys(right, 0), faulty.keys())
    assert all(re.search("lane 0, slot 3: .*never written", reason) for reason in errors.values())


def test_a_bad_expression_among_good_ones_names_its_own_entry(check, compiles):
    project({"good": ROW, "typo": "getRwo(slot)", "deep": "member(slot)", "escape": "0)); } int x = ((1"})
    code, document = check("--source", "atlas")
    results, errors = outcomes(document)
    assert (code, results, len(compiles)) == (2, {"good": 0}, 2)
    assert 'identifier "getRwo" is undefined' in errors["typo"] and "member" not in errors["typo"]
    assert "k $x.cuh(12): error" in errors["deep"] and "getRwo" not in errors["deep"]
    assert "do not pair up" in errors["escape"]


def test_a_function_that_is_only_declared_is_traced_to_its_entry(check, toolchain):
    project({"good": ROW, "extern": "elsewhere(slot)"}, header="__device__ int elsewhere(int);")
    results, errors = outcomes(check("--source", "atlas")[1])
    assert results == {"good": 0}
    assert "elsewhere" in errors["extern"]


def test_a_header_that_does_not_compile_shows_nvccs_message(run, compiles):
    project({"one": ROW, "two": "0"}, header="\nint x = nonsense;\n")
    result = run("check", "--source", "atlas")
    assert (result.exit_code, len(compiles)) == (2, 1)
    assert 'k $x.cuh(2): error: identifier "nonsense" is undefined' in result.stderr


def test_an_edited_include_changes_the_verdict(run, toolchain):
    Path("k.cuh").write_text('#include "step.h"\n')
    # A warpgroup has 128 lanes, and %laneid would not tell its warps apart.
    options = ("--header", "k.cuh", "--index", f"8*(lane/32*16 + lane%32/4 + STEP*(i/2)) + {COL}", "--ld", 8)
    for step, code in ((8, 0), (4, 1)):
        Path("step.h").write_text(f"#define STEP {step}\n")
        assert run("check", "wgmma.m64n8k16.c.f32", "--source", "atlas", *options).exit_code == code


def test_a_header_needs_no_disassembler(run, toolchain, monkeypatch):
    monkeypatch.setattr("fragprobe.toolchain.nvcc._find", raises(Unavailable("nvdisasm was not found.")))
    Path("k.cuh").write_text("")
    options = ("--nvcc", toolchain.nvcc, "--header", "k.cuh", "--row", ROW, "--col", COL)
    assert run("check", C, "--source", "atlas", *options).exit_code == 0


def test_an_instruction_that_the_interpreter_lacks_is_named_with_its_line(run, toolchain):
    Path("k.cuh").write_text("\n__device__ int fetch(int i) { return tex2Dgather<int4>(1, i, 0).x; }")
    result = run("check", C, "--source", "atlas", "--header", "k.cuh", "--row", "fetch(i)", "--col", COL)
    assert result.exit_code == 3
    assert "tld4" in result.stderr and "k.cuh:2" in result.stderr


def test_the_example_project_passes(check, toolchain):
    shutil.copytree(EXAMPLE, ".", dirs_exist_ok=True)
    code, document = check("--source", "atlas")
    assert (code, len(document["results"])) == (0, 9)
    assert all(each["block"]["shape"] == [128, 1, 1] for each in document["results"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--header", "none.cuh"), "no header none.cuh"),
        (("--header", 'q".cuh'), "cannot name"),
        (("--header", "big.cuh"), "too large"),
        (("--header", "wide.cuh"), "wide.cuh is UTF-16"),
        (("--nvcc-option", "-arch=sm_90"), "name the architecture with --arch"),
        (("--bind", "t=0;int x"), "';' has no place"),
        (("-I", "nowhere"), "no folder nowhere"),
        (("-D", "A=1\n#include <x>"), "Cannot define"),
        (("-D", "A=\\"), "Cannot define"),
        (("--row", "0\n#define slot 0"), "'#' has no place"),
        (("--row", "0 // lane"), "'//' has no place"),
        (("--row", '_Pragma("x") 0'), "has no place"),
        (("--bind", "threadIdx.y=lane"), "cannot be bound"),
    ],
)
def test_text_that_could_leave_its_place_is_refused_before_compiling(run, options, cause):
    for name, size in (("k.cuh", 0), ('q".cuh', 0), ("big.cuh", 4_000_001)):
        Path(name).write_text(" " * size)
    Path("wide.cuh").write_text("#pragma once", "utf-16")
    result = run("check", C, "--nvcc", "/no/nvcc", "--header", "k.cuh", "--row", ROW, "--col", COL, *options)
    assert result.exit_code == 2
    assert cause in result.stderr


def test_without_a_compiler_a_header_is_not_checked(run):
    Path("k.cuh").write_text("")
    result = run("check", C, "--nvcc", "/no/nvcc", "--header", "k.cuh", "--row", ROW, "--col", COL)
    assert (result.exit_code, result.stdout) == (3, "")
