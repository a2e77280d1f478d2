"""What each kernel needs of a multiprocessor, as its cubin says.

NVIDIA does not document these records. The tests compare what we read with what ptxas and nvlink print.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from fragprobe.kernel.images.elf import Elf

_RECORD = struct.Struct("<BBH")
_HAS_BYTES = 4
_FRAME_SIZE, _STACK_SIZE, _REGISTERS, _BARRIERS, _CHANGES_REGISTERS = 0x11, 0x12, 0x2F, 0x4C, 0x54
_UNKNOWN = 0xFFFF_FFFF
"""The size of the stack, if there is recursion."""
_BARRIERS_IN_FLAGS = 20
"""Before CUDA 13, their number lies in the flags of the kernel's code, from this bit on."""
_RESERVED_SHARED, _FIRST_THAT_COUNTS_IT = 1024, 90


class Resources(NamedTuple):
    registers: int
    """For each thread."""
    shared: int
    """Bytes of static shared memory."""
    local: int
    """Bytes of each thread's stack."""
    barriers: int
    has_setmaxnreg: bool
    """Not if ptxas has ignored it."""


def read_resources(cubin: bytes, arch_number: int) -> dict[str, Resources]:
    """By the functions' mangled names."""
    elf = Elf(cubin)
    names, numbers = elf.symbol_names(), dict[tuple[str, int], int]()
    for attribute, _, data in _records(elf.contents(".nv.info")):
        if attribute in (_FRAME_SIZE, _STACK_SIZE, _REGISTERS):
            symbol, value = struct.unpack("<2I", data)
            if value != _UNKNOWN:
                numbers[names[symbol], attribute] = value
    reserved = _RESERVED_SHARED if arch_number >= _FIRST_THAT_COUNTS_IT else 0
    found = {}
    for name in (name for name, attribute in numbers if attribute == _REGISTERS):
        own = {attribute: value for attribute, value, _ in _records(elf.contents(f".nv.info.{name}"))}
        code, shared = elf.sections.get(f".text.{name}"), elf.sections.get(f".nv.shared.{name}")
        found[name] = Resources(
            numbers[name, _REGISTERS],
            max(0, shared.size - reserved) if shared else 0,
            numbers.get((name, _STACK_SIZE)) or numbers.get((name, _FRAME_SIZE), 0),
            own.get(_BARRIERS, code.flags >> _BARRIERS_IN_FLAGS & 0x7F if code else 0),
            _CHANGES_REGISTERS in own,
        )
    return found


def _records(data: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Each attribute, with its number or its bytes."""
    start = 0
    while start < len(data):
        form, attribute, value = _RECORD.unpack_from(data, start)
        start += _RECORD.size
        size = value if form == _HAS_BYTES else 0
        yield attribute, value, data[start : start + size]
        start += size
