"""Move a run of bytes with its shadow. Whatever needs more than moving goes through `write_run`."""

from typing import Annotated

from fragprobe.ir.codes import PIECE, Update, Use
from fragprobe.ir.rules import Touch
from fragprobe.machine.c import NULL, ON_STACK, Bytes, Words, u32, u64
from fragprobe.machine.core.atomics import update_elements, update_shadow
from fragprobe.machine.core.bounds import check_run_bounds
from fragprobe.machine.core.exits import record_copy
from fragprobe.machine.core.footprints import mark_run
from fragprobe.machine.core.global_races import begin_global, has_history
from fragprobe.machine.core.lane_races import check_copy_of_lane
from fragprobe.machine.core.lines import add_range_to_history
from fragprobe.machine.core.log import log_run
from fragprobe.machine.core.memory import (
    begin_update,
    define,
    is_defined,
    judge_store,
    locate,
    origin_at,
    require_writable,
    store_undefined,
    stray,
)
from fragprobe.machine.core.native import (
    inlined,
    is_rare,
    memcpy,
    memmove,
    memset,
)
from fragprobe.machine.core.pages import begin_accesses, may_race, record_access
from fragprobe.machine.core.races import check_bytes
from fragprobe.machine.core.reports import unlock
from fragprobe.machine.core.views import clock_of
from fragprobe.machine.records.bulk import Copy
from fragprobe.machine.records.checks import Access
from fragprobe.machine.records.log import Detail
from fragprobe.machine.records.order import Kind
from fragprobe.machine.records.program import COMPUTED
from fragprobe.machine.records.state import Window, Worker

BYTES_PER_STEP = 64
"""Moving so many takes about as long as one operation."""


def locate_run(
    w: Worker, window: Window, space: int, address: u64, size: int, unit: int, touch: int, lane: int
) -> int:
    """Returns its offset in the window. A fault names the first unit that is wrong."""
    offset = locate(w, window, space, address, unit, unit, touch, lane)
    if offset + size > window.end:
        stray(w, window, u32(1) << lane, touch, unit, address + (window.end - offset & -unit))
    if window.block != NULL:
        check_run_bounds(w, offset, size, unit, touch, lane)
    if touch != Touch.LOAD:
        require_writable(w, window, offset, size, touch, lane)
    mark_run(w, window, offset, size, touch)
    w.budget -= size // BYTES_PER_STEP
    return offset


def touch_of(copy: Copy) -> int:
    return Touch.STORE if copy.update == Update.EXCHANGE else Touch.ATOMIC


def begin_reads(w: Worker, copy: Copy, agent: int, offset: int, size: int) -> bool:
    """Once the source is open. Returns whether its bytes go to `check_bytes`. The size is as below."""
    if copy.source.block == NULL or not w.launch.is_checked:
        return False
    record_copy(w, copy.source.block, agent)
    if size > 0:
        check_copy_of_lane(w, copy.lane, copy.source.block.rank, offset, size, 0)
    begin_accesses(w, copy.source.block.races, Access.READ, agent, clock_of(w, u32(1) << copy.lane))
    return True


def check_global_run(
    w: Worker, copy: Copy, window: Window, agent: int, offset: int, size: int, data: Bytes
) -> None:
    """If the window is of global memory. A plain write gives its data, or null."""
    if has_history(w, window, use_of(copy, window)):
        kind: int = (
            0 if window == copy.source else Kind.WRITES | Kind.STRONG * (copy.update != Update.EXCHANGE)
        )
        begin_global(w, window, kind, agent)
        add_range_to_history(w, offset, size, copy.lane, data if kind == Kind.WRITES else NULL)


@inlined
def use_of(copy: Copy, window: Window) -> int:
    return (
        Use.READ
        if window == copy.source
        else Use.WRITE
        if copy.update == Update.EXCHANGE
        else Use.STRONG_WRITE
    )


def begin_writes(w: Worker, copy: Copy, agent: int, offset: int, size: int) -> None:
    """Once a target in shared memory is open, and after the reads have been checked.

    The copy will write `size` bytes from an offset. The size is 0 if it leaves gaps.
    """
    copy.checks_target = w.launch.is_checked
    if copy.checks_target:
        record_copy(w, copy.target.block, agent)
        access = Access.WRITE if copy.update == Update.EXCHANGE else Access.STRONG_WRITE
        if size > 0:
            check_copy_of_lane(w, copy.lane, copy.target.block.rank, offset, size, Kind.WRITES)
        begin_accesses(w, copy.target.block.races, access, agent, clock_of(w, u32(1) << copy.lane))
        if size > 0 and not may_race(w, offset, size):
            record_access(w, offset, size)
            copy.checks_target = False


@inlined
def move_run(w: Worker, copy: Copy, target: int, source: int, size: int) -> None:
    """From an offset in the source's window to one in the target's."""
    write_run(w, copy, target, size, copy.source.planes.data + source, source, size)


@inlined
def move_pieces(
    w: Worker, copy: Copy, target: int, source: int, count: int, target_flip: int, source_flip: int
) -> None:
    """A row, whose pieces a swizzle exchanges by flipping some bits of their offsets."""
    to, to_defined, data = copy.target.planes.data, copy.target.planes.defined, copy.source.planes.data
    is_plain = not copy.checks_target and copy.update == Update.EXCHANGE and w.launch.logs == Detail.NONE
    for piece in range(count if is_plain and copy.source.planes.defined != NULL else 0):
        is_plain = is_plain and is_defined(copy.source, source + piece * PIECE ^ source_flip, PIECE)
    if not is_plain:
        for piece in range(count):
            move_run(
                w, copy, target + piece * PIECE ^ target_flip, source + piece * PIECE ^ source_flip, PIECE
            )
        return
    for piece in range(count):
        place = target + piece * PIECE ^ target_flip
        memcpy(to + place, data + (source + piece * PIECE ^ source_flip), PIECE)
        if to_defined != NULL:
            memset(to_defined + place, 0xFF, PIECE)


@inlined
def write_run(w: Worker, copy: Copy, target: int, size: int, data: Bytes, source: int, length: int) -> None:
    """`data` was made from `length` bytes of the source. Any that it has beyond those are a fill.

    Only a piece of six-bit elements is made from more bytes than it has.
    """
    place = copy.target.planes.data + target
    if is_rare(w.launch.logs != Detail.NONE):
        log_run(w, copy, target, size, source, length)
    if copy.checks_target:
        check_bytes(w, target, size, data, place)
    if is_rare(copy.update != Update.EXCHANGE):
        _reduce(w, copy, target, size, data, source, length)
        return
    memmove(place, data, size)
    if copy.source.planes.defined == NULL or is_defined(copy.source, source, length):
        define(copy.target, target, size)
        return
    done = 0
    while done < size:
        part = min(size - done, PIECE)
        _carry_undefined(w, copy, target + done, part, source + done, min(length - done, PIECE))
        done += part


def pack_six_bits(piece: Bytes) -> None:
    """In place. On its way to global memory, each element is the low bits of a byte."""
    for quarter in range(PIECE // 4):
        bits: u32 = 0
        for place in range(4):
            bits |= u32(piece[4 * quarter + place] & 63) << 6 * place
        for place in range(3):
            piece[3 * quarter + place] = bits >> 8 * place


def _carry_undefined(w: Worker, copy: Copy, target: int, size: int, source: int, length: int) -> None:
    """For at most one piece."""
    origin = _origin_in(w, copy.source, source, length)
    if origin == 0:
        define(copy.target, target, size)
        return
    defined: Annotated[Words, PIECE // 4] = ON_STACK
    memset(defined, 0xFF, PIECE)
    memcpy(defined, copy.source.planes.defined + source, length)
    if length > size:
        pack_six_bits(Bytes(defined))
    is_spoiled = False
    has_whole_word = False
    for place in range(size):
        is_spoiled = is_spoiled or Bytes(defined)[place] != 0xFF
        has_whole_word = has_whole_word or defined[place // 4] == 0
    if is_spoiled:
        store_undefined(w, copy.target, target, size, Bytes(defined), origin)
        judge_store(w, copy.target, target, size, origin, copy.lane, 0, has_whole_word)
    else:
        define(copy.target, target, size)


def _origin_in(w: Worker, window: Window, offset: int, size: int) -> int:
    """0 if all are defined. What was computed comes before what may be padding."""
    origin: int = 0
    for word in range((size + 3) // 4):
        length = min(4, size - 4 * word)
        if not is_defined(window, offset + 4 * word, length):
            found = origin_at(w, window, offset + 4 * word, length)
            origin = found if origin == 0 or found & COMPUTED > origin & COMPUTED else origin
    return origin


def _reduce(w: Worker, copy: Copy, target: int, size: int, data: Bytes, source: int, length: int) -> None:
    """What lies beyond `length` is the padding of a row, whose shadow stays as it is."""
    window = copy.target
    begin_update(w, window)
    if not (is_defined(copy.source, source, length) and is_defined(window, target, length)):
        for element in range(length // copy.width):
            done = element * copy.width
            origin = _origin_in(w, copy.source, source + done, copy.width)
            defined = copy.source.planes.defined + source + done if origin else Bytes(NULL)
            update_shadow(
                w, window, target + done, copy.width, copy.update, data + done, defined, origin, copy.lane
            )
    update_elements(window.planes.data + target, data, size, copy.width, copy.update, copy.number)
    unlock(w)
