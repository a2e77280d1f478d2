"""A bare `fragprobe check` runs a project's checks, and reports them as CI systems expect."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

RIGHT = """[[check]]
name = "epilogue"
fragment = "wmma.m16n16k16.c.f32"
arch = ["sm_75", 80]
row = "lane/4 + 8*(slot/2%2)"
col = "2*(lane%4) + slot%2 + 8*(slot/4)"
"""
WRONG = RIGHT.replace("epilogue", "volta").replace('["sm_75", 80]', '"V100"')
BROKEN = RIGHT.replace("epilogue", "broken").replace("lane/4", "lane/0")
ATLAS = ("--source", "atlas")


def write(text, name="fragprobe.toml"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text.encode())


def summary(document):
    return [(each["name"], each["arch"], each["wrong"]) for each in document["results"]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("fragprobe.toml", RIGHT + WRONG),
        ("fragprobe.toml", "\ufeffformat = 1\n\n" + (RIGHT + WRONG).replace("\n", "\r\n")),
        ("pyproject.toml", "[project]\n" + (RIGHT + WRONG).replace("[[check", "[[tool.fragprobe.check")),
    ],
    ids=["plain", "windows", "pyproject"],
)
def test_every_entry_runs_on_each_of_its_architectures(check, name, text):
    write(text, name)
    code, document = check(*ATLAS)
    assert code == 1
    assert summary(document) == [("epilogue", "sm_75", 0), ("epilogue", "sm_80", 0), ("volta", "sm_70", 248)]


def test_paths_are_relative_to_the_file_wherever_it_is_run(check, tmp_path, monkeypatch):
    write('[[check]]\nfragment = "mma.m16n8k16.c.f32"\npython = "src/mine.py:f"\n')
    write("def f(lane, slot): return lane//4 + 8*(slot//2), 2*(lane%4) + slot%2", "src/mine.py")
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir("src")
    assert summary(check(*ATLAS)[1]) == [("check 1", "sm_80", 0)]
    monkeypatch.chdir("/")
    assert check(*ATLAS, "--config", tmp_path / "fragprobe.toml")[0] == 0


def test_without_checks_of_its_own_a_project_gets_the_sweep(monkeypatch):
    from fragprobe.check.config_file import find

    write("not toml, and not ours", "inner/pyproject.toml")
    write(RIGHT)
    monkeypatch.chdir("inner")
    Path(".git").mkdir()
    assert find() is None  # the file above is outside the repository


def test_a_selection_is_a_sweep_even_beside_a_config_file(run):
    write(WRONG)
    result = run("check", "--family", "wmma", "--arch", "75,80", *ATLAS)
    assert result.exit_code == 0
    assert "sm_80  75 of 75 agree" in result.stdout and "atlas" in result.stdout
    assert result.stdout.startswith("No config file is used")
    assert result.stdout.splitlines()[1].startswith("PASS: ")
    assert len(result.stdout.splitlines()) < 12
    assert run("check", "--arch", "80", "--config", "fragprobe.toml").exit_code == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            RIGHT.replace("arch =", "archs ="),
            "epilogue (fragprobe.toml:1): Unknown key 'archs'. Did you mean arch?",
        ),
        (RIGHT.replace("[[check]]", "[[checks]]"), "Did you mean check?"),
        (RIGHT.replace("[[check]]", "[[tool.fragprobe.check]]"), "with [[check]], without tool"),
        (RIGHT.replace("[[check]]", "[[fragprobe.check]]"), "with [[check]], without fragprobe"),
        (RIGHT.replace("[[check]]", "[check]"), "double brackets"),
        (RIGHT.replace("[[check]]", ""), "belongs in an entry"),
        ("format = 2\nfuture = 1\n" + RIGHT, "config format 2, newer than 1"),
        ("format = true\n" + RIGHT, "format must be"),
        (RIGHT + 'transposed = "no"', "true or false"),
        (RIGHT + 'unit = "word"', "slot or register"),
        (RIGHT + 'header = "a\\u0000"', "NUL"),
        (RIGHT + "define = {A = 1}", "list of strings"),
        (RIGHT.replace('["sm_75", 80]', "[]"), "arch is empty"),
        (RIGHT.replace("sm_75", "sm_76"), "epilogue (fragprobe.toml:1): There is no such architecture"),
        (RIGHT.replace("col =", "#"), "row needs col"),
        (RIGHT.replace("c.f32", "c.f33"), "epilogue (fragprobe.toml:1): "),
        ('[[check]]\nfamily = "wgmma"\narch = "sm_80"', "wgmma needs sm_90a"),
        ("[[check]]", "It is empty"),
        ("[defaults]\narch = 80\n[[check]]", "It is empty"),
        ('[[check]]\nfragment = ""', "fragment is empty"),
        ('[[check]]\nfamily = " "', "family is empty"),
        ('[[trace]]\nfile = "k.cu"\ncall = "k()"\nexpect = [""]', "expect has an empty item"),
        ("[defaults]\nheadr = 1\n" + RIGHT, "[defaults]: Unknown key 'headr'. Did you mean header?"),
        ("[defaults.banks]\nrow = 1\n" + RIGHT, "[defaults]: Unknown key 'row'"),
        ("[[defaults]]\n" + RIGHT, "single brackets"),
        ('[defaults]\nrow = "0"\n[[check]]\nfamily = "wmma"', "row needs col"),
        ("", "nothing to check"),
        (RIGHT[:-9], "not valid TOML"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("#" * 1_000_001, "too large"),
    ],
    ids=lambda text: text[-24:],
)
def test_a_faulty_file_is_never_a_pass(run, text, cause):
    write(text)
    result = run("check", *ATLAS, "--junit", "report.xml")
    assert result.exit_code == 2
    assert cause in result.stderr
    assert ElementTree.parse("report.xml").getroot().get("errors") == "1"


def test_values_are_read_in_their_other_usual_spellings(check):
    write(
        '[[check]]\nfragment = "mma.m16n8k16.a.f16"\narch = [80, 8.6, 12.0]\nunit = "REGISTER"\nblock = 64\n'
        'row = "lane/4 + 8*(i%2)"\ncol = "lane%4 + 4*(i/2)"'
    )
    code, document = check(*ATLAS)
    assert (code, [each["arch"] for each in document["results"]]) == (0, ["sm_80", "sm_86", "sm_120"])


@pytest.mark.parametrize(
    ("name", "heading", "folder", "cause"),
    [
        (".fragprobe.toml", "check", ".", ".fragprobe.toml must be called fragprobe.toml"),
        ("Fragprobe.toml", "check", ".", "Fragprobe.toml must be called"),
        ("fragprobe.toml.txt", "check", ".", "fragprobe.toml.txt must be called"),
        ("pyproject.toml", "fragprobe.check", ".", "has [[fragprobe.check]]"),
        ("pyproject.toml", "tool.FragProbe.check", ".", "has [[tool.FragProbe.check]]"),
        ("pyproject.toml", "tool.fragprobe.check]]\narch = 80\n[[tools.fragprobe.check", ".", "has [[tools."),
        ("fragprobe.toml", "check", "src", "Give --config ../fragprobe.toml"),
        ("pyproject.toml", "tool.fragprobe.check", "src", "Give --config ../pyproject.toml"),
    ],
)
def test_what_nearly_is_a_config_file_is_named(run, monkeypatch, name, heading, folder, cause):
    write(WRONG.replace("[[check", f"[[{heading}"), name)
    Path(folder).mkdir(exist_ok=True)
    monkeypatch.chdir(folder)
    result = run("check", *ATLAS)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_a_pyproject_in_another_encoding_matters_only_if_it_has_checks(run, encoding):
    Path("pyproject.toml").write_text('[project]\nname = "\xe9"\ndependencies = ["fragprobe"]', encoding)
    write(RIGHT)
    assert run("check", *ATLAS).exit_code == 0
    Path("fragprobe.toml").unlink()
    Path("pyproject.toml").write_text("# \xe9\n[[tool.fragprobe.check]]", encoding)
    assert "pyproject.toml is not UTF-8" in run("check", *ATLAS).stderr


def test_each_entry_takes_the_defaults_that_it_has_a_use_for():
    from fragprobe.check.config import load

    write(
        '[defaults]\narch = 80\ninclude = "inc"\nmax_ways = 2\n'
        '[defaults.check]\nheader = "k.cuh"\nblock = "32x4"\n[defaults.trace]\nstd = "C++20"\n'
        f'{RIGHT}[[check]]\nbaseline = "b.json"\n[[banks]]\nfragment = "mma.m16n8k16.a.f16"\n'
        '[[trace]]\nfile = "k.cu"\ncall = "k()"\nmax_ways = 4\nmultiprocessors = 2\n',
        "sub/fragprobe.toml",
    )
    claim, baseline, banks, trace = requests = load("sub/fragprobe.toml").requests
    assert [len(request.archs) for request in requests] == [2, 1, 1, 1]
    assert (claim.header, claim.include, claim.block) == ("sub/k.cuh", ("sub/inc",), "32x4")
    assert (baseline.header, baseline.include, baseline.block) == (None, (), None)
    assert (banks.banks.max_ways, trace.trace.settings.max_ways) == (2, 4)
    assert trace.trace.settings.multiprocessors == 2
    assert (trace.trace.build.includes, trace.trace.build.std) == (["sub/inc"], "c++20")


def test_the_tally_and_the_failing_entry_come_first(run):
    write(RIGHT * 8 + WRONG)
    lines = run("check", *ATLAS).stdout.splitlines()
    assert (lines[0], lines[2].split()[:2]) == ("9 checks: 8 passed, 1 failed.", ["FAIL", "volta"])


def test_two_config_files_are_one_too_many(run):
    write(RIGHT)
    write(WRONG.replace("[[check", "[[tool.fragprobe.check"), "pyproject.toml")
    assert "Both fragprobe.toml and pyproject.toml" in run("check").stderr


def test_one_broken_entry_does_not_hide_the_others(run):
    write(RIGHT + BROKEN + WRONG)
    result = run("check", *ATLAS, "--junit", "report.xml")
    assert result.exit_code == 2
    assert result.stderr.count("broken (fragprobe.toml:7): 'lane/0") == 1
    assert "this is the layout of sm_75 and later" in result.stdout
    assert result.stdout.endswith("3 checks: 1 passed, 1 failed, 1 could not be read.\n")
    root = ElementTree.parse("report.xml").getroot()
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["5", "1", "2"]
    failed = root.find("testsuite[@name='volta']/testcase")
    assert (failed.get("name"), failed.get("file")) == ("wmma.m16n16k16.c.f32@sm_70", "fragprobe.toml")
    # Jenkins's schema has all of these but the file, which GitLab reads.
    assert set(root.attrib) == {"name", "tests", "failures", "errors"}
    assert set(root[0].attrib) == {"name", "tests", "failures", "errors", "skipped"}
    assert set(failed.attrib) == {"name", "classname", "file"}
    assert failed.find("failure").get("message").startswith("248 of 256 slots wrong: this is")


def test_what_cannot_be_measured_is_no_pass(check):
    write(RIGHT)
    code, document = check("--source", "emulator", "--nvcc", "/no/nvcc", "--junit", "report.xml")
    assert (code, document["results"], len(document["unmeasured"])) == (3, [], 2)
    assert ElementTree.parse("report.xml").getroot().get("errors") == "2"


def test_a_name_stays_text_in_xml_and_annotations(run, tmp_path):
    write(RIGHT + WRONG.replace("volta", r"<a> & \u0001\n::stop-commands::x, 5%"), "sub/fragprobe.toml")
    actions = {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": str(tmp_path)}
    result = run("check", *ATLAS, "--config", "sub/fragprobe.toml", "--junit", "report.xml", env=actions)
    (command,) = [line for line in result.stdout.splitlines() if line.lstrip().startswith("::")]
    assert command.startswith("::error file=sub/fragprobe.toml,line=7,title=fragprobe%3A <a> &")
    assert "%3A%3Astop-commands%3A%3Ax%2C 5%25" in command and "8*(slot/2%252)%0A" in command
    assert ElementTree.parse("report.xml").getroot()[1].get("name").startswith("<a> &")


def test_annotations_stay_out_of_json_and_out_of_other_logs(run, check, monkeypatch):
    write(WRONG)
    assert "::error" not in run("check", *ATLAS).output
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    assert check(*ATLAS)[0] == 1
    assert run("check", *ATLAS, "--format", "json").stderr.startswith("::error ")


def test_bank_conflicts_are_checked_beside_layouts(run, check):
    banks = '[[banks]]\nfragment = "mma.m16n8k16.a.f16"\narch = [80, 90]\ntile = "64x64"\nmax_ways = 1\n'
    write(RIGHT + banks + 'swizzle = "128B"\n')
    assert check(*ATLAS)[0] == 0
    write(RIGHT + banks + '[[banks]]\naddress = "lane*132"\nbytes = 4\nmax_ways = 1\n')
    code, document = check(*ATLAS)
    found = [(each["name"], each["ways"]) for each in document["banks"]]
    assert (code, found) == (1, [("banks 1", 8), ("banks 1", 8), ("banks 2", 1)])
    result = run("check", *ATLAS, "--junit", "report.xml", env={"GITHUB_ACTIONS": "true"})
    assert "3 checks: 2 passed, 1 failed." in result.stdout
    assert "line=7,title=fragprobe%3A banks 1" in result.stdout
    assert "8 ways" in ElementTree.parse("report.xml").find(".//failure").get("message")
    assert "8 ways" in run("check", *ATLAS, "--format", "svg").stdout
    write(banks.replace("max_ways = 1", ""))
    assert "could never fail" in run("check").stderr
