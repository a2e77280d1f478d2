"""No option that writes a file may lose one, and no text may break a stream."""

import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

C = "mma.m16n8k16.c.f32"
SNAPSHOT = ("snapshot", C, "--source", "atlas", "-o")
JUNIT = ("check", C, "--source", "atlas", "--junit")
WRITERS = [SNAPSHOT, JUNIT, ("explore", "-o"), ("run", "main.cu", "--report")]


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch, no_gpu):
    monkeypatch.chdir(tmp_path)


def process(*args, env=(), **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    return subprocess.run([sys.executable, "-m", "fragprobe", *args], env=os.environ | dict(env), **streams)


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize(
    "args",
    [
        ("check", "--config", "input", "--junit", "out"),
        ("check", "--baseline", "input", "--junit", "out"),
        ("check", C, "--header", "input", "--row", "0", "--col", "0", "--junit", "out"),
        ("check", C, "--python", "input:f", "--junit", "out"),
        ("check", "--junit", "out"),
        ("run", "input", "--report", "out"),
        ("run", "main.cu", "--report", "out", "--", "--data=input"),
    ],
)
def test_an_input_is_not_overwritten_under_another_name(run, args, link):
    Path("fragprobe.toml").write_text('[[check]]\nbaseline = "input"\n')
    Path("input").write_text("mine")
    link("input", "out")
    result = run(*args)
    assert result.exit_code == 2 and "would overwrite an input, input" in result.stderr
    assert Path("out").read_text() == "mine"


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("name", ["fragprobe.toml", "included.CUH", "imported.py"])
def test_a_source_file_is_safe_even_if_no_option_names_it(run, writer, name):
    Path(name).write_text("mine")
    os.symlink(name, "link")
    assert [run(*writer, path).exit_code for path in (name, "link")] == [2, 2]
    assert Path(name).read_text() == "mine"


@pytest.mark.parametrize("writer", WRITERS)
def test_a_read_only_file_and_a_missing_folder_are_refused(run, writer):
    Path("out").write_text("mine")
    os.chmod("out", 0o444)
    for path, reason in {
        "out": "read-only",
        "no/out": "folder that exists",
        "new/": "must be a file",
    }.items():
        result = run(*writer, path)
        assert result.exit_code == 2 and reason in result.stderr
    assert Path("out").read_text() == "mine"


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode_and_its_links(run, mode):
    Path("old.json").touch()
    os.chmod("old.json", mode)
    os.symlink("old.json", "link")
    assert run(*SNAPSHOT, "link").exit_code == 0
    assert os.stat("old.json").st_mode & 0o777 == mode and json.loads(Path("old.json").read_text())
    assert sorted(os.listdir()) == ["link", "old.json"]


def test_junit_on_stdout_is_nothing_but_xml(run):
    result = run(*JUNIT, "-")
    assert ElementTree.fromstring(result.stdout).get("tests") == "1"
    assert result.stderr and not os.listdir()


@pytest.mark.parametrize("stream", ["stdout", "stderr", "another"])
def test_a_stream_that_leads_to_a_log_is_appended_to(stream):
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        if stream == "another":
            process(*SNAPSHOT, f"/dev/fd/{log.fileno()}", pass_fds=[log.fileno()])
        else:
            process(*SNAPSHOT, f"/dev/{stream}", **{stream: log})
    first, _, rest = Path("log").read_text().partition("\n")
    assert first == "earlier" and json.loads(rest)


@pytest.mark.parametrize("args", [["--help"], ["--version"], ["map", "--help"]])
def test_help_into_a_full_device_is_one_error(args):
    with open("/dev/full", "w") as full:
        done = process(*args, stdout=full)
    assert (done.returncode, done.stderr) == (3, b"Error: [Errno 28] No space left on device\n")


def test_a_full_stderr_does_not_change_the_exit_code():
    with open("/dev/full", "w") as full:
        assert process("map", "nonsense", stderr=full).returncode == 2


def test_a_name_that_stdout_cannot_encode_is_escaped():
    Path("fragprobe.toml").write_text(f'[[check]]\nname = "\\u884c"\nfragment = "{C}"\n')
    done = process("check", "--source", "atlas", env={"PYTHONIOENCODING": "latin-1"})
    assert done.returncode == 0 and rb"\u884c" in done.stdout


@pytest.mark.parametrize("more", [(), ("--junit", "-"), ("--bad\n::notice::x",)])
def test_under_github_actions_only_our_annotations_are_commands(run, more):
    text = r"'a\n::notice::x\r  ::notice::y ##[notice]z'"
    Path("claim.py").write_text(f"def f(lane, slot):\n    print({text})\n    raise ValueError({text})\n")
    result = run(
        "check", C, "--source", "atlas", "--python", "claim.py:f", *more, env={"GITHUB_ACTIONS": "true"}
    )
    lines = [line.strip() for line in result.output.splitlines() if not line.startswith("::error file=")]
    assert any("notice" in line for line in lines)
    assert [line for line in lines if line.startswith("::") or "##[" in line] == []


TRACE_ENTRY = """[[trace]]
file = "k.cu"
arch = "sm_80"
tensor = ["X:f32[4]=x.npy", "Y:f32[4]"]
call = "go(X, Y)"
expect = "Y = X * np.load('scale.npy')"
"""
READS_FILES = """#include <cstdio>
#include "k.def"
void go(float *X, float *Y) { fgetc(fopen("host.bin", "r")); k<<<1, 4>>>(X, Y); }
"""


def is_refused_and_kept(run, *args):
    before = Path(args[-1]).read_bytes()
    result = run(*args)
    is_refused = result.exit_code == 2 and "overwrite an input" in result.stderr
    return is_refused and Path(args[-1]).read_bytes() == before


def test_whatever_a_trace_entry_reads_is_safe(run, toolchain):
    np.save("x.npy", np.arange(4.0))
    np.save("scale.npy", 1.0)
    Path("k.def").write_text("__global__ void k(float *X, float *Y) { Y[threadIdx.x] = X[threadIdx.x]; }")
    for name, text in {"fragprobe.toml": TRACE_ENTRY, "k.cu": READS_FILES, "host.bin": "1"}.items():
        Path(name).write_text(text)
    for name in (
        "k.def",
        "x.npy",
        "scale.npy",
        "host.bin",
        "k.def",
    ):  # built, and then cached
        assert is_refused_and_kept(run, "check", "--junit", name), name
    np.save("unread.npy", 1.0)
    assert run("check", "--junit", "unread.npy").exit_code == 0
    assert ElementTree.parse("unread.npy").getroot().get("tests") == "1"


def test_a_file_that_a_header_includes_is_safe(run, toolchain):
    Path("tile.cuh").write_text('#include "rows.def"\n')
    Path("rows.def").write_text("#define ROW 0\n")
    assert is_refused_and_kept(
        run, *JUNIT[:-1], "--header=tile.cuh", "--row=ROW", "--col=0", "--junit", "rows.def"
    )


def test_a_file_that_a_python_claim_opens_is_safe_even_with_the_usual_ending(run):
    Path("claim.py").write_text("open('table.xml').read()\ndef f(lane, slot): return 0, 0\n")
    Path("table.xml").write_text("<rows/>")
    assert is_refused_and_kept(run, *JUNIT[:-1], "--python=claim.py:f", "--junit", "table.xml")


def test_a_file_that_a_program_opens_is_safe(run, toolchain):
    Path("main.c").write_text('#include <stdio.h>\nint main() { fgetc(fopen("data.bin", "r")); }\n')
    Path("data.bin").write_text("1")
    assert is_refused_and_kept(run, "run", "main.c", "--report", "data.bin")


def test_a_check_that_stops_before_its_inputs_replaces_only_a_report(run):
    Path("x.npy").write_text("mine")
    assert run(*JUNIT, "earlier").exit_code == 0
    Path("fragprobe.toml").write_text(TRACE_ENTRY + "misspelled = 1\n")
    assert is_refused_and_kept(run, "check", "--junit", "x.npy")
    assert "misspelled" in run("check", "--junit", "earlier").stderr
    assert ElementTree.parse("earlier").getroot().get("errors") == "1"


@pytest.mark.parametrize("writer", [SNAPSHOT, JUNIT, ("explore", "-o")])
def test_where_reads_cannot_be_watched_only_an_earlier_output_is_replaced(run, writer, monkeypatch):
    monkeypatch.setattr("fragprobe.cli.read_watch._watch", lambda path: None)
    Path("mine").write_text("mine")
    assert is_refused_and_kept(run, *writer, "mine")
    assert [run(*writer, "out").exit_code for _ in range(2)] == [0, 0]


def test_a_program_that_fails_replaces_its_earlier_report_whatever_the_ending(run, toolchain):
    Path("main.c").write_text("int main() { return 7; }\n")
    assert [run("run", "main.c", "--report", "report.txt").exit_code for _ in range(2)] == [1, 1]
