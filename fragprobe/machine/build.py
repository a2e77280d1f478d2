"""Compile the core: `python -m fragprobe.machine.build`, which installing fragprobe also does.

The modules of `core` are joined into one, so that the C compiler sees all of it at once. Records become
structs, constants become numbers, and each function becomes a C function that runs without the GIL.
"""

import argparse
import ast
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

from fragprobe.ir.codes import WARP
from fragprobe.machine import c
from fragprobe.machine.compiler import compiler_command, missing_requirement
from fragprobe.machine.variants import CORE, VARIANTS, file_name, source_digest, usable_variant

_C_NUMBERS = {
    **{f"u{bits}": f"uint{bits}_t" for bits in (8, 16, 32, 64)},
    **{f"i{bits}": f"int{bits}_t" for bits in (8, 16, 32)},
    "int": "int64_t",
    "bool": "bint",
    "f32": "float",
    "float": "double",
    "None": "void",
    "Any": "void*",
}
_DIRECTIVES = "language_level=3, cdivision=True, infer_types=True, boundscheck=False, wraparound=False"
# Results must not depend on the variant, so the compiler may not fuse a multiply and an add.
_FLAGS = "-O3 -fno-strict-aliasing -fwrapv -ffp-contract=off -U_FORTIFY_SOURCE -w"
_FLAGS += " -fno-math-errno -fno-trapping-math"  # nothing reads either, and both keep loops from vectors
_PRAGMA = "INDEPENDENT_LANES"
"""A macro of `native.h`. Cython cannot write a pragma, so it writes a call, which then loses its `();`."""
_ALWAYS_INLINE = "inline __attribute__((always_inline))"


def c_type(annotation: str) -> str:
    if annotation in _C_NUMBERS:
        return _C_NUMBERS[annotation]
    return f"{annotation}*" if annotation in c.RECORDS else f"{c_type(c.item_of(annotation))}*"


def _is_type(text: str) -> bool:
    return text in _C_NUMBERS or text in c.POINTERS or text in c.RECORDS or text.startswith("Pointer[")


def _truth_values(function: ast.FunctionDef) -> Iterator[str]:
    """The variables that hold one. Cython infers every other type."""
    for node in ast.walk(function):
        match node:
            case ast.Assign(
                [ast.Name(name)], ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()) | ast.Constant(bool())
            ):
                yield name


class _Translator(ast.NodeTransformer):
    """Of one module. What Python's syntax cannot say stands in a name, which is written out as it is."""

    def __init__(self, module: ModuleType) -> None:
        self._names = vars(module)
        self._prefix = module.__name__.rpartition(".")[2]

    def function(self, node: ast.FunctionDef) -> str:
        parameters = ", ".join(f"{self._type(each.annotation)} {each.arg}" for each in node.args.args)
        head = f"{self._type(node.returns)} {self._own(node.name)}({parameters}) noexcept nogil"
        body = [
            each
            for each in node.body
            if not isinstance(getattr(each, "value", None), ast.Constant) or not isinstance(each, ast.Expr)
        ]
        if not body:
            return f'cdef extern from "native.h":\n    {head}'
        declared = [each for each in ast.walk(node) if isinstance(each, ast.AnnAssign)]
        known = {each.arg for each in node.args.args} | {ast.unparse(each.target) for each in declared}
        lines = list(dict.fromkeys(map(self._declaration, declared)))
        lines += [f"cdef bint {name}" for name in dict.fromkeys(_truth_values(node)) if name not in known]
        lines += ast.unparse(ast.Module([self.visit(each) for each in body], [])).splitlines()
        if self._prefix == "entries" and not node.name.startswith("_"):
            return self._entry(node, head, lines)
        inline = "inline " if node.decorator_list else ""
        return f"cdef {inline}{head}:\n    " + "\n    ".join(lines)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        if node.value is None or ast.unparse(node.value) == "ON_STACK":
            return ast.Pass()
        return ast.Assign([node.target], self.visit(node.value), lineno=0)

    def visit_For(self, node: ast.For) -> ast.AST | list[ast.AST]:
        if ast.unparse(node.iter) != "each_lane()":
            return self.generic_visit(node)
        node.iter = ast.Name(f"range({WARP})")
        return [ast.Expr(ast.Name(f"{_PRAGMA}()")), self.generic_visit(node)]

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = ast.unparse(node.func)
        if name == "size_of":
            return ast.Name(f"sizeof({ast.unparse(node.args[0])})")
        if _is_type(name):
            return ast.Name(f"(<{c_type(name)}>({ast.unparse(self.visit(node.args[0]))}))")
        return self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        """Cython warns of a constant index below zero, though for a pointer it means what it does in C."""
        self.generic_visit(node)
        if ast.unparse(node.slice).startswith("(-"):
            node.slice = ast.Name(f"<int64_t>{ast.unparse(node.slice)}")
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        value = self._names.get(node.id)
        if isinstance(value, int | float):
            return self.visit_Constant(ast.Constant(value + 0))
        return ast.Name(self._own(node.id)) if callable(value) else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        owner = self._names.get(node.value.id) if isinstance(node.value, ast.Name) else None
        if isinstance(owner, type) and issubclass(owner, int):
            return ast.Constant(int(getattr(owner, node.attr)))
        return self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        """Cython takes a number of more than 31 bits for a Python object, unless it has a suffix."""
        value = node.value
        if not isinstance(value, int) or -(2**31) <= value < 2**31:
            return ast.Name(f"({value})") if isinstance(value, int | float) and value < 0 else node
        return ast.Name(f"({value}{'U' if 0 < value < 2**32 else 'LL' if value < 2**63 else 'ULL'})")

    def _own(self, name: str) -> str:
        return f"{self._prefix}{name}" if name.startswith("_") else name

    def _type(self, annotation: ast.expr | None) -> str:
        assert annotation, "the core annotates every parameter and result"
        return c_type(ast.unparse(annotation))

    def _declaration(self, node: ast.AnnAssign) -> str:
        match node.annotation:
            case ast.Subscript(ast.Name("Annotated"), ast.Tuple([pointer, length])):
                count = int(eval(ast.unparse(length), self._names))
                return f"cdef {self._type(pointer)[:-1]} {ast.unparse(node.target)}[{count}]"
        return f"cdef {self._type(node.annotation)} {ast.unparse(node.target)}"

    def _entry(self, node: ast.FunctionDef, head: str, lines: Sequence[str]) -> str:
        """Python passes a pointer as a number."""
        names = [each.arg for each in node.args.args]
        casts = ", ".join(f"<{self._type(each.annotation)}>{each.arg}" for each in node.args.args)
        assignment = "" if ast.unparse(node.returns or node) == "None" else "result = <int64_t>"
        call = f"{assignment}entry_{node.name}({casts})"
        return "\n".join(
            [
                f"cdef {head.replace(f' {node.name}(', f' entry_{node.name}(')}:\n    "
                + "\n    ".join(lines),
                f"def {node.name}({', '.join(f'int64_t {name}' for name in names)}):",
                f"    cdef int64_t result = 0\n    with nogil:\n        {call}\n    return result",
            ]
        )


def _structs() -> Iterator[str]:
    """One that is held in place comes before its holder."""
    yield from (f"cdef struct {name}" for name in c.RECORDS)
    done: set[str] = set()

    def define(name: str) -> Iterator[str]:
        if name not in done:
            done.add(name)
            fields, size = c.layout(c.RECORDS[name])
            for each in fields.values():
                yield from define(each.kind) if each.length and each.kind in c.RECORDS else ()
            yield f"cdef struct {name}:"
            for each in fields.values():
                kind = c_type(each.kind)
                yield (
                    f"    {kind[:-1]} {each.name}[{each.length}]"
                    if each.length
                    else f"    {kind} {each.name}"
                )
            yield "    int64_t aligned[0]"
            yield f"assert sizeof({name}) == {size}"

    for name in list(c.RECORDS):
        yield from define(name)


def joined_source() -> str:
    paths = sorted(path for path in CORE.glob("*.py") if path.stem != "__init__")
    modules = {path: import_module(f"fragprobe.machine.core.{path.stem}") for path in paths}
    declared, defined = [f'cdef extern from "native.h":\n    void {_PRAGMA}() noexcept nogil'], list[str]()
    for path, module in modules.items():
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.FunctionDef) and node.name not in ("inlined", "size_of", "each_lane"):
                text = _Translator(module).function(node)
                (declared if text.startswith("cdef extern") else defined).append(text)
    prelude = [f"# cython: {_DIRECTIVES}", "from libc.stdint cimport *", f"DIGEST = {source_digest()!r}"]
    return "\n".join([*prelude, *_structs(), *declared, *defined]) + "\n"


def build(folder: Path, variants: Sequence[str], flags: Sequence[str] = ()) -> list[Path]:
    """Write an extension module for each variant. Raises `subprocess.CalledProcessError` or `OSError`."""
    with TemporaryDirectory() as scratch:
        source = Path(scratch, "_core.pyx")
        source.write_text(joined_source())
        subprocess.run([sys.executable, "-m", "cython", source.name], cwd=scratch, check=True)
        translated = source.with_suffix(".c")
        translated.write_text(translated.read_text().replace(f"{_PRAGMA}();", _PRAGMA))
        command = [*compiler_command(), *_FLAGS.split(), f"-I{CORE}", f"-DCYTHON_INLINE={_ALWAYS_INLINE}"]

        def compile_variant(name: str) -> Path:
            output, built = folder / file_name(name), Path(scratch, name)
            options = [*VARIANTS[name].flags, *flags]
            subprocess.run([*command, *options, translated, "-o", built, "-lm"], check=True)
            output.unlink(missing_ok=True)  # a running process may have it mapped
            shutil.copy(built, output)
            return output

        with ThreadPoolExecutor() as pool:
            return list(pool.map(compile_variant, variants))


def main() -> Any:
    parser = argparse.ArgumentParser(description="Compile the core for this processor.")
    parser.add_argument(
        "--flags", default="", help="more for the C compiler, as in --flags='-g -fsanitize=address'"
    )
    parser.add_argument("--folder", type=Path, default=CORE.parent, help="where to put it")
    parser.add_argument("--variant", choices=VARIANTS, default=usable_variant())
    parser.add_argument("--show", action="store_true", help="print the joined source instead")
    options = parser.parse_args()
    if options.show:
        return print(joined_source())
    if missing := missing_requirement():
        return f"Building the core needs {missing}."
    options.folder.mkdir(parents=True, exist_ok=True)
    try:
        return print(*build(options.folder, [options.variant], shlex.split(options.flags)))
    except subprocess.CalledProcessError as error:
        return error.returncode


if __name__ == "__main__":
    sys.exit(main())
