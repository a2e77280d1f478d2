"""A failure is reported only if the program could not have learnt of it."""

import json
import platform
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("programs") / "unnoticed.cu"
NEVER_READ = "The program never read that error."

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86-64 machine code")


def line_of(name):
    lines = SOURCE.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"LINE {name}"))


@pytest.fixture(params=["-O0", "-O2"])
def report(request, run_program, tmp_path):
    def run_it(name):
        path = tmp_path / "report.json"
        result = run_program(SOURCE, f"--nvcc-option={request.param}", "--report", path, "--", name)
        return {"exit_code": result.exit_code, **json.loads(path.read_text())}

    return run_it


def lines(entry):
    return [line["line"] for line in entry["sites"][0]["stack"] if line["file"] == str(SOURCE)]


@pytest.mark.parametrize(
    ("name", "start"),
    [
        (
            "memset",
            "cudaMemset failed with cudaErrorInvalidValue: it runs 128 bytes past the end of allocation 1",
        ),
        ("copy", "cudaMemcpy failed"),
        ("template", "cudaFuncSetAttribute failed with cudaErrorInvalidValue: it asks for 1,048,576 bytes"),
        ("free", "cudaFree failed"),
        ("driver", "cuInit failed with CUDA_ERROR_INVALID_VALUE"),
        ("wrapper", "cudaMemset failed"),
        ("cleared", "cudaFree failed"),
    ],
)
def test_a_failed_call_whose_result_is_dropped_is_a_warning(report, name, start):
    found = report(name)
    (warning,) = found["warnings"]
    assert (found["exit_code"], warning["kind"], lines(warning)[-1]) == (0, "failed-call", line_of(name))
    assert warning["message"].startswith(start) and warning["message"].endswith(NEVER_READ)
    assert warning["count"] == (3 if name == "memset" else 1)


def test_a_program_that_read_a_later_error_is_not_told_that_it_never_looked(report):
    (warning,) = report("replaced")["warnings"]
    assert lines(warning) == [line_of("replaced")]
    assert warning["message"].endswith("Another error replaced it before the program read the last error.")


@pytest.mark.parametrize("name", ["if", "macro", "returned", "kept", "later", "library", "checked launch"])
def test_a_failure_that_is_checked_or_is_a_librarys_own_is_not_reported(report, name):
    found = report(name)
    assert found["exit_code"] == 0
    assert [each for each in found["warnings"] if each["kind"] != "out-of-memory"] == []


def test_the_calls_that_fail_after_a_kernel_has_are_not_reported(report):
    found = report("fault")
    assert ([each["kind"] for each in found["findings"]], found["warnings"]) == (["out-of-bounds"], [])


@pytest.mark.parametrize("name", ["chevrons", "function", "extended"])
def test_a_refused_launch_that_the_program_never_noticed_fails(report, name):
    found = report(name)
    (finding,) = found["findings"]
    assert (found["exit_code"], finding["kind"], found["warnings"]) == (1, "refused-launch", [])
    assert line_of(name) in lines(finding) and finding["message"].endswith(NEVER_READ)


def test_a_refused_launch_comes_before_what_it_caused(report):
    assert [each["kind"] for each in report("cause")["findings"]] == ["refused-launch", "uninitialized"]


def test_trace_warns_of_a_failed_call_too(run, toolchain):
    call = "clear(); fill<<<1, 1>>>(Y)"
    result = run("trace", SOURCE, "--tensor=Y:s32[1]", f"--call={call}", "--expect=Y = np.ones(1)")
    assert result.exit_code == 0
    assert f"unnoticed.cu:{line_of('clear')}: cudaMemset failed" in result.stdout
