"""What nvcc and the host compiler take from the environment, and from files of options."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from fragprobe.errors import BadInput

FLAG_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
INCLUDE_PATHS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
PROFILE_FLAGS = (
    *("INCLUDES", "SYSTEM_INCLUDES", "LIBRARIES", "CUDAFE_FLAGS", "NVVM_FLAGS"),
    *("PTXAS_FLAGS", "OCG_FLAGS", "NVLINK_FLAGS"),
)
"""The variables of nvcc.profile, which start from their values in the environment."""
_OTHERS = (
    *("NVCC_CCBIN", "CICC_PATH", "NVVMIR_LIBRARY_DIR", "LIBRARY_PATH", "LD_RUN_PATH", "COMPILER_PATH"),
    *("GCC_EXEC_PREFIX", "SOURCE_DATE_EPOCH", "CCC_OVERRIDE_OPTIONS"),
)

TARGET_OPTION = r"--?(?:arch|code|gencode|gpu-architecture|gpu-code|generate-code)"
_TARGET_WITH_VALUE = rf"""(?<!\S){TARGET_OPTION}(?:=|\s+)(?:"[^"]*"|'[^']*'|\S)+"""
_OPTIONS_FILE = r"(?:-optf|--options-file)"
_MOST_CHARACTERS = 1_000_000


def identity() -> tuple[str, ...]:
    """All of it that could change a build."""
    names = (*FLAG_VARIABLES, *INCLUDE_PATHS, *PROFILE_FLAGS, *_OTHERS)
    return (*(for_tools(name, os.environ.get(name, "")) for name in names), *options())


def options() -> list[str]:
    """Those in every variable that holds any, with those of their files."""
    return [word for name in (*FLAG_VARIABLES, *PROFILE_FLAGS) for word in words(name)]


def require_no_target() -> None:
    """`for_tools` cannot take one out of a file."""
    for name in FLAG_VARIABLES:
        for word in words(name):
            if re.match(rf"{TARGET_OPTION}(=|$)", word):
                raise BadInput(f"Leave {word} out of the options in {name}, and use --arch.")


def for_tools(name: str, value: str) -> str:
    """A variable as our tools get it. We choose the target, so a choice for other builds is left out."""
    return re.sub(_TARGET_WITH_VALUE, "", value) if name in FLAG_VARIABLES else value


def words(name: str) -> list[str]:
    """The options in a variable, with those of its files."""
    return with_options_of_files(_split(for_tools(name, os.environ.get(name, ""))))


def with_options_of_files(given: Sequence[str]) -> list[str]:
    """The words, followed by those in each file of options that they lead to."""
    found, seen = list(given), set()
    batches = [given]
    while batches:
        for path in _options_files(batches.pop()):
            if os.path.isfile(path) and os.path.realpath(path) not in seen:
                seen.add(os.path.realpath(path))
                with suppress(OSError), open(path, errors="surrogateescape") as file:
                    batches.append(_split(file.read(_MOST_CHARACTERS)))
                    found += batches[-1]
    return found


def _options_files(given: Iterable[str]) -> Iterator[str]:
    """nvcc's own, and the @FILE of the host compiler and the linker."""
    text = "\0".join(given)
    for paths in re.findall(rf"{_OPTIONS_FILE}[=\0,]([^\0]+)", text):
        yield from paths.split(",")
    yield from re.findall(r"(?:^|[\0=,])@([^\0,]+)", text)


def _split(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:  # an open quote, of which nvcc will complain
        return text.split()
