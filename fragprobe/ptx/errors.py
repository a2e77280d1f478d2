"""The ways in which running PTX can stop. "We cannot run this" is kept apart from "your kernel is wrong"."""

from typing import NamedTuple

from fragprobe.errors import BadInput, CannotMeasure


class SourceLine(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


Stack = tuple[SourceLine, ...]
"""An instruction's own line, then each call that led to it, inlined or not."""


class Site(NamedTuple):
    role: str
    """What this place has to do with the finding, such as load, store or wait."""
    stack: Stack


class Finding(NamedTuple):
    kind: str
    message: str
    sites: tuple[Site, ...]
    count: int = 1  # type: ignore[assignment]  # the JSON's name, which hides tuple.count
    """How many threads or elements it concerns."""
    global_address: int | None = None
    """For an access to global memory, the first address at fault."""


class KernelFault(Exception):
    """The kernel did something wrong, and cannot go on."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.message)
        self.finding = finding


class MalformedPtx(BadInput):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"Line {line} of the PTX: {problem}")


class CannotRun(CannotMeasure):
    """The run stopped through no fault of the kernel. `sites` says where the threads were."""

    def __init__(self, message: str, sites: tuple[Site, ...] = ()) -> None:
        super().__init__(message)
        self.sites = sites


class NotImplementedPtx(CannotRun):
    """An instruction, a modifier or a library call that fragprobe lacks."""


class LimitReached(CannotRun):
    """The launch ran out of time, steps or memory."""
