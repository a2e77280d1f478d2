"""Run the linker, with CUDA's shared libraries in place of its static ones.

fragprobe cannot get between a program and a static library. The program also gets the folders of the real
shared libraries, so that it finds them when it runs on a GPU.
"""

import os
import sys

_REPLACED = ("cudart", "cublas", "cublasLt", "curand")
_NEEDS_A_FOLDER = (*_REPLACED, "nvrtc")
_CANNOT_HAVE_SHARED_LIBRARIES = ("-r", "--relocatable")
_OF_GLIBC = ("-lc", "-lm", "-ldl", "-lrt", "-lpthread")
_DYNAMIC_LINKERS = {"x86_64": "/lib64/ld-linux-x86-64.so.2", "aarch64": "/lib/ld-linux-aarch64.so.1"}


def _expanded(words: list[str]) -> list[str]:
    """With the words of each @FILE that names a library of CUDA's."""
    result = []
    for word in words:
        text = ""
        if word.startswith("@") and os.path.isfile(word[1:]):
            with open(word[1:], errors="surrogateescape") as file:
                text = file.read()
        if any(name in text for name in _NEEDS_A_FOLDER):
            import shlex

            result += shlex.split(text)
        else:
            result.append(word)
    return result


def _library_name(word: str) -> str:
    """As after -l."""
    if word.startswith("-l") and not word.startswith("-l:"):
        return word[2:]
    file = os.path.basename(word.removeprefix("-l:"))
    is_library = file.startswith("lib") and (file.endswith(".a") or ".so" in file)
    return file[3:].partition(".")[0] if is_library else ""


def _shared_library(name: str, word: str, folders: list[str]) -> str | None:
    beside = [] if word.startswith("-") else [os.path.dirname(word)]
    paths = (os.path.join(folder, f"lib{name}.so") for folder in (*beside, *folders))
    paths = (path for path in paths if os.path.basename(os.path.dirname(path)) != "stubs")
    return next(filter(os.path.exists, paths), None)


def _shared(word: str) -> list[str]:
    return ["--push-state", "-Bdynamic", word, "--pop-state"]


def _with_shared_glibc(words: list[str]) -> list[str]:
    """A static program preloads nothing, and crashes in the stand-in. Its other libraries stay static."""
    result = ["--eh-frame-hdr", "-dynamic-linker", _DYNAMIC_LINKERS[os.uname().machine]]
    for word in words:
        if word in _OF_GLIBC:
            result += _shared(word)
        elif os.path.basename(word) == "rcrt1.o":  # with which a -static-pie program relocates itself
            result.append(os.path.join(os.path.dirname(word), "Scrt1.o"))
        elif word != "--no-dynamic-linker":
            result.append("-Bstatic" if word == "-static" else word)
    return result


def rewritten(words: list[str], own_folder: str) -> list[str]:
    """`own_folder` has a link to each real library, or else a stub."""
    if any(word in _CANNOT_HAVE_SHARED_LIBRARIES for word in words):
        return words
    words = _expanded(words)
    if "-static" in words and "-dynamic-linker" not in words and "-shared" not in words:
        if "cudart_static" not in map(_library_name, words):
            return words
        words = _with_shared_glibc(words)
    folders = [*(word[2:] for word in words if word.startswith("-L")), own_folder]
    result: list[str] = []
    search: dict[str, str] = {}
    for before, word in zip(["", *words], words, strict=False):
        given = "" if before in ("-o", "-soname", "-h") else _library_name(word)
        name = given.removesuffix("_static")
        shared = _shared_library(name, word, folders) if name in _NEEDS_A_FOLDER else None
        if shared and given != name and name in _REPLACED:
            result += _shared(shared)
        else:
            result.append(word)
        if shared and (real := os.path.dirname(os.path.realpath(shared))) != os.path.realpath(own_folder):
            search[name] = f"-rpath={real}"
    in_order = dict.fromkeys(
        search[name] for name in _NEEDS_A_FOLDER if name in search
    )  # the runtime's first
    return [*result, f"-L{own_folder}", *in_order]


def _main(tool: str, name: str, *words: str) -> None:
    del os.environ["FRAGPROBE_WRAPPERS"]
    os.execv(tool, [name, *rewritten(list(words), os.environ["FRAGPROBE_FOLDER"] + "/link")])


if __name__ == "__main__":
    _main(*sys.argv[1:])
