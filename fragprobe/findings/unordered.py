"""Words for a race between launches, copies and the host."""

from typing import NamedTuple

from fragprobe.findings.demangle import short_name
from fragprobe.findings.source_paths import GENERATED
from fragprobe.ir.codes import Code
from fragprobe.machine.footprints import Conflict
from fragprobe.machine.observations import Place
from fragprobe.machine.shadows import Allocation
from fragprobe.ptx.errors import Finding, Site, Stack


class Party(NamedTuple):
    """A kernel, a call such as a copy, or host code."""

    call: str
    lines: Stack
    """In host code."""
    stream: str | None
    """None for host code."""
    kernel: str | None
    place: Place | None

    @property
    def name(self) -> str:
        if not self.kernel:
            return self.call if self.stream else "host code"
        return f"kernel {short_name(self.kernel)}"

    def sites(self, is_write: bool, prefix: str = "") -> tuple[Site, ...]:
        if self.place is None:
            return (Site(prefix + (self.call if self.stream else f"host {_verb(is_write)}"), self.lines),)
        access = "atomic" if self.place.operation.code == Code.ATOMIC else "store" if is_write else "load"
        callers = self.lines if any(GENERATED.search(each.file) for each in self.place.stack) else ()
        return Site(prefix + access, self.place.stack + callers), Site(f"{prefix}launch", self.lines)


def word_conflict(conflict: Conflict, later: Party, earlier: Party, allocation: Allocation) -> Finding:
    subject = later.name if later.stream and not later.kernel else later.name[0].upper() + later.name[1:]
    doing = "writing" if conflict.earlier.is_write else "reading"
    has_two_streams = later.stream not in (None, earlier.stream)
    message = (
        f"{subject}{f' on {later.stream}' * has_two_streams} {_verb(conflict.later.is_write)}s byte "
        f"{conflict.address - allocation.start:,} of {allocation}, which {earlier.name} on {earlier.stream} "
        f"may still be {doing}. {_advice(conflict, later, earlier)}"
    )
    sites = later.sites(conflict.later.is_write), earlier.sites(conflict.earlier.is_write, "earlier ")
    return Finding("race", message, (sites[0][0], sites[1][0], *sites[0][1:], *sites[1][1:]))


def _verb(is_write: bool) -> str:
    return "write" if is_write else "read"


def _advice(conflict: Conflict, later: Party, earlier: Party) -> str:
    if conflict.is_early:
        return (
            "The launch is programmatic, so it may start early. Put cudaGridDependencySynchronize() "
            "(griddepcontrol.wait) before this access."
        )
    seems_to_wait = not earlier.kernel and "Async" not in earlier.call
    surprise = f"{earlier.call} can return before it has finished. " * seems_to_wait
    if later.stream is None:
        return f"{surprise}Wait for it first, with cudaStreamSynchronize or cudaDeviceSynchronize."
    return (
        f"{surprise}Nothing orders the two streams. Record an event on {earlier.stream} and pass it to "
        f"cudaStreamWaitEvent for {later.stream}, or use one stream."
    )
