"""Read users' files within a limit, and write files whole or not at all."""

import os

from fragprobe.errors import BadInput

StrPath = str | os.PathLike[str]


def read_text(path: StrPath, limit: int) -> str:
    """A UTF-8 file of at most `limit` characters, without its BOM or carriage returns."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(limit + 1)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if len(text) > limit:
        raise BadInput(f"{path} is too large: the limit is {limit:,} characters.")
    return text


def write_text(path: StrPath, text: str) -> None:
    """Replace `path` in one step, so that a reader or a crash never meets half a file."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or device must not be replaced
            _write(path, text)
            return
        target = os.path.realpath(path)
        draft = f"{target}.{os.urandom(4).hex()}.tmp"
        try:
            _write(draft, text)
            os.replace(draft, target)
        finally:
            if os.path.exists(draft):
                os.unlink(draft)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from None


def _write(path: StrPath, text: str) -> None:
    with open(path, "w", encoding="utf-8", newline="\n") as file:
        file.write(text)
