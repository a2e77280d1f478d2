"""Run the suites of `suites/` as a user would: with pytest under exec, in another Python than ours.

A test of a suite must pass, unless its name starts with `test_faulty`. Then its docstring says how it must
fail: "KIND at MARK", where MARK ends the line of the suite that the message must start with, and then any
further lines, each of which the message must hold. The KIND `error` stands for exit code 3.
"""

import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from toolkits import lacking

SUITES = Path(__file__).with_name("suites")


@pytest.fixture(scope="session")
def clients_python():
    """That of a virtual environment with the packages of tests/hooks/requirements.txt."""
    return os.environ.get("CLIENTS_PYTHON") or lacking("CLIENTS_PYTHON is not set")


@pytest.fixture
def under_exec(toolchain, tmp_path):
    """Runs a command in an empty folder, with caches of its own."""

    def run(*words, arch="H100", options=(), **variables):
        caches = ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "CUPY_CACHE_DIR")
        own = {name: str(tmp_path / name.lower()) for name in caches}
        command = [
            sys.executable,
            "-m",
            "fragprobe",
            "exec",
            "--arch",
            arch,
            *options,
            "--",
            *map(str, words),
        ]
        return subprocess.run(
            command,
            cwd=tmp_path,
            env=os.environ | own | variables,
            capture_output=True,
            text=True,
            timeout=900,
        )

    return run


@pytest.fixture
def check_suite(under_exec, tmp_path):
    def check(python, name, *arguments, **settings):
        suite = Path(shutil.copy(SUITES / f"suite_{name}.py", tmp_path))
        done = under_exec(python, "-m", "pytest", suite.name, "--junitxml=tests.xml", *arguments, **settings)
        assert (tmp_path / "tests.xml").exists(), done.stdout + done.stderr
        cases = list(ElementTree.parse(tmp_path / "tests.xml").iter("testcase"))
        assert cases, done.stdout + done.stderr
        expected = [_check_case(case, suite) for case in cases]
        kinds = set(filter(None, expected))
        assert done.returncode == (3 if kinds == {"error"} else int(bool(kinds))), done.stdout + done.stderr
        return done

    return check


def _check_case(case, suite):
    """Returns the kind of its fault, if it has one."""
    name, problems = case.get("name"), [each for each in case if each.tag in ("failure", "error", "skipped")]
    message = "\n".join(each.text or each.get("message") for each in problems)
    if not name.startswith("test_faulty"):
        assert not problems, f"{name}: {message}"
        return None
    text = suite.read_text()
    (function,) = (each for each in ast.parse(text).body if getattr(each, "name", "") == name.split("[")[0])
    first, *fragments = filter(None, ast.get_docstring(function).splitlines())
    kind, mark = first.split(" at ")
    (line,) = (n for n, each in enumerate(text.splitlines(), 1) if re.search(rf"(#|//) {mark}$", each))
    assert re.match(rf"{'Error:' if kind == 'error' else 'FAIL'} {suite.name}:{line}: ", message), (
        name,
        message,
    )
    assert kind == "error" or re.search(rf"^  {kind}\b", message, re.MULTILINE), (name, message)
    assert [each for each in fragments if each not in message] == [], (name, message)
    return kind


@pytest.fixture
def check_on_the_card(gpu, tmp_path):
    """The right tests of a suite pass with no fragprobe too."""

    def check(name, *modules):
        for module in modules:
            pytest.importorskip(module)
        suite = Path(shutil.copy(SUITES / f"suite_{name}.py", tmp_path))
        command = [sys.executable, "-m", "pytest", suite.name, "-k", "not faulty and not only_here"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=500)
        assert done.returncode == 0, done.stdout + done.stderr

    return check
