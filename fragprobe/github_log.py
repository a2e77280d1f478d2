"""Keep GitHub's runner from taking text for a workflow command. See ActionCommand.cs in actions/runner."""

import os
import re

# The shortest command is echo. Asking for a name keeps binary output from matching by chance.
_NAME = "[A-Za-z-]{4,}"
# The runner trims Unicode's spaces, so anything that is not visible ASCII may come first.
_AT_START_OF_LINE = rf"((?:^|[\r\n])[^!-~\r\n]*:)(?=:{_NAME}(?: |::))"
_ANYWHERE = rf"##(?=\[{_NAME}[] ])"


def is_active() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def defuse(text: str) -> str:
    """With a space in the mark of each command: `: :error::` and `## [error]`."""
    return re.sub(_ANYWHERE, "## ", re.sub(_AT_START_OF_LINE, r"\1 ", text))
