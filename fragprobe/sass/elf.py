"""Read what a launch needs from a cubin: sections, symbols, relocations and kernel attributes."""

import struct
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from fragprobe.sass.errors import EmulationError

NOBITS = 8  # the type of a section that has a size and no contents

# Keys of the records in the .nv.info sections.
PARAMETER_BANK, STACK_SIZE, PARAMETER, LARGE_PARAMETER = 0x0A, 0x12, 0x17, 0x45


class Section(NamedTuple):
    name: str
    data: bytes
    size: int


class Symbol(NamedTuple):
    name: str
    section: Section  # nameless for a symbol that the driver provides
    offset: int
    size: int


class Relocation(NamedTuple):
    offset: int
    kind: int
    symbol: Symbol
    addend: int


def _string(table: bytes, offset: int) -> str:
    return table[offset : table.index(0, offset)].decode()


class Cubin:
    def __init__(self, image: bytes) -> None:
        try:
            start, count, names = struct.unpack_from("<40xQ12xHH", image)
            headers = [struct.unpack_from("<II16xQQ", image, start + 64 * i) for i in range(count)]
            strings = image[headers[names][2] :]
            self._by_index = [
                Section(_string(strings, name), b"" if kind == NOBITS else image[at : at + size], size)
                for name, kind, at, size in headers
            ]
        except (struct.error, IndexError, ValueError, OverflowError):
            raise EmulationError("the cubin is truncated, or is not an ELF file") from None
        self.sections = {section.name: section for section in self._by_index}

    def data(self, section: str) -> bytes:
        return self.sections[section].data if section in self.sections else b""

    def size(self, section: str) -> int:
        return self.sections[section].size if section in self.sections else 0

    @cached_property
    def symbols(self) -> list[Symbol]:
        strings = self.data(".strtab")
        return [
            Symbol(_string(strings, name), self._by_index[section], offset, size)
            for name, section, offset, size in struct.iter_unpack("<I2xHQQ", self.data(".symtab"))
        ]

    def relocations(self, section: str) -> Iterator[Relocation]:
        for offset, kind, symbol in struct.iter_unpack("<QII", self.data(".rel" + section)):
            yield Relocation(offset, kind, self.symbols[symbol], 0)
        for offset, kind, symbol, addend in struct.iter_unpack("<QIIq", self.data(".rela" + section)):
            yield Relocation(offset, kind, self.symbols[symbol], addend)

    def parameters(self, kernel: str) -> list[tuple[int, int]]:
        """The offset in constant bank 0 and the size of each parameter, in order."""
        base, found = 0, []
        for key, record in self._attributes(f".nv.info.{kernel}"):
            if key == PARAMETER_BANK:
                (base,) = struct.unpack_from("<4xH", record)
            elif key in (PARAMETER, LARGE_PARAMETER):
                offset, size = struct.unpack("<6xHI", record)
                found.append((offset, size >> 18 if key == PARAMETER else size & 0xFFFF))
        return [(base + offset, size) for offset, size in sorted(found)]

    @cached_property
    def stack_sizes(self) -> dict[str, int]:
        """Bytes of local memory for each kernel, or -1 if the compiler does not know."""
        records = (struct.unpack("<Ii", r) for key, r in self._attributes(".nv.info") if key == STACK_SIZE)
        return {self.symbols[symbol].name: size for symbol, size in records}

    def _attributes(self, section: str) -> Iterator[tuple[int, bytes]]:
        data, at = self.data(section), 0
        while at < len(data):
            form, key, size = struct.unpack_from("<BBH", data, at)
            at += 4
            if form == 4:  # the other forms keep their value in the header
                yield key, data[at : at + size]
                at += size
