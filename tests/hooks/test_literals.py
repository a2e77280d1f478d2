"""Each test imports a module of a user's, and sees which lines a source made from its strings gets."""

import re
import sys
from importlib import import_module
from pathlib import Path

import pytest

from fragprobe.hooks.literals import with_lines


@pytest.fixture
def place_of_fault(tmp_path, monkeypatch):
    """Gives the file of the line with `fault` in the module's SOURCE, and what that file has at that line."""
    monkeypatch.setenv("FRAGPROBE_FOLDER", str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)

    def place(text, is_asked_by_library=False):
        (tmp_path / "users_module.py").write_text(text)
        source = f"// a library's start\n{import_module('users_module').SOURCE}\n// its end"
        for line in with_lines(source, is_asked_by_library).split("\n"):
            if mark := re.fullmatch(r'#line (\d+) "(.*)"', line):
                number, file = int(mark[1]), Path(mark[2])
            elif "fault" in line:
                assert "fault" in file.read_text().split("\n")[number - 1]
                return file.name if file.suffix == ".py" else file.parent.name
            else:
                number += 1
        raise AssertionError("The source has no fault.")

    yield place
    sys.modules.pop("users_module", None)


@pytest.mark.parametrize(
    "text",
    [
        'SOURCE = """\nint a;\nfault = 1;\n"""',
        'SOURCE = """\\\nint a;\nfault = 1;\n"""',
        'SOURCE = r"""int a;\nputs("\\n");\nfault = 1;"""',
        'SOURCE = (\n    "int a;\\n"\n    "fault = 1;\\n"\n)',
        'SOURCE = f"""\n{"int"} a;\nif (a) {{ fault = {1}; }}\n"""',
        'SOURCE = """\n%s a;\nfault = a %% %d;\n""" % ("int", 2)',
        'SOURCE = """\nint a;\nif (a) {{ fault = {n}; }}\n""".format(n=1)',
        'START = """\nint a;\nint b;\n"""\nSOURCE = START + "fault = 1;"',
    ],
)
def test_a_string_has_the_lines_of_its_file(place_of_fault, text):
    assert place_of_fault(text) == "users_module.py"


@pytest.mark.parametrize(
    "text",
    [
        'SOURCE = "int a;\\nfault = 1;"',
        'SOURCE = """\n#define A \\\n  1\nfault = A;\n"""',
        'TWIN = """\nint a;\nfault = 1;\n"""\nSOURCE = """\nint a;\nfault = 1;\n"""',
        'SOURCE = """\nint a;\n%s\nfault = 1;\n""" % "int b;\\nint c;"',
        'SOURCE = """\nint a;\nint b;\n""" + "fau".lower() + "lt = 1;"',
    ],
    ids=["escape", "joined lines", "two alike", "field of several lines", "after a string"],
)
def test_a_line_in_doubt_is_that_of_a_copy(place_of_fault, text):
    assert place_of_fault(text) == "sources"


@pytest.mark.parametrize(
    ("text", "place"),
    [('SOURCE = "fault = 1;"', "generated"), ('SOURCE = """\nint a;\nfault = 1;\n"""', "users_module.py")],
)
def test_only_a_string_of_several_lines_makes_a_librarys_kernel_the_users(place_of_fault, text, place):
    assert place_of_fault(text, is_asked_by_library=True) == place
