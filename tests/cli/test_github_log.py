"""Under GitHub Actions, nothing that a user's program prints is a workflow command."""

import os
import random
import subprocess
import sys

import pytest

from fragprobe.kernel.runtime import relay

SOURCE = r"""#include <cstdio>
__global__ void say() { printf("::error::kernel\n"); }
void go() {
  fputs("text\r \xc2\xa0::warning file=a::b\nsee ##[group]c\n", stderr);
  printf(":"), fflush(stdout), printf(":add-mask::host\n");
  say<<<1, 1>>>(), cudaDeviceSynchronize();
  printf("std::min ::end");
}
int main() { go(); }
"""
PRINTED = "::add-mask::host\n::error::kernel\nstd::min ::end"
DEFUSED = ": :add-mask::host\n: :error::kernel\nstd::min ::end"
DEFUSED_STDERR = "text\r \xa0: :warning file=a::b\nsee ## [group]c\n"


@pytest.fixture
def in_actions(toolchain, tmp_path, no_gpu):
    (tmp_path / "main.cu").write_text(SOURCE)

    def start(command, *options, stdout=subprocess.PIPE):
        line = [sys.executable, "-m", "fragprobe", command, tmp_path / "main.cu", *options]
        environment = os.environ | {"GITHUB_ACTIONS": "true"}
        done = subprocess.run(line, env=environment, stdout=stdout, stderr=subprocess.PIPE, check=True)
        return (done.stdout or b"").decode(), done.stderr.decode()

    return start


def test_what_a_traced_call_prints_stays_text(in_actions):
    _, log = in_actions("trace", "--call=go()")
    assert log == DEFUSED_STDERR + DEFUSED


def test_what_a_program_prints_stays_text_but_reaches_a_file_unchanged(in_actions, tmp_path):
    printed, log = in_actions("run")
    assert printed == DEFUSED and log.startswith(DEFUSED_STDERR)
    with open(tmp_path / "out", "w") as file:
        in_actions("run", stdout=file)
    assert (tmp_path / "out").read_text() == PRINTED


def test_binary_output_and_long_lines_pass_whole(monkeypatch, capfdbinary):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    data = random.Random(0).randbytes(1 << 20) + b"##[error]" * 30_000
    with relay.output_streams() as (_, stderr), open(stderr, "wb", closefd=False) as stream:
        stream.write(data)
    assert capfdbinary.readouterr().err == data.replace(b"##[error]", b"## [error]")
