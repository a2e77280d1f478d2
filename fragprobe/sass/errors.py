"""The ways in which emulation stops short."""


class EmulationError(Exception):
    """`thread` is threadIdx.x and `block` is blockIdx.x of the first thread at fault, if there is one."""

    def __init__(self, message: str, thread: int | None = None, block: int | None = None) -> None:
        super().__init__(message)
        self.thread = thread
        self.block = block


class Unsupported(EmulationError):
    """An opcode, modifier or operand that the emulator does not know."""


class Fault(EmulationError):
    """The kernel is wrong: a stray address, a trap, a deadlock, or an undefined value that matters."""


class BudgetExceeded(EmulationError):
    """The kernel was still running after MAX_STEPS steps."""
