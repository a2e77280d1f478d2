"""Choose an entry's mutants, and write them as one program, so that one compile serves them all."""

import re
from collections.abc import Sequence
from hashlib import sha256
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from mutants.numeric.entries import Entry
from mutants.numeric.rules import KINDS, changes

ORIGINAL = "original"
_MOST_OF_A_KIND = dict.fromkeys(KINDS, 1) | {"mask": 4, "clamp": 2, "maximum": 2, "rescale": 2}
"""In one entry. Few kernels offer these last kinds."""
_IDLE_CONDITIONS = {"<false>": "CAUSAL &&", "<true>": "key >= keys", "nullptr": "lse &&"}
"""If the call has the first text, then an `if` with the second does nothing, and is not worth changing."""
_TYPE_HEADERS = "".join(
    f"#include <{each}>\n" for each in ("cstdint", "cuda_bf16.h", "cuda_fp16.h", "cuda_fp8.h")
)
_CPP_TYPES = {
    "f64": "double",
    "f32": "float",
    "f16": "__half",
    "bf16": "__nv_bfloat16",
    "e4m3": "__nv_fp8_e4m3",
    "s8": "int8_t",
    "u8": "uint8_t",
    "s32": "int32_t",
    "u32": "uint32_t",
}


class Variant(NamedTuple):
    """A mutant, or the original."""

    key: str
    """A digest of its code, its headers and its entry. Comments and spacing do not count."""
    kind: str
    line: int
    text: str
    """Of that line, after the change."""
    source: str


def draw(entry: Entry) -> list[Variant]:
    """The original comes first. A change's own digest ranks it, so an edit elsewhere keeps the choice."""
    lines = _used_lines(entry)
    context = [*map(_code, _headers(entry).values()), *(each.text for each in entry.tensors), entry.call]

    def variant(kind: str, number: int, text: str) -> Variant:
        source = "\n".join([*lines[: number - 1], text, *lines[number:]]) + "\n"
        return Variant(_digest(_code(source), *context, *entry.expects), kind, number, text.strip(), source)

    narrow_types = ("float",) if entry.tensors[0].type == "f64" else ("__half", "__nv_bfloat16")
    idle = [f"if ({condition}" for text, condition in _IDLE_CONDITIONS.items() if text in entry.call]
    every = [
        (number, *change)
        for number, (before, line) in enumerate(pairwise(["", *lines]), 1)
        if not any(each in before + line for each in idle)
        for change in changes(line, narrow_types)
    ]
    every.sort(key=lambda each: _digest(entry.name, _code(each[2])))
    chosen = [variant(ORIGINAL, 1, lines[0])]
    for kind, most in _MOST_OF_A_KIND.items():
        chosen += [variant(kind, number, text) for number, other, text in every if other == kind][:most]
    return chosen


def write_program(entry: Entry, variants: Sequence[Variant], folder: Path) -> Path:
    """A file that defines `call_variant(number, tensors)`. Each variant's own file also compiles alone."""
    files = _headers(entry) | {f"{each.key}.cu": _TYPE_HEADERS + each.source for each in variants}
    parts = [_TYPE_HEADERS, *re.findall(r"^#include .*", variants[0].source, re.MULTILINE)]
    for number, each in enumerate(variants):
        parts += [f"namespace variant{number} {{", f'#include "{each.key}.cu"', "void call(void **tensors) {"]
        for place, tensor in enumerate(entry.tensors):
            parts.append(f"  auto *{tensor.name} = ({_CPP_TYPES[tensor.type]} *)tensors[{place}];")
        parts += [f"  {entry.call};", "}", "}"]
    parts.append("void call_variant(int number, void **tensors) {")
    parts += [f"  if (number == {each}) variant{each}::call(tensors);" for each in range(len(variants))]
    files["variants.cu"] = "\n".join([*parts, "}\n"])
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        if not (folder / name).exists() or (folder / name).read_text() != text:
            (folder / name).write_text(text)
    return folder / "variants.cu"


def _used_lines(entry: Entry) -> list[str]:
    """The file, with blanks for its comments and for the functions that the call does not reach."""
    text = entry.file.read_text().replace('extern "C" ', "")  # so that namespaces keep the copies apart
    parts = [re.sub(r" *//.*", "", each) for each in re.split(r"(?<=\n\n)(?=\S)", text)]
    names = [re.search(r"__(?:global|device)__ .*?(\w+)\(", each) for each in parts]
    used = [entry.call]
    for user in used:
        called = [
            p for p, name in zip(parts, names, strict=True) if name and re.search(rf"\b{name[1]}\b", user)
        ]
        used += [each for each in called if each not in used]
    kept = [
        p if p in used or not name else "\n" * p.count("\n") for p, name in zip(parts, names, strict=True)
    ]
    return "".join(kept).splitlines()


def _headers(entry: Entry) -> dict[str, str]:
    names = re.findall(r'^#include "(.*)"', entry.file.read_text(), re.MULTILINE)
    return {name: (entry.file.parent / name).read_text() for name in names}


def _code(source: str) -> str:
    return " ".join(re.sub(r"//.*", "", source).split())


def _digest(*texts: str) -> str:
    return sha256("\0".join(texts).encode()).hexdigest()[:12]
