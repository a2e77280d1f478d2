"""Special registers, and instructions that move data between lanes."""

from collections.abc import Callable

import numpy as np

from fragprobe.sass.errors import Unsupported
from fragprobe.sass.listing import Instruction
from fragprobe.sass.machine import WARP, Machine
from fragprobe.sass.opcodes import opcode
from fragprobe.sass.spaces import SHARED, SPACE_BITS
from fragprobe.sass.values import Array, Value, constant, derived, join, signed

SPECIAL: dict[str, Callable[[Machine], Array]] = {
    "SR_TID.X": lambda m: m.thread,
    "SR_CTAID.X": lambda m: m.block,
    "SR_LANEID": lambda m: m.lane,
    "SR_EQMASK": lambda m: 1 << m.lane,
    "SR_LTMASK": lambda m: (1 << m.lane) - 1,
    "SR_LEMASK": lambda m: (2 << m.lane) - 1,
    "SR_GTMASK": lambda m: -(2 << m.lane),
    "SR_GEMASK": lambda m: -(1 << m.lane),
    "SR_VIRTID": lambda m: m.thread // WARP << 8,  # holds %warpid, which a GPU may number otherwise
    "SR_SWINHI": lambda m: constant(SHARED << SPACE_BITS - 32).bits,
}
# Launches have one dimension, and no clusters.
ALWAYS_ZERO = ("SR_TID.Y", "SR_TID.Z", "SR_CTAID.Y", "SR_CTAID.Z", "SR_CgaCtaId")


@opcode("S2R S2UR", "", "vs")
def read_special(m: Machine, i: Instruction) -> None:
    d, register = i.values
    if register.name not in SPECIAL and register.name not in ALWAYS_ZERO:
        raise Unsupported("unknown special register")
    m.write(d, Value(SPECIAL[register.name](m)) if register.name in SPECIAL else constant(0))


@opcode("CS2R", "32?", "vv")
def clear(m: Machine, i: Instruction) -> None:
    m.write(i.values[0], m.read(i.values[1], 64), 32 if i.modifiers else 64)


def from_lanes(m: Machine, value: Value, lanes: Array) -> Value:
    """What another lane of each thread's warp holds. Undefined if that lane is not taking part."""
    source = (np.arange(m.count) & -WARP) + lanes.astype(np.int64)
    value = value.map(lambda x: m.each(x)[source])
    return value if m.everyone else value.undefine(~m.active[source])


@opcode("MOVM", "16 MT88", "vv", effect=True)
def transpose(m: Machine, i: Instruction) -> None:
    m.write(i.values[0], transposed(m, m.read(i.values[1])))


def transposed(m: Machine, value: Value) -> Value:
    """An 8 x 8 matrix of 16-bit elements, with a row in each four lanes."""
    row, column = m.lane // 4, m.lane % 4 * 2
    halves = (from_lanes(m, value, (column + k) * 4 + row // 2) for k in range(2))
    low, high = (half.map(lambda x: x >> row % 2 * 16 & 0xFFFF) for half in halves)
    return join(low, high, 16)


@opcode("SHFL", "IDX|UP|DOWN|BFLY", "pvvvv", effect=True)
def shuffle(m: Machine, i: Instruction) -> None:
    value, index, limits = map(m.read, i.values[1:])
    index, clamp, segment = index.field(0, 5), limits.field(0, 5), limits.field(8, 5)
    lane, step, fixed = (x.view(np.int64) for x in (m.lane, index.bits, segment.bits))
    bound = lane & fixed | clamp.bits.view(np.int64) & ~fixed
    mode = i.modifiers[0]
    source = {
        "IDX": lane & fixed | step & ~fixed,
        "UP": lane - step,
        "DOWN": lane + step,
        "BFLY": lane ^ step,
    }[mode]
    inside = source >= bound if mode == "UP" else source <= bound
    m.write(i.values[0], from_lanes(m, value, np.where(inside, source, lane)).spoil(index, clamp, segment))
    m.write(i.predicates[0], derived(inside, index, clamp, segment))


# Each reduction of words, with a number that changes nothing.
REDUCTIONS: dict[str, tuple[np.ufunc, int]] = {
    "SUM": (np.add, 0),
    "MIN": (np.minimum, 1 << 32),
    "MAX": (np.maximum, -1 << 32),
    "AND": (np.bitwise_and, -1),
    "OR": (np.bitwise_or, 0),
    "XOR": (np.bitwise_xor, 0),
}


@opcode("REDUX CREDUX", "SUM|MIN|MAX|OR|XOR? S32?", "vv", effect=True)
def reduce_lanes(m: Machine, i: Instruction) -> None:
    a = m.read(i.values[1])
    operation, neutral = REDUCTIONS[next((name for name in i.modifiers if name in REDUCTIONS), "AND")]
    numbers = signed(a.bits, 32) if "S32" in i.modifiers else a.bits.view(np.int64)
    result = operation.reduce(np.where(m.active, numbers, neutral).reshape(-1, WARP), axis=1)
    m.write(i.values[0], derived(result.repeat(WARP)).undefine(m.ballot(m.active & (a.undefined != 0)) != 0))


@opcode("VOTE VOTEU", "ALL|ANY|EQ", "v?pp", effect=True)
def vote(m: Machine, i: Instruction) -> None:
    ayes = m.read(i.predicates[1]).map(lambda x: m.ballot(m.active & (x != 0)))
    everyone, anyone = ayes.bits == m.ballot(m.active), ayes.bits != 0
    outcome = {"ALL": everyone, "ANY": anyone, "EQ": everyone | ~anyone}[i.modifiers[0]]
    m.write(i.predicates[0], derived(outcome, ayes))
    if i.values:
        m.write(i.values[0], ayes)


@opcode("MATCH", "ANY", "vv", effect=True)
def match(m: Machine, i: Instruction) -> None:
    bits = m.require(m.read(i.values[1]), "a match")
    m.write(i.values[0], Value(m.peers(bits) & m.ballot(m.active)))


@opcode("R2UR", "", "vv")
def to_uniform(m: Machine, i: Instruction) -> None:
    """Compilers do this only with a value on which the active lanes agree."""
    m.write(i.values[0], m.read(i.values[1]))
