"""Run damaged PTX with damaged arguments on a core that is built with AddressSanitizer and UBSan.

    python scripts/fuzz.py [--seed N] [--seconds N] [--family NAME]... [--folder FOLDER]
    python scripts/fuzz.py --seed N --family NAME --case N    one case again, and its PTX

A case must end in a report, `BadInput` or `CannotMeasure`. The exit code is 1 if one crashed, hung, raised
anything else or was caught by a sanitizer. The same seed always gives the same cases, in the same order.
It needs gcc, nvcc and the test extra. The cases come from tests/ptx/samples.py and tests/ptx/damage.py.
"""

import argparse
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

from fragprobe.machine.build import build
from fragprobe.machine.compiler import compiler_command
from fragprobe.machine.variants import source_digest, usable_variant

_TESTS = Path(__file__).parents[1] / "tests"
_FLAGS = "-O1 -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
_NO_FORCED_INLINING = "-UCYTHON_INLINE"
"""With it, the sanitizers' checks take several times as long to compile."""
_MOST_FAILURES = 10


def sanitized_environment(folder: Path) -> dict[str, str]:
    """For a Python that loads the sanitized core. That is built unless the folder has it."""
    core = folder / f"{source_digest()}.so"
    if not core.exists():
        folder.mkdir(parents=True, exist_ok=True)
        build(folder, [usable_variant()], [*_FLAGS.split(), _NO_FORCED_INLINING])[0].rename(core)
    runtime = subprocess.check_output([*compiler_command(), "-print-file-name=libasan.so"], text=True)
    return {
        **os.environ,
        "FRAGPROBE_CORE": str(core),
        "LD_PRELOAD": runtime.strip(),
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:malloc_context_size=0",
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "PYTHONMALLOC": "malloc",  # so that the records which Python hands to the core are guarded too
        "PYTHONPATH": os.pathsep.join([str(_TESTS), *filter(None, [os.environ.get("PYTHONPATH")])]),
        "OPENBLAS_NUM_THREADS": "1",
    }


def fuzz(options: argparse.Namespace, environment: dict[str, str]) -> int:
    """A process runs cases until one fails, and the next takes up after that. Returns how many failed."""
    outcomes, failures, first = Counter[str](), 0, options.case or 0
    deadline = monotonic() + options.seconds
    while failures < _MOST_FAILURES and (seconds := deadline - monotonic()) > 0:
        limits = [options.seed, first, seconds if options.case is None else 0]
        command = [sys.executable, "-m", "ptx.fuzzing", *map(str, limits), *options.family]
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
        lines = [line.split() for line in done.stdout.splitlines()]
        outcomes.update(words[1] for words in lines if words[0] == "outcome")
        started = [words[1:] for words in lines if words[0] == "case"]
        if done.returncode == 0:
            break
        failures += 1
        if not started or options.case is not None:
            break
        count, family, number = started[-1]
        print(f"FAILED: --seed {options.seed} --family {family} --case {number}\n", flush=True)
        first = int(count) + 1
    print(f"{outcomes.total():,} launches, {failures} failed:")
    print(", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.most_common()))
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=60, help="not counting the build")
    parser.add_argument("--family", action="append", default=[], help="by default, all in turn")
    parser.add_argument("--case", type=int)
    parser.add_argument("--folder", type=Path, help="where to keep the core for the next run")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        return int(fuzz(options, sanitized_environment(options.folder or Path(scratch))) > 0)


if __name__ == "__main__":
    sys.exit(main())
