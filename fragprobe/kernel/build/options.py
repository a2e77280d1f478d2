"""What the user asked of the build, checked and turned into nvcc's flags."""

import codecs
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fragprobe.errors import BadInput
from fragprobe.kernel.build import libraries
from fragprobe.toolchain import environment

SUFFIXES = (".cu", ".cpp", ".cc", ".cxx", ".c")
STANDARDS = ("c++11", "c++14", "c++17", "c++20", "c++23")
_HEADER_SUFFIXES = (".cuh", ".h", ".hpp")
SPECIAL_TO_THE_SHELL = re.compile(r'[$`"\\]')
"""nvcc passes its arguments through a shell, in double quotes."""

_MACRO = r"[A-Za-z_]\w*(?:\([\w ,.]*\))?(?:=.*)?"
# What can follow a capture list, a test of nvcc's macro, or a header that is not a standard one.
_MAY_HOLD_A_LAMBDA = re.compile(r"\]\s*[\w(\\]|LAMBDA|#\s*include(?!\s*<[\w.]+>)")
_SEARCH_FOLDER = re.compile(
    r'(?:^|[\0,= ])(?:-I|-isystem|-iquote|--include-path|--system-include)[\0,= ]?("[^"]*"|[^\0]+)'
)
_CHOOSES_TARGET = re.compile(rf"{environment.TARGET_OPTION}(?:=|$)")
_CHOOSES_OUTPUT = re.compile(
    r"--?(?:o|output-file|c|compile|dc|device-c|dlink|device-link|ptx|cubin|fatbin|cuda|E|preprocess|lib|shared"
    r"|run|dryrun|M|MM|MF|keep-dir|odir|output-directory|dlto|dlink-time-opt|lto)(?:=|$)"
)
_TAKES_NEXT_WORD = (
    "-l",
    "--library",
    "-cudart",
    "--cudart",
    "-ccbin",
    "--compiler-bindir",
    "-rdc",
    "-x",
    "--x",
    "-Xcompiler",
    "-Xlinker",
    "-Xptxas",
)
_CHOOSES_HOST_COMPILER = re.compile(r"--?(?:ccbin|compiler-bindir|allow-unsupported-compiler)\b")
_LINKER_FILE = re.compile(r"[^-].*\.(?:o|a|so[.\d]*)")
_NAMES_LINKER_INPUT = re.compile(r"-l(?!ineinfo)|--library|-Xlinker|--linker-options|-optf|--options-file")


class BuildOptions(NamedTuple):
    includes: Sequence[str] = ()
    defines: Sequence[str] = ()
    std: str = "c++17"
    nvcc_options: Sequence[str] = ()


class Flags:
    """Raises `BadInput` for options that cannot work."""

    def __init__(self, options: BuildOptions) -> None:
        passed = [word for word in _joined(options.nvcc_options) if _is_needed(word)]
        self.link = [word for word in passed if not re.match("--?x=", word)]  # objects are no source
        self.compile = [
            *_default_language_flags(options.std, passed),
            *map(_include_flag, options.includes),
            *(_define_flag(macro) for text in options.defines for macro in split_macros(text)),
            *(word for word in passed if not _LINKER_FILE.fullmatch(word)),
        ]
        self.host_compiler = [word for word in passed if _CHOOSES_HOST_COMPILER.match(word)]
        unseen = environment.with_options_of_files(passed)[len(passed) :]
        _refuse_target_and_output(unseen, "the file of options that --nvcc-option names")
        for name in environment.FLAG_VARIABLES:
            _refuse_target_and_output(environment.words(name), f"the options in {name}")
        every = [*passed, *_joined([*unseen, *environment.options()])]
        self.named_compilers = [
            word.partition("=")[2] for word in every if _CHOOSES_HOST_COMPILER.match(word)
        ]
        self.search_folders = [*options.includes, *_search_folders(every)]
        self.names_libraries = any(
            _NAMES_LINKER_INPUT.match(word) or _LINKER_FILE.fullmatch(word) for word in every
        )
        self.files = [part for word in every for part in re.split("[=,@]", word) if os.path.isfile(part)]
        """That the options name, wherever they come from."""

    def for_source(self, source: str, harness: str = "") -> list[str]:
        """Extended lambdas make nvcc read <functional>, which adds a third to a small program's build."""
        text = Path(source).read_text(errors="replace") + harness + " ".join(self.compile)
        may_have_lambdas = self.search_folders or self.link or _MAY_HOLD_A_LAMBDA.search(text)
        return ["--extended-lambda", *self.compile] if may_have_lambdas else self.compile


def check_sources(paths: Sequence[str], first_may_be_header: bool) -> None:
    seen: set[str] = set()
    for path in paths:
        suffixes = SUFFIXES + _HEADER_SUFFIXES if first_may_be_header and not seen else SUFFIXES
        is_argument = not (first_may_be_header or path.endswith(suffixes))
        hint = " The program's own arguments go after --." if is_argument else ""
        if not os.path.isfile(path):
            raise BadInput(f"There is no file {path}.{hint}")
        if not path.endswith(suffixes):
            raise BadInput(f"{path} is not a source file: its name must end in {', '.join(suffixes)}.{hint}")
        require_single_bytes(path)
        if re.search(r'["\\\n\r]', os.path.abspath(path)):
            raise BadInput(f"nvcc cannot compile {path!r}, for a quote, backslash or line break in its path.")
        if os.path.realpath(path) in seen:
            raise BadInput(f"{path} is named twice.")
        seen.add(os.path.realpath(path))


def require_single_bytes(path: str) -> None:
    """nvcc takes any encoding that extends ASCII, and buries UTF-16 in errors."""
    try:
        with open(path, "rb") as file:
            start = file.read(4)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or 0 in start:
        raise BadInput(f"{path} is UTF-16 or binary, which nvcc cannot read. Save it as UTF-8.")


def _joined(words: Sequence[str]) -> Iterator[str]:
    """The options that we look into, each as one word with its value."""
    remaining = iter(words)
    for word in remaining:
        yield f"{word}={next(remaining, '')}" if word in _TAKES_NEXT_WORD else word


def _is_needed(word: str) -> bool:
    """CUDA's own libraries are left out, since the stand-in runtime takes their place."""
    if _CHOOSES_TARGET.match(word):
        raise BadInput(f"Leave out --nvcc-option {word}, and name the architecture with --arch.")
    if _CHOOSES_OUTPUT.match(word):
        raise BadInput(f"Leave out --nvcc-option {word}: fragprobe chooses what nvcc writes, and where.")
    if linked := re.fullmatch(r"(?:-l=?|--library=)(.+)", word):
        return not all(libraries.is_replaced(f"lib{name}.so") for name in linked[1].split(","))
    return not re.match(r"--?cudart=", word) and not libraries.is_replaced(word)


def _refuse_target_and_output(words: Sequence[str], place: str) -> None:
    for word in _joined(words):
        if _CHOOSES_TARGET.match(word):
            raise BadInput(f"Leave {word} out of {place}, and use --arch.")
        if _CHOOSES_OUTPUT.match(word):
            raise BadInput(f"Leave {word} out of {place}: fragprobe chooses what nvcc writes, and where.")


def _default_language_flags(std: str, passed: Sequence[str]) -> list[str]:
    flags = ["--expt-relaxed-constexpr"]
    if not any(re.match(r"--?std\b", word) for word in passed):
        flags.append(f"-std={std}")
    if not {"-G", "--device-debug"} & set(passed):  # which gives lines too
        flags.append("-lineinfo")
    return flags


def _include_flag(folder: str) -> str:
    if not os.path.isdir(folder):
        raise BadInput(f"There is no folder {folder} to include from.")
    if SPECIAL_TO_THE_SHELL.search(folder) or not folder.isprintable():
        raise BadInput(f"nvcc cannot include from {folder!r}, for a quote, $ or backslash in its name.")
    return f'-I"{folder}"'  # without the quotes, nvcc would split it at commas


def split_macros(text: str) -> list[str]:
    """As for nvcc, A=4,B=2 is two macros. A comma that starts no macro, or is in brackets, is part of one."""
    macros: list[str] = []
    for piece in text.split(","):
        if macros and (_is_open(macros[-1]) or not re.fullmatch(_MACRO, piece)):
            macros[-1] = macros[-1].removesuffix("\\") + "," + piece
        else:
            macros.append(piece)
    if not text.isprintable() or not all(re.fullmatch(_MACRO, macro) for macro in macros):
        raise BadInput(f"Cannot define {text!r:.100}. Write NAME or NAME=VALUE, on one line.")
    return macros


def _is_open(macro: str) -> bool:
    unshifted = re.sub(r"<<(?=[ \d(])", "", macro)
    is_in_brackets = any(unshifted.count(left) > unshifted.count(right) for left, right in ("()", "{}", "<>"))
    return is_in_brackets or macro.count('"') % 2 == 1 or macro.endswith("\\")


def _define_flag(macro: str) -> str:
    for_the_shell = re.sub(r"[$`\\]", r"\\\g<0>", macro)
    return "-D" + re.sub(r"[,\\]", r"\\\g<0>", for_the_shell)


def _search_folders(words: Sequence[str]) -> list[str]:
    """More than the compiler searches does no harm."""
    folders = []
    for value in _SEARCH_FOLDER.findall("\0".join(words)):
        folders += [value.strip('"'), *(part.removeprefix("-I") for part in value.split(","))]
    for name in environment.INCLUDE_PATHS:
        folders += os.environ.get(name, "").split(os.pathsep)
    return list(dict.fromkeys(filter(None, folders)))
