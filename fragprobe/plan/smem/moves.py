"""Choose the instructions that move a fragment between a tile and registers.

Both the fragment's layout and ldmatrix's say where each byte of each register comes from. A form fits
if one address for each of its rows makes the two agree. Where none does, plain loads always will.
"""

from collections.abc import Sequence
from typing import NamedTuple

from fragprobe.catalog import families
from fragprobe.catalog.fragment import Fragment, Subject
from fragprobe.errors import BadInput
from fragprobe.layout import Element, Layout, infer
from fragprobe.plan.smem.model import SIZES, WARP, WORD
from fragprobe.plan.smem.swizzle import CHUNK
from fragprobe.plan.smem.tile import Spot, Tile

Bytes = list[list[Spot]]
"""By lane: where each byte of its registers belongs."""
_Starts = dict[tuple[int, int], Spot]
"""By warp and row of a form: where that row must start."""


class Mover(NamedTuple):
    """A form of ldmatrix or stmatrix."""

    fragment: Fragment
    source: Bytes
    """Here a line is the lane that gives the address."""

    @property
    def width(self) -> int:
        """The bytes that it moves for each lane."""
        return len(self.source[0])

    @property
    def rows(self) -> int:
        return self.width * WARP // CHUNK

    @property
    def transposes(self) -> bool:
        return "trans" in self.fragment.variant


class Move(NamedTuple):
    """One instruction."""

    mover: Mover | None
    """None for a plain load or store."""
    held: Sequence[int]
    """The bytes of a lane's registers that it moves, in the instruction's order."""
    spots: Sequence[Spot]
    """Where each lane points."""

    @property
    def width(self) -> int:
        return len(self.held)

    @property
    def size(self) -> int:
        """The bytes at each address."""
        return CHUNK if self.mover else self.width

    @property
    def registers(self) -> list[int]:
        return [byte // WORD for byte in self.held[::WORD]]

    def kind(self, store: bool) -> str:
        return ("st" if store else "ld") + ("matrix" if self.mover else "")

    def opcode(self, store: bool) -> str:
        return self.mover.fragment.instructions[0].opcode if self.mover else plain_opcode(store, self.width)

    def formulas(self, tile: Tile) -> tuple[str, str]:
        """The row and col that a lane points at, as C expressions."""
        cells = [tile.element(spot) for spot in self.spots]
        top, left = cells[0]
        elements = tuple((Element(row - top, col - left),) for row, col in cells)
        rows, cols = (1 + max(lane[0][axis] for lane in elements) for axis in (0, 1))
        form = infer(Layout(rows, cols, elements))
        if form is None:
            raise BadInput("This layout's addresses have no closed form. See its table with: fragprobe map")
        row, col = (
            " + ".join(term for term in (form.expression(axis), str(start)) if term != "0") or "0"
            for axis, start in (("r", top), ("c", left))
        )
        return row, col


def plain_opcode(store: bool, size: int) -> str:
    shape = f"v{size // WORD}.b32" if size > WORD else f"b{8 * size}"
    return f"{'st' if store else 'ld'}.shared.{shape}"


def forms(store: bool) -> list[Fragment]:
    """The forms that move bytes unchanged. Others unpack 4- and 6-bit values from padded rows."""
    pool = families.fragments("stmatrix" if store else "ldmatrix")
    return [form for form in pool if form.operand == "d" and form.payload is None]


def documented(form: Fragment) -> Mover:
    """A form by its formula, for advice on what another architecture offers."""
    return mover(form, families.formula(Subject(form, form.targets.default())).layout())


def mover(form: Fragment, layout: Layout) -> Mover:
    source = spread(layout, Tile(layout.rows, layout.cols, form.bits, "row", CHUNK))
    assert source is not None, "a form's slots are whole bytes"
    return Mover(form, source)


def spread(layout: Layout, tile: Tile, at: tuple[int, int] = (0, 0)) -> Bytes | None:
    """Where each register byte lies in a tile. None if the slots of one byte lie in different bytes."""
    packed, size = max(1, 8 // tile.bits), max(1, tile.bits // 8)
    lanes = []
    for elements in layout.elements:
        spots = [tile.spot(at[0] + e.row, at[1] + e.col) for e in elements if e is not None]
        if any(spot != spots[slot - slot % packed] for slot, spot in enumerate(spots)):
            return None
        lanes.append([(line, byte + step) for line, byte in spots[::packed] for step in range(size)])
    return lanes


def copies(wanted: Bytes) -> dict[int, int]:
    """The registers that only repeat an earlier one, as WMMA's do, each with that one."""
    earliest: dict[tuple[Spot, ...], int] = {}
    originals = (
        earliest.setdefault(tuple(lane[b] for lane in wanted for b in (first, first + 3)), first // WORD)
        for first in range(0, len(wanted[0]), WORD)
    )
    return {register: original for register, original in enumerate(originals) if original != register}


def matrix_moves(wanted: Bytes, movers: Sequence[Mover]) -> list[Move] | None:
    """The fewest matrix moves that fill the registers, or None if they cannot."""
    widest = sorted(movers, key=lambda mover: -mover.width)
    moves, left = [], _distinct(wanted)
    while left:
        move = next(filter(None, (_fit(wanted, left, mover) for mover in widest)), None)
        if move is None:
            return None
        moves.append(move)
        left = [byte for byte in left if byte not in move.held]
    return moves


def attempted_moves(wanted: Bytes, mover: Mover) -> list[Move] | None:
    """One form over all the registers in turn, fit or not, with no addresses. None if it is too wide."""
    left = _distinct(wanted)
    if len(left) % mover.width:
        return None
    return [Move(mover, left[first : first + mover.width], ()) for first in range(0, len(left), mover.width)]


def plain_moves(wanted: Bytes, tile: Tile, widest: int) -> list[Move]:
    """Each lane fetches its own bytes, as many at a time as lie together."""
    moves, left = [], _distinct(wanted)
    while left:
        sizes = (n for n in reversed(SIZES) if n <= min(widest, len(left)) and left[0] % min(n, WORD) == 0)
        size = next(n for n in sizes if all(_together([lane[b] for b in left[:n]], tile) for lane in wanted))
        moves.append(Move(None, left[:size], [lane[left[0]] for lane in wanted]))
        left = left[size:]
    return moves


def repeated(layout: Layout, down: int, across: int) -> Layout:
    """Several fragments side by side as one, with their slots in row-major order of the fragments."""
    corners = [(i * layout.rows, j * layout.cols) for i in range(down) for j in range(across)]
    elements = tuple(
        tuple(e and Element(top + e.row, left + e.col) for top, left in corners for e in lane)
        for lane in layout.elements
    )
    return layout._replace(rows=down * layout.rows, cols=across * layout.cols, elements=elements)


def _distinct(wanted: Bytes) -> list[int]:
    """The register bytes that are no copies."""
    repeats = copies(wanted)
    return [byte for byte in range(len(wanted[0])) if byte // WORD not in repeats]


def _fit(wanted: Bytes, left: Sequence[int], mover: Mover) -> Move | None:
    """Give each register of the form the first of the fragment's that agrees with the addresses so far."""
    held: list[int] = []
    starts: _Starts = {}
    for own in range(0, mover.width, WORD):
        for first in (byte for byte in left[::WORD] if byte not in held):
            if extended := _extend(starts, wanted, first, mover, own):
                held, starts = [*held, *range(first, first + WORD)], extended
                break
        else:
            return None
    # Lanes that the form ignores repeat the others, since sm_75 wants a valid address from each.
    return Move(mover, held, [starts[lane // WARP, lane % mover.rows] for lane in range(len(wanted))])


def _extend(known: _Starts, wanted: Bytes, first: int, mover: Mover, own: int) -> _Starts | None:
    """The addresses that make the form's register at byte `own` the fragment's at byte `first`."""
    starts = dict(known)
    for lane, spots in enumerate(wanted):
        sources = mover.source[lane % WARP][own : own + WORD]
        for (line, byte), (row, step) in zip(spots[first : first + WORD], sources, strict=True):
            start = line, byte - step
            if start[1] % CHUNK or starts.setdefault((lane // WARP, row), start) != start:
                return None
    return starts


def _together(spots: Sequence[Spot], tile: Tile) -> bool:
    line, byte = spots[0]
    in_order = all(spot == (line, byte + step) for step, spot in enumerate(spots))
    return in_order and not tile.broken(spots[:1], len(spots))
