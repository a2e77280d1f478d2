"""The libraries and graphs take part in the checks. These go through `run`, which has them too."""

import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

SOURCE = Path(__file__).with_name("misuses.cu")


@pytest.mark.parametrize(
    ("name", "kind", "comment", "words"),
    [
        ("right", None, None, None),
        ("joined", None, None, None),
        ("relaunched", None, None, None),
        ("freed", "out-of-bounds", "branch", "which has been freed"),
        (
            "past",
            "out-of-bounds",
            "multiply",
            "cublasSgemm reads A up to 60 bytes past the end of allocation 1",
        ),
        ("in-place", "race", "multiply", "writes C, which overlaps B"),
        ("host", "out-of-bounds", "multiply", "Is it a host pointer?"),
        ("misaligned", "misaligned", "multiply", "no multiple of 4"),
        ("beta", "uninitialized", "multiply", "It comes from C, at byte 0 of allocation 3"),
        ("column", "uninitialized", "multiply", "It comes from B, at byte 960 of allocation 4"),
        ("kernel", "uninitialized", "branch", "allocation 3"),
        ("dot", "uninitialized", "dot", "cublasSdot uses an undefined value"),
        ("stream", "race", "copy", "cublasSgemm on stream 1"),
        ("random", "out-of-bounds", "random", "curandGenerateUniform writes its output up to 4 bytes past"),
        ("branches", "race", "branch", "branch 2 of a graph"),
        (
            "ignored",
            "failed-call",
            "multiply",
            "CUBLAS_STATUS_INVALID_VALUE: the leading dimension of A is 16",
        ),
    ],
)
def test_a_fault_is_found_at_its_line(
    name, kind, comment, words, run_program, toolkit_with_libraries, tmp_path
):
    result = run_program(SOURCE, "--strict", "--report", tmp_path / "report.json", "--", name)
    report = json.loads((tmp_path / "report.json").read_text())
    assert result.exit_code == bool(kind), result.stderr
    if kind:
        first = (report["findings"] or report["warnings"])[0]
        line = SOURCE.read_text().splitlines()[first["sites"][0]["stack"][0]["line"] - 1]
        assert (first["kind"], line.rpartition("// ")[2]) == (kind, comment), result.stderr
        assert words in first["message"]


def test_garbage_in_columns_that_nothing_reads_is_only_a_warning(run_program, toolkit_with_libraries):
    result = run_program(SOURCE, "--", "padding")
    assert result.exit_code == 0 and "It was never used or copied to the host." in result.stderr


@pytest.mark.parametrize(("factor", "code"), [(2, 0), (1, 1)])
def test_trace_judges_what_cublas_has_written(factor, code, run, toolkit_with_libraries):
    tensors = (f"--tensor={name}:f32[16,16]" for name in "ABC")
    result = run("trace", SOURCE, *tensors, "--call=twice(A, B, C)", f"--expect=C = {factor} * A @ B")
    assert result.exit_code == code and "never" not in result.stdout, result.output


def test_cublas_rounds_as_our_tensor_cores_do(run_program, toolkit_with_libraries):
    result = run_program(SOURCE.with_name("same_bits.cu"))
    assert result.exit_code == 0, result.stderr


def test_a_product_with_scales_for_blocks_needs_blackwell(execute, toolkit_with_libraries, tmp_path):
    line = f"nvcc {Path(__file__).with_name('block_scales.cu')} -lcublasLt && ./a.out 4 && ./a.out 8"
    done = execute(tmp_path, line, arch="B200")
    assert (done.stdout, done.returncode) == ("640 680 640\n256 288 256\n", 0), done.stderr
    assert execute(tmp_path, "./a.out 8").report["program"]["status"] == 15  # CUBLAS_STATUS_NOT_SUPPORTED
