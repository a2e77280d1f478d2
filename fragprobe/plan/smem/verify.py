"""Judge a user's own addresses for ldmatrix or stmatrix."""

from collections.abc import Sequence
from typing import NamedTuple

from fragprobe.errors import BadInput
from fragprobe.expr.threads import LANEID_ENDS_AT_31, THREAD_NAMES
from fragprobe.layout import Owner
from fragprobe.plan.smem.addresses import AddressDomain, AddressFunction, AddressReader
from fragprobe.plan.smem.follow import AddressTrace, LaneAddress, follow
from fragprobe.plan.smem.load import LoadPlan
from fragprobe.plan.smem.matrix_forms import MatrixMoveForm
from fragprobe.plan.smem.mistakes import diagnose, invalid_unused_address
from fragprobe.plan.smem.moves import Move, attempted_moves, matrix_moves
from fragprobe.plan.smem.right_address import right_address
from fragprobe.plan.smem.tile import RowCol
from fragprobe.smem.banks import WARP, WORD


class AddressVerdict(NamedTuple):
    plan: LoadPlan
    """At the first place in the tile where the addresses are wrong, or else at the user's."""
    moves: Sequence[Move]
    addresses: list[LaneAddress]
    elements: list[list[RowCol | None]]
    """By lane and slot: the element of the tile that the slot really meets."""
    wrong: list[Owner]
    diagnosis: str | None
    right: str | None
    """Where the addresses are wrong and some would work: those, as an expression for --address."""
    places_checked: int
    places: int
    """How many the fragment has in the tile."""
    warnings: list[str]

    @property
    def ok(self) -> bool:
        return self.diagnosis is None


def verify(
    plan: LoadPlan, text: str, reader: AddressReader, form: MatrixMoveForm | None = None
) -> AddressVerdict:
    """An address that takes at_row or at_col is checked at every place in the tile."""
    moves = _moves(plan, form)
    address = reader.read(text, AddressDomain(plan.layout.lanes, len(moves), plan.corners()))
    if len(moves) > 1 and all(
        address.by_lane(i, plan.at) == address.by_lane(0, plan.at) for i in range(len(moves))
    ):
        raise BadInput(
            f"This takes {len(moves)} instructions, so --address must also use i, "
            f"which counts them from 0 to {len(moves) - 1}."
        )
    verdict = _judge(plan, moves, address)
    uses_laneid = any(THREAD_NAMES.get(name) == "laneid" for name in address.code.used)
    if not verdict.ok and plan.layout.lanes > WARP and uses_laneid:
        return verdict._replace(warnings=[LANEID_ENDS_AT_31, *verdict.warnings])
    return verdict


def _judge(plan: LoadPlan, moves: list[Move], address: AddressFunction) -> AddressVerdict:
    def trace_at(place: RowCol) -> AddressTrace:
        shifted = [move._replace(positions=move.shifted(*plan.shift_to(place))) for move in moves]
        return follow(plan.moved_to(place), shifted, [address.by_lane(i, place) for i in range(len(moves))])

    places = sorted(plan.places(), key=lambda place: place != plan.at)  # the user's own comes first
    takes_place = address.domain.places is not None
    checked = places if takes_place else places[:1]
    trace = next(filter(_is_wrong, map(trace_at, checked)), None) or trace_at(plan.at)
    elements, wrong = _slots(trace)
    diagnosis = diagnose(trace) if wrong else invalid_unused_address(trace)
    fitting = moves if moves[0].positions else plan.moves
    return AddressVerdict(
        trace.plan,
        trace.moves,
        trace.used,
        elements,
        wrong,
        diagnosis,
        right=right_address(plan, fitting, takes_place) if diagnosis and fitting[0].form else None,
        places_checked=len(checked),
        places=len(places),
        warnings=address.warnings,
    )


def _is_wrong(trace: AddressTrace) -> bool:
    return trace.reached != trace.plan.wanted or invalid_unused_address(trace) is not None


def _slots(trace: AddressTrace) -> tuple[list[list[RowCol | None]], list[Owner]]:
    """The element that each slot meets, and the slots that meet a wrong one."""
    plan = trace.plan
    tile, element_bytes = plan.tile, max(1, plan.tile.bits // 8)
    elements: list[list[RowCol | None]] = [[] for _ in trace.reached]
    wrong = []
    for owner, _ in plan.layout.held():
        reached, wanted = trace.reached[owner.lane], plan.wanted[owner.lane]
        first, bit = divmod(owner.slot * tile.bits, 8)
        if position := reached[first]:
            line, byte = position
            elements[owner.lane].append(tile.oriented(line, (8 * byte + bit) // tile.bits))
        else:
            elements[owner.lane].append(None)
        if reached[first : first + element_bytes] != wanted[first : first + element_bytes]:
            wrong.append(owner)
    return elements, wrong


def _moves(plan: LoadPlan, named: MatrixMoveForm | None) -> list[Move]:
    """The plan's own matrix moves, or where it has none, what a user would have tried."""
    if named is None and plan.moves[0].form:
        return plan.moves
    transposes = plan.misfit is not None and plan.misfit.needs_transposition
    tried = [named] if named else [form for form in plan.forms if form.transposes == transposes]
    for form in sorted(tried, key=lambda form: -form.width):
        if found := matrix_moves(plan.wanted, [form]) or attempted_moves(plan.wanted, form):
            return found
    if named:
        raise BadInput(
            f"{named.fragment.name} moves {named.width // WORD} registers, and the fragment has "
            f"{len(plan.wanted[0]) // WORD}. To move several fragments at once, give --repeat, such as 1x2."
        )
    raise BadInput(f"--address checks ldmatrix or stmatrix, and no form of it fits on {plan.subject.arch}.")
