"""Build the library that stands in for CUDA's runtime, driver and libraries, from cuda/runtime.

It defines every function that their headers declare, so a program always loads, and only the call of one that
we lack stops it.
"""

import os
import platform
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from fragprobe.errors import CannotMeasure
from fragprobe.kernel.build.toolkit import Toolkit
from fragprobe.toolchain import build_cache, cache, process
from fragprobe.toolchain.nvcc import CUDA_DIR, require_memory

FILE_NAME = "libcuda.so.1"
"""With the driver's name, it is also what a program gets that opens the driver."""
_SOURCES = CUDA_DIR / "runtime"
_DECLARED = re.compile(rb"API\s+(_*cu\w+)\s*\(|\b(cu\w+_v\d)\b")
_PER_THREAD = re.compile(rb"API_PT(SZ|DS)\((\w+)\)")
_FLAGS = ("-std=c++17", "-w", "-fno-exceptions", "-fno-threadsafe-statics", "-pthread", "-Wl,-Bsymbolic")
# Each puts the function's name and the return address on the stack. See cuda/runtime/entry.cpp.
_STUBS = {
    "x86_64": "lea 1f(%rip), %rax; push %rax; .cfi_adjust_cfa_offset 8; call fragprobe_enter@PLT; "
    "pop %rcx; .cfi_adjust_cfa_offset -8; ret",
    "aarch64": "adr x9, 1f; stp x9, x30, [sp, -16]!; .cfi_adjust_cfa_offset 16; .cfi_rel_offset x30, 8; "
    "bl fragprobe_enter; ldp x9, x30, [sp], 16; .cfi_adjust_cfa_offset -16; .cfi_restore x30; ret",
}


class Library(NamedTuple):
    name: str
    """As after -l."""
    headers: tuple[str, ...]
    fixed_version: int | None = None
    """Of its file, if that is not the toolkit's."""

    def file_name(self, toolkit: Toolkit) -> str:
        return f"lib{self.name}.so.{self.fixed_version or toolkit.major}"

    def header_files(self, toolkit: Toolkit) -> list[str]:
        return list(filter(None, map(toolkit.header, self.headers)))

    def functions(self, toolkit: Toolkit) -> set[str]:
        text = b"".join(Path(each).read_bytes() for each in self.header_files(toolkit))
        names = {first or second for first, second in _DECLARED.findall(text)}
        names |= {name + b"_pt" + suffix.lower() for suffix, name in _PER_THREAD.findall(text)}
        always = {"cudaProfilerStart", "cudaProfilerStop"} if self.name == "cudart" else set()
        return {name.decode() for name in names} | always


DRIVER = Library("cuda", ("cuda.h", "cudaProfiler.h", "cudaGL.h"), 1)
LIBRARIES = (
    DRIVER,
    Library("cudart", ("cuda_runtime_api.h", "cuda_gl_interop.h", "crt/host_runtime.h")),
    Library("cublas", ("cublas_api.h", "cublas.h", "cublasXt.h")),
    Library("cublasLt", ("cublasLt.h",)),
    Library("curand", ("curand.h",), 10),
)


def identity(toolkit: Toolkit) -> str:
    headers = [path for library in LIBRARIES for path in library.header_files(toolkit)]
    sources = [*_SOURCES.glob("*.cpp"), *_SOURCES.glob("*.h"), Path(__file__)]
    return cache.key("stand-in", platform.libc_ver()[1], toolkit.version, cache.stamp(*headers, *sources))


def build(toolkit: Toolkit, folder: Path, compilers: Sequence[str] = ()) -> Path:
    """`compilers` are those that the user has named for host code."""
    output, key = folder / FILE_NAME, identity(toolkit)
    if files := build_cache.get(key):
        output.write_bytes(files[FILE_NAME])
    else:
        whole = "".join(f'#include "{part}"\n' for part in sorted(_SOURCES.glob("*.cpp")))
        functions = set().union(*(library.functions(toolkit) for library in LIBRARIES))
        sources = {"stand-in.cpp": whole, "stubs.s": _assembly(functions, _stub())}
        _link(output, FILE_NAME, sources, [*_FLAGS, f"-I{toolkit.headers}", "-ldl"], compilers)
        build_cache.put(key, {FILE_NAME: output.read_bytes()})
    (folder / "libcuda.so").symlink_to(FILE_NAME)
    return output


def build_front(library: Library, toolkit: Toolkit, output: Path) -> None:
    """A library with the name and the symbols of a real one, to link to.

    When it is loaded, they are the stand-in's.
    """
    versioned = [] if library is DRIVER else [f"-Wl,--default-symver,--filter={FILE_NAME}"]
    sources = {"front.s": _assembly(library.functions(toolkit) | _registrations(library), "ret")}
    _link(output, library.file_name(toolkit), sources, ["-nostdlib", *versioned], ())


def _registrations(library: Library) -> set[str]:
    """What nvcc's own code calls, which its headers do not all mark."""
    text = "".join((_SOURCES / name).read_text() for name in ("modules.cpp", "launches.cpp"))
    return set(re.findall(r"\b__cuda\w+", text)) if library.name == "cudart" else set()


def _stub() -> str:
    if platform.machine() not in _STUBS:
        raise CannotMeasure(
            f"fragprobe runs programs on {' and '.join(_STUBS)}, not on {platform.machine()}."
        )
    return _STUBS[platform.machine()]


def _assembly(functions: Iterable[str], body: str) -> str:
    """They are weak, so that one which cuda/runtime defines gives way."""
    definitions = (
        f".balign 4; .weak {name}; .type {name}, %function; {name}: .cfi_startproc; {body}; .cfi_endproc; "
        f'.size {name}, . - {name}; 1: .asciz "{name}"\n'
        for name in sorted(functions)
    )
    return f'.text\n{"".join(definitions)}.section .note.GNU-stack, "", %progbits\n'


def _link(
    output: Path, name: str, sources: dict[str, str], flags: Sequence[str], compilers: Sequence[str]
) -> None:
    """Not through nvcc, which would add the user's options from the environment."""
    files = [output.with_name(each) for each in sources]
    for file, text in zip(files, sources.values(), strict=True):
        file.write_bytes(os.fsencode(text))
    options = ["-shared", "-fPIC", f"-Wl,--as-needed,-soname={name}", *map(str, files), *flags]
    done = process.run([_compiler(compilers), *options, "-o", str(output)], str(output.parent))
    for file in files:
        file.unlink()
    if done.returncode:
        require_memory(done.stderr)
        raise CannotMeasure(f"Cannot compile fragprobe's CUDA runtime.\n{done.stderr.strip()}")


def _compiler(named: Sequence[str]) -> str:
    """nvcc takes a host compiler's folder for its name too."""
    choices = [*reversed(named), os.environ.get("NVCC_CCBIN", ""), "g++"]
    for choice in filter(None, choices):
        if found := shutil.which(os.path.join(choice, "g++") if os.path.isdir(choice) else choice):
            return found
    raise CannotMeasure("nvcc has no working host compiler. Install g++, or name one in NVCC_CCBIN.")
