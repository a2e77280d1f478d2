"""Read users' files within a limit, and write files whole or not at all."""

import os
import stat
from contextlib import suppress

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
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f"fragprobe-{os.urandom(4).hex()}.tmp")
    try:
        try:
            with open(draft, "x", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
                _copy_permissions(target, file.fileno())
                file.write(text)
            os.replace(draft, target)
        finally:
            if os.path.exists(draft):
                os.unlink(draft)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from None


def _copy_permissions(original: str, descriptor: int) -> None:
    # There may be no original, only root can give a file away, and some file systems have no modes.
    with suppress(FileNotFoundError, PermissionError):
        old = os.stat(original)
        os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
        os.fchown(descriptor, old.st_uid, old.st_gid)
