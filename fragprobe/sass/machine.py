"""The state of all threads of a launch, and how an instruction reads and writes it."""

from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from fragprobe.sass.division import Divisions
from fragprobe.sass.errors import EmulationError, Fault, Unsupported
from fragprobe.sass.listing import FILES, TRUE, ZERO, Code, Operand
from fragprobe.sass.spaces import Space
from fragprobe.sass.values import DEFINED, UNDEFINED, Array, Value, add, choose, constant, join, ones

WARP = 32

# On sm_87 a kernel first tests a flag in UR2, and clears the warp's barrier registers unless it is set.
SM87_PROLOGUE = "ISETP.NE.U32.AND P0, PT, RZ, UR2, PT"

# The bit at which an operand's suffix starts.
PARTS = {"": 0, "B0": 0, "B1": 8, "B2": 16, "B3": 24, "H0": 0, "H1": 16}


@dataclass
class Memory:
    spaces: dict[int, Space]  # by the upper bits of a generic address
    banks: dict[int, Space]  # constants
    externals: dict[int, str]  # the driver's functions, by address


class Machine:
    """Threads are numbered through all blocks, and each block is padded to whole warps.

    Every thread has its own copy of the uniform registers: the compiler uses them only where a warp agrees.
    """

    def __init__(self, code: Code, memory: Memory, grid: int, block: int) -> None:
        self.code = code
        self.memory = memory
        self.block_size = block + -block % WARP
        self.count = grid * self.block_size
        self.block, self.thread = np.divmod(np.arange(self.count, dtype=np.uint64), self.block_size)
        self.lane = self.thread % WARP
        self.alive: Array = self.thread < block
        self.registers = {ZERO: constant(0), TRUE: constant(1)}
        if code.lines.get(0) == SM87_PROLOGUE:
            self.registers[FILES["UR"] + 2] = constant(0)
        self.steps = 0.0
        self.divisions = Divisions()
        self.causes: dict[str, Array] = {}  # why some threads hold undefined values

        # The instruction in hand: who is at it, who passes its guard, and whose guard is undefined.
        self.pc = 0
        self.present = self.active = self.alive
        self.everyone = self.guarded = False
        self.unsure: Array | None = None

    def read(self, operand: Operand, width: int = 32) -> Value:
        if operand.suffix or operand.absolute or operand.sign == "-":
            raise Unsupported("unknown operand modifier")
        if operand.kind == "integer":
            return constant(operand.number & ones(width))
        if operand.kind == "float":
            return constant(operand.number << (width - 32))
        value = self._word(operand)
        if width == 64:
            value = join(value, self._word(operand.next(1)))
        return value.invert(1 if operand.kind == "predicate" else width) if operand.sign else value

    def read_term(self, operand: Operand, width: int = 32) -> Value:
        """A term of a sum. A negated word keeps its 33rd bit, which the sum carries out."""
        if operand.sign != "-":
            return self.read(operand, width)
        return add(self.read(replace(operand, sign="~"), width), constant(1))

    def read_part(self, operand: Operand, width: int) -> Value:
        """The `width` bits that the operand's suffix picks. Its sign is left to the caller."""
        if operand.suffix not in PARTS or operand.sign == "~":
            raise Unsupported("unknown operand modifier")
        return self.read(operand.plain(), max(width, 32)).field(PARTS[operand.suffix], width)

    def discard(self, operand: Operand) -> None:
        """Insist that the code has no use for a result whose meaning is not known."""
        if operand.number != TRUE:
            raise Unsupported("unknown use of a predicate")

    def _word(self, operand: Operand) -> Value:
        if operand.kind != "constant":
            return self.registers.get(operand.number, UNDEFINED)
        return self.read_constant(operand, 4)

    def read_constant(self, operand: Operand, size: int) -> Value:
        if operand.bank not in self.memory.banks:
            raise Unsupported("unknown constant bank")
        bank, address = self.memory.banks[operand.bank], constant(operand.number)
        for term in operand.terms:
            address = add(address, self.read(term)).field(0, 32)
        # The compiler may load a constant ahead of the test that guards it, so a stray one is no fault yet.
        at = address.bits.view(np.int64)
        stray = ~bank.holds(at, size) | (at % size != 0)
        value = bank.load(at, np.where(stray, 0, at), size).spoil(address)
        if stray.any():
            self.blame("an index out of range in constant memory", stray)
            return value.undefine(stray)
        return value

    def write(self, operand: Operand, value: Value, width: int = 32) -> None:
        if operand.suffix or operand.sign or operand.kind not in ("register", "predicate", "barrier"):
            raise Unsupported("unknown destination")
        if operand.number in (ZERO, TRUE):
            return
        self._set(operand.number, value.field(0, 1 if operand.kind == "predicate" else 32))
        if width == 64:
            self._set(operand.number + 1, value.field(32, 32))

    def _set(self, register: int, value: Value) -> None:
        if self.guarded:
            value = self.divisions.instead_of(self.registers.get(register, UNDEFINED), value)
        if not self.everyone:
            value = choose(self.active, value, self.registers.get(register, UNDEFINED))
        if self.unsure is not None:
            value = value.undefine(self.unsure)
        if value.undefined is not DEFINED and not np.count_nonzero(value.undefined):
            value = Value(value.bits)
        self.registers[register] = value

    def each(self, array: Array) -> Array:
        """With an entry for each thread."""
        return array if len(array) == self.count else array.repeat(self.count)

    def blame(self, cause: str, threads: Array) -> None:
        self.causes[cause] = self.causes.get(cause, False) | (threads & self.active)

    def require(self, value: Value, use: str, threads: Array | None = None) -> Array:
        """The bits of a value that has to be defined in `threads`, by default the active ones."""
        if value.undefined is not DEFINED:
            wrong = (value.undefined != 0) & (self.active if threads is None else threads)
            for cause, blamed in self.causes.items():
                if (wrong & blamed).any():
                    self.fail(f"{cause}: the undefined result reaches {use}", wrong & blamed)
            if wrong.any():
                self.fail(f"an undefined value reaches {use}", wrong)
        return self.each(value.bits)

    def fail(self, message: str, threads: Array, error: type[EmulationError] = Fault) -> NoReturn:
        block, thread = divmod(int(threads.argmax()), self.block_size)
        raise error(message, thread, block)

    def ballot(self, threads: Array) -> Array:
        """For each thread, the lanes of its warp that are among `threads`, as a bit mask."""
        masks = np.packbits(self.each(threads), bitorder="little").view("<u4")
        return masks.astype(np.uint64).repeat(WARP)

    def peers(self, bits: Array) -> Array:
        """For each thread, the lanes of its warp that hold the same bits, as a bit mask."""
        rows = self.each(bits).reshape(-1, WARP)
        equal = rows[:, :, None] == rows[:, None, :]
        return np.packbits(equal, bitorder="little").view("<u4").astype(np.uint64)
