"""A kernel's or a host symbol's name as the user wrote it."""

import ctypes
import re

_STATIC_PREFIX = r"^__nv_static_\w*?_(?=_Z)"  # what -rdc=true puts before a name of one file alone


def demangle(name: str) -> str:
    """Without the return type and the parameters."""
    return _without_parameters(signature(name)).removeprefix("void ").replace("(anonymous namespace)::", "")


def signature(name: str) -> str:
    """Of any symbol, with a function's parameters."""
    mangled = re.sub(_STATIC_PREFIX, "", name)
    if not mangled.startswith("_Z"):
        return name
    library = ctypes.CDLL("libstdc++.so.6")  # numpy needs it too
    decode = library["__cxa_demangle"]
    decode.restype = ctypes.c_void_p
    text = decode(mangled.encode(), None, None, None)
    if not text:
        return name
    decoded = ctypes.string_at(text).decode(errors="replace")
    ctypes.CDLL(None).free(ctypes.c_void_p(text))  # that of a preloaded allocator, if there is one
    return decoded


def _without_parameters(signature: str) -> str:
    depth = 0
    for index in reversed(range(len(signature))):
        depth += (signature[index] == ")") - (signature[index] == "(")
        if depth == 0:
            return signature[:index] if signature[index] == "(" else signature
    return signature
