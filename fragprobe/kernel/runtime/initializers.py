"""Whether the rest of a program depends on a static initializer that cannot be finished.

It does if a variable that the unfinished part could set is also named by other code. Both sides are read from
the machine code. The program is not position-independent, so its instructions show each address.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from fragprobe.findings.demangle import signature
from fragprobe.kernel.build.executable import Executable, Symbol

_ADDRESS = re.compile(r"\b(?:0x)?([0-9a-f]{6,8})\b")
_CALL = re.compile(r"(?:\w+ )?(?:call|jmp) ")
_DIRECT_JUMP = re.compile(r"(?:\w+ )?j\w+ +([0-9a-f]+) <(?!.*@plt)")
# What follows a jump through a table is taken to be its cases.
_NEVER_FALLS_THROUGH = re.compile(r"(?:\w+ )?(?:ret|ud2|jmp +[0-9a-f]+ <)")
_WRITABLE_SECTIONS = (".bss", ".data")
# What the compiler adds to every file, and the variables of shared libraries, such as stdout.
_NO_STATE = re.compile(r"__dso_handle|_ZStL8__ioinit|DW\.ref\.|.*@")
# The functions of cuda/runtime/program/unlinked.cpp between which the initializer's frames lie.
_BORDERS = ("_ZN9fragprobe8unlinked", "_ZN9fragprobeL10initialize")


class _Mention(NamedTuple):
    address: int
    symbol: Symbol | None
    kind: str
    """call, access (a load or a store) or address."""


def obstacle_to_skipping(executable: Executable, stack: Sequence[int]) -> str | None:
    """`stack` is that of the call of an undefined function."""
    if not executable.is_x86_64:
        return "fragprobe can judge that only on x86-64"
    frames = [(symbol, address) for address in stack if (symbol := executable.symbol_at(address - 1))]
    borders = [depth for depth, (symbol, _) in enumerate(frames) if symbol.name.startswith(_BORDERS)]
    if len(borders) < 2 or not (callers := frames[borders[0] + 1 : borders[1]]):
        return "its call stack cannot be read"
    code = _Code(executable)
    unfinished = [each for function, address in callers for each in code.from_call(function, address)]
    unfinished += code.mentions_in(code.reach(unfinished, only_calls=True))
    # Other code is whatever the initializer does not lead to, and all that this leads to in turn.
    initializer, _ = callers[-1]
    own = {initializer} | code.reach(code.mentions_in([initializer]))
    others = code.mentions_in(code.functions - own)
    others += code.mentions_in(code.reach(others))
    if shared := _variables(unfinished) & _variables(others):
        return f"other code needs {signature(min(shared).name)}"
    return None


class _Code:
    """What each function mentions, in the order of its instructions."""

    def __init__(self, executable: Executable) -> None:
        self._mentions: dict[Symbol, list[_Mention]] = defaultdict(list)
        self._onward: dict[int, list[int]] = {}
        """Where each instruction leads, leaving out the function that it calls."""
        for (address, text), (following, _) in pairwise(executable.instructions()):
            jump = _DIRECT_JUMP.match(text)
            self._onward[address] = [int(jump[1], 16)] if jump else []
            if not _NEVER_FALLS_THROUGH.match(text):
                self._onward[address].append(following)
            function = executable.symbol_at(address)
            if function and not function.name.startswith(_BORDERS):  # every stub leads there
                kind = "call" if _CALL.match(text) else "access" if "PTR" in text else "address"
                symbols = [executable.symbol_at(int(number, 16)) for number in _ADDRESS.findall(text)]
                self._mentions[function] += (
                    _Mention(address, symbol, kind) for symbol in symbols if symbol != function
                )
        self.functions = set(self._mentions)

    def mentions_in(self, functions: Iterable[Symbol]) -> list[_Mention]:
        return [mention for function in functions for mention in self._mentions[function]]

    def from_call(self, function: Symbol, return_address: int) -> list[_Mention]:
        """The addresses that a call is given, such as that of the object to construct, and all after it."""
        before = [each for each in self._mentions[function] if each.address < return_address]
        # The call itself is not among them if it is indirect.
        arguments = takewhile(lambda each: each.kind != "call", reversed(before[:-1]))
        given = [each for each in (*arguments, *before[-1:]) if each.kind == "address"]
        later = self._addresses_from(return_address)
        return given + [each for each in self.mentions_in(self.functions) if each.address in later]

    def _addresses_from(self, start: int) -> set[int]:
        """By control flow, since an optimiser puts earlier statements' rare paths at the end."""
        reached: set[int] = set()
        waiting = [start]
        while waiting:
            if (address := waiting.pop()) not in reached:
                reached.add(address)
                waiting += self._onward.get(address, ())
        return reached

    def reach(self, start: Iterable[_Mention], only_calls: bool = False) -> set[Symbol]:
        """The functions that these lead to, by calling them or by taking their address."""
        reached: set[Symbol] = set()
        waiting = list(start)
        while waiting:
            _, symbol, kind = waiting.pop()
            if symbol in self.functions and symbol not in reached and (kind == "call" or not only_calls):
                reached.add(symbol)
                waiting += self._mentions[symbol]
        return reached


def _variables(mentions: Iterable[_Mention]) -> set[Symbol]:
    writable = {symbol for _, symbol, _ in mentions if symbol and symbol.section in _WRITABLE_SECTIONS}
    return {symbol for symbol in writable if not _NO_STATE.match(symbol.name)}
