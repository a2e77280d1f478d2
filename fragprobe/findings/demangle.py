"""A kernel's or a host symbol's name as the user wrote it."""

import re
import sys
from functools import lru_cache

from fragprobe.findings import demangler

_STATIC_PREFIX = r"^__nv_static_\w*?_(?=_Z)"  # what -rdc=true puts before a name of one file alone
_MOST_BITS_OF_LENGTH = 22
_LONGEST_NAME = 60


def demangle(name: str) -> str:
    """Without the return type and the parameters."""
    plain = _without_parameters(signature(name)).removeprefix("void ")
    return re.sub(r"\(anonymous namespace\)::|\[abi:\w+\]", "", plain)


def short_name(name: str) -> str:
    """For a sentence. A library's kernel may have thousands of characters of template arguments."""
    whole = demangle(name)
    return (
        whole if len(whole) <= _LONGEST_NAME else whole.partition("<")[0].rpartition("::")[2][:_LONGEST_NAME]
    )


@lru_cache(256)
def signature(name: str) -> str:
    """Of any symbol, with a function's parameters. A name that would expand without end stays mangled."""
    mangled = re.sub(_STATIC_PREFIX, "", name)
    if not mangled.startswith("_Z"):
        return name
    decode = demangler.decode if _stays_short(mangled) else _decode_within_limits
    return decode(mangled.encode(errors="replace")).decode(errors="replace") or name


def _stays_short(mangled: str) -> bool:
    """Each reference to an earlier part may double a name, and a pack repeats a part for each type."""
    references, packs = (len(re.findall(each, mangled)) for each in ("[ST][0-9A-Z]{0,4}_", "Dp|sp"))
    return references + (1 + packs) * len(mangled).bit_length() <= _MOST_BITS_OF_LENGTH


def _decode_within_limits(mangled: bytes) -> bytes:
    """In a process of its own, since the library's demangler cannot be stopped."""
    import subprocess

    command = [sys.executable, "-I", "-S", demangler.__file__]
    try:
        return subprocess.run(command, input=mangled, capture_output=True, check=True, timeout=30).stdout
    except (OSError, subprocess.SubprocessError):
        return b""


def _without_parameters(signature: str) -> str:
    depth = 0
    for index in reversed(range(len(signature))):
        depth += (signature[index] == ")") - (signature[index] == "(")
        if depth == 0:
            return signature[:index] if signature[index] == "(" else signature
    return signature
