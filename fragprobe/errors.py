"""The failures that a user can act on, each with its exit code."""

from collections.abc import Iterable

OUT_OF_MEMORY = "fragprobe ran out of memory. Try a smaller problem, or give the process more memory."


class FragprobeError(Exception):
    """A message for the user: the cause first, then what to do."""

    exit_code = 2


class BadInput(FragprobeError):
    """The question is malformed, or asks for something that does not exist."""


class CannotMeasure(FragprobeError):
    """The question is fine, but this source cannot answer it on this machine."""

    exit_code = 3


class Unavailable(CannotMeasure):
    """The source is absent or does not apply, as opposed to broken."""


class InputWarning(UserWarning):
    """The question has an answer, but shows a mistake in the user's code."""


def nearest(word: str, choices: Iterable[str], count: int = 3) -> str:
    """The choices most like `word`, as a list to print."""
    from difflib import get_close_matches

    return ", ".join(get_close_matches(word, list(dict.fromkeys(choices)), count, cutoff=0))
