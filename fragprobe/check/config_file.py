"""Find the config file, and read its TOML. What only looks like one is named, and never passed over."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from fragprobe.errors import BadInput
from fragprobe.files import read_text

MAX_CHARACTERS = 1_000_000
OWN_FILE, PYPROJECT = "fragprobe.toml", "pyproject.toml"

_LIKE_OWN_FILE = r"(?i)[._]?frag[-_]?probe(rc|\.(to?ml|ya?ml|ini|cfg|conf))(\.txt|\.toml)?"
_OUR_HEADING = r"(?m)^\W*tool\W+fragprobe\b"
_ACCEPT_ENTRY = r"""(?m)^[ \t\["']*(tool[ ."']+fragprobe[ ."']+)?accept[ \t"']*[\]=]"""
_LIKE_OUR_HEADING = r"(?im)^[ \t]*(\[\[?\W*(?:tools?\W+)?frag[-_]?probe\b[^\]\n]*\]\]?)"


def find() -> str | None:
    """The config file in this folder, or in one above it within the same repository."""
    if found := _nearest():
        if len(found) > 1:
            raise BadInput(f"Both {' and '.join(found)} hold checks. Keep one, or choose with --config.")
        return found[0]
    if near_miss := next(_near_misses(*_folders()), None):
        raise BadInput(f"No config file was read. {near_miss}")
    return None


def find_accepting() -> list[str]:
    """For the commands that take only [[accept]] from it, and that no other fault of the file should stop."""
    try:
        return [path for path in _nearest() if re.search(_ACCEPT_ENTRY, _ascii_of(path))]
    except OSError:  # the current folder is gone
        return []


def _nearest() -> list[str]:
    return next(filter(None, map(_configs_in, _folders()[0])), [])


def _folders() -> tuple[list[Path], list[Path]]:
    """Those to search, and those that are left out for want of a repository."""
    folders = [Path.cwd(), *Path.cwd().parents]
    root = next((depth for depth, folder in enumerate(folders) if os.path.exists(folder / ".git")), None)
    return (folders[:1], folders[1:]) if root is None else (folders[: root + 1], [])


def read(path: str) -> tuple[str, dict[str, Any]]:
    """The file's text, and our table in it."""
    text = read_text(path, MAX_CHARACTERS)
    table = _parse(path, text)
    if _is_pyproject(path):
        if misspelled := _misspelled_heading(path):
            raise BadInput(misspelled)
        if not isinstance(table := _our_section(table), dict):
            raise BadInput(f"{path} has no [tool.fragprobe] table.")
    return text, table


def heading(path: str, name: str) -> str:
    """What a table of ours is called in this file."""
    return f"tool.fragprobe.{name}" if _is_pyproject(path) else name


def _is_pyproject(path: str) -> bool:
    return os.path.basename(path).lower() == PYPROJECT


def _configs_in(folder: Path) -> list[str]:
    own, pyproject = (os.path.relpath(folder / name) for name in (OWN_FILE, PYPROJECT))
    found = [own] if os.path.lexists(own) else []
    return [*found, pyproject] if _holds_checks(pyproject) else found


def _holds_checks(pyproject: str) -> bool:
    """A file that we cannot read is none of our business, unless it seems to have our table."""
    text = _ascii_of(pyproject)
    if "fragprobe" not in text:
        return False
    try:
        return _our_section(_parse(pyproject, read_text(pyproject, MAX_CHARACTERS))) is not None
    except BadInput:
        return bool(re.search(_OUR_HEADING, text))


def _near_misses(searched: list[Path], above: list[Path]) -> Iterator[str]:
    for folder in searched:
        names = []
        with suppress(OSError):
            names = sorted(os.listdir(folder))
        for name in names:
            path = os.path.relpath(folder / name)
            if re.fullmatch(_LIKE_OWN_FILE, name):
                yield f"{path} must be called {OWN_FILE}, or be named with --config."
            elif _is_pyproject(name) and (misspelled := _misspelled_heading(path)):
                yield misspelled
            elif _is_pyproject(name) and _holds_checks(path):
                yield f"{path} must be called {PYPROJECT}, or be named with --config."
    for folder in above:
        for path in _configs_in(folder):
            yield f"Outside a git repository, only this folder is searched. Give --config {path}."


def _misspelled_heading(pyproject: str) -> str | None:
    for found in re.findall(_LIKE_OUR_HEADING, _ascii_of(pyproject)):
        if not re.match(_OUR_HEADING, found):
            return f"{pyproject} has {found:.80}. There, write it as in [[tool.fragprobe.check]]."
    return None


def _ascii_of(path: str) -> str:
    """The ASCII in a file of any encoding, even UTF-16. Empty if there is no such file to read."""
    if os.path.isfile(path):
        with suppress(OSError), open(path, encoding="ascii", errors="ignore") as file:
            return file.read(4 * MAX_CHARACTERS).replace("\0", "")
    return ""


def _our_section(document: dict[str, Any]) -> Any:
    tools = document.get("tool")
    return tools.get("fragprobe") if isinstance(tools, dict) else None


def _parse(path: str, text: str) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        return dict(tomllib.loads(text))
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not valid TOML: {error}.") from None
