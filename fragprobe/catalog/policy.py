"""CUTLASS's `MmaSimtPolicy<WarpShape, LaneLayout, LaneMmaShape>`, and its words in a fragment's name."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fragprobe.errors import BadInput

OPTIONS = ("warp_shape", "lane_layout", "lane_mma")


class Policy(NamedTuple):
    warp: tuple[int, ...]
    """Lanes down and across."""
    order: str
    """Row or Column."""
    interleave: int
    """1 for the plain RowMajor and ColumnMajor."""
    mma: tuple[int, ...]
    """The M, N and K of one lane's product."""

    @property
    def lane_layout(self) -> str:
        return f"{self.order}Major" + (f"Interleaved<{self.interleave}>" if self.interleave > 1 else "")

    def words(self) -> tuple[str, ...]:
        layout = f"{self.order[0].lower()}m" + (f"i{self.interleave}" if self.interleave > 1 else "")
        return ("warp{}x{}".format(*self.warp), layout, "mma{}x{}x{}".format(*self.mma))


def option_of(word: str) -> str | None:
    """Which option a word of a name stands for."""
    patterns = (r"warp\d.*", r"[rc]m(i\d+)?", r"mma\d.*")
    return next(
        (name for name, pattern in zip(OPTIONS, patterns, strict=True) if re.fullmatch(pattern, word)), None
    )


def read(typed: Mapping[str, str]) -> Policy:
    """A policy from the three options, each as typed or as its word in a name."""
    if missing := [f"--{name.replace('_', '-')}" for name in OPTIONS if name not in typed]:
        raise BadInput(
            f"A SIMT fragment needs {' and '.join(missing)}. For example: --family simt --shape 32x64x8 "
            "--warp-shape 4x8 --lane-layout 'RowMajorInterleaved<2>' --lane-mma 4x4x1"
        )
    word = re.sub(r"[\s_<>-]", "", typed["lane_layout"].lower().rpartition("::")[2])
    layout = re.fullmatch(r"(r|row|c|col|column)(?:m|major)?(?:(?:i|interleaved)([1-9]\d?))?", word)
    if not layout:
        raise BadInput(
            f"Unknown lane layout {typed['lane_layout']!r}. It is RowMajor, ColumnMajor, "
            "RowMajorInterleaved<N> or ColumnMajorInterleaved<N>."
        )
    order = "Row" if layout[1].startswith("r") else "Column"
    warp, mma = _numbers(typed, "warp_shape", "4x8"), _numbers(typed, "lane_mma", "4x4x1")
    return Policy(warp, order, int(layout[2] or 1), mma)


def of(variant: Sequence[str]) -> Policy:
    """The policy of a fragment."""
    return read(dict(zip(OPTIONS, variant, strict=True)))


def _numbers(typed: Mapping[str, str], option: str, example: str) -> tuple[int, ...]:
    numbers = tuple(map(int, re.findall(r"-?\d+", typed[option])))
    if len(numbers) != len(example.split("x")) or min(numbers) < 1:
        raise BadInput(f"Cannot read --{option.replace('_', '-')} {typed[option]}. Write it as in {example}.")
    return numbers
