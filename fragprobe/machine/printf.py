"""Device printf. Like the driver, it leaves each conversion to the host's C library."""

import ctypes
import re
import struct
from collections.abc import Callable
from functools import cache
from itertools import count, takewhile
from typing import Any

from fragprobe.ptx.errors import NotImplementedPtx
from fragprobe.ptx.types import round_up

_CONVERSION = re.compile(rb"(%[-+ #0]*(?:\*|\d*)(?:\.(?:\*|\d*))?(?:hh|h|ll|l|z|j|t)?.?)", re.DOTALL)
_LONGEST_FIELD = 1 << 16

Read = Callable[[int, int], bytes]
"""Gives so many bytes from a generic address."""


def read_string(read: Read, address: int) -> bytes:
    if not address:
        return b"(null)"
    return b"".join(takewhile(b"\0".__ne__, (read(each, 1) for each in count(address))))


def formatted(read: Read, template: bytes, buffer: int) -> tuple[bytes, int]:
    """One thread's text, and what printf returns to it: the number of arguments."""
    arguments = _Arguments(read, buffer)
    pieces = _CONVERSION.split(template)
    pieces[1::2] = [_convert(each, arguments) for each in pieces[1::2]]
    return b"".join(pieces), arguments.count


class _Arguments:
    """The caller packs them into a buffer, each aligned to its size."""

    def __init__(self, read: Read, buffer: int) -> None:
        self.read, self._buffer = read, buffer
        self._offset = self.count = 0

    def take(self, letter: str) -> Any:
        size = struct.calcsize(letter)
        start = round_up(self._offset, size)
        self._offset, self.count = start + size, self.count + 1
        return struct.unpack(letter, self.read((self._buffer + start) % 2**64, size))[0]


def _convert(conversion: bytes, arguments: _Arguments) -> bytes:
    """Such as %5.2f."""
    letter = conversion[-1:]
    if conversion == b"%%":
        return b"%"
    stars = [arguments.take("i") for _ in range(conversion.count(b"*"))]
    value: object
    if letter in b"fFeEgGaA":
        value = ctypes.c_double(arguments.take("d"))
    elif letter == b"s" and b"l" not in conversion:
        value = read_string(arguments.read, arguments.take("Q"))
    elif letter == b"p" or (letter in b"diouxX" and re.search(rb"[lzjt]", conversion)):
        value = ctypes.c_int64(arguments.take("q"))
    elif letter in b"diouxXc":
        value = arguments.take("i")
    else:
        raise NotImplementedPtx(
            f"fragprobe does not implement printf's {conversion.decode(errors='replace')!r}."
        )
    buffer = ctypes.create_string_buffer(_LONGEST_FIELD)
    length = _c_library().snprintf(buffer, ctypes.c_size_t(_LONGEST_FIELD), conversion, *stars, value)
    if not 0 <= length < _LONGEST_FIELD:
        raise NotImplementedPtx(
            f"fragprobe's printf writes at most {_LONGEST_FIELD:,} bytes for one conversion."
        )
    return ctypes.string_at(buffer, length)


@cache
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL(None)
