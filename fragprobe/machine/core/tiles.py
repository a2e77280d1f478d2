"""What `tiles.h` provides."""

# mypy: disable-error-code="empty-body"

from fragprobe.machine.c import Bytes, Floats, Shorts, Words


def multiply_tiles(d: Floats, a: Floats, b: Floats, m: int, n: int, k: int, pitch: int) -> None:
    """D = A x B, all row by row. A's rows are `pitch` apart, and m and n are multiples of 8."""


def add_in_fours(d: Words, c: Words, sums: Bytes, offsets: Words) -> None:
    """For one register. Each four lanes add the floats at one offset. A NaN becomes that of a GPU."""


def has_f16_vectors() -> bool: ...
def widen_eight_f16(numbers: Floats, codes: Shorts) -> None: ...
