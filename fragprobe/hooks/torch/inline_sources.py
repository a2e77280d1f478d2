"""Have findings name the user's own lines, and not those of the file that `load_inline` writes.

A source gets a #line directive only if its whole text is found, and in just one place.
"""

from __future__ import annotations

import os
import re
import sys
import traceback
from contextlib import suppress
from inspect import signature
from pathlib import Path
from typing import Any

from .. import FOLDER
from ..literals import INSTALLED, mark
from ..runtime import replaces

_END = "// The end of a source whose lines fragprobe has found."


def keep_lines(builder: Any) -> None:
    @replaces(builder, "load_inline")
    def load_inline(original: Any, *arguments: Any, **options: Any) -> Any:
        call = signature(original).bind(*arguments, **options)
        if sources := call.arguments.get("cuda_sources"):
            files = _users_files()
            sources = [sources] if isinstance(sources, str) else sources
            call.arguments["cuda_sources"] = [_with_origin(each, files) for each in sources]
        return original(*call.args, **call.kwargs)

    @replaces(builder, "_maybe_write")
    def write(original: Any, path: str, text: str) -> Any:
        lines = enumerate(text.split("\n"), 1)
        return original(
            path, "\n".join(mark(n + 1, os.path.abspath(path)) if line == _END else line for n, line in lines)
        )


def _users_files() -> dict[Path, str]:
    """The text of each caller, and of each CUDA file that lies beside one or in the working folder."""
    names = {frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe())}
    callers = {
        Path(name).absolute() for name in names if not INSTALLED.search(name) and not name.startswith(FOLDER)
    }
    folders = {Path.cwd(), *(each.parent for each in callers)}
    texts = {}
    for path in callers.union(*(folder.glob("*.cu") for folder in folders)):
        with suppress(OSError, UnicodeError):
            texts[path.resolve()] = path.read_text(encoding="utf-8")
    return texts


def _with_origin(source: str, files: dict[Path, str]) -> str:
    spellings = {source, source.replace("\\", "\\\\")}  # as in a raw string, and in a plain one
    places = [
        (text.count("\n", 0, found.start()) + 1, str(path))
        for path, text in files.items()
        for spelling in spellings
        for found in re.finditer(re.escape(spelling), text)
    ]
    return f"{mark(*places[0])}\n{source}\n{_END}" if len(places) == 1 else source
