"""The figures of the numeric study, as Markdown."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mutants.numeric.entries import Entry
from mutants.numeric.rules import KINDS
from mutants.numeric.tracing import Outcome
from mutants.numeric.variants import ORIGINAL, Variant
from mutants.numeric.verdicts import Verdict
from mutants.tables import table


class Judged(NamedTuple):
    entry: Entry
    variant: Variant
    card: Verdict
    trace: Outcome
    """Empty in the card's half."""

    @property
    def is_original(self) -> bool:
        return self.variant.kind == ORIGINAL

    @property
    def trace_passes(self) -> bool:
        return self.trace.get("status") == 0

    @property
    def trace_fails(self) -> bool:
        """A crash also exits 1, but has no finding."""
        return self.trace.get("status") == 1 and bool(self.trace["kind"])

    def __str__(self) -> str:
        entry, variant = self.entry, self.variant
        change = f", {entry.file.name}:{variant.line}: `{variant.text}`" if not self.is_original else ""
        excess = self.card["excess"]
        error = "is not finite" if excess is None else f"is {excess:g} times the limit"
        message = self.trace.get("message", "").strip().partition("\n")[0]
        card = f"The card's error {error} at scale {self.card['scale']}."
        return f"- {entry.name}/{variant.key}.cu, {variant.kind}{change} {card} {message}".rstrip()


def card_report(every: Sequence[Judged]) -> Iterator[str]:
    rows: list[list[object]] = [
        [kind, len(group), sum(each.card["fails"] for each in group)] for kind, group in _by_kind(every)
    ]
    yield from table(["Mutation", "Mutants", "The card fails"], iter(rows))
    originals = [each for each in every if each.is_original]
    yield f"\nOriginals: {len(originals)}."
    yield from _listed("Originals that are wrong", [each for each in originals if each.card["fails"]])
    for each in originals:
        if scales := each.card["overflows"]:
            yield f"{each.entry.name} overflows where its formula does not, at scale {scales}."


def trace_report(every: Sequence[Judged]) -> Iterator[str]:
    rows: list[list[object]] = [
        [kind, len(group), sum(e.card["fails"] for e in group), len(missed(group)), len(_stricter(group))]
        for kind, group in _by_kind(every)
    ]
    head = ["Mutation", "Mutants", "The card fails", "Of those, `trace` passes", "Only `trace` fails"]
    yield from table(head, iter(rows))
    yield from _listed("Failed by the card, and passed by trace", missed(every))
    yield from _listed("Originals that trace fails", false_alarms(every))
    yield from _listed("No verdict from trace", undecided(every))
    yield from _listed("Mutants that only trace fails", _stricter(every))


def missed(every: Sequence[Judged]) -> list[Judged]:
    return [each for each in every if each.card["fails"] and each.trace_passes]


def false_alarms(every: Sequence[Judged]) -> list[Judged]:
    return [each for each in every if each.is_original and each.trace_fails]


def undecided(every: Sequence[Judged]) -> list[Judged]:
    return [each for each in every if not each.trace_passes and not each.trace_fails]


def _stricter(every: Sequence[Judged]) -> list[Judged]:
    return [each for each in every if not each.is_original and not each.card["fails"] and each.trace_fails]


def _by_kind(every: Sequence[Judged]) -> Iterator[tuple[str, list[Judged]]]:
    for kind in KINDS:
        if group := [each for each in every if each.variant.kind == kind]:
            yield kind, group
    yield "All", [each for each in every if not each.is_original]


def _listed(title: str, chosen: Sequence[Judged]) -> Iterator[str]:
    yield f"\n{title}: {len(chosen)}."
    yield from map(str, chosen)
