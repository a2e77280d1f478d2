"""The two halves of the numeric study. Each prints its figures, and returns an exit code."""

import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mutants.numeric import card, figures, tracing, verdicts
from mutants.numeric.entries import Entry, read_entries
from mutants.numeric.figures import Judged
from mutants.numeric.variants import draw


def on_card(entries: Sequence[Entry], root: Path, jobs: int) -> int:
    def judge(entry: Entry) -> list[Judged]:
        original, *mutants = draw(entry)
        record = card.measure(entry, [original, *mutants], root / entry.name)
        errors, machine = record["errors"], {"device": record["device"], "toolkit": record["toolkit"]}
        base = errors[original.key]
        return [
            Judged(entry, original, verdicts.judge_original(entry, base) | machine, {}),
            *(
                Judged(entry, each, verdicts.judge_mutant(entry, errors[each.key], base), {})
                for each in mutants
            ),
        ]

    with ThreadPoolExecutor(jobs) as pool:
        groups = list(pool.map(judge, entries))
    known = verdicts.load() | {g[0].entry.name: {each.variant.key: each.card for each in g} for g in groups}
    verdicts.store({name: known[name] for name in read_entries() if name in known})
    print(*figures.card_report([each for group in groups for each in group]), sep="\n")
    return int(any(original.card["fails"] for original, *_ in groups))


def under_trace(entries: Sequence[Entry], root: Path, jobs: int) -> int:
    known = verdicts.load()
    if stale := [
        each.name for each in entries if any(v.key not in known.get(each.name, {}) for v in draw(each))
    ]:
        print(f"The card has not judged these as they are now: {', '.join(stale)}.", file=sys.stderr)
        print("Run --numbers card on an sm_90 GPU, or choose others with --entry.", file=sys.stderr)
        return 2

    def judge(entry: Entry) -> list[Judged]:
        variants = draw(entry)
        outcomes = tracing.trace_all(entry, variants, root / entry.name)
        return [Judged(entry, each, known[entry.name][each.key], outcomes[each.key]) for each in variants]

    with ThreadPoolExecutor(jobs) as pool:
        every = [each for group in pool.map(judge, entries) for each in group]
    print(*figures.trace_report(every), sep="\n")
    return int(bool(figures.missed(every) or figures.false_alarms(every) or figures.undecided(every)))


HALVES = {"card": on_card, "trace": under_trace}
