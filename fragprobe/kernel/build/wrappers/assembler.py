"""Run ptxas, and put the PTX that it was given inside the cubin that it wrote.

The PTX lies just before the section headers, where no section names it. So the cubin does on a GPU what it
did before, and the PTX travels with it into fatbins, objects and caches.
"""

import os
import sys

_MARK = b"fragprobe's PTX\0"
_SECTION_HEADERS = slice(40, 48)
"""Where an ELF file says that they start."""


def with_ptx(cubin: bytes, texts: list[bytes]) -> bytes:
    start, count = _number(cubin[_SECTION_HEADERS]), _number(cubin[60:62])
    headers = cubin[start : start + 64 * (count or _number(cubin[start + 32 : start + 40]))]
    ptx = b"\0".join(texts)
    whole = bytearray(
        cubin + bytes(-(len(cubin) + len(ptx)) % 8) + ptx + len(ptx).to_bytes(8, "little") + _MARK
    )
    whole[_SECTION_HEADERS] = len(whole).to_bytes(8, "little")
    return bytes(whole + headers)


def ptx_in(cubin: bytes) -> list[bytes]:
    """Empty if `with_ptx` did not make it."""
    end = _number(cubin[_SECTION_HEADERS]) - len(_MARK) - 8
    if end < 0 or not cubin.startswith(_MARK, end + 8):
        return []
    return cubin[end - _number(cubin[end : end + 8]) : end].split(b"\0")


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _keep_ptx(words: list[str]) -> None:
    output, inputs = "", []
    for before, word in zip(words, words[1:], strict=False):  # noqa: RUF007
        if before in ("-o", "--output-file"):
            output = word
        elif word.startswith(("-o=", "--output-file=")):
            output = word.partition("=")[2]
        elif os.path.isfile(word) and b".target" in (text := _read(word)):
            inputs.append(text.rstrip(b"\0"))
    if inputs and os.path.isfile(output) and (cubin := _read(output)).startswith(b"\x7fELF"):
        with open(output, "wb") as file:
            file.write(with_ptx(cubin, inputs))


def _main(tool: str, *words: str) -> None:
    del os.environ["FRAGPROBE_WRAPPERS"]
    _, status = os.waitpid(os.posix_spawn(tool, words, os.environ), 0)
    if os.WIFSIGNALED(status):
        sys.exit(128 + os.WTERMSIG(status))
    if not status:
        _keep_ptx(list(words))
    sys.exit(os.WEXITSTATUS(status))


if __name__ == "__main__":
    _main(*sys.argv[1:])
