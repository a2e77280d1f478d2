from pathlib import Path

import pytest


@pytest.fixture
def programs():
    return Path(__file__).with_name("programs")


@pytest.fixture
def run_program(run, toolchain, capfd):
    """`fragprobe run`. The result's `printed` is the program's own output."""

    def run_it(*arguments):
        result = run("run", *arguments)
        result.printed = capfd.readouterr().out
        return result

    return run_it


@pytest.fixture
def line_of(programs):
    """The number of the line of a program that ends with a comment."""

    def find(name, comment):
        lines = (programs / name).read_text().splitlines()
        (number,) = (number for number, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))
        return number

    return find
