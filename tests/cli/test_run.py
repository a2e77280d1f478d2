import json
import os
import pty
import resource
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from fragprobe.kernel.runtime.capacity import device_memory_size
from fragprobe.kernel.runtime.channel import Channel

TESTS = Path(__file__).parents[1]
SOURCE, HEADER = "kernel/programs/scenarios.cu", "kernel/programs/helpers.cuh"
COMMAND = [sys.executable, "-m", "fragprobe", "run", SOURCE]


def place(name, file=SOURCE):
    lines = (TESTS / file).read_text().splitlines()
    return f"{file}:{next(number for number, line in enumerate(lines, 1) if line.endswith(f'LINE {name}'))}"


@pytest.fixture(autouse=True)
def _in_the_tests_folder(monkeypatch, toolchain, no_gpu):
    monkeypatch.chdir(TESTS)
    monkeypatch.setenv("PYTHONPATH", str(TESTS.parent), prepend=os.pathsep)


@pytest.fixture
def scenario(run, capfd, tmp_path):
    """The result also has what the program `printed`, and the `report`."""

    def run_it(name, *options):
        result = run("run", SOURCE, "--report", tmp_path / "report.json", *options, "--", name)
        result.printed = capfd.readouterr().out
        result.report = json.loads((tmp_path / "report.json").read_text())
        assert result.report["ok"] == (result.exit_code == 0)
        return result

    return run_it


def test_the_program_keeps_its_input_output_and_arguments():
    done = subprocess.run([*COMMAND, "--", "echo", "--help"], input="7", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "started\n42 --help\n")
    (line,) = done.stderr.splitlines()
    assert line.startswith(
        "Evidence: ran 1 launch on the CPU, not on a GPU, as sm_80 (the default; see --arch)"
    )


def test_host_threads_and_static_objects_can_use_the_runtime(scenario):
    assert scenario("threads").printed == "started\ntotal 40, cudaSuccess\ndestructor: 1, cudaSuccess\n"


def test_global_variables_may_be_named_send_and_recv(scenario):
    assert scenario("names").printed == "started\n1 2\n"


def test_a_python_without_memfd_create_as_condas_is_runs_programs(scenario, monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    assert scenario("fill").exit_code == 0


def test_driver_functions_can_be_linked_or_looked_up(scenario):
    assert scenario("driver").printed == "started\n8 CUDA_ERROR_INVALID_VALUE\n"


def test_the_driver_fills_memory_with_words(scenario):
    assert scenario("fill").printed == "started\n1234cdef 89ab1234 1\n"


def test_a_call_is_also_answered_under_its_names_with_a_suffix(scenario):
    assert scenario("suffixes").printed == "started\ncalled\n0 0\n"


def test_a_copy_whose_struct_names_a_cuda_array_is_invalid(scenario):
    assert scenario("array").printed == "started\ncudaErrorInvalidValue\n"


@pytest.mark.parametrize("name", ["unconfigured", "occupancy"])
def test_a_null_launch_configuration_crashes_as_with_the_real_runtime(scenario, name):
    result = scenario(name)
    assert (result.exit_code, result.report["program"]["signal"]) == (1, signal.SIGSEGV)


@pytest.mark.parametrize("name", ["copied", "stored"])
def test_pinned_memory_counts_as_written_even_after_garbage_reached_it(name, scenario):
    assert scenario(name).report["findings"] == []


def test_a_tensor_map_can_move_only_to_an_aligned_address(scenario):
    result = scenario("moved", "--arch=sm_90")
    assert result.printed == "started\n0 1 same\n"
    assert f"{place('moved')}: cuTensorMapReplaceAddress returned CUDA_ERROR_INVALID_VALUE" in result.stderr
    assert "which is not a multiple of 16" in result.stderr


def test_a_fault_is_reported_at_the_users_lines(scenario):
    result = scenario("overrun")
    first, *rest, _ = result.stderr.splitlines()
    assert result.exit_code == 1
    assert first.startswith(f"FAIL {place('put', HEADER)}: Thread 28 of block 0")
    assert rest == [
        f"  atomic at {place('put', HEADER)}",
        f"    called from {place('overrun')}",
        "  out-of-bounds in kernel overrun<4>, 4 times",
    ]
    (finding,) = result.report["findings"]
    assert "{file}:{line}".format(**finding["sites"][0]["stack"][-1]) == place("overrun")
    assert result.report["evidence"]["launches"] == 1  # a GPU would not run the other two


def test_a_program_that_fails_shows_its_status(scenario):
    result = scenario("status")
    assert (result.exit_code, result.report["findings"], result.report["program"]["status"]) == (1, [], 7)
    assert result.stderr.startswith("FAIL The program exited with status 7.")


@pytest.mark.parametrize("name", ["dereference", "member"])
def test_host_code_that_touches_device_memory_crashes_and_is_told_why(name, scenario):
    result = scenario(name)
    assert (result.exit_code, result.report["program"]["signal"]) == (1, signal.SIGSEGV)
    assert result.stderr.startswith(f"FAIL {place(name)}: ")
    assert "touched device memory, 8 bytes into allocation 2, from cudaMalloc (128 bytes)" in result.stderr


@pytest.mark.skipif(not 0 < resource.getrlimit(resource.RLIMIT_STACK)[0] < 2**30, reason="the stack is huge")
def test_a_stack_overflow_in_host_code_has_its_line(scenario):
    assert scenario("overflow").stderr.startswith(f"FAIL {place('overflow')}: The program was killed")


def test_a_refused_launch_fails_unless_the_program_looked_at_the_error(scenario):
    result = scenario("refused")
    assert result.exit_code == 1
    assert result.stderr.startswith(f"FAIL {place('refused')}: The launch of add was refused with cudaError")
    assert "50,000 bytes of dynamic shared memory" in result.stderr
    assert [finding["count"] for finding in result.report["findings"]] == [3]
    assert scenario("checked").report["warnings"] == []


@pytest.mark.parametrize(
    ("name", "lacking"),
    [
        ("cufft", "cufftCreate, or any other host function of cuFFT"),
        ("graph", "cudaGraphCreate"),
        ("linked", "cuMemRelease"),
        ("lookup", "cuMemRelease"),
        ("sample", "tld4"),
        ("registered", "access to memory from cudaHostRegister"),
    ],
)
def test_what_fragprobe_lacks_is_named_with_its_line(name, lacking, scenario):
    result = scenario(name)
    assert (result.exit_code, result.printed) == (3, "started\n")
    assert result.stderr.startswith(f"Error: {place(name)}: ")
    assert lacking in result.report["error"]["message"]


def test_a_forked_process_cannot_use_the_runtime(scenario):
    result = scenario("fork")
    assert result.exit_code == 3
    assert "from a forked process" in result.stderr


@pytest.mark.parametrize(
    ("name", "printed"), [("spin", "spinning\n"), ("loop", "started\n"), ("layers", "started\n")]
)
def test_an_endless_loop_stops_at_the_timeout_and_says_where(name, printed, scenario):
    result = scenario(name, "--timeout=1")
    assert result.exit_code == 3
    assert result.stderr.startswith(f"Error: {place(name)}: ")
    assert "at the time limit" in result.stderr
    assert result.printed.endswith(printed)


def test_event_times_are_disowned_once(scenario):
    assert scenario("timed").stderr.count("say nothing about a GPU") == 1


def test_an_allocation_past_the_limit_fails_as_cuda_does(scenario):
    result = scenario("large")
    assert (result.exit_code, result.printed) == (0, "started\ncudaErrorMemoryAllocation\n")
    assert f"{device_memory_size() >> 30} GiB" in result.stderr


def test_a_program_that_runs_out_of_memory_mappings_is_told_so(scenario, monkeypatch):
    allow = Channel.allow
    monkeypatch.setattr(Channel, "allow", lambda self, start, size: size != 99 and allow(self, start, size))
    result = scenario("managed")
    assert result.printed == "started\ncudaErrorMemoryAllocation\n"
    assert "vm.max_map_count" in result.stderr


@pytest.mark.parametrize(
    ("name", "sent", "exit_code"),
    [("spin", signal.SIGINT, 130), ("spin", signal.SIGTERM, 143), ("abort", None, 1)],
)
def test_a_signal_or_a_crash_leaves_no_process_and_no_file(name, sent, exit_code, tmp_path):
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen([*COMMAND, "--", name], stdout=subprocess.PIPE, text=True, env=environment) as ours:
        assert ours.stdout.readline() == "started\n"
        assert len(ours.stdout.readline().split()) == 2  # the program, and its child that never ends
        if sent:
            ours.send_signal(sent)
        ours.communicate(timeout=60)  # which returns only when no process holds the pipe
    assert ours.returncode == exit_code
    assert list(tmp_path.iterdir()) == []


def test_a_long_launch_shows_a_progress_bar_on_a_terminal():
    terminal, their_end = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(
        [*COMMAND, "--", "spin"], stdout=subprocess.DEVNULL, stderr=their_end, env=environment
    ) as ours:
        shown = b""
        while b"time left" not in shown and select.select([terminal], [], [], 60)[0]:
            shown += os.read(terminal, 4096)
        ours.terminate()
    os.close(terminal)
    os.close(their_end)
    assert b"spin" in shown
    assert b"0/2" in shown
    save_cursor_and_go_down = b"\x1b7\x1bD\r"
    assert save_cursor_and_go_down in shown.partition(b"spin")[0], "it would erase an unfinished line"


@pytest.mark.parametrize("command", [["run"], ["trace", "--call", "k<<<1, 1>>>()"]])
def test_a_source_in_utf_16_gets_one_message(run, tmp_path, command):
    source = tmp_path / "wide.cu"
    source.write_text("__global__ void k() {}", encoding="utf-16")
    result = run(*command, str(source))
    assert result.exit_code == 2
    assert result.stderr.endswith("wide.cu is UTF-16 or binary, which nvcc cannot read. Save it as UTF-8.\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.cu"], "There is no file absent.cu."),
        ([SOURCE, "256"], "arguments go after --"),
        ([SOURCE, SOURCE], "named twice"),
        ([SOURCE, "--timeout=nan"], "--timeout must be a positive number"),
        ([SOURCE, "--report=absent/report.json"], "a folder that exists"),
    ],
)
def test_bad_input_gets_one_clear_error(arguments, message, run):
    result = run("run", *arguments)
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize("name", ["main.c", "main.h"])
def test_the_report_cannot_overwrite_an_input(name, run, tmp_path):
    (tmp_path / "main.c").write_text('#include "main.h"\n')
    (tmp_path / "main.h").write_text("int main() {}\n")
    result = run("run", tmp_path / "main.c", "--report", tmp_path / name)
    assert result.exit_code == 2
    assert "would overwrite an input" in result.stderr
    assert "main" in (tmp_path / name).read_text()


def test_without_a_toolkit_the_report_says_so(scenario, no_cuda):
    result = scenario("status")
    assert result.exit_code == 3
    assert "nvcc was not found" in result.report["error"]["message"]
    assert "Evidence" not in result.stderr
