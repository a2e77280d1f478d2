"""The right kernels: the entries of examples/numerics, and the attention example."""

import re
import sys
from pathlib import Path
from typing import NamedTuple

from mutants.kernels import EXAMPLES, KERNELS

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


class Tensor(NamedTuple):
    text: str
    name: str
    type: str
    shape: tuple[int, ...]
    fill: float | None


class Entry(NamedTuple):
    name: str
    file: Path
    arch: str
    tensors: list[Tensor]
    call: str
    expects: list[str]

    @property
    def formulas(self) -> dict[str, str]:
        """By output, in order."""
        parts = [each.partition("=") for each in self.expects]
        return {name.strip(): formula.strip() for name, _, formula in parts}

    @property
    def outputs(self) -> list[Tensor]:
        return [each for each in self.tensors if each.name in self.formulas]


def read_entries() -> dict[str, Entry]:
    folder = EXAMPLES / "numerics"
    entries = [
        Entry(
            each["name"],
            folder / each["file"],
            each["arch"],
            [_tensor(text) for text in each["tensor"]],
            each["call"],
            [each["expect"]] if isinstance(each["expect"], str) else each["expect"],
        )
        for each in tomllib.loads((folder / "fragprobe.toml").read_text())["trace"]
    ]
    return {each.name: each for each in (*entries, _attention())}


def _attention() -> Entry:
    kernel = KERNELS["attention"]

    def values(option: str) -> list[str]:
        return [each.removeprefix(option) for each in kernel.build + kernel.trace if each.startswith(option)]

    (arch,), (call,) = values("--arch="), values("--call=")
    tensors = [_tensor(each) for each in values("--tensor=")]
    return Entry(kernel.name, kernel.folder / kernel.files[0], arch, tensors, call, values("--expect="))


def _tensor(text: str) -> Tensor:
    found = re.fullmatch(r"(\w+):(\w+)\[([\d,]+)\](?:=([-\d.]+))?", text)
    if not found:
        raise ValueError(f"The study takes a tensor as NAME:TYPE[SIZES], with at most =number, not {text}.")
    name, element, sizes, fill = found.groups()
    return Tensor(text, name, element, tuple(map(int, sizes.split(","))), float(fill) if fill else None)
