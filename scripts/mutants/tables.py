"""The figures of a study, as Markdown."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import mean

from mutants.judges import SANITIZER_TOOLS, Record, first_finding, named_places
from mutants.kernels import KERNELS
from mutants.mutations import KINDS

_SANITIZER_ERRORS = re.compile(r"SUMMARY: [1-9]")


def failing(records: Sequence[Record]) -> list[Record]:
    return [each for each in records if each["status"] != 0]


def is_located(record: Record) -> bool:
    return bool(named_places(record) & set(record["fed"]))


def wrongly_passed(records: Sequence[Record]) -> list[Record]:
    passed = [each for each in records if each["status"] == 0]
    return [each for each in passed if {each["cpu"], each.get("gpu", "right")} != {"right"}]


def report(records: Sequence[Record]) -> Iterator[str]:
    yield from table(
        ["Kernel", "Mutation", "Mutants", "Pass", "Fail", "Located", "At the line itself"], _counts(records)
    )
    failed, passed = failing(records), [each for each in records if each["status"] == 0]
    yield f"\nPassed: {len(passed)}, of which {sum('gpu' in each for each in passed)} also ran on the GPU."
    yield f"Passed with a wrong result: {len(wrongly_passed(records))}."
    if failed:
        yield f"Located: {mean(map(is_located, failed)):.1%} of those that fail."
        yield f"Located by the report of another mutant of the same kernel: {_by_chance(failed):.1%}."
        sites = mean(len(first_finding(each)["sites"]) for each in failed)
        yield f"Sites in a first finding: {sites:.1f} on average."
        yield f"First findings: {dict(Counter(first_finding(each)['kind'] for each in failed))}."
    if sample := [each for each in failed if "sanitizer" in each]:
        yield ""
        head = ["Our first finding", "Mutants", "Located", "Right on the GPU", *SANITIZER_TOOLS]
        yield from table([*head, "Any tool", "Located by a tool"], _sanitizer_counts(sample))
    for title, chosen in (
        ("Passed with a wrong result", wrongly_passed(records)),
        ("Not located", [each for each in failed if not is_located(each)]),
    ):
        yield from [f"\n{title}:"] if chosen else []
        yield from (f"- {each['name']}, {each['place']}: `{each['change']}`" for each in chosen)


def _counts(records: Sequence[Record]) -> Iterator[list[object]]:
    groups = {
        (kernel, kind): [each for each in records if (each["kernel"], each["kind"]) == (kernel, kind)]
        for kernel in KERNELS
        for kind in KINDS
    }
    for names, group in {**groups, ("All", ""): list(records)}.items():
        failed = failing(group)
        exact = sum(bool(named_places(each) & set(each["mutated"])) for each in failed)
        if group:
            yield [
                *names,
                len(group),
                len(group) - len(failed),
                len(failed),
                sum(map(is_located, failed)),
                exact,
            ]


def _by_chance(failed: Sequence[Record]) -> float:
    """How lenient the measure is."""
    pairs = [(one, other) for one in failed for other in failed if one["kernel"] == other["kernel"]]
    hits = [is_located({**one, "report": other["report"]}) for one, other in pairs if one is not other]
    return mean(hits or [False])


def _sanitizer_counts(sample: Sequence[Record]) -> Iterator[list[object]]:
    kinds = sorted({first_finding(each)["kind"] for each in sample})
    for kind in (*kinds, "All"):
        group = [each for each in sample if kind in ("All", first_finding(each)["kind"])]
        errors = [
            {tool: text for tool, text in each["sanitizer"].items() if _SANITIZER_ERRORS.search(text)}
            for each in group
        ]
        places = [set(re.findall(r"\w+\.cuh?:\d+", " ".join(each.values()))) for each in errors]
        yield [
            kind,
            len(group),
            sum(map(is_located, group)),
            sum(each["gpu"] == "right" for each in group),
            *(sum(tool in each for each in errors) for tool in SANITIZER_TOOLS),
            sum(map(bool, errors)),
            sum(bool(named & set(each["fed"])) for named, each in zip(places, group, strict=True)),
        ]


def table(head: list[str], rows: Iterator[list[object]]) -> Iterator[str]:
    every: list[Sequence[object]] = [head, ["---"] * len(head), *rows]
    for row in every:
        yield f"| {' | '.join(map(str, row))} |"
