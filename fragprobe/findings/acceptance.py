"""The findings and warnings that the user has chosen to live with."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fragprobe.errors import BadInput, nearest
from fragprobe.findings.kinds import OF_THE_CODE, OF_THE_RUN, RACES, UNUSED_ACCEPT
from fragprobe.ptx.errors import Site, SourceLine, Stack

_KINDS = [each for each in (*OF_THE_CODE, *OF_THE_RUN) if each not in ("wrong-result", UNUSED_ACCEPT)]
_KEYS = ("kind", "file", "line", "reason")


class Acceptance(NamedTuple):
    kind: str
    file: str
    line: int | None = None
    reason: str | None = None
    config: str | None = None
    """The config file that it stands in, from whose folder `file` starts."""
    config_line: int | None = None

    def __str__(self) -> str:
        given = f"{self.kind}:{self.file}" + (f":{self.line}" if self.line else "")
        place = f"{self.config}:{self.config_line}" if self.config_line else self.config
        return f"{given} ({place})" if place else given

    def unused_warning(self, other_kind: str | None = None) -> str:
        """`other_kind` is that of something that was found at its place."""
        if other_kind:
            return f"Nothing matches the accepted {self}. What was found there has the kind {other_kind}."
        return f"Nothing matches the accepted {self}. If the code has moved, correct it, or else remove it."

    @property
    def existing_file(self) -> str | None:
        named = os.path.join(os.path.dirname(self.config or ""), _with_slashes(self.file))
        return named if os.path.isfile(named) else None

    def matches(self, kind: str, sites: Sequence[Site], sources: Sequence[str]) -> bool:
        """What has no line at all belongs to each of the program's `sources`."""
        if kind != self.kind:
            return False
        if not any(site.stack for site in sites):
            return self.line is None and any(map(self.names, sources))
        return any(self.covers(site.stack) for site in (sites[:2] if kind in RACES else sites))

    def covers(self, stack: Stack) -> bool:
        """A line in a helper stands for all of its calls, and the line of a call for that one."""
        return any(map(self._is_at, stack))

    def names(self, path: str) -> bool:
        """A name that leads to no file is taken as the end of a path, which Windows may have spelled."""
        own, path = _with_slashes(self.file), _with_slashes(path)
        if (named := self.existing_file) and os.path.isfile(path):
            return os.path.samefile(named, path)
        return f"/{os.path.abspath(path)}".casefold().endswith(f"/{own}".casefold())

    def _is_at(self, line: SourceLine) -> bool:
        return self.line in (None, line.line) and self.names(line.file)


def read_acceptance(given: object) -> Acceptance:
    """From KIND:FILE:LINE, in which the line is optional, or from the keys of an [[accept]] entry."""
    if isinstance(given, Mapping):
        if unknown := [key for key in given if key not in _KEYS]:
            raise BadInput(f"Unknown key {unknown[0]!r:.60}. The keys are {', '.join(_KEYS)}.")
        return _checked(*map(given.get, _KEYS))
    if not isinstance(given, str) or ":" not in given:
        raise BadInput("Write it as KIND:FILE:LINE, as in race:gemm.cu:40.")
    kind, _, place = given.partition(":")
    file, colon, line = place.rpartition(":")
    if not colon or re.search(r"[/\\]", line):  # that is the colon of a drive
        return _checked(kind, place, None, None)
    return _checked(kind, file, int(line) if re.fullmatch(r"\s*[0-9]{1,9}\s*", line) else line, None)


def read_acceptances(option: str, given: object) -> tuple[Acceptance, ...]:
    """One, or a list. `option` is what an error calls it."""
    acceptances = []
    for each in given if isinstance(given, list | tuple | set | frozenset) else [given]:
        try:
            acceptances.append(read_acceptance(each))
        except BadInput as error:
            raise BadInput(f"{option} {each!r:.100}: {error}") from None
    return tuple(dict.fromkeys(acceptances))


def _checked(kind: object, file: object, line: object, reason: object) -> Acceptance:
    if not isinstance(kind, str) or not kind.strip():
        raise BadInput("It needs a kind, such as race.")
    kind = kind.strip().lower().replace("_", "-")
    if kind == "wrong-result":
        raise BadInput(
            "A wrong-result cannot be accepted, since that would hide every other. "
            "Allow the error with --rtol or --atol, or leave out that --expect."
        )
    if kind not in _KINDS:
        raise BadInput(f"There is no kind {kind!r:.60}. Did you mean {nearest(kind[:60], _KINDS, 1)}?")
    file = os.fspath(file) if isinstance(file, os.PathLike) else file
    if not isinstance(file, str) or not file.strip() or "\0" in file:
        raise BadInput("It needs the name of a file.")
    if line is not None and (type(line) is not int or line < 1):
        raise BadInput(f"The line must be a whole number from 1 up, not {line!r:.40}.")
    if reason is not None and not isinstance(reason, str):
        raise BadInput(f"The reason must be a string, not {reason!r:.40}.")
    return Acceptance(kind, file.strip(), line, reason and " ".join(reason.split()))


def _with_slashes(path: str) -> str:
    return os.path.normpath(path.replace("\\", "/"))
