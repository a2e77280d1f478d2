"""Loads and stores."""

from collections.abc import Iterator
from operator import itemgetter

import numpy as np

from fragprobe.sass.errors import Unsupported
from fragprobe.sass.listing import FILES, Instruction, Operand
from fragprobe.sass.machine import WARP, Machine
from fragprobe.sass.opcodes import opcode
from fragprobe.sass.spaces import LOCAL, SHARED, SPACE_BITS, Space
from fragprobe.sass.values import DEFINED, Array, Value, add, constant, multiply, ones
from fragprobe.sass.warp import from_lanes, transposed

SIZES = {"U8": 1, "S8": 1, "U16": 2, "S16": 2, "64": 8, "128": 16, "256": 32}
SIZE = "U8|S8|U16|S16|64|128?"
# Cache policies and scopes change nothing when instructions run one at a time.
CACHE = "EF|EL|LU|EU|NA? LTC64B|LTC128B|LTC256B?"
ORDER = "CONSTANT|STRONG|MMIO? CTA|SM|GPU|SYS? PRIVATE?"
WINDOWS = {"LDL": LOCAL, "STL": LOCAL, "LDS": SHARED, "STS": SHARED, "LDSM": SHARED, "STSM": SHARED}
SCALES = {"X4": 4, "X8": 8, "X16": 16}


def _size(i: Instruction) -> int:
    return next((SIZES[name] for name in i.modifiers if name in SIZES), 4)


def address_of(m: Machine, i: Instruction, operand: Operand) -> Value:
    """The generic address that a memory operand names."""
    window = WINDOWS.get(i.name.partition(".")[0])
    address = constant(operand.number)
    for term in operand.terms:
        if term.suffix not in ("", "U32", "64", *SCALES):
            raise Unsupported("unknown address modifier")
        # Before sm_80, the listing does not mark a register pair.
        wide = not window and (term.suffix in ("", "64") or term.number >= FILES["UR"])
        value = m.read(term.plain(), 64 if wide else 32)
        if term.suffix in SCALES:
            value = multiply(value, constant(SCALES[term.suffix]))
        address = add(address, value)
    return add(address.sign_extend(32), constant(window << SPACE_BITS)) if window else address


def _locate(m: Machine, address: Value, size: int, active: Array) -> Iterator[tuple[Space, Array, Array]]:
    """Each space that is addressed, with the threads that do so and their checked offsets."""
    bits = m.require(address, "an address", active)
    # An address just short of a space counts as a negative offset into it.
    numbers = (bits + (1 << SPACE_BITS - 1)) >> SPACE_BITS
    offsets = (bits - (numbers << SPACE_BITS)).view(np.int64)
    while np.count_nonzero(active):
        number = int(numbers[active.argmax()])
        group = active & (numbers == number)
        if number not in m.memory.spaces:
            m.fail(f"stray address {int(bits[group.argmax()]):#x}", group)
        space = m.memory.spaces[number]
        checks = {
            "address out of range": ~space.holds(offsets, size),
            "misaligned address": offsets & size - 1,
        }
        for problem, wrong in checks.items():
            if np.count_nonzero(threads := group & (wrong != 0)):
                where = f"offset {offsets[threads.argmax()]} of {space.name}, which has {space.size}"
                m.fail(f"{problem}: {size} bytes at {where}", threads)
        yield space, group, offsets[group]
        active = active & ~group


def load_words(m: Machine, address: Value, size: int, active: Array) -> list[Value]:
    bits, undefined = np.zeros((2, -(-size // 4), m.count), np.uint64)
    for space, threads, offsets in _locate(m, address, size, active):
        for word in range(len(bits)):
            bits[word, threads], undefined[word, threads] = space.load(
                threads, offsets + 4 * word, min(size, 4)
            )
    return [Value(b, u if np.count_nonzero(u) else DEFINED) for b, u in zip(bits, undefined, strict=True)]


def store_words(m: Machine, address: Value, size: int, active: Array, words: list[Value]) -> None:
    for space, threads, offsets in _locate(m, address, size, active):
        for word, value in enumerate(words):
            if space.known is None:
                m.require(value.field(0, 8 * min(size, 4)), "global memory", threads)
            space.store(threads, offsets + 4 * word, min(size, 4), value.map(m.each).map(itemgetter(threads)))


def _write_loaded(m: Machine, i: Instruction, words: list[Value]) -> None:
    for word, value in enumerate(words):
        extend = "S8" in i.modifiers or "S16" in i.modifiers
        m.write(i.values[0].next(word), value.sign_extend(8 * _size(i)) if extend else value)


@opcode("LD LDG", f"E {CACHE} {SIZE} {ORDER}", "vm")
@opcode("LDL", f"LU? {SIZE}", "vm")
@opcode("LDS", f"U? {SIZE}", "vm")
def load(m: Machine, i: Instruction) -> None:
    _write_loaded(m, i, load_words(m, address_of(m, i, i.values[1]), _size(i), m.active))


@opcode("ST STG", f"E {CACHE} {SIZE} {ORDER}", "mv", effect=True)
@opcode("STL STS", SIZE, "mv", effect=True)
def store(m: Machine, i: Instruction) -> None:
    target, source = i.values
    words = [m.read(source.next(word)) for word in range(-(-_size(i) // 4))]
    store_words(m, address_of(m, i, target), _size(i), m.active, words)


@opcode("LDC LDCU", SIZE, "vv")
def load_constant(m: Machine, i: Instruction) -> None:
    size = _size(i)
    _write_loaded(m, i, [m.read_constant(i.values[1].next(w), min(size, 4)) for w in range(-(-size // 4))])


def _matrix_addresses(m: Machine, i: Instruction, operand: Operand) -> list[Value]:
    """For each 8 x 8 matrix, where each lane's word is. Lane 8k + r points at row r of matrix k."""
    rows, count = address_of(m, i, operand), int(i.modifiers[2]) if i.modifiers[2:] else 1
    if (absent := m.active & (m.ballot(m.active) != ones(WARP))).any():
        m.fail("a matrix load or store needs the whole warp", absent)
    list(_locate(m, rows, 16, m.active & (m.lane < 8 * count)))  # rows have to be whole and aligned
    return [add(from_lanes(m, rows, 8 * k + m.lane // 4), Value(m.lane % 4 * 4)) for k in range(count)]


@opcode("LDSM", "16 M88|MT88 2|4?", "vm", effect=True)
def load_matrices(m: Machine, i: Instruction) -> None:
    words = [load_words(m, address, 4, m.active)[0] for address in _matrix_addresses(m, i, i.values[1])]
    _write_loaded(m, i, [transposed(m, word) if "MT88" in i.modifiers else word for word in words])


@opcode("STSM", "16 M88|MT88 2|4?", "mv", effect=True)
def store_matrices(m: Machine, i: Instruction) -> None:
    for k, address in enumerate(_matrix_addresses(m, i, i.values[0])):
        word = m.read(i.values[1].next(k))
        store_words(m, address, 4, m.active, [transposed(m, word) if "MT88" in i.modifiers else word])
