"""Plant small faults in the example kernels, and count those that fragprobe trace finds and locates.

    python scripts/mutate.py FOLDER [--seed N] [--count N] [--kernel NAME] [--gpu N]
    python scripts/mutate.py FOLDER --numbers card|trace [--entry NAME]

Each mutant gets a folder with its source and its record.json. A second run takes up where the first stopped.
With --numbers, the faults are numeric. `card` judges them on an sm_90 GPU and stores its verdicts in the
repository, and `trace` compares fragprobe's verdicts with those.
The exit code is 1 if a mutant with a wrong result passed. docs/mutants.md has the method.
"""

import argparse
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from mutants import judges, tables
from mutants.judges import Record
from mutants.kernels import KERNELS, Kernel
from mutants.mutations import Mutation, choose
from mutants.numeric import study
from mutants.numeric.entries import read_entries
from mutants.statements import Statement, read_statements

_DOES_NOT_COMPILE = 2


class Mutant(NamedTuple):
    number: int
    kernel: Kernel
    mutation: Mutation
    statements: list[Statement]


def draw(kernel: Kernel, seed: int, count: int) -> list[Mutant]:
    statements = read_statements(kernel.folder, kernel.files)
    mutations = choose(kernel, statements, seed)[:count]
    return [Mutant(number, kernel, each, statements) for number, each in enumerate(mutations)]


def judge(mutant: Mutant, root: Path, seed: int, sample: int | None = None) -> Record:
    """With a `sample`, there is a GPU, and failing mutants with a number below it go to compute-sanitizer."""
    folder = root / f"{mutant.kernel.name}-{seed}-{mutant.number}"
    saved = folder / "record.json"
    record = judges.write_mutant(mutant.kernel, mutant.mutation, mutant.statements, folder)
    if saved.exists():
        record = json.loads(saved.read_text()) | record
    else:
        judges.trace(record, folder)
    record["name"], has_passed = folder.name, record["status"] == 0
    if has_passed and "cpu" not in record:
        judges.run_on_cpu(record, folder)
    if sample is not None and mutant.kernel.runs_on_sm_90 and "gpu" not in record:
        if has_passed:
            judges.run_on_gpu(record, folder)
        elif mutant.number < sample and _ends(record):
            judges.run_on_gpu(record, folder, judges.SANITIZER_TOOLS)
    saved.with_suffix(".part").write_text(json.dumps(record, indent=1))
    saved.with_suffix(".part").replace(saved)
    return record


def _ends(record: Record) -> bool:
    """Whether it fails in a way that should not hang a GPU."""
    kinds = {each["kind"] for each in record["report"].get("findings", [])}
    return (
        record["status"] == 1 and not record["report"].get("error") and not kinds & {"deadlock", "divergent"}
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=56, help="mutants of each kernel")
    parser.add_argument("--kernel", action="append", choices=KERNELS)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument(
        "--gpu",
        type=int,
        metavar="N",
        help="use an sm_90 GPU, with compute-sanitizer on each kernel's first N",
    )
    parser.add_argument("--numbers", choices=study.HALVES, help="run this half of the numeric study")
    entries = read_entries()
    parser.add_argument("--entry", action="append", choices=entries, metavar="NAME", help="with --numbers")
    options = parser.parse_args()
    if options.numbers:
        chosen = [entries[name] for name in dict.fromkeys(options.entry or entries)]
        return study.HALVES[options.numbers](chosen, options.folder.absolute(), options.jobs)
    mutants = [
        e for name in options.kernel or KERNELS for e in draw(KERNELS[name], options.seed, options.count)
    ]
    mutants.sort(key=lambda each: each.number)
    with ThreadPoolExecutor(options.jobs) as pool:
        records = list(pool.map(lambda each: judge(each, options.folder, options.seed, options.gpu), mutants))
    compiled = [each for each in records if each["status"] != _DOES_NOT_COMPILE]
    print(f"{len(compiled)} of {len(records)} mutants compile.\n")
    print(*tables.report(compiled), sep="\n")
    return 1 if tables.wrongly_passed(compiled) else 0


if __name__ == "__main__":
    sys.exit(main())
