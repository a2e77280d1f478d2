"""Define what the program mentions but lacks, so that only a use of it stops the program.

Libraries mention many functions that are never called, and so do the Python bindings beside a kernel. The
other end is cuda/runtime/program/unlinked.cpp.
"""

import re
from collections.abc import Sequence

from fragprobe.findings.demangle import signature
from fragprobe.kernel.build import libraries
from fragprobe.toolchain import process
from fragprobe.toolchain.nvcc import CUDA_DIR

VARIABLES_SECTION = "fragprobe_unlinked"
"""It cannot be read or written, so the address of a crash names the variable."""
_ROOM_FOR_ALL, _MOST_ROOM_FOR_ONE = 256 << 20, 16 << 20  # bytes of addresses, since no size is known
_LARGEST_PAGE = 1 << 16
_CALLED = re.compile(r"R_\w+_(?:PLT32|CALL26|JUMP26) +([\w.$]+)")
_THREAD_LOCAL = re.compile(r"R_\w+_(?:GOTTPOFF|TPOFF32|TLS\w+) +([\w.$]+)")
_SUPPORT = f'#include "{CUDA_DIR}/runtime/program/unlinked.cpp"'
_START = """
__attribute__((constructor(102))) static void start(int count, char **arguments, char **environment) {
  fragprobe::start_with_gaps((void *)start, count, arguments, environment);
}"""


def source(names: Sequence[str], objects: Sequence[str]) -> str:
    """C++ that defines the `names`, which the `objects` refer to."""
    relocations = process.run(["objdump", "--reloc", *objects]).stdout
    called, thread_local = set(_CALLED.findall(relocations)), set(_THREAD_LOCAL.findall(relocations))
    of_cuda = [name for name in names if libraries.belongs_to_cuda(name)]
    others = [name for name in names if name not in of_cuda and name not in thread_local]
    functions = [name for name in others if name in called or _is_function(name)]
    lines = [_SUPPORT, _START if len(of_cuda) < len(names) else ""]
    lines += [_function(name, "missing") for name in of_cuda]
    lines += [_function(name, "unlinked") for name in functions]
    lines += _variables([name for name in others if name not in functions])
    for name in sorted(thread_local.intersection(names)):
        # C++ calls this before any use. Without it, nothing could catch a use, so the link fails.
        if (initializer := "_ZTH" + (name[2:] if name.startswith("_Z") else f"{len(name)}{name}")) in called:
            lines += [f'__thread char {_own_name(name)} asm("{name}");', _function(initializer, "unlinked")]
    return "\n".join(lines) + "\n"


def _is_function(name: str) -> bool:
    """Only a C++ name tells. A C function that is reached through a pointer crashes as a variable does."""
    return bool(re.search(r"\)[ \w&]*$", signature(name)))


def _function(name: str, handler: str) -> str:
    own = _own_name(name)
    return f'void {own}() asm("{name}"); void {own}() {{ fragprobe::{handler}("{name}"); }}'


def _own_name(name: str) -> str:
    """A symbol's name may be a keyword of C++, or hold a dot."""
    return f"stub_{name.encode().hex()}"


def _variables(names: Sequence[str]) -> list[str]:
    pages = max(1, min(_MOST_ROOM_FOR_ONE, _ROOM_FOR_ALL // max(1, len(names))) // _LARGEST_PAGE)
    size = pages * _LARGEST_PAGE
    return [
        rf'asm(".pushsection {VARIABLES_SECTION}, \"aw\", %nobits; .balign {_LARGEST_PAGE}; .globl {name}; '
        rf'{name}: .zero {size}; .size {name}, {size}; .popsection");'
        for name in names
    ]
