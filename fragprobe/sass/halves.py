"""Arithmetic on pairs of 16-bit floats. Each half is defined or not by itself."""

from fragprobe.sass.errors import Unsupported
from fragprobe.sass.floats import TEST, Real, arithmetic, comparison, extreme, real, truth
from fragprobe.sass.formats import BF16, F16, F32, Exact, Format
from fragprobe.sass.integer import combine
from fragprobe.sass.listing import ZERO, Instruction, Operand
from fragprobe.sass.machine import Machine
from fragprobe.sass.opcodes import opcode
from fragprobe.sass.values import derived, join

# The half of the operand that goes to the low and to the high half of the operation.
SWIZZLES = {"": (0, 1), "H0_H0": (0, 0), "H1_H1": (1, 1)}


def _format(i: Instruction) -> Format:
    return BF16 if "BF16_V2" in i.modifiers else F16


def _half(m: Machine, i: Instruction, operand: Operand, half: int) -> Real:
    word = m.read(operand.plain())
    if operand.suffix == "F32":  # sm_70 narrows a float on the way in
        bits = derived(F16.encode(Exact(F32.decode(word.bits)), "RZ"), word)
    elif operand.suffix in SWIZZLES:
        bits = word.field(16 * SWIZZLES[operand.suffix][half], 16)
    else:
        raise Unsupported("unknown operand modifier")
    return real(i, operand, bits, _format(i))


def _halves(m: Machine, i: Instruction, operands: tuple[Operand, ...]) -> list[list[Real]]:
    return [[_half(m, i, operand, half) for operand in operands] for half in range(2)]


@opcode("HADD2 HMUL2", "BF16_V2? FTZ? SAT?", "vvv")
@opcode("HFMA2", "MMA? BF16_V2? FTZ? SAT|RELU?", "vvvv")
def calculate(m: Machine, i: Instruction) -> None:
    d, a, b, *c = i.values
    zeros = a.kind == b.kind == "register" and a.number == b.number == ZERO and a.sign != b.sign
    if zeros and c and c[0].kind == "float" and i.name in ("HFMA2", "HFMA2.MMA"):
        m.write(d, m.read(c[0]))  # -0 * 0 + c is how compilers often load a constant
        return
    low, high = (arithmetic(i, _format(i), sources) for sources in _halves(m, i, i.values[1:]))
    m.write(d, join(low, high, 16))


@opcode("HADD2", "F32", "vvv")
def add_to_float(m: Machine, i: Instruction) -> None:
    m.write(i.values[0], arithmetic(i, F32, [_half(m, i, x, 0) for x in i.values[1:]]))


@opcode("HMNMX2", "BF16_V2? FTZ? NAN?", "vvvp")
@opcode("VHMNMX", "BF16_V2? NAN?", "vvvvp")
def minimum_or_maximum(m: Machine, i: Instruction) -> None:
    least = m.read(i.predicates[0])
    low, high = (extreme(i, _format(i), sources, least) for sources in _halves(m, i, i.values[1:]))
    m.write(i.values[0], join(low, high, 16))


@opcode("HSET2", f"BF16_V2? BF? {TEST} FTZ? AND|OR|XOR", "vvvp")
def compare_to_numbers(m: Machine, i: Instruction) -> None:
    low, high = (truth(m, i, comparison(i, *pair), _format(i)) for pair in _halves(m, i, i.values[1:]))
    m.write(i.values[0], join(low, high, 16))


@opcode("HSETP2", f"BF16_V2? {TEST} FTZ? AND|OR|XOR", "ppvvp")
def compare(m: Machine, i: Instruction) -> None:
    results = [combine(m, i, comparison(i, *pair), i.predicates[2]) for pair in _halves(m, i, i.values)]
    for predicate, result in zip(i.predicates[:2], results, strict=True):
        m.write(predicate, result)
