"""The sections and symbols of a 64-bit ELF file."""

import mmap
import struct
from typing import NamedTuple

MAGIC = b"\x7fELF"
HEADER_SIZE = 64
_HEADER = struct.Struct("<32x2Q6x5H")
_SECTION = struct.Struct("<I4xQ8x2QI20x")
_SYMBOL = struct.Struct("<I20x")
_ELSEWHERE = 0xFFFF
"""With very many sections, the first one's header holds their number."""


class Section(NamedTuple):
    flags: int
    start: int
    size: int
    link: int


def file_size(header: bytes) -> int:
    """Of a cubin, which ends with one of its two tables."""
    segments, sections, segment_size, segment_count, section_size, section_count, _ = _HEADER.unpack(header)
    return int(max(segments + segment_size * segment_count, sections + section_size * section_count))


class Elf:
    def __init__(self, data: bytes | mmap.mmap) -> None:
        """Raises `struct.error` or `IndexError` if it is damaged."""
        self._data = data
        _, start, _, _, _, count, names = _HEADER.unpack_from(data)
        first = Section(*_SECTION.unpack_from(data, start)[1:])
        table = [
            _SECTION.unpack_from(data, start + _SECTION.size * number)
            for number in range(count or first.size)
        ]
        self._in_order = [Section(*fields) for _, *fields in table]
        strings = self._in_order[first.link if names == _ELSEWHERE else names]
        self.sections = {
            self._string(strings, name): section
            for (name, *_), section in zip(table, self._in_order, strict=True)
        }

    def contents(self, name: str) -> bytes:
        """Empty if it has no such section."""
        section = self.sections.get(name)
        return self._data[section.start : section.start + section.size] if section else b""

    def symbol_names(self) -> list[str]:
        strings = self._in_order[self.sections[".symtab"].link]
        return [self._string(strings, name) for (name,) in _SYMBOL.iter_unpack(self.contents(".symtab"))]

    def _string(self, strings: Section, offset: int) -> str:
        start = strings.start + offset
        return self._data[start : self._data.find(b"\0", start)].decode(errors="replace")
