"""What `tiles.h` provides."""

# mypy: disable-error-code="empty-body"

from fragprobe.machine.c import Bytes, Floats, Shorts, Words, u32


def multiply_tiles(d: Floats, a: Floats, b: Floats, m: int, n: int, k: int, pitch: int) -> None:
    """D = A x B, all row by row. A's rows are `pitch` apart, and m and n are multiples of 8."""


def add_in_fours(d: Words, c: Words, sums: Bytes, offsets: Words, lanes: u32) -> None:
    """For one register. Each four lanes add the floats at one offset. A NaN becomes that of a GPU."""


def are_pieces_defined(defined: Bytes, offsets: Words, count: int) -> bool: ...


def permute_halves(target: Bytes, source: Bytes, halves: Shorts, size: int) -> None:
    """Only if `has_permutes`. It reads all 512 bytes of the source, and writes a multiple of 64."""


def shuffle_piece(target: Bytes, source: Bytes, order: Bytes) -> None: ...
def has_permutes() -> bool: ...
def has_f16_vectors() -> bool: ...
def widen_eight_f16(numbers: Floats, codes: Shorts) -> None: ...
