"""The manual's commands run and print what it shows, its links lead somewhere, and the help is right."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import click
import pytest

from fragprobe.cli import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

# The commands that are not run here, and why. Any other command must run.
NOT_RUN = {
    r"--source gpu|^fragprobe check --arch sm_90a$|^pytest .*-m gpu|record[-\w]*\.py": "needs a GPU",
    r"--nvcc |^micromamba ": "needs another toolkit",
    r"scripts/(check-cutlass|check-triton|mutate)\.py|scripts/record-atlas\.sh": "compiles for minutes",
    r"scripts/benchmark(-\w+)?\.py|tests/explorer/measure\.py": "measures time, which no test does",
    r"^(python3 -m venv|pip install|pip wheel) ": "downloads packages; .ci/run installs in the same way",
    r"scripts/fuzz\.py": "takes a minute; .ci/run runs it",
    r"fragprobe\.machine\.build": "would replace the core that the other tests are using",
    r"in_firefox\.py": "needs Firefox",
    r"-- python -m pytest": "needs torch and the like; tests/hooks runs such suites",
    r"^pytest ": "is part of this suite",
    r"generate\.sh": "is run by tests/codegen/test_attention.py",
    r"_FRAGPROBE_COMPLETE": "changes a shell; completion has a test below",
}
PROGRAMS = ("fragprobe ", "python ", "pytest ", "pip ", "sh ")  # how a command starts, among other text
FENCED_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page, language):
    return [text for name, text in FENCED_BLOCK.findall(page.read_text()) if name == language]


def commands(group=cli, path=()):
    for name in group.list_commands(click.Context(group)):
        command = group.get_command(click.Context(group), name)
        yield (*path, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A folder with the examples. All tests share it, since the build cache knows a file by its path."""
    folder = tmp_path_factory.mktemp("clone")
    shutil.copytree(ROOT / "examples", folder / "examples")
    return folder


def apart(arguments):
    """`exec` takes charge of all the descendants of its process."""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
    done = subprocess.run(
        [sys.executable, "-m", "fragprobe", *arguments], env=environment, capture_output=True, text=True
    )
    return SimpleNamespace(exit_code=done.returncode, output=done.stdout + done.stderr)


@pytest.fixture
def shell(run, clone, toolchain, monkeypatch, capfd):
    """Run one line and return what it printed. It must exit 0, unless its comment says otherwise."""
    monkeypatch.chdir(clone)

    def execute(line):
        if any(re.search(pattern, line) for pattern in NOT_RUN):
            for path in re.findall(r"\b(?:scripts|tests)/[\w/.-]+", line):
                assert (ROOT / path).exists(), line
            return None
        program, *words = shlex.split(line, comments=True)
        if program == "cd":
            os.chdir(*words)
            return ""
        assert program == "fragprobe", f"{line} is neither run nor listed in NOT_RUN"
        arguments, target = (words[:-2], words[-1]) if ">" in words else (words, None)
        result = apart(arguments) if "exec" in arguments else run(*arguments)
        printed = capfd.readouterr().out + result.output  # a program under `run` has the real stdout
        stated = re.search(r"#.*exits (\d)", line)
        assert result.exit_code == (int(stated[1]) if stated else 0), f"{line}\n{printed}"
        assert printed or "-o" in arguments, f"{line} printed nothing"
        if target:
            Path(target).write_text(result.stdout)
        return printed

    return execute


def is_excerpt(shown, printed):
    """A line of dots stands for any lines. The evidence depends on the machine, so only its label counts."""
    pattern = ""
    for line in filter(str.strip, shown.splitlines()):
        if line.strip() == "...":
            pattern += r"(.*\n)*?"
        elif line.startswith("Evidence"):
            pattern += r"Evidence.*\n"
        else:
            pattern += re.escape(line) + r"\n"
    lines = [line.rstrip() + "\n" for line in printed.splitlines() if line.strip()]
    return re.fullmatch(pattern, "".join(lines)) is not None


def test_an_excerpt_has_whole_lines_in_order_and_marks_its_gaps():
    printed = "one\ntwo\n\nthree\n"
    assert is_excerpt("one\n...\nthree", printed)
    assert not any(is_excerpt(shown, printed) for shown in ("one\nthree", "...\ntwo\none\n...", "on\n..."))


@each_page
def test_the_examples_run_and_print_what_the_page_shows(page, shell):
    """An `sh` block has commands, and a `console` block has them after a $, each with its output."""
    for language, block in FENCED_BLOCK.findall(page.read_text()):
        block = block.replace("\\\n", "")
        if language == "sh":
            for line in block.splitlines():
                shell(line)
        elif language == "text":
            for line in block.splitlines():
                if line.startswith(PROGRAMS):
                    shell(line)
        elif language == "console":
            for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
                printed = shell(line)
                assert not shown or is_excerpt(shown, printed), f"{line}\n{printed}"
        elif language == "toml":
            Path("shown.toml").write_text(block)
            shell("fragprobe check --config shown.toml")
        elif language == "python":
            exec(block, namespace := {})
            for test in [value for name, value in namespace.items() if name.startswith("test_")]:
                test()


@each_page
def test_the_commands_within_sentences_run(page, shell):
    prose = FENCED_BLOCK.sub("", page.read_text())
    for span in re.findall(r"`([^`]+)`", prose):
        line = " ".join(span.split())
        is_a_name = tuple(line.split()[1:]) in commands()
        if line.startswith(PROGRAMS) and not is_a_name:
            shell(line)
    assert not re.search(r"^ {4,}fragprobe ", prose, re.MULTILINE), "No test runs an indented block."


@each_page
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"`[^`\n]*`", "", page.read_text())
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\((docs/[\w-]+\.md)\)", PAGES[0].read_text(), re.MULTILINE)
    assert sorted(ROOT / name for name in listed) == PAGES[1:]


def test_the_files_that_the_architecture_names_exist():
    folders = [ROOT, ROOT / "fragprobe", ROOT / "fragprobe/kernel", ROOT / "fragprobe/catalog"]
    paths = re.findall(r"`([\w/-]+(?:\.py|/))`", (ROOT / "docs/architecture.md").read_text())
    assert paths
    assert [path for path in paths if not any((folder / path).exists() for folder in folders)] == []


def test_the_walkthrough_shows_the_config_file_that_it_runs():
    (shown,) = blocks(ROOT / "docs/walkthrough.md", "toml")
    assert shown in (ROOT / "examples/trace/fragprobe.toml").read_text()


def test_the_readme_picture_is_what_the_command_draws(run):
    drawn = run("map", "mma.m16n8k16", "--operand=all", "--format=svg", "--source=atlas", "--arch=sm_80")
    assert drawn.stdout == (ROOT / "docs/product.svg").read_text()


@pytest.mark.parametrize("path", [(), *commands()], ids=" ".join)
def test_each_help_has_examples_that_work(path, run, shell):
    os.chdir(
        {("run",): "examples/run", ("trace",): "examples/trace", ("exec",): "examples/exec"}.get(
            path, "examples/ci"
        )
    )
    for name in ("before.json", "after.json"):
        run("snapshot", "wmma.m16n16k16.c.f32@sm_80", "--source=atlas", "-o", name)
    examples = re.findall(r"^ +(fragprobe .*)", run(*path, "--help").stdout.replace("\\\n", ""), re.MULTILINE)
    assert examples
    for example in examples:
        shell(example)


@pytest.mark.parametrize("path", [(), ("smem",)])
def test_each_command_has_a_whole_summary_on_one_line(path, run):
    _, listing = run(*path, "--help").stdout.split("Show this message and exit.")
    rows = [line for line in listing.splitlines() if line.startswith(" ")]
    assert [row.split()[0] for row in rows] == [each[-1] for each in commands() if each[:-1] == path]
    assert "..." not in listing


def test_the_help_groups_the_commands_by_task(run):
    assert re.search(r"Run a kernel on the CPU:\n  run .*\n  trace .*\n  exec .*\n\n", run("--help").stdout)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("map mma.m16n8k16.a.b", "mma.m16n8k16.a.bf16"),
        ("where mma.m16n8k16.a.f16@sm_8", "mma.m16n8k16.a.f16@sm_86"),
        ("check --arch h1", "h100"),
        ("smem load ldmatrix.m8n8.x4.t", "ldmatrix.m8n8.x4.trans.b16"),
    ],
)
def test_the_shell_completes_fragments_and_architectures(typed, offered):
    env = {"_FRAGPROBE_COMPLETE": "bash_complete", "COMP_WORDS": f"fragprobe {typed}"}
    env |= {"COMP_CWORD": str(len(typed.split())), "PYTHONPATH": ":".join(sys.path)}
    done = subprocess.run([sys.executable, "-m", "fragprobe"], env=env, capture_output=True, text=True)
    assert f"plain,{offered}" in done.stdout.split()
