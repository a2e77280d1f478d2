"""Options that reach nvcc through the environment, or through files."""

from pathlib import Path

import pytest

from fragprobe.arch import Arch
from fragprobe.errors import BadInput
from fragprobe.kernel.build.compiler import Compiler
from fragprobe.kernel.build.options import BuildOptions, Flags
from fragprobe.kernel.build.toolkit import find_toolkit
from fragprobe.kernel.images import fatbins
from fragprobe.kernel.images.elf import Elf


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def compiled(toolchain, tmp_path_factory):
    """The object of a C file that holds the string TEXT."""

    def compile_it(*options, include=""):
        Path("main.c").write_text(f"{include}\nconst char *text = TEXT;\n")
        flags = Flags(BuildOptions(nvcc_options=options))
        return (
            Compiler(find_toolkit(toolchain), Arch(80), flags, tmp_path_factory.mktemp("scratch"))
            .compile("main.c")
            .object
        )

    return compile_it


@pytest.mark.parametrize(
    ("variable", "options"),
    [
        ("NVCC_APPEND_FLAGS", "--options-file inner"),
        ("NVCC_PREPEND_FLAGS", "-optf=empty,outer"),
        ("NVCC_APPEND_FLAGS", "-Xcompiler @inner"),
        (None, "--options-file=outer"),
    ],
)
def test_an_edited_file_of_options_builds_again(compiled, monkeypatch, variable, options):
    Path("empty").write_text("-DUNUSED\n")
    Path("outer").write_text("--options-file inner\n")
    if variable:
        monkeypatch.setenv(variable, options)
    for word in ("first", "second"):
        Path("inner").write_text(f"-DWORD={word}_word\n")
        macros = "#define QUOTE(x) #x\n#define EXPAND(x) QUOTE(x)\n#define TEXT EXPAND(WORD)"
        assert f"{word}_word".encode() in compiled(*([] if variable else [options]), include=macros)


@pytest.mark.parametrize(("variable", "form"), [("C_INCLUDE_PATH", "{}:{}"), ("INCLUDES", "-I{} -I{}")])
def test_another_include_path_or_a_new_header_in_it_builds_again(compiled, monkeypatch, variable, form):
    for folder in ("front", "first", "second"):
        Path(folder).mkdir()
    for folder, searched in [("first", "first"), ("second", "second"), ("front", "second")]:
        Path(folder, "text.h").write_text(f'#define TEXT "in {folder}"\n')
        monkeypatch.setenv(variable, form.format("front", searched))
        assert f"in {folder}".encode() in compiled(include="#include <text.h>")


def test_a_target_in_the_environment_gives_way_to_ours(toolchain, monkeypatch, tmp_path):
    monkeypatch.setenv("NVCC_PREPEND_FLAGS", "-gencode arch=compute_75,code=sm_75")
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "-arch=sm_86 -DNAME=kept --gpu-architecture sm_89")
    source = 'extern "C" __global__ void NAME() {}'
    Path("main.cu").write_text(source)
    unit = Compiler(find_toolkit(toolchain), Arch(80), Flags(BuildOptions()), tmp_path).compile("main.cu")
    program = fatbins.choose(Elf(unit.object).contents(".nv_fatbin"), 89).ptx[0].decode()
    _, probe = toolchain.compile_with_ptx(source, Arch(80))
    for ptx in (program, probe):
        assert ptx.count(".target") == 1 and ".target sm_80" in ptx and ".entry kept" in ptx


@pytest.mark.parametrize(("options", "word"), [("-optf options", "-arch=sm_86"), ("-ptx", "-ptx")])
def test_an_option_that_cannot_work_is_refused_with_its_variable(monkeypatch, options, word):
    Path("options").write_text("-arch=sm_86\n")
    monkeypatch.setenv("NVCC_APPEND_FLAGS", options)
    with pytest.raises(BadInput, match=f"Leave {word} out of the options in NVCC_APPEND_FLAGS"):
        Flags(BuildOptions())


def test_a_library_in_the_environment_is_linked_afresh(monkeypatch):
    assert not Flags(BuildOptions()).names_libraries
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "-lmine")
    assert Flags(BuildOptions()).names_libraries
