"""The file that an option says to write, which must never be one that the command reads."""

import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple, TextIO

from fragprobe.cli.read_watch import ReadWatch
from fragprobe.errors import BadInput
from fragprobe.files import write_text

# A source can be an input and never be opened, as when Python has its bytecode.
_SOURCE_SUFFIX = r"\.(c|cc|cpp|cxx|cu|cuh|h|hh|hpp|hxx|inc|inl|ptx|py|toml|json)$"
_OPEN_DESCRIPTOR = r"/(dev|proc/self)/fd/\d+"
_LONGEST_OPENING = 200


class FileFormat(NamedTuple):
    suffix: str
    """The usual one, such as .json."""
    opening: str
    """A pattern for how such a file starts if we wrote it."""


class Output:
    """Where an option says to write. Make it before the work begins, so that a refusal comes at once."""

    def __init__(self, option: str, path: str, written: FileFormat) -> None:
        self.path, self._label, self._suffix = path, f"{option} {path}", written.suffix
        self._stream = _standard_stream(path)
        self.is_stdout = self._stream is not None and self._stream is sys.stdout
        is_device = os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
        self.is_file = not (self._stream or is_device or re.fullmatch(_OPEN_DESCRIPTOR, path))
        self._watch: ReadWatch | None = None
        if self.is_file:
            self._require_replaceable()
            # An earlier output is there to be replaced, even if a viewer reads it meanwhile.
            if _has_other_contents(path, written.opening):
                self._watch = ReadWatch(path)

    def close(self) -> None:
        if self._watch:
            self._watch.close()

    def protect(self, inputs: Iterable[str]) -> None:
        """Refuse to go on if this is one of the inputs, under any name."""
        if self.path != "-" and os.path.isfile(self.path):
            for path in inputs:
                if os.path.isfile(path) and os.path.samefile(path, self.path):
                    raise BadInput(f"{self._label} would overwrite an input, {path}. Name another file.")

    def require_unread(self, ran_to_the_end: bool) -> None:
        """Refuse a file that was read during the work, by us, a compiler or the user's code.

        Work that stopped early may not have reached all its inputs. Then only the usual suffix is trusted.
        """
        if self._watch is None:
            return
        if self._watch.was_read():
            raise BadInput(f"{self._label} would overwrite an input that was just read. Name another file.")
        if not (ran_to_the_end and self._watch.works) and not self.path.lower().endswith(self._suffix):
            raise BadInput(
                f"{self._label} might overwrite an input, since not all that the command reads is known. "
                f"Name a new file, or a {self._suffix} file."
            )

    def write(self, text: str) -> None:
        if self.is_file:
            self.require_unread(ran_to_the_end=True)
            write_text(self.path, text)
            return
        data = text.encode(errors="backslashreplace")
        if self._stream:
            self._stream.flush()
            self._stream.buffer.write(data)
            self._stream.buffer.flush()
        else:
            with open(self.path, "ab") as device:
                device.write(data)

    def _require_replaceable(self) -> None:
        target = os.path.realpath(self.path)
        names_folder = os.path.isdir(target) or not os.path.basename(self.path)
        if names_folder or not os.path.isdir(os.path.dirname(target)):
            raise BadInput(f"Cannot write {self._label}: it must be a file in a folder that exists.")
        if not os.path.exists(target):
            return
        # Replacing a file needs no right to write to it, and root has every right.
        if not os.stat(target).st_mode & 0o222 or not os.access(target, os.W_OK):
            raise BadInput(f"Cannot write {self._label}: it is read-only.")
        found = re.search(_SOURCE_SUFFIX, target.lower())
        if found and found[0] != self._suffix:
            raise BadInput(
                f"{self._label} would overwrite an input, to judge by its ending {found[0]}. "
                f"Name a {self._suffix} file."
            )


def _has_other_contents(path: str, opening: str) -> bool:
    try:
        with open(path, encoding="ascii", errors="replace") as file:
            start = file.read(_LONGEST_OPENING)
    except OSError:  # what does not exist or cannot be read is no input
        return False
    return bool(start) and not re.match(opening, start)


def _standard_stream(path: str) -> TextIO | None:
    """The stream that `path` stands for. /dev/stdout may lead to a log, which must not be replaced."""
    if path == "-":
        return sys.stdout
    for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
        with suppress(OSError):
            if os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return stream
    return None
