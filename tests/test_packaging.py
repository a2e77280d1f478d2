"""The wheel holds the whole product, with or without a compiler, and a clone runs however installed."""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path
from zipfile import ZipFile

import pytest
from faults import FRAGPROBE, script
from ptx.handwritten import module_text
from toolkits import import_or_lack

from fragprobe.errors import Unavailable
from fragprobe.machine import loader
from fragprobe.machine.variants import VARIANTS, file_name, source_files

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
LAUNCH = f"""
import fragprobe, numpy
data = numpy.zeros(1, "u4")
fragprobe.launch({module_text("st.global.u32 [%data], 7;")!r}, [data], block=1)
print(data[0], fragprobe.machine.loader.core().__file__)
"""


def files_under(folder):
    found = (path for path in (ROOT / folder).rglob("*") if path.is_file() and path.suffix != ".so")
    return {str(path.relative_to(ROOT)) for path in found if "__pycache__" not in path.parts}


@pytest.fixture
def backend(monkeypatch):
    monkeypatch.chdir(ROOT)
    return import_or_lack("hatchling.build")


@pytest.fixture
def install(backend, tmp_path, monkeypatch):
    """Build a wheel with a script for a compiler, and unpack it where Python then starts. Gives its name."""

    def with_compiler(body):
        monkeypatch.setenv("CC", str(script(tmp_path / "cc", body)))
        name = backend.build_wheel(str(tmp_path))
        with ZipFile(tmp_path / name) as wheel:
            wheel.extractall(tmp_path)
            packed = {each for each in wheel.namelist() if each.startswith("fragprobe/")}
        monkeypatch.chdir(tmp_path)
        sources = files_under("fragprobe") | {f"fragprobe/{each}" for each in files_under("cuda")}
        assert packed >= sources
        return name, packed - sources

    return with_compiler


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True)


def test_the_wheel_holds_every_package_and_kernel_and_a_core_for_each_processor(install, tmp_path):
    name, cores = install('exec cc "$@" -O0')  # which is quicker to build
    assert cores == {f"fragprobe/machine/{file_name(each)}" for each in VARIANTS}
    assert "-linux_" in name
    assert output_of(sys.executable, "-c", LAUNCH).stdout.startswith(f"7 {tmp_path}/fragprobe/machine/_core_")


@pytest.mark.parametrize(
    ("compiler", "lacking"),
    [
        ("exit 127", "a C compiler"),
        (
            'for word; do shift; case $word in -I*) ;; *) set -- "$@" "$word";; esac; done; exec cc "$@"',
            "Python's",
        ),
    ],
)
def test_without_a_compiler_or_headers_only_kernels_do_not_run(install, toolchain, compiler, lacking):
    name, cores = install(compiler)
    assert name.endswith("-none-any.whl") and not cores
    assert output_of(*FRAGPROBE, "map", "mma.m16n8k16.a.f16@sm_80").returncode == 0
    done = output_of(*FRAGPROBE, "run", ROOT / "examples/run/owners.cu", "--arch=sm_80")
    assert done.returncode == 3 and f"Building it needs {lacking}" in " ".join(done.stderr.split())
    tools = json.loads(output_of(*FRAGPROBE, "doctor", "--format=json").stdout)["tools"]
    (core,) = (each for each in tools if each["name"] == "core")
    assert not core["ok"] and f"needs {lacking}" in core["detail"]


def test_a_core_that_does_not_compile_fails_the_build(install):
    with pytest.raises(subprocess.CalledProcessError):
        install('case "$*" in *_core.c*) exit 1;; esac; exec cc "$@"')


def test_the_source_archive_can_build_the_core_and_holds_none(backend, tmp_path):
    with tarfile.open(tmp_path / backend.build_sdist(str(tmp_path))) as archive:
        packed = {name.partition("/")[2] for name in archive.getnames()}
    assert packed >= files_under("fragprobe") | {"hatch_build.py"}
    assert [name for name in packed if name.endswith(".so")] == []


def test_joining_the_core_needs_no_package_and_no_file_that_its_digest_lacks():
    code = "import sys, fragprobe.machine.build as b; b.joined_source(); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-S", "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.stderr == ""
    paths = {ROOT / f"{name.replace('.', '/')}.py" for name in done.stdout.split()}
    others = {path.stem for path in paths - set(source_files()) if path.exists()}
    assert others == {"compiler", "errors", "variants"}


def test_a_core_from_another_source_is_refused(monkeypatch):
    monkeypatch.setattr(loader, "source_digest", lambda: "another")
    with pytest.raises(Unavailable, match="built from another source"):
        loader.core.__wrapped__()


def test_a_damaged_core_is_refused(monkeypatch, tmp_path):
    monkeypatch.setenv("FRAGPROBE_CORE", str(script(tmp_path / "core.so", "")))
    with pytest.raises(Unavailable, match="cannot be loaded"):
        loader.core.__wrapped__()


@pytest.mark.parametrize("command", [("map", "mma.m16n8k16.a.f16@sm_80"), ("--help",)])
def test_neither_a_look_up_nor_the_help_loads_the_engine(command):
    imported = set(output_of(sys.executable, "-X", "importtime", *FRAGPROBE[1:], *command).stderr.split())
    assert "fragprobe.cli" in imported and not imported & {"fragprobe.ir", "fragprobe.machine", "numpy"}


def test_a_clone_measures_with_its_own_kernels(toolchain):
    """In a clone, `python -m` finds the checkout before any installed copy."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [sys.executable, "-m", "fragprobe", "map", "wmma.m16n16k16.c.f32@sm_80", "--source=emulator"]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "emulated on the CPU" in done.stdout
