"""The tolerances of the card's test, and the file that keeps its verdicts."""

import json
from collections.abc import Iterator
from math import inf
from typing import Any

from mutants.kernels import EXAMPLES
from mutants.numeric.card import Errors
from mutants.numeric.entries import Entry
from mutants.numeric.reference import is_integer

FILE = EXAMPLES.parent / "tests" / "numeric_mutants.json"

Verdict = dict[str, Any]
"""Whether it `fails`, and its `excess`: the highest ratio of an error to its limit, with that `scale`."""

_MARGIN = 4
_RMS_FLOORS = {"f64": 1e-12, "f32": 1e-5, "f16": 2**-10, "bf16": 2**-7, "e4m3": 2**-3}
"""The narrow types get their epsilon. The wide ones get room for long sums and fast functions."""
_INTEGER_FLOORS = {"max": 1.0, "rms": 0.1}
"""One element in a hundred may be off by one."""
_INNER_PRECISION = {
    "gemm_tf32": "f16",
    "gemm_tf32_truncated": "f16",
    "gemm_through_bf16": "bf16",
    "gelu_tanh_f32": "f16",
}
"""Kernels that are meant to be less precise than any of their tensors, and a type that is as precise."""


def judge_mutant(entry: Entry, mutant: Errors, original: Errors) -> Verdict:
    """An error must exceed both a multiple of the original's on the same inputs, and the output's floor."""
    return _verdict(
        (
            mutant[scale][output.name][measure] / max(_MARGIN * original[scale][output.name][measure], floor),
            scale,
        )
        for scale in usable_scales(original)
        for output in entry.outputs
        for measure, floor in (_INTEGER_FLOORS if is_integer(output) else _floors(output.type)).items()
    )


def judge_original(entry: Entry, original: Errors) -> Verdict:
    """Its rms error may be a few times the floor of the narrowest type in which it computes."""
    types = [_INNER_PRECISION.get(entry.name, "f64"), *(each.type for each in entry.tensors)]
    limit = _MARGIN * max(_RMS_FLOORS.get(each, 0) for each in types)
    scales = usable_scales(original)
    verdict = _verdict(
        (original[scale][each.name]["rms"] / (_INTEGER_FLOORS["rms"] if is_integer(each) else limit), scale)
        for scale in scales
        for each in entry.outputs
    )
    return verdict | {
        "scales": " ".join(scales),
        "overflows": " ".join(s for s in original if s not in scales),
    }


def usable_scales(original: Errors) -> list[str]:
    return [scale for scale, outputs in original.items() if all(e["max"] < inf for e in outputs.values())]


def load() -> dict[str, dict[str, Verdict]]:
    """By entry, and then by a variant's key. An original's also names the device and the toolkit."""
    stored: dict[str, dict[str, Verdict]] = json.loads(FILE.read_text()) if FILE.exists() else {}
    return stored


def store(verdicts: dict[str, dict[str, Verdict]]) -> None:
    """One line for each variant, so that a diff shows which changed."""
    entries = []
    for name, by_key in verdicts.items():
        lines = ",\n".join(f' "{key}": {json.dumps(each)}' for key, each in by_key.items())
        entries.append(f'"{name}": {{\n{lines}\n}}')
    FILE.write_text("{\n" + ",\n".join(entries) + "\n}\n")


def _floors(type_name: str) -> dict[str, float]:
    return {"rms": _RMS_FLOORS[type_name], "max": _MARGIN * _RMS_FLOORS[type_name]}


def _verdict(ratios: Iterator[tuple[float, str]]) -> Verdict:
    """The excess is null where a result is not finite, or no scale was usable."""
    excess, scale = max(ratios, default=(inf, "any"))
    return {"fails": excess > 1, "excess": float(f"{excess:.3g}") if excess < inf else None, "scale": scale}
