"""Recognise the code of CUB and Thrust, which sort, search and move garbage in a partial tile.

They are known by their C++ namespaces, so it does not matter where their headers lie.
"""

import re
from collections.abc import Iterator
from itertools import islice

from fragprobe.ptx.parse.body import Statement
from fragprobe.ptx.parse.module import Function

_NAMESPACES = {"cub", "thrust"}
_NESTED_NAME = re.compile(r"_Z+N[rVKRO]*")
_LENGTH = re.compile(r"\d{1,4}")


def is_of_library(function: Function, statement: Statement) -> bool:
    """Whether an instruction belongs to one of their functions, or to one that was inlined there."""
    return any(map(_is_theirs, (function.name, *map(function.module.debug_string, statement.inlined))))


def _is_theirs(mangled: str) -> bool:
    """A vendored copy may be wrapped in one more namespace, with THRUST_CUB_WRAPPED_NAMESPACE."""
    scopes = (name for name in _scopes(mangled) if not name.startswith("_INTERNAL_"))  # which nvcc adds
    return not _NAMESPACES.isdisjoint(islice(scopes, 2))


def _scopes(mangled: str) -> Iterator[str]:
    """The namespaces and classes around a function, outermost first. Each is its length, then its letters."""
    start = _NESTED_NAME.match(mangled)
    length = start and _LENGTH.match(mangled, start.end())
    while length:
        end = length.end() + int(length[0])
        if not mangled.startswith(("E", "I"), end):  # as after the name of the function, or of a template
            yield mangled[length.end() : end]
        length = _LENGTH.match(mangled, end)
