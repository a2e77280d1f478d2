"""Memory stays flat over many launches, and running out of it is no failed check."""

import gc
import resource
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from faults import FRAGPROBE, raises
from ptx.handwritten import module_text

import fragprobe

LAUNCHES = """
#include <cstdlib>
__global__ void reverse(float *out) {
  __shared__ float s[8192];
  s[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[blockIdx.x * 32 + threadIdx.x] = s[31 - threadIdx.x];
}
int main(int, char **arguments) {
  float *out;
  cudaMalloc(&out, 64 * 128);
  for (int i = atoi(arguments[1]); i--;) reverse<<<64, 32>>>(out);
  return cudaDeviceSynchronize();
}
"""


@pytest.fixture(scope="module")
def program(toolchain, tmp_path_factory):
    path = tmp_path_factory.mktemp("memory") / "launches.cu"
    path.write_text(LAUNCHES)
    return path


def test_many_launches_need_no_more_memory_than_a_few_even_if_no_cycle_is_collected(run, program):
    def peak(launches):
        gc.disable()
        tracemalloc.start()
        try:
            assert run("run", program, "--arch", "sm_80", "--", launches).exit_code == 0
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
            gc.enable()

    assert run("run", program, "--arch", "sm_80", "--", 1).exit_code == 0  # which builds it
    assert min(peak(20), peak(20)) < 1.2 * peak(2)  # now and then, one of Python's own tables grows


@pytest.mark.parametrize("megabytes", [30, 50, 70])
def test_too_little_memory_to_start_is_exit_3(program, megabytes):
    done = subprocess.run(
        [*FRAGPROBE, "run", program, "--arch", "sm_80", "--", "1"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20,) * 2),
    )
    assert (done.returncode, done.stderr.count("\n")) == (3, 1)
    assert "ran out of memory" in done.stderr


COPIES = """
__global__ void copy(const float *in, float *out, int shift) { out[threadIdx.x] = in[threadIdx.x ^ shift]; }
__global__ void unknown(const float *in, float *out) { *out = *in; asm volatile("pmevent 1;"); }
"""


def test_traces_that_pass_fail_and_stop_need_only_one_reservation_of_addresses(toolchain, tmp_path):
    (tmp_path / "copies.cu").write_text(COPIES)
    calls = [f"copy<<<1, 32>>>(X, Y, {shift})" for shift in (0, 1, 32)] + ["unknown<<<1, 1>>>(X, Y)"]
    entries = [
        f'[[trace]]\nname = "{number}"\nfile = "copies.cu"\narch = "sm_80"\ncall = "{call}"\n'
        'tensor = ["X:f32[32]", "Y:f32[32]"]\nexpect = "Y = X"\n'
        for number, call in enumerate([*calls, calls[0]])
    ]
    (tmp_path / "fragprobe.toml").write_text("".join(entries))
    done = subprocess.run(
        [*FRAGPROBE, "check", "--config", tmp_path / "fragprobe.toml"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (8 << 30,) * 2),
    )
    assert "Cannot reserve" not in done.stdout + done.stderr
    assert done.stdout.count("Y is right") == 2 and "2 passed" in done.stdout


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        RuntimeError("can't start new thread"),
        ImportError("libopenblas.so: failed to map segment from shared object"),
    ],
)
def test_any_command_that_runs_out_of_memory_exits_3(run, monkeypatch, error):
    monkeypatch.setattr("fragprobe.evidence.sources.Sources.__init__", raises(error))
    result = run("map", "mma.m16n8k16.a.f16", "--arch", "sm_80")
    assert result.exit_code == 3 and "ran out of memory" in result.stderr


def test_a_launch_that_runs_out_of_memory_cannot_be_measured(monkeypatch):
    monkeypatch.setattr("fragprobe.machine.team.Team.run", raises(MemoryError()))
    with pytest.raises(fragprobe.CannotMeasure, match="ran out of memory"):
        fragprobe.launch(module_text(""), [np.zeros(1)], block=1)


LIMITED_LAUNCHES = """
import resource, sys, numpy, fragprobe.kernel.single_launch
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (int(sys.argv[1]) << 20),) * 2)
for text in sys.argv[2:]:
    try:
        print(fragprobe.launch(text, [numpy.zeros(1)], grid=4, block=1024).ok)
    except fragprobe.CannotMeasure as error:
        print(error)
"""


def launches_within(megabytes, *bodies):
    """What comes of each, in one process that has only so many more addresses."""
    command = [sys.executable, "-c", LIMITED_LAUNCHES, str(megabytes), *map(module_text, bodies)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_a_launch_with_too_few_addresses_says_so():
    assert launches_within(500, "").startswith("Cannot reserve")


def test_a_launch_whose_threads_do_not_fit_says_so_and_the_next_one_runs():
    output = launches_within(2800, ".local .b8 stack[500000]; st.local.u8 [stack], 1;", "")
    assert "ran out of memory" in output and output.endswith("\nTrue\n")


def test_launches_of_several_kernels_need_only_one_reservation_of_addresses():
    assert launches_within(2800, "", "exit;", "ret;") == "True\n" * 3


def test_a_program_whose_threads_do_not_fit_exits_3(toolchain, tmp_path):
    source = tmp_path / "stacks.cu"
    source.write_text(
        "__global__ void k(int n) { volatile char stack[500000]; stack[n] = 1; }"
        "int main() { k<<<8, 1024>>>(0); return cudaDeviceSynchronize(); }"
    )
    done = subprocess.run(
        [*FRAGPROBE, "run", source, "--arch", "sm_80"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 30,) * 2),
    )
    assert (done.returncode, done.stderr.count("ran out of memory")) == (3, 1)
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("command", [("run",), ("smem", "banks", "--bytes=4", "--address=lane", "--header")])
def test_a_compiler_that_runs_out_of_memory_is_no_error_in_the_source(run, program, fake_nvcc, command):
    nvcc = fake_nvcc("echo 'vector.h(191): catastrophic error: out of memory' >&2; exit 1")
    result = run(*command, program, "--arch", "sm_80", "--nvcc", nvcc)
    assert result.exit_code == 3 and "nvcc ran out of memory" in result.stderr
