"""`smem banks`, from its options as typed. The command line and the config file both come through here."""

from collections.abc import Sequence
from typing import NamedTuple

from fragprobe.arch import Arch
from fragprobe.catalog.names.select import Query
from fragprobe.errors import BadInput
from fragprobe.evidence.sources import Sources
from fragprobe.plan.smem import bank_warnings, load
from fragprobe.plan.smem.address_options import AddressOptions
from fragprobe.plan.smem.addresses import AddressReader
from fragprobe.plan.smem.capacity import capacity
from fragprobe.plan.smem.plain_addresses import lane_addresses, positions_in, tile_around
from fragprobe.plan.smem.solve import Solution, solve
from fragprobe.plan.smem.tile import Tile
from fragprobe.plan.smem.tile_options import TileOptions
from fragprobe.plan.smem.traffic import (
    Traffic,
    TrafficCost,
    cost_in_tile,
    cost_of_addresses,
    fragment_traffic,
    plain_traffic,
)
from fragprobe.plan.smem.verify import AddressVerdict, verify
from fragprobe.smem.banks import SIZES, WARP
from fragprobe.smem.swizzle import CHUNK


class BanksOptions(NamedTuple):
    """The options of `smem banks`, with _ for -."""

    query: Query
    layout: TileOptions
    address: str | None = None
    bytes: int | None = None
    store: bool = False
    at: str | None = None
    repeat: str | None = None
    copy_address: str | None = None
    copy_bytes: int | None = None
    solve: bool = False
    max_ways: int | None = None
    store_as: str | None = None
    code: AddressOptions = AddressOptions()

    @property
    def names_fragment(self) -> bool:
        """A type alone names no fragment: it describes the tile around an --address."""
        return any(self.query._replace(dtype=None))

    @property
    def describes_copy(self) -> bool:
        return self.copy_address is not None or self.copy_bytes is not None


class BankAnalysis(NamedTuple):
    plan: load.LoadPlan | None
    tile: Tile | None
    own: TrafficCost
    copy: TrafficCost | None
    """What fills the tile, or with --store empties it."""
    ways: int
    """The worst phase of `own`, and of `copy` where the options spell it out. 1 means no conflict."""
    max_ways: int | None
    solutions: list[Solution]
    warnings: Sequence[str] = ()
    addresses: AddressVerdict | None = None
    """Of the user's own addresses for the fragment."""

    @property
    def within_limit(self) -> bool:
        return self.max_ways is None or self.ways <= self.max_ways

    @property
    def fault(self) -> str | None:
        """Why the accesses reach the wrong elements, however few their conflicts."""
        if self.addresses:
            return self.addresses.diagnosis
        return bank_warnings.usual_xor_fault(self.tile) if self.tile else None

    @property
    def ok(self) -> bool:
        return self.within_limit and self.fault is None

    @property
    def name(self) -> str:
        return str(self.plan.subject) if self.plan else self.own.opcodes[0]


def analyse(options: BanksOptions, arch: Arch | None, sources: Sources) -> BankAnalysis:
    """Raises BadInput, or CannotMeasure if `sources` cannot give a fragment's layout."""
    _require_sound(options)
    if options.address is not None and not options.names_fragment:
        return _analyse_address(options, options.address, AddressReader(options.code, arch, sources))
    store = options.store or options.store_as is not None
    subject = load.choose_subject(options.query, arch, sources, store)
    plan = load.plan(
        subject, sources, options.layout, store, options.at, options.repeat, options.bytes, options.store_as
    )
    # These options describe the user's own instructions. Without them, a WMMA fragment means WMMA's own.
    own_code = (options.address, options.bytes, options.store_as) != (None, None, None)
    is_wmma = subject.fragment.family == "wmma" and not own_code
    if is_wmma and (options.layout.tile or options.layout.pitch_bytes):
        bank_warnings.require_wmma_pitch(plan)
    wmma_pitch = bank_warnings.WMMA_PITCH if is_wmma else None
    reader = AddressReader(options.code, subject.arch, sources)
    analysis = _analyse_tile(options, plan.tile, fragment_traffic(plan), reader, wmma_pitch)
    return analysis._replace(
        plan=plan,
        warnings=[*(bank_warnings.about_wmma(plan) if is_wmma else ()), *analysis.warnings],
        addresses=None if options.address is None else verify(plan, options.address, reader),
    )


def _require_sound(options: BanksOptions) -> None:
    has_address = options.address is not None
    if not (options.names_fragment or has_address):
        raise BadInput("Give either a FRAGMENT, or --address EXPR with --bytes N.")
    if options.names_fragment and has_address and options.bytes is not None:
        raise BadInput(
            "Give either a FRAGMENT, or --address EXPR with --bytes N. With a FRAGMENT, --address is that of "
            "its ldmatrix or stmatrix, and takes no --bytes."
        )
    options.code.validate(has_address or options.copy_address is not None)
    if options.max_ways is not None and options.max_ways < 1:
        raise BadInput(f"--max-ways is {options.max_ways}, and 1 already means no conflict.")
    for option, size in (("--bytes", options.bytes), ("--copy-bytes", options.copy_bytes)):
        if size is not None:
            load.require_size(size, option)


def _analyse_address(options: BanksOptions, address: str, reader: AddressReader) -> BankAnalysis:
    layout, size, arch = options.layout, options.bytes, reader.arch
    if size is None:
        raise BadInput("--address needs --bytes: how many bytes each lane moves, such as 4, 8 or 16.")
    if options.at or options.repeat or options.store_as:
        raise BadInput(
            "--at, --repeat and --store-as are for a FRAGMENT. With --address, put that in the expression."
        )
    function = reader.read_plain(address)
    addresses = lane_addresses(function, size, arch)
    if (options.solve or options.describes_copy) and not (layout.tile or layout.pitch_bytes):
        raise BadInput("To work on the tile around an --address, give its --tile RxC or --pitch-bytes N.")
    if layout._replace(order=None) == TileOptions():
        cost = cost_of_addresses(options.store, size, addresses)
        return BankAnalysis(None, None, cost, None, cost.worst.ways, options.max_ways, [], function.warnings)
    tile = tile_around(max(addresses), size, options.query.dtype, layout, arch)
    traffic = plain_traffic(options.store, size, [positions_in(addresses, size, tile, "--bytes")])
    analysis = _analyse_tile(options, tile, traffic, reader)
    doubts = bank_warnings.about_second_swizzle("--address", addresses, analysis.own)
    return analysis._replace(warnings=[*doubts, *function.warnings, *analysis.warnings])


def _analyse_tile(
    options: BanksOptions,
    tile: Tile,
    own: Traffic,
    reader: AddressReader,
    wmma_pitch: int | None = None,
) -> BankAnalysis:
    own_cost, copy_cost = cost_in_tile(own, tile), None
    warnings: list[str] = []
    widest = CHUNK if options.names_fragment else options.bytes or CHUNK
    assumes_copy = not tile.by_tma and (options.solve or (options.names_fragment and options.layout.tile))
    sides = [own]
    if options.copy_address is not None:
        size = options.copy_bytes or widest
        function = reader.read_plain(options.copy_address)
        addresses = lane_addresses(function, size, None)
        warnings += function.warnings
        sides.append(
            plain_traffic(own.label == "read", size, [positions_in(addresses, size, tile, "--copy-bytes")])
        )
        copy_cost = cost_in_tile(sides[1], tile)
        warnings += bank_warnings.about_second_swizzle("--copy-address", addresses, copy_cost)
    elif options.describes_copy or assumes_copy:
        sizes = [options.copy_bytes] if options.copy_bytes else [n for n in reversed(SIZES) if n <= widest]
        sides.append(_coalesced_copy(tile, own.label == "read", sizes))
        copy_cost = cost_in_tile(sides[1], tile)
    ways = max(own_cost.worst.ways, copy_cost.worst.ways if copy_cost and options.describes_copy else 1)
    solutions = solve(tile, sides, capacity(reader.arch), wmma_pitch) if options.solve else []
    return BankAnalysis(None, tile, own_cost, copy_cost, ways, options.max_ways, solutions, warnings)


def _coalesced_copy(tile: Tile, store: bool, sizes: Sequence[int]) -> Traffic:
    """Neighbouring lanes take neighbouring pieces of a line, of the first of these sizes that fits."""
    for size in sizes:
        if tile.line_bytes % size:
            error = BadInput(f"A {tile.line_name} of {tile.line_bytes} bytes is no multiple of --copy-bytes.")
            continue
        pieces = [(line, byte) for line in range(tile.lines) for byte in range(0, tile.line_bytes, size)]
        if misaligned := tile.first_misaligned(pieces, size):
            error = tile.misalignment(misaligned, size, "the copy", "--copy-bytes")
            continue
        return plain_traffic(store, size, [pieces[i : i + WARP] for i in range(0, len(pieces), WARP)])
    raise error
