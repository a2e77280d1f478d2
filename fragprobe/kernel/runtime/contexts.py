"""Which context each thread has. All contexts share one address space and one default stream."""

from fragprobe.kernel.runtime.status import Refusal, Status

PRIMARY = 0xC00
"""The handle of the one that the runtime uses."""


class Contexts:
    def __init__(self) -> None:
        self.is_initialised = False
        self.is_forked = False
        """Whether the process is a copy of one that had used CUDA."""
        self.flags: dict[int, int] = {}
        """Of each that is active."""
        self.primary_users = 0
        self._has_runtime = False
        self._stacks: dict[int, list[int]] = {}

    def stack(self, thread: int) -> list[int]:
        return self._stacks.setdefault(thread, [])

    def current(self, thread: int) -> int:
        """0 if it has none."""
        stack = self._stacks.get(thread)
        return stack[-1] if stack else 0

    def require_current(self, thread: int) -> int:
        if not (handle := self.current(thread)):
            raise Refusal(Status.INVALID_CONTEXT, "its thread has no current context")
        if handle not in self.flags:
            raise Refusal(Status.CONTEXT_DESTROYED, "its thread's context has been destroyed")
        return handle

    def require_no_fork(self) -> None:
        if self.is_forked:
            raise Refusal(Status.NOT_INITIALISED, "its process was forked after its parent had used CUDA")

    def retain_primary(self) -> None:
        self.primary_users += 1
        self.flags.setdefault(PRIMARY, 0)

    def use_primary(self, thread: int) -> None:
        """As the runtime does, which counts as one user from then on."""
        if not self._has_runtime:
            self._has_runtime = True
            self.retain_primary()
        self.flags.setdefault(PRIMARY, 0)
        self.stack(thread)[-1:] = [PRIMARY]

    def use_primary_if_none(self, thread: int) -> None:
        if self.current(thread) not in self.flags:
            self.use_primary(thread)
