"""Branches, calls, barriers and traps."""

from fragprobe.sass.errors import Unsupported
from fragprobe.sass.listing import FILES, INSTRUCTION_BYTES, Instruction
from fragprobe.sass.machine import Machine
from fragprobe.sass.opcodes import Jump, Wait, opcode
from fragprobe.sass.spaces import SPACE_BITS
from fragprobe.sass.values import UNDEFINED, Array, Value, add, constant, ones

# Hints on how to bring a warp back together.
CONVERGENCE = "RECONVERGENT|RELIABLE?"


def _label(m: Machine, i: Instruction) -> int:
    if i.values[-1].name not in m.code.labels:
        raise Unsupported("a call out of the kernel's own code")
    return m.code.labels[i.values[-1].name]


def _lanes(m: Machine, i: Instruction) -> Array:
    """The lanes that the first operand names. Without one, the whole warp."""
    return m.require(m.read(i.values[0]) if i.shape[:1] in ("v", "b") else constant(ones(32)), "a branch")


def _also_true(m: Machine, i: Instruction) -> Array:
    """The active threads that also pass the instruction's predicate operand, if it has one."""
    passed = m.require(m.read(i.predicates[0]), "a branch") != 0 if i.predicates else True
    return m.active & passed


@opcode("NOP YIELD ENDCOLLECTIVE", "", "")
def nothing(m: Machine, i: Instruction) -> None:
    pass


@opcode("EXIT", "", "p?", effect=True)
def leave(m: Machine, i: Instruction) -> Jump:
    return Jump(_also_true(m, i), None)


@opcode("BRA", "U?", "p?l", effect=True)
@opcode("CALL", "REL NOINC", "l", effect=True)
def branch(m: Machine, i: Instruction) -> Jump:
    """A call is a plain jump too: the caller has put the way back in a register."""
    return Jump(_also_true(m, i), _label(m, i))


@opcode("BRA", "DIV|CONV", "v?l", effect=True)
def branch_on_divergence(m: Machine, i: Instruction) -> Jump:
    diverged = m.ballot(m.alive & ~m.active) & _lanes(m, i) != 0
    return Jump(m.active & (diverged == ("DIV" in i.modifiers)), _label(m, i))


@opcode("BRX BRXU", "", "vv?", effect=True)
@opcode("CALL", "REL NOINC", "vl", effect=True)
@opcode("RET", "REL NODEC", "vl", effect=True)
def branch_indirectly(m: Machine, i: Instruction) -> Jump:
    base = _label(m, i) if "l" in i.shape else m.pc + INSTRUCTION_BYTES + sum(x.number for x in i.values[1:])
    return Jump(m.active, m.require(add(m.read(i.values[0], 64), constant(base)), "a branch"))


@opcode("LEPC", "", "vl?")
def read_address(m: Machine, i: Instruction) -> None:
    m.write(i.values[0], constant(_label(m, i) if "l" in i.shape else m.pc), 64)


@opcode("CALL", "ABS NOINC", "v", effect=True)
def call_driver(m: Machine, i: Instruction) -> None:
    first = int(m.active.argmax())
    name = m.memory.externals.get(int(m.require(m.read(i.values[0], 64), "a branch")[first]))
    if name != "__assertfail":
        raise Unsupported(f"a call to {name or 'an unknown address'}")
    low, high = (int(m.each(m.registers.get(FILES["R"] + n, UNDEFINED).bits)[first]) for n in (4, 5))
    number, offset = divmod(high << 32 | low, 1 << SPACE_BITS)  # the first argument is the condition's text
    text = m.memory.spaces[number].data[offset:].tobytes() if number in m.memory.spaces else b""
    condition = text.partition(b"\0")[0].decode(errors="replace")
    m.fail(f"assert({condition}) failed", m.active)


@opcode("BPT", "TRAP", "v", effect=True)
def trap(m: Machine, i: Instruction) -> None:
    m.fail("the kernel trapped", m.active)


@opcode("BSSY", CONVERGENCE, "bl", effect=True)
def expect_lanes(m: Machine, i: Instruction) -> None:
    m.write(i.values[0], Value(m.ballot(m.active)))


@opcode("BREAK", CONVERGENCE, "p?b", effect=True)
def excuse_lanes(m: Machine, i: Instruction) -> None:
    barrier = m.read(i.values[0])
    staying = ~(m.ballot(_also_true(m, i)) & m.peers(barrier.bits))
    m.registers[i.values[0].number] = barrier.map(lambda x: x & staying)


@opcode("BSYNC", CONVERGENCE, "b", effect=True)
def rejoin_lanes(m: Machine, i: Instruction) -> Wait:
    """Only a best effort: a jump table can lead lanes away for good, with no BREAK to excuse them."""
    # Read when needed: a BREAK may come while these wait.
    return Wait(f"B{i.values[0].number}", lambda: m.read(i.values[0]).bits, failure=None)


@opcode("BMOV", "32 CLEAR?", "vb|bv|bb")
def move_barrier(m: Machine, i: Instruction) -> None:
    m.write(i.values[0], m.read(i.values[1]))
    if "CLEAR" in i.modifiers:
        m.write(i.values[1], constant(0))


@opcode("WARPSYNC", "", "v", effect=True)
@opcode("WARPSYNC", "ALL", "", effect=True)
def warp_barrier(m: Machine, i: Instruction) -> Wait:
    lanes = _lanes(m, i)
    return Wait("warp", lambda: lanes)


@opcode("WARPSYNC", "COLLECTIVE", "vl", effect=True)
@opcode("WARPSYNC", "COLLECTIVE ALL", "l", effect=True)
def start_exchange(m: Machine, i: Instruction) -> Wait:
    """A GPU also lets lanes meet from different instructions. Here they have to come to this one."""
    lanes = _lanes(m, i)
    return Wait(f"exchange{m.pc}", lambda: lanes, Unsupported)


@opcode("BAR", "SYNC DEFER_BLOCKING?", "v", effect=True)
def block_barrier(m: Machine, i: Instruction) -> Wait:
    if i.values[0].kind != "integer":
        raise Unsupported("unknown operands")
    return Wait(f"block{i.values[0].number}")
