"""The state that the runtime's calls share."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from itertools import count
from typing import Any, TypeVar

from fragprobe.kernel.build.toolkit import Toolkit
from fragprobe.kernel.runner import Runner
from fragprobe.kernel.runtime.channel import Channel
from fragprobe.kernel.runtime.chips import CHIP_LIMITS
from fragprobe.kernel.runtime.contexts import Contexts
from fragprobe.kernel.runtime.failures import FailedCall, Failures
from fragprobe.kernel.runtime.host_code import HostCode
from fragprobe.kernel.runtime.modules import Modules
from fragprobe.kernel.runtime.order.checker import Checker
from fragprobe.kernel.runtime.order.clocks import Stream
from fragprobe.kernel.runtime.status import Refusal, Status
from fragprobe.ptx.errors import CannotRun, Finding, Site, Stack

State = TypeVar("State")

_MOST_UNPRINTED = 1 << 20
_NON_BLOCKING_STREAMS = {
    *(
        "cudaStreamCreateWithFlags",
        "cudaStreamCreateWithPriority",
        "cuStreamCreate",
        "cuStreamCreateWithPriority",
    ),
    "cuGetProcAddress",
}
EXTENDED_LAUNCHES = {"cudaLaunchKernelExC", "cuLaunchKernelEx"}
"""The calls through which work may overtake that of the legacy default stream."""


class EnoughLaunches(Exception):
    """The process is to end, since it has made as many as the user allows."""


class OnTheHost:
    """A state that outlasts a reset of the device."""


class Context:
    def __init__(self, toolkit: Toolkit, runner: Runner, host: Channel, pid: int) -> None:
        self.toolkit, self.runner, self.host, self.pid = toolkit, runner, host, pid
        runner.while_launching = host.require_program
        self.result, self.memory = runner.result, runner.device.memory
        """Knows which bytes of device memory have been written."""
        if self.result.arch.number not in CHIP_LIMITS:
            raise CannotRun(f"fragprobe does not know the limits of {self.result.arch}.")
        self.chip = CHIP_LIMITS[self.result.arch.number].resized(runner.settings.multiprocessors)
        runner.device.multiprocessors = self.chip.multiprocessors
        runner.device.output = self._hold_device_output
        major, minor, _ = map(int, toolkit.version.split("."))
        self.version = 1000 * major + 10 * minor
        self.modules = Modules(runner.device, toolkit.toolchain)
        self.managed_variables: set[int] = set()
        """Their addresses."""
        self.code, self.contexts = HostCode(pid), Contexts()
        self.order = Checker(runner, host, self._name_call)
        self.notice_new_code()
        self.name_of_file = cache(self.result.paths.name)
        self.failures = Failures()
        self.ran_out_of_memory = False

        self.thread, self.call_name, self.is_per_thread = 0, "", False
        """Of the call that is being answered. The last is whether its null stream is the thread's own."""
        self.suspended: dict[int, list[tuple[str, Any]]] = {}
        """By thread: the calls that wait for a function of the program's to return."""
        self.last_errors: dict[int, Status] = {}
        """By thread."""
        self.fault: Status | None = None
        """The error of a kernel that has failed. The host learns of it when it next waits for the device."""
        self.sticky_error: Status | None = None
        """The same, from then on."""
        self.runs_tests = False
        """Whether what would end the process ends only its present test."""
        self._states: dict[object, Any] = {}
        self._launches = 0
        self._handles = count(0x1000, 0x10)

    def new_handle(self) -> int:
        return next(self._handles)

    def count_launch(self) -> None:
        """Of a kernel, or of a library's work, before it runs."""
        if self._launches == self.runner.settings.max_launches:
            subject = "A test" if self.runs_tests else "The program"
            message = (
                f"{subject} was ended at --max-launches {self._launches}. "
                "What it would have done next is not checked."
            )
            self.result.add_warning(Finding("max-launches", message, ()))
            raise EnoughLaunches
        self._launches += 1

    def start_next_test(self) -> None:
        """Unlike a card, the device works again after a kernel has failed."""
        self.runner.undefined.forget_reported()
        self.runner.repeats.clear()
        self.fault = self.sticky_error = None
        self.last_errors.clear()
        self.failures, self._launches = Failures(), 0

    def notice_new_code(self) -> None:
        """A program that is linked to no call of CUDA's looks them up, and so may use any."""
        if self.order.follows_all_work:
            return
        self.code.refresh()
        names = self.code.cuda_names
        self.order.expect(
            other_streams=bool(names & _NON_BLOCKING_STREAMS) or not names,
            programmatic_launches=bool(names & EXTENDED_LAUNCHES),
        )

    def state(self, create: Callable[[], State]) -> State:
        """What a group of calls keeps, from its first use until the device is reset."""
        if create not in self._states:
            self._states[create] = create()
        state: State = self._states[create]
        return state

    def reset(self) -> None:
        self._states = {key: each for key, each in self._states.items() if isinstance(each, OnTheHost)}
        self.runner.repeats.clear()
        if self.fault:  # only a new process gets the device back
            self.sticky_error = Status.DEVICES_UNAVAILABLE

    def synchronize(self, stream: Stream | None = None) -> None:
        """Wait for a stream, or for all."""
        self.order.wait_for(stream)
        self.hear_from_kernels()

    def hear_from_kernels(self) -> None:
        """They have run already. This is when a GPU would show their output and their errors."""
        self.print_device_output()
        if self.fault:
            self.sticky_error = self.fault
            raise Refusal(self.fault)

    def print_device_output(self) -> None:
        if printed := bytes(self.runner.printed):
            self.runner.printed.clear()
            self.host.print(printed)

    def _hold_device_output(self, text: bytes) -> None:
        self.runner.printed += text
        if len(self.runner.printed) > _MOST_UNPRINTED:
            self.print_device_output()

    def record_failure(
        self,
        refusal: Refusal,
        kernel: str | None = None,
        has_chevrons: bool = False,
        sets_last_error: bool = True,
    ) -> None:
        """Of the call that is being answered."""
        call = FailedCall(refusal.status, self.host.stack(), self.thread, kernel, has_chevrons)
        self.code.notice(call.stack)
        self.failures.add(call, str(refusal), not self.result.findings, sets_last_error)
        refusal.is_recorded = True

    def cannot_run(self, message: str) -> CannotRun:
        """With the line of the call that is being answered."""
        return CannotRun(message, (self.call_site(),))

    def call_site(self) -> Site:
        return self.code.site("call", self.host.stack())

    def _name_call(self, addresses: tuple[int, ...], kernel: str) -> tuple[str, Stack]:
        return self.code.runtime_call(addresses).function, self.code.site("call", addresses, kernel).stack
