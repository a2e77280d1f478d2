"""Call the C++ library's demangler. As a program, this does so for its input, within limits of its own.

It imports nothing of fragprobe, so that the program starts at once.
"""

import ctypes
import resource
import sys

_CPU_SECONDS = 1
_MOST_MEMORY = 1 << 28
_LONGEST_RESULT = 1 << 20


def decode(mangled: bytes) -> bytes:
    """Empty if it is no mangled name, or stands for one too long to read."""
    function = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]  # numpy needs that library too
    function.restype = ctypes.c_void_p
    text = function(mangled, None, None, None)
    if not text:
        return b""
    decoded = ctypes.string_at(text)
    ctypes.CDLL(None).free(ctypes.c_void_p(text))  # that of a preloaded allocator, if there is one
    return decoded if len(decoded) <= _LONGEST_RESULT else b""


if __name__ == "__main__":
    for _kind, _limit in (
        (resource.RLIMIT_CPU, _CPU_SECONDS),
        (resource.RLIMIT_AS, _MOST_MEMORY),
        (resource.RLIMIT_CORE, 0),
    ):
        if not 0 <= resource.getrlimit(_kind)[1] < _limit:
            resource.setrlimit(_kind, (_limit, _limit))
    sys.stdout.buffer.write(decode(sys.stdin.buffer.read()))
