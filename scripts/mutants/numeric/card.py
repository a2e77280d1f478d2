"""Build an entry's variants with nvcc, run them on a GPU, and measure their errors against f64."""

import json
import subprocess
from collections.abc import Sequence
from itertools import accumulate
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from mutants.numeric import reference
from mutants.numeric.entries import Entry, Tensor
from mutants.numeric.reference import DRAWS, DTYPES, SCALES, Array
from mutants.numeric.variants import Variant, write_program

Errors = dict[str, dict[str, dict[str, float]]]
"""Of one variant: by scale, by output, and then `max` and `rms`. A NaN counts as an infinite error."""

_MAIN = Path(__file__).with_name("card_main.cu")
_ALIGNMENT = 256
_SECONDS = 60


def measure(entry: Entry, variants: Sequence[Variant], folder: Path) -> dict[str, Any]:
    """The `device`, the `toolkit`, and the `errors` by key. They are kept in the folder for the next run."""
    saved = folder / "card.json"
    record: dict[str, Any] = json.loads(saved.read_text()) if saved.exists() else {"errors": {}}
    if any(each.key not in record["errors"] for each in variants):
        record = {"errors": errors_of(entry, variants, folder), **_describe_machine()}
        saved.with_suffix(".part").write_text(json.dumps(record))
        saved.with_suffix(".part").replace(saved)
    return record


def errors_of(entry: Entry, variants: Sequence[Variant], folder: Path) -> dict[str, Errors]:
    """A scale is left out if the formula's results are not finite there, or do not fit their types."""
    write_program(entry, variants, folder)
    sets = [reference.inputs(entry, scale, draw) for scale in SCALES for draw in range(DRAWS)]
    results = _run(entry, len(variants), sets, folder)
    errors: dict[str, Errors] = {each.key: {} for each in variants}
    for place, scale in enumerate(SCALES):
        draws = slice(place * DRAWS, (place + 1) * DRAWS)
        expected = [reference.expected(entry, each) for each in sets[draws]]
        wanted = {out: np.stack([each[out.name] for each in expected]) for out in entry.outputs}
        if all(reference.fits(out, values) for out, values in wanted.items()):
            for number, variant in enumerate(variants):
                errors[variant.key][str(scale)] = {
                    out.name: _error(out, results[out.name][draws, number], values)
                    for out, values in wanted.items()
                }
    return errors


def _error(output: Tensor, got: Array, wanted: Array) -> dict[str, float]:
    """An integer's error is absolute, and a float's is relative to the rms of the reference."""
    unit = 1 if reference.is_integer(output) else np.sqrt(np.mean(wanted**2))
    with np.errstate(all="ignore"):
        errors = np.abs(got.astype(np.float64).reshape(wanted.shape) - wanted) / unit
        errors[np.isnan(errors)] = np.inf
        return {"max": float(errors.max()), "rms": float(np.sqrt(np.mean(errors**2)))}


def _run(entry: Entry, count: int, sets: list[dict[str, Array]], folder: Path) -> dict[str, Array]:
    """Each tensor, by set, variant and element."""
    sizes = [prod(each.shape) * np.dtype(DTYPES[each.type]).itemsize for each in entry.tensors]
    padded = [size + -size % _ALIGNMENT for size in sizes]
    *offsets, total = accumulate(padded, initial=0)
    inputs, outputs = folder / "inputs.bin", folder / "outputs.bin"
    with inputs.open("wb") as file:
        for tensors in sets:
            for values, size in zip(tensors.values(), padded, strict=True):
                file.write(values.tobytes().ljust(size, b"\0"))
    run_program(folder, [str(each) for each in (count, inputs, outputs, total, *offsets)])
    data = np.fromfile(outputs, np.uint8).reshape(len(sets), count, total)
    inputs.unlink()
    outputs.unlink()
    return {
        each.name: data[..., offset : offset + size].copy().view(DTYPES[each.type])
        for each, offset, size in zip(entry.tensors, offsets, sizes, strict=True)
    }


def run_program(folder: Path, arguments: list[str]) -> None:
    program = folder.absolute() / "program"
    _output_of(["nvcc", "-std=c++17", "-arch=sm_90", "-w", f"-I{folder}", str(_MAIN), "-o", str(program)])
    _output_of([str(program), *arguments], _SECONDS)
    program.unlink()


def _describe_machine() -> dict[str, str]:
    return {
        "device": _output_of(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]).splitlines()[0],
        "toolkit": _output_of(["nvcc", "--version"]).partition(", V")[2].split()[0],
    }


def _output_of(command: list[str], seconds: int | None = None) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=seconds, check=True).stdout
