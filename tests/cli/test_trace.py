"""`fragprobe trace`, and [[trace]] entries, on the example and on one file of small kernels."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from fragprobe import get_layout

EXAMPLE = Path(__file__).parents[2] / "examples" / "trace"
GEMM = (
    *("trace", "tile_gemm.cu", "--arch", "sm_80"),
    *("--tensor", "A:f16[32,64]", "--tensor", "B:f16[64,32]", "--tensor", "C:f32[32,32]"),
    *("--call", "gemm<<<dim3(2,2), 32>>>(A, B, C, 32, 64)"),
)
LOAD_OF_A = 29

KERNELS = """\ufeff#include <cstdio>
#include <cstdlib>
template <class T, int Factor> __global__ void scale(const T *in, T *out, int n) {
  if (threadIdx.x < n) out[threadIdx.x] = Factor * in[threadIdx.x];
}
__global__ void add(const int *in, int *out) { atomicAdd(out + threadIdx.x, in[threadIdx.x]); }
// The first word of `mode` chooses, so that one build serves every test.
void wrapper(const int *mode, const int *in, int *out) {
  int which, *middle;
  cudaMemcpy(&which, mode, 4, cudaMemcpyDeviceToHost);
  cudaMalloc(&middle, 128);
  puts("from the host");
  if (which == 1) return;
  if (which == 2) add<<<1, 2000>>>(in, out);
  if (which == 3) exit(7);
  scale<int, 2><<<1, 32>>>(in, middle, 32);
  if (which == 4) add<<<1, 32>>>(middle, out);
  else scale<int, 3><<<1, 64>>>(middle, out, which == 5 ? 31 : which == 6 ? 33 : 32);
}
int main() { return 9; }
""".replace("\n", "\r\n")


@pytest.fixture(scope="module")
def folder(tmp_path_factory, toolchain):
    path = tmp_path_factory.mktemp("trace")
    shutil.copytree(EXAMPLE, path, dirs_exist_ok=True)
    (path / "my kernels.cuh").write_text(KERNELS, newline="")
    return path


@pytest.fixture(autouse=True)
def _in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


@pytest.fixture
def wrapper(run):
    def wrapper(mode, expect="Y = 6 * X", x="", y=""):
        tensors = (f"--tensor=M:s32[1]={mode}", f"--tensor=X:s32[32]{x}", f"--tensor=Y:s32[32]{y}")
        options = ("--call=wrapper(M, X, Y);", f"--expect={expect}", "--format=json")
        result = run("trace", "my kernels.cuh", "--arch=sm_80", *tensors, *options)
        return result, json.loads(result.stdout or "null")

    return wrapper


def kinds(document):
    return [finding["kind"] for finding in document["findings"]]


def test_a_pass_says_what_was_checked(run):
    result = run(*GEMM, "--expect", "C = A @ B")
    assert result.exit_code == 0
    assert result.stdout.startswith("PASS tile_gemm.cu on sm_80: C is right")
    for words in ("all 1,024 elements are equal", "every block: 4", "race, out-of-bounds", "not on a GPU"):
        assert words in result.stdout
    assert "no output was compared" in run(*GEMM).stdout


def test_a_wrong_address_is_blamed_on_its_load_and_not_on_the_other_operand(run):
    result = run(*GEMM, "--expect", "C = A @ B", "-DBROKEN", "--format", "json")
    (finding,) = json.loads(result.stdout)["findings"]
    lines = {line["line"] for site in finding["sites"] for line in site["stack"]}
    assert (result.exit_code, finding["kind"]) == (1, "wrong-result")
    assert LOAD_OF_A in lines and LOAD_OF_A + 2 not in lines
    assert run(*GEMM, "--expect", "C = A @ B", "-DBROKEN", "--atol", "1000").exit_code == 0


def test_at_shows_the_layout_that_map_shows(run):
    traced = json.loads(run(*GEMM, "--at", f"tile_gemm.cu:{LOAD_OF_A}", "--format", "json").stdout)["at"]

    layout = get_layout("mma.m16n8k16.a.f16", "sm_80", source="atlas")
    for lane in range(32):
        held = [
            (each["row"], each["col"]) for register in traced["registers"] for each in register["lanes"][lane]
        ]
        assert held == [layout.element(lane, slot) for slot in range(8)]
    drawn = run(*GEMM, "--at", f"tile_gemm.cu:{LOAD_OF_A}", "--format", "svg")
    assert "Lane of A" in ElementTree.fromstring(drawn.stdout).itertext()
    assert drawn.stderr.startswith("PASS")


def test_element_lists_the_inputs_and_lines_behind_an_output(run):
    result = run(*GEMM, "--expect", "C = A @ B", "--element", "C[9][21]", "--format", "json")
    element = json.loads(result.stdout)["element"]
    assert (element["inputs"], element["value"]) == (["A[9, :]", "B[:, 21]"], element["expected"])
    assert [step["role"] for step in element["steps"]][-2:] == ["multiply", "store"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--at", "tile_gemm.cu"), "is not FILE:LINE"),
        (("--at", "other.cu:3"), "names no file"),
        (("--at", "tile_gemm.cu:1"), "leaves no element"),
        (("--element", "C[32,0]"), "is no element of C:f32[32,32]"),
        (("--element", "D[0]"), "names no --tensor"),
        (("--format", "svg"), "Add --at"),
        (("--call", "gem<<<1, 32>>>(A)"), "--call 'gem<<<1, 32>>>(A)' does not compile"),
    ],
)
def test_a_wrong_option_is_named(run, options, words):
    result = run(*GEMM, *options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


def test_a_wrong_output_is_told_which_input_element_its_expectation_needs(wrapper):
    _, document = wrapper(0, expect="Y = 6 * X[::-1]")
    assert "Y[1] comes from X[1], but needs X[30]." in document["findings"][0]["message"]


def test_a_host_function_may_launch_templates_beside_a_main_of_its_own(wrapper):
    result, document = wrapper(0)
    assert (result.exit_code, document["evidence"]["launches"], document["checked"]["blocks"]) == (0, 2, 2)
    assert kinds(wrapper(0, "Y = 5 * X")[1]) == ["wrong-result"]


def test_a_call_that_does_not_run_its_kernels_is_no_pass(wrapper):
    result, _ = wrapper(1)
    assert result.exit_code == 2 and "launched no kernel" in result.stderr
    result, document = wrapper(2)
    assert (result.exit_code, kinds(document)) == (1, ["refused-launch"])
    result, document = wrapper(3)
    assert (result.exit_code, document["program"]["status"]) == (1, 7)


def test_an_output_starts_unwritten_unless_it_is_given_or_read(wrapper):
    assert kinds(wrapper(4, "Y = 2 * X")[1])[0] == "uninitialized"
    assert wrapper(4, "Y = 2 * X", y="=0")[0].exit_code == 0
    assert wrapper(4, "Y = 2 * X + Y")[0].exit_code == 0


def test_an_element_that_is_never_written_is_wrong_whatever_it_holds(wrapper):
    _, document = wrapper(5, "Y = np.where(np.arange(32) < 31, 6 * X, -1)")
    assert (kinds(document), document["checked"]["outputs"][0]["wrong"]) == (["wrong-result"], 1)


def test_a_kernel_that_was_stopped_has_no_output_to_judge(wrapper):
    _, document = wrapper(6)
    assert (kinds(document), document["checked"]["outputs"]) == (["out-of-bounds"], [])


def test_the_example_passes_in_ci_and_its_fault_is_annotated_at_the_kernels_line(run, folder, monkeypatch):
    entry = (folder / "fragprobe.toml").read_text()
    passed = run("check", "--format", "json")
    assert [(each["ok"], each["evidence"]["arch"]) for each in json.loads(passed.stdout)["traces"]] == [
        (True, "sm_80"),
        (True, "sm_120"),
    ]
    Path("broken.toml").write_text(entry.replace(', "sm_120"', "") + 'define = "BROKEN"\n')
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(folder))
    failed = run("check", "--config", "broken.toml", "--junit", "out.xml")
    assert failed.exit_code == 1
    assert f"::error file=tile_gemm.cu,line={LOAD_OF_A}," in failed.stdout
    case = ElementTree.parse("out.xml").find("testsuite/testcase")
    assert (case.get("file"), case[0].tag) == ("tile_gemm.cu", "failure")


@pytest.mark.parametrize(
    ("entry", "words"),
    [('call = "f()"', "needs a file"), ('file = "k.cu"\ncall = "f()"\nrtol = "1"', "rtol must be a number")],
)
def test_a_wrong_entry_is_named(run, tmp_path, entry, words):
    (tmp_path / "c.toml").write_text(f"[[trace]]\n{entry}\n")
    result = run("check", "--config", tmp_path / "c.toml")
    assert result.exit_code == 2 and words in result.stderr


def test_a_refused_tensor_map_is_the_finding_and_names_its_field(run, tmp_path):
    shutil.copytree(EXAMPLE.parent / "gemm", tmp_path, dirs_exist_ok=True)
    options = ("--arch=sm_90a", "--tensor=A:f16[512,64]", "--call=tensor_map(A, 512, 64, 512)")
    result = run("trace", tmp_path / "tma.cuh", *options, "--format=json")
    document = json.loads(result.stdout)
    assert (result.exit_code, kinds(document)) == (1, ["tensor-map"])
    assert "boxDim[1]" in document["findings"][0]["message"]
