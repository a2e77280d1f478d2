"""Programs whose comments say which lines get a finding, and with which words."""

import platform
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the host's accesses show only on x86-64")


def marks_in(source):
    found = (re.search(r"// (race|uninitialized): (.+)", line) for line in source.read_text().splitlines())
    return {number: match.groups() for number, match in enumerate(found, 1) if match}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("streams.cu", ()),
        ("per_thread.cu", ("--nvcc-option=--default-stream=per-thread",)),
        ("programmatic.cu", ()),
        pytest.param("host.cu", (), marks=on_x86),
        ("unwritten.cu", ()),
    ],
)
def test_only_the_marked_lines_get_findings(report_of, name, options):
    report, marks, unseen = report_of(HERE / name, *options), marks_in(HERE / name), set()
    assert report["program"]["status"] == 0
    unseen.update(marks)
    for finding in report["findings"]:
        later = (site for site in finding["sites"] if not site["role"].startswith("earlier"))
        lines = {each["line"] for site in later for each in site["stack"] if each["file"].endswith(name)}
        assert len(lines & unseen) == 1, finding
        (line,) = lines & unseen
        assert finding["kind"] == marks[line][0] and marks[line][1] in finding["message"]
        unseen.remove(line)
    assert not unseen


def test_programmatic_launches_do_not_overlap_before_sm_90(report_of):
    assert report_of(HERE / "never_waits.cu", arch="sm_89")["findings"] == []
    assert [each["kind"] for each in report_of(HERE / "never_waits.cu")["findings"]] == ["race"]


@on_x86
def test_a_real_crash_is_still_explained_while_pages_are_guarded(run_program):
    result = run_program(HERE / "host.cu", "--arch=sm_90", "--", "crash")
    assert "Host code touched device memory" in result.stderr
    line = (HERE / "host.cu").read_text().partition("// crash")[0].count("\n") + 1
    assert f"host.cu:{line}" in result.stderr
