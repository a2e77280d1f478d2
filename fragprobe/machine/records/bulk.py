"""The state of a bulk copy, and what Python tells the core about a tensor map."""

from __future__ import annotations

from typing import Annotated

from fragprobe.machine.c import Longs, Record, u32, u64
from fragprobe.machine.records.state import Mbarrier, Window

AXES = 5
LINE = 128
"""A box starts at a multiple of this many bytes in shared memory."""
LINES = 8
"""Every swizzle repeats after this many."""


class Copy(Record):
    """What one lane is copying."""

    target: Annotated[Window, 1]
    source: Annotated[Window, 1]
    """For st.async it shows the lanes' registers, and has neither a block nor a region."""
    lane: int
    update: int
    number: int
    width: int
    """Of a reduction. A plain copy is an exchange."""
    checks_target: bool
    """Whether each run is still to be checked for races."""
    is_logged: bool
    """Whether the log has a run from its source."""
    mbarrier: Mbarrier
    phase: int
    """The one that the operation has last contributed to."""


class Box(Record):
    """A tensor and its box, which has rows of pieces along axis 0. Axes beyond the rank have one element."""

    start: u64
    row_bytes: int
    """Of the tensor."""
    sizes: Annotated[Longs, AXES]
    strides: Annotated[Longs, AXES]
    counts: Annotated[Longs, AXES]
    """Of the box: its pieces along axis 0, and its rows along the others."""
    steps: Annotated[Longs, AXES]
    row_count: int
    has_separate_rows: bool
    element: int
    """Its number in CUtensorMapDataType."""
    bits: int
    number: int
    """How a reduction reads an element."""
    first_multiple: int
    """What the first coordinate must be a multiple of."""
    piece_bytes: int
    """In global memory, where a piece of padded elements is narrower."""
    is_tf32: bool
    fill: u32
    pitch: int
    """From one row to the next in shared memory."""
    swizzle_shift: int
    swizzle_mask: int
    extents: Annotated[Longs, LINES]
    """The bytes that it spans in shared memory. A swizzle goes by the address, so they depend on the line."""
    dense_bytes: int
    """The same, if it writes all of them from any line, and else 0."""
    counted_bytes: int
