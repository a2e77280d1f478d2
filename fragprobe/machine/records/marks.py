"""What a worker notes at branches, from which Python works out the code that has run."""

from enum import IntEnum


class Mark(IntEnum):
    """The bits of an operation's byte."""

    GUARD_TRUE = 1
    GUARD_FALSE = 2
    """In some lane that came to it."""
    ENTERED = 4
    """By a call, or from a table of jumps."""
    TAKEN_TWICE = 8
    """By one thread. Only for the jump back in an outer loop of the kernel."""
