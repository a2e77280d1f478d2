"""The user's choices about how kernels are run and judged."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from fragprobe.errors import BadInput

if TYPE_CHECKING:
    from fragprobe.findings.acceptance import Acceptance

MOST_MULTIPROCESSORS = 1024

Progress = Callable[[str, int, int], None]
"""Called often during a launch, with the kernel's name and the numbers of finished and of all blocks."""


class Settings(NamedTuple):
    timeout: float = 600
    """Seconds, for all launches and the host code between them."""
    bit_exact: bool = False
    """Whether multiplies round as the tensor cores do."""
    max_ways: int | None = None
    """A bank conflict with more ways is a finding."""
    jobs: int | None = None
    """The most cores that a launch may use, if not all."""
    multiprocessors: int | None = None
    """How many the device has, if not as many as the architecture's usual chip."""
    strict: bool = False
    """Whether warnings about the user's code fail."""
    accept: tuple[Acceptance, ...] = ()
    max_launches: int | None = None
    """A process that asks for one more is ended."""

    def validate(self) -> None:
        if not self.timeout > 0:
            raise BadInput(f"--timeout must be a positive number of seconds, not {self.timeout:g}.")
        if self.max_ways is not None and self.max_ways < 1:
            raise BadInput(f"--max-ways is {self.max_ways}, and 1 already means no conflict.")
        if self.jobs is not None and self.jobs < 1:
            raise BadInput(f"--jobs must be 1 or more, not {self.jobs}.")
        if self.max_launches is not None and self.max_launches < 1:
            raise BadInput(f"--max-launches must be 1 or more, not {self.max_launches}.")
        if self.multiprocessors is not None and not 1 <= self.multiprocessors <= MOST_MULTIPROCESSORS:
            raise BadInput(
                f"--multiprocessors must be from 1 to {MOST_MULTIPROCESSORS:,}, not {self.multiprocessors}."
            )
