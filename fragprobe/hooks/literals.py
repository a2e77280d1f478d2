"""Give CUDA source that was written in a Python string the lines of that string, with `#line`.

A library wraps the user's text in its own, and often compiles it far from where it was written. So we look in
the source for the strings of the user's modules. What is not surely one of them keeps its line in a copy of
the source, which stays in the cache.
"""

from __future__ import annotations

import ast
import hashlib
import json
import linecache
import os
import re
import sys
import warnings
from collections.abc import Iterator
from functools import cache
from traceback import walk_stack
from typing import NamedTuple

INSTALLED = re.compile(r"/lib(?:64)?/python\d")
_FIELD = re.compile(r"\0|%(?:\(\w+\))?[sdfr%]|\$?\{\w*\}|\$\w+|\{\{|\}\}")
"""What formatting may replace. The first stands for a field of an f-string."""


class _Literal(NamedTuple):
    pieces: tuple[str, ...]
    """Its text between the fields."""
    file: str
    line: int


def with_lines(source: str, is_asked_by_library: bool) -> str:
    """What a library compiles for its own operations counts as generated, unless the user's code is in it."""
    places = {} if "#line" in source else _places(source)
    if is_asked_by_library:  # whose own line may equal a short string by chance
        places = {span: literal for span, literal in places.items() if len(span) > 1}
    copy = _keep(source, "generated" if is_asked_by_library and not places else "sources")
    marks, lines = {0: (1, copy)}, source.split("\n")
    for span in places:
        marks[span.stop] = (span.stop + 1, copy)
    for span, literal in places.items():
        marks[span.start] = (literal.line, literal.file)
    for at, (line, file) in sorted(marks.items(), reverse=True):
        lines.insert(at, mark(line, file))
    return "\n".join(lines) + "\n"


def calling_modules() -> list[str]:
    """Innermost first, and without the hooks."""
    names = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe()))
    return [each for each in names if not each.startswith(f"{__package__}.")]


def mark(line: int, file: str) -> str:
    return f"#line {line} {json.dumps(file, ensure_ascii=False)}"


def digest(source: str) -> str:
    return hashlib.sha256(source.encode()).hexdigest()[:16]


def _keep(source: str, kind: str) -> str:
    folder = os.path.join(os.environ["FRAGPROBE_FOLDER"], kind)
    path = os.path.join(folder, f"{digest(source)}.cu")
    if not os.path.exists(path):
        os.makedirs(folder, exist_ok=True)
        with open(path, "w", encoding="utf-8") as file:
            file.write(source)
    return path


def _places(source: str) -> dict[range, _Literal]:
    """The whole lines that each string fills. Of several that claim a line, the most exact has it."""
    claims: dict[range, list[_Literal]] = {}
    for literal in (each for file in _users_files() for each in _literals(file)):
        if all(piece in source for piece in literal.pieces):
            # A line that continues a macro, or is continued, cannot have a directive beside it.
            pattern = r"(?<!\\\n)^[ \t]*" + ".*".join(map(re.escape, literal.pieces)) + r"(?<!\\)[ \t;]*$"
            for match in re.finditer(pattern, source, re.MULTILINE):
                first = source.count("\n", 0, match.start())
                claims.setdefault(range(first, first + match[0].count("\n") + 1), []).append(literal)
    places: dict[range, _Literal] = {}
    taken: set[int] = set()
    for span in sorted(claims, key=len, reverse=True):
        best, *others = sorted(set(claims[span]), key=_exactness, reverse=True)
        if taken.isdisjoint(span):
            taken.update(span)
            if not others or _exactness(others[0]) < _exactness(best):
                places[span] = best
    return places


def _exactness(literal: _Literal) -> int:
    return sum(map(len, literal.pieces))


def _users_files() -> set[str]:
    """`getattr` would load a lazy module."""
    modules = (each for each in list(sys.modules.values()) if issubclass(type(each), type(sys)))
    files = (object.__getattribute__(each, "__dict__").get("__file__") for each in modules)
    ours = os.path.dirname(__file__)
    return {
        os.path.abspath(each)
        for each in files
        if isinstance(each, str) and each.endswith(".py")
        if not INSTALLED.search(each) and not each.startswith(ours)
    }


@cache
def _literals(file: str) -> list[_Literal]:
    """Those that look like statements, and have one line of the file for each line of their own."""
    lines, found = linecache.getlines(file), []
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python has given them already
            tree = ast.parse("".join(lines))
    except (SyntaxError, ValueError):  # it has changed since it was imported
        return []
    for node, text in _strings(tree):
        pieces, own_lines = tuple(_FIELD.split(text.strip())), text.strip().split("\n")
        if not re.search(r"[;=]", fixed := "".join(pieces)) or (len(pieces) > 1 and "\n" not in fixed):
            continue
        words = [re.findall(r"\w+", re.split(r"[\0\\\t]", each.strip())[0])[:2] for each in own_lines]
        blank = text[: len(text) - len(text.lstrip())].count("\n")
        first = node.lineno + blank + (not blank and lines[node.lineno - 1].endswith(('"""\\\n', "'''\\\n")))
        written = lines[first - 1 : node.end_lineno]
        fits = len(words) <= len(written) <= text.count("\n") + 1 - blank
        if fits and all(word in written[at] for at, some in enumerate(words) for word in some):
            found.append(_Literal(pieces, file, first))
    return found


def _strings(node: ast.AST) -> Iterator[tuple[ast.expr, str]]:
    if isinstance(node, ast.JoinedStr):
        yield (
            node,
            "".join(str(each.value) if isinstance(each, ast.Constant) else "\0" for each in node.values),
        )
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node, node.value
    else:
        for child in ast.iter_child_nodes(node):
            yield from _strings(child)
