"""What came of one trace."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from fragprobe.kernel.result import Result
from fragprobe.kernel.trace.request import TraceRequest
from fragprobe.ptx.errors import SourceLine

if TYPE_CHECKING:
    from fragprobe.kernel.origins import History, Holdings

CONTENTS_ADVICE = (
    "After a --tensor, write =uniform(a,b), =normal(mean,deviation), =randint(a,b) or =file.npy."
)


class Tolerance(NamedTuple):
    rtol: float
    """As given. By default each element has its own, and this is the median's, as a share of its size."""
    atol: float
    reason: str
    """What it allows for."""
    is_given: bool = False


class OutputCheck(NamedTuple):
    """One --expect, compared on one set of inputs."""

    name: str
    expectation: str
    elements: int
    wrong: int
    nans: int
    """Among the wrong ones."""
    unjudged: int
    """Those that a tie leaves open, or that --expect does not define for these inputs."""
    tolerance: Tolerance
    largest_error: float
    """Among the finite elements that are wrong or, if none is, that were judged."""


class TriedInputs(NamedTuple):
    """One set of inputs, and what came of it."""

    name: str
    drawn: dict[str, str]
    """What was drawn for each tensor whose contents the user did not give."""
    outputs: list[OutputCheck]
    """Empty if the call did not run to its end."""


class LineView(NamedTuple):
    """The answer to --at."""

    line: SourceLine
    holdings: Holdings


class ElementView(NamedTuple):
    """The answer to --element."""

    name: str
    value: float
    expected: float | None
    history: History


@dataclass
class TraceOutcome:
    request: TraceRequest
    result: Result
    tried: list[TriedInputs] = field(default_factory=list)
    """They end with the first that failed."""
    at: LineView | None = None
    element: ElementView | None = None

    @property
    def outputs(self) -> list[OutputCheck]:
        """For the set that failed, or else for the first."""
        return self.tried[0 if self.result.ok else -1].outputs if self.tried else []
