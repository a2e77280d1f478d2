"""The symbols and the host's machine code in a program or a shared library, as objdump shows them."""

import re
from bisect import bisect_right
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from fragprobe.toolchain import process

_SYMBOL = re.compile(r"^([0-9a-f]+) .{7} (\S+)\t([0-9a-f]+) +(?:\.hidden )?(\S+)$", re.MULTILINE)
_INSTRUCTION = re.compile(r"^ *([0-9a-f]+):\t(.*)", re.MULTILINE)
_WINDOW = 1024  # bytes


class Symbol(NamedTuple):
    start: int
    size: int
    name: str
    section: str


class Instruction(NamedTuple):
    address: int
    text: str
    """In Intel's syntax, with the destination first."""


class Executable:
    def __init__(self, path: str, offset: int = 0) -> None:
        """A process has loaded it `offset` bytes from where it was linked.

        Addresses are the process's, but for those within an instruction's text.
        """
        self.path, self.offset = path, offset
        self._from_address: dict[int, tuple[str, int]] = {}

    @cached_property
    def is_x86_64(self) -> bool:
        return "x86-64" in self._objdump("--file-headers")

    @cached_property
    def symbols(self) -> list[Symbol]:
        """Those that have a size, by address."""
        found = _SYMBOL.findall(self._objdump("--syms"))
        every = (
            Symbol(int(start, 16) + self.offset, int(size, 16), name, section)
            for start, section, size, name in found
        )
        return sorted(symbol for symbol in every if symbol.size)

    def symbol_at(self, address: int) -> Symbol | None:
        index = bisect_right(self.symbols, address, key=lambda symbol: symbol.start) - 1
        symbol = self.symbols[index] if index >= 0 else None
        return symbol if symbol and address < symbol.start + symbol.size else None

    def instruction_at(self, address: int) -> tuple[str, int] | None:
        """Its text, and the address of the next."""
        if address not in self._from_address:
            start = address - self.offset
            window = self.instructions(f"--start-address={start}", f"--stop-address={start + _WINDOW}")
            for instruction, following in pairwise(window):
                if following.address < address + _WINDOW - 16:  # the window may cut the last ones
                    self._from_address[instruction.address] = instruction.text, following.address
        return self._from_address.get(address)

    def instructions(self, *limits: str) -> list[Instruction]:
        text = self._objdump("--disassemble", "-Mintel", "--no-show-raw-insn", *limits)
        return [
            Instruction(int(address, 16) + self.offset, line.strip())
            for address, line in _INSTRUCTION.findall(text)
        ]

    def _objdump(self, *options: str) -> str:
        return process.run(["objdump", *options, self.path]).stdout
