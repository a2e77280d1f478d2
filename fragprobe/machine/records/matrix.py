"""What the core knows of the tensor cores' operations.

An operand is first *staged*: its registers, its columns of tensor memory or its pieces of shared memory are
copied side by side. A table then picks its elements from there. `ir/matrices.py` explains the order.
"""

from __future__ import annotations

from enum import IntEnum
from typing import Annotated

from fragprobe.ir.codes import TENSOR_COLUMNS
from fragprobe.machine.c import Bytes, Floats, Longs, Pointer, Record, Shorts, Words, f32, u32
from fragprobe.machine.records.checks import Races
from fragprobe.machine.records.state import Block, Warp

MOST_HOLDERS = 8
NEAR_BYTES = 512
ALLOCATION_UNIT = 32
"""In columns of tensor memory."""

STRIP_ROWS, STRIP_WIDTH = 32, 64
"""The sums of a whole product that stay in the cache at a time."""


class Role(IntEnum):
    A = 0
    B = 1
    C = 2
    METADATA = 3
    A_SCALES = 4
    B_SCALES = 5


ROLE_COUNT = len(Role)


class Format(IntEnum):
    """How the bits of an element become what a multiply works on."""

    BITS = 0
    """They stay as they are."""
    SMALL = 1
    """They are looked up."""
    F16 = 2
    BF16 = 3
    TF32 = 4


class Method(IntEnum):
    """How a multiply adds up."""

    FLOATS = 0
    INTEGERS = 1
    DOUBLES = 2
    ALIGNED = 3
    SINGLES = 4


class Table(Record):
    """It fills `count` places of `size` bytes."""

    count: int
    size: int
    width: int
    """The bits that each gets, or 0 for all."""
    shift: int
    """Where they go in it."""
    offsets: Words
    """Of what each gets: in bits if there is a width, and else in bytes. Null if nothing moves."""
    shuffle: Bytes
    """If not null, the order in which the bytes of each piece are taken."""
    halves: Shorts
    """The same in units of 2 bytes, if it takes whole ones from the first `NEAR_BYTES`. Or else null."""


class Operand(Record):
    """An `ir.matrices.Operand`."""

    role: int
    """In the instruction. A plan may compute the transposed product, with A and B exchanged."""
    space: int
    source: int
    count: int
    column: int
    shape: int
    """In shared memory, its number among the shapes that descriptors are asked about."""
    table: Table
    elements: int
    element_size: int
    format: int
    numbers: Floats
    """For each code of a small type."""
    part_step: int
    """In elements. It is 0 if all parts have the same."""


class Plan(Record):
    """An `ir.matrices.Product`, or a copy to tensor memory, which has only an A."""

    operands: Annotated[Pointer[Operand], ROLE_COUNT]
    result: Table
    result_count: int
    """The registers or the columns in each holder."""
    lanes: u32
    """Those of each holder that take part."""
    parts: int
    m: int
    n: int
    k: int
    """Of A, as it is stored."""
    scale_blocks: int
    group_starts: Words
    group_size: int
    """A sparse A's stored element meets a row of B in the group that starts there."""
    method: int
    has_plain_accumulator: bool
    """Whether C and D are f32 in one layout, so that the products can be added where C is."""
    strip_rows: int
    """If each holder has that many whole rows of a dense D, one after the other. Or else 0."""
    is_half: bool
    """Whether D is f16."""
    negates: bool
    saturates: bool
    counts_differences: bool
    c_factor: f32
    rounding: int
    """Of doubles."""
    terms: int
    kept_bits: int
    result_bits: int
    least_exponents: Annotated[Longs, 2]
    adds_halves: bool
    adds_c_last: bool
    """These six describe an aligned sum."""


class Transfer(Record):
    """An `ir.matrices.Transfer`."""

    table: Table
    lanes: int
    columns: int
    parts: int
    second_part: int


class Holder(Record):
    """The registers of a warp, or a quarter of tensor memory."""

    warp: Warp
    base: int
    lanes: u32
    """Those that get results."""


class Staged(Record):
    bits: Bytes
    undefined: Bytes
    """Null if there are none."""
    pieces: Words
    """Of an operand in shared memory: their addresses."""
    values: Floats
    """The elements, one part after the other. They are floats unless their format is `BITS`."""


class Bench(Record):
    """What a worker keeps during one operation of the tensor cores."""

    free: Bytes
    """The rest of its scratch memory."""
    holder_count: int
    holders: Annotated[Holder, MOST_HOLDERS]
    block_count: int
    blocks: Block
    staged: Annotated[Staged, ROLE_COUNT]
    origin: int
    """Of the first undefined bits that were staged, or 0."""
    clock: Longs
    counting: Annotated[Words, TENSOR_COLUMNS]
    """0, 1, 2 and so on."""


class TensorMemory(Record):
    """A block's. Masks have a bit for each unit of allocation."""

    started: int
    """The start of the cluster that it serves."""
    cells: Annotated[Warp, 1]
    """Each column of each quarter is kept like a register."""
    races: Annotated[Races, 1]
    allocated: u32
    freed: u32
    """By this block, where the other of the pair has yet to follow."""
    has_relinquished: bool
    sites: Annotated[Words, TENSOR_COLUMNS // ALLOCATION_UNIT]
    """Where each unit was allocated."""
    owners: Annotated[Words, TENSOR_COLUMNS // ALLOCATION_UNIT]
    freers: Annotated[Words, TENSOR_COLUMNS // ALLOCATION_UNIT]
    free_stamps: Annotated[Longs, TENSOR_COLUMNS // ALLOCATION_UNIT]
    """The warps that last allocated and freed it, and when it was freed."""
    latest_count: int
    """Of the columns that were allocated last."""
    multiprocessor: int
    reserved: int
    """The columns that it holds there."""
    pair_operations: int
    """How many allocations and frees of a pair this block has come to."""
    offered: Annotated[Words, TENSOR_COLUMNS // ALLOCATION_UNIT]
    offered_count: int
    taken_count: int
    """A ring of the allocations that the other block of the pair has made for both."""
