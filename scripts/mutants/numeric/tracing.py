"""Run an entry's variants under fragprobe trace, with its default inputs and tolerances."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from mutants.kernels import EXAMPLES
from mutants.numeric.entries import Entry
from mutants.numeric.variants import Variant, write_program

Outcome = dict[str, Any]
"""The exit `status` of a trace, and the `kind` and `message` of its first finding or of its error."""

# The number comes from the environment, so every variant has the same call and finds its build in the cache.
_CHOOSER = """#include <cstdlib>
#include "variants.cu"
template <class... Pointers> void call_chosen(Pointers... pointers) {
  void *tensors[] = {pointers...};
  call_variant(atoi(getenv("VARIANT")), tensors);
}
"""


def trace_all(entry: Entry, variants: Sequence[Variant], folder: Path) -> dict[str, Outcome]:
    """By key. The outcomes are kept in the folder, and serve until fragprobe's source changes."""
    write_program(entry, variants, folder)
    (folder / "chooser.cu").write_text(_CHOOSER)
    saved = folder / f"trace-{_version()}.json"
    outcomes: dict[str, Outcome] = json.loads(saved.read_text()) if saved.exists() else {}
    for number, variant in enumerate(variants):
        if variant.key not in outcomes:
            outcomes[variant.key] = _trace(entry, number, folder)
            saved.with_suffix(".part").write_text(json.dumps(outcomes, indent=1))
            saved.with_suffix(".part").replace(saved)
    return outcomes


def _trace(entry: Entry, number: int, folder: Path) -> Outcome:
    command = [sys.executable, "-m", "fragprobe", "trace", "chooser.cu", f"--arch={entry.arch}"]
    command += [f"--call=call_chosen({', '.join(each.name for each in entry.tensors)})"]
    command += [f"--tensor={each.text}" for each in entry.tensors]
    command += [f"--expect={each}" for each in entry.expects]
    command += ["--timeout=60", "--format=json"]
    environment = os.environ | {"VARIANT": str(number), "PYTHONPATH": str(EXAMPLES.parent)}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    report = json.loads(done.stdout or "{}")
    first = (report.get("findings") or [report.get("error") or {"message": done.stderr[-1000:]}])[0]
    return {"status": done.returncode, "kind": first.get("kind"), "message": first["message"]}


@cache
def _version() -> str:
    files = [*EXAMPLES.parent.glob("fragprobe/**/*.py"), *EXAMPLES.parent.glob("cuda/**/*.*")]
    return sha256(b"".join(each.read_bytes() for each in sorted(files))).hexdigest()[:12]
