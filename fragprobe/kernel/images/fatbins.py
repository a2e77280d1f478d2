"""Choose the code in a fatbin, a cubin or PTX text that a GPU would run, and find the PTX behind it."""

import re
import struct
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from fragprobe.arch import Arch
from fragprobe.kernel.build.wrappers.assembler import ptx_in
from fragprobe.kernel.images import elf

MAGIC = b"\x50\xed\x55\xba"
HEADER = struct.Struct("<6xHQ")
"""Its own size, and that of what follows."""
_ENTRY = struct.Struct("<H2xIQI8xI8xQ8xQ")
_PTX, _CUBIN = 1, 2
_LZ4, _ZSTD, _SPECIFIC, _OF_A_FAMILY = 1 << 13, 1 << 15, 1 << 20, 1 << 21
_TARGET = re.compile(rb"^\s*\.target\s+(?:sm|compute)_(\d+)([af]?)", re.MULTILINE)
_OLD_CUBIN_FORMAT = 7


class DamagedImage(Exception):
    pass


class OtherArchitecture(Exception):
    """Its message names those that the code was built for."""


class Code(NamedTuple):
    ptx: list[bytes]
    """One text for each module that was linked. Empty if only the cubin has been kept."""
    cubin: bytes | None
    """None if the driver would have to assemble the PTX."""


class _Entry(NamedTuple):
    is_cubin: bool
    target: Arch
    read: Callable[[], bytes]

    def runs_on(self, number: int) -> bool:
        own, suffix, _ = self.target
        if suffix == "a":
            return own == number
        return own <= number and (own // 10 == number // 10 or not (self.is_cubin or suffix))


def choose(image: bytes, number: int) -> Code:
    """As the driver does: the latest cubin that fits, or else the latest PTX."""
    try:
        entries = list(_entries(image))
        fitting = [each for each in entries if each.runs_on(number)]
        if not fitting:
            raise OtherArchitecture(" and ".join(dict.fromkeys(str(each.target) for each in entries)))
        best = max(fitting, key=_rank)
        if not best.is_cubin:
            return Code([best.read().rstrip(b"\0")], None)
        cubin = best.read()
        twins = [each for each in fitting if not each.is_cubin and each.target == best.target]
        return Code(ptx_in(cubin) or [each.read().rstrip(b"\0") for each in twins[:1]], cubin)
    except struct.error:
        raise DamagedImage from None


def of_object(data: bytes) -> bytes:
    """The fatbin of a host object with relocatable device code. Anything else comes back as it is."""
    try:
        return (data.startswith(elf.MAGIC) and elf.Elf(data).contents("__nv_relfatbin")) or data
    except (struct.error, IndexError):
        raise DamagedImage from None


def _rank(entry: _Entry) -> tuple[bool, int, int]:
    return entry.is_cubin, entry.target.number, ("", "f", "a").index(entry.target.suffix)


def _entries(image: bytes) -> Iterator[_Entry]:
    if image.startswith(MAGIC):
        yield from _entries_of_fatbin(image)
    elif image.startswith(elf.MAGIC):
        texts = ptx_in(image)
        suffix = _target_of_ptx(texts[0]).suffix if texts else ""
        (flags,) = struct.unpack_from("<I", image, 48)
        number = flags & 0xFF if image[8] == _OLD_CUBIN_FORMAT else flags >> 8 & 0xFF
        yield _Entry(True, Arch(number, suffix), lambda: image)
    else:
        yield _Entry(False, _target_of_ptx(image), lambda: image)


def _target_of_ptx(text: bytes) -> Arch:
    if not (target := _TARGET.search(text)):
        raise DamagedImage
    return Arch(int(target[1]), target[2].decode())


def _entries_of_fatbin(image: bytes) -> Iterator[_Entry]:
    start, size = HEADER.unpack_from(image)
    end = start + size
    while start < end:
        kind, header_size, size, packed_size, number, flags, whole_size = _ENTRY.unpack_from(image, start)
        if header_size < _ENTRY.size:
            raise DamagedImage
        data = memoryview(image)[start + header_size :][: packed_size or size]
        suffix = "a" if flags & _SPECIFIC else "f" if flags & _OF_A_FAMILY else ""
        if kind in (_PTX, _CUBIN):
            yield _Entry(kind == _CUBIN, Arch(number, suffix), partial(_unpack, data, flags, whole_size))
        start += header_size + size


def _unpack(data: memoryview, flags: int, whole_size: int) -> bytes:
    if not flags & (_LZ4 | _ZSTD):
        return bytes(data)
    import cramjam

    try:
        if flags & _ZSTD:
            return bytes(cramjam.zstd.decompress(data))
        return bytes(cramjam.lz4.decompress_block(data, output_len=whole_size))
    except cramjam.DecompressionError:
        raise DamagedImage from None
