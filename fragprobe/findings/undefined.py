"""The words for the uses of values that were never written."""

from collections.abc import Iterator, Sequence

from fragprobe.findings.faults import SPACE_NAMES
from fragprobe.findings.names import thread_name
from fragprobe.ir.codes import Space
from fragprobe.ir.rules import Basic
from fragprobe.machine.launch import Launch
from fragprobe.machine.observations import Source, UndefinedUse
from fragprobe.machine.records.program import FROM_ABSENT_LANE, FROM_REGISTER
from fragprobe.ptx.errors import Finding, Site
from fragprobe.ptx.libraries import is_of_library

_ACTIONS = {
    "store": "stores an undefined value to global memory",
    "atomic": "leaves an undefined value in global memory with an atomic",
    "address": "uses an undefined address",
    "branch": "branches on an undefined value",
}


def word_undefined(
    uses: Sequence[UndefinedUse], launch: Launch, first_uses: dict[tuple[Site, ...], Site]
) -> Iterator[Finding]:
    """A source that was reported at another use is the same cause. `first_uses` keeps them."""
    for use in uses:
        statements = (each.statement for each in use.place.operations)
        # In a partial tile, CUB and Thrust sort, search and move garbage that they never use.
        if (use.rule != Basic.UNDEFINED_STORE or use.is_copy) and any(
            map(is_of_library, use.place.functions, statements)
        ):
            continue
        site, (origin, sites) = Site(_role(use), use.place.stack), _origin(use.source)
        if not sites or first_uses.setdefault(sites, site) == site:
            message = f"{thread_name(launch, use.thread)} {_ACTIONS[site.role]}. It comes from {origin}."
            yield Finding("uninitialized", message, (site, *sites), use.threads)


def _role(use: UndefinedUse) -> str:
    if use.rule == Basic.UNDEFINED_STORE:
        return "atomic" if use.place.operation.is_atomic else "store"
    return "address" if use.rule == Basic.UNDEFINED_ADDRESS else "branch"


def _origin(source: Source) -> tuple[str, tuple[Site, ...]]:
    if source.kind == FROM_REGISTER:
        role, words = "first use", "a register that was never written"
    elif source.kind == FROM_ABSENT_LANE:
        role, words = "shuffle", "a lane that takes no part in the shuffle"
    else:
        place = (
            f"a part of {source.allocation}"
            if source.allocation
            else f"{SPACE_NAMES[Space(source.kind)]} memory"
        )
        role, words = "load", f"{place} that was never written"
    return words, (Site(role, source.place.stack),) if source.place else ()
