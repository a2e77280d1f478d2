"""Accepting a finding, and failing on a warning."""

import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from ptx.handwritten import module_text

import fragprobe
from fragprobe.errors import BadInput, CannotMeasure
from fragprobe.findings import kinds

TILE = "mov.u32 %r1, tile; mad.lo.u32 %r2, %t, 4, %r1; xor.b32 %r3, %t, 32; mad.lo.u32 %r3, %r3, 4, %r1;"
RACE = f"""{TILE}
    .loc 1 10 0
    st.shared.u32 [%r2], %t;
    .loc 1 11 0
    ld.shared.u32 %r4, [%r3];
    .loc 1 12 0
    mul.wide.u32 %d1, %t, 4; add.u64 %d1, %d1, %data; st.global.u32 [%d1], %r4;
"""


def launch(body, file="src/k.cu", **options):
    before = (f'.file 1 "{file}"\n' if file else "") + ".shared .align 4 .b8 tile[512];"
    return fragprobe.launch(module_text(body, before), [np.zeros(256, np.uint32)], block=64, **options)


def kinds_of(listed):
    return [each["kind"] for each in listed]


def lines_of(finding):
    return {site["stack"][0]["line"] for site in finding["sites"][:2]}


@pytest.mark.parametrize(
    "accept",
    [
        "race:src/k.cu:10",
        ["race:src/k.cu:11"],
        "race:k.cu",
        " RACE : ./src/K.CU : 10 ",
        "race:src\\k.cu:10",
        [{"kind": "race", "file": Path("k.cu"), "line": 11}],
    ],
)
def test_either_access_of_a_race_accepts_it(accept):
    report = launch(RACE, accept=accept)
    assert report.ok and not report.findings and not report.warnings
    assert set(kinds_of(report.accepted)) == {"race"} and lines_of(report.accepted[0]) == {10, 11}
    assert "no other findings" in str(report) and "Accepted: race at src/k.cu:1" in str(report)
    assert not launch(RACE).ok  # the kernel that stays loaded does not remember it


@pytest.mark.parametrize(
    "accept", ["race:k.cu:12", "race:rc/k.cu:10", "race:other/k.cu", "uninitialized:k.cu:12"]
)
def test_an_acceptance_that_matches_nothing_gets_a_warning(accept):
    clean = RACE.replace("[%r2], %t;", "[%r2], %t; bar.sync 0;")
    report = launch(clean, accept=accept, strict=True)
    assert report.ok and kinds_of(report.warnings) == ["unused-accept"]
    assert accept in report.warnings[0]["message"]
    assert "race" in kinds_of(launch(RACE, accept=accept).findings)


def test_ptx_from_windows_is_accepted_by_its_own_path():
    assert launch(RACE, "C:\\\\work\\\\k.cu", accept="race:c:\\work\\k.cu").ok
    assert launch(RACE, "C:\\\\work\\\\k.cu", accept="race:C:/work/k.cu:10").ok


def test_ptx_without_source_lines_is_accepted_by_its_own_lines():
    body = re.sub(r"\.loc.*", "", RACE)
    place = launch(body, None).findings[0]["sites"][0]["stack"][0]
    assert launch(body, None, accept=f"race:<ptx>:{place['line']}").ok
    assert not launch(body, None, accept="race:<ptx>:1").ok


def test_a_file_that_exists_does_not_stand_for_another_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("src").mkdir()
    Path("src/k.cu").touch()
    Path("k.cu").touch()
    Path("link").symlink_to("src")
    assert not launch(RACE, accept="race:k.cu").ok
    assert launch(RACE, accept=f"race:{tmp_path}/link/k.cu").ok


def test_an_accepted_race_does_not_hide_another_with_the_same_cause():
    body = RACE + ".loc 1 13 0\n ld.shared.u32 %r5, [%r3]; st.global.u32 [%d1+256], %r5;"
    assert kinds_of(launch(body).findings).count("race") == 1
    for accepted, other in ((11, 13), (13, 11)):
        report = launch(body, accept=f"race:k.cu:{accepted}")
        assert [lines_of(each) for each in report.findings if each["kind"] == "race"] == [{10, other}]


def test_an_accepted_use_of_garbage_does_not_hide_another_use():
    body = f"""{TILE} mul.wide.u32 %d1, %t, 4; add.u64 %d1, %d1, %data;
        .loc 1 10 0
        ld.shared.u32 %r4, [%r2];
        .loc 1 11 0
        add.u32 %r5, %r4, 1; st.global.u32 [%d1], %r5;
        .loc 1 12 0
        add.u32 %r6, %r4, 2; st.global.u32 [%d1+256], %r6;"""
    assert [lines_of(each) for each in launch(body, accept="uninitialized:k.cu:11").findings] == [{10, 12}]
    assert launch(body, accept="uninitialized:k.cu:10").ok


@pytest.mark.parametrize(
    ("fault", "kind"), [("trap;", "trap"), ("st.global.u32 [%d1+4096], 0;", "out-of-bounds")]
)
def test_a_fault_that_stops_the_kernel_is_never_accepted(fault, kind):
    report = launch(f"{RACE} bar.sync 0; {fault}", accept=["race:k.cu", f"{kind}:k.cu"])
    assert not report.ok and kinds_of(report.findings) == [kind] and report.unreached is None
    assert "cannot be accepted" in str(report) and not report.warnings


def test_accepting_does_not_pass_a_kernel_that_could_not_be_run():
    with pytest.raises(CannotMeasure, match="time limit"):
        launch(
            f"{RACE} bar.sync 0; L: red.global.add.u32 [%data+512], 1; bra L;",
            accept="race:k.cu",
            timeout=0.2,
        )


@pytest.mark.parametrize(
    ("accept", "words"),
    [
        ("race", "KIND:FILE:LINE"),
        (7, "KIND:FILE:LINE"),
        ("rase:k.cu:3", "Did you mean race?"),
        (":k.cu:3", "needs a kind"),
        ("race::3", "name of a file"),
        ("race:k\0.cu", "name of a file"),
        ("race:k.cu:0", "from 1 up"),
        ("race:k.cu:10-12", "from 1 up"),
        ("race:k.cu:", "from 1 up"),
        ("race:k.cu:" + "9" * 5000, "from 1 up"),
        ("wrong-result:k.cu:3", "--rtol"),
        ({"kind": "race", "file": "k.cu", "lines": 3}, "Unknown key 'lines'"),
        ({"kind": "race", "file": "k.cu", "line": True}, "from 1 up"),
    ],
    ids=lambda each: str(each)[:20],
)
def test_a_malformed_acceptance_is_refused(accept, words):
    with pytest.raises(BadInput, match=re.escape(words)):
        launch("", accept=accept)


def test_the_manual_and_the_source_have_the_kinds_that_can_be_accepted():
    known, root = {*kinds.OF_THE_CODE, *kinds.OF_THE_RUN}, Path(fragprobe.__file__).parent
    source = "".join(
        path.read_text() for each in ("findings", "kernel") for path in (root / each).rglob("*.py")
    )
    assert set(re.findall(r'\b(?:[Ff]inding|plainly)\(\s*"([a-z0-9-]+)"', source)) <= known
    manual = (Path(__file__).parents[2] / "docs/findings.md").read_text().split("\n## ")[1]
    first_cells = " ".join(re.findall(r"(?m)^\|([^|]*)\|", manual))
    assert set(re.findall(r"`([a-z0-9-]+)`", first_cells)) == known


@pytest.fixture
def project(tmp_path, monkeypatch, programs, toolchain):
    """A repository with the program in src/, seen from there."""
    for name in (".git", "src"):
        (tmp_path / name).mkdir()
    shutil.copy(programs / "accepting.cu", tmp_path / "src/k.cu")
    monkeypatch.chdir(tmp_path / "src")
    return tmp_path


TENSORS = ["X:f32[64]", "Y:f32[64]", "S:f32[128]"]
SPOILING = "twice<<<1, 64>>>(Y, X, 2); spoil<<<1, 64>>>(X)"


def trace(run, call, *options):
    tensors = [f"--tensor={each}" for each in TENSORS]
    result = run("trace", "k.cu", "--arch=sm_80", *tensors, "--call", call, "--expect=Y=2*X", *options)
    return result.exit_code, json.loads(result.stdout) if "--format=json" in options else result.stdout


def entry(call, more=""):
    keys = {"file": "src/k.cu", "arch": "sm_80", "tensor": TENSORS, "call": call, "expect": "Y=2*X"}
    return "\n".join(["[[trace]]", *(f"{key} = {value!r}" for key, value in keys.items()), more, ""])


def accept_entry(kind, file="src/k.cu", more=""):
    return f'[[accept]]\nkind = "{kind}"\nfile = "{file}"\nreason = "It is <meant>."\n{more}\n'


@pytest.mark.parametrize("comment", ["store", "helper", "call"])
def test_trace_goes_on_to_later_launches_and_to_every_set_of_inputs(run, project, line_of, comment):
    accept = f"--accept=race:k.cu:{line_of('accepting.cu', comment)}"
    code, report = trace(run, "both(Y, S, X, 2)", accept, "--format=json")
    assert code == 0 and kinds_of(report["accepted"]) == ["race"] and len(report["checked"]["inputs"]) > 1
    assert report["unreached"] == {"lines": [], "loops": []}  # one line runs only with fractions


def test_an_accepted_race_does_not_hide_a_wrong_result(run, project):
    code, report = trace(run, "both(Y, S, X, 3)", "--accept=race:k.cu", "--format=json")
    assert code == 1 and kinds_of(report["findings"]) == ["wrong-result"] and report["accepted"]


def test_a_refused_launch_cannot_be_accepted_in_a_trace(run, project):
    call = "both(Y, S, X, 2); cudaFuncSetCacheConfig(racy, cudaFuncCachePreferL1); spoil<<<1, 4096>>>(S)"
    accept = ["race:k.cu", "refused-launch:k.cu", "refused-launch:--call"]
    code, text = trace(run, call, *(f"--accept={each}" for each in accept))
    assert code == 1 and "cannot be accepted" in text


def test_a_warning_fails_only_a_strict_run(run, project, line_of):
    code, text = trace(run, SPOILING)
    assert code == 0 and "  changed-input" in text
    code, report = trace(run, SPOILING, "--strict", "--format=json")
    assert code == 1 and not report["ok"] and not report["findings"]
    assert (
        "changed-input" in report["checked"]["kinds"]
        and "changed-input" not in text.split("Looked")[1].split("\n")[0]
    )
    assert [(each["kind"], each["fails"]) for each in report["warnings"]] == [("changed-input", True)]
    place = f"k.cu:{line_of('accepting.cu', 'spoil')}"
    assert trace(run, SPOILING, "--strict")[1].startswith(f"FAIL {place}: The call changed")
    assert trace(run, SPOILING, "--strict", f"--accept=changed-input:{place}")[0] == 0


def test_run_takes_the_entries_of_the_config_file_that_concern_it(run, project, line_of):
    command = ["run", "k.cu", "-DMAIN", "--arch=sm_80"]
    config = project / "fragprobe.toml"
    config.write_text("[[check]\n")
    assert run(*command).exit_code == 1
    (project / "other.cu").touch()
    entries = [("race", "src/k.cu"), ("race", "other.cu"), ("trap", "src/k.cu"), ("race", "gone.cu")]
    config.write_text("".join(accept_entry(*each) for each in entries))
    result = run(*command)
    assert result.exit_code == 0 and ": It is <meant>.\n" in result.stderr
    assert re.findall(r"Nothing matches the accepted (.*)\. If", result.stderr) == [
        "trap:src/k.cu (../fragprobe.toml:11)",
        "race:gone.cu (../fragprobe.toml:16)",
    ]
    assert run(*command, "--config=/dev/null").exit_code == 1
    assert [run(*command, *strict, "--", "free").exit_code for strict in ([], ["--strict"])] == [0, 1]
    config.write_text(accept_entry("rase"))
    assert run(*command).exit_code == 2


def test_an_accepted_early_read_by_the_host_does_not_hide_the_next(run, project, line_of):
    first, second = (f"k.cu:{line_of('accepting.cu', each)}" for each in ("first look", "second look"))
    command = ["run", "k.cu", "-DEARLY", "--arch=sm_80", f"--accept=race:{first}"]
    assert run(*command).stderr.startswith(f"FAIL {second}: ")
    assert run(*command, f"--accept=race:{second}").exit_code == 0


def test_check_shows_warnings_and_acceptances_in_every_format(run, project, line_of, monkeypatch):
    (project / "fragprobe.toml").write_text(
        accept_entry("Race", "src\\\\k.cu")
        + accept_entry("trap")
        + entry("both(Y, S, X, 2)")
        + entry(SPOILING)
    )
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(project))
    place = f"file=src/k.cu,line={line_of('accepting.cu', 'spoil')}"
    result = run("check", "--junit=out.xml")
    assert result.exit_code == 0 and "2 checks: 2 passed. 2 warnings. 1 accepted." in result.stdout
    assert "Accepted: race" in result.stdout and "changed-input" in result.stdout
    assert re.findall(r"(?m)^::(error|warning) (file=.*),title", result.stdout) == [
        ("warning", place),
        ("warning", "file=fragprobe.toml,line=6"),
    ]
    accepted, warned, unused = ElementTree.parse("out.xml").iter("testcase")
    assert "It is <meant>." in accepted.findtext("system-out")
    assert "changed-input" in warned.findtext("system-err") and "trap:src/k.cu" in unused.findtext(
        "system-err"
    )

    result = run("check", "--strict", "--format=json", "--junit=out.xml")
    report = json.loads(result.stdout)
    assert result.exit_code == 1 and [each["ok"] for each in report["traces"]] == [True, False]
    assert [each["accept"]["kind"] for each in report["warnings"]] == ["trap"]
    assert f"::error {place}" in result.stderr and f"::warning {place}" not in result.stderr
    assert ElementTree.parse("out.xml").getroot().get("failures") == "1"


def test_an_entry_can_be_strict(run, project):
    (project / "fragprobe.toml").write_text(
        "[defaults]\nstrict = true\n" + entry(SPOILING) + entry(SPOILING, "strict = false")
    )
    assert [each["ok"] for each in json.loads(run("check", "--format=json").stdout)["traces"]] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[[accept]]\nkind = "race"\nfile = "k.cu"', "accept 1 (fragprobe.toml:1): It needs a reason"),
        (accept_entry("race", more='line = "7"'), "whole number"),
        (accept_entry("race", more="why = 1"), "Unknown key 'why'"),
        ('[accept]\nkind = "race"', "double brackets"),
        ('accept = ["race:k.cu:3"]', "double brackets"),
    ],
)
def test_a_malformed_entry_is_refused_by_every_command(run, tmp_path, monkeypatch, text, words):
    monkeypatch.chdir(tmp_path)
    Path("fragprobe.toml").write_text(text)
    for command in (["check"], ["run", "k.cu"], ["trace", "k.cu", "--call=k()"]):
        result = run(*command)
        assert result.exit_code == 2 and words in result.stderr


def test_strict_is_refused_where_it_would_do_nothing(run):
    result = run("check", "mma.m16n8k16.c.f32", "--strict")
    assert result.exit_code == 2 and "[[trace]]" in result.stderr
