"""One check, as a command line or an entry of the config file asks for it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from fragprobe.arch import Arch
from fragprobe.catalog.names.select import Query
from fragprobe.errors import BadInput

if TYPE_CHECKING:
    from fragprobe.kernel.trace.request import TraceRequest
    from fragprobe.plan.smem.banks import BanksOptions

_EVERYTHING = Query()
_EXPRESSIONS = ("row", "col", "index", "lane", "slot")
CLAIM_KEYS = (*_EXPRESSIONS, "python", "cute")
NEEDS_ONE_OF = {
    "row": ["col"],
    "col": ["row"],
    "lane": ["slot"],
    "slot": ["lane"],
    "index": ["ld"],
    "ld": ["index"],
    "header": ["row", "index", "lane"],
    "bind": ["row", "index", "lane"],
    "block": ["row", "index"],
    **{key: ["header"] for key in ("include", "define", "std", "nvcc_option")},
    "unit": ["row", "index", "python", "cute"],
    "transposed": ["row", "index", "lane", "python", "cute"],
    "repeat": ["row", "index", "lane", "python", "cute"],
}
"""Each option that means nothing without one of some others."""


class ConfigEntry(NamedTuple):
    """Where a check stands in the config file."""

    name: str
    file: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.name} ({self.file}" + (f":{self.line})" if self.line else ")")


@dataclass(frozen=True)
class Request:
    query: Query = _EVERYTHING
    archs: Sequence[Arch] = ()
    row: str | None = None
    col: str | None = None
    index: str | None = None
    ld: int | None = None
    lane: str | None = None
    slot: str | None = None
    header: str | None = None
    include: Sequence[str] = ()
    define: Sequence[str] = ()
    std: str | None = None
    nvcc_option: Sequence[str] = ()
    bind: Sequence[str] = ()
    block: str | None = None
    repeat: str | None = None
    python: str | None = None
    cute: str | None = None
    unit: str | None = None
    transposed: bool = False
    baseline: str | None = None
    banks: BanksOptions | None = None
    """Of a [[banks]] entry, which has only this and `archs`."""
    trace: TraceRequest | None = None
    """Likewise, of a [[trace]] entry."""
    entry: ConfigEntry | None = None

    @property
    def kind(self) -> str:
        """What the evidence is compared with: a claim, a baseline, or our formula. Or banks, or trace."""
        if self.trace is not None:
            return "trace"
        if self.banks is not None:
            return "banks"
        if self.baseline is not None:
            return "baseline"
        return "claim" if self._given(*CLAIM_KEYS) else "formula"

    def expressions(self) -> dict[str, str]:
        return {key: getattr(self, key) for key in self._given(*_EXPRESSIONS)}

    def files(self) -> list[str]:
        """Those that it names, and the config file that it comes from."""
        python_file = self.python and self.python.rpartition(":")[0]
        header = self.banks.code.header if self.banks else self.header
        named = (self.entry and self.entry.file, header, self.baseline, python_file)
        sources = self.trace.files if self.trace else ()
        return [path for path in (*named, *sources) if path]

    def validate(self) -> None:
        """Refuse options that contradict each other, or that would be ignored."""
        for key, value in {**self.query._asdict(), **vars(self)}.items():
            if isinstance(value, str) and not value.strip():  # as an unset shell variable leaves it
                raise BadInput(f"{'The fragment' if key == 'text' else self._as_written([key])} is empty.")
        pairs = self._given("row", "col")[:1] + self._given("lane", "slot")[:1]  # each pair is one claim
        rivals = pairs + self._given("index", "python", "cute", "baseline")
        if len(rivals) > 1:
            raise BadInput(f"{self._as_written(rivals, 'and')} do not go together. Give one of them.")
        for key, needs in NEEDS_ONE_OF.items():
            if self._given(key) and not self._given(*needs):
                raise BadInput(f"{self._as_written([key])} needs {self._as_written(needs, 'or')}.")
        if self.ld is not None and self.ld < 1:
            raise BadInput(f"{self._as_written(['ld'])} must be at least 1, not {self.ld}.")

    def _given(self, *keys: str) -> list[str]:
        """Those of the options that differ from their defaults."""
        return [key for key in keys if getattr(self, key) != getattr(Request, key)]

    def _as_written(self, keys: Sequence[str], conjunction: str = "") -> str:
        """Options as the user wrote them: as keys of the config file, or as flags."""
        return f" {conjunction} ".join(key if self.entry else f"--{key.replace('_', '-')}" for key in keys)
