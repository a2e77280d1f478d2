"""What a program mentions but never uses need not link."""

import platform
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("programs") / "bindings.cu"

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86-64 machine code")


def place(name):
    lines = SOURCE.read_text().splitlines()
    return f"{SOURCE}:{next(number for number, line in enumerate(lines, 1) if line.endswith(f'LINE {name}'))}"


@pytest.fixture
def trace(run, toolchain):
    return lambda *more: run("trace", SOURCE, "--tensor=Y:f32[1]", "--expect=Y = np.full(1, 7)", *more)


def test_a_program_runs_beside_bindings_that_it_never_calls(run_program):
    result = run_program(SOURCE, "--", "nothing")
    assert (result.exit_code, result.printed) == (0, "started\n"), result.stderr
    assert f"{place('registrar')}: A static initializer calls library::Registrar::Registrar," in result.stderr


def test_a_trace_has_the_variables_that_were_initialized_before_the_bindings(trace):
    result = trace("--call=launch(Y)", "--nvcc-option=-O2")
    assert result.exit_code == 0, result.output


def test_an_initializer_is_not_skipped_if_other_code_needs_its_variables(trace):
    result = trace("--call=launch_later(Y)", "-DNEEDED")
    assert result.exit_code == 2
    assert f"{place('registrar')}: undefined reference to `library::Registrar::Registrar(" in result.stderr
    assert "other code needs later" in result.stderr


@pytest.mark.parametrize(
    ("what", "name"),
    [
        ("function", "library::data(void*)"),
        ("c_function", "c_function"),
        ("variable", "library::variable"),
        ("table", "c_table"),
        ("virtual", "library::Base::size()"),
        ("thread", "TLS init function for library::per_thread"),
        ("callback", "c_callback"),
    ],
)
def test_a_use_of_what_is_not_defined_names_it(run_program, what, name):
    result = run_program(SOURCE, "--", what)
    assert result.exit_code == 2
    assert f"undefined reference to `{name}', which the program" in result.stderr
    if what not in ("thread", "callback"):
        assert result.stderr.startswith(f"Error: {place(what)}: ")


def test_a_program_still_needs_its_main(run_program, tmp_path):
    (tmp_path / "part.c").write_text("int helper(void); int part(void) { return helper(); }\n")
    result = run_program(tmp_path / "part.c")
    assert result.exit_code == 2 and "does not link" in result.stderr and "`main'" in result.stderr
