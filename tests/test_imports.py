"""The import order of docs/architecture.md, read from the source so that lazy imports count too."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fragprobe

ROOT = Path(fragprobe.__file__).parent
ORDER = (
    "errors hooks",
    "files github_log",
    "layout arch",
    "expr toolchain",
    "catalog sass smem",
    "probe",
    "evidence",
    "ptx",
    "ir",
    "machine",
    "findings",
    "kernel",
    "header",
    "plan",
    "check",
    "report",
    "codegen explorer",
    "api cli",
    "__init__ __main__",
)
RANK = {name: rank for rank, names in enumerate(ORDER) for name in names.split()}


def imports(package):
    """Each file of a package, with each name of ours that it imports."""
    for path in [*(ROOT / package).rglob("*.py"), *ROOT.glob(f"{package}.py")]:
        for node in ast.walk(ast.parse(path.read_text())):
            assert package == "hooks" or not getattr(node, "level", 0), f"{path} has a relative import"
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for name in (prefix + alias.name for alias in node.names):
                    if name.startswith("fragprobe.") and name != "fragprobe.__version__":
                        yield path.name, name.removeprefix("fragprobe.")


def test_every_package_has_a_place_in_the_order():
    assert {path.relative_to(ROOT).parts[0].removesuffix(".py") for path in ROOT.rglob("*.py")} == set(RANK)


@pytest.mark.parametrize("package", RANK)
def test_imports_point_only_up_the_table_and_never_along_a_row(package):
    outside = [(file, name) for file, name in imports(package) if name.split(".")[0] != package]
    assert [(file, name) for file, name in outside if RANK[name.split(".")[0]] >= RANK[package]] == []


def test_the_manual_shows_the_same_order():
    page = (ROOT.parent / "docs/architecture.md").read_text()
    first_cells = re.findall(r"^\| (`.*?) \|", page.split("\n## ")[1], re.MULTILINE)
    assert [" ".join(re.findall(r"`(\w+)`", cell)) for cell in first_cells] == list(ORDER[:-1])


def test_the_hooks_need_only_the_standard_library_and_the_oldest_python():
    for path in (ROOT / "hooks").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 9))):
            if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
                names = [node.module] if isinstance(node, ast.ImportFrom) else [a.name for a in node.names]
                assert {name.partition(".")[0] for name in names} <= sys.stdlib_module_names, path


def test_the_emulator_knows_nothing_of_fragments():
    outside = {name.rpartition(".")[0] for _, name in imports("sass") if not name.startswith("sass.")}
    assert outside == set()


def test_probes_and_decoders_never_import_a_formula():
    used = {name.split(".")[1] for _, name in imports("probe") if name.startswith("catalog")}
    assert used == {"fragment", "simt_policy"}
    records = {f"{module}.py" for module in used}
    inner = {name.split(".")[1] for file, name in imports("catalog") if file in records and "catalog" in name}
    assert inner <= used


def test_the_core_is_translated_without_the_packages_that_a_build_lacks():
    code = "from fragprobe.machine.build import joined_source; print(len(joined_source()))"
    ran = subprocess.run([sys.executable, "-S", "-c", code], cwd=ROOT.parent, capture_output=True, text=True)
    assert ran.stderr == ""
    assert int(ran.stdout) > 0
