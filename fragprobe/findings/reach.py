"""How much of the user's kernels a run has reached, and so what its verdict says nothing about."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from fragprobe.ptx.errors import SourceLine


class LineRange(NamedTuple):
    file: str
    first: int
    last: int


class SingleRound(NamedTuple):
    """An outer loop that no thread went round twice."""

    line: SourceLine
    is_persistent: bool
    """Whether it shares out work among the blocks, so that a smaller grid would repeat it."""


@dataclass(frozen=True)
class Reach:
    lines: Mapping[SourceLine, bool] = field(default_factory=dict)
    """Those of the user's that have code, each with whether it ran."""
    single_rounds: frozenset[SingleRound] = frozenset()
    repeated_loops: frozenset[SourceLine] = frozenset()

    def __or__(self, other: "Reach") -> "Reach":
        """What either has reached."""
        if not (self.lines or self.single_rounds or self.repeated_loops):
            return other
        return Reach(
            {**self.lines, **{line: ran or self.lines.get(line, False) for line, ran in other.lines.items()}},
            self.single_rounds | other.single_rounds,
            self.repeated_loops | other.repeated_loops,
        )

    @cached_property
    def unreached_lines(self) -> list[LineRange]:
        """A range goes on over the lines that have no code."""
        ranges = []
        for (file, ran), group in groupby(sorted(self.lines), lambda line: (line.file, self.lines[line])):
            if not ran:
                lines = list(group)
                ranges.append(LineRange(file, lines[0].line, lines[-1].line))
        return ranges

    @cached_property
    def unrepeated_loops(self) -> list[SingleRound]:
        by_line = {each.line: each for each in sorted(self.single_rounds)}
        return [each for line, each in by_line.items() if line not in self.repeated_loops]
