"""The records that say what exists. They hold no layout, so probes may read them."""

from collections.abc import Mapping
from typing import NamedTuple

from fragprobe.arch import Arch, Targets


class Shape(NamedTuple):
    m: int
    n: int
    """0 for an operand that is the same for every N, as A is in tensor memory."""
    k: int = 0
    """0 for an instruction that moves a matrix and multiplies nothing."""

    def __str__(self) -> str:
        return (
            f"m{self.m}" + (f"n{self.n}" if self.n or not self.k else "") + (f"k{self.k}" if self.k else "")
        )

    def tile(self, operand: str) -> tuple[int, int]:
        """The rows and columns of a dense operand."""
        return {"a": (self.m, self.k), "b": (self.k, self.n)}.get(operand, (self.m, self.n))


class Instruction(NamedTuple):
    """One PTX instruction, with its shape, types and qualifiers fixed."""

    opcode: str
    """As ptxas takes it, with every qualifier."""
    shape: Shape
    types: Mapping[str, str]
    """By operand: a, b, c, d, sfa, sfb."""
    registers: Mapping[str, int]
    """A lane's registers by operand (a, b, c, d, meta, sfa, sfb), 64 bits wide for f64 and else 32."""
    targets: Targets
    lowered: tuple[int, ...] = ()
    """Architectures on which ptxas only emulates it with other instructions."""


class Fragment(NamedTuple):
    """One operand's share of a warp's registers."""

    name: str
    family: str
    shape: Shape
    operand: str
    dtype: str
    bits: int
    """The width of a slot."""
    targets: Targets
    major: str | None = None
    variant: tuple[str, ...] = ()
    """The other words of the name, such as x4 and trans."""
    selector: tuple[int, ...] = ()
    """The instruction's immediates that choose where metadata or scale factors are read."""
    parts: tuple[str, ...] = ()
    """Names for the tiles, where it holds several."""
    instructions: tuple[Instruction, ...] = ()
    """The instructions that take it. The first is the most widely available, and the one to probe."""
    notes: tuple[str, ...] = ()
    """What a reader must know to understand its rows and columns."""
    payload: tuple[int, int] | None = None
    """The lowest and highest bit that a value occupies in its slot, where the rest is padding."""
    real: "Fragment | None" = None
    """For a complex fragment, the one whose layout its real and its imaginary parts each have."""

    @property
    def portable(self) -> bool:
        """Whether the layout is the same on every architecture. WMMA's is the compiler's choice."""
        return self.family != "wmma"

    @property
    def is_register_operand(self) -> bool:
        """Whether it belongs to a multiply, and lies in registers."""
        return bool(self.shape.k) and not self.is_in_tensor_memory

    @property
    def is_in_tensor_memory(self) -> bool:
        """Whether its lanes and slots are those of tensor memory, and not a warp's registers."""
        return self.family == "tcgen05" and self.operand != "d"

    @property
    def is_ue8m0_4x(self) -> bool:
        """Whether it holds the scale factors of the form of `mma` that PTX 9.1 added."""
        return self.family in ("mma", "mma.sp") and self.dtype == "ue8m0" and "4x" in self.variant

    def register(self, slot: int) -> tuple[int, tuple[int, int]]:
        """The register of a slot, and its lowest and highest bit. f64 has 64-bit registers, as in PTX."""
        register, low = divmod(slot * self.bits, max(32, self.bits))
        first, last = self.payload or (0, self.bits - 1)
        return register, (low + first, low + last)


class Subject(NamedTuple):
    """A fragment on an architecture: what a question is about."""

    fragment: Fragment
    arch: Arch

    def __str__(self) -> str:
        return f"{self.fragment.name}@{self.arch}"

    def __hash__(self) -> int:
        return hash(str(self))
