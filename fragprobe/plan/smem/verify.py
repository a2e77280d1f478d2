"""Follow a user's own addresses through ldmatrix or stmatrix, and name the mistake."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from fragprobe.errors import BadInput
from fragprobe.layout import Owner
from fragprobe.plan.smem import load, moves
from fragprobe.plan.smem.load import Plan
from fragprobe.plan.smem.model import WARP, WORD
from fragprobe.plan.smem.moves import Move, Mover
from fragprobe.plan.smem.swizzle import CHUNK, SPANS, Mode, Xor
from fragprobe.plan.smem.tile import Spot, Tile

Landed = list[list[Spot | None]]
"""By lane and register byte. None where an address faults, or misses the tile."""
Cell = tuple[int, int]


class Pointer(NamedTuple):
    """An address that the instruction uses."""

    instruction: int
    lane: int
    address: int
    right: int | None
    """None where no address would do."""


class Verdict(NamedTuple):
    plan: Plan
    moves: list[Move]
    pointers: list[Pointer]
    cells: list[list[Cell | None]]
    """By lane and slot: the element of the tile that the slot really meets."""
    wrong: list[Owner]
    diagnosis: str | None


def verify(plan: Plan, address: str, form: Mover | None = None) -> Verdict:
    used = _moves(plan, form)
    addresses = load.lane_addresses(address, plan.layout.lanes, len(used))
    pointers = [
        Pointer(i, lane, address, plan.tile.place(*move.spots[lane]) if move.spots else None)
        for i, move in enumerate(used)
        for lane, address in enumerate(addresses[i])
        if move.mover and lane % WARP < move.mover.rows
    ]
    landed = _land(plan, used, addresses)
    tile, size = plan.tile, max(1, plan.tile.bits // 8)
    cells: list[list[Cell | None]] = [[] for _ in landed]
    wrong = []
    for owner, _ in plan.layout.held():
        byte, bit = divmod(owner.slot * tile.bits, 8)
        spot = landed[owner.lane][byte]
        cells[owner.lane].append(spot and tile.oriented(spot[0], (8 * spot[1] + bit) // tile.bits))
        if landed[owner.lane][byte : byte + size] != plan.wanted[owner.lane][byte : byte + size]:
            wrong.append(owner)
    diagnosis = next(_causes(plan, used, addresses, pointers, landed)) if wrong else None
    return Verdict(plan, used, pointers, cells, wrong, diagnosis)


def _moves(plan: Plan, form: Mover | None) -> list[Move]:
    """The plan's own, or where it has none, what a user would have tried."""
    if form is None and plan.moves[0].mover:
        return plan.moves
    crossed = bool(plan.misfit and plan.misfit.crossed)
    tried = [form] if form else [mover for mover in plan.movers if mover.transposes == crossed]
    for mover in sorted(tried, key=lambda mover: -mover.width):
        if found := moves.matrix_moves(plan.wanted, [mover]) or moves.attempted_moves(plan.wanted, mover):
            return found
    if form:
        raise BadInput(
            f"{form.fragment.name} moves {form.width // WORD} registers, and the fragment has "
            f"{len(plan.wanted[0]) // WORD}. To move several fragments at once, give --repeat, such as 1x2."
        )
    raise BadInput(f"--address checks ldmatrix or stmatrix, and no form of it fits on {plan.subject.arch}.")


def _land(plan: Plan, used: Sequence[Move], addresses: Sequence[Sequence[int]]) -> Landed:
    landed: Landed = [[None] * len(lane) for lane in plan.wanted]
    for move, given in zip(used, addresses, strict=True):
        assert move.mover
        for lane, registers in enumerate(landed):
            for byte, (row, step) in zip(move.held, move.mover.source[lane % WARP], strict=True):
                address = given[lane - lane % WARP + row]
                registers[byte] = None if address % CHUNK else plan.tile.find(address + step)
    for copy, original in moves.copies(plan.wanted).items():
        for registers in landed:
            registers[_register(copy)] = registers[_register(original)]
    return landed


def _causes(
    plan: Plan,
    used: Sequence[Move],
    addresses: Sequence[Sequence[int]],
    pointers: Sequence[Pointer],
    landed: Landed,
) -> Iterator[str]:
    """Explanations, the most exact first. The last always applies."""
    tile, kind = plan.tile, used[0].kind(plan.store)
    for unit, size in (("elements", tile.bits / 8), ("16-byte chunks", CHUNK), ("4-byte words", WORD)):
        if all(pointer.address * size == pointer.right for pointer in pointers):
            yield f"The addresses count {unit}, and {kind} takes bytes: multiply them by {size:g}."
    if plan.misfit and pointers[0].right is None:
        yield " ".join(["No addresses can work.", plan.misfit.why, *plan.misfit.instead])
    if odd := [pointer for pointer in pointers if pointer.address % CHUNK]:
        yield (
            f"Lane {odd[0].lane} is misaligned, at {odd[0].address:,} bytes, as are {len(odd) - 1} more. "
            f"{kind} faults unless each address is a multiple of {CHUNK} bytes."
        )
    if all(
        len({pointer.address for pointer in pointers if pointer.instruction == i}) == 1
        for i in range(len(used))
    ):
        yield (
            f"Every lane passes the same address, so one row of 16 bytes stands for all: "
            f"{describe_chunk(tile, pointers[0].address)} is repeated. Each lane must point at its own."
        )
    for other in plan.movers:
        swapped = [move._replace(mover=other) for move in used if move.width == other.width]
        if len(swapped) == len(used) and _land(plan, swapped, addresses) == plan.wanted:
            change = "add" if other.transposes else "drop"
            yield f"The addresses are right for {other.fragment.name}: {change} .trans."
    if pointers[0].right is None:
        yield f"No addresses can work with this form. What fits is {plan.moves[0].opcode(plan.store)}."
    yield from _reordering(plan, landed)
    yield from _displacement(plan, landed)
    spots = [(used[pointer.instruction].spots[pointer.lane], pointer.address) for pointer in pointers]
    for other_tile in _lookalikes(tile):
        if all(other_tile.place(*spot) == address for spot, address in spots):
            yield (
                f"The writer and the reader disagree. These addresses are for {_arrangement(other_tile)}, "
                f"and the tile has {_arrangement(tile)}."
            )
    astray = [pointer for pointer in pointers if pointer.address != pointer.right]
    yield (
        f"{len(astray)} of {len(pointers)} addresses are wrong. Lane {astray[0].lane} points at "
        f"{describe_chunk(tile, astray[0].address)}, and should point at "
        f"{describe_chunk(tile, astray[0].right or 0)}."
    )


def _reordering(plan: Plan, landed: Landed) -> Iterator[str]:
    registers = range(len(landed[0]) // WORD)
    got, wanted = (
        [[lane[_register(r)] for lane in table] for r in registers] for table in (landed, plan.wanted)
    )
    if all(block in wanted for block in got):
        moved = {r: wanted.index(got[r]) for r in registers if got[r] != wanted[r]}
        if len(moved) == 2 and all(moved.get(other) == r for r, other in moved.items()):
            yield "The blocks are in the wrong order: registers {} and {} are swapped.".format(*moved)
        listed = ", ".join(f"register {r} meets the block of register {other}" for r, other in moved.items())
        yield f"The blocks are in the wrong order: {listed}."


def _displacement(plan: Plan, landed: Landed) -> Iterator[str]:
    steps = {
        spot and (spot[0] - right[0], spot[1] - right[1])
        for lanes in zip(landed, plan.wanted, strict=True)
        for spot, right in zip(*lanes, strict=True)
    }
    if len(steps) == 1 and (step := steps.pop()):
        row, col = (a + b for a, b in zip(plan.at, plan.tile.element(step), strict=True))
        yield f"These are for the fragment at row {row}, col {col}. If you mean that, give --at {row},{col}."


def _lookalikes(tile: Tile) -> Iterator[Tile]:
    """The layouts that the other side might have had in mind."""
    plain = tile.plain()
    yield plain
    yield from (replace(tile, pitch=span, swizzle=Mode(span)) for span in SPANS)
    yield from (replace(plain, swizzle=Xor(n, 4, shift)) for n in (1, 2, 3) for shift in range(n, 8))
    first = -(-tile.line_bytes // CHUNK) * CHUNK
    yield from (replace(plain, pitch=pitch) for pitch in range(first, 2 * plain.pitch + 1024, CHUNK))


def _arrangement(tile: Tile) -> str:
    swizzle = f"the swizzle {tile.swizzle}" if tile.swizzle else "no swizzle"
    return f"a pitch of {tile.pitch:,} bytes with {swizzle}"


def describe_chunk(tile: Tile, address: int) -> str:
    spot = tile.find(address)
    if spot is None:
        return f"byte {address:,} (outside the tile)"
    return describe_block([tile.element(spot), tile.element((spot[0], spot[1] + CHUNK - 1))])


def describe_block(cells: Sequence[Cell]) -> str:
    """The rectangle around some elements."""

    def extent(name: str, values: Sequence[int]) -> str:
        low, high = min(values), max(values)
        return f"{name} {low}" if low == high else f"{name}s {low}-{high}"

    return ", ".join(extent(name, [cell[axis] for cell in cells]) for axis, name in enumerate(("row", "col")))


def _register(number: int) -> slice:
    return slice(WORD * number, WORD * (number + 1))
