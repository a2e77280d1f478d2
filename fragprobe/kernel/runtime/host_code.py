"""The files of code that the program's process has loaded, and the source lines of its call stacks."""

import mmap
import os
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import dropwhile, groupby, takewhile
from typing import NamedTuple

from fragprobe import hooks
from fragprobe.hooks.literals import INSTALLED
from fragprobe.kernel.build import stand_in
from fragprobe.kernel.build.executable import Executable
from fragprobe.kernel.build.libraries import is_replaced, plain_name
from fragprobe.kernel.images.elf import Elf
from fragprobe.ptx.errors import Site, SourceLine, Stack
from fragprobe.toolchain import process
from fragprobe.toolchain.nvcc import CUDA_DIR

_MAPPING = re.compile(r"^([0-9a-f]+)-([0-9a-f]+) ..(.). ([0-9a-f]+) \S+ \d+ +(/.*)$", re.MULTILINE)
_CUDA_NAME = re.compile(rb"(?<=\0)(?:__)?cu(?:da|blas|rand)?[A-Z]\w+")
_AT_A_FIXED_ADDRESS = 2
"""An ELF file's type."""
_IS_PYTHON = 1 << 63
"""The mark of a word in a stack that holds the number of a Python file and a line. See python.cpp."""
_INTERPRETER = re.compile(r"/(?:lib)?python[\d.]*[dt]*(?:\.so[\d.]*)?$")


class RuntimeCall(NamedTuple):
    """Where a call stack enters the stand-in."""

    function: str
    returns: Sequence[int]
    """The addresses to which its result goes, innermost first."""
    file: str | None
    """That made the call, if it has lines."""


class _Loaded(NamedTuple):
    code: range
    executable: Executable
    cuda_names: frozenset[str]
    has_lines: bool

    @property
    def is_stand_in(self) -> bool:
        return os.path.basename(self.executable.path) == stand_in.FILE_NAME


class _Frame(NamedTuple):
    depth: int
    """In the stack. An inlined function shares that of its caller."""
    function: str
    line: SourceLine | None


class HostCode:
    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._loaded: dict[tuple[str, int], _Loaded] = {}
        self._frames: dict[int, list[tuple[str, SourceLine | None]]] = {}
        self._program = ""
        self._python_files = [""]

    @property
    def cuda_names(self) -> frozenset[str]:
        """The functions that it is linked to."""
        return frozenset().union(*(each.cuda_names for each in self._loaded.values()))

    @property
    def program(self) -> Executable:
        files = (each.executable for each in self._loaded.values())
        return next((each for each in files if each.path == self._program), Executable(self._program))

    def refresh(self) -> None:
        """While the process lives. What it has unloaded is kept, for the stacks that were taken before."""
        with suppress(OSError), open(f"/proc/{self._pid}/maps", errors="surrogateescape") as file:
            self._program = os.readlink(f"/proc/{self._pid}/exe")
            first_pages = {}
            for start, end, may_run, offset, path in _MAPPING.findall(file.read()):
                if not int(offset, 16):
                    first_pages[path] = int(start, 16)
                if may_run == "x" and path in first_pages and (path, first_pages[path]) not in self._loaded:
                    code = range(int(start, 16), int(end, 16))
                    self._loaded[path, first_pages[path]] = _read(path, first_pages[path], code)

    def notice(self, addresses: Sequence[int]) -> None:
        """Of a stack that may be asked about once the process has ended."""
        if not all(self._at(each) for each in addresses if 0 < each < _IS_PYTHON):
            self.refresh()

    def number_python_file(self, path: str) -> int:
        """0 if its lines are not worth showing, as those of installed packages and of our hooks are."""
        if not path.endswith(".py") or INSTALLED.search(path) or path.startswith(hooks.FOLDER):
            return 0
        self._python_files.append(os.path.join(os.readlink(f"/proc/{self._pid}/cwd"), path))
        return len(self._python_files) - 1

    def python_lines(self, addresses: Sequence[int]) -> Stack:
        words = (divmod(each - _IS_PYTHON, 1 << 32) for each in addresses if each >= _IS_PYTHON)
        return tuple(SourceLine(self._python_files[file], line) for file, line in words)

    def own_code_at(self, address: int) -> Executable | None:
        """The program, or a library that uses CUDA."""
        found = self._at(address)
        is_own = found and (found.cuda_names or found.executable.path == self._program)
        return found.executable if found and is_own else None

    def caller(self, addresses: Sequence[int]) -> str:
        """The file whose code has called the stand-in."""
        self.notice(addresses)
        files = filter(None, map(self._at, addresses))
        ours_first = dropwhile(lambda each: not each.is_stand_in, files)  # a sanitizer wraps `backtrace`
        return next((each.executable.path for each in ours_first if not each.is_stand_in), self._program)

    def site(self, role: str, addresses: Sequence[int], kernel: str = "") -> Site:
        """The host function of a `kernel`, which nvcc generates, is left out."""
        frames = list(self._frames_of(addresses))
        stubs = " ".join(each.function for each in frames if "__device_stub_" in each.function)
        lines = (
            line
            for _, function, line in frames
            if line and os.path.isfile(line.file) and function != kernel and not _is_of_stub(function, stubs)
        )
        return Site(role, (*lines, *self.python_lines(addresses)))

    def runtime_call(self, addresses: Sequence[int]) -> RuntimeCall:
        frames = list(self._frames_of(addresses))
        ours = list(takewhile(lambda each: each and each.is_stand_in, map(self._at, addresses)))
        if not ours or not re.match(r"_*cu", name := frames[len(ours) - 1].function):
            return RuntimeCall("A CUDA call", (), None)
        files = (frame.line and frame.line.file for frame in frames[len(ours) :])
        # That header only wraps the calls in templates.
        file = next((file for file in files if os.path.basename(file or "") != "cuda_runtime.h"), None)
        return RuntimeCall(plain_name(name), addresses[len(ours) :], file)

    def _at(self, address: int) -> _Loaded | None:
        return next((each for each in reversed(self._loaded.values()) if address in each.code), None)

    def _frames_of(self, addresses: Sequence[int]) -> Iterator[_Frame]:
        self.notice(addresses)
        unknown = [each for each in addresses if each and each not in self._frames]
        for loaded, group in groupby(unknown, self._at):
            own = list(group)
            is_telling = loaded and (loaded.has_lines or loaded.is_stand_in)
            found = _look_up(loaded.executable, own) if loaded and is_telling else []
            self._frames |= dict(zip(own, found, strict=False))
        for depth, address in enumerate(filter(None, addresses)):
            yield from (_Frame(depth, *each) for each in self._frames.get(address) or [("", None)])


def _is_of_stub(function: str, stubs: str) -> bool:
    """A stub's name holds that of its kernel's host function."""
    return "__device_stub_" in function or (function.startswith("_Z") and function in stubs)


def _read(path: str, start: int, code: range) -> _Loaded:
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            offset = 0 if data[16] == _AT_A_FIXED_ADDRESS else start
            elf = Elf(data)
            names = [] if is_replaced(path) else _CUDA_NAME.findall(elf.contents(".dynstr"))
            has_lines = ".debug_line" in elf.sections and not _INTERPRETER.search(path)
    except (OSError, ValueError, IndexError, struct.error):  # it has been deleted, or has no sections
        offset, names, has_lines = start, [], False
    cuda_names = frozenset(plain_name(each.decode()) for each in names)
    return _Loaded(code, Executable(path, offset), cuda_names, has_lines)


def _look_up(executable: Executable, returns: Sequence[int]) -> list[list[tuple[str, SourceLine | None]]]:
    """For each address, its function and line, and then those of each call that it was inlined at."""
    calls = [hex(address - executable.offset - 1) for address in returns]  # a return address follows its call
    command = ["addr2line", "--addresses", "--functions", "--inlines", "--exe", executable.path, *calls]
    found = []
    for text in re.split(r"(?m)^0x[0-9a-f]+\n", process.run(command).stdout)[1:]:
        output = text.splitlines()
        found.append(
            [(function, _line(place)) for function, place in zip(output[::2], output[1::2], strict=False)]
        )
    return found


def _line(place: str) -> SourceLine | None:
    file, _, line = place.partition(" (discriminator")[0].rpartition(":")
    has_line = line.isdecimal() and int(line) > 0 and not file.startswith(str(CUDA_DIR))
    return SourceLine(file, int(line)) if has_line else None
