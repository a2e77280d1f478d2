"""Fill in the PTX templates of `cuda/`. PTX skips nvcc's front end, which would take most of the time."""

import re
from collections.abc import Iterable
from functools import cache
from string import Template

from fragprobe.arch import Arch
from fragprobe.probe.interface import TranslationUnit
from fragprobe.toolchain.nvcc import CUDA_DIR

# The PTX version that brought each target or form, newest first. Older toolkits refuse a newer version.
_VERSIONS = (
    ("9.4", r"sm_(?!10[013]|110|12[01])\d{3}"),  # sm_107, and the best guess for later ones
    ("9.4", r"ldmatrix\S+\.s8\.s4"),
    ("9.1", r"scale_vec::4X\S*\.ue8m0"),
    ("9.0", r"sm_(88|110)"),
    ("8.8", r"sm_(103|121|\d+f)"),
    ("8.7", r"sm_1\d\d|m16n8k16\S*e[45]m|\.col\.f16\.e[45]m"),
    ("8.5", r"ordered_metadata"),
    ("8.4", r"\bmma\.\S*e[45]m|wgmma\S*(s8\.u8|u8\.s8)"),
    ("8.2", r"wgmma\.mma_async\.sp"),
    ("8.0", r"sm_90a"),
    ("7.8", r"sm_(89|90)|movmatrix"),
    ("7.4", r"sm_87"),
)
_OLDEST_VERSION = "7.1"
"""CUDA 11.1's, which has all the other forms."""


def module(kernels: Iterable[str], arch: Arch) -> TranslationUnit:
    """Kernels as one file. A kernel that several fragments share appears once."""
    text = f".target {arch}\n.address_size 64\n\n" + "\n".join(dict.fromkeys(kernels))
    words = " ".join(re.findall(r"sm_\w+|\w*mma\.\S+|(?:ld|mov)matrix\.\S+", text))
    version = next((version for version, pattern in _VERSIONS if re.search(pattern, words)), _OLDEST_VERSION)
    return TranslationUnit(f".version {version}\n{text}", ".ptx")


def fill(template: str, **fields: object) -> str:
    return _template(template).substitute(fields)


def identifier(*words: object) -> str:
    return re.sub(r"\W+", "_", "_".join(map(str, words)))


def vector(name: str, registers: Iterable[int]) -> str:
    return "{" + ", ".join(f"{name}{register}" for register in registers) + "}"


@cache
def _template(name: str) -> Template:
    return Template((CUDA_DIR / name).read_text(encoding="utf-8"))
